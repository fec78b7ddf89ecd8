"""TFRecord files, against TensorBoard's framing and protobuf's parser."""

import gzip
import io
import json
import os
import pickle
import struct
import zlib

import numpy as np
import pytest
from database_writers import (
    Example,
    count_damage_found,
    encoded,
    example,
    to_msgpack,
    write_tfrecord,
)
from helpers import assert_same, column, photo, python_script, run, shared
from PIL import Image
from tensorboard.compat.tensorflow_stub.pywrap_tensorflow import masked_crc32c

import stoker
from stoker import image


def numbered(numbers):
    return [example({"id": number}) for number in numbers]


def parse_file(path):
    contents = path.read_bytes()
    while contents:
        (size,) = struct.unpack_from("<Q", contents)
        yield Example.FromString(contents[12 : 12 + size])
        contents = contents[16 + size :]


@pytest.mark.parametrize("name", ["train", "test/cifar10_test.tfrecord"])
def test_what_tfx_wrote(name):
    path = shared("formats/tfrecord/tfx-cifar10") / name
    expected = []
    for message in parse_file(path if path.is_file() else path / "cifar10_train.tfrecord"):
        features = {entry.key: entry.value for entry in message.features.feature}
        expected.append(
            {
                "image": np.asarray(Image.open(io.BytesIO(features["image"].bytes_list.value[0]))),
                "label": features["label"].int64_list.value[0],
                "id": features["id"].bytes_list.value[0].decode(),
            }
        )
    assert len(expected) > 100
    assert_same(stoker.open(path), expected)


@pytest.mark.parametrize("name", ["example", "sequence_example"])
def test_what_torchdata_wrote(name):
    path = shared(f"formats/tfrecord/torchdata/{name}.tfrecord")
    for sample, message in zip(stoker.open(path), parse_file(path), strict=True):
        features = {entry.key: entry.value for entry in message.features.feature}
        expected = {
            "x_byte": features["x_byte"].bytes_list.value[0].decode(),
            "x_float": np.float32(features["x_float"].float_list.value),
            "x_int": np.int64(features["x_int"].int64_list.value),
        }
        if lists := {
            entry.key: entry.value.feature for entry in message.feature_lists.feature_list
        }:
            texts = [step.bytes_list.value[0].decode() for step in lists["x_byte_seq"]]
            expected |= {
                "x_byte_seq": json.dumps(texts, separators=",:"),
                "x_float_seq": np.float32([step.float_list.value for step in lists["x_float_seq"]]),
                "x_int_seq": np.int64([step.int64_list.value for step in lists["x_int_seq"]]),
            }
        assert_same([sample], [dict(sorted(expected.items()))])


@pytest.mark.parametrize("opener", [open, gzip.open])
def test_the_usual_names_work_with_image_operations(tmp_path, opener):
    mask = np.arange(100 * 90, dtype=np.uint8).reshape(100, 90)
    features = {
        "image/class/label": 7,
        "image/encoded": encoded(photo(100, 90)),
        "image/filename": b"n01/a.png",
        "image/height": 100,
        "image/segmentation/class/encoded": encoded(Image.fromarray(mask)),
    }
    path = write_tfrecord(tmp_path / "data", [example(features)] * 2, opener)
    (batch,) = stoker.open(path).map(image.CenterCrop(50)).batch(2)
    assert list(batch) == ["image", "mask", "label", "image/filename", "image/height"]
    np.testing.assert_array_equal(batch["image"][1], np.asarray(photo(100, 90))[25:75, 20:70])
    np.testing.assert_array_equal(batch["mask"][1], mask[25:75, 20:70])
    np.testing.assert_array_equal(batch["label"], [7, 7], strict=True)
    stoker.unpack(path, tmp_path / "out")
    assert (tmp_path / "out/n01/a.png").read_bytes() == features["image/encoded"]


def test_the_only_image_is_called_image_and_raw_pixels_are_bytes(tmp_path):
    record = example({"image_raw": encoded(photo(4, 4)), "pixels": bytes(9), "name": b"GIF8 one"})
    expected = {"image": np.asarray(photo(4, 4)), "name": "GIF8 one", "pixels": bytes(9)}
    assert_same(stoker.open(write_tfrecord(tmp_path / "a", [record])), [expected])
    raw = write_tfrecord(tmp_path / "b", [example({"image": bytes(9)})])
    assert list(stoker.open(raw)) == [{"image": bytes(9)}]


def test_a_mask_is_not_taken_for_the_image(tmp_path):
    mask = np.eye(3, dtype=np.uint8)
    record = example({"image_raw": bytes(27), "mask": encoded(Image.fromarray(mask))})
    path = write_tfrecord(tmp_path / "data", [record])
    assert_same(stoker.open(path), [{"mask": mask, "image_raw": bytes(27)}])


def test_a_feature_keeps_one_rank_though_only_a_late_record_shows_it(tmp_path):
    usual = {"ids": -1, "xs": 0.5, "names": b"cat", "gone": 3, "weight": 2.0}
    write_tfrecord(tmp_path / "part-0", [example(usual)] * 1500)
    odd = {"ids": [1, 2], "xs": [], "names": [b"a", b"b"], "new": 4, "weight": 1.0}
    write_tfrecord(tmp_path / "part-1", [example(odd), example(usual)])
    samples = list(stoker.open(tmp_path))
    none = np.int64([])
    first = {"gone": [3], "ids": [-1], "names": '["cat"]', "new": none, "weight": np.float32(2)}
    late = {"gone": none, "ids": [1, 2], "names": '["a","b"]', "new": [4], "weight": np.float32(1)}
    expected = [first | {"xs": np.float32([0.5])}, late | {"xs": np.float32([])}]
    assert_same([samples[0], samples[1500]], expected)
    assert stoker.pack(tmp_path, tmp_path / "pack").records == 1502
    assert len(stoker.open(tmp_path)) == 1502


def test_numbers_that_are_not_packed(tmp_path):
    whole = b"\x0a\x01a\x12\x06\x1a\x04\x08\x05\x08\x06"
    fraction = b"\x0a\x01b\x12\x07\x12\x05\x0d" + struct.pack("<f", 1.5)
    entries = b"".join(b"\x0a" + bytes([len(entry)]) + entry for entry in (whole, fraction))
    record = b"\x0a" + bytes([len(entries)]) + entries
    assert Example.FromString(record).features.feature[0].value.int64_list.value == [5, 6]
    path = write_tfrecord(tmp_path / "data", [record])
    assert_same(stoker.open(path), [{"a": [5, 6], "b": np.float32(1.5)}])


def test_sequences(tmp_path):
    records = [
        example({}, {"tokens": [4, 5, 6], "frames": [[1.0, 2.0]]}),
        example({}, {"tokens": [], "frames": [[1.0], [1.0, 2.0]]}),
    ]
    flow = stoker.open(write_tfrecord(tmp_path / "data", records))
    assert_same(flow.take(1), [{"frames": np.float32([[1, 2]]), "tokens": [4, 5, 6]}])
    with pytest.raises(stoker.DataError, match=r"record 1: feature 'frames': .* differ in length"):
        list(flow)


@pytest.mark.parametrize("dumps", [to_msgpack, pickle.dumps])
def test_tensorpack_datapoints(tmp_path, dumps):
    pixels = np.asarray(photo(4, 5))
    path = write_tfrecord(tmp_path / "data", [dumps([pixels, label]) for label in (3, 4)])
    assert_same(stoker.open(path), [{"image": pixels, "label": label} for label in (3, 4)])


def test_shards_are_joined_in_the_order_of_their_numbers(tmp_path):
    for shard in range(12):
        records = numbered([] if shard == 5 else [shard])
        write_tfrecord(tmp_path / f"train-{shard}.tfrecord", records, (open, gzip.open)[shard % 2])
    (tmp_path / "dataset_info.json").write_text("{}")
    assert column(stoker.open(tmp_path)) == [0, 1, 2, 3, 4, 6, 7, 8, 9, 10, 11]
    write_tfrecord(tmp_path / "validation-0.tfrecord", numbered([0]))
    with pytest.raises(stoker.DataError, match="the splits 'train', 'validation'; choose"):
        stoker.open(tmp_path)
    assert len(stoker.open(tmp_path, split="train")) == 11


def test_the_splits_that_tfx_wrote():
    folder = shared("formats/tfrecord/tfx-cifar10")
    with pytest.raises(stoker.DataError, match="the splits 'test', 'train'"):
        stoker.open(folder)
    assert_same(stoker.open(folder, split="test"), stoker.open(folder / "test"))


@pytest.mark.parametrize("size", [0x8B1F, 0x088B1F, 0x9C78])
def test_a_length_that_starts_as_gzip_or_zlib_does(tmp_path, size):
    records = (example({"blob": b"\xff" * count}) for count in range(size - 40, size))
    record = next(record for record in records if len(record) == size)
    write_tfrecord(tmp_path / "a.tfrecord", [example({"blob": b"\xff"})])
    path = write_tfrecord(tmp_path / "b.tfrecord", [record])
    blob = Example.FromString(record).features.feature[0].value.bytes_list.value[0]
    assert list(stoker.open(path)) == [{"blob": blob}]
    assert list(stoker.open(tmp_path)) == [{"blob": b"\xff"}, {"blob": blob}]


@pytest.mark.parametrize(("level", "window"), [(0, 15), (1, 15), (6, 15), (9, 9)])
def test_zlib_files(tmp_path, level, window):
    for shard, numbers in enumerate([range(500), [], [500]]):
        path = write_tfrecord(tmp_path / f"part-{shard}", numbered(numbers))
        path.write_bytes(zlib.compress(path.read_bytes(), level, window))
    assert column(stoker.open(tmp_path)) == list(range(501))
    os.truncate(path, path.stat().st_size - 2)
    with pytest.raises(stoker.DataError, match="part-2: damaged zlib: the file is truncated"):
        stoker.open(tmp_path)


def test_a_damaged_shard_is_noticed_by_its_extension(tmp_path):
    write_tfrecord(tmp_path / "cats.tfrecord", numbered([0]))
    (tmp_path / "cats.tfrecord.index").write_text("0 30")
    assert len(stoker.open(tmp_path)) == 1
    (tmp_path / "dogs.tfrecord").write_text("<html>Not found</html>")
    with pytest.raises(stoker.DataError, match=r"dogs\.tfrecord, record 0: damaged"):
        stoker.open(tmp_path)


def test_sources_share_one_budget_of_descriptors(tmp_path):
    (tmp_path / "data").mkdir()
    for shard in range(60):
        write_tfrecord(tmp_path / f"data/{shard}", numbered([shard]))
    script = f"""
        import os, resource, stoker
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
        count = lambda: len(os.listdir("/proc/self/fd"))
        before = count()
        flows = [stoker.open({str(tmp_path / "data")!r}) for _ in range(6)]
        assert count() == before + 64
        assert [one["id"] for one in stoker.concatenate(flows)] == list(range(60)) * 6
        flows.clear()
        again = stoker.open({str(tmp_path / "data")!r})
        assert count() == before + 60
    """
    run(*python_script(tmp_path, script))


@pytest.mark.parametrize("opener", [open, gzip.open])
def test_more_shards_than_descriptors(tmp_path, opener):
    (tmp_path / "data").mkdir()
    for shard in range(300):
        write_tfrecord(tmp_path / f"data/{shard}", numbered([shard]), opener)
    script = f"""
        import resource, stoker
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
        assert [one["id"] for one in stoker.open({str(tmp_path / "data")!r})] == list(range(300))
    """
    run(*python_script(tmp_path, script))
    assert len(os.listdir(tmp_path / "data")) == 300


def test_a_shard_that_is_missing_or_damaged_is_noticed(tmp_path):
    for shard in range(2):
        write_tfrecord(tmp_path / f"a-0000{shard}-of-00003", numbered([shard]))
    with pytest.raises(stoker.DataError, match="a shard is missing: 'a-00002-of-00003'"):
        stoker.open(tmp_path)
    (tmp_path / "a-00002-of-00003").write_text("<html>Not found</html>")
    with pytest.raises(stoker.DataError, match="a-00002-of-00003, record 0: damaged"):
        stoker.open(tmp_path)


def test_every_changed_byte_is_found(tmp_path):
    path = write_tfrecord(tmp_path / "data", [example({"id": 1, "name": b"abc"})] * 3)
    offsets = range(12, path.stat().st_size)
    assert count_damage_found(path, path, offsets) == len(offsets)


@pytest.mark.parametrize("number", [0, 2])
def test_a_damaged_record_can_be_skipped_and_adds_no_field(tmp_path, number):
    path = write_tfrecord(tmp_path / "data", numbered(range(4)))
    entry = b"id\x12\x05\x1a\x03\x0a\x01" + bytes([number])
    path.write_bytes(path.read_bytes().replace(entry, entry.upper()))
    with pytest.warns(stoker.StokerWarning, match=f"data, record {number}: .*checksum"):
        samples = list(stoker.open(path).skip_bad())
    assert samples == [{"id": other} for other in range(4) if other != number]


def test_files_that_are_refused(tmp_path):
    def refusal(records=(), cut=0, tail=b"", opener=open):
        path = write_tfrecord(tmp_path / "data", records, opener)
        path.write_bytes(path.read_bytes()[: -cut or None] + tail)
        with pytest.raises(stoker.DataError) as caught:
            stoker.open(path)
        return str(caught.value).removeprefix(str(path))

    length = struct.pack("<Q", 2**40)
    assert "beyond the limit" in refusal(tail=length + struct.pack("<I", masked_crc32c(length)))
    assert refusal(numbered(range(3)), cut=1).startswith(", record 2: the file was cut short")
    assert "truncated" in refusal(numbered(range(300)), cut=9, opener=gzip.open)
    assert refusal([b"\x09" + bytes(8)]) == ", record 0: this is not a tf.Example"
    assert "record 1: the feature 'id' has another type" in refusal(numbered([1, 1.5]))
    assert "4096 features" in refusal([example({str(number): 1 for number in range(5000)})])


def test_the_boxes_of_the_object_detection_api_are_not_left_behind(tmp_path):
    edges = {"xmin": [0.125], "ymin": [0.25], "xmax": [0.5], "ymax": [0.75]}
    features = {f"image/object/bbox/{name}": value for name, value in edges.items()}
    record = example(features | {"image/encoded": encoded(photo(8, 16))})
    flow = stoker.open(write_tfrecord(tmp_path / "data", [record]))
    with pytest.raises(stoker.UsageError, match=r"'image/object/bbox/.*would not move"):
        list(flow.map(image.RandomFlip(1)))

    def in_pixels(sample):
        shares = np.reshape([sample[name] for name in features], (4, -1)).T
        return {"image": sample["image"], "boxes": shares * [16, 8, 16, 8]}

    assert column(flow.map(in_pixels, image.RandomFlip(1)), "boxes") == [[8, 2, 14, 6]]
