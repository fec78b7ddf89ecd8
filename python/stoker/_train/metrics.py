"""The user's own metrics, in the form that the core calls."""

import inspect
import sys
from collections.abc import Callable, Mapping
from typing import Any, Protocol, runtime_checkable

import numpy as np

from stoker._base import nested
from stoker._base.errors import UsageError
from stoker._base.values import NumpyArray, is_instance, to_array
from stoker._train.outputs import widened

Finish = Callable[[dict[str, NumpyArray]], Mapping[str, Any]]

_MAX_VALUES = 10_000


@runtime_checkable
class Metric(Protocol):
    """A score of the whole set that no totals can give, such as AUROC or mAP.

    Any torchmetrics metric is one. It is called on rank 0 alone, with the outputs of all ranks, in
    the flow's order.
    """

    def reset(self) -> object:
        """Before each evaluation."""

    def update(self, *arguments: Any, **outputs: Any) -> object:
        """Gets a batch's Raw `outputs` as named `arguments`: tensors if torch has been imported."""

    def compute(self) -> Any:
        """A number, an array or a tensor, or a dict of them."""


NamedMetrics = Mapping[str, Metric | Callable[..., Any]]


def _numbers(name: str, value: Any) -> dict[str, float]:
    """A dict's entries become "name/key", and an array's "name/0" and so on."""
    if not isinstance(value, Mapping):
        try:
            array = widened(to_array(value)).squeeze()
        except (TypeError, ValueError):
            raise UsageError(f"expected the metric '{name}' to be numbers, got {value!r}") from None
        if array.ndim == 0:
            return {name: float(array)}
        if array.size > _MAX_VALUES:
            raise UsageError(
                f"expected at most {_MAX_VALUES} values of the metric '{name}', got {array.size}"
            )
        value = dict(enumerate(array))
    prefix = f"{name}/" if name else ""
    parts = [_numbers(f"{prefix}{key}", entry) for key, entry in value.items()]
    return {key: number for part in parts for key, number in part.items()}


def checked_finish(finish: Finish | None) -> Finish | None:
    """The core refers to the result weakly."""
    if finish is None:
        return None

    def checked(totals: dict[str, NumpyArray]) -> dict[str, float]:
        metrics = finish(totals)
        if not isinstance(metrics, Mapping):
            raise UsageError(
                f"expected finish to return a dict of numbers, got {type(metrics).__name__}"
            )
        return _numbers("", metrics)

    return checked


def _arguments(name: str, function: Callable[..., Any], outputs: dict[str, Any]) -> dict[str, Any]:
    parameters = inspect.signature(function).parameters.values()
    named = [one for one in parameters if one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD)]
    for one in named:
        if one.default is one.empty and one.name not in outputs:
            raise UsageError(
                f"the metric '{name}' takes '{one.name}', so the step must return a stoker.Raw of "
                f"that name; it has {list(outputs)}"
            )
    return {one.name: outputs[one.name] for one in named if one.name in outputs} or outputs


def _each_array(change: Callable[[NumpyArray], Any], value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _each_array(change, entry) for key, entry in value.items()}
    if isinstance(value, list):
        return [_each_array(change, entry) for entry in value]
    return change(widened(value)) if isinstance(value, np.ndarray) else value


def _unpacked(outputs: dict[str, NumpyArray]) -> dict[str, Any]:
    return {name: nested.unpack(array) for name, array in outputs.items()}


class ObjectBridge:
    def __init__(self, name: str, metric: Metric) -> None:
        self.name = name
        self.metric = metric

    def reset(self) -> None:
        self.metric.reset()

    def update(self, outputs: dict[str, NumpyArray]) -> None:
        arguments = _arguments(self.name, self.metric.update, _unpacked(outputs))
        self.metric.update(**_each_array(self._as_tensor, arguments))

    def _as_tensor(self, array: NumpyArray) -> Any:
        torch = sys.modules.get("torch")
        parts = [one for one in self._parts() if hasattr(one, "device")]
        return torch.tensor(array, device=parts[0].device if parts else "cpu") if torch else array

    def _parts(self) -> list[Any]:
        metric: Any = self.metric
        return list(metric.modules()) if is_instance(metric, "torch.nn", "Module") else [metric]

    def compute(self) -> dict[str, float]:
        """torchmetrics would wait for the other ranks, whose outputs it has had already."""
        syncing = {
            part: part.distributed_available_fn
            for part in self._parts()
            if hasattr(part, "distributed_available_fn")
        }
        try:
            for part in syncing:
                part.distributed_available_fn = bool
            return _numbers(self.name, self.metric.compute())
        finally:
            for part, function in syncing.items():
                part.distributed_available_fn = function


def _all_rows(parts: list[Any]) -> Any:
    if isinstance(parts[0], dict):
        return {key: _all_rows([part[key] for part in parts]) for key in parts[0]}
    if isinstance(parts[0], np.ndarray):
        parts = [np.atleast_1d(part) for part in parts]
        if len({part.shape[1:] for part in parts}) == 1:
            return np.concatenate(parts)
    return [row for part in parts for row in part]


class FunctionBridge:
    """Keeps the outputs that the function takes, and calls it once with all their rows."""

    def __init__(self, name: str, function: Callable[..., Any]) -> None:
        self.name = name
        self.function = function
        self._batches: list[dict[str, Any]] = []

    def reset(self) -> None:
        self._batches.clear()

    def update(self, outputs: dict[str, NumpyArray]) -> None:
        arguments = _arguments(self.name, self.function, _unpacked(outputs))
        self._batches.append(_each_array(np.asarray, arguments))

    def compute(self) -> dict[str, float]:
        arguments, self._batches = _all_rows(self._batches), []
        return _numbers(self.name, self.function(**arguments))


def bridges_to(metrics: NamedMetrics | None) -> list[ObjectBridge | FunctionBridge]:
    """The core refers to them weakly."""
    if isinstance(metrics, Metric) or not isinstance(metrics or {}, Mapping):
        raise UsageError(
            f"expected metrics to be a dict from name to metric, got {type(metrics).__name__}"
        )
    bridges: list[ObjectBridge | FunctionBridge] = []
    for name, metric in (metrics or {}).items():
        if isinstance(metric, type) or not (isinstance(metric, Metric) or callable(metric)):
            raise UsageError(
                f"expected the metric '{name}' to be a function, or an object with reset, update "
                f"and compute, got {metric!r}"
            )
        is_object = isinstance(metric, Metric)
        bridges.append((ObjectBridge if is_object else FunctionBridge)(name, metric))  # type: ignore[arg-type]
    return bridges
