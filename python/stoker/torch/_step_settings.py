"""The settings of a step, so that a rerun notices another label smoothing or loss weight.

A ready-made step states its own. Of the user's function, the fractional numbers count: those in its
code, and in the variables that it reads. Whole numbers there mostly count or time things.
"""

import inspect
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from types import CodeType, FunctionType, ModuleType
from typing import Any

import torch

_MAX_DEPTH = 3


def _words_in(code: CodeType) -> Iterator[Any]:
    """Its names and constants, with those of the functions and comprehensions in it."""
    for word in (*code.co_names, *code.co_consts):
        yield from _words_in(word) if isinstance(word, CodeType) else (word,)


def _variables_of(function: FunctionType, words: list[Any]) -> dict[str, Any]:
    known = function.__globals__
    variables = {word: known[word] for word in words if isinstance(word, str) and word in known}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # It has no value yet.
            variables[name] = cell.cell_contents
    parameters = inspect.signature(function, follow_wrapped=False).parameters
    return variables | {name: one.default for name, one in parameters.items()}


class _Search:
    def __init__(self) -> None:
        self.found: dict[str, str] = {}
        self._seen: set[int] = set()

    def function(self, step: Any) -> None:
        if id(step) in self._seen:
            return
        self._seen.add(id(step))
        if isinstance(stated := getattr(step, "stoker_settings", None), dict):
            self.found |= {f"the step's {name}": repr(value) for name, value in stated.items()}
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
        words = list(_words_in(function.__code__))
        numbers = sorted({word for word in words if isinstance(word, float)})
        self.found.setdefault(f"the set of fractions in {function.__qualname__}", str(numbers))
        for name, value in (_variables_of(function, words) | more).items():
            self._value(name, value, function, words, 0)

    def _value(self, name: str, value: Any, reader: Any, words: list[Any], depth: int) -> None:
        if isinstance(value, float):
            self.found[f"the step's {name}"] = repr(float(value))
        elif type(value) is int:  # So that going from 0 to 0.1 is noticed.
            self.found[f"the step's {name}"] = "a whole number"
        elif isinstance(value, FunctionType | partial):
            is_foreign = getattr(value, "__globals__", None) is not getattr(
                reader, "__globals__", 0
            )
            if not is_foreign or isinstance(value, partial) or hasattr(value, "stoker_settings"):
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


def settings_of(*steps: Any) -> dict[str, str]:
    search = _Search()
    for step in steps:
        search.function(step)
    return search.found
