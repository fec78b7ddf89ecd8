"""Nested state, such as an optimizer's, as JSON and named tensors. Loading it executes nothing."""

from collections import Counter, deque
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch

from stoker._errors import UsageError
from stoker.torch._weights import as_real

Store = Callable[[str, torch.Tensor], Any]
"""Is given a tensor and its path, and returns what the JSON should hold in its place."""

_SEQUENCES: dict[str, type[Any]] = {"list": list, "tuple": tuple, "set": set}


def encode(value: Any, path: str, store: Store) -> Any:
    """Anything but a number, a string or None becomes a list that starts with its type.

    Functions among a dict's values are left out, since the program makes them again.
    """
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, torch.Tensor):
        return _encode_tensor(value.detach(), path, store)
    if isinstance(value, np.ndarray):
        return ["array", store(path, torch.from_numpy(value.copy()))]
    if isinstance(value, Mapping):
        entries = [
            [encode(key, path, store), encode(entry, f"{path}.{key}".removeprefix("."), store)]
            for key, entry in value.items()
            if not callable(entry) or isinstance(entry, torch.nn.Module)
        ]
        return ["counter" if isinstance(value, Counter) else "dict", entries]
    if isinstance(value, list | tuple | set | deque):
        entries = [encode(entry, f"{path}.{index}", store) for index, entry in enumerate(value)]
        if isinstance(value, deque):
            return ["deque", entries, value.maxlen]
        return [next(name for name, kind in _SEQUENCES.items() if isinstance(value, kind)), entries]
    raise UsageError(f"'{path}' is a {type(value).__name__}, which a checkpoint cannot hold")


def _encode_tensor(tensor: torch.Tensor, path: str, store: Store) -> list[Any]:
    if tensor.is_sparse:
        indices, values = tensor._indices(), tensor._values()
        parts = [store(f"{path}.indices", indices), store(f"{path}.values", values)]
        return ["sparse", parts, list(tensor.shape), tensor.is_coalesced()]
    return ["complex" if tensor.is_complex() else "tensor", store(path, as_real(tensor))]


def decode(encoded: Any, fetch: Callable[[Any], torch.Tensor]) -> Any:
    """`fetch` undoes what `store` did."""
    if not isinstance(encoded, list):
        return encoded
    kind, contents, *more = encoded
    if kind in ("dict", "counter"):
        entries = {decode(key, fetch): decode(entry, fetch) for key, entry in contents}
        return Counter(entries) if kind == "counter" else entries
    if kind == "deque":
        return deque((decode(entry, fetch) for entry in contents), *more)
    if kind in _SEQUENCES:
        return _SEQUENCES[kind](decode(entry, fetch) for entry in contents)
    if kind == "sparse":
        indices, values = map(fetch, contents)
        return torch.sparse_coo_tensor(
            indices, values, more[0], is_coalesced=more[1], check_invariants=True
        )
    tensor = fetch(contents)
    if kind == "array":
        return tensor.numpy()
    return torch.view_as_complex(tensor) if kind == "complex" else tensor
