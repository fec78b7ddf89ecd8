"""Times the Trainer, in both languages, beside bare loops, Lightning and Keras, on the CPU.

All train the same model with Adam at batch 64, and shuffle. Stoker reads the files as they are, and
its loading is timed. The bare loops get batches that are ready, and Lightning and Keras get floats
in memory. None logs to a file or shows progress. The clock runs from the start of one step to the
start of a later one, after a warm-up. Each is tried with one torch thread and with one a core, in
turns, and is compared at its better setting, by the median of the rounds' ratios.

A Trainer keeps freed memory, and a bare loop does not. So ResNet-20 is timed twice: as each runs by
default, in a new process, and like for like, with glibc told to keep freed memory for all and both
Python loops in one process.
"""

import argparse
import itertools
import logging
import multiprocessing
import os
import statistics
import subprocess
import sys
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import lightning
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import stoker
from models import mlp, resnet20
from stoker import image
from stoker.torch import TorchLearner, tensors
from timing import BATCH_SIZE, ROOT, add_data_option, cifar_folder, median_ratio, verdict

KEEP_FREED_MEMORY = {"MALLOC_TRIM_THRESHOLD_": str(2**30), "MALLOC_MMAP_THRESHOLD_": str(2**25)}


@dataclass
class Task:
    name: str
    data: Path
    warm_up: int
    timed: int

    @property
    def steps(self) -> int:
        return self.warm_up + self.timed + 1

    def model(self) -> nn.Module:
        return mlp() if self.name == "mlp" else resnet20()

    def flow(self) -> stoker.DataFlow:
        decode = image.Decode(color="keep" if self.name == "mlp" else "rgb")
        flow = stoker.open(self.data).shuffle().map(decode, image.ToTensor())
        return flow.batch(BATCH_SIZE, drop_last=True)

    @cached_property
    def batches(self) -> list[dict[str, Any]]:
        return list(tensors(self.flow().epoch(0)))

    @cached_property
    def columns(self) -> list[torch.Tensor]:
        return [torch.cat([batch[name] for batch in self.batches]) for name in ("image", "label")]

    def rate(self, starts: list[float]) -> float:
        seconds = starts[self.warm_up + self.timed] - starts[self.warm_up]
        return self.timed * BATCH_SIZE / seconds


def timed_step(starts: list[float], model: nn.Module, batch: dict[str, Any]) -> Any:
    starts.append(time.perf_counter())
    return nn.functional.cross_entropy(model(batch["image"]), batch["label"])


def time_bare_loop(task: Task) -> float:
    starts: list[float] = []
    model = task.model()
    optimizer = torch.optim.Adam(model.parameters())
    for batch in itertools.islice(itertools.cycle(task.batches), task.steps):
        optimizer.zero_grad()
        timed_step(starts, model, batch).backward()
        optimizer.step()
    return task.rate(starts)


def time_trainer(task: Task) -> float:
    starts: list[float] = []
    model = task.model()
    optimizer = torch.optim.Adam(model.parameters())
    learner = TorchLearner(model, optimizer, partial(timed_step, starts), device="cpu")
    stoker.Trainer(learner, task.flow(), quiet=True).fit(steps=task.steps)
    return task.rate(starts)


def time_lightning(task: Task, fused: bool | None = None) -> float:
    starts: list[float] = []

    class Module(lightning.LightningModule):
        model: nn.Module

        def training_step(self, batch: Any) -> Any:
            return timed_step(starts, self.model, {"image": batch[0], "label": batch[1]})

        def configure_optimizers(self) -> Any:
            return torch.optim.Adam(self.parameters(), fused=fused)

    module = Module()
    module.model = task.model()
    loader = DataLoader(TensorDataset(*task.columns), BATCH_SIZE, shuffle=True)
    lightning.Trainer(accelerator="cpu", max_steps=task.steps, barebones=True).fit(module, loader)
    return task.rate(starts)


def time_keras(task: Task) -> float:
    os.environ |= {"KERAS_BACKEND": "torch", "KERAS_TORCH_DEVICE": "cpu"}
    import keras  # It reads those settings as it is imported.

    starts: list[float] = []
    layers = keras.layers
    model = keras.Sequential([layers.Flatten(), layers.Dense(128, "relu"), layers.Dense(10)])
    model.compile("adam", keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    clock = keras.callbacks.LambdaCallback(
        on_train_batch_begin=lambda *_, **__: starts.append(time.perf_counter())
    )
    columns = [column[: task.steps * BATCH_SIZE].numpy() for column in task.columns]
    model.fit(*columns, batch_size=BATCH_SIZE, verbose=0, callbacks=[clock])
    return task.rate(starts)


def time_program(loop: str, task: Task) -> float:
    arguments = [task.name, loop, task.data, torch.get_num_threads(), task.warm_up, task.timed]
    program = ROOT / "build" / "benchmarks" / "time-training"
    return float(subprocess.check_output([program, *map(str, arguments)]))


Contender = Callable[[Task], float]


def _with_threads(contender: Contender, task: Task, threads: int) -> float:
    torch.set_num_threads(threads)
    return contender(task)


def time_in_new_process(contender: Contender, task: Task) -> float:
    """How many page faults a step takes depends on what earlier runs have left in the heap."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["lightning", "torch._dynamo"])
    with context.Pool(1) as pool:
        return pool.apply(_with_threads, (contender, task, torch.get_num_threads()))


LOOPS: dict[str, Contender] = {
    "C++ Trainer": partial(time_program, "trainer"),
    "C++ bare loop": partial(time_program, "bare"),
    "Python Trainer": time_trainer,
    "Python bare loop": time_bare_loop,
}


def compare(
    contenders: dict[str, Contender], task: Task, arguments: argparse.Namespace
) -> dict[str, list[float]]:
    """Prints the median rates, and returns each one's rates at its best setting."""
    rates: dict[str, dict[int, list[float]]] = {name: {} for name in contenders}
    for _, threads, name in itertools.product(
        range(arguments.rounds), arguments.threads, contenders
    ):
        torch.set_num_threads(threads)
        rates[name].setdefault(threads, []).append(contenders[name](task))
    print(f"\n{task.name:<20}{'threads':>8}{'samples/s':>11}{'range':>18}")
    for name, by_threads in rates.items():
        for threads, values in by_threads.items():
            median, spread = statistics.median(values), f"{min(values):.0f}-{max(values):.0f}"
            print(f"{name:<20}{threads:>8}{median:>11.0f}{spread:>18}", flush=True)
    return {name: max(each.values(), key=statistics.median) for name, each in rates.items()}


def judge(rates: dict[str, list[float]], ours: str, theirs: str, target: float) -> None:
    verdict(f"{ours} against {theirs}", median_ratio(rates[ours], rates[theirs]), target)


def compare_on_mlp(arguments: argparse.Namespace) -> None:
    data = arguments.data / "mnist" / "train-images-idx3-ubyte.gz"
    others: dict[str, Contender] = {
        "Lightning": time_lightning,
        "Lightning, fused": partial(time_lightning, fused=True),
        "Keras": time_keras,
    }
    fused: dict[str, Contender] = {
        "C++ Trainer, fused": partial(time_program, "fused"),
        "C++ bare loop, fused": partial(time_program, "bare-fused"),
    }
    rates = compare(fused | LOOPS | others, Task("mlp", data, warm_up=50, timed=350), arguments)
    judge(rates, "C++ Trainer, fused", "Lightning", 4)
    judge(rates, "C++ Trainer, fused", "Lightning, fused", 4)
    bound = median_ratio(rates["C++ bare loop, fused"], rates["Lightning"])
    print(f"With no Trainer and no loading, the fused step would give {bound:.2f}x Lightning.")
    judge(rates, "Python Trainer", "Lightning", 1.8)
    judge(rates, "Python Trainer", "Python bare loop", 0.95)


def compare_on_resnet(arguments: argparse.Namespace) -> None:
    if not arguments.like_for_like:
        print("\nBy default, each in a new process:", end="")
        compare_loops(time_in_new_process, arguments)
    if KEEP_FREED_MEMORY.items() <= os.environ.items():
        print("\nLike for like, with freed memory kept:", end="")
        compare_loops(lambda loop, task: loop(task), arguments)
    else:  # glibc reads its variables when a process starts.
        again = [sys.executable, *sys.argv, "--models=resnet", "--like-for-like"]
        subprocess.run(again, env=os.environ | KEEP_FREED_MEMORY, check=True)


def compare_loops(run: Callable[[Contender, Task], float], arguments: argparse.Namespace) -> None:
    loops: dict[str, Contender] = {
        name: loop if name.startswith("C++") else partial(run, loop)
        for name, loop in LOOPS.items()
        if name.split()[0] in arguments.languages
    }
    with cifar_folder(arguments.data) as folder:
        rates = compare(loops, Task("resnet", folder, warm_up=4, timed=10), arguments)
    for language in arguments.languages:
        judge(rates, f"{language} Trainer", f"{language} bare loop", 0.97)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_data_option(parser)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--models", nargs="+", choices=["mlp", "resnet"], default=["mlp", "resnet"])
    both = ["C++", "Python"]
    parser.add_argument("--languages", nargs="+", choices=both, default=both, help="for ResNet")
    parser.add_argument("--like-for-like", action="store_true", help="for ResNet, only that")
    usual_threads = sorted({1, len(os.sched_getaffinity(0))})
    parser.add_argument("--threads", nargs="+", type=int, default=usual_threads)
    arguments = parser.parse_args()
    logging.getLogger("lightning.pytorch").setLevel(logging.ERROR)
    warnings.filterwarnings("ignore", module="lightning")
    for model in arguments.models:
        (compare_on_mlp if model == "mlp" else compare_on_resnet)(arguments)


if __name__ == "__main__":
    main()
