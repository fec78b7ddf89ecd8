"""The frames API reads a URI with pyarrow's clients, and `open` with Stoker's and its cache."""

import os
import sys
import traceback
from pathlib import Path

import numpy as np
import pyarrow as arrow
import pytest
from helpers import assert_same, column, python_script, run
from pyarrow import parquet

import stoker
from stoker import frames


@pytest.fixture
def table(tmp_path, server, bucket):
    """The URI of a folder with two files, of the ids 0 to 5."""
    rows = arrow.table({"id": range(6), "part": [0, 0, 0, 1, 1, 1]})
    parquet.write_to_dataset(rows, tmp_path / "table", ["part"], basename_template="{i}.parquet")
    return server.upload(tmp_path / "table", f"{bucket}/table")


def ids_of(frame):
    return arrow.table(frame)["id"].to_pylist()


def with_settings(uri, server, proxy, secret=None):
    """A URI as only pyarrow takes it."""
    login, endpoint = f"{server.key}:{secret or server.secret}", proxy.endpoint.split("//")[1]
    options = f"scheme=http&endpoint_override={endpoint}&region={os.environ['AWS_REGION']}"
    return f"s3://{login}@{uri.removeprefix('s3://')}?{options}"


def test_frames_read_a_bucket_with_pyarrow(server, proxy, table, monkeypatch):
    files = frames.ParquetFiles(table)
    assert isinstance(files._filesystem, arrow.fs.S3FileSystem)
    assert ids_of(files) == list(range(6))
    listed = frames.ParquetFiles([f"{table}/part={part}/0.parquet" for part in (1, 0)])
    assert ids_of(listed) == [3, 4, 5, 0, 1, 2]
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "not the server's")
    doubled = frames.map_blocks(with_settings(table, server, proxy), lambda id: {"twice": 2 * id})
    assert doubled.read_all()["twice"].to_pylist() == [0, 2, 4, 6, 8, 10]


def test_the_keys_in_a_uri_of_pyarrows_stay_secret(server, proxy, table, tmp_path):
    uri = with_settings(table, server, proxy)
    for wrong in (
        uri.replace("/table", "/absent"),
        f"{uri}&unknown=1",
        uri.replace("/table", "/a b"),
        with_settings(table, server, proxy, f"{server.secret}0"),
        with_settings(table, server, proxy, f"{server.secret}/0"),
        [tmp_path / "table", uri],
    ):
        with pytest.raises(stoker.Error, match=r"bucket-|s3://") as caught:
            frames.ParquetFiles(wrong)
        assert server.secret not in "".join(traceback.format_exception(caught.value))


def test_a_mount_comes_before_pyarrow(tmp_path, table):
    parquet.write_table(arrow.table({"id": [7]}), tmp_path / "a.parquet")
    stoker.mount(table, files := stoker.memory_file_system())
    try:
        files.put(f"{table}/a.parquet", (tmp_path / "a.parquet").read_bytes())
        assert ids_of(frames.ParquetFiles(table)) == [7]
    finally:
        stoker.mount(table, None)


ON_SPARK = """
    import sys

    from pyspark.sql import SparkSession
    from stoker import frames

    settings = {"spark.ui.enabled": "false"}
    settings["spark.driver.extraJavaOptions"] = "-XX:TieredStopAtLevel=1"
    spark = SparkSession.builder.master("local[1]").config(map=settings).getOrCreate()
    for uri in sys.argv[1:]:
        result = frames.map_blocks(frames.ParquetFiles(uri, spark=spark), lambda id: {"z": 2 * id})
        print(sum(row.z for row in result.collect()))
"""


def signed_url(server, uri):
    bucket, key = uri.removeprefix("s3://").split("/", 1)
    return server.client.generate_presigned_url("get_object", {"Bucket": bucket, "Key": key})


def test_frames_read_a_signed_url(server, table):
    assert ids_of(frames.ParquetFiles(signed_url(server, f"{table}/part=1/0.parquet"))) == [3, 4, 5]


@pytest.mark.slow
def test_sparks_executors_get_the_secrets_of_a_uri(tmp_path, server, proxy, table):
    environment = os.environ | {
        "AWS_SECRET_ACCESS_KEY": "not the server's",
        "SPARK_LOCAL_IP": "127.0.0.1",
        "PYSPARK_PYTHON": sys.executable,
        "PYTHONPATH": os.pathsep.join(sys.path),
    }
    uris = with_settings(table, server, proxy), signed_url(server, f"{table}/part=1/0.parquet")
    result = run(*python_script(tmp_path, ON_SPARK), *uris, env=environment, cwd=tmp_path)
    assert result.stdout.split() == ["30", "24"]


def test_open_takes_a_list_of_files(table):
    assert column(stoker.open([f"{table}/part={n}/0.parquet" for n in (1, 0)])) == [
        3,
        4,
        5,
        0,
        1,
        2,
    ]


def test_open_fetches_each_byte_once_into_its_cache(tmp_path, server, proxy, bucket, transport):
    (folder := tmp_path / "rows").mkdir()
    chance = np.random.default_rng(0)
    for number in range(3):
        blobs = {name: [chance.bytes(10_000) for _ in range(400)] for name in "ab"}
        rows = arrow.table({"id": range(400), "split": ["train"] * 400, **blobs})
        parquet.write_table(rows, folder / f"{number}.parquet", row_group_size=100)
    size = sum(file.stat().st_size for file in folder.iterdir())
    uri, cache = server.upload(folder, f"{bucket}/rows"), stoker.Cache(tmp_path / "cache")
    assert_same(stoker.open(uri, cache=cache), stoker.open(folder))
    assert size <= proxy.bytes_sent() < 1.05 * size
    # Each file takes one more for its start, its footer and two ranges that end early.
    assert len(proxy.requests()) <= 3 + 3 * 4 + size / 2**20
    assert not any(Path(os.environ["STOKER_CACHE_DIR"]).iterdir())
    proxy.clear()
    assert len(stoker.open(uri, cache=cache)) == 1200
    assert [one.path for one in proxy.requests() if ".parquet" in one.path] == []
