"""Whether Spark can run all ranks at once. If not, it would wait for ten minutes in silence."""

import threading
import time
import uuid
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from pyspark.sql import SparkSession

from stoker._errors import UsageError

# Spark looks at a barrier stage's slots every 15 seconds.
_SECONDS_BETWEEN_LOOKS = 15


def _count_slots(spark: SparkSession, tasks: int, seconds: float) -> int:
    context: Any = spark.sparkContext._jsc.sc()
    profile = context.resourceProfileManager().defaultResourceProfile()
    deadline = time.monotonic() + seconds
    while (slots := context.maxNumConcurrentTasks(profile)) < tasks and time.monotonic() < deadline:
        time.sleep(0.2)
    return int(slots)


def _runs_at_once(spark: SparkSession, tasks: int, seconds: float) -> bool:
    """Spark Connect tells nothing of the cluster, so this tries a stage that does nothing."""
    tag = f"stoker-{uuid.uuid4().hex}"
    outcome: Future[object] = Future()

    def nothing(batches: Iterator[Any]) -> Iterator[Any]:
        return batches

    def probe() -> None:
        spark.addTag(tag)
        try:
            rows = spark.range(tasks, numPartitions=tasks)
            outcome.set_result(rows.mapInArrow(nothing, rows.schema, barrier=True).collect())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=probe, daemon=True).start()
    with suppress(TimeoutError):
        outcome.result(seconds + _SECONDS_BETWEEN_LOOKS)
        return True
    spark.interruptTag(tag)
    return False


def check_slots(spark: SparkSession, tasks: int, seconds: float) -> None:
    """Waits `seconds` for executors that are starting, from when the first is there."""
    spark.range(1, numPartitions=1).collect()
    if "connect" in type(spark).__module__:
        found = "" if _runs_at_once(spark, tasks, seconds) else "it has not started that many"
    else:
        slots = _count_slots(spark, tasks, seconds)
        found = "" if slots >= tasks else f"it has {slots}"
    if found:
        raise UsageError(
            f"this run needs {tasks} Spark task slots at once, but {found}; use fewer workers or "
            "more executors, or if they are slow to come raise wait_seconds"
        )
