"""Folders of splits, and other layouts that only look like class folders."""

import numpy as np
import pytest
from helpers import assert_same, column
from layout_writers import label_map, put, put_photos

import stoker


def test_splits_share_their_class_numbers(tmp_path):
    names = "train/cat/a.png train/fox/a.png valid/dog/a.png valid/fox/a.png test/a.png"
    put_photos(tmp_path, f"{names} extra/ant/a.png extra/fox/a.png")
    with pytest.raises(stoker.DataError, match="splits 'extra', 'test', 'train', 'valid'; choose"):
        stoker.open(tmp_path)
    train, val = (stoker.open(tmp_path, split=split) for split in ("train", "val"))
    assert train.classes == val.classes == ["cat", "dog", "fox"]
    assert (column(train, "label"), column(val, "label")) == ([0, 2], [1, 2])
    assert column(stoker.open(tmp_path, split="extra"), "label") == [2, 3]
    assert [list(sample) for sample in stoker.open(tmp_path, split="test")] == [["image"]]
    assert_same(stoker.open(tmp_path, split="train", format="classes"), train)
    assert len(stoker.open(tmp_path, split="valid", format="unlabelled")) == 2
    for wrong in "eval", "train_extra":
        with pytest.raises(stoker.UsageError, match=f"no split '{wrong}', only 'extra'"):
            stoker.open(tmp_path, split=wrong)


@pytest.mark.slow
def test_a_split_agrees_with_torchvision(tmp_path):
    from torchvision.datasets import ImageFolder

    put_photos(tmp_path, "train/b/2.png train/b/10.png train/B/x/1.png train/a/1.png val/b/1.png")
    ours, theirs = stoker.open(tmp_path, split="train"), ImageFolder(tmp_path / "train")
    assert ours.classes == theirs.classes
    assert_same(ours, [{"image": np.asarray(picture), "label": at} for picture, at in theirs])


def test_folders_inside_a_split_that_are_no_classes(tmp_path):
    names = "seg_train/seg_train/sea/a.png seg_train/seg_train/ice/a.png"
    put_photos(tmp_path, f"{names} seg_test/seg_test/sea/a.png val/images/a.png")
    flow = stoker.open(tmp_path, split="test")
    assert (flow.classes, column(flow, "label")) == (["ice", "sea"], [1])
    assert [list(sample) for sample in stoker.open(tmp_path, split="val")] == [["image"]]


def test_one_split_needs_no_name_and_a_class_is_no_split(tmp_path):
    put_photos(tmp_path, "train/bus/a.png train/train/a.png")
    assert stoker.open(tmp_path).classes == ["bus", "train"]
    with pytest.raises(stoker.UsageError, match=r"'split' does not apply .* has no splits"):
        stoker.open(tmp_path / "train", split="train")


@pytest.mark.parametrize(
    "pattern", ["{kind}/{split}/{name}", "{split}/{kind}/{name}", "{split}_{kind}/{name}"]
)
def test_splits_of_masks(tmp_path, pattern):
    for seed, (split, name) in enumerate([("train", "a"), ("train", "b"), ("validation", "a")]):
        put_photos(tmp_path, pattern.format(kind="images", split=split, name=f"{name}.jpg"))
        mask = pattern.format(kind="masks", split=split, name=f"{name}.png")
        put(tmp_path / mask, label_map(seed))
    with pytest.raises(stoker.DataError, match="splits 'train', 'val"):
        stoker.open(tmp_path)
    assert len(stoker.open(tmp_path, split="train")) == 2
    flows = [stoker.open(tmp_path, split="val")]
    if pattern.startswith("{kind}"):
        flows.append(stoker.open(tmp_path / "images", masks=tmp_path / "masks", split="val"))
    for (sample,) in flows:
        np.testing.assert_array_equal(sample["mask"], label_map(2))


@pytest.mark.parametrize("suffix", ["_mask", "-GT", ".seg"])
def test_masks_beside_their_photos(tmp_path, suffix):
    folder = put_photos(tmp_path / "set/benign", "a.jpg b_2.png")
    for seed, name in enumerate(["a", "b_2"]):
        put(folder / f"{name}{suffix}.png", label_map(seed))
    with pytest.raises(stoker.DataError, match=rf"'benign/a{suffix}\.png' is named as the mask"):
        stoker.open(folder.parent)
    for flow in stoker.open(folder), stoker.open(folder.parent, format="masks"):
        masks = [sample["mask"] for sample in flow]
        np.testing.assert_array_equal(masks, [np.asarray(label_map(seed)) for seed in (0, 1)])
    with pytest.raises(stoker.DataError, match=r"no mask in .* for 'c\.png'; .* 'unlabelled'"):
        stoker.open(put_photos(folder, "c.png"))
    assert len(stoker.open(folder, format="unlabelled")) == 5


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        ("a/Pets/cat/a.png a/Pets/dog/a.png", "of the one class 'a'"),
        ("Pets/cover.png Pets/cat/a.png Pets/dog/a.png", "of the one class 'Pets'"),
        ("pill/train/a.png pill/test/a.png nut/a.png", "'pill' holds 'test', 'train'"),
        ("1/images/a.png 1/masks/a.png 2/images/a.png", "'1' holds 'images', 'masks'"),
        ("photos/a.jpg photos/b.jpg gt/a.png gt/b_gt.png", "'gt' has a file for each in 'photos'"),
        ("a.png b.png thumbnails/a.png", "most of its images are in none of the folders"),
        ("train/a.png val/a.png test/a.png x/a.png y/a.png", "it has the splits"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*in no class folder")
def test_layouts_that_only_look_like_classes(tmp_path, names, cause):
    with pytest.raises(stoker.DataError, match=cause):
        stoker.open(put_photos(tmp_path, names))
    assert stoker.open(tmp_path, format="classes").classes


@pytest.mark.parametrize(
    "names",
    [
        "with_mask/1.png without_mask/1.png",
        "mask/1.png bare/2.png",
        "ford/ford_gt.png fiat/panda.png",
        "n01/images/a.png n02/images/a.png",
    ],
)
def test_classes_that_only_look_like_other_layouts(tmp_path, names):
    assert column(stoker.open(put_photos(tmp_path, names)), "label") == [0, 1]
