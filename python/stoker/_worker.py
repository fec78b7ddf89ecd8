"""The program that a worker process runs."""

import importlib.util
import os
import signal
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from stoker import _core
from stoker._errors import describe, serialize
from stoker._functions import Samples, Task
from stoker._launch import read_setup
from stoker._randomness import seed_globals
from stoker._values import Flattened


class SeededTasks:
    """Seeds the global generators before each call."""

    def __init__(self, setup: int) -> None:
        self.global_seed = 0
        self.tasks: Sequence[Task] = ()
        self.failure: BaseException | None = None
        try:
            self.tasks = read_setup(setup)
        except BaseException as error:
            self.failure = error
        if "torch" not in sys.modules:
            sys.meta_path.insert(0, self)

    def __call__(
        self, number: int, samples: Samples, index: int, seed: int, global_seed: int
    ) -> Flattened:
        if self.failure is not None:
            raise RuntimeError(f"the worker cannot start: {self.failure!r}") from self.failure
        self.global_seed = global_seed
        seed_globals(global_seed)
        return self.tasks[number](samples, index, seed)

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        """An import hook, which seeds torch if a function imports it in the middle of a call."""
        if name != "torch":
            return None
        sys.meta_path.remove(self)
        spec = importlib.util.find_spec(name)
        sys.meta_path.insert(0, self)
        if spec is not None:
            loader: Any = spec.loader
            execute = loader.exec_module

            def execute_and_seed(module: ModuleType) -> None:
                execute(module)
                module.default_generator.manual_seed(self.global_seed)

            loader.exec_module = execute_and_seed
        return spec


def main() -> None:
    # These are for the main process. Unlike SIG_IGN, a handler is not passed on to subprocesses.
    for name in sys.argv.pop(1).split(","):
        signal.signal(signal.Signals[name], lambda *_: None)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
    setup, *channels = map(int, sys.argv[1:])
    server = _core.Server(channels)
    tasks = SeededTasks(setup)
    while True:
        try:
            if not server.answer(tasks):
                os._exit(0)  # Finalizing torch would take longer than the parent waits.
        except BaseException as error:
            server.fail(*describe(error), serialize(error))
