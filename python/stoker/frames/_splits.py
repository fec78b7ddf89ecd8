"""The rows of one split, which files' names or a column tell."""

import posixpath
from collections.abc import Iterator, Sequence

import pyarrow as arrow

from stoker._base.errors import DataError, UsageError
from stoker._core import are_splits, choose_split, find_split, is_local, may_name_splits
from stoker._data.splits import files_of_split
from stoker.frames._engines.local import LocalEngine, StreamEngine
from stoker.frames._mounted_files import MountedFiles
from stoker.frames._parquet import ParquetFiles
from stoker.frames._parquet_folders import Piece
from stoker.frames._rows import Rows


class FilesOfDataSet(ParquetFiles):
    """Those that `open` was given, which go through its clients and its cache."""

    def __init__(self, paths: Sequence[str]) -> None:
        super().__init__(paths, filesystem=None if all(map(is_local, paths)) else MountedFiles())

    def _find(self, path: str) -> list[Piece]:
        pieces = super()._find(path)
        if isinstance(self._filesystem, MountedFiles):
            # Other threads read them, and only this one is within the call to `open`.
            self._filesystem.keep_open(piece.path for piece in pieces)
        return pieces


class FilesOfSplit(FilesOfDataSet):
    """Leaves out the files whose names put them in another split."""

    def __init__(self, path: str, split: str) -> None:
        self.path, self._split = path, split
        self.splits: list[str] = []
        self._others: list[str] = []
        super().__init__([path])

    def _choose(self, names: list[str]) -> list[str]:
        chosen, self.splits = files_of_split(self.path, names, self._split)
        self._others = sorted(set(names).difference(chosen))
        return chosen

    def other_splits(self) -> list[ParquetFiles]:
        """The files that were left out, each by itself, since their columns may differ."""
        return [FilesOfDataSet([posixpath.join(self.path, name)]) for name in self._others]


def _has_type_of_splits(engine: LocalEngine, name: str) -> bool:
    try:
        kind = engine.schema([name])[0].type
    except DataError:  # pandas has a column of mixed objects.
        return False
    kind = kind.value_type if arrow.types.is_dictionary(kind) else kind
    texts = arrow.string(), arrow.large_string(), arrow.string_view()
    return kind in texts or arrow.types.is_integer(kind)


def as_text(column: arrow.Array) -> arrow.Array:
    if arrow.types.is_dictionary(column.type):  # Polars' has views, which Arrow cannot take from.
        return as_text(column.dictionary).take(column.indices).fill_null("")
    return column.cast(arrow.string()).fill_null("")


def _values_in(batch: arrow.RecordBatch, column: str) -> list[str]:
    return as_text(batch.column(column)).unique().to_pylist()  # type: ignore[no-any-return]


def _only(batch: arrow.RecordBatch, column: str, split: str) -> arrow.RecordBatch:
    from pyarrow import compute  # Which takes long to import.

    is_kept = compute.equal(as_text(batch.column(column)), split)
    return arrow.record_batch([_kept(one, is_kept) for one in batch.columns], schema=batch.schema)


def _kept(column: arrow.Array, is_kept: arrow.Array) -> arrow.Array:
    """Arrow cannot filter the views that Polars has."""
    plain = {arrow.string_view(): arrow.large_string(), arrow.binary_view(): arrow.large_binary()}
    if column.type in plain:
        return column.cast(plain[column.type]).filter(is_kept).cast(column.type)
    return column.filter(is_kept)


def _of_stream(rows: Rows, column: str, wanted: str) -> Iterator[arrow.RecordBatch]:
    """A stream's splits are known only as they come."""
    place, seen = f"column '{column}'", set[str]()
    for batch in rows.batches:
        seen.update(_values_in(batch, column))
        if not wanted and len(seen) > 1 and are_splits(column, sorted(seen)):
            choose_split(place, sorted(seen), wanted)
        yield _only(batch, column, wanted) if wanted else batch
    if wanted and wanted not in seen:
        raise UsageError(f"{place}: the stream had no split '{wanted}', only {sorted(seen)}")


def rows_of_split(
    engine: LocalEngine, columns: Sequence[str], wanted: str, files: FilesOfSplit | None
) -> Rows:
    """If the names of the engine's `files` say `wanted`, no column needs to."""
    place, named_so = (files.path, files.splits) if files else ("the frame", [])
    is_chosen = find_split(named_so, wanted) is not None
    named = sorted(filter(may_name_splits, engine.names), key=lambda name: name.lower() != "split")
    engine.check(named)
    for name in (name for name in named if _has_type_of_splits(engine, name)):
        if isinstance(engine, StreamEngine):
            rows = engine.rows(columns)
            return Rows(rows.schema, _of_stream(rows, name, wanted))
        batches = engine.rows([name]).batches
        splits = sorted({one for batch in batches for one in _values_in(batch, name)})
        if not are_splits(name, splits) or (is_chosen and find_split(splits, wanted) is None):
            continue
        if wanted or len(splits) > 1:
            split = choose_split(f"{place}, column '{name}'", splits, wanted)
            rows = engine.rows(list(dict.fromkeys([*columns, name])))
            return Rows(rows.schema, (_only(batch, name, split) for batch in rows.batches))
    if wanted and not is_chosen:
        choose_split(place, named_so, wanted)
    return engine.rows(columns)
