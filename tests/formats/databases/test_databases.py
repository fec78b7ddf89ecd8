"""The LMDB databases of TorchRecord, tensorpack and Caffe."""

import collections
import functools
import gzip
import hashlib
import json
import os
import pickle
import shutil
import sys

import lmdb
import msgpack
import msgpack_numpy
import numpy as np
import pytest
from database_writers import (
    Datum,
    TensorProtos,
    count_damage_found,
    encoded,
    example,
    to_msgpack,
    torchrecord_record,
    write_caffe,
    write_lmdb,
    write_tar,
    write_tensorpack,
    write_tfrecord,
    write_torchrecord,
)
from helpers import STOKER, assert_same, column, photo, python_script, run, shared

import stoker
from stoker import image

PICKLERS = {
    f"pickle{protocol}": functools.partial(pickle.dumps, protocol=protocol)
    for protocol in range(2, 6)
}
SERIALIZERS = {"msgpack": to_msgpack, **PICKLERS}
every_serializer = pytest.mark.parametrize("dumps", SERIALIZERS.values(), ids=SERIALIZERS)
both_serializers = pytest.mark.parametrize("dumps", [to_msgpack, pickle.dumps])


def points(count):
    return [[np.asarray(photo(5, 7, number)), number] for number in range(count)]


def as_samples(pairs):
    return [{"image": np.asarray(pixels), "label": label} for pixels, label in pairs]


@pytest.mark.parametrize(
    "name",
    ["torchrecord", "torchrecord/data.mdb"]
    + [f"tensorpack-{kind}.lmdb" for kind in ("msgpack", "msgpack-encoded", "pickle")],
)
def test_what_the_predecessors_wrote(name):
    folder = shared("formats/predecessors")
    found = [
        {
            "label": sample["label"],
            "shape": list(sample["image"].shape),
            "sha256": hashlib.sha256(sample["image"].tobytes()).hexdigest(),
        }
        for sample in stoker.open(folder / name)
    ]
    assert found == json.loads((folder / "expected.json").read_text())


def test_what_caffe_wrote():
    path = shared("formats/caffe-lmdb/test_lmdb")
    with lmdb.open(str(path), readonly=True, lock=False) as file, file.begin() as transaction:
        datums = [Datum.FromString(value) for _, value in transaction.cursor()]
    planes = [np.frombuffer(one.data, "u1").reshape(3, one.height, one.width) for one in datums]
    pixels = [bgr[::-1].transpose(1, 2, 0) for bgr in planes]
    assert len(datums) == 380
    labels = [datum.label for datum in datums]
    assert_same(stoker.open(path), as_samples(zip(pixels, labels, strict=True)))


@pytest.mark.parametrize(
    ("size", "layout"),
    [
        (199, {"count": 2}),  # 99 and 100 records, so the keys differ in width.
        (130, {"count": 12, "padded": False}),
        (130, {"count": 11, "padded": False, "separate": True}),
        (2, {"count": 4}),
    ],
)
def test_torchrecord_layouts_keep_the_order(tmp_path, size, layout):
    pairs = [(photo(3, 5, number), number) for number in range(size)]
    path = write_torchrecord(tmp_path / "db", [torchrecord_record(*one) for one in pairs], **layout)
    assert_same(stoker.open(path), as_samples(pairs))


def test_torchrecord_with_a_shard_missing(tmp_path):
    records = [torchrecord_record(photo(3, 3), 0)] * 3
    path = write_torchrecord(tmp_path / "db", records, 3, separate=True)
    shutil.rmtree(path / "db1")
    with pytest.raises(stoker.DataError, match="db1 is not among 'db0', 'db2'"):
        stoker.open(path)


def test_torchrecord_tensors_of_every_type(tmp_path):
    picture = photo(4, 6)
    halves = np.array([1.5, -2], np.float16)
    cases = {
        "photo": ({"data_type": 3, "byte_data": encoded(picture)}, np.asarray(picture)),
        "float": ({"dims": [1, 2], "float_data": [1, 2.5]}, np.float32([[1, 2.5]])),
        "double": ({"data_type": 13, "double_data": [0.1]}, 0.1),
        "int32": ({"data_type": 2, "int32_data": [-1, 7]}, np.int32([-1, 7])),
        "int8": ({"data_type": 7, "dims": [1], "int32_data": [-3]}, np.int8([-3])),
        "bool": ({"data_type": 5, "int32_data": [1, 0]}, np.array([True, False])),
        "half": ({"data_type": 12, "int32_data": halves.view(np.uint16).tolist()}, halves),
        "long": ({"data_type": 10, "int64_data": [-(2**40)]}, -(2**40)),
        "words": ({"data_type": 4, "string_data": ["café".encode()]}, "café"),
    }
    record = TensorProtos(protos=[{**tensor, "name": name} for name, (tensor, _) in cases.items()])
    path = write_torchrecord(tmp_path / "db", [record.SerializeToString()])
    assert_same(stoker.open(path), [{name: value for name, (_, value) in cases.items()}])


def test_torchrecord_pixels_that_do_not_fit_their_dims(tmp_path):
    wrong = TensorProtos(protos=[{"dims": [2**20, 2**20], "data_type": 3, "byte_data": b"ab"}])
    records = [torchrecord_record(photo(3, 3), 0), wrong.SerializeToString()]
    with pytest.raises(stoker.DataError, match=r"data.mdb, record 1: .*1048576\] holds 2 values"):
        list(stoker.open(write_torchrecord(tmp_path / "db", records)))


@both_serializers
@pytest.mark.parametrize(
    "layout",
    [{}, {"subdir": True}, {"key": b"%d"}, {"key": b"%d", "listed": False}, {"key": b"k%d"}],
)
def test_tensorpack_layouts_keep_the_order(tmp_path, dumps, layout):
    path = write_tensorpack(tmp_path / "db", points(25), dumps, **layout)
    assert_same(stoker.open(path), as_samples(points(25)))


@pytest.mark.parametrize("version", [0, 1])
def test_deep_trees_and_later_commits_in_both_lmdb_versions(tmp_path, version):
    path = tmp_path / "db"
    sizes = {b"%0401d" % number: number * 37 % 9000 for number in range(700)}
    write_lmdb(path, {key: to_msgpack([b"", -1]) for key in sizes}, lib_version=version)
    write_lmdb(path, {key: to_msgpack([b"x" * size, size]) for key, size in sizes.items()})
    with lmdb.open(str(path), subdir=False, lock=False) as file:
        assert file.stat()["depth"] >= 3
        assert file.lib_version()[0] == version
    expected = [{"field_0": b"x" * size, "label": size} for size in sizes.values()]
    assert list(stoker.open(path)) == expected


def test_unlisted_records_are_read_and_lost_ones_are_bad_samples(tmp_path):
    entries = {b"%d" % number: to_msgpack([number]) for number in (0, 2, 3)}
    entries |= {b"__len__": to_msgpack(3), b"__keys__": to_msgpack([b"2", b"1", b"0"])}
    flow = stoker.open(write_lmdb(tmp_path / "db", entries))
    with pytest.raises(stoker.DataError, match="lists the key '1', but the database lacks it"):
        list(flow)
    with pytest.warns(stoker.StokerWarning, match="lacks it"):
        assert column(flow.skip_bad(), "label") == [2, 0, 3]


def test_bare_images(tmp_path):
    pictures = [photo(4, 5, number) for number in range(12)]
    entries = {
        b"%d" % number: encoded(picture, "BMP" if number % 5 == 4 else "PNG")
        for number, picture in enumerate(pictures)
    }
    path = write_lmdb(tmp_path / "db", entries | {b"length": b"12"})
    expected = [{"image": np.asarray(one), "__key__": str(at)} for at, one in enumerate(pictures)]
    assert_same(stoker.open(path), expected)
    assert list(next(iter(stoker.open(path, fields="photo")))) == ["photo", "__key__"]
    with pytest.raises(stoker.DataError, match=r"key 'label-1': expected an image .* got text"):
        stoker.open(write_lmdb(path, {b"label-1": b"cat"}))


@pytest.mark.parametrize("version", [0, 1])
def test_a_write_after_opening_is_an_error(tmp_path, version):
    path = write_tensorpack(tmp_path / "db", [[1], [2]], lib_version=version)
    for label in (3, 4):
        flow = stoker.open(path)
        write_lmdb(path, {b"00000000": to_msgpack([label])})
        with pytest.raises(stoker.UsageError, match="written to after it was opened"):
            list(flow.skip_bad())
        assert column(stoker.open(path), "label") == [label, 2]


@every_serializer
@pytest.mark.parametrize("wrap", [bytes, bytearray, lambda file: np.frombuffer(file, np.uint8)])
def test_image_files_stay_encoded(tmp_path, dumps, wrap):
    file = encoded(photo(40, 30), "JPEG")
    path = write_tensorpack(tmp_path / "db", [[wrap(file), np.int32(4)]] * 3, dumps)
    (batch,) = stoker.open(path).map(image.Resize((8, 8)), image.ToTensor()).batch(3)
    assert batch["image"].shape == (3, 3, 8, 8)
    np.testing.assert_array_equal(batch["label"], [4, 4, 4], strict=True)
    stoker.unpack(path, tmp_path / "out")
    assert (tmp_path / "out/image/00000002.jpg").read_bytes() == file


@every_serializer
def test_plain_data_and_arrays(tmp_path, dumps):
    grid = np.arange(24).reshape(2, 3, 4)
    same = {code: grid.astype(code) for code in "?bBhHiIqQefd"}
    same |= {"whole": -(2**40), "half": 0.5, "yes": True, "text": "é", "bytes": b"\xff\0"}
    same |= {"fortran": np.asfortranarray(grid), "strided": grid[:, ::2], "empty": grid[:0]}
    same |= {"scalar": np.float32(1.5)}
    changed = {"big": grid.astype(">i4"), "lists": ([1, 2], [3, 4.5]), "words": ["a", "b"]}
    changed |= {"inner": collections.OrderedDict(a=1), "none": None}
    expected = {"big": grid.astype("i4"), "lists": [[1, 2], [3, 4.5]], "words": '["a","b"]'}
    path = write_tensorpack(tmp_path / "db", [same | changed], dumps)
    assert_same(stoker.open(path), [same | expected | {"inner.a": 1}])


def test_records_from_python_2(tmp_path):
    pixels = np.asarray(photo(2, 2))
    old_map = {"nd": True, "type": "|u1", "shape": [2, 2, 3], "data": pixels.tobytes()}
    old_pickle = (
        b"\x80\x02]q\x00(cnumpy.core.multiarray\n_reconstruct\ncnumpy\nndarray\nK\x00\x85U\x01b"
        b"\x87R(K\x01K\x02K\x02K\x03\x87cnumpy\ndtype\nU\x02u1K\x00K\x01\x87R(K\x03U\x01|NNN"
        b"J\xff\xff\xff\xffJ\xff\xff\xff\xffK\x00tb\x89U\x0c" + pixels.tobytes() + b"tbK\x03e."
    )
    np.testing.assert_array_equal(pickle.loads(old_pickle, encoding="latin1")[0], pixels)
    entries = {b"0": msgpack.packb([old_map, 3], use_bin_type=False), b"1": old_pickle}
    assert_same(stoker.open(write_lmdb(tmp_path / "db", entries)), as_samples([(pixels, 3)] * 2))


@both_serializers
def test_components_are_named_by_content_or_by_fields(tmp_path, dumps):
    pixels = np.asarray(photo(8, 8))
    path = write_tensorpack(tmp_path / "db", [[3, 0.5, pixels, pixels[..., 0]]], dumps)
    assert list(next(iter(stoker.open(path)))) == ["label", "field_1", "image", "field_3"]
    flow = stoker.open(path, fields=["label", "weight", "image", "mask"])
    (sample,) = flow.map(image.CenterCrop(4))
    np.testing.assert_array_equal(sample["mask"], pixels[2:6, 2:6, 0])
    with pytest.raises(stoker.UsageError, match="4 components"):
        stoker.open(path, fields=["image", "label"])
    with pytest.raises(stoker.UsageError, match="names of their own"):
        stoker.open(write_tensorpack(tmp_path / "maps", [{"a": 1}], dumps), fields=["b"])


def test_caffe_datums_of_every_sort(tmp_path):
    rgb = np.asarray(photo(4, 6))
    planes = rgb.transpose(2, 0, 1)
    floats = np.float32([1.5, -2]).reshape(2, 1, 1)
    size = {"height": 4, "width": 6}
    datums = [
        {"channels": 3, **size, "data": planes[::-1].tobytes(), "label": -1},
        {"channels": 1, **size, "data": planes[0].tobytes()},
        {"data": encoded(photo(4, 6)), "encoded": True, "label": 2},
        {"channels": 2, "height": 1, "width": 1, "float_data": floats.flat, "label": 3},
        {"channels": 2, **size, "data": planes[:2].tobytes(), "label": 4},
        {"channels": 3, "height": 2**15, "width": 2**15, "data": b"short"},
    ]
    flow = stoker.open(write_caffe(tmp_path / "db", datums))
    expected = as_samples([(rgb, -1), (rgb[..., :1], 0), (rgb, 2)])
    expected += [{"data": floats, "label": 3}, {"data": planes[:2], "label": 4}]
    assert_same(flow.take(5), expected)
    with pytest.raises(stoker.DataError, match=r"record 5: a Datum .* holds 5 values"):
        list(flow)


class Touch:
    """Makes a file when it is unpickled."""

    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


@pytest.mark.parametrize("dumps", PICKLERS.values(), ids=PICKLERS)
def test_a_pickle_runs_nothing(tmp_path, dumps):
    path = write_tensorpack(tmp_path / "db", [[1], [Touch(tmp_path / "touched")]], dumps)
    with pytest.raises(stoker.DataError, match=r"record 1: the pickle asks for 'posix\.mkdir'"):
        list(stoker.open(path))
    assert not (tmp_path / "touched").exists()


def circular():
    values = []
    values.append(values)
    return values


REFUSED = {
    "objects": (pickle.dumps([np.array([None])]), "type 'O8'"),
    "strings": (pickle.dumps([np.array(["a"])]), "type 'U1'"),
    "set": (pickle.dumps([{1}]), "uses EMPTY_SET"),
    "type": (pickle.dumps([np.ndarray]), "a type or a function"),
    "circle": (pickle.dumps(circular()), "limit of 32 levels"),
    "huge number": (pickle.dumps([2**70]), "does not fit in int64"),
    "huge bytes": (b"\x80\x05\x8e" + (2**40).to_bytes(8, "little") + b".", "damaged pickle"),
    "copies": (
        b"\x80\x04c_codecs\nencode\nq\0X\0\0\1\0" + b"a" * 2**16 + b"\x85q\1" + b"h\0h\1R" * 99,
        "far more memory",
    ),
    "doublings": (b"\x80\x02K\0" + b"q\0h\0\x86" * 26 + b".", "far more memory"),
    "mentions": (pickle.dumps([bytes(2**16)] * 9999), "far more memory"),
    "no character": (pickle.dumps([np.str_("a")]).replace(b"a\0\0\0", b"\xff" * 4), "no character"),
    "msgpack objects": (to_msgpack([np.array([None])]), "objects or structures"),
    "msgpack complex": (to_msgpack([1j]), "complex numbers"),
    "msgpack extension": (to_msgpack([msgpack.ExtType(1, b"")]), "extension types"),
    "msgpack nesting": (b"\x91" * 10**5 + b"\0", "limit of 32 levels"),
    "msgpack huge list": (b"\xdd\xff\xff\xff\xff\0", "not one msgpack value"),
    "msgpack huge shape": (
        to_msgpack([msgpack_numpy.encode(np.zeros(1)) | {b"shape": [2**40]}]),
        "stored in 8 bytes",
    ),
    "other length": (to_msgpack([1, 2]), "2 components, but the first records have 1"),
}


@pytest.mark.parametrize(("record", "cause"), REFUSED.values(), ids=REFUSED)
def test_records_that_are_refused(tmp_path, record, cause):
    path = write_lmdb(tmp_path / "db", {b"0": to_msgpack([5]), b"1": record})
    with pytest.raises(stoker.DataError, match=f"db, record 1: .*{cause}"):
        list(stoker.open(path))


def test_a_list_beyond_the_limit_is_refused(tmp_path):
    record = b"\x0a\x82\x80\x80\x10" + b"\x10\x02" * (2**24 + 1)
    with pytest.raises(stoker.DataError, match="limit of 16777216 single values"):
        stoker.open(write_torchrecord(tmp_path / "db", [record]))


def test_a_damaged_first_image_can_be_skipped(tmp_path):
    files = [b"junk", *[encoded(photo(4, 4))] * 2]
    path = write_tensorpack(tmp_path / "db", [[file, 1] for file in files])
    result = stoker.pack(path, tmp_path / "pack", skip_bad=True)
    assert result.records == 2
    assert "db, record 0" in result.skipped[0]


def test_only_python_reads_pickles(tmp_path):
    path = write_tensorpack(tmp_path / "db", points(9), pickle.dumps)
    assert "python -m stoker pack" in run(STOKER, "pack", path, tmp_path / "a", status=1).stderr
    run(sys.executable, "-m", "stoker", "pack", path, tmp_path / "b")
    assert_same(stoker.open(tmp_path / "b"), as_samples(points(9)))


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        ({b"0": b"\1\0\0\0" + bytes(60), b"__keys__": bytes(64)}, "pyarrow"),
        ({b"name": b"value"}, "not those of TorchRecord, tensorpack or Caffe"),
        ({b"users": {b"0": b"a"}}, "db0 is not among 'users'"),
        ({b"db0": {b"0": b"\x10\x01"}}, "other message types"),
        ({}, "no records"),
    ],
)
def test_other_databases_are_refused_by_name(tmp_path, entries, cause):
    with pytest.raises(stoker.DataError, match=cause):
        stoker.open(write_lmdb(tmp_path / "db", entries))


def test_a_file_that_is_cut_short_is_an_error(tmp_path):
    path = write_tensorpack(tmp_path / "db", [[np.asarray(photo(40, 40)), 1]] * 20)
    flow = stoker.open(path)
    for size in (path.stat().st_size - 4096, 3 * 4096, 4096, 40):
        os.truncate(path, size)
        with pytest.raises(stoker.DataError, match=r"db: the file was cut short"):
            stoker.open(path)
    with pytest.raises(stoker.DataError, match=r"db, record 0: the file was cut short"):
        list(flow)


@pytest.mark.filterwarnings("ignore::stoker.StokerWarning")
@pytest.mark.parametrize("kind", ["msgpack", "pickle5", "torchrecord"])
@pytest.mark.slow
def test_damage_anywhere_gives_no_signal(tmp_path, kind):
    path = tmp_path / "db"
    if kind == "torchrecord":
        write_torchrecord(path, [torchrecord_record(photo(2, 2), 1)] * 150, 2)
    else:
        write_tensorpack(
            path, [[np.zeros((9, 9), np.uint8), 1]] * 30, SERIALIZERS[kind], subdir=True
        )
    contents = (path / "data.mdb").read_bytes()
    pages = range(0, len(contents), 4096)
    offsets = [page + at for page in pages for at in (*range(24), *range(4096 - 160, 4096, 3))]
    assert count_damage_found(path, path / "data.mdb", [*range(24, 160), *offsets]) > 50


@both_serializers
def test_threads_and_forks_read_alike_and_leave_nothing(tmp_path, dumps):
    (tmp_path / "data").mkdir()
    path = write_tensorpack(tmp_path / "data/db", points(200), dumps)
    script = f"""
        import os, stoker
        flow = stoker.open({str(path)!r}).prefetch(threads=8)
        read = lambda: [sample["label"] for sample in flow] == list(range(200))
        assert read()
        if os.fork() == 0:
            os._exit(0 if read() else 1)
        assert read() and os.wait()[1] == 0
    """
    before = path.stat().st_mtime_ns
    run(*python_script(tmp_path, script))
    assert (os.listdir(path.parent), path.stat().st_mtime_ns) == (["db"], before)


def test_every_database_opens_in_a_read_only_tree(tmp_path):
    top = tmp_path / "data"
    top.mkdir()
    write_torchrecord(top / "a", [torchrecord_record(photo(2, 2), 1)])
    write_tensorpack(top / "b", [[1]])
    write_caffe(top / "c", [{"data": encoded(photo(2, 2)), "encoded": True, "label": 1}])
    write_tfrecord(top / "d", [example({"label": 1})], gzip.open)
    write_tar(top / "e", {"a.cls": b"1", "a.txt": b""}, "w:gz")
    stoker.unpack(top / "a", top / "f")
    paths = [top, *top.rglob("*")]
    for path in paths:
        path.chmod(0o555 if path.is_dir() else 0o444)
    script = """
        import os, stoker
        if os.geteuid() == 0:
            os.setuid(65534)  # Root may write anywhere.
        assert [one["label"] for name in "abcdef" for one in stoker.open(name)] == [1] * 6
    """
    run(*python_script(tmp_path, script), cwd=top, env=os.environ | {"TMPDIR": "/tmp"})
    assert set(top.rglob("*")) == set(paths[1:])


def test_packing_notices_a_change_and_a_copy_is_the_same_data(tmp_path):
    path = write_tensorpack(tmp_path / "db", points(300))
    assert stoker.pack(path, tmp_path / "pack").written
    assert not stoker.pack(path, tmp_path / "pack").written
    assert not stoker.pack(shutil.copy(path, tmp_path / "copy"), tmp_path / "pack").written
    write_lmdb(path, {b"00000001": to_msgpack([points(2)[1][0], 0])})
    with pytest.raises(stoker.UsageError, match="a different pack"):
        stoker.pack(path, tmp_path / "pack")
