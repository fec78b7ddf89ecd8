"""What happens at the backward passes and the optimizers' steps within a user's own update."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch.optim import Optimizer
from torch.overrides import TorchFunctionMode

_BACKWARD_FUNCTIONS = (torch.Tensor.backward, torch.autograd.backward)


class AtBackward(TorchFunctionMode):
    """Runs each backward pass outside autocast, and then calls `action`."""

    def __init__(self, device_type: str, action: Callable[[], None] | None) -> None:
        super().__init__()
        self._device_type = device_type
        self._action = action

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func not in _BACKWARD_FUNCTIONS and func is not torch.autograd.grad:
            return func(*args, **(kwargs or {}))
        with torch.autocast(self._device_type, enabled=False):
            result = func(*args, **(kwargs or {}))
            if self._action is not None and func in _BACKWARD_FUNCTIONS:
                self._action()
        return result


@contextmanager
def steps_outside_autocast(device_type: str, optimizers: Iterable[Optimizer]) -> Iterator[None]:
    """A closure is a forward pass again, so it gets autocast back."""
    were_enabled: list[bool] = []

    def with_autocast(value: Any) -> Any:
        if not callable(value) or isinstance(value, Optimizer) or not were_enabled[-1]:
            return value
        return torch.autocast(device_type, cache_enabled=False)(value)

    def before(_: Optimizer, arguments: Any, keywords: Any) -> Any:
        were_enabled.append(torch.is_autocast_enabled(device_type))
        torch.set_autocast_enabled(device_type, False)
        named = {name: with_autocast(value) for name, value in keywords.items()}
        return tuple(map(with_autocast, arguments)), named

    def after(*_: Any) -> None:
        torch.set_autocast_enabled(device_type, were_enabled.pop())

    with ExitStack() as hooks:
        for optimizer in optimizers:
            hooks.callback(optimizer.register_step_pre_hook(before).remove)
            hooks.callback(optimizer.register_step_post_hook(after).remove)
        yield
