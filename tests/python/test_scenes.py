"""Samples with more than one image: pairs, views, masks and boxes, and their preview."""

import io
from collections import Counter

import numpy as np
import pytest
from helpers import assert_same, column, photo, scene
from PIL import Image

import stoker
from stoker import image


def detection_scene(count):
    sample = scene(count)
    masks = sample["mask"] == sample["labels"][:, None, None]
    return sample | {"masks": masks, "boxes.names": [f"box {label}" for label in sample["labels"]]}


def test_none_one_and_fifty_boxes_go_through_crop_and_flip_in_two_views():
    steps = [image.RandomCrop(40), image.RandomFlip(), image.ToTensor()]
    flow = stoker.from_items([detection_scene(count) for count in (0, 1, 50)] * 5)
    samples = list(flow.map(image.Views({"a": steps, "b": steps})))
    assert sum(np.array_equal(sample["a.image"], sample["b.image"]) for sample in samples) == 0
    assert {sample["name"] for sample in samples} == {"a"}
    for sample in samples:
        for view in "ab":
            mask, labels = sample[f"{view}.mask"], sample[f"{view}.labels"]
            assert (mask.dtype, mask.shape) == (np.int64, (40, 40))
            assert set(labels) == set(np.unique(mask)) - {0}
            assert list(sample[f"{view}.boxes.names"]) == [f"box {label}" for label in labels]
            np.testing.assert_array_equal(sample[f"{view}.masks"], mask == labels[:, None, None])
            for label, box in zip(labels, sample[f"{view}.boxes"], strict=True):
                rows, columns = np.nonzero(mask == label)
                assert list(box) == [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]


def test_with_orientation_off_boxes_fit_the_stored_pixels(tmp_path):
    stored, exif = Image.new("RGB", (30, 20)), Image.Exif()
    stored.paste("white", (4, 2, 12, 7))
    exif[0x0112] = 6
    stored.save(tmp_path / "turned.png", exif=exif)
    flow = stoker.from_items([{"image": tmp_path / "turned.png", "boxes": [[4, 2, 12, 7]]}])
    (sample,) = flow.map(image.Decode(orient=False), image.RandomFlip(1))
    x0, y0, x1, y1 = sample["boxes"][0].astype(int)
    assert sample["image"][y0:y1, x0:x1].sum() == sample["image"].sum() == 255 * 3 * 40


def test_a_pair_moves_together_and_one_of_it_can_be_tinted():
    flow = stoker.from_items([{"image": photo(30, 30), "target": photo(30, 30)}] * 4)
    moved = flow.map(image.RandomAffine(30), image.RandomResizedCrop(9))
    for sample, tinted in zip(
        moved, moved.map(image.Only("image", image.Grayscale(3))), strict=True
    ):
        np.testing.assert_array_equal(sample["image"], sample["target"])
        np.testing.assert_array_equal(sample["target"], tinted["target"])
        assert np.ptp(tinted["image"], axis=2).max() == 0


def test_uncovered_mask_gets_its_own_fill():
    flow = stoker.from_items([{"image": photo(2, 2), "mask": np.ones((2, 2), np.int16)}])
    (sample,) = flow.map(image.Pad((1, 0, 0, 0), fill=3, mask_fill=-100))
    assert (sample["mask"].tolist(), sample["image"][0, 0].tolist()) == (
        [[-100, 1, 1]] * 2,
        [3] * 3,
    )


def test_compositions_draw_as_stated_and_hold_python_functions():
    def note(letter):
        return lambda sample: {"text": sample["text"] + letter}

    def shares(operation, processes=0):
        flow = stoker.from_items({"text": [""] * 1200}).map(operation, processes=processes)
        return {text: count / 1200 for text, count in Counter(one["text"] for one in flow).items()}

    a, b, c = map(note, "abc")
    assert shares(image.RandomApply([a, b], 0.2)) == pytest.approx({"ab": 0.2, "": 0.8}, abs=0.04)
    one_of = image.OneOf([a, c, [b, image.RandomApply(b)]], [1, 0, 3])
    assert shares(one_of) == pytest.approx({"a": 0.25, "b": 0.375, "bb": 0.375}, abs=0.04)
    assert shares(one_of) == shares(one_of, processes=2)
    assert list(shares(image.RandomOrder([a, b, c])).values()) == pytest.approx(
        [1 / 6] * 6, abs=0.04
    )


def test_ragged_and_padded_batches():
    scenes = [scene(count) | {"image": photo(3 + count, 9 - count)} for count in (2, 0, 3)]
    flow = stoker.from_items(scenes).select("image", "boxes", "labels")
    flow = flow.map(image.ToTensor(channels_last=True))
    batched = flow.batch(3, pad={"image": 0.5, "labels": -1}, ragged="boxes")
    for one in (batched, batched.map(dict.copy, processes=1)):
        (batch,) = one
        assert batch["labels"].tolist() == [[1, 2, -1], [-1, -1, -1], [1, 2, 3]]
        assert_same([{"boxes": boxes} for boxes in batch["boxes"]], list(flow.select("boxes")))
        for padded, sample in zip(batch["image"], flow, strict=True):
            _, height, width = sample["image"].shape
            np.testing.assert_array_equal(padded[:, :height, :width], sample["image"])
            assert np.sum(padded == 0.5) == 3 * (6 * 9 - height * width)
    (alike,) = flow.take(1).repeat(2).batch(2, ragged="boxes").map(dict.copy)
    assert isinstance(alike["boxes"], list)


def test_the_preview_shows_labels_boxes_masks_and_points(tmp_path):
    black, mask = np.zeros((40, 80, 3), np.uint8), np.zeros((40, 80), np.uint8)
    mask[20:, 60:] = 1
    sample = {
        "image": black,
        "label": 1,
        "mask": mask,
        "boxes": [[10, 5, 40, 35]],
        "points": [[50, 10]],
    }
    flow = stoker.from_items([sample] * 3, classes=["no", "yes"])
    shown = stoker.preview(flow, count=2, size=160)
    assert shown.captions == ["yes", "yes"]
    cell = shown.pixels[44:124, 4:164]  # The first image, at twice its size.
    for y, x, is_drawn in [
        (10, 40, True),
        (30, 50, False),
        (60, 140, True),
        (20, 100, True),
        (75, 5, False),
    ]:
        assert cell[y, x].any() == is_drawn
    batched = flow.map(image.ToTensor(0.5, 0.25)).batch(3, ragged="boxes")
    np.testing.assert_array_equal(stoker.preview(batched, count=2).pixels, shown.pixels)
    shown.save(tmp_path / "grid.png")
    for file in (tmp_path / "grid.png", io.BytesIO(shown._repr_png_())):
        np.testing.assert_array_equal(Image.open(file), shown.pixels)
    assert flow.state_dict()["epoch"] == 0


def test_a_nested_target_moves_too_and_a_label_for_the_whole_image_stays():
    target = {"boxes": [[0, 0, 2, 9], [4, 4, 6, 6]], "labels": [7, 8]}
    flow = stoker.from_items([{"image": photo(10, 10), "target": target}])
    (sample,) = flow.map(image.CenterCrop(4))
    assert (sample["target.boxes"].tolist(), list(sample["target.labels"])) == ([[1, 1, 3, 3]], [8])
    flow = stoker.from_items([{"image": photo(10, 10), "label": [1.0, 0.0]} | target])
    assert column(flow.map(image.CenterCrop(4)), "label") == [1, 0]
