"""Times `open` on tables of many rows, and whole passes over tables of many columns."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import stoker
from stoker import frames

# In a process of its own, so that memory is that of one call. The imports are not counted.
MEASURE = """
import json, sys, time, pandas, stoker

def peak():
    return int(next(line for line in open("/proc/self/status") if "VmHWM" in line).split()[1])

path = sys.argv[1]
with open("/proc/self/clear_refs", "w") as file:
    file.write("5")
before, start = peak(), time.perf_counter()
rows = len(eval(sys.argv[2]))
print(json.dumps([time.perf_counter() - start, (peak() - before) / 1024, rows]))
"""
PEERS = {
    "list.txt": "pandas.read_csv(path, sep=' ', header=None)",
    "table.csv": "pandas.read_csv(path)",
    "corpus.jsonl": "pandas.read_json(path, lines=True)",
}


def write_tables(folder: Path, rows: int) -> None:
    numbers = np.arange(rows)
    paths = [f"n{number // 1000:08}/{number}.JPEG" for number in numbers]
    pd.DataFrame({"path": paths, "label": numbers // 1000}).to_csv(
        folder / "list.txt", sep=" ", header=False, index=False
    )
    texts = [f"review {number}, " + "fine words " * 40 for number in numbers]
    table = pd.DataFrame({"id": numbers, "score": numbers / 7, "text": texts})
    table.to_json(folder / "corpus.jsonl", orient="records", lines=True)
    table.assign(label=np.where(numbers % 3, "good", "bad")).to_csv(
        folder / "table.csv", index=False
    )


def measure(path: Path, call: str, rows: int) -> str:
    command = [sys.executable, "-c", MEASURE, str(path), call]
    seconds, megabytes, found = json.loads(subprocess.check_output(command))
    if found != rows:
        sys.exit(f"{call} found {found} of the {rows} rows in {path.name}")
    return f"{seconds:6.2f} s {megabytes:6.0f} MB"


def time_rows(folder: Path) -> None:
    print(f"{'file':<14}{'rows':>10}{'size':>10}{'stoker.open':>20}{'pandas':>20}")
    for rows in (100_000, 1_000_000):
        write_tables(folder, rows)
        for name, peer in PEERS.items():
            path = folder / name
            ours, theirs = measure(path, "stoker.open(path)", rows), measure(path, peer, rows)
            size = f"{path.stat().st_size / 2**20:.0f} MB"
            print(f"{name:<14}{rows:>10,}{size:>10}{ours:>20}{theirs:>20}", flush=True)


def renamed(**columns: Any) -> dict[str, Any]:
    return {f"new {name}": values for name, values in columns.items()}


def summed(**columns: Any) -> dict[str, Any]:
    return {name: values.sum(0) for name, values in columns.items()}


def passes(folder: Path, columns: int) -> dict[str, Callable[[], object]]:
    names = [f"column{number}" for number in range(columns)]
    frame = pd.DataFrame(np.random.default_rng(0).random((256, columns)), columns=names)
    csv, lines, parquet = (folder / f"{columns}.{kind}" for kind in ("csv", "jsonl", "parquet"))
    frame.to_csv(csv, index=False)
    frame.to_json(lines, orient="records", lines=True)
    frame.to_parquet(parquet)
    return {
        "CSV in batches": lambda: list(stoker.open(csv).batch(32)),
        "JSON Lines in batches": lambda: list(stoker.open(lines).batch(32)),
        "Parquet in batches": lambda: list(stoker.open(parquet).batch(32)),
        "DataFrame in batches": lambda: list(stoker.open(frame).batch(32)),
        "select and map": lambda: list(
            stoker.open(csv).select(*names[::-1]).map(lambda one: one).batch(32)
        ),
        "pack": lambda: stoker.pack(stoker.open(frame), folder / f"{time.time_ns()}.stk"),
        "map_blocks": lambda: frames.map_blocks(frame, renamed, inputs=names),
        "map_rows": lambda: frames.map_rows(frame[:32], renamed, inputs=names),
        "reduce_blocks": lambda: frames.reduce_blocks(frame, summed, inputs=names),
    }


def least_seconds(action: Callable[[], object]) -> float:
    def seconds() -> float:
        start = time.perf_counter()
        action()
        return time.perf_counter() - start

    return min(seconds() for _ in range(3))


def time_columns(folder: Path) -> None:
    print(f"\n{'256 rows':<24}{'300 columns':>14}{'3,000':>10}{'ratio':>8}")
    narrow, wide = passes(folder, 300), passes(folder, 3000)
    for name in narrow:
        few, many = least_seconds(narrow[name]), least_seconds(wide[name])
        print(f"{name:<24}{few:>12.3f} s{many:>8.3f} s{many / few:>8.1f}", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        time_columns(Path(name))
        time_rows(Path(name))
