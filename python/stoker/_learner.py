"""The interface between the Trainer and a model."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, SupportsFloat

from stoker._errors import UsageError
from stoker._values import NumpyArray, to_arrays

if TYPE_CHECKING:
    from stoker._callbacks import Callback

Outputs = Mapping[str, SupportsFloat]


class Learner(ABC):
    """A model, its optimizer and its loss, as the Trainer sees them.

    `stoker.torch.TorchLearner` is one. Derive from this class for another framework. Outputs are
    named means over the batch, which are turned into floats only when they are logged.
    """

    def seed(self, seed: int) -> None:  # noqa: B027
        """Seeds the random numbers of the next step, such as dropout's."""

    @abstractmethod
    def backward(self, batch: Any, weight: float) -> Outputs:
        """Adds `weight` times the gradient of the output "loss" to the gradients so far."""

    @abstractmethod
    def apply(self) -> None:
        """Updates the weights from the gradients, and clears those."""

    @abstractmethod
    def discard(self) -> None:
        """Clears the gradients without using them."""

    @abstractmethod
    def evaluate(self, batch: Any) -> Outputs:
        """Runs the model in evaluation mode. It changes no state."""

    @abstractmethod
    def weights(self) -> Mapping[str, Any]:
        """Parameters and buffers, as arrays or tensors, which may share the model's memory."""

    @abstractmethod
    def load_weights(self, weights: dict[str, NumpyArray]) -> None:
        """Sets what `weights` gave."""

    def optimizer_name(self) -> str:
        """The kind of optimizer, such as "AdamW". A resumed run compares it."""
        return type(self).__name__

    def optimizer_state(self) -> Mapping[str, Any]:
        """Whatever else an exact resume needs, apart from the hyper-parameters, as arrays."""
        return {}

    def load_optimizer_state(self, state: dict[str, NumpyArray]) -> None:
        """Sets what `optimizer_state` gave. It is empty if the optimizer is to start afresh."""
        if state:
            raise UsageError(f"{type(self).__name__} must define load_optimizer_state")

    def hyperparameters(self) -> Mapping[str, Sequence[float]]:
        """The optimizer's settings by name ("lr"), with one value for each parameter group."""
        return {}

    def set_hyperparameter(self, name: str, values: Sequence[float]) -> None:
        """Sets one of them."""
        raise UsageError(f"{type(self).__name__} must define set_hyperparameter to set '{name}'")

    def callbacks(self) -> Sequence[Callback]:
        """Callbacks of its own, which a Trainer runs after the user's."""
        return ()


class LearnerBridge:
    """Checks and converts what a Learner returns to the core, and passes the other calls on."""

    def __init__(self, learner: Learner) -> None:
        if not isinstance(learner, Learner):
            raise UsageError(
                f"expected a Learner, not a {type(learner).__name__}; a torch model goes into "
                "stoker.torch.TorchLearner(model, optimizer, step)"
            )
        self.learner = learner

    def __getattr__(self, name: str) -> Any:
        return getattr(self.learner, name)

    def backward(self, batch: Any, weight: float) -> dict[str, SupportsFloat]:
        return _checked(self.learner.backward(batch, weight), "backward")

    def evaluate(self, batch: Any) -> dict[str, SupportsFloat]:
        return _checked(self.learner.evaluate(batch), "evaluate")

    def weights(self) -> dict[str, NumpyArray]:
        return to_arrays(self.learner.weights())

    def optimizer_state(self) -> dict[str, NumpyArray]:
        return to_arrays(self.learner.optimizer_state())

    def hyperparameters(self) -> dict[str, list[float]]:
        named = self.learner.hyperparameters()
        return {name: [float(value) for value in values] for name, values in named.items()}

    @contextmanager
    def continuing(self, folder: Path | None) -> Iterator[None]:
        """Lets a learner go on in its own run folder under a new Trainer, as when a notebook's cell
        is run again. A resume compares the starting hyper-parameters, which a schedule has moved
        since, so they are put back, unless the user has changed them."""
        if folder is None:
            yield
            return
        fits = vars(self.learner).setdefault("_stoker_fits", {})
        start, end = fits.get(folder.resolve(), (None, None))
        if end == self.hyperparameters() and (folder / "checkpoints").exists():
            for name in start.keys() & end.keys():
                if start[name] != end[name] and len(start[name]) == len(end[name]):
                    self.learner.set_hyperparameter(name, start[name])
        start = self.hyperparameters()
        try:
            yield
        finally:
            fits[folder.resolve()] = start, self.hyperparameters()


def _checked(outputs: Outputs, method: str) -> dict[str, SupportsFloat]:
    if not isinstance(outputs, Mapping):
        raise UsageError(f"a Learner's {method} must return a dict, not {type(outputs).__name__}")
    return dict(outputs)
