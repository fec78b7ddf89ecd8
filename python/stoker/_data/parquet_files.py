"""Telling Parquet files from others, without pyarrow."""

import os
from contextlib import suppress
from itertools import islice

from stoker._base.values import PathLike


def _starts_as_parquet(path: str) -> bool:
    with suppress(OSError, ValueError):
        if os.path.isfile(path):  # Reading a pipe would use it up.
            with open(path, "rb") as file:
                return file.read(5) == b"PAR1\x15"
    return False


def is_side_file(name: str) -> bool:
    """Whether it is one of those that lie beside Parquet files, such as "_SUCCESS" or a README."""
    is_hidden = name.startswith((".", "_")) and "=" not in name
    is_note = name.endswith((".md", ".txt", ".json", ".yaml", ".yml", ".py")) or name == "LICENSE"
    return is_hidden or is_note


def is_parquet(path: PathLike) -> bool:
    """A file, or a folder whose first few entries all are, so that a stray one does not count."""
    try:
        entries = os.scandir(path)
    except (OSError, ValueError):
        return _starts_as_parquet(os.fspath(path))
    with entries:
        first = list(islice((one for one in entries if not is_side_file(one.name)), 4))
    return bool(first) and all(is_parquet(one.path) for one in first)
