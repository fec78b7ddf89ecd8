"""One process trains on the device, as a plain PyTorch loop there does, and resumes exactly."""

import subprocess
from functools import partial

import pytest
import torch
from helpers import python_script
from on_device import DEVICE, IS_GPU, deterministic_cudnn, environment, forbid_waits, keep_busy
from torch import nn, optim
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
from stoker.torch import TorchLearner, load_weights, steps, tensors

on_device = partial(learner_with, device=None)

OPTIMIZERS = {
    "sgd": partial(optim.SGD, lr=0.1, momentum=0.9),
    "adamw": optim.AdamW,
    "fused": partial(optim.AdamW, fused=True),
    "capturable": partial(optim.Adam, capturable=IS_GPU),
    "tensor rate": lambda parameters: optim.Adam(
        parameters, torch.tensor(0.01, device=DEVICE), capturable=IS_GPU
    ),
}


@pytest.mark.parametrize("precision", ["full", "bfloat16", "float16"])
@pytest.mark.parametrize("name", ["sgd", "fused"])
def test_weights_and_losses_are_a_plain_loops(name, precision):
    model, losses = network(dropout=0).to(DEVICE), []
    optimizer = OPTIMIZERS[name](model.parameters())
    scaler = torch.amp.GradScaler(DEVICE.type, enabled=precision == "float16")
    narrow = getattr(torch, precision) if precision != "full" else None
    for batch in (one for epoch in range(3) for one in tensors(data().epoch(epoch), DEVICE)):
        with torch.autocast(DEVICE.type, narrow, enabled=narrow is not None):
            losses.append(classify(model, batch)["loss"])
        scaler.scale(losses[-1]).backward()
        scaler.unscale_(optimizer)
        nn.utils.clip_grad_norm_(model.parameters(), 0.5)
        scaler.step(optimizer)
        scaler.update()
        optimizer.zero_grad()

    def slow_step(model, batch):
        keep_busy()
        return classify(model, batch)

    options = {"model": network(dropout=0), "step": slow_step, "precision": precision}
    learner = on_device(OPTIMIZERS[name], **options)
    history = fit(learner, 3, clip_norm=0.5, log_every=1)
    torch.testing.assert_close(learner.model.state_dict(), model.state_dict())
    assert history.values("loss") == pytest.approx([one.item() for one in losses], rel=1e-5)
    assert (history.values("memory/gpu_mb") != []) == IS_GPU


@pytest.mark.parametrize(
    ("name", "precision"),
    [*((name, "full") for name in OPTIMIZERS), ("adamw", "bfloat16"), ("fused", "float16")],
)
def test_a_run_resumes_bit_for_bit(tmp_path, name, precision):
    def make():
        callbacks = [
            *(stoker.Validate(data()), stoker.KeepBest("val/loss"), stoker.Ema(0.9)),
            *(stoker.Schedule("lr", stoker.cosine(0.05)), stoker.Inspect(every_steps=3)),
        ]
        learner = on_device(OPTIMIZERS[name], precision=precision)
        return learner, data(), {"callbacks": callbacks, "accumulate": 2, "clip_norm": 1}

    assert_resumes_anywhere(make, tmp_path, epochs=2)


class Recurrent(nn.Module):
    """cuDNN keeps the state of its dropout apart from torch's generator."""

    def __init__(self):
        super().__init__()
        self.convolution = nn.Conv1d(1, 4, 3)
        self.layers = nn.LSTM(4, 8, num_layers=2, dropout=0.5)
        self.output = nn.Linear(8, 2)

    def forward(self, x, state):
        states, state = self.layers(self.convolution(x[:, None]).permute(2, 0, 1), state)
        return self.output(states[-1]), state


def test_cudnn_layers_and_what_they_carry_resume_bit_for_bit(tmp_path):
    def step(model, batch, carried):
        scores, carried["state"] = model(batch["x"], carried.get("state"))
        return nn.functional.cross_entropy(scores, batch["label"])

    def make():
        torch.manual_seed(0)
        flow = stoker.from_items({"x": INPUTS[:18], "label": LABELS[:18]}).batch(6)
        return on_device(model=Recurrent(), step=step), flow, {}

    with deterministic_cudnn():
        assert_resumes_anywhere(make, tmp_path, epochs=2)


def test_an_own_update_in_mixed_precision_resumes_bit_for_bit(tmp_path):
    def make():
        model = network()
        optimizer = optim.Adam(model.parameters())

        def update(model, batch):
            noisy = batch | {"x": batch["x"] + torch.randn_like(batch["x"])}
            (outputs := classify(model, noisy))["loss"].backward()
            optimizer.step()
            return outputs

        return TorchLearner(model, optimizer, update=update, precision="bfloat16"), data(), {}

    assert_resumes_anywhere(make, tmp_path, epochs=1)


@pytest.mark.parametrize("step", [classify, steps.classification(input="x")])
def test_a_step_never_makes_the_host_wait(tmp_path, step):
    """The first step looks at the model, and the end of an epoch waits for its metrics."""
    callbacks = [
        at_step("before_step", 2, lambda run: forbid_waits(True)),
        at_step("after_step", 5, lambda run: forbid_waits(False)),
        *(stoker.Ema(0.9), stoker.Schedule("lr", stoker.cosine(0.05))),
    ]
    learner = on_device(step=step, precision="bfloat16")
    options = {"accumulate": 2, "clip_norm": 1, "log_every": 1, "run_dir": tmp_path, "quiet": True}
    flow = stoker.from_items({"x": INPUTS, "label": LABELS}).repeat(3).batch(4)
    try:
        history = stoker.Trainer(learner, flow, callbacks=callbacks, **options).fit()
    finally:
        forbid_waits(False)
    assert len(history.values("loss")) == 9


def spoiled_at(bad_step):
    calls = []

    def step(model, batch):
        keep_busy()
        calls.append(None)
        return classify(model, batch)["loss"] * (torch.nan if len(calls) == bad_step else 1)

    return step


def test_a_loss_that_is_not_finite_is_named_and_never_saved(tmp_path):
    saving = [stoker.Checkpoint(every_steps=1)]
    with pytest.raises(stoker.TrainingError, match="loss of step 3 is nan"):
        fit(on_device(step=spoiled_at(3)), run_dir=tmp_path, callbacks=saving)
    load_weights(model := network(), stoker.last_weights(tmp_path))
    assert all(one.isfinite().all() for one in model.state_dict().values())


def test_a_step_that_is_not_finite_can_be_skipped():
    learner = on_device(step=spoiled_at(3))
    assert fit(learner, non_finite="skip", log_every=1).values("skipped_steps")[-1] == 1
    assert all(one.isfinite().all() for one in learner.model.state_dict().values())


def test_evaluation_adds_up_means_sums_and_rows_as_on_the_cpu():
    def step(model, batch):
        keep_busy()
        scores, label = model(batch["x"]), batch["label"]
        hits = (scores.argmax(1) == label) * label
        return {
            "loss": nn.functional.cross_entropy(scores, label),
            "recall": stoker.Mean(hits.sum() / label.sum().clamp(min=1), label.sum()),
            "counts": stoker.Sum(label.bincount(minlength=2)),
            "scores": stoker.Raw(scores),
        }

    def measure(device):
        metrics = {"spread": lambda scores: scores.std()}
        finish = lambda totals: {"ones": totals["counts"][1]}  # noqa: E731
        learner = learner_with(step=step, device=device)
        return stoker.evaluate(learner, data(), metrics=metrics, finish=finish)

    assert measure(DEVICE) == pytest.approx(measure("cpu"), rel=1e-5)


def test_a_run_moves_between_the_device_and_the_cpu(tmp_path):
    def train(device, epochs, **options):
        learner = learner_with(OPTIMIZERS["sgd"], model=network(dropout=0), device=device)
        fit(learner, epochs, callbacks=[stoker.Ema(0.9)], **options)
        return learner.weights(), learner.average()

    for epochs, device in enumerate([DEVICE, "cpu", DEVICE], 1):
        moved = train(device, epochs, run_dir=tmp_path)
    assert (tmp_path / "log.txt").read_text().count("Resuming") == 2
    torch.testing.assert_close(moved, train("cpu", 3), rtol=1e-4, atol=1e-5, check_device=False)


def test_the_devices_generator_is_left_as_it_was():
    learner = on_device()
    torch.manual_seed(5)
    expected = torch.rand(3, device=DEVICE)
    torch.manual_seed(5)
    fit(learner)
    assert_equal(torch.rand(3, device=DEVICE), expected)


def test_a_model_in_cuda_graphs_trains_as_it_does_without():
    """Its ballast has the next batch copied ahead while the graphs are captured."""

    def train(is_graphed):
        torch.manual_seed(0)
        model = nn.Sequential(nn.Linear(6, 8), nn.Tanh(), nn.Linear(8, 2)).to(DEVICE)
        if is_graphed and IS_GPU:
            model = torch.compile(model, backend="cudagraphs")
        learner = on_device(model=model)
        columns = {"x": INPUTS, "label": LABELS, "ballast": torch.ones(len(INPUTS), 2**19)}
        flow = stoker.from_items(columns).batch(6, drop_last=True)
        history = stoker.Trainer(learner, flow, quiet=True, log_every=1).fit(3)
        return learner.weights(), history.values("loss")

    torch.testing.assert_close(train(True), train(False))


PROGRAM = """
    import os, sys
    import torch
    from torch_helpers import INPUTS, LABELS, learner_with
    import stoker

    def noisy(sample, rng):
        return sample | {"x": sample["x"] + rng.normal(size=6).astype("f")}

    def die(run):
        if run.progress.step == 7 and sys.argv[1] == "killed" and not os.path.exists("died"):
            open("died", "w").close()
            stoker.last_weights(run.run_dir)  # It waits for the writing.
            os.kill(os.getpid(), 9)

    if __name__ == "__main__":
        flow = stoker.from_items({"x": INPUTS, "label": LABELS}).shuffle().map(noisy, processes=1)
        for sys.argv[1] in sys.argv[1:]:
            callbacks = [stoker.Checkpoint(every_steps=2), stoker.Periodic(die, every_steps=1)]
            learner = learner_with(device=None, precision="bfloat16")
            stoker.Trainer(learner, flow.batch(6), run_dir=sys.argv[1], callbacks=callbacks).fit(3)
"""


def test_a_killed_run_with_worker_processes_ends_as_if_unbroken(tmp_path):
    command = python_script(tmp_path, PROGRAM)
    for runs, status in [(["killed"], -9), (["killed", "alone"], 0)]:
        ended = subprocess.run([*command, *runs], cwd=tmp_path, env=environment(), text=True)
        assert ended.returncode == status
    assert "Resuming" in (tmp_path / "killed" / "log.txt").read_text()
    load_weights(killed := network(), stoker.last_weights(tmp_path / "killed"))
    load_weights(alone := network(), stoker.last_weights(tmp_path / "alone"))
    assert_equal(killed.state_dict(), alone.state_dict())
