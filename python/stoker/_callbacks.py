"""Everything in a run beyond the step itself."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, SupportsFloat, final

from stoker import _core
from stoker._errors import UsageError
from stoker._flow import DataFlow, as_flow
from stoker._learner import Learner

_HOOKS = ("before_run", "before_epoch", "before_step", "after_step", "after_epoch", "after_run")


class Run:
    """What a callback can see and do, while one of its hooks is being called."""

    def __init__(self, learner: Learner, flow: DataFlow, folder: Path | None) -> None:
        self.learner = learner
        self.flow = flow
        self.folder = folder
        self._handle = _core.RunHandle()

    @property
    def progress(self) -> _core.Progress:
        """How far the run is."""
        return self._handle.progress()

    @property
    def outputs(self) -> dict[str, float]:
        """The outputs of the last step. On a GPU, reading them waits for it."""
        return self._handle.outputs()

    @property
    def history(self) -> _core.History:
        """A copy of all that was logged before this step."""
        return self._handle.history()

    @property
    def logged(self) -> dict[str, float]:
        """What the record of this step, or in `after_epoch` of this epoch, holds so far."""
        return self._handle.logged()

    def log(self, name: str, value: SupportsFloat) -> None:
        """Adds a value to that record."""
        self._handle.log(name, float(value))

    def announce(self, message: str) -> None:
        """Writes a line to the run's log, and unless the Trainer is quiet to standard error."""
        self._handle.announce(message)

    def request_checkpoint(self) -> None:
        """Saves once every callback has seen this step, and the epoch's end if it is one."""
        self._handle.request_checkpoint()

    def request_stop(self) -> None:
        """Saves and returns from `fit` at that same point."""
        self._handle.request_stop()

    def __repr__(self) -> str:
        return f"<Run in {self.folder or 'no folder'}>"


class Callback:
    """The base of your own callbacks. The Trainer calls:

        before_run
        for each epoch:
            before_epoch
            for each batch: before_step, (the step), after_step
            after_epoch
        after_run

    A resumed run calls `load_state`, then `before_run`, and goes on from where it was saved.
    """

    def name(self) -> str:
        """Checkpoints file the state under this name, numbered if several callbacks share it."""
        return type(self).__name__

    def settings(self) -> str:
        """The options that change the run's results. A resumed run compares them."""
        return ""

    def measures(self) -> bool:
        """Whether it logs values that others act on. Such callbacks run first."""
        return False

    def before_run(self, run: Run) -> None: ...

    def before_epoch(self, run: Run) -> None: ...

    def before_step(self, run: Run) -> None: ...

    def after_step(self, run: Run) -> None: ...

    def after_epoch(self, run: Run) -> None: ...

    def after_run(self, run: Run) -> None: ...

    def state(self) -> Any:
        """What a checkpoint must keep for it: None, or anything that JSON can hold."""
        return None

    def load_state(self, state: Any) -> None:
        """Sets what `state` gave."""
        raise UsageError(f"{self.name()} has a state, so it must define load_state")

    def __repr__(self) -> str:
        return f"{self.name()}({self.settings()})"


class CallbackBridge:
    """A Callback as the core calls it. That refers to this weakly, so the Trainer must keep it."""

    def __init__(self, callback: Callback, run: Run) -> None:
        self.callback = callback
        self.run = run
        hooks = [hook for hook in _HOOKS if _is_overridden(callback, hook)]
        self.native = _core.PythonCallback(self, run._handle, hooks)

    def name(self) -> str:
        return self.callback.name()

    def settings(self) -> str:
        self.state()  # If that cannot be saved, it shows now and not at the first checkpoint.
        return self.callback.settings()

    def measures(self) -> bool:
        return bool(self.callback.measures())

    def call_hook(self, hook: str) -> None:
        getattr(self.callback, hook)(self.run)

    def state(self) -> str:
        state = self.callback.state()
        try:
            return "" if state is None else json.dumps(state, default=_as_plain)
        except TypeError as error:
            raise UsageError(f"the state of {self.name()} cannot be saved: {error}") from None

    def load_state(self, state: str) -> None:
        self.callback.load_state(json.loads(state))


def _is_overridden(callback: Callback, hook: str) -> bool:
    return getattr(getattr(callback, hook), "__func__", None) is not getattr(Callback, hook)


def _as_plain(value: Any) -> Any:
    """Lets NumPy's and torch's numbers pass."""
    if not hasattr(value, "tolist"):
        raise TypeError(f"JSON cannot hold a {type(value).__name__}")
    return value.tolist()


class BuiltinCallback:
    """A callback that runs in the core."""

    def __init__(self, native: _core.Callback, **options: object) -> None:
        if type(self).__module__ != __name__:
            raise UsageError("built-in callbacks cannot be subclassed; derive from stoker.Callback")
        self._native = native
        self._options = options  # This also keeps what the native one refers to weakly.

    def __repr__(self) -> str:
        options = ", ".join(f"{name}={value!r}" for name, value in self._options.items())
        return f"{type(self).__name__}({options})"


@final
class Validate(BuiltinCallback):
    """After each epoch, logs the mean of each output over a flow or DataLoader as "val/NAME".

    Its classes are matched to the training flow's by name. A new run first loads it once, to find
    bad samples early.
    """

    def __init__(self, flow: Any, *, prefix: str = "val") -> None:
        flow = as_flow(flow)
        super().__init__(_core.Validate(flow._native, prefix), flow=flow, prefix=prefix)


@final
class KeepBest(BuiltinCallback):
    """Saves the weights after each epoch in which a logged value is the best so far.

    `mode` may be left out for a loss. `best_weights(run_dir)` names the file.
    """

    def __init__(self, metric: str, *, mode: Literal["min", "max"] | None = None) -> None:
        super().__init__(_core.KeepBest(metric, mode), metric=metric, mode=mode)


@final
class Schedule(BuiltinCallback):
    """Sets a hyper-parameter before each step, from a curve or a function of the Progress.

    That gives the first parameter group's value, and the others keep their ratios to it.
    """

    def __init__(
        self, hyperparameter: str, curve: _core.Curve | Callable[[_core.Progress], SupportsFloat]
    ) -> None:
        if not callable(curve):
            raise UsageError(f"Schedule needs a curve or a function, not {curve!r}")
        self._curve = curve if isinstance(curve, _core.Curve) else lambda at: float(curve(at))
        native = _core.Schedule(hyperparameter, self._curve)
        super().__init__(native, hyperparameter=hyperparameter, curve=curve)


@final
class Checkpoint(BuiltinCallback):
    """Saves whenever one of the intervals is due, and keeps the newest `keep`. 0 turns one off.

    A Trainer with a run folder adds one with these defaults if it is given none.
    """

    def __init__(
        self,
        *,
        every_steps: int = 0,
        every_epochs: int = 1,
        every_minutes: float = 10,
        keep: int = 2,
    ) -> None:
        super().__init__(
            _core.Checkpoint(every_steps, every_epochs, every_minutes, keep),
            every_steps=every_steps,
            every_epochs=every_epochs,
            every_minutes=every_minutes,
            keep=keep,
        )
