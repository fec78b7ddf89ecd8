"""A module's parameters and buffers, under the names that it has without `torch.compile`."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from stoker._errors import DataError, UsageError
from stoker._files import load_safetensors
from stoker._sources import PathLike
from stoker.torch._tensors import to_tensor


def plain_name(name: str) -> str:
    return ".".join(part for part in name.split(".") if part != "_orig_mod")


def as_real(tensor: torch.Tensor) -> torch.Tensor:
    """Complex numbers are saved as pairs, along a new last axis."""
    return torch.view_as_real(tensor.resolve_conj()) if tensor.is_complex() else tensor


def weights_of(model: torch.nn.Module) -> dict[str, torch.Tensor]:
    weights = {}
    for name, value in model.state_dict().items():
        if torch.nn.parameter.is_lazy(value):
            raise UsageError(f"'{name}' has no shape yet; run a batch through the lazy model first")
        if isinstance(value, torch.Tensor):
            weights[plain_name(name)] = as_real(value)
    return weights


def extra_state_of(model: torch.nn.Module) -> dict[str, Any]:
    """The entries of its state_dict that are no tensors, which come from `get_extra_state`."""
    entries = model.state_dict().items()
    return {plain_name(name): one for name, one in entries if not isinstance(one, torch.Tensor)}


def update_state(model: torch.nn.Module, entries: Mapping[str, Any]) -> None:
    state = model.state_dict()
    for name, old in state.items():
        new = entries.get(plain_name(name), old)
        is_paired = isinstance(old, torch.Tensor) and old.is_complex() and not new.is_complex()
        state[name] = torch.view_as_complex(new) if is_paired else new
    model.load_state_dict(state)


def load_weights(model: torch.nn.Module, weights: PathLike | Mapping[str, Any]) -> None:
    """Sets every parameter and buffer of a model, from a safetensors file or from arrays.

    Raises DataError, changing nothing, if any is missing, extra or of another shape.
    """
    place = "" if isinstance(weights, Mapping) else f"{weights}: "
    given = weights if isinstance(weights, Mapping) else load_safetensors(weights).arrays
    own = weights_of(model)
    # Such buffers take their shape as they load, as those of quantization observers do.
    unsized = {plain_name(name) for name, one in model.named_buffers() if one.numel() <= 1}
    for name, value in given.items():
        if name not in own:
            raise DataError(f"{place}the model has no weight '{name}'")
        if tuple(value.shape) != tuple(own[name].shape) and name not in unsized:
            raise DataError(
                f"{place}the weight '{name}' is {list(value.shape)}, but the model's is "
                f"{list(own[name].shape)}"
            )
    if missing := [name for name in own if name not in given]:
        raise DataError(f"{place}the model's weight '{missing[0]}' is missing")
    update_state(
        model,
        {
            name: to_tensor(one) if isinstance(one, np.ndarray) else one
            for name, one in given.items()
        },
    )
