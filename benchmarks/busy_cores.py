"""Times stoker-classify on two cores, alone and beside a process that keeps one of them busy.

It trains its small network for one epoch, as it comes, with OpenMP held to its usual spinning, and
with one torch thread, in turns. Rates are those that it prints. The first two must end with the
same weights, whatever the load. Then the neighbour is its own loader, which decodes photos.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from timing import ROOT, add_data_option, find_images, median_ratio, report, verdict

PHOTOS = 2000
SETUPS = {
    "default": {},
    "spinning": {"GOMP_SPINCOUNT": "300000"},  # libgomp's default, which Stoker then leaves alone.
    "one thread": {"OMP_NUM_THREADS": "1"},
}


@contextmanager
def busy_neighbour() -> Iterator[None]:
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as neighbour:
        try:
            yield
        finally:
            neighbour.kill()


def train(data: Path, setup: str) -> tuple[float, bytes]:
    """Returns samples a second, and the weights."""
    inherited = {name: value for name, value in os.environ.items() if "OMP_" not in name}
    with tempfile.TemporaryDirectory() as run_dir:
        command = [ROOT / "build" / "bin" / "stoker-classify", "train", data, "--run-dir", run_dir]
        subprocess.run(
            [*map(str, command), "--epochs=1", "--val-share=0", "--device=cpu", "--quiet"],
            env=inherited | SETUPS[setup],
            stdout=subprocess.DEVNULL,
            check=True,
        )
        [rate] = re.findall(r"([\d,]+) samples/s", Path(run_dir, "log.txt").read_text())
        [weights] = Path(run_dir).glob("checkpoints/step-*/model.safetensors")
        return float(rate.replace(",", "")), weights.read_bytes()


def beside_a_process(data: Path, rounds: int) -> None:
    rates: dict[str, list[float]] = defaultdict(list)
    results = set()
    for _ in range(rounds):
        for setup in SETUPS:
            for load, neighbour in (("alone", nullcontext()), ("busy", busy_neighbour())):
                with neighbour:
                    rate, weights = train(data, setup)
                rates[f"{setup}, {load}"].append(rate)
                results |= set() if setup == "one thread" else {weights}
    if len(results) > 1:
        sys.exit("The weights depend on the load.")
    report("MNIST", rates)
    kept = {
        setup: median_ratio(rates[f"{setup}, busy"], rates[f"{setup}, alone"]) for setup in SETUPS
    }
    print("Share of the rate kept:", ", ".join(f"{name} {one:.2f}" for name, one in kept.items()))
    verdict("Beside a busy process", kept["default"], 0.4)


def beside_the_loader(photos: Path, rounds: int) -> None:
    rates: dict[str, list[float]] = defaultdict(list)
    paths = find_images(photos)
    with tempfile.TemporaryDirectory() as folder:
        for number in range(PHOTOS):
            copy = Path(folder, f"class{number % 2}", f"{number}.jpg")
            copy.parent.mkdir(exist_ok=True)
            shutil.copyfile(paths[number % len(paths)], copy)
        for _ in range(rounds):
            for setup in SETUPS:
                rates[setup].append(train(Path(folder), setup)[0])
    report("Photos, alone", rates)
    verdict("Against spinning", median_ratio(rates["default"], rates["spinning"]), 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a folder with photos anywhere below")
    add_data_option(parser)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", choices=["process", "loader"])
    arguments = parser.parse_args()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    if arguments.only != "loader":
        beside_a_process(arguments.data / "mnist" / "t10k-images-idx3-ubyte.gz", arguments.rounds)
    if arguments.only != "process":
        beside_the_loader(arguments.folder, arguments.rounds)


if __name__ == "__main__":
    main()
