"""Parquet files as a frame that is read a batch at a time, here or by Spark's tasks."""

import copy
import errno
import itertools
import os
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any, Self

import pyarrow as arrow
from pyarrow import parquet

from stoker._base import errors
from stoker._base.values import PathLike
from stoker.frames._locations import locate, shown
from stoker.frames._parquet_folders import Piece, find_pieces
from stoker.frames._parquet_schemas import common_schema, widest
from stoker.frames._partitions import constant_fields, scalar_of
from stoker.frames._rows import Rows, Shapes, with_shapes
from stoker.frames._spark_notes import with_sparks_types

_BATCH_BYTES = 4 * 2**20
_READ_BYTES = 2**20
_FOOTERS_AT_ONCE = 256


@contextmanager
def _naming(place: object) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError as error:
        raise errors.build("IoError", f"{place}: no such file", errno.ENOENT, error) from error
    except errors.Error:
        raise
    except (arrow.ArrowException, OSError) as error:
        number = getattr(error, "errno", None)  # pyarrow reports damage as an OSError without one.
        name = "IoError" if number else "DataError"
        raise errors.build(name, f"{place}: {error}", number or 0, None) from None


@contextmanager
def _opened(filesystem: Any, piece: Piece) -> Iterator[parquet.ParquetFile]:
    with _naming(piece.path), filesystem.open_input_file(piece.path) as source:
        # Spark's timestamps would wrap around as nanoseconds, from the year 2262 on.
        yield parquet.ParquetFile(
            source, buffer_size=_READ_BYTES, pre_buffer=False, coerce_int96_timestamp_unit="us"
        )


def _leaves_of(file: parquet.ParquetFile, columns: Collection[str]) -> list[int]:
    """The numbers of the stored parts of these columns, whose own names may have dots."""
    paths = (file.schema.column(leaf).path for leaf in range(file.metadata.num_columns))
    starts = (itertools.accumulate(path.split("."), "{}.{}".format) for path in paths)
    return [leaf for leaf, names in enumerate(starts) if any(name in columns for name in names)]


def _rows_in_a_batch(group: parquet.RowGroupMetaData, leaves: Sequence[int]) -> int:
    # Encoded numbers can be much smaller than they are in memory.
    parts = map(group.column, leaves)
    size = sum(max(part.total_uncompressed_size, 4 * part.num_values) for part in parts)
    return int(max(1, min(2**17, group.num_rows * _BATCH_BYTES // max(size, 1))))


def _column(
    batch: arrow.RecordBatch, piece: Piece, stored: arrow.Field | None, field: arrow.Field
) -> arrow.Array:
    if stored is None and field.name in piece.constants:
        return arrow.repeat(scalar_of(piece.constants[field.name], field.type), batch.num_rows)
    if stored is None:
        return arrow.nulls(batch.num_rows, field.type)
    if (column := batch.column(field.name)).type == field.type:
        return column
    both = widest(field, stored)
    if both is not None and both.type == field.type:
        with suppress(arrow.ArrowException):
            return column.cast(field.type)
    raise errors.DataError(
        f"{piece.path}: column '{field.name}' is {stored.type}, but in other files {field.type}"
    )


def read_piece(filesystem: Any, piece: Piece, schema: arrow.Schema) -> Iterator[arrow.RecordBatch]:
    """Unlike pyarrow's scanner, this reads nothing ahead, not even the rest of a row group."""
    with _opened(filesystem, piece) as file:
        wanted = set(schema.names)
        own = with_sparks_types(file.schema_arrow)
        stored = {field.name: field for field in own if field.name in wanted}
        leaves = _leaves_of(file, stored)
        for number in piece.row_groups or range(file.num_row_groups):
            rows = _rows_in_a_batch(file.metadata.row_group(number), leaves)
            for batch in file.iter_batches(rows, [number], list(stored), use_threads=False):
                columns = [_column(batch, piece, stored.get(one.name), one) for one in schema]
                yield arrow.record_batch(columns, schema=schema) if columns else batch


def _one_ahead(batches: Iterator[arrow.RecordBatch]) -> Iterator[arrow.RecordBatch]:
    """Decodes the next batch on a thread, while the caller works on this one."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, batches, None)
        while (batch := coming.result()) is not None:
            coming = pool.submit(next, batches, None)
            yield batch


class ParquetFiles:
    """Parquet files as a frame. A path by itself, given to an operation, means the same.

    The files are read a batch at a time, and only the columns that are needed. The frame has the
    columns of all files, with types that hold all their values, and nulls where a file lacks one.

    Args:
        path: A file, a list of them, or a folder, which may be partitioned as in "year=2024". It is
            local, on `filesystem`, or a URI. pyarrow reads those that it knows, with its own
            credentials, and Stoker those that are mounted and all others.
        filesystem: Any of pyarrow's.
        spark: A session. Its tasks then read the row groups themselves, which spares the JVM's
            conversions, and maps and `aggregate` give Spark DataFrames.

    Example:
        >>> reader = frames.map_blocks(frames.ParquetFiles("x.parquet"), lambda x: {"z": x + 3})
    """

    def __init__(
        self, path: PathLike | Sequence[PathLike], *, filesystem: Any = None, spark: Any = None
    ) -> None:
        self.spark = spark
        paths = [
            os.fspath(one) for one in ([path] if isinstance(path, str | os.PathLike) else path)
        ]
        self._filesystem, located = locate(paths) if filesystem is None else (filesystem, paths)
        self._pieces: list[Piece] = []
        for given, one in zip(paths, located, strict=True):
            with _naming(shown(given)):
                self._pieces += self._find(one)
        if not self._pieces:
            place = ", ".join(map(shown, paths)) or "[]"
            raise errors.DataError(f"{place}: there are no Parquet files")
        stored = common_schema(self._from_footers(lambda file, _: file.schema_arrow))
        constants = constant_fields(piece.constants for piece in self._pieces)
        self._constants = [one for one in constants if not stored.get_all_field_indices(one.name)]
        self.schema: arrow.Schema = arrow.schema([*stored, *self._constants], stored.metadata)

    def _find(self, path: str) -> list[Piece]:
        return find_pieces(self._filesystem, path, self._choose)

    def _choose(self, names: list[str]) -> list[str]:
        return names

    def _from_footers(self, take: Callable[[parquet.ParquetFile, Piece], Any]) -> Iterator[Any]:
        def read(piece: Piece) -> Any:
            with _opened(self._filesystem, piece) as file:
                return take(file, piece)

        with ThreadPoolExecutor(16) as pool:
            for start in range(0, len(self._pieces), _FOOTERS_AT_ONCE):
                yield from pool.map(read, self._pieces[start : start + _FOOTERS_AT_ONCE])

    def _schema_of(self, columns: Sequence[str]) -> arrow.Schema:
        return arrow.schema([self.schema.field(name) for name in columns], self.schema.metadata)

    def _rows(self, columns: Sequence[str]) -> Rows:
        schema = self._schema_of(columns)
        parts = (read_piece(self._filesystem, piece, schema) for piece in self._pieces)
        return Rows(schema, _one_ahead(batch for part in parts for batch in part))

    def _with_shapes(self, shapes: Shapes) -> Self:
        shaped = copy.copy(self)
        shaped.schema = with_shapes(self.schema, shapes)
        return shaped

    def _for_samples(self) -> Self:
        """Samples have no dates, so those in folders' names stay text, as they do in pandas."""
        dates = {one.name for one in self._constants if arrow.types.is_temporal(one.type)}
        fields = [
            one.with_type(arrow.string()) if one.name in dates else one for one in self.schema
        ]
        plain = copy.copy(self)
        plain.schema = arrow.schema(fields, self.schema.metadata)
        return plain

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """Lets any Arrow library read the rows."""
        return self._rows(self.schema.names).reader().__arrow_c_stream__(requested_schema)

    def __repr__(self) -> str:
        return f"<ParquetFiles: {len(self._pieces)} files with the columns {self.schema.names}>"
