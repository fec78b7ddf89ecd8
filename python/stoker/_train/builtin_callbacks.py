"""The callbacks that come with Stoker."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, final

from stoker import _core
from stoker._base.errors import UsageError
from stoker._base.values import PathLike
from stoker._data.as_flow import as_flow
from stoker._train.callbacks import BuiltinCallback, Callback, Run, Trigger
from stoker._train.curves import CurveLike, as_curve
from stoker._train.metrics import Finish, NamedMetrics, bridges_to, checked_finish

Mode = Literal["min", "max"]


def _native_mode(mode: Mode | None) -> _core.Mode | None:
    if mode not in (None, "min", "max"):
        raise UsageError(f"expected mode to be 'min' or 'max', got {mode!r}")
    return None if mode is None else _core.Mode[mode]


@final
class Validate(BuiltinCallback):
    """Logs what `evaluate` gives for a flow or DataLoader as "val/NAME", and the confusion matrix.

    It does so after each epoch unless an interval is given, and at the run's finish. The flow's
    classes are matched to the training flow's by name. A new run first loads it once, to find bad
    samples early. `finish` and `metrics` are as for `evaluate`.
    """

    def __init__(
        self,
        flow: Any,
        *,
        prefix: str = "val",
        every_steps: int = 0,
        every_epochs: int | None = None,
        every_minutes: float = 0,
        finish: Finish | None = None,
        metrics: NamedMetrics | None = None,
    ) -> None:
        flow, self._finish = as_flow(flow), checked_finish(finish)
        self._metrics = bridges_to(metrics)
        intervals = _core.Intervals(every_steps, every_epochs, every_minutes)
        native = _core.Validate(flow._native, prefix, intervals, self._finish, self._metrics)
        super().__init__(native, flow=flow, prefix=prefix)


@final
class KeepBest(BuiltinCallback):
    """Whenever a logged value is the best so far, saves the weights and keeps a checkpoint.

    `mode` may be left out for a loss. `best_weights(run_dir)` names the file.
    """

    def __init__(self, metric: str, *, mode: Mode | None = None) -> None:
        super().__init__(_core.KeepBest(metric, _native_mode(mode)), metric=metric, mode=mode)


@final
class EarlyStop(BuiltinCallback):
    """Finishes the run once a value has been logged `patience` times in a row without being better.

    A gain of `min_change` or less does not count.
    """

    def __init__(
        self, metric: str, *, mode: Mode | None = None, patience: int = 3, min_change: float = 0
    ) -> None:
        native = _core.EarlyStop(metric, _native_mode(mode), patience, min_change)
        super().__init__(native, metric=metric, mode=mode, patience=patience)


@final
class Ema(BuiltinCallback):
    """Keeps an exponential moving average of the parameters and of norm layers' statistics.

    Validate and KeepBest then see the average, and `averaged_weights(run_dir)` names the newest.
    `warmup` lets the decay grow as (1 + n) / (10 + n), so the first weights are soon forgotten.
    """

    def __init__(self, decay: float = 0.999, *, every_steps: int = 1, warmup: bool = True) -> None:
        super().__init__(_core.Ema(decay, every_steps, warmup), decay=decay)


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


@final
class Inspect(BuiltinCallback):
    """Shows each layer's weights, gradients and activations in the report, and logs histograms.

    It does so after each epoch unless an interval is given, and at the run's finish. The
    activations are those of a training step's own forward pass.
    """

    def __init__(
        self, *, every_steps: int = 0, every_epochs: int | None = None, every_minutes: float = 0
    ) -> None:
        super().__init__(_core.Inspect(_core.Intervals(every_steps, every_epochs, every_minutes)))


@final
class Periodic(Callback):
    """Calls `action(run)` after each epoch unless an interval is given, and at the run's finish.

    It counts as measuring, so other callbacks can act on what it logs.
    """

    def __init__(
        self,
        action: Callable[[Run], object],
        *,
        every_steps: int = 0,
        every_epochs: int | None = None,
        every_minutes: float = 0,
    ) -> None:
        self._action = action
        self._trigger = Trigger(
            every_steps=every_steps, every_epochs=every_epochs, every_minutes=every_minutes
        )

    def measures(self) -> bool:
        return True

    def before_run(self, run: Run) -> None:
        self._trigger.before_run(run.progress)

    def after_step(self, run: Run) -> None:
        if self._trigger.after_step(run.progress):
            self._action(run)

    def after_epoch(self, run: Run) -> None:
        if self._trigger.after_epoch(run.progress):
            self._action(run)


@dataclass(frozen=True)
class Plateau:
    """Scales a Schedule by `factor`, each time that a logged value has stopped getting better.

    That is once it has been logged `patience` times in a row without a gain above `min_change`. The
    scaling does not take the value past `limit`.
    """

    metric: str
    mode: Mode | None = field(default=None, kw_only=True)
    factor: float = field(default=0.1, kw_only=True)
    patience: int = field(default=3, kw_only=True)
    min_change: float = field(default=0, kw_only=True)
    limit: float | None = field(default=None, kw_only=True)

    def _native(self) -> _core.Plateau:
        mode = _native_mode(self.mode)
        return _core.Plateau(
            self.metric, mode, self.factor, self.patience, self.min_change, self.limit
        )


@final
class Schedule(BuiltinCallback):
    """Sets one of the run's values before each step, or "batch_size" before each epoch.

    `name` is a hyper-parameter's or a Variable's. `curve` may also be a number, or a function of
    the Progress. It gives the highest parameter group's value; the others keep their ratios to it.
    """

    def __init__(self, name: str, curve: CurveLike, *, plateau: Plateau | None = None) -> None:
        curve = as_curve(curve)
        native = _core.Schedule(name, curve._native, plateau._native() if plateau else None)
        super().__init__(native, name=name, curve=curve, plateau=plateau)


@final
class Variable(BuiltinCallback):
    """A number of your own that can be scheduled, edited in a live run, logged and saved.

    Add it to the Trainer, and read `value` in the step. `on_change` is called with each value that
    is set or loaded.
    """

    def __init__(
        self, name: str, value: float, on_change: Callable[[float], object] | None = None
    ) -> None:
        self._notify = lambda changed: on_change and on_change(changed)
        self._variable = _core.Variable(name, value, self._notify)
        super().__init__(self._variable, name=name, value=value)

    @property
    def value(self) -> float:
        return self._variable.value()

    def set(self, value: float) -> None:
        self._variable.set(value)


@final
class LiveValues(BuiltinCallback):
    """Lets a person change a live run, by saving lines such as `lr: 0.001` in a file.

    A line holds, against any schedule, for as long as it is there. The file is by default
    values.txt in the run folder; if it is not there, one is made that lists the names.
    """

    def __init__(self, file: PathLike | None = None) -> None:
        super().__init__(_core.LiveValues(file or ""), file=file)
