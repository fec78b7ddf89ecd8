"""Which files make up a Parquet data set."""

import posixpath
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from pyarrow import fs

from stoker._base.errors import DataError
from stoker._data.parquet_files import MAGIC, TABLE_MARKS, is_hidden, is_note, logged_table
from stoker._data.splits import check_shards
from stoker.frames._partitions import Constants, constants_in

# What rows may point to. Any other file that is not Parquet might hold rows, and is an error.
_MEDIA = (
    *(".tar", ".tar.gz", ".tgz", ".jpg", ".jpeg", ".png", ".gif", ".webp", ".bmp", ".tif", ".tiff"),
    *(".avif", ".jp2", ".svg", ".wav", ".flac", ".ogg", ".mp3", ".mp4"),
)


class Piece(NamedTuple):
    """Some row groups of one file, or all."""

    path: str
    constants: Constants
    """What the names of its folders say, as in "year=2024"."""
    row_groups: Sequence[int] | None = None


def _refuse_table(folder: str, names: dict[str, list[str]]) -> None:
    """`names` has those of the files in each subfolder."""
    if table := logged_table(names, names.__getitem__):
        raise DataError(
            f"{folder}: this is {table[0]}, whose files also hold rows that were deleted or never "
            f"committed; pass its current version, which {table[1]} gives"
        )


def _refuse_tables_below(path: str, files: Sequence[str]) -> None:
    folders: dict[str, dict[str, list[str]]] = {}
    for file in files:
        *above, name = file.split("/")
        for depth, folder in enumerate(above):
            folders.setdefault("/".join(above[:depth]), {}).setdefault(folder, []).append(name)
            if is_hidden(folder):
                break
    for folder, names in folders.items():
        _refuse_table(f"{path}/{folder}".rstrip("/"), names)


def _refuse_tables_above(filesystem: Any, path: str) -> None:
    """One partition of a table, or Iceberg's "data", has old files as the whole has."""

    def names_in(folder: str) -> list[str]:
        with suppress(OSError):  # It is not there, or the user may read no more than `path`.
            return [one.base_name for one in filesystem.get_file_info(fs.FileSelector(folder))]
        return []

    path, name = posixpath.split(path.rstrip("/"))
    is_bucket = not path or path.endswith(":")
    if not is_bucket and ("=" in name or name == "data"):
        found = {mark: names_in(posixpath.join(path, mark)) for mark in TABLE_MARKS}
        _refuse_table(path, {mark: names for mark, names in found.items() if names})
        _refuse_tables_above(filesystem, path)


def _holds_rows(filesystem: Any, path: str) -> bool:
    name = posixpath.basename(path)
    if not is_note(name) and not name.lower().endswith(_MEDIA):
        return True
    with filesystem.open_input_file(path) as file:
        return bool(file.read(len(MAGIC)) == MAGIC)


def find_pieces(
    filesystem: Any, path: str, choose: Callable[[list[str]], list[str]]
) -> list[Piece]:
    """`choose` gets the files' paths below `path`. Only the folders in those count as values."""
    if filesystem.get_file_info(path).type != fs.FileType.Directory:
        return [Piece(path, {}) for _ in choose([posixpath.basename(path)])]
    entries = filesystem.get_file_info(fs.FileSelector(path, recursive=True))
    files = {one.path.removeprefix(path).strip("/"): one.path for one in entries if one.is_file}
    _refuse_tables_below(path, list(files))
    _refuse_tables_above(filesystem, path)
    shown = (name for name in sorted(files) if not any(map(is_hidden, name.split("/"))))
    names = choose([name for name in shown if _holds_rows(filesystem, files[name])])
    check_shards(path, names)
    return [Piece(files[name], constants_in(name.split("/")[:-1])) for name in names]
