"""The state of NumPy's global generator, read and set quickly.

`get_state` and `set_state` take about 100 microseconds each, since they make a NumPy scalar of each
of the 624 words. That would be most of what it costs to lend the generators for one sample.
"""

import ctypes
from functools import cache
from typing import Any

import numpy as np

_WORDS = 624


def _words_of(generator: np.random.BitGenerator) -> memoryview:
    """A copy of a Mersenne Twister's key, followed by its position."""
    address = generator.ctypes.state_address
    return memoryview(ctypes.string_at(address, 4 * (_WORDS + 1))).cast("I")


@cache
def _is_layout_known() -> bool:
    probe = np.random.MT19937(1)
    probe.random_raw(3)
    state = probe.state["state"]
    return _words_of(probe).tolist() == [*state["key"].tolist(), state["pos"]]


def take_state() -> Any:
    """Something for `set_state`. It leaves the generator in some other state."""
    generator = np.random.get_bit_generator()  # type: ignore[attr-defined]
    if type(generator) is not np.random.MT19937 or not _is_layout_known():
        return np.random.get_state(legacy=False)
    words = _words_of(generator)
    # Normal numbers are made in pairs, and the second is kept where only a draw can find it.
    normal = np.random.standard_normal()
    has_normal = _words_of(generator).obj == words.obj
    return "MT19937", words[:_WORDS], words[_WORDS], int(has_normal), normal if has_normal else 0.0
