"""Globs, braces and lists of paths, and what the names of shards tell."""

import glob
import os

import numpy as np
import pyarrow
import pytest
from braceexpand import braceexpand
from database_writers import encoded, example, write_tar, write_tfrecord
from helpers import assert_same, column, photo, write_classes
from pyarrow import parquet

import stoker
from stoker import _core


def write_shards(folder, names):
    """Each holds one sample, whose text is its name."""
    for name in names.split():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        write_tar(folder / name, {"0.txt": name.encode(), "0.cls": b"1"})
    return folder


def shards_in(path, **options):
    return column(stoker.open(path, **options), "text")


@pytest.mark.parametrize(
    "pattern",
    [
        "s-{008..010}.tar",
        "s-{010..8}.tar",
        "{b,a}/{1..2}.tar",
        "{s-0{08,10},a/1}.tar",
        "{x}{,0}.tar",
    ],
)
def test_braces_expand_as_for_the_webdataset_package(tmp_path, pattern):
    write_shards(tmp_path, "s-008.tar s-009.tar s-010.tar {x}.tar {x}0.tar")
    write_shards(tmp_path, "a/1.tar a/2.tar b/1.tar b/2.tar")
    assert shards_in(tmp_path / pattern) == list(braceexpand(pattern))


@pytest.mark.parametrize(
    "pattern", ["*.tar", "?.tar", "[!a]*.tar", "*/a.tar", "**/*.tar", "in/**/a.tar", "in/*/*"]
)
def test_wildcards_match_as_in_python(tmp_path, monkeypatch, pattern):
    write_shards(tmp_path, "a.tar b.tar cc.tar .d.tar in/a.tar in/deep/a.tar .hidden/a.tar")
    monkeypatch.chdir(tmp_path)
    expected = sorted(glob.glob(pattern, recursive=True))
    assert shards_in(pattern) == shards_in(tmp_path / pattern) == expected


def test_matches_come_in_natural_order_on_any_file_system(tmp_path):
    names = [f"s-{number}.tar" for number in range(12)]
    files = _core.file_system_of("memory://")
    for path in write_shards(tmp_path, " ".join(names)).iterdir():
        files.put(f"memory://patterns/in/{path.name}", path.read_bytes())
    os.symlink(tmp_path, tmp_path / "circle")
    assert shards_in(tmp_path / "**/*.tar") == names
    assert shards_in("memory://patterns/*/s-*.tar") == shards_in("memory://patterns/**") == names


def test_a_name_that_exists_is_no_pattern(tmp_path):
    write_shards(tmp_path, "[ab].tar a.tar b.tar {a,b}.tar {1,2}/[x]/a.tar {1,2}/[x]/b.tar")
    assert shards_in(tmp_path / "[ab].tar") == ["[ab].tar"]
    assert shards_in(tmp_path / "{a,b}.tar") == ["{a,b}.tar"]
    assert shards_in(tmp_path / "{1,2}/[x]/*.tar") == ["{1,2}/[x]/a.tar", "{1,2}/[x]/b.tar"]


def test_a_list_keeps_its_order_and_may_hold_patterns(tmp_path):
    write_shards(tmp_path, "s-0.tar s-1.tar s-2.tar train.tar test.tar")
    assert shards_in((tmp_path / "s-2.tar", f"{tmp_path}/s-0.tar")) == ["s-2.tar", "s-0.tar"]
    assert len(stoker.open([tmp_path / "s-2.tar", tmp_path / "s-*.tar"])) == 4
    with pytest.raises(stoker.DataError, match="the splits 'test', 'train'"):
        stoker.open([tmp_path / "train.tar", tmp_path / "test.tar"])
    with pytest.raises(FileNotFoundError, match=r"s-3\.tar"):
        stoker.open([tmp_path / "s-2.tar", tmp_path / "s-3.tar"])
    with pytest.raises(stoker.UsageError, match="an empty list"):
        stoker.open([])


def test_what_is_not_there_is_named(tmp_path):
    write_shards(tmp_path, "s-000.tar s-002.tar")
    with pytest.raises(FileNotFoundError, match=r"s-001\.tar"):
        stoker.open(tmp_path / "s-{000..002}.tar")
    with pytest.raises(FileNotFoundError, match=r"t-\*\.tar: nothing has this name or matches"):
        stoker.open(tmp_path / "t-*.tar")
    for path in (tmp_path, tmp_path / "s-*.tar"):
        with pytest.raises(stoker.DataError, match=r"a shard is missing: 's-001\.tar'"):
            stoker.open(path)
    for pattern in ("s-00[02].tar", "s-{000,002}.tar"):
        assert shards_in(tmp_path / pattern) == ["s-000.tar", "s-002.tar"]
    with pytest.raises(stoker.UsageError, match="more than the limit"):
        stoker.open(tmp_path / "s-{0..99999999999}.tar")


@pytest.mark.parametrize("layout", ["pets-{}-0.tar", "{}/0.tar", "data/{}/0.tar"])
def test_splits_of_a_folder_and_of_a_pattern(tmp_path, layout):
    write_shards(tmp_path, " ".join(map(layout.format, ["train", "valid", "test"])))
    for path in (tmp_path, tmp_path / layout.format("*")):
        with pytest.raises(stoker.DataError, match=r"splits 'test', 'train', 'valid'.*split="):
            stoker.open(path)
        assert shards_in(path, split="validation") == [layout.format("valid")]
        with pytest.raises(stoker.UsageError, match="'extra', only 'test', 'train', 'valid'"):
            stoker.open(path, split="extra")


def test_a_split_that_the_names_do_not_have(tmp_path):
    write_shards(tmp_path, "a.tar b.tar")
    for path in (tmp_path, tmp_path / "*.tar", tmp_path / "a.tar"):
        with pytest.raises(stoker.UsageError, match="no file is named after a split"):
            stoker.open(path, split="train")


def test_shards_get_one_schema_though_the_first_is_empty(tmp_path):
    for shard, records in enumerate([[], [{"ids": 1}], [{"ids": [2, 3]}]]):
        write_tfrecord(tmp_path / f"{shard}.tfrecord", map(example, records))
    assert_same(stoker.open(tmp_path / "*.tfrecord"), [{"ids": [1]}, {"ids": [2, 3]}])


def test_other_formats_are_concatenated(tmp_path):
    for number in range(2):
        parquet.write_table(pyarrow.table({"id": [number]}), tmp_path / f"{number}.parquet")
        np.save(tmp_path / f"{number}.npy", np.full((3, 2), number))
    assert column(stoker.open(tmp_path / "*.parquet")) == [0, 1]
    with pytest.raises(stoker.DataError, match=r'two ways.*format="npy".*format="unlabelled"'):
        stoker.open(tmp_path / "*.npy")
    assert len(stoker.open(tmp_path / "*.npy", format="npy")) == 6
    assert len(stoker.open(tmp_path / "*.npy", format="unlabelled")) == 2
    with pytest.raises(stoker.DataError, match=r"0\.npy: .*not a parquet file"):
        stoker.open(tmp_path / "0.{parquet,npy}")
    np.savez(tmp_path / "0.npz", x=[1])
    with pytest.raises(stoker.DataError, match=r"0\.npy: expected the format 'npz'.*got 'npy'"):
        stoker.open(tmp_path / "0.{npz,npy}")
    write_classes(tmp_path / "a", 1, names=["blue", "red"])
    write_classes(tmp_path / "b", 1, names=["green", "red"])
    flow = stoker.open(tmp_path / "{a,b}")
    names = [flow.classes[label] for label in column(flow, "label")]
    assert names == ["blue", "red", "green", "red"]


def test_images_are_samples_and_only_their_folders_are_splits(tmp_path):
    for seed, name in enumerate(["train/steam_train.png", "train/test_tube.png", "val/0.png"]):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(encoded(photo(4, 4, seed)))
    expected = [{"image": np.asarray(photo(4, 4, seed))} for seed in range(2)]
    assert_same(stoker.open(tmp_path / "train/*.png"), expected)
    assert_same(stoker.open(tmp_path / "*/*.png", split="train"), expected)
    with pytest.raises(stoker.DataError, match="the splits 'train', 'val'"):
        stoker.open(tmp_path / "*/*.png")
    with pytest.raises(stoker.UsageError, match="'masks' does not apply to a list of images"):
        stoker.open(tmp_path / "train/*.png", masks=tmp_path)


def test_a_users_format_can_take_all_files_at_once(tmp_path):
    def read(candidate):
        return stoker.from_items([{"text": os.path.basename(one)} for one in candidate.files])

    stoker.register_format("joined", fits=lambda file: False, read=read, joins_files=True)
    write_shards(tmp_path, "a.tar b.tar")
    assert shards_in(tmp_path / "*.tar", format="joined") == ["a.tar", "b.tar"]


@pytest.mark.parametrize(
    ("names", "splits"),
    [
        ("contest.tar strain-0.tar", ""),
        ("Pets_Train0.tar test/dev.csv extra-01.tar 7.tar", "train test-dev extra other"),
        ("train-0-of-1.parquet unsupervised-0-of-1.parquet", "train unsupervised"),
        ("test_a-0-of-1 test_b-0-of-1 pets-train-0-of-1", "test_a test_b train"),
        ("glue-test_a.tfrecord-0-of-1 glue-test_b.tfrecord-0-of-1", "test_a test_b"),
        ("train/cats-0-of-1 train/dogs-0-of-1", "train train"),
    ],
)
def test_the_splits_of_names(names, splits):
    assert _core.splits_of_names(names.split()) == splits.split()


def test_spellings_of_one_split_are_not_merged():
    assert _core.choose_shards("here", ["dev.tar", "val.tar"], "val") == ["val.tar"]
    with pytest.raises(stoker.UsageError, match="only 'dev', 'val'"):
        _core.choose_shards("here", ["dev.tar", "val.tar"], "validation")


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        ("a-00001-of-00002.tar", "'a-00000-of-00002.tar'"),
        ("a-00001-of-00003 a-00003-of-00003", "'a-00002-of-00003'"),
        ("x/a_0_of_3.tar x/a_2_of_3.tar", "'x/a_1_of_3.tar'"),
        ("a-01.tar.gz a-02.tar.gz a-04.tar.gz", "'a-03.tar.gz'"),
        ("a-0-of-9999999", "'a-12-of-9999999' at least"),
        ("a-0-of-1 a-0-of-2 a-1-of-2", "two versions"),
    ],
)
def test_shards_that_are_missing(names, cause):
    with pytest.raises(stoker.DataError, match=f"here: .*{cause}"):
        _core.choose_shards("here", names.split(), "")


@pytest.mark.parametrize(
    "names",
    [
        "a-1-of-2 a-2-of-2",
        "a-00000-of-00002-3fa9.parquet a-00001-of-00002-77b0.parquet",
        "2019.tar 2021.tar",
        "000000.tar 001000.tar 002000.tar",
        "fold1.tar fold3.tar",
        "part-00000-9c1e-c000.snappy.parquet part-00002-9c1e-c000.snappy.parquet",
        "a-0.tar a-1.tar.gz a-2.tar caf\udce9.tar",
    ],
)
def test_names_that_lack_nothing(names):
    assert _core.choose_shards("here", names.split(), "") == names.split()
