"""A module's training and evaluation modes."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

import torch


@contextmanager
def evaluation_mode(model: torch.nn.Module) -> Iterator[None]:
    """Afterwards each module has the mode it had, so a layer frozen with eval() stays frozen."""
    modes = [(module, module.training) for module in model.modules()]
    try:
        _set_mode(model, False)
        yield
    finally:
        for module, training in modes:  # Parents come first, so their children's modes prevail.
            if module.training != training:
                _set_mode(module, training)


def _set_mode(module: torch.nn.Module, training: bool) -> None:
    with suppress(NotImplementedError):  # An exported program's mode was fixed by the export.
        module.train(training)
