"""The Trainer, with a Learner and callbacks that are written in Python."""

import gc
import json
import os
import signal
import threading
import time
import weakref

import numpy as np
import pytest
from helpers import timeless

import stoker


class Mean(stoker.Learner):
    """Fits one weight to a flow's ids, by noisy descent with momentum."""

    def __init__(self):
        self.weight, self.momentum = np.zeros(1), np.zeros(1)
        self.gradient, self.rate = 0.0, 0.05

    def seed(self, seed):
        self.noise = np.random.default_rng(seed).normal()

    def forward(self, batch):
        self.slope = self.weight[0] - batch["id"].mean() + self.noise
        return self.evaluate(batch)

    def backward(self, weight):
        self.gradient += weight * self.slope

    def apply(self):
        self.momentum = 0.9 * self.momentum + self.gradient
        self.weight -= self.rate * self.momentum
        self.discard()

    def discard(self):
        self.gradient = 0.0

    def evaluate(self, batch):
        return {"loss": np.mean((self.weight - batch["id"]) ** 2), "mean": batch["id"].mean()}

    def weights(self):
        return {"weight": self.weight}

    def load_weights(self, weights):
        self.weight = weights["weight"]

    def optimizer_state(self):
        return {"momentum": self.momentum}

    def load_optimizer_state(self, state):
        self.momentum = state["momentum"]

    def hyperparameters(self):
        return {"lr": [self.rate]}

    def set_hyperparameter(self, name, values):
        (self.rate,) = values


class AtStep(stoker.Callback):
    def __init__(self, step, action):
        self.step, self.action = step, action

    def after_step(self, run):
        if run.progress.step == self.step:
            self.action(run)


class Total(stoker.Callback):
    total = np.float32(0)

    def after_step(self, run):
        self.total += np.float32(run.outputs["loss"])

    def after_epoch(self, run):
        run.log("total", self.total)

    def state(self):
        return {"total": self.total}

    def load_state(self, state):
        self.total = np.float32(state["total"])


def numbers(count=14):
    return stoker.from_items({"id": np.arange(count)}).shuffle().batch(3)


def train(run_dir, *callbacks, flow=None, **options):
    learner = Mean()
    callbacks = [
        stoker.KeepBest("val/loss"),
        stoker.Validate(numbers(7)),
        stoker.Schedule("lr", lambda progress: 0.05 / (1 + progress.epoch)),
        Total(),
        *callbacks,
    ]
    options = {"run_dir": run_dir, "callbacks": callbacks, "log_every": 2, "quiet": True} | options
    trainer = stoker.Trainer(learner, flow or numbers(), **options)
    records = timeless(trainer.fit(epochs=3))
    return learner.weight[0], records, trainer.progress.step


def test_stopped_at_every_step_it_ends_as_if_left_alone(tmp_path):
    expected = train(tmp_path / "alone")
    for step in range(1, 15):
        assert train(tmp_path / "run", AtStep(step, stoker.Run.request_stop))[2] == step
    assert train(tmp_path / "run") == expected
    last = json.loads((tmp_path / "run" / "metrics.jsonl").read_text().splitlines()[-1])
    assert (last["step"], last["val/mean"], last["total"]) == (15, 3, expected[1][-1][1]["total"])
    saved = stoker.load_safetensors(stoker.last_weights(tmp_path / "run"))
    assert (saved.arrays["weight"][0], saved.metadata["step"]) == (expected[0], "15")


def test_another_program_is_refused_by_its_difference(tmp_path):
    train(tmp_path, AtStep(2, stoker.Run.request_stop))
    with pytest.raises(stoker.UsageError, match=r"the flow was seed\(0\).* is now seed\(1\)"):
        train(tmp_path, flow=numbers().seed(1))
    with pytest.warns(stoker.StokerWarning, match="resuming by force"):
        train(tmp_path, flow=numbers().seed(1), resume="force")


def test_hooks_run_in_order_and_the_run_is_theirs_alone(capsys):
    calls, learner, flow = [], Mean(), numbers(4)
    callback = stoker.Callback()
    for moment in ("before", "after"):
        for span in ("run", "epoch", "step"):
            hook = f"{moment}_{span}"
            setattr(callback, hook, lambda run, hook=hook: calls.append((hook, run)))
    stoker.Trainer(learner, flow).add(callback).fit()
    steps = ["before_step", "after_step"] * 2
    expected = ["before_run", "before_epoch", *steps, "after_epoch", "after_run"]
    assert [hook for hook, _ in calls] == expected
    assert "Epoch 1/1  train/loss" in capsys.readouterr().err
    run = calls[0][1]
    assert (run.learner, run.flow, run.run_dir) == (learner, flow, None)
    with pytest.raises(stoker.UsageError, match="only inside a callback's hook"):
        run.request_stop()


def test_a_callbacks_exception_is_raised_as_it_is_and_frees_the_folder(tmp_path):
    with pytest.raises(ZeroDivisionError):
        train(tmp_path, AtStep(7, lambda run: 1 / 0))
    assert train(tmp_path)[2] == 15


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_and_raises_even_while_data_is_awaited(tmp_path, number):
    seventh, released = threading.Event(), threading.Event()

    def rows(epoch):
        for index in range(14):
            if (epoch, index) == (1, 8) and not released.is_set():
                seventh.wait()
                time.sleep(0.1)
                os.kill(os.getpid(), number)
                released.wait()
            yield {"id": index}

    flow = stoker.from_iterable(rows, threads=1).batch(3)
    with pytest.raises(stoker.Stopped, match="at step 7"):
        train(tmp_path / "run", AtStep(7, lambda run: seventh.set()), flow=flow)
    assert stoker.last_weights(tmp_path / "run").parent.name == "step-000000007"
    released.set()
    assert train(tmp_path / "run", flow=flow) == train(tmp_path / "alone", flow=flow)


def test_ctrl_c_raises_a_second_time_or_if_there_is_nothing_to_save(tmp_path):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job has it ignored.

    def press(run):
        signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt) as caught:
        train(tmp_path, AtStep(2, press), AtStep(2, press))
    assert caught.type is KeyboardInterrupt
    with pytest.raises(KeyboardInterrupt):
        stoker.Trainer(Mean(), numbers(), callbacks=[AtStep(2, press)]).fit()


def test_an_event_stops_it(tmp_path):
    stop = threading.Event()
    assert train(tmp_path, AtStep(4, lambda run: stop.set()), stop=stop)[2] == 4


def test_a_trainer_that_its_callback_refers_to_is_collected():
    trainer = stoker.Trainer(Mean(), numbers(), quiet=True)
    trainer.add(AtStep(1, lambda run, trainer=trainer: trainer)).fit()
    reference = weakref.ref(trainer)
    del trainer
    gc.collect()
    assert reference() is None


def test_mistakes_are_refused_before_training(tmp_path):
    unsaveable = stoker.Callback()
    unsaveable.state = object
    for arguments, message in [
        ({"learner": object()}, "expected a Learner"),
        ({"flow": [1, 2]}, "expected a DataFlow or a torch DataLoader"),
        ({"callbacks": [Total]}, "must be an instance"),
        ({"callbacks": [unsaveable]}, "JSON cannot hold"),
        ({"resume": "always"}, "resume must be one of 'auto', 'force', 'never'"),
    ]:
        usual = {"learner": Mean(), "flow": numbers(), "run_dir": tmp_path}
        with pytest.raises(stoker.UsageError, match=message):
            stoker.Trainer(**usual | arguments).fit()
    assert not (tmp_path / "checkpoints").exists()


def test_callbacks_serve_a_second_run_afresh(tmp_path):
    keep_best = stoker.KeepBest("train/loss")
    for name, count in [("easy", 2), ("hard", 14)]:
        stoker.Trainer(Mean(), numbers(count), run_dir=tmp_path / name).add(keep_best).fit()
        assert stoker.best_weights(tmp_path / name).is_file()


@pytest.mark.parametrize("scheme", ["", "memory:/"])
def test_a_learner_goes_on_under_a_new_trainer_as_in_a_notebook(tmp_path, scheme):
    def fit(learner, name, stop):
        callbacks = [
            stoker.Schedule("lr", stoker.cosine(0.1)),
            AtStep(stop, stoker.Run.request_stop),
        ]
        folder = f"{scheme}{tmp_path / name}"
        stoker.Trainer(learner, numbers(), run_dir=folder, callbacks=callbacks).fit(2)
        return learner.weight[0]

    learner = Mean()
    for stop in (3, 7):
        fit(learner, "run", stop)
    assert fit(learner, "run", None) == fit(Mean(), "alone", None)
    learner.rate = 0.5
    with pytest.raises(stoker.UsageError, match="the starting lr was"):
        fit(learner, "run", None)


@pytest.mark.parametrize("start_early", [False, True])
def test_workers_sit_out_a_sigterm_that_is_sent_to_all(tmp_path, start_early):
    def terminate_all(sample):
        if (tmp_path / "armed").exists() and sample["id"] == 0:
            os.kill(os.getpid(), signal.SIGTERM)
            os.kill(os.getppid(), signal.SIGTERM)
        return sample

    validation = stoker.from_items({"id": range(9)}).map(terminate_all, processes=1).batch(3)
    if start_early:
        assert len(list(validation)) == 3
    arm = AtStep(1, lambda run: (tmp_path / "armed").touch())
    with pytest.raises(stoker.Stopped, match=r"at step 5\. The run is saved"):
        train(tmp_path / "run", arm, stoker.Validate(validation, prefix="more"))
    assert stoker.last_weights(tmp_path / "run").is_file()


def test_a_batch_whose_samples_were_all_dropped_never_reaches_the_learner():
    flow = (
        stoker.from_items({"id": range(9)})
        .map(dict.copy)
        .filter(lambda one: one["id"] > 3)
        .batch(3)
    )
    trainer = stoker.Trainer(Mean(), flow, callbacks=[stoker.Validate(flow)], log_every=1)
    history = trainer.fit()
    assert (history.last("train/mean"), history.last("val/mean"), trainer.progress.step) == (
        6,
        6,
        3,
    )
