"""The adapter for Albumentations."""

import copy
import threading
from typing import Any

import numpy as np

from stoker._base.errors import UsageError

_THEIR_NAMES = {"boxes": "bboxes", "points": "keypoints"}
_OUR_FORMATS = {"bboxes": "pascal_voc", "keypoints": "xy"}


class Albumentations:
    """Adapts an Albumentations pipeline to `map`, and seeds it for each sample.

    The fields "image", "mask", "boxes" and "points" go through it, with its additional targets and
    label fields. It also works with threads or processes.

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
        self._copies.transform.set_random_seed(int(rng.integers(2**32)))
        names = {_THEIR_NAMES.get(name, name): name for name in sample}
        given = {theirs: sample[ours] for theirs, ours in names.items() if theirs in self._inputs}
        result = self._copies.transform(**given)
        return sample | {names[name]: _like(given[name], result[name]) for name in given}

    def __reduce__(self) -> tuple[Any, ...]:
        return Albumentations, (self.transform,)

    def __repr__(self) -> str:
        return f"Albumentations({self.transform!r})"


def _like(given: Any, result: Any) -> Any:
    """Gives a list, and so the boxes or labels of which none are left, the type they came in."""
    if not isinstance(given, np.ndarray) or (len(result) > 0 and not isinstance(result, list)):
        return result
    return np.asarray(result, given.dtype).reshape(len(result), *given.shape[1:])
