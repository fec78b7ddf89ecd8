"""A torch scheduler as a callback."""

import inspect
import warnings
from typing import Any, Literal

import torch
from torch.optim.lr_scheduler import CyclicLR, OneCycleLR, ReduceLROnPlateau

from stoker._base.callables import name_of
from stoker._base.errors import UsageError
from stoker._train.callbacks import Callback, Run
from stoker.torch._model import tree
from stoker.torch._training import optimizer

Interval = Literal["step", "epoch"]

# Schedulers keep their settings in public attributes, and in these.
_PRIVATE_SETTINGS = ("_schedulers", "_milestones", "_schedule_phases")


def _settings_in(value: Any) -> Any:
    if isinstance(value, list):
        return [_settings_in(entry) for entry in value]
    if not isinstance(value, dict):
        return value
    return {
        key: _settings_in(entry)
        for key, entry in value.items()
        if key != "last_epoch" and (not str(key).startswith("_") or key in _PRIVATE_SETTINGS)
    }


def _without_defaults(settings: dict[str, Any], scheduler: Any) -> dict[str, Any]:
    """Sorted too, so that a torch with more attributes or in another order can resume the run."""
    parameters = inspect.signature(type(scheduler)).parameters
    return {
        name: value
        for name, value in sorted(settings.items())
        if name not in parameters or repr(value) != repr(parameters[name].default)
    }


def _inline(path: str, tensor: torch.Tensor) -> Any:
    return [str(tensor.dtype).removeprefix("torch."), tensor.tolist()]


def _from_inline(stored: Any) -> torch.Tensor:
    return torch.tensor(stored[1], dtype=getattr(torch, stored[0]))


def _known_interval(scheduler: Any) -> Interval:
    """Most schedulers count calls, which mean steps to some users and epochs to others."""
    functions = [getattr(one, "func", one) for one in getattr(scheduler, "lr_lambdas", ())]
    packages = {str(getattr(one, "__module__", "")).partition(".")[0] for one in functions}
    if isinstance(scheduler, OneCycleLR | CyclicLR) or packages == {"transformers"}:
        return "step"
    raise UsageError(
        f"TorchLearner: say what this {type(scheduler).__name__} counts, with "
        'scheduler_interval="epoch" or scheduler_interval="step"'
    )


class Scheduler(Callback):
    def __init__(self, scheduler: Any, interval: Interval | None, metric: str | None) -> None:
        if isinstance(scheduler, ReduceLROnPlateau) and metric is None:
            raise UsageError('ReduceLROnPlateau needs a scheduler_metric, such as "val/loss"')
        allowed = ("step", "epoch") if metric is None else ("epoch",)
        if interval not in (None, *allowed):
            raise UsageError(f"scheduler_interval must be one of {allowed}, not {interval!r}")
        self.scheduler = scheduler
        self.interval = interval or ("epoch" if metric else _known_interval(scheduler))
        self.metric = metric
        self._starting_values = optimizer.hyperparameters(scheduler.optimizer)
        self._is_in_step_with_run = False
        start = _without_defaults(_settings_in(tree.decode(self.state(), _from_inline)), scheduler)
        if functions := getattr(scheduler, "lr_lambdas", None):
            start["lr_lambdas"] = [name_of(function) for function in functions]
        self._settings = f"{type(scheduler).__name__} by {metric or self.interval}, {start}"

    def settings(self) -> str:
        return self._settings

    def state(self) -> Any:
        return tree.encode(self.scheduler.state_dict(), "scheduler", _inline)

    def load_state(self, state: Any) -> None:
        self.scheduler.load_state_dict(tree.decode(state, _from_inline))
        self._is_in_step_with_run = True

    def before_run(self, run: Run) -> None:
        if not self._is_in_step_with_run and self.metric is None and run.progress.step > 0:
            self._catch_up(run.progress.step if self.interval == "step" else run.progress.epoch)
        self._is_in_step_with_run = True

    def _catch_up(self, count: int) -> None:
        """After a resume by force with another scheduler, as if that had run from the start."""
        for name, values in self._starting_values.items():
            optimizer.set_hyperparameter(self.scheduler.optimizer, name, values)
        with warnings.catch_warnings(action="ignore"):  # That the optimizer has not stepped.
            for _ in range(count):
                self.scheduler.step()

    def after_step(self, run: Run) -> None:
        if self.interval == "step":
            self.scheduler.step()
        elif self.metric is not None:
            self._follow_metric(run, self.metric)

    def after_epoch(self, run: Run) -> None:
        if self.metric is None:
            if self.interval == "epoch":
                self.scheduler.step()
            return
        was_ever_logged = self._follow_metric(run, self.metric) or self.scheduler.last_epoch > 0
        if not was_ever_logged and run.has_measured:
            raise UsageError(
                f"scheduler_metric: nothing is logged as '{self.metric}'; there are "
                f"{list(run.logged)}"
            )

    def _follow_metric(self, run: Run, metric: str) -> bool:
        value = run.logged.get(metric)
        if value is not None:
            self.scheduler.step(value)
        return value is not None
