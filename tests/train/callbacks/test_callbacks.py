"""The built-in callbacks, against PyTorch's schedulers and averaging and torchmetrics."""

import math
import time

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_model
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch import nn, optim
from torch.optim import lr_scheduler, swa_utils
from torch_helpers import (
    INPUTS,
    LABELS,
    StopAt,
    assert_equal,
    assert_resumes_anywhere,
    classify,
    data,
    learner_with,
    network,
)
from torchmetrics import functional as metrics

import stoker
from stoker.torch import load_weights, steps


class Hook(stoker.Callback):
    def __init__(self, **hooks):
        vars(self).update(hooks)


def fit(*callbacks, learner=None, flow=None, limits=None, **options):
    options = {"quiet": True, "log_every": 1, "callbacks": callbacks} | options
    trainer = stoker.Trainer(learner or learner_with(), flow or data(), **options)
    return trainer.fit(**limits or {"epochs": 3})


def scripted(losses):
    return stoker.Periodic(lambda run: run.log("val/loss", losses[run.progress.epoch]))


@pytest.mark.parametrize(
    ("curve", "scheduler"),
    [
        (stoker.one_cycle(0.5), lambda one: lr_scheduler.OneCycleLR(one, 0.5, 12)),
        (stoker.cosine(0.5, final=0.1), lambda one: lr_scheduler.CosineAnnealingLR(one, 12, 0.1)),
        (
            stoker.piecewise({0: 0.5, 1: 0.05, 2.25: 0.005}),
            lambda one: lr_scheduler.MultiStepLR(one, [4, 9]),
        ),
        (
            stoker.linear({0: 0.5, 0.5: 0.1}, "run"),
            lambda one: lr_scheduler.LinearLR(one, 1, 0.2, 6),
        ),
        (stoker.warmup(0.5, 5, "steps"), lambda one: lr_scheduler.LinearLR(one, 0.2, 1, 4)),
        (
            stoker.warmup(lambda at: 0.5 * 0.9**at.step, 1),
            lambda one: lr_scheduler.LambdaLR(one, lambda at: min((at + 1) / 4, 1) * 0.9**at),
        ),
    ],
    ids=lambda value: repr(value)[:9],
)
def test_curves_equal_torchs_schedulers(curve, scheduler):
    expected = fit(learner=learner_with(lambda given: optim.SGD(given, 0.5), scheduler))
    assert fit(stoker.Schedule("lr", curve)).values("lr") == pytest.approx(expected.values("lr"))


def test_a_plateau_equals_torchs_and_survives_restarts(tmp_path):
    losses = [3, 2, 2, 2.5, 1.95, 2, 1, 1, 1, 1, 1, 1]

    def program():
        plateau = stoker.Plateau("val/loss", factor=0.5, patience=2, min_change=0.1, limit=0.1)
        callbacks = [stoker.Schedule("lr", 1, plateau=plateau), scripted(losses)]
        return learner_with(), data(22), {"callbacks": callbacks, "log_every": 1}

    def torchs(optimizer):
        options = {"threshold": 0.1, "threshold_mode": "abs", "min_lr": 0.1}
        return lr_scheduler.ReduceLROnPlateau(optimizer, factor=0.5, patience=1, **options)

    history = assert_resumes_anywhere(program, tmp_path, epochs=12)[1]
    learner = learner_with(lambda given: optim.Adam(given, 1), torchs, scheduler_metric="val/loss")
    expected = fit(scripted(losses), learner=learner, flow=data(22), limits={"epochs": 12})
    assert history.values("lr") == expected.values("lr")
    assert history.last("lr") == 0.1


def test_the_best_and_the_patience_carry_on_after_a_restart(tmp_path):
    def run(stop=None, **options):
        callbacks = [stoker.EarlyStop("val/loss", patience=3), stoker.KeepBest("val/loss")]
        callbacks += [scripted([1, 0.5, 0.9, 0.8, 0.7, 0.1, 0.2]), StopAt(stop)]
        history = fit(*callbacks, run_dir=tmp_path, limits={"epochs": 7}, **options)
        best = stoker.load_safetensors(stoker.best_weights(tmp_path)).metadata["value"]
        return len(history.values("val/loss")), best

    assert run(stop=8) == (2, "0.5")
    assert run(stop=12) == (3, "0.5")
    assert run() == (5, "0.5")
    kept = sorted(path.name for path in (tmp_path / "checkpoints").iterdir())
    assert kept == ["best", "step-000000008", "step-000000016", "step-000000020"]
    assert run() == (5, "0.5")
    assert "It was ended early" in (tmp_path / "log.txt").read_text()
    assert run(resume="force") == (7, "0.1")


def test_a_checkpoint_that_was_cut_short_gives_way_to_the_one_before(tmp_path):
    expected, resumed = learner_with(), learner_with()
    fit(learner=expected)
    fit(StopAt(6), run_dir=tmp_path)
    newest = stoker.last_weights(tmp_path)
    newest.write_bytes(newest.read_bytes()[:-5])
    with pytest.warns(stoker.StokerWarning, match="using the checkpoint of step 4"):
        fit(learner=resumed, run_dir=tmp_path)
    assert_equal(resumed.weights(), expected.weights())


def test_a_rate_that_was_changed_is_the_one_that_is_resumed(tmp_path):
    change = Hook(after_step=lambda run: run.progress.step == 2 and run.set_value("lr", 0.25))
    fit(change, StopAt(5), run_dir=tmp_path)
    assert fit(run_dir=tmp_path).values("lr") == [0.001] * 2 + [0.25] * 10


def test_ema_equals_torchs_and_is_what_is_validated_and_kept(tmp_path):
    learner = learner_with()
    update = swa_utils.get_ema_multi_avg_fn(0.8)
    torchs = swa_utils.AveragedModel(learner.model, multi_avg_fn=update, use_buffers=True)
    follow = Hook(after_step=lambda run: torchs.update_parameters(learner.model))
    callbacks = [stoker.Validate(data(), every_epochs=0), stoker.KeepBest("val/loss"), follow]
    history = fit(*callbacks, stoker.Ema(0.8, warmup=False), learner=learner, run_dir=tmp_path)
    expected = {name: one for name, one in torchs.module.state_dict().items() if one.dim()}
    for path in (stoker.averaged_weights(tmp_path), stoker.best_weights(tmp_path)):
        torch.testing.assert_close({name: load_file(path)[name] for name in expected}, expected)
    loss = nn.functional.cross_entropy(torchs.eval()(INPUTS), LABELS).item()
    assert history.values("val/loss") == pytest.approx([loss])
    without = learner_with()
    fit(learner=without)
    assert_equal(learner.weights(), without.weights())
    assert_equal(load_file(stoker.last_weights(tmp_path)), without.weights())


@pytest.mark.parametrize("pixels", [(), (3, 2)])
def test_classification_metrics_are_exact(pixels):
    generator = torch.Generator().manual_seed(0)
    scores = torch.randn(21, 6, *pixels, generator=generator)
    scores[:, 5] = -99  # A class that neither occurs nor is predicted.
    labels = torch.randint(-1, 5, (21, *pixels), generator=generator)
    flow = stoker.from_items({"x": scores, "label": labels}).batch(4)
    step = steps.classification(input="x", top_k=2, ignore=-1)
    learner = learner_with(step=step, model=nn.PReLU(init=1))
    options = {"task": "multiclass", "num_classes": 6, "ignore_index": -1}
    macro = {"preds": scores, "target": labels, "average": "macro", **options}
    expected = {
        "loss": nn.functional.cross_entropy(scores, labels, ignore_index=-1),
        "accuracy": metrics.accuracy(scores, labels, **options),
        "top2": metrics.accuracy(scores, labels, top_k=2, **options),
        "precision": metrics.precision(**macro),
        "recall": metrics.recall(**macro),
        "f1": metrics.f1_score(**macro),
        "iou": metrics.jaccard_index(**macro),
    }
    totals = {}
    found = stoker.evaluate(learner, flow, finish=lambda given: totals.update(given) or {})
    assert found == pytest.approx({name: one.item() for name, one in expected.items()})
    assert (
        totals["confusion"] == metrics.confusion_matrix(scores, labels, **options).numpy()
    ).all()


def test_sums_are_added_up_and_raw_outputs_reach_callbacks():
    def step(model, batch):
        more = {"rows": stoker.Sum(len(batch["x"])), "columns": stoker.Sum(batch["x"].sum(0))}
        return classify(model, batch) | more | {"x": stoker.Raw(batch["x"])}

    same = []
    look = Hook(after_step=lambda run: same.append((run.outputs["x"] == run.batch["x"]).all()))
    validate = stoker.Validate(data(), finish=lambda totals: {"first": totals["columns"][0]})
    history = fit(look, validate, learner=learner_with(step=step))
    assert same == [True] * 12
    assert (history.last("train/rows"), history.last("val/rows")) == (22, 22)
    assert history.last("val/first") == pytest.approx(INPUTS[:, 0].sum().item())
    with pytest.raises(stoker.UsageError, match=r"'columns' is the sum of an array.*'finish'"):
        stoker.evaluate(learner_with(step=step), data())


@pytest.mark.parametrize(
    ("intervals", "expected"),
    [
        ({}, [4, 8, 10]),
        ({"every_steps": 3}, [3, 6, 9, 10]),
        ({"every_steps": 4, "every_epochs": 1}, [4, 8, 10]),
        ({"every_epochs": 2}, [8, 10]),
        ({"every_minutes": 60}, [10]),
    ],
)
def test_triggers_fire_once_and_at_the_finish(intervals, expected):
    seen = []
    periodic = stoker.Periodic(lambda run: seen.append(run.progress.step), **intervals)
    history = fit(periodic, stoker.Validate(data(), **intervals), limits={"steps": 10})
    assert seen == [one.step for one in history.records if "val/loss" in one.values] == expected


def test_an_endless_flow_trains_by_epochs_steps_or_time(tmp_path):
    flow = stoker.from_items({"x": INPUTS, "label": LABELS}).shuffle().repeat().batch(6)
    assert len(fit(flow=flow, steps_per_epoch=5).values("loss")) == 15
    assert len(fit(flow=flow, limits={"steps": 7, "minutes": 60}).values("loss")) == 7
    with pytest.raises(stoker.UsageError, match="the flow has no end"):
        fit(flow=flow)
    slow = Hook(after_step=lambda run: time.sleep(0.02))
    for _ in range(2):
        history = fit(slow, flow=flow, run_dir=tmp_path, limits={"minutes": 0.002})
        assert history.records[-1].seconds >= 0.12
    assert "already finished" in (tmp_path / "log.txt").read_text()
    with pytest.raises(stoker.UsageError, match="not only time"):
        fit(stoker.Schedule("lr", stoker.cosine(1)), limits={"minutes": 1})


def test_a_batch_size_schedule_uses_every_sample_once_and_keeps_other_schedules_in_place():
    sizes = []
    history = fit(
        stoker.Schedule("batch_size", lambda at: 5 * 2**at.epoch),
        stoker.Schedule("lr", stoker.linear({0: 3, 3: 0})),
        Hook(before_step=lambda run: sizes.append(len(run.batch["x"]))),
    )
    assert sizes == [5, 5, 5, 5, 2, 10, 10, 2, 20, 2]
    assert history.values("lr") == pytest.approx([3, 2.8, 2.6, 2.4, 2.2, 2, 5 / 3, 4 / 3, 1, 0.5])


@pytest.mark.slow
def test_a_person_edits_values_in_a_live_run(tmp_path):
    learner = learner_with()
    dropout = stoker.Variable("dropout", 0.3, lambda value: setattr(learner.model[2], "p", value))
    edits = {
        2: "lr = 0.5  # Bolder.\r\ndropout: 0.1\r\n".encode("utf-16"),
        5: b"lr: 0,7\nrate: 1\n",
        8: b"",
    }

    def edit(run):
        if run.progress.step in edits:
            assert run.progress.step > 2 or "# dropout: 0.3" in file.read_text()
            file.write_bytes(edits[run.progress.step])
            time.sleep(1)

    file = tmp_path / "values.txt"
    callbacks = [stoker.LiveValues(), stoker.Schedule("lr", 0.01), dropout, Hook(before_step=edit)]
    with pytest.warns(stoker.StokerWarning) as warned:
        history = fit(*callbacks, learner=learner, run_dir=tmp_path)
    assert history.values("lr") == [0.01] * 3 + [0.5] * 6 + [0.01] * 3
    assert learner.model[2].p == history.last("dropout") == 0.1
    assert "line 1 is ignored: '0,7' is not a number" in str(warned[0].message)
    assert "line 2 is ignored: the run has no value 'rate'" in str(warned[1].message)


def test_a_misspelt_metric_is_refused_when_it_should_have_been_logged():
    for watcher in (stoker.EarlyStop("val/los", mode="min"), stoker.EarlyStop("loss_val")):
        seen = []
        watch = Hook(after_step=lambda run, seen=seen: seen.append(run.progress.step))
        with pytest.raises(stoker.UsageError, match=r"nothing is logged as .* 'val/loss'"):
            fit(stoker.Validate(data(), every_epochs=2), watcher, watch)
        assert seen[-1] == 8


def test_all_that_is_logged_reaches_tensorboard_a_sink_and_the_report(tmp_path):
    class Keep(stoker.Sink):
        records = ()

        def write(self, record):
            self.records += (record,)

    def log(run):
        run.log_image("picture", torch.tensor([0.0, 0.5, 2]).view(3, 1, 1).expand(3, 2, 4))
        run.log_text("note", "<b>")

    sink, learner = Keep(), learner_with(step=steps.classification(input="x"))
    callbacks = [stoker.Validate(data()), stoker.Inspect(), stoker.Periodic(log)]
    fit(*callbacks, learner=learner, run_dir=tmp_path, sinks=[sink])
    inspected, last = sink.records[-2:]
    assert last.images["picture"].tolist() == [[[0, 128, 255]] * 4] * 2
    assert last.confusions["val/confusion"].counts.sum() == 22
    assert inspected.histograms["gradients/0.weight"].count == 48
    assert inspected.histograms["activations/1"].count == 8
    spent = sum(value for name, value in last.values.items() if name.startswith("time/"))
    assert spent == pytest.approx(last.seconds, abs=1e-6)
    assert last.values["memory/host_mb"] > 10
    events = EventAccumulator(str(tmp_path), {"histograms": 0}).Reload()
    assert [one.step for one in events.Scalars("val/accuracy")] == [4, 8, 12]
    assert len(events.Histograms("weights/3.bias")) == 3
    assert "BatchNorm1d" in (tmp_path / "report.html").read_text()
    assert "3.weight" in (tmp_path / "log.txt").read_text()


@pytest.mark.slow
def test_slow_data_is_blamed_on_its_stage(capsys):
    def slow_function(sample):
        time.sleep(0.06)
        return sample

    flow = stoker.from_items({"x": INPUTS, "label": LABELS}).map(slow_function).batch(6)
    fit(flow=flow.prefetch(threads=0), quiet=False, limits={"epochs": 2})
    assert capsys.readouterr().err.count("The slowest stage is: slow_function. Try") == 1


def test_weights_load_by_name(tmp_path):
    source = {f"module.{name}": one + 1 for name, one in network().state_dict().items()}
    source |= {"module.3.bias": torch.ones(5), "module.extra": torch.ones(1)}
    del source["module.1.weight"]
    stoker.save_safetensors(tmp_path / "model.safetensors", source)
    model, rename = network(), {"module.*": "*"}
    for options, message in [
        ({"strict": False}, "no weight fits"),
        ({"rename": {"net.*": "*"}}, r"'net\.\*' matches none"),
        ({"rename": {"module.*": "same"}}, "two weights would be named 'same'"),
        (
            {"rename": rename},
            r"missing: '1.weight'\s+not in the model: 'extra'\s+'3.bias' is \[5\], but .* \[2\]",
        ),
    ]:
        with pytest.raises(stoker.DataError, match=message):
            load_weights(model, tmp_path, **options)
    assert_equal(model.state_dict(), network().state_dict())
    report = load_weights(model, tmp_path, rename=rename, strict=False)
    assert (report.missing, report.extra, report.misshapen) == (["1.weight"], ["extra"], ["3.bias"])
    assert_equal(model[0].weight.data, source["module.0.weight"])
    assert_equal(model[3].bias, network()[3].bias)
    report = load_weights(model, source, rename=rename, ignore=["1.*", "3.*", "extra"])
    assert report.loaded == ["0.weight", "0.bias"]


def test_tied_weights_load_from_either_name(tmp_path):
    def tied():
        model = nn.Sequential(nn.Embedding(4, 3), nn.Linear(3, 4, bias=False))
        model[1].weight = model[0].weight
        return model

    source, model = tied(), tied()
    save_model(source, tmp_path / "one.safetensors")
    assert len(load_file(tmp_path / "one.safetensors")) == 1
    load_weights(model, tmp_path / "one.safetensors")
    assert_equal(model.state_dict(), source.state_dict())
    assert "tied to 1.weight\n12 parameters" in stoker.parameter_table(learner_with(model=model))
    with pytest.raises(stoker.DataError, match="are tied in the model"):
        load_weights(model, {"0.weight": np.ones((4, 3)), "1.weight": np.full((4, 3), math.pi)})


def test_what_a_program_changes_between_two_fits_stands_also_when_it_is_repeated(tmp_path):
    def run(name, stop=None):
        learner = learner_with()
        options = {"run_dir": tmp_path / name, "quiet": True, "log_every": 1}
        trainer = stoker.Trainer(learner, data(), callbacks=[StopAt(stop)], **options)
        trainer.fit(1)
        learner.optimizer.param_groups[0]["lr"] = 0.5
        load_weights(learner.model, network().state_dict())
        return trainer.fit(2).values("lr"), learner.weights()

    expected = run("alone")
    assert expected[0] == [0.001] * 4 + [0.5] * 4
    run("stopped", stop=6)
    assert_equal(run("stopped"), expected)


def test_after_run_is_called_until_it_has_succeeded_and_its_values_stay(tmp_path):
    with pytest.raises(ZeroDivisionError):
        fit(Hook(after_run=lambda run: 1 / 0), run_dir=tmp_path)
    for score in (1, 2):
        final_test = Hook(after_run=lambda run, score=score: run.log("test/score", score))
        assert fit(final_test, run_dir=tmp_path).values("test/score") == [1]


def test_by_force_a_schedule_that_was_removed_leaves_the_programs_value(tmp_path):
    fit(stoker.Schedule("lr", stoker.cosine(1)), run_dir=tmp_path)
    with pytest.warns(stoker.StokerWarning, match="by force"):
        history = fit(run_dir=tmp_path, resume="force", limits={"epochs": 4})
    assert history.values("lr")[12:] == [0.001] * 4


def test_a_schedule_takes_in_a_parameter_group_that_is_added():
    model = network()
    optimizer = optim.SGD(model[3].parameters(), 1)
    added = {"params": model[0].parameters(), "lr": 0.05}
    unfreeze = Hook(
        after_step=lambda run: run.progress.step == 2 and optimizer.add_param_group(added)
    )
    learner = stoker.torch.TorchLearner(model, optimizer, classify, device="cpu")
    fit(stoker.Schedule("lr", stoker.piecewise({0: 0.5, 2: 0.25})), unfreeze, learner=learner)
    assert [group["lr"] for group in optimizer.param_groups] == [0.25, 0.025]
