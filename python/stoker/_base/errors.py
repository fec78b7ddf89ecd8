"""Exceptions and warnings, and how they cross to and from the core."""

import errno
import os
import pickle
import signal
import sys
import traceback
import warnings
from types import FrameType


class Error(Exception):
    """The base of all of Stoker's errors. A message reads "place: cause"."""


class DataError(Error, ValueError):
    """The contents of a file, record or field are damaged or are not what they should be."""


class UsageError(Error, ValueError):
    """A call or an option is wrong, whatever the data."""


class IoError(Error, OSError):
    """The operating system refused: a missing file, no permission, a full disk."""


class FunctionError(Error, RuntimeError):
    """One of a flow's functions raised `__cause__`, or its worker process died."""


class TrainingError(Error, RuntimeError):
    """Training cannot go on, for example because the loss is no longer finite."""


class GroupError(Error, RuntimeError):
    """Another rank has died, or has not answered in time. The group is of no more use."""


class Stopped(SystemExit):
    """A signal has stopped `fit`, which has saved a checkpoint if it could. The program should end.

    `except Exception` lets it pass. Uncaught, it ends the program without its `message` or a
    traceback, and with the status 128 + `signal`. After Ctrl-C it is a KeyboardInterrupt too.
    """

    def __init__(self, message: str, signal: int) -> None:
        super().__init__(message, signal)
        self.signal = signal
        self.code = 128 + signal

    def __str__(self) -> str:
        return str(self.args[0])


class StoppedByKeyboard(Stopped, KeyboardInterrupt):
    pass


class StokerWarning(UserWarning):
    """Something that you should know, but that does not stop the work."""


class MissingFileError(IoError, FileNotFoundError):
    pass


class DeniedError(IoError, PermissionError):
    pass


class WorkerTraceback(Exception):  # noqa: N818
    """Shows where an exception was raised in a worker process."""


_PUBLIC = (DataError, UsageError, IoError, FunctionError, TrainingError, GroupError, Error)
_STORAGE_MARK = "_is_storage_fault"
_BY_NAME = {kind.__name__: kind for kind in _PUBLIC}
_BY_NUMBER = {errno.ENOENT: MissingFileError, errno.EACCES: DeniedError, errno.EPERM: DeniedError}
_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep

for _kind in (*_PUBLIC, Stopped, StokerWarning):
    _kind.__module__ = "stoker"


def _is_ours(frame: FrameType) -> bool:
    return frame.f_code.co_filename.startswith(_PACKAGE)


def build(name: str, message: str, number: int, cause: BaseException | bytes | None) -> Error:
    """The exception for one of the core's errors. `number` is errno, or 0."""
    if name == "StorageFault":
        # Marked, so that it is not taken for a bad sample once it has passed through a function.
        fault = build("IoError", message, number, cause)
        vars(fault)[_STORAGE_MARK] = True
        return fault
    if name == "IoError" and isinstance(cause, OSError):
        number = number or cause.errno or 0
    error = _BY_NUMBER.get(number, _BY_NAME[name])(message)
    if isinstance(error, OSError) and number:
        error.errno = number
    if cause:
        error.__cause__ = _deserialize(cause) if isinstance(cause, bytes) else cause
    return error


def stopped(message: str, number: int) -> Stopped:
    return (StoppedByKeyboard if number == signal.SIGINT else Stopped)(message, number)


def describe(error: BaseException) -> tuple[str, str]:
    """The name of the error that the core should throw for a function's, and its message."""
    if hasattr(error, _STORAGE_MARK):
        return "StorageFault", str(error)
    for kind in (DataError, UsageError, IoError):
        if isinstance(error, kind):
            return kind.__name__, str(error)
    return "FunctionError", f"{type(error).__name__}: {error}".removesuffix(": ")


def serialize(error: BaseException) -> bytes:
    import cloudpickle

    try:
        pickled = cloudpickle.dumps(error)
    except Exception:
        pickled = b""
    text = "".join(traceback.format_exception(error)).rstrip()
    return pickle.dumps((pickled, f"in worker process {os.getpid()}\n{text}"))


def _deserialize(serialized: bytes) -> BaseException:
    pickled, text = pickle.loads(serialized)
    try:
        error: BaseException = pickle.loads(pickled)
    except Exception:
        # Many exceptions have a constructor that does not survive pickling.
        return WorkerTraceback(text)
    error.__cause__ = WorkerTraceback(text)
    return error


def warn(message: str) -> None:
    """Warns at the innermost line that is not Stoker's own."""
    level, frame = 1, sys._getframe()
    while frame.f_back is not None and _is_ours(frame):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, StokerWarning, stacklevel=level)


def write_console(text: str) -> None:
    sys.stderr.write(text)
    sys.stderr.flush()
