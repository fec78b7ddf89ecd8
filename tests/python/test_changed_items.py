"""A run over data in Python resumes on the same data, and refuses other data of the same length."""

import dataclasses
import functools
import signal
import threading
import time
from pathlib import Path

import datasets
import numpy as np
import pytest
import torch
from torch.utils.data import ConcatDataset, Subset, TensorDataset, random_split

import stoker
from stoker.torch import TorchLearner


def steps_taken(flow, run_dir, epochs):
    torch.manual_seed(0)
    model = torch.nn.Linear(1, 1)
    seen = []

    def step(model, batch):
        seen.append(batch)
        return {"loss": model.weight.sum()}

    learner = TorchLearner(model, torch.optim.SGD(model.parameters(), 0.1), step)
    stoker.Trainer(learner, flow.select("id").batch(2), run_dir=run_dir, quiet=True).fit(epochs)
    return len(seen)


@dataclasses.dataclass
class Example:
    label: object
    seen_at: float = dataclasses.field(default_factory=time.perf_counter, compare=False)


NESTED = {
    "chat": lambda number: [{"role": "user", "content": f"Count to {number}"}],
    "mixed list": lambda number: [number, "a", None],
    "set": lambda number: {number, "a"},
    "tensor": lambda number: [{"ids": torch.tensor([number], dtype=torch.bfloat16)}],
    "array": lambda number: [{"words": np.array([str(number)], dtype=object)}],
    "long list": lambda number: [{"ids": [number] * 5000}],
    "dataclass": Example,
    "enum": lambda number: Example(list(signal.Signals)[number]),
    "relative path": lambda number: Example(Path(f"{number}.jpg")),
}


def resumed_steps(values, run_dir, epochs, **options):
    flow = stoker.from_items([{"id": 0, "nested": one} for one in values], **options)
    return steps_taken(flow, run_dir, epochs)


@pytest.mark.parametrize("name", NESTED)
def test_a_change_inside_an_item_is_noticed_and_an_equal_list_resumes(tmp_path, name):
    for epochs in (1, 2):
        assert resumed_steps(map(NESTED[name], [0, 1, 2, 3]), tmp_path, epochs) == 2
    with pytest.raises(stoker.UsageError, match="the hash of the data's contents was"):
        resumed_steps(map(NESTED[name], [0, 1, 2, 4]), tmp_path, 3)


def test_a_list_resumes_with_workers_other_folders_and_keys_in_another_order(tmp_path):
    here = [[{"image": f"/here/{number}.jpg", "text": str(number)}] for number in range(4)]
    there = [[{"text": str(number), "image": Path(f"/there/{number}.jpg")}] for number in range(4)]
    assert resumed_steps(here, tmp_path, 1) == resumed_steps(there, tmp_path, 2, processes=1) == 2
    with pytest.raises(stoker.UsageError, match="the hash of the data's contents was"):
        resumed_steps(there[::-1], tmp_path, 3, processes=1)


def test_an_item_that_refers_to_itself_resumes(tmp_path):
    item = Example([])
    item.label.append(item)
    assert resumed_steps([item] * 4, tmp_path, 1) == resumed_steps([item] * 4, tmp_path, 2) == 2


class Squares:
    def __len__(self):
        return 100

    def __getitem__(self, index):
        return index**2


def split_by(seed):
    return random_split(Squares(), [4, 96], torch.Generator().manual_seed(seed))[0]


def table_with(last):
    return datasets.Dataset.from_dict({"id": range(4), "input_ids": [[1], [2], [3], [4, last]]})


DATASETS = {
    "random split": split_by,
    "subset of a subset": lambda seed: Subset(split_by(seed), torch.arange(4)),
    "subset of a list": lambda last: Subset([1, 2, 3, last], range(4)),
    "concatenation": lambda seed: ConcatDataset([[], split_by(seed)]),
    "tensors": lambda last: TensorDataset(torch.tensor([1, 2, 3, last])),
    "tokenized anew": table_with,
    "shuffled anew": lambda seed: table_with(0).shuffle(seed).with_format("torch"),
}


@pytest.mark.parametrize("name", DATASETS)
def test_a_changed_dataset_is_noticed_and_an_equal_one_resumes(tmp_path, name):
    def resume(variant, epochs):
        flow = stoker.from_items(DATASETS[name](variant), fields="id")
        return steps_taken(flow, tmp_path, epochs)

    assert resume(1, 1) == resume(1, 2) == 2
    with pytest.raises(stoker.UsageError, match="the hash of the data's contents was"):
        resume(2, 3)


def test_making_a_flow_runs_no_transform_and_leaves_the_dataset_as_it_is():
    calls = []

    def doubled(lock, rows):
        with lock:
            calls.append(rows)
        return {"id": [2 * one for one in rows["id"]]}

    table = table_with(0)
    table.set_transform(functools.partial(doubled, threading.Lock()))  # Which cannot be copied.
    flow = stoker.from_items(Subset(table, [3, 1]))
    assert not calls
    assert [sample["id"] for sample in flow] == [6, 2]
    assert len(stoker.from_items(table_with(0).select([]))) == 0


def test_a_subclass_need_not_have_the_attributes_of_its_base():
    class Own(Squares, TensorDataset):
        def __init__(self):
            pass

    assert next(iter(stoker.from_items(Own(), fields="id").skip(3)))["id"] == 9


def ids_with(last):
    return stoker.from_items({"id": np.array([0, 1, 2, last])})


def packed(flow, path):
    stoker.pack(flow, path, progress=False)
    return stoker.open(path)


@pytest.mark.parametrize("combine", [stoker.concatenate, stoker.mix])
@pytest.mark.parametrize("is_packed", [False, True])
def test_a_source_beside_a_stream_is_compared(tmp_path, combine, is_packed):
    def resume(last, epochs):
        source = packed(ids_with(last), tmp_path / f"{epochs}.stk") if is_packed else ids_with(last)
        stream = stoker.from_iterable(range(4), fields="id")
        return steps_taken(combine([stream, source]), tmp_path / "run", epochs)

    assert resume(3, 1) == resume(3, 2) == 4
    with pytest.raises(stoker.UsageError, match="the hash of the data's contents was"):
        resume(4, 3)
