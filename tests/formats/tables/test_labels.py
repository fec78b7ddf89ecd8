"""Which column is the label and what its cells mean, alike in a CSV file and in a DataFrame."""

import io

import numpy as np
import pandas as pd
import polars
import pyarrow
import pytest
from helpers import assert_same, column
from sklearn.preprocessing import LabelEncoder, MultiLabelBinarizer

import stoker


@pytest.fixture(params=["csv", "jsonl", "pandas", "polars", "parquet"])
def open_table(request, tmp_path):
    def open_as(text, **options):
        frame = pd.read_csv(io.StringIO(text), keep_default_na=False, na_values=[""])
        (tmp_path / "t.csv").write_text(text)
        frame.to_json(tmp_path / "t.jsonl", orient="records", lines=True)
        frame.to_parquet(tmp_path / "t.parquet")
        frames = {"pandas": frame, "polars": polars.from_pandas(frame)}
        return stoker.open(frames.get(request.param, tmp_path / f"t.{request.param}"), **options)

    return open_as


PETS = "age,kind,old\n3,dog,0\n14,cat,1\n5,dog,0\n"


@pytest.mark.parametrize("label", ["kind", "KIND", 1, -2])
def test_a_column_by_name_or_number_as_scikit_learn_encodes_it(open_table, label):
    theirs = LabelEncoder()
    numbers = theirs.fit_transform(["dog", "cat", "dog"]).tolist()
    flow = open_table(PETS, label=label)
    assert (column(flow, "label"), flow.classes) == (numbers, theirs.classes_.tolist())
    assert sorted(next(iter(flow))) == ["age", "label", "old"]


def test_without_the_option_words_stay_text_and_a_wrong_column_is_named(open_table):
    assert column(open_table(PETS), "kind") == ["dog", "cat", "dog"]
    for label in ["breed", 3]:
        with pytest.raises(stoker.UsageError, match=r"no column .*'age', 'kind', 'old'"):
            open_table(PETS, label=label)


def test_classes_give_the_order_or_the_names(open_table):
    flow = open_table(PETS, label="kind", classes=["dog", "eel", "cat"])
    assert (column(flow, "label"), flow.classes) == ([0, 2, 0], ["dog", "eel", "cat"])
    flow = open_table(PETS, label="old", classes=["young", "old"], fields=["age"])
    assert (list(flow)[1], flow.classes) == ({"age": 14, "label": 1}, ["young", "old"])
    with pytest.raises(stoker.DataError, match="'cat' is not among the classes"):
        list(open_table(PETS, label="kind", classes=["dog"]))


def test_numbers_stand_as_they_are(open_table):
    text = "price,side,label\n1.5,-1,x\n2,1,y\n"
    assert_same(open_table(text, label="price").select("label"), [{"label": 1.5}, {"label": 2.0}])
    flow = open_table(text, label="side")
    assert (column(flow, "label"), column(flow, "label.1")) == ([-1, 1], ["x", "y"])


@pytest.mark.parametrize(
    ("cells", "cause", "classes", "labels"),
    [
        ("cat/Cat./dog", "one class or two", ["cat", "dog"], [0, 0, 1]),
        ("US/us", "one class or two", ["us", "US"], [1, 0]),
        ("cat/\uff43\uff41\uff54", "one class or two", ["cat"], [0, 0]),
        ("EU/NA", "a class or a missing label", ["EU", "NA"], [0, 1]),
        ("hot dog/hot/dog", 'label_delimiter=" "', ["dog", "hot", "hot dog"], [2, 1, 0]),
        ("1/2/3/A", "labels here are numbers", ["1", "2", "3", "A"], [0, 1, 2, 3]),
    ],
)
def test_a_possible_slip_is_asked_and_classes_settle_it(open_table, cells, cause, classes, labels):
    text = "id,kind\n" + "".join(f"1,{cell}\n" for cell in cells.split("/"))
    with pytest.raises(stoker.DataError, match=cause):
        open_table(text, label="kind")
    assert column(open_table(text, label="kind", classes=classes), "label") == labels


def test_single_letters_differ_by_case_and_a_missing_label_is_named(open_table):
    assert open_table("id,kind\n1,a\n2,A\n", label="kind").classes == ["A", "a"]
    with pytest.raises(stoker.DataError, match=r"(line [23]|row 1).*(missing|null)"):
        list(open_table("id,kind\n1,cat\n2,\n", label="kind"))


def test_several_labels_in_a_cell_as_scikit_learn_encodes_them(open_table):
    cells = ["haze primary", "", "primary  road water"]
    theirs = MultiLabelBinarizer()
    expected = theirs.fit_transform([cell.split() for cell in cells]).astype(np.float32)
    text = "id,tags\n" + "".join(f"1,{cell}\n" for cell in cells)
    flow = open_table(text, label="tags", label_delimiter=" ")
    np.testing.assert_array_equal(next(iter(flow.batch(3)))["label"], expected, strict=True)
    assert flow.classes == theirs.classes_.tolist()
    (reordered,) = flow.with_classes(["snow", *reversed(flow.classes)]).batch(3)
    np.testing.assert_array_equal(reordered["label"], np.pad(expected[:, ::-1], [(0, 0), (1, 0)]))
    numbered = open_table("id,tags\n1,0|2\n2,2\n", label="tags", label_delimiter="|")
    assert column(numbered, "label") == [1, 0, 1, 0, 0, 1]


def test_several_columns_of_labels(open_table):
    flow = open_table("text,rude,spam\nhi,0,True\nbah,1,False\n", label=["spam", "rude"])
    assert flow.classes == ["spam", "rude"]
    expected = [
        {"text": "hi", "label": np.float32([1, 0])},
        {"text": "bah", "label": np.float32([0, 1])},
    ]
    assert_same(flow, expected)
    with pytest.raises(stoker.DataError, match="'kind' has"):
        open_table(PETS, label=["old", "kind"])


def test_splits_share_their_class_numbers(open_table):
    text = "kind,split\nfox,train\ncat,test\ndog,train\n"
    assert column(open_table(text, label="kind", split="train"), "label") == [2, 1]


def test_lists_categories_streams_and_parquet_splits(tmp_path):
    lists = pd.DataFrame({"tags": [["b", "a"], []], "kind": pd.Categorical(["y", "x"])})
    lists.to_json(tmp_path / "t.jsonl", orient="records", lines=True)
    for source in (lists, tmp_path / "t.jsonl"):
        assert column(stoker.open(source, label="tags", fields="kind"), "label") == [1, 1, 0, 0]
        assert column(stoker.open(source, label="kind", fields="label"), "label") == [1, 0]
    table = pyarrow.table({"kind": ["y", "x"]})
    assert column(stoker.open(table.to_reader(), label=0, classes=["y", "x"]), "label") == [0, 1]
    with pytest.raises(stoker.UsageError, match="pass classes"):
        stoker.open(table.to_reader(), label=0)
    (tmp_path / "set").mkdir()
    for split, kind in {"train": "dog", "test": "cat"}.items():
        pd.DataFrame({"kind": [kind]}).to_parquet(tmp_path / f"set/{split}.parquet")
    assert list(stoker.open(tmp_path / "set", split="train", label="kind")) == [{"label": 1}]
