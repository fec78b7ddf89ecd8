"""Keeping a DataLoader's workers alive through a signal that `fit` handles.

SIGTERM would kill them, and torch would then raise in the middle of the step that is to be saved.
"""

import multiprocessing
import signal
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from torch.utils.data import DataLoader

from stoker import _core
from stoker._workers.signals import STOP_SIGNALS, shared_flag


@dataclass
class _WorkerStart:
    is_handled: Any
    users_own: Callable[[int], None] | None

    def __call__(self, worker: int) -> None:
        _core.sit_out_stop_signals(np.frombuffer(self.is_handled, np.uint8))
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
        if self.users_own is not None:
            self.users_own(worker)


def _signals_to_hold(loader: DataLoader[Any]) -> tuple[signal.Signals, ...]:
    """A worker inherits the block, which covers its start. A fork server would keep it for good."""
    context = loader.multiprocessing_context or multiprocessing
    return () if context.get_start_method() == "forkserver" else STOP_SIGNALS


def start_pass(loader: DataLoader[Any]) -> Iterator[Any]:
    """`iter(loader)`, with workers that sit out the signals for as long as a `fit` handles them."""
    if loader.num_workers == 0:
        return iter(loader)
    if not isinstance(getattr(loader._iterator, "_worker_init_fn", None), _WorkerStart):
        loader._iterator = None  # Persistent workers from the program's own loop are replaced.
    users_own = loader.worker_init_fn
    loader.worker_init_fn = _WorkerStart(shared_flag(), users_own)
    blocked = signal.pthread_sigmask(signal.SIG_BLOCK, _signals_to_hold(loader))
    try:
        return iter(loader)
    finally:
        loader.worker_init_fn = users_own
        signal.pthread_sigmask(signal.SIG_SETMASK, blocked)
