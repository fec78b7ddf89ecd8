"""Packs and other outputs in a bucket of a real server."""

import subprocess
from collections import Counter

import numpy as np
import pytest
from helpers import STOKER, assert_same, column, numbers, run, write_classes

import stoker


def test_a_pack_is_uploaded_once_and_equals_one_on_a_disk(
    tmp_path, server, proxy, bucket, transport
):
    photos = write_classes(tmp_path / "photos", 6)
    for target in (tmp_path / "pack", f"{bucket}/pack"):
        assert stoker.pack(photos, target, shard_bytes=4000).written
    shards = [one.file for one in stoker.pack_info(tmp_path / "pack").shards]
    assert len(shards) > 2
    transfers = [one for one in proxy.requests() if "shard-" in one.path and one.method != "HEAD"]
    assert Counter(one.method for one in transfers) == {"PUT": len(shards)}
    for name in [*shards, "manifest.json"]:
        assert server.read(f"{bucket}/pack/{name}") == (tmp_path / "pack" / name).read_bytes()

    proxy.clear()
    assert not stoker.pack(photos, f"{bucket}/pack", shard_bytes=4000).written
    assert {one.method for one in proxy.requests()} <= {"GET", "HEAD"}


def test_appending_and_replacing_despite_faults(server, proxy, bucket, monkeypatch):
    monkeypatch.setenv("STOKER_STALL_SECONDS", "0.2")
    proxy.fail(0.1)
    stoker.pack(numbers(3), f"{bucket}/pack")
    stoker.pack(numbers(2), f"{bucket}/pack", if_exists="append")
    assert column(stoker.open(f"{bucket}/pack")) == [0, 1, 2, 0, 1]
    stoker.pack(numbers(4), f"{bucket}/pack", if_exists="replace")
    assert column(stoker.open(f"{bucket}/pack")) == [0, 1, 2, 3]
    assert len(server.keys(f"{bucket}/pack/shard-")) == 1


def test_a_shard_that_is_spooled_on_the_disk_arrives_whole(bucket, transport):
    rows = np.random.default_rng(0).integers(0, 256, (40, 2**20), np.uint8)
    stoker.pack(stoker.from_items({"row": rows}), f"{bucket}/pack")
    assert stoker.verify(f"{bucket}/pack") == []
    assert stoker.pack_info(f"{bucket}/pack").bytes > rows.nbytes


@pytest.mark.slow
def test_of_several_processes_one_packs_and_the_others_wait(tmp_path, proxy, bucket, monkeypatch):
    monkeypatch.setenv("STOKER_LEASE_SECONDS", "3")
    proxy.slow_down(0.01)
    photos = write_classes(tmp_path / "photos", 4)
    ranks = [subprocess.Popen([STOKER, "pack", photos, f"{bucket}/pack"]) for _ in range(3)]
    assert [one.wait() for one in ranks] == [0, 0, 0]
    assert sum(one.method == "PUT" and "shard-" in one.path for one in proxy.requests()) == 1
    assert len(stoker.open(f"{bucket}/pack")) == 12


def test_unpack_and_preview_write_to_a_bucket(tmp_path, server, bucket):
    photos = write_classes(tmp_path / "photos", 4)
    run(STOKER, "pack", photos, tmp_path / "pack")
    for target in (tmp_path / "files", f"{bucket}/files"):
        run(STOKER, "unpack", tmp_path / "pack", target)
    assert {key: server.read(f"{bucket}/{key}") for key in server.keys(f"{bucket}/files")} == {
        str(file.relative_to(tmp_path)): file.read_bytes()
        for file in (tmp_path / "files").rglob("*.*")
    }
    assert_same(stoker.open(f"{bucket}/files"), stoker.open(photos))
    with pytest.raises(stoker.UsageError, match="not an empty folder"):
        stoker.unpack(tmp_path / "pack", f"{bucket}/files")
    run(STOKER, "preview", photos, "-o", f"{bucket}/grid.png")
    assert server.read(f"{bucket}/grid.png")[1:4] == b"PNG"
