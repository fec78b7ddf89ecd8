"""Random combinations of the features of fine-tuning, stopped anywhere, against a plain loop."""

import random
from types import SimpleNamespace

import pytest
import torch
from torch import nn, optim
from torch_helpers import INPUTS, LABELS, StopAt, assert_equal, at_step

import stoker
from stoker.torch import TorchLearner, tensors

EPOCHS = 3
ROWS = stoker.from_items({"x": INPUTS[:16], "label": LABELS[:16], "id": range(16)})


def draw_recipe(seed):
    choose = random.Random(seed).choice
    return SimpleNamespace(
        arrives=choose(["training", "all evaluating", "body evaluating"]),
        frozen=choose([None, "by option", "by hand"]),
        unfreezes_at=choose([None, 1, 2]),
        overrides_train=choose([False, True]),
        optimizer=choose([optim.AdamW, lambda given: optim.SGD(given, 0.05, momentum=0.9)]),
        interval=choose([None, "step", "epoch"]),
        accumulate=choose([1, 2]),
        clip_norm=choose([None, 0.3]),
        validates_every=choose([0, 1, 3]),
        averages=choose([False, True]),
        stops=[choose(range(1, 6)), choose(range(1, 12))],
    )


class Model(nn.Module):
    def __init__(self, overrides_train):
        super().__init__()
        torch.manual_seed(0)
        self.overrides_train = overrides_train
        self.body = nn.Sequential(nn.Linear(6, 8), nn.BatchNorm1d(8), nn.Dropout(0.2))
        self.head = nn.Sequential(nn.BatchNorm1d(8), nn.Dropout(0.2), nn.Linear(8, 2))

    def forward(self, x):
        return self.head(self.body(x).tanh())

    def train(self, mode=True):
        super().train(mode)
        self.head[0].train(mode and not self.overrides_train)
        return self


def step(model, batch):
    torch.manual_seed(batch["id"].square().sum())  # The same dropout in both loops.
    return nn.functional.cross_entropy(model(batch["x"]), batch["label"])


def parts_of(recipe):
    model = Model(recipe.overrides_train)
    {"training": nn.Identity(), "all evaluating": model, "body evaluating": model.body}[
        recipe.arrives
    ].eval()
    model.body.requires_grad_(recipe.frozen != "by hand")
    optimizer = recipe.optimizer(model.parameters())
    return model, optimizer, recipe.interval and optim.lr_scheduler.ExponentialLR(optimizer, 0.9)


def with_stoker(recipe, run_dir, stop):
    model, optimizer, scheduler = parts_of(recipe)
    callbacks = [StopAt(stop), stoker.Validate(ROWS.batch(8), every_steps=recipe.validates_every)]
    if recipe.unfreezes_at:
        when = recipe.unfreezes_at * 4 // recipe.accumulate
        callbacks.append(at_step("before_epoch", when, lambda _: model.body.requires_grad_(True)))
    if recipe.averages:
        callbacks.append(stoker.Ema(0.5))
    learner = TorchLearner(
        model,
        optimizer,
        step,
        scheduler=scheduler,
        scheduler_interval=recipe.interval,
        device="cpu",
    )
    history = stoker.Trainer(
        learner,
        ROWS.shuffle().batch(4),
        run_dir=run_dir,
        callbacks=callbacks,
        accumulate=recipe.accumulate,
        clip_norm=recipe.clip_norm,
        freeze="body.*" if recipe.frozen == "by option" else (),
        quiet=True,
    ).fit(EPOCHS)
    return model, history


def set_modes(recipe, model, epoch):
    is_frozen = recipe.frozen is not None and epoch < (recipe.unfreezes_at or EPOCHS)
    model.train().body.requires_grad_(not is_frozen)
    if is_frozen and recipe.arrives == "body evaluating":
        model.body.eval()
    elif is_frozen and (recipe.frozen == "by option" or recipe.arrives == "all evaluating"):
        model.body[1].eval()


def plainly(recipe):
    model, optimizer, scheduler = parts_of(recipe)
    for epoch in range(EPOCHS):
        set_modes(recipe, model, epoch)
        for index, batch in enumerate(tensors(ROWS.shuffle().batch(4).epoch(epoch))):
            (step(model, batch) / recipe.accumulate).backward()
            if (index + 1) % recipe.accumulate == 0:
                if recipe.clip_norm:
                    nn.utils.clip_grad_norm_(model.parameters(), recipe.clip_norm)
                optimizer.step()
                optimizer.zero_grad()
                if recipe.interval == "step":
                    scheduler.step()
        if recipe.interval == "epoch":
            scheduler.step()
    return model


@pytest.mark.parametrize("seed", range(40))
def test_fit_gives_the_weights_and_metrics_of_a_plain_loop(tmp_path, seed):
    recipe = draw_recipe(seed)
    for stop in [*recipe.stops, None]:
        model, history = with_stoker(recipe, tmp_path, stop)
    expected = plainly(recipe)
    assert_equal(model.state_dict(), expected.state_dict())
    if not recipe.averages:
        (batch,) = tensors(ROWS.batch(16))
        assert history.last("val/loss") == pytest.approx(step(expected.eval(), batch).item())
