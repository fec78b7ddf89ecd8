"""CSV and TSV, against pandas, and as people and spreadsheets save them."""

import csv
import gzip
import io
import math
import random

import numpy as np
import pandas as pd
import pytest
import zstandard
from helpers import STOKER, assert_same, column, run

import stoker

HEADER = ["id", "age", "score", "member", "review"]
ROWS = [
    ["007", 31, 0.5, True, 'good,\n"really"; café'],
    ["120", -45, 1250.25, False, "bad"],
    ["031", 0, 3.0, True, ""],
]
EXPECTED = [dict(zip(HEADER, row, strict=True)) for row in ROWS]


def text_of(rows=(HEADER, *ROWS), cell=lambda value: value, **dialect):
    text = io.StringIO()
    writer = csv.writer(text, **{"lineterminator": "\n"} | dialect)
    writer.writerows([map(cell, row) for row in rows])
    return text.getvalue()


def opened(folder, text, name="t.csv", **options):
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return stoker.open(folder / name, **options)


def german(value):
    return f"{value:,}".translate(str.maketrans(",.", ".,")) if type(value) is float else value


def filled(*rows):
    return [[*row, *[""] * (len(HEADER) - len(row))] for row in rows]


SPELLINGS = {
    "semicolons": text_of(delimiter=";"),
    "tabs": text_of(delimiter="\t"),
    "bars": text_of(delimiter="|"),
    "all quoted": text_of(quoting=csv.QUOTE_ALL),
    "CRLF": text_of().replace("\n", "\r\n"),
    "CR": text_of().replace("\n", "\r"),
    "no last line end": text_of().rstrip("\n"),
    "byte order mark": "\ufeff" + text_of(),
    "UTF-16": text_of(delimiter="\t").encode("utf-16"),
    "gzip": gzip.compress(text_of().encode()),
    "zstd": b"".join(zstandard.compress(part.encode()) for part in text_of().partition("bad")),
    "decimal commas": text_of(cell=german, delimiter=";"),
    "quoted decimal commas": text_of(cell=german),
    "thousands": text_of(cell=lambda one: f"{one:,}" if type(one) is float else one),
    "upper case": text_of(cell=lambda one: str(one).upper() if type(one) is bool else one),
    "spaces": text_of(cell=lambda one: one if one in (ROWS[0][4], "") else f" {one} "),
    "a title": "Members, spring\n\n" + text_of(),
    "titles from a spreadsheet": text_of([*filled(["Members"], ["Year", 2024], []), HEADER, *ROWS]),
    "a hint for Excel": "sep=;\n" + text_of(delimiter=";"),
    "remarks": '# By "me\n' + text_of() + "# The end\n",
    "empty rows": text_of([[], HEADER, *filled([]), ROWS[0], [], *ROWS[1:], *filled([], [])]),
    "empty columns": text_of([["", *row, "", ""] for row in [HEADER, *ROWS]]),
    "totals": text_of([HEADER, *ROWS, ["Total", -14, 1253.75, "", ""]]),
    "joined": text_of([HEADER, ROWS[0]]) + "\ufeff" + text_of([HEADER, *ROWS[1:]]),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_the_same_typed_fields(tmp_path, spelling):
    assert_same(opened(tmp_path, SPELLINGS[spelling]), EXPECTED)


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize("seed", range(8))
def test_random_tables_that_pandas_wrote(tmp_path, seed, delimiter):
    rng, pick = np.random.default_rng(seed), random.Random(seed)
    count = pick.choice([1, 2, 5, 400])
    words = [
        "w" + "".join(pick.choices('ab ,;"\n|é#', k=pick.randrange(9))) + "w" for _ in range(count)
    ]
    columns = {
        "whole": rng.integers(-(2**62), 2**62, count),
        "real": rng.normal(size=count) * 10.0 ** rng.integers(-30, 30, count),
        "with gaps": np.where(np.arange(count) % 3 == 1, np.nan, rng.random(count)),
        "truth": rng.random(count) > 0.5,
        "words": words,
    }
    names = pick.sample(list(columns), len(columns))
    decimal = "," if delimiter == ";" else "."
    pd.DataFrame(columns)[names].to_csv(
        tmp_path / "t.csv", sep=delimiter, decimal=decimal, index=False
    )
    theirs = pd.read_csv(tmp_path / "t.csv", sep=delimiter, decimal=decimal)
    assert_same(stoker.open(tmp_path / "t.csv"), theirs.to_dict("records"))


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        ("1/NA/3", [1.0, math.nan, 3.0]),
        ("1/1O/3", ["1", "1O", "3"]),
        ("007/12", ["007", "12"]),
        ("99999999999999999999/1", ["99999999999999999999", "1"]),
        ("9007199254740993/", ["9007199254740993", ""]),
        ("1e3/-.5/+2/\u22124/inf", [1000.0, -0.5, 2.0, -4.0, math.inf]),
        ("1'200/1\u202f000", [1200, 1000]),
        ("\uff11\uff0e\uff15/#DIV", ["\uff11\uff0e\uff15", "#DIV"]),
        ("\uff11\uff0e\uff15/#NUM!", [1.5, math.nan]),
        ("1.5/(3.25)/2.5-/(4)", [1.5, -3.25, -2.5, -4.0]),
        ("(0.25)/(1.5)", ["(0.25)", "(1.5)"]),
        ("2/3-/(-1)", ["2", "3-", "(-1)"]),
        ("101 202/303 404", ["101 202", "303 404"]),
        ("2024-01-02/NA", ["2024-01-02", "NA"]),
        ("TRUE//false", [1.0, math.nan, 0.0]),
    ],
)
def test_a_column_has_the_type_that_fits_all_its_cells(tmp_path, cells, values):
    text = "name,x\n" + "".join(f"row,{cell}\n" for cell in cells.split("/"))
    assert_same(opened(tmp_path, text).select("x"), [{"x": value} for value in values])


@pytest.mark.parametrize(
    ("text", "cause", "options", "first"),
    [
        ("a;b\n1,234;x\n", "line 2: '1,234' .* decimal=", {"decimal": ","}, {"a": 1.234, "b": "x"}),
        ("a;b\n1.234;x\n", "line 2: '1.234' .* decimal=", {"decimal": ","}, {"a": 1234, "b": "x"}),
        (
            "a;b,c\nd;e,f\n",
            "by ',' or by ';'.*delimiter=",
            {"delimiter": ";"},
            {"a": "d", "b,c": "e,f"},
        ),
        ("0,1,2\n5,4,3\n", "line 1 could be a header", {"header": True}, {"0": 5, "1": 4, "2": 3}),
        (
            "land,2019,2020\nPeru,1,2\n",
            "could be a header",
            {"header": True, "fields": "2020"},
            {"2020": 2},
        ),
        (
            "1,2O\n5,4\n",
            "line 1 could be a header",
            {"header": False},
            {"field_0": 1, "field_1": "2O"},
        ),
        (
            "Go.\tVa !\nHi.\tSalut !\n",
            "could be a header",
            {"header": False, "fields": ["en", "fr"]},
            {"en": "Go.", "fr": "Va !"},
        ),
        ("id,mass\nno,kg\n1,2\n", "line 2 .* units", {"header": True}, {"id": "no", "mass": "kg"}),
        ("x\n1,5\n2,5\n", "line 1: expected 2 cells", {"delimiter": ";"}, {"x": 1.5}),
    ],
)
def test_what_is_ambiguous_is_asked_and_an_option_settles_it(tmp_path, text, cause, options, first):
    with pytest.raises(stoker.DataError, match=rf"t\.csv.*{cause}"):
        opened(tmp_path, text)
    assert next(iter(opened(tmp_path, text, **options))) == first


@pytest.mark.parametrize(
    ("text", "names", "count"),
    [
        ("1,2,3\n4,5,6\n", "field_0 field_1 field_2", 2),
        ("1,,3\n4,5,6\n", "field_0 field_1 field_2", 2),
        ("Iris,,\n5.1,3.5,setosa\n4.9,3,setosa\n", "field_0 field_1 field_2", 2),
        ("ham\tsee you\nspam\twin now\nham\tok\n", "field_0 field_1", 3),
        ("english,french\none,un\ntwo,deux\n", "english french", 2),
        ("name,2019,2020\nPeru,1,2\n", "name 2019 2020", 1),
        (",0,1\n0,5,6\n1,7,8\n", "field_0 0 1", 2),
        ("0,1,2\n0.5,0.25,1.5\n", "0 1 2", 1),
        ("a,,c\n1,2,3\n", "a field_1 c", 1),
        ("v1,v2,,\nham,Go,,\nspam,Free,more,\nham,Ok,,\n", "v1 v2 field_2", 3),
        ("a,a,b\n1,2,3\n", "a a.1 b", 1),
        ("Scores\n\nscore\n1\n2\n", "score", 2),
        ("text\none; two\ntext\n# three\n", "text", 3),
        ("who,score\nBo,absent\nAl,3\nCy,4\n", "who score", 3),
    ],
)
def test_no_row_is_lost_to_the_header(tmp_path, text, names, count):
    flow = opened(tmp_path, text)
    assert (list(next(iter(flow))), len(flow)) == (names.split(), count)


@pytest.mark.parametrize("first", ['"Hello, he said', '"Hello" he said', 'a 5" nail'])
def test_a_tsv_without_quoting_loses_no_row(tmp_path, first):
    sentences = [first, "plain", 'and goodbye"', "last"]
    text = "sentence\tlabel\n" + "".join(f"{one}\t1\n" for one in sentences)
    assert column(opened(tmp_path, text, "t.tsv"), "sentence") == sentences
    late = text.replace("\n", "\n" + "filler\t0\n" * 500, 1)
    assert column(opened(tmp_path, late, "t.tsv"), "sentence")[500:] == sentences


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a,b\n1,2\n3,4,5\n6,7\n", "line 3: expected 2 cells, got 3"),
        ("a,b,c\n1,2,3\n4,5", "line 3: expected 3 cells, got 2"),
        ('a,b\n1,"x\n2,y\n', "line 2: a quotation mark is not closed"),
        ('a,b\n1,"x\n2,"y" z\n3,"w"\n', "line 2: a quotation mark is not closed"),
        (b"a,b\n1,x\n2,caf\xe9\n", "line 3: expected UTF-8 .*encoding="),
        ("a,b\n", "no rows"),
        (zstandard.compress(b"a,b\n" + b"1,2\n" * 99)[:-3], "zstd: the file is truncated"),
    ],
)
def test_damage_is_named_with_its_line(tmp_path, text, cause):
    with pytest.raises(stoker.DataError, match=rf"t\.csv.*{cause}"):
        opened(tmp_path, text)


def test_fields_pick_and_rename_and_any_text_can_be_a_table(tmp_path):
    flow = opened(tmp_path, text_of(), fields=["text=review", "age"])
    assert list(flow)[1] == {"text": "bad", "age": -45}
    with pytest.raises(stoker.UsageError, match="no field 'name', only 'age', 'id'"):
        opened(tmp_path, text_of(), fields=["name"])
    flow = opened(tmp_path, " 1.5  2\n-3.0 40\n", "housing.data", format="table", label=-1)
    assert list(flow) == [{"field_0": 1.5, "label": 2}, {"field_0": -3.0, "label": 40}]


def test_shards_share_their_types_and_splits_their_classes(tmp_path):
    (tmp_path / "train-00000-of-00002.csv").write_text("x,label\n1,dog\n")
    (tmp_path / "test-00000-of-00001.csv").write_text("x,label\n7,cat\n")
    (tmp_path / "README.md").write_text("About it")
    with pytest.raises(stoker.DataError, match="the splits 'test', 'train'"):
        stoker.open(tmp_path)
    with pytest.raises(stoker.DataError, match="'train-00001-of-00002"):
        stoker.open(tmp_path, split="train")
    (tmp_path / "train-00001-of-00002.csv").write_text("label;x\nfox;2,5\n")
    train, test = (stoker.open(tmp_path, split=split) for split in ("train", "test"))
    assert_same(train, [{"x": 1.0, "label": 1}, {"x": 2.5, "label": 2}])
    assert train.classes == test.classes == ["cat", "dog", "fox"]
    assert column(stoker.open(tmp_path / "train-*.csv"), "x") == [1, 2.5]
    (tmp_path / "train-00001-of-00002.csv").write_text("label,y\nfox,2\n")
    with pytest.raises(stoker.DataError, match="expected the columns 'x', 'label'"):
        stoker.open(tmp_path, split="train")


def test_a_column_of_splits_in_any_case(tmp_path):
    text = "x,Usage,label\n1,Training,b\n2,PublicTest,a\n3,training ,c\n4,Hidden,\n"
    with pytest.raises(stoker.DataError, match="column 'Usage': it has the splits"):
        opened(tmp_path, text)
    train = opened(tmp_path, text, split="train")
    assert (column(train, "x"), column(train, "label")) == ([1, 3], [1, 2])
    assert list(opened(tmp_path, text, split="Hidden")) == [{"x": 4, "Usage": "Hidden"}]
    assert len(opened(tmp_path, "x,set\n1,red\n2,blue\n")) == 2


def test_a_table_is_packed_again_only_if_it_or_its_reading_changed(tmp_path):
    def pack(text, **options):
        flow = (
            opened(tmp_path, text, **options)
            if text
            else stoker.open(tmp_path / "t.csv", **options)
        )
        return stoker.pack(flow, tmp_path / "t.stk", if_exists="replace").written

    assert [pack("a,b\n1,2\n"), pack(""), pack("", label="b"), pack("a,b\n1,3\n")] == [1, 0, 1, 1]
    run(
        STOKER, "pack", tmp_path / "t.csv", tmp_path / "c.stk", "--no-header", "--fields", "field_1"
    )
    assert column(stoker.open(tmp_path / "c.stk"), "field_1") == ["b", "3"]


def test_a_column_named_split_needs_the_option(tmp_path):
    text = "x,split\n1,train\n2,test\n3,train\n"
    with pytest.raises(stoker.DataError, match=r"splits 'test', 'train'.*split=\"train\""):
        opened(tmp_path, text)
    assert column(opened(tmp_path, text, split="train"), "x") == [1, 3]


def test_a_matrix_that_numpy_wrote(tmp_path):
    matrix = np.random.default_rng(0).normal(size=(5, 3))
    np.savetxt(tmp_path / "t.csv", matrix, delimiter=",")
    assert [list(row.values()) for row in stoker.open(tmp_path / "t.csv")] == matrix.tolist()


def test_labels_may_be_padded_or_spelled_as_any_number(tmp_path):
    text = "id;label\na;007\nb;+3\nc;4,0\nd;\uff15\ne;\u22121\nf;00\n"
    assert column(opened(tmp_path, text), "label") == [7, 3, 4, 5, -1, 0]
