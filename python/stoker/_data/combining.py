"""Flows that are made of several.

Each part keeps its own stages, which draw from its own seed and the result's.
"""

from collections.abc import Sequence

from stoker import _core
from stoker._base.errors import UsageError
from stoker._data.flow import DataFlow


def _natives(flows: Sequence[DataFlow]) -> list[_core.Flow]:
    if isinstance(flows, DataFlow) or not all(isinstance(flow, DataFlow) for flow in flows):
        raise UsageError(f"expected a list of flows, got {flows!r}")
    return [flow._native for flow in flows]


def concatenate(flows: Sequence[DataFlow]) -> DataFlow:
    """One flow after another. Classes are matched by name."""
    return DataFlow(_core.concatenate(_natives(flows)), *flows)


def zip(flows: Sequence[DataFlow]) -> DataFlow:
    """Samples with the fields of one from each flow, for as long as the shortest lasts."""
    return DataFlow(_core.zip(_natives(flows)), *flows)


def mix(
    flows: Sequence[DataFlow], *, weights: Sequence[float] = (), size: int | None = None
) -> DataFlow:
    """Samples of all flows in random order.

    Each goes on, over the epochs, through all of its own; but if one is a stream, all start anew
    in each epoch.

    `weights` are their shares of an epoch; by default these follow their sizes, so that each sample
    comes once. `size` is the length of an epoch; by default that of all flows together.
    """
    return DataFlow(_core.mix(_natives(flows), list(weights), size), *flows)
