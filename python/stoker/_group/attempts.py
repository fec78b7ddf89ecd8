"""A part of torchrun's store for each attempt at a job.

The store outlives the ranks, so after a restart it still holds the addresses of the dead ones.
TORCHELASTIC_RESTART_COUNT cannot tell attempts apart: each machine counts only its own failures.
So the ranks agree on a new name, by keys that no earlier attempt can have set.
"""

import time
import uuid

from torch.distributed import PrefixStore, Store  # type: ignore[attr-defined]

from stoker import _core

_POLL_SECONDS = 0.01


def _hand_out_name(store: Store, size: int) -> str:
    name, waiting = uuid.uuid4().hex, set(range(1, size))
    deadline = time.monotonic() + _core.group_timeout()
    while waiting:
        if time.monotonic() > deadline:
            raise RuntimeError(f"rank {min(waiting)} has not started")
        for rank in waiting:  # The request may still be a dead rank's, so it is read again.
            store.set(f"answer/{store.get(f'request/{rank}').decode()}", name)
        time.sleep(_POLL_SECONDS)
        waiting = {rank for rank in waiting if not store.check([f"{name}/joined/{rank}"])}
    return name


def _ask_for_name(store: Store, rank: int) -> str:
    request = uuid.uuid4().hex
    store.set(f"request/{rank}", request)
    name = store.get(f"answer/{request}").decode()
    store.set(f"{name}/joined/{rank}", "")
    return name


def store_of_attempt(store: Store, rank: int, size: int) -> Store:
    """An empty store within `store`, which is the same on all ranks. All must call it."""
    meeting = PrefixStore("stoker", store)
    name = _hand_out_name(meeting, size) if rank == 0 else _ask_for_name(meeting, rank)
    return PrefixStore(f"attempt-{name}", store)
