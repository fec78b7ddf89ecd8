"""Scaling and clipping gradients, without making a GPU wait."""

import math
from collections.abc import Iterable

import torch

from stoker.torch._model.weights import as_real


def _dense(parameters: Iterable[torch.Tensor]) -> list[torch.Tensor]:
    """Real, dense tensors whose change is the gradients'."""
    gradients = []
    for parameter in parameters:
        if parameter.grad is not None:
            if parameter.grad.is_sparse:
                parameter.grad = parameter.grad.coalesce()
                gradients.append(parameter.grad._values())
            else:
                parameter.grad = parameter.grad.resolve_conj()
                gradients.append(as_real(parameter.grad))
    return gradients


def scale(parameters: Iterable[torch.Tensor], factor: float) -> None:
    if gradients := _dense(parameters):
        torch._foreach_mul_(gradients, factor)


def clip_values(parameters: Iterable[torch.Tensor], limit: float) -> None:
    if gradients := _dense(parameters):
        torch._foreach_clamp_min_(gradients, -limit)
        torch._foreach_clamp_max_(gradients, limit)


def clip_norm(parameters: Iterable[torch.Tensor], limit: float) -> torch.Tensor:
    """As torch's clip_grad_norm_, which does not take sparse gradients."""
    gradients = _dense(parameters)
    norm: torch.Tensor = torch.nn.utils.get_total_norm(gradients)
    if gradients and math.isfinite(limit):
        torch._foreach_mul_(gradients, torch.clamp(limit / (norm + 1e-6), max=1.0))
    return norm
