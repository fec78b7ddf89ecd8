"""Images of 16 bits a channel, written by OpenCV, and moved as NumPy and torchvision move them."""

import cv2
import numpy as np
import pytest
import torch
from helpers import assert_same, photo
from torchvision.transforms.v2 import functional

import stoker
from stoker import image

LEVELS = np.random.default_rng(0).integers(0, 2**16, (21, 34, 3), np.uint16)
LEVELS[0, :4] = np.array([0, 255, 256, 65535])[:, None]
DEEP = image.Decode(dtype="uint16")


def flow_of(levels, suffix=".png", count=1):
    file = cv2.imencode(suffix, levels[..., ::-1])[1].tobytes()
    return stoker.from_items([{"image": image.from_bytes(file)}] * count)


def result_of(flow, *operations):
    return next(iter(flow.map(*operations)))["image"]


@pytest.mark.parametrize("suffix", [".png", ".tiff", ".pnm"])
@pytest.mark.parametrize("channels", [1, 3])
def test_all_levels_survive(suffix, channels, tmp_path):
    levels = LEVELS[..., :channels]
    flow = flow_of(levels, suffix, count=2).map(image.Decode(color="keep"))
    stoker.pack(flow, tmp_path / "a.stk")
    for source in (flow, stoker.open(tmp_path / "a.stk")):
        (batch,) = source.batch(2)
        np.testing.assert_array_equal(batch["image"], np.stack([levels] * 2), strict=True)
        (batch,) = source.map(image.ToTensor()).batch(2)
        np.testing.assert_array_equal(np.rint(batch["image"][1] * 65535), levels.transpose(2, 0, 1))


def test_depths_convert_both_ways():
    pixels = np.asarray(photo(9, 7))
    for flow in (flow_of(pixels), stoker.from_items([{"image": pixels}])):
        np.testing.assert_array_equal(result_of(flow, DEEP), pixels * np.uint16(257), strict=True)
    narrowed = result_of(flow_of(LEVELS), image.Decode(dtype=np.uint8))
    np.testing.assert_array_equal(narrowed, (LEVELS >> 8).astype(np.uint8), strict=True)
    widened = next(iter(flow_of(LEVELS[..., :1])))["image"]
    np.testing.assert_array_equal(widened, LEVELS[..., :1].repeat(3, 2), strict=True)


def test_crops_flips_and_padding_are_exact():
    flow = flow_of(LEVELS)
    for operation, expected in [
        (image.CenterCrop((11, 20)), LEVELS[5:16, 7:27]),
        (image.RandomFlip(p=1), LEVELS[:, ::-1]),
        (image.RandomFlip(p=1, vertical=True), LEVELS[::-1]),
        (image.Pad(2, fill=255), np.pad(LEVELS, [(2, 2), (2, 2), (0, 0)], constant_values=65535)),
    ]:
        np.testing.assert_array_equal(result_of(flow, operation), expected, strict=True)
    grey = result_of(flow, image.Grayscale())[..., 0]
    np.testing.assert_allclose(grey, LEVELS @ [0.299, 0.587, 0.114], atol=1.5)


@pytest.mark.parametrize("size", [(8, 13), (50, 41), (21, 5)])
@pytest.mark.parametrize("interpolation", ["bilinear", "bicubic"])
def test_resizing_is_within_a_few_levels_of_torchvisions(size, interpolation):
    mode = functional.InterpolationMode(interpolation)
    floats = torch.from_numpy(LEVELS.astype(np.float64)).permute(2, 0, 1)
    expected = functional.resize(floats, size, mode).clamp(0, 65535).permute(1, 2, 0)
    resized = result_of(flow_of(LEVELS), image.Resize(size, interpolation=interpolation))
    np.testing.assert_allclose(resized, expected, atol=8)


@pytest.mark.parametrize("channels_last", [False, True])
def test_fused_and_unfused_operations_give_the_same_tensor(channels_last):
    mean, std = image.imagenet_mean, image.imagenet_std
    moves = [image.RandomResizedCrop(16), image.RandomFlip(), image.RandomCrop(9, padding=12)]
    to_tensor = image.ToTensor(mean, std, channels_last=channels_last)
    flow = flow_of(LEVELS, count=20)
    apart = [step for move in moves for step in (move, lambda sample: sample)]
    assert_same(flow.map(*moves, to_tensor), flow.map(*apart, to_tensor))
    for levels, tensor in zip(flow.map(*moves), flow.map(*moves, to_tensor), strict=True):
        expected = (levels["image"] / 65535 - mean) / std
        np.testing.assert_allclose(tensor["image"], expected.transpose(2, 0, 1), atol=1e-6)


@pytest.mark.parametrize(
    "operation",
    [
        image.ColorJitter(brightness=0.2),
        image.GaussianBlur(3),
        image.GaussianNoise(),
        image.JpegNoise((50, 90)),
        image.RandomErasing(p=1),
        image.ToTensor(dtype="uint8"),
    ],
)
def test_other_operations_refuse_by_name(operation):
    with pytest.raises(stoker.UsageError, match=f"{type(operation).__name__}.*16-bit"):
        result_of(flow_of(LEVELS), operation)


@pytest.mark.parametrize("interpolation", ["nearest", "bilinear"])
def test_rotation_is_that_of_eight_bits(interpolation):
    pixels = np.asarray(photo(21, 34))
    turn = image.RandomRotation((25, 25), interpolation=interpolation, fill=9)
    deep = result_of(flow_of(pixels), DEEP, turn)
    assert deep.dtype == np.uint16
    np.testing.assert_allclose(deep / 257, result_of(flow_of(pixels), turn), atol=0.51)


@pytest.mark.parametrize("raw", [False, True])
@pytest.mark.parametrize("channels", [1, 3])
def test_a_pack_that_shrinks_images_keeps_their_depth(tmp_path, channels, raw):
    flow = flow_of(LEVELS[..., :channels])
    stoker.pack(flow, tmp_path / "a.stk", max_side=17, raw=raw)
    assert_same(stoker.open(tmp_path / "a.stk"), flow.map(image.Resize((11, 17))))
