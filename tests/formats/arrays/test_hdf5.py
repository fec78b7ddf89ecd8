"""HDF5 files, against h5py's own reading."""

import sys

import h5py
import numpy as np
import pytest
from database_writers import encoded, write_tar
from helpers import assert_same, column, photo, python_script, run

import stoker


@pytest.fixture
def path(tmp_path):
    return tmp_path / "data"


def write(path, datasets, **options):
    with h5py.File(path, "w", **options) as file:
        for name, values in datasets.items():
            file[name] = values
    return path


def test_rows_are_those_that_h5py_reads(path):
    rng = np.random.default_rng(0)
    with h5py.File(path, "w", userblock_size=512) as file:
        file.create_dataset("image", data=rng.integers(0, 256, (5, 4, 6, 3), "u1"), compression=4)
        file["label"] = np.arange(5, dtype=">i2")
        file["group/x"] = rng.normal(size=(5, 2)).astype(">f4")
        file["flag"] = np.arange(5) > 2
        file["link"] = h5py.SoftLink("/flag")
        file["version"] = 3
        file.create_dataset("ragged", (5,), h5py.vlen_dtype("i4"))[:] = [*map(np.arange, range(5))]
        names = ["flag", "group/x", "image", "label", "link", "ragged"]
        expected = [{name: file[name][row] for name in names} for row in range(5)]
    flow = stoker.open(path)
    for sample, row in zip(flow, expected, strict=True):
        assert list(sample) == names
        for name in names:
            np.testing.assert_array_equal(sample[name], row[name])
    batch = next(iter(flow.select("label", "group/x").batch(5)))
    assert (batch["label"].dtype, batch["group/x"].dtype) == (np.int64, np.float32)
    assert sorted(column(flow.shuffle(), "label")) == list(range(5))
    assert stoker.pack(path, path.with_name("pack")).records == 5
    assert_same(stoker.open(path.with_name("pack")), flow.epoch(0))


def test_strings_records_and_image_files(path):
    picture = photo(5, 6)
    with h5py.File(path, "w") as file:
        file["text"], file["code"] = ["café"], np.array([b"ab"])
        file["words"] = [["a", "é"]]
        file["row"] = np.array([(1, [2, 3], b"x")], [("a", "i1"), ("b", "f4", 2), ("c", "S1")])
        files = file.create_dataset("image", (1,), h5py.vlen_dtype("u1"))
        files[0] = np.frombuffer(encoded(picture), "u1")
    (sample,) = stoker.open(path)
    np.testing.assert_array_equal(sample.pop("image"), np.asarray(picture))
    assert sample.pop("row.b").tolist() == [2, 3]
    assert sample == {"text": "café", "code": b"ab", "words": ["a", "é"], "row.a": 1, "row.c": b"x"}


def test_fields_choose_and_rename_datasets_of_one_length(path):
    write(path, {"a/x": [1, 2, 3], "y": [4, 5, 6], "mean": [0.5], "valid": [True] * 3})
    with pytest.raises(stoker.DataError, match=r"mean \[1\].*fields=\['a/x', 'valid', 'y'\]"):
        stoker.open(path)
    assert next(iter(stoker.open(path, fields=["y", "label=/a/x"]))) == {"y": 4, "label": 1}
    with pytest.raises(stoker.UsageError, match=r"no dataset 'z', only \['a/x'"):
        stoker.open(path, fields="z")
    with pytest.raises(stoker.UsageError, match="'y' is named twice"):
        stoker.open(path, fields=["y", "y=mean"])


@pytest.mark.parametrize("pattern", ["{}/x", "x_{}", "{}_x"])
def test_splits_in_names_are_not_taken_for_fields(path, pattern):
    write(path, {pattern.format("train"): [1, 2], pattern.format("test"): [3, 4], "classes": [0]})
    with pytest.raises(stoker.DataError, match="has the splits 'test', 'train'"):
        stoker.open(path)
    assert list(stoker.open(path, split="test")) == [{"x": 3}, {"x": 4}]
    assert column(stoker.open(path, split="train", fields="id=x")) == [1, 2]
    assert column(stoker.open(path, fields="id=" + pattern.format("test"))) == [3, 4]


def test_a_dataset_may_give_each_rows_split(path):
    write(path, {"id": [0, 1, 2], "split": ["train", "test", "train"]})
    with pytest.raises(stoker.DataError, match="dataset 'split': it has the splits"):
        stoker.open(path, fields="id")
    assert column(stoker.open(path, split="train")) == [0, 2]
    with pytest.raises(stoker.UsageError, match="no split 'train', nor any other"):
        stoker.open(write(path.with_name("other"), {"id": [0]}), split="train")


def test_what_cannot_be_read_is_named(path):
    layout = h5py.VirtualLayout((1,), "i8")
    layout[:] = h5py.VirtualSource("gone.h5", "x", (1,))
    with h5py.File(path, "w") as file:
        file.update(id=[7], complex=[1j], outside=h5py.ExternalLink("gone.h5", "x"))
        file["dangling"] = h5py.SoftLink("/gone")
        file["reference"] = np.array([file["id"].ref], h5py.ref_dtype)
        file.create_virtual_dataset("virtual", layout)
        file.create_dataset("raw", (1,), "i8", external=str(path.with_name("raw")))
    for name in "complex", "outside", "dangling", "reference", "virtual", "raw":
        with pytest.raises(stoker.DataError, match=f"dataset '{name}': .* leave it out"):
            stoker.open(path, fields=name)
    assert column(stoker.open(path, fields="id")) == [7]
    with pytest.raises(stoker.DataError, match="expected a dataset with rows"):
        stoker.open(write(path.with_name("empty"), {}))


def test_damage_is_named(path):
    with h5py.File(path, "w") as file:
        dataset = file.create_dataset("id", data=np.arange(4), chunks=(1,), fletcher32=True)
        offset = dataset.id.get_chunk_info(2).byte_offset
    contents = bytearray(path.read_bytes())
    contents[offset] ^= 1
    path.write_bytes(contents)
    with pytest.raises(stoker.DataError, match="data, dataset 'id', row 2: "):
        list(stoker.open(path))
    path.with_name("short").write_bytes(contents[:-9])
    with pytest.raises(stoker.DataError, match=r"short: .*truncated"):
        stoker.open(path.with_name("short"))


def test_a_shard_that_starts_with_such_a_file_is_not_one(path):
    members = {"0.h5": write(path, {"x": [1]}).read_bytes(), "0.cls": b"1"}
    write_tar(path.with_name("shard.tar"), members)
    assert "x" not in next(iter(stoker.open(path.with_name("shard.tar"))))


def test_without_h5py_the_error_says_what_to_install(path, monkeypatch):
    write(path, {"x": [1]})
    monkeypatch.setitem(sys.modules, "h5py", None)
    with pytest.raises(stoker.UsageError, match=r"pip install 'stoker\[hdf5\]'"):
        stoker.open(path)


def test_a_program_may_end_while_a_mounted_file_is_read(path):
    write(path, {"id": np.arange(5000)})
    script = f"""
        import stoker
        stoker.file_system_of("memory://a").put("memory://a", open({str(path)!r}, "rb").read())
        samples = iter(stoker.open("memory://a"))
        print(next(samples)["id"])
    """
    result = run(*python_script(path.parent, script))
    assert (result.stdout, result.stderr) == ("0\n", "")
