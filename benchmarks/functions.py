"""Times CPU-heavy Python functions in Stoker's worker processes and in a DataLoader's.

Both run the very same function, with one worker a core, in batches of 64. One function returns a
large array. The other returns next to nothing, which leaves Stoker no copy to save.
"""

import random
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from PIL import Image, ImageEnhance

import stoker
from timing import (
    BATCH_SIZE,
    compare,
    find_images,
    parse_arguments,
    time_data_loader,
    time_flow,
    verdict,
)

Sample = dict[str, Any]
Function = Callable[[Sample], Sample]


def augment(sample: Sample) -> Sample:
    """Decodes, turns, tints and normalizes a photo with Pillow and NumPy."""
    picture = (
        Image.open(sample["path"]).convert("RGB").resize((224, 224), Image.Resampling.BILINEAR)
    )
    picture = ImageEnhance.Color(picture.rotate(random.uniform(-20, 20))).enhance(random.random())
    return {"image": np.asarray(picture, np.float32) / 127.5 - 1}


def compute(sample: Sample) -> Sample:
    """A few milliseconds in the interpreter itself."""
    counts = [0] * 64
    for number in range(50_000):
        counts[number * number % 64] += 1
    return {"image": np.array(counts)}


class Mapped:
    def __init__(self, paths: list[str], function: Function) -> None:
        self.paths = paths
        self.function = function

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> Sample:
        return self.function({"path": self.paths[index]})


def time_stoker(paths: list[str], function: Function, workers: int, seconds: float) -> float:
    flow = stoker.from_items({"path": paths}).shuffle().map(function, processes=workers)
    return time_flow(flow.batch(BATCH_SIZE), seconds)


def main() -> None:
    arguments = parse_arguments(__doc__)
    paths = list(map(str, find_images(arguments.folder)))
    for function in (augment, compute):
        print(f"\n{function.__name__}: {function.__doc__}")
        rates = compare(
            {
                "DataLoader": partial(time_data_loader, Mapped(paths, function)),
                "Stoker": partial(time_stoker, paths, function),
            },
            arguments,
        )
        verdict("Stoker against the DataLoader", rates["Stoker"] / rates["DataLoader"], 1)


if __name__ == "__main__":
    main()
