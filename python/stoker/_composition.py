"""Operations that hold others, which may be Python functions."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

from stoker import _core
from stoker._functions import name_of

Function = Callable[..., Mapping[str, Any]]
Step: TypeAlias = "_core.Operation | Composition | Function"
Steps: TypeAlias = "Step | Sequence[Step]"
Parts = list[list[_core.Operation]]


class Composition:
    """Each of its parts is anything that `DataFlow.map` takes, or a list of such."""

    def __init__(self, parts: Sequence[Steps], make: Callable[[Parts], _core.Operation]) -> None:
        self._parts = [list(part) if isinstance(part, Sequence) else [part] for part in parts]
        self._make = make
        make([[] for _ in parts])  # Checks the parameters.

    def __repr__(self) -> str:
        parts = (
            ", ".join(name_of(one) if callable(one) else repr(one) for one in part)
            for part in self._parts
        )
        return f"{type(self).__name__}({', '.join(f'[{part}]' for part in parts)})"


def to_native(step: Step, wrap: Callable[[Function], _core.Operation]) -> _core.Operation:
    """`wrap` makes an operation of a function."""
    if isinstance(step, Composition):
        return step._make([[to_native(one, wrap) for one in part] for part in step._parts])
    return step if isinstance(step, _core.Operation) else wrap(step)


class RandomApply(Composition):
    """Applies the steps with probability `p`."""

    def __init__(self, steps: Steps, p: float = 0.5) -> None:
        super().__init__([steps], lambda parts: _core.random_apply(parts, p))


class OneOf(Composition):
    """Applies one of the choices, which are equally likely unless they have weights."""

    def __init__(self, choices: Sequence[Steps], weights: Sequence[float] = ()) -> None:
        super().__init__(choices, lambda parts: _core.one_of(parts, list(weights)))


class RandomOrder(Composition):
    """Applies all, in random order."""

    def __init__(self, parts: Sequence[Steps]) -> None:
        super().__init__(parts, _core.random_order)


class Only(Composition):
    """Applies the steps to these fields alone, as to one image of a pair."""

    def __init__(self, fields: str | Sequence[str], steps: Steps) -> None:
        names = [fields] if isinstance(fields, str) else list(fields)
        super().__init__([steps], lambda parts: _core.only(parts, names))


class Views(Composition):
    """Makes independent views of a sample, from steps by name.

    Each has its own images, masks, boxes with their labels, and points, as in "left.image". Other
    fields stay as they are.
    """

    def __init__(self, views: Mapping[str, Steps]) -> None:
        names = list(views)
        super().__init__(list(views.values()), lambda parts: _core.views(parts, names))
