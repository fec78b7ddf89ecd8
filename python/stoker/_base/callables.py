"""The name and the parameters of a user's function."""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any


def name_of(function: object) -> str:
    """A name that is the same in every run, which a repr with an address is not."""
    if not isinstance(function, functools.partial):
        return str(getattr(function, "__name__", type(function).__name__))
    given = [("", one) for one in function.args]
    given += [(f"{name}=", one) for name, one in function.keywords.items()]
    # Numbers alone: a string may be a path, which differs from one machine to the next.
    numbers = [f"{name}{one}" for name, one in given if isinstance(one, int | float)]
    return name_of(function.func) + (f"({', '.join(numbers)})" if numbers else "")


def parameters_of(function: Callable[..., Any], names: Sequence[str]) -> tuple[int, list[str]]:
    """How many positional arguments it needs besides those of these names, and which it has."""
    try:
        parameters = inspect.signature(function).parameters
    except ValueError:  # Some built-in functions do not tell.
        return 0, []
    needed = sum(
        name not in names and one.default is one.empty and one.kind <= one.POSITIONAL_OR_KEYWORD
        for name, one in parameters.items()
    )
    return needed, [name for name in names if name in parameters]
