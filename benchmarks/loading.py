"""Times the ImageNet training recipe in Stoker and in PyTorch's DataLoader, in one run.

Every loader does a random resized crop to 224, a flip and normalization to float32, in batches of
64, with one worker a core and the files in the page cache.
"""

import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from pathlib import Path

import torch
import torchvision
from PIL import Image
from torch.utils.data import Dataset
from torchvision import transforms
from torchvision.io import ImageReadMode, decode_image
from torchvision.transforms import v2

import stoker
from stoker import image
from timing import (
    BATCH_SIZE,
    Timer,
    compare,
    find_images,
    parse_arguments,
    time_data_loader,
    time_flow,
    verdict,
)

STOKER = Path(__file__).resolve().parent.parent / "build" / "bin" / "stoker"
MEAN, STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
SIZE = 224

Loader = Callable[[Path], torch.Tensor]
Example = dict[str, torch.Tensor | int]


def with_pillow() -> Loader:
    transform = transforms.Compose(
        [
            transforms.RandomResizedCrop(SIZE),
            transforms.RandomHorizontalFlip(),
            transforms.ToTensor(),
            transforms.Normalize(MEAN, STD, inplace=True),
        ]
    )
    return lambda path: transform(Image.open(path).convert("RGB"))


def with_decode_image() -> Loader:
    """As torchvision advises for speed: tensors throughout, and uint8 until the end."""
    transform = v2.Compose(
        [
            v2.RandomResizedCrop(SIZE, antialias=True),
            v2.RandomHorizontalFlip(),
            v2.ToDtype(torch.float32, scale=True),
            v2.Normalize(MEAN, STD, inplace=True),
        ]
    )
    return lambda path: transform(decode_image(str(path), ImageReadMode.RGB))


class Images(Dataset[Example]):
    def __init__(self, paths: list[Path], load: Loader) -> None:
        self.paths = paths
        self.load = load

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> Example:
        return {"image": self.load(self.paths[index]), "label": 0}


def time_python(data: Path, workers: int, seconds: float) -> float:
    flow = stoker.open(data).shuffle().prefetch(threads=workers)
    flow = flow.map(image.RandomResizedCrop(SIZE), image.RandomFlip(), image.ToTensor(MEAN, STD))
    return time_flow(flow.batch(BATCH_SIZE), seconds)


def run_stoker(*arguments: object) -> str:
    command = [str(STOKER), *map(str, arguments), "--json"]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode != 0:
        sys.exit(result.stderr)
    return result.stdout


def time_stoker(data: Path, workers: int, seconds: float) -> float:
    options = ["--size", SIZE, "--batch-size", BATCH_SIZE, "--threads", workers]
    result = json.loads(run_stoker("bench", data, *options, "--seconds", seconds))
    return float(result["samples_per_second"])


def pack(paths: list[Path], folder: Path) -> tuple[Path, Path]:
    """Writes a list of the files and a pack of them, so that every loader reads the same ones."""
    listing, packed = folder / "images.csv", folder / "images.stk"
    quoted = (str(path).replace('"', '""') for path in paths)
    listing.write_text("".join(f'"{path}",0\n' for path in quoted))
    run_stoker("pack", listing, packed)
    return listing, packed


def main() -> None:
    arguments = parse_arguments(__doc__)
    paths = find_images(arguments.folder)
    print(
        f"{len(paths)} images, {arguments.workers} workers, median of {arguments.rounds} rounds; "
        f"torch {torch.__version__}, torchvision {torchvision.__version__}, "
        f"Pillow {version('pillow')}",
        flush=True,
    )
    with tempfile.TemporaryDirectory() as scratch:
        listing, packed = pack(paths, Path(scratch))
        timers: dict[str, Timer] = {
            "DataLoader, Pillow": partial(time_data_loader, Images(paths, with_pillow())),
            "DataLoader, decode_image + v2": partial(
                time_data_loader, Images(paths, with_decode_image())
            ),
            "Stoker, loose files": partial(time_stoker, listing),
            "Stoker, pack": partial(time_stoker, packed),
            "Stoker, pack, from Python": partial(time_python, packed),
        }
        rates = compare(timers, arguments)
    peer = max(rates["DataLoader, Pillow"], rates["DataLoader, decode_image + v2"])
    verdict("Stoker against the faster DataLoader", rates["Stoker, pack"] / peer, 2.5)
    verdict("Python against C++", rates["Stoker, pack, from Python"] / rates["Stoker, pack"], 0.95)


if __name__ == "__main__":
    main()
