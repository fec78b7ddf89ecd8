"""Turns the objects that users put in samples into the few types that the core takes.

Those are bool, int, float, str, bytes, encoded images, NumPy arrays, and lists of str, of bytes or
of arrays. torch and Pillow are recognised only if the user has imported them.

A value may be paired with a tag. "list", "tuple" and "arrays" say what it turns back into. "object"
is for anything else, which is passed on as it is; "geometry" for an object with boxes or the like
in it; and "rows" for a batch's list of those two.
"""

import importlib
import os
import sys
from array import ArrayType
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, get_args

import numpy as np

from stoker import _core
from stoker._base.errors import DataError, UsageError

Kind = Literal["array", "image", "mask", "boxes", "points", "text", "bytes", "object"]
NumpyArray = np.ndarray[Any, np.dtype[Any]]
PathLike = str | os.PathLike[str]
Flattened = tuple[dict[str, Any], dict[str, Kind]]

bfloat16 = np.dtype([("bfloat16", np.uint16)])
"""Stands in for the type that NumPy lacks. It holds the bits, and allows no arithmetic."""

DTYPES = frozenset([bfloat16, *map(np.dtype, "?BbHhIiQqLlefd")])
_PLAIN = frozenset([bool, int, float, _core.Encoded])
_STRING_KINDS: dict[type, Kind] = {str: "text", np.str_: "text", bytes: "bytes", np.bytes_: "bytes"}
_TV_KINDS: dict[str, Kind] = {
    "BoundingBoxes": "boxes",
    "Image": "image",
    "KeyPoints": "points",
    "Mask": "mask",
}
_NONE: Mapping[str, Any] = {}
_ARRAY_PROTOCOLS = ("__array__", "__array_interface__")
_FROM_PATH: dict[Kind | None, Any] = {"image": _core.from_file, "mask": _core.mask_from_file}
_FROM_BYTES: dict[Kind | None, Any] = {"image": _core.from_bytes, "mask": _core.mask_from_bytes}


def as_list(names: str | Iterable[str]) -> list[str]:
    """For an argument that takes one name or several."""
    return [names] if isinstance(names, str) else [str(name) for name in names]


def name_of_dtype(dtype: object) -> str:
    """The name of a NumPy or torch type, or of one that is given by name."""
    return getattr(dtype, "__name__", str(dtype)).removeprefix("torch.")


def is_instance(value: object, module: str, name: str) -> bool:
    """Like isinstance, for a class whose module must not be imported for the purpose.

    Users have modules of their own called `datasets`, so name one below that.
    """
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
            raise TypeError(f"expected a plain tensor, got a {type(value).__name__}")
        if value.dtype == torch.bfloat16:
            return to_array(value.detach().view(torch.uint16)).view(bfloat16)
        try:  # Unlike numpy(), this leaves the tensor resizable, as quantization needs.
            value = np.from_dlpack(value.detach().cpu().resolve_conj().resolve_neg())
        except (BufferError, RuntimeError):
            raise TypeError(
                f"expected a dense tensor of a type that NumPy has, got {value.dtype}, "
                f"{value.layout}"
            ) from None
    array: NumpyArray = np.asarray(value)
    if array.dtype in DTYPES:
        return array
    if array.dtype.name == "bfloat16":  # From ml_dtypes, as JAX uses.
        return array.view(bfloat16)
    if array.dtype.newbyteorder("=") in DTYPES:
        return array.astype(array.dtype.newbyteorder("="))
    what = f"an array of {array.dtype}" if array.ndim else type(value).__name__
    raise TypeError(f"expected booleans, integers or floats of up to 64 bits, got {what}")


def try_array(value: Any) -> NumpyArray | None:
    try:
        return to_array(value)
    except TypeError:
        return None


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
        raise TypeError(
            "expected a list of only strings, only numbers or only arrays, got a mixed one"
        ) from None
    is_ragged = len({row.shape for row in rows}) > 1
    is_kept = keeps_lists and getattr(values[0], "ndim", 0) > 0
    return rows if is_ragged or is_kept else np.stack(rows)


def _pillow_kind(picture: Any, name: str) -> Kind:
    """Indices into a palette are a mask, and so is a lossless picture that is named like one."""
    if picture.mode in ("P", "1"):
        return "mask"
    if picture.format == "JPEG":
        return "image"
    if _core.names_mask(name) or (_core.names_labels(name) and picture.mode[0] == "I"):
        return "mask"
    if not _core.names_labels(name) or picture.mode == "F":
        return "image"
    if picture.mode != "L":
        raise UsageError(
            f"cannot tell whether the colour picture in field '{name}' is a label map, which must "
            f"not be blended; declare it with kinds={{'{name}': 'mask'}} or {{'{name}': 'image'}}"
        )
    return "mask"


def _from_pillow(picture: Any, kind: Kind | None) -> tuple[NumpyArray, Kind]:
    kind = kind or _pillow_kind(picture, "")
    if kind == "mask" and picture.format == "JPEG":
        raise DataError(
            "a mask is a lossy JPEG file, whose levels are not class numbers; threshold it first, "
            "or declare its kind to be 'image'"
        )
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


def _first_leaf(value: Any) -> Any:
    while isinstance(value, list | tuple | range) and value:
        value = value[0]
    return value


def _may_convert(value: Any) -> bool:
    """NumPy would also take apart anything else that has `len` and `[]`, such as a graph."""
    leaf = _first_leaf(value)
    plain = (int, float, str, bytes, bytearray, memoryview, os.PathLike, ArrayType)
    if isinstance(leaf, (*plain, list, tuple, range)):
        return True
    return any(hasattr(type(leaf), protocol) for protocol in _ARRAY_PROTOCOLS)


def _tagged(converted: Any, given: Any) -> Any:
    if not isinstance(given, list | tuple | range):
        return converted
    leaf = _first_leaf(given)
    if any(hasattr(leaf, protocol) for protocol in _ARRAY_PROTOCOLS) and not isinstance(leaf, str):
        return converted, "arrays"
    return converted, "tuple" if isinstance(given, tuple) else "list"


def _own_copy(value: Any) -> Any:
    """Of plain containers, which a function may change, and a data set may hand out again."""
    if type(value) is dict:
        return {key: _own_copy(entry) for key, entry in value.items()}
    return type(value)(map(_own_copy, value)) if type(value) in (list, tuple) else value


def _tv_kind(value: Any) -> Kind | None:
    """The kind that a torchvision tensor's class states."""
    is_tv_tensor = is_instance(value, "torchvision.tv_tensors", "TVTensor")
    types = type(value).__mro__ if is_tv_tensor else ()
    return next((_TV_KINDS[one.__name__] for one in types if one.__name__ in _TV_KINDS), None)


def _as_corners(boxes: Any, name: str) -> Any:
    if boxes.shape[-1] != 4:
        raise DataError(f"field '{name}': expected upright boxes, got {boxes.format.value}")
    functional = importlib.import_module("torchvision.transforms.v2.functional")
    plain = boxes.as_subclass(sys.modules["torch"].Tensor).float()
    return functional.convert_bounding_box_format(plain, boxes.format, type(boxes.format).XYXY)


def _holds_geometry(value: Any, key: object) -> bool:
    """Of a list, only the first entry is looked at."""
    leaf = _first_leaf(value)
    if isinstance(key, str) and (key in ("mask", "masks", "points") or _core.names_geometry(key)):
        return True
    if isinstance(leaf, dict):
        return any(_holds_geometry(entry, name) for name, entry in leaf.items())
    return _tv_kind(leaf) not in (None, "image")


def _as_object(value: Any, key: object) -> tuple[Any, str]:
    return _own_copy(value), "geometry" if _holds_geometry(value, key) else "object"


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
        raise TypeError("expected a value in every row, got nulls, which a function cannot return")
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
        self._named_like_masks = [
            name
            for name, kind in self.kinds.items()
            if kind == "image" and (_core.names_mask(name) or _core.names_labels(name))
        ]
        if self.fields and len(set(self.fields)) < len(self.fields):
            raise UsageError(f"expected each name once in fields, got {self.fields}")
        for name, kind in self.kinds.items():
            if kind not in get_args(Kind):
                raise UsageError(
                    f"expected the kind of '{name}' to be one of {get_args(Kind)}, got {kind!r}"
                )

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
                f"expected the item to be a dict, got {type(item).__name__}; name its fields, as "
                f"in fields={example}"
            )
        is_split = isinstance(item, tuple) or (isinstance(item, list) and len(self.fields) > 1)
        values = item if is_split else (item,)
        if len(values) != len(self.fields):
            raise UsageError(
                f"expected a value for each of the fields {self.fields}, got {len(values)} values"
            )
        return dict(zip(self.fields, values, strict=True))

    def flatten(self, sample: Mapping[Any, Any], objects: Mapping[str, Any] = _NONE) -> Flattened:
        """The values, and the kinds that do not follow from the names or from earlier fields.

        A field that still holds what it does in `objects` stays an object, whatever its type.
        """
        kinds = dict(self.kinds)
        for name, value in objects.items():
            if value is not None and sample.get(name) is value:
                kinds.setdefault(name, "object")
        flattened: Flattened = {}, kinds
        self._add(sample, "", flattened)
        for name in self._named_like_masks:  # As files, operations would take them for masks.
            if isinstance(file := flattened[0].get(name), _core.Encoded):
                flattened[0][name] = file.decode()
        return flattened

    def _add(self, sample: Mapping[Any, Any], prefix: str, flattened: Flattened) -> None:
        values, kinds = flattened
        for key, value in sample.items():
            name = f"{prefix}{key}"
            if kinds and kinds.get(name) == "object":
                values[name] = self._object(value, key)
            elif type(value) in _PLAIN or (type(value) is np.ndarray and value.dtype in DTYPES):
                values[name] = value
            elif isinstance(value, Mapping):
                self._add(value, f"{name}.", flattened)
            elif value is not None:
                values[name] = self._converted(value, key, name, kinds)

    def _converted(self, value: Any, key: Any, name: str, kinds: dict[str, Kind]) -> Any:
        if isinstance(value, np.ndarray) and value.dtype.kind in "OSUT" and value.ndim > 0:
            value = value.tolist()
        if name not in kinds and not _may_convert(value):
            return self._object(value, key)
        implied = key if key in ("image", "mask") else None
        if stated := None if self.of_batches else _tv_kind(value):
            if stated == "boxes" and value.format.value != "XYXY":
                # Converting unasked would change what a model is given.
                if name not in kinds:
                    return self._object(value, key)
                value = _as_corners(value, name) if kinds[name] == "boxes" else value
            implied = stated
        elif not implied and name not in kinds and is_instance(value, "PIL.Image", "Image"):
            implied = _pillow_kind(value, name)
        try:
            converted, kind = _convert(value, kinds.get(name, implied), self.of_batches)
        except TypeError as error:
            if name in kinds:
                raise DataError(f"field '{name}': {error}") from None
            return self._object(value, key)
        if kind is not None:
            kinds[name] = kind
        return _tagged(converted, value)

    def _object(self, value: Any, key: object) -> tuple[Any, str]:
        if self.of_batches and type(value) is list:
            return [_as_object(row, key) for row in value], "rows"
        return _as_object(value, key)
