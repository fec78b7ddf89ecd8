"""Telling Parquet files from others, without pyarrow."""

from contextlib import suppress
from itertools import islice

from stoker import _core


def is_side_file(name: str) -> bool:
    """Whether it is one of those that lie beside Parquet files, such as "_SUCCESS" or a README."""
    is_hidden = name.startswith((".", "_")) and "=" not in name
    is_note = name.endswith((".md", ".txt", ".json", ".yaml", ".yml", ".py")) or name == "LICENSE"
    return is_hidden or is_note


def is_parquet(path: str) -> bool:
    """A file, or a folder whose first few entries all are, so that a stray one does not count."""
    files = _core.file_system_of(path)
    with suppress(OSError):  # The format that does read it will say what is wrong.
        if files.stat(path):
            return files.read(path, 0, 5) == b"PAR1\x15"
        names = (name.removesuffix("/") for name in files.list(path))
        first = list(islice((name for name in names if not is_side_file(name)), 4))
        return bool(first) and all(is_parquet(f"{path}/{name}") for name in first)
    return False
