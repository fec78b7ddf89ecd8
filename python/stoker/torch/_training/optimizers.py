"""All of a learner's optimizers, as one."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import torch
from torch.optim import Optimizer

from stoker._base.errors import UsageError
from stoker.torch._training import optimizer as _optimizer
from stoker.torch._training.closure import Recording, needs_closure
from stoker.torch._training.switching import Switch


class Optimizers:
    def __init__(self, given: Optimizer | Mapping[str, Optimizer]) -> None:
        if isinstance(given, list | tuple):
            raise UsageError("TorchLearner: give several optimizers in a dict, by name")
        self.by_prefix = (
            {f"{key}/": one for key, one in given.items()}
            if isinstance(given, Mapping)
            else {"": given}
        )
        """By what the names of their hyper-parameters and state begin with: "generator/"."""
        self.all = list(self.by_prefix.values())
        self.name = ", ".join(key + _optimizer.describe(one) for key, one in self.by_prefix.items())
        self.switch = Switch(self.all)
        self._with_closure = [one for one in self.all if needs_closure(one)]
        self.recording = Recording() if self._with_closure else None
        """None unless one of them runs the step again by itself."""

    def follow_parameters(self) -> None:
        """Moves state that was made before the parameters went to their device."""
        for optimizer in self.all:
            if optimizer.state:
                _optimizer.load_in_place(optimizer, optimizer.state_dict())

    def groups(self) -> list[dict[str, Any]]:
        return [group for one in self.all for group in one.param_groups]

    def parameters(self) -> list[torch.Tensor]:
        return list(dict.fromkeys(one for group in self.groups() for one in group["params"]))

    def change_gradients(self, change: Callable[..., Any], *arguments: Any) -> Any:
        if self.recording:
            self.recording.changes.append(partial(change, *arguments))
        return change(*arguments)

    def step(self) -> None:
        for optimizer in self.all:
            if self.recording and optimizer in self._with_closure:
                optimizer.step(self.recording.closure(optimizer, self._zero_gradients))
            else:
                optimizer.step()

    def discard(self) -> None:
        self._zero_gradients()
        self.recording = Recording() if self._with_closure else None

    def _zero_gradients(self) -> None:
        for optimizer in self.all:
            if getattr(optimizer.zero_grad, "__func__", None) is Optimizer.zero_grad:
                for group in optimizer.param_groups:  # The same, without its profiling hooks.
                    for parameter in group["params"]:
                        parameter.grad = None
            else:
                optimizer.zero_grad()

    def hyperparameters(self) -> dict[str, list[float]]:
        return {
            prefix + name: values
            for prefix, optimizer in self.by_prefix.items()
            for name, values in _optimizer.hyperparameters(optimizer).items()
        }

    def set_hyperparameter(self, name: str, values: Sequence[float]) -> None:
        prefix = name[: name.rfind("/") + 1]
        if prefix not in self.by_prefix:
            raise UsageError(f"no optimizer has the hyper-parameter '{name}'")
        _optimizer.set_hyperparameter(self.by_prefix[prefix], name[len(prefix) :], values)
