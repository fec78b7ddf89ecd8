"""What a worker process starts from.

Workers are new interpreters, because a fork of a process that has threads, or CUDA, can hang. They
get their tasks by cloudpickle, which sends lambdas and the functions of a script or notebook by
value, so the script is not run again. Arrays lie beside the pickle, in memory that all workers map.
The tasks are pickled before each epoch, and sent again if they have changed.
"""

import mmap
import os
import pickle
import signal
import sys
from collections.abc import Sequence
from io import BytesIO
from typing import Any, NoReturn

import cloudpickle
import numpy as np

from stoker import _core
from stoker._base.errors import UsageError
from stoker._base.values import NumpyArray, is_instance
from stoker._workers.objects import is_scripts_class, learn, token_of
from stoker._workers.tasks import Launch, Task

_BOOTSTRAP = (
    "import sys; sys.path[:] = sys.argv.pop(1).split(':'); "
    "from stoker._workers.main import main; main()"
)
_THREAD_LIMITS = ("OMP", "MKL", "OPENBLAS", "RAYON")
_SIZE_BYTES = 8
_ALIGNMENT = 64


class LeftBehind:
    """Stands in for a flow or the like, which a method's object often holds but seldom needs."""

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError("Stoker's own objects cannot be used in a worker process")


def map_again(path: str, offset: int, dtype: Any, shape: Any, strides: Any) -> NumpyArray:
    return np.ndarray(shape, dtype, np.memmap(path, mode="r"), offset, strides)


def _reduce_mapped(array: NumpyArray) -> Any:
    """Sends a view of a mapped file by name, since the file may be larger than memory."""
    whole: Any = array
    while isinstance(whole.base, np.ndarray):
        whole = whole.base
    is_mapped = isinstance(whole, np.memmap) and isinstance(whole.base, mmap.mmap)
    if not is_mapped or whole.mode == "c" or not os.path.exists(whole.filename or ""):
        return NotImplemented
    offset = whole.offset + array.ctypes.data - whole.ctypes.data
    return map_again, (os.fspath(whole.filename), offset, array.dtype, array.shape, array.strides)


def _reduce_tensor(tensor: Any) -> Any:
    """As an array, since torch's own way would give each worker a copy."""
    try:
        return sys.modules["torch"].from_numpy, (np.from_dlpack(tensor),)
    except (TypeError, RuntimeError, BufferError):
        return NotImplemented


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, stream: BytesIO, buffers: list[pickle.PickleBuffer]) -> None:
        super().__init__(stream, protocol=5, buffer_callback=buffers.append)
        self.classes: dict[str, type] = {}

    def reducer_override(self, value: Any) -> Any:
        if is_scripts_class(value):
            self.classes[token_of(value)] = value
        if type(value).__module__ == _core.__name__ and not isinstance(value, _core.Encoded):
            return LeftBehind, ()
        if type(value).__name__ in ("DataFlow", "Trainer") and _is_stokers(value):
            return LeftBehind, ()
        if type(value) in (np.ndarray, np.memmap) and value.base is not None:
            return _reduce_mapped(value)
        if is_instance(value, "torch", "Tensor") and type(value).__name__ == "Tensor":
            return _reduce_tensor(value)
        return super().reducer_override(value)


def _is_stokers(value: object) -> bool:
    return type(value).__module__.partition(".")[0] == "stoker"


def _pickled(tasks: Sequence[Task]) -> list[memoryview]:
    stream, buffers = BytesIO(), list[pickle.PickleBuffer]()
    try:
        pickler = _Pickler(stream, buffers)
        pickler.dump((tasks, pickler.classes))  # Which is filled by the time it is reached.
    except Exception as error:
        raise UsageError(
            f"{', '.join(task.name for task in tasks)} cannot be sent to worker processes: {error}."
            " Open files, locks and connections where they are first used, not beforehand"
        ) from error
    return [stream.getbuffer(), *(buffer.raw() for buffer in buffers)]


def _write_setup(pieces: list[memoryview], sits_out_sigterm: bool) -> int:
    """Writes the pieces, then a pickle of where they lie, and then the size of that."""
    with open(os.memfd_create("stoker"), "wb") as file:
        spans = []
        for piece in pieces:
            file.write(bytes(-file.tell() % _ALIGNMENT))
            spans.append(slice(file.tell(), file.tell() + piece.nbytes))
            file.write(piece)
        size = file.write(pickle.dumps((sys.argv, spans, sits_out_sigterm)))
        file.write(size.to_bytes(_SIZE_BYTES))
        return os.dup(file.fileno())


def choose_signal(number: signal.Signals, sits_out: bool) -> None:
    """A worker starts with it blocked. Subprocesses would inherit SIG_IGN, but not a handler."""
    signal.signal(number, (lambda *_: None) if sits_out else signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [number])


def read_setup(descriptor: int) -> Sequence[Task]:
    memory = memoryview(mmap.mmap(descriptor, 0, access=mmap.ACCESS_COPY))
    size = int.from_bytes(memory[-_SIZE_BYTES:])
    sys.argv, spans, sits_out_sigterm = pickle.loads(memory[-_SIZE_BYTES - size :])
    choose_signal(signal.SIGTERM, sits_out_sigterm)
    tasks, classes = pickle.loads(memory[spans[0]], buffers=[memory[at] for at in spans[1:]])
    learn(classes)
    return list(tasks)


def prepare(tasks: Sequence[Task], known_hash: int | None, sits_out_sigterm: bool) -> Launch | None:
    pieces, setup_hash = _pickled(tasks), int(sits_out_sigterm)
    for piece in pieces:
        setup_hash = _core.checksum(np.frombuffer(piece, np.uint8), setup_hash)
    if setup_hash == known_hash:
        return None
    command = [sys.executable, "-u", "-c", _BOOTSTRAP, ":".join(map(str, sys.path))]
    environment = {
        "PYTHONHASHSEED": "0",  # Otherwise the order of a set would depend on the worker.
        **os.environ,
        **{f"{library}_NUM_THREADS": "1" for library in _THREAD_LIMITS},
        "OPENCV_FOR_THREADS_NUM": "1",
    }
    variables = [f"{name}={value}" for name, value in environment.items()]
    return command, variables, _write_setup(pieces, sits_out_sigterm), setup_hash
