"""`unpack` gives ordinary files, from which `open` gives the same samples."""

import json
import os
import shutil

import numpy as np
import pytest
from database_writers import encoded, write_caffe, write_tar
from helpers import (
    STOKER,
    assert_same,
    column,
    numbers,
    photo,
    python_script,
    run,
    run_json,
    scene,
    write_classes,
)
from PIL import Image

import stoker
from stoker import image


def files_in(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def rows_in(folder):
    return [json.loads(line) for line in (folder / "samples.jsonl").read_bytes().splitlines()]


def fields_of(flow, pack):
    stoker.pack(flow, pack)
    return [(one.name, one.kind, one.type, one.encodings) for one in stoker.pack_info(pack).fields]


def assert_comes_back(flow, folder):
    stoker.unpack(flow, folder)
    again = stoker.open(folder)
    assert_same(again, flow.epoch(0))
    assert again.classes == flow.classes
    return again


def test_class_folders_come_back_as_they_were(tmp_path):
    source = write_classes(tmp_path / "source", 3, suffix=".JPG")
    (source / "red/inner").mkdir()
    photo(5, 5).save(source / "red/inner/été 1.png")
    run(STOKER, "pack", source, tmp_path / "pack", "--keep-files")
    result = run_json(STOKER, "unpack", tmp_path / "pack", tmp_path / "out")
    original, files = files_in(source), files_in(tmp_path / "out")
    assert result == {"samples": 10, "files": 10, "bytes": sum(map(len, original.values()))}
    assert json.loads(files.pop("unpacked.json"))["classes"] == ["blue", "green", "red"]
    assert json.loads(files.pop("samples.jsonl").splitlines()[3]) == {
        "image": "green/0.JPG",
        "label": 1,
    }
    assert files == original
    stoker.pack(tmp_path / "out", tmp_path / "again", keep_files=True)
    checksums = {stoker.pack_info(tmp_path / name).checksum for name in ("pack", "again")}
    assert len(checksums) == 1


def test_the_command_takes_the_options_of_open(tmp_path):
    source = write_classes(tmp_path / "source", 1)
    (image_file,) = (source / "red").iterdir()
    (tmp_path / "list.txt").write_text(f"red/{image_file.name} 0\n")
    run(STOKER, "unpack", tmp_path / "list.txt", tmp_path / "out", "--root", source)
    assert image_file.read_bytes() in files_in(tmp_path / "out").values()


def test_mask_files_come_back_byte_for_byte(tmp_path):
    members = {
        "a/1.jpg": encoded(photo(4, 4), "JPEG"),
        "a/1.mask.png": encoded(photo(4, 4).convert("P")),
    }
    stoker.pack(write_tar(tmp_path / "tar", members), tmp_path / "pack")
    stoker.unpack(tmp_path / "pack", tmp_path / "out")
    files = files_in(tmp_path / "out")
    assert [files["a/1.jpg"], files["mask/a/1.png"]] == list(members.values())


def test_the_files_need_no_stoker(tmp_path):
    item = scene(2) | {"label": 1, "weight": 0.1, "raw": b"\0\xff"}
    flow = stoker.from_items([item], classes=["cat", "dog"])
    again = assert_comes_back(flow, tmp_path / "out")
    assert fields_of(again, tmp_path / "a") == fields_of(flow, tmp_path / "b")
    (row,) = rows_in(tmp_path / "out")
    assert row["image"] == "dog/00000000.png"
    assert (row["name"], row["label"], row["weight"]) == ("a", 1, 0.1)
    for name in ("image", "mask"):
        np.testing.assert_array_equal(Image.open(tmp_path / "out" / row[name]), item[name])
    np.testing.assert_array_equal(np.load(tmp_path / "out" / row["boxes"]), item["boxes"])
    assert (tmp_path / "out" / row["raw"]).read_bytes() == item["raw"]


def test_values_of_every_type_and_in_changing_forms(tmp_path):
    grid = np.arange(24).reshape(2, 3, 4)
    values = [grid.astype(code) for code in "?bBhHiIqQefd"]
    values += [np.dtype(code).type(1) for code in "?bBhHiIqQefd"]
    values += [np.uint64(2**64 - 1), -(2**63), np.float32(0.1), -0.0, 1e300, np.nan, -np.inf]
    values += [grid[:0], grid.astype(np.uint16).view(stoker.bfloat16), [np.ones(1), np.ones(2)]]
    pixels = grid.astype(np.uint8)
    images = [pixels, pixels[..., 0], pixels[..., :1], pixels[..., :3], grid / 2]
    images += [encoded(photo(3, 3), "JPEG")]
    texts = ["", 'a "line"\n\0', os.fsdecode(b"caf\xe9"), ["a", os.fsdecode(b"\xff")]]
    items = [
        {"value": value, "image": images[at % len(images)], "text": texts[at % len(texts)]}
        for at, value in enumerate(values)
    ]
    del items[3]["text"]
    flow = stoker.from_items(items)
    stoker.unpack(flow, tmp_path / "out")
    assert list(map(repr, stoker.open(tmp_path / "out"))) == list(map(repr, flow))


def test_a_flow_is_unpacked_as_its_operations_leave_it(tmp_path):
    flow = stoker.open(write_classes(tmp_path / "source", 2, suffix=".jpg")).shuffle()
    assert_comes_back(flow.map(image.RandomCrop(5)), tmp_path / "crops")
    assert Image.open(tmp_path / "crops/red/1.png").size == (5, 5)
    tensors = flow.map(image.RandomCrop((4, 5)), image.ToTensor(channels_last=True))
    again = assert_comes_back(tensors, tmp_path / "tensors")
    assert fields_of(again, tmp_path / "a") == fields_of(tensors, tmp_path / "b")
    stream = stoker.from_iterable(lambda: ({"id": number} for number in range(3)))
    assert_comes_back(stream, tmp_path / "stream")
    stoker.unpack(numbers(5).take(0), tmp_path / "nothing")
    nothing = stoker.open(tmp_path / "nothing")
    assert (list(nothing), nothing.classes) == ([], [])


def test_names_lead_neither_out_of_the_folder_nor_onto_each_other(tmp_path):
    outside = os.fsencode(tmp_path / "outside.png")
    origins = [outside, b"../../up.png", b"a/../../up.png", b"..", b"/", b"..\\up.png"]
    origins += [b"a.png", b"a.png", b"./a.png", b"a~7.png", b"a.png/b.png", b"a.png/b.png"]
    origins += [b"d.png/e.png", b"d.png", b"caf\xe9.png", b"caf\xc3\xa9.png", b"\xff\xfe\0.png"]
    origins += ["é".encode() * 200 + b".png", b"x/" * 200 + b"y.png", b".hidden/.png", b"\n.png"]
    origins += [b"samples.jsonl/a.png", b"unpacked.json/a.png", b"unpacked.json.incomplete/a.png"]
    origins += [b"pack.lock/a.png", b"manifest.json/a.png"]
    pictures = [encoded(photo(2, 2, seed)) for seed in range(len(origins) + 1)]
    datums = [{"data": picture, "encoded": True} for picture in pictures[1:]]
    long_key = "long/" * 1000 + "name"
    flow = stoker.concatenate(
        [
            stoker.open(write_tar(tmp_path / "tar", {f"{long_key}.png": pictures[0]})),
            stoker.open(write_caffe(tmp_path / "db", datums, origins)),
        ]
    )
    stoker.pack(flow.select("image"), tmp_path / "pack", keep_files=True)
    before, out = files_in(tmp_path), tmp_path / "deep/er/out"
    assert_comes_back(stoker.open(tmp_path / "pack"), out)
    assert [(out / row["image"]).read_bytes() for row in rows_in(out)] == pictures
    shutil.rmtree(out)
    assert files_in(tmp_path) == before


def test_fields_and_classes_with_awkward_names(tmp_path):
    classes = ["..", "../up", str(tmp_path / "outside"), "", "c" * 300, "samples.jsonl"]
    arrays = {name: np.arange(at) for at, name in enumerate([*classes, "value", "type"])}
    items = [{"image": photo(2, 2, label), "label": label, **arrays} for label in range(6)]
    stoker.unpack(stoker.from_items(items, classes=classes), tmp_path / "a/out")
    assert_same(stoker.open(tmp_path / "a/out"), stoker.from_items(items))
    assert (os.listdir(tmp_path), os.listdir(tmp_path / "a")) == (["a"], ["out"])


def test_the_folder_must_be_new_or_empty_and_the_flow_plain(tmp_path):
    assert stoker.unpack(numbers(2), tmp_path).samples == 2
    before = files_in(tmp_path)
    for taken in (tmp_path, tmp_path / "samples.jsonl"):
        with pytest.raises(stoker.UsageError, match="not an empty folder"):
            stoker.unpack(numbers(3), taken)
    for flow in (numbers(3).batch(2), numbers(3).repeat(), numbers(3).shard(0, 2)):
        with pytest.raises(stoker.UsageError, match="unpack takes a flow"):
            stoker.unpack(flow, tmp_path / "new")
    assert files_in(tmp_path) == before


def test_an_interrupted_unpack_does_not_open(tmp_path):
    script = """
        import os, sys, time, stoker
        def stall(sample):
            while sample["label"] == 2:
                if os.path.exists("out/green/1.png"):
                    os.kill(os.getpid(), 9)
                time.sleep(0.01)
            return sample
        stoker.unpack(stoker.open("source").map(stall).prefetch(threads=0), "out")
    """
    write_classes(tmp_path / "source", 2)
    run(*python_script(tmp_path, script), status=-9, cwd=tmp_path)
    assert len(list((tmp_path / "out").glob("*/*.png"))) == 4
    with pytest.raises(stoker.DataError, match="unfinished"):
        stoker.open(tmp_path / "out")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"id": 0, "x": "../secret.npy"}', "line 2: the path '../secret.npy' leads out"),
        ('{"id": 0.5}', "line 2: 0.5 does not fit in int64"),
        ('{"id": 0, "more": 1}', "line 2: .* not among the fields"),
        ('{"id": {"type": "text", "value": "a"}}', "line 2: .* kind array, got .* 'text'"),
        ('{"id": ' + "[" * 10**5 + "]" * 10**5 + "}", "line 2: invalid JSON"),
        ("{", "line 2: invalid JSON"),
        ("", "there are 1 lines, but unpacked.json counts 2"),
    ],
    ids=range(7),
)
def test_an_index_that_was_changed_badly(tmp_path, line, cause):
    stoker.unpack(stoker.from_items({"id": [0, 1], "x": np.eye(2)}), tmp_path)
    (tmp_path / "samples.jsonl").write_text(json.dumps(rows_in(tmp_path)[0]) + "\n" + line)
    with pytest.raises(stoker.DataError, match=cause):
        list(stoker.open(tmp_path))


def test_pack_notices_an_edited_file(tmp_path):
    stoker.unpack(stoker.from_items({"x": np.eye(2)}), tmp_path / "out")
    stoker.pack(tmp_path / "out", tmp_path / "pack")
    np.save(tmp_path / "out/x/00000001.npy", [5.0, 6.0, 7.0])
    assert stoker.pack(tmp_path / "out", tmp_path / "pack", if_exists="replace").written
    assert column(stoker.open(tmp_path / "pack"), "x") == [1, 0, 5, 6, 7]
