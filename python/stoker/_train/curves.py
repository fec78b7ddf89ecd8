"""Values over the course of a run, for Schedule."""

from collections.abc import Callable, Mapping
from numbers import Real
from typing import Literal, SupportsFloat, final

from stoker import _core
from stoker._base.errors import UsageError

Unit = Literal["epochs", "steps", "run"]
"""What the places along a curve count. "run" goes from 0 at its start to 1 at its end."""


@final
class Curve:
    """A value over the course of a run. Call it with a Progress."""

    def __init__(self, native: _core.Curve, kept: object = None) -> None:
        self._native = native
        self._kept = kept  # What the native one refers to weakly.

    def __call__(self, progress: _core.Progress) -> float:
        return self._native.value(progress)

    def __repr__(self) -> str:
        return self._native.description


CurveLike = Curve | float | Callable[[_core.Progress], SupportsFloat]


def as_curve(given: CurveLike) -> Curve:
    if isinstance(given, Curve):
        return given
    if isinstance(given, Real):
        return Curve(_core.Curve(float(given)))
    if not callable(given):
        raise UsageError(f"expected a curve, a number or a function, got {given!r}")

    def value(progress: _core.Progress) -> float:
        return float(given(progress))

    return Curve(_core.Curve(value), value)


def piecewise(values: Mapping[float, float], unit: Unit = "epochs") -> Curve:
    """Each value holds from its place on: {0: 0.1, 30: 0.01}. The first place must be 0."""
    return Curve(_core.piecewise(dict(values), unit))


def linear(values: Mapping[float, float], unit: Unit = "epochs") -> Curve:
    """Straight lines from each value to the next, and level before the first and after the last."""
    return Curve(_core.linear(dict(values), unit))


def warmup(curve: CurveLike, length: float, unit: Unit = "epochs") -> Curve:
    """`curve`, times a share that rises to 1 in a straight line over the first `length`."""
    inner = as_curve(curve)
    return Curve(_core.warmup(inner._native, length, unit), inner)


def cosine(
    peak: float, *, warmup_epochs: float = 0, warmup_steps: int = 0, final: float = 0
) -> Curve:
    """Rises in a straight line to `peak`, then falls along half a cosine to `final`."""
    return Curve(_core.cosine(peak, warmup_epochs, warmup_steps, final))


def one_cycle(
    peak: float, *, rise: float = 0.3, start: float = 1 / 25, final: float = 1 / 25 / 1e4
) -> Curve:
    """Half a cosine to `peak` and another back, as PyTorch's OneCycleLR moves the rate.

    `rise` is the first one's share of the run; `start` and `final` are shares of the peak.
    """
    return Curve(_core.one_cycle(peak, rise, start, final))
