"""What makes a step, against loops written by hand in PyTorch."""

import copy
import math
from functools import partial

import numpy as np
import pytest
import torch
from torch import nn, optim
from torch.jit._script import script  # Newer releases of PyTorch have it under this name alone.
from torch.nn import functional
from torch_helpers import (
    INPUTS,
    LABELS,
    assert_equal,
    assert_resumes_anywhere,
    classify,
    data,
    learner_with,
    network,
)

import stoker
from stoker.torch import TorchLearner, steps, tensors

sgd = partial(optim.SGD, lr=0.1, momentum=0.9, weight_decay=0.01)


def plain_network():
    torch.manual_seed(1)
    return nn.Sequential(nn.Linear(6, 8), nn.Tanh(), nn.Linear(8, 2))


def trained(flow, learner=None, epochs=2, **options):
    learner = learner or learner_with(sgd, model=plain_network())
    history = stoker.Trainer(learner, flow, quiet=True, log_every=1, **options).fit(epochs)
    return learner.weights(), history


def by_hand(flow, change_gradients=lambda model: None, model=None, step=classify):
    model = model or plain_network()
    optimizer = sgd(model.parameters())
    for epoch in range(2):
        for batch in tensors(flow.epoch(epoch)):
            optimizer.zero_grad()
            step(model, batch)["loss"].backward()
            change_gradients(model)
            optimizer.step()
    return dict(model.state_dict())


def test_accumulating_batches_of_10_and_100_equals_one_of_110():
    rows = torch.randn(110, 6), torch.randint(2, (110,))
    whole = stoker.from_items({"x": rows[0], "label": rows[1]}).batch(110)
    uneven = torch.utils.data.DataLoader(
        torch.utils.data.TensorDataset(*rows), batch_sampler=[range(10), range(10, 110)]
    )
    torch.testing.assert_close(trained(uneven, accumulate=2)[0], by_hand(whole))


def test_a_short_last_window_weighs_as_a_batch_of_its_size():
    weights, history = trained(data(4), accumulate=4)  # 16 samples, and then 4 and 2.
    torch.testing.assert_close(weights, by_hand(data(16)))
    assert len(history.values("loss")) == 4


def test_token_losses_are_weighted_by_their_tokens():
    tokens = torch.randint(5, (12, 7), generator=torch.Generator().manual_seed(0))
    for row in range(12):
        tokens[row, 1 + row // 2 :] = -100  # The first batch has nothing to predict.
    flow = stoker.from_items({"tokens": tokens})

    def model():
        torch.manual_seed(0)
        return nn.Embedding(5, 5)

    def reference(model, batch):
        scores = model(batch["tokens"][:, :-1].clamp(min=0))
        return {"loss": functional.cross_entropy(scores.transpose(1, 2), batch["tokens"][:, 1:])}

    learner = learner_with(sgd, step=steps.next_step(), model=model())
    first_loss = reference(model(), {"tokens": tokens})["loss"].item()
    metrics = stoker.evaluate(
        learner, flow.batch(2), finish=lambda totals: {"perplexity": np.exp(totals["loss"])}
    )
    assert metrics["perplexity"] == pytest.approx(math.exp(first_loss))
    weights, history = trained(flow.batch(2), learner, accumulate=6)
    torch.testing.assert_close(weights, by_hand(flow.batch(12), model=model(), step=reference))
    assert history.values("loss")[0] == pytest.approx(first_loss)


def test_clipping_equals_torchs():
    norms = []

    def clip(model):
        nn.utils.clip_grad_value_(model.parameters(), 0.1)
        norms.append(nn.utils.clip_grad_norm_(model.parameters(), 0.3).item())

    weights, history = trained(data(), clip_value=0.1, clip_norm=0.3)
    assert_equal(weights, by_hand(data(), clip))
    assert history.values("gradient_norm") == norms
    assert max(norms) > 0.3


def test_patterns_freeze_and_scale_for_one_fit():
    def change(model):
        model[0].weight.grad = None
        model[2].bias.grad *= 3
        model[0].bias.grad *= 0.5
        model[2].weight.grad *= 0.5

    learner = learner_with(sgd, model=plain_network())
    options = {"freeze": "0.w*", "scale_gradients": {"2.bias": 3, "*": 0.5}}
    assert_equal(trained(data(), learner, **options)[0], by_hand(data(), change))
    assert learner.model[0].weight.requires_grad
    with pytest.raises(stoker.UsageError, match=r"'head\.\*' matches none of the parameters '0\.w"):
        trained(data(), freeze="head.*")


@pytest.mark.parametrize("precision", ["bfloat16", "float16"])
def test_mixed_precision_equals_autocast_and_a_gradient_scaler(precision):
    model = plain_network()
    optimizer, scales = sgd(model.parameters()), []
    scaler = torch.amp.GradScaler("cpu", enabled=precision == "float16")

    def steep(model, batch):  # So that the first loss scales overflow.
        return 8 * classify(model, batch)["loss"]

    for epoch in range(2):
        for batch in tensors(data().epoch(epoch)):
            optimizer.zero_grad()
            with torch.autocast("cpu", getattr(torch, precision)):
                loss = steep(model, batch)
            scaler.scale(loss).backward()
            scaler.unscale_(optimizer)
            nn.utils.clip_grad_norm_(model.parameters(), 1)
            scaler.step(optimizer)
            scaler.update()
            scales.append(scaler.get_scale())
    learner = learner_with(sgd, step=steep, model=plain_network(), precision=precision)
    weights, history = trained(data(), learner, clip_norm=1)
    assert_equal(weights, dict(model.state_dict()))
    if precision == "float16":
        assert history.values("loss_scale") == scales
        assert 0 < history.last("skipped_steps") < 8


@pytest.mark.parametrize("fault", ["input", "gradient"])
def test_a_bad_step_is_skipped_without_a_trace_or_ends_the_run(fault):
    inputs = INPUTS[:18].clone()
    inputs[7] = math.nan if fault == "input" else inputs[7]
    flow = stoker.from_items({"x": inputs, "label": LABELS[:18], "id": range(18)})

    def step(model, batch):
        outputs = classify(model, batch)
        if 7 in batch["id"]:
            outputs["loss"].register_hook(lambda gradient: gradient * math.inf)
        return outputs

    def run(flow, **options):
        learner = learner_with(step=step, model=network(dropout=0))
        return trained(flow.batch(6), learner, clip_value=1e3, **options)

    weights, history = run(flow, non_finite="skip")
    clean, clean_history = run(flow.filter(lambda one: not 6 <= one["id"] < 12))
    assert_equal(weights, clean)
    assert history.values("train/loss") == clean_history.values("train/loss")
    assert history.last("skipped_steps") == 2
    with pytest.raises(stoker.TrainingError, match=r"of step [23] is nan"):
        run(flow)


def test_skipping_does_not_go_on_for_ever():
    learner = learner_with(step=lambda model, batch: model(batch["x"]).sum() * math.nan)
    with pytest.raises(stoker.TrainingError, match="100 steps before it were skipped"):
        trained(data(), learner, epochs=30, non_finite="skip")


def adversaries():
    torch.manual_seed(0)
    models = {"generator": nn.Linear(3, 6), "critic": nn.Linear(6, 1)}
    optimizers = {
        "generator": optim.Adam(models["generator"].parameters(), 0.01),
        "critic": optim.RMSprop(models["critic"].parameters(), 0.04),
    }

    def update(model, batch):
        fake = model["generator"](batch["x"][:, :3].sin())
        losses = {}
        for name, loss in [
            ("critic", lambda: model["critic"](fake.detach()) - model["critic"](batch["x"])),
            ("generator", lambda: -model["critic"](fake)),
        ]:
            optimizers[name].zero_grad()
            losses[f"{name}_loss"] = loss().mean()
            losses[f"{name}_loss"].backward()
            optimizers[name].step()
        return losses

    return models, optimizers, update


def test_several_models_with_an_update_of_their_own(tmp_path):
    def program():
        models, optimizers, update = adversaries()
        learner = TorchLearner(models, optimizers, update=update, device="cpu")
        halving = stoker.Schedule("lr", stoker.piecewise({0: 0.04, 1: 0.02}))
        return learner, data(), {"callbacks": [halving], "log_every": 1}

    learner, history = assert_resumes_anywhere(program, tmp_path, epochs=2)
    models, optimizers, update = adversaries()
    for epoch in range(2):
        for batch in tensors(data().epoch(epoch)):
            update(models, batch)
        for optimizer in optimizers.values():
            optimizer.param_groups[0]["lr"] /= 2
    assert_equal(learner.weights(), dict(nn.ModuleDict(models).state_dict()))
    assert (history.last("critic/lr"), history.last("generator/lr")) == (0.02, 0.005)
    with pytest.raises(stoker.UsageError, match="has its own update"):
        stoker.Trainer(learner, data(), clip_norm=1)


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.cell = nn.LSTM(2, 2, batch_first=True)

    def forward(self, x, state):
        return self.cell(x, state)


def test_state_is_carried_saved_and_kept_apart_from_validation(tmp_path):
    flow = stoker.from_items({"tokens": INPUTS[:12].view(12, 3, 2)}).batch(4)

    def program():
        learner = learner_with(sgd, step=steps.next_step(carry=True), model=Recurrent())
        return learner, flow, {"callbacks": [stoker.Validate(flow, every_steps=2)]}

    learner, history = assert_resumes_anywhere(program, tmp_path, epochs=2)
    model = Recurrent()
    optimizer = sgd(model.parameters())

    def losses():
        state = None
        for batch in tensors(flow):
            output, state = model(batch["tokens"][:, :-1], state)
            state = tuple(part.detach() for part in state)
            yield functional.mse_loss(output, batch["tokens"][:, 1:])

    for loss in (one for _ in range(2) for one in losses()):
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    assert_equal(learner.weights(), dict(model.state_dict()))
    assert history.last("val/loss") == pytest.approx(np.mean([one.item() for one in losses()]))


def test_every_option_together_resumes_from_any_step(tmp_path):
    def program():
        options = {"accumulate": 2, "clip_norm": 0.5, "non_finite": "skip", "log_every": 2}
        options |= {"steps_per_epoch": 4, "freeze": ["3.bias"], "scale_gradients": {"0.*": 2}}
        weight = stoker.Variable("weight", 1)
        options["callbacks"] = [
            weight,
            stoker.Schedule("weight", stoker.linear({0: 9, 1: 1}, "run")),
            stoker.Schedule("batch_size", stoker.piecewise({0: 4, 1: 6, 2: 2})),
            stoker.Schedule("lr", stoker.one_cycle(0.1), plateau=stoker.Plateau("val/loss")),
            stoker.Ema(0.9),
            stoker.Validate(data(), every_steps=3),
            stoker.KeepBest("val/loss"),
            stoker.Inspect(every_steps=5),
        ]
        learner = learner_with(
            step=lambda model, batch: weight.value * classify(model, batch)["loss"],
            precision="float16",
        )
        return learner, data(), options

    _, history = assert_resumes_anywhere(program, tmp_path, steps=14)
    assert history.values("batch_size") == [4, 4, 6, 6, 2, 2, 2]
    best = [stoker.best_weights(tmp_path / name).read_bytes() for name in ("alone", "stopped")]
    assert best[0] == best[1]


def test_ready_made_steps_give_the_losses_that_they_name():
    model = plain_network()
    for step, expected in [
        (
            steps.supervised(functional.multi_margin_loss, input="x"),
            functional.multi_margin_loss(model(INPUTS), LABELS),
        ),
        (steps.classification(input="x"), functional.cross_entropy(model(INPUTS), LABELS)),
    ]:
        learner = learner_with(step=step, model=copy.deepcopy(model))
        assert stoker.evaluate(learner, data())["loss"] == pytest.approx(expected.item())
    coder = nn.Linear(6, 6)
    learner = learner_with(step=steps.autoencoder(input="x"), model=coder)
    expected = (coder(INPUTS) - INPUTS).square().mean().item()
    assert stoker.evaluate(learner, data())["loss"] == pytest.approx(expected)
    with pytest.raises(stoker.UsageError, match=r"gives \[6, 1\] for a target of \[6, 6\]"):
        trained(data(), learner_with(step=steps.autoencoder(input="x"), model=nn.Linear(6, 1)))


def test_a_mean_of_nothing_is_not_differentiated():
    def step(model, batch):
        counted = batch["id"] // 6 != 1
        losses = functional.cross_entropy(model(batch["x"]), batch["label"], reduction="none")
        return stoker.Mean((losses * counted).sum() / counted.sum(), counted.sum())

    flow = stoker.from_items({"x": INPUTS, "label": LABELS, "id": range(22)})
    weights = trained(flow.batch(6), learner_with(sgd, step=step, model=plain_network()))[0]
    torch.testing.assert_close(
        weights, by_hand(flow.filter(lambda one: one["id"] // 6 != 1).batch(6))
    )


def test_of_several_models_the_trained_ones_are_put_in_training_mode():
    models = {"student": network().eval(), "teacher": network().eval()}
    optimizer = sgd(models["student"].parameters())
    step = lambda model, batch: classify(model["student"], batch)  # noqa: E731
    trained(data(), TorchLearner(models, optimizer, step, device="cpu"))
    assert [model.training for model in models.values()] == [True, False]


@pytest.mark.filterwarnings("ignore:.*torch.jit.script")
def test_a_torchscript_module_is_frozen_validated_and_resumed(tmp_path):
    def program():
        options = {"freeze": "1.*", "callbacks": [stoker.Validate(data()), stoker.Ema()]}
        return learner_with(model=script(network())), data(), options

    learner, _ = assert_resumes_anywhere(program, tmp_path, epochs=1)
    assert learner.weights()["1.num_batches_tracked"] == 0


def test_carried_state_starts_anew_for_a_short_last_batch():
    flow = stoker.from_items({"tokens": INPUTS[:10].view(10, 3, 2)})
    learner = learner_with(step=steps.next_step(carry=True), model=Recurrent())
    parts = [stoker.evaluate(learner, one.batch(4))["loss"] for one in (flow.take(8), flow.skip(8))]
    whole = stoker.evaluate(learner, flow.batch(4))["loss"]
    assert whole == pytest.approx(0.8 * parts[0] + 0.2 * parts[1])
