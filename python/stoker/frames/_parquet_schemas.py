"""One schema for files whose columns differ."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress

import pyarrow as arrow

from stoker.frames._rows import with_shapes
from stoker.frames._spark_notes import shapes_from_spark, with_sparks_types


def _plain(field: arrow.Field) -> arrow.Field:
    """Without what does not change the values: a dictionary, or the zone of an instant."""
    kind = field.type.value_type if arrow.types.is_dictionary(field.type) else field.type
    is_instant = arrow.types.is_timestamp(kind) and kind.tz is not None
    return field.with_type(arrow.timestamp(kind.unit, "UTC") if is_instant else kind)


def widest(first: arrow.Field, second: arrow.Field) -> arrow.Field | None:
    """One that holds the values of both, if there is any."""
    if first.type == second.type:
        return first.with_nullable(first.nullable or second.nullable)
    for pair in (first, second), (_plain(first), _plain(second)):
        with suppress(arrow.ArrowException):
            both = [arrow.schema([field]) for field in pair]
            return arrow.unify_schemas(both, promote_options="permissive")[0]
    return None


def _distinct(schemas: Iterable[arrow.Schema]) -> Iterator[arrow.Schema]:
    """Most files have the schema of the one before, which is quick to tell."""
    before = None
    for schema in schemas:
        if before is None or not schema.equals(before, check_metadata=True):
            yield with_shapes(with_sparks_types(schema), shapes_from_spark(schema))
        before = schema


def common_schema(schemas: Iterable[arrow.Schema]) -> arrow.Schema:
    """Has the columns of all. One that has no common type is an error only when it is read."""
    fields: dict[tuple[str, int], arrow.Field] = {}
    holders: Counter[tuple[str, int]] = Counter()
    metadata, count = None, 0
    for schema in _distinct(schemas):
        metadata, count = metadata or schema.metadata, count + 1
        repeats: Counter[str] = Counter()
        for field in schema:
            key = field.name, repeats[field.name]
            repeats[field.name] += 1
            holders[key] += 1
            fields[key] = widest(fields.setdefault(key, field), field) or fields[key]
    nullable = (
        one.with_nullable(one.nullable or holders[key] < count) for key, one in fields.items()
    )
    return arrow.schema(nullable, metadata)
