"""Nested values as one array of bytes, for places that hold only arrays. Nothing is pickled."""

import io
import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from stoker._base.values import NumpyArray, to_array

_MARK = b"stoker nested 1\n"


def join(layout: Any, arrays: Sequence[NumpyArray]) -> NumpyArray:
    """The mark, a line of JSON, and each array as in a .npy file."""
    contents = io.BytesIO()
    contents.write(_MARK + json.dumps([layout, len(arrays)]).encode() + b"\n")
    for array in arrays:
        np.save(contents, array, allow_pickle=False)
    return np.frombuffer(contents.getbuffer(), np.uint8)


def is_joined(array: NumpyArray) -> bool:
    return array.dtype == np.uint8 and array.ndim == 1 and array[: len(_MARK)].tobytes() == _MARK


def split(joined: NumpyArray) -> tuple[Any, list[NumpyArray]]:
    contents = io.BytesIO(joined[len(_MARK) :].tobytes())
    layout, count = json.loads(contents.readline())
    return layout, [np.load(contents, allow_pickle=False) for _ in range(count)]


def pack(value: Any) -> NumpyArray:
    """Of dicts and lists of strings, numbers, arrays and tensors. Anything else is a TypeError."""
    arrays: list[NumpyArray] = []

    def layout_of(part: Any) -> Any:
        if part is None or type(part) in (bool, int, float, str):
            return part
        if isinstance(part, Mapping):
            return {"entries": [[layout_of(key), layout_of(one)] for key, one in part.items()]}
        if isinstance(part, list | tuple):
            return [layout_of(one) for one in part]
        arrays.append(to_array(part))
        return {"array": len(arrays) - 1}

    return join(layout_of(value), arrays)


def unpack(array: NumpyArray) -> Any:
    """What `pack` was given, with NumPy's arrays for its tensors. Another array stays as it is."""
    if not is_joined(array):
        return array
    layout, arrays = split(array)

    def value_of(part: Any) -> Any:
        if isinstance(part, list):
            return [value_of(one) for one in part]
        if not isinstance(part, dict):
            return part
        if "array" in part:
            return arrays[part["array"]]
        return {value_of(key): value_of(one) for key, one in part["entries"]}

    return value_of(layout)
