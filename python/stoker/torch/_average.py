"""A moving average of a model's weights."""

from collections.abc import Mapping

import torch

from stoker.torch._weights import update_state, weights_of


class Average:
    def __init__(self, model: torch.nn.Module) -> None:
        self.model = model
        self.tensors: dict[str, torch.Tensor] = {}
        self._set_aside: dict[str, torch.Tensor] = {}

    def update(self, decay: float) -> None:
        averages, weights = [], []
        for name, weight in weights_of(self.model).items():
            average = self.tensors.get(name)
            if average is not None and weight.is_floating_point() and average.shape == weight.shape:
                averages.append(average)
                weights.append(weight)
            else:  # In 16 bits, the small changes of an average would be rounded away.
                is_narrow = weight.is_floating_point() and weight.element_size() < 4
                self.tensors[name] = weight.float() if is_narrow else weight.clone()
        if averages:  # Not by lerp, which makes NaN of a mask's infinities.
            torch._foreach_mul_(averages, decay)
            torch._foreach_add_(averages, weights, alpha=1 - decay)

    def use(self, used: bool) -> None:
        if used and self.tensors and not self._set_aside:
            self._set_aside = {name: one.clone() for name, one in weights_of(self.model).items()}
            update_state(self.model, self.tensors)
        elif not used and self._set_aside:
            update_state(self.model, self._set_aside)
            self._set_aside = {}

    def load(self, saved: Mapping[str, torch.Tensor]) -> None:
        weights = weights_of(self.model) if saved else {}
        self.tensors = {
            name: torch.empty_like(weights[name], dtype=one.dtype).copy_(one)
            for name, one in saved.items()
        }
