"""Whether Spark can run all ranks at once. If not, it would wait for ten minutes in silence."""

import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pyspark.sql import SparkSession

from stoker._base.errors import UsageError

# Spark looks at a barrier stage's slots every 15 seconds.
_SECONDS_BETWEEN_LOOKS = 15


def _count_slots(spark: SparkSession, tasks: int, seconds: float) -> int:
    context: Any = spark.sparkContext._jsc.sc()
    profile = context.resourceProfileManager().defaultResourceProfile()
    deadline = time.monotonic() + seconds
    while (slots := context.maxNumConcurrentTasks(profile)) < tasks and time.monotonic() < deadline:
        time.sleep(0.2)
    return int(slots)


@contextmanager
def _interrupted_after(spark: SparkSession, seconds: float) -> Iterator[threading.Event]:
    """Interrupts the block's jobs once the time is up, which the event then tells.

    No call to the server outlives the block. A refusal often ends the program, and gRPC can
    deadlock if a thread is inside it while Python exits.
    """
    tag = f"stoker-{uuid.uuid4().hex}"
    done, late = threading.Event(), threading.Event()

    def watch() -> None:
        # It repeats, since an interrupt misses a job that has not reached the server yet.
        while not done.wait(1 if late.is_set() else seconds):
            late.set()
            spark.interruptTag(tag)

    watcher = threading.Thread(target=watch, daemon=True)
    spark.addTag(tag)
    watcher.start()
    try:
        yield late
    finally:
        done.set()
        watcher.join()
        spark.removeTag(tag)


def _runs_at_once(spark: SparkSession, tasks: int, seconds: float) -> bool:
    """Spark Connect tells nothing of the cluster, so this tries a stage that does nothing."""

    def nothing(batches: Iterator[Any]) -> Iterator[Any]:
        return batches

    rows = spark.range(tasks, numPartitions=tasks)
    with _interrupted_after(spark, seconds + _SECONDS_BETWEEN_LOOKS) as late:
        try:
            rows.mapInArrow(nothing, rows.schema, barrier=True).collect()
        except Exception:
            if late.is_set():
                return False
            raise
    return True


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
