"""Applying a model: to a whole flow, or to single requests as they come."""

import atexit
import itertools
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import ExitStack
from typing import Any, Self, cast

from stoker import _core
from stoker._base.errors import DataError, FunctionError, UsageError
from stoker._base.values import Flattened, Kind, Schema, as_list, is_instance
from stoker._data.as_flow import as_flow
from stoker._data.composition import Mappable, to_natives
from stoker._data.flow import DataFlow
from stoker._workers.functions import Functions

Fields = dict[str, Any]
Model = Callable[[Fields], Any]


class _Model:
    """The core refers to this weakly."""

    def __init__(self, model: Model) -> None:
        if is_instance(model, "torch.nn", "Module"):
            raise UsageError(
                "expected a function of a batch, got a torch module; wrap it in "
                "stoker.torch.TorchModel(module)"
            )
        if not callable(model):
            raise UsageError(f"expected the model to be a function of a batch, got {model!r}")
        self._model = model
        self._schema = Schema(of_batches=True)

    def __call__(self, batch: Fields) -> Flattened:
        result = self._model(batch)
        if hasattr(result, "_asdict"):
            result = result._asdict()
        # A list of a model's heads would pass for rows whenever a batch has as many samples.
        elif isinstance(result, tuple | list):
            raise UsageError(
                "expected the model to return an array or a dict of them, got "
                f"{type(result).__name__}"
            )
        return self._schema.flatten(result if isinstance(result, Mapping) else {"output": result})


def predict(model: Model, flow: DataFlow, *, keep: str | Sequence[str] = ()) -> Fields:
    """Runs batch inference over epoch 0 of a flow.

    Args:
        model: `model(batch)` returns a dict of arrays or lists with a row for each sample, or one
            array, which is then named "output". A torch module goes into a TorchModel.
        flow: A batched flow, or a DataLoader.
        keep: The input's fields that come along.

    Returns:
        All rows by field, in the flow's order. A field whose rows differ in shape or type from
        batch to batch is a list of arrays.

    Example:
        >>> scores = stoker.predict(stoker.torch.TorchModel(model), val, keep="label")["output"]
    """
    checked, flow = _Model(model), as_flow(flow)
    return cast(Fields, _core.predict(checked, flow._native, as_list(keep)))


def predict_batches(
    model: Model, flow: DataFlow, *, keep: str | Sequence[str] = ()
) -> Iterator[Fields]:
    """Runs batch inference lazily, for results that do not fit in memory.

    Args:
        model, flow, keep: As for `predict`.

    Returns:
        An iterator over each batch's results.

    Example:
        >>> first = next(stoker.predict_batches(stoker.torch.TorchModel(model), val))
    """
    checked, flow = _Model(model), as_flow(flow)
    return _results_of(_core.predict_batches(checked, flow._native, as_list(keep)), checked, flow)


def _results_of(loop: Any, *_kept: object) -> Iterator[Fields]:
    yield from loop


_tickets = itertools.count()
# An open request keeps its predictor alive, and nothing else in here does.
_open_requests: dict[int, tuple[Future[Fields], "Predictor"]] = {}
_predictors: "weakref.WeakSet[Predictor]" = weakref.WeakSet()


def _answer(answer: _core.Answer) -> None:
    future, _ = _open_requests.pop(answer.ticket, (None, None))
    if future is None or not future.set_running_or_notify_cancel():
        return
    try:
        result = answer.result()
    except Exception as error:
        future.set_exception(_original(error))
    else:
        future.set_result(cast(Fields, result))


def _deliver(answers: list[_core.Answer]) -> None:
    with ExitStack() as all_answered:  # Even if one future's callback raises SystemExit.
        for answer in reversed(answers):
            all_answered.callback(_answer, answer)


def _original(error: BaseException) -> BaseException:
    """What the user's own function raised, if it was that."""
    return (error.__cause__ or error) if isinstance(error, FunctionError) else error


def _refuse_strings_as_paths(
    sample: Mapping[Any, Any], kinds: Mapping[str, Kind], prefix: str = ""
) -> None:
    """A server that passes on what a client has sent would let that client read its files."""
    for key, value in sample.items():
        name = f"{prefix}{key}"
        if isinstance(value, Mapping):
            _refuse_strings_as_paths(value, kinds, f"{name}.")
        elif isinstance(value, str) and kinds.get(name, key) in ("image", "mask"):
            raise DataError(
                f"field '{name}': expected a file's bytes, an array or a pathlib.Path, got a str"
            )


@atexit.register
def _close_all() -> None:
    """While Python still runs, so that requests are answered and no model is cut off midway."""
    for predictor in list(_predictors):
        predictor.close()


class Predictor:
    """Serves single requests from many threads, by dynamic batching.

    Requests with the same fields, types and shapes form a batch. If the model raises, each half of
    the batch is tried again, so in the end a request fails only if it does so alone.

    Args:
        model: As for `predict`. It runs on one thread of its own.
        max_batch_size: A batch is made once so many requests wait.
        max_wait_seconds: Or once a request has waited this long.
        max_queue: `submit` blocks while so many requests wait.
        operations: Preprocessing, as for `DataFlow.map`. It runs on the thread that submits, Python
            functions one at a time.
        kinds: What a request's fields are, as for `from_items`.

    Example:
        >>> with stoker.Predictor(lambda batch: batch["x"] * 2) as predictor:
        ...     int(predictor.submit({"x": 21}).result()["output"])
        42
    """

    def __init__(
        self,
        model: Model,
        *,
        max_batch_size: int = 32,
        max_wait_seconds: float = 0.002,
        max_queue: int = 1024,
        operations: Sequence[Mappable] = (),
        kinds: Mapping[str, Kind] | None = None,
    ) -> None:
        self._model = _Model(model)
        self._schema = Schema(kinds=kinds)
        self._functions = Functions(threads=1, is_watched=False)
        natives = to_natives(operations, self._functions, self._schema)
        self._native = _core.Batcher(
            self._model, _deliver, max_batch_size, max_wait_seconds, max_queue, natives
        )
        _predictors.add(self)

    def submit(self, sample: Mapping[str, Any]) -> Future[Fields]:
        """Queues a copy of `sample`, and returns a future of its row of the model's result.

        Raises UsageError once the predictor is closed.
        """
        if not isinstance(sample, Mapping):
            raise UsageError(
                f"expected a request to be a dict of fields, got {type(sample).__name__}"
            )
        future: Future[Fields] = Future()
        ticket = next(_tickets)
        _open_requests[ticket] = future, self
        try:
            _refuse_strings_as_paths(sample, self._schema.kinds)
            self._native.submit(self._schema.flatten(sample), ticket)
        except BaseException as error:
            _open_requests.pop(ticket, None)
            if not isinstance(error, DataError | OSError):
                raise
            future.set_exception(error)
        return future

    def close(self) -> None:
        """Takes no more requests, and returns when all that it has taken are answered."""
        self._native.close()

    def stats(self) -> _core.PredictorStats:
        return self._native.stats()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()
