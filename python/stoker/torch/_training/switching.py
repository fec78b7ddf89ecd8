"""Optimizers with train() and eval(), which move the weights between two points.

Schedule-free optimizers take gradients at one point, and give their result at the other.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import torch


class Switch:
    def __init__(self, optimizers: Iterable[torch.optim.Optimizer]) -> None:
        self._optimizers: list[Any] = [
            one
            for one in optimizers
            if callable(getattr(one, "train", None)) and callable(getattr(one, "eval", None))
        ]
        self._is_training = False

    def parameters(self) -> list[torch.Tensor]:
        groups = [group for one in self._optimizers for group in one.param_groups]
        return [parameter for group in groups for parameter in group["params"]]

    def _set(self, training: bool) -> None:
        self._is_training = training
        for optimizer in self._optimizers:
            optimizer.train() if training else optimizer.eval()

    @contextmanager
    def training(self) -> Iterator[None]:
        """Afterwards the model holds the result, ready to be used or saved."""
        self._set(True)
        try:
            yield
        finally:
            self._set(False)

    @contextmanager
    def evaluating(self) -> Iterator[bool]:
        """Tells whether the weights will move back. They do so exactly: the optimizer's own way
        back rounds, which would make a run depend on when it was saved."""
        was_training = self._is_training
        kept = {one: one.detach().clone() for one in self.parameters()} if was_training else {}
        self._set(False)
        try:
            yield bool(kept)
        finally:
            if was_training:
                self._set(True)
            for parameter, value in kept.items():
                parameter.detach().copy_(value)
