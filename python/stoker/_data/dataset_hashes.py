"""Tells data sets of well-known classes apart, without running the user's code in them."""

import copy
import sys
from typing import Any

from stoker._base.contents import fingerprint_of
from stoker._data.items import is_plain

_HASHED_ROWS = 64


def hash_of_dataset(items: Any) -> str:
    """A hash of the data that it is seen to hold. Empty if its class says nothing of that."""
    parts = _parts_of(items)
    return "" if parts is None else fingerprint_of(parts)


def _parts_of(items: Any) -> list[object] | None:
    if _is_just(items, "torch.utils.data", "Subset"):
        return [_rows_of(items.indices), hash_of_dataset(items.dataset)]
    if _is_just(items, "torch.utils.data", "ConcatDataset"):
        return [(len(part), hash_of_dataset(part)) for part in items.datasets]
    if _is_just(items, "torch.utils.data", "TensorDataset"):
        return [_rows_of(tensor) for tensor in items.tensors]
    if _is_just(items, "datasets.arrow_dataset", "Dataset"):
        stored = copy.copy(items)  # `with_format` would copy a transform and all that it holds.
        stored.set_format("arrow")  # So nothing is decoded or transformed.
        return list(stored[_places_in(items)].to_pylist())
    return _rows_of(items) if is_plain(items) else None


def _is_just(items: Any, module: str, name: str) -> bool:
    """Not a subclass, which may keep its data elsewhere and lack the attributes of its base."""
    return type(items) is getattr(sys.modules.get(module), name, None)


def _rows_of(items: Any) -> list[object]:
    return [items[place] for place in _places_in(items)]


def _places_in(items: Any) -> list[int]:
    count = min(len(items), _HASHED_ROWS)
    return [probe * len(items) // count for probe in range(count)]
