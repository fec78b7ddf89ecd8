"""A frame's rows as a DataFlow."""

import json
import mmap
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import pyarrow as arrow

from stoker._base.errors import UsageError
from stoker._base.values import Kind, Schema
from stoker._data.flow import DataFlow
from stoker.frames._dispatch import engine_of
from stoker.frames._engines.local import LocalEngine, ParquetEngine, StreamEngine
from stoker.frames._rows import Rows


def _spilled(rows: Rows) -> Rows:
    """Parquet cannot be read in any order, so it is unpacked into a file that has no name."""
    with tempfile.TemporaryFile(prefix="stoker-copy-") as file:
        with arrow.ipc.new_stream(file, rows.schema) as writer:
            for batch in rows.batches:
                writer.write_batch(batch)
        file.flush()
        memory = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    return Rows(rows.schema, arrow.ipc.open_stream(arrow.py_buffer(memory)))


def _classes_in(schema: arrow.Schema, column: str | None) -> list[str]:
    """Hugging Face's data sets name them in the schema."""
    with suppress(KeyError, TypeError, ValueError):
        features = json.loads((schema.metadata or {})[b"huggingface"])["info"]["features"]
        return [str(name) for name in features[column]["names"]]
    return []


def flow_of(
    rows: Rows,
    fields: Mapping[str, str],
    *,
    is_stream: bool,
    kinds: Mapping[str, Kind] | None = None,
    key: Sequence[str] = (),
) -> DataFlow:
    """A stream can be read once, on the caller's thread, and holds one batch at a time."""
    classes = _classes_in(rows.schema, fields.get("label"))
    checked: Any = Schema(kinds=kinds).kinds
    flow = DataFlow(rows.native().flow(dict(fields), checked, classes, key, is_stream))
    return flow.prefetch(threads=0) if is_stream else flow


def open_frame(frame: Any, fields: Sequence[str]) -> DataFlow:
    """Each of `fields` is a column's name, or "field=column"."""
    engine = engine_of(frame)
    if not isinstance(engine, LocalEngine):
        raise UsageError("for a frame on Spark, use stoker.spark.fit or stoker.spark.pack")
    pairs = [[one] if one in engine.names else one.split("=", 1) for one in fields or engine.names]
    columns = {pair[0]: pair[-1] for pair in pairs}
    engine.check(columns.values())
    rows = engine.rows(list(dict.fromkeys(columns.values())))
    if isinstance(engine, ParquetEngine):
        flow_of(Rows(rows.schema), columns, is_stream=False)  # Refuses a column before the work.
        rows = _spilled(rows)
    return flow_of(rows, columns, is_stream=isinstance(engine, StreamEngine))
