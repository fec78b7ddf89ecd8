"""Runs clang-tidy on the given files, skipping those that passed before and have not changed.

Nearly all of its time goes to other libraries' headers, a minute for LibTorch's. So files with the
same flags are checked together, as one translation unit. Passes are remembered in the user's cache
folder, by the contents of the file, of the project's headers that it includes, and of the settings.
"""

import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build"
INCLUDE_FOLDERS = [
    ROOT / name for name in ("include", "src", "python/bindings", "tests", "examples")
]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "stoker" / "clang-tidy"
MAX_FILES_TOGETHER = 24

# A name that is defined at the start of a line, where the format puts all of a file's own.
DEFINITION = re.compile(
    r"^(?!namespace|using \w+::|using namespace)"
    r"(?:(?:class|struct|enum class|using) (\w+)|[\w\[][^(=\n{]*[ *&](\w+) ?[(={;])",
    re.MULTILINE,
)
# Its macros would reach the files after it.
NEEDS_TO_BE_ALONE = re.compile(r"^#(define|undef|pragma)", re.MULTILINE)
INCLUDE = re.compile(r"^#include .+\n", re.MULTILINE)


@dataclass
class Source:
    path: Path
    flags: tuple[str, ...]
    marker: Path
    names: set[str]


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


def flags_by_file() -> dict[Path, tuple[str, ...]]:
    flags = {}
    for entry in json.loads((BUILD / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"].replace(" -Werror", ""))
        file = Path(entry["file"]).resolve()
        united = re.findall(r'^#include "(.+\.cpp)"', file.read_text(), re.MULTILINE)
        for path in united if file.is_relative_to(BUILD) else [file]:
            flags[Path(path)] = tuple(words[1 : words.index("-o")])
    return flags


def source_of(file: Path, known: dict[Path, tuple[str, ...]], shared: str) -> Source:
    """A file outside the build borrows the flags of its nearest neighbour."""
    flags = known[max(known, key=lambda other: len(os.path.commonpath([file, other])))]
    key = hashlib.sha256((shared + " ".join(flags)).replace(str(ROOT), "").encode())
    for part in sorted(with_includes(file, set())):
        key.update(part.read_bytes())
    names = {kind or other for kind, other in DEFINITION.findall(file.read_text())}
    return Source(file, flags, CACHE / key.hexdigest(), set() if is_example(file) else names)


def is_example(file: Path) -> bool:
    """These programs all use the same few names, and so each gets a namespace."""
    return file.is_relative_to(ROOT / "examples") and "\nint main(" in file.read_text()


def inclusion_of(file: Path) -> str:
    line = f'#include "{file}"  // NOLINT\n'
    if not is_example(file):
        return line
    headers = "".join(INCLUDE.findall(file.read_text()))
    return f"{headers}namespace program_{file.stem} {{\n{line}}}\n"


def batches_of(sources: list[Source]) -> list[list[Source]]:
    """Of files whose private names do not clash."""
    alone = [one for one in sources if NEEDS_TO_BE_ALONE.search(one.path.read_text())]
    batches: list[list[Source]] = []
    for source in (one for one in sources if one not in alone):
        for batch in batches:
            if len(batch) < MAX_FILES_TOGETHER and all(
                one.flags == source.flags and one.names.isdisjoint(source.names) for one in batch
            ):
                batch.append(source)
                break
        else:
            batches.append([source])
    return batches + [[one] for one in alone]


def run_tidy(batch: list[Source]) -> subprocess.CompletedProcess[str]:
    with tempfile.NamedTemporaryFile("w", suffix=".cpp", dir=BUILD) as united:
        united.writelines(inclusion_of(one.path) for one in batch)
        united.flush()
        file = united.name if len(batch) > 1 else batch[0].path
        command = ["clang-tidy", "--quiet", f"--config-file={ROOT / '.clang-tidy'}"]
        flags = [*batch[0].flags, "-Wno-unknown-warning-option"]
        return subprocess.run([*command, file, "--", *flags], capture_output=True, text=True)


def check(batch: list[Source]) -> None:
    """Marks the files that pass, and prints the findings of those that fail by themselves."""
    result = run_tidy(batch)
    if result.returncode == 0:
        for source in batch:
            source.marker.touch()
    elif len(batch) == 1:
        print(result.stdout or result.stderr, flush=True)
    else:
        # The files may only clash with each other, in a way that their names did not show.
        named = [one for one in batch if f"{one.path}:" in result.stdout]
        first = named if 0 < len(named) < len(batch) else batch[: len(batch) // 2]
        check(first)
        check([one for one in batch if one not in first])


def main() -> int:
    known, shared = flags_by_file(), settings()
    # Headers are checked through the files that include them.
    files = sorted(Path(name).resolve() for name in sys.argv[1:] if name.endswith(".cpp"))
    sources = [source_of(file, known, shared) for file in files]
    CACHE.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(int(os.environ.get("JOBS") or len(os.sched_getaffinity(0)))) as pool:
        list(pool.map(check, batches_of([one for one in sources if not one.marker.exists()])))
    clean = sum(one.marker.exists() for one in sources)
    print(f"clang-tidy: {clean} of {len(sources)} files are clean")
    return 0 if clean == len(sources) else 1


if __name__ == "__main__":
    sys.exit(main())
