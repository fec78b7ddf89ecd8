"""Stoker's pixels against Pillow's and torchvision's."""

import json

import numpy as np
import pytest
import torch
from helpers import BUILD, photo, run, shared
from PIL import Image, ImageOps
from safetensors.numpy import load_file
from torchvision import transforms
from torchvision.transforms import functional


@pytest.fixture
def transform(tmp_path):
    def apply(paths, *operations, status=0):
        output = tmp_path / "results.safetensors"
        request = json.dumps({"paths": list(map(str, paths)), "operations": operations})
        result = run(BUILD / "tests" / "transform", output, input=request, status=status)
        if status != 0:
            return result.stderr
        arrays = load_file(output)
        return [arrays[str(index)] for index in range(len(paths))]

    return apply


def pillow(path):
    image = ImageOps.exif_transpose(Image.open(path))
    if image.mode.startswith("I"):  # Pillow clips 16-bit grey. Its high byte is compared.
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    image.info.pop("transparency", None)
    return image.convert("RGB")


def assert_decodes_as_pillow(transform, paths):
    assert paths
    for path, pixels in zip(paths, transform(paths), strict=True):
        narrow = pixels >> 8 if pixels.dtype == np.uint16 else pixels
        np.testing.assert_array_equal(narrow, pillow(path), err_msg=str(path))


def assert_close_to_pillow(ours, theirs):
    difference = np.abs(ours.astype(int) - np.asarray(theirs))
    assert difference.max() <= 2
    assert (difference <= 1).mean() >= 0.99


def saved(image, path, **options):
    image.save(path, **options)
    return path


def test_every_kind_of_jpeg_and_png_decodes_as_in_pillow(transform, tmp_path):
    image = photo(37, 53)
    paths = [
        saved(image, tmp_path / f"{sampling}{scans}.jpg", subsampling=sampling, progressive=scans)
        for sampling in (0, 1, 2)
        for scans in (False, True)
    ]
    paths += [saved(image.convert(mode), tmp_path / f"{mode}.jpg") for mode in ("L", "CMYK")]
    modes = ("1", "L", "LA", "P", "RGB", "RGBA")
    paths += [saved(image.convert(mode), tmp_path / f"{mode}.png") for mode in modes]
    paths.append(saved(image, tmp_path / "really_png.JPEG", format="PNG"))
    without_adobe = tmp_path / "plain_cmyk.jpg"
    without_adobe.write_bytes((tmp_path / "CMYK.jpg").read_bytes().replace(b"Adobe", b"Other"))
    assert_decodes_as_pillow(transform, [*paths, without_adobe])


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
def test_exif_orientation_is_applied_unless_turned_off(transform, tmp_path, suffix):
    paths = []
    for orientation in range(1, 9):
        exif = Image.Exif()
        exif.endian = "<>"[orientation % 2]
        exif[0x0112] = orientation
        paths.append(saved(photo(20, 30), tmp_path / f"{orientation}{suffix}", exif=exif))
    assert_decodes_as_pillow(transform, paths)
    for path, pixels in zip(paths, transform(paths, ["Decode", "rgb", False]), strict=True):
        np.testing.assert_array_equal(pixels, Image.open(path))


@pytest.mark.parametrize(
    "pattern",
    [
        "formats/pngsuite/*.png",
        "formats/exif-orientation/*.jpg",
        "formats/jpeg/jpeg-decoder/**/*.jpg",
        "formats/jpeg/libjpeg-turbo/test*.jpg",
        "imagenet-sample/images/n0[12]*.JPEG",
    ],
)
def test_public_files_decode_as_in_pillow(transform, pattern):
    assert_decodes_as_pillow(transform, sorted(shared("").glob(pattern)))


def test_twelve_bit_jpeg_is_refused_by_name(transform):
    assert "12-bit" in transform([shared("formats/jpeg/libjpeg-turbo/monkey12.jpg")], status=1)


def test_grey_is_pillows(transform, tmp_path):
    path = saved(photo(20, 30), tmp_path / "a.png")
    (grey,) = transform([path], ["Decode", "grey", True])
    np.testing.assert_array_equal(grey[..., 0], Image.open(path).convert("L"))


def check_random_crops(transform, paths, largest_output):
    assert paths
    rng = np.random.default_rng(0)
    for path in paths:
        image = pillow(path)
        width, height = (int(rng.integers(1, side + 1)) for side in image.size)
        x, y = (
            int(rng.integers(image.width - width + 1)),
            int(rng.integers(image.height - height + 1)),
        )
        size = (
            [int(rng.integers(1, largest_output)) for _ in range(2)]
            if largest_output
            else [224] * 2
        )
        (ours,) = transform([path], ["FixedCrop", x, y, width, height, *size])
        crop = image.crop((x, y, x + width, y + height))
        assert_close_to_pillow(ours, crop.resize(size[::-1], Image.BILINEAR))


def test_crop_then_resize_is_within_a_level_of_pillow(transform, tmp_path):
    sizes = [(9, 7), (64, 300), (500, 375), (1500, 2000)]
    paths = [saved(photo(*size), tmp_path / f"{size[0]}.jpg") for size in sizes]
    check_random_crops(transform, paths * 15, largest_output=300)


@pytest.mark.slow
def test_crop_then_resize_of_real_photos_is_within_a_level_of_pillow(transform):
    paths = sorted(shared("imagenet-sample/images").iterdir())
    check_random_crops(transform, paths, largest_output=None)


@pytest.mark.parametrize("size", [(33, 50), (50, 33), (41, 41), (14, 36), (101, 64)])
def test_sizes_and_offsets_are_torchvisions(transform, tmp_path, size):
    image = photo(*size)
    path = saved(image, tmp_path / "a.png")
    for side in (19, 20, 45, 70):
        assert_close_to_pillow(*transform([path], ["Resize", side]), functional.resize(image, side))
        (cropped,) = transform([path], ["CenterCrop", side])
        np.testing.assert_array_equal(cropped, functional.center_crop(image, side))
    np.testing.assert_array_equal(
        *transform([path], ["RandomFlip", 1, False]), functional.hflip(image)
    )
    np.testing.assert_array_equal(
        *transform([path], ["RandomFlip", 1, True]), functional.vflip(image)
    )


def test_to_tensor_is_torchvisions(transform, tmp_path):
    image, mean, std = photo(30, 45), [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
    (ours,) = transform([saved(image, tmp_path / "a.png")], ["ToTensor", mean, std])
    theirs = functional.normalize(functional.to_tensor(image), mean, std)
    np.testing.assert_allclose(ours, theirs, atol=1e-6)


def test_random_crop_takes_every_window_of_the_padded_image(transform, tmp_path):
    image = photo(6, 7)
    padded = functional.pad(image, 2)
    windows = {
        functional.crop(padded, top, left, 6, 6).tobytes() for top in range(5) for left in range(6)
    }
    crops = transform([saved(image, tmp_path / "a.png")] * 600, ["RandomCrop", 6, 2])
    assert {crop.tobytes() for crop in crops} == windows


@pytest.mark.parametrize(("height", "width"), [(180, 250), (250, 40)])
def test_random_resized_crops_are_distributed_as_torchvisions(transform, tmp_path, height, width):
    # Red and green hold each pixel's position, so a crop's corners tell where it was taken.
    y, x = np.indices((height, width), np.uint8)
    image = Image.fromarray(np.dstack([y, x, x]))
    count = 1500
    crops = transform([saved(image, tmp_path / "a.png")] * count, ["RandomResizedCrop", 128])
    ours = np.array([[*crop[0, 0, :2], *crop[-1, -1, :2]] for crop in crops], int)
    torch.manual_seed(0)
    draw = transforms.RandomResizedCrop.get_params
    theirs = np.array([draw(image, [0.08, 1], [3 / 4, 4 / 3]) for _ in range(count)])
    ours[:, 2:] -= ours[:, :2] - 1
    for column in range(4):  # Kolmogorov-Smirnov, at a significance of 0.001.
        levels = np.arange(256)[:, None]
        shares = [(sample[:, column] <= levels).mean(1) for sample in (ours, theirs)]
        assert np.abs(shares[0] - shares[1]).max() < 1.95 * np.sqrt(2 / count)
