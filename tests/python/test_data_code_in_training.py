"""Users' data code and files under the Trainer, and with the libraries that they come from."""

import dataclasses
import os
import re
import shutil
import time

import numpy as np
import pytest
import tokenizers
import torch
import transformers
from helpers import column, numbers, photo, write_classes

import stoker
from stoker import image
from stoker.torch import TorchLearner, tensors


def train(flow, look=lambda batch: None, epochs=1, **options):
    torch.manual_seed(0)
    model = torch.nn.Linear(1, 1)

    def step(model, batch):
        look(batch)
        return {"loss": model.weight.sum()}

    learner = TorchLearner(model, torch.optim.SGD(model.parameters(), 0.1), step)
    stoker.Trainer(learner, flow, **{"quiet": True} | options).fit(epochs=epochs)


def test_a_functions_draws_and_the_steps_dropout_do_not_disturb_each_other():
    def noise(sample):
        return {"noise": torch.rand(())}

    def draws(flow):
        seen = []
        dropout = torch.nn.functional.dropout
        train(flow, lambda batch: seen.append((batch, dropout(torch.ones(32)).tolist())), epochs=2)
        return [batch for batch, _ in seen], [mask for _, mask in seen]

    flow = numbers(24).map(noise).batch(4)
    batches, masks = draws(flow)
    assert masks == draws(numbers(24).batch(4))[1]
    state = torch.get_rng_state()
    assert column(batches, "noise") == column([*flow.epoch(0), *flow.epoch(1)], "noise")
    assert len(set(column(batches, "noise"))) == 48
    assert torch.equal(torch.get_rng_state(), state)


@pytest.mark.parametrize("place", [{}, {"threads": 2}, {"processes": 1}], ids=str)
@pytest.mark.parametrize("steps_per_epoch", [None, 2])
@pytest.mark.parametrize("hook", ["before_epoch", "after_epoch"])
def test_a_callbacks_change_holds_from_the_epochs_first_batch(hook, steps_per_epoch, place):
    size, seen = [0 if hook == "before_epoch" else 1], []

    def grow(self, run):
        size[0] += 1

    flow = numbers(12).map(lambda sample: {"id": size[0]}, **place).batch(4)
    callbacks = [type("Grow", (stoker.Callback,), {hook: grow})()]
    train(flow, seen.append, 3, callbacks=callbacks, steps_per_epoch=steps_per_epoch)
    assert column(seen) == np.repeat([1, 2, 3], 4 * (steps_per_epoch or 3)).tolist()


def test_the_hint_names_the_ways_to_run_a_slow_function_in_parallel(capsys):
    def slow(sample):
        time.sleep(0.15)
        return sample

    train(numbers(8).map(slow).batch(4), quiet=False)
    assert re.search("slowest stage is: slow.*processes=N, or threads=N", capsys.readouterr().err)


def test_one_fast_tokenizer_serves_several_functions_and_flows():
    model = tokenizers.Tokenizer(tokenizers.models.WordLevel({"[PAD]": 0, "a": 1}, "[PAD]"))
    model.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=model, pad_token="[PAD]")

    def to_length(length):
        def tokenize(sample):
            ids = tokenizer("a " * 60, max_length=length, truncation=True, padding="max_length")
            return sample | {f"length {length}": len(ids["input_ids"])}

        return tokenize

    flows = [numbers(600).map(to_length(48)).map(to_length(8)).batch(16) for _ in range(2)]
    for pair in zip(*(flow.prefetch(threads=8) for flow in flows), strict=True):
        for length in (48, 8):
            assert set(column(pair, f"length {length}")) == {length}
            assert to_length(length)({}) == {f"length {length}": length}


@dataclasses.dataclass(frozen=True)
class Mail:
    to: str
    words: torch.Tensor


def detection_batch(samples):
    return {
        "images": [torch.from_numpy(sample["image"]) for sample in samples],
        "targets": [{"boxes": torch.ones(sample["count"], 4), "name": "a"} for sample in samples],
        "edges": torch.stack([sample["edges"] for sample in samples]),
        "mail": Mail("you", torch.ones(1)),
    }


@pytest.mark.parametrize("processes", [0, 1])
@pytest.mark.slow
def test_targets_and_sparse_tensors_reach_the_step_and_its_device(tmp_path, processes):
    rows = [
        {"image": photo(4 + count, 4), "count": count, "edges": torch.eye(3).to_sparse()}
        for count in (0, 2)
    ]
    flow = stoker.from_items(rows).batch(2, collate=detection_batch, processes=processes)
    seen = []
    train(flow, seen.append, run_dir=tmp_path)
    for batch, device in ((seen[0], "cpu"), (next(iter(tensors(flow, "meta"))), "meta")):
        assert [len(one) for one in batch["images"]] == [4, 6]
        assert [(len(one["boxes"]), one["name"]) for one in batch["targets"]] == [
            (0, "a"),
            (2, "a"),
        ]
        assert (batch["edges"].layout, batch["edges"].shape) == (torch.sparse_coo, (2, 3, 3))
        moved = [batch["images"][0], batch["targets"][1]["boxes"], batch["mail"].words]
        assert {one.device.type for one in moved} == {device}


@pytest.mark.parametrize("is_mapped", [False, True])
def test_renamed_labels_are_matched_by_their_class_names(tmp_path, is_mapped):
    def opened(folder):
        flow = stoker.open(folder).map(image.ToTensor()) if is_mapped else stoker.open(folder)
        return flow.rename({"label": "labels"}).select("labels")

    training = opened(write_classes(tmp_path / "train", 1))
    lacking = opened(write_classes(tmp_path / "val", 1, names=["red"]))
    assert (training.classes, lacking.classes) == (["blue", "green", "red"], ["red"])
    assert column(stoker.concatenate([training, lacking]), "labels") == [0, 1, 2, 2]
    for validation in (lacking, stoker.from_items({"labels": [2]})):
        seen = []
        train(training.batch(3), seen.append, callbacks=[stoker.Validate(validation.batch(1))])
        assert column(seen, "labels") == [0, 1, 2, 2]


SOURCES = {
    "folder": stoker.open,
    "stages": lambda folder: stoker.open(folder).shuffle().take(6).map(image.RandomFlip()).cache(),
    "paths": lambda folder: stoker.from_items(
        [{"image": path, "path": str(path)} for path in sorted(folder.glob("*/*"))]
    ),
}


@pytest.mark.parametrize("name", SOURCES)
def test_a_replaced_file_is_noticed_and_a_copy_resumes(tmp_path, name):
    def resume(folder, epochs):
        seen = []
        train(SOURCES[name](folder).batch(6), seen.append, epochs, run_dir=tmp_path / "run")
        return len(seen)

    original = write_classes(tmp_path / "photos", 2, suffix=".bmp")
    resume(original, 1)
    copy = shutil.copytree(original, tmp_path / "copy", copy_function=shutil.copyfile)
    assert resume(copy, 2) == 1

    replaced = copy / "green" / "1.bmp"
    status = replaced.stat()
    photo(16, 16).save(replaced)
    os.utime(replaced, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert replaced.stat().st_size == status.st_size
    with pytest.raises(stoker.UsageError, match="the hash of the data's contents was"):
        resume(copy, 3)
