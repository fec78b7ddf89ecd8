"""Batches on their way to the device."""

import dataclasses
import threading
import time

import numpy as np
import pytest
import torch
from on_device import DEVICE, IS_GPU, keep_busy
from torch.utils.data import DataLoader
from torch_helpers import assert_equal

import stoker
from stoker import image
from stoker.torch import TorchLearner, tensors
from stoker.torch._loops import TensorLoop
from stoker.torch._transfer import Transfer, staged

# Batches of them are large enough to be copied ahead.
PIXELS = torch.randint(256, (96, 384, 256, 3), dtype=torch.uint8)


def in_plain_loop(flow, look):
    for batch in tensors(flow, DEVICE):
        look(batch)


def in_trainer(flow, look):
    def step(model, batch):
        look(batch)
        return model.weight.sum()

    model = torch.nn.Linear(1, 1)
    learner = TorchLearner(model, torch.optim.SGD(model.parameters(), 0), step)
    stoker.Trainer(learner, flow, quiet=True).fit()


def in_evaluation(flow, look):
    def step(model, batch):
        look(batch)
        return model.weight.sum()

    model = torch.nn.Linear(1, 1)
    stoker.evaluate(TorchLearner(model, torch.optim.SGD(model.parameters(), 0), step), flow)


every_way = pytest.mark.parametrize("consume", [in_plain_loop, in_trainer, in_evaluation])


@every_way
def test_no_memory_is_reused_while_a_busy_device_has_yet_to_read_it(consume):
    sums = []

    def look(batch):
        keep_busy()
        sums.append(batch["image"].sum((1, 2, 3)))

    consume(stoker.from_items({"image": PIXELS}).batch(4), look)
    assert_equal(torch.cat(sums).cpu(), PIXELS.sum((1, 2, 3)))


@every_way
def test_channels_stay_last(consume):
    flow = stoker.from_items({"image": PIXELS[:8]}).map(image.ToTensor(channels_last=True))
    batches = []
    consume(flow.batch(3), batches.append)
    assert batches[0]["image"].is_contiguous(memory_format=torch.channels_last)
    images = torch.cat([batch["image"] for batch in batches])
    torch.testing.assert_close(images, PIXELS[:8].permute(0, 3, 1, 2).to(DEVICE) / 255)


@every_way
def test_every_type_arrives_with_empty_and_ragged_fields(consume):
    bits = (np.arange(48, dtype=np.uint8) % 2).reshape(6, 8)
    fields = {f"type {index}": bits.view(one) for index, one in enumerate("?bBhHiIqQefd")}
    fields |= {"narrow": bits.view(stoker.bfloat16), "none": bits[:, :0]}
    rows = [{name: one[row] for name, one in fields.items()} for row in range(6)]
    for length, row in enumerate(rows):
        row |= {"word": "a", "boxes": np.ones((length, 4), np.float32)}
    batches = []
    consume(stoker.from_items(rows).batch(6, ragged=["boxes"]), batches.append)
    (batch,) = batches
    assert batch.pop("word") == ["a"] * 6
    assert_equal(batch.pop("boxes"), [torch.ones(length, 4, device=DEVICE) for length in range(6)])
    assert {one.device for one in batch.values()} == {DEVICE}
    on_host = {name: one.cpu() for name, one in batch.items()}
    assert_equal(on_host, {name: stoker.torch.to_tensor(one) for name, one in fields.items()})


@dataclasses.dataclass(frozen=True)
class Record:
    value: torch.Tensor


def awkward_tensors():
    numbers = torch.arange(24.0).view(4, 6)
    return {
        "expanded": numbers[0].expand(4, 6),
        "windows": numbers.flatten().unfold(0, 6, 1)[:4],
        "transposed": numbers.view(6, 4).t(),
        "strided": numbers[:, ::2],
        "sparse": numbers.to_sparse(),
        "nested": [(numbers[1].expand(4, 6), 3), {"deep": numbers + 1}],
        "record": Record(numbers + 2),
    }


@pytest.mark.parametrize("consume", [in_trainer, in_evaluation])
def test_whatever_a_collator_returns_arrives(consume):
    batches = []
    consume(DataLoader(range(8), 4, collate_fn=lambda rows: awkward_tensors()), batches.append)
    assert len(batches) == 2
    for batch in batches:
        expected = awkward_tensors()
        assert_equal(batch.pop("record").value, expected.pop("record").value.to(DEVICE))
        assert batch["nested"][1]["deep"].device == batch["sparse"].device == DEVICE
        torch.testing.assert_close(batch, expected, rtol=0, atol=0, check_device=False)


def test_a_step_on_a_stream_of_its_own_sees_whole_batches():
    streams, sums = torch.get_device_module(DEVICE), []
    with streams.stream(side := streams.Stream()):
        for batch in tensors(stoker.from_items({"image": PIXELS}).batch(8), DEVICE):
            keep_busy()
            sums.append(batch["image"].sum((1, 2, 3)))
    streams.current_stream().wait_stream(side)
    assert_equal(torch.cat(sums).cpu(), PIXELS.sum((1, 2, 3)))


def test_copying_ahead_changes_neither_batches_nor_position():
    flow = stoker.from_items({"image": PIXELS[:24]}).batch(4)
    transfer, threads = Transfer(DEVICE), []
    start = transfer.copier.start
    transfer.copier.start = lambda batch: (threads.append(threading.get_ident()), start(batch))[1]
    for number, batch in enumerate(TensorLoop(iter(flow), transfer), 1):
        time.sleep(0.05)
        assert_equal(batch["image"].cpu(), PIXELS[4 * number - 4 : 4 * number])
        assert flow.state_dict()["sample"] == 4 * number % 24
    assert (len(threads), len(set(threads))) == (6, 2)


def test_each_of_two_expected_batches_is_copied_once_unless_it_is_withdrawn():
    first, second, third = ({"image": one} for one in PIXELS[:12].split(4))
    transfer, copied = Transfer(DEVICE), []
    start = transfer.copier.start
    transfer.copier.start = lambda batch: (copied.append(id(batch)), start(batch))[1]
    for batch in (first, second, second):
        transfer.expect(batch)
    assert_equal(transfer.take(first)["image"].cpu(), first["image"])
    transfer.expect(third)
    for batch in (second, third):
        assert_equal(transfer.take(batch)["image"].cpu(), batch["image"])
    assert copied == [id(first), id(second), id(third)]
    transfer.expect(first)
    transfer.withdraw()
    transfer.take(first)
    transfer.expect(second)
    transfer.take(second)  # By now the thread has done all that it was given.
    assert copied.count(id(first)) == 3


def test_a_batch_is_announced_and_copied_once_also_if_no_other_is_ready_behind_it():
    class Watched(TorchLearner):
        def device_memory(self):
            return 0  # So that the Trainer looks ahead on the CPU too.

        def expect_batch(self, batch):
            announced.extend([] if batch is None else batch["id"].tolist())
            super().expect_batch(batch)

    def step(model, batch):
        time.sleep(0.05)
        return model.weight.sum()

    model, announced, copied = torch.nn.Linear(1, 1), [], []
    learner = Watched(model, torch.optim.SGD(model.parameters(), 0), step)
    copier = learner._runner.transfer.copier
    start = copier.start
    copier.start = lambda batch: (copied.extend(batch["id"].tolist()), start(batch))[1]
    flow = stoker.from_items({"image": PIXELS[:24], "id": torch.arange(24)}).batch(4)
    stoker.Trainer(learner, flow, quiet=True).fit()
    assert sorted(copied) == list(range(24))
    assert len(announced) == len(set(announced)) > 0


def test_the_step_sees_what_a_callback_wrote_into_a_batch_that_was_copied_ahead():
    class Watched(TorchLearner):
        def device_memory(self):
            return 0  # So that the Trainer looks ahead on the CPU too.

        def expect_batch(self, batch):
            expected.append(batch is not None)
            super().expect_batch(batch)

    class Blank(stoker.Callback):
        def before_step(self, run):
            time.sleep(0.05)
            if run.progress.step % 3 == 2:
                run.batch["image"][:] = 0

    def step(model, batch):
        sums.append(batch["image"].sum())
        return model.weight.sum()

    model, sums, expected = torch.nn.Linear(1, 1), [], []
    learner = Watched(model, torch.optim.SGD(model.parameters(), 0), step)
    flow = stoker.from_items({"image": PIXELS[:24]}).batch(4)
    stoker.Trainer(learner, flow, callbacks=[Blank()], quiet=True).fit()
    assert any(expected)
    kept = torch.tensor([1, 1, 0, 1, 1, 0])
    assert_equal(torch.stack(sums).cpu(), PIXELS[:24].view(6, -1).sum(1) * kept)


def test_staging_keeps_values_and_dense_layouts():
    large = PIXELS[:8].permute(0, 3, 1, 2)
    turned = torch.ones(2**18, dtype=torch.complex64).mul(1j).conj()
    others = turned, turned.imag, large.bfloat16(), large > 99, large.double().requires_grad_()
    for tensor in (large, large[2:], large[::2], large[:1].expand(8, -1, -1, -1), *others):
        copy = staged(tensor, pinned=IS_GPU)
        assert_equal(copy, tensor)
        assert (copy.is_pinned(), copy.untyped_storage().nbytes()) == (IS_GPU, tensor.nbytes)
    assert staged(large, pinned=IS_GPU).stride() == large.stride()
