"""Reading and writing safetensors files."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from stoker import _core
from stoker._base.values import NumpyArray, PathLike, to_arrays


class Safetensors(NamedTuple):
    """The contents of a safetensors file."""

    arrays: dict[str, NumpyArray]
    metadata: dict[str, str]


def load_safetensors(path: PathLike) -> Safetensors:
    """Reads any safetensors file. One that Stoker wrote is checked against its checksum."""
    return Safetensors(*_core.load_safetensors(path))


def save_safetensors(
    path: PathLike, arrays: Mapping[str, Any], metadata: Mapping[str, str] | None = None
) -> None:
    """Replaces `path` atomically by a file of these arrays or tensors."""
    _core.save_safetensors(path, to_arrays(arrays), dict(metadata or {}))
