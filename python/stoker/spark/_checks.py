"""What the driver checks before any job runs."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from pyspark.sql import types

from stoker import _core
from stoker._base.errors import UsageError
from stoker._base.remote_path import RemotePath, as_path
from stoker._base.values import Kind, PathLike
from stoker.frames._flows import flow_of
from stoker.frames._rows import Rows
from stoker.frames._spark.types import arrow_schema


def shared_path(path: PathLike) -> Path | RemotePath:
    """Absolute, since executors have other working folders."""
    if _core.is_local(path):
        return Path(path).absolute()
    if not _core.is_in_bucket(path):
        raise UsageError(
            f"{path}: expected a bucket, or a folder that all executors have mounted, got a file "
            "system of this process"
        )
    return as_path(path)


def check_columns(
    schema: types.StructType, kinds: Mapping[str, Kind] | None, key: Sequence[str] = ()
) -> None:
    """On the driver, so that a column that cannot be a field is named before any job runs."""
    rows = Rows(arrow_schema(schema, schema.names))
    flow_of(rows, {name: name for name in schema.names}, is_stream=True, kinds=kinds, key=key)
