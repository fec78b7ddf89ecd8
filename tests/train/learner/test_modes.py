"""Training and evaluation modes, and what is frozen, against loops written by hand."""

import copy

import pytest
import schedulefree
import torch
from safetensors.torch import load_file
from torch import nn, optim
from torch_helpers import (
    assert_equal,
    assert_resumes_anywhere,
    at_step,
    classify,
    data,
    fit,
    learner_with,
    network,
    train_by_hand,
)

import stoker
from stoker.torch import TorchLearner


def two_parts():
    torch.manual_seed(1)
    body = nn.Sequential(nn.Linear(6, 8), nn.BatchNorm1d(8), nn.Dropout(0.3))
    head = nn.Sequential(nn.BatchNorm1d(8, affine=False), nn.Dropout(0.2), nn.Linear(8, 2))
    return nn.Sequential(body, head)


def evaluating_in(model):
    return [name for name, module in model.named_modules() if not module.training]


def modes_by_epoch(model, epochs=3, callbacks=(), **options):
    """The modules that are in evaluation mode at each epoch's last step."""
    seen = []

    def step(model, batch):
        if torch.is_grad_enabled():
            seen.append(evaluating_in(model))
        return classify(model, batch)

    callbacks = [stoker.Validate(data()), *callbacks]
    fit(learner_with(model=model, step=step), epochs, callbacks=callbacks, **options)
    return seen[3::4]


BODY = ["0", "0.0", "0.1", "0.2"]


@pytest.mark.parametrize(
    ("prepare", "options", "expected"),
    [
        (lambda model: model.eval(), {}, []),
        (lambda model: model[0].eval(), {}, []),
        (lambda model: model[0].requires_grad_(False), {}, []),
        (lambda model: model[0].requires_grad_(False).eval(), {}, BODY),
        (lambda model: model[0].eval(), {"freeze": "0.*"}, BODY),
        (lambda model: model[0][1].eval(), {}, ["0.1"]),
        (lambda model: model[1][1].eval(), {}, ["1.1"]),
        (lambda model: model.eval()[0].requires_grad_(False), {}, ["0.1"]),
        (lambda model: None, {"freeze": "0.*"}, ["0.1"]),
        (lambda model: None, {"freeze": "1.*"}, ["1.0"]),
        (lambda model: None, {"freeze": "*.bias"}, []),
        (
            lambda model: model[0].requires_grad_(False).eval()[2].train(),
            {},
            ["0", "0.0", "0.1"],
        ),
    ],
)
def test_what_stays_in_evaluation_mode(prepare, options, expected):
    model = two_parts()
    prepare(model)
    assert modes_by_epoch(model, **options) == [expected] * 3


@pytest.mark.parametrize("arrives_evaluating", [False, True])
@pytest.mark.parametrize("by_option", [False, True])
def test_a_second_stage_trains_what_the_first_had_frozen(arrives_evaluating, by_option):
    model = two_parts().train(not arrives_evaluating)
    model[0].requires_grad_(by_option)
    modes_by_epoch(model, 1, freeze="0.*" if by_option else ())
    model.requires_grad_(True)
    assert modes_by_epoch(model, 1) == [[]]


def test_freeze_leaves_a_part_as_it_is_even_if_a_callback_calls_train():
    model = two_parts()
    sampling = stoker.Periodic(lambda run: model.eval().train(), every_steps=1)
    fit(learner_with(model=model), freeze="0.*", callbacks=[sampling])
    assert_equal(model[0].state_dict(), two_parts()[0].state_dict())
    assert evaluating_in(model) == []


def test_a_step_that_undoes_freeze_is_refused():
    learner = learner_with(model=two_parts(), step=lambda one, batch: classify(one.train(), batch))
    with pytest.raises(stoker.UsageError, match=r"freeze cannot keep the statistics of '0\.1'"):
        fit(learner, freeze="0.*")


@pytest.mark.parametrize(
    ("hook", "change", "expected"),
    [
        ("before_epoch", lambda model: model[0].eval(), BODY),
        ("after_step", lambda model: model[0][1].eval(), ["0.1"]),
        ("before_epoch", lambda model: model.eval(), ["", *BODY, "1", "1.0", "1.1", "1.2"]),
        ("after_step", lambda model: model.eval(), []),  # As after drawing samples.
    ],
)
def test_a_mode_from_a_callback_stays_and_resumes(tmp_path, hook, change, expected):
    callback = at_step(hook, 4, lambda run: change(run.learner.model))
    assert modes_by_epoch(two_parts(), callbacks=[callback]) == [[], expected, expected]
    assert_resumes_anywhere(
        lambda: (learner_with(model=two_parts()), data(), {"callbacks": [callback]}),
        tmp_path,
        epochs=3,
    )


@pytest.mark.parametrize("by_option", [False, True])
def test_a_part_that_is_unfrozen_begins_to_train_and_resumes_so(tmp_path, by_option):
    def program():
        model = two_parts()
        if not by_option:
            model[0].requires_grad_(False).eval()
        unfreeze = at_step("before_step", 5, lambda run: model[0].requires_grad_(True))
        options = {"callbacks": [unfreeze], "freeze": "0.*" if by_option else ()}
        return learner_with(model=model), data(), options

    learner, _ = assert_resumes_anywhere(program, tmp_path, epochs=3)
    assert learner.model[0][1].num_batches_tracked == 12 - 5
    assert not torch.equal(learner.model[0][0].weight, two_parts()[0][0].weight)


class FixedNorm(nn.Sequential):
    fixes_norm = True

    def train(self, mode=True):
        super().train(mode)
        if self.fixes_norm:
            self[0][1].eval().requires_grad_(False)
        return self


def test_an_override_of_train_is_called_before_each_epoch(tmp_path):
    release = at_step(
        "before_epoch", 8, lambda run: setattr(run.learner.model, "fixes_norm", False)
    )
    model = FixedNorm(*two_parts())
    assert modes_by_epoch(model, callbacks=[release]) == [["0.1"], ["0.1"], []]
    assert_equal(model[0][1].weight, torch.ones(8))
    assert_resumes_anywhere(
        lambda: (learner_with(model=FixedNorm(*two_parts())), data(), {"callbacks": [release]}),
        tmp_path,
        epochs=4,
    )


def test_an_optimizer_with_modes_is_validated_saved_and_left_at_its_result(tmp_path):
    def make(parameters):
        return schedulefree.AdamWScheduleFree(parameters, 0.05)

    def without_norm():
        return nn.Sequential(network()[0], nn.Tanh(), network()[3])

    def program():
        callbacks = [stoker.Validate(data()), stoker.KeepBest("val/ones", mode="max")]
        return learner_with(make, model=without_norm()), data(), {"callbacks": callbacks}

    learner, history = assert_resumes_anywhere(program, tmp_path, epochs=2)
    model, results, losses = without_norm(), [], []
    optimizer = make(model.parameters())
    for epoch in range(2):
        optimizer.train()
        train_by_hand(model, optimizer, [epoch])
        optimizer.eval()
        results.append(copy.deepcopy(model.state_dict()))
        losses.append(stoker.evaluate(learner_with(model=model), data())["loss"])
    assert history.values("val/loss") == pytest.approx(losses, rel=1e-5)
    for weights, expected in [
        (load_file(stoker.best_weights(tmp_path / "alone")), results[0]),
        (load_file(stoker.last_weights(tmp_path / "alone")), results[1]),
        (learner.weights(), results[1]),
    ]:
        torch.testing.assert_close(weights, dict(expected))


class Cached(nn.Module):
    """Evaluation lengthens its cache, and counts itself in its extra state."""

    def __init__(self):
        super().__init__()
        self.length, self.calls = 0, 0
        self.register_buffer("table", None, persistent=False)

    def forward(self, x):
        self.calls += 1
        if len(x) > self.length:
            self.length, self.table = len(x), torch.arange(len(x))[:, None] / 10
        return x + self.table[: len(x)]

    def get_extra_state(self):
        return self.calls

    def set_extra_state(self, state):
        self.calls = state


def test_validation_changes_nothing_even_if_the_step_calls_train():
    def step(model, batch):
        seen = classify(model, batch)["loss"].detach()
        return classify(model.train(), batch) | {"seen": seen}

    def run(callbacks):
        learner = learner_with(model=nn.Sequential(network(0), Cached()), step=step)
        history = fit(learner, callbacks=callbacks)
        return learner, history

    learner, history = run([stoker.Validate(data(11), every_steps=2)])
    assert_equal(learner.model.state_dict(), run([])[0].model.state_dict())
    plain = copy.deepcopy(learner.model).eval()
    batches = stoker.torch.tensors(data(11).epoch(0))
    expected = sum(classify(plain, batch)["loss"].item() for batch in batches) / 2
    assert history.last("val/seen") == pytest.approx(expected)


def test_ema_leaves_frozen_weights_and_takes_other_buffers_as_they_are():
    torch.manual_seed(0)
    model = nn.Sequential(network(), nn.utils.parametrizations.spectral_norm(nn.Linear(2, 2)))
    frozen = model[0][0].requires_grad_(False)
    frozen.weight[0, 0] = -0.0
    reference = optim.swa_utils.AveragedModel(
        model, multi_avg_fn=optim.swa_utils.get_ema_multi_avg_fn(0.75), use_buffers=True
    )
    following = stoker.Periodic(lambda run: reference.update_parameters(model), every_steps=1)
    learner = learner_with(model=model)
    fit(learner, callbacks=[stoker.Ema(0.75, warmup=False), following])
    average, theirs = learner.average(), reference.module.state_dict()
    assert average["0.0.weight"].numpy().tobytes() == frozen.weight.numpy().tobytes()
    for name, own in model.state_dict().items():
        is_taken = name.endswith(("_u", "_v", "num_batches_tracked"))
        assert_equal(average[name], own if is_taken else theirs[name])


def test_ema_averages_weights_that_an_update_keeps_frozen_between_its_turns():
    model = nn.Linear(6, 2).requires_grad_(False)
    optimizer = optim.SGD(model.parameters(), 0.1)

    def update(model, batch):
        outputs = classify(model.requires_grad_(True), batch)
        outputs["loss"].backward()
        optimizer.step()
        model.requires_grad_(False)
        steps.append(model.bias.clone())
        return outputs

    steps, learner = [], TorchLearner(model, optimizer, update=update, device="cpu")
    stoker.Trainer(learner, data(), callbacks=[stoker.Ema(0.5, warmup=False)]).fit(steps=2)
    torch.testing.assert_close(learner.average()["bias"], (steps[0] + steps[1]) / 2)
