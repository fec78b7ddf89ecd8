"""The lossy and the deep kinds of two formats, against Pillow and OpenCV."""

import io
import os
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import PIL
import pytest
from helpers import photo
from PIL import Image, ImageOps

import stoker
from stoker import image

PHOTO = photo(9, 9).resize((54, 38), Image.BICUBIC)


def saved(picture, kind, orientation=None, **options):
    if orientation:
        options["exif"] = Image.Exif()
        options["exif"][0x0112] = orientation
    file = io.BytesIO()
    picture.save(file, kind, **options)
    return file.getvalue()


def assert_near_pillow(file, pixels=None):
    expected = ImageOps.exif_transpose(Image.open(io.BytesIO(file))).convert("RGB")
    pixels = image.from_bytes(file).decode() if pixels is None else pixels
    assert pixels.dtype == np.uint8
    np.testing.assert_allclose(pixels, np.asarray(expected, int), atol=2)


def see_through():
    picture = PHOTO.copy()
    picture.putalpha(100)
    return picture


@pytest.mark.parametrize(
    ("picture", "options"),
    [
        *((PHOTO, {"subsampling": name}) for name in ("4:2:0", "4:2:2", "4:4:4", "4:0:0")),
        *((PHOTO, {"orientation": number}) for number in range(2, 9)),
        (PHOTO, {"range": "limited"}),
        (PHOTO, {"save_all": True, "append_images": [PHOTO.rotate(90)]}),
        (see_through(), {}),
    ],
)
def test_avif(picture, options):
    assert_near_pillow(saved(picture, "AVIF", speed=10, **options))


def test_an_avif_of_ten_bits_keeps_them():
    levels = np.arange(1024, dtype=np.uint16).reshape(32, 32)
    options = [cv2.IMWRITE_AVIF_DEPTH, 10, cv2.IMWRITE_AVIF_QUALITY, 100]
    file = cv2.imencode(".avif", levels, options)[1].tobytes()
    (sample,) = stoker.from_items([{"image": image.from_bytes(file)}]).map(image.ToTensor())
    np.testing.assert_array_equal(np.rint(sample["image"][0] * 1023), levels)


def test_a_truncated_avif_is_an_error():
    file = saved(PHOTO, "AVIF", speed=10)
    for size in range(12, len(file), 23):
        with pytest.raises(stoker.DataError, match="truncated AVIF"):
            image.from_bytes(file[:size]).decode()


def decode_elsewhere(path, *library_folders):
    program = (
        "import sys, numpy; from stoker import image;"
        "numpy.save(sys.argv[1], image.from_file(sys.argv[1]).decode())"
    )
    libraries = {"LD_LIBRARY_PATH": os.pathsep.join(map(str, library_folders))}
    command = [sys.executable, "-c", program, path]
    return subprocess.run(command, env=os.environ | libraries, capture_output=True, text=True)


def test_libavif_1_is_used_as_well_as_the_systems(tmp_path):
    bundled = Path(PIL.__file__).parents[1] / "pillow.libs"
    (tmp_path / "libavif.so.16").symlink_to(next(bundled.glob("libavif-*.so.16*")))
    file = saved(see_through(), "AVIF", orientation=7, speed=10)
    (tmp_path / "a.avif").write_bytes(file)
    assert decode_elsewhere(tmp_path / "a.avif", tmp_path, bundled).stderr == ""
    assert_near_pillow(file, np.load(tmp_path / "a.avif.npy"))


def test_without_libavif_the_error_says_what_to_install(tmp_path):
    for name in ("libavif.so.16", "libavif.so.15"):
        (tmp_path / name).touch()  # These are found first, and cannot be loaded.
    (tmp_path / "a.avif").write_bytes(saved(PHOTO, "AVIF", speed=10))
    assert "apt-get install libavif16" in decode_elsewhere(tmp_path / "a.avif", tmp_path).stderr


@pytest.mark.parametrize(
    ("mode", "options"),
    [
        ("RGB", {"irreversible": True, "mct": 1, "quality_layers": [8]}),
        ("RGB", {"offset": (3, 5), "tile_offset": (1, 1), "tile_size": (64, 64)}),
        ("YCbCr", {}),
    ],
)
def test_jpeg_2000(mode, options):
    assert_near_pillow(saved(PHOTO.convert(mode), "JPEG2000", **options))


def test_a_jpeg_2000_keeps_its_depth_its_sign_and_undeclared_bands():
    levels = np.random.default_rng(0).integers(0, 2**16, (38, 54), np.uint16)
    bands = (levels[..., None] >> np.arange(4)).astype(np.uint8)
    for values, options, expected in [
        (levels, {}, levels),
        (levels, {"signed": True}, levels.view(np.int16)),
        (bands, {"no_jp2": True}, bands),
    ]:
        file = saved(Image.fromarray(values), "JPEG2000", **options)
        np.testing.assert_array_equal(image.mask_from_bytes(file).decode(), expected, strict=True)
        expected = expected if expected.ndim == 3 else np.dstack([expected] * 3)
        np.testing.assert_array_equal(image.from_bytes(file).decode(), expected, strict=True)


def test_folders_of_both_open_and_pack(tmp_path):
    (tmp_path / "set/cat").mkdir(parents=True)
    paths = [tmp_path / "set/cat" / name for name in ("a.avif", "b.jp2", "c.j2k")]
    for path in paths:
        PHOTO.save(path)
    stoker.pack(tmp_path / "set", tmp_path / "a.stk")
    for path, sample in zip(paths, stoker.open(tmp_path / "a.stk"), strict=True):
        assert_near_pillow(path.read_bytes(), sample["image"])
