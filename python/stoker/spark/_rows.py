"""A partition's Arrow batches as samples."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as arrow
from pyspark.sql import types

from stoker._errors import DataError, UsageError
from stoker._flow import DataFlow
from stoker._streams import from_iterable
from stoker._values import Kind

_NUMBERS = (types.BooleanType, types.IntegralType, types.FloatType, types.DoubleType)
_VECTOR_FIELDS = ["type", "size", "indices", "values"]


def check_columns(schema: types.StructType) -> None:
    """On the driver, so that a column that cannot be used is named before any job runs."""
    for field in schema:
        element = field.dataType
        while isinstance(element, types.ArrayType):
            element = element.elementType
        is_whole_cell = isinstance(field.dataType, types.StringType | types.BinaryType)
        is_vector = type(field.dataType).__name__ == "VectorUDT"
        if not (isinstance(element, _NUMBERS) or is_whole_cell or is_vector):
            raise UsageError(
                f"column '{field.name}' is {field.dataType.simpleString()}; cast it to numbers, "
                "arrays of them, a vector, a string or binary, or leave it out"
            )
        if schema.names.count(field.name) > 1:
            raise UsageError(f"there are two columns named '{field.name}'")


class UnusableCellError(Exception):
    def __init__(self, row: int, cause: str) -> None:
        self.row, self.cause = row, cause


def _refuse_nulls(column: arrow.Array) -> None:
    if column.null_count:
        raise UnusableCellError(column.is_null().index(True).as_py(), "holds a null")


def _lists(column: arrow.Array) -> Sequence[Any]:
    ends = np.cumsum(column.value_lengths().to_numpy())
    try:
        elements = _cells(column.flatten())
    except UnusableCellError as error:
        row = int(np.searchsorted(ends, error.row, side="right"))
        raise UnusableCellError(row, error.cause) from None
    rows = [elements[start:end] for start, end in itertools.pairwise([0, *ends.tolist()])]
    if isinstance(elements, np.ndarray):
        return rows
    for number, row_parts in enumerate(rows):
        if len({part.shape for part in row_parts}) != 1:
            raise UnusableCellError(number, "holds lists of several lengths, or none")
    return [np.stack(row_parts) for row_parts in rows]


def _vectors(column: arrow.Array) -> Iterator[Any]:
    """Spark's vectors are sparse or dense row by row. They become float32, as models are."""
    is_dense, sizes = column.field("type").to_pylist(), column.field("size").to_pylist()
    for row, values in enumerate(_lists(column.field("values"))):
        if is_dense[row]:
            yield values.astype(np.float32)
        else:
            vector = np.zeros(sizes[row], np.float32)
            vector[column.field("indices")[row].values.to_numpy()] = values
            yield vector


def _cells(column: arrow.Array) -> Any:
    _refuse_nulls(column)
    if arrow.types.is_struct(column.type) and column.type.names == _VECTOR_FIELDS:
        return list(_vectors(column))
    if arrow.types.is_list(column.type) or arrow.types.is_large_list(column.type):
        return _lists(column)
    if arrow.types.is_primitive(column.type):
        return column.to_numpy(zero_copy_only=False)
    return column.to_pylist()


def _column(batch: arrow.RecordBatch, name: str, first_row: int, key: Sequence[str]) -> Any:
    column = batch.column(name)
    try:
        cells = _cells(column)
    except UnusableCellError as error:
        named = [f"{part} = {batch.column(part)[error.row].as_py()!r}" for part in key]
        row = "the row with " + ", ".join(named) if key else f"row {first_row + error.row}"
        raise DataError(f"column '{name}' {error.cause} in {row}") from None
    # A whole number by itself is a label, and those are int64.
    return cells.astype(np.int64) if arrow.types.is_integer(column.type) else cells


def flow_of(
    batches: Iterable[arrow.RecordBatch],
    names: Sequence[str],
    kinds: Mapping[str, Kind] | None,
    key: Sequence[str] = (),
) -> DataFlow:
    """It can be read once, on the caller's thread, and holds one batch at a time."""

    def samples() -> Iterator[dict[str, Any]]:
        first_row = 0
        for batch in batches:
            columns = [_column(batch, name, first_row, key) for name in names]
            for cells in zip(*columns, strict=True):
                yield dict(zip(names, cells, strict=True))
            first_row += batch.num_rows

    return from_iterable(samples, kinds=kinds).prefetch(threads=0)
