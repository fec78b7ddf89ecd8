"""Reading the items of a data set that has `len` and `[]`."""

from collections.abc import Mapping
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from stoker._base.callables import name_of
from stoker._base.errors import UsageError
from stoker._base.randomness import kept_generators, seed_globals
from stoker._base.values import Flattened, Schema, is_instance
from stoker._workers.tasks import Call, Task


class EpochSetter:
    """Calls a data set's `set_epoch` whenever it is read for another epoch than last time.

    All flows over one data set share one, since a validation may read it in the middle of an epoch.
    """

    def __init__(self, items: Any) -> None:
        self.items = items
        self.latest: tuple[int, int] | None = None

    @staticmethod
    def of(items: Any) -> "EpochSetter | None":
        if not callable(getattr(items, "set_epoch", None)):
            return None
        return _setters.setdefault(id(items), EpochSetter(items))

    def __getstate__(self) -> dict[str, Any]:
        return {"items": self.items, "latest": None}

    def set(self, epoch: int, seed: int, seeds_globals: bool) -> None:
        if self.latest == (epoch, seed):
            return
        if seeds_globals:  # So that a resampling comes out the same in every worker.
            with kept_generators():
                seed_globals(seed)
                self.items.set_epoch(epoch)
        else:
            self.items.set_epoch(epoch)
        self.latest = epoch, seed


_setters: WeakValueDictionary[int, EpochSetter] = WeakValueDictionary()


class Indexer(Task):
    """Reads `items[index]`."""

    def __init__(self, items: Any, schema: Schema, *, seeds_globals: bool) -> None:
        self.function = self.items = items
        self.schema = schema
        self.seeds_globals = seeds_globals
        self.name = name_of(items)
        self.length = len(items)
        self.setter = EpochSetter.of(items)

    def start(self) -> None:
        self._check_length()
        if self.setter is not None:
            self.setter.latest = None  # The program may have set another epoch itself.

    def __call__(self, call: Call) -> Flattened:
        if self.setter is not None:
            self.setter.set(call.epoch, call.seed, self.seeds_globals)
            self._check_length()
        return self.schema.flatten(self.schema.named(self.items[call.item]))

    def _check_length(self) -> None:
        if len(self.items) != self.length:
            raise UsageError(
                f"from_items: the {self.name} had {self.length} items when the flow was made, and "
                f"now has {len(self.items)}; make a new flow, or use from_iterable"
            )


class Rows:
    """Columns of equal length, seen as a list of dicts."""

    def __init__(self, columns: Mapping[str, Any]) -> None:
        self.columns = columns
        lengths = {name: _length_of(name, column) for name, column in columns.items()}
        if len(set(lengths.values())) > 1:
            raise UsageError(f"from_items: expected columns of one length, got {lengths}")
        self.length = max(lengths.values(), default=0)

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, index: int) -> dict[str, Any]:
        return {name: column[index] for name, column in self.columns.items()}


def _length_of(name: str, column: Any) -> int:
    if not isinstance(column, str | bytes | Mapping):
        try:
            return len(column)
        except TypeError:
            pass
    raise UsageError(
        f"from_items: expected field '{name}' to be a list or an array, got {type(column).__name__}"
    )


def is_plain(items: Any) -> bool:
    """Whether indexing it runs none of the user's code."""
    if isinstance(items, Rows):
        return all(map(is_plain, items.columns.values()))
    return type(items) in (list, tuple, range, np.ndarray) or is_instance(items, "torch", "Tensor")
