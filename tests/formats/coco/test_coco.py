"""COCO JSON, against pycocotools."""

import gzip
import json
import tarfile

import numpy as np
import pytest
from helpers import STOKER, assert_same, column, photo, run, shared
from PIL import Image, ImageOps
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO

import stoker
from stoker import image

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools")

HEIGHT, WIDTH = 37, 53


def annotation(**members):
    return {"image_id": 7, "category_id": 3, "bbox": [1, 2, 10.5, 20], "area": 9.5} | members


def write_coco(folder, annotations, images="val2017", name="annotations/instances_val2017.json"):
    """The second image has no annotations."""
    for path in (folder / images, (folder / name).parent):
        path.mkdir(parents=True, exist_ok=True)
    entries = []
    for number in (7, 4):
        photo(HEIGHT, WIDTH, number).save(folder / images / f"{number}.jpg")
        entries.append(
            {"id": number, "file_name": f"{number}.jpg", "height": HEIGHT, "width": WIDTH}
        )
    contents = {
        "info": {"note": 'a "quoted" ] and a \\'},
        "annotations": [{"id": at, "iscrowd": 0} | one for at, one in enumerate(annotations)],
        "images": entries,
        "categories": [{"id": 3, "name": "café"}, {"id": 1, "name": "person"}],
    }
    (folder / name).write_text(json.dumps(contents, indent=1))
    return folder / name


def assert_as_pycocotools(path):
    coco = COCO(path)
    for entry, sample in zip(coco.dataset["images"], stoker.open(path), strict=True):
        objects = coco.imgToAnns[entry["id"]]
        size = (entry["height"], entry["width"])
        boxes = np.reshape([one["bbox"] for one in objects], (-1, 4))
        expected = {
            "boxes": np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]]).astype("f4"),
            "labels": np.array([one["category_id"] for one in objects], "i8"),
            "area": np.array([one["area"] for one in objects], "f4"),
            "iscrowd": np.array([one["iscrowd"] for one in objects], "i8"),
            "masks": np.array([coco.annToMask(one) for one in objects], "u1").reshape(-1, *size),
        }
        if "keypoints" in path.name:
            points = np.array([one["keypoints"] for one in objects], "f4")
            expected["keypoints"] = points.reshape(-1, 17, 3)
            assert sample.pop("keypoints.mirror")[[0, 1, 2, 15, 16]].tolist() == [0, 2, 1, 16, 15]
        assert list(sample) == ["image", *expected, "image_id"]
        assert (sample["image_id"], sample["image"].shape) == (entry["id"], (*size, 3))
        assert_same([{name: sample[name] for name in expected}], [expected])


def test_polygons_of_every_sort(tmp_path):
    rng = np.random.default_rng(0)

    def polygon():
        return rng.uniform(-15, 70, 2 * rng.integers(3, 9)).round(rng.integers(0, 3)).tolist()

    shapes = [[polygon() for _ in range(rng.integers(1, 4))] for _ in range(1500)]
    shapes += [[[0, 0, WIDTH, 0, WIDTH, HEIGHT, 0, HEIGHT]], [[5, 5, 5, 5, 9, 9, 5, 9, 5, 5]]]
    assert_as_pycocotools(write_coco(tmp_path, [annotation(segmentation=one) for one in shapes]))


def test_both_forms_of_runs(tmp_path):
    rng, objects = np.random.default_rng(0), []
    for share in (0, 0.002, 0.1, 0.5, 0.99, 1):
        mask = np.asfortranarray(rng.random((HEIGHT, WIDTH)) < share, np.uint8)
        changes = np.flatnonzero(np.diff(mask.ravel("F"), prepend=0))
        runs = np.diff([0, *changes, mask.size]).tolist()
        for counts in (runs, coco_mask.encode(mask)["counts"].decode()):
            segmentation = {"size": [HEIGHT, WIDTH], "counts": counts}
            objects.append(annotation(segmentation=segmentation, iscrowd=1))
    assert_as_pycocotools(write_coco(tmp_path, objects))


def test_real_annotations(tmp_path):
    with tarfile.open(shared("coco-tiny.tar.gz")) as archive:
        archive.extractall(tmp_path, filter="data")
    paths = list((tmp_path / "coco-tiny/annotations").iterdir())
    assert len(paths) == 4
    for path in paths:
        assert_as_pycocotools(path)


def test_objects_follow_their_image_through_a_pack(tmp_path):
    left = annotation(segmentation=[[1, 2, 11, 2, 11, 22, 1, 22]], keypoints=[3, 4, 2])
    right = annotation(bbox=[24, 15, 4, 4], segmentation=[[24, 15, 28, 15, 28, 19, 24, 19]])
    path = write_coco(tmp_path, [left, right | {"category_id": 1}])
    run(STOKER, "pack", path, tmp_path / "a.stk", "--compress", "masks")
    flow = stoker.open(tmp_path / "a.stk")
    assert flow.classes == ["unused 0", "person", "unused 2", "café"]
    assert_same(flow, stoker.open(path))
    cropped, empty = flow.map(image.CenterCrop(11))
    assert (cropped["boxes"].tolist(), cropped["labels"].tolist()) == ([[3, 2, 7, 6]], [1])
    assert cropped["masks"].sum() == cropped["masks"][0, 2:6, 3:7].sum() == 16
    assert (empty["masks"].shape, empty["keypoints"].shape) == ((0, 11, 11), (0, 1, 3))


def test_fields_are_picked_and_choosing_reads_no_image(tmp_path):
    path = write_coco(tmp_path, [annotation(segmentation=[[1, 2, 11, 2, 11, 22]])])
    assert list(next(iter(stoker.open(path, fields=["boxes", "image"])))) == ["boxes", "image"]
    with pytest.raises(stoker.UsageError, match="no field 'keypoints'"):
        stoker.open(path, fields="keypoints")
    (tmp_path / "val2017/4.jpg").unlink()
    assert len(stoker.open(path).balance(field="image_id")) == 2
    with pytest.raises(OSError, match=r"image 4, 4\.jpg"):
        list(stoker.open(path))


@pytest.mark.parametrize(
    ("images", "name"),
    [
        ("images/val2017", "annotations/instances_val2017.json"),
        ("images", "annotations/instances_default.json"),
        ("train", "train/_annotations.coco.json"),
        ("data", "labels.json"),
        ("test", "test.json"),
        (".", "no extension"),
    ],
)
def test_images_are_found_in_the_usual_layouts(tmp_path, images, name):
    path = write_coco(tmp_path, [annotation()], images, name)
    assert column(stoker.open(path), "labels") == [3]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_encodings_and_gzip(tmp_path, encoding):
    path = write_coco(tmp_path, [annotation()])
    text = json.dumps(json.loads(path.read_text()), indent=1, ensure_ascii=False)
    other = path.with_suffix(".json.gz")
    other.write_bytes(gzip.compress(text.encode(encoding)))
    if encoding == "cp1252":
        line = text[: text.index("é")].count("\n") + 1
        with pytest.raises(stoker.DataError, match=rf"json\.gz: .*line {line}: .*encoding="):
            stoker.open(other)
    flow = stoker.open(other, encoding=encoding if encoding == "cp1252" else None)
    assert flow.classes[3] == "café"
    assert_same(flow, stoker.open(path))


def test_images_that_have_only_an_address(tmp_path):
    path = write_coco(tmp_path, [annotation()], name="lvis_v1_val.json")
    address = '"coco_url": "http://images.example/val2017/'
    path.write_text(path.read_text().replace('"file_name": "', address))
    assert column(stoker.open(path), "image_id") == [7, 4]


def test_images_elsewhere_and_the_top_folder(tmp_path):
    path = write_coco(tmp_path, [], "far away")
    with pytest.raises(stoker.DataError, match=r"'7\.jpg'.*the option 'root'"):
        stoker.open(path)
    assert column(stoker.open(path, root=tmp_path / "far away"), "image_id") == [7, 4]
    with pytest.raises(stoker.DataError, match=r"open one of the files.*instances_val2017"):
        stoker.open(tmp_path)


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"image_id": 8}, "image_id 8, but no image"),
        ({"category_id": 2}, "no category has the id 2"),
        ({"bbox": [1, 2, -3, 4]}, r"x, y, width and height, got \[1,2,-3,4\]"),
        ({"bbox": "wide"}, r"image 7, 7\.jpg: the annotation at byte \d+: invalid JSON"),
        ({"segmentation": [[1, 2, 3]]}, "pairs .* got 3 numbers"),
        ({"segmentation": [[1, 2, 3, 4, 1e15, 0]]}, "far outside"),
        ({"segmentation": {"size": [5, 5], "counts": [25]}}, r"size \[37, 53\], got \[5, 5\]"),
        ({"segmentation": {"size": [HEIGHT, WIDTH], "counts": [9, 9999]}}, "do not fit"),
        ({"segmentation": {"size": [HEIGHT, WIDTH], "counts": "o" * 40}}, "damaged"),
        ({"keypoints": [1, 2, 2, 5]}, "triples .* got 4 numbers"),
        ({"caption": "a cat"}, "captions are not supported"),
        ({"extra": json.loads("[" * 99 + "]" * 99)}, r"annotations\[0\].*more than 64 deep"),
    ],
)
def test_a_wrong_annotation_is_named(tmp_path, members, message):
    with pytest.raises(stoker.DataError, match=message):
        list(stoker.open(write_coco(tmp_path, [annotation(**members)])))


def test_a_file_cut_anywhere_and_other_json(tmp_path):
    path = write_coco(tmp_path, [annotation()])
    text = path.read_text()
    for cut in [*(text[:size] for size in range(len(text))), "[1, 2]", '{"a": 1}', text + text]:
        path.write_text(cut)
        with pytest.raises(stoker.DataError, match=r"instances_val2017\.json"):
            stoker.open(path)


def test_annotations_that_do_not_fit_the_image(tmp_path):
    path = write_coco(tmp_path, [annotation(segmentation=[[0, 0, 9, 0, 9, 9]]), annotation()])
    flow = stoker.open(path)
    assert "masks" not in next(iter(flow)), "one of them would be empty"
    masks = next(iter(stoker.open(path, fields="masks")))["masks"]
    assert masks.any(axis=(1, 2)).tolist() == [True, False]
    assert flow.select("boxes", "labels").classes == flow.classes != []
    photo(20, 30).save(tmp_path / "val2017/4.jpg")
    with pytest.raises(stoker.DataError, match="30 x 20 pixels, but annotated as 53 x 37"):
        list(flow)


def rewrite(path, **members):
    path.write_text(json.dumps(json.loads(path.read_text()) | members))
    return path


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
@pytest.mark.parametrize("orientation", [2, 3, 6])
def test_annotations_fit_a_photo_with_an_orientation(tmp_path, kind, orientation):
    path = write_coco(tmp_path, [annotation(segmentation=[[0, 0, 9, 0, 9, 9]])])
    file, exif = tmp_path / "val2017/7.jpg", Image.Exif()
    exif[0x112] = orientation
    photo(HEIGHT, WIDTH).save(file, kind, exif=exif)
    stoker.pack(path, tmp_path / "a.stk")
    flow = stoker.open(path)
    for variant in (flow, flow.map(image.Decode(orient=False)), stoker.open(tmp_path / "a.stk")):
        np.testing.assert_array_equal(next(iter(variant))["image"], Image.open(file))
    if orientation == 6:  # Only the upright photo has the annotated size.
        photo(WIDTH, HEIGHT).save(file, kind, exif=exif)
        upright = ImageOps.exif_transpose(Image.open(file))
        np.testing.assert_array_equal(next(iter(flow))["image"], upright)


def test_numbers_as_strings_and_nan(tmp_path):
    plain = annotation(segmentation=[[1, 2, 11, 2, 11, 22]], keypoints=[3, 4.5, 2], area=210)
    spelled = json.loads(json.dumps(plain), parse_int=str, parse_float=str)
    spelled |= {"area": float("nan"), "score": -float("inf"), "iscrowd": "0", "note": 'a "NaN'}
    path = write_coco(tmp_path / "a", [spelled])
    contents = json.loads(path.read_text(), parse_int=str)
    images = [one | {"id": int(one["id"]), "tilt": float("nan")} for one in contents["images"]]
    rewrite(path, images=images, categories=[{"id": "3", "name": "NaN", "share": float("nan")}])
    assert stoker.open(path).classes[3] == "NaN"
    assert_same(stoker.open(path), stoker.open(write_coco(tmp_path / "b", [plain])))
    with pytest.raises(stoker.DataError, match="the annotation at byte"):
        list(stoker.open(write_coco(tmp_path, [annotation(bbox=[1, 2, float("nan"), 4])])))


def test_masks_of_the_same_names_are_not_taken_for_the_photos(tmp_path):
    path = write_coco(tmp_path, [annotation()], "images", "annotations/train.json")
    expected = list(stoker.open(path))
    (tmp_path / "train").mkdir()
    Image.new("L", (WIDTH, HEIGHT)).save(tmp_path / "annotations/7.jpg", "PNG")
    assert_same(stoker.open(path), expected)
    Image.new("RGB", (WIDTH, HEIGHT)).save(tmp_path / "train/7.jpg")
    with pytest.raises(stoker.DataError, match=r"any of .*train', .*images'.*'root'"):
        stoker.open(path)
    assert_same(stoker.open(path, root=tmp_path / "images"), expected)


def test_categories_are_matched_by_name(tmp_path):
    first = stoker.open(write_coco(tmp_path / "a", [annotation(), annotation(category_id=1)]))
    path = write_coco(tmp_path / "b", [annotation(category_id=1), annotation(category_id=6)])
    names = [{"id": 1, "name": "dog"}, {"id": 6, "name": "person"}]
    second = stoker.open(rewrite(path, categories=names))
    both = stoker.concatenate([first, second])
    assert both.classes == [*first.classes, "dog"]
    named = [both.classes[label] for label in column(both, "labels")]
    assert named == ["café", "person", "dog", "person"]
    assert column(second.with_classes(["person", "dog"]), "labels") == [1, 0]


def flipped_with_names(folder, names):
    categories = [{"id": 3, "name": "fish", "keypoints": names}]
    path = write_coco(folder, [annotation(keypoints=[10, 5, 2, 12, 3, 1])])
    return list(stoker.open(rewrite(path, categories=categories)).map(image.RandomFlip(1)))


def test_keypoints_whose_names_have_no_sides_keep_their_order(tmp_path):
    sample, _ = flipped_with_names(tmp_path, ["head", "tail"])
    assert sample["keypoints"].tolist() == [[[43, 5, 2], [41, 3, 1]]]


@pytest.mark.parametrize("names", [[], ["1", "2"], [1, 2], ["left_fin", "finRight"]])
def test_keypoints_whose_sides_are_unknown_are_not_flipped(tmp_path, names):
    with pytest.raises(stoker.UsageError, match=r"keypoints\.mirror"):
        flipped_with_names(tmp_path, names)


def test_a_flip_swaps_keypoints_by_their_categorys_names(tmp_path):
    points = [10, 5, 2, 12, 3, 2, 8, 4, 1]
    objects = [annotation(keypoints=points), annotation(keypoints=points, category_id=1)]
    categories = [
        {"id": 3, "name": "cat", "keypoints": ["tail", "L_Ear", "R_Ear"]},
        {"id": 1, "name": "car", "keypoints": ["lampRight", "lampLeft", "roof"]},
    ]
    path = rewrite(write_coco(tmp_path, objects), categories=categories)
    stoker.pack(path, tmp_path / "a.stk")
    for flow in (stoker.open(path, fields=["image", "keypoints"]), stoker.open(tmp_path / "a.stk")):
        sample, _ = flow.map(image.RandomFlip(1))
        assert sample["keypoints"].tolist() == [
            [[43, 5, 2], [45, 4, 1], [41, 3, 2]],
            [[41, 3, 2], [43, 5, 2], [45, 4, 1]],
        ]
