"""TorchLearner."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial, reduce
from typing import Any

import torch

from stoker._base.callables import parameters_of
from stoker._base.errors import UsageError
from stoker._base.randomness import seed_globals
from stoker._base.values import NumpyArray
from stoker._group.group import Group, launched_ranks
from stoker._train.callbacks import Callback
from stoker._train.learner import Activity, Layer, Learner, ModuleInfo, ParameterInfo, Precision
from stoker._train.outputs import Mean
from stoker.torch._model import buffers as _buffers, modes, weights as _weights
from stoker.torch._model.average import Average
from stoker.torch._model.layers import capturing, layers_of
from stoker.torch._tensors import (
    Device,
    checked_device,
    copier_for,
    default_device,
    map_tensors,
    to_tensor,
)
from stoker.torch._training import (
    gradients as _gradients,
    optimizer as _optimizer,
    outputs as _outputs,
    process,
    settings as _settings,
    state as _state,
    step_settings,
)
from stoker.torch._training.closure import Recording, differentiate, needs_closure
from stoker.torch._training.reducer import Reducer, share_buffers
from stoker.torch._training.scheduler import Interval, Scheduler
from stoker.torch._training.switching import Switch
from stoker.torch._training.threads import threads_for_rank
from stoker.torch._training.update import AtBackward, steps_outside_autocast

Step = Callable[..., Mapping[str, Any] | torch.Tensor | Mean]

_AUTOCAST_TYPES = {"full": None, "bfloat16": torch.bfloat16, "float16": torch.float16}


class TorchLearner(Learner):
    """Trains any `torch.nn.Module`, compiled or not, with any optimizer.

    A step with a third parameter, `carried`, gets a dict in which to keep tensors for the next
    batch. They are detached and saved, and it is empty at the start of each pass over the data.

    Args:
        model: A module, or several in a dict, which the step gets as a ModuleDict.
        optimizer: An optimizer, or several in a dict, whose learning rates are then "NAME/lr".
        step: `step(model, batch)` gets tensors on the model's device, and returns the loss or a
            dict of outputs, of which "loss" is minimized. An output is a scalar mean over the
            batch, or a Mean, Sum or Raw. It serves for evaluation too, without gradients.
        update: Your own update, called as a step is, which calls backward, step and zero_grad as it
            likes. In distributed training, each backward pass averages the gradients. The step is
            then used for evaluation alone, and may be left out.
        precision: "bfloat16" or "float16" for mixed precision, the latter with loss scaling.
        device: Where the model and the batches go. By default `default_device()`.
        deterministic: On the CPU, turns on torch's deterministic algorithms while it trains.
            Without them some operations do not repeat bit for bit, and so neither does a resume.
        scheduler: A learning rate scheduler of torch, or a list of them, to be stepped and saved.
        scheduler_interval: Whether it is stepped after each "step" or each "epoch". It may be left
            out for OneCycleLR, CyclicLR, ReduceLROnPlateau and the schedules of Transformers.
        scheduler_metric: For ReduceLROnPlateau, the logged value that it is given.

    Example:
        >>> def step(model, batch):
        ...     return torch.nn.functional.cross_entropy(model(batch["image"]), batch["label"])
        >>> learner = stoker.torch.TorchLearner(model, torch.optim.AdamW(model.parameters()), step)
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
        self._is_container = self.model is not model
        self._deterministic = deterministic
        self._given_steps = step, update
        given = scheduler if isinstance(scheduler, list | tuple) else [scheduler]
        self._schedulers = [one for one in given if one is not None]
        self._callbacks = self._scheduling(scheduler_interval, scheduler_metric)
        self._optimizer_name = ", ".join(
            prefix + _optimizer.describe(one) for prefix, one in self._optimizers.items()
        )
        self._copier = copier_for(self.device)
        self._with_closure = [one for one in self._optimizers.values() if needs_closure(one)]
        if self._with_closure and update is None and precision == "float16":
            raise UsageError(
                "an optimizer that runs the step itself cannot skip an overflow; "
                'use precision="bfloat16"'
            )
        self._recording = Recording() if self._with_closure else None
        self._switch = Switch(self._optimizers.values())
        self._parts = _state.Parts(self.model, self._optimizers, self._switch, self.device)
        self._average = Average(self.model)
        self._average_in_place: ExitStack | None = None
        self._activities: list[ExitStack] = []
        self._after_evaluating: Callable[[], None] | None = None
        self._watched: tuple[list[torch.nn.Module], list[torch.Tensor]] = ([], [])
        self._reducer: Reducer | None = None
        self._after_backward: Callable[[], None] | None = None
        self._loss: Any = None
        self._carried: dict[str, Any] = {}
        self._evaluation_carried: dict[str, Any] = {}
        self._remembered: tuple[_buffers.Remembered, dict[str, Any]] | None = None
        self._activations: dict[str, torch.Tensor] | None = None
        self._notes_activations = False

    def _move_to_device(self) -> None:
        self.model.to(self.device)
        for optimizer in self._optimizers.values():
            if optimizer.state:  # State made before the move has to follow the parameters.
                _optimizer.load_in_place(optimizer, optimizer.state_dict())

    def _scheduling(self, interval: Interval | None, metric: str | None) -> list[Callback]:
        if any(one.optimizer not in self._optimizers.values() for one in self._schedulers):
            raise UsageError("TorchLearner: the scheduler belongs to another optimizer")
        return [Scheduler(one, interval, metric) for one in self._schedulers]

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
        if self._notes_activations:
            self._notes_activations, self._activations = False, {}
            with capturing(self.model, self._activations):
                return self._train(function, batch, carried)
        if torch.is_grad_enabled():
            return self._run(function, batch, carried)
        with torch.enable_grad():
            return self._run(function, batch, carried)

    def forward(self, batch: Any) -> dict[str, Any]:
        batch = self._on_device(batch)
        if self._recording:
            before = dict(self._carried)
            self._recording.forward = lambda: _loss_in(self._train(self._step, batch, dict(before)))
        outputs = self._train(self._step, batch, self._carried)
        results = _detached(outputs)
        self._loss = _loss_in(outputs)
        return results

    def backward(self, weight: float) -> None:
        loss, self._loss = self._loss, None
        if self._recording:
            self._recording.add_backward(loss, weight)
        differentiate(loss, weight)

    def apply(self) -> None:
        for optimizer in self._optimizers.values():
            if self._recording and optimizer in self._with_closure:
                optimizer.step(self._recording.closure(optimizer, self._zero_gradients))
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
        self._recording = Recording() if self._with_closure else None
        if self._reducer is not None and self._reducer.is_expecting:  # An error ended its step.
            self._reducer.close()
            self._reducer = None
        self._loss = None

    def has_own_update(self) -> bool:
        return self._update is not None

    def update(self, batch: Any) -> dict[str, Any]:
        self.discard()  # Gradients are not saved, so none may reach from one step into the next.
        batch = self._on_device(batch)
        with ExitStack() as watching:
            if self._precision != "full":
                optimizers = self._optimizers.values()
                watching.enter_context(steps_outside_autocast(self.device.type, optimizers))
            if self._precision != "full" or self._after_backward is not None:
                watching.enter_context(AtBackward(self.device.type, self._after_backward))
            outputs = self._train(self._update, batch, self._carried)
        return _detached(outputs)

    def after_each_backward(self, group: Group, action: Callable[[], None] | None) -> None:
        self._after_backward = action

    def begin(self, activity: Activity) -> None:
        with ExitStack() as undo:
            undo.enter_context(process.borrowed(self.device, self._deterministic))
            is_training = activity == "training"
            undo.enter_context(self._switch.training() if is_training else self._evaluating())
            self._activities.append(undo.pop_all())

    def end(self, activity: Activity) -> None:
        self._activities.pop().close()
        if activity == "training":
            self._notes_activations, self._activations, self._remembered = False, None, None

    @contextmanager
    def _evaluating(self) -> Iterator[None]:
        with ExitStack() as undo:
            undo.enter_context(self._switch.evaluating())
            self._after_evaluating = undo.enter_context(_buffers.evaluating(self.model))
            undo.callback(setattr, self, "_after_evaluating", None)
            yield

    def _evaluate(self, batch: Any, carried: dict[str, Any]) -> Mapping[str, Any]:
        if self._after_evaluating is None:  # The program itself has called.
            with self._evaluating():
                return self._evaluate(batch, carried)
        batch = self._on_device(batch)
        with torch.no_grad():
            outputs = self._run(self._step, batch, carried)
        self._after_evaluating()
        return outputs

    def evaluate(self, batch: Any) -> dict[str, Any]:
        return _detached(self._evaluate(batch, self._evaluation_carried))

    def user_seed(self) -> int:
        return process.user_seed()

    def modules(self) -> list[ModuleInfo]:
        found = modes.modules_of(self.model)
        self._watched = list(found.values()), list(self.model.parameters())
        if self._is_container:
            del found[""]
        return [modes.info_of(name, module) for name, module in found.items()]

    def set_mode(self, name: str, training: bool) -> None:
        # TorchScript's modules refuse get_submodule.
        module = reduce(getattr, name.split(".") if name else (), self.model)
        modes.set_mode(module, training)

    def switches(self) -> str:
        modules, parameters = self._watched
        flags = [one.training for one in modules] + [one.requires_grad for one in parameters]
        sizes = [
            len(group["params"]) for one in self._optimizers.values() for group in one.param_groups
        ]
        return f"{bytes(flags).hex()}{sizes}"

    def settings(self) -> dict[str, str]:
        of_steps = step_settings.settings_of(self._given_steps, self._schedulers)
        return of_steps | _settings.settings_of(self.model, self._optimizers)

    def set_settings(self, settings: dict[str, str]) -> None:
        _settings.set_settings(self.model, self._optimizers, settings)

    def start_pass(self, training: bool) -> None:
        (self._carried if training else self._evaluation_carried).clear()

    def weights(self) -> dict[str, torch.Tensor]:
        return _weights.weights_of(self.model)

    def saved_weights(self) -> dict[str, Any]:
        with self._switch.evaluating() as will_move_back:
            weights = self.weights()
            if will_move_back:
                weights = {name: one.clone() for name, one in weights.items()}
        return weights | _weights.packed_state_of(self.model)

    def load_weights(self, weights: dict[str, NumpyArray]) -> None:
        _buffers.make_room(self.model, weights, self.device)
        _weights.load_weights(self.model, weights)

    def optimizer_name(self) -> str:
        return self._optimizer_name

    def optimizer_state(self) -> dict[str, Any]:
        return _state.to_arrays(self._parts, self._carried)

    def load_optimizer_state(self, state: dict[str, NumpyArray]) -> None:
        carried = _state.load(self._parts, state) if state else {}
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
            info = ParameterInfo(
                [], shape, one.requires_grad and one in optimized, one.requires_grad
            )
            found.setdefault(one, info).names.append(_weights.plain_name(name))
        return list(found.values())

    def set_trainable(self, names: Sequence[str], trainable: bool) -> None:
        for parameter in self._parameters_named(names):
            parameter.requires_grad_(trainable)

    def _change_gradients(self, change: Callable[..., Any], *arguments: Any) -> Any:
        if self._recording:
            self._recording.changes.append(partial(change, *arguments))
        return change(*arguments)

    def scale_gradients(self, factor: float, names: Sequence[str]) -> None:
        if self._recording and not names:
            self._recording.scale *= factor
        self._change_gradients(_gradients.scale, self._parameters_named(names), factor)

    def clip_gradient_values(self, limit: float) -> None:
        self._change_gradients(_gradients.clip_values, self._parameters_named(), limit)

    def clip_gradient_norm(self, limit: float) -> Any:
        norm = self._change_gradients(_gradients.clip_norm, self._parameters_named(), limit)
        return _outputs.detached("norm", norm)

    def remember_buffers(self) -> None:
        self._remembered = _buffers.Remembered(self.model), map_tensors(torch.clone, self._carried)

    def restore_buffers(self) -> None:
        if self._remembered is not None:
            buffers, self._carried = self._remembered
            buffers.restore()

    def _reducer_for(self, group: Group) -> Reducer:
        # An update may freeze and unfreeze them, which a rank without samples would not see.
        is_own = self._update is not None
        parameters = [one for one in self._parameters_named() if is_own or one.requires_grad]
        if self._reducer is not None:
            if self._reducer.serves(group, parameters):
                return self._reducer
            self._reducer.close()
        if self._with_closure and not is_own:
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
        torch.set_num_threads(threads_for_rank(threads))

    def update_average(self, decay: float) -> None:
        self._average.update(decay)

    def use_average(self, used: bool) -> None:
        if used and self._average_in_place is None:
            with ExitStack() as undo:
                undo.enter_context(self._switch.evaluating())
                undo.enter_context(self._average.in_place())
                self._average_in_place = undo.pop_all()
        elif not used and self._average_in_place is not None:
            undo, self._average_in_place = self._average_in_place, None
            undo.close()

    def average(self) -> dict[str, Any]:
        if not self._average.tensors:
            return {}
        return self.weights() | self._average.tensors | _weights.packed_state_of(self.model)

    def load_average(self, average: dict[str, NumpyArray]) -> None:
        self._average.load({name: to_tensor(array) for name, array in average.items()})

    def note_activations(self) -> None:
        self._notes_activations = True

    def layers(self, batch: Any) -> list[Layer]:
        if batch is None:
            return layers_of(self.model, {})
        activations, self._activations = self._activations, None
        if activations is None and self._step is not None:
            with capturing(self.model, activations := {}):
                self._evaluate(batch, {})
        return layers_of(self.model, activations or {})

    def device_memory(self) -> int | None:
        return torch.cuda.max_memory_allocated(self.device) if self.device.type == "cuda" else None

    def callbacks(self) -> Sequence[Callback]:
        return self._callbacks

    def _scheduled_values(self) -> list[str]:
        scheduled = [one.optimizer for one in self._schedulers]
        prefixes = [prefix for prefix, one in self._optimizers.items() if one in scheduled]
        return [name for prefix in prefixes for name in ("lr", f"{prefix}lr")]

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
