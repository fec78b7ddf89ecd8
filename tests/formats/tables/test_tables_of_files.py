"""Tables whose rows name files, as Kaggle and the Hugging Face Hub have them."""

import json
import wave

import numpy as np
import pandas as pd
import pytest
from datasets.packaged_modules.imagefolder.imagefolder import ImageFolder
from helpers import STOKER, assert_same, column, photo, run, run_json

import stoker


def write_photos(folder, *names):
    for seed, name in enumerate(names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        photo(6, 8, seed).save(folder / name)


def opened(folder, text, **options):
    (folder / "t.csv").write_text(text)
    return stoker.open(folder / "t.csv", **options)


def paths(flow):
    return column(flow.with_path("file"), "file")


@pytest.mark.parametrize("kind", ["csv", "jsonl"])
def test_metadata_in_each_split_as_datasets_reads_it(tmp_path, kind):
    folder = tmp_path / "set"
    for split in ("train", "test"):
        write_photos(folder / split, "a.png", "deep/b.png", "depth.png", "unlisted.png")
        names = {"file_name": ["deep/b.png", "a.png"], "depth_file_name": ["depth.png"] * 2}
        frame = pd.DataFrame(names | {"text": [f"a {split}, cat", "a dog"], "stars": [1, 2]})
        if kind == "csv":
            frame.to_csv(folder / split / "metadata.csv", index=False)
        else:
            frame.to_json(folder / split / "metadata.jsonl", orient="records", lines=True)
    with pytest.raises(stoker.DataError, match="the splits 'test', 'train'"):
        stoker.open(folder)
    builder = ImageFolder(
        data_files={"test": [str(path) for path in folder.glob("test/**/*.*")]},
        cache_dir=str(tmp_path / "cache"),
    )
    builder.download_and_prepare()
    for flow in (stoker.open(folder, split="test"), stoker.open(folder / "test")):
        assert_same(flow, builder.as_dataset("test"))


def test_metadata_in_some_folders(tmp_path):
    write_photos(tmp_path, "train/cat/a.png", "train/dog/a.png", "test/b.png")
    for name in ("cat", "dog"):
        (tmp_path / f"train/{name}/metadata.csv").write_text(f"file_name,label\na.png,{name}\n")
    train = stoker.open(tmp_path, split="train")
    assert (paths(train), column(train, "label")) == (["cat/a.png", "dog/a.png"], [0, 1])
    assert paths(stoker.open(tmp_path, split="test")) == ["b.png"]
    (tmp_path / "train/dog/metadata.csv").unlink()
    for source, options in [(tmp_path / "train", {}), (tmp_path, {"split": "train"})]:
        with pytest.raises(stoker.DataError, match="dog' has no metadata"):
            stoker.open(source, **options)
    assert stoker.open(tmp_path / "train", format="classes").classes == ["cat", "dog"]


def test_ids_without_their_extension(tmp_path):
    write_photos(tmp_path / "train", "007.jpg", "1.PNG", "0.png", "a.b.png")
    text = "id,label\n007,1\n1,0\na.b,1\n"
    flow = opened(tmp_path, text, root=tmp_path / "train")
    assert (paths(flow), column(flow)) == (["007.jpg", "1.PNG", "a.b.png"], ["007", "1", "a.b"])
    assert list(next(iter(opened(tmp_path, text)))) == ["id", "label"]
    with pytest.raises(OSError, match=r"line 5.*gone"):
        list(opened(tmp_path, text + "gone,0\n", root=tmp_path / "train"))
    with pytest.raises(stoker.DataError, match="name no image"):
        opened(tmp_path, text, root=tmp_path)
    write_photos(tmp_path / "train", "1.jpg")
    with pytest.raises(stoker.DataError, match=r"'1' may be any of '1\.PNG', '1\.jpg'"):
        opened(tmp_path, text, root=tmp_path / "train")


def test_numbers_beside_their_names_as_in_esc_50(tmp_path):
    for name in "ab":
        with wave.open(str(tmp_path / f"{name}.wav"), "wb") as file:
            file.setparams((1, 1, 8000, 0, "NONE", ""))
            file.writeframes(bytes(4))
    text = "filename,fold,target,category\na.wav,1,2,crow\nb.wav,2,0,dog\n"
    flow = opened(tmp_path, text)
    assert (column(flow, "label"), flow.classes) == ([2, 0], ["dog", "unused 1", "crow"])
    assert list(next(iter(flow))) == ["audio", "sample_rate", "label", "fold", "category"]
    assert column(flow.filter(lambda sample: sample["fold"] == 2), "label") == [0]
    (sample,) = opened(tmp_path, "path,sample_rate\na.wav,16000\n")
    assert (sample["sample_rate"], sample["sample_rate.1"]) == (8000, 16000)
    (sample,) = opened(tmp_path, "path\na.wav\n", fields=["audio", "sample_rate"])
    assert sample["sample_rate"] == 8000
    with pytest.raises(stoker.DataError, match="'target' or 'category', which disagree"):
        opened(tmp_path, text + "a.wav,1,0,crow\n")
    with pytest.raises(stoker.DataError, match=r"any of the columns 'class', 'category'.*label="):
        opened(tmp_path, "file,class,category\na.wav,crow,bird\n")


def test_fields_say_which_columns_are_files(tmp_path):
    write_photos(tmp_path, "a.png", "b.png")
    text = "path,label,url\na.png,STOP,host/c.jpg\n"
    assert column(opened(tmp_path, text), "url") == ["host/c.jpg"]
    (sample,) = opened(tmp_path, text, fields=["path", "text=label"])
    assert sample == {"path": "a.png", "text": "STOP"}
    (sample,) = opened(tmp_path, "x,y\na,b\n", fields=["image=y", "first.image=x"])
    np.testing.assert_array_equal(sample["image"], photo(6, 8, 1))
    np.testing.assert_array_equal(sample["first.image"], photo(6, 8, 0))
    (sample,) = opened(tmp_path, "x,mask\na,b.png\n", fields=["image=x", "mask"])
    assert sample["mask"].shape == (6, 8, 3)
    (sample,) = opened(tmp_path, "a.png,3,cat\n", fields=["image", "age", "label"])
    assert (sample["age"], sample["label"]) == (3, 0)
    assert opened(tmp_path, "a.png,a very fine old cat\n", label=1).classes == [
        "a very fine old cat"
    ]


def test_packing_again_notices_a_second_file_and_keeps_paths(tmp_path):
    write_photos(tmp_path, "a.png", "b.png")
    flow = opened(tmp_path, "image,hint\na.png,b.png\n")
    assert [stoker.pack(flow, tmp_path / "t.stk").written for _ in range(2)] == [True, False]
    photo(9, 9).save(tmp_path / "b.png")
    assert stoker.pack(flow, tmp_path / "t.stk", if_exists="replace").written
    assert column(stoker.open(tmp_path / "t.stk").with_path(), "path") == ["a.png"]
    with pytest.raises(stoker.UsageError, match="does not come from a file"):
        list(opened(tmp_path, "a,b\n1,2\n").with_path())


def test_info_tells_what_it_found_and_a_call_that_works(tmp_path):
    write_photos(tmp_path, "a.png", "b.png")
    table = tmp_path / 'the "pets".csv'
    rows = "a.png;dog;1;train\nb.png;cat;2;test\nb.png;dog;3O;train\n"
    table.write_text("Pets\n\npath;kind;age;split\n" + rows)
    info = run_json(STOKER, "info", table, "--label", "kind")
    assert (info["format"], info["splits"], info["split"]) == ("table", ["test", "train"], "train")
    assert info["class_counts"] == {"cat": 0, "dog": 2}
    assert [(one["name"], one["kind"]) for one in info["fields"]][:3] == [
        ("image", "image"),
        ("label", "array"),
        ("age", "text"),
    ]
    assert column(eval(info["call"]), "label") == [1, 1]
    text = run(STOKER, "info", table, "--label", "1").stdout
    for line in ["header is line 3", "since line 6 has '3O'", "line 1: 'Pets'", "dog: 2"]:
        assert line in text


def test_info_names_the_files_that_it_passes_over(tmp_path):
    write_photos(tmp_path, "cat/a.png", "cat/b.png", "dog/a.png")
    for name in ("cat/a.json", "dog/a.json", "labels.csv"):
        (tmp_path / name).write_text(json.dumps({}))
    info = run_json(STOKER, "info", tmp_path)
    assert info["passed_over"] == ["the file 'labels.csv'", "2 files such as 'a.json'"]
    assert (info["format"], info["class_counts"]) == ("classes", {"cat": 2, "dog": 1})


def test_tags_and_captions_are_text_until_they_are_called_the_label(tmp_path):
    write_photos(tmp_path, "a.png", "b.png")
    tags = "path,tags\na.png,cat dog\nb.png,dog\n"
    flow = opened(tmp_path, tags)
    assert (column(flow, "tags"), flow.classes) == (["cat dog", "dog"], [])
    flow = opened(tmp_path, tags, label="tags", label_delimiter=" ")
    assert (column(flow, "label"), flow.classes) == ([1, 1, 0, 1], ["cat", "dog"])
    captions = "a.png,A dog in the fog\nb.png,A cat on a mat\n"
    assert column(opened(tmp_path, captions), "text") == ["A dog in the fog", "A cat on a mat"]
    assert column(opened(tmp_path, captions, label=1), "label") == [1, 0]


@pytest.mark.parametrize("name", ["metadata.csv", "metadata.jsonl"])
def test_an_empty_metadata_file_is_not_passed_over(tmp_path, name):
    write_photos(tmp_path, "a.png")
    (tmp_path / name).touch()
    with pytest.raises(stoker.DataError, match=f"{name}: .*(empty|no rows)"):
        stoker.open(tmp_path)
    assert len(stoker.open(tmp_path, format="unlabelled")) == 1
