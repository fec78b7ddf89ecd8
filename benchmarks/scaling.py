"""Times ResNet-20 on two ranks of one thread each, at 64 images a rank, on the CPU.

Beside them run two processes that train by themselves, and PyTorch's DistributedDataParallel, which
gets Stoker's loader. All have glibc keep freed memory. They take turns, and each ratio is the
median of those within the rounds. Rates are those of both processes together. The bytes that each
way sends are read from the loopback interface's counter, so nothing else may be using it.
"""

import argparse
import itertools
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

import stoker
from models import resnet20
from stoker import image
from stoker.torch import TorchLearner, tensors
from timing import BATCH_SIZE, ROOT, add_data_option, cifar_folder, report, verdict

WARM_UP, TIMED = 2, 5
STEPS = WARM_UP + TIMED + 1


def flow_of(folder: Path, size: int) -> stoker.DataFlow:
    return stoker.open(folder).shuffle().map(image.ToTensor()).batch(size, drop_last=True)


def noting_step(note: Callable[[], None], model: nn.Module, batch: dict[str, Any]) -> Any:
    note()
    return nn.functional.cross_entropy(model(batch["image"]), batch["label"])


def train(flow: stoker.DataFlow, note: Callable[[], None], steps: int, **options: Any) -> None:
    model = resnet20()
    optimizer = torch.optim.Adam(model.parameters())
    learner = TorchLearner(model, optimizer, partial(noting_step, note), device="cpu")
    stoker.Trainer(learner, flow, quiet=True, **options).fit(steps=steps)


def train_with_peer(flow: stoker.DataFlow, note: Callable[[], None], steps: int) -> None:
    model = nn.parallel.DistributedDataParallel(resnet20(), gradient_as_bucket_view=True)
    optimizer = torch.optim.Adam(model.parameters())
    for batch in itertools.islice(tensors(flow.shard(stoker.world().rank, 2)), steps):
        optimizer.zero_grad()
        noting_step(note, model, batch).backward()
        optimizer.step()


def joint_rate(contender: Callable[[Callable[[], None], int], None]) -> float:
    starts: list[float] = []
    stoker.world().barrier()
    contender(lambda: starts.append(time.perf_counter()), STEPS)
    rate = np.array([TIMED * BATCH_SIZE / (starts[-1] - starts[WARM_UP])])
    stoker.world().all_reduce(rate)
    return float(rate[0])


def bytes_a_step(folder: Path, sync: Any) -> float:
    """Of both ranks. Whole intervals are counted, from the second on."""
    counter = Path("/sys/class/net/lo/statistics/tx_bytes")
    counts: list[int] = []
    train(flow_of(folder, 8), lambda: counts.append(int(counter.read_text())), 60, sync=sync)
    sent = np.array([(counts[55] - counts[15]) / 40 if stoker.world().rank == 1 else 0.0])
    stoker.world().all_reduce(sent)
    return float(sent[0])


def time_programs(folder: Path, launchers: list[str]) -> float:
    """Rank 0 starts them, without what torchrun has told it, while the other waits."""
    program = ROOT / "build" / "benchmarks" / "time-training"
    arguments = [str(one) for one in (program, "resnet", "trainer", folder, 1, WARM_UP, TIMED)]
    environment = {name: os.environ[name] for name in os.environ if "RANK" not in name}
    del environment["WORLD_SIZE"]
    started = [
        subprocess.Popen([*launcher.split(), *arguments], stdout=subprocess.PIPE, env=environment)
        for launcher in (launchers if stoker.world().rank == 0 else [])
    ]
    return sum(float(rate) for process in started for rate in process.communicate()[0].split())


def run_as_rank(folder: Path, rounds: int) -> None:
    both, own = flow_of(folder, 2 * BATCH_SIZE), flow_of(folder, BATCH_SIZE)
    mpirun = "mpirun --allow-run-as-root --oversubscribe --bind-to none -n 2"
    contenders = {
        "Python, independent": partial(joint_rate, partial(train, own, group=stoker.alone())),
        "Python, all-reduce": partial(joint_rate, partial(train, both)),
        "DistributedDataParallel": partial(joint_rate, partial(train_with_peer, both)),
        "C++, all-reduce": partial(time_programs, folder, [mpirun]),
        "C++, independent": partial(time_programs, folder, ["", ""]),
    }
    rates: dict[str, list[float]] = {name: [] for name in contenders}
    for _, name in itertools.product(range(rounds), contenders):
        rates[name].append(contenders[name]())
    ways = [stoker.AllReduce(), stoker.LocalSteps(10), stoker.ParameterServer(10)]
    sent = {type(way).__name__: bytes_a_step(folder, way) for way in ways}
    if stoker.world().rank == 0:
        print(json.dumps([rates, sent]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_data_option(parser)
    parser.add_argument("--rounds", type=int, default=13)
    parser.add_argument("--as-rank", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.as_rank:
        run_as_rank(arguments.as_rank, arguments.rounds)
        return
    os.environ |= {"OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo"}
    os.environ |= {"MALLOC_TRIM_THRESHOLD_": str(2**30), "MALLOC_MMAP_THRESHOLD_": str(2**25)}
    torchrun = "-m torch.distributed.run --standalone --local-addr=127.0.0.1 --nproc-per-node=2"
    with cifar_folder(arguments.data) as folder:
        options = [
            f"--as-rank={folder}",
            f"--rounds={arguments.rounds}",
            f"--data={arguments.data}",
        ]
        output = subprocess.check_output([sys.executable, *torchrun.split(), __file__, *options])
        rates, sent = json.loads(output)
    report("ResNet-20, two processes", rates)
    for language in ("Python", "C++"):
        for peer, target in [(f"{language}, independent", 0.85), ("DistributedDataParallel", 1)]:
            ratios = np.divide(rates[f"{language}, all-reduce"], rates[peer])
            verdict(f"{language} against {peer}", float(np.median(ratios)), target)
    print(f"The weights are {sum(one.nbytes for one in resnet20().parameters()):,} bytes.")
    for name, count in sent.items():
        print(f"{name}: both ranks together send {count:,.0f} bytes a step.")


if __name__ == "__main__":
    main()
