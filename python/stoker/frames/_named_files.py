"""Columns that hold the paths of files: as text, or in Hugging Face's struct without `bytes`."""

import errno
import itertools
import os
import posixpath
from collections.abc import Collection, Iterable, Sequence

import pyarrow as arrow

from stoker import _core
from stoker._base import errors
from stoker._base.errors import UsageError
from stoker._data.mounted_file import MountedFile
from stoker.frames._rows import Rows

_PATHS_TO_TRY = 16
_TEXTS = arrow.string(), arrow.large_string(), arrow.string_view()
_BINARIES = arrow.binary(), arrow.large_binary(), arrow.binary_view()
_WRAPPED = arrow.struct({"bytes": arrow.large_binary(), "path": arrow.large_string()})


def _is_wrapped(kind: arrow.DataType) -> bool:
    members = {one.name: one.type for one in kind} if arrow.types.is_struct(kind) else {}
    are_plain = all(one in (*_TEXTS, *_BINARIES, arrow.null()) for one in members.values())
    return are_plain and set(members) in ({"path"}, {"bytes", "path"})


def _member(column: arrow.Array, name: str) -> arrow.Array:
    """Of a column of text, the path is the text."""
    kind = _WRAPPED.field(name).type
    if not arrow.types.is_struct(column.type):
        return column.cast(kind) if name == "path" else arrow.nulls(len(column), kind)
    index = column.type.get_field_index(name)
    return column.flatten()[index].cast(kind) if index >= 0 else arrow.nulls(len(column), kind)


def _needed_paths(column: arrow.Array) -> arrow.Array:
    return _member(column, "path").filter(_member(column, "bytes").is_null()).drop_null()


def _is_relative(path: str) -> bool:
    return not path.startswith("/") and "://" not in path


def _joined(root: str, path: str) -> str:
    return posixpath.join(root, path) if _is_relative(path) and root not in ("", ".") else path


def _is_file(path: str) -> bool:
    try:
        return _core.file_system_of(path).stat(path) is not None
    except (OSError, UsageError):
        return False


def _find_root(columns: Iterable[arrow.Array], folder: str) -> str:
    """The one of the working folder, the data's own and the one above it that has the files."""
    paths = (one for column in columns for one in _needed_paths(column)[:_PATHS_TO_TRY].to_pylist())
    tried = list(itertools.islice(filter(_is_relative, paths), _PATHS_TO_TRY))
    folder = os.path.abspath(folder) if _core.is_local(folder) else folder.rstrip("/")
    roots = {folder: folder, posixpath.dirname(folder): posixpath.dirname(folder), os.getcwd(): "."}
    found = [one for one in roots.values() if any(_is_file(_joined(one, path)) for path in tried)]
    if len(found) > 1:
        raise UsageError(
            f"{folder}: paths such as '{tried[0]}' may start from any of {found}; choose one "
            "with root"
        )
    return found[0] if found else ""


def _as_paths(column: arrow.Array, root: str) -> arrow.Array:
    paths = _member(column, "path")
    if root in ("", "."):
        return paths
    return arrow.array([one and _joined(root, one) for one in paths.to_pylist()], paths.type)


def _contents(path: str, column: str) -> bytes:
    if not _is_file(path):
        raise errors.build(
            "IoError",
            f"{path}: no such file, which column '{column}' names; pass root if its paths start "
            "elsewhere",
            errno.ENOENT,
            None,
        )
    return MountedFile(path).read()


def _as_bytes(column: arrow.Array, root: str, name: str) -> arrow.Array:
    contents = _member(column, "bytes")
    if not len(_needed_paths(column)):
        return contents
    pairs = zip(contents.to_pylist(), _as_paths(column, root).to_pylist(), strict=True)
    filled = [_contents(path, name) if one is None and path else one for one, path in pairs]
    return arrow.array(filled, contents.type)


def _converted(rows: Rows, as_paths: Collection[str], as_bytes: Collection[str], root: str) -> Rows:
    def convert(name: str, column: arrow.Array) -> arrow.Array:
        if name in as_paths:
            return _as_paths(column, root)
        return _as_bytes(column, root, name) if name in as_bytes else column

    if not as_paths and not as_bytes:
        return rows
    kinds = dict.fromkeys(as_paths, arrow.large_string())
    kinds |= dict.fromkeys(as_bytes, arrow.large_binary())
    schema = arrow.schema(
        [one.with_type(kinds.get(one.name, one.type)) for one in rows.schema], rows.schema.metadata
    )
    columns = (list(map(convert, schema.names, batch.columns)) for batch in rows.batches)
    return Rows(schema, (arrow.record_batch(one, schema=schema) for one in columns))


def _columns_of_files(
    schema: arrow.Schema, columns: Collection[str], pictures: Collection[str]
) -> tuple[list[str], list[str]]:
    """Those of text, and those of structs."""
    read = [field for field in schema if field.name in columns]
    texts = [field.name for field in read if field.name in pictures and field.type in _TEXTS]
    return texts, [field.name for field in read if _is_wrapped(field.type)]


def stream_with_files(
    rows: Rows, columns: Collection[str], pictures: Collection[str], root: str
) -> Rows:
    """`pictures` are the columns of images and masks, which the core reads from their paths."""
    return _converted(rows, *_columns_of_files(rows.schema, columns, pictures), root)


def with_files(
    rows: Rows, columns: Collection[str], pictures: Collection[str], root: str, folder: str
) -> tuple[Rows, bool]:
    """For rows that are in memory. Also tells whether reading the result reads files.

    Pictures that all are paths stay so, and cost nothing until their samples are read.
    """
    texts, structs = _columns_of_files(rows.schema, columns, pictures)
    batches: Sequence[arrow.RecordBatch] = list(rows.batches)
    chunks = {name: [batch.column(name) for batch in batches] for name in [*texts, *structs]}
    embedded = {
        name
        for name in structs
        if any(_member(one, "bytes").null_count < len(one) for one in chunks[name])
    }
    named = [one for one in structs if one not in embedded or any(map(_needed_paths, chunks[one]))]
    if folder and not root:
        root = _find_root((one for name in [*texts, *named] for one in chunks[name]), folder)
    as_bytes = {name for name in named if name in embedded or name not in pictures}
    as_paths = {*texts, *named} - as_bytes
    return _converted(rows._replace(batches=batches), as_paths, as_bytes, root), bool(as_bytes)
