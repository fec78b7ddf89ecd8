"""Metrics of the whole set, and what the ready-made classification step takes."""

import numpy as np
import pytest
import torch
import torchmetrics
import transformers
from torch import nn, optim
from torch.nn import functional
from torch_helpers import INPUTS, LABELS, classify, data, fit, learner_with, network

import stoker
from stoker.torch import TorchModel, steps, tensors


def scoring(model, batch):
    scores = model(batch["x"]).softmax(1)[:, 1]
    return classify(model, batch) | {
        "preds": stoker.Raw(scores),
        "target": stoker.Raw(batch["label"]),
    }


def test_torchmetrics_and_functions_score_the_whole_set():
    metrics = {
        "auroc": torchmetrics.AUROC("binary"),
        "all": torchmetrics.MetricCollection({"ap": torchmetrics.AveragePrecision("binary")}),
        "matrix": torchmetrics.ConfusionMatrix("binary"),
        "median": lambda preds: np.median(preds),
    }
    learner = learner_with(step=scoring)
    history = fit(learner, callbacks=[stoker.Validate(data(5), metrics=metrics)])
    scores = learner.model.eval()(INPUTS).softmax(1)[:, 1].detach()
    expected = {
        "auroc": torchmetrics.functional.auroc(scores, LABELS, "binary"),
        "all/ap": torchmetrics.functional.average_precision(scores, LABELS, "binary"),
        "matrix/1/0": ((scores <= 0.5) & (LABELS == 1)).sum(),
        "median": scores.quantile(0.5),
    }
    for name, value in expected.items():
        assert history.last(f"val/{name}") == pytest.approx(value.item(), rel=1e-5)


def test_detections_reach_a_metric_as_lists_of_dicts():
    def detections(ids):
        boxes = [
            torch.tensor([[0.0, 0, 9, 9], [20, 20, 40, 40]])[: one % 3] for one in ids.tolist()
        ]
        truths = [{"boxes": one, "labels": torch.arange(len(one))} for one in boxes]
        found = [
            truth | {"boxes": truth["boxes"] + one / 4, "scores": truth["labels"] + one / 30}
            for truth, one in zip(truths, ids.tolist(), strict=True)
        ]
        return found, truths

    def step(model, batch):
        found, truths = detections(batch["id"])
        return {
            "loss": model[3].bias.sum(),
            "preds": stoker.Raw(found),
            "target": stoker.Raw(truths),
        }

    flow, metric = (
        stoker.from_items({"id": range(11)}).batch(4),
        torchmetrics.detection.MeanAveragePrecision(),
    )
    looking = stoker.Periodic(lambda run: seen.append(run.outputs["target"][1]["boxes"].tolist()))
    seen, callbacks = [], [stoker.Validate(flow, metrics={"coco": metric}), looking]
    history = stoker.Trainer(learner_with(step=step), flow, callbacks=callbacks, quiet=True).fit(1)
    expected = torchmetrics.detection.MeanAveragePrecision()(*detections(torch.arange(11)))["map"]
    assert 0 < history.last("val/coco/map") == pytest.approx(expected.item())
    assert seen == [[]]


@pytest.mark.parametrize(
    ("step", "metrics", "message"),
    [
        (classify, {"a": lambda preds: 1}, "Raw outputs, but it has none"),
        (scoring, {"a": lambda scores: 1}, "takes 'scores', so the step must return a stoker.Raw"),
        (scoring, {"a": lambda preds: "good"}, "'a' to be numbers, got 'good'"),
        (scoring, {"a": torchmetrics.AUROC}, "to be a function, or an object"),
        (scoring, torchmetrics.AUROC("binary"), "expected metrics to be a dict"),
    ],
)
def test_a_wrong_metric_is_explained(step, metrics, message):
    with pytest.raises(stoker.UsageError, match=message):
        stoker.evaluate(learner_with(step=step), data(), metrics=metrics)


def test_finish_may_return_tensors_of_any_shape():
    results = {"mean": torch.tensor([0.5]).bfloat16(), "by": {"class": torch.tensor([1, 2])}}
    metrics = stoker.evaluate(learner_with(), data(), finish=lambda totals: results)
    assert metrics.items() >= {"mean": 0.5, "by/class/0": 1, "by/class/1": 2}.items()


def test_inspect_shows_activations_without_running_the_step_again():
    def step(model, batch):
        counts[model.training] += len(batch["x"])
        outputs.append(model(batch["x"]))
        return functional.cross_entropy(outputs[-1], batch["label"])

    class Histograms(stoker.Sink):
        def write(self, record):
            shown.update(record.histograms)

    counts, outputs, shown = {True: 0, False: 0}, [], {}
    callbacks = [stoker.Inspect(), stoker.Validate(data())]
    fit(learner_with(step=step), callbacks=callbacks, sinks=[Histograms()])
    assert counts == {True: 44, False: 44}
    assert shown["activations/3"].max == outputs[-5][0].max().item()


def test_class_weights_are_those_of_cross_entropy_also_across_batches():
    def model():
        return nn.Sequential(network()[0], network()[3])

    weights, step = torch.tensor([1.0, 5.0]), steps.classification(input="x", class_weights=[1, 5])
    learner = learner_with(lambda given: optim.SGD(given, 0.1), model=model(), step=step)
    reference = model()
    loss = functional.cross_entropy(reference(INPUTS), LABELS, weights)
    assert stoker.evaluate(learner, data(5))["loss"] == pytest.approx(loss.item())
    loss.backward()
    optim.SGD(reference.parameters(), 0.1).step()
    fit(learner, 1, accumulate=4)
    torch.testing.assert_close(learner.weights(), dict(reference.state_dict()))


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        (["cat"] * 22, {}, "must hold class numbers, but holds values such as 'cat'"),
        (LABELS.float(), {}, r"holds floats.* \[6, 2\], not \[6\]; make class numbers integers"),
        (LABELS, {"class_weights": [1, 2, 3]}, "3 class_weights for 2 classes"),
    ],
)
def test_labels_that_classification_cannot_take_are_explained(labels, options, message):
    learner = learner_with(step=steps.classification(input="x", **options))
    with pytest.raises(stoker.UsageError, match=message):
        stoker.evaluate(learner, stoker.from_items({"x": INPUTS, "label": labels}).batch(6))


def test_a_transformers_output_can_be_predicted():
    model = transformers.GPT2LMHeadModel(
        transformers.GPT2Config(vocab_size=9, n_positions=4, n_embd=4, n_layer=1, n_head=1)
    )
    flow = stoker.from_items({"ids": torch.arange(9).view(3, 3)}).batch(2)
    results = stoker.predict(TorchModel(model, "ids"), flow)
    expected = torch.cat([model.eval()(batch["ids"]).logits for batch in tensors(flow)])
    assert list(results) == ["logits"]
    np.testing.assert_array_equal(results["logits"], expected.detach())
