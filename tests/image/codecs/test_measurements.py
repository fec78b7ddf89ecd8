"""TIFFs of floats, signed numbers and many bands, against what tifffile was given."""

import io

import numpy as np
import pytest
import tifffile
import torch
from helpers import assert_same
from torchvision.transforms.v2 import functional

import stoker
from stoker import image

NUMBERS = np.random.default_rng(0).uniform(0, 100, (21, 34, 13))
TYPES = ["int8", "int16", "int32", "uint32", "float16", "float32", "float64"]


def tiff(values, **options):
    file = io.BytesIO()
    if values.ndim == 3:
        options = {"photometric": "minisblack", "planarconfig": "contig"} | options
    tifffile.imwrite(file, values, **options)
    return file.getvalue()


def flow_of(file, count=1):
    return stoker.from_items([{"image": image.from_bytes(file)}] * count)


def result_of(file, *operations):
    return next(iter(flow_of(file).map(*operations)))["image"]


def unchanged(sample):
    return sample


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("options", [{}, {"byteorder": ">", "tile": (16, 16)}], ids=str)
def test_images_and_masks_keep_their_numbers(dtype, options):
    values = (NUMBERS[..., 0] - (0 if dtype == "uint32" else 50)).astype(dtype)
    file = tiff(values, compression="zlib", **options)
    values = values.astype(np.float32) if dtype == "float16" else values
    np.testing.assert_array_equal(image.mask_from_bytes(file).decode(), values, strict=True)
    widened = np.dstack([values] * 3)
    np.testing.assert_array_equal(image.from_bytes(file).decode(), widened, strict=True)
    tensor = result_of(file, image.Decode(color="keep"), image.ToTensor(0.5, 2))
    np.testing.assert_array_equal(tensor[0], (values.astype(np.float32) - 0.5) / 2, strict=True)


def test_an_int32_mask_follows_its_image_and_ends_as_int64():
    ids = (NUMBERS[..., 0] * 10**7).astype(np.int32)
    sample = {"image": NUMBERS[..., :3].astype(np.uint8), "mask": image.mask_from_bytes(tiff(ids))}
    (moved,) = stoker.from_items([sample]).map(image.RandomFlip(p=1), image.ToTensor())
    np.testing.assert_array_equal(moved["mask"], ids[:, ::-1].astype(np.int64), strict=True)


@pytest.mark.parametrize(("dtype", "white"), [("uint8", 255), ("uint16", 65535), ("float32", 1)])
@pytest.mark.parametrize("bands", [2, 3, 4, 13])
def test_every_band_is_kept(dtype, white, bands, tmp_path):
    values = NUMBERS[..., :bands].astype(dtype)
    planes = tiff(values.transpose(2, 0, 1), planarconfig="separate")
    mean, std = np.linspace(0, 1, bands), np.linspace(1, 2, bands)
    for file in (tiff(values), planes):
        assert image.from_bytes(file).shape == values.shape
        np.testing.assert_array_equal(image.from_bytes(file).decode(), values, strict=True)
        moves = image.Decode(color="keep"), image.RandomFlip(p=1), image.RandomTranspose(p=1)
        tensor = result_of(file, *moves, image.ToTensor(mean.tolist(), std.tolist()))
        np.testing.assert_allclose(tensor, ((values[:, ::-1] / white - mean) / std).T, atol=2e-5)
    flow = flow_of(planes)
    for name, options, expected in [
        ("files", {}, flow),
        ("raw", {"raw": True}, flow),
        ("small", {"max_side": 17}, flow.map(image.Resize((11, 17)))),
    ]:
        stoker.pack(flow, tmp_path / name, **options)
        assert_same(stoker.open(tmp_path / name), expected)


def test_a_fourth_channel_is_dropped_only_as_the_alpha_of_eight_bits():
    for dtype, meaning, channels in [
        ("uint8", "unassalpha", 3),
        ("uint8", "unspecified", 4),
        ("uint16", "unassalpha", 4),
    ]:
        values = NUMBERS[..., :4].astype(dtype)
        file = tiff(values, photometric="rgb", extrasamples=[meaning])
        np.testing.assert_array_equal(image.from_bytes(file).decode(), values[..., :channels])


def test_floats_are_resized_as_in_torchvision_and_a_nan_stays_local():
    values = NUMBERS.astype(np.float32)
    expected = functional.resize(torch.from_numpy(values).permute(2, 0, 1), [8, 50])
    resized = result_of(tiff(values), image.Resize((8, 50)), image.ToTensor())
    np.testing.assert_allclose(resized, expected, atol=0.02)
    values[10, 10] = np.nan
    assert np.isnan(result_of(tiff(values), image.Resize((21, 68)))[..., 0]).sum() == 4


def test_fused_and_unfused_operations_give_the_same_tensor():
    moves = [image.RandomResizedCrop(16), image.RandomRotation(30), image.Pad(2, fill=7)]
    apart = [step for move in moves for step in (move, unchanged)]
    flow = flow_of(tiff(NUMBERS.astype(np.int16)), count=5)
    assert_same(flow.map(*moves, image.ToTensor()), flow.map(*apart, image.ToTensor()))


@pytest.mark.parametrize(
    ("values", "operations", "message"),
    [
        (NUMBERS, [image.Decode()], '13 bands; keep them with Decode.color="keep"'),
        (NUMBERS, [image.Grayscale()], "13 bands"),
        (NUMBERS.astype(np.uint8), [image.GaussianBlur(3)], "up to 4 channels"),
        (NUMBERS[..., 0], [image.Decode(dtype="uint8")], "float64 has no white level"),
        (NUMBERS[..., 0], [image.ToTensor(dtype="uint8")], "does not fit in uint8"),
        (NUMBERS[..., 0], [image.ToTensor(), unchanged, image.Resize(8)], "put the channels last"),
    ],
)
def test_what_would_lose_numbers_is_refused(values, operations, message):
    with pytest.raises((stoker.UsageError, stoker.DataError), match=message):
        result_of(tiff(values), *operations)


def test_overviews_are_not_taken_for_a_stack():
    values, file = NUMBERS[..., 0].astype(np.float32), io.BytesIO()
    with tifffile.TiffWriter(file) as writer:
        writer.write(values)
        writer.write(values[::2, ::2], subfiletype=1)
    np.testing.assert_array_equal(image.mask_from_bytes(file.getvalue()).decode(), values)
