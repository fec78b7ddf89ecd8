"""JSON Lines, against Hugging Face's datasets."""

import gzip
import json
import math

import datasets
import numpy as np
import pytest
import zstandard
from helpers import assert_same, column, photo

import stoker
from stoker import image

ROWS = [
    {
        "text": "caf\u00e9\n🙂",
        "id": 1,
        "meta": {"score": 1, "ok": True},
        "ids": [4, 5],
        "tags": ["a"],
    },
    {"text": "007", "id": 2, "meta": {"score": 0.5, "ok": False}, "ids": [6], "tags": ["b", "c"]},
]


def write(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def test_rows_that_datasets_wrote_and_reads(tmp_path):
    datasets.Dataset.from_list(ROWS).to_json(tmp_path / "t.jsonl")
    theirs = datasets.Dataset.from_json(str(tmp_path / "t.jsonl"), cache_dir=tmp_path / "cache")
    ours = [one | {"tags": json.loads(one["tags"])} for one in stoker.open(tmp_path / "t.jsonl")]
    assert_same(
        [dict(sorted(one.items())) for one in ours],
        [dict(sorted(one.items())) for one in theirs.flatten()],
    )


@pytest.mark.parametrize(
    ("name", "encode"),
    [
        ("t.txt", lambda text: ("\ufeff" + text.replace("\n", "\r\n\r\n")).encode()),
        ("t.jsonl", lambda text: text.encode("utf-16")),
        ("t.json", lambda text: text.encode()),
        ("t.json", lambda _: json.dumps(ROWS, indent=2).encode()),
        ("t.json.gz", lambda text: gzip.compress(text.encode())),
        ("t.jsonl.zst", lambda text: zstandard.compress(text.encode())),
    ],
)
def test_every_container_gives_the_same(tmp_path, name, encode):
    plain = write(tmp_path / "plain.jsonl", ROWS)
    (tmp_path / "set").mkdir()
    (tmp_path / "set" / name).write_bytes(encode(plain.read_text()))
    assert_same(stoker.open(tmp_path / "set" / name), stoker.open(plain))
    if name != "t.txt":
        (tmp_path / "set/dataset_info.json").write_text('{"description": "about it"}')
        assert_same(stoker.open(tmp_path / "set"), stoker.open(plain))


def test_gaps_mixed_types_and_lists_of_objects(tmp_path):
    messages = [{"role": "user", "content": "hi"}]
    rows = [
        {"images": [], "a": 1, "b": "x", "c": 7, "big": 2**64 - 1, "messages": messages},
        {"images": [1.5], "a": math.nan, "b": None, "c": "seven", "big": 10**30},
    ]
    first, second = stoker.open(write(tmp_path / "t.jsonl", rows))
    assert json.loads(first.pop("messages")) == messages
    assert_same(
        [first], [{"images": np.zeros(0), "a": 1.0, "b": "x", "c": "7", "big": str(2**64 - 1)}]
    )
    assert (math.isnan(second["a"]), second["b"], second["messages"]) == (True, "", "[]")
    assert stoker.pack(tmp_path / "t.jsonl", tmp_path / "t.stk").records == 2


def test_a_damaged_row_is_named_and_can_be_skipped(tmp_path):
    (tmp_path / "t.jsonl").write_bytes(b'{"id": 1}\n\n{"id": 2\n[3]\n{"id": "\xe9"}\n{"id": 5}')
    flow = stoker.open(tmp_path / "t.jsonl")
    for row, cause in enumerate(
        ["3: invalid JSON", "4: expected a JSON object", "5: .*encoding="], 1
    ):
        with pytest.raises(stoker.DataError, match=rf"t\.jsonl, line {cause}"):
            list(flow.skip(row))
    with pytest.warns(stoker.StokerWarning):
        assert column(flow.skip_bad()) == [1, 5]


def test_a_rare_key_in_a_large_corpus_is_never_dropped_unasked(tmp_path):
    rows = [{"text": "x" * 2**20}] * 40
    rows[1] = {"text": "y", "split": "test"}
    with pytest.raises(stoker.DataError, match=r"line 2: the key 'split' .* 'fields'"):
        list(stoker.open(write(tmp_path / "t.jsonl", rows)))
    assert list(stoker.open(tmp_path / "t.jsonl", fields="text").take(2))[1] == {"text": "y"}


def test_boxes_follow_their_image_or_are_refused(tmp_path):
    photo(6, 8).save(tmp_path / "a.png")
    rows = [{"image": "a.png", "boxes": boxes} for boxes in ([[0, 0, 3, 4]], [])]
    flow = stoker.open(write(tmp_path / "t.jsonl", rows)).map(image.RandomFlip(1))
    assert [sample["boxes"].tolist() for sample in flow] == [[[5, 0, 8, 4]], []]
    for objects in [{"bbox": [[0, 0, 3, 4]]}, [{"bbox": [0, 0, 3, 4]}]]:
        flow = stoker.open(write(tmp_path / "t.jsonl", [{"image": "a.png", "objects": objects}]))
        with pytest.raises(stoker.UsageError, match=r"'objects.*would not move"):
            list(flow.map(image.RandomFlip(1)))
