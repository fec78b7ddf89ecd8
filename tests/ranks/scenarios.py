"""Training programs for torchrun. Usage: scenarios.py FOLDER NAME...

Each rank saves what each scenario returns, or the error that it raises, in FOLDER.
"""

import os
import signal
import sys
from pathlib import Path

import numpy as np
import released_programs
import torch
from torch import nn, optim
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset
from torch_helpers import INPUTS, LABELS, StopAt, classify, data, learner_with, network
from torchmetrics.classification import BinaryAUROC, BinaryStatScores

import stoker
from stoker.torch import TorchLearner, steps

WORLD = stoker.world()


def plain_network():
    torch.manual_seed(1 + WORLD.rank)
    return nn.Sequential(nn.Linear(6, 8), nn.Tanh(), nn.Linear(8, 2))


def fit(learner, flow, epochs=3, **options):
    trainer = stoker.Trainer(learner, flow, quiet=True, log_every=3, **options)
    history = trainer.fit(epochs)
    moments = [one for state in learner.optimizer.state.values() for one in state.values()]
    return {
        "weights": {name: one.clone() for name, one in learner.weights().items()},
        "moments": moments,
        "step": trainer.progress.step,
        "logged": {name: history.values(name) for one in history.records for name in one.values},
    }


def same_experiment(folder):
    """The last batch has one row, and validation 21."""

    def step(model, batch):
        return steps.classification(input="x")(model, batch) | {"rows": stoker.Sum(len(batch["x"]))}

    validation = stoker.from_items({"x": INPUTS[:21], "label": LABELS[:21]}).batch(5)
    learner = learner_with(model=plain_network(), step=step)
    return fit(learner, data(7), callbacks=[stoker.Validate(validation), stoker.Ema(0.5)])


class Awkward(nn.Module):
    """It fills two buckets, and has layers that are sparse, complex, rarely used and never."""

    def __init__(self):
        super().__init__()
        torch.manual_seed(1)
        self.unused, self.rare = nn.Linear(2, 2), nn.Linear(1, 1)
        self.table = nn.Embedding(5, 4, sparse=True)
        self.turn = nn.Parameter(torch.ones(1, dtype=torch.cfloat))
        self.conv = nn.Conv2d(4, 600, 2, padding=1).to(memory_format=torch.channels_last)
        self.last = nn.Linear(600, 500)

    def forward(self, ids):
        features = self.conv(self.table(ids % 5)[..., None, None]).mean((2, 3))
        scores = (self.last(features.tanh()).mean(1) * self.turn).real
        return scores + self.rare(scores[:, None])[:, 0] * (ids == 4) if 4 in ids else scores


def awkward(folder):
    def step(model, batch):
        counted = batch["id"] % 3 > 0
        errors = (model(batch["id"]) - batch["id"] / 10)[counted] ** 2
        return stoker.Mean(errors.mean(), counted.sum())

    model = Awkward()
    dense = [one for one in model.parameters() if one is not model.table.weight]
    optimizers = {
        "dense": optim.SGD(dense, 0.3, momentum=0.5, weight_decay=0.1),
        "sparse": optim.SGD(model.table.parameters(), 0.3),
    }
    learner = TorchLearner(model, optimizers, step, device="cpu")
    flow = stoker.from_items({"id": np.arange(13)}).shuffle().batch(4)
    stoker.Trainer(learner, flow, quiet=True, accumulate=2, clip_norm=1).fit(2)
    return {"weights": learner.weights()}


def as_distributed_data_parallel(folder):
    """Ours and PyTorch's own, with batch norm, on the same slices."""
    flow = stoker.from_items({"x": INPUTS[:20], "label": LABELS[:20]}).shuffle().batch(10)
    ours = fit(learner_with(lambda weights: optim.SGD(weights, 0.1), model=network(0)), flow)
    model = nn.parallel.DistributedDataParallel(network(0), broadcast_buffers=False)
    optimizer = optim.SGD(model.parameters(), 0.1)
    for epoch in range(3):
        for batch in stoker.torch.tensors(flow.shard(WORLD.rank, WORLD.size).epoch(epoch)):
            optimizer.zero_grad()
            classify(model, batch)["loss"].backward()
            optimizer.step()
    return {"weights": ours["weights"], "theirs": model.module.state_dict()}


def handed_over(folder):
    """It is begun on two ranks, and finished on three. Each rank names a folder of its own."""
    stop = StopAt(5 if WORLD.size == 2 else None)
    run_dir = folder / f"handed-over-{WORLD.rank}" if WORLD.size > 1 else None
    return fit(learner_with(model=plain_network()), data(7), run_dir=run_dir, callbacks=[stop])


class Signal(stoker.Callback):
    def __init__(self, number, step):
        self.number, self.step = number, step

    def before_step(self, run):
        if WORLD.rank == 1 and run.progress.step == self.step:
            os.kill(os.getpid(), self.number)


def interrupted(folder):
    results = {}
    for name, sync in [("all-reduce", None), ("local", stoker.LocalSteps(3))]:

        def run(place, callbacks, sync=sync, name=name):
            flow = stoker.from_items({"x": INPUTS[:20], "label": LABELS[:20]}).shuffle().batch(4)
            options = {"run_dir": folder / f"{place}-{name}", "callbacks": callbacks, "sync": sync}
            return fit(learner_with(), flow, **options)

        try:
            cut = run("cut", [Signal(signal.SIGTERM, 6)])
        except stoker.Stopped as stopped:
            cut = str(stopped)
        results[name] = run("whole", []), cut, run("cut", [])
    return results


def with_nan(policy):
    calls = []

    def step(model, batch):
        calls.append(None)
        is_bad = WORLD.rank == 1 and len(calls) == 2
        return classify(model, batch | {"x": batch["x"] * (torch.nan if is_bad else 1)})

    return fit(learner_with(step=step), data(8), non_finite=policy)


def skipping_nan(folder):
    return with_nan("skip")


def failing_on_nan(folder):
    return with_nan("fail")


def uneven(folder):
    seen = []

    def step(model, batch):
        seen.extend(batch["id"].tolist())
        return classify(model, batch)

    ids = [np.arange(10), np.arange(10, 17), np.arange(0)][WORLD.rank]
    flow = stoker.from_items({"id": ids, "x": INPUTS[ids], "label": LABELS[ids]})
    learner = learner_with(model=plain_network(), step=step)
    return fit(learner, flow.shuffle().batch(1).rank_local(), epochs=1) | {"seen": seen}


def data_loader(folder):
    rows = TensorDataset(INPUTS, LABELS)
    return fit(learner_with(), DataLoader(rows, 4, sampler=DistributedSampler(rows)))


def own_update(folder):
    def update(model, batch):
        outputs = classify(model, batch)
        outputs["loss"].backward()
        learner.optimizer.step()
        return outputs

    learner = learner_with(
        lambda weights: optim.SGD(weights, 0.1), model=plain_network(), update=update
    )
    return fit(learner, data(7))


def adversaries(folder):
    """With Adam and clipping, averaged weights would differ. The last batch has one row."""
    torch.manual_seed(0)
    models = {"generator": nn.Linear(3, 6), "critic": nn.Linear(6, 1, bias=False)}
    optimizers = {name: optim.Adam(one.parameters(), 0.01) for name, one in models.items()}

    def update(model, batch):
        fake, critic = model["generator"](batch["x"][:, :3]), model["critic"].requires_grad_(True)
        critic(fake.detach()).mean().backward()
        critic(batch["x"]).tanh().mean().neg().backward()
        nn.utils.clip_grad_norm_(critic.parameters(), 0.5)
        optimizers["critic"].step()
        loss = critic.requires_grad_(False)(fake).tanh().mean().neg()
        loss.backward()
        optimizers["generator"].step()
        return loss

    learner = TorchLearner(models, optimizers, update=update, device="cpu")
    stoker.Trainer(learner, data(7), quiet=True).fit(3)
    return {"weights": learner.weights()}


def without_backward(folder):
    def update(model, batch):
        loss = classify(model, batch)["loss"]
        (model[2].bias.grad,) = torch.autograd.grad(loss, [model[2].bias])
        learner.optimizer.step()
        return loss

    learner = learner_with(
        lambda weights: optim.SGD(weights, 0.1), model=plain_network(), update=update
    )
    return fit(learner, data(8))


def whole_set_metrics(folder):
    """Some ranks have no part of the last batch."""

    def step(model, batch):
        scores = model(batch["x"]).softmax(1)[:, 1]
        return classify(model, batch) | {
            "preds": stoker.Raw(scores),
            "target": stoker.Raw(batch["label"]),
        }

    metrics = {
        "auroc": BinaryAUROC(),
        "hits": BinaryStatScores(),
        "order": lambda target: target @ np.arange(len(target)),
    }
    learner = learner_with(model=plain_network(), step=step)
    return fit(learner, data(7), callbacks=[stoker.Validate(data(7), metrics=metrics)])


def failing_metric(folder):
    learner = learner_with(step=lambda model, batch: {"preds": stoker.Raw(batch["x"])})
    return stoker.evaluate(learner, data(), metrics={"auroc": BinaryAUROC()}, group=WORLD)


def released(folder):
    history, learner = released_programs.fine_tune(folder / "released", epochs=3)
    return {
        "weights": learner.weights(),
        "losses": history.values("loss"),
        "rates": learner.hyperparameters()["lr"],
    }


def served(folder):
    workers = set()

    def combine(parameter):
        workers.add(parameter.worker)
        return parameter.current + parameter.pushed - parameter.pulled

    learner = learner_with(lambda weights: optim.SGD(weights, 0.1))
    sync = stoker.ParameterServer(2, combine=combine)
    callbacks = [stoker.Validate(data()), stoker.Inspect()]
    result = fit(learner, data(8), 20, sync=sync, callbacks=callbacks, run_dir=folder / "served")
    return result | {"workers": workers}


def badly_served(folder):
    sync = stoker.ParameterServer(combine=lambda parameter: parameter.pushed[:1])
    return fit(learner_with(model=plain_network()), data(), sync=sync)


def killed(folder):
    return fit(learner_with(), data(8), callbacks=[Signal(signal.SIGKILL, 4)])


def frozen(folder):
    return fit(learner_with(), data(8), callbacks=[Signal(signal.SIGSTOP, 4)])


if __name__ == "__main__":
    for scenario in sys.argv[2:]:
        try:
            outcome = globals()[scenario](Path(sys.argv[1]))
        except stoker.Error as error:
            outcome = f"{type(error).__name__}: {error}"
        torch.save(outcome, Path(sys.argv[1]) / f"{scenario}-{WORLD.size}-{WORLD.rank}.pt")
