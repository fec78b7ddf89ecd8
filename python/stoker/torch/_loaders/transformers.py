"""Flows in the Trainer of Transformers."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache, cached_property, partial
from typing import TYPE_CHECKING, Any, TypeVar, cast

import torch

from stoker._base.errors import UsageError
from stoker._base.values import is_instance
from stoker._data.flow import DataFlow, Epoch
from stoker.torch._loaders.accelerate import AccelerateLoader
from stoker.torch._loaders.loader import Batch
from stoker.torch._training.documents import PackedDocuments

_CALLER = "for_transformers"
_STATE_NAME = "stoker.DataFlow"
_DEFAULT_BATCH_SIZE = 8
_IGNORED_LABEL = -100
_OF_PACKED_ROWS = frozenset(
    ["position_ids", "num_tokens", "use_cache"]
    + [f"{name}_{side}" for name in ("cu_seq_lens", "max_length") for side in "qk"]
)

TrainerClass = TypeVar("TrainerClass", bound=type)
_Base: Any = Any if TYPE_CHECKING else object


class StandIn(dict[str, Any]):
    """The Trainer fetches several batches before it trains on one, so each must say what it is."""


class TransformersLoader(AccelerateLoader):
    """With `runs_on`, one loop goes through all epochs, since the Trainer has but one for data
    without a length. `columns` are those that the model takes, or None to keep all."""

    def __init__(self, flow: DataFlow | Epoch, accelerator: Any, columns: list[str] | None) -> None:
        super().__init__(flow, accelerator, _CALLER)
        self._columns = columns
        self.runs_on = False

    def set_epoch(self, epoch: int) -> None:
        if not self.runs_on:
            super().set_epoch(epoch)

    def __iter__(self) -> Iterator[Batch]:
        while True:
            count = 0
            for batch in super().__iter__():
                count += 1
                inputs = self._for_model(batch)
                yield StandIn(inputs) if self.is_stand_in else inputs
            if not self.runs_on or count == 0:
                return

    def _for_model(self, batch: Batch) -> Batch:
        """As the Trainer's default collator would make it."""
        if "label" in batch and "labels" not in batch:
            batch["labels"] = batch.pop("label")
        if self._columns is None:
            return batch
        kept = {"labels", *self._columns, *(_OF_PACKED_ROWS if "cu_seq_lens_q" in batch else ())}
        return {name: value for name, value in batch.items() if name in kept}


def _is_flow(data: object) -> bool:
    return isinstance(data, DataFlow | Epoch)


def _without_labels(batch: Any) -> Any:
    """A stand-in with labels that are all ignored. Any other batch as it is."""
    if not isinstance(batch, StandIn):
        return batch
    return batch | {
        name: torch.full_like(batch[name], _IGNORED_LABEL, dtype=torch.int64)
        for name in ("labels", "shift_labels")
        if isinstance(batch.get(name), torch.Tensor)
    }


@contextmanager
def _changed(target: object, **values: object) -> Iterator[None]:
    before = {name: getattr(target, name) for name in values}
    vars(target).update(values)
    try:
        yield
    finally:
        vars(target).update(before)


class TakesFlows(_Base):  # type: ignore[misc]
    """Overrides a Trainer's methods. Any dataset but a flow is left to the Trainer."""

    _flow_loader: TransformersLoader | None = None

    def _loader_of(self, flow: DataFlow | Epoch) -> TransformersLoader:
        if self.args.auto_find_batch_size:
            raise UsageError(f"{_CALLER}: auto_find_batch_size cannot change a flow's batch size")
        if self.get_tp_size() > 1:
            raise UsageError(f"{_CALLER}: tensor parallelism is not supported")
        self._check_collator()
        self._set_signature_columns_if_needed()
        columns = self._signature_columns if self.args.remove_unused_columns else None
        return TransformersLoader(flow, self.accelerator, columns)

    def _check_collator(self) -> None:
        """A flow pads its batches itself. Any other work of a collator would be left undone."""
        from transformers import DataCollatorWithPadding, default_data_collator

        collator, named = self.data_collator, self.eval_dataset
        datasets = [self.train_dataset, *(named.values() if isinstance(named, dict) else [named])]
        has_use = any(one is not None and not _is_flow(one) for one in datasets)
        is_default = collator is default_data_collator or type(collator) is DataCollatorWithPadding
        if not is_default and not has_use:
            raise UsageError(
                f"{_CALLER}: data_collator is not called for a flow; use "
                "flow.batch(size, collate=data_collator)"
            )

    def get_train_dataloader(self) -> Any:
        if not _is_flow(self.train_dataset):
            self._flow_loader = None
            return super().get_train_dataloader()
        loader = self._flow_loader = self._loader_of(self.train_dataset)
        asked, size = self.args.per_device_train_batch_size, loader._batch_size
        devices = self.args.world_size * max(self.args.n_gpu, 1)
        if asked != _DEFAULT_BATCH_SIZE and asked * devices != size:
            raise UsageError(
                f"{_CALLER}: per_device_train_batch_size is {asked}, but the flow's batch({size}) "
                f"is for all {devices} devices together; leave it out, or use "
                f"batch({asked * devices})"
            )
        try:
            len(loader)
        except TypeError:
            loader.runs_on = True
        return loader

    def get_eval_dataloader(self, eval_dataset: Any = None) -> Any:
        data = self.eval_dataset if eval_dataset is None else eval_dataset
        data = self.eval_dataset[data] if isinstance(data, str) else data
        if not _is_flow(data):
            return super().get_eval_dataloader(eval_dataset)
        return self._loader_of(data.epoch(0) if isinstance(data, DataFlow) else data)

    def get_test_dataloader(self, test_dataset: Any) -> Any:
        if _is_flow(test_dataset):
            return self.get_eval_dataloader(test_dataset)
        return super().get_test_dataloader(test_dataset)

    def num_examples(self, dataloader: Any) -> int:
        if not isinstance(dataloader, TransformersLoader):
            return int(super().num_examples(dataloader))
        with suppress(UsageError):  # It is unknown if samples may be dropped.
            return dataloader._flow.sample_count
        return len(dataloader) * dataloader._batch_size

    def get_total_train_batch_size(self, args: Any) -> int:
        if self._flow_loader is None:
            return int(super().get_total_train_batch_size(args))
        return int(self._flow_loader._batch_size * args.gradient_accumulation_steps)

    # The position goes into trainer_state.json, so a checkpoint has it if it has a step at all.
    def _save_checkpoint(self, *arguments: Any, **options: Any) -> None:
        if self._flow_loader is not None:
            self.state.stateful_callbacks[_STATE_NAME] = self._flow_loader.state_dict()
        super()._save_checkpoint(*arguments, **options)

    def _load_callback_state(self) -> None:
        state = self.state.stateful_callbacks.pop(_STATE_NAME, None)
        super()._load_callback_state()
        if self._flow_loader is None or self.args.ignore_data_skip:
            return
        try:
            self._resume_flow(self._flow_loader, state)
        except UsageError as error:
            raise UsageError(
                f"{_CALLER}: {error}; to resume from the start of an epoch, set ignore_data_skip"
            ) from None

    def _resume_flow(self, loader: TransformersLoader, state: Mapping[str, Any] | None) -> None:
        if state is None:
            raise UsageError("the checkpoint was not trained on a flow, and has no position")
        loader.load_state_dict(state)
        if loader.runs_on or loader._only_epoch is not None:
            return
        accumulated = self.args.gradient_accumulation_steps
        epoch, steps = divmod(self.state.global_step, -(-len(loader) // accumulated))
        sample = steps * accumulated * loader._batch_size
        if (epoch, sample) != (state["epoch"], state["sample"]):
            raise UsageError(
                f"the checkpoint is at sample {state['sample']} of epoch {state['epoch']}, but "
                f"with this batch size and accumulation its step is at sample {sample} of epoch "
                f"{epoch}"
            )

    def get_resumed_dataloader(self, dataloader: Any, num_batches: int) -> Any:
        if not isinstance(dataloader, TransformersLoader):
            return super().get_resumed_dataloader(dataloader, num_batches)
        return dataloader

    @cached_property
    def _documents(self) -> PackedDocuments:
        narrow = torch.bfloat16 if self.args.bf16 else torch.float16 if self.args.fp16 else None
        return PackedDocuments(self.model, self.args.device, narrow)

    def _prepare_inputs(self, inputs: Any) -> Any:
        self._documents.check_model(inputs)
        return super()._prepare_inputs(inputs)

    def _get_num_items_in_batch(self, batch_samples: list[Any], device: Any) -> Any:
        counted = [_without_labels(one) for one in batch_samples]
        count = super()._get_num_items_in_batch(counted, device)
        if count is not None and any(isinstance(one, StandIn) for one in batch_samples):
            return torch.as_tensor(count).clamp(min=1)  # All ranks may have stand-ins.
        return count

    def compute_loss(self, model: Any, inputs: Any, *arguments: Any, **options: Any) -> Any:
        """A stand-in's pass keeps the ranks in step, and must not count its samples again."""
        loss = super().compute_loss(model, inputs, *arguments, **options)
        if not isinstance(inputs, StandIn) or not isinstance(loss, torch.Tensor):
            return loss
        is_part_of_sum = options.get("num_items_in_batch") is not None
        return loss * 0 if is_part_of_sum else loss * 0 + loss.detach()  # Which is what is logged.

    def _track_num_input_tokens(self, inputs: Any) -> None:
        """Packed rows have no attention mask, and their padding may be any token."""
        if "cu_seq_lens_q" in inputs and "num_tokens" in inputs:
            tokens = inputs["num_tokens"] * (not isinstance(inputs, StandIn))
            inputs = {**inputs, "attention_mask": tokens}  # Only its sum is taken.
        super()._track_num_input_tokens(inputs)

    def evaluation_loop(self, dataloader: Any, *arguments: Any, **options: Any) -> Any:
        if not isinstance(dataloader, TransformersLoader):
            return super().evaluation_loop(dataloader, *arguments, **options)
        self.gather_function = partial(
            self.accelerator.gather_for_metrics, use_gather_object=self.args.eval_use_gather_object
        )
        # The loop repeats a batch's loss by the batch size, and `prediction_step` does that here.
        changes = {"per_device_eval_batch_size": 1, "average_tokens_across_devices": False}
        with _changed(self.args, **changes):
            return super().evaluation_loop(dataloader, *arguments, **options)

    def prediction_step(self, model: Any, inputs: Any, *arguments: Any, **options: Any) -> Any:
        """Gives the whole batch's loss for each row, as one process would, however it is sliced."""
        loader = self.accelerator.gradient_state.active_dataloader
        if not isinstance(loader, TransformersLoader):
            return super().prediction_step(model, inputs, *arguments, **options)
        rows = next(len(one) for one in inputs.values() if getattr(one, "ndim", 0) > 0)
        count = self._get_num_items_in_batch([inputs], self.args.device)
        loss, *outputs = super().prediction_step(model, inputs, *arguments, **options)
        if loss is None:
            return None, *outputs
        weight = (
            loss.new_tensor(rows, dtype=torch.float32) if count is None else count.sum().float()
        )
        totals = torch.stack([torch.where(weight > 0, loss * weight, 0), weight])
        total, weights = self.accelerator.reduce(totals * (not loader.is_stand_in), "sum")
        return (total / weights).expand(rows), *outputs


@cache
def _taking_flows(trainer_class: type) -> type:
    return type(trainer_class.__name__, (TakesFlows, trainer_class), {})


def for_transformers(trainer_class: TrainerClass) -> TrainerClass:
    """Makes a Trainer of Transformers take flows, which are sharded and resume in mid-epoch.

    A flow must be batched, and its batch size is that of all ranks together. Evaluation and
    prediction read its epoch 0, and count each sample once.

    Args:
        trainer_class: `transformers.Trainer`, or a subclass.

    Returns:
        A subclass of it, which takes a flow wherever it takes a dataset.

    Example:
        >>> import transformers
        >>> Trainer = stoker.torch.for_transformers(transformers.Trainer)
    """
    if is_instance(trainer_class, "transformers.trainer", "Trainer"):
        raise UsageError(f"{_CALLER}: expected the class transformers.Trainer, got an instance")
    if not isinstance(trainer_class, type) or not hasattr(trainer_class, "get_train_dataloader"):
        raise UsageError(f"{_CALLER}: expected transformers.Trainer, got {trainer_class!r}")
    if not hasattr(trainer_class, "get_resumed_dataloader"):
        raise UsageError(f"{_CALLER}: resuming a flow needs Transformers 5.25 or later; upgrade it")
    is_done = issubclass(trainer_class, TakesFlows)
    return trainer_class if is_done else cast(TrainerClass, _taking_flows(trainer_class))
