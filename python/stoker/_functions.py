"""The user's functions, in the form that the core calls on its threads and in worker processes."""

import functools
import inspect
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Protocol

import numpy as np

from stoker import _core
from stoker._errors import UsageError
from stoker._randomness import warn_of_global_draws
from stoker._values import Flattened, Schema, is_instance

Samples = list[dict[str, Any]]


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


def generator_from(seed: int) -> np.random.Generator:
    return np.random.Generator(np.random.PCG64(seed))


class Task(Protocol):
    name: str
    takes_rng: bool

    def __call__(self, samples: Samples, index: int, seed: int) -> Flattened: ...


class UserFunction:
    """Calls `function(sample)`, or for a collator `function(samples)`, perhaps with `rng`."""

    def __init__(self, function: Callable[..., Any], schema: Schema, *, collates: bool) -> None:
        if not callable(function) or isinstance(function, type):
            raise UsageError(f"expected a function or an operation, not {function!r}")
        if is_instance(function, "torchvision.transforms.v2", "Transform"):
            raise UsageError(
                "a torchvision transform would pass over a sample's NumPy arrays; call it in a "
                "function, on PIL.Image.fromarray(sample['image'])"
            )
        self.function = function
        self.schema = schema
        self.collates = collates
        self.name = name_of(function)
        needed, named = parameters_of(function, ["rng"])
        self.rng_by_name = bool(named)
        self.takes_rng = self.rng_by_name or needed == 2
        if needed + self.rng_by_name > 2:
            raise UsageError(f"{self.name} must take a sample, and at most a generator after it")

    def __call__(self, samples: Samples, index: int, seed: int) -> Flattened:
        argument = samples if self.collates else samples[0]
        if self.rng_by_name:
            result = self.function(argument, rng=generator_from(seed))
        elif self.takes_rng:
            result = self.function(argument, generator_from(seed))
        else:
            result = self.function(argument)
        if not isinstance(result, Mapping):
            raise UsageError(f"{self.name} must return a dict, not {type(result).__name__}")
        return self.schema.flatten(result)


class Predicate:
    """Calls `function(sample)` for a yes or no."""

    takes_rng = False

    def __init__(self, function: Callable[[dict[str, Any]], object]) -> None:
        if not callable(function):
            raise UsageError(f"filter needs a function, not {function!r}")
        self.function = function
        self.name = name_of(function)

    def __call__(self, samples: Samples, index: int, seed: int) -> Flattened:
        verdict = self.function(samples[0])
        if verdict is None or isinstance(verdict, Mapping):
            raise UsageError(f"{self.name} must return True or False, not {type(verdict).__name__}")
        return {"keep": bool(verdict)}, {}


class Functions:
    """Tasks that run in one place. The core refers to this weakly, so its flows must keep it."""

    sigterm_is_handled = False
    """While it is, new workers sit out that signal, which job schedulers send to every process."""

    def __init__(self, processes: int) -> None:
        self.tasks: list[Task] = []
        self.runner = _core.Runner(self, processes)
        self._first_calls: list[threading.Lock] = []

    def add(self, task: Task) -> _core.Function:
        self.tasks.append(task)
        self._first_calls.append(threading.Lock())
        return _core.Function(self.runner, len(self.tasks) - 1, task.name, task.takes_rng)

    def __call__(
        self, number: int, samples: Samples, index: int, seed: int, global_seed: int
    ) -> Flattened:
        with self._watch(number):
            return self.tasks[number](samples, index, seed)

    def _watch(self, number: int) -> AbstractContextManager[None]:
        """Watches the first call alone, because looking at the generators takes time."""
        if not self._first_calls[number].acquire(blocking=False):
            return nullcontext()
        task = self.tasks[number]
        advice = "pass processes=N, which seeds it for each sample"
        if isinstance(task, UserFunction):
            advice = f"take a second argument, rng, and draw from that, or {advice}"
        return warn_of_global_draws(task.name, advice)

    def launch(self) -> tuple[list[str], list[str], int]:
        """A worker's command and environment, and the descriptor of a file with the tasks."""
        from stoker._launch import prepare

        return prepare(self.tasks, Functions.sigterm_is_handled)
