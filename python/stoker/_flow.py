"""DataFlow."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from stoker import _core
from stoker._errors import UsageError
from stoker._functions import Functions, UserFunction
from stoker._values import Kind, Schema, is_instance

Function = Callable[..., Mapping[str, Any]]


def checked_seed(seed: int) -> int:
    if not 0 <= seed < 2**64:
        raise UsageError(f"a seed must lie between 0 and 2**64 - 1, not {seed}")
    return seed


class DataFlow:
    """A chain of stages over a source. Each stage call returns a new flow.

    Its items are dicts whose arrays share the core's memory, and stay valid while you hold them.
    What it gives is a function of its seed and the epoch, never of its threads or processes.
    Each new loop over it is the next epoch.
    """

    def __init__(self, native: _core.Flow, *kept: object) -> None:
        """Not for users: flows come from `open`, `from_items` and `from_iterable`."""
        self._native = native
        self._kept = kept  # The Python objects that the native flow refers to weakly.

    def _then(self, native: _core.Flow, *kept: object) -> DataFlow:
        return DataFlow(native, *self._kept, *kept)

    def seed(self, seed: int) -> DataFlow:
        """Sets the seed of all random stages, wherever in the chain it is called. 0 by default."""
        return self._then(self._native.seed(checked_seed(seed)))

    def shuffle(self, *, buffer: int = 1000) -> DataFlow:
        """Visits the whole set in a new order each epoch. A stream goes through a `buffer`."""
        return self._then(self._native.shuffle(buffer))

    def map(
        self,
        *operations: _core.Operation | Function,
        processes: int = 0,
        kinds: Mapping[str, Kind] | None = None,
    ) -> DataFlow:
        """Applies operations and functions in order: to each sample, or after `batch` each batch.

        A function is `fn(sample)` or `fn(sample, rng)`, where `rng` is a NumPy generator for this
        sample. It sees images decoded and writable, and the dict it returns replaces the sample.
        `kinds` declares what new fields are, as in `{"depth": "image"}`.

        Functions run on many threads at once, which helps if they release the GIL. With
        `processes` they run in that many worker processes, where the global generators of
        `random`, NumPy and torch are seeded for each sample.
        """
        if not operations:
            raise UsageError("map needs an operation or a function")
        tasks = [
            UserFunction(operation, Schema(kinds=kinds), collates=False)
            for operation in operations
            if not isinstance(operation, _core.Operation)
        ]
        functions = Functions(tasks, processes)
        stages = map(functions.native, range(len(tasks)))
        native = self._native
        for operation in operations:
            if isinstance(operation, _core.Operation):
                native = native.map(operation)
            else:
                native = next(stages).map(native)
        return self._then(native, functions)

    def batch(
        self,
        size: int,
        *,
        drop_last: bool = False,
        collate: Function | None = None,
        processes: int = 0,
    ) -> DataFlow:
        """Stacks `size` samples. That is the global batch, of which each rank gets a slice.

        `collate(samples)` or `collate(samples, rng)` makes the batch instead, from a list of dicts.
        It runs on threads or in `processes`, as the functions of `map` do.
        """
        if collate is None:
            if processes:
                raise UsageError("batch: processes are only for a collate function")
            return self._then(self._native.batch(size, drop_last))
        functions = Functions([UserFunction(collate, Schema(), collates=True)], processes)
        return self._then(functions.native(0).collate(self._native, size, drop_last), functions)

    def shard(self, rank: int, size: int) -> DataFlow:
        """Keeps this rank's slice of each batch, or without `batch` every `size`th sample.

        Nothing is padded or repeated, so a slice of the last batch can be empty: a dict without
        fields.
        """
        return self._then(self._native.shard(rank, size))

    def prefetch(self, *, threads: int | None = None, depth: int | None = None) -> DataFlow:
        """Sets the threads (one a core by default; with 0 the caller does the work), and how many
        items are prepared ahead (2 batches by default)."""
        return self._then(self._native.prefetch(threads, depth))

    def split(self, share: float, *, seed: int = 0) -> tuple[DataFlow, DataFlow]:
        """The rest, and a random `share` that is held out, whatever the flow's seed and epoch."""
        rest, held_out = self._native.split(share, checked_seed(seed))
        return self._then(rest), self._then(held_out)

    def with_classes(self, classes: Sequence[str]) -> DataFlow:
        """Makes label `n` mean `classes[n]`. A source with class names is renumbered by name."""
        return self._then(self._native.with_classes(class_names(classes)))

    @property
    def classes(self) -> list[str]:
        """The name of each value of the field "label". Empty if labels are only numbers."""
        return self._native.classes()

    @property
    def sample_count(self) -> int:
        """The samples in an epoch, on all ranks together."""
        return self._native.sample_count()

    def stats(self) -> _core.FlowStats:
        """The time spent in each stage, and how long the consumer has waited."""
        return self._native.stats()

    def epoch(self, epoch: int) -> Epoch:
        """One epoch, which gives the same items on every loop and changes nothing."""
        return Epoch(self, epoch)

    def state_dict(self) -> dict[str, Any]:
        """The position of plain iteration, which counts the samples handed over."""
        state: dict[str, Any] = json.loads(self._native.state_dict())
        return state

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Makes the next loop go on from a saved position."""
        self._native.load_state_dict(json.dumps(dict(state)))

    def _holding(self, loop: _core.Loop) -> _core.Loop:
        vars(loop)["_flow"] = self
        return loop

    def __iter__(self) -> _core.Loop:
        return self._holding(self._native.loop())

    def __len__(self) -> int:
        """The exact number of items in an epoch."""
        try:
            return self._native.size()
        except UsageError as error:
            raise TypeError(str(error)) from None  # Which is what `list(flow)` expects.

    def __bool__(self) -> bool:
        return True

    def __repr__(self) -> str:
        source = f"{self.sample_count:,} samples" if self._native.has_size() else "a stream"
        return f"<DataFlow of {source}: {self._native.describe()}>"


class Epoch:
    """One epoch of a flow."""

    def __init__(self, flow: DataFlow, epoch: int) -> None:
        flow._native.epoch_loop(epoch)  # Checks the number, and starts nothing.
        self._flow = flow
        self._epoch = epoch

    def __iter__(self) -> _core.Loop:
        return self._flow._holding(self._flow._native.epoch_loop(self._epoch))

    def __len__(self) -> int:
        return len(self._flow)

    def __repr__(self) -> str:
        return f"<Epoch {self._epoch} of {self._flow!r}>"


def class_names(classes: Sequence[object] | None) -> list[str]:
    if isinstance(classes, str):
        raise UsageError(f"the classes must be a list of names, not the string {classes!r}")
    return [] if classes is None else [str(name) for name in classes]


def as_flow(data: Any) -> DataFlow:
    """What the Trainer reads, for a flow or a torch DataLoader."""
    if isinstance(data, DataFlow):
        return data
    if is_instance(data, "torch.utils.data", "DataLoader"):
        from stoker.torch import from_data_loader

        return from_data_loader(data)
    raise UsageError(
        f"expected a DataFlow or a torch DataLoader, not a {type(data).__name__}; "
        "stoker.from_items(dataset).batch(n) makes a flow of a dataset"
    )
