"""Whichever split of a pattern or a list is opened, a class has the same number."""

import json

import pandas as pd
import pytest
from helpers import column
from layout_writers import put, put_photos, write_voc

import stoker

KINDS = {"train": ["dog", "fox"], "val": ["fox", "ant"], "test": ["cat"]}
CLASSES = ["ant", "cat", "dog", "fox"]


def assert_shared(source, **options):
    for split, kinds in KINDS.items():
        flow = stoker.open(source, split=split, **options)
        assert flow.classes == CLASSES
        assert sorted(column(flow, "label")) == sorted(map(CLASSES.index, kinds))


def write_table(path, kinds):
    path.parent.mkdir(exist_ok=True)
    frame = pd.DataFrame({"id": range(len(kinds)), "kind": kinds})
    if path.suffix == ".jsonl":
        frame.to_json(path, orient="records", lines=True)
    else:
        getattr(frame, f"to_{path.suffix[1:]}")(path, index=False)


@pytest.mark.parametrize("ending", ["csv", "jsonl", "parquet"])
@pytest.mark.parametrize("layout", ["{split}", "{split}-{number}", "{split}/{number}"])
def test_tables(tmp_path, ending, layout):
    for split, kinds in KINDS.items():
        shards = [kinds] if layout == "{split}" else [[kind] for kind in kinds]
        for number, rows in enumerate(shards):
            write_table(tmp_path / f"{layout.format(split=split, number=number)}.{ending}", rows)
    braces = layout.format(split="{val,train,test}", number="*") + f".{ending}"
    files = sorted(tmp_path.rglob("*.*"))
    for source in (tmp_path, tmp_path / f"**/*.{ending}", tmp_path / braces, files):
        assert_shared(source, label="kind")


@pytest.mark.parametrize("ending", ["csv", "jsonl", "parquet"])
def test_several_labels_and_files_without_classes(tmp_path, ending):
    write_table(tmp_path / f"train.{ending}", ["dog|fox"])
    write_table(tmp_path / f"val.{ending}", ["cat"])
    write_table(tmp_path / f"test.{ending}", [""])
    write_table(tmp_path / f"sample_submission.{ending}", ["unknown"])
    flow = stoker.open(tmp_path / "*", split="train", label="kind", label_delimiter="|")
    assert (flow.classes, column(flow, "label")) == (["cat", "dog", "fox"], [0, 1, 1])


@pytest.mark.parametrize("line", ["a.png {}\n", "{} a.png\n"])
def test_plain_lists_beside_one_without_labels(tmp_path, line):
    put_photos(tmp_path, "a.png")
    for split, kinds in KINDS.items():
        put(tmp_path / f"{split}.txt", "".join(map(line.format, kinds)))
    put(tmp_path / "eval.txt", "a.png\n")
    assert_shared(tmp_path / "*.txt")


def write_class_folders(folder):
    for split, kinds in KINDS.items():
        put_photos(folder / split, " ".join(f"{kind}/a.png" for kind in kinds))
    return folder


def test_class_folders_beside_one_without_labels(tmp_path):
    put_photos(write_class_folders(tmp_path) / "eval", "a.png")
    folders = [tmp_path / split for split in KINDS]
    for source in (tmp_path, tmp_path / "*", tmp_path / "{val,train,test}", folders):
        assert_shared(source)
    assert stoker.open(tmp_path / "*", split="eval").classes == []
    assert column(stoker.open(folders, split="test", classes=["dog", "cat"]), "label") == [1]


def test_the_class_folders_of_several_sites(tmp_path):
    put_photos(tmp_path, "a/train/fox/a.png b/train/dog/a.png a/test/cat/a.png b/val/fox/a.png")
    put_photos(tmp_path, "b/val/ant/a.png")
    assert_shared(tmp_path / "*/*")


def test_packs_and_folders_with_metadata(tmp_path):
    write_class_folders(tmp_path / "photos")
    for split, kinds in KINDS.items():
        stoker.pack(tmp_path / "photos" / split, tmp_path / f"{split}.stk")
        rows = "".join(f"{kind}/a.png,{kind}\n" for kind in kinds)
        put(tmp_path / "photos" / split / "metadata.csv", "file_name,label\n" + rows)
    assert_shared(tmp_path / "*.stk")
    assert_shared(tmp_path / "photos/*")


def test_the_background_stays_first(tmp_path):
    for split, kind in {"train": "Eel", "test": "Ant"}.items():
        write_voc(tmp_path / split, {"a": [(kind, [1, 1, 9, 9], 0)]}, {})
    for split, label in {"train": 2, "test": 1}.items():
        flow = stoker.open(tmp_path / "*", split=split)
        assert flow.classes == ["__background__", "Ant", "Eel"]
        assert column(flow, "labels") == [label]


def write_coco(path, number, name):
    images = [{"id": 1, "file_name": "a.png", "width": 32, "height": 24}]
    objects = [{"id": 1, "image_id": 1, "category_id": number, "bbox": [1, 1, 4, 4]}]
    categories = [{"id": number, "name": name}]
    put(path, json.dumps({"images": images, "annotations": objects, "categories": categories}))


def test_stored_numbers_stay_unless_they_clash(tmp_path):
    def labels():
        flows = [stoker.open(tmp_path / "*.json", split=split) for split in ("train", "val")]
        assert flows[0].classes == flows[1].classes
        return [column(flow, "labels") for flow in flows]

    put_photos(tmp_path, "a.png")
    write_coco(tmp_path / "train.json", 3, "cat")
    write_coco(tmp_path / "val.json", 1, "dog")
    assert labels() == [[3], [1]]
    write_coco(tmp_path / "val.json", 3, "ant")
    assert labels() == [[4], [3]]
    put(tmp_path / "test.json", '{"images": [')
    with pytest.raises(stoker.DataError, match=r"classes of the other splits.*test\.json"):
        labels()


def test_a_users_format_is_told_the_other_splits(tmp_path):
    def read(candidate):
        return stoker.from_items([{"text": path} for path in candidate.other_splits])

    stoker.register_format("others", fits=lambda file: False, read=read, joins_files=True)
    paths = [str(put(tmp_path / name, "x")) for name in ("train", "val", "notes")]
    assert column(stoker.open(paths, format="others", split="train"), "text") == [paths[1]]
