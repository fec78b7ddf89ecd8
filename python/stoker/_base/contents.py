"""What an object in a sample holds, by which the core knows the sample again."""

import dataclasses
import enum
import json
import math
import os
from collections.abc import Mapping

import numpy as np

from stoker import _core
from stoker._base.values import is_instance, try_array

# Every item of a data set may refer to one large vocabulary or matrix.
_MOST_ENTRIES = 256


def hash_of_text(text: str) -> str:
    return f"{_core.checksum(np.frombuffer(text.encode(), np.uint8), 0):016x}"


def _as_json(value: object) -> object:
    if isinstance(value, bytes | bytearray):
        return {"bytes": _core.checksum(np.frombuffer(bytes(value), np.uint8), 0)}
    if isinstance(value, set | frozenset):  # Their order differs between processes.
        return {"set": sorted(json.dumps(one, default=_as_json) for one in value)}
    if isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
        return {value.dtype.str: [value.shape, value.tobytes()]}
    raise TypeError


def contents_of(value: object) -> str | None:
    """A text that is the same in any process, or None unless it is made of plain values."""
    try:
        return json.dumps(value, default=_as_json)
    except (TypeError, ValueError, RecursionError):
        return None


def fingerprint_of(value: object) -> str:
    """A hash of the data in it, which is the same in any process and on any machine.

    Unlike `contents_of`, it passes over what cannot be compared, and samples what is large.
    """
    try:
        return _hash_of(value)
    except RecursionError:  # It refers to itself.
        return ""


def _hash_of(value: object) -> str:
    return hash_of_text(json.dumps(_data_in(value), default=_as_json))


def _data_in(value: object) -> object:
    if isinstance(value, enum.Enum):
        return value.name
    if isinstance(value, str | os.PathLike):
        # Absolute paths differ from one machine to the next.
        return "/" if os.path.isabs(value) else os.fspath(value)
    if value is None or isinstance(value, int | float | bytes | bytearray):
        return value
    if isinstance(value, list | tuple):
        return len(value), [_data_in(one) for one in value[_spread_over(len(value))]]
    if isinstance(value, np.ndarray | np.generic):
        return value.shape, _data_in(value.flat[_spread_over(value.size)].tolist())
    if is_instance(value, "torch", "Tensor"):
        return _data_in(try_array(value))
    if isinstance(value, Mapping | set | frozenset):  # Their order may differ between processes.
        entries = value.items() if isinstance(value, Mapping) else value
        return len(value) if len(value) > _MOST_ENTRIES else sorted(map(_hash_of, entries))
    if dataclasses.is_dataclass(value):
        names = [field.name for field in dataclasses.fields(value) if field.compare]
        return [_data_in(getattr(value, name, None)) for name in names]
    # The attributes of any other may be caches or handles, which change while its data does not.
    return type(value).__name__


def _spread_over(length: int) -> slice:
    return slice(None, None, max(math.ceil(length / _MOST_ENTRIES), 1))
