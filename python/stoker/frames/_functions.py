"""How a user's function is tied to columns, and called."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as arrow

from stoker._base.errors import UsageError
from stoker._base.values import Flattened, as_list, flatten_plainly, name_of_dtype
from stoker.frames._rows import UNKNOWN, Rows

Function = Callable[..., Mapping[str, Any]]
Inputs = str | Sequence[str] | Mapping[str, str]
Outputs = Mapping[str, Any]
Cell = tuple[str, list[int]]
_PAIR_ENDINGS = ("_1", "_2")
_OTHER_NAMES = {
    "str": "text",
    "string": "text",
    "binary": "bytes",
    "float": "float64",
    "int": "int64",
}


def as_mapping(inputs: Inputs | None) -> dict[str, str]:
    if isinstance(inputs, Mapping):
        return {name: str(column) for name, column in inputs.items()}
    return {name: name for name in as_list(inputs or [])}


def _parameters(function: Function) -> tuple[list[str], list[str] | None]:
    """Those that it needs, and all that it takes, or None for any."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        raise UsageError(f"expected a function with named arguments, got {function!r}") from None
    if any(one.kind is one.POSITIONAL_ONLY for one in parameters):
        raise UsageError(f"{function!r} must take its arguments by name; wrap it in a lambda")
    named = [one for one in parameters if one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD)]
    takes_any = any(one.kind is one.VAR_KEYWORD for one in parameters)
    needed = [one.name for one in named if one.default is one.empty]
    return needed, None if takes_any else [one.name for one in named]


def bind(function: Function, inputs: Inputs | None, *, in_pairs: bool = False) -> dict[str, str]:
    """The column for each argument. One with a default gets one only if `inputs` names it."""
    needed, taken = _parameters(function)
    if in_pairs:
        if odd := [name for name in needed if not name.endswith(_PAIR_ENDINGS)]:
            raise UsageError(
                f"the argument '{odd[0]}' must end in _1 or _2, as in lambda x_1, x_2: ..."
            )
        needed = [name[:-2] for name in needed]
    bound = {name: name for name in needed} | as_mapping(inputs)
    for name in bound:
        for argument in [name + end for end in _PAIR_ENDINGS] if in_pairs else [name]:
            if taken is not None and argument not in taken:
                raise UsageError(f"the function has no argument '{argument}'; it has {taken}")
    return bound


def extents_of(shape: Sequence[int | None]) -> list[int]:
    return [UNKNOWN if extent is None else int(extent) for extent in shape]


def _cell_of(name: str, declared: Any) -> Cell:
    dtype, shape = declared if isinstance(declared, tuple | list) else (declared, ())
    if not isinstance(dtype, arrow.DataType):
        return _OTHER_NAMES.get(name_of_dtype(dtype), name_of_dtype(dtype)), extents_of(shape)
    ((_, cell, _),) = Rows(arrow.schema({name: dtype})).native().columns()
    if cell is None:
        raise UsageError(f"expected the output '{name}' to be numbers, text or bytes, got {dtype}")
    return cell[0], extents_of(shape) + cell[1]


def cells_of(outputs: Outputs | None) -> dict[str, Cell]:
    """Each is a type of Python, NumPy, torch or Arrow, or that and a cell's shape."""
    return {name: _cell_of(name, declared) for name, declared in (outputs or {}).items()}


def as_outputs(result: object, *, of_batches: bool) -> Flattened:
    if not isinstance(result, Mapping):
        rows = ", with one row for each input row" if of_batches else ""
        raise UsageError(
            f"expected the function to return a dict that names its outputs{rows}, got "
            f"{type(result).__name__}"
        )
    return flatten_plainly(result, of_batches=of_batches)


def read_only(value: Any) -> Any:
    """An array may be the frame's own memory, which Arrow promises never changes."""
    if isinstance(value, np.ndarray):
        value.flags.writeable = False
    return value


@dataclass(frozen=True)
class Call:
    """What the core calls with one block or row, or with a pair of rows."""

    function: Function
    gives_rows: bool
    takes_tensors: bool

    def __call__(self, *arguments: dict[str, Any]) -> Flattened:
        prepare = read_only
        if self.takes_tensors:
            from stoker.frames._torch import own_tensor

            prepare = own_tensor
        endings = _PAIR_ENDINGS if len(arguments) == 2 else ("",)
        keywords = {
            name + ending: prepare(value)
            for fields, ending in zip(arguments, endings, strict=True)
            for name, value in fields.items()
        }
        return as_outputs(self.function(**keywords), of_batches=self.gives_rows)
