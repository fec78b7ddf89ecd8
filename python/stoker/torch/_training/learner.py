"""TorchLearner, which gives each of a Learner's methods to the part that does it."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from copy import deepcopy
from typing import Any

import torch

from stoker._base.errors import UsageError
from stoker._base.randomness import seed_globals
from stoker._base.values import NumpyArray
from stoker._group.group import Group
from stoker._train.callbacks import Callback
from stoker._train.held_state import ExportLayout, Held
from stoker._train.learner import Activity, Layer, Learner, ModuleInfo, ParameterInfo, Precision
from stoker._train.sync import Compression
from stoker.torch._model import buffers as _buffers, modes, pretrained, shards, weights as _weights
from stoker.torch._model.average import Average
from stoker.torch._model.sharding import Sharding
from stoker.torch._tensors import Device, map_tensors
from stoker.torch._training import (
    gradients,
    process,
    settings as _settings,
    state as _state,
    step_settings,
)
from stoker.torch._training.closure import weighted
from stoker.torch._training.graph import change_all_gradients
from stoker.torch._training.optimizers import Optimizers
from stoker.torch._training.outputs import all_detached, detached, loss_in
from stoker.torch._training.placement import check_optimized, place
from stoker.torch._training.reduction import Reduction
from stoker.torch._training.runner import AUTOCAST_TYPES, Step, StepRunner, with_carried
from stoker.torch._training.scheduler import Interval, Scheduler
from stoker.torch._training.shared_buffers import share_buffers
from stoker.torch._training.stand_in import leaving_no_trace, synchronized_layers
from stoker.torch._training.threads import threads_for_rank
from stoker.torch._training.update import AtBackward, steps_outside_autocast
from stoker.torch._training.wrappers import Wrappers


class TorchLearner(Learner):
    """Trains any `torch.nn.Module` with any optimizer.

    The model may be compiled, wrapped in DistributedDataParallel, sharded by `fully_shard` (FSDP2)
    or tensor-parallel.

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
        device: Where the model and the batches go. By default `default_device()`, or where a
            wrapped or sharded model is.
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
        if precision not in AUTOCAST_TYPES:
            raise UsageError(f"precision must be one of {list(AUTOCAST_TYPES)}, not {precision!r}")
        self.model = model if isinstance(model, torch.nn.Module) else torch.nn.ModuleDict(model)
        self._sharding, self._wrappers = Sharding(self.model), Wrappers(self.model)
        self.optimizer = optimizer
        self.scheduler = scheduler
        self._step, self._update = with_carried(step), with_carried(update)
        self._precision = precision
        self._optimizers = Optimizers(optimizer)
        self.device = place(self.model, device, self._sharding, self._wrappers)
        check_optimized(self.model, self._optimizers.parameters(), self._sharding)
        self._optimizers.follow_parameters()
        self._is_container = self.model is not model
        self._deterministic = deterministic
        self._given_steps = step, update
        given = scheduler if isinstance(scheduler, list | tuple) else [scheduler]
        self._schedulers = [one for one in given if one is not None]
        if any(one.optimizer not in self._optimizers.all for one in self._schedulers):
            raise UsageError("TorchLearner: the scheduler belongs to another optimizer")
        self._callbacks = [
            Scheduler(one, scheduler_interval, scheduler_metric) for one in self._schedulers
        ]
        if self._optimizers.recording and update is None and precision == "float16":
            raise UsageError(
                "an optimizer that runs the step itself cannot skip an overflow; "
                'use precision="bfloat16"'
            )
        self._switch = self._optimizers.switch
        self._runner = StepRunner(
            self.model, self.device, precision, self._switch, self._sharding, self._wrappers
        )
        self._average = Average(self.model)
        self._average_in_place: ExitStack | None = None
        self._activities: list[ExitStack] = []
        self._watched: tuple[list[torch.nn.Module], list[torch.Tensor]] = ([], [])
        self._reduction: Reduction | None = None
        self._stand_ins: dict[Activity, Any] = {}
        self._standing_in: ExitStack | None = None
        self._after_backward: Callable[[], None] | None = None
        self._loss: Any = None
        self._carried: dict[str, Any] = {}
        self._evaluation_carried: dict[str, Any] = {}
        self._remembered: tuple[_buffers.Remembered, dict[str, Any]] | None = None

    def seed(self, seed: int) -> None:
        """Seeds torch, and also `random` and NumPy, which steps often use too."""
        seed_globals(seed)
        if self.device.type == "cuda":
            torch.cuda.default_generators[self.device.index].manual_seed(seed)

    def forward(self, batch: Any) -> dict[str, Any]:
        if self._reduction is not None:
            self._reduction.follow()
        batch = self._runner.on_device(batch)
        if recording := self._optimizers.recording:
            before = dict(self._carried)
            recording.forward = lambda: loss_in(self._runner.train(self._step, batch, dict(before)))
        outputs = self._runner.train(self._step, batch, self._carried)
        results = all_detached(outputs)
        self._loss = loss_in(outputs)
        return results

    def backward(self, weight: float) -> None:
        loss, self._loss = self._loss, None
        if recording := self._optimizers.recording:
            recording.add_backward(loss, weight)
        if weight == 0:  # The mean of nothing is NaN. What other ranks send back must get through.
            change_all_gradients(loss, torch.zeros_like if self._standing_in else _finite_part)
        loss = weighted(loss, weight)
        self._sharding.watch_backward(loss)
        torch.autograd.backward(loss) if self._reduction is None else self._reduction.backward(loss)
        self._end_stand_in()

    def apply(self) -> None:
        self._sharding.reshard()
        self._optimizers.step()
        self.discard()

    def discard(self) -> None:
        self._optimizers.discard()
        if self._reduction is not None and self._reduction.is_expecting:  # An error ended its step.
            self._reduction.close()
        self._loss = None

    def has_own_update(self) -> bool:
        return self._update is not None

    def update(self, batch: Any) -> dict[str, Any]:
        self.discard()  # Gradients are not saved, so none may reach from one step into the next.
        batch = self._runner.on_device(batch)
        with ExitStack() as watching:
            if self._precision != "full":
                optimizers = self._optimizers.all
                watching.enter_context(steps_outside_autocast(self.device.type, optimizers))
            if self._precision != "full" or self._after_backward is not None:
                watching.enter_context(AtBackward(self.device.type, self._after_backward))
            outputs = self._runner.train(self._update, batch, self._carried)
        return all_detached(outputs)

    def after_each_backward(self, group: Group, action: Callable[[], None] | None) -> None:
        self._after_backward = action

    def begin(self, activity: Activity) -> None:
        with ExitStack() as undo:
            undo.enter_context(process.borrowed(self.device, self._deterministic))
            undo.callback(self._stand_ins.pop, activity, None)
            if activity == "training":
                self._sharding.reshard()
                undo.enter_context(self._wrappers.idle())
                undo.enter_context(self._switch.training())
                undo.callback(self._end_reducing)
            else:
                undo.enter_context(self._runner.evaluating())
            self._activities.append(undo.pop_all())

    def end(self, activity: Activity) -> None:
        self._activities.pop().close()
        if activity == "training":
            self._runner.notes_activations, self._runner.activations = False, None
            self._remembered = None
            self.expect_batch(None)

    def evaluate(self, batch: Any) -> dict[str, Any]:
        return all_detached(self._runner.evaluate(self._step, batch, self._evaluation_carried))

    def user_seed(self) -> int:
        return process.user_seed()

    def modules(self) -> list[ModuleInfo]:
        self._sharding.reshard()
        found = modes.modules_of(self.model)
        self._watched = list(found.values()), list(self.model.parameters())
        if self._is_container:
            del found[""]
        return [modes.info_of(name, module) for name, module in found.items()]

    def set_mode(self, name: str, training: bool) -> None:
        modes.set_mode(_weights.module_named(self.model, name), training)

    def switches(self) -> str:
        modules, parameters = self._watched
        flags = [one.training for one in modules] + [one.requires_grad for one in parameters]
        sizes = [len(group["params"]) for group in self._optimizers.groups()]
        return f"{bytes(flags).hex()}{sizes}"

    def settings(self) -> dict[str, str]:
        of_steps = step_settings.settings_of(self._given_steps, self._schedulers)
        return of_steps | _settings.settings_of(self.model, self._optimizers.by_prefix)

    def set_settings(self, settings: dict[str, str]) -> None:
        _settings.set_settings(self.model, self._optimizers.by_prefix, settings)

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
        return self._optimizers.name

    def optimizer_state(self) -> dict[str, Any]:
        return _state.to_arrays(self.model, self._optimizers, self._carried)

    def load_optimizer_state(self, state: dict[str, NumpyArray]) -> None:
        carried = _state.load(self.model, self._optimizers, state, self.device) if state else {}
        self._carried = map_tensors(lambda one: one.to(self.device, copy=True), carried)

    def hyperparameters(self) -> dict[str, list[float]]:
        return self._optimizers.hyperparameters()

    def set_hyperparameter(self, name: str, values: Sequence[float]) -> None:
        self._optimizers.set_hyperparameter(name, values)

    def precision(self) -> Precision:
        return self._precision

    def _parameters_named(self, names: Sequence[str]) -> list[torch.Tensor]:
        """Without names, those of the optimizers."""
        if not names:
            return self._optimizers.parameters()
        self._sharding.reshard()
        named = _weights.named_parameters(self.model)
        return [named[name] for name in names]

    def parameters(self) -> list[ParameterInfo]:
        self._sharding.reshard()
        return modes.parameter_infos(self.model, set(self._optimizers.parameters()))

    def set_trainable(self, names: Sequence[str], trainable: bool) -> None:
        for parameter in self._parameters_named(names):
            parameter.requires_grad_(trainable)

    def scale_gradients(self, factor: float, names: Sequence[str]) -> None:
        if self._optimizers.recording and not names:
            self._optimizers.recording.scale *= factor
        self._optimizers.change_gradients(gradients.scale, self._parameters_named(names), factor)

    def clip_gradient_values(self, limit: float) -> None:
        parameters = self._optimizers.parameters()
        self._optimizers.change_gradients(gradients.clip_values, parameters, limit)

    def clip_gradient_norm(self, limit: float) -> Any:
        parameters = self._optimizers.parameters()
        if self._sharding.slice_key is None or self._reduction is None:
            norm = self._optimizers.change_gradients(gradients.clip_norm, parameters, limit)
        else:
            group = self._reduction.group
            norm = gradients.clip_sharded_norm(group, self.device, parameters, limit)
        return detached("norm", norm)

    def remember_buffers(self) -> None:
        self._remembered = _buffers.Remembered(self.model), map_tensors(torch.clone, self._carried)

    def restore_buffers(self) -> None:
        if self._remembered is not None:
            buffers, self._carried = self._remembered
            buffers.restore()

    def _reduced_parameters(self) -> list[torch.Tensor]:
        # An update may freeze and unfreeze them, which a rank without samples would not see.
        is_own = self._update is not None
        return [one for one in self._optimizers.parameters() if is_own or one.requires_grad]

    def _reduction_for(self, group: Group, compression: Compression | None = None) -> Reduction:
        if self._reduction is not None and self._reduction.group is group:
            return self._reduction
        self._end_reducing()
        if self._optimizers.recording and self._update is None:
            raise UsageError("an optimizer that runs the step itself needs sync=LocalSteps(n)")
        self._reduction = Reduction(
            group,
            self.model,
            self._reduced_parameters,
            sharding=self._sharding,
            wrappers=self._wrappers,
            compression=AUTOCAST_TYPES[compression or "full"],
            has_own_update=self._update is not None,
        )
        return self._reduction

    def _end_reducing(self) -> None:
        self._end_stand_in()
        reduction, self._reduction = self._reduction, None
        if reduction is not None:
            reduction.close()

    def start_reducing(self, group: Group, compression: Compression | None) -> None:
        self._end_reducing()
        self._reduction_for(group, compression).follow()
        self._sharding.align_replicas()
        self._wrappers.catch_up()

    def expect_reduce(self, group: Group) -> None:
        reduction = self._reduction_for(group)
        reduction.follow()
        reduction.is_expecting = True

    def reduce_gradients(self, group: Group) -> None:
        self._reduction_for(group).reduce()

    def slice_key(self) -> int | None:
        return self._sharding.slice_key

    def passes_jointly(self, activity: Activity) -> bool:
        is_synchronized = activity == "training" and bool(synchronized_layers(self.model))
        return is_synchronized or self._sharding.slice_key is not None

    def keep_stand_in(self, batch: Any, activity: Activity) -> None:
        self._stand_ins[activity] = deepcopy(batch)

    def stand_in(self, activity: Activity) -> None:
        batch = deepcopy(self._stand_ins[activity])
        self._standing_in = ExitStack()
        self._standing_in.enter_context(leaving_no_trace(self.model, self.device))
        if activity == "training":
            self._loss = loss_in(self._runner.stand_in(self._step, batch))
            return
        try:
            self._runner.evaluate(self._step, batch, {})
        finally:
            self._end_stand_in()

    def _end_stand_in(self) -> None:
        undo, self._standing_in = self._standing_in, None
        if undo is not None:
            undo.close()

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
        self._average.load(_weights.tensors_like(self.model, average))

    def _hold(self, value: Any) -> Held:
        return shards.hold(value)

    def _export_layout(self) -> ExportLayout | None:
        return pretrained.export_layout(self.model)

    def note_activations(self) -> None:
        self._runner.notes_activations = True

    def layers(self, batch: Any) -> list[Layer]:
        return self._runner.layers(self._step, batch)

    def expect_batch(self, batch: Any) -> None:
        if batch is None:
            self._runner.transfer.withdraw()
        else:
            self._runner.transfer.expect(batch)

    def device_memory(self) -> int | None:
        return torch.cuda.max_memory_allocated(self.device) if self.device.type == "cuda" else None

    def callbacks(self) -> Sequence[Callback]:
        return self._callbacks

    def _scheduled_values(self) -> list[str]:
        scheduled = [one.optimizer for one in self._schedulers]
        prefixes = [key for key, one in self._optimizers.by_prefix.items() if one in scheduled]
        return [name for prefix in prefixes for name in ("lr", f"{prefix}lr")]

    def __repr__(self) -> str:
        model = modes.class_name_of(modes.modules_of(self.model)[""])
        return f"TorchLearner({model}, {self._optimizers.name}, device='{self.device}')"


def _finite_part(gradient: torch.Tensor) -> torch.Tensor:
    return gradient.nan_to_num(0, 0, 0)
