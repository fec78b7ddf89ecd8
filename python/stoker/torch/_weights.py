"""A module's parameters and buffers, under the names that it has without `torch.compile`."""

from collections.abc import Iterable, Mapping
from typing import Any

import torch

from stoker import _core
from stoker._errors import DataError, UsageError
from stoker._sources import PathLike
from stoker._values import to_arrays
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


def _plain(weights: Mapping[str, Any]) -> dict[str, Any]:
    return to_arrays(
        {
            plain_name(name): as_real(one) if isinstance(one, torch.Tensor) else one
            for name, one in weights.items()
        }
    )


def load_weights(
    model: torch.nn.Module,
    weights: PathLike | Mapping[str, Any],
    *,
    rename: Mapping[str, str] | None = None,
    ignore: str | Iterable[str] = (),
    strict: bool = True,
) -> _core.LoadReport:
    """Sets a model's parameters and buffers by name. If that raises, nothing has changed.

    In a pattern, `*` stands for any text. Of tied weights, any one is enough.

    Args:
        weights: A safetensors file, a folder with a model.safetensors, or arrays by name.
        rename: Gives the stored weights new names, by the first pattern that fits. Each `*` in the
            new name stands for what the same one matched: {"module.*": "*"}.
        ignore: Patterns of names, after renaming, that are neither loaded nor missed: "fc.*".
        strict: Makes it a DataError if any weight is missing, extra or misshapen. Otherwise the
            rest is loaded, and the report names them.
    """
    stored = _plain(weights) if isinstance(weights, Mapping) else _core.read_weights(weights)
    # Such buffers take their shape as they load, as those of quantization observers do.
    unsized = {plain_name(name) for name, one in model.named_buffers() if one.numel() <= 1}
    slots = [
        (name, list(one.shape), one.data_ptr() if one.numel() else 0, name in unsized)
        for name, one in weights_of(model).items()
    ]
    patterns = [ignore] if isinstance(ignore, str) else list(ignore)
    try:
        arrays, report = _core.match_weights(
            slots, stored, list((rename or {}).items()), patterns, strict
        )
    except DataError as error:
        raise error if isinstance(weights, Mapping) else DataError(f"{weights}: {error}") from None
    update_state(model, {name: to_tensor(array) for name, array in arrays.items()})
    return report
