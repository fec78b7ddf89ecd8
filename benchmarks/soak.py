"""Trains on tiny data for a long time, and fails if memory, threads or descriptors grow.

An epoch is a dozen steps and a validation, so whatever an epoch or a checkpoint leaks adds up fast.
The figures are sums over this process and its workers. Memory is what is resident, without mapped
files, which the kernel may drop at any time.
"""

import argparse
import math
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image

import stoker
from stoker import image
from stoker.torch import TorchLearner

CLASSES = 4
READINGS = 200
# Until then the report's summaries are filling for the first time, and their blocks spread over the
# 64 MB that a fit keeps spare in the heap.
WARM_UP_EPOCHS = 1500
# Shares of the readings.
WINDOWS = {"start": (0.1, 0.2), "middle": (0.5, 0.6), "end": (0.9, 1.0)}
# The allocator's own drift, and the History's first megabyte.
ALLOWED_MB = 4


class Reading(NamedTuple):
    epochs: float
    memory_mb: float
    threads: float
    descriptors: float


def own_processes() -> Iterator[tuple[Path, dict[str, str]]]:
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):  # It has just ended.
            lines = (process / "status").read_text(errors="replace").splitlines()
            status = dict(line.split()[:2] for line in lines if len(line.split()) > 1)
            if str(os.getpid()) in (status["Pid:"], status["PPid:"]):
                yield process, status


def take_reading(epochs: int) -> Reading:
    kilobytes = threads = descriptors = 0
    for process, status in own_processes():
        kilobytes += int(status["RssAnon:"]) + int(status["RssShmem:"])
        threads += int(status["Threads:"])
        descriptors += len(os.listdir(process / "fd"))
    return Reading(epochs, kilobytes * 1024 / 1e6, threads, descriptors)


def make_pack(folder: Path) -> Path:
    random = np.random.default_rng(0)
    for index in range(128):
        path = folder / f"photos/{index % CLASSES}/{index}.{'png' if index % 3 == 0 else 'jpg'}"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(random.integers(0, 256, (96, 96, 3), dtype=np.uint8)).save(path)
    stoker.pack(folder / "photos", folder / "photos.stk")
    return folder / "photos.stk"


def invert(sample: dict[str, Any]) -> dict[str, Any]:
    return sample | {"image": 255 - sample["image"]}


def roll(sample: dict[str, Any], rng: np.random.Generator) -> dict[str, Any]:
    return sample | {"image": np.roll(sample["image"], rng.integers(16), axis=0)}


def step(model: torch.nn.Module, batch: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    return {"loss": torch.nn.functional.cross_entropy(model(batch["image"]), batch["label"])}


def make_trainer(folder: Path) -> stoker.Trainer:
    rest, held_out = stoker.open(make_pack(folder)).split(0.25)
    augmented = rest.shuffle().map(image.RandomResizedCrop(16), image.RandomFlip())
    training = augmented.map(invert).map(roll, processes=2).map(image.ToTensor())
    validation = held_out.map(image.Resize(16)).map(invert, processes=1).map(image.ToTensor())
    model = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(3 * 16 * 16, CLASSES))
    learner = TorchLearner(model, torch.optim.AdamW(model.parameters()), step, device="cpu")
    callbacks = [
        stoker.Validate(validation.batch(8).prefetch(threads=2)),
        stoker.KeepBest("val/loss"),
        stoker.Ema(),
        stoker.Checkpoint(every_epochs=1),
    ]
    flow = training.batch(8).prefetch(threads=2)
    return stoker.Trainer(learner, flow, run_dir=folder / "run", callbacks=callbacks, quiet=True)


def soak(folder: Path, minutes: float) -> list[Reading]:
    readings: list[Reading] = []
    warm_at = math.inf

    def measure(run: stoker.Run) -> None:
        # Always at an epoch's end, so that the same readers are open.
        nonlocal warm_at
        if run.progress.epoch == WARM_UP_EPOCHS:
            warm_at = time.monotonic()
        share = (time.monotonic() - warm_at) / (60 * minutes)
        if share >= 1:
            run.request_stop()
        elif share >= len(readings) / READINGS:
            readings.append(take_reading(run.progress.epoch + 1))

    make_trainer(folder).add(stoker.Periodic(measure)).fit(epochs=10**9)
    return readings


def in_window(readings: list[Reading], name: str) -> list[Reading]:
    first, last = (round(share * len(readings)) for share in WINDOWS[name])
    return readings[first:last]


def typical(readings: list[Reading], name: str) -> Reading:
    return Reading(*map(statistics.median, zip(*in_window(readings, name), strict=True)))


def show(readings: list[Reading]) -> None:
    titles = ("epochs", "resident MB", "threads", "descriptors")
    print(f"{'':<8}" + "".join(f"{title:>13}" for title in titles))
    for name in WINDOWS:
        epochs, memory, threads, descriptors = typical(readings, name)
        print(f"{name:<8}{epochs:>13.0f}{memory:>13.1f}{threads:>13.0f}{descriptors:>13.0f}")


def what_grew(readings: list[Reading]) -> list[str]:
    start, end = typical(readings, "start"), typical(readings, "end")
    most = Reading(*map(max, zip(*in_window(readings, "start"), strict=True)))
    grew = {
        "memory": end.memory_mb > start.memory_mb + ALLOWED_MB,
        "threads": end.threads > most.threads,
        "descriptors": end.descriptors > most.descriptors,
    }
    return [name for name, has_grown in grew.items() if has_grown]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=60)
    minutes = parser.parse_args().minutes
    print(f"\nMemory, threads and descriptors over {minutes:g} minutes, once warm.", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        readings = soak(Path(folder), minutes)
    if len(readings) < 20:
        sys.exit(f"{len(readings)} readings are too few to judge by; give it more --minutes.")
    show(readings)
    if grown := what_grew(readings):
        sys.exit(f"These have grown: {', '.join(grown)}.")
    print("Nothing has grown.")


if __name__ == "__main__":
    main()
