"""The files of a Parquet data set, and the values in its folders' names."""

import os
from collections.abc import Sequence
from typing import Any, NamedTuple
from urllib.parse import unquote

import pyarrow as arrow
from pyarrow import fs

from stoker import _core
from stoker._base.errors import UsageError
from stoker._data.parquet_files import is_side_file
from stoker.frames._mounted_files import MountedFiles

_NULL = "__HIVE_DEFAULT_PARTITION__"


class Piece(NamedTuple):
    """Some row groups of one file, or all."""

    path: str
    constants: dict[str, str | None]
    """What the names of its folders say, as in "year=2024"."""
    row_groups: Sequence[int] | None = None


def locate(path: str | os.PathLike[str], filesystem: Any) -> tuple[Any, str]:
    text = os.fspath(path)
    if filesystem is not None:
        return filesystem, text
    try:
        is_local = _core.is_local(text)
    except UsageError:
        if "://" not in text:
            raise
        return fs.FileSystem.from_uri(text)  # type: ignore[no-any-return]
    if not is_local:
        return MountedFiles(), text
    return fs.LocalFileSystem(), os.path.abspath(text)  # Executors have other working folders.


def find_pieces(filesystem: Any, path: str) -> list[Piece]:
    """Only the folders below `path` count as values."""
    if filesystem.get_file_info(path).type != fs.FileType.Directory:
        return [Piece(path, {})]
    pieces = []
    for entry in filesystem.get_file_info(fs.FileSelector(path, recursive=True)):
        names = entry.path.removeprefix(path).strip("/").split("/")
        if entry.is_file and not any(map(is_side_file, names)):
            pairs = (map(unquote, name.split("=", 1)) for name in names[:-1] if "=" in name)
            constants = {key: None if value == _NULL else value for key, value in pairs}
            pieces.append(Piece(entry.path, constants))
    return sorted(pieces, key=lambda piece: piece.path)


def _is_whole_number(text: str) -> bool:
    """Unlike a postal code with a zero in front."""
    return text.removeprefix("-").isdecimal() and len(text) < 19 and str(int(text)) == text


def constant_fields(pieces: Sequence[Piece]) -> list[arrow.Field]:
    fields = []
    for key in dict.fromkeys(key for piece in pieces for key in piece.constants):
        values = (piece.constants.get(key) for piece in pieces)
        are_numbers = all(value is None or _is_whole_number(value) for value in values)
        fields.append(arrow.field(key, arrow.int64() if are_numbers else arrow.string()))
    return fields
