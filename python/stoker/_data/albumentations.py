"""The adapter for Albumentations."""

import copy
import threading
from typing import Any

import numpy as np

from stoker import _core
from stoker._base.errors import UsageError
from stoker._base.values import Schema

_THEIR_NAMES = {"boxes": "bboxes", "points": "keypoints"}
_OUR_FORMATS = {"bboxes": "pascal_voc", "keypoints": "xy"}


class Albumentations:
    """Adapts an Albumentations pipeline to `map`, and seeds it for each sample.

    The fields "image", "boxes" and "points" go through it, with every mask, its additional targets
    and its label fields. A box that it drops takes its rows of other fields along. Anything else
    that may be in pixels is refused. It also works with threads or processes.

    Args:
        transform: An `albumentations.Compose`, with boxes as "pascal_voc" and points as "xy".

    Example:
        >>> import albumentations as A
        >>> flipped = flow.map(stoker.Albumentations(A.Compose([A.HorizontalFlip()])))
    """

    def __init__(self, transform: Any) -> None:
        if not hasattr(transform, "processors") or not hasattr(transform, "set_random_seed"):
            raise UsageError(
                "expected an albumentations.Compose of version 2 or later, got "
                f"{type(transform).__name__}"
            )
        self.transform = transform
        self._inputs = {"image", "mask", *transform.additional_targets, *transform.processors}
        for target, processor in transform.processors.items():
            if processor.params.format != _OUR_FORMATS[target]:
                raise UsageError(
                    f"Albumentations: expected {target} in the format '{_OUR_FORMATS[target]}', "
                    f"got '{processor.params.format}'"
                )
            self._inputs.update(processor.params.label_fields or ())
        self._moves_pixels = "mask" in transform.available_keys
        self._copies = threading.local()  # A transform keeps state during a call.

    def __call__(self, sample: dict[str, Any], rng: np.random.Generator) -> dict[str, Any]:
        for name, target in _THEIR_NAMES.items():
            if name in sample and target not in self._inputs:
                raise UsageError(
                    f"Albumentations would leave the {name} behind; give Compose its "
                    f"{'bbox' if name == 'boxes' else 'keypoint'}_params"
                )
        if not hasattr(self._copies, "transform"):
            self._copies.transform = copy.deepcopy(self.transform)
        transform = self._copies.transform
        transform.set_random_seed(int(rng.integers(2**32)))
        names = {_THEIR_NAMES.get(name, name): name for name in sample}
        names = {theirs: ours for theirs, ours in names.items() if theirs in self._inputs}
        given = {theirs: sample[ours] for theirs, ours in names.items()}
        others = {name: value for name, value in sample.items() if name not in names.values()}
        moves = self._moves_pixels and "image" in given
        masks = _other_masks(others, given["image"].shape[:2]) if moves else {}
        planes = {key: plane for name in masks for key, plane in _planes_of(name, masks).items()}
        if new := planes.keys() - transform.additional_targets.keys():
            transform.add_targets(dict.fromkeys(new, "mask"))
        numbered = {"bboxes": _numbered(given["bboxes"])} if "bboxes" in given else {}
        result = transform(**given | numbered | planes)
        moved = {name: _joined(name, masks, result) for name in masks}
        if numbered:
            boxes = np.reshape(result["bboxes"], (-1, numbered["bboxes"].shape[1]))
            result["bboxes"] = boxes[:, :-1]
            kept = boxes[:, -1].astype(np.int64)
            moved = _follow_boxes(sample, names["bboxes"], others | moved, kept, boxes)
        return sample | moved | {names[name]: _like(given[name], result[name]) for name in given}

    def __reduce__(self) -> tuple[Any, ...]:
        return Albumentations, (self.transform,)

    def __repr__(self) -> str:
        return f"Albumentations({self.transform!r})"


def _other_masks(others: dict[str, Any], size: tuple[int, int]) -> dict[str, tuple[Any, bool]]:
    """Each with whether it is a stack, of count x height x width."""
    masks = {}
    for name, value in others.items():
        if name.endswith(".array"):
            continue
        shape = getattr(value, "shape", ())
        is_named = _core.names_mask(name) or _core.names_labels(name)
        is_flat, is_stack = shape[:2] == size, shape[1:] == size
        if shape == size or (is_named and len(shape) == 3 and (is_flat or is_stack)):
            masks[name] = value, is_stack and (not is_flat or name.endswith("masks"))
        elif is_flat or is_stack or _core.names_geometry(name):
            raise UsageError(
                f"Albumentations would leave the field '{name}' behind; if it is in pixels, name "
                f"it in the additional_targets of Compose, and if not, rename it to '{name}.array'"
            )
    return masks


def _planes_of(name: str, masks: dict[str, tuple[Any, bool]]) -> dict[str, Any]:
    """A mask as the targets that go through a pipeline, in a type that OpenCV has."""
    mask, is_stack = masks[name]
    narrower = {"bool": np.uint8, "int64": np.int32}.get(mask.dtype.name, mask.dtype)
    planes = mask.astype(narrower) if is_stack else [mask.astype(narrower)]
    return {f"{name} {number}": plane for number, plane in enumerate(planes)}


def _joined(name: str, masks: dict[str, tuple[Any, bool]], result: dict[str, Any]) -> Any:
    mask, is_stack = masks[name]
    planes = [np.asarray(result[f"{name} {at}"]) for at in range(len(mask) if is_stack else 1)]
    if not planes:
        image = result["image"]  # ToTensorV2 has put its channels first.
        size = image.shape[:2] if isinstance(image, np.ndarray) else image.shape[1:]
        return np.zeros((0, *size), mask.dtype)
    return (np.stack(planes) if is_stack else planes[0]).astype(mask.dtype)


def _numbered(boxes: Any) -> Any:
    """With a further column that tells afterwards which are left."""
    rows = np.asarray(boxes, np.float32).reshape(len(boxes), -1 if len(boxes) else 4)
    return np.column_stack([rows, np.arange(len(rows), dtype=np.float32)])


def _follow_boxes(
    sample: dict[str, Any], name: str, others: dict[str, Any], kept: Any, boxes: Any
) -> dict[str, Any]:
    """The other fields, with the rows of the boxes that were kept, and their areas scaled."""
    before = _numbered(sample[name])
    followed = dict(others)
    if not np.array_equal(kept, before[:, -1]):
        for field in _core.fields_of_boxes(Schema().flatten(others | {name: before}), name):
            rows = others[field]
            followed[field] = rows[kept] if hasattr(rows, "shape") else [rows[at] for at in kept]
    if "area" in others and np.shape(others["area"]) == (len(before),):
        old, new = ((one[:, 2:4] - one[:, :2]).prod(1) for one in (before[kept], boxes))
        followed["area"] = (followed["area"] * new / old).astype(np.float32)
    return followed


def _like(given: Any, result: Any) -> Any:
    """Gives a list, and so the boxes or labels of which none are left, the type they came in."""
    if not isinstance(given, np.ndarray) or (len(result) > 0 and not isinstance(result, list)):
        return result
    return np.asarray(result, given.dtype).reshape(len(result), *given.shape[1:])
