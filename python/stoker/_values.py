"""Turns the objects that users put in samples into the few types that the core takes.

Those are bool, int, float, str, bytes, encoded images, NumPy arrays, and lists of str, of bytes or
of arrays. torch and Pillow are recognised only if the user has imported them.
"""

import os
import sys
from collections.abc import Mapping, Sequence
from typing import Any, Literal, get_args

import numpy as np

from stoker import _core
from stoker._errors import DataError, UsageError

Kind = Literal["array", "image", "mask", "boxes", "points", "text", "bytes"]
NumpyArray = np.ndarray[Any, np.dtype[Any]]
Flattened = tuple[dict[str, Any], dict[str, Kind]]

bfloat16 = np.dtype([("bfloat16", np.uint16)])
"""Stands in for the type that NumPy lacks. It holds the bits, and allows no arithmetic."""

DTYPES = frozenset([bfloat16, *map(np.dtype, "?BbHhIiQqLlefd")])
_PLAIN = frozenset([bool, int, float, _core.Encoded])
_STRING_KINDS: dict[type, Kind] = {str: "text", np.str_: "text", bytes: "bytes", np.bytes_: "bytes"}
_FROM_PATH: dict[Kind | None, Any] = {"image": _core.from_file, "mask": _core.mask_from_file}
_FROM_BYTES: dict[Kind | None, Any] = {"image": _core.from_bytes, "mask": _core.mask_from_bytes}


def name_of_dtype(dtype: object) -> str:
    """The name of a NumPy or torch type, or of one that is given by name."""
    return getattr(dtype, "__name__", str(dtype)).removeprefix("torch.")


def is_instance(value: object, module: str, name: str) -> bool:
    """Like isinstance, for a class whose module must not be imported for the purpose."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def is_wrapper(tensor: Any) -> bool:
    """Whether its class computes its values, as a quantized or a sharded tensor's does. Its own
    memory then holds something else, or nothing."""
    return type(tensor).__torch_dispatch__ is not sys.modules["torch"].Tensor.__torch_dispatch__


def to_array(value: Any) -> NumpyArray:
    """A NumPy array of a type that the core has. It shares memory where it can."""
    if is_instance(value, "torch", "Tensor"):
        torch = sys.modules["torch"]
        if is_wrapper(value):
            raise TypeError(f"a {type(value).__name__} is not supported; make a plain tensor of it")
        if value.dtype == torch.bfloat16:
            return to_array(value.detach().view(torch.uint16)).view(bfloat16)
        try:  # Unlike numpy(), this leaves the tensor resizable, as quantization needs.
            value = np.from_dlpack(value.detach().cpu().resolve_conj().resolve_neg())
        except (BufferError, RuntimeError):
            raise TypeError(f"a tensor of {value.dtype}, {value.layout} is not supported") from None
    array: NumpyArray = np.asarray(value)
    if array.dtype in DTYPES:
        return array
    if array.dtype.name == "bfloat16":  # From ml_dtypes, as JAX uses.
        return array.view(bfloat16)
    if array.dtype.newbyteorder("=") in DTYPES:
        return array.astype(array.dtype.newbyteorder("="))
    what = f"an array of {array.dtype}" if array.ndim else f"a {type(value).__name__}"
    raise TypeError(f"{what} is not supported")


def to_arrays(named: Mapping[str, Any]) -> dict[str, NumpyArray]:
    arrays = {}
    for name, value in named.items():
        try:
            arrays[name] = to_array(value)
        except TypeError as error:
            raise UsageError(f"'{name}' cannot be saved: {error}") from None
    return arrays


def _from_sequence(values: Sequence[Any], keeps_lists: bool) -> Any:
    if values and all(isinstance(value, str | os.PathLike) for value in values):
        return [str(os.fspath(value)) for value in values]
    if values and all(isinstance(value, bytes) for value in values):
        return list(values)
    try:
        if not values or np.isscalar(values[0]):
            return to_array(np.asarray(values))
        rows = [to_array(value) for value in values]
    except (TypeError, ValueError):
        raise TypeError("a list must hold only strings, only numbers, or only arrays") from None
    is_ragged = len({row.shape for row in rows}) > 1
    is_kept = keeps_lists and getattr(values[0], "ndim", 0) > 0
    return rows if is_ragged or is_kept else np.stack(rows)


def _from_pillow(picture: Any, kind: Kind | None) -> tuple[NumpyArray, Kind]:
    """Indices into a palette are taken for a mask, unless the field is known to be an image."""
    kind = kind or ("mask" if picture.mode in ("P", "1") else "image")
    if kind == "image" and picture.mode != "RGB" and picture.mode[0] not in "LIF":
        picture = picture.convert("RGB")
    elif kind == "image" and picture.mode == "LA":
        picture = picture.convert("L")
    return to_array(picture), kind


def _convert(value: Any, kind: Kind | None, keeps_lists: bool) -> tuple[Any, Kind | None]:
    if isinstance(value, str | os.PathLike):
        return _FROM_PATH.get(kind, os.fsdecode)(value), kind
    if isinstance(value, bytes | bytearray | memoryview):
        return _FROM_BYTES.get(kind, bytes)(bytes(value)), kind
    if is_instance(value, "PIL.Image", "Image"):
        return _from_pillow(value, kind)
    if isinstance(value, np.ndarray) and value.dtype.kind in "OSUT":
        return _convert(value.tolist(), kind, keeps_lists)
    if isinstance(value, list | tuple | range):
        return _from_sequence(value, keeps_lists), kind
    return to_array(value), kind


def flatten_plainly(fields: Mapping[Any, Any], *, of_batches: bool) -> Flattened:
    """For a frame's columns, whose names imply nothing: each is an array, text or bytes."""
    flattened: Flattened = {}, {}
    for name, value in fields.items():
        try:
            plain = _plain(value, of_batches)
        except TypeError as error:
            raise UsageError(f"the output '{name}': {error}") from None
        first = plain[0] if isinstance(plain, list) else plain
        flattened[0][str(name)] = plain
        flattened[1][str(name)] = _STRING_KINDS.get(type(first), "array")
    return flattened


def _plain(value: Any, of_batches: bool) -> Any:
    if type(value) is np.ndarray and value.dtype in DTYPES:
        return value
    if value is None or is_instance(value, "numpy.ma", "MaskedArray"):
        raise TypeError("a function cannot return nulls")
    if of_batches and isinstance(value, list) and value and isinstance(value[0], list | tuple):
        value = [to_array(row) for row in value]  # Lists may differ in length in the next batch.
    return _convert(value.to_numpy() if hasattr(value, "to_numpy") else value, None, of_batches)[0]


class Schema:
    """Says how the items of one source, or the results of one function, become fields.

    In batches a list of arrays stays one, even if they happen to have the same shape.
    """

    def __init__(
        self,
        fields: str | Sequence[str] | None = None,
        kinds: Mapping[str, Kind] | None = None,
        *,
        of_batches: bool = False,
    ) -> None:
        self.of_batches = of_batches
        self.fields = [fields] if isinstance(fields, str) else fields and list(fields)
        self.kinds = dict(kinds or {})
        if self.fields and len(set(self.fields)) < len(self.fields):
            raise UsageError(f"the fields {self.fields} have a name twice")
        for name, kind in self.kinds.items():
            if kind not in get_args(Kind):
                raise UsageError(f"the kind of '{name}' must be in {get_args(Kind)}, not {kind!r}")

    def named(self, item: Any) -> Mapping[Any, Any]:
        """A source's item as a mapping. Of one that is already, `fields` picks some."""
        if type(item) is not dict and hasattr(item, "_asdict") and not self.fields:
            item = item._asdict()
        if isinstance(item, Mapping):
            if missing := [name for name in self.fields or () if name not in item]:
                raise UsageError(f"there is no field '{missing[0]}'; there are {list(item)}")
            return {name: item[name] for name in self.fields} if self.fields else item
        if not self.fields:
            example = '("image", "label")' if isinstance(item, tuple) else '"value"'
            raise UsageError(
                f"the item is a {type(item).__name__} and not a dict, so name its fields, as in "
                f"fields={example}"
            )
        is_split = isinstance(item, tuple) or (isinstance(item, list) and len(self.fields) > 1)
        values = item if is_split else (item,)
        if len(values) != len(self.fields):
            raise UsageError(f"the item has {len(values)} values, but the fields are {self.fields}")
        return dict(zip(self.fields, values, strict=True))

    def flatten(self, sample: Mapping[Any, Any]) -> Flattened:
        """The values, and the kinds that do not follow from the names or from earlier fields."""
        flattened: Flattened = {}, dict(self.kinds)
        self._add(sample, "", flattened)
        return flattened

    def _add(self, sample: Mapping[Any, Any], prefix: str, flattened: Flattened) -> None:
        values, kinds = flattened
        for key, value in sample.items():
            name = f"{prefix}{key}"
            if type(value) in _PLAIN or (type(value) is np.ndarray and value.dtype in DTYPES):
                values[name] = value
            elif isinstance(value, Mapping):
                self._add(value, f"{name}.", flattened)
            elif value is not None:
                implied: Any = key if key in ("image", "mask") else None
                try:
                    values[name], kind = _convert(value, kinds.get(name, implied), self.of_batches)
                except TypeError as error:
                    raise DataError(f"field '{name}': {error}") from None
                if kind is not None:
                    kinds[name] = kind
