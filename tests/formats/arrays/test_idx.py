"""MNIST's idx files, against torchvision's reader."""

import struct

import numpy as np
import pytest
from helpers import assert_same
from torchvision.datasets import MNIST

import stoker


@pytest.mark.parametrize("name", ["train", "t10k"])
def test_it_agrees_with_torchvision(tmp_path, name):
    folder, rng = tmp_path / "MNIST/raw", np.random.default_rng(0)
    folder.mkdir(parents=True)
    for split in ("train", "t10k"):
        images = struct.pack(">4I", 0x803, 3, 4, 5) + rng.bytes(60)
        (folder / f"{split}-images-idx3-ubyte").write_bytes(images)
        labels = struct.pack(">2I3B", 0x801, 3, *rng.integers(0, 10, 3))
        (folder / f"{split}-labels-idx1-ubyte").write_bytes(labels)
    expected = [
        {"image": np.asarray(picture), "label": label}
        for picture, label in MNIST(tmp_path, train=name == "train")
    ]
    assert_same(stoker.open(folder / f"{name}-images-idx3-ubyte"), expected)
