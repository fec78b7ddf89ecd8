"""What a checkpoint keeps beside the weights, as named arrays."""

import json
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import torch
from torch.optim import Optimizer

from stoker._errors import DataError
from stoker._values import NumpyArray
from stoker.torch import _optimizer, _tree, _weights
from stoker.torch._tensors import to_tensor

# In optimizer.safetensors: the JSON that says how the other arrays are nested.
_LAYOUT = "stoker.layout"


def to_arrays(
    model: torch.nn.Module, optimizers: Mapping[str, Optimizer], carried: Mapping[str, Any]
) -> dict[str, Any]:
    arrays: dict[str, Any] = {}

    def store(prefix: str, path: str, tensor: torch.Tensor) -> str:
        path = prefix + path
        while path in arrays:
            path += "'"
        arrays[path] = tensor
        return path

    layout: dict[str, Any] = {"optimizers": {}}
    for prefix, optimizer in optimizers.items():
        by_name, rest = _optimizer.state_of(optimizer, model)
        layout["optimizers"][prefix] = [
            _tree.encode(by_name, "", partial(store, prefix)),
            _tree.encode(rest, "optimizer", partial(store, prefix)),
        ]
    layout["model"] = _tree.encode(_weights.extra_state_of(model), "model", partial(store, ""))
    layout["carried"] = _tree.encode(carried, "stoker.carried", partial(store, ""))
    return {**arrays, _LAYOUT: np.frombuffer(json.dumps(layout).encode(), np.uint8)}


def load(
    model: torch.nn.Module, optimizers: Mapping[str, Optimizer], state: Mapping[str, NumpyArray]
) -> Any:
    """Returns what was carried."""
    if _LAYOUT not in state:
        raise DataError("the optimizer was saved by a C++ program, so only the weights can be used")
    layout = json.loads(state[_LAYOUT].tobytes())
    decode = partial(_tree.decode, fetch=lambda path: to_tensor(state[path]))
    for prefix, optimizer in optimizers.items():
        _optimizer.load_state(optimizer, model, *map(decode, layout["optimizers"][prefix]))
    if extra_state := decode(layout["model"]):
        _weights.update_state(model, extra_state)
    return decode(layout["carried"])
