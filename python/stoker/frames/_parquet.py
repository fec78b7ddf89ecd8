"""Parquet files as a frame that is read a batch at a time, here or by Spark's tasks."""

import copy
import errno
import json
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any, Self

import pyarrow as arrow
from pyarrow import parquet

from stoker._base import errors
from stoker._base.values import PathLike
from stoker.frames._parquet_folders import Piece, constant_fields, find_pieces, locate
from stoker.frames._rows import SHAPE_KEY, Rows, Shapes, with_shapes

MOST_FOOTERS = 1000
"""Only so many files are looked at before the work starts."""
SPARKS_OWN_SCHEMA = b"org.apache.spark.sql.parquet.row.metadata"
_BATCH_BYTES = 4 * 2**20
_READ_BYTES = 2**20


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


def _widest(first: arrow.Field, second: arrow.Field) -> arrow.Field | None:
    """One that holds the values of both, if there is any."""
    if first.type == second.type:
        return first.with_nullable(True)
    with suppress(arrow.ArrowException):
        both = [arrow.schema([first]), arrow.schema([second])]
        return arrow.unify_schemas(both, promote_options="permissive")[0]
    return None


def _common_schema(schemas: Sequence[arrow.Schema]) -> arrow.Schema:
    """A column that has no common type is an error only when it is read."""
    fields = list(schemas[0])
    for other in schemas[1:]:
        for index, field in enumerate(fields):
            if (found := other.get_field_index(field.name)) >= 0:
                fields[index] = _widest(field, other[found]) or field
    return arrow.schema(fields, schemas[0].metadata)


def _shapes_from_spark(schema: arrow.Schema) -> Shapes:
    with suppress(KeyError, TypeError, ValueError):
        fields = json.loads((schema.metadata or {})[SPARKS_OWN_SCHEMA])["fields"]
        noted = {one["name"]: one["metadata"].get(SHAPE_KEY) for one in fields}
        return {name: shape for name, shape in noted.items() if shape}
    return {}


def _rows_in_a_batch(file: parquet.ParquetFile, number: int, columns: Sequence[str]) -> int:
    group = file.metadata.row_group(number)
    prefixes = tuple(name + "." for name in columns)
    parts = map(group.column, range(group.num_columns))
    size = sum(  # Encoded numbers can be much smaller than they are in memory.
        max(part.total_uncompressed_size, 4 * part.num_values)
        for part in parts
        if (part.path_in_schema + ".").startswith(prefixes)
    )
    return int(max(1, min(2**17, group.num_rows * _BATCH_BYTES // max(size, 1))))


def _column(batch: arrow.RecordBatch, piece: Piece, field: arrow.Field) -> arrow.Array:
    index = batch.schema.get_field_index(field.name)
    if index < 0 and field.name in piece.constants:
        value = arrow.scalar(piece.constants[field.name], arrow.string()).cast(field.type)
        return arrow.repeat(value, batch.num_rows)
    if index < 0:
        raise errors.DataError(f"{piece.path}: it lacks the column '{field.name}'")
    if (column := batch.column(index)).type == field.type:
        return column
    widest = _widest(field, batch.field(index))
    if widest is not None and widest.type == field.type:
        with suppress(arrow.ArrowException):
            return column.cast(field.type)
    raise errors.DataError(
        f"{piece.path}: column '{field.name}' is {column.type}, but in other files {field.type}"
    )


def read_piece(filesystem: Any, piece: Piece, schema: arrow.Schema) -> Iterator[arrow.RecordBatch]:
    """Unlike pyarrow's scanner, this reads nothing ahead, not even the rest of a row group."""
    with _opened(filesystem, piece) as file:
        stored = [name for name in file.schema_arrow.names if name in schema.names]
        for number in piece.row_groups or range(file.num_row_groups):
            rows = _rows_in_a_batch(file, number, stored)
            for batch in file.iter_batches(rows, [number], stored, use_threads=False):
                columns = [_column(batch, piece, field) for field in schema]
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

    The files are read a batch at a time, and only the columns that are needed. They all must have
    the first one's columns, whose types are widened to hold those of the others.

    Args:
        path: A file, a list of them, or a folder, which may be partitioned as in "year=2024". It is
            local, a URI that pyarrow knows, or on `filesystem`.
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
        self._pieces: list[Piece] = []
        for one in [path] if isinstance(path, str | os.PathLike) else path:
            with _naming(one):
                self._filesystem, located = locate(one, filesystem)
                self._pieces += find_pieces(self._filesystem, located)
        if not self._pieces:
            raise errors.DataError(f"{path}: there are no Parquet files")
        schema = _common_schema(self._from_footers(lambda file, _: file.schema_arrow))
        for field in constant_fields(self._pieces):
            schema = schema if field.name in schema.names else schema.append(field)
        self.schema: arrow.Schema = with_shapes(schema, _shapes_from_spark(schema))

    def _from_footers(self, take: Callable[[parquet.ParquetFile, Piece], Any]) -> list[Any]:
        def read(piece: Piece) -> Any:
            with _opened(self._filesystem, piece) as file:
                return take(file, piece)

        with ThreadPoolExecutor(16) as pool:
            return list(pool.map(read, self._pieces[:MOST_FOOTERS]))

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

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """Lets any Arrow library read the rows."""
        return self._rows(self.schema.names).reader().__arrow_c_stream__(requested_schema)

    def __repr__(self) -> str:
        return f"<ParquetFiles: {len(self._pieces)} files with the columns {self.schema.names}>"
