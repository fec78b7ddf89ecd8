"""Tries Stoker on this machine's GPU, or on its CPU if it has none, and times how it feeds it.

It needs only Python 3.12 and PyTorch 2.11, and writes nothing outside a temporary folder.
"""

import argparse
import os
import subprocess
import sys
import tarfile
import tempfile
import time
import zipfile
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path

HERE = Path(__file__).resolve().parent
SECONDS_FOR_A_PART = 240
ALL_SKIPPED = 5  # The status of pytest, for a part whose library is not installed.
DESCRIBE = """
import os, torch
names = [torch.cuda.get_device_name(index) for index in range(torch.cuda.device_count())]
cores = len(os.sched_getaffinity(0))
print(f"PyTorch {torch.__version__}, {cores} cores,", ", ".join(names) or "no GPU")
"""


def unpack(folder: Path) -> dict[str, str]:
    """Returns the environment in which what it has unpacked runs."""
    if sys.version_info[:2] != (3, 12):
        sys.exit(f"expected Python 3.12, got {sys.version.split()[0]}")
    if (torch := find_spec("torch")) is None or torch.origin is None:
        sys.exit(f"{sys.executable} has no PyTorch; run this with a Python that has")
    with tarfile.open(HERE / "stoker.tar.gz") as archive:
        archive.extractall(folder, filter="data")
    for path in (HERE / "wheels").glob("*.whl"):
        with zipfile.ZipFile(path) as wheel:
            wheel.extractall(folder / "python")

    def first_in(name: str, path: Path) -> dict[str, str]:
        return {name: os.pathsep.join(filter(None, [str(path), os.environ.get(name)]))}

    return {
        **os.environ,
        **first_in("PYTHONPATH", folder / "python"),
        **first_in("LD_LIBRARY_PATH", Path(torch.origin).parent / "lib"),
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "TMPDIR": str(folder),
    }


def passes(
    name: str, arguments: Sequence[str], root: Path, environment: Mapping[str, str], shows: bool
) -> bool:
    """Runs Python. Its output is printed if it fails, or with `shows`."""
    start = time.monotonic()
    result = subprocess.run(
        ["timeout", "--verbose", str(SECONDS_FOR_A_PART), sys.executable, "-u", *arguments],
        cwd=root,
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    is_good = result.returncode in (0, ALL_SKIPPED)
    lines = result.stdout.splitlines()
    shown = "".join(f"\n    {line}" for line in (lines if shows or not is_good else lines[-1:]))
    seconds = time.monotonic() - start
    print(f"{'ok' if is_good else 'FAILED'}  {name} ({seconds:.0f} s){shown}", flush=True)
    return is_good


def check(root: Path, environment: Mapping[str, str], chosen: Sequence[str]) -> list[bool]:
    """Most of a file's time goes to starting processes, so several run at once."""

    def run_file(path: Path) -> bool:
        name = path.stem.removeprefix("test_").removesuffix("_on_device")
        arguments = ["-m", "pytest", "--tb=short", "--disable-warnings", str(path)]
        return passes(name, arguments, root, {**environment, "OMP_NUM_THREADS": "2"}, shows=False)

    paths = sorted((root / "tests" / "gpu").glob("test_*.py"))
    with ThreadPoolExecutor(max(1, len(os.sched_getaffinity(0)) // 2)) as pool:
        wanted = [path for path in paths if any(word in path.stem for word in chosen)]
        return list(pool.map(run_file, wanted))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help="such as ranks or speed; by default all")
    parts = parser.parse_args().parts
    start = time.monotonic()
    with tempfile.TemporaryDirectory() as temporary:
        root = Path(temporary)
        environment = unpack(root)
        results = [passes("machine", ["-c", DESCRIBE], root, environment, shows=True)]
        results += check(root, environment, parts or [""])
        if not parts or "speed" in parts:
            benchmark = ["benchmarks/feeding.py", str(HERE / "photos")]
            results.append(passes("speed", benchmark, root, environment, shows=True))
    if len(results) == 1:
        parser.error(f"there is no part called {' or '.join(parts)}")
    print(f"{sum(results)} of {len(results)} parts passed in {time.monotonic() - start:.0f} s.")
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
