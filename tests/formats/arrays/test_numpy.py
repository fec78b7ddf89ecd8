""".npy and .npz files as NumPy writes them."""

import io
import resource
import struct
import zipfile
from functools import partial

import numpy as np
import pytest
from helpers import STOKER, assert_same, column, run, run_json

import stoker

TYPES = "? u1 i1 u2 i2 u4 i4 u8 i8 f2 f4 f8".split()  # noqa: SIM905


def values(dtype, shape=(5, 3, 4, 2)):
    return np.random.default_rng(0).uniform(0, 100, shape).round(1).astype(dtype)


def rows(path, name="data", **options):
    return np.stack([sample[name] for sample in stoker.open(path, **options)])


def header(text):
    return b"\x93NUMPY\x01\x00" + struct.pack("<H", len(text)) + text.encode()


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("order", ["<C", ">C", "<F", ">F"])
def test_every_type_in_every_order(tmp_path, dtype, order):
    expected = values(dtype)
    stored = np.asarray(expected.astype(order[0] + dtype), order=order[1])
    (tmp_path / "set").mkdir()
    np.save(tmp_path / "set" / "0.npy", stored)
    np.testing.assert_array_equal(rows(tmp_path / "set" / "0.npy"), expected, strict=True)
    np.testing.assert_array_equal(rows(tmp_path / "set")[0], expected, strict=True)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_header_versions_under_any_name(tmp_path, version):
    with (tmp_path / "features").open("wb") as file:
        np.lib.format.write_array(file, values("f4"), version)
    np.testing.assert_array_equal(rows(tmp_path / "features", "x", fields="x"), values("f4"))


def test_a_header_from_python_2(tmp_path):
    text = "{'descr': '|u1', 'fortran_order': False, 'shape': (2L, 2L), }"
    (tmp_path / "a.npy").write_bytes(header(text) + b"\1\2\3\4")
    assert rows(tmp_path / "a.npy").tolist() == [[1, 2], [3, 4]]


def test_fortran_order_beyond_one_block(tmp_path):
    expected = np.arange(4_500_000, dtype="f8").reshape(1500, 50, 60)
    np.save(tmp_path / "a.npy", np.asfortranarray(expected))
    np.testing.assert_array_equal(rows(tmp_path / "a.npy"), expected)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_an_archive_gives_a_field_for_each_array(tmp_path, save):
    names = ["", "é", "猫", "🙂 x", "plain"]
    arrays = {
        "x": np.asfortranarray(values("f4")),
        "y": np.arange(5, dtype=">u2"),
        "weight": values("f4", 5),
        "name": np.array(names, ">U9"),
        "raw": np.array([b"a\0b", b"", b"\xff", b"c", b"dd"]),
    }
    save(tmp_path / "a.npz", **arrays)
    (batch,) = stoker.open(tmp_path / "a.npz").batch(5)
    assert list(batch) == list(arrays)
    np.testing.assert_array_equal(batch["x"], arrays["x"], strict=True)
    np.testing.assert_array_equal(batch["y"], np.arange(5), strict=True)
    np.testing.assert_array_equal(batch["weight"], arrays["weight"], strict=True)
    assert (batch["name"], batch["raw"]) == (names, arrays["raw"].tolist())
    stoker.pack(tmp_path / "a.npz", tmp_path / "a.stk")
    assert_same(stoker.open(tmp_path / "a.stk"), stoker.open(tmp_path / "a.npz"))


def test_a_zip64_directory(tmp_path, monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 10)
    for save in (np.savez, np.savez_compressed):
        save(tmp_path / "a.npz", x=values("f4"), y=values("i2"))
        assert b"PK\x06\x06" in (tmp_path / "a.npz").read_bytes()
        np.testing.assert_array_equal(rows(tmp_path / "a.npz", "y"), values("i2"))


def test_arrays_of_different_lengths_are_chosen_among(tmp_path):
    path, images = tmp_path / "mnist.npz", values("u1", (6, 28, 28))
    labels = np.arange(6, dtype="u1")
    np.savez(path, x_test=images[:2], x_train=images, y_train=labels, y_test=labels[:2])
    with pytest.raises(stoker.DataError, match=r"x_test \[2, 28, 28\].*'x_train', 'y_train'"):
        stoker.open(path)
    with pytest.raises(stoker.UsageError, match="no array 'x', only 'x_test'"):
        stoker.open(path, fields=["x"])
    assert len(stoker.open(path, fields=["x_test", "y_test"])) == 2
    run(STOKER, "pack", path, tmp_path / "a.stk", "--fields", "image=x_train,label=y_train")
    (batch,) = stoker.open(tmp_path / "a.stk").batch(6)
    np.testing.assert_array_equal(batch["image"], images)
    np.testing.assert_array_equal(batch["label"], np.arange(6), strict=True)


def test_unnamed_arrays_are_named_in_order(tmp_path):
    np.savez(tmp_path / "a.npz", values("f4"), np.arange(5))
    assert column(stoker.open(tmp_path / "a.npz", fields=["x", "y"]), "y") == [0, 1, 2, 3, 4]


def test_a_folder_holds_samples_or_columns(tmp_path):
    for label, name in enumerate(["calm", "storm"]):
        (tmp_path / "classes" / name).mkdir(parents=True)
        np.save(tmp_path / "classes" / name / "0.npy", np.full(3, label))
    flow = stoker.open(tmp_path / "classes", fields="wave")
    assert [(s["wave"].tolist(), s["label"]) for s in flow] == [([0] * 3, 0), ([1] * 3, 1)]
    (tmp_path / "list.csv").write_text("classes/storm/0.npy,4\n")
    assert column(stoker.open(tmp_path / "list.csv"), "data") == [1, 1, 1]
    (tmp_path / "columns").mkdir()
    np.save(tmp_path / "columns" / "X.npy", values("f4"))
    np.save(tmp_path / "columns" / "y.npy", np.arange(5))
    assert column(stoker.open(tmp_path / "columns"), "y") == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.array([{}, []], object), "object array"),
        (np.zeros(2, [("a", "f4")]), "structured"),
        (np.zeros(2, "c8"), "complex"),
        (np.zeros(2, "M8[s]"), "datetime"),
        (np.float32(1), "no rows"),
        (np.array([2**63], "u8"), "does not fit"),
    ],
)
def test_what_no_field_can_hold_is_refused_by_name(tmp_path, array, message):
    np.save(tmp_path / "a.npy", array)
    np.savez(tmp_path / "a.npz", odd=array, fine=np.arange(2))
    with pytest.raises(stoker.DataError, match=f"a.npy.*{message}"):
        list(stoker.open(tmp_path / "a.npy"))
    with pytest.raises(stoker.DataError, match=f"a.npz.*{message}"):
        list(stoker.open(tmp_path / "a.npz", fields="odd"))
    assert len(stoker.open(tmp_path / "a.npz", fields="fine")) == 2


@pytest.mark.parametrize("save", [np.save, np.savez, np.savez_compressed])
def test_a_file_cut_anywhere_is_refused(tmp_path, save):
    save(buffer := io.BytesIO(), values("u1", (3, 4)))
    for size in range(6, buffer.tell()):
        (tmp_path / "cut").write_bytes(buffer.getvalue()[:size])
        with pytest.raises(stoker.DataError, match="cut"):
            stoker.open(tmp_path / "cut")


def test_a_compressed_array_is_checked(tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (400, 500), "u1")
    np.savez_compressed(tmp_path / "a.npz", x=noise)
    data = bytearray((tmp_path / "a.npz").read_bytes())
    data[150_000] ^= 1
    (tmp_path / "a.npz").write_bytes(data)
    with pytest.raises(stoker.DataError, match="array 'x': damaged zip"):
        stoker.open(tmp_path / "a.npz")


@pytest.mark.parametrize("order", "CF")
def test_a_stored_array_is_checked_before_its_first_row_is_read(tmp_path, order):
    path, zeros = tmp_path / "a.npz", np.zeros((9, 2**20), "u1", order)
    np.savez(path, x=zeros, y=np.arange(9))
    assert not rows(path, "x").any()
    sound = path.read_bytes()
    for at in (1500, 5_000_000, 9_400_000):
        path.write_bytes(sound[:at] + b"\x40" + sound[at + 1 :])
        flow = stoker.open(path)
        with pytest.raises(stoker.DataError, match=r"array 'x': damaged zip: .* CRC"):
            list(flow.take(1))
    assert column(stoker.open(path, fields="y"), "y") == list(range(9))


@pytest.mark.parametrize("name", ["y", "labels"])
@pytest.mark.parametrize("count", [10, 40])
def test_samples_of_which_one_is_named_like_labels(tmp_path, name, count):
    for stem in [name, *(f"clip_{number}" for number in range(count - 1))]:
        np.save(tmp_path / f"{stem}.npy", values("f4", (5, 3)))
    with pytest.raises(stoker.DataError, match=r'ambiguous.*format="npy".*format="unlabelled"'):
        stoker.open(tmp_path)
    assert len(stoker.open(tmp_path, format="npy")) == 5
    assert len(stoker.open(tmp_path, format="unlabelled")) == count


def test_a_stored_array_is_read_in_place(tmp_path, monkeypatch):
    np.savez(tmp_path / "a.npz", x=values("f4"), y=np.arange(5))
    np.savez_compressed(tmp_path / "b.npz", x=values("f4"))
    monkeypatch.setenv("TMPDIR", str(tmp_path / "absent"))
    np.testing.assert_array_equal(rows(tmp_path / "a.npz", "x"), values("f4"))
    with pytest.raises(OSError, match="TMPDIR"):
        stoker.open(tmp_path / "b.npz")


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_damage_anywhere_in_an_archive_is_refused_or_harmless(tmp_path, save):
    save(buffer := io.BytesIO(), x=values("u1", (3, 4)))
    refused = 0
    for at in range(4, buffer.tell()):
        data = bytearray(buffer.getvalue())
        data[at] ^= 0xFF
        (tmp_path / "a.npz").write_bytes(data)
        try:
            (sample,) = stoker.open(tmp_path / "a.npz").batch(3)
        except stoker.DataError:
            refused += 1
        else:
            np.testing.assert_array_equal(*sample.values(), values("u1", (3, 4)))
    assert 100 < refused < buffer.tell() - 4


def test_a_huge_file_is_read_in_place_and_a_huge_row_is_refused(tmp_path):
    np.lib.format.open_memmap(tmp_path / "a.npy", "w+", "u1", (2**26, 1024))[-1] = 7
    assert column(stoker.open(tmp_path / "a.npy").skip(2**26 - 1), "data") == [7] * 1024
    limit = partial(resource.setrlimit, resource.RLIMIT_DATA, (2**28, 2**28))
    assert run_json(STOKER, "info", tmp_path / "a.npy", preexec_fn=limit)["samples"] == 2**26
    np.lib.format.open_memmap(tmp_path / "b.npy", "w+", "u1", (1, 2**31 + 1))
    with pytest.raises(stoker.DataError, match="the limit is 2 GiB"):
        stoker.open(tmp_path / "b.npy")


def test_a_safetensors_file_with_null_metadata(tmp_path):
    text = b'{"__metadata__":null,"w":{"dtype":"U8","shape":[2],"data_offsets":[0,2]}}'
    (tmp_path / "a").write_bytes(struct.pack("<Q", len(text)) + text + bytes([7, 9]))
    assert column(stoker.open(tmp_path / "a"), "w") == [7, 9]
