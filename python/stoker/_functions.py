"""The user's functions, in the form that the core calls here and in worker processes."""

import functools
import inspect
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from stoker import _core
from stoker._errors import UsageError
from stoker._randomness import Loan, warn_of_global_draws
from stoker._values import Flattened, Schema, is_instance

Launch = tuple[list[str], list[str], int, int]
"""A worker's command and environment, the descriptor of a file with the tasks, and its hash."""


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


class Call(NamedTuple):
    samples: list[dict[str, Any]]
    object_names: list[str]
    """The fields of the first sample that are of the kind "object"."""
    item: int
    epoch: int
    seed: int


class Task(ABC):
    name: str
    takes_rng = False

    def start(self) -> None:  # noqa: B027
        """Called in the main process, before each epoch."""

    @abstractmethod
    def __call__(self, call: Call) -> Flattened: ...


class UserFunction(Task):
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

    def __call__(self, call: Call) -> Flattened:
        argument = call.samples if self.collates else call.samples[0]
        objects = {name: call.samples[0][name] for name in call.object_names}
        if self.rng_by_name:
            result = self.function(argument, rng=generator_from(call.seed))
        elif self.takes_rng:
            result = self.function(argument, generator_from(call.seed))
        else:
            result = self.function(argument)
        if not isinstance(result, Mapping):
            raise UsageError(f"{self.name} must return a dict, not {type(result).__name__}")
        return self.schema.flatten(result, objects)


class Predicate(Task):
    """Calls `function(sample)` for a yes or no."""

    def __init__(self, function: Callable[[dict[str, Any]], object]) -> None:
        if not callable(function):
            raise UsageError(f"filter needs a function, not {function!r}")
        self.function = function
        self.name = name_of(function)

    def __call__(self, call: Call) -> Flattened:
        verdict = self.function(call.samples[0])
        if verdict is None or isinstance(verdict, Mapping):
            raise UsageError(f"{self.name} must return True or False, not {type(verdict).__name__}")
        return {"keep": bool(verdict)}, {}


class Functions:
    """Tasks that run in one place. The core refers to this weakly, so its flows must keep it."""

    sigterm_is_handled = False
    """While it is, workers sit out that signal, which job schedulers send to every process."""

    def __init__(self, *, threads: int = 0, processes: int = 0, is_watched: bool = True) -> None:
        """Without threads or processes, tasks run on the consumer's thread. On threads, those that
        are watched get a warning if they use a global generator."""
        if threads and processes:
            raise UsageError("give either threads or processes, not both")
        if isinstance(threads, bool):
            raise UsageError(f"threads must be a number, such as 8, not {threads}")
        self.tasks: list[Task] = []
        self.runner = _core.Runner(self, threads, processes)
        self._is_watched = is_watched
        self._first_calls: list[threading.Lock] = []

    def add(self, task: Task) -> _core.Function:
        self.tasks.append(task)
        self._first_calls.append(threading.Lock())
        return _core.Function(self.runner, len(self.tasks) - 1, task.name, task.takes_rng)

    def start(self) -> None:
        for task in self.tasks:
            task.start()

    def __call__(self, number: int, loan: Loan | None, global_seed: int, *call: Any) -> Flattened:
        task = self.tasks[number]
        if loan is not None:
            loan.seed(global_seed)
        # The first call alone, because looking at the generators takes time.
        elif self._is_watched and self._first_calls[number].acquire(blocking=False):
            with warn_of_global_draws(task.name):
                return task(Call(*call))
        return task(Call(*call))

    def launch(self, known_hash: int | None) -> Launch | None:
        """None if the workers have the tasks as they are now."""
        from stoker._launch import prepare

        self.start()
        return prepare(self.tasks, known_hash, Functions.sigterm_is_handled)
