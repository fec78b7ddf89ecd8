"""How packs store images: as coefficients, indexed, unchanged, raw or shrunk; and DCT scaling."""

import io
import pickle

import numpy as np
import pytest
from helpers import STOKER, assert_same, photo, run, scene, shared
from PIL import Image, ImageOps

import stoker
from stoker import image

ORIENTATION = 0x0112
LAYOUTS = ["auto", "fast", "indexed"]
SORTS = {
    "full": ("RGB", {"subsampling": 0, "quality": 100}),
    "halved": ("RGB", {"subsampling": 1, "optimize": True}),
    "quartered": ("RGB", {"subsampling": 2, "quality": 30}),
    "restarts": ("RGB", {"restart_marker_blocks": 5}),
    "unconverted": ("RGB", {"keep_rgb": True}),
    "grey": ("L", {}),
    "inks": ("CMYK", {}),
    "progressive": ("RGB", {"progressive": True, "icc_profile": b"icc" * 999, "comment": "mine"}),
    "progressive-inks": ("CMYK", {"progressive": True, "icc_profile": b"icc" * 999}),
}


def saved(picture, kind="JPEG", orientation=1, **options):
    exif, file = Image.Exif(), io.BytesIO()
    exif[ORIENTATION] = orientation
    picture.save(file, kind, exif=exif, **options)
    return file.getvalue()


def upright(file):
    return np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(file))).convert("RGB"))


def flow_of(files):
    return stoker.from_items([{"image": image.from_bytes(file)} for file in files])


def files_in(pack, name="image"):
    """A filter sees images that are still encoded."""
    files = []
    flow = stoker.open(pack).prefetch(threads=0)
    list(flow.filter(lambda sample: files.append(sample[name].tobytes()) is None))
    return files[: len(flow)]


def encodings_of(pack):
    return {field.name: field.encodings for field in stoker.pack_info(pack).fields}


def crops(flow):
    return flow.seed(3).map(image.RandomResizedCrop(40, scale=(0.01, 1)), image.RandomFlip())


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    for index, (name, (mode, options)) in enumerate(SORTS.items()):
        picture = photo(203 + index, 269 - 3 * index, index).convert(mode)
        (folder / f"{name}.jpg").write_bytes(saved(picture, orientation=index % 8 + 1, **options))
    return folder


@pytest.mark.parametrize("name", SORTS)
@pytest.mark.parametrize("layout", ["fast", "indexed"])
def test_crops_of_a_stored_jpeg_equal_pillows(photos, tmp_path, name, layout):
    file = (photos / f"{name}.jpg").read_bytes()
    rows, columns = np.indices(upright(file).shape[:2], np.int32)
    item = {"image": image.from_bytes(file), "mask": np.stack([rows, columns], -1)}
    stoker.pack(stoker.from_items([item]), tmp_path / "a", layout=layout)
    is_fast = layout == "fast" and "inks" not in name and name != "unconverted"
    assert encodings_of(tmp_path / "a")["image"] == [
        "jpeg-coefficients" if is_fast else "indexed-jpeg"
    ]
    expected, rng = upright(file), np.random.default_rng(0)
    for seed in range(30):
        size = tuple(rng.integers(1, 200, 2).tolist())
        (sample,) = stoker.open(tmp_path / "a").seed(seed).map(image.RandomCrop(size))
        places = sample["mask"][..., 0], sample["mask"][..., 1]
        np.testing.assert_array_equal(sample["image"], expected[places])


@pytest.mark.parametrize("layout", LAYOUTS)
def test_only_progressive_files_change_and_they_keep_pixels_and_metadata(photos, tmp_path, layout):
    stoker.pack(photos, tmp_path / "a", layout=layout)
    for path, stored in zip(sorted(photos.iterdir()), files_in(tmp_path / "a"), strict=True):
        assert (stored != path.read_bytes()) == path.name.startswith("progressive")
        np.testing.assert_array_equal(upright(stored), upright(path.read_bytes()))
        with Image.open(path) as original:
            metadata = {k: v for k, v in original.info.items() if not k.startswith("progress")}
        assert Image.open(io.BytesIO(stored)).info == metadata


@pytest.mark.parametrize(
    ("layout", "growth", "border"), [("auto", 1.1, 300), ("indexed", 1.06, 200)]
)
def test_rewrites_are_made_as_far_as_the_whole_pack_can_afford_them(
    tmp_path, layout, growth, border
):
    """Large flat areas cost a progressive file next to nothing."""
    costly = saved(ImageOps.expand(photo(300, 300), border), progressive=True)
    other = saved(photo(400, 400), "BMP")
    files = [costly, other, *[costly] * 40]
    stoker.pack(flow_of(files), tmp_path / "a", layout=layout)
    stored = files_in(tmp_path / "a")
    assert [stored[index] == costly for index in (0, 2)] == [True, False]
    assert costly in stored[3:]
    assert stoker.pack_info(tmp_path / "a").bytes <= growth * sum(map(len, files))


def test_coefficients_that_take_much_more_room_have_to_be_asked_for(tmp_path):
    """Smooth pictures at a low quality have few coefficients, and a JPEG codes their zeros well."""
    file = saved(photo(9, 9).resize((900, 900), Image.BICUBIC), quality=30, optimize=True)
    stoker.pack(flow_of([file]), tmp_path / "auto")
    assert encodings_of(tmp_path / "auto")["image"] == ["indexed-jpeg"]
    stoker.pack(flow_of([file]), tmp_path / "fast", layout="fast")
    assert encodings_of(tmp_path / "fast")["image"] == ["jpeg-coefficients"]
    assert stoker.pack_info(tmp_path / "fast").bytes > 1.1 * len(file)


def test_keep_files_keeps_every_byte_and_indexes_what_it_can(photos, tmp_path):
    run(STOKER, "pack", photos, tmp_path / "a", "--keep-files")
    assert files_in(tmp_path / "a") == [path.read_bytes() for path in sorted(photos.iterdir())]
    assert sorted(encodings_of(tmp_path / "a")["image"]) == [
        "image-file",
        "indexed-jpeg",
        "jpeg-coefficients",
    ]
    assert_same(crops(stoker.open(tmp_path / "a")), crops(stoker.open(photos)))


def unchanged(sample):
    return sample


@pytest.mark.parametrize(("layout", "other"), [("fast", "indexed"), ("indexed", "fast")])
def test_all_that_reads_a_pack_gets_the_same_pixels(photos, tmp_path, layout, other):
    stoker.pack(photos, tmp_path / "a", layout=layout)
    stoker.pack(tmp_path / "a", tmp_path / "again", compress="image", layout=other)
    stoker.unpack(tmp_path / "a", tmp_path / "files")
    pack = stoker.open(tmp_path / "a")
    for flow in (
        pack,
        pack.cache(),
        pack.filter(lambda sample: pickle.loads(pickle.dumps(sample["image"])).shape[2] == 3),
        pack.map(unchanged, processes=1),
        stoker.open(tmp_path / "again"),
        stoker.open(tmp_path / "files"),
    ):
        assert_same(crops(flow), crops(stoker.open(photos)))
    for color in ("grey", "keep"):
        steps = image.Decode(color=color), image.Resize(50)
        assert_same(pack.map(*steps), stoker.open(photos).map(*steps))
    assert stoker.verify(tmp_path / "a") == []


def test_coefficients_can_be_appended_to_an_indexed_pack_and_turn_their_masks(tmp_path):
    mask = saved(Image.fromarray(np.asarray(photo(90, 120))[..., 0]), "PNG")
    files = [saved(photo(90, 120, seed), orientation=6) for seed in range(2)]
    items = [{"image": image.from_bytes(one), "mask": image.mask_from_bytes(mask)} for one in files]
    for item, layout in zip(items, ("indexed", "fast"), strict=True):
        stoker.pack(stoker.from_items([item]), tmp_path / "a", layout=layout, if_exists="append")
    assert encodings_of(tmp_path / "a")["image"] == ["indexed-jpeg", "jpeg-coefficients"]
    assert_same(stoker.open(tmp_path / "a"), stoker.from_items(items))
    assert files_in(tmp_path / "a") == files


@pytest.mark.parametrize("name", ["imagenet-sample/images", "formats/jpeg/jpeg-decoder"])
@pytest.mark.parametrize(("layout", "growth"), [("auto", 1.1), ("fast", 1.35), ("indexed", 1.06)])
def test_real_photos_keep_their_pixels_and_nearly_their_size(tmp_path, name, layout, growth):
    files = [path.read_bytes() for path in sorted(shared(name).rglob("*.[jJ][pP]*[gG]"))[:100]]
    stoker.pack(flow_of(files), tmp_path / "a", layout=layout)
    is_fast = layout == "fast" or (layout == "auto" and "imagenet" in name)
    assert ("jpeg-coefficients" if is_fast else "indexed-jpeg") in encodings_of(tmp_path / "a")[
        "image"
    ]
    assert stoker.pack_info(tmp_path / "a").bytes <= growth * sum(map(len, files))
    assert_same(stoker.open(tmp_path / "a"), flow_of(files))
    assert_same(crops(stoker.open(tmp_path / "a")), crops(flow_of(files)))


@pytest.mark.parametrize("compress", [[], ["image"]])
def test_raw_stores_what_decoding_gives(tmp_path, compress):
    mask = saved(Image.fromarray(np.arange(40 * 60, dtype=np.uint8).reshape(40, 60)), "PNG")
    file = saved(photo(40, 60).convert("L"), orientation=6)
    flow = stoker.from_items(
        [{"image": image.from_bytes(file), "mask": image.mask_from_bytes(mask)}]
    )
    stoker.pack(flow, tmp_path / "a", raw=True, compress=compress)
    assert encodings_of(tmp_path / "a") == {
        "image": ["array", "zstd"] if compress else ["array"],
        "mask": ["array"],
    }
    assert_same(stoker.open(tmp_path / "a"), flow)


def test_max_side_shrinks_only_larger_images_and_keeps_their_form(tmp_path):
    smooth = photo(9, 9).resize((300, 200), Image.BICUBIC)
    files = [
        saved(smooth, orientation=6),
        saved(smooth.convert("L")),
        saved(smooth, "PNG"),
        saved(photo(120, 50)),
    ]
    stoker.pack(flow_of(files), tmp_path / "a", max_side=120)
    stored = [Image.open(io.BytesIO(file)) for file in files_in(tmp_path / "a")]
    assert [(one.format, one.mode, one.size) for one in stored] == [
        ("JPEG", "RGB", (80, 120)),
        ("JPEG", "L", (120, 80)),
        ("PNG", "RGB", (120, 80)),
        ("JPEG", "RGB", (50, 120)),
    ]
    assert files_in(tmp_path / "a")[3] == files[3]
    stoker.pack(flow_of(files), tmp_path / "raw", max_side=120, raw=True)
    samples = zip(stoker.open(tmp_path / "a"), stoker.open(tmp_path / "raw"), strict=True)
    for file, one, (encoded, raw) in zip(files, stored, samples, strict=True):
        expected = np.asarray(Image.fromarray(upright(file)).resize(one.size, Image.BILINEAR), int)
        assert np.abs(raw["image"] - expected).max() <= 1
        assert np.abs(encoded["image"] - expected).mean() < 3


@pytest.mark.parametrize("as_files", [False, True])
def test_masks_boxes_and_points_follow_max_side(tmp_path, as_files):
    item = scene(20) | {"points": np.array([[8, 16], [64, 2]])}
    if as_files:
        item["image"] = image.from_bytes(saved(item["image"], "PNG", orientation=3))
        item["mask"] = image.mask_from_bytes(saved(Image.fromarray(item["mask"]), "PNG"))
    flow = stoker.from_items([item])
    for side in (32, 64):
        stoker.pack(flow, tmp_path / str(side), max_side=side)
        assert_same(stoker.open(tmp_path / str(side)), flow.map(image.Resize(side)))
        assert encodings_of(tmp_path / str(side))["mask"] == ["image-file" if as_files else "array"]


def test_the_command_takes_the_same_words(photos, tmp_path):
    run(STOKER, "pack", photos, tmp_path / "a", "--max-side", 100, "--quality", 50)
    run(STOKER, "pack", photos, tmp_path / "raw", "--max-side", 100, "--raw")
    run(STOKER, "pack", photos, tmp_path / "fast", "--max-side", 100, "--layout", "fast")
    cases = {"a": {"quality": 50}, "raw": {"raw": True}, "fast": {"layout": "fast"}}
    for name, options in cases.items():
        assert not stoker.pack(photos, tmp_path / name, max_side=100, **options).written
    stoker.pack(photos, tmp_path / "b", max_side=100)
    sizes = [stoker.pack_info(tmp_path / name).bytes for name in ("a", "b", "raw")]
    assert sizes[0] < sizes[1] < sizes[2]


def test_the_same_samples_with_other_options_have_to_be_replaced(photos, tmp_path):
    stoker.pack(photos, tmp_path / "a")
    for mode in ("refuse", "append"):
        with pytest.raises(stoker.UsageError, match="were none and are now max_side=9, raw; ask"):
            stoker.pack(photos, tmp_path / "a", max_side=9, raw=True, if_exists=mode)
    assert stoker.pack(photos, tmp_path / "a", raw=True, if_exists="replace").written
    assert encodings_of(tmp_path / "a")["image"] == ["array"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"keep_files": True, "raw": True}, "keep_files cannot be combined with raw"),
        ({"keep_files": True, "max_side": 9}, "keep_files cannot be combined with max_side"),
        ({"max_side": 0}, "max_side must be at least 1, not 0"),
        ({"max_side": 9, "quality": 101}, "quality must be between 1 and 100, not 101"),
        ({"layout": "fast", "raw": True}, "layout is for JPEGs that stay encoded"),
        ({"layout": "quick"}, "layout.*indexed.*quick"),
        ({"quality": 50}, "does nothing without it"),
    ],
)
def test_options_that_make_no_sense_are_refused(photos, tmp_path, options, message):
    with pytest.raises(stoker.UsageError, match=message):
        stoker.pack(photos, tmp_path / "a", **options)
    assert not (tmp_path / "a").exists()


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("layout", ["fast", "indexed"])
def test_dct_scaling_stays_close_and_in_place(tmp_path, orientation, layout):
    """The picture is steep enough that a shift of a few stored pixels would show."""
    file = saved(photo(14, 18).resize((1001, 747), Image.BICUBIC), "JPEG", orientation, quality=95)
    stoker.pack(flow_of([file] * 12), tmp_path / "a", layout=layout)
    steps = image.RandomResizedCrop(64, scale=(0.05, 1)), image.RandomFlip()
    exact = stoker.open(tmp_path / "a").map(*steps)
    scaled = stoker.open(tmp_path / "a").map(image.Decode(dct_scaling=True), *steps)
    assert_same(scaled, flow_of([file] * 12).map(image.Decode(dct_scaling=True), *steps))
    for one, other in zip(exact, scaled.epoch(0), strict=True):
        assert 0 < np.abs(one["image"].astype(int) - other["image"]).mean() < 1.5


def test_the_scale_is_chosen_from_the_crop():
    flow = flow_of([saved(photo(400, 600))])
    steps = image.CenterCrop(127), image.Resize(64)
    assert_same(flow.map(image.Decode(dct_scaling=True), *steps), flow.map(*steps))


def test_the_same_files_are_known_again_under_other_options(tmp_path):
    flow = flow_of([saved(photo(90, 120)), saved(photo(20, 20), "PNG")]).map(lambda sample: sample)
    for number, source in enumerate([flow, flow_of([saved(photo(20, 20), "PNG")]).skip_bad()]):
        stoker.pack(source, tmp_path / str(number))
        for options in ({"max_side": 10}, {"raw": True}, {"keep_files": True}):
            with pytest.raises(stoker.UsageError, match="packed already, but the options"):
                stoker.pack(source, tmp_path / str(number), if_exists="append", **options)


def test_max_side_does_not_guess_which_image_a_box_belongs_to(tmp_path):
    views = image.Views({"a": image.Resize(64), "b": image.Resize(16)})
    flow = stoker.from_items([scene(3)]).map(views)
    with pytest.raises(stoker.UsageError, match="cannot tell which of a sample's images"):
        stoker.pack(flow, tmp_path / "small", max_side=32)
    stoker.pack(flow, tmp_path / "whole", max_side=64)
    assert_same(stoker.open(tmp_path / "whole"), flow.epoch(0))


def test_a_jpeg_is_not_rewritten_if_its_metadata_would_mean_something_else(tmp_path):
    picture = photo(200, 300)
    several = saved(picture, "MPO", progressive=True, save_all=True, append_images=[picture])
    turned, plain = saved(picture, orientation=6), io.BytesIO()
    start = turned.index(b"\xff\xe1")
    exif = turned[start : start + 2 + int.from_bytes(turned[start + 2 : start + 4])]
    picture.save(plain, "JPEG", progressive=True)
    before, table, after = plain.getvalue().rpartition(b"\xff\xc4")
    files = [saved(photo(600, 600))] * 9 + [several, before + exif + table + after]
    stoker.pack(flow_of(files), tmp_path / "pack")
    stored = []
    stoker.open(tmp_path / "pack").filter(lambda one: not stored.append(one["image"].tobytes()))
    assert sorted(stored) == sorted(files)


def test_max_side_moves_boxes_of_another_name_and_refuses_what_it_cannot_tell(tmp_path):
    sample = {"image": photo(40, 40), "bboxes": np.float32([[0, 0, 8, 20]])}
    stoker.pack(stoker.from_items([sample]), tmp_path / "moved", max_side=20)
    assert next(iter(stoker.open(tmp_path / "moved")))["bboxes"].tolist() == [[0, 0, 4, 10]]
    unclear = stoker.from_items([{"image": photo(40, 40), "bbox": np.float32([[0, 0, 8, 20]])}])
    with pytest.raises(stoker.UsageError, match="bbox"):
        stoker.pack(unclear, tmp_path / "refused", max_side=20)
