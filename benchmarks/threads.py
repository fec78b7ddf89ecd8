"""Measures how loading scales with threads, for photos and for CIFAR's tiny images, from packs.

First, one process with a thread a core runs beside as many processes of one thread, in turns.
Second, a profile, also with 64 threads however few the cores, takes the time per batch: CPU time in
all and in the consuming Python thread, and the time for which the other threads hold the busiest
mutex, and any. The consumer and a mutex can each serve one batch at a time, so the work divided by
the sum of the consumer and the busiest is about the number of cores that they could keep busy.
"""

import argparse
import ctypes
import itertools
import multiprocessing
import os
import resource
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import stoker
from recipes import cifar_recipe, copy_photos, packed, photo_recipe
from stoker.torch import tensors
from timing import BATCH_SIZE, ROOT, add_data_option, cifar_folder, compare, time_flow, verdict

LOCK_TIMER = ROOT / "build" / "benchmarks" / "liblock-timer.so"
RECIPES = {"photos": photo_recipe, "CIFAR": cifar_recipe}
MANY_THREADS = 64


def flow_of(pack: Path, batch_size: int, threads: int) -> stoker.DataFlow:
    samples = RECIPES[pack.stem](stoker.open(pack)).repeat()
    return samples.batch(batch_size).prefetch(threads=threads)


def time_process(pack: Path, threads: int, seconds: float) -> float:
    return time_flow(flow_of(pack, BATCH_SIZE, threads), seconds)


def time_processes(pack: Path, count: int, threads: int, seconds: float) -> float:
    with multiprocessing.get_context("fork").Pool(count) as pool:
        return sum(pool.starmap(time_process, [(pack, threads, seconds)] * count, chunksize=1))


def compare_with_processes(pack: Path, arguments: argparse.Namespace) -> None:
    print(f"\n{pack.stem}, on {arguments.workers} cores")
    rates = compare(
        {
            "threads": partial(time_processes, pack, 1),
            "processes": lambda workers, seconds: time_processes(pack, workers, 1, seconds),
        },
        arguments,
    )
    verdict("Threads against processes", rates["threads"] / rates["processes"], 0.95)


def read_meters() -> list[float]:
    usage = resource.getrusage(resource.RUSAGE_SELF)
    return [1e6 * time.process_time(), 1e6 * time.thread_time(), usage.ru_minflt]


def read_locks(timer: ctypes.CDLL) -> list[float]:
    meters = [timer.busiest_lock_nanoseconds, timer.lock_nanoseconds, timer.lock_count]
    for meter in meters:
        meter.restype = ctypes.c_int64
    return [meters[0]() / 1e3, meters[1]() / 1e3, meters[2]()]


def profile(pack: Path, threads: int, batch_size: int, samples: int) -> None:
    timer = ctypes.CDLL(str(LOCK_TIMER))
    batches = iter(tensors(flow_of(pack, batch_size, threads)))
    count = samples // batch_size
    meters = []
    for _ in range(2):  # The first turn warms up.
        timer.reset_locks()
        for _ in itertools.islice(batches, count):
            pass
        meters.append(read_meters())
    work, consumer, faults = ((b - a) / count for a, b in zip(*meters, strict=True))
    busiest, held, locks = (total / count for total in read_locks(timer))
    print(
        f"{pack.stem:<8}{threads:>8}{batch_size:>8}{work:>10.0f}{consumer:>10.1f}{busiest:>10.1f}"
        f"{held:>10.1f}{locks:>8.0f}{faults:>8.1f}{work / (consumer + busiest):>8.0f}",
        flush=True,
    )


def profile_all(scratch: Path, workers: int) -> None:
    print(f"\nPer batch; times in microseconds\n{'threads':>16}{'batch':>8}{'work':>10}", end="")
    print(f"{'consumer':>10}{'busiest':>10}{'locked':>10}{'locks':>8}{'faults':>8}{'cores':>8}")
    for name, sizes, samples in (
        ("photos", (64, 256), 4096),
        ("CIFAR", (64, 128, 256, 1024), 400_000),
    ):
        for threads, batch_size in [(workers, sizes[0]), *((MANY_THREADS, size) for size in sizes)]:
            profile(scratch / f"{name}.stk", threads, batch_size, samples)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a folder with photos anywhere below")
    add_data_option(parser)
    parser.add_argument("--workers", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--seconds", type=float, default=1.0, help="of each in each round")
    parser.add_argument("--profile", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.profile:
        profile_all(arguments.folder, arguments.workers)
        return
    with tempfile.TemporaryDirectory() as folder, cifar_folder(arguments.data) as test:
        scratch = Path(folder)
        photos = copy_photos(arguments.folder, scratch / "files", 400)
        compare_with_processes(packed(photos, scratch / "photos.stk"), arguments)
        compare_with_processes(packed(test.parent / "train", scratch / "CIFAR.stk"), arguments)
        command = [sys.executable, __file__, folder, "--profile", f"--data={arguments.data}"]
        command.append(f"--workers={arguments.workers}")
        subprocess.run(command, env=os.environ | {"LD_PRELOAD": str(LOCK_TIMER)}, check=True)


if __name__ == "__main__":
    main()
