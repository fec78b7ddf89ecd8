"""YOLO's data.yaml, as Ultralytics and Roboflow write it."""

import numpy as np
import pytest
import yaml
from helpers import column, photo
from layout_writers import HEIGHT, WIDTH, put, put_photos
from PIL import Image
from pycocotools import mask as coco_masks

import stoker

BOX = "1 0.5 0.5 0.5 0.25\n"


def write_one(folder, labels, more=""):
    put_photos(folder, "images/a.png")
    put(folder / "labels/a.txt", labels)
    return put(folder / "data.yaml", f"train: images\nnames: [cat, dog]\n{more}")


@pytest.mark.slow
def test_boxes_agree_with_torchvisions_conversion(tmp_path):
    import torch
    from torchvision.ops import box_convert

    rows = np.random.default_rng(0).uniform(0.1, 0.6, (9, 4))
    lines = "".join(f"{at % 2} " + " ".join(map(str, row)) + "\r\n" for at, row in enumerate(rows))
    (sample,) = stoker.open(write_one(tmp_path, lines))
    expected = box_convert(torch.tensor(rows * ([WIDTH, HEIGHT] * 2)), "cxcywh", "xyxy")
    np.testing.assert_allclose(sample["boxes"], expected, atol=1e-5)
    assert sample["labels"].tolist() == [at % 2 for at in range(9)]


@pytest.mark.parametrize("flow_style", [False, None])
@pytest.mark.parametrize(
    ("images", "keys"),
    [
        ("images/train", {"train": "images/train", "names": {1: "dog", 0: "no: 1"}}),
        ("images/train", {"train": "images\\train", "path": "../datasets/gone"}),
        ("inner/images/train", {"train": "images/train", "path": "inner"}),
        ("train/images", {"train": "../train/images", "nc": 2}),
        ("images/train", {"train": ["lists/train.txt"], "download": "exit()"}),
        ("obj", {"train": "obj", "test": None}),
    ],
)
def test_descriptions_as_people_have_them(tmp_path, images, keys, flow_style):
    folder = tmp_path / "set"
    put_photos(folder / images, "a.b.jpg background.png")
    put(folder / images.replace("images", "labels") / "a.b.txt", BOX)
    put(folder / "lists/train.txt", f"./../{images}/a.b.jpg\n\n{images}/background.png\n")
    keys = {"names": ["no: 1", "dog"], "val": "gone", "extra": [1]} | keys
    put(folder / "set.yml", yaml.dump(keys, default_flow_style=flow_style))
    for path in folder, folder / "set.yml":
        flow = stoker.open(path, split="train")
        first, second = flow
        assert flow.classes == ["no: 1", "dog"]
        assert (first["boxes"].tolist(), first["labels"].tolist()) == ([[8, 9, 24, 15]], [1])
        assert second["boxes"].shape == (0, 4)
    with pytest.raises(stoker.DataError, match="splits 'train', 'val'"):
        stoker.open(folder)
    with pytest.raises(stoker.DataError, match=r"split 'val': 'gone' is not in .* 'root'"):
        stoker.open(folder, split="val")


def test_what_may_be_either_is_refused(tmp_path):
    for folder, label in [(tmp_path / "train", "0"), (tmp_path / "set/train", "1")]:
        write_one(folder, label + BOX[1:])
    file = put(tmp_path / "set/data.yaml", "train: ../train/images\nnc: 2\n")
    with pytest.raises(stoker.DataError, match=r"may be .* or .* 'root'"):
        stoker.open(file)
    assert column(stoker.open(file, root=file.parent), "labels") == [1]
    assert column(stoker.open(file, root=tmp_path), "labels") == [0]
    put(tmp_path / "set/other.yaml", file.read_text())
    with pytest.raises(stoker.DataError, match=r"found 'data\.yaml', 'other\.yaml'"):
        stoker.open(file.parent)


def test_lost_labels_are_no_backgrounds_and_labels_no_masks(tmp_path):
    write_one(tmp_path, BOX)
    (tmp_path / "labels").rename(tmp_path / "targets")
    with pytest.raises(stoker.DataError, match="no image has a file of labels"):
        stoker.open(tmp_path)
    assert len(list(stoker.open(tmp_path, fields=["image"]))) == 1
    (tmp_path / "data.yaml").unlink()
    with pytest.raises(stoker.DataError, match=r"YOLO's labels, open a data\.yaml"):
        stoker.open(tmp_path)


def test_shares_are_of_the_upright_image(tmp_path):
    file = write_one(tmp_path, BOX)
    exif = Image.Exif()
    exif[0x0112] = 6
    (tmp_path / "images/a.png").unlink()
    photo(WIDTH, HEIGHT).save(tmp_path / "images/a.jpg", exif=exif)
    (sample,) = stoker.open(file)
    assert sample["image"].shape == (HEIGHT, WIDTH, 3)
    assert sample["boxes"].tolist() == [[8, 9, 24, 15]]


def test_polygons_give_bounds_and_masks(tmp_path):
    file = write_one(tmp_path, "0 0.25 0.25 0.75 0.5 0.5 1\n")
    (sample,) = stoker.open(file, fields=["boxes", "masks"])
    expected = coco_masks.frPyObjects([[8, 6, 24, 12, 16, 24]], HEIGHT, WIDTH)
    assert sample["boxes"].tolist() == [[8, 6, 24, 24]]
    np.testing.assert_array_equal(sample["masks"], coco_masks.decode(expected).transpose(2, 0, 1))
    with pytest.raises(stoker.DataError, match="a polygon, to draw its mask"):
        list(stoker.open(write_one(tmp_path, BOX), fields=["masks"]))


@pytest.mark.parametrize(
    ("size", "points", "expected"),
    [
        (3, "0.5 0.25 2 0 0 0", [[16, 6, 2], [0, 0, 0]]),
        (2, "0.5 0.25 -1 -1", [[16, 6, 1], [-32, -24, 0]]),
    ],
)
def test_poses(tmp_path, size, points, expected):
    (sample,) = stoker.open(write_one(tmp_path, f"{BOX[:-1]} {points}", f"kpt_shape: [2, {size}]"))
    assert sample["keypoints"].tolist() == [expected]


def test_a_flip_swaps_the_keypoints_that_flip_idx_pairs(tmp_path):
    line, keys = f"{BOX[:-1]} 0.25 0.25 2 0.5 0.5 1", "kpt_shape: [2, 3]\nflip_idx: [1, 0]"
    flow = stoker.open(write_one(tmp_path, line, keys)).select("image", "keypoints")
    (sample,) = flow.map(stoker.image.RandomFlip(1))
    assert sample["keypoints"].tolist() == [[[16, 12, 1], [24, 6, 2]]]


def test_poses_without_flip_idx_are_not_flipped(tmp_path):
    path = write_one(tmp_path, f"{BOX[:-1]} 0.25 0.25 2 0.5 0.5 1", "kpt_shape: [2, 3]")
    with pytest.raises(stoker.UsageError, match="flip_idx"):
        list(stoker.open(path).map(stoker.image.RandomFlip(1)))


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("2 0.5 0.5 0.1 0.1", "a class from 0 to 1, got 2"),
        ("0.5 0.5 0.1 0.1 1", "a class from 0 to 1, got 0.5"),
        ("0 16 12 4 4", "from 0 to 1, got 16"),
        ("0 nan 0.5 0.1 0.1", "from 0 to 1, got nan"),
        ("0 0,5 0,5 0,1 0,1", "a number, got '0,5'"),
        ("0 0.5 0.5 0.1 0.1 0.9", "4 numbers or a polygon, got a class and 5"),
    ],
)
def test_a_damaged_line_is_named(tmp_path, line, cause):
    with pytest.raises(stoker.DataError, match=rf"a\.txt: line 3: .*{cause}"):
        list(stoker.open(write_one(tmp_path, f"{BOX}\n{line}")))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("names: [a, b\nnc: 2", "invalid YAML"),
        ("names: [a]\nnc: 2", "'nc' is 2, but 'names' has 1"),
        ("names: {0: a, 2: b}", "no class 1"),
        ("names: a.txt", "to be a list"),
        ("names: [[a]]", "line 2: expected text"),
        ("nc: 1\nkpt_shape: 17", "kpt_shape"),
        ("nc: 1\nkpt_shape: [2, 3]\nflip_idx: [0, 2]", "flip_idx"),
    ],
)
def test_a_damaged_description_is_named(tmp_path, text, cause):
    with pytest.raises(stoker.DataError, match=rf"data\.yaml: .*{cause}"):
        stoker.open(put(tmp_path / "data.yaml", f"train: images\n{text}\n"))
