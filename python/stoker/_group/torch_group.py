"""A Group over torch.distributed: Gloo for the host's memory, and NCCL for a GPU's."""

import atexit
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import partial
from typing import Any

import numpy as np
import torch
import torch.distributed as distributed
from torch.distributed import Store, rendezvous  # type: ignore[attr-defined]

from stoker import _core
from stoker._base.errors import GroupError
from stoker._base.values import NumpyArray
from stoker._group.attempts import store_of_attempt
from stoker._group.group import Group, launched_ranks

_SIZE_TAG, _BYTES_TAG = 1, 2


def start_distributed(store: Store, rank: int, size: int) -> None:
    backend = "cpu:gloo,cuda:nccl" if torch.cuda.is_available() else "gloo"
    timeout = timedelta(seconds=_core.group_timeout())
    distributed.init_process_group(
        backend, timeout=timeout, store=store, rank=rank, world_size=size
    )


def _start_from_environment() -> None:
    timeout = timedelta(seconds=_core.group_timeout())
    store, rank, size = next(rendezvous("env://", timeout=timeout))
    store.set_timeout(timeout)
    start_distributed(store_of_attempt(store, rank, size), rank, size)


def end_distributed() -> None:
    """It also lets go of Stoker's own connections, so that the other ranks notice at once."""
    while _worlds:
        _worlds.pop().backends.clear()
    if distributed.is_initialized():
        distributed.destroy_process_group()


@contextmanager
def _on_loopback_if_local(size: int) -> Iterator[None]:
    """Gloo has no authentication, and by itself listens on the address of the host's name."""
    is_local = os.environ.get("LOCAL_WORLD_SIZE") == str(size)
    if not is_local or "GLOO_SOCKET_IFNAME" in os.environ:
        yield
        return
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    try:
        yield
    finally:
        del os.environ["GLOO_SOCKET_IFNAME"]


class TorchGroup(Group):
    """It has process groups of its own, so a step's own collectives cannot get among these."""

    def __init__(self) -> None:
        self.default = distributed.group.WORLD
        self.rank = distributed.get_rank() if self.default else int(os.environ["RANK"])
        self.size = launched_ranks()
        self.local_rank = int(os.environ.get("LOCAL_RANK", self.rank))
        self.backends: dict[str, Any] = {}
        self._failure: str | None = None

    def connect(self, device: torch.device) -> Any:
        """All ranks must first call it together, for each kind of device."""
        if device.type not in self.backends:
            with self._watched(), _on_loopback_if_local(self.size):
                if not distributed.is_initialized():
                    _start_from_environment()
                    atexit.register(end_distributed)
                self.default = distributed.group.WORLD
                self.backends[device.type] = distributed.new_group(
                    backend="nccl" if device.type == "cuda" else "gloo",
                    timeout=timedelta(seconds=_core.group_timeout()),
                )
        return self.backends[device.type]

    @contextmanager
    def _watched(self) -> Iterator[None]:
        if self._failure is not None:
            raise GroupError(self._failure)
        try:
            yield
        except RuntimeError as error:
            self._failure = (
                f"rank {self.rank} has lost touch with another, which has died or has not answered "
                f"in {_core.group_timeout():g} seconds (STOKER_TIMEOUT). torch says: "
                + str(error).partition("\n")[0]
            )
            raise GroupError(self._failure) from error

    def _wait(self, work: Any) -> None:
        with self._watched():
            work.wait()

    def start_sum(self, tensor: torch.Tensor) -> Callable[[], None]:
        backend = self.connect(tensor.device)
        with self._watched():
            return partial(self._wait, backend.allreduce([tensor]))

    def start_all_reduce(self, array: NumpyArray) -> Callable[[], None]:
        return self.start_sum(torch.from_numpy(array))

    def all_reduce(self, array: NumpyArray) -> None:
        self.start_all_reduce(array)()

    def broadcast(self, array: NumpyArray, root: int) -> None:
        backend = self.connect(torch.device("cpu"))
        with self._watched():
            distributed.broadcast(torch.from_numpy(array), root, backend)

    def send(self, data: NumpyArray, receiver: int) -> None:
        backend = self.connect(torch.device("cpu"))
        with self._watched():
            distributed.send(torch.tensor([data.size], device="cpu"), receiver, backend, _SIZE_TAG)
            distributed.send(torch.from_numpy(data), receiver, backend, _BYTES_TAG)

    def receive(self, sender: int | None = None) -> tuple[int, NumpyArray]:
        backend = self.connect(torch.device("cpu"))
        with self._watched():
            size = np.zeros(1, np.int64)
            sender = distributed.recv(torch.from_numpy(size), sender, backend, _SIZE_TAG)
            data = np.empty(size[0], np.uint8)
            distributed.recv(torch.from_numpy(data), sender, backend, _BYTES_TAG)
        return sender, data


_worlds: list[TorchGroup] = []


def torch_world() -> TorchGroup:
    """The same one, until the program starts torch.distributed anew."""
    if not _worlds or _worlds[0].default not in (None, distributed.group.WORLD):
        _worlds[:] = [TorchGroup()]
    return _worlds[0]
