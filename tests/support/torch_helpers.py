"""A small training program, for the tests that use PyTorch."""

import torch
from helpers import timeless
from torch import nn, optim

import stoker
from stoker.torch import TorchLearner, tensors

INPUTS = torch.randn(22, 6, generator=torch.Generator().manual_seed(0))
LABELS = (INPUTS.sum(1) > 0).long()


def data(batch_size=6):
    return stoker.from_items({"x": INPUTS, "label": LABELS}).shuffle().batch(batch_size)


def network(dropout=0.3):
    torch.manual_seed(1)
    return nn.Sequential(nn.Linear(6, 8), nn.BatchNorm1d(8), nn.Dropout(dropout), nn.Linear(8, 2))


def classify(model, batch):
    x, label = (batch["x"], batch["label"]) if isinstance(batch, dict) else batch
    return {"loss": nn.functional.cross_entropy(model(x), label), "ones": label.double().mean()}


def learner_with(make_optimizer=optim.AdamW, make_scheduler=None, step=classify, **options):
    model = options.pop("model", None) or network()
    optimizer = make_optimizer(model.parameters())
    scheduler = make_scheduler and make_scheduler(optimizer)
    if scheduler and not options.get("scheduler_metric"):
        options.setdefault("scheduler_interval", "step")
    return TorchLearner(model, optimizer, step, scheduler=scheduler, **{"device": "cpu"} | options)


class StopAt(stoker.Callback):
    def __init__(self, step):
        self.step = step

    def after_step(self, run):
        if run.progress.step == self.step:
            run.request_stop()


def at_step(hook, step, action):
    """A callback that calls `action(run)` in that hook, when so many steps have been taken."""

    def method(self, run):
        if run.progress.step == step:
            action(run)

    return type("At", (stoker.Callback,), {hook: method})()


def fit(learner, epochs=2, **options):
    return stoker.Trainer(learner, data(), quiet=True, **options).fit(epochs)


def train_by_hand(model, optimizer, epochs, step=classify):
    for epoch in epochs:
        model.train()
        for batch in tensors(data().epoch(epoch)):
            optimizer.zero_grad()
            step(model, batch)["loss"].backward()
            optimizer.step()


def assert_equal(first, second):
    torch.testing.assert_close(first, second, rtol=0, atol=0)


def assert_resumes_anywhere(make_program, folder, **limits):
    """`make_program()` gives a learner, a flow and the Trainer's options. Stopped after every step
    and built anew, it must end as if left alone. Returns that run's learner and history."""

    def run(name, stop):
        learner, flow, options = make_program()
        trainer = stoker.Trainer(learner, flow, run_dir=folder / name, quiet=True, **options)
        history = trainer.add(StopAt(stop)).fit(**limits)
        return learner, history, trainer.progress.step

    learner, history, steps = run("alone", None)
    for step in range(1, steps):
        assert run("stopped", step)[2] == step
    resumed, resumed_history, _ = run("stopped", None)
    # Starting over would give the same weights.
    assert (folder / "stopped" / "log.txt").read_text().count("Resuming") == steps - 1 > 0
    assert_equal(resumed.weights(), learner.weights())
    assert_equal(resumed.average(), learner.average())
    assert timeless(resumed_history) == timeless(history)
    return learner, history
