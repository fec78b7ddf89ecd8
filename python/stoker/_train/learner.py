"""The interface between the Trainer and a model."""

# ruff: noqa: B027

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Literal, NamedTuple, SupportsFloat

from stoker._base.errors import UsageError
from stoker._base.values import NumpyArray, to_array, to_arrays
from stoker._group.group import Group
from stoker._train.outputs import Output, Outputs
from stoker._train.sync import Compression

Precision = Literal["full", "bfloat16", "float16"]
Activity = Literal["training", "evaluation"]


class ParameterInfo(NamedTuple):
    """A parameter, as a Learner describes it.

    Args:
        names, shape: It has more than one name if it is tied.
        trainable: Whether it takes gradients and is an optimizer's.
        requires_gradient: The first of those two alone. By default the same.
    """

    names: list[str]
    shape: tuple[int, ...]
    trainable: bool = True
    requires_gradient: bool | None = None


class ModuleInfo(NamedTuple):
    """A module, as a Learner describes it.

    Args:
        name: Its dotted path, which for the root is empty.
        training: Whether it is in training mode.
        is_layer: Tells one layer from a part that is made of layers.
        has_buffers: Whether it has any of its own.
    """

    name: str
    training: bool = True
    is_layer: bool = True
    has_buffers: bool = False


class Layer(NamedTuple):
    """One module of a model, as the report's network inspector shows it.

    Args:
        name, type: Its dotted path, which for the root is empty, and the name of its class.
        weights, gradients: Its own, by their last name.
        activation: Its output for one sample.
    """

    name: str
    type: str
    weights: Mapping[str, Any]
    gradients: Mapping[str, Any]
    activation: Any = None


def with_arrays(layers: Iterable[Layer]) -> list[Layer]:
    return [
        one._replace(
            weights=to_arrays(one.weights),
            gradients=to_arrays(one.gradients),
            activation=None if one.activation is None else to_array(one.activation),
        )
        for one in layers
    ]


class Learner(ABC):
    """A model, its optimizer and its loss, as the Trainer sees them: primitives without a policy.

    `stoker.torch.TorchLearner` is one. Derive from this class for another framework. The six
    abstract methods are enough to train, save and resume. The others come in roles, and an option
    whose role is missing raises UsageError before the first step. Outputs are named means over the
    batch, or a Mean, Sum or Raw, and are fetched only when they are logged.
    """

    def seed(self, seed: int) -> None:
        """Seeds the random numbers of the next step, such as dropout's."""

    @abstractmethod
    def forward(self, batch: Any) -> Outputs:
        """Runs the model, in the modes that the Trainer has set."""

    @abstractmethod
    def backward(self, weight: float) -> None:
        """Adds `weight` times the gradient of the last forward's "loss" to the gradients so far."""

    @abstractmethod
    def apply(self) -> None:
        """Updates the weights from the gradients, and clears those."""

    @abstractmethod
    def discard(self) -> None:
        """Clears the gradients without using them."""

    def has_own_update(self) -> bool:
        """If true, a step is one call of `update`, in place of the four above."""
        return False

    def update(self, batch: Any) -> Outputs:
        """Takes a whole step."""
        raise self._lacking("update")

    def evaluate(self, batch: Any) -> Outputs:
        """Runs the model in evaluation mode. It changes nothing that training depends on."""
        raise self._lacking("evaluate")

    def start_pass(self, training: bool) -> None:
        """A pass over the data begins, so state that is carried between batches starts anew."""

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
            raise self._lacking("load_optimizer_state")

    def hyperparameters(self) -> Mapping[str, Sequence[float]]:
        """The optimizer's settings by name ("lr"), with one value for each parameter group."""
        return {}

    def set_hyperparameter(self, name: str, values: Sequence[float]) -> None:
        """Sets one of them."""
        raise self._lacking("set_hyperparameter")

    def precision(self) -> Precision:
        """With "float16", the Trainer scales the loss."""
        return "full"

    def parameters(self) -> Sequence[ParameterInfo]:
        """For the parameter table, and for patterns to choose among."""
        return ()

    def set_trainable(self, names: Sequence[str], trainable: bool) -> None:
        """Here and below, a parameter goes by the first of its names."""
        raise self._lacking("set_trainable")

    def scale_gradients(self, factor: float, names: Sequence[str]) -> None:
        """Multiplies these gradients, or without names all."""
        raise self._lacking("scale_gradients")

    def clip_gradient_values(self, limit: float) -> None:
        """Limits each element to that size."""
        raise self._lacking("clip_gradient_values")

    def clip_gradient_norm(self, limit: float) -> SupportsFloat | Output:
        """Scales the gradients down to a joint L2 norm of at most `limit`, which may be infinite,
        and returns the norm that they had."""
        raise self._lacking("clip_gradient_norm")

    def remember_buffers(self) -> None:
        """Before a step that may be skipped: notes what forward passes change."""

    def restore_buffers(self) -> None:
        """Puts that back."""

    def start_reducing(self, group: Group, compression: Compression | None) -> None:
        """All ranks call it before the first step of a fit by all-reduce."""
        if compression is not None:
            raise self._lacking("start_reducing, for gradient compression")

    def expect_reduce(self, group: Group) -> None:
        """The next backward is the step's last, so it may begin `reduce_gradients`."""

    def reduce_gradients(self, group: Group) -> None:
        """Makes each gradient its sum over the ranks, some of which may have had no backward."""
        raise self._lacking("reduce_gradients")

    def share_buffers(self, group: Group, share: float, root: int) -> None:
        """Makes equal on all ranks what their forward passes have changed. For a norm layer's
        statistics this rank's count for `share`, and anything else is the root's."""

    def slice_key(self) -> int | None:
        """None if each rank holds the whole model. Otherwise ranks with the same key get the same
        samples and seeds, as those of one tensor-parallel group must, and count as one."""
        return None

    def passes_jointly(self, activity: Activity) -> bool:
        """Whether all ranks must make every pass together. One without samples then calls
        `stand_in`, and one whose loss counts for nothing gets `backward(0)`, which adds no NaN."""
        return False

    def keep_stand_in(self, batch: Any, activity: Activity) -> None:
        """Keeps a copy of a batch that is not empty, until the activity ends."""
        raise self._lacking("keep_stand_in")

    def stand_in(self, activity: Activity) -> None:
        """Runs the step on that copy, and leaves no trace. In training, `backward(0)` follows."""
        raise self._lacking("stand_in")

    def limit_threads(self, threads: int) -> None:
        """Other ranks are on this machine, so it should compute on at most so many threads."""

    def update_average(self, decay: float) -> None:
        """Makes the average `decay` times itself plus the rest times the weights, or a copy."""
        raise self._lacking("update_average")

    def use_average(self, used: bool) -> None:
        """Puts the average, if there is one, in the weights' place; or puts the weights back."""

    def average(self) -> Mapping[str, Any]:
        """Empty if there is none."""
        return {}

    def load_average(self, average: dict[str, NumpyArray]) -> None:
        """Sets what `average` gave."""

    def layers(self, batch: Any) -> Sequence[Layer] | None:
        """The modules with their gradients, and unless `batch` is None their outputs for its first
        sample. None has them told from the names of the weights."""
        return None

    def device_memory(self) -> int | None:
        """The most bytes that were in use on the model's GPU, if it is on one."""
        return None

    def expect_batch(self, batch: Any) -> None:
        """For a learner on a GPU: one of the next two training passes will probably get these very
        arrays, so it may start to copy them. A batch may be announced twice. None withdraws them
        all, since their contents may have changed."""

    def note_activations(self) -> None:
        """Has the next training pass note the outputs for `layers`, which then need not run it."""

    def begin(self, activity: Activity) -> None:
        """Before a fit, and before an evaluation, which may lie within one."""

    def end(self, activity: Activity) -> None:
        """Leaves the process's settings and generators as `begin` found them, and after an
        evaluation the model too."""

    def user_seed(self) -> int:
        """A number for the user's seed of the framework, or else 0. A new run's steps follow it."""
        return 0

    def modules(self) -> Sequence[ModuleInfo]:
        """Parents before their children. Without any, `forward` sees to the mode."""
        return ()

    def set_mode(self, name: str, training: bool) -> None:
        """Calls that module's own train() or eval()."""
        raise self._lacking("set_mode")

    def switches(self) -> str:
        """Any text that changes when a module's mode does, or a parameter is frozen or unfrozen."""
        return ""

    def settings(self) -> dict[str, str]:
        """What else steers training, by subject: {"the p of 'dropout'": "0.1"}. A resumed run
        compares those that both programs have, and sets again those that the run has changed."""
        return {}

    def set_settings(self, settings: dict[str, str]) -> None:
        """Passes over those that it does not know or cannot set."""

    def saved_weights(self) -> Mapping[str, Any]:
        """What a file of weights gets, and `load_weights` takes. By default `weights`."""
        return self.weights()

    def after_each_backward(self, group: Group, action: Callable[[], None] | None) -> None:
        """For its own update on several ranks: has `action` called after each backward pass."""
        raise self._lacking("after_each_backward, or on several ranks train with LocalSteps(1)")

    def callbacks(self) -> Sequence[Any]:
        """Callbacks of its own, which a Trainer runs after the user's."""
        return ()

    def _scheduled_values(self) -> Iterable[str]:
        """The names that stand for what those callbacks set."""
        return ()

    def _lacking(self, method: str) -> UsageError:
        return UsageError(f"{type(self).__name__} must define {method}")


@contextmanager
def with_average(learner: Learner) -> Iterator[None]:
    """Swaps in the moving average of the weights that `Ema` keeps, if there is one.

    Args:
        learner: The Learner that was trained.

    Returns:
        A context manager, which puts the weights back at its end.

    Example:
        >>> with stoker.with_average(learner):
        ...     scores = stoker.evaluate(learner, val)
    """
    learner.use_average(True)
    try:
        yield
    finally:
        learner.use_average(False)
