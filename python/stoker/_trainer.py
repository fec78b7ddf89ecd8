"""The Trainer."""

import signal
import threading
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal, Self

from stoker import _core
from stoker._callbacks import BuiltinCallback, Callback, CallbackBridge, Run
from stoker._errors import UsageError
from stoker._flow import DataFlow, as_flow
from stoker._functions import Functions
from stoker._learner import Learner, LearnerBridge
from stoker._sources import PathLike


class StopWhenSet(Callback):
    def __init__(self, event: threading.Event) -> None:
        self.event = event

    def after_step(self, run: Run) -> None:
        if self.event.is_set():
            run.request_stop()

    before_run = after_epoch = after_step


def _signals_are_free() -> bool:
    """Whether this is the main thread, and the program has no handlers of its own."""
    usual = (signal.SIG_DFL, signal.SIG_IGN, signal.default_int_handler)
    return threading.current_thread() is threading.main_thread() and all(
        signal.getsignal(number) in usual for number in (signal.SIGINT, signal.SIGTERM)
    )


class Trainer:
    """Repeats a step, which is one update of the weights, over a batched flow or a DataLoader.

    With a run folder it can be killed at any moment: the same program goes on from the last
    checkpoint, and on the CPU ends with the same weights, bit for bit.

    Args:
        run_dir: Where metrics, the log and checkpoints go. Without it nothing is written.
        resume: If the folder holds a checkpoint, "auto" goes on unless the model, data or starting
            hyper-parameters differ, "force" goes on even then, and "never" refuses.
        quiet: Prints nothing but warnings.
        log_every: The step's outputs are logged as their means over this many steps.
        stop: Once this event is set, `fit` finishes its step, saves and returns.
        handle_signals: Makes Ctrl-C and SIGTERM do the same. By default they do if there is a run
            folder and the program has no handlers of its own.
    """

    def __init__(
        self,
        learner: Learner,
        flow: Any,
        *,
        run_dir: PathLike | None = None,
        callbacks: Iterable[Callback | BuiltinCallback] = (),
        resume: Literal["auto", "never", "force"] = "auto",
        quiet: bool = False,
        log_every: int = 50,
        stop: threading.Event | None = None,
        handle_signals: bool | None = None,
    ) -> None:
        if handle_signals is None:
            handle_signals = run_dir is not None and _signals_are_free()
        self._bridge = LearnerBridge(learner)
        self._run = Run(learner, as_flow(flow), None if run_dir is None else Path(run_dir))
        self._native = _core.Trainer(
            self._bridge, self._run.flow._native, run_dir, resume, quiet, log_every, handle_signals
        )
        self._handles_signals = handle_signals
        self._kept: list[object] = []
        self._last_callbacks = [*learner.callbacks(), *([StopWhenSet(stop)] if stop else [])]
        self._fitting = threading.Lock()
        for callback in callbacks:
            self.add(callback)

    def add(self, callback: Callback | BuiltinCallback) -> Self:
        """Adds a callback, and returns the Trainer."""
        if self._fitting.locked():
            raise UsageError("a callback cannot be added during fit")
        if isinstance(callback, BuiltinCallback):
            self._native.add(callback._native)
            self._kept.append(callback)
        elif isinstance(callback, Callback):
            bridge = CallbackBridge(callback, self._run)
            self._native.add(bridge.native)
            self._kept.append(bridge)
        else:
            raise UsageError(f"a callback must be an instance of a Callback, not {callback!r}")
        return self

    def fit(self, epochs: int = 1) -> _core.History:
        """Trains until the run has had `epochs` in all, or is stopped.

        Returns all that the run has logged, before a resume too. Raises TrainingError if the loss
        is not finite.
        """
        while self._last_callbacks:
            self.add(self._last_callbacks.pop(0))
        if not self._fitting.acquire(blocking=False):
            raise UsageError("this Trainer is in the middle of another fit")
        was_handled = Functions.sigterm_is_handled
        Functions.sigterm_is_handled |= self._handles_signals
        try:
            with self._bridge.continuing(self._run.folder):
                return self._native.fit(epochs)
        finally:
            Functions.sigterm_is_handled = was_handled
            self._fitting.release()

    @property
    def progress(self) -> _core.Progress:
        """Where the last `fit` ended. It was stopped early unless this is `finished`."""
        return self._native.progress()

    def __repr__(self) -> str:
        place = f", in {self._run.folder}" if self._run.folder else ""
        return f"<Trainer of {self._run.learner!r} on {self._run.flow!r}{place}>"


def evaluate(learner: Learner, flow: Any) -> dict[str, float]:
    """The mean of each output over all samples of a batched flow's epoch 0, or of a DataLoader."""
    bridge, flow = LearnerBridge(learner), as_flow(flow)
    return _core.evaluate(bridge, flow._native)


def with_classes_of(flow: DataFlow, training: DataFlow) -> DataFlow:
    """`flow`, with labels that mean what they do in `training`. Classes are matched by name."""
    return flow._then(_core.with_classes_of(flow._native, training._native))
