"""What the benchmarks share. Loaders take turns, so that a noisy machine slows them all alike."""

import argparse
import itertools
import os
import statistics
import sys
import tarfile
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from torch.utils.data import DataLoader, RandomSampler

import stoker
from stoker.torch import tensors

BATCH_SIZE = 64
ROOT = Path(__file__).resolve().parent.parent

Timer = Callable[[int, float], float]
"""Takes the number of workers and the seconds to run for, and returns samples a second."""


def parse_arguments(description: str | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("folder", type=Path, help="a folder with JPEG or PNG files anywhere below")
    parser.add_argument("--workers", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=4, help="of each loader in each round")
    return parser.parse_args()


def add_data_option(parser: argparse.ArgumentParser) -> None:
    def checked(text: str) -> Path:
        if not (Path(text) / "mnist").is_dir():
            raise argparse.ArgumentTypeError(f"{text} must hold mnist/ and cifar10-subset.tar.gz")
        return Path(text)

    parser.add_argument("--data", type=checked, default=str(ROOT.parent / "shared" / "data"))


@contextmanager
def cifar_folder(data: Path) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        with tarfile.open(data / "cifar10-subset.tar.gz") as archive:
            archive.extractall(folder, filter="data")
        yield next(Path(folder).glob("**/test"))


def find_images(folder: Path) -> list[Path]:
    paths = sorted(
        path
        for path in folder.resolve().rglob("*")
        if path.suffix.lower() in {".jpg", ".jpeg", ".png"} and not path.name.startswith(".")
    )
    if not paths:
        sys.exit(f"There are no images in {folder}; try: make bench DATA=folder")
    return paths


def _rate_of(batches: Iterator[dict[str, Any]], seconds: float, group: int) -> float:
    start, count = time.perf_counter(), 0
    while count == 0 or time.perf_counter() - start < seconds:
        count += sum(len(next(iter(batch.values()))) for batch in itertools.islice(batches, group))
    return count / (time.perf_counter() - start)


def steady_rate(batches: Iterator[dict[str, Any]], seconds: float, group: int = 1) -> float:
    """Counts whole groups of batches, from after the start-up."""
    _rate_of(batches, 0, 2 * group)
    _rate_of(batches, seconds / 5, group)
    return _rate_of(batches, seconds, group)


def time_data_loader(dataset: Any, workers: int, seconds: float) -> float:
    # One endless epoch, so that the DataLoader never pays for draining and restarting.
    sampler = RandomSampler(dataset, replacement=True, num_samples=10**9)
    loader = DataLoader(
        dataset, BATCH_SIZE, sampler=sampler, num_workers=workers, multiprocessing_context="fork"
    )
    return steady_rate(iter(loader), seconds, workers)  # Its workers finish at about one time.


def time_flow(flow: stoker.DataFlow, seconds: float) -> float:
    return steady_rate(itertools.chain.from_iterable(itertools.repeat(tensors(flow))), seconds)


def compare(timers: dict[str, Timer], arguments: argparse.Namespace) -> dict[str, float]:
    """Prints and returns the median rates."""
    rates: dict[str, list[float]] = {name: [] for name in timers}
    for _ in range(arguments.rounds):
        for name, timer in timers.items():
            rates[name].append(timer(arguments.workers, arguments.seconds))
    return report("loader", rates)


def report(subject: str, rates: dict[str, list[float]]) -> dict[str, float]:
    medians = {name: statistics.median(values) for name, values in rates.items()}
    print(f"{subject:<36}{'samples/s':>10}{'range':>16}")
    for name, values in rates.items():
        print(f"{name:<36}{medians[name]:>10.0f} {f'{min(values):.0f}-{max(values):.0f}':>15}")
    return medians


def median_ratio(rates: list[float], others: list[float]) -> float:
    """Of rates that were measured side by side, round by round."""
    return statistics.median(rate / other for rate, other in zip(rates, others, strict=True))


def verdict(subject: str, ratio: float, target: float) -> None:
    outcome = "met" if ratio >= target else "missed"
    print(f"{subject}: {ratio:.2f}x; the target of {target}x is {outcome}.", flush=True)
