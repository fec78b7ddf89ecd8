"""A step's results, made safe to read later."""

from collections.abc import Mapping
from copy import copy
from typing import Any

import numpy as np
import torch

from stoker._base.errors import UsageError
from stoker._train.outputs import Mean, Output, Raw

_LOSSES = (torch.Tensor, Mean)
_MAPPINGS = (dict, Mapping)  # The first is far quicker to test for.


def named(outputs: Any) -> Mapping[str, Any]:
    if isinstance(outputs, _LOSSES):
        return {"loss": outputs}
    if isinstance(outputs, _MAPPINGS):
        return outputs
    raise UsageError(f"the step must return a dict or a loss, not {type(outputs).__name__}")


def detached(name: str, output: Any) -> Any:
    """From a GPU it starts a copy to the host, so that reading it later does not wait for the steps
    that have been queued since."""
    if isinstance(output, torch.Tensor) and output.is_cpu and output.numel() == 1:
        return float(output.item())
    output = copy(output) if isinstance(output, Output) else Mean(output, None)
    if isinstance(output, Raw):
        is_tensor = isinstance(output.value, torch.Tensor)
        output.value = output.value.detach() if is_tensor else output.value
        return output
    if isinstance(output, Mean):
        _check_scalar(name, output.value)
        if output.weight is not None:
            _check_scalar(name, output.weight)
    parts = (output.value, output.weight)
    output.value, output.weight = map(_start_copy, parts)
    if on_gpu := [one for one in parts if isinstance(one, torch.Tensor) and one.is_cuda]:
        output.arrival = torch.cuda.current_stream(on_gpu[0].device).record_event()
    return output


def all_detached(outputs: Mapping[str, Any]) -> dict[str, Any]:
    return {name: detached(name, output) for name, output in outputs.items()}


def loss_in(outputs: Mapping[str, Any]) -> Any:
    loss = outputs.get("loss")
    loss = loss.value if isinstance(loss, Mean) else loss
    if not isinstance(loss, torch.Tensor) or not loss.requires_grad:
        raise UsageError("the step must return a 'loss', a mean that depends on the parameters")
    return loss


def _start_copy(value: Any) -> Any:
    """A copy, because a tensor may be a view of a weight that is about to change."""
    if not isinstance(value, torch.Tensor):
        return value
    if value.is_cuda:
        return value.detach().to("cpu", non_blocking=True)
    return value.detach().clone()


def _check_scalar(name: str, value: Any) -> None:
    is_tensor = isinstance(value, torch.Tensor)
    if not (value.numel() == 1 if is_tensor else isinstance(value, int | float | np.number)):
        found = f"of shape {list(value.shape)}" if hasattr(value, "shape") else repr(value)
        raise UsageError(
            f"the step's output '{name}' must be a scalar, a mean over the batch, but is {found}; "
            "stoker.Sum and stoker.Raw take arrays"
        )
