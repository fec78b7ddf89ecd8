"""Operations that hold others, which may be Python functions."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

from stoker import _core
from stoker._base.callables import name_of
from stoker._base.values import Schema, as_list
from stoker._workers.functions import Functions
from stoker._workers.tasks import UserFunction

Function = Callable[..., Mapping[str, Any]]
Mappable: TypeAlias = "_core.Operation | Composition | Function"
OperationList: TypeAlias = "Mappable | Sequence[Mappable]"
Parts = list[list[_core.Operation]]


class Composition:
    """Each of its parts is anything that `DataFlow.map` takes, or a list of such."""

    def __init__(
        self, parts: Sequence[OperationList], make: Callable[[Parts], _core.Operation]
    ) -> None:
        self._parts = [list(part) if isinstance(part, Sequence) else [part] for part in parts]
        self._make = make
        make([[] for _ in parts])  # Checks the parameters.

    def __repr__(self) -> str:
        parts = (
            ", ".join(name_of(one) if callable(one) else repr(one) for one in part)
            for part in self._parts
        )
        return f"{type(self).__name__}({', '.join(f'[{part}]' for part in parts)})"


def to_natives(
    operations: Sequence[Mappable], functions: Functions, schema: Schema, earlier: int = 0
) -> list[_core.Operation]:
    """Python functions are added to `functions`, and numbered after the flow's `earlier` ones."""

    def convert(operation: Mappable) -> _core.Operation:
        if isinstance(operation, _core.Operation):
            return operation
        if isinstance(operation, Composition):
            return operation._make([list(map(convert, part)) for part in operation._parts])
        added = functions.add(UserFunction(operation, schema, collates=False))
        return added.operation(earlier + len(functions.tasks))

    return list(map(convert, operations))


class RandomApply(Composition):
    """Applies operations to a random share of the samples.

    Args:
        operations: Anything that `DataFlow.map` takes, or a list of such.
        p: The probability.

    Example:
        >>> augmented = flow.map(image.RandomApply(image.GaussianBlur(5), p=0.2))
    """

    def __init__(self, operations: OperationList, p: float = 0.5) -> None:
        super().__init__([operations], lambda parts: _core.random_apply(parts, p))


class OneOf(Composition):
    """Applies one of several operations, chosen at random.

    Args:
        choices: Each is anything that `DataFlow.map` takes, or a list of such.
        weights: Their relative probabilities. By default equal.

    Example:
        >>> augmented = flow.map(image.OneOf([image.GaussianBlur(5), image.JpegNoise()], [3, 1]))
    """

    def __init__(self, choices: Sequence[OperationList], weights: Sequence[float] = ()) -> None:
        super().__init__(choices, lambda parts: _core.one_of(parts, list(weights)))


class RandomOrder(Composition):
    """Applies all operations, in random order.

    Args:
        operations: Each is anything that `DataFlow.map` takes, or a list of such.

    Example:
        >>> augmented = flow.map(image.RandomOrder([image.GaussianBlur(5), image.JpegNoise()]))
    """

    def __init__(self, operations: Sequence[OperationList]) -> None:
        super().__init__(operations, _core.random_order)


class Only(Composition):
    """Applies operations to some fields alone, as to one image of a pair.

    Args:
        fields: Their names.
        operations: Anything that `DataFlow.map` takes, or a list of such.

    Example:
        >>> noisy = flow.map(image.Only("image", image.GaussianNoise()))
    """

    def __init__(self, fields: str | Sequence[str], operations: OperationList) -> None:
        names = as_list(fields)
        super().__init__([operations], lambda parts: _core.only(parts, names))


class Views(Composition):
    """Makes independently augmented views of a sample, as for contrastive learning.

    Each has its own images, masks, boxes with their labels, and points, as in "left.image". Other
    fields stay as they are.

    Args:
        views: The operations of each view, by its name.

    Example:
        >>> crop = image.RandomResizedCrop(96)
        >>> pairs = flow.map(image.Views({"left": crop, "right": crop}))
    """

    def __init__(self, views: Mapping[str, OperationList]) -> None:
        names = list(views)
        super().__init__(list(views.values()), lambda parts: _core.views(parts, names))
