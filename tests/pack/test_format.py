"""Reads a pack with nothing but docs/pack-format.md and the xxHash library."""

import json
import struct

import numpy as np
from helpers import STOKER, run, write_classes
from xxhash import xxh3_64_hexdigest, xxh3_64_intdigest


def read_manifest(pack):
    text = (pack / "manifest.json").read_bytes()
    manifest = json.loads(text)
    assert (manifest["format"], manifest["version"]) == ("stoker-pack", 1)
    blanked = text.replace(manifest["checksum"].encode(), b"0" * 16, 1)
    assert xxh3_64_hexdigest(blanked) == manifest["checksum"]
    return manifest


def read_record(record, number, fields):
    table_checksum, part_count, _ = struct.unpack_from("<QII", record)
    offset = 16 + 24 * part_count
    assert xxh3_64_intdigest(record[8:offset], number) == table_checksum
    values = {}
    for entry in struct.iter_unpack("<HH4BQQ", record[16:offset]):
        field, encoding, dtype, rank, _, _, size, checksum = entry
        padded = record[offset : offset + (size + 7) // 8 * 8]
        assert xxh3_64_intdigest(padded) == checksum
        value = padded[:size]
        if encoding == 1:
            shape = struct.unpack_from(f"<{rank}q", value)
            value = np.frombuffer(value[8 * rank :], {2: "u1", 9: "<i8"}[dtype]).reshape(shape)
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
