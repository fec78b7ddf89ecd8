"""Times `stoker pack` on CIFAR files and on ten copies of them, with peak memory by GNU time."""

import argparse
import shutil
import statistics
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
COPIES = 10

# A child inherits the peak memory of the process that forks it, and this one has unpacked an
# archive. GNU time is small, and starts the count anew.
MEASURE = ["/usr/bin/time", "--format", "%M"]


def lay_out(images: list[Path], folder: Path, copies: int) -> Path:
    """Class folders with so many copies of each image."""
    for number, path in enumerate(images):
        (folder / path.parent.name).mkdir(parents=True, exist_ok=True)
        for copy in range(copies):
            shutil.copyfile(path, folder / path.parent.name / f"{copy}-{number}{path.suffix}")
    return folder


def pack_once(program: Path, folder: Path) -> tuple[float, float]:
    """The seconds, and the peak resident megabytes."""
    pack = folder.with_suffix(".stk")
    start = time.perf_counter()
    result = subprocess.run(
        [*MEASURE, str(program), "pack", str(folder), str(pack)], capture_output=True, text=True
    )
    seconds = time.perf_counter() - start
    if result.returncode != 0:
        sys.exit(result.stderr)
    shutil.rmtree(pack)
    return seconds, int(result.stderr.split()[-1]) * 1024 / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    cifar = ROOT.parent / "shared" / "data" / "cifar10-subset.tar.gz"
    parser.add_argument("archive", type=Path, nargs="?", default=cifar, help="with train/CLASS/")
    parser.add_argument("--program", type=Path, default=ROOT / "build" / "bin" / "stoker")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        with tarfile.open(arguments.archive) as archive:
            archive.extractall(scratch / "files", filter="data")
        images = sorted(scratch.rglob("train/*/*"))
        print(f"{'files':>8}{'seconds':>10}{'peak MB':>10}")
        results = []
        for copies in (1, COPIES):
            folder = lay_out(images, scratch / f"copies-{copies}", copies)
            rounds = [pack_once(arguments.program, folder) for _ in range(arguments.rounds)]
            seconds, peak = map(statistics.median, zip(*rounds, strict=True))
            results.append((seconds, peak))
            print(f"{len(images) * copies:>8}{seconds:>10.2f}{peak:>10.1f}", flush=True)
    (seconds, peak), (more_seconds, more_peak) = results
    print(f"{COPIES:>7}x{more_seconds / seconds:>9.1f}x{more_peak / peak:>9.2f}x")


if __name__ == "__main__":
    main()
