"""Compressed fields, and values of every form."""

import numpy as np
import pytest
from helpers import assert_same, write_classes

import stoker


def texts(count=20):
    rng = np.random.default_rng(0)
    return stoker.from_items(
        [{"text": f"line {row} " * 500, "noise": rng.bytes(300), "id": row} for row in range(count)]
    )


def encodings_of(pack):
    return {field.name: field.encodings for field in stoker.pack_info(pack).fields}


def test_only_named_fields_are_compressed_and_only_where_it_helps(tmp_path):
    stoker.pack(texts(), tmp_path / "plain")
    stoker.pack(texts(), tmp_path / "small", compress=["text", "noise", "id"])
    stoker.pack(texts(), tmp_path / "same", compress="noise")
    assert_same(stoker.open(tmp_path / "small"), texts())
    assert encodings_of(tmp_path / "small") == {
        "text": ["string", "zstd"],
        "noise": ["string"],
        "id": ["array"],
    }
    plain, small, same = (stoker.pack_info(tmp_path / name) for name in ("plain", "small", "same"))
    assert small.bytes < plain.bytes / 5
    assert same.checksum == plain.checksum
    assert stoker.verify(tmp_path / "small") == []


def test_compressed_image_files_stay_files(tmp_path):
    photos = write_classes(tmp_path / "photos", 2, size=(150, 150), suffix=".bmp")
    stoker.pack(photos, tmp_path / "a.stk", compress="image")
    assert encodings_of(tmp_path / "a.stk")["image"] == ["image-file", "zstd"]
    flows = [stoker.open(path) for path in (photos, tmp_path / "a.stk")]
    assert_same(*(flow.filter(lambda sample: sample["image"].shape[0] == 150) for flow in flows))


def test_an_unknown_name_is_refused(tmp_path):
    with pytest.raises(stoker.UsageError, match=r"compress: there is no field 'txt'; .*'text'"):
        stoker.pack(texts(), tmp_path / "a.stk", compress=["txt"])


@pytest.mark.parametrize("has_stamp", [False, True])
def test_the_same_samples_with_other_compression_have_to_be_replaced(tmp_path, has_stamp):
    source = stoker.open(write_classes(tmp_path / "photos", 2, size=(64, 64), suffix=".bmp"))
    source = source if has_stamp else source.map(lambda sample: sample)
    pack = tmp_path / "a.stk"
    assert stoker.pack(source, pack).written
    for mode in ("refuse", "append"):
        with pytest.raises(stoker.UsageError, match=r"were \(none\) and are now 'image'; ask"):
            stoker.pack(source, pack, compress="image", if_exists=mode)
    assert stoker.pack(source, pack, compress=["label", "image"], if_exists="replace").written
    assert "zstd" in encodings_of(pack)["image"]
    assert not stoker.pack(source, pack, compress=["image", "label", "image"]).written
    assert_same(stoker.open(pack), source)


@pytest.mark.parametrize("compress", [False, True])
def test_values_of_every_form_come_back(tmp_path, compress):
    items = [
        {
            "ragged": np.zeros((row * 50, 3), np.float32),
            "empty": np.zeros(0, np.int64),
            "text": "é" * row * 100,
            "raw": b"\0\xff" * row * 100,
            "words": ["", "word" * 100 * row, "ü"],
            "blobs": [b"\xff" * length for length in range(row * 10 + 1)],
            "steps": [np.zeros(length, np.int16) for length in range(row * 10 + 2)],
        }
        for row in range(3)
    ]
    stoker.pack(stoker.from_items(items), tmp_path / "a", compress=list(items[0]) * compress)
    np.testing.assert_equal(list(stoker.open(tmp_path / "a")), items)
    assert ("zstd" in encodings_of(tmp_path / "a")["steps"]) == compress
