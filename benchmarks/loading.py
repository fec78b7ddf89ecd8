"""Times the ImageNet training recipe in Stoker and in PyTorch's DataLoader, in one run.

Every loader does a random resized crop to 224, a flip and normalization to float32, in batches of
64, with one worker a core and the files in the page cache. Rounds take turns, so that a noisy
machine slows all loaders alike.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from importlib.metadata import version
from pathlib import Path

import torch
import torchvision
from PIL import Image
from torch.utils.data import DataLoader, Dataset, RandomSampler
from torchvision import transforms
from torchvision.io import ImageReadMode, decode_image
from torchvision.transforms import v2

STOKER = Path(__file__).resolve().parent.parent / "build" / "bin" / "stoker"
MEAN, STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
SIZE, BATCH_SIZE = 224, 64
TARGET = 2.5

Loader = Callable[[Path], torch.Tensor]
Example = tuple[torch.Tensor, int]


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
        return self.load(self.paths[index]), 0


def rate_of(batches: Iterator[list[torch.Tensor]], seconds: float) -> float:
    start, count = time.perf_counter(), 0
    while count == 0 or time.perf_counter() - start < seconds:
        count += len(next(batches)[0])
    return count / (time.perf_counter() - start)


def time_data_loader(images: Images, workers: int, seconds: float) -> float:
    # One endless epoch, so that the DataLoader never pays for draining and restarting.
    sampler = RandomSampler(images, replacement=True, num_samples=10**9)
    batches = iter(DataLoader(images, BATCH_SIZE, sampler=sampler, num_workers=workers))
    for _ in range(2 * workers):
        next(batches)
    rate_of(batches, seconds / 5)
    return rate_of(batches, seconds)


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


def find_images(folder: Path) -> list[Path]:
    paths = folder.resolve().rglob("*")
    return sorted(
        path
        for path in paths
        if path.suffix.lower() in {".jpg", ".jpeg", ".png"} and not path.name.startswith(".")
    )


def pack(paths: list[Path], folder: Path) -> tuple[Path, Path]:
    """Writes a list of the files and a pack of them, so that every loader reads the same ones."""
    listing, packed = folder / "images.csv", folder / "images.stk"
    quoted = (str(path).replace('"', '""') for path in paths)
    listing.write_text("".join(f'"{path}",0\n' for path in quoted))
    run_stoker("pack", listing, packed)
    return listing, packed


def report(rates: dict[str, list[float]]) -> None:
    medians = {name: statistics.median(values) for name, values in rates.items()}
    peer = max(rate for name, rate in medians.items() if name.startswith("DataLoader"))
    print(f"{'loader':<32}{'img/s':>8}{'range':>14}{'ratio':>8}")
    for name, values in rates.items():
        spread = f"{min(values):.0f}-{max(values):.0f}"
        print(f"{name:<32}{medians[name]:>8.0f}{spread:>14}{medians[name] / peer:>7.2f}x")
    ratio = medians["Stoker, pack"] / peer
    verdict = "met" if ratio >= TARGET else "missed"
    print(
        f"Stoker runs at {ratio:.2f}x the faster DataLoader; the target of {TARGET}x is {verdict}."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a folder with JPEG or PNG files anywhere below")
    parser.add_argument("--workers", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=4, help="of each loader in each round")
    arguments = parser.parse_args()
    paths = find_images(arguments.folder)
    if not paths:
        parser.error(f"there are no images in {arguments.folder}; try: make bench DATA=folder")

    print(
        f"{len(paths)} images, {arguments.workers} workers, median of {arguments.rounds} rounds; "
        f"torch {torch.__version__}, torchvision {torchvision.__version__}, "
        f"Pillow {version('pillow')}",
        flush=True,
    )
    with tempfile.TemporaryDirectory() as scratch:
        listing, packed = pack(paths, Path(scratch))
        timers: dict[str, Callable[[int, float], float]] = {
            "DataLoader, Pillow": partial(time_data_loader, Images(paths, with_pillow())),
            "DataLoader, decode_image + v2": partial(
                time_data_loader, Images(paths, with_decode_image())
            ),
            "Stoker, loose files": partial(time_stoker, listing),
            "Stoker, pack": partial(time_stoker, packed),
        }
        rates: dict[str, list[float]] = {name: [] for name in timers}
        for _ in range(arguments.rounds):
            for name, timer in timers.items():
                rates[name].append(timer(arguments.workers, arguments.seconds))
    report(rates)


if __name__ == "__main__":
    # Workers inherit the loaders, which as lambdas cannot be pickled for any other start method.
    torch.multiprocessing.set_start_method("fork")
    main()
