"""Which file system reads the Parquet files at a path."""

import os
import re
from collections.abc import Sequence
from typing import Any

import pyarrow as arrow
from pyarrow import fs

from stoker import _core
from stoker._base.errors import DataError, UsageError
from stoker.frames._mounted_files import MountedFiles

_NOT_PYARROWS = "Unrecognized filesystem type", "Cannot parse URI"


def shown(path: str) -> str:
    """For messages. pyarrow takes keys in a URI, which `_core.plain_path` would refuse."""
    if "://" not in path:
        return path
    return re.sub(r"(?<=://)[^?]*:[^?]*@|(?<=://)[^/?]*@|\?.*", "", path, flags=re.DOTALL)


def _in_pyarrow(path: str) -> tuple[Any, str] | None:
    if _core.is_mounted(path):
        return None
    if "://" not in path:
        absolute = os.path.abspath(path)  # Executors have other working folders.
        return (fs.LocalFileSystem(), absolute) if _core.is_local(path) else None
    try:
        return fs.FileSystem.from_uri(path)  # type: ignore[no-any-return]
    except (arrow.ArrowException, OSError) as error:
        cause = str(error).replace(path, shown(path))
    if any(words in cause for words in _NOT_PYARROWS):
        return None
    raise DataError(f"{shown(path)}: {cause}")


def locate(paths: Sequence[str]) -> tuple[Any, list[str]]:
    """One file system for them all, and the paths as it takes them.

    A URI that pyarrow knows is read with pyarrow's clients and credentials, unless it is mounted.
    """
    found = list(filter(None, map(_in_pyarrow, paths)))
    if not found or len(found) < len(paths):
        return MountedFiles(paths), list(map(_core.plain_path, paths))
    for path, (filesystem, _) in zip(paths, found, strict=True):
        if not filesystem.equals(found[0][0]):
            raise UsageError(
                f"{shown(path)}: expected the files of a list on one file system, with the same "
                f"settings, but {shown(paths[0])} is on another"
            )
    return found[0][0], [located for _, located in found]
