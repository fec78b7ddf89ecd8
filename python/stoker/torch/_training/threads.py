"""How many threads torch gets in a rank that shares its machine."""

import os
from pathlib import Path

import torch


def _was_set_by_torchrun() -> bool:
    """torchrun sets OMP_NUM_THREADS to 1, unless it was itself started with a value."""
    if "TORCHELASTIC_RUN_ID" not in os.environ or os.environ.get("OMP_NUM_THREADS") != "1":
        return False
    try:
        at_start = Path(f"/proc/{os.getppid()}/environ").read_bytes().split(b"\0")
    except OSError:
        return False
    return not any(entry.startswith(b"OMP_NUM_THREADS=") for entry in at_start)


def threads_for_rank(share: int) -> int:
    """`share` is this rank's part of the cores. A count that the user has chosen stands.

    Under torchrun, `torch.set_num_threads(1)` cannot be told from torchrun's own choice.
    """
    current = torch.get_num_threads()
    if "MKL_NUM_THREADS" in os.environ:
        return current
    if "OMP_NUM_THREADS" in os.environ:
        return share if current == 1 and _was_set_by_torchrun() else current
    return min(current, share)
