"""Functions of arrays, and models, over DataFrames: Arrow, pandas, Polars, Parquet and Spark.

In the examples, `table` is `pyarrow.table({"key": ["a", "a", "b"], "x": [1.0, 2.0, 3.0]})`.
"""

try:
    import pyarrow as _  # noqa: F401
except ImportError as error:
    raise ImportError("stoker.frames needs pyarrow: pip install 'stoker[frames]'") from error

from stoker.frames._operations import aggregate, map_blocks, map_rows, reduce_blocks, reduce_rows
from stoker.frames._parquet import ParquetFiles
from stoker.frames._predict import predict
from stoker.frames._shapes import analyze, append_shape, print_schema, shapes

__all__ = [
    "ParquetFiles",
    "aggregate",
    "analyze",
    "append_shape",
    "map_blocks",
    "map_rows",
    "predict",
    "print_schema",
    "reduce_blocks",
    "reduce_rows",
    "shapes",
]
