"""Times one shuffled epoch of files that are not in the page cache, and opening a huge pack.

Before each epoch the files are dropped from the cache with posix_fadvise, which leaves the folders'
entries in it, to the advantage of loose files. Each epoch runs in a new process. The scratch folder
must be on the disk that is to be measured, and needs 2 GB.
"""

import argparse
import multiprocessing
import os
import re
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

import stoker
from recipes import cifar_recipe, copy_photos, packed, photo_recipe
from timing import BATCH_SIZE, ROOT, add_data_option, cifar_folder, report, verdict

Recipe = Callable[[stoker.DataFlow], stoker.DataFlow]


def drop_from_cache(folder: Path) -> None:
    for path in folder.rglob("*"):
        descriptor = os.open(path, os.O_RDONLY)
        os.fdatasync(descriptor)  # Pages that are not written yet would stay.
        os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)
        os.close(descriptor)


def peak_megabytes() -> float:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1000


def run_epoch(data: Path, recipe: Recipe, cold: bool) -> tuple[float, float]:
    """The samples a second, and the megabytes by which the peak memory has grown."""
    memory = peak_megabytes()
    flow = recipe(stoker.open(data)).batch(BATCH_SIZE)
    if cold:
        drop_from_cache(data)
    start = time.perf_counter()
    count = sum(len(batch["image"]) for batch in flow.epoch(0))
    return count / (time.perf_counter() - start), peak_megabytes() - memory


def compare(
    title: str, cases: dict[str, tuple[Path, bool]], recipe: Recipe, rounds: int
) -> dict[str, float]:
    results: dict[str, list[tuple[float, float]]] = {name: [] for name in cases}
    with multiprocessing.get_context("fork").Pool(1, maxtasksperchild=1) as pool:
        for _ in range(rounds):
            for name, (data, cold) in cases.items():
                results[name].append(pool.apply(run_epoch, (data, recipe, cold)))
    print()
    rates = report(title, {name: [rate for rate, _ in runs] for name, runs in results.items()})
    growths = [statistics.median(memory for _, memory in runs) for runs in results.values()]
    print("Memory grew by", ", ".join(f"{growth:.0f} MB" for growth in growths))
    return rates


def compare_with_files(
    title: str, files: Path, packs: dict[str, Path], recipe: Recipe, rounds: int
) -> None:
    """One of `packs` is called "pack"."""
    cases = {"files, cold": (files, True)}
    for name, pack in packs.items():
        cases |= {f"{name}, cold": (pack, True), f"{name}, warm": (pack, False)}
    rates = compare(title, cases, recipe, rounds)
    verdict("A cold pack against cold files", rates["pack, cold"] / rates["files, cold"], 2)


def compare_sizes(records: stoker.DataFlow, scratch: Path, rounds: int) -> None:
    cases = {
        f"{size} records": (packed(records.with_size(size), scratch / f"{size}.stk"), True)
        for size in (24_000, 240_000)
    }
    smaller, larger = compare("CIFAR packs, cold", cases, cifar_recipe, rounds).values()
    verdict("Ten times the records", larger / smaller, 0.9)


def time_opening(path: Path, records: int, rounds: int) -> None:
    packed(stoker.from_items({"label": np.arange(records)}), path)
    seconds = []
    for _ in range(rounds):
        drop_from_cache(path)
        start = time.perf_counter()
        flow = stoker.open(path)
        opened = time.perf_counter()
        next(iter(flow.shuffle().batch(BATCH_SIZE).epoch(0)))
        seconds.append((opened - start, time.perf_counter() - start))
    opening, first = (1000 * statistics.median(times) for times in zip(*seconds, strict=True))
    print(
        f"\nA cold pack of {records:,} records opens in {opening:.1f} ms (the target is 50), "
        f"and has given a shuffled batch after {first:.1f} ms."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a folder with photos anywhere below")
    add_data_option(parser)
    parser.add_argument("--scratch", type=Path, default=ROOT / "build")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--records", type=int, default=10_000_000, help="of the pack to be opened")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=arguments.scratch) as folder:
        scratch, rounds = Path(folder), arguments.rounds
        tempfile.tempdir = folder
        photos = copy_photos(arguments.folder, scratch / "photos", 1600)
        packs = {"pack": packed(photos, scratch / "photos.stk")}
        for layout in ("fast", "indexed"):
            packs[f"{layout} pack"] = scratch / f"{layout}.stk"
            start = time.perf_counter()
            stoker.pack(photos, packs[f"{layout} pack"], layout=layout)
            print(f"Packing them with layout={layout} took {time.perf_counter() - start:.1f} s.")
        compare_with_files("1,600 photos", photos, packs, photo_recipe, rounds)
        with cifar_folder(arguments.data) as test:
            pack = packed(test.parent / "train", scratch / "cifar.stk")
            compare_with_files("CIFAR", test.parent / "train", {"pack": pack}, cifar_recipe, rounds)
        compare_sizes(stoker.open(pack), scratch, rounds)
        time_opening(scratch / "huge.stk", arguments.records, rounds)


if __name__ == "__main__":
    main()
