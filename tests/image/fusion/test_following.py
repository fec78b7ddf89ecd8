"""Targets move with their image under whatever name they come, or the operation refuses."""

import io

import numpy as np
import pytest
import torch
from helpers import assert_same, photo
from PIL import Image
from torchvision import tv_tensors
from torchvision.transforms import v2

import stoker
from stoker import image

PIXELS = np.array(photo(24, 32))
CLASSES = np.random.default_rng(0).integers(0, 2, (24, 32), np.uint8) * 20
RESIZED = np.array(Image.fromarray(CLASSES).resize((64, 72), Image.NEAREST))
TWO_BOXES = np.float32([[0, 0, 2, 2], [12, 8, 20, 16]])
FLIP, RESIZE, CROP = image.RandomFlip(1), image.Resize((72, 64)), image.CenterCrop(10)


def flow_of(fields, kinds=None):
    return stoker.from_items([{"image": PIXELS} | fields], kinds=kinds)


def after(operation, fields, kinds=None):
    (sample,) = flow_of(fields, kinds).map(operation)
    return sample


def file_of(pixels, kind="PNG", **options):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, kind, **options)
    return file.getvalue()


@pytest.mark.parametrize("name", ["label", "annotation", "segmentation_mask", "seg.png", "gtMask2"])
@pytest.mark.parametrize(
    "form", [np.array, Image.fromarray, lambda x: image.from_bytes(file_of(x))]
)
def test_a_label_map_is_neither_blended_nor_tinted(name, form):
    flow = flow_of({name: form(CLASSES)})
    (sample,) = flow.map(image.ColorJitter(0.5), RESIZE, image.ToTensor())
    np.testing.assert_array_equal(sample[name], RESIZED.astype(np.int64), strict=True)


def test_a_colour_picture_named_label_needs_its_kind():
    colours = np.dstack([CLASSES] * 3)
    for value in (Image.fromarray(colours), image.from_bytes(file_of(colours))):
        with pytest.raises(stoker.UsageError, match="cannot tell whether the colour picture"):
            after(RESIZE, {"label": value})
        assert set(np.unique(after(RESIZE, {"label": value}, {"label": "mask"})["label"])) == {
            0,
            20,
        }
        assert len(np.unique(after(RESIZE, {"label": value}, {"label": "image"})["label"])) > 2
    (renamed,) = flow_of({"label": value}).rename({"label": "label.mask"}).map(RESIZE)
    np.testing.assert_array_equal(renamed["label.mask"][..., 0], RESIZED)


@pytest.mark.parametrize("kind", ["JPEG", "WEBP"])
def test_a_lossy_mask_is_not_taken_for_classes(kind):
    flow = flow_of({"mask": file_of(CLASSES, kind)})
    for refused in [flow, flow.map(image.ToTensor()), flow.map(lambda one: one, FLIP)]:
        with pytest.raises(stoker.DataError, match="'mask' is a lossy"):
            list(refused)
    (sample,) = flow.map(lambda one: one | {"mask": one["mask"] > 10}, FLIP)
    assert sample["mask"].dtype == bool
    assert len(list(flow.rename({"mask": "mask.image"}).map(FLIP))) == 1


@pytest.mark.parametrize("name", ["annotation", "segmentation_mask"])
def test_a_label_map_is_not_blended_after_a_function(name):
    (sample,) = flow_of({name: image.from_bytes(file_of(CLASSES))}).map(lambda one: one, RESIZE)
    np.testing.assert_array_equal(sample[name], RESIZED)


def test_pillows_jpeg_is_no_mask_and_lossless_webp_is():
    with pytest.raises(stoker.DataError, match="lossy JPEG"):
        after(FLIP, {"mask": Image.open(io.BytesIO(file_of(CLASSES, "JPEG")))})
    sample = after(RESIZE, {"mask": file_of(CLASSES, "WEBP", lossless=True)})
    np.testing.assert_array_equal(sample["mask"][..., 0], RESIZED)


@pytest.mark.parametrize("name", ["bboxes", "gt_boxes", "target.bboxes", "boxes_xyxy"])
def test_boxes_under_other_names_move(name):
    assert after(FLIP, {name: [[0, 0, 8, 8]]})[name].tolist() == [[24, 0, 32, 8]]
    assert after(FLIP, {name: []})[name].shape == (0, 4)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("bbox", [2, 3, 10, 12]),
        ("objects.bbox", [[2, 3, 10, 12]]),
        ("yolo_boxes", [[0.2, 0.3, 0.5, 0.5]]),
        ("targets", [[1, 2, 3, 10, 12]]),
        ("anything", TWO_BOXES),
        ("corners", [[3, 4], [20, 9]]),
        ("image/object/bbox/xmin", [0.1, 0.5]),
        ("y_max", 7),
        ("bndbox.xmin", "7"),
        ("landmarks", [1, 2, 3, 4, 5, 6]),
        ("segmentation", [[1, 2, 3, 4, 5, 6], [1, 2, 3, 4, 5, 6, 7, 8]]),
        ("depth", np.ones((24, 32))),
        ("right", PIXELS),
        ("small_mask", CLASSES[::4, ::4]),
    ],
)
def test_what_may_be_in_pixels_is_refused_until_declared(name, value):
    flow = flow_of({name: value})
    with pytest.raises(stoker.UsageError, match=rf"field '{name}' .*kinds=.*'{name}\.array'"):
        list(flow.map(FLIP))
    assert len(list(flow.map(image.ColorJitter(0.1), image.ToTensor()))) == 1
    assert len(list(flow.map(image.Only("image", FLIP)))) == 1
    assert len(list(flow.rename({name: f"{name}.array"}).map(FLIP))) == 1


def test_declared_fields_move_and_others_are_left_in_peace():
    fields = {"depth": CLASSES / 2, "anything": TWO_BOXES}
    sample = after(RESIZE, fields, {"depth": "mask", "anything": "boxes"})
    np.testing.assert_array_equal(sample["depth"], RESIZED / 2)
    np.testing.assert_array_equal(sample["anything"], TWO_BOXES * [2, 3, 2, 3])
    others = {
        "label": [0.0, 1.0, 0.0, 0.0],
        "attention_mask": np.ones((7, 7)),
        "features": np.ones((5, 16)),
        "num_boxes": [3],
        "mask_path": "a.png",
        "x": 4,
    }
    assert_same(flow_of(others).map(FLIP).select(*others), flow_of(others).select(*others))


def test_normalized_boxes_are_refused():
    with pytest.raises(stoker.DataError, match="in pixels, got only numbers from 0 to 1"):
        after(FLIP, {"bboxes": [[0.1, 0.2, 0.5, 0.9]]})


def test_kinds_do_not_depend_on_a_draw():
    flow = flow_of({"bboxes": TWO_BOXES, "label": CLASSES}).repeat(8)
    (batch,) = flow.map(image.RandomApply(FLIP)).batch(8)
    assert set(batch["bboxes"][:, 0, 0]) == {0, 30}


@pytest.mark.parametrize("name", ["category_id", "classes", "scores", "trackIds", "boxes.colour"])
def test_a_dropped_box_takes_its_rows_along(name):
    target = {"boxes": TWO_BOXES, name: [3, 7], "size": [24, 32]}
    for prefix, fields in (("", target), ("target.", {"target": target})):
        sample = after(CROP, fields)
        assert (list(sample[prefix + name]), list(sample[prefix + "size"])) == ([7], [24, 32])


def test_rows_go_with_the_boxes_of_their_own_stem():
    fields = {
        "boxes": TWO_BOXES[::-1],
        "labels": [1, 2],
        "gt_boxes": TWO_BOXES,
        "gt_labels": [3, 7],
    }
    sample = after(CROP, fields | {"gt_masks": np.stack([CLASSES * 0, CLASSES])})
    assert (list(sample["labels"]), list(sample["gt_labels"])) == ([1], [7])
    np.testing.assert_array_equal(sample["gt_masks"], CLASSES[None, 7:17, 11:21])


def test_rows_that_may_match_by_chance_are_refused():
    with pytest.raises(stoker.UsageError, match=r"'boxes\.colour'.*'colour\.array'"):
        after(CROP, {"boxes": TWO_BOXES, "colour": [3, 7]})
    assert list(after(CROP, {"boxes": TWO_BOXES, "colour.array": [3, 7]})["colour.array"]) == [3, 7]


def test_area_follows_resizes_and_crops():
    fields = {"boxes": [[1, 7, 21, 17], [0, 0, 2, 2]], "area": [100, 4]}
    assert after(RESIZE, fields)["area"].tolist() == [600, 24]
    assert after(CROP, fields)["area"].tolist() == [50]
    assert after(RESIZE, {"masks": CLASSES[None], "area": [5.0]})["area"] == [30]


def test_every_mirror_image_swaps_left_and_right():
    fields = {"keypoints": [[[10, 5], [12, 3], [8, 4]]], "keypoints.mirror": [0, 2, 1]}
    flipped = [[[22, 5], [24, 4], [20, 3]]]
    assert after(FLIP, fields)["keypoints"].tolist() == flipped
    assert after(image.Only(["image", "keypoints"], FLIP), fields)["keypoints"].tolist() == flipped
    assert after(image.Views({"a": FLIP}), fields)["a.keypoints"].tolist() == flipped
    assert after(image.RandomTranspose(1), fields)["keypoints"][0, 1].tolist() == [4, 8]
    (turned,) = flow_of(fields).map(FLIP, image.RandomFlip(1, vertical=True))
    assert turned["keypoints"][0, 1].tolist() == [20, 21]
    with pytest.raises(stoker.UsageError, match="rename it along"):
        list(flow_of(fields).rename({"keypoints": "points"}).map(FLIP))
    with pytest.raises(stoker.DataError, match="from 0 to 2, got 3"):
        after(FLIP, fields | {"keypoints.mirror": [0, 3, 1]})


@pytest.mark.parametrize("shape", [(1, 17, 3), (1, 17, 2), (17, 3), (3, 2, 2), (2, 21, 3)])
@pytest.mark.parametrize("name", ["keypoints", "target.keypoints", "face_landmarks"])
def test_keypoints_whose_mirror_was_dropped_are_not_flipped(name, shape):
    points, count = np.arange(np.prod(shape)).reshape(shape) % 20, shape[-2]
    kinds = {name: "points"}
    flow = flow_of({name: points, f"{name}.mirror": list(range(count))}, kinds)
    (flipped,) = flow.map(FLIP)
    np.testing.assert_array_equal(flipped[name][..., 0], 32 - points[..., 0])
    flow = flow.map(lambda sample: {one: sample[one] for one in ("image", name)}, kinds=kinds)
    assert len(list(flow.map(RESIZE))) == 1
    advice = rf"the field '{name}\.mirror' .* list\(range\({count}\)\)"
    for operation in (FLIP, image.RandomFlip(1, vertical=True), image.RandomTranspose(1)):
        with pytest.raises(stoker.UsageError, match=advice):
            list(flow.map(operation))


@pytest.mark.parametrize(
    ("name", "shape"),
    [("points", (5, 2)), ("points", (2, 17, 2)), ("keypoints", (5, 2)), ("keypoints", (4, 1, 3))],
)
def test_other_points_need_no_mirror(name, shape):
    points = np.arange(np.prod(shape)).reshape(shape) % 20
    np.testing.assert_array_equal(after(FLIP, {name: points})[name][..., 0], 32 - points[..., 0])


def test_tv_tensors_move_as_in_torchvision():
    canvas = {"canvas_size": (24, 32)}
    picture = tv_tensors.Image(torch.from_numpy(PIXELS).permute(2, 0, 1))
    target = {
        "a": tv_tensors.BoundingBoxes(TWO_BOXES, format="XYXY", **canvas),
        "b": tv_tensors.Mask(CLASSES),
        "c": tv_tensors.KeyPoints([[3.0, 4.0]], **canvas),
    }
    (sample,) = stoker.from_items([(picture, target)], fields=("x", "y")).map(image.Pad((1, 2)))
    expected, moved = v2.Pad((1, 2))(picture, target)
    np.testing.assert_array_equal(sample["x"], expected.permute(1, 2, 0))
    for name in target:
        np.testing.assert_array_equal(sample[f"y.{name}"], moved[name])


def test_boxes_in_another_format_are_converted_only_when_declared():
    fields = {
        "boxes": tv_tensors.BoundingBoxes([[2, 3, 9, 9]], format="XYWH", canvas_size=(24, 32))
    }
    assert after(image.ToTensor(), fields)["boxes"].tolist() == [[2, 3, 9, 9]]
    with pytest.raises(stoker.UsageError, match="is a BoundingBoxes"):
        after(FLIP, fields)
    assert after(FLIP, fields, {"boxes": "boxes"})["boxes"].tolist() == [[21, 3, 30, 12]]


def test_geometry_deep_in_an_object_is_refused():
    with pytest.raises(stoker.UsageError, match="'object' is a list with boxes"):
        after(FLIP, {"object": [{"name": "cat", "bndbox": {"xmin": "3"}}]})


def test_a_mask_fits_the_stored_pixels_of_a_turned_photo():
    exif = Image.Exif()
    exif[0x112] = 6
    flow = flow_of({"image": file_of(PIXELS, exif=exif), "mask": CLASSES})
    (sample,) = flow.map(image.Decode(orient=False), FLIP)
    np.testing.assert_array_equal(sample["mask"], CLASSES[:, ::-1])
