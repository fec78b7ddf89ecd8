"""Folders and lists as people have them."""

import gzip
import os
import shutil
import tempfile
import unicodedata
import wave
from pathlib import Path

import numpy as np
import pytest
from helpers import STOKER, assert_same, column, photo, run, run_json
from PIL import Image

import stoker
from stoker import image


def write_images(folder, *names):
    for seed, name in enumerate(names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        photo(6, 8, seed).save(folder / name, None if "." in name else "PNG")
    return folder


def write_mask(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    mask = Image.new("P", (8, 6))
    mask.putpalette([255 - level for level in range(256) for _ in range(3)])
    mask.paste(value, (0, 0, 3, 6))
    mask.save(path)


def test_mixed_files_among_links_and_clutter(tmp_path):
    folder = write_images(tmp_path / "set", "cat/deep/er/c.JPG", ".cache/x.png", "__MACOSX/x.png")
    for index, mode in enumerate(["L", "LA", "RGBA", "P", "1"]):
        photo(9 + index, 20 - index).convert(mode).save(folder / "cat" / f"{index}.PNG")
    for name in ("Thumbs.db", "cat/Thumbs.db", "cat/desktop.ini", "cat/._0.PNG", ".DS_Store"):
        (folder / name).write_bytes(b"\0\5\x16\7")
    elsewhere = write_images(tmp_path / "elsewhere", "a.jpeg")
    (elsewhere / "b.png").symlink_to(folder / "cat/0.PNG")
    (folder / "dög").symlink_to(elsewhere)
    names = [*(f"cat/{n}.PNG" for n in range(5)), "cat/deep/er/c.JPG", "dög/a.jpeg", "dög/b.png"]
    expected = [
        {"image": np.asarray(Image.open(folder / name).convert("RGB")), "label": int(name > "d")}
        for name in names
    ]
    assert stoker.open(folder).classes == ["cat", "dög"]
    assert_same(stoker.open(folder), expected)
    (folder / "bird").symlink_to(tmp_path / "unmounted")
    with pytest.raises(OSError, match="bird: cannot follow the link"):
        stoker.open(folder)


def test_one_truncated_and_one_empty_file_among_100(tmp_path):
    folder = write_images(tmp_path / "set", *(f"{n % 4}/{n}.jpg" for n in range(100)))
    cut, empty = folder / "1/41.jpg", folder / "2/42.jpg"
    cut.write_bytes(cut.read_bytes()[:-15])
    empty.write_bytes(b"")
    with pytest.raises(stoker.DataError, match=r"41\.jpg: damaged JPEG: the file is truncated"):
        list(stoker.open(folder))
    with pytest.raises(stoker.DataError, match=r"42\.jpg: the file is empty"):
        list(stoker.open(folder).skip(50))
    whole = stoker.open(folder).skip_bad()
    with pytest.warns(UserWarning, match=r"4[12]\.jpg"):
        assert (len(list(whole)), whole.stats().samples_skipped) == (98, 2)
    with pytest.warns(UserWarning, match=r"4[12]\.jpg"):
        ranks = [list(stoker.open(folder).skip_bad().batch(2).shard(rank, 2)) for rank in (0, 1)]
    assert [len(steps) for steps in ranks] == [50, 50]
    assert sum(len(batch.get("label", ())) for steps in ranks for batch in steps) == 98
    result = stoker.pack(folder, tmp_path / "a.stk", skip_bad=True)
    assert (result.records, len(result.skipped)) == (98, 2)


def test_nested_folders_without_labels(tmp_path):
    write_images(tmp_path, "top.png", "train/a.png", "val/2020/b.png")
    assert [list(s) for s in stoker.open(tmp_path, format="unlabelled")] == [["image"]] * 3
    with pytest.warns(UserWarning, match="top.png"):
        assert stoker.open(tmp_path, format="classes").classes == ["train", "val"]
    write_images(tmp_path, "d/" * 70 + "a.png")
    with pytest.raises(stoker.DataError, match="nested more than 64 deep"):
        stoker.open(tmp_path, format="unlabelled")


def test_strays_of_another_medium_are_named(tmp_path):
    write_images(tmp_path, "a.png", "b.png")
    np.save(tmp_path / "mean.npy", np.zeros(3))
    with pytest.warns(UserWarning, match="are not images: 'mean.npy'"):
        assert len(stoker.open(tmp_path)) == 2
    np.save(tmp_path / "std.npy", np.ones(3))
    with pytest.raises(stoker.DataError, match=r'both images and \.npy files.*fields="data"'):
        stoker.open(tmp_path)
    assert column(stoker.open(tmp_path, fields="data"), "data") == [0, 0, 0, 1, 1, 1]
    assert [list(sample) for sample in stoker.open(tmp_path, fields="image")] == [["image"]] * 2


@pytest.mark.parametrize(
    ("images", "masks", "suffix"),
    [
        ("images", "masks", ""),
        ("JPEGImages", "SegmentationClass", ""),
        ("train_images", "train_masks", "_mask"),
    ],
)
def test_images_and_masks_are_paired_by_name(tmp_path, images, masks, suffix):
    folder = tmp_path / "set"
    write_images(folder / images, "a.jpg", "a.b.JPG", "city/c.png")
    for value, name in enumerate(["a", "a.b", "city/c"], 1):
        write_mask(folder / masks / f"{name}{suffix}.png", value)
    run(STOKER, "pack", folder / images, tmp_path / "a.stk", "--masks", folder / masks)
    assert_same(stoker.open(tmp_path / "a.stk"), stoker.open(folder))
    (batch,) = stoker.open(folder).map(image.RandomFlip(1), image.ToTensor()).batch(3)
    assert list(batch) == ["image", "mask"]
    assert batch["mask"][:, 0].tolist() == [[0] * 5 + [value] * 3 for value in (1, 2, 3)]


def test_what_cannot_be_paired_is_named(tmp_path):
    def error():
        return run(STOKER, "info", tmp_path, status=1).stderr

    write_images(tmp_path, "images/a.jpg", "images/b.jpg", "masks/a.png")
    assert f"no mask in {tmp_path}/masks for 'b.jpg'" in error()
    write_images(tmp_path, "masks/b.png", "masks/c.png")
    assert f"no image in {tmp_path}/images for 'c.png'" in error()
    write_images(tmp_path, "images/a.png")
    assert "'a.jpg' and 'a.png' have the same name" in error()
    write_images(tmp_path, "images/training/d.png")
    assert "several sets" in error()
    assert stoker.open(tmp_path, format="classes").classes == ["images", "masks"]


PLAIN = "in/a b.png,7\nin/é.png,0\n"
LISTS = {
    "spaces": "in/a b.png 7\nin/é.png 0",
    "tabs": PLAIN.replace(",", "\t"),
    "semicolons": PLAIN.replace(",", ";"),
    "header": "file,class\n" + PLAIN,
    "title row": "Holiday photos,\n\npath,label\n" + PLAIN,
    "quotes": '"in/a b.png" "7"\n"in/é.png" "0"\n',
    "blank lines": "\n\n" + PLAIN.replace("\n", "\n \n,\n"),
    "extra columns": 'id,path,note,label\n1,in/a b.png,"a, b",7\n2,in/é.png,,0\n',
    "a row of units": "path,label,size\n,id,px\n" + PLAIN.replace("\n", ",8\n"),
    "label first": "7,in/a b.png\n0,in/é.png\n",
    "Windows separators": PLAIN.replace("in/", ".\\in\\"),
    "up and down": PLAIN.replace("in/", "../lists/in/"),
}


@pytest.mark.parametrize("variant", LISTS)
def test_lists_as_people_save_them(tmp_path, variant):
    folder = write_images(tmp_path / "lists", "in/a b.png", "in/é.png")
    expected = [
        {"image": np.asarray(photo(6, 8, seed)), "label": label}
        for seed, label in enumerate([7, 0])
    ]
    for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"):
        for end in ("\n", "\r\n", "\r"):
            (folder / "list.txt").write_bytes(LISTS[variant].replace("\n", end).encode(encoding))
            flow = stoker.open(folder / "list.txt", encoding=encoding)
            assert_same(flow.select("image", "label"), expected)


def test_lists_without_labels_with_masks_and_from_another_root(tmp_path):
    write_images(tmp_path / "data", "a b.png", "c.jpg")
    write_mask(tmp_path / "data/m.png", 9)

    def read(text):
        (tmp_path / "list.gz").write_bytes(gzip.compress(text.encode()))
        return list(stoker.open(tmp_path / "list.gz", root=tmp_path / "data"))

    assert [list(sample) for sample in read("file\na b.png\nc.jpg\n")] == [["image"]] * 2
    assert column(read("cat c.jpg\n"), "label") == [0]
    assert read("c.jpg m.png\n")[0]["mask"].max() == 9
    with pytest.raises(stoker.DataError, match="line 2: 'cat' is no image"):
        read("c.jpg m.png\nc.jpg cat\n")
    with pytest.raises(stoker.DataError, match="an image and its mask"):
        read("c.jpg m.wav\n")


@pytest.mark.parametrize(("on_disk", "in_list"), [("NFC", "NFD"), ("NFD", "NFC")])
def test_accents_match_however_they_are_spelled(tmp_path, on_disk, in_list):
    letters = [chr(code) for code in range(0xC0, 0x180) if chr(code).isalpha()]
    letters += "ệ한がй"
    write_images(tmp_path, *(unicodedata.normalize(on_disk, f"{one}.png") for one in letters))
    text = unicodedata.normalize(in_list, "".join(f"{one}.png,café\n" for one in letters))
    (tmp_path / "list.csv").write_text(text + unicodedata.normalize(on_disk, "é.png,café"))
    assert column(stoker.open(tmp_path / "list.csv"), "label") == [0] * (len(letters) + 1)


def test_an_option_without_effect_is_refused(tmp_path):
    write_images(tmp_path, "cat/a.png")
    for options in [{"fields": "x"}, {"root": "."}, {"format": "text"}, {"format": "csv"}]:
        with pytest.raises(stoker.UsageError, match=next(iter(options))):
            stoker.open(tmp_path, **options)


def write_every_source(folder, value=0):
    """Returns the names to open. With another value, each has other samples of the same size."""
    for name in ("classes/cat/a.png", "pairs/images/a.png", "coco/a.png"):
        write_images(folder, name)
    for name in ("classes/cat/b.png", "pairs/masks/a.png"):
        write_mask(folder / name, value)
    (folder / "sounds").mkdir(exist_ok=True)
    with wave.open(str(folder / "sounds/a.wav"), "wb") as file:
        file.setparams((1, 1, 8000, 0, "NONE", ""))
        file.writeframes(bytes([value] * 10))
    (folder / "list.txt").write_text(f"classes/cat/a.png {value}\n")
    (folder / "lines.gz").write_bytes(gzip.compress(b"these are " + b"xy"[value:][:1] * 3))
    (folder / "idx").write_bytes(b"\0\0\x08\x02\0\0\0\1\0\0\0\1" + bytes([value]))
    (folder / "cifar.bin").write_bytes(bytes([value]) * 3073)
    (folder / "coco/a.json").write_text(
        '{"images": [{"id": "a", "file_name": "a.png"}], "annotations": '
        f'[{{"image_id": "a", "category_id": {value}, "bbox": [0, 0, 1, 1]}}]}}'
    )
    np.save(folder / "a.npy", np.full((2, 2), value, order="F"))
    np.savez_compressed(folder / "a.npz", x=np.full(2, value))
    names = "classes pairs sounds list.txt lines.gz idx cifar.bin coco/a.json a.npy a.npz"
    return names.split()


def test_packing_again_notices_a_change_in_every_source(tmp_path):
    def pack_all(value):
        names = write_every_source(tmp_path, value)
        return {
            run_json(STOKER, "pack", tmp_path / name, tmp_path / f"{at}.stk", *flags)["written"]
            for at, name in enumerate(names)
        }

    flags = []
    assert (pack_all(0), pack_all(0)) == ({True}, {False})
    with pytest.raises(AssertionError, match="a different pack"):
        pack_all(1)
    flags = ["--replace"]
    assert pack_all(1) == {True}


@pytest.mark.filterwarnings("ignore:.*no labels file")
def test_every_source_comes_back_from_a_pack_and_from_its_files(tmp_path):
    for at, name in enumerate(write_every_source(tmp_path / "data", 1)):
        run(STOKER, "pack", tmp_path / "data" / name, tmp_path / f"{at}.stk")
        run(STOKER, "unpack", tmp_path / f"{at}.stk", tmp_path / f"{at}")
        for copy in (f"{at}.stk", f"{at}"):
            assert_same(stoker.open(tmp_path / copy), stoker.open(tmp_path / "data" / name))


@pytest.mark.filterwarnings("ignore:.*are left out, since shards")
def test_an_archive_beside_the_classes_is_passed_over(tmp_path):
    folder = write_images(tmp_path / "set", "cat/a.png", "dog/b.png")
    for kind in ("gztar", "tar", "zip"):
        shutil.move(shutil.make_archive(tmp_path / "download", kind, folder / "cat"), folder)
    assert column(stoker.open(folder), "label") == [0, 1]


def test_every_source_opens_in_a_read_only_tree():
    # Root may write anywhere, and pytest's own folders are closed to anybody else.
    user = {"user": 65534, "group": 65534} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory() as name:
        top = Path(name)
        top.chmod(0o777)
        program, names = shutil.copy(STOKER, top), write_every_source(top / "data")
        paths = [top / "data", *(top / "data").rglob("*")]
        for path in paths:
            path.chmod(0o555 if path.is_dir() else 0o444)
        for at, source in enumerate(names):
            run(program, "pack", top / "data" / source, top / f"{at}.stk", **user)
        refused = run(program, "pack", top / "0.stk", top / "data/a.stk", status=1, **user)
        assert "Permission denied" in refused.stderr
        assert set((top / "data").rglob("*")) == set(paths[1:])
