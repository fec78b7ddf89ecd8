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
    """Makes a step schedule, as for a learning rate that drops at milestones.

    Args:
        values: Each value holds from its place on. The first place must be 0.
        unit: What the places count: "epochs", "steps", or "run", from 0 at its start to 1.

    Returns:
        A curve for `Schedule`.

    Example:
        >>> callbacks = [stoker.Schedule("lr", stoker.piecewise({0: 0.1, 30: 0.01}))]
    """
    return Curve(_core.piecewise(dict(values), unit))


def linear(values: Mapping[float, float], unit: Unit = "epochs") -> Curve:
    """Makes a piecewise linear schedule, which is level before its first place and after its last.

    Args:
        values: The value at each place.
        unit: As for `piecewise`.

    Returns:
        A curve for `Schedule`.

    Example:
        >>> callbacks = [stoker.Schedule("lr", stoker.linear({0: 0.1, 1: 0}, "run"))]
    """
    return Curve(_core.linear(dict(values), unit))


def warmup(curve: CurveLike, length: float, unit: Unit = "epochs") -> Curve:
    """Adds a linear warmup to a schedule.

    Args:
        curve: A Curve, a number, or a function of the Progress.
        length: How long the warmup lasts.
        unit: As for `piecewise`.

    Returns:
        The curve, times a share that rises to 1.

    Example:
        >>> callbacks = [stoker.Schedule("lr", stoker.warmup(3e-4, 500, "steps"))]
    """
    inner = as_curve(curve)
    return Curve(_core.warmup(inner._native, length, unit), inner)


def cosine(
    peak: float, *, warmup_epochs: float = 0, warmup_steps: int = 0, final: float = 0
) -> Curve:
    """Makes a cosine annealing schedule over the whole run, with a linear warmup.

    Args:
        peak: The value after the warmup.
        warmup_epochs, warmup_steps: The warmup's length, in either unit.
        final: The value at the run's end.

    Returns:
        A curve for `Schedule`.

    Example:
        >>> callbacks = [stoker.Schedule("lr", stoker.cosine(0.1, warmup_epochs=5))]
    """
    return Curve(_core.cosine(peak, warmup_epochs, warmup_steps, final))


def one_cycle(
    peak: float, *, rise: float = 0.3, start: float = 1 / 25, final: float = 1 / 25 / 1e4
) -> Curve:
    """Makes the one-cycle learning rate schedule of OneCycleLR: half a cosine up, and one down.

    Args:
        peak: The highest value.
        rise: The share of the run until the peak.
        start, final: The first and the last value, as shares of the peak.

    Returns:
        A curve for `Schedule`.

    Example:
        >>> callbacks = [stoker.Schedule("lr", stoker.one_cycle(0.4))]
    """
    return Curve(_core.one_cycle(peak, rise, start, final))
