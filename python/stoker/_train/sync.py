"""The three ways in which ranks keep one model."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from stoker import _core
from stoker._base.errors import UsageError
from stoker._base.values import NumpyArray


@dataclass(frozen=True)
class AllReduce:
    """The ranks add up their gradients at every step, so their number changes no result."""


@dataclass(frozen=True)
class LocalSteps:
    """Each rank takes steps by itself. After so many, and at each epoch's end, they average their
    weights. Only then do they save or stop."""

    every_steps: int = 10


class Pushed(NamedTuple):
    """One parameter of a push: what the server has, what the worker (from 0) has made of it, and
    what the worker began with. The arrays are read-only."""

    name: str
    worker: int
    workers: int
    current: NumpyArray
    pushed: NumpyArray
    pulled: NumpyArray


@dataclass(frozen=True)
class ParameterServer:
    """Rank 0 keeps the weights and runs the callbacks. The other ranks pull the weights, take steps
    and push the result, without waiting for each other. The run does not repeat bit for bit.

    Args:
        every_steps: A worker's steps from one push to the next.
        combine: "mean" moves the server's value one worker's share of the way to the pushed one,
            "delta" adds what the worker has changed since it pulled, and a function returns the new
            value. Buffers, such as a norm layer's statistics, always take the mean.
        max_staleness: How many pushes a worker may be ahead of the slowest, and begin another.
    """

    every_steps: int = 10
    _: KW_ONLY
    combine: Literal["mean", "delta"] | Callable[[Pushed], Any] = "mean"
    max_staleness: int = 4


Sync = AllReduce | LocalSteps | ParameterServer


def call_combiner(function: Callable[[Pushed], Any], *fields: Any) -> NumpyArray:
    parameter = Pushed(*fields)
    for array in (parameter.current, parameter.pushed, parameter.pulled):
        array.flags.writeable = False
    return np.asarray(function(parameter), parameter.current.dtype)


def set_sync(options: _core.TrainerOptions, sync: Sync | None) -> None:
    if isinstance(sync, LocalSteps):
        options.set_local_steps(sync.every_steps)
    elif isinstance(sync, ParameterServer):
        options.set_parameter_server(sync.every_steps, sync.combine, sync.max_staleness)
    elif not isinstance(sync, AllReduce | None):
        raise UsageError(
            f"expected sync to be AllReduce(), LocalSteps(n) or ParameterServer(n), got {sync!r}"
        )
