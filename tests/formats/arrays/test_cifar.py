"""CIFAR's binary batches, laid out as its web page describes them."""

import pickle

import numpy as np
import pytest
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
    assert "'split'" in run(STOKER, "info", folder, status=1).stderr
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


@pytest.mark.parametrize("names", [["data_batch_1", "test_batch"], ["train", "test", "meta"]])
def test_the_python_version_is_refused_with_advice(tmp_path, names):
    for name in names:
        (tmp_path / name).write_bytes(pickle.dumps({"labels": [1]}, protocol=2))
    for path in (tmp_path, tmp_path / names[0]):
        with pytest.raises(stoker.DataError, match="download the binary version"):
            stoker.open(path)
