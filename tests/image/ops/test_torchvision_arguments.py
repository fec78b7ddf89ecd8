"""The same arguments, given to torchvision's transform and to ours, give the same pixels."""

import pickle

import numpy as np
import pytest
import torch
from helpers import assert_same, photo
from PIL import Image
from torchvision import tv_tensors
from torchvision.transforms import InterpolationMode, v2

import stoker
from stoker import image

# Far from black and white, since Pillow clips between its two passes and Stoker only at the end.
PIXELS = np.array(photo(24, 32)) // 2 + 64
MASK = PIXELS[..., 0] // 16
MEAN = (124, 116, 104)


def ours(*operations, count=1, **fields):
    copies = map(pickle.loads, map(pickle.dumps, operations))
    return list(stoker.from_items([{"image": PIXELS} | fields] * count).map(*copies))


def share_within(levels, pixels, expected):
    assert pixels.shape == np.shape(expected)
    return np.mean(np.abs(pixels.astype(int) - np.asarray(expected)) <= levels)


def call(name, *arguments, **options):
    return name, arguments, options


@pytest.mark.parametrize(
    ("name", "arguments", "options"),
    [
        call("Resize", [12]),
        call("Resize", None, max_size=20),
        call("Resize", (12,), InterpolationMode.BICUBIC, 14, None),
        call("Resize", (8, 64), InterpolationMode.NEAREST_EXACT),
        *(call("Resize", size, mode) for size in [(10, 13), (36, 50)] for mode in range(1, 6)),
        call("Resize", 12, Image.Resampling.LANCZOS),
        call("RandomResize", 12, 13, InterpolationMode.BICUBIC, True),
        call("RandomResizedCrop", [12], [1, 1], [4 / 3, 4 / 3], Image.BICUBIC, True),
        call("CenterCrop", [10]),
        call("CenterCrop", 10.0),
        call("Pad", (1, 2)),
        call("Pad", [3], MEAN),
        call("Pad", 2, 7.0),
        call("Pad", (-2, 3, 1, -4)),
        *(call("Pad", (5, 4, 3, 2), 0, mode) for mode in ("edge", "reflect", "symmetric")),
        call("RandomCrop", [24, 32], None),
        call("RandomCrop", (28, 34), (1, 2), False, MEAN),
        call("RandomCrop", (30, 36), [1, 2, 3, 4], padding_mode="reflect"),
        call("RandomRotation", (90, 90), InterpolationMode.NEAREST, True),
        call("RandomRotation", [450, 450], center=[10, 12], fill=MEAN),
        call("RandomAffine", 0, None, None, None, fill=None),
        call("RandomAffine", (90, 90), center=(10, 12), fill=MEAN),
        call("ColorJitter", None, None, None, None),
        call("ColorJitter", [1.2, 1.2]),
        call("Grayscale", num_output_channels=3),
        call("GaussianBlur", (3, 7), [1.5]),
        call("GaussianBlur", [5], 2),
        call("RandomErasing", 0, (0.1, 0.2), (1, 2), "random", True),
        call("RandAugment", 0, 9, 31, InterpolationMode.BILINEAR, None),
    ],
    ids=str,
)
def test_on_pillows_images(name, arguments, options):
    expected = getattr(v2, name)(*arguments, **options)(Image.fromarray(PIXELS))
    (sample,) = ours(getattr(image, name)(*arguments, **options))
    assert share_within(1, sample["image"], expected) == 1


@pytest.mark.parametrize("mode", [InterpolationMode.BILINEAR, InterpolationMode.BICUBIC])
@pytest.mark.parametrize("size", [(7, 10), (50, 41)])
def test_without_antialiasing(mode, size):
    floats = torch.from_numpy(PIXELS).permute(2, 0, 1).float()
    expected = v2.Resize(size, mode, antialias=False)(floats).clamp(0, 255).permute(1, 2, 0)
    (sample,) = ours(image.Resize(size, mode, antialias=False))
    assert share_within(1, sample["image"], expected) == 1


@pytest.mark.parametrize("mode", [InterpolationMode.NEAREST, InterpolationMode.BICUBIC])
def test_a_warp_with_four_shears_and_a_colour(mode):
    arguments = ((20, 20), None, (1.1, 1.1), (10, 10, -5, -5), mode, MEAN)
    expected = v2.RandomAffine(*arguments)(Image.fromarray(PIXELS))
    assert share_within(1, ours(image.RandomAffine(*arguments))[0]["image"], expected) > 0.99


@pytest.mark.parametrize(
    "options",
    [
        {"fill": {tv_tensors.Image: MEAN, tv_tensors.Mask: 255}},
        {"fill": {tv_tensors.Mask: 255, "others": 9}},
        {"padding_mode": "reflect"},
        {"padding_mode": "edge"},
    ],
)
def test_masks_are_padded_as_in_torchvision(options):
    picture = tv_tensors.Image(torch.from_numpy(PIXELS).permute(2, 0, 1))
    pixels, mask = v2.Pad((3, 2), **options)(picture, tv_tensors.Mask(MASK))
    (sample,) = ours(image.Pad((3, 2), **options), mask=MASK)
    np.testing.assert_array_equal(sample["image"], pixels.permute(1, 2, 0))
    np.testing.assert_array_equal(sample["mask"], mask)


def test_the_new_forms_fuse_to_the_same_bytes():
    steps = [
        image.RandomFlip(),
        image.Resize((16, 20), "box"),
        image.Pad(1, 9),
        image.Pad(2, MEAN),
        image.RandomCrop(20, 4, padding_mode="symmetric"),
        image.Resize(13, "lanczos"),
    ]
    unfused = flow = stoker.from_items([{"image": PIXELS, "mask": MASK}] * 8)
    for step in steps:
        unfused = unfused.map(dict.copy, step)
    assert_same(flow.map(*steps), unfused)


def test_noise_and_erasing():
    flat = np.full((60, 60, 3), 100, np.uint8)
    (noisy,) = ours(image.GaussianNoise(mean=0.2, sigma=0.01), image=flat)
    assert noisy["image"].mean() == pytest.approx(151, abs=0.2)
    (wrapped,) = ours(image.GaussianNoise(mean=0.8, sigma=0, clip=False), image=flat)
    assert (wrapped["image"] == (100 + 204) % 256).all()
    (erased,) = ours(image.RandomErasing(1, value=(1, 2, 3)), image=flat)
    assert np.unique(erased["image"].reshape(-1, 3), axis=0).tolist() == [[1, 2, 3], [100] * 3]
    assert repr(image.JpegNoise(30)) == repr(image.JpegNoise((30, 30)))
    assert "fill=(124, 116, 104)" in repr(image.TrivialAugment(31, Image.BICUBIC, MEAN))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: image.Pad((1, 2, 3)), "padding to be 1 or 2 or 4 numbers, got 3"),
        (lambda: image.Pad(1, 300), "levels from 0 to 255, got 300"),
        (lambda: image.Pad(1, "red"), "got 'red'"),
        (lambda: image.Pad(1, padding_mode="wrap"), "padding_mode must be one of"),
        (lambda: image.Resize(None), "a size or a max_size"),
        (lambda: image.Resize(9, 7), "interpolation must be one of"),
        (lambda: ours(image.Grayscale(), image.Pad(1, MEAN)), "3 channels, but the image has 1"),
    ],
)
def test_other_forms_are_refused(make, message):
    with pytest.raises(stoker.Error, match=message):
        make()
