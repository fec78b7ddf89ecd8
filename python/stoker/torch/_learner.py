"""TorchLearner."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

from stoker._callbacks import Callback
from stoker._errors import UsageError
from stoker._functions import parameters_of
from stoker._group import Group, launched_ranks
from stoker._learner import Layer, Learner, ParameterInfo, Precision
from stoker._outputs import Mean
from stoker._randomness import seed_globals
from stoker._values import NumpyArray
from stoker.torch import _gradients, _optimizer, _outputs, _state, _weights
from stoker.torch._average import Average
from stoker.torch._layers import layers_of
from stoker.torch._modes import evaluation_mode
from stoker.torch._reducer import Reducer, share_buffers
from stoker.torch._scheduler import Interval, Scheduler
from stoker.torch._tensors import (
    Device,
    checked_device,
    copier_for,
    default_device,
    map_tensors,
    to_tensor,
)

Step = Callable[..., Mapping[str, Any] | torch.Tensor | Mean]

_AUTOCAST_TYPES = {"full": None, "bfloat16": torch.bfloat16, "float16": torch.float16}


class TorchLearner(Learner):
    """Trains any `torch.nn.Module`, compiled or not, with any optimizer.

    `step(model, batch)` gets a batch of tensors on the model's device. It returns a dict of
    outputs, of which "loss" is minimized; or the loss alone. An output is a scalar mean over the
    batch, or a Mean, Sum or Raw. The same step serves for evaluation, in evaluation mode and
    without gradients.

    A step with a third parameter, `carried`, gets a dict in which to keep tensors for the next
    batch. They are detached and saved, and it is empty at the start of each pass over the data.

    Args:
        model: A module, or several in a dict, which the step gets as a ModuleDict.
        optimizer: An optimizer, or several in a dict. Their rates are then named "NAME/lr".
        update: Your own update, called as a step is, which calls backward, step and zero_grad as it
            likes. The step is then used for evaluation alone, and may be left out.
        precision: Runs the step under autocast. With "float16" the loss is scaled.
        device: Where the model and the batches go. By default `default_device()`.
        deterministic: On the CPU, turns on torch's deterministic algorithms for the whole process.
            Without them some operations do not repeat bit for bit, and so neither does a resume.
        scheduler: A torch scheduler, or a list of them, to be stepped and saved with the run.
        scheduler_interval: It is stepped after each "step", or if this says so each "epoch".
        scheduler_metric: For ReduceLROnPlateau, the logged value that it is given.
    """

    def __init__(
        self,
        model: torch.nn.Module | Mapping[str, torch.nn.Module],
        optimizer: torch.optim.Optimizer | Mapping[str, torch.optim.Optimizer],
        step: Step | None = None,
        *,
        update: Step | None = None,
        precision: Precision = "full",
        device: Device | None = None,
        deterministic: bool = True,
        scheduler: Any = None,
        scheduler_interval: Interval | None = None,
        scheduler_metric: str | None = None,
    ) -> None:
        if step is None and update is None:
            raise UsageError("TorchLearner needs a step or an update")
        if precision not in _AUTOCAST_TYPES:
            raise UsageError(f"precision must be one of {list(_AUTOCAST_TYPES)}, not {precision!r}")
        if isinstance(model, torch.nn.parallel.DistributedDataParallel):
            raise UsageError("the Trainer adds up the ranks' gradients, so give it model.module")
        self.model = model if isinstance(model, torch.nn.Module) else torch.nn.ModuleDict(model)
        self.device = _usual_device(self.model) if device is None else checked_device(device)
        self.optimizer = optimizer
        self.scheduler = scheduler
        self._step, self._update = _with_carried(step), _with_carried(update)
        self._precision = precision
        self._optimizers = _optimizer.by_prefix(optimizer)
        self._move_to_device()
        # One that no optimizer changes, such as a teacher, keeps the mode that it was given.
        optimized = set(self._parameters_named())
        models = [model] if isinstance(model, torch.nn.Module) else model.values()
        self._trained_models = [one for one in models if not optimized.isdisjoint(one.parameters())]
        if deterministic and self.device.type == "cpu":
            torch.use_deterministic_algorithms(True)
            # That switch would also have every new tensor filled, which only costs time.
            torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
        self._callbacks = self._scheduling(scheduler_interval, scheduler_metric)
        self._optimizer_name = ", ".join(
            prefix + _optimizer.describe(one) for prefix, one in self._optimizers.items()
        )
        self._copier = copier_for(self.device)
        self._with_closure = [one for one in self._optimizers.values() if _needs_closure(one)]
        self._average = Average(self.model)
        self._reducer: Reducer | None = None
        self._loss: Any = None
        self._latest: tuple[Any, dict[str, Any]] = (None, {})
        self._repeatable: list[tuple[Any, dict[str, Any], float]] = []
        self._carried: dict[str, Any] = {}
        self._evaluation_carried: dict[str, Any] = {}
        self._remembered: tuple[dict[str, torch.Tensor], dict[str, Any]] = ({}, {})

    def _move_to_device(self) -> None:
        self.model.to(self.device)
        for optimizer in self._optimizers.values():
            if optimizer.state:  # State made before the move has to follow the parameters.
                optimizer.load_state_dict(optimizer.state_dict())

    def _scheduling(self, interval: Interval | None, metric: str | None) -> list[Callback]:
        given = self.scheduler
        schedulers = given if isinstance(given, list | tuple) else [] if given is None else [given]
        if any(one.optimizer not in self._optimizers.values() for one in schedulers):
            raise UsageError("TorchLearner: the scheduler belongs to another optimizer")
        return [Scheduler(one, interval, metric) for one in schedulers]

    def seed(self, seed: int) -> None:
        """Seeds torch, and also `random` and NumPy, which steps often use too."""
        seed_globals(seed)
        if self.device.type == "cuda":
            torch.cuda.default_generators[self.device.index].manual_seed(seed)

    def _on_device(self, batch: Any) -> Any:
        return self._copier.finish(self._copier.start(batch))

    def _run(self, function: Step | None, batch: Any, carried: dict[str, Any]) -> Mapping[str, Any]:
        if function is None:
            raise UsageError("TorchLearner needs a step to evaluate with")
        if self._precision == "full":
            outputs = function(self.model, batch, carried)
        else:
            # Its cache of cast weights would outlast an optimizer's step within a user's update.
            narrow = _AUTOCAST_TYPES[self._precision]
            with torch.autocast(self.device.type, narrow, cache_enabled=False):
                outputs = function(self.model, batch, carried)
        if carried:
            carried.update(map_tensors(torch.detach, carried))
        return _outputs.named(outputs)

    def _train(self, function: Step | None, batch: Any, carried: dict[str, Any]) -> Any:
        for model in self._trained_models:
            if not model.training:
                model.train()
        if torch.is_grad_enabled():
            return self._run(function, batch, carried)
        with torch.enable_grad():
            return self._run(function, batch, carried)

    def forward(self, batch: Any) -> dict[str, Any]:
        batch = self._on_device(batch)
        if self._with_closure:
            self._latest = (batch, dict(self._carried))
        outputs = self._train(self._step, batch, self._carried)
        results = _detached(outputs)
        self._loss = _loss_in(outputs)
        return results

    def backward(self, weight: float) -> None:
        if self._with_closure:
            self._repeatable.append((*self._latest, weight))
        loss, self._loss = self._loss, None
        _differentiate(loss, weight)

    def _closure(self) -> Any:
        self._zero_gradients()
        total = 0
        for batch, carried, weight in self._repeatable:
            loss = _loss_in(self._train(self._step, batch, dict(carried)))
            _differentiate(loss, weight)
            total += loss.detach() * weight
        return total

    def apply(self) -> None:
        for optimizer in self._optimizers.values():
            if optimizer in self._with_closure:
                optimizer.step(self._closure)
            else:
                optimizer.step()
        self.discard()

    def _zero_gradients(self) -> None:
        for optimizer in self._optimizers.values():
            if getattr(optimizer.zero_grad, "__func__", None) is torch.optim.Optimizer.zero_grad:
                for group in optimizer.param_groups:  # The same, without its profiling hooks.
                    for parameter in group["params"]:
                        parameter.grad = None
            else:
                optimizer.zero_grad()

    def discard(self) -> None:
        self._zero_gradients()
        self._repeatable.clear()
        if self._reducer is not None and self._reducer.is_expecting:  # An error ended its step.
            self._reducer.close()
            self._reducer = None
        self._loss = None

    def has_own_update(self) -> bool:
        return self._update is not None

    def update(self, batch: Any) -> dict[str, Any]:
        self.discard()  # Gradients are not saved, so none may reach from one step into the next.
        return _detached(self._train(self._update, self._on_device(batch), self._carried))

    def _evaluate(self, batch: Any, carried: dict[str, Any]) -> Mapping[str, Any]:
        batch = self._on_device(batch)
        with evaluation_mode(self.model), torch.no_grad():
            return self._run(self._step, batch, carried)

    def evaluate(self, batch: Any) -> dict[str, Any]:
        return _detached(self._evaluate(batch, self._evaluation_carried))

    def start_pass(self, training: bool) -> None:
        (self._carried if training else self._evaluation_carried).clear()

    def weights(self) -> dict[str, torch.Tensor]:
        return _weights.weights_of(self.model)

    def load_weights(self, weights: dict[str, NumpyArray]) -> None:
        _weights.load_weights(self.model, weights)

    def optimizer_name(self) -> str:
        return self._optimizer_name

    def optimizer_state(self) -> dict[str, Any]:
        return _state.to_arrays(self.model, self._optimizers, self._carried)

    def load_optimizer_state(self, state: dict[str, NumpyArray]) -> None:
        carried = _state.load(self.model, self._optimizers, state) if state else {}
        self._carried = map_tensors(lambda one: one.to(self.device, copy=True), carried)

    def hyperparameters(self) -> dict[str, list[float]]:
        return {
            prefix + name: values
            for prefix, optimizer in self._optimizers.items()
            for name, values in _optimizer.hyperparameters(optimizer).items()
        }

    def set_hyperparameter(self, name: str, values: Sequence[float]) -> None:
        prefix = name[: name.rfind("/") + 1]
        if prefix not in self._optimizers:
            raise UsageError(f"no optimizer has the hyper-parameter '{name}'")
        _optimizer.set_hyperparameter(self._optimizers[prefix], name[len(prefix) :], values)

    def precision(self) -> Precision:
        return self._precision

    def _parameters_named(self, names: Sequence[str] = ()) -> list[torch.Tensor]:
        """Without names, those of the optimizers."""
        if names:
            named = {_weights.plain_name(key): one for key, one in self.model.named_parameters()}
            return [named[name] for name in names]
        groups = [group for one in self._optimizers.values() for group in one.param_groups]
        return list(dict.fromkeys(one for group in groups for one in group["params"]))

    def parameters(self) -> list[ParameterInfo]:
        optimized = set(self._parameters_named())
        found: dict[torch.Tensor, ParameterInfo] = {}
        for name, one in self.model.named_parameters(remove_duplicate=False):
            shape = (0,) if torch.nn.parameter.is_lazy(one) else tuple(one.shape)
            info = ParameterInfo([], shape, one.requires_grad and one in optimized)
            found.setdefault(one, info).names.append(_weights.plain_name(name))
        return list(found.values())

    def set_trainable(self, names: Sequence[str], trainable: bool) -> None:
        for parameter in self._parameters_named(names):
            parameter.requires_grad_(trainable)

    def scale_gradients(self, factor: float, names: Sequence[str]) -> None:
        _gradients.scale(self._parameters_named(names), factor)

    def clip_gradient_values(self, limit: float) -> None:
        _gradients.clip_values(self._parameters_named(), limit)

    def clip_gradient_norm(self, limit: float) -> Any:
        return _outputs.detached("norm", _gradients.clip_norm(self._parameters_named(), limit))

    def remember_buffers(self) -> None:
        buffers = {name: one.clone() for name, one in self.model.named_buffers()}
        self._remembered = (buffers, map_tensors(torch.clone, self._carried))

    def restore_buffers(self) -> None:
        buffers, self._carried = self._remembered
        for name, buffer in self.model.named_buffers():
            if name in buffers:
                buffer.detach().resize_as_(buffers[name]).copy_(buffers[name])

    def _reducer_for(self, group: Group) -> Reducer:
        parameters = [one for one in self._parameters_named() if one.requires_grad]
        if self._reducer is not None:
            if self._reducer.serves(group, parameters):
                return self._reducer
            self._reducer.close()
        if self._with_closure:
            raise UsageError("an optimizer that runs the step itself needs sync=LocalSteps(n)")
        self._reducer = Reducer(group, parameters)
        return self._reducer

    def expect_reduce(self, group: Group) -> None:
        self._reducer_for(group).is_expecting = True

    def reduce_gradients(self, group: Group) -> None:
        self._reducer_for(group).reduce()

    def share_buffers(self, group: Group, share: float, root: int) -> None:
        share_buffers(group, self.model.named_buffers(), share, root)

    def limit_threads(self, threads: int) -> None:
        torch.set_num_threads(min(torch.get_num_threads(), threads))

    def update_average(self, decay: float) -> None:
        self._average.update(decay)

    def use_average(self, used: bool) -> None:
        self._average.use(used)

    def average(self) -> dict[str, torch.Tensor]:
        return self._average.tensors

    def load_average(self, average: dict[str, NumpyArray]) -> None:
        self._average.load({name: to_tensor(array) for name, array in average.items()})

    def layers(self, batch: Any) -> list[Layer]:
        can_run = batch is not None and self._step is not None
        return layers_of(self.model, (lambda: self._evaluate(batch, {})) if can_run else None)

    def device_memory(self) -> int | None:
        return torch.cuda.max_memory_allocated(self.device) if self.device.type == "cuda" else None

    def callbacks(self) -> Sequence[Callback]:
        return self._callbacks

    def __repr__(self) -> str:
        model = type(getattr(self.model, "_orig_mod", self.model)).__name__
        return f"TorchLearner({model}, {self._optimizer_name}, device='{self.device}')"


def _usual_device(model: torch.nn.Module) -> torch.device:
    """A model that is on a GPU stays there, unless every rank would have the first."""
    on_gpu = next((one.device for one in model.parameters() if one.is_cuda), None)
    return (
        default_device()
        if on_gpu is None or (on_gpu.index == 0 and launched_ranks() > 1)
        else on_gpu
    )


def _needs_closure(optimizer: torch.optim.Optimizer) -> bool:
    """Whether it runs the step again by itself, as L-BFGS does."""
    closure = inspect.signature(type(optimizer).step).parameters.get("closure")
    return closure is not None and closure.default is closure.empty


def _with_carried(step: Step | None) -> Step | None:
    if step is None:
        return None
    needed, named = parameters_of(step, ["carried"])
    if named:
        return lambda model, batch, carried: step(model, batch, carried=carried)
    return step if needed == 3 else lambda model, batch, carried: step(model, batch)


def _detached(outputs: Mapping[str, Any]) -> dict[str, Any]:
    return {name: _outputs.detached(name, output) for name, output in outputs.items()}


def _loss_in(outputs: Mapping[str, Any]) -> Any:
    loss = outputs.get("loss")
    loss = loss.value if isinstance(loss, Mean) else loss
    if not isinstance(loss, torch.Tensor) or not loss.requires_grad:
        raise UsageError("the step must return a 'loss', a mean that depends on the parameters")
    return loss


def _differentiate(loss: torch.Tensor, weight: float) -> None:
    if weight != 1:
        with torch.enable_grad():  # A loss scale does not fit in 16 bits.
            loss = (loss.float() if loss.element_size() < 4 else loss) * weight
    torch.autograd.backward(loss)
