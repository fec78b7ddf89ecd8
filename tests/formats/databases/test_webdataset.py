"""WebDataset tars, against the webdataset package and tars that other programs make."""

import io
import json
import os
import tarfile
import wave

import numpy as np
import pyarrow
import pytest
import webdataset
from database_writers import count_damage_found, encoded, write_tar
from helpers import assert_same, column, photo, run, shared, write_classes
from PIL import Image
from pyarrow import parquet

import stoker
from stoker import image

PICTURE = encoded(photo(4, 4))


def labelled(numbers, prefix=""):
    members = {}
    for number in numbers:
        members |= {f"{prefix}{number}.png": PICTURE, f"{prefix}{number}.cls": b"%d\n" % number}
    return members


def write_in_order(path, names):
    """Each file holds its position, and names may repeat."""
    with tarfile.open(path, "w") as archive:
        for position, name in enumerate(names.split()):
            header = tarfile.TarInfo(name)
            header.size = 2
            archive.addfile(header, io.BytesIO(b"%02d" % position))
    return path


def as_the_package_reads(path):
    fields = {"cls": ("label", int), "txt": ("text", bytes.decode), "pth": ("pth", bytes)}
    return [
        {"__key__": sample["__key__"]}
        | {
            name: read(sample[ending])
            for ending, (name, read) in fields.items()
            if ending in sample
        }
        for sample in webdataset.WebDataset(str(path), shardshuffle=False)
    ]


def wav(levels, rate):
    file = io.BytesIO()
    with wave.open(file, "wb") as writer:
        writer.setparams((1, 2, rate, 0, "NONE", ""))
        writer.writeframes(np.int16(levels).tobytes())
    return file.getvalue()


@pytest.mark.parametrize("name", ["sample.tgz", "."])
def test_what_webdataset_ships(name):
    folder = shared("formats/webdataset")
    expected = [
        {
            "image": np.asarray(Image.open(io.BytesIO(sample["png"])).convert("RGB")),
            "label": int(sample["cls"]),
            "__key__": sample["__key__"],
        }
        for sample in webdataset.WebDataset(str(folder / "sample.tgz"), shardshuffle=False)
    ]
    assert len(expected) == 90
    assert_same(stoker.open(folder / name), expected)


@pytest.mark.parametrize("suffix", ["tar", "tar.gz"])
def test_shards_from_its_writer(tmp_path, suffix):
    pixels, mask = np.asarray(photo(6, 8)), np.arange(48, dtype=np.uint8).reshape(6, 8)
    stored = {"png": pixels, "mask.png": encoded(Image.fromarray(mask)), "txt": "café"}
    stored |= {"json": {"a": [1]}, "npy": np.float32([[1, 2, 3]]), "wav": wav([0, 2**14], 8000)}
    with webdataset.ShardWriter(f"{tmp_path}/s-%d.{suffix}", maxcount=2, verbose=0) as writer:
        for number in range(23):
            writer.write({"__key__": f"a/{number}", "cls": number, "pth": b"\x80\2", **stored})
    (tmp_path / "s-0_stats.json").write_text("{}")
    before = sorted(os.listdir(tmp_path))
    expected = [
        {"image": pixels[:, ::-1], "mask": mask[:, ::-1], "label": number}
        | {"json": json.dumps({"a": [1]}), "text": "café", "data": stored["npy"]}
        | {"audio": np.float32([0, 0.5]), "sample_rate": 8000, "pth": b"\x80\2"}
        | {"__key__": f"a/{number}"}
        for number in range(23)
    ]
    assert_same(stoker.open(tmp_path).map(image.RandomFlip(1)), expected)
    assert sorted(os.listdir(tmp_path)) == before


@pytest.mark.parametrize("kind", [tarfile.USTAR_FORMAT, tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_long_names(tmp_path, kind):
    prefix = "é" * 60 + "/v1.0/" + "n" * (90 if kind == tarfile.USTAR_FORMAT else 300)
    path = write_tar(tmp_path / "data", labelled([1, 2], prefix) | labelled([3]), format=kind)
    assert column(stoker.open(path), "__key__") == [f"{prefix}1", f"{prefix}2", "3"]


@pytest.mark.parametrize("kind", ["gnu", "posix", "v7"])
def test_what_the_tar_command_makes_in_any_order(tmp_path, kind):
    members = labelled([1, 2]) | {"._1.png": b"fork", "README": b"hello"}
    for name, contents in members.items():
        (tmp_path / name).write_bytes(contents)
    names = ["2.cls", "1.png", "README", "._1.png", "1.cls", "2.png"]
    run("tar", f"--format={kind}", "-cf", "data", *[f"./{name}" for name in names], cwd=tmp_path)
    samples = list(stoker.open(tmp_path / "data"))
    assert [list(sample) for sample in samples] == [["image", "label", "__key__"]] * 2
    assert column(samples, "label") == [2, 1]
    assert column(samples, "__key__") == ["2", "1"]


def test_tars_that_were_joined(tmp_path):
    part = write_tar(tmp_path / "part", labelled([1, 2])).read_bytes()
    (tmp_path / "both").write_bytes(part + part)
    assert column(stoker.open(tmp_path / "both"), "label") == [1, 2, 1, 2]


def test_images_of_mixed_formats_share_a_field_unless_a_sample_has_both(tmp_path):
    jpeg = encoded(photo(4, 4), "JPEG")
    mixed = write_tar(tmp_path / "mixed", {"a/1.JPG": jpeg, "a/2.png": PICTURE})
    assert [list(sample) for sample in stoker.open(mixed)] == [["image", "__key__"]] * 2
    both = write_tar(tmp_path / "both", {"1.png": PICTURE, "1.jpg": jpeg})
    assert [list(sample) for sample in stoker.open(both)] == [["jpg", "png", "__key__"]]


def test_a_picture_that_is_renamed_to_mask_gives_its_numbers(tmp_path):
    numbers = np.eye(4, dtype=np.uint8)
    members = {"1.png": PICTURE, "1.seg.png": encoded(Image.fromarray(numbers))}
    (sample,) = stoker.open(write_tar(tmp_path / "data", members)).rename({"seg": "mask"})
    np.testing.assert_array_equal(sample["mask"], numbers, strict=True)


@pytest.mark.parametrize(
    "names",
    [
        ["cat/1.png", "cat/2.png", "dog/1.png"],
        ["pets/cat/1.png", "pets/cat/1.jpg", "pets/dog/1.png", "pets/dog/2.png"],
        ["1.png", "2.png", "labels.csv"],
        ["n01.tar", "n02.tar"],
        [f"cat.{number}.png" for number in range(300)],
    ],
)
def test_other_archives_are_not_taken_for_one(tmp_path, names):
    with pytest.raises(stoker.DataError, match=r"not a WebDataset.*extract it"):
        stoker.open(write_tar(tmp_path / "data.tar", dict.fromkeys(names, PICTURE)))


def test_an_archive_beside_class_folders_is_left_alone(tmp_path):
    write_tar(write_classes(tmp_path, 2) / "download.tar", labelled([1]))
    assert stoker.open(tmp_path).classes == ["blue", "green", "red"]


def test_splits_are_not_joined(tmp_path):
    write_tar(tmp_path / "pets_train0.tar", labelled([1]))
    write_tar(tmp_path / "pets_test0.tar", labelled([2]))
    with pytest.raises(stoker.DataError, match="the splits 'test', 'train'"):
        stoker.open(tmp_path)
    assert column(stoker.open(tmp_path, split="test"), "label") == [2]


@pytest.mark.parametrize(
    "names",
    [
        "a.txt b.txt b.cls a.cls a.txt",
        "a.txt a.cls b.txt b.cls a.txt c.txt c.cls a.cls",
        "1.txt 2.txt 3.txt",
        "1.pth 2.pth 3.pth",
        "1.txt 2.txt 3.txt 3.cls 4.txt",
    ],
)
def test_repeated_keys_and_samples_of_one_file(tmp_path, names):
    path = write_in_order(tmp_path / "a.tar", names)
    assert list(stoker.open(path)) == as_the_package_reads(path)


def test_a_file_that_comes_twice_in_a_row_is_refused_as_by_the_package(tmp_path):
    path = write_in_order(tmp_path / "a.tar", "a.txt a.cls a.txt")
    with pytest.raises(ValueError, match="duplicate file name"):
        as_the_package_reads(path)
    with pytest.raises(stoker.DataError, match=r"a\.tar: a\.txt: this file comes twice"):
        stoker.open(path)


def test_what_may_be_class_folders_needs_the_formats_name(tmp_path):
    path = write_in_order(tmp_path / "a.tar", "good/1.txt bad/1.txt bad/2.txt")
    with pytest.raises(stoker.DataError, match='format="webdataset"'):
        stoker.open(path)
    assert list(stoker.open(path, format="webdataset")) == as_the_package_reads(path)


def test_an_img2dataset_folder(tmp_path):
    (tmp_path / "_tmp").mkdir()
    (tmp_path / "_tmp/3.feather").write_bytes(b"ARROW1")
    for shard, keys in enumerate([["000000000", "000000002"], [], ["000020001"]]):
        parquet.write_table(pyarrow.table({"key": keys}), tmp_path / f"{shard:05}.parquet")
        (tmp_path / f"{shard:05}_stats.json").write_text('{"count": 3}')
        files = {"jpg": encoded(photo(4, 4), "JPEG"), "json": b"{}", "txt": b"a cat"}
        members = {f"{key}.{ending}": file for key in keys for ending, file in files.items()}
        write_tar(tmp_path / f"{shard:05}.tar", members)
    samples = list(stoker.open(tmp_path))
    assert [list(sample) for sample in samples] == [["image", "json", "text", "__key__"]] * 3
    assert column(samples, "__key__") == ["000000000", "000000002", "000020001"]
    (tmp_path / "00001.tar").unlink()
    with pytest.raises(stoker.DataError, match=r"a shard is missing: '00001\.tar'"):
        stoker.open(tmp_path, format="webdataset")


def test_a_bad_member_is_named(tmp_path):
    write_tar(tmp_path / "0.tar", labelled([1]))
    write_tar(tmp_path / "1.tar", labelled([2, 3]) | {"3.cls": b"cat"})
    with pytest.raises(stoker.DataError, match=r"1\.tar, record 1: 3\.cls: expected .* 'cat'"):
        list(stoker.open(tmp_path))


def test_links_are_refused(tmp_path):
    (tmp_path / "1.cls").write_text("1")
    (tmp_path / "1.png").symlink_to("1.cls")
    run("tar", "-cf", "data", "1.cls", "1.png", cwd=tmp_path)
    with pytest.raises(stoker.DataError, match=r"1\.png: links .* --dereference"):
        stoker.open(tmp_path / "data")


def test_a_tar_that_is_cut_short_or_damaged(tmp_path):
    path = write_tar(tmp_path / "data", labelled([1, 2], "n" * 120), format=tarfile.PAX_FORMAT)
    second_header = range(1024, 1024 + 148)
    assert count_damage_found(path, path, second_header) == len(second_header)
    assert count_damage_found(path, path, range(512, 560)) > 0
    for size in (8192, 8000, 4096, 1024):
        os.truncate(path, size)
        with pytest.raises(stoker.DataError, match=r"data: .*cut short"):
            stoker.open(path)


def test_a_member_beyond_the_limit_is_refused_before_it_is_read(tmp_path):
    header = tarfile.TarInfo("1.npy")
    header.size = 2**33 + 512  # Too large for octal digits.
    (tmp_path / "data").write_bytes(header.tobuf(tarfile.GNU_FORMAT))
    os.truncate(tmp_path / "data", header.size + 1536)
    with pytest.raises(stoker.DataError, match=f"1.npy: a record of {header.size} bytes is beyond"):
        list(stoker.open(tmp_path / "data"))
