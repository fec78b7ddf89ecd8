"""What Spark notes in the Parquet files that it writes.

Spark believes that note over a file's own schema. So it is moved into the columns, and never passed
on with a frame that may gain or lose one.
"""

import json
from contextlib import suppress
from typing import Any

import pyarrow as arrow

from stoker.frames._rows import SHAPE_KEY, Rows, Shapes

_SPARKS_OWN_SCHEMA = b"org.apache.spark.sql.parquet.row.metadata"
SPARK_TYPE_KEY = b"stoker.spark_type"
"""Has the JSON of a column's user-defined type, such as a vector."""


def _noted_fields(schema: arrow.Schema) -> dict[str, Any]:
    with suppress(KeyError, TypeError, ValueError):
        fields = json.loads((schema.metadata or {})[_SPARKS_OWN_SCHEMA])["fields"]
        return {one["name"]: one for one in fields}
    return {}


def shapes_from_spark(schema: arrow.Schema) -> Shapes:
    noted = {name: one.get("metadata") or {} for name, one in _noted_fields(schema).items()}
    return {name: one[SHAPE_KEY] for name, one in noted.items() if one.get(SHAPE_KEY)}


def _zoned(field: arrow.Field, noted: Any) -> arrow.Field:
    """Spark's timestamps are instants, which its INT96 encoding does not say."""
    kind = field.type
    if noted == "timestamp" and arrow.types.is_timestamp(kind) and kind.tz is None:
        return field.with_type(arrow.timestamp("us", "UTC"))
    if not isinstance(noted, dict):
        return field
    if arrow.types.is_struct(kind):
        members = {one["name"]: one["type"] for one in noted.get("fields", [])}
        return field.with_type(arrow.struct(_zoned(one, members.get(one.name)) for one in kind))
    if arrow.types.is_map(kind):
        key = _zoned(kind.key_field, noted.get("keyType"))
        return field.with_type(arrow.map_(key, _zoned(kind.item_field, noted.get("valueType"))))
    if arrow.types.is_list(kind):
        return field.with_type(arrow.list_(_zoned(kind.value_field, noted.get("elementType"))))
    return field


def _as_noted(field: arrow.Field, noted: Any) -> arrow.Field:
    if isinstance(noted, dict) and noted.get("type") == "udt":
        return field.with_metadata((field.metadata or {}) | {SPARK_TYPE_KEY: json.dumps(noted)})
    return _zoned(field, noted)


def with_sparks_types(schema: arrow.Schema) -> arrow.Schema:
    """The schema itself, unless Spark has left a note in it."""
    metadata = schema.metadata or {}
    if metadata.pop(_SPARKS_OWN_SCHEMA, None) is None:
        return schema
    noted = {name: one.get("type") for name, one in _noted_fields(schema).items()}
    return arrow.schema([_as_noted(field, noted.get(field.name)) for field in schema], metadata)


def with_types_of(schema: arrow.Schema, columns: list[Any]) -> list[Any]:
    pairs = zip(columns, schema.types, strict=True)
    return [column if column.type == kind else column.cast(kind) for column, kind in pairs]


def rows_with_sparks_types(rows: Rows) -> Rows:
    if (schema := with_sparks_types(rows.schema)) is rows.schema:
        return rows
    columns = (with_types_of(schema, batch.columns) for batch in rows.batches)
    return Rows(schema, (arrow.record_batch(one, schema=schema) for one in columns))
