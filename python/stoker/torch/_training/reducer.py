"""Adding up gradients over the ranks, and keeping their buffers equal."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import torch

from stoker._base.errors import UsageError
from stoker._group.group import Group
from stoker._group.torch_group import TorchGroup
from stoker.torch._model.weights import as_real, is_statistic

# The first is small, so that it leaves early. These are DistributedDataParallel's sizes.
_FIRST_BUCKET_BYTES, _BUCKET_BYTES = 2**20, 25 * 2**20


def start_sum(group: Group, tensor: torch.Tensor) -> Callable[[], Any]:
    """Begins to add a contiguous tensor up over any group. What it returns waits for the sum."""
    if isinstance(group, TorchGroup):
        return group.start_sum(as_real(tensor))
    on_host = tensor.to("cpu", torch.float32 if tensor.element_size() == 2 else tensor.dtype)
    group.all_reduce(on_host.numpy())
    return partial(tensor.copy_, on_host)


def _type_for_sums(tensor: torch.Tensor) -> torch.dtype:
    return torch.float32 if tensor.element_size() < 4 and tensor.is_cpu else tensor.dtype


class Bucket:
    """Its flat tensor ends in a mark for each parameter: 1 for a gradient, -1 for a sparse one."""

    def __init__(self, parameters: list[torch.Tensor]) -> None:
        self.parameters = parameters
        self.missing = len(parameters)
        sizes = [one.numel() for one in parameters] + [len(parameters)]
        first = parameters[0]
        self._flat = torch.empty(sum(sizes), dtype=_type_for_sums(first), device=first.device)
        *parts, self._marks = self._flat.split_with_sizes(sizes)
        self._views = [  # Each in its parameter's layout, as fused optimizers need.
            part.as_strided(one.shape, torch.empty_like(one, device="meta").stride())
            for part, one in zip(parts, parameters, strict=True)
        ]
        self._own_marks: list[Any] = []
        self._wait: Callable[[], Any] = lambda: None

    @torch.no_grad()
    def send(self, group: Group) -> None:
        gradients: list[Any] = [one.grad for one in self.parameters]
        self._own_marks = [0 if one is None else -1 if one.is_sparse else 1 for one in gradients]
        if min(self._own_marks) == 1:
            torch._foreach_copy_(self._views, gradients)
            self._marks.fill_(1)
        else:
            for view, gradient in zip(self._views, gradients, strict=True):
                view.zero_() if gradient is None else view.copy_(gradient.to_dense())
            self._marks.copy_(torch.tensor(self._own_marks))
        self._wait = start_sum(group, self._flat)

    def take_sums(self) -> None:
        self._wait()
        self.missing = len(self.parameters)
        # Reading the other ranks' marks makes a GPU wait, so it is done only if they matter.
        marks = self._own_marks if all(self._own_marks) else self._marks.real.tolist()
        for parameter, view, mark in zip(self.parameters, self._views, marks, strict=True):
            if mark:
                total = view if view.dtype == parameter.dtype else view.to(parameter.dtype)
                parameter.grad = total.to_sparse(1) if mark < 0 else total


def _buckets_of(parameters: Sequence[torch.Tensor]) -> list[Bucket]:
    """Gradients come in about the opposite order to that of the parameters."""
    parts: list[list[torch.Tensor]] = []
    room = 0
    for one in reversed(parameters):
        if room <= 0 or (one.dtype, one.device) != (parts[-1][0].dtype, parts[-1][0].device):
            room = _BUCKET_BYTES if parts else _FIRST_BUCKET_BYTES
            parts.append([])
        parts[-1].append(one)
        room -= one.nbytes
    return [Bucket(part) for part in parts]


class Reducer:
    """Sends buckets while the backward pass goes on. Their order is fixed, so ranks that use
    different parameters, or none, still match."""

    def __init__(self, group: Group, parameters: Sequence[torch.Tensor]) -> None:
        self._key = group, [id(one) for one in parameters]
        self._group = group
        self._buckets = _buckets_of(parameters)
        self._sent = 0
        self.is_expecting = False
        self._hooks = [
            one.register_post_accumulate_grad_hook(partial(self._note_gradient, index))  # type: ignore[no-untyped-call]
            for index, bucket in enumerate(self._buckets)
            for one in bucket.parameters
            if one.requires_grad
        ]
        if isinstance(group, TorchGroup):
            for device in dict.fromkeys(one.device for one in parameters):
                group.connect(device)

    def serves(self, group: Group, parameters: Sequence[torch.Tensor]) -> bool:
        return self._key == (group, [id(one) for one in parameters])

    def close(self) -> None:
        for hook in self._hooks:
            hook.remove()

    def _note_gradient(self, index: int, _: torch.Tensor) -> None:
        if not self.is_expecting:
            return
        if index < self._sent:
            raise UsageError(
                "a gradient has changed after it was sent to the other ranks; give "
                "torch.utils.checkpoint use_reentrant=False"
            )
        self._buckets[index].missing -= 1
        while self._sent < len(self._buckets) and self._buckets[self._sent].missing == 0:
            self._buckets[self._sent].send(self._group)
            self._sent += 1

    def reduce(self) -> None:
        for bucket in self._buckets[self._sent :]:
            bucket.send(self._group)
        self.is_expecting, self._sent = False, 0
        for bucket in self._buckets:
            bucket.take_sums()


def _start_adding(group: Group, vectors: list[torch.Tensor], share: float) -> Callable[[], Any]:
    first = vectors[0]
    dtype = (
        torch.promote_types(first.dtype, torch.float32)
        if first.is_floating_point()
        else first.dtype
    )
    flat = torch.cat(
        [one if one.device == first.device else one.to(first.device) for one in vectors]
    )
    flat = flat.to(dtype)
    if share != 1:
        flat.mul_(share) if share else flat.zero_()
    wait = start_sum(group, flat)

    def finish() -> None:
        wait()
        torch._foreach_copy_(vectors, flat.split_with_sizes([len(one) for one in vectors]))

    return finish


@torch.no_grad()
def share_buffers(
    group: Group, buffers: Iterable[tuple[str, torch.Tensor]], share: float, root: int
) -> None:
    statistics, others = [], []
    for name, buffer in buffers:
        if is_statistic(name):
            statistics.append(buffer.view(-1))
        elif buffer.layout == torch.strided and buffer.numel() > 0:
            if not buffer.is_contiguous():
                buffer.data = buffer.contiguous()
            others.append(buffer.view(-1).view(torch.uint8))
    # Bytes plus zeros are a broadcast, for any mix of types.
    sums = [(statistics, share), (others, float(group.rank == root))]
    for finish in [_start_adding(group, vectors, part) for vectors, part in sums if vectors]:
        finish()
