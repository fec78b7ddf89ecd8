"""Telling Parquet files and their folders from others, without pyarrow."""

import posixpath
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress

from stoker import _core

MAGIC = b"PAR1\x15"
_NOTES = (".md", ".rst", ".txt", ".json", ".yaml", ".yml", ".py", ".ipynb", ".cff", ".pdf", ".html")
_MOST_FOLDERS = 16
# What marks each kind of table whose log says which of its files count, and the call that reads it.
TABLE_MARKS = {
    "_delta_log": ("a Delta table", "deltalake.DeltaTable(path).to_pyarrow_table()"),
    "metadata": ("an Iceberg table", "pyiceberg's table.scan().to_arrow()"),
    ".hoodie": ("a Hudi table", "spark.read.format('hudi').load(path)"),
    "_spark_metadata": ("the output of a Spark stream", "spark.read.parquet(path)"),
}


def is_hidden(name: str) -> bool:
    """As Spark has it, which keeps its marks and unfinished files under such names."""
    return name.startswith(".") or (name.startswith("_") and "=" not in name)


def is_note(name: str) -> bool:
    """Whether a file that is not Parquet is one of those that describe a data set."""
    return name.lower().endswith(_NOTES) or name.startswith(("LICENSE", "LICENCE", "README"))


def logged_table(
    folders: Collection[str], names_in: Callable[[str], Iterable[str]]
) -> tuple[str, str] | None:
    """The kind of table that has these subfolders, and the call that reads it."""
    for mark, table in TABLE_MARKS.items():
        if mark in folders and (
            mark != "metadata" or any(".metadata.json" in name for name in names_in(mark))
        ):
            return table
    return None


def _starts_as_parquet(path: str) -> bool:
    return _core.surveyed_start(path, len(MAGIC)) == MAGIC


def _one_of_each_ending(names: Iterable[str]) -> Iterable[str]:
    files = (name for name in names if not name.endswith("/") and not is_hidden(name))
    return {(posixpath.splitext(name)[1], is_note(name)): name for name in files}.values()


def _is_table(folder: str, names: Iterable[str]) -> bool:
    folders = {name[:-1] for name in names if name.endswith("/")}
    return logged_table(folders, lambda name: _core.surveyed_names(f"{folder}/{name}")) is not None


def _holds_only_parquet(top: str) -> bool:
    """Judged by a few of its folders. Tar shards or images beside the files make it another set."""
    waiting, has_parquet = [top], False
    for _ in range(_MOST_FOLDERS):
        folder = waiting.pop()
        names = sorted(_core.surveyed_names(folder), reverse=True)
        if _is_table(folder, names):
            return True  # So that the reader says what to do with it.
        for name in _one_of_each_ending(names):
            # One that is only named so is damaged, which the reader will say.
            if name.endswith(".parquet") or _starts_as_parquet(f"{folder}/{name}"):
                has_parquet = True
            elif not is_note(name):
                return False
        waiting += [
            f"{folder}/{one[:-1]}" for one in names if one[-1] == "/" and not is_hidden(one)
        ]
        if not waiting:
            break
    return has_parquet


def _is_from_the_hub(folder: str) -> bool:
    """Such a repository keeps its rows in "data", and may have figures beside that."""
    names = _core.surveyed_names(folder)
    if "README.md" not in names or not _holds_only_parquet(f"{folder}/data"):
        return False
    return not any(".tar" in name for name in names)


def is_parquet(path: str) -> bool:
    with suppress(OSError):  # The format that does read it will say what is wrong.
        if not _core.surveyed_names(path):
            return _starts_as_parquet(path)
        folder = path.removesuffix("/") or path
        return _holds_only_parquet(folder) or _is_from_the_hub(folder)
    return False
