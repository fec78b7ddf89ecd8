"""What each page's Python blocks take for granted, and what must have come of them.

Each function writes the files that the blocks read, and yields the names that
they use. It then gets the values that they made, by name, and tries out what they only define.
"""

import json
from pathlib import Path
from types import SimpleNamespace

import made_up_files as files
import numpy as np
import pyarrow
import pytest
import torch
import torchmetrics
from helpers import photo
from notebook import UNNAMED
from torch import nn
from torch.optim import lr_scheduler
from torch.utils.data import DataLoader, TensorDataset

import stoker
from stoker import image
from stoker.torch import TorchLearner, steps

IMPORTS = {
    "np": np,
    "torch": torch,
    "F": nn.functional,
    "stoker": stoker,
    "image": image,
    "TorchLearner": TorchLearner,
    "steps": steps,
    "mean": image.imagenet_mean,
    "std": image.imagenet_std,
}


def photo_flow():
    return stoker.from_items(files.jpegs(), fields=("image", "label"), classes=files.CLASSES)


def training_names():
    model = nn.Sequential(nn.AdaptiveAvgPool2d(2), nn.Flatten(), nn.Linear(12, len(files.CLASSES)))
    optimizer = torch.optim.SGD(model.parameters(), 0.1, momentum=0.9)
    step, batches = steps.classification(), photo_flow().map(image.ToTensor()).batch(3)
    return IMPORTS | {
        "model": model,
        "optimizer": optimizer,
        "step": step,
        "learner": TorchLearner(model, optimizer, step, device="cpu"),
        "device": "cpu",
        "train": batches,
        "val": batches,
    }


def fit(learner, flow, *callbacks):
    return stoker.Trainer(learner, flow, callbacks=callbacks, quiet=True).fit(epochs=2)


def learner_of(model, step):
    return TorchLearner(model, torch.optim.SGD(model.parameters(), 0.1), step)


def of_type(kind, values):
    return [one for one in values if isinstance(one, kind)]


def usual():
    """For a page without a function of its own."""
    files.write(*files.USUAL)
    yield IMPORTS


def callbacks():
    names = training_names()
    made = yield names | {"flow": names["val"], "torchmetrics": torchmetrics}

    def step(model, batch):
        return made["step"][0](model, batch) | {"picture": stoker.Raw(batch["image"])}

    learner, samples = learner_of(names["model"], step), made["Samples"][0]()
    history = fit(learner, names["train"], *made[UNNAMED], *made["callbacks"][0])
    assert history.last("val/perplexity") == pytest.approx(np.exp(history.last("val/loss")))
    assert 0 <= history.last("val/auroc") <= 1
    assert 0 < made["weight"][0].value < 1
    stoker.Trainer(learner, names["train"], callbacks=[samples], quiet=True).fit(steps=100)
    assert samples.state() == 1


def databases():
    files.write("ILSVRC-train.lmdb", "timit.lmdb", "tfrecords/train")
    made = yield IMPORTS
    fields = [list(next(iter(flow))) for flow in made["flow"]]
    assert fields == [["image", "label"], ["frames", "phones"]]
    assert len(stoker.open("photos")) == len(files.photos())


def formats():
    files.write("photos/train", "coco/annotations/instances_val2017.json", "mnist.npz")
    yield IMPORTS
    assert list(next(iter(stoker.open("train.stk")))) == ["image", "label"]


def frames():
    contents = [files.jpegs()[0][0], b"no image"]
    photos = pyarrow.table({"path": ["good", "bad"], "content": contents})
    made = yield training_names() | {"photos": photos}
    assert made["total"][0]["x"].tolist() == [9, 12]
    assert made["by_name"][0]["x"].to_pylist() == [[6, 8], [3, 4]]
    assert made["scores"][0]["error"].is_null().to_pylist() == [True, False]


def images():
    made = yield IMPORTS | {"flow": stoker.from_items([{"image": photo(300, 400)}])}
    shapes = [next(iter(flow))["image"].shape for flow in made[UNNAMED]]
    assert shapes == [(3, 224, 224), (3, 256, 256)]


def moving():
    files.write("photos/train", "train.lmdb", "val.lmdb", "records")
    tensors = torch.rand(6, 3, 8, 8), torch.arange(6) % len(files.CLASSES)
    loader = DataLoader(TensorDataset(*tensors), 3)
    made = yield training_names() | {
        "dataset": [(pixels.numpy(), int(label)) for pixels, label in zip(*tensors, strict=True)],
        "loader": loader,
        "validation_loader": loader,
        "df": pyarrow.table({"key": ["a", "b", "a"], "x": [1.0, 2.0, 4.0]}),
    }
    assert stoker.best_weights("runs/imagenet").is_file()
    assert made["images"][0].shape == (6, 3, 224, 224)
    assert Path("runs/a/report.html").is_file()
    assert (made["total"], made["greatest"]) == ([7], [4])


def packs():
    sample = {"text": "a cat " * 50, "mask": np.zeros((64, 64), np.uint8)}
    yield IMPORTS | {"flow": stoker.from_items([sample])}
    assert all("zstd" in field.encodings for field in stoker.pack_info("train.stk").fields)


def prediction():
    files.write("photos/val")
    pixels = torch.rand(5, 3, 8, 8)
    given = {"jpeg_bytes": files.jpegs()[0][0], "batch": {"image": pixels[:2]}, "images": pixels}
    made = yield training_names() | given
    assert 0 <= made["accuracy"][0] <= 1
    assert [tuple(logits.shape) for logits in made["logits"]] == [(3,), (5, 3)]
    (classifier,) = of_type(stoker.torch.TorchModel, made[UNNAMED])
    assert stoker.predict(classifier, training_names()["val"])["class"].shape == (6,)


def python():
    import datasets
    import tokenizers
    import transformers

    files.write("a.jpg", "rows.jsonl")
    words = tokenizers.Tokenizer(tokenizers.models.WordLevel({"[PAD]": 0, "a": 1}, "a"))
    made = yield IMPORTS | {
        "json": json,
        "features": np.zeros((2, 4), np.float32),
        "labels": [0, 1],
        "torch_dataset": files.photos(),  # A list spares eight workers the import of torch.
        "hugging_face_dataset": datasets.Dataset.from_dict({"text": ["a cat"]}),
        "table": stoker.from_items({"x": np.zeros((2, 4))}),
        "photos": photo_flow(),
        "heavy": lambda sample: sample,
        "tokens": stoker.from_items([{"input_ids": [1]}, {"input_ids": [1, 1]}]),
        "DataCollatorWithPadding": transformers.DataCollatorWithPadding,
        "tokenizer": transformers.PreTrainedTokenizerFast(
            tokenizer_object=words, pad_token="[PAD]"
        ),
    }
    assert len(stoker.open("own.stk")) == 1
    assert next(iter(made[UNNAMED][-1]))["input_ids"].tolist() == [[1, 0], [1, 1]]


def pytorch():
    files.write("train.stk")
    names = training_names()
    made = yield names | {name: getattr(lr_scheduler, name) for name in lr_scheduler.__all__}
    assert made["loss"][0].isfinite()
    for learner in of_type(TorchLearner, made[UNNAMED]):
        epochs = learner.scheduler.last_epoch
        fit(learner, names["train"], stoker.Validate(names["val"]))
        assert learner.scheduler.last_epoch > epochs


def reports():
    logged = {}
    tracker = SimpleNamespace(log=lambda values, step: logged.update(values))
    made = yield training_names() | {"tracker": tracker}
    made["trainer"][0].fit()
    assert "train/loss" in logged


def steps_page():
    generator, critic = nn.Linear(2, 2), nn.Linear(2, 1)
    made = yield IMPORTS | {
        "PAD": 0,
        "g": generator,
        "c": critic,
        "adam": torch.optim.Adam(generator.parameters()),
        "rms": torch.optim.RMSprop(critic.parameters()),
    }
    fields = {name: stoker.Noise([3, 2]) for name in ("x", "y", "noise")}
    flow = stoker.synthetic(4, fields | {"tokens": stoker.Noise([5], "int64", 0, 4)}).batch(2)
    for model, step in zip([nn.Embedding(4, 4), nn.GRU(2, 2)], made["step"], strict=True):
        assert fit(learner_of(model, step), flow).last("train/loss") > 0
    before = generator.weight.clone()
    fit(made["learner"][0], flow)
    assert not generator.weight.equal(before)


BY_PAGE = {
    "callbacks": callbacks,
    "databases": databases,
    "formats": formats,
    "frames": frames,
    "images": images,
    "moving": moving,
    "packs": packs,
    "prediction": prediction,
    "python": python,
    "pytorch": pytorch,
    "reports": reports,
    "steps": steps_page,
}
