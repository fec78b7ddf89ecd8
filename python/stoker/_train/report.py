"""Sinks for logged values, and the page that shows a run."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable
from pathlib import Path

from stoker import _core
from stoker._base.errors import UsageError
from stoker._base.remote_path import RemotePath, as_path
from stoker._base.values import PathLike


class Sink(ABC):
    """The base of loggers, such as one for an experiment tracker.

    It is called on the training loop's thread, which waits for it. If it raises, the run warns and
    goes on.

    Example:
        >>> class Printer(stoker.Sink):
        ...     def write(self, record):
        ...         print(record.step, record.values)
        >>> trainer = stoker.Trainer(learner, train, sinks=[Printer()])
    """

    def start(self, step: int) -> None:  # noqa: B027
        """The run begins or resumes after `step` steps.

        Points that an earlier attempt sent for later steps are stale.
        """

    @abstractmethod
    def write(self, record: _core.LogRecord) -> None:
        """Takes a `record` of values that were logged together, and may keep it."""

    def flush(self) -> None:  # noqa: B027
        """Called before a checkpoint is saved, and when the run ends."""


def native_sink(sink: Sink) -> _core.Sink:
    """It refers to `sink` weakly, so the caller must keep that."""
    if not isinstance(sink, Sink):
        raise UsageError(f"expected an instance of a subclass of stoker.Sink, got {sink!r}")
    return _core.Sink.of(sink)


def report(
    run_dirs: PathLike | Iterable[PathLike], output: PathLike | None = None
) -> Path | RemotePath:
    """Writes one self-contained HTML page that shows a run, or compares several.

    Args:
        run_dirs: One run folder or several. They are only read, and may be in use.
        output: By default report.html: in the folder of a single run, or else in the current one.

    Returns:
        The page's path.

    Example:
        >>> page = stoker.report("runs/a", "a.html")
    """
    folders = [run_dirs] if isinstance(run_dirs, str | os.PathLike) else list(run_dirs)
    return as_path(_core.report(folders, output or ""))
