"""Tiny stand-ins for the files that the manual's examples name."""

import gzip
import json
import struct
from functools import partial
from pathlib import Path

import database_writers as databases
import layout_writers as layouts
import numpy as np
import pyarrow
import torch
from helpers import COLORS, photo, write_classes
from pyarrow import parquet

import stoker
from stoker.torch import TorchLearner, steps

HEIGHT, WIDTH = 40, 50
CLASSES = list(COLORS)
FASHION_MNIST = "data/train-images-idx3-ubyte.gz"


def photos():
    return [(photo(HEIGHT, WIDTH, seed), seed % len(CLASSES)) for seed in range(6)]


def jpegs():
    return [(databases.encoded(picture, "JPEG"), label) for picture, label in photos()]


def class_folders(path, count):
    write_classes(path, count, (HEIGHT, WIDTH), suffix=".jpg")


def single_photo(path):
    photo(HEIGHT, WIDTH).save(path)


def loose_photos(path):
    path.mkdir()
    for name in ("a.jpg", "b.jpg"):
        single_photo(path / name)


def photo_list(path):
    loose_photos(path.parent / "listed")
    path.write_text("listed/a.jpg 0\nlisted/b.jpg 1\n")


def pack(path):
    samples = [{"image": file, "label": label} for file, label in jpegs()]
    stoker.pack(stoker.from_items(samples, classes=CLASSES), path)


def coco(path):
    loose_photos(path.parents[1] / "val2017")
    contents = {
        "images": [{"id": 1, "file_name": "a.jpg", "height": HEIGHT, "width": WIDTH}],
        "annotations": [
            {"id": 1, "image_id": 1, "category_id": 1, "bbox": [1, 2, 3, 4], "area": 12}
        ],
        "categories": [{"id": 1, "name": "cat"}],
    }
    path.write_text(json.dumps(contents))


def keras_mnist(path):
    images, labels = np.zeros((6, 28, 28), np.uint8), np.arange(6, dtype=np.uint8)
    np.savez(path, x_train=images, y_train=labels, x_test=images[:2], y_test=labels[:2])


def fashion_mnist(path):
    """Two classes, black and white, in idx files."""
    labels = np.arange(200, dtype=np.uint8) % 2
    images = np.repeat(labels * 255, 28 * 28).reshape(-1, 28, 28)
    for file, array in {path: images, path.with_name("train-labels-idx1-ubyte.gz"): labels}.items():
        header = struct.pack(f">{1 + array.ndim}I", 0x800 + array.ndim, *array.shape)
        file.write_bytes(gzip.compress(header + array.tobytes()))


def cifar(path):
    path.mkdir()
    for name in ("data_batch_1.bin", "test_batch.bin"):
        np.ones((6, 1 + 3 * 32 * 32), np.uint8).tofile(path / name)


def tensorpack_photos(path):
    points = [[np.frombuffer(file, np.uint8), label] for file, label in jpegs()]
    databases.write_tensorpack(path, points)


def tensorpack_speech(path):
    databases.write_tensorpack(path, [[np.zeros((9, 39), np.float32), np.arange(4)]])


def torchrecord(path):
    records = [databases.torchrecord_record(*pair) for pair in photos()]
    databases.write_torchrecord(path, records, count=2)


def tfrecords(path):
    path.mkdir()
    features = [{"image/encoded": file, "image/class/label": label} for file, label in jpegs()]
    databases.write_tfrecord(path / "train-00000-of-00001", map(databases.example, features))


def json_lines(path):
    path.write_text('{"text": "a cat", "label": 0}\n')


def ids_and_breeds(path):
    loose_photos(path.parent / "photos")
    path.write_text("id,breed\na,pug\nb,pug\n")


def run_folder(path):
    model = torch.nn.Linear(2, 1)
    step = steps.supervised(torch.nn.MSELoss(), input="x", target="y")
    learner = TorchLearner(model, torch.optim.SGD(model.parameters(), 0.1), step)
    flow = stoker.synthetic(4, {"x": stoker.Noise([2]), "y": stoker.Noise([1])}).batch(2)
    stoker.Trainer(learner, flow, run_dir=path, quiet=True).fit()
    (path / "report.html").unlink()


def voc(path):
    lists = {"Main/train": "a", "Segmentation/train": "a"}
    year = layouts.write_voc(path / "VOC2012", {"a": [("dog", (1, 5, 32, 20), 0)]}, lists)
    layouts.put(year / "SegmentationClass/a.png", layouts.label_map(0))


def hub_parquet(path):
    (path / "data").mkdir(parents=True)
    for split in "train", "test":
        table = pyarrow.table({"label": [0, 1]})
        parquet.write_table(table, path / f"data/{split}-00000-of-00001.parquet")


WRITERS = {
    "VOCdevkit": voc,
    "downloads/cifar10": hub_parquet,
    "photos": partial(class_folders, count=8),
    "photos/train": partial(class_folders, count=4),
    "photos/val": partial(class_folders, count=2),
    "more": partial(class_folders, count=1),
    "a.jpg": single_photo,
    "cat.jpg": single_photo,
    "photo.jpg": single_photo,
    "new": loose_photos,
    "list.txt": photo_list,
    "train.stk": pack,
    "coco/annotations/instances_val2017.json": coco,
    "mnist.npz": keras_mnist,
    FASHION_MNIST: fashion_mnist,
    "cifar-10-batches-bin": cifar,
    "ILSVRC-train.lmdb": tensorpack_photos,
    "timit.lmdb": tensorpack_speech,
    "records": torchrecord,
    "tfrecords/train": tfrecords,
    "rows.jsonl": json_lines,
    "corpus/a.jsonl": json_lines,
    "reviews.csv": partial(Path.write_text, data="text,label\nA fine film,good\n"),
    "labels.csv": ids_and_breeds,
    "tags.csv": partial(Path.write_text, data="id,tags\n1,cat dog\n"),
    "runs/a": run_folder,
    "runs/b": run_folder,
}
# For a page that asks for nothing else.
USUAL = ("photos/train", "photos/val")


def write(*names):
    """Into the current folder."""
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        WRITERS[name](Path(name))
