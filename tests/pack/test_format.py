"""Reads a pack with nothing but docs/pack-format.md and the xxHash and zstd libraries."""

import json
import struct

import numpy as np
import pytest
import zstandard
from helpers import STOKER, run, write_classes
from xxhash import xxh3_64_hexdigest, xxh3_64_intdigest

import stoker


def read_manifest(pack):
    text = (pack / "manifest.json").read_bytes()
    manifest = json.loads(text)
    assert (manifest["format"], manifest["version"]) == ("stoker-pack", 1)
    blanked = text.replace(manifest["checksum"].encode(), b"0" * 16, 1)
    assert xxh3_64_hexdigest(blanked) == manifest["checksum"]
    return manifest


def read_value(part, encoding, details):
    if encoding == 1:
        dtype, rank = details[:2]
        shape = struct.unpack_from(f"<{rank}q", part)
        return np.frombuffer(part[8 * rank :], {2: "u1", 9: "<i8"}[dtype]).reshape(shape)
    if encoding in (4, 5):
        items = []
        while part:
            size, details = struct.unpack_from("<Q4s", part)
            items.append(read_value(part[16 : 16 + size], {4: 2, 5: 1}[encoding], details))
            part = part[16 + (size + 7) // 8 * 8 :]
        return items
    if encoding == 6:
        return read_value(zstandard.decompress(part), details[3], details)
    assert encoding in (2, 3)
    return part


def read_record(record, number, fields):
    table_checksum, part_count, _ = struct.unpack_from("<QII", record)
    offset = 16 + 24 * part_count
    assert xxh3_64_intdigest(record[8:offset], number) == table_checksum
    values = {}
    for entry in struct.iter_unpack("<HH4sQQ", record[16:offset]):
        field, encoding, details, size, checksum = entry
        padded = record[offset : offset + (size + 7) // 8 * 8]
        assert xxh3_64_intdigest(padded) == checksum
        value = read_value(padded[:size], encoding, details)
        values["origin" if field == 0xFFFF else fields[field]["name"]] = value
        offset += len(padded)
    assert offset == len(record)
    return values


def read_pack(pack):
    manifest = read_manifest(pack)
    for shard in manifest["shards"]:
        data, count = (pack / shard["file"]).read_bytes(), shard["records"]
        assert (len(data), xxh3_64_hexdigest(data)) == (shard["bytes"], shard["checksum"])
        assert data[:16] == b"STOKSHRD" + struct.pack("<II", 1, 0)
        assert data[-16:] == struct.pack("<Q", count) + b"STOKSEND"
        offsets = struct.unpack(f"<{count + 1}Q", data[-16 - 8 * (count + 1) : -16])
        for number in range(count):
            record = data[offsets[number] : offsets[number + 1]]
            yield read_record(record, number, manifest["fields"])


def test_image_files_follow_the_specification(tmp_path):
    photos = write_classes(tmp_path / "photos", 10, size=(200, 200))
    run(STOKER, "pack", photos, tmp_path / "a.stk", "--shard-size", 1)
    manifest, records = read_manifest(tmp_path / "a.stk"), list(read_pack(tmp_path / "a.stk"))
    assert len(manifest["shards"]) > 1
    assert len(records) == 30
    for record in records:
        path = photos / record["origin"].decode()
        assert record["image"] == path.read_bytes()
        assert manifest["classes"][record["label"]] == path.parent.name


def test_arrays_follow_the_specification(tmp_path):
    pixels = np.arange(4 * 3 * 5, dtype=np.uint8).reshape(4, 3, 5)
    (tmp_path / "images").write_bytes(struct.pack(">4I", 0x803, 4, 3, 5) + pixels.tobytes())
    run(STOKER, "pack", tmp_path / "images", tmp_path / "a.stk")
    np.testing.assert_array_equal([row["image"] for row in read_pack(tmp_path / "a.stk")], pixels)


@pytest.mark.parametrize("compress", [[], ["zeros", "blobs", "rows"]])
def test_lists_and_compressed_values_follow_the_specification(tmp_path, compress):
    item = {
        "zeros": np.zeros((30, 5), np.int64),
        "blobs": [b"", b"abc" * 99, b"d"],
        "rows": [np.ones(301, np.uint8), np.zeros((0, 2), np.int64), np.arange(3)],
    }
    stoker.pack(stoker.from_items([item]), tmp_path / "a.stk", compress=compress)
    np.testing.assert_equal(list(read_pack(tmp_path / "a.stk")), [item])
    fields = read_manifest(tmp_path / "a.stk")["fields"]
    assert [field["name"] for field in fields if "zstd" in field["encodings"]] == compress


def test_a_record_that_would_inflate_beyond_the_limit_is_refused(tmp_path):
    item = {"raw": bytes(range(256)) * 9}
    stoker.pack(stoker.from_items([item]), tmp_path / "a.stk", compress="raw")
    (shard,) = (tmp_path / "a.stk").glob("shard-*")
    data = bytearray(shard.read_bytes())
    record, entry, part = 16, 32, 56
    (size,) = struct.unpack_from("<Q", data, entry + 8)
    struct.pack_into("<BQ", data, part + 4, 0xE0, 2**32 + 1)  # A frame header with a 64-bit size.
    checksum = xxh3_64_intdigest(bytes(data[part : part + (size + 7) // 8 * 8]))
    struct.pack_into("<Q", data, entry + 16, checksum)
    struct.pack_into("<Q", data, record, xxh3_64_intdigest(bytes(data[record + 8 : part])))
    shard.write_bytes(data)
    with pytest.raises(stoker.DataError, match=r"record 0: .* beyond the limit of 4,294,967,296"):
        list(stoker.open(tmp_path / "a.stk"))
