"""Times frames in one process against hand-written pyarrow that copies nothing.

Both get the same batches and the same NumPy function. The memory is the peak resident size of a
process that streams a Parquet file of one row group, above that of one that streams a single row.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as arrow
import pyarrow.parquet as parquet

from stoker import frames
from timing import report, verdict

WIDTH = 784
WEIGHTS = np.random.default_rng(0).normal(size=(WIDTH, 10)).astype(np.float32)
STREAM = """
import re, sys
from stoker import frames
for batch in frames.map_blocks(sys.argv[1], lambda x: {"z": x.sum(1)}): pass
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


def vectors(count: int) -> arrow.Table:
    values = np.random.default_rng(0).random(count * WIDTH, np.float32)
    offsets = np.arange(0, len(values) + 1, WIDTH, dtype=np.int32)
    return arrow.table({"id": np.arange(count), "x": arrow.ListArray.from_arrays(offsets, values)})


def by_hand(batches: Iterable[arrow.RecordBatch]) -> Iterator[arrow.RecordBatch]:
    for batch in batches:
        column = batch.column("x")
        if arrow.types.is_list(column.type):
            scores = column.flatten().to_numpy().reshape(-1, WIDTH) @ WEIGHTS
            yield batch.append_column("z", arrow.FixedSizeListArray.from_arrays(scores.ravel(), 10))
        else:
            yield batch.append_column("z", arrow.array(column.to_numpy() + 3))


def with_stoker(frame: Any) -> Any:
    return frames.map_blocks(frame, lambda x: {"z": x @ WEIGHTS if x.ndim == 2 else x + 3})


def contest(name: str, rounds: int, ours: Callable[[], int], peer: Callable[[], int]) -> None:
    """Each returns the rows that it has made."""
    rates: dict[str, list[float]] = {"Stoker": [], "pyarrow": []}
    for _ in range(rounds):
        for contender, action in zip(rates, (ours, peer), strict=True):
            start = time.perf_counter()
            rates[contender].append(action() / (time.perf_counter() - start))
    medians = report(name, rates)
    verdict("Against pyarrow", medians["Stoker"] / medians["pyarrow"], 1)


def contest_in_memory(name: str, rounds: int, batches: list[arrow.RecordBatch]) -> None:
    table = arrow.Table.from_batches(batches)
    contest(
        name,
        rounds,
        lambda: len(with_stoker(table)),
        lambda: len(arrow.Table.from_batches(by_hand(table.to_batches()))),
    )


def stream_with_stoker(path: Path) -> int:
    return sum(map(len, with_stoker(path)))


def stream_by_hand(path: Path) -> int:
    return sum(map(len, by_hand(parquet.ParquetFile(path).iter_batches(2048))))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=15)
    rounds = parser.parse_args().rounds
    table = vectors(100_000)
    numbers = arrow.table({"x": np.arange(20_000_000, dtype=np.float64)})
    contest_in_memory("784 floats times a matrix", rounds, table.to_batches(10_000))
    contest_in_memory("A number plus 3", rounds, numbers.to_batches(2**20))
    with tempfile.TemporaryDirectory() as folder:
        path, peaks = Path(folder) / "rows", {}
        for count in (1, 10_000, 100_000):
            parquet.write_table(table[:count], path, row_group_size=count)
            peaks[count] = int(subprocess.check_output([sys.executable, "-c", STREAM, path])) / 1024
        ours, peer = partial(stream_with_stoker, path), partial(stream_by_hand, path)
        contest("The same floats from Parquet", max(rounds // 3, 1), ours, peer)
    for count in (10_000, 100_000):
        size = count * WIDTH * 4 / 2**20
        print(f"Streaming {size:.0f} MB takes {peaks[count] - peaks[1]:.0f} MB.")


if __name__ == "__main__":
    main()
