"""Schedulers, parameter groups, closures and mixed precision, against loops written by hand."""

from functools import partial

import pytest
import torch
import transformers
from torch import nn, optim
from torch.optim import lr_scheduler
from torch_helpers import (
    INPUTS,
    LABELS,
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
from stoker.torch import TorchLearner, tensors


def scheduled(make_scheduler):
    model = network()
    optimizer = optim.SGD(model.parameters(), 0.1, momentum=0.9)
    return TorchLearner(model, optimizer, classify, scheduler=make_scheduler(optimizer))


@pytest.mark.parametrize(
    "make",
    [
        partial(lr_scheduler.StepLR, step_size=2),
        partial(lr_scheduler.CosineAnnealingLR, T_max=8),
        partial(lr_scheduler.LambdaLR, lr_lambda=lambda count: 1),
    ],
)
def test_a_scheduler_that_may_count_either_needs_its_interval(make):
    with pytest.raises(stoker.UsageError, match='scheduler_interval="epoch" or'):
        scheduled(make)


@pytest.mark.parametrize(
    "make",
    [
        partial(lr_scheduler.OneCycleLR, max_lr=0.1, total_steps=8),
        lambda optimizer: transformers.get_linear_schedule_with_warmup(optimizer, 2, 8),
    ],
)
def test_a_scheduler_that_counts_steps_gets_them(make):
    learner = scheduled(make)
    fit(learner)
    assert learner.scheduler.last_epoch == 8


def test_a_scheduler_and_a_schedule_of_the_same_rate_are_refused():
    learner = scheduled(partial(lr_scheduler.OneCycleLR, max_lr=0.1, total_steps=8))
    with pytest.raises(stoker.UsageError, match="would overwrite the rate"):
        fit(learner, callbacks=[stoker.Schedule("lr", 0.1)])


def test_a_schedule_gives_the_highest_rate_and_every_group_is_logged(tmp_path):
    def program():
        model = network()
        groups = [{"params": model[0].parameters(), "lr": 1e-4}, {"params": model[3].parameters()}]
        optimizer = optim.SGD(groups, 1e-3)
        faster = {"params": model[1].parameters(), "lr": 8e-3}
        callbacks = [
            stoker.Schedule("lr", stoker.piecewise({0: 2e-3, 1: 4e-3})),
            at_step("before_epoch", 4, lambda run: optimizer.add_param_group(faster)),
        ]
        options = {"callbacks": callbacks, "log_every": 4}
        return TorchLearner(model, optimizer, classify, device="cpu"), data(), options

    _, history = assert_resumes_anywhere(program, tmp_path, epochs=2)
    assert history.values("lr") == [2e-3, 4e-3]
    assert history.values("lr/group0") == pytest.approx([2e-4, 1e-4])
    assert history.values("lr/group1") == pytest.approx([2e-3, 1e-3])
    assert history.values("lr/group2") == [4e-3]


def lbfgs_by_hand(model, flow, change_gradients, **options):
    optimizer = optim.LBFGS(model.parameters(), 0.1, max_iter=3, **options)
    for batch in tensors(flow.epoch(0)):

        def closure(batch=batch):
            optimizer.zero_grad()
            loss = classify(model, batch)["loss"]
            loss.backward()
            change_gradients(model)
            return loss

        optimizer.step(closure)
    return dict(model.state_dict())


@pytest.mark.parametrize(
    ("options", "change"),
    [
        ({}, lambda model: None),
        ({"clip_norm": 0.1}, lambda model: nn.utils.clip_grad_norm_(model.parameters(), 0.1)),
        ({"clip_value": 0.05}, lambda model: nn.utils.clip_grad_value_(model.parameters(), 0.05)),
        ({"scale_gradients": {"3.bias": 4}}, lambda model: model[3].bias.grad.mul_(4)),
    ],
)
def test_a_closure_gets_the_same_gradients_as_a_step(options, change):
    learner = learner_with(partial(optim.LBFGS, lr=0.1, max_iter=3), model=network(0))
    fit(learner, 1, **options)
    assert_equal(learner.weights(), lbfgs_by_hand(network(0), data(), change))


def test_a_closure_weighs_a_short_accumulation_as_one_batch():
    def model():
        return nn.Sequential(network()[0], nn.Tanh(), network()[3]).double()

    rows = stoker.from_items({"x": INPUTS.double(), "label": LABELS})
    search = {"line_search_fn": "strong_wolfe"}
    learner = learner_with(partial(optim.LBFGS, lr=0.1, max_iter=3, **search), model=model())
    stoker.Trainer(learner, rows.batch(4), accumulate=4, quiet=True).fit(1)
    expected = lbfgs_by_hand(model(), rows.batch(16), lambda model: None, **search)
    torch.testing.assert_close(learner.weights(), expected)
    with pytest.raises(stoker.UsageError, match='precision="bfloat16"'):
        learner_with(optim.LBFGS, precision="float16")


def test_an_update_runs_only_its_forward_passes_under_autocast():
    class Watching(optim.SGD):
        def step(self):
            seen.add(("step", torch.is_autocast_enabled("cpu")))
            super().step()

    def loss_of(model, batch):
        hidden = model[0](batch["x"])
        with torch.autocast("cpu", enabled=False):  # Its backward pass must stay in float32.
            return nn.functional.cross_entropy(model[3](hidden.float()), batch["label"])

    def update(model, batch):
        for _ in range(2):
            seen.add(("forward", torch.is_autocast_enabled("cpu")))
            learner.optimizer.zero_grad()
            (loss := loss_of(model, batch)).backward()
            learner.optimizer.step()
        return loss

    seen = set()
    learner = learner_with(partial(Watching, lr=0.1), update=update, precision="bfloat16")
    fit(learner, 1)
    assert seen == {("forward", True), ("step", False)}
    model = network()
    optimizer = optim.SGD(model.parameters(), 0.1)
    for batch in (one for one in tensors(data().epoch(0)) for _ in range(2)):
        optimizer.zero_grad()
        with torch.autocast("cpu", torch.bfloat16):
            loss = loss_of(model, batch)
        loss.backward()
        optimizer.step()
    assert_equal(learner.weights(), dict(model.state_dict()))


def test_an_overflow_in_a_float16_forward_pass_is_skipped_as_by_a_gradient_scaler():
    inputs = INPUTS.clone()
    inputs[7] = 1e6
    flow = stoker.from_items({"x": inputs, "label": LABELS}).batch(6)
    model, scales = network(0), []
    optimizer, scaler = optim.SGD(model.parameters(), 0.1), torch.amp.GradScaler("cpu")
    for batch in tensors(flow.epoch(0)):
        optimizer.zero_grad()
        with torch.autocast("cpu", torch.float16):
            loss = classify(model, batch)["loss"]
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
        scales.append(scaler.get_scale())
    learner = learner_with(partial(optim.SGD, lr=0.1), model=network(0), precision="float16")
    history = stoker.Trainer(learner, flow, quiet=True, log_every=1).fit(1)
    assert history.values("loss_scale") == scales
    assert_equal(dict(learner.model.named_parameters()), dict(model.named_parameters()))
    assert learner.model[1].num_batches_tracked == 3
    assert learner.model[1].running_var.isfinite().all()


def test_a_float16_loss_that_is_never_finite_still_ends_the_run():
    learner = learner_with(
        step=lambda model, batch: model(batch["x"]).sum() / 0, precision="float16"
    )
    with pytest.raises(stoker.TrainingError, match="the loss of step 27 is"):
        fit(learner, 10)
