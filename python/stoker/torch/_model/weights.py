"""A module's parameters and buffers, under the names that it has without `torch.compile`."""

from collections.abc import Iterable, Mapping
from typing import Any

import torch

from stoker import _core
from stoker._base.errors import DataError, UsageError
from stoker._base.values import NumpyArray, PathLike, as_list, to_arrays
from stoker.torch._model import tree

# Ends the name of extra state that is no tensor. A plain `load_state_dict` then says that it does
# not know the entry, where it would otherwise hand the module these bytes.
_PACKED = ".packed"


def plain_name(name: str) -> str:
    if "_orig_mod" not in name:
        return name
    return ".".join(part for part in name.split(".") if part != "_orig_mod")


def named_parameters(model: torch.nn.Module) -> dict[str, torch.Tensor]:
    """A tied one has the first of its names."""
    return {plain_name(name): one for name, one in model.named_parameters()}


def is_extra_state(name: str) -> bool:
    return name.rpartition(".")[2] == "_extra_state"


def is_statistic(name: str) -> bool:
    return name.endswith(("running_mean", "running_var"))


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
    """The entries of its state_dict that come from `get_extra_state`, or are no tensors."""
    return {
        plain_name(name): one
        for name, one in model.state_dict().items()
        if is_extra_state(name) or not isinstance(one, torch.Tensor)
    }


def packed_state_of(model: torch.nn.Module) -> dict[str, NumpyArray]:
    """What `weights_of` leaves out, for a file of weights."""
    return {
        name + _PACKED: tree.pack(one, name)
        for name, one in extra_state_of(model).items()
        if not isinstance(one, torch.Tensor)
    }


def update_state(model: torch.nn.Module, entries: Mapping[str, Any]) -> None:
    state = model.state_dict()
    for name, old in state.items():
        new = entries.get(plain_name(name), old)
        are_tensors = isinstance(old, torch.Tensor) and isinstance(new, torch.Tensor)
        is_paired = are_tensors and old.is_complex() and not new.is_complex()
        state[name] = torch.view_as_complex(new) if is_paired else new
    model.load_state_dict(state)


def _plain(weights: Mapping[str, Any]) -> dict[str, Any]:
    return to_arrays(
        {
            plain_name(name): as_real(one) if isinstance(one, torch.Tensor) else one
            for name, one in weights.items()
        }
    )


def _slots_of(model: torch.nn.Module) -> list[tuple[str, list[int], int, bool, bool]]:
    """Each one's name, shape and memory, and whether it takes any shape or may be absent."""
    # Such buffers take their shape as they load, as those of quantization observers do.
    unsized = {plain_name(name) for name, one in model.named_buffers() if one.numel() <= 1}
    extra = extra_state_of(model)
    slots = [
        (name, list(one.shape), one.data_ptr() if one.numel() else 0, name in unsized, False)
        for name, one in weights_of(model).items()
        if name not in extra
    ]
    return slots + [(name, [], 0, True, not torch.is_tensor(one)) for name, one in extra.items()]


def load_weights(
    model: torch.nn.Module,
    weights: PathLike | Mapping[str, Any],
    *,
    rename: Mapping[str, str] | None = None,
    ignore: str | Iterable[str] = (),
    strict: bool = True,
) -> _core.LoadReport:
    """Loads pretrained or saved weights into a model, by name. If that raises, nothing has changed.

    In a pattern, `*` stands for any text. Of tied weights, any one is enough.

    Args:
        model: The module whose weights and extra state are set.
        weights: A safetensors file or index, a model's folder, or arrays by name.
        rename: Gives the stored weights new names, by the first pattern that fits. Each `*` in the
            new name stands for what the same one matched: {"module.*": "*"}.
        ignore: Patterns of names, after renaming, that are neither loaded nor missed: "fc.*".
        strict: Makes it a DataError if any weight is missing, extra or misshapen.

    Returns:
        The names that were loaded, and those that were not.

    Example:
        >>> report = stoker.torch.load_weights(model, stoker.best_weights("runs/a"))
    """
    stored = _plain(weights) if isinstance(weights, Mapping) else _core.read_weights(weights)
    stored = {name.removesuffix(_PACKED): array for name, array in stored.items()}
    try:
        arrays, report = _core.match_weights(
            _slots_of(model), stored, list((rename or {}).items()), as_list(ignore), strict
        )
    except DataError as error:
        if isinstance(weights, Mapping):
            raise
        raise DataError(f"{_core.plain_path(weights)}: {error}") from None
    update_state(model, {name: tree.unpack(array) for name, array in arrays.items()})
    return report
