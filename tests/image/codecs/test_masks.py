"""Masks that stay encoded, against the arrays that Pillow reads from the same files."""

import io
import pickle

import numpy as np
import pytest
from helpers import assert_same, photo
from PIL import Image, ImageOps

import stoker
from stoker import image

CLASSES = np.random.default_rng(0).integers(0, 21, (20, 30), np.uint8)


def encoded(picture, kind="PNG", orientation=None, **options):
    if orientation:
        options["exif"] = Image.Exif()
        options["exif"][0x0112] = orientation
    file = io.BytesIO()
    picture.save(file, kind, **options)
    return file.getvalue()


def with_palette(indices):
    picture = Image.fromarray(indices)
    picture.putpalette(np.random.default_rng(1).integers(0, 256, 768, np.uint8).tobytes())
    return picture


def upright(pixels, orientation):
    file = io.BytesIO(encoded(Image.fromarray(pixels), orientation=orientation))
    return np.asarray(ImageOps.exif_transpose(Image.open(file)))


def pair(mask_file, orientation=None):
    """The photo's stored levels are the classes, so the two can be compared anywhere."""
    photo_file = encoded(Image.fromarray(CLASSES), orientation=orientation)
    sample = {"mask": image.mask_from_bytes(mask_file), "image": image.from_bytes(photo_file)}
    return stoker.from_items([sample])


def unchanged(sample):
    return sample


def test_a_mask_is_the_numbers_in_its_file():
    deep = Image.fromarray(CLASSES.astype(np.uint16) * 3000)
    files = [
        encoded(with_palette(CLASSES), transparency=0),
        *(encoded(with_palette(CLASSES % 2**bits), bits=bits) for bits in (1, 2, 4)),
        encoded(Image.fromarray(CLASSES), "JPEG"),
        *map(encoded, [Image.fromarray(CLASSES), deep, Image.fromarray(CLASSES > 9)]),
        *(encoded(photo(20, 30).convert(mode)) for mode in ("RGB", "RGBA", "LA")),
    ]
    for file in files:
        expected = np.asarray(Image.open(io.BytesIO(file)))
        expected = np.where(expected, 1, 0).astype("u1") if expected.dtype == bool else expected
        mask = pickle.loads(pickle.dumps(image.mask_from_bytes(file)))
        assert mask.shape == expected.shape
        np.testing.assert_array_equal(mask.decode(), expected, strict=True)
        if file.startswith(b"\xff\xd8"):
            with pytest.raises(stoker.DataError, match="lossy JPEG"):
                list(pair(file))
        else:
            np.testing.assert_array_equal(next(iter(pair(file)))["mask"], expected, strict=True)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_mask_lines_up_with_its_image_in_every_orientation(orientation):
    turned = upright(CLASSES, orientation)
    files = [
        encoded(with_palette(CLASSES)),
        encoded(with_palette(CLASSES), orientation=orientation),
        encoded(with_palette(upright(turned, 3)), orientation=3),
    ]
    if orientation > 4:  # Only then does its shape show that it was drawn on the upright photo.
        files.append(encoded(with_palette(turned)))
    for file in files:
        flow = pair(file, orientation)
        for variant, expected in [
            (flow, turned),
            (flow.map(unchanged), turned),
            (flow.map(image.Decode()), turned),
            (flow.map(image.Only(["image"], image.Grayscale())), turned),
            (flow.map(image.Only(["mask"], unchanged)), turned),
            (flow.map(image.Decode(orient=False)), CLASSES),
            (flow.map(image.Only(["image", "mask"], image.Decode(orient=False))), CLASSES),
        ]:
            (sample,) = variant
            np.testing.assert_array_equal(sample["image"][..., 0], expected)
            np.testing.assert_array_equal(sample["mask"], expected, strict=True)


def test_an_encoded_mask_goes_wherever_its_array_does(tmp_path):
    files = pair(encoded(with_palette(CLASSES)), 6)
    arrays = stoker.from_items(list(files))
    stoker.pack(files, tmp_path / "a.stk")
    assert [field.encodings for field in stoker.pack_info(tmp_path / "a.stk").fields] == [
        ["image-file"],
        ["image-file"],
    ]
    moves = [image.RandomResizedCrop(16), image.RandomRotation(30), image.ToTensor()]
    for flow in (files, stoker.open(tmp_path / "a.stk")):
        for use in [
            lambda flow: flow.map(*moves).batch(1),
            lambda flow: flow.map(image.Views({"a": moves, "b": moves})),
            lambda flow: flow.bucket("mask").batch(1),
            lambda flow: flow.filter(lambda sample: len(sample["mask"].shape) == 2),
        ]:
            assert_same(use(flow), use(arrays))
        assert_same(flow.map(lambda sample: sample, processes=1), arrays)
        np.testing.assert_array_equal(stoker.preview(flow).pixels, stoker.preview(arrays).pixels)


def test_a_mask_comes_back_from_a_worker_process_as_a_mask():
    item = {"parts": image.mask_from_bytes(encoded(with_palette(CLASSES)))}
    (sample,) = stoker.from_items([item], processes=1)
    np.testing.assert_array_equal(sample["parts"], CLASSES, strict=True)


def test_a_bad_mask_is_named(tmp_path):
    file = encoded(with_palette(CLASSES))
    with pytest.raises(stoker.DataError, match=r"field 'mask'.*truncated"):
        stoker.pack(pair(file[:-100]), tmp_path / "a.stk")
    with pytest.raises(stoker.DataError, match="its image is 20 x 30"):
        list(pair(encoded(with_palette(CLASSES.T.copy()))).map(image.RandomFlip()))
