"""A flow's batches as tensors, for a loop of the user's own."""

from collections.abc import Iterator
from typing import Any, cast

import torch

from stoker import _core
from stoker._base.errors import UsageError
from stoker._data.flow import DataFlow, Epoch
from stoker._data.other_trainers import NoDataLoader
from stoker.torch._tensors import Device, checked_device
from stoker.torch._transfer import Transfer


class TensorLoop:
    """It only peeks at the next batch, so the flow's position counts what the caller has had."""

    def __init__(self, loop: _core.Cursor, transfer: Transfer) -> None:
        self._loop = loop
        self._transfer = transfer

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return self

    def __next__(self) -> dict[str, Any]:
        on_host = next(self._loop)
        self._transfer.expect(following := self._loop.peek())
        batch: dict[str, Any] = self._transfer.take(on_host)
        if following is None:  # It may be ready by now.
            self._transfer.expect(self._loop.peek())
        return batch


class Tensors(NoDataLoader):
    """What `tensors` returns."""

    def __init__(self, flow: DataFlow | Epoch, device: torch.device) -> None:
        self.flow = flow
        self.device = device
        self._transfer = Transfer(device)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        loop: Any = iter(self.flow)
        self._transfer.withdraw()  # What a loop that was left had peeked at.
        if self.device.type != "cpu":
            return TensorLoop(loop, self._transfer)
        # No Python code runs for a batch of arrays, since one thread has to take all batches.
        loop._give_tensors(torch._C._from_dlpack, self._transfer.copier.start)
        return cast(Iterator[dict[str, Any]], loop)

    def __len__(self) -> int:
        return len(self.flow)

    def __repr__(self) -> str:
        return f"<Tensors on {self.device} from {self.flow!r}>"


def tensors(flow: DataFlow | Epoch, device: Device = "cpu") -> Tensors:
    """Gives a flow's batches as tensors, for a training loop of your own.

    Args:
        flow: A flow, or one epoch of it. Loops advance the flow, so its `state_dict` stays exact.
        device: On the CPU nothing is copied. To a GPU, the next batch is copied from pinned memory
            during the current step.

    Returns:
        An iterable with the flow's length, to use in place of a DataLoader.

    Example:
        >>> for batch in stoker.torch.tensors(train, "cpu"):
        ...     scores = model(batch["image"])
    """
    if not isinstance(flow, DataFlow | Epoch):
        raise UsageError(f"tensors: expected a DataFlow or one of its epochs, got {flow!r}")
    return Tensors(flow, checked_device(device))
