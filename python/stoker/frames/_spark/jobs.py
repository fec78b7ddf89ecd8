"""How a task's results and errors get back to the driver."""

import json
import pickle
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as arrow
from pyspark.sql import DataFrame, SparkSession

from stoker._base import errors

RESULT_SCHEMA = "task int, piece binary"
_PIECE_BYTES = 2**24  # Well within what Spark Connect sends in one message.
_MARK = "Stoker failed: "


def result_batches(task: int, result: Any) -> Iterator[arrow.RecordBatch]:
    pickled = pickle.dumps(result)
    for start in range(0, len(pickled), _PIECE_BYTES):
        piece = pickled[start : start + _PIECE_BYTES]
        yield arrow.record_batch({"task": arrow.array([task], arrow.int32()), "piece": [piece]})


@contextmanager
def marking_errors(place: str) -> Iterator[None]:
    """Only an error's text reaches the driver, so its type and message are written into that."""
    try:
        yield
    except Exception as error:
        name, message = errors.describe(error)
        if isinstance(error, errors.TrainingError | errors.GroupError | errors.FunctionError):
            name, message = type(error).__name__, str(error)
        if place and not re.match(r"rank \d+: ", message):
            message = f"{place}: {message}"
        raise RuntimeError(_MARK + json.dumps([name, message])) from error


def _own_error(error: Exception) -> errors.Error | None:
    marked = re.search(_MARK + r'(\[".*"\])', str(error))
    if marked is not None:
        name, message = json.loads(marked[1])
        return errors.build(name, message, 0, error)
    lost = re.search(
        r"ExecutorLostFailure.*|Python worker exited unexpectedly.*|"
        r"Could not recover from a failed barrier.*",
        str(error),
    )
    return lost and errors.build("GroupError", f"a task was lost: {lost[0]}", 0, error)


def collect_results(frame: DataFrame) -> list[Any]:
    """Runs the job. Returns what its tasks gave to `result_batches`, in their order."""
    try:
        rows = frame.collect()
    except Exception as error:
        if (own := _own_error(error)) is None:
            raise
        raise own from error
    pieces: dict[int, list[bytes]] = {}
    for row in rows:
        pieces.setdefault(row.task, []).append(row.piece)
    return [pickle.loads(b"".join(pieces[task])) for task in sorted(pieces)]


def on_an_executor(spark: SparkSession, action: Callable[[], Any]) -> Any:
    """The driver, and even more a client of Spark Connect, may not have their files or GPUs."""

    def run(_: Iterable[arrow.RecordBatch]) -> Iterator[arrow.RecordBatch]:
        with marking_errors(""):
            result = action()
        yield from result_batches(0, result)

    return collect_results(spark.range(1, numPartitions=1).mapInArrow(run, RESULT_SCHEMA))[0]
