"""Files that could be taken for something else. Each is read rightly, or the cause is named."""

import io
import pickle
import shutil
import wave

import numpy as np
import pytest
from database_writers import encoded, example, write_tar, write_tensorpack, write_tfrecord
from helpers import column, photo

import stoker

PICTURE = encoded(photo(6, 8))


def write_files(folder, names, contents=PICTURE):
    for name in names.split():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(contents)
    return folder


def open_list(folder, lines, name="list.csv"):
    write_files(folder, "a.png b.png c.png bare")
    write_files(folder, "m.png", encoded(photo(6, 8).convert("L").point(lambda _: 3)))
    (folder / name).write_text(lines.replace("/", "\n"))
    return stoker.open(folder / name)


@pytest.mark.parametrize("header", ["mask,image", "mask_path,image_path", "gt,filename"])
def test_the_header_tells_masks_from_images(tmp_path, header):
    (sample,) = open_list(tmp_path, f"{header}/m.png,a.png")
    assert (sample["mask"] == 3).all()
    np.testing.assert_array_equal(sample["image"], photo(6, 8))


def test_of_several_columns_of_files_the_header_chooses(tmp_path):
    (sample,) = open_list(tmp_path, "filename,path,label/old.png,a.png,4")
    assert (sample["label"], sample["filename"]) == (4, "old.png")
    (sample,) = open_list(tmp_path, "mask,image,label/m.png,a.png,4")
    np.testing.assert_array_equal(sample["image"], photo(6, 8))
    assert (sample["mask"].shape, sample["label"]) == ((6, 8), 4)
    (sample,) = open_list(tmp_path, "left,right,label/a.png,b.png,4")
    assert (sample["left"].shape, sample["right"].shape) == ((6, 8, 3), (6, 8, 3))


@pytest.mark.parametrize(
    ("lines", "others"),
    [
        (",path/0,a.png/1,b.png", ["field_0"]),
        ("id,filename/7,a.png/9,b.png", ["id"]),
        ("bare/a.png", []),
        ("My photos/bare/bare", []),
        ("bare,m.png/bare,m.png", ["mask"]),
        ("file,class/a.png,m.png/b.png,m.png", ["mask"]),
        ("image,caption/a.png,A cat/b.png,A dog", ["caption"]),
        ("image,breed/a.png,pug/b.png,pug", ["breed"]),
        ("a.png,A cat on a mat/b.png,A dog in the fog", ["text"]),
    ],
)
def test_lists_without_classes(tmp_path, lines, others):
    flow = open_list(tmp_path, lines)
    assert ([list(sample) for sample in flow], flow.classes) == ([["image", *others]] * 2, [])


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ("a.pgn 0/b.png 1/c.png 2", "line 1: 'a.pgn' is no image"),
        ("path,label/z,cat/b.png,dog/c.png,cat", "line 2: 'z' is no image"),
        ("path,label/a.png,cat/b.png,dog/Total,2", "line 4: 'Total' is no image"),
        ("a.png,3|7/b.png,10/c.png,2", "line 1: labels here are numbers"),
        ('path,label,note/a.png,1,"two/b.png,2,', "line 2: a quotation mark is not closed"),
    ],
)
def test_a_slip_is_no_title_and_no_class(tmp_path, lines, cause):
    with pytest.raises(stoker.DataError, match=cause):
        open_list(tmp_path, lines)


def test_joined_lists_and_mxnets(tmp_path):
    assert open_list(tmp_path, "path,label/a.png,cat/path,label/b.png,dog").classes == [
        "cat",
        "dog",
    ]
    assert column(open_list(tmp_path, "0\t4.0\ta.png/1\t2.0\tb.png", "a.lst"), "label") == [4, 2]


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        ("Pets/cat/a.png Pets/dog/a.png", "would be of the one class 'Pets'"),
        ("recordings/a.wav recordings/b.wav", "would be of the one class 'recordings'"),
        ("train/cat/a.png dev/cat/a.png", "the splits 'dev', 'train'"),
        ("val/cat/a.png test/cat/a.png", "the splits 'test', 'val'"),
        ("images/a.png depth/a.png", "'images' is not a class"),
        ("0.npy 0_label.npy 1.npy 1_label.npy", "samples with their labels beside them"),
    ],
)
def test_folders_that_are_no_classes(tmp_path, names, cause):
    with pytest.raises(stoker.DataError, match=cause):
        stoker.open(write_files(tmp_path, names))


def test_what_lies_beside_the_samples_is_named(tmp_path):
    write_tfrecord(
        write_files(tmp_path / "shards", "preview.png") / "a.tfrecord", [example({"id": 1})]
    )
    with pytest.raises(stoker.DataError, match=r"'a\.tfrecord' beside .* format=.tfrecord"):
        stoker.open(tmp_path / "shards")
    assert list(stoker.open(tmp_path / "shards", format="tfrecord")) == [{"id": 1}]
    np.save(write_files(tmp_path / "pictures", "a.png b.png") / "labels.npy", [0, 1])
    with pytest.warns(stoker.StokerWarning, match="labels.npy"):
        assert list(next(iter(stoker.open(tmp_path / "pictures")))) == ["image"]


def test_cifar_beside_its_archive(tmp_path):
    write_files(tmp_path / "set", "data_batch_1.bin", bytes(3073 * 2))
    shutil.move(
        shutil.make_archive(tmp_path / "cifar", "gztar", tmp_path / "set"), tmp_path / "set"
    )
    assert len(stoker.open(tmp_path / "set")) == 2


def test_raw_bytes_that_once_start_as_an_image_stay_bytes(tmp_path):
    values = [b"\x80\x81\x82\x83"] * 5 + [b"\xff\xd8\xff\x00"]
    write_tfrecord(tmp_path / "raw", [example({"image_raw": value}) for value in values])
    assert [sample["image_raw"] for sample in stoker.open(tmp_path / "raw")] == values


def test_transposed_arrays_numpy_strings_and_empty_lists_in_a_database(tmp_path):
    planes = np.arange(24, dtype=np.float32).reshape(2, 4, 3).transpose(2, 0, 1)
    points = [{"x": planes, "name": np.str_("é"), "tags": tags} for tags in [[]] * 9 + [["a"]]]
    write_tensorpack(tmp_path / "db", points, lambda point: pickle.dumps(point, 5))
    stoker.pack(tmp_path / "db", tmp_path / "pack")
    first, *_, last = stoker.open(tmp_path / "pack")
    np.testing.assert_array_equal(first["x"], planes)
    assert (first["name"], first["tags"], last["tags"]) == ("é", "[]", '["a"]')


def test_single_files_that_are_not_what_they_seem(tmp_path):
    write_tar(tmp_path / "pets.tar", {f"{pet}.{n}.png": PICTURE for pet in "ab" for n in range(3)})
    with pytest.raises(stoker.DataError, match="not a WebDataset"):
        stoker.open(tmp_path / "pets.tar")
    sound = io.BytesIO()
    with wave.open(sound, "wb") as recorder:
        recorder.setparams((1, 2, 8000, 0, "NONE", ""))
        recorder.writeframes(bytes(2000))
    write_files(tmp_path / "clips", "a.wav", sound.getvalue()[:40] + bytes(2004))
    with pytest.raises(stoker.DataError, match="gives the sound no length"):
        list(stoker.open(tmp_path / "clips"))
