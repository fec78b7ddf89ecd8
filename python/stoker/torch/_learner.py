"""TorchLearner."""

import inspect
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, SupportsFloat

import numpy as np
import torch

from stoker._callbacks import Callback
from stoker._errors import DataError, UsageError
from stoker._learner import Learner
from stoker._randomness import seed_globals
from stoker._values import NumpyArray
from stoker.torch import _optimizer, _tree, _weights
from stoker.torch._scheduler import Interval, Scheduler
from stoker.torch._tensors import Device, checked_device, copier_for, default_device, to_tensor

Step = Callable[[Any, Any], Mapping[str, Any] | torch.Tensor]

# In optimizer.safetensors: the JSON that says how the other arrays are nested.
_LAYOUT = "stoker.layout"


class TorchLearner(Learner):
    """Trains any `torch.nn.Module`, compiled or not, with any optimizer.

    `step(model, batch)` gets a batch of tensors on the model's device. It returns a dict of
    scalars, each a mean over the batch, of which "loss" is minimized; or the loss alone. The same
    step serves for evaluation, in evaluation mode and without gradients.

    Args:
        device: Where the model and the batches go. By default a CUDA device if there is one.
        deterministic: On the CPU, turns on torch's deterministic algorithms for the whole process.
            Without them some operations do not repeat bit for bit, and so neither does a resume.
        scheduler: A torch scheduler of this optimizer, which is stepped and saved with the run.
        scheduler_interval: It is stepped after each "step", or if this says so each "epoch".
        scheduler_metric: For ReduceLROnPlateau, the logged value that it gets after each epoch.
    """

    def __init__(
        self,
        model: torch.nn.Module,
        optimizer: torch.optim.Optimizer,
        step: Step,
        *,
        device: Device | None = None,
        deterministic: bool = True,
        scheduler: Any = None,
        scheduler_interval: Interval | None = None,
        scheduler_metric: str | None = None,
    ) -> None:
        self.device = _usual_device(model) if device is None else checked_device(device)
        self.model = model
        self.optimizer = optimizer
        self.step = step
        self.scheduler = scheduler
        model.to(self.device)
        if optimizer.state:  # State made before the move has to follow the parameters.
            optimizer.load_state_dict(optimizer.state_dict())
        if deterministic and self.device.type == "cpu":
            torch.use_deterministic_algorithms(True)
            # That switch would also have every new tensor filled, which only costs time.
            torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
        if scheduler is not None and scheduler.optimizer is not optimizer:
            raise UsageError("TorchLearner: the scheduler belongs to another optimizer")
        self._callbacks = (
            []
            if scheduler is None
            else [Scheduler(scheduler, scheduler_interval, scheduler_metric)]
        )
        self._optimizer_name = _optimizer.describe(optimizer)
        self._copier = copier_for(self.device)
        self._needs_closure = _needs_closure(optimizer)
        self._repeatable: list[tuple[Any, float]] = []

    def seed(self, seed: int) -> None:
        """Seeds torch, and also `random` and NumPy, which steps often use too."""
        seed_globals(seed)
        if self.device.type == "cuda":
            torch.cuda.default_generators[self.device.index].manual_seed(seed)

    def backward(self, batch: Any, weight: float) -> dict[str, SupportsFloat]:
        if not self.model.training:
            self.model.train()
        batch = self._copier.finish(self._copier.start(batch))
        if self._needs_closure:
            self._repeatable.append((batch, weight))
        return self._differentiate(batch, weight)

    def _differentiate(self, batch: Any, weight: float) -> dict[str, Any]:
        with torch.enable_grad():
            outputs = _named(self.step(self.model, batch))
            loss = outputs.get("loss")
            scalars = _scalars(outputs)
            if not isinstance(loss, torch.Tensor) or not loss.requires_grad:
                raise UsageError("the step must return a 'loss' that depends on the parameters")
            torch.autograd.backward(loss if weight == 1 else loss * weight)
        return scalars

    def _closure(self) -> Any:
        self.optimizer.zero_grad()
        return sum(self._differentiate(*given)["loss"] * given[1] for given in self._repeatable)

    def apply(self) -> None:
        if self._needs_closure:
            self.optimizer.step(self._closure)
        else:
            self.optimizer.step()
        self.discard()

    def discard(self) -> None:
        self.optimizer.zero_grad()
        self._repeatable.clear()

    def evaluate(self, batch: Any) -> dict[str, SupportsFloat]:
        batch = self._copier.finish(self._copier.start(batch))
        with _evaluation_mode(self.model), torch.no_grad():
            return _scalars(_named(self.step(self.model, batch)))

    def weights(self) -> dict[str, torch.Tensor]:
        return _weights.weights_of(self.model)

    def load_weights(self, weights: dict[str, NumpyArray]) -> None:
        _weights.load_weights(self.model, weights)

    def optimizer_name(self) -> str:
        return self._optimizer_name

    def optimizer_state(self) -> dict[str, Any]:
        arrays: dict[str, Any] = {}

        def store(path: str, tensor: torch.Tensor) -> str:
            while path in arrays:
                path += "'"
            arrays[path] = tensor
            return path

        by_name, rest = _optimizer.state_of(self.optimizer, self.model)
        layout = {
            "parameters": _tree.encode(by_name, "", store),
            "optimizer": _tree.encode(rest, "optimizer", store),
            "model": _tree.encode(_weights.extra_state_of(self.model), "model", store),
        }
        return {**arrays, _LAYOUT: np.frombuffer(json.dumps(layout).encode(), np.uint8)}

    def load_optimizer_state(self, state: dict[str, NumpyArray]) -> None:
        if not state:
            return
        if _LAYOUT not in state:
            raise DataError(
                "the optimizer was saved by a C++ program, so only the weights can be used"
            )
        layout = json.loads(state[_LAYOUT].tobytes())
        parts = {
            name: _tree.decode(part, lambda path: to_tensor(state[path]))
            for name, part in layout.items()
        }
        _optimizer.load_state(self.optimizer, self.model, parts["parameters"], parts["optimizer"])
        if parts["model"]:
            _weights.update_state(self.model, parts["model"])

    def hyperparameters(self) -> dict[str, list[float]]:
        return _optimizer.hyperparameters(self.optimizer)

    def set_hyperparameter(self, name: str, values: Sequence[float]) -> None:
        _optimizer.set_hyperparameter(self.optimizer, name, values)

    def callbacks(self) -> Sequence[Callback]:
        return self._callbacks

    def __repr__(self) -> str:
        model = type(getattr(self.model, "_orig_mod", self.model)).__name__
        return f"TorchLearner({model}, {self._optimizer_name}, device='{self.device}')"


def _usual_device(model: torch.nn.Module) -> torch.device:
    """A model that its user has put on a GPU stays there."""
    on_gpu = (parameter.device for parameter in model.parameters() if parameter.is_cuda)
    return next(on_gpu, None) or default_device()


def _needs_closure(optimizer: torch.optim.Optimizer) -> bool:
    """Whether it runs the step again by itself, as L-BFGS does."""
    closure = inspect.signature(type(optimizer).step).parameters.get("closure")
    return closure is not None and closure.default is closure.empty


def _named(outputs: Any) -> Mapping[str, Any]:
    if isinstance(outputs, torch.Tensor):
        return {"loss": outputs}
    if not isinstance(outputs, Mapping):
        raise UsageError(f"the step must return a dict or a loss, not {type(outputs).__name__}")
    return outputs


def _scalars(outputs: Mapping[str, Any]) -> dict[str, Any]:
    scalars: dict[str, Any] = {}
    for name, value in outputs.items():
        if isinstance(value, torch.Tensor) and value.numel() == 1:
            # Cloned, because it may be a view of a weight that is about to change.
            scalars[name] = value.detach().clone()
        elif isinstance(value, int | float | np.number):
            scalars[name] = value
        else:
            found = f"of shape {list(value.shape)}" if hasattr(value, "shape") else repr(value)
            raise UsageError(
                f"the step's output '{name}' must be a scalar, a mean over the batch, "
                f"but is {found}"
            )
    return scalars


@contextmanager
def _evaluation_mode(model: torch.nn.Module) -> Iterator[None]:
    """Afterwards each module has the mode it had, so a layer frozen with eval() stays frozen."""
    modes = [(module, module.training) for module in model.modules()]
    model.eval()
    try:
        yield
    finally:
        for module, training in modes:  # Parents come first, so their children's modes prevail.
            if module.training != training:
                module.train(training)
