"""Cityscapes, against torchvision's reader."""

import numpy as np
import pytest
from helpers import assert_same
from layout_writers import write_cityscapes

import stoker


@pytest.mark.slow
@pytest.mark.parametrize(
    ("split", "mode"), [("train", "fine"), ("val", "coarse"), ("train_extra", "coarse")]
)
def test_it_agrees_with_torchvision(tmp_path, split, mode):
    from torchvision.datasets import Cityscapes

    write_cityscapes(tmp_path, ["train", "val"])
    write_cityscapes(tmp_path, ["train", "val", "train_extra"], "gtCoarse")
    masks = tmp_path / "gtCoarse" if split == "val" else None
    ours = stoker.open(tmp_path, split=split, masks=masks, fields=["image", "mask", "instances"])
    theirs = Cityscapes(tmp_path, split, mode, ["semantic", "instance"])
    assert ours.classes == [one.name for one in theirs.classes if one.id >= 0]
    for sample, index in zip(ours, np.argsort(theirs.images), strict=True):
        picture, (mask, instances) = theirs[index]
        np.testing.assert_array_equal(sample["image"], picture)
        np.testing.assert_array_equal(sample["mask"], mask)
        np.testing.assert_array_equal(sample["instances"], instances)


def test_archives_unpacked_into_folders_of_their_own(tmp_path):
    expected = list(stoker.open(write_cityscapes(tmp_path, ["train", "val"]), split="val"))
    for package in "leftImg8bit", "gtFine":
        (tmp_path / f"{package}_trainvaltest").mkdir()
        (tmp_path / package).rename(tmp_path / f"{package}_trainvaltest" / package)
    assert_same(stoker.open(tmp_path, split="val"), expected)
    with pytest.raises(stoker.DataError, match="splits 'train', 'val'"):
        stoker.open(tmp_path)


def test_missing_masks_are_named(tmp_path):
    next(write_cityscapes(tmp_path, ["val"]).rglob("ulm*labelIds.png")).unlink()
    with pytest.raises(stoker.DataError, match=r"no labelIds\.png for 'ulm/ulm_000000"):
        stoker.open(tmp_path)
    (tmp_path / "gtFine").rename(tmp_path / "other")
    with pytest.raises(stoker.DataError, match="expected the masks in gtFine/val"):
        stoker.open(tmp_path)
    assert len(list(stoker.open(tmp_path, fields=["image"]))) == 2
