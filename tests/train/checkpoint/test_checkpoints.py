"""A checkpoint keeps all that steers training, and a rerun notices what has changed."""

import argparse
from contextlib import nullcontext
from functools import partial

import pytest
import torch
from safetensors.torch import load_file
from torch import nn, optim
from torch.nn import functional
from torch.optim.lr_scheduler import LambdaLR
from torch.testing._internal.two_tensor import TwoTensor
from torch_helpers import (
    StopAt,
    assert_equal,
    assert_resumes_anywhere,
    at_step,
    classify,
    data,
    fit,
    learner_with,
    network,
)

import stoker
from stoker.torch import TorchLearner, load_weights, steps


class Remembering(nn.Module):
    """Its buffers are outside the state_dict, grow, or begin as None."""

    def __init__(self):
        super().__init__()
        self.register_buffer("centre", torch.zeros(2), persistent=False)
        self.register_buffer("queue", torch.zeros(2, 2))
        self.register_buffer("first", None)
        self.register_buffer("last", None, persistent=False)
        self.register_buffer("mask", torch.ones(2).expand(3, 2), persistent=False)

    def forward(self, x):
        mean = x.detach().mean(0)
        shift = self.centre + self.queue.mean(0) + (0 if self.last is None else self.last)
        self.first = mean if self.first is None else self.first
        self.centre.lerp_(mean, 0.1)
        self.queue, self.last = torch.cat([self.queue, mean[None]]), mean
        return (x - shift - self.first) * self.mask[0]


def test_every_buffer_resumes(tmp_path):
    def program():
        learner = learner_with(model=nn.Sequential(network(), Remembering()))
        return learner, data(), {"callbacks": [stoker.Validate(data()), stoker.Ema(0.5)]}

    learner, _ = assert_resumes_anywhere(program, tmp_path, epochs=2)
    assert len(learner.model[1].queue) == 2 + 8


class Counting(nn.Module):
    def __init__(self, as_state, from_state):
        super().__init__()
        self._seen, self._convert = [], (as_state, from_state)

    def forward(self, x):
        self._seen.append(len(x))
        return x * (1 + sum(self._seen) / 50)

    def get_extra_state(self):
        return self._convert[0](self._seen)

    def set_extra_state(self, state):
        self._seen = self._convert[1](state)


EXTRA_STATES = {
    "growing tensor": (torch.tensor, lambda state: state.tolist()),
    "none at first": (
        lambda seen: torch.tensor(seen) if seen else None,
        lambda state: [] if state is None else state.tolist(),
    ),
    "plain data": (
        lambda seen: {"seen": tuple(seen), "raw": bytes(seen), "half": torch.ones(1).bfloat16()},
        lambda state: list(state["raw"]),
    ),
}


@pytest.mark.parametrize("kind", EXTRA_STATES)
def test_extra_state_resumes_and_is_in_every_file_of_weights(tmp_path, kind):
    def model():
        return nn.Sequential(network(), Counting(*EXTRA_STATES[kind]))

    def run(name, stop):
        callbacks = [stoker.Validate(data()), stoker.KeepBest("val/ones", mode="max")]
        learner = learner_with(model=model())
        fit(learner, run_dir=tmp_path / name, callbacks=[*callbacks, stoker.Ema(), StopAt(stop)])
        return learner.weights()

    run("stopped", 3)
    assert_equal(run("stopped", None), run("whole", None))
    for find, epochs in [
        (stoker.best_weights, 1),
        (stoker.last_weights, 2),
        (stoker.averaged_weights, 2),
    ]:
        loaded = model()
        load_weights(loaded, find(tmp_path / "stopped"))
        assert loaded[1]._seen == [6, 6, 6, 4] * epochs


def test_a_rate_that_a_callback_has_set_in_the_model_resumes(tmp_path):
    def program():
        raise_it = at_step("after_step", 2, lambda run: setattr(run.learner.model[2], "p", 0.6))
        return learner_with(), data(), {"callbacks": [raise_it]}

    assert_resumes_anywhere(program, tmp_path, epochs=2)


def test_the_state_of_an_8_bit_optimizer_resumes_exactly(tmp_path):
    from torchao.optim import AdamW8bit

    def program():
        torch.manual_seed(0)
        model = nn.Sequential(nn.Linear(6, 2048), nn.Linear(2048, 2))
        return learner_with(AdamW8bit, model=model), data(11), {}

    with torch.compiler.set_stance("force_eager"):
        learner, _ = assert_resumes_anywhere(program, tmp_path, epochs=2)
    assert learner.optimizer.state[learner.model[0].weight]["exp_avg"].codes.dtype == torch.uint8


def test_weights_that_wrap_other_tensors_are_refused_before_the_first_step(tmp_path):
    model = network()
    model[0].bias = nn.Parameter(TwoTensor(torch.ones(8), torch.ones(8)), requires_grad=False)
    with pytest.raises(stoker.UsageError, match=r"'0\.bias' cannot be saved: .* got a TwoTensor"):
        fit(learner_with(model=model, step=lambda *_: 1 / 0), run_dir=tmp_path)
    with pytest.raises(stoker.UsageError, match="a TwoTensor"):
        stoker.save_safetensors(tmp_path / "file.safetensors", {"bias": model[0].bias})


def test_optimizer_state_that_cannot_be_saved_ends_the_run_after_one_step(tmp_path):
    class Hoarding(optim.SGD):
        def step(self):
            self.state[self.param_groups[0]["params"][0]]["thing"] = object()
            taken.append(None)

    taken = []
    with pytest.raises(stoker.UsageError, match="a checkpoint cannot hold"):
        fit(learner_with(Hoarding), run_dir=tmp_path)
    assert len(taken) == 1


def with_module(index, module):
    model = network()
    model[index] = module
    return {"model": model}


def with_frozen(seed):
    torch.manual_seed(seed)
    return with_module(0, nn.Linear(6, 8).requires_grad_(False))


def smoothed(model, batch, smoothing):
    return functional.cross_entropy(model(batch["x"]), batch["label"], label_smoothing=smoothing)


def reading_options(value):
    options = argparse.Namespace(smoothing=value, started=torch.rand(1).item())
    return {"step": lambda model, batch: smoothed(model, batch, options.smoothing)}


def with_criterion(value):
    criterion = nn.CrossEntropyLoss(label_smoothing=value)
    return {"step": lambda model, batch: criterion(model(batch["x"]), batch["label"])}


def with_literal(value):
    return {"step": eval(f"lambda model, batch: smoothed(model, batch, {value})")}


def with_attribute(value):
    model = network()
    model.drop_rate = value  # As in timm.
    return {"model": model}


def with_warmup(value):
    length = 9 if value else 5
    return {"make_scheduler": partial(LambdaLR, lr_lambda=lambda at: min(1, (at + 1) / length))}


CHANGES = {
    "the scheduler's length was 5 and is now 9": with_warmup,
    "the p of '2' was 0.0 and is now 0.5": lambda value: with_module(2, nn.Dropout(value)),
    "the module '2' was ReLU and is now GELU": lambda value: with_module(
        2, nn.GELU() if value else nn.ReLU()
    ),
    "the drop_rate of the model": with_attribute,
    "the parameter '0.bias' was trainable and is now frozen": lambda value: (
        with_frozen(0) if value else {}
    ),
    "the mode of '1' was training and is now evaluation": lambda value: with_module(
        1, nn.BatchNorm1d(8).train(not value)
    ),
    "the frozen weights '0.bias', '0.weight' have other": lambda value: with_frozen(2 * value),
    "the step's label_smoothing was 0.0 and is now 0.5": lambda value: {
        "step": steps.classification(input="x", label_smoothing=value)
    },
    "the step's smoothing": lambda value: {"step": partial(smoothed, smoothing=value)},
    "the step's options.smoothing was a whole number": lambda value: reading_options(value or 0),
    "the step's criterion.label_smoothing": with_criterion,
    r"numbers in <lambda> was \[0.0\] and is now \[0.5\]": with_literal,
    "the etas of parameter group 0": lambda value: {
        "make_optimizer": partial(optim.Rprop, etas=(0.5, 1.2 + value))
    },
}


@pytest.mark.parametrize("message", CHANGES)
def test_a_rerun_names_what_has_changed(tmp_path, message):
    for epochs in (1, 2):
        fit(learner_with(**CHANGES[message](0.0)), epochs, run_dir=tmp_path)
    with pytest.raises(stoker.UsageError, match=message):
        fit(learner_with(**CHANGES[message](0.5)), 2, run_dir=tmp_path)


def test_by_force_the_programs_settings_stand(tmp_path):
    def run(dropout, etas, epochs, **options):
        learner = learner_with(partial(optim.Rprop, etas=etas), model=network(dropout))
        raise_it = at_step("after_step", 2, lambda run: setattr(learner.model[2], "p", 0.6))
        fit(learner, epochs, run_dir=tmp_path, callbacks=[raise_it], **options)
        return learner.model[2].p, learner.optimizer.param_groups[0]["etas"]

    run(0.1, (0.5, 1.2), 1)
    with pytest.warns(stoker.StokerWarning, match="by force"):
        assert run(0.2, (0.4, 1.2), 2, resume="force") == (0.2, (0.4, 1.2))


def test_a_cell_that_is_run_again_and_then_a_new_process_both_go_on(tmp_path):
    def run(model, epochs):
        def change(run):
            model[2].p = 0.6
            model[0].requires_grad_(True)

        fit(
            learner_with(model=model),
            epochs,
            run_dir=tmp_path,
            callbacks=[at_step("after_step", 2, change)],
        )
        return model

    run(run(with_frozen(0)["model"], 1), 2)
    model = run(with_frozen(0)["model"], 3)
    assert (model[2].p, model[0].weight.requires_grad) == (0.6, True)


def test_a_frozen_part_that_the_program_itself_updates_may_start_at_random(tmp_path):
    def run(seed, epochs):
        model = with_frozen(seed)["model"]
        decay = stoker.Periodic(lambda run: model[0].requires_grad_(False).apply(halve))
        fit(learner_with(model=model), epochs, run_dir=tmp_path, callbacks=[decay])
        return model[0].weight

    def halve(layer):
        layer.weight /= 2
        layer.bias /= 2

    assert_equal(run(1, 1) / 2, run(2, 2))


@pytest.mark.parametrize(
    ("change", "is_refused"),
    [
        (lambda weight: nn.init.normal_(weight, std=0.1), False),
        (lambda weight: nn.init.normal_(weight, std=0.2), True),
        (lambda weight: weight.add_(torch.randn_like(weight) / 1000), True),  # Fine-tuned.
    ],
)
def test_without_a_seed_only_another_draw_of_frozen_weights_passes(tmp_path, change, is_refused):
    def run(change, epochs):
        model = nn.Sequential(nn.Linear(6, 500).requires_grad_(False), nn.Linear(500, 2))
        model[0].load_state_dict({"weight": first, "bias": torch.zeros(500)})
        change(model[0].weight)
        learner = learner_with(model=model)
        learner.user_seed = lambda: 0
        fit(learner, epochs, run_dir=tmp_path)
        assert_equal(model[0].weight, first)

    torch.manual_seed(0)
    first = torch.randn(500, 6) / 10
    run(lambda weight: None, 1)
    with pytest.raises(stoker.UsageError, match="frozen") if is_refused else nullcontext():
        run(change, 2)


def test_what_the_program_holds_of_the_optimizer_is_still_the_optimizers(tmp_path):
    def program():
        model, rate = network(), torch.tensor(0.1)
        optimizer = optim.SGD(model.parameters(), rate, momentum=0.9)
        group = optimizer.param_groups[0]

        def change(run):
            rate.mul_(0.9)
            group["momentum"] *= 0.9

        callbacks = [stoker.Periodic(change, every_steps=1)]
        return (
            TorchLearner(model, optimizer, classify, device="cpu"),
            data(),
            {"callbacks": callbacks},
        )

    learner, _ = assert_resumes_anywhere(program, tmp_path, epochs=1)
    assert learner.hyperparameters()["lr"] == pytest.approx([0.1 * 0.9**4])
    assert set(load_file(stoker.last_weights(tmp_path / "alone"))) == set(learner.weights())
