"""How well each shuffle mixes a set that is stored class after class.

One measure is the classes in a batch of 256, and in 50 batches in a row, of labels that lie as
ImageNet's do. The other is the test accuracy of an MLP after two epochs on MNIST, sorted by digit.
"""

import argparse
import itertools
import statistics
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

import stoker
from models import mlp
from timing import add_data_option

ORDERS: dict[str, dict[str, int] | None] = {
    "shuffle()": {},
    "block=64, lanes=64, buffer=32768": {"block": 64, "lanes": 64, "buffer": 32768},
    "block=64, lanes=64": {"block": 64, "lanes": 64},
    "block=64, lanes=8, buffer=512": {"block": 64, "lanes": 8, "buffer": 512},
    "no shuffle": None,
}
Arrays = dict[str, NDArray[Any]]


def batches(data: Arrays, order: dict[str, int] | None, seed: int) -> stoker.DataFlow:
    flow = stoker.from_items(data).seed(seed)
    return (flow if order is None else flow.shuffle(**order)).batch(256)


def count_classes(order: dict[str, int] | None) -> tuple[float, float]:
    flow = batches({"label": np.arange(1_281_167) * 1000 // 1_281_167}, order, 0)
    labels = np.stack([batch["label"] for batch in itertools.islice(flow.epoch(0), 5000)])
    in_one, in_fifty = (
        statistics.mean(len(np.unique(row)) for row in labels.reshape(-1, 256 * count))
        for count in (1, 50)
    )
    return in_one, in_fifty


def read_digits(path: Path) -> Arrays:
    digits = next(iter(stoker.open(path).batch(60_000)))
    order = np.argsort(digits["label"], kind="stable")
    pixels = digits["image"].reshape(len(order), 784, -1)[order, :, 0]
    return {"pixels": pixels.astype(np.float32) / 255, "label": digits["label"][order]}


def accuracy(train: stoker.DataFlow, test: Arrays, seed: int) -> float:
    torch.manual_seed(seed)
    model = mlp()
    optimizer = torch.optim.Adam(model.parameters(), 0.003)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, 2 * len(train))
    for batch in itertools.chain(train.epoch(0), train.epoch(1)):
        optimizer.zero_grad()
        scores = model(torch.from_numpy(batch["pixels"]))
        torch.autograd.backward(
            torch.nn.functional.cross_entropy(scores, torch.from_numpy(batch["label"]))
        )
        optimizer.step()
        schedule.step()
    guesses = model(torch.from_numpy(test["pixels"])).argmax(1).numpy()
    return 100 * float(np.mean(guesses == test["label"]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_data_option(parser)
    parser.add_argument("--seeds", type=int, default=5)
    arguments = parser.parse_args()
    train, test = (
        read_digits(arguments.data / "mnist" / f"{name}-images-idx3-ubyte.gz")
        for name in ("train", "t10k")
    )
    print(f"{'':<34}{'in a batch':>11}{'in 50':>7}{'MNIST, %':>10}{'range':>13}")
    for name, order in ORDERS.items():
        in_one, in_fifty = count_classes(order)
        scores = [accuracy(batches(train, order, one), test, one) for one in range(arguments.seeds)]
        spread = f"{min(scores):.2f}-{max(scores):.2f}"
        print(
            f"{name:<34}{in_one:>11.0f}{in_fifty:>7.0f}{statistics.mean(scores):>10.2f}{spread:>13}"
        )


if __name__ == "__main__":
    main()
