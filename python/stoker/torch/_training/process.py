"""What training borrows from the process, and gives back."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch

from stoker._base.randomness import kept_generators

# Unless it is seeded, torch draws 64 bits when it starts, and people choose far fewer.
_SEED_AT_IMPORT = torch.initial_seed()
_MOST_CHOSEN_BITS = 48


def user_seed() -> int:
    """One more than `torch.manual_seed` was last given, or 0."""
    seed = torch.initial_seed()
    is_chosen = seed != _SEED_AT_IMPORT or seed.bit_length() <= _MOST_CHOSEN_BITS
    return (seed + 1) % 2**64 if is_chosen else 0


def _set_determinism(mode: bool, warn_only: bool, fills_memory: bool) -> None:
    options: Any = torch.utils.deterministic
    # The public function would import the compiler, which takes a second, and change its settings.
    torch._C._set_deterministic_algorithms(mode, warn_only=warn_only)
    options.fill_uninitialized_memory = fills_memory


def _set_threads(threads: int) -> None:
    if torch.get_num_threads() != threads:
        torch.set_num_threads(threads)


@contextmanager
def borrowed(device: torch.device, deterministic: bool) -> Iterator[None]:
    """Afterwards the generators, torch's thread count and its algorithms are as they were."""
    with ExitStack() as undo:
        undo.enter_context(kept_generators())
        if device.type == "cuda":
            undo.callback(torch.cuda.set_rng_state, torch.cuda.get_rng_state(device), device)
        undo.callback(_set_threads, torch.get_num_threads())
        if (
            deterministic
            and device.type == "cpu"
            and not torch.are_deterministic_algorithms_enabled()
        ):
            undo.callback(
                _set_determinism,
                False,
                torch.is_deterministic_algorithms_warn_only_enabled(),
                torch.utils.deterministic.fill_uninitialized_memory,  # type: ignore[attr-defined]
            )
            # An operation without such an algorithm still runs, as in a plain loop, and torch says
            # so. Filling every new tensor would only cost time.
            _set_determinism(True, warn_only=True, fills_memory=False)
        yield
