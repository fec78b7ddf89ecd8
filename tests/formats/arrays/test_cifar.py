"""CIFAR's batches, laid out as its web page describes them."""

import os
import pickle

import numpy as np
import pytest
import torchvision
from helpers import STOKER, column, run, run_json

import stoker

NAMES = [f"class {letter}" for letter in "jihgfedcba"]


def write_batch(path, labels):
    """Returns the images, as height x width x channels."""
    path.parent.mkdir(exist_ok=True)
    labels = np.array(labels, np.uint8).reshape(len(labels), -1)
    planes = np.random.default_rng(labels.sum()).integers(0, 256, (len(labels), 3072), np.uint8)
    np.hstack([labels, planes]).tofile(path)
    return planes.reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)


def test_the_folder_of_cifar_10(tmp_path):
    folder = tmp_path / "cifar-10-batches-bin"
    train = [write_batch(folder / f"data_batch_{n}.bin", [n, 9, 0][: n + 1]) for n in (1, 2, 3)]
    test = write_batch(folder / "test_batch.bin", [7, 8])
    (folder / "batches.meta.txt").write_text("\n".join(NAMES) + "\n\n")
    (folder / "readme.html").write_text("<meta>")
    with pytest.raises(stoker.DataError, match="the splits 'test', 'train'"):
        stoker.open(folder)
    with pytest.raises(stoker.UsageError, match="no split 'val', only 'test', 'train'"):
        stoker.open(folder, split="val")
    run(STOKER, "pack", folder, tmp_path / "train.stk", "--split", "train")
    assert run_json(STOKER, "info", tmp_path / "train.stk")["classes"] == NAMES
    (batch,) = stoker.open(tmp_path / "train.stk").batch(8)
    np.testing.assert_array_equal(batch["image"], np.concatenate(train), strict=True)
    assert batch["label"].tolist() == [1, 9, 2, 9, 0, 3, 9, 0]
    for flow in (stoker.open(folder, split="test"), stoker.open(folder / "test_batch.bin")):
        np.testing.assert_array_equal([sample["image"] for sample in flow], test)
        assert flow.classes == NAMES


def test_cifar_100_has_two_labels(tmp_path):
    images = write_batch(tmp_path / "train.bin", [[19, 99], [0, 4]])
    write_batch(tmp_path / "test.bin", [[1, 2]])
    (tmp_path / "fine_label_names.txt").write_text("".join(f"c{n}\n" for n in range(100)))
    flow = stoker.open(tmp_path, split="train")
    (batch,) = flow.batch(2)
    np.testing.assert_array_equal(batch["image"], images)
    assert (batch["label"].tolist(), batch["coarse_label"].tolist()) == ([99, 4], [19, 0])
    assert flow.classes[99] == "c99"


def test_a_batch_is_told_by_content(tmp_path):
    write_batch(tmp_path / "renamed", [3, 4])
    assert column(stoker.open(tmp_path / "renamed"), "label") == [3, 4]
    (tmp_path / "text").write_text("\t" + "word " * 614 + "ab")
    assert list(next(iter(stoker.open(tmp_path / "text")))) == ["text"]


def test_damage_is_named(tmp_path):
    write_batch(tmp_path / "data_batch_1.bin", [1] * 70 + [10])
    with pytest.raises(stoker.DataError, match=r"data_batch_1.bin, record 70: .* out of range"):
        list(stoker.open(tmp_path))
    (tmp_path / "data_batch_2.bin").write_bytes(bytes(5000))
    for path in (tmp_path, tmp_path / "data_batch_2.bin"):
        with pytest.raises(stoker.DataError, match=r"data_batch_2\.bin: damaged CIFAR batch"):
            stoker.open(path)


def test_a_missing_batch_is_named(tmp_path):
    for number in (1, 3):
        write_batch(tmp_path / f"data_batch_{number}.bin", [1])
    with pytest.raises(stoker.DataError, match="'data_batch_2' is missing"):
        stoker.open(tmp_path)


@pytest.mark.parametrize("reader", [torchvision.datasets.CIFAR10, torchvision.datasets.CIFAR100])
def test_the_python_version_as_torchvision_reads_it(tmp_path, monkeypatch, reader):
    monkeypatch.setattr(torchvision.datasets.cifar, "check_integrity", lambda *_: True)
    folder, rng = tmp_path / reader.base_folder, np.random.default_rng(0)
    folder.mkdir()
    count = 10 if reader is torchvision.datasets.CIFAR10 else 100
    names = {reader.meta["key"]: [f"c{number}" for number in range(count)]}
    (folder / reader.meta["filename"]).write_bytes(pickle.dumps(names, 2))
    for name, _ in [*reader.train_list, *reader.test_list]:
        labels = rng.integers(0, count, 3).tolist()
        batch = {"data": rng.integers(0, 256, (3, 3072), np.uint8), "batch_label": "some"}
        two = {"fine_labels": labels, "coarse_labels": [1, 2, 3]}
        (folder / name).write_bytes(
            pickle.dumps(batch | ({"labels": labels} if count == 10 else two), 2)
        )
    for split in ("train", "test"):
        theirs, flow = reader(tmp_path, train=split == "train"), stoker.open(folder, split=split)
        np.testing.assert_array_equal([sample["image"] for sample in flow], theirs.data)
        assert (column(flow, "label"), flow.classes) == (theirs.targets, theirs.classes)
    assert "python -m stoker pack" in run(STOKER, "info", folder, status=1).stderr


def test_a_batch_of_python_2_is_read_and_none_is_executed(tmp_path):
    pixels = bytes(range(256)) * 12
    (tmp_path / "test_batch").write_bytes(
        b"\x80\x02}(U\x06labels]K\x07aU\x04datacnumpy.core.multiarray\n_reconstruct\n"
        b"cnumpy\nndarray\nK\x00\x85U\x01b\x87R(K\x01K\x01M\x00\x0c\x86cnumpy\ndtype\n"
        b"U\x02u1K\x00K\x01\x87R(K\x03U\x01|NNNJ\xff\xff\xff\xffJ\xff\xff\xff\xffK\x00tb"
        b"\x89T\x00\x0c\x00\x00" + pixels + b"tbu."
    )
    (sample,) = stoker.open(tmp_path)
    assert (sample["image"].transpose(2, 0, 1).tobytes(), sample["label"]) == (pixels, 7)

    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "sprung"),)

    (tmp_path / "test_batch").write_bytes(pickle.dumps({"data": Trap()}, 2))
    with pytest.raises(stoker.DataError, match=r"test_batch: the pickle asks for .*mkdir"):
        stoker.open(tmp_path)
    assert not (tmp_path / "sprung").exists()
