"""A step's outputs, other than plain means over the batch's samples."""

from collections.abc import Mapping
from typing import Any, ClassVar, Protocol, SupportsFloat, final

import numpy as np

from stoker._base import nested
from stoker._base.errors import UsageError
from stoker._base.values import NumpyArray, bfloat16, to_array


def widened(array: NumpyArray) -> NumpyArray:
    """Floats of 16 bits become float32."""
    if array.dtype == bfloat16:
        return (array.view(np.uint16).astype(np.uint32) << 16).view(np.float32)
    return array.astype(np.float32) if array.dtype == np.float16 else array


class Arrival(Protocol):
    """The end of a copy from a device, such as a CUDA event."""

    def query(self) -> bool: ...

    def synchronize(self) -> None: ...


class Output:
    """What the core reads. A Learner may set `arrival`, so that it is not read too early."""

    reduction: ClassVar[int]  # The number of the core's Reduction.

    def __init__(self, value: Any, weight: Any = None) -> None:
        self.value = value
        self.weight = weight
        self.arrival: Arrival | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(np.shape(self.value))

    def is_ready(self) -> bool:
        return self.arrival is None or self.arrival.query()

    def _wait(self) -> None:
        if self.arrival is not None:
            self.arrival.synchronize()

    def fetch(self) -> NumpyArray:
        self._wait()
        return widened(to_array(self.value) if self.shape else np.asarray(float(self.value)))

    def count(self) -> float:
        self._wait()
        return float(self.weight)

    def __repr__(self) -> str:
        weight = "" if self.weight is None else f", {self.weight!r}"
        return f"{type(self).__name__}({self.value!r}{weight})"


@final
class Mean(Output):
    """A step's scalar output that is a mean over other things than the batch's samples.

    Args:
        value: The mean, such as a loss per token.
        weight: How many things it is over. Metrics and gradient accumulation are weighted by it.

    Example:
        >>> losses = torch.rand(37)  # Of the tokens that are not padding.
        >>> outputs = {"loss": stoker.Mean(losses.mean(), len(losses))}
    """

    reduction = 0

    def __init__(self, value: Any, weight: Any) -> None:
        super().__init__(value, weight)

    @property
    def shape(self) -> tuple[int, ...]:
        return ()


@final
class Sum(Output):
    """A step's output that is added up over the batches.

    Args:
        value: A scalar, or an array. Only validation uses arrays.

    Example:
        >>> outputs = {"errors": stoker.Sum(3), "confusion": stoker.Sum(np.eye(2))}
    """

    reduction = 1

    def __init__(self, value: Any) -> None:
        super().__init__(value)


@final
class Raw(Output):
    """A step's output that is not logged, for callbacks and for validation's `metrics`.

    Args:
        value: An array or a tensor, or lists and dicts of them and of strings and numbers.

    Example:
        >>> outputs = {"preds": stoker.Raw(torch.rand(4)), "target": stoker.Raw([0, 1, 1, 0])}
    """

    reduction = 2

    def __init__(self, value: Any) -> None:
        super().__init__(value)

    def _is_nested(self) -> bool:
        if isinstance(self.value, list | tuple):
            return not all(isinstance(one, int | float) for one in self.value)
        return isinstance(self.value, Mapping | str)

    @property
    def shape(self) -> tuple[int, ...]:
        return (0,) if self._is_nested() else super().shape

    def fetch(self) -> NumpyArray:
        try:
            return nested.pack(self.value) if self._is_nested() else super().fetch()
        except TypeError as error:
            raise UsageError(f"a Raw output cannot be read: {error}") from None


Outputs = Mapping[str, SupportsFloat | Output]
