"""The global generators of `random`, NumPy and torch."""

import random
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from stoker import _core
from stoker._errors import warn


def seed_globals(seed: int) -> None:
    """Seeds all three from 64 bits. torch is left alone if nobody has imported it."""
    random.seed(seed)
    # NumPy and torch would draw the same numbers from the same 32 bits, and torch takes the lower.
    np.random.seed(seed >> 32)
    generator = getattr(sys.modules.get("torch"), "default_generator", None)
    if generator is not None:
        generator.manual_seed(seed)


@contextmanager
def kept_generators() -> Iterator[None]:
    generator = getattr(sys.modules.get("torch"), "default_generator", None)
    states = random.getstate(), np.random.get_state(), generator and generator.get_state()
    try:
        yield
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])
        if generator:
            generator.set_state(states[2])


def _states() -> dict[str, object]:
    numpy_state: Any = np.random.get_state(legacy=False)
    states: dict[str, object] = {"random": random.getstate(), "NumPy": repr(numpy_state["state"])}
    generator = getattr(sys.modules.get("torch"), "default_generator", None)
    if generator is not None:
        states["torch"] = generator.get_state().numpy().tobytes()
    return states


@contextmanager
def warn_of_global_draws(name: str, advice: str) -> Iterator[None]:
    """Warns if the code within, which runs on a thread, uses a global generator."""
    deliveries, before = _core.deliveries(), _states()
    yield
    used = [library for library, state in _states().items() if before.get(library, state) != state]
    # Once the consumer has had an item, it may have drawn the numbers itself.
    if used and _core.deliveries() == deliveries:
        warn(
            f"{name} draws from the global generator of {used[0]}, which all threads share, so "
            f"the run cannot be repeated or resumed exactly; {advice}"
        )
