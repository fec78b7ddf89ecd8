"""What a checkpoint keeps beside the weights, as named arrays."""

import json
from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.optim import Optimizer

from stoker._base.errors import DataError
from stoker._base.values import NumpyArray
from stoker.torch._model import buffers as _buffers, tree, weights as _weights
from stoker.torch._tensors import to_tensor
from stoker.torch._training import optimizer as _optimizer
from stoker.torch._training.switching import Switch

# In optimizer.safetensors: the JSON that says how the other arrays are nested.
_LAYOUT = "stoker.layout"


class Parts(NamedTuple):
    model: torch.nn.Module
    optimizers: Mapping[str, Optimizer]
    switch: Switch
    device: torch.device


def to_arrays(parts: Parts, carried: Mapping[str, Any]) -> dict[str, Any]:
    model = parts.model
    arrays: dict[str, Any] = {}

    def store(prefix: str, path: str, tensor: torch.Tensor) -> str:
        path = prefix + path
        while path in arrays:
            path += "'"
        arrays[path] = tensor
        return path

    layout: dict[str, Any] = {"optimizers": {}}
    for prefix, optimizer in parts.optimizers.items():
        by_name, rest = _optimizer.state_of(optimizer, model)
        layout["optimizers"][prefix] = [
            tree.encode(by_name, "", partial(store, prefix)),
            tree.encode(rest, "optimizer", partial(store, prefix)),
        ]
    switched = set(parts.switch.parameters())
    others = {
        "model": _weights.extra_state_of(model),
        "buffers": _buffers.outside_state_dict(model),
        # The file of weights has them as they are for evaluation.
        "training": {name: one for name, one in _parameters(model).items() if one in switched},
        "carried": carried,
    }
    for name, value in others.items():
        layout[name] = tree.encode(value, f"stoker.{name}", partial(store, ""))
    return {**arrays, _LAYOUT: np.frombuffer(json.dumps(layout).encode(), np.uint8)}


def load(parts: Parts, state: Mapping[str, NumpyArray]) -> Any:
    """Returns what was carried."""
    if _LAYOUT not in state:
        raise DataError("the optimizer was saved by a C++ program, so only the weights can be used")
    layout = json.loads(state[_LAYOUT].tobytes())
    decode = partial(tree.decode, fetch=lambda path: to_tensor(state[path]))
    model = parts.model
    for prefix, optimizer in parts.optimizers.items():
        _optimizer.load_state(optimizer, model, *map(decode, layout["optimizers"][prefix]))
    if extra_state := decode(layout["model"]):
        _weights.update_state(model, extra_state)
    _buffers.load(model, decode(layout.get("buffers")) or {}, parts.device)
    parameters = _parameters(model)
    for name, value in (decode(layout.get("training")) or {}).items():
        parameters[name].detach().copy_(value)
    return decode(layout["carried"])


def _parameters(model: torch.nn.Module) -> dict[str, torch.Tensor]:
    return {_weights.plain_name(name): one for name, one in model.named_parameters()}
