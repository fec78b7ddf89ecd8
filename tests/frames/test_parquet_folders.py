"""Folders of Parquet files: their rows, columns, types and splits, in frames and in `open`."""

import datetime
import json

import datasets
import numpy as np
import pandas
import polars
import pyarrow as arrow
import pyarrow.parquet as parquet
import pytest
from database_writers import encoded, write_tar
from helpers import column, photo, write_classes

import stoker
from stoker import frames

SPARKS_NOTE = b"org.apache.spark.sql.parquet.row.metadata"


def write(path, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    parquet.write_table(arrow.table(columns), path)


def write_numbered(folder, *names):
    for number, name in enumerate(names):
        write(folder / name, id=[number])


def touch(path, text="text"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def read(path):
    return arrow.table(frames.ParquetFiles(path))


def test_no_file_is_passed_over_for_its_name(tmp_path):
    names = ["_k=1/a", "a.json", "b.md/0", "c.png", "site=b.com.py/0.parquet", "site=c.md/LICENSE"]
    write_numbered(tmp_path, *names, "_temporary/0/a.parquet", ".k=1/a.parquet", "_metadata")
    expected = pandas.read_parquet(tmp_path, partitioning=None, ignore_prefixes=[".", "_t", "_m"])
    for name in "README.md", "_SUCCESS", "site=c.md/.0.parquet.crc", "dataset_infos.json":
        touch(tmp_path / name)
    assert read(tmp_path)["id"].to_pylist() == expected["id"].tolist() == list(range(6))
    assert column(stoker.open(tmp_path, fields="id")) == list(range(6))
    touch(tmp_path / "more.csv", "id\n6\n")
    with pytest.raises(stoker.DataError, match=r"more\.csv: "):
        read(tmp_path)


def test_no_column_is_dropped_because_a_file_lacks_it(tmp_path):
    required = arrow.schema([arrow.field("a", "int32", nullable=False)])
    parquet.write_table(arrow.table({"a": [1]}, required), tmp_path / "0")
    write(tmp_path / "1", b=["x"], v=[[1.5]])
    write(tmp_path / "2", b=arrow.array(["y"]).dictionary_encode(), a=[2**40])
    table = read(tmp_path)
    table.validate(full=True)
    assert table.to_pydict() == {
        "a": [1, None, 2**40],
        "b": [None, "x", "y"],
        "v": [None, [1.5], None],
    }
    assert table.schema.field("a").nullable
    total = frames.reduce_blocks(tmp_path, lambda a: {"a": a.sum()}, nulls="skip")
    assert total["a"] == 2**40 + 1
    with pytest.raises(stoker.DataError, match="row 0: column 'b' holds a null"):
        list(stoker.open(tmp_path))


def test_a_column_that_only_the_last_of_many_files_has_is_kept(tmp_path):
    write(tmp_path / "0000", a=[1])
    for number in range(1, 1001):
        (tmp_path / f"{number:04}").hardlink_to(tmp_path / "0000")
    write(tmp_path / "last", a=[0.5], b=[2])
    assert frames.ParquetFiles(tmp_path).schema == arrow.schema({"a": "float64", "b": "int64"})


@pytest.mark.parametrize(
    "values",
    [
        [-3, 2**62, None],
        [0.5, 1e-7, 2.0],
        [datetime.date(2024, 2, 29), None],
        [datetime.datetime(2024, 1, 2, 3, 4, 5, 6)],
        [datetime.datetime(2024, 1, 2, 3, 4, 5, tzinfo=datetime.UTC)],
        ["007", "8"],
        ["1.1", "1.10"],
        ["1e5", "2"],
        ["2024-02-30"],
        ["a/b=c d%", "é"],
        [str(10**30 + 1)],
    ],
    ids=str,
)
def test_partition_values_come_back_as_they_were_written(tmp_path, values):
    table = arrow.table({"id": range(len(values)), "key": values})
    parquet.write_to_dataset(table, tmp_path, ["key"])
    assert read(tmp_path).sort_by("id").equals(table)


def test_samples_have_the_dates_of_folders_as_text(tmp_path):
    write(tmp_path / "day=2024-01-02/rate=1.0E-4/0.parquet", id=[0])
    assert list(stoker.open(tmp_path)) == [{"id": 0, "day": "2024-01-02", "rate": 1e-4}]


def test_sparks_instants_keep_their_zone_and_its_schema_is_not_passed_on(tmp_path):
    moment = datetime.datetime(2020, 1, 2, 3, 4)
    kinds = {"x": "long", "at": "timestamp", "all": {"type": "array", "elementType": "timestamp"}}
    fields = [{"name": name, "type": kind, "metadata": {}} for name, kind in kinds.items()]
    table = arrow.table({"x": [1], "at": [moment], "all": [[moment]]})
    with parquet.ParquetWriter(
        path := tmp_path / "rows",
        table.schema,
        use_deprecated_int96_timestamps=True,
        store_schema=False,
    ) as writer:
        writer.write_table(table)
        writer.add_key_value_metadata({SPARKS_NOTE: json.dumps({"fields": fields})})
    instant = moment.replace(tzinfo=datetime.UTC)
    for source in path, read(path), parquet.read_table(path), parquet.read_table(path).to_reader():
        result = arrow.table(frames.map_blocks(source, lambda x: {"z": x}))
        assert result.to_pylist() == [{"z": 1, "x": 1, "at": instant, "all": [instant]}]
        assert result.schema.field("at").type == arrow.timestamp("us", "UTC")
        assert SPARKS_NOTE not in (result.schema.metadata or {})


def test_instants_in_several_zones_join_but_not_with_local_times(tmp_path):
    for name, zone in {"a": "Asia/Tokyo", "b": "Europe/Paris"}.items():
        write(tmp_path / name, at=arrow.array([7], arrow.timestamp("us", zone)))
    assert read(tmp_path / "a")["at"].type.tz == "Asia/Tokyo"
    assert read(tmp_path)["at"].cast("int64").to_pylist() == [7, 7]
    write(tmp_path / "c", at=arrow.array([7], arrow.timestamp("us")))
    with pytest.raises(stoker.DataError, match=r"/c: column 'at' is timestamp\[us\], but"):
        frames.map_rows(tmp_path, lambda: {"z": 0}).read_all()


@pytest.mark.parametrize(
    ("log", "kind"),
    [
        ("_delta_log/00000000000000000000.json", "a Delta table"),
        ("metadata/00001-5f2c.metadata.json", "an Iceberg table"),
        (".hoodie/hoodie.properties", "a Hudi table"),
        ("_spark_metadata/0", "a Spark stream"),
    ],
)
def test_a_table_with_a_log_is_refused_from_above_and_below(tmp_path, log, kind):
    write_numbered(tmp_path / "table", "data/k=1/old.parquet", "data/k=1/new.parquet")
    touch(tmp_path / "table" / log)
    touch(tmp_path / "table/deletion_vector.bin")
    for folder in ".", "table", "table/data", "table/data/k=1":
        for reader in stoker.open, frames.ParquetFiles:
            with pytest.raises(stoker.DataError, match=f"/table: this is .*{kind}"):
                reader(tmp_path / folder)
    assert column(stoker.open(tmp_path / "table/data/k=1/new.parquet")) == [1]


def test_shards_or_images_beside_parquet_files_make_another_data_set(tmp_path):
    write_numbered(tmp_path / "tars", *(f"{number:05}.parquet" for number in range(9)))
    touch(tmp_path / "tars/00008_stats.json", "{}")
    write_tar(tmp_path / "tars/00008.tar", {"0.png": encoded(photo(6, 8)), "0.cls": b"1"})
    write_numbered(write_classes(tmp_path / "photos", 1), *"abcde")
    for name in "tars", "photos":
        assert not stoker._data.parquet_files.is_parquet(str(tmp_path / name))
    assert column(stoker.open(tmp_path / "tars", format="parquet")) == list(range(9))


def test_a_hub_repository_gives_the_splits_that_datasets_gives(tmp_path, monkeypatch):
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    folder = tmp_path / "repository"
    shards = [f"train-0000{number}-of-00002" for number in range(2)]
    shards += [f"{split}-00000-of-00001-8ab3" for split in ("validation", "test_sft", "extra")]
    write_numbered(folder / "data", *(f"{shard}.parquet" for shard in shards))
    touch(folder / "README.md")
    photo(4, 4).save(folder / "teaser.png")
    with pytest.raises(stoker.DataError, match="splits 'extra', 'test_sft', 'train', 'valid"):
        stoker.open(folder)
    expected = datasets.load_dataset(str(folder), cache_dir=str(tmp_path / "cache"))
    assert len(expected) == 4
    for split, rows in expected.items():
        assert list(stoker.open(folder, split=split)) == list(rows)
    assert column(stoker.open(folder, split="val")) == [2]
    assert read(folder).num_rows == 5


@pytest.mark.parametrize(
    "names",
    [
        ["train/0.parquet", "train/test.parquet", "val/0.parquet"],
        ["en/train2017/a", "en/train2017/k=1/b", "en/val2017/a"],
        ["split=train/a", "split=train/b", "split=valid/a"],
        ["mnist_Train_0.parquet", "mnist_Train_1.parquet", "mnist.dev.parquet"],
        ["c4-train.00001-of-00002", "c4-train.00002-of-00002", "c4-validation.00000-of-00001"],
    ],
    ids=lambda names: names[0],
)
def test_splits_in_names_are_never_merged(tmp_path, names):
    write_numbered(tmp_path, *names)
    with pytest.raises(stoker.DataError, match=r"has the splits .*train.*; choose one"):
        stoker.open(tmp_path, fields="id")
    with pytest.raises(stoker.UsageError, match=r"no split 'test', only .*train"):
        stoker.open(tmp_path, split="test")
    assert column(stoker.open(tmp_path, fields="id", split="train")) == [0, 1]
    assert column(stoker.open(tmp_path, fields="id", split="validation")) == [2]


def test_one_split_needs_no_name_and_other_files_are_not_part_of_it(tmp_path):
    write_numbered(tmp_path, "en/train.parquet", "fr/train.parquet", "fr/unlabelled_01.parquet")
    assert column(stoker.open(tmp_path / "en")) == [0]
    assert column(stoker.open(tmp_path / "en/train.parquet", split="train")) == [0]
    with pytest.raises(stoker.UsageError, match="no split 'test', only 'train'"):
        stoker.open(tmp_path / "en", split="test")
    with pytest.raises(stoker.DataError, match="splits 'train', 'unlabelled'"):
        stoker.open(tmp_path / "fr")
    with pytest.raises(stoker.UsageError, match="'en', 'fr' each have a split 'train'"):
        stoker.open(tmp_path, split="train")


def test_a_split_column_is_never_ignored(tmp_path):
    table = arrow.table({"id": range(4), "Split": ["train", "val", None, "train"], "t": [*"abcd"]})
    parquet.write_table(table, tmp_path / "test.parquet", row_group_size=2)
    categories = polars.from_arrow(table).cast({"Split": polars.Categorical})
    sources = [tmp_path, table, table.to_pandas(), polars.from_arrow(table), categories]
    for source in sources:
        with pytest.raises(stoker.DataError, match="'train', 'val' and rows without one"):
            stoker.open(source, fields="id")
        flow = stoker.open(source, fields=["id", "t"], split="train")
        assert list(flow) == [{"id": 0, "t": "a"}, {"id": 3, "t": "d"}]
    assert column(stoker.open(table.to_reader(1), split="val")) == [1]
    with pytest.raises(stoker.Error, match="has the splits 'train', 'val'"):
        list(stoker.open(table.to_reader(1)))
    with pytest.raises(stoker.Error, match="no split 'test', only"):
        list(stoker.open(table.to_reader(1), split="test"))


def test_other_columns_are_splits_only_by_their_values():
    assert len(stoker.open(arrow.table({"set": ["a", "b"], "split": [0.5, 2.0]}))) == 2
    assert len(stoker.open(arrow.table({"split": [0, 1, 1]}), split="1")) == 2
    with pytest.raises(stoker.DataError, match="column 'Usage': it has the splits"):
        stoker.open(arrow.table({"Usage": ["Training", "PublicTest"]}))
    with pytest.raises(stoker.UsageError, match="no split 'train', nor any other"):
        stoker.open(arrow.table({"id": [1]}), split="train")


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (["a-00000-of-00003", "a-00002-of-00003"], "'a-00001-of-00003' is missing"),
        (["a-00000-of-00003", "a-00001-of-00003"], "'a-00002-of-00003' is missing"),
        (["a-1-of-3", "a-3-of-3"], "'a-2-of-3' is missing"),
        (["x/a-0-of-2", "x/a-1-of-2", "y/a-0-of-2"], "'y/a-1-of-2' is missing"),
        (["a-0-of-99999999999"], "'a-1-of-99999999999' is missing"),
        (["a-0-of-1", "a-0-of-2", "a-1-of-2"], "expected one series of shards"),
    ],
)
def test_a_missing_shard_is_named(tmp_path, names, cause):
    write_numbered(tmp_path, *names)
    for reader in stoker.open, frames.ParquetFiles:
        with pytest.raises(stoker.DataError, match=cause):
            reader(tmp_path)
    assert read([tmp_path / name for name in names]).num_rows == len(names)


def test_only_the_chosen_split_must_be_complete(tmp_path):
    write_numbered(tmp_path, "train-00000-of-00900.parquet", "test-00000-of-00001.parquet")
    assert column(stoker.open(tmp_path, split="test")) == [1]


def test_splits_and_images_are_found_on_a_mounted_file_system(tmp_path):
    write(tmp_path / "rows", image=[{"path": "a.png"}])
    files = stoker.file_system_of(folder := f"memory://{tmp_path.name}")
    files.put(f"{folder}/a.png", encoded(photo(2, 3)))
    for split in "train", "test":
        files.put(f"{folder}/data/{split}.parquet", (tmp_path / "rows").read_bytes())
    flow = stoker.open(f"{folder}/data", split="test")
    assert pixels_of(flow) == [np.asarray(photo(2, 3)).tolist()]


def pixels_of(flow):
    return [np.asarray(sample["image"]).tolist() for sample in flow.map(lambda sample: sample)]


def test_images_may_be_given_by_their_paths_alone(tmp_path, monkeypatch):
    pictures = [photo(5, 6, seed) for seed in range(2)]
    (tmp_path / "set/images").mkdir(parents=True)
    for number, picture in enumerate(pictures):
        picture.save(tmp_path / f"set/images/{number}.png")
    expected = [np.asarray(picture).tolist() for picture in pictures]
    first, second = paths = ["images/0.png", "images/1.png"]
    for cells in [
        paths,
        [{"path": path} for path in paths],
        [{"bytes": None, "path": str(tmp_path / "set" / path)} for path in paths],
        [{"bytes": encoded(pictures[0]), "path": "gone.png"}, {"bytes": None, "path": second}],
    ]:
        write(tmp_path / "set/data/rows.parquet", image=cells)
        assert pixels_of(stoker.open(tmp_path / "set/data")) == expected
        table = arrow.table({"file": cells})
        for source in table, table.to_reader(1):
            flow = stoker.open(source, fields="image=file", root=tmp_path / "set")
            assert pixels_of(flow) == expected
    (sample,) = stoker.open(arrow.table({"file": [{"path": first}]}), root=tmp_path / "set")
    assert sample["file"] == (tmp_path / "set" / first).read_bytes()

    write(tmp_path / "set/rows.parquet", image=[{"path": first}, {"path": "gone.png"}])
    with pytest.raises(FileNotFoundError, match=r"row 1: .*set/gone\.png"):
        pixels_of(stoker.open(tmp_path / "set/rows.parquet"))
    touch(tmp_path / "other" / first)
    monkeypatch.chdir(tmp_path / "other")
    with pytest.raises(stoker.UsageError, match="choose one with root"):
        stoker.open(tmp_path / "set/rows.parquet")
