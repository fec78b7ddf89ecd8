"""Every format's pixels against Pillow's, and what becomes of files that are not right."""

import io
import struct
import subprocess
import zlib

import cv2
import numpy as np
import pytest
import tifffile
from helpers import STOKER, photo, shared, write_classes
from PIL import Image, ImageOps
from PIL.PngImagePlugin import PngInfo

import stoker
from stoker import image

PHOTO = photo(37, 53)
LEVELS = np.random.default_rng(0).integers(0, 2**16, (37, 53, 4), np.uint16)
BYTES = (LEVELS >> 8).astype(np.uint8)
SUFFIXES = {".jpg", ".png", ".webp", ".bmp", ".tif", ".tiff", ".gif", ".ppm"}


def saved(picture, kind, **options):
    file = io.BytesIO()
    picture.save(file, kind, **options)
    return file.getvalue()


def tiff(levels, **options):
    file = io.BytesIO()
    tifffile.imwrite(file, levels, **options)
    return file.getvalue()


def exif(orientation):
    data = Image.Exif()
    data[0x0112] = orientation
    return data


def pillow(file):
    picture = ImageOps.exif_transpose(Image.open(io.BytesIO(file)))
    if picture.mode.startswith(
        "I"
    ):  # Pillow clips 16-bit grey. Stoker reduces it to the high byte.
        picture = Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
    picture.info.pop("transparency", None)
    return np.asarray(picture.convert("RGB"))


def through(file, *operations, **fields):
    flow = stoker.from_items([{"image": image.from_bytes(file), **fields}])
    (sample,) = flow.map(*operations) if operations else flow
    return sample


def assert_decodes_to(file, expected, name=""):
    """In 8 bits: the whole image, and random crops, whose place a point gives away."""
    is_deep = image.from_bytes(file).decode().dtype == np.uint16
    narrow = [image.Decode(dtype="uint8")] if is_deep else []
    np.testing.assert_array_equal(through(file, *narrow)["image"], expected, name, strict=True)
    assert image.from_bytes(file).shape == expected.shape
    height, width = (length // 3 + 1 for length in expected.shape[:2])
    item = {"image": image.from_bytes(file), "points": np.zeros((1, 2))}
    for crop in stoker.from_items([item] * 3).map(*narrow, image.RandomCrop((height, width))):
        x, y = -crop["points"][0].astype(int)
        np.testing.assert_array_equal(crop["image"], expected[y : y + height, x : x + width], name)


def chunk(name, data):
    return struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))


def bmp(size, bits, compression, tables, pixels, colors=0):
    info = struct.pack("<IiiHHIIiiII", 40, *size, 1, bits, compression, 0, 0, 0, colors, 0)
    offset = 54 + len(tables)
    return b"BM" + struct.pack("<III", offset + len(pixels), 0, offset) + info + tables + pixels


def as_text(magic, levels, greatest=""):
    header = f"{magic} # made by hand\n{levels.shape[1]}\t{levels.shape[0]}\r\n{greatest}\n"
    return (header + " ".join(map(str, levels.ravel())) + "\n").encode()


def made_by_pillow():
    see_through = Image.fromarray(BYTES)
    for kind, modes in {
        "BMP": "1 L P RGB RGBA",
        "GIF": "1 L P",
        "PPM": "1 L RGB",
        "JPEG": "L RGB CMYK",
        "TIFF": "1 L LA P RGB RGBA CMYK",
        "WEBP": "RGB RGBA",
        "JPEG2000": "L LA RGB RGBA",
    }.items():
        for mode in modes.split():
            yield (
                f"{kind} {mode}",
                saved((see_through if "A" in mode else PHOTO).convert(mode), kind),
            )
    for compression in ("tiff_lzw", "tiff_adobe_deflate", "packbits", "jpeg"):
        for mode in ("L", "RGB", "YCbCr", "CMYK"):
            options = {"compression": compression, "strip_size": 2600}
            yield f"TIFF {mode} {compression}", saved(PHOTO.convert(mode), "TIFF", **options)
    for compression in ("group3", "group4"):
        yield f"TIFF {compression}", saved(PHOTO.convert("1"), "TIFF", compression=compression)
    for kind in ("GIF", "WEBP", "TIFF", "PNG", "MPO"):
        frames = {"save_all": True, "append_images": [photo(37, 53, 1)]}
        yield f"{kind} of two frames", saved(PHOTO, kind, **frames)
    yield "WEBP lossless", saved(see_through, "WEBP", lossless=True, exact=True)
    yield "JPEG2000 tiles", saved(PHOTO, "JPEG2000", no_jp2=True, tile_size=(32, 32))
    yield "GIF not interlaced", saved(PHOTO, "GIF", interlace=False)
    inset = Image.new("RGBA", (60, 50))
    inset.paste(PHOTO, (4, 6))
    yield "WEBP inset", saved(inset, "WEBP", save_all=True, append_images=[inset.rotate(90)])


def made_by_tifffile():
    for order in "<>":
        for depth, levels in (("8", BYTES), ("16", LEVELS)):
            name, common = f"TIFF {order}{depth}", {"byteorder": order, "compression": "zlib"}
            yield f"{name} grey", tiff(levels[..., 0], predictor=True, rowsperstrip=5, **common)
            yield f"{name} tiles", tiff(levels[..., :3], tile=(16, 32), **common)
            planes = levels[..., :3].transpose(2, 0, 1)
            common |= {"planarconfig": "separate", "photometric": "rgb"}
            yield f"{name} planes", tiff(planes, rowsperstrip=8, **common)
            yield f"{name} tiled planes", tiff(planes, tile=(16, 16), **common)
    yield "TIFF big", tiff(BYTES[..., :3], bigtiff=True)
    yield "TIFF white is zero", tiff(BYTES[..., 0], photometric="miniswhite")
    yield "TIFF premultiplied", tiff(BYTES, photometric="rgb", extrasamples=["assocalpha"])


def made_by_hand():
    yield "P1", as_text("P1", BYTES[..., 0] % 2)
    yield "P1 without spaces", b"P1\n3 2\n010\n110"
    yield "P2", as_text("P2", BYTES[..., 0] % 7, 6)
    yield "P3", as_text("P3", LEVELS[..., :3] % 1001, 1000)
    yield "P5 of 16 bits", b"P5 53 37 65535\n" + LEVELS[..., 0].astype(">u2").tobytes()
    yield "P6 of 16 bits", b"P6 53 37 65535\n" + LEVELS[..., :3].astype(">u2").tobytes()
    palette = BYTES[0, :4].tobytes()
    runs = bytes([2, 1, 0, 3, 3, 2, 1, 0, 0, 0, 0, 2, 2, 1, 3, 2, 0, 0, 0, 1])
    yield "BMP with a jump", bmp((5, 3), 8, 1, palette, runs, colors=4)
    masks = struct.pack("<3I", 0xFF000000, 0xFF0000, 0xFF00)
    yield "BMP with masks", bmp((53, -37), 32, 3, masks, BYTES.tobytes())
    for name, options in (("", {}), (" transparent", {"transparency": 3})):
        gif = saved(PHOTO.convert("P"), "GIF", **options)
        yield f"GIF on a larger screen{name}", gif[:6] + struct.pack("<HH", 60, 40) + gif[10:]
    png = saved(PHOTO, "PNG")
    yield "PNG with late EXIF", png[:-12] + chunk(b"eXIf", exif(6).tobytes()[6:]) + png[-12:]


MADE = dict([*made_by_pillow(), *made_by_tifffile(), *made_by_hand()])


def test_every_public_file_decodes_as_in_pillow():
    paths = [path for path in shared("formats").rglob("*") if path.suffix in SUFFIXES]
    assert {path.suffix for path in paths} == SUFFIXES
    for path in paths:
        if path.name == "monkey12.jpg":
            with pytest.raises(stoker.DataError, match="12-bit JPEG is not supported"):
                image.from_file(path).decode()
        elif path.name == "rgb32bf.bmp":  # Pillow lacks its masks. The suite shows one picture.
            assert_decodes_to(path.read_bytes(), pillow(path.with_name("rgb24.bmp").read_bytes()))
        else:
            assert_decodes_to(path.read_bytes(), pillow(path.read_bytes()), str(path))


def test_public_files_as_masks_are_pillows_indices_and_levels():
    paths = [path for path in shared("formats").rglob("*") if path.suffix in SUFFIXES]
    beyond_pillow = ("monkey12.jpg", "rgb32bf.bmp")
    pictures = {path: Image.open(path) for path in paths if path.name not in beyond_pillow}
    masks = {path: picture for path, picture in pictures.items() if picture.mode in ("P", "I;16")}
    assert {path.suffix for path in masks} >= {".png", ".bmp", ".gif", ".tif", ".tiff"}
    for path, picture in masks.items():
        np.testing.assert_array_equal(image.mask_from_file(path).decode(), picture, str(path))


@pytest.mark.parametrize("name", MADE)
def test_made_files_decode_as_in_pillow(name):
    assert_decodes_to(MADE[name], pillow(MADE[name]))


@pytest.mark.parametrize("kind", ["GIF", "BMP", "TIFF", "PPM"])
def test_masks_keep_their_numbers_in_every_format(kind):
    classes = BYTES[..., 0] % 21
    indexed = Image.fromarray(classes)
    if kind != "PPM":
        indexed.putpalette(BYTES.tobytes()[:768])
    mask = image.mask_from_bytes(saved(indexed, kind, optimize=False))
    np.testing.assert_array_equal(mask.decode(), classes, strict=True)
    if kind != "GIF":  # It has no such mode.
        mask = image.mask_from_bytes(saved(Image.fromarray(classes > 9), kind))
        np.testing.assert_array_equal(mask.decode(), (classes > 9).astype("u1"), strict=True)


def test_a_pgm_mask_is_not_stretched_to_its_greatest_level():
    classes = LEVELS[..., 0] % 301
    mask = image.mask_from_bytes(as_text("P2", classes, 300))
    np.testing.assert_array_equal(mask.decode(), classes, strict=True)


@pytest.mark.parametrize("name", ["BMP L", "GIF L", "PPM L", "PPM 1", "TIFF L", "TIFF LA"])
def test_grey_files_stay_grey_on_request(name):
    kept = through(MADE[name], image.Decode(color="keep"))["image"]
    np.testing.assert_array_equal(kept, pillow(MADE[name])[..., :1], strict=True)


@pytest.mark.parametrize("transform", [0, 2, None])
def test_cmyk_and_ycck_jpegs_decode_as_in_pillow_with_or_without_the_adobe_marker(transform):
    file = MADE["JPEG CMYK"]
    start = file.index(b"\xff\xee\x00\x0eAdobe")
    marker = b"" if transform is None else file[start : start + 15] + bytes([transform])
    file = file[:start] + marker + file[start + 16 :]
    assert Image.open(io.BytesIO(file)).info.get("adobe_transform") == transform
    assert_decodes_to(file, pillow(file))


def test_formats_are_told_by_content_whatever_the_name(tmp_path):
    (tmp_path / "cat").mkdir()
    kinds = ["BMP", "GIF", "PNG", "PPM", "TIFF", "WEBP"]
    for kind in kinds:
        PHOTO.save(tmp_path / "cat" / f"{kind}.JPEG", kind)
    for kind, sample in zip(kinds, stoker.open(tmp_path), strict=True):
        np.testing.assert_array_equal(sample["image"], pillow(saved(PHOTO, kind)))


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_images_come_upright_and_without_that_boxes_fit_the_stored_pixels(kind, orientation):
    pixels = np.zeros((32, 48, 3), np.uint8)
    pixels[8:16, 16:40] = 255
    file = saved(Image.fromarray(pixels), kind, exif=exif(orientation))
    assert_decodes_to(file, pillow(file))
    moves = image.Decode(orient=False), image.RandomFlip(p=1), image.CenterCrop((28, 44))
    sample = through(file, *moves, boxes=np.array([[16.0, 8, 40, 16]]))
    rows, columns = np.nonzero(sample["image"][..., 0] > 128)
    assert sample["boxes"].tolist() == [[min(columns), min(rows), max(columns) + 1, max(rows) + 1]]


def xmp_files(packet, **options):
    for kind in ("JPEG", "WEBP"):
        yield saved(PHOTO, kind, xmp=packet.encode(), **options)
    for is_compressed in (False, True):
        for add in (PngInfo.add_itxt, PngInfo.add_text):
            chunks = PngInfo()
            add(chunks, "XML:com.adobe.xmp", packet, zip=is_compressed)
            yield saved(PHOTO, "PNG", pnginfo=chunks, **options)
    tags = {700: packet.encode(), **options.get("exif", {})}
    yield saved(PHOTO, "TIFF", tiffinfo=tags, compression="tiff_lzw")


@pytest.mark.parametrize("orientation", range(2, 9))
@pytest.mark.parametrize(
    "packet",
    [
        '<rdf:Description tiff:Orientation="{}"/>',
        "<rdf:Description><tiff:Orientation>{}</tiff:Orientation></rdf:Description>",
    ],
)
def test_the_orientation_in_xmp_counts_unless_exif_has_one(packet, orientation):
    turned = xmp_files(packet.format(orientation))
    overruled = xmp_files(packet.format(orientation), exif=exif(1))
    for file, upright in zip(turned, overruled, strict=True):
        assert not np.array_equal(pillow(file), pillow(upright))
        assert_decodes_to(file, pillow(file))
        assert_decodes_to(upright, pillow(upright))


def test_the_exif_that_imagemagick_keeps_in_a_png_counts():
    data, chunks = exif(6).tobytes(), PngInfo()
    profile = f"\nexif\n{len(data):8}\n{data[:9].hex()}\n{data[9:].hex()}\n"
    chunks.add_text("Raw profile type exif", profile, zip=True)
    file = saved(PHOTO, "PNG", pnginfo=chunks)
    assert_decodes_to(file, np.rot90(PHOTO, -1))


def test_a_white_is_zero_mask_keeps_its_numbers():
    for levels in (BYTES[..., 0], LEVELS[..., 0], BYTES[..., 0] > 99):
        file = tiff(levels, photometric="miniswhite")
        np.testing.assert_array_equal(image.mask_from_bytes(file).decode(), levels)


@pytest.mark.parametrize("name", MADE)
def test_a_truncated_file_is_an_error_unless_all_its_pixels_are_there(name):
    file = MADE[name]
    whole = image.from_bytes(file).decode()
    for size in {*range(min(200, len(file))), *range(0, len(file), 97)}:
        try:
            pixels = image.from_bytes(file[:size]).decode()
        except stoker.DataError:
            continue
        assert np.array_equal(pixels, whole), f"cut to {size} of {len(file)} bytes"


@pytest.mark.parametrize("name", MADE)
def test_a_file_with_wrong_bytes_decodes_or_is_an_error(name):
    assert image.from_bytes(MADE[name]).decode().size > 0
    rng, decoded, refused = np.random.default_rng(0), 0, 0
    for _ in range(60):
        file = np.frombuffer(MADE[name], np.uint8).copy()
        file[rng.integers(0, min(len(file), rng.choice([60, 300, 10**6])), 2)] = rng.integers(256)
        encoded = image.from_bytes(file.tobytes())
        try:
            if np.prod(encoded.shape) < 10**6:
                assert encoded.decode().shape == encoded.shape
                decoded += 1
        except stoker.DataError:
            refused += 1
    # In these three, nearly every byte is checked.
    assert decoded > 0 or name in ("TIFF group4", "P1 without spaces", "PNG with late EXIF")
    assert refused > 0


def huge_files():
    side = 60000
    png = saved(PHOTO, "PNG")
    yield png[:8] + chunk(b"IHDR", struct.pack(">II", side, side) + png[24:29]) + png[33:]
    jpeg = MADE["JPEG RGB"]
    frame = jpeg.index(b"\xff\xc0") + 5
    yield jpeg[:frame] + struct.pack(">HH", side, side) + jpeg[frame + 4 :]
    yield bmp((side, side), 8, 1, bytes(1024), b"\0\1")
    yield MADE["GIF P"][:6] + struct.pack("<HH", side, side) + MADE["GIF P"][10:]
    yield f"P6 {side} {side} 255\n".encode()
    webp = MADE["WEBP of two frames"]
    yield webp[:24] + side.to_bytes(3, "little") * 2 + webp[30:]
    file = io.BytesIO(tiff(BYTES[..., 0], compression="zlib"))
    with tifffile.TiffFile(file) as pages:
        for tag in ("ImageWidth", "ImageLength", "RowsPerStrip"):
            pages.pages[0].tags[tag].overwrite(side)
    yield file.getvalue()


def test_the_pixel_limit_is_kept_from_the_header_alone():
    for file in huge_files():
        with pytest.raises(stoker.DataError, match="beyond the limit of 536870912 pixels"):
            _ = image.from_bytes(file).shape


def claiming(jpeg, marker):
    """With a header that gives it 2^29 pixels."""
    frame = jpeg.index(marker) + 5
    return jpeg[:frame] + struct.pack(">HH", 2**14, 2**15) + jpeg[frame + 4 :]


def test_a_few_bytes_cannot_claim_gigabytes_in_formats_that_compress_without_bound():
    for file in [
        claiming(MADE["JPEG RGB"].replace(b"\xff\xc0", b"\xff\xc9", 1), b"\xff\xc9"),
        bmp((20000, 20000), 8, 1, bytes(1024), b"\0\1"),
        MADE["GIF P"][:6] + struct.pack("<HH", 20000, 20000) + MADE["GIF P"][10:],
    ]:
        with pytest.raises(stoker.DataError, match=f"claims .* for a file of {len(file)} bytes"):
            image.from_bytes(file).decode()


def test_a_header_that_promises_more_than_the_file_can_hold_is_refused():
    png = saved(PHOTO, "PNG")
    for file in [
        png[:8] + chunk(b"IHDR", struct.pack(">II", 20000, 20000) + png[24:29]) + png[33:],
        bmp((20000, 20000), 24, 0, b"", bytes(100)),
        b"P6 20000 20000 255\n" + bytes(100),
        claiming(saved(photo(8, 8), "JPEG"), b"\xff\xc0"),
        claiming(saved(photo(8, 8), "JPEG", progressive=True), b"\xff\xc2"),
    ]:
        with pytest.raises(stoker.DataError, match="truncated"):
            _ = image.from_bytes(file).shape


@pytest.mark.parametrize(
    ("make", "name"),
    [
        (lambda: saved(PHOTO.convert("CMYK"), "JPEG2000"), "JPEG 2000 of colour space 12"),
        (lambda: b"\0\0\0\x18ftypheic\0\0\0\0mif1heic", "HEIC"),
        (lambda: b"\0\0\0\x0cJXL \r\n\x87\n", "JPEG XL"),
        (lambda: b"\xff\x0a\xfa\x1f", "JPEG XL"),
        (lambda: MADE["JPEG RGB"].replace(b"\xff\xc0", b"\xff\xc3", 1), "lossless JPEG"),
        (lambda: saved(PHOTO.convert("F"), "PPM"), "PFM"),
        (lambda: cv2.imencode(".pam", BYTES[..., 0])[1].tobytes(), "PAM"),
        (lambda: tiff(np.zeros((4, 4), np.complex64)), "TIFF of complex numbers"),
        (lambda: tiff(np.zeros((4, 4), np.int64)), "64-bit TIFF"),
        (lambda: tiff(np.zeros((13, 8, 8), np.uint16)), "TIFF that stacks several grey pages"),
        (lambda: saved(Image.new("LAB", (4, 4)), "TIFF"), "TIFF in Lab"),
        (lambda: bmp((4, 4), 0, 5, b"", saved(PHOTO, "PNG")), "BMP of compression 5"),
    ],
)
def test_other_kinds_are_refused_by_name(make, name):
    with pytest.raises(stoker.DataError, match=f"{name}.* not supported"):
        image.from_bytes(make()).decode()


def test_without_libtiff_the_error_says_what_to_install(tmp_path):
    for name in ("libtiff.so.6", "libtiff.so.5"):
        (tmp_path / name).touch()  # These are found first, and cannot be loaded.
    photos = write_classes(tmp_path / "photos", 1, suffix=".tif")
    command = [STOKER, "pack", photos, tmp_path / "a.stk", "--skip-bad"]
    result = subprocess.run(
        command, env={"LD_LIBRARY_PATH": tmp_path}, capture_output=True, text=True
    )
    assert result.returncode != 0
    assert "apt-get install libtiff6" in result.stderr
