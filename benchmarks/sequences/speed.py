"""Shuffled batches of tensors, from files in the page cache.

Stoker packs as it loads, and gives ids, labels, positions and boundaries. The peers get rows that
were cut beforehand, and are timed twice: giving the ids alone, and giving the same fields by a
collate function in NumPy. Stoker is also timed on those rows, giving the ids alone. `datasets` is
also timed in the two ways in which Transformers trains without padding: whole documents through
DataCollatorWithFlattening, and rows of ids and labels through the default collator. Each counts
with its best number of workers.
"""

import argparse
import itertools
import json
import statistics
import subprocess
import sys
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

LENGTH = 2048
BATCH_SIZE = 64
DOCUMENTS = 60_000
END = 50_256


def tokens_a_second(loader: Iterable[Any], seconds: float) -> float:
    batches = itertools.chain.from_iterable(itertools.repeat(loader))
    for limit in (0, seconds / 4, seconds):  # The first two warm it up.
        start, count = time.perf_counter(), 0
        while count == 0 or time.perf_counter() - start < limit:
            batch = next(batches)
            count += (batch["input_ids"] if isinstance(batch, dict) else batch).numel()
    return count / (time.perf_counter() - start)


def with_all_fields(rows: list[Any]) -> dict[str, Any]:
    import torch

    ids = torch.stack([row["input_ids"] if isinstance(row, dict) else row for row in rows]).long()
    is_start = np.ones(ids.shape, bool)
    np.equal(ids.numpy()[:, :-1], END, out=is_start[:, 1:])
    starts = np.flatnonzero(is_start)
    bounds = np.append(starts, ids.numel())
    positions = np.arange(ids.numel()) - starts.repeat(np.diff(bounds))
    labels = ids.numpy().copy()
    labels.ravel()[starts] = -100
    arrays = {"labels": labels, "position_ids": positions, "cu_seq_lens": bounds.astype(np.int32)}
    return {"input_ids": ids} | {name: torch.from_numpy(one) for name, one in arrays.items()}


COLLATORS = {"ids alone": None, "same fields": with_all_fields}


def stoker_loaders(folder: Path, workers: int) -> dict[str, Any]:
    import stoker
    from stoker.torch import tensors

    documents = stoker.open(folder / "corpus.stk").shuffle().prefetch(threads=workers)
    ids = {"input_ids": np.load(folder / "rows.npy").astype(np.int32)}
    stoker.pack(stoker.from_items(ids), folder / "rows.stk", progress=False)
    rows = stoker.open(folder / "rows.stk").shuffle().prefetch(threads=workers)
    return {
        "ids alone": tensors(rows.batch(BATCH_SIZE)),
        "concat": tensors(documents.pack_sequences(LENGTH).batch(BATCH_SIZE)),
        "best fit": tensors(documents.pack_sequences(LENGTH, "best_fit").batch(BATCH_SIZE)),
    }


def datasets_loaders(folder: Path, workers: int) -> dict[str, Any]:
    import datasets  # type: ignore[import-untyped, unused-ignore]
    import pyarrow
    from torch.utils.data import DataLoader
    from transformers import DataCollatorWithFlattening, default_data_collator

    def saved(name: str, column: Any, *copies: str) -> Any:
        table = pyarrow.table(dict.fromkeys(["input_ids", *copies], column))
        datasets.Dataset(table, fingerprint=name).save_to_disk(folder / name)
        return datasets.load_from_disk(folder / name)

    datasets.disable_progress_bars()
    ids = np.load(folder / "rows.npy").astype(np.int32).ravel()
    offsets = np.append(0, np.flatnonzero(ids == END) + 1).astype(np.int32)
    cut = pyarrow.FixedSizeListArray.from_arrays(ids, LENGTH)
    rows = saved("rows", cut).with_format("torch")
    documents = saved("documents", pyarrow.ListArray.from_arrays(offsets, ids))
    make_collator: Any = DataCollatorWithFlattening
    flattening = make_collator(return_flash_attn_kwargs=True)
    ways: dict[str, tuple[Any, int, Any]] = {
        name: (rows, BATCH_SIZE, collate) for name, collate in COLLATORS.items()
    }
    ways["default collator"] = saved("labelled", cut, "labels"), BATCH_SIZE, default_data_collator
    ways["flattening"] = documents, BATCH_SIZE * len(documents) // len(rows), flattening
    return {
        f"{name}, {count} workers": DataLoader(
            data, size, True, collate_fn=collate, num_workers=count, persistent_workers=count > 0
        )
        for name, (data, size, collate) in ways.items()
        for count in (0, workers)
    }


def litdata_loaders(folder: Path, workers: int) -> dict[str, Any]:
    import torch
    from litdata import StreamingDataLoader, StreamingDataset, TokensLoader
    from litdata.streaming import Cache

    (folder / "litdata").mkdir()
    cache = Cache(str(folder / "litdata"), chunk_bytes="64MB", item_loader=TokensLoader())
    for index, row in enumerate(np.load(folder / "rows.npy")):
        cache[index] = torch.from_numpy(row.astype(np.int32))
    cache.done()
    cache.merge()

    def loader(count: int, collate: Any) -> Any:
        rows = StreamingDataset(
            str(folder / "litdata"), item_loader=TokensLoader(LENGTH), shuffle=True
        )
        options = {"num_workers": count, "persistent_workers": count > 0, "collate_fn": collate}
        return StreamingDataLoader(rows, batch_size=BATCH_SIZE, **options)

    return {
        f"{name}, {count} workers": loader(count, collate)
        for name, collate in COLLATORS.items()
        for count in (0, workers)
    }


def serve(library: str, folder: Path, workers: int) -> None:
    """Times each of a library's loaders whenever it is sent a number of seconds."""
    loaders = globals()[f"{library}_loaders"](folder, workers)
    for line in sys.stdin:
        rates = {name: tokens_a_second(one, float(line)) for name, one in loaders.items()}
        print("\nrates", json.dumps(rates), flush=True)


def take_turn(server: "subprocess.Popen[str]", seconds: float) -> dict[str, float]:
    assert server.stdin
    assert server.stdout
    print(seconds, file=server.stdin, flush=True)
    answer = next(line for line in server.stdout if line.startswith("rates "))
    return dict(json.loads(answer.removeprefix("rates ")))


def measure(folder: Path, arguments: argparse.Namespace) -> None:
    from loaders.environments import python_with
    from sequences.corpus import lengths_of, write_corpus
    from timing import ROOT, median_ratio, verdict

    tokens = write_corpus(folder, lengths_of(DOCUMENTS, 550, 1.1), END)
    np.save(folder / "rows.npy", tokens[: len(tokens) // LENGTH * LENGTH].reshape(-1, LENGTH))
    litdata = arguments.litdata or python_with("litdata", ROOT / "build" / "loaders")
    servers = {}
    for name, python in (("stoker", None), ("datasets", None), ("litdata", litdata)):
        command = [python or sys.executable, "-m", __name__, name, folder, arguments.workers]
        servers[name] = subprocess.Popen(
            list(map(str, command)), stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        take_turn(servers[name], 0)  # So that none is timed while another writes its files.
    rates: dict[str, list[float]] = {}
    for _, (name, server) in itertools.product(range(arguments.rounds), servers.items()):
        for setting, rate in take_turn(server, arguments.seconds).items():
            rates.setdefault(f"{name}, {setting}", []).append(rate)
    for server in servers.values():
        server.communicate()
    for name, values in rates.items():
        print(f"{name:<40}{statistics.median(values) / 1e6:>8.1f} million tokens/s")
    for peer in dict.fromkeys(name.rpartition(",")[0] for name in rates if "workers" in name):
        target = 10 if peer.startswith("datasets") else 1
        best = max((rates[name] for name in rates if name.startswith(peer)), key=statistics.median)
        for own in ("concat", "best fit", *(["ids alone"] if "ids alone" in peer else [])):
            ratio = median_ratio(rates[f"stoker, {own}"], best)
            verdict(f"stoker, {own} over {peer}", ratio, target)


if __name__ == "__main__":
    serve(sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]))
