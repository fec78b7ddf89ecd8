"""Pascal VOC, against torchvision's reader."""

import numpy as np
import pytest
from helpers import column
from layout_writers import label_map, put, put_photos, voc_xml, write_voc

import stoker

OBJECTS = {
    "a": [("dog", (1, 5, 32, 20), 0), ("person", (7, 1, 9, 24), 1)],
    "b": [("tvmonitor", (3, 3, 3, 3), 0)],
    "c": [("aeroplane", (2, 4, 6, 8), 0)],
}


@pytest.fixture
def devkit(tmp_path):
    lists = {"Main/train": "ba", "Main/val": "c", "Main/trainval": "abc"}
    lists |= {"Main/dog_train": ["b -1", "a  1"], "Segmentation/train": "c"}
    year = write_voc(tmp_path / "VOCdevkit/VOC2012", OBJECTS, lists | {"Segmentation/val": "ab"})
    for seed, name in enumerate(OBJECTS):
        mask = label_map(seed)
        mask.putpalette([255 - level for level in range(256) for _ in range(3)])
        put(year / f"SegmentationClass/{name}.png", mask)
    return year


@pytest.mark.slow
@pytest.mark.parametrize("split", ["train", "val"])
def test_both_tasks_agree_with_torchvision(tmp_path, devkit, split):
    from torchvision import datasets

    theirs = datasets.VOCDetection(tmp_path, image_set=split)
    theirs = datasets.wrap_dataset_for_transforms_v2(theirs, target_keys="all")
    for sample, (picture, target) in zip(stoker.open(tmp_path, split=split), theirs, strict=True):
        np.testing.assert_array_equal(sample["image"], picture)
        assert (sample["boxes"] + [1, 1, 0, 0]).tolist() == target["boxes"].tolist()
        assert sample["labels"].tolist() == target["labels"].tolist()
        objects = target["annotation"]["object"]
        assert sample["difficult"].tolist() == [int(one["difficult"]) for one in objects]
    ours = stoker.open(tmp_path, split=split, fields=["image", "mask"])
    theirs = datasets.VOCSegmentation(tmp_path, image_set=split)
    for sample, (picture, mask) in zip(ours, theirs, strict=True):
        np.testing.assert_array_equal(sample["image"], picture)
        np.testing.assert_array_equal(sample["mask"], mask)


def test_splits_and_years_are_listed(tmp_path, devkit):
    for path in tmp_path, devkit.parent, devkit:
        with pytest.raises(stoker.DataError, match="splits 'train', 'trainval', 'val'; choose one"):
            stoker.open(path)
        assert column(stoker.open(path, split="train"), "labels") == [20, 12, 15]
    with pytest.raises(stoker.UsageError, match="no split 'trainval', only 'train', 'val'"):
        stoker.open(devkit, split="trainval", fields=["mask"])
    masks = put_photos(tmp_path / "own", "a.png b.png")
    assert list(next(iter(stoker.open(devkit, split="val", masks=masks)))) == ["image", "mask"]
    write_voc(tmp_path / "VOCdevkit/VOC2007", OBJECTS, {})
    with pytest.raises(stoker.DataError, match=r"open one of .*VOC2007.*VOC2012"):
        stoker.open(tmp_path, split="train")


def test_splits_share_classes_of_their_own(tmp_path):
    objects = {"a": [("R&amp;D", (0, 0.5, 2.5, 4), "true")], "b": [("zebra", (1, 1, 2, 2), "")]}
    write_voc(tmp_path, objects | {"c": []}, {"Main/train": "ac", "Main/test": "b"})
    train, test = (stoker.open(tmp_path, split=split) for split in ("train", "test"))
    assert train.classes == test.classes == ["__background__", "R&D", "zebra"]
    first, empty = train
    assert (first["boxes"].tolist(), first["difficult"].tolist()) == ([[0, 0, 2.5, 4]], [1])
    assert (empty["boxes"].shape, column(test, "labels")) == ((0, 4), [2])
    put(tmp_path / "labelmap.txt", "# label:color_rgb:parts:actions\nzebra:0,0,0::\n")
    assert column(stoker.open(tmp_path, split="test"), "labels") == [0]
    with pytest.raises(stoker.DataError, match=r"a\.xml: the class 'R&D' is not among 'zebra'"):
        list(stoker.open(tmp_path, split="train"))


def test_the_challenges_own_lists_spare_reading_the_xml(devkit):
    classes = stoker.open(devkit, split="val").classes
    for name in classes[1:]:
        put(devkit / f"ImageSets/Main/{name}_val.txt", "c  0\n")
    put(devkit / "Annotations/a.xml", "damaged")
    assert stoker.open(devkit, split="val").classes == classes
    assert stoker.open(devkit, split="val", fields=["mask"]).classes == classes


def test_images_without_annotations(tmp_path):
    put_photos(write_voc(tmp_path, OBJECTS, {}), "JPEGImages/d.png")
    with pytest.raises(stoker.DataError, match=r"no file in .*Annotations for 'd'"):
        stoker.open(tmp_path)
    assert len(list(stoker.open(tmp_path, fields=["image"]))) == 4
    with pytest.raises(stoker.UsageError, match="has no splits"):
        stoker.open(tmp_path, split="train")
    with pytest.raises(stoker.UsageError, match="no field 'mask'"):
        stoker.open(tmp_path, fields=["mask"])


@pytest.mark.parametrize(
    ("xml", "cause"),
    [
        ("<annotation>\n<object>\n</annotation>", "line 3: invalid XML"),
        ("<html/>", "expected an <annotation>"),
        ("<annotation><object><name>a</name></object></annotation>", "object 1: .* <bndbox>"),
        (voc_xml([("dog", (1, "1O", 2, 2), 0)]), "<ymin>: expected a number, got '1O'"),
        (voc_xml([("dog", (1, 1, "nan", 2), 0)]), "<xmax>: expected a finite number"),
        (voc_xml([("dog", (5, 1, 2, 2), 0)]), "ends before it starts"),
        (voc_xml([], size=(64, 48)), "32 x 24 pixels, but annotated as 64 x 48"),
    ],
)
def test_a_damaged_annotation_is_named(tmp_path, xml, cause):
    put(write_voc(tmp_path, OBJECTS, {}) / "Annotations/b.xml", xml)
    with pytest.raises(stoker.DataError, match=rf"b\.xml: .*{cause}"):
        list(stoker.open(tmp_path))


def test_xml_beside_the_images_as_roboflow_exports_it(tmp_path):
    for split, name in {"train": "zebra", "valid": "ant"}.items():
        put(put_photos(tmp_path / split, "a.jpg") / "a.xml", voc_xml([(name, (1, 5, 9, 20), 0)]))
    for flow in (stoker.open(tmp_path, split="train"), stoker.open(tmp_path / "train")):
        (sample,) = flow
        assert flow.classes == ["__background__", "ant", "zebra"]
        assert (sample["boxes"].tolist(), sample["labels"].tolist()) == ([[0, 4, 9, 20]], [2])


def test_a_set_that_is_also_yolos_is_not_taken_for_either(tmp_path):
    put(put_photos(tmp_path, "images/a.jpg") / "annotations/a.xml", voc_xml(OBJECTS["a"]))
    put(tmp_path / "labels/a.txt", "0 0.5 0.5 0.5 0.5\n")
    put(tmp_path / "data.yaml", "train: images\nnames: [cat]\n")
    with pytest.raises(stoker.DataError, match=r'2 ways; choose format="voc".* or format="yolo"'):
        stoker.open(tmp_path)
    assert column(stoker.open(tmp_path, format="yolo"), "labels") == [0]
