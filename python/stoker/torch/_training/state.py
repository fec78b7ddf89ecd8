"""What a checkpoint keeps beside the weights, as named arrays."""

import json
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import torch
from torch.nn import Module

from stoker._base.errors import DataError
from stoker._base.values import NumpyArray
from stoker.torch._model import buffers as _buffers, tree, weights as _weights
from stoker.torch._tensors import to_tensor
from stoker.torch._training import optimizer as _optimizer
from stoker.torch._training.optimizers import Optimizers

# In optimizer.safetensors: the JSON that says how the other arrays are nested.
_LAYOUT = "stoker.layout"


def to_arrays(model: Module, optimizers: Optimizers, carried: Mapping[str, Any]) -> dict[str, Any]:
    arrays: dict[str, Any] = {}

    def store(prefix: str, path: str, tensor: torch.Tensor) -> str:
        path = prefix + path
        while path in arrays:
            path += "'"
        arrays[path] = tensor
        return path

    layout: dict[str, Any] = {"optimizers": {}}
    for prefix, optimizer in optimizers.by_prefix.items():
        by_name, rest = _optimizer.state_of(optimizer, model)
        layout["optimizers"][prefix] = [
            tree.encode(by_name, "", partial(store, prefix)),
            tree.encode(rest, "optimizer", partial(store, prefix)),
        ]
    parameters = _weights.named_parameters(model)
    switched = set(optimizers.switch.parameters())
    others = {
        "model": _weights.extra_state_of(model),
        "buffers": _buffers.outside_state_dict(model),
        # The file of weights has them as they are for evaluation.
        "training": {name: one for name, one in parameters.items() if one in switched},
        "carried": carried,
    }
    for name, value in others.items():
        layout[name] = tree.encode(value, f"stoker.{name}", partial(store, ""))
    return {**arrays, _LAYOUT: np.frombuffer(json.dumps(layout).encode(), np.uint8)}


def load(
    model: Module, optimizers: Optimizers, state: Mapping[str, NumpyArray], device: torch.device
) -> Any:
    """Returns what was carried."""
    if _LAYOUT not in state:
        raise DataError("the optimizer was saved by a C++ program, so only the weights can be used")
    layout = json.loads(state[_LAYOUT].tobytes())
    decode = partial(tree.decode, fetch=lambda path: to_tensor(state[path]))
    for prefix, optimizer in optimizers.by_prefix.items():
        _optimizer.load_state(optimizer, model, *map(decode, layout["optimizers"][prefix]))
    if extra_state := decode(layout["model"]):
        _weights.update_state(model, extra_state)
    _buffers.load(model, decode(layout.get("buffers")) or {}, device)
    parameters = _weights.named_parameters(model)
    for name, value in (decode(layout.get("training")) or {}).items():
        parameters[name].detach().copy_(value)
    return decode(layout["carried"])
