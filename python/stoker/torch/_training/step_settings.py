"""The settings of a step, so that a rerun notices another label smoothing or loss weight.

A ready-made step states its own. Of the user's function, the fractional numbers count: those in its
code, and in the variables that it reads. Whole numbers there mostly count or time things.
"""

import dis
import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial, update_wrapper
from types import CodeType, FunctionType, ModuleType
from typing import Any

import torch

_MAX_DEPTH = 3


class ReadyStep:
    """A step of `stoker.torch.steps`, with the settings that a resumed run compares."""

    def __init__(self, step: Callable[..., dict[str, Any]], **settings: object) -> None:
        update_wrapper(self, step)  # Its signature tells whether it takes `carried`.
        self._step = step
        self.settings = settings

    def __call__(self, *arguments: Any, **keywords: Any) -> dict[str, Any]:
        return self._step(*arguments, **keywords)


def _with_inner(code: CodeType) -> Iterator[CodeType]:
    """With the code of the functions and comprehensions in it."""
    yield code
    for constant in code.co_consts:
        yield from _with_inner(constant) if isinstance(constant, CodeType) else ()


def _words_in(code: CodeType) -> list[Any]:
    return [word for one in _with_inner(code) for word in (*one.co_names, *one.co_consts)]


def _variables_of(function: FunctionType) -> dict[str, Any]:
    steps = [one for code in _with_inner(function.__code__) for one in dis.get_instructions(code)]
    names = [one.argval for one in steps if one.opname == "LOAD_GLOBAL"]
    variables = {name: function.__globals__.get(name) for name in names}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # It has no value yet.
            variables[name] = cell.cell_contents
    parameters = inspect.signature(function, follow_wrapped=False).parameters
    return variables | {name: one.default for name, one in parameters.items()}


class _Search:
    def __init__(self, owner: str, numbers: tuple[type[float], ...]) -> None:
        self._owner = owner
        self._numbers = numbers
        self.found: dict[str, str] = {}
        self._seen: set[int] = set()

    def through(self, functions: Iterable[Any]) -> dict[str, str]:
        for function in functions:
            self.function(function)
        return self.found

    def function(self, step: Any) -> None:
        if id(step) in self._seen:
            return
        self._seen.add(id(step))
        if isinstance(step, ReadyStep):
            self.found |= {f"{self._owner} {key}": repr(one) for key, one in step.settings.items()}
        elif isinstance(step, partial):
            given = {f"argument {at}": one for at, one in enumerate(step.args)} | step.keywords
            self.function(step.func)
            for name, value in given.items():
                self._value(name, value, step.func, [], 0)
        elif isinstance(step, FunctionType):
            self._code(step, {})
        elif isinstance(method := getattr(step, "__func__", None), FunctionType):
            self._code(method, {"self": step.__self__})
        elif isinstance(method := inspect.getattr_static(step, "__call__", None), FunctionType):
            self._code(method, {"self": step})

    def _code(self, function: FunctionType, more: dict[str, Any]) -> None:
        words = _words_in(function.__code__)
        numbers: list[Any] = sorted({word for word in words if isinstance(word, self._numbers)})
        self.found.setdefault(f"the set of numbers in {function.__qualname__}", str(numbers))
        for name, value in (_variables_of(function) | more).items():
            self._value(name, value, function, words, 0)

    def _value(self, name: str, value: Any, reader: Any, words: list[Any], depth: int) -> None:
        if isinstance(value, self._numbers):
            self.found[f"{self._owner} {name}"] = str(value)
        elif type(value) is int:  # So that going from 0 to 0.1 is noticed.
            self.found[f"{self._owner} {name}"] = "a whole number"
        elif isinstance(value, ReadyStep | partial):
            self.function(value)
        elif isinstance(value, FunctionType):
            if value.__globals__ is getattr(reader, "__globals__", None):  # Not a library's.
                self.function(value)
        elif depth < _MAX_DEPTH and not isinstance(value, type | ModuleType):
            for key, entry in _entries_of(value, words).items():
                self._value(f"{name}.{key}", entry, reader, words, depth + 1)


def _entries_of(value: Any, words: list[Any]) -> Mapping[str, Any]:
    """Of options, those that the code names; of a loss module, all."""
    entries = value if isinstance(value, dict) else getattr(value, "__dict__", {})
    if isinstance(value, torch.nn.Module) and next(value.parameters(), None) is None:
        return {key: one for key, one in entries.items() if not key.startswith("_")}
    return {word: entries[word] for word in words if isinstance(word, str) and word in entries}


def settings_of(steps: Iterable[Any], schedulers: Iterable[Any]) -> dict[str, str]:
    """In a LambdaLR's function whole numbers count too, since they are its lengths."""
    curves = [curve for one in schedulers for curve in getattr(one, "lr_lambdas", ())]
    of_curves = _Search("the scheduler's", (int, float)).through(curves)
    return of_curves | _Search("the step's", (float,)).through(steps)
