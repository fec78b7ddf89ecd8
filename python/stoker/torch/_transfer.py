"""Bringing batches to a device."""

from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
import torch

from stoker import _core
from stoker._base.values import NumpyArray
from stoker.torch._tensors import map_tensors

# A smaller batch is copied in less time than it takes to hand it to a thread.
_LEAST_BYTES_AHEAD = 2**20


class Copier:
    """Brings batches to a device. `start` may be called on another thread than `finish`."""

    def __init__(self, device: torch.device) -> None:
        self.device = device
        self._is_cpu = device.type == "cpu"

    def start(self, batch: Any) -> Any:
        if self._is_cpu and type(batch) is dict:  # The usual case, which a small model notices.
            return {name: self._on_cpu(value) for name, value in batch.items()}
        return map_tensors(self._move, batch)

    def finish(self, started: Any) -> Any:
        return started

    def _move(self, value: Any) -> Any:
        return value.to(self.device)

    def _on_cpu(self, value: Any) -> Any:
        is_plain = type(value) is np.ndarray and value.dtype.kind in "biuf" and value.dtype.isnative
        return torch.from_numpy(value) if is_plain else map_tensors(self._move, value)


def _is_plain(value: Any) -> bool:
    return type(value) is torch.Tensor and value.is_cpu and value.layout == torch.strided


def _is_its_bytes(tensor: torch.Tensor) -> bool:
    has_more = tensor.requires_grad or tensor.is_conj() or tensor.is_neg() or tensor.is_quantized
    return _is_plain(tensor) and not has_more


def _bytes_of(dense: torch.Tensor) -> NumpyArray:
    return dense.as_strided([dense.numel()], [1]).view(torch.uint8).numpy()


def staged(tensor: torch.Tensor, pinned: bool) -> torch.Tensor:
    """A dense copy in the same layout. `pin_memory` keeps all strides, and so fails after
    `expand`."""
    copy = torch.empty_like(tensor, device="cpu", pin_memory=pinned)
    is_large = tensor.nbytes >= _LEAST_BYTES_AHEAD
    if not (is_large and _is_its_bytes(tensor) and copy.stride() == tensor.stride()):
        return copy.copy_(tensor)
    _core.copy_over_cores(_bytes_of(tensor), _bytes_of(copy))
    return copy


class CudaCopier(Copier):
    """Copies from pinned memory on a stream of its own, while the device works on earlier steps."""

    def __init__(self, device: torch.device) -> None:
        super().__init__(device)
        self.stream = torch.cuda.Stream(device)  # type: ignore[no-untyped-call]

    def start(self, batch: Any) -> Any:
        with torch.cuda.device(self.device), torch.cuda.stream(self.stream):
            return map_tensors(self._copy, batch), self.stream.record_event()

    def finish(self, started: Any) -> Any:
        batch, copied = started
        torch.cuda.current_stream(self.device).wait_event(copied)
        return map_tensors(self._hand_over, batch)

    def _copy(self, value: Any) -> Any:
        if isinstance(value, torch.Tensor) and value.is_cpu and value.layout == torch.strided:
            pinned = value if value.is_pinned() else staged(value, pinned=True)
            return pinned.to(self.device, non_blocking=True)
        return value

    def _hand_over(self, value: Any) -> Any:
        if isinstance(value, torch.Tensor) and value.is_cuda and value.layout == torch.strided:
            # Or its memory could serve the next copy while the model still reads it.
            value.record_stream(torch.cuda.current_stream(self.device))
        return value.to(self.device)


def _spans_in(batch: Any) -> list[tuple[int, int]]:
    """The address and size of each of its arrays."""
    spans = []

    def note(value: Any) -> Any:
        if _is_plain(value):
            spans.append((value.data_ptr(), value.nbytes))
        return value

    map_tensors(note, batch)
    return spans


class _Expected(NamedTuple):
    batch: Any  # While it is kept, no other can have its addresses.
    spans: list[tuple[int, int]]
    started: Future[Any]


class Transfer:
    """A thread copies the batches that are expected, while the caller works on an earlier one."""

    def __init__(self, device: torch.device) -> None:
        self.device = device
        self.copier = CudaCopier(device) if device.type == "cuda" else Copier(device)
        self._helper: ThreadPoolExecutor | None = None
        # The next is announced before this one is taken, so that the thread need not pause.
        self._expected: deque[_Expected] = deque(maxlen=2)

    def withdraw(self) -> None:
        self._expected.clear()

    def expect(self, batch: Any) -> None:
        spans = _spans_in(batch)
        is_new = all(one.spans != spans for one in self._expected)
        if is_new and sum(size for _, size in spans) >= _LEAST_BYTES_AHEAD:
            self._helper = self._helper or ThreadPoolExecutor(1, "stoker-copy")
            started = self._helper.submit(self.copier.start, batch)
            self._expected.append(_Expected(batch, spans, started))

    def take(self, batch: Any) -> Any:
        """Any batch, on the device. If it was expected, it may be there already."""
        spans = _spans_in(batch) if self._expected else None
        for place, one in enumerate(self._expected):
            if one.spans == spans:
                del self._expected[place]
                return self.copier.finish(one.started.result())
        return self.copier.finish(self.copier.start(batch))
