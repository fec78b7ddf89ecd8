"""What the released files were made from. Edit it only to follow a change of the API."""

import numpy as np
import torch

import stoker
from stoker import image
from stoker.torch import TorchLearner

CLASSES = ["cat", "dog"]
# The first is large enough for a tile index, and the second small enough to be stored plain.
PHOTOS = {
    "cat/tiled.jpg": (72, 96),
    "cat/tiny.png": (10, 12),
    "dog/small.jpg": (16, 16),
    "dog/large.png": (65, 64),
}
DTYPES = [*"?bBhHiIqQefd", stoker.bfloat16]
EPOCHS, STOP_STEP = 3, 4


def pattern(*shape):
    return (np.arange(np.prod(shape)) * 7 % 251).astype(np.uint8).reshape(shape)


def fields_of(index):
    """All of a record but its image."""
    bits = pattern(2, 8) % 2
    return {
        "label": index // 2 % 2,
        "mask": pattern(4, 5) % (index + 2),
        "boxes": np.arange(4 * index, dtype=np.float32).reshape(index, 4),
        "points": np.array([[index, 0.5]], np.float32),
        "caption": "né " * (1 + 20 * index),
        "blob": bytes([0, 255, index]),
        "words": [*["", "word"][:index], str(index)],
        "pieces": [np.arange(index), np.ones((2, 2), np.float32)],
        **{f"type{at}": bits.view(dtype) for at, dtype in enumerate(DTYPES)},
    }


def write_pack(photos, path):
    """Whether each of the two calls has written anything."""
    images = [image.from_file(photos / name) for name in PHOTOS]
    images += [image.from_file(photos / "cat/tiny.png"), pattern(9, 11, 3)]
    items = [{"image": one, **fields_of(index)} for index, one in enumerate(images)]
    first, second = (stoker.from_items(part, classes=CLASSES) for part in (items[:4], items[4:]))
    return [
        stoker.pack(first, path, compress=["caption", "pieces"]).written,
        stoker.pack(second, path, if_exists="append", raw=True, compress="image").written,
    ]


def shuffled_numbers():
    return stoker.from_items({"id": np.arange(20)}).seed(5).shuffle().batch(3)


def training_flow(released):
    flow = stoker.open(released / "pack").seed(3).shuffle().select("image", "label")
    return flow.map(image.RandomResizedCrop(4), image.RandomFlip(), image.ToTensor()).batch(2)


def torch_parts():
    """A model, its optimizer and its scheduler. Nothing in them depends on torch's generator."""
    model = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(48, 2))
    with torch.no_grad():
        for parameter in model.parameters():
            parameter.copy_(torch.from_numpy(pattern(*parameter.shape)) / 1000)
    optimizer = torch.optim.AdamW(model.parameters(), 0.01)
    return model, optimizer, torch.optim.lr_scheduler.StepLR(optimizer, 3, 0.5)


def loss_of(model, batch):
    return torch.nn.functional.cross_entropy(model(batch["image"]), batch["label"])


class Diary(stoker.Callback):
    """Has a state, and logs a value of each kind."""

    def __init__(self, stop_step):
        self.stop_step, self.steps = stop_step, []

    def after_step(self, run):
        self.steps.append(run.progress.step)
        if run.progress.step == 1:
            run.log_text("note", "from the first step")
            run.log_image("picture", pattern(2, 2, 3))
            run.log_histogram("spread", np.arange(5.0))
        if run.progress.step == self.stop_step:
            run.request_stop()

    def state(self):
        return self.steps

    def load_state(self, state):
        self.steps = state


def train(released, run_dir, stop_step=None):
    """Returns the history, the model and the Diary."""
    model, optimizer, scheduler = torch_parts()
    validation = stoker.open(released / "photos").map(image.Resize((4, 4)), image.ToTensor())
    diary = Diary(stop_step)
    callbacks = [
        diary,
        stoker.Validate(validation.batch(4)),
        stoker.KeepBest("val/loss"),
        stoker.EarlyStop("val/loss", patience=9),
        stoker.Ema(0.5, warmup=False),
        stoker.Variable("weight", 1),
        stoker.Schedule("weight", stoker.linear({0: 1, 3: 0}), plateau=stoker.Plateau("val/loss")),
    ]
    trainer = stoker.Trainer(
        TorchLearner(
            model, optimizer, loss_of, scheduler=scheduler, scheduler_interval="step", device="cpu"
        ),
        training_flow(released),
        run_dir=run_dir,
        callbacks=callbacks,
        log_every=1,
        clip_norm=100,
        quiet=True,
    )
    return trainer.fit(EPOCHS), model, diary


def fine_tune(run_dir, epochs):
    """For two ranks: an update of its own, a frozen norm layer, two rates, and an average."""
    torch.manual_seed(0)
    model = torch.nn.Sequential(
        torch.nn.BatchNorm1d(3), torch.nn.Linear(3, 2), torch.nn.Linear(2, 1)
    )
    groups = [{"params": model[:2].parameters(), "lr": 0.01}, {"params": model[2].parameters()}]
    optimizer = torch.optim.Adam(groups, 0.02)

    def update(model, batch):
        (loss := model(batch["x"]).square().mean()).backward()
        optimizer.step()
        return loss

    flow = stoker.from_items({"x": np.sin(pattern(12, 3), dtype=np.float32)}).shuffle().batch(6)
    learner = TorchLearner(model, optimizer, update=update, device="cpu")
    callbacks = [stoker.Schedule("lr", 0.01), stoker.Ema(0.5), stoker.Checkpoint(keep=1)]
    options = {"callbacks": callbacks, "freeze": "0.*", "log_every": 1, "quiet": True}
    return stoker.Trainer(learner, flow, run_dir=run_dir, **options).fit(epochs), learner


def operations():
    flip = image.RandomFlip(0.25, vertical=True)
    return [
        image.Decode(color="grey", orient=False),
        image.Resize(8, interpolation="bicubic", max_size=9),
        image.RandomResize(4, 8),
        image.CenterCrop(4),
        image.RandomCrop((4, 5), padding=1, pad_if_needed=True),
        image.RandomResizedCrop(4, scale=(0.5, 1), ratio=(1, 2)),
        image.Pad(1, fill=7),
        image.Paste(9, placement="random"),
        image.RandomTranspose(),
        image.RandomRotation(10, bounds="expand"),
        image.RandomAffine(10, translate=(0.1, 0.2), scale=(1, 2), shear=5),
        image.ColorJitter(brightness=0.1, contrast=0.2, saturation=0.3, hue=0.1),
        image.RandomGamma((0.5, 2)),
        image.Lighting(0.1),
        image.Grayscale(3),
        image.GaussianBlur(3),
        image.GaussianNoise(0.2),
        image.SaltAndPepper(),
        image.JpegNoise((50, 60)),
        image.RandomErasing(),
        image.RandAugment(),
        image.TrivialAugment(),
        image.RandomApply([flip], 0.25),
        image.OneOf([flip, image.Pad(1)]),
        image.RandomOrder([flip, image.Pad(1)]),
        image.Only(["image"], [flip]),
        image.Views({"one": [flip]}),
        image.ToTensor(image.imagenet_mean, image.imagenet_std, channels_last=True),
    ]


def descriptions():
    def keep(sample):
        return sample

    flow = stoker.from_items({"label": np.arange(8) % 2})
    tensors = flow.map(image.ToTensor())
    described = [
        *(flow.map(operation) for operation in operations()),
        tensors.map(image.Standardize()),
        tensors.batch(2, drop_last=True).map(image.MixUp(2), image.CutMix(2)),
        flow.skip(1).take(5).shuffle(block=2).repeat(2).with_size(3),
        flow.filter(bool).balance().bucket("label").batch(2, collate=keep),
        flow.split(0.25, seed=1, stratify="label")[0].rename({"label": "id"}).map(keep).cache(),
        stoker.concatenate([flow, flow.shuffle()]),
        stoker.zip([flow, flow.rename({"label": "id"})]),
        stoker.mix([flow, flow], weights=[1, 2]),
        stoker.piecewise({0: 1, 2: 0.5}, "steps"),
        stoker.warmup(stoker.one_cycle(0.1), 2),
        stoker.cosine(0.1, warmup_epochs=1, final=0.01),
    ]
    return [
        one._native.describe() if isinstance(one, stoker.DataFlow) else repr(one)
        for one in described
    ]
