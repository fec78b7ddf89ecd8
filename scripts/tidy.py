"""Runs clang-tidy on the given files, skipping those that passed before and have not changed.

A file that includes LibTorch takes a minute, so passes are remembered in the user's cache folder,
by the contents of the file, of the project's headers that it includes, and of the settings.
"""

import hashlib
import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build"
INCLUDE_FOLDERS = [ROOT / "include", ROOT / "src", ROOT / "tests"]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "stoker" / "clang-tidy"


def with_includes(file: Path, found: set[Path]) -> set[Path]:
    """Adds the file, and the project's headers that it reaches, to `found`."""
    if file not in found:
        found.add(file)
        for name in re.findall(r'^#include "(.+)"', file.read_text(), re.MULTILINE):
            for folder in [file.parent, *INCLUDE_FOLDERS]:
                if (folder / name).is_file():
                    with_includes(folder / name, found)
                    break
    return found


def settings() -> str:
    """What affects every file's result: the tool, its checks, and the version of LibTorch."""
    version = subprocess.run(["clang-tidy", "--version"], capture_output=True, check=True).stdout
    torch = Path((BUILD / "torch-folder.txt").read_text().strip())
    return (
        version.decode() + (ROOT / ".clang-tidy").read_text() + (torch / "version.py").read_text()
    )


def passes(file: Path, context: str) -> bool:
    key = hashlib.sha256(context.replace(str(ROOT), "").replace(" -Werror", "").encode())
    for part in sorted(with_includes(file, set())):
        key.update(part.read_bytes())
    marker = CACHE / key.hexdigest()
    if marker.exists():
        return True
    result = subprocess.run(
        ["clang-tidy", "--quiet", "-p", BUILD, "--extra-arg=-Wno-unknown-warning-option", file],
        capture_output=True,
        text=True,
    )
    if result.returncode != 0:
        print(result.stdout or result.stderr, flush=True)
        return False
    marker.touch()
    return True


def main() -> int:
    entries = json.loads((BUILD / "compile_commands.json").read_text())
    commands = {Path(entry["file"]).resolve(): entry["command"] for entry in entries}
    # Headers are checked through the files that include them. For a file outside the build,
    # clang-tidy borrows the command of a similar one.
    files = [Path(name).resolve() for name in sys.argv[1:] if name.endswith(".cpp")]
    shared = settings()
    CACHE.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(int(os.environ.get("JOBS") or len(os.sched_getaffinity(0)))) as pool:
        results = list(pool.map(lambda file: passes(file, shared + commands.get(file, "")), files))
    print(f"clang-tidy: {sum(results)} of {len(results)} files are clean")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
