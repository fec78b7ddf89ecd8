"""SVMlight and LIBSVM files, against scikit-learn's writer and reader."""

import gzip

import numpy as np
import pytest
from helpers import column
from layout_writers import put

import stoker


def stacked(flow, name):
    return np.stack([sample[name] for sample in flow])


@pytest.mark.slow
@pytest.mark.parametrize("zero_based", [False, True])
@pytest.mark.parametrize("task", ["classes", "regression", "ranking", "multilabel"])
def test_it_agrees_with_scikit_learn(tmp_path, task, zero_based):
    from sklearn.datasets import dump_svmlight_file, load_svmlight_file

    rng = np.random.default_rng(0)
    rows = rng.normal(size=(40, 9)) * (rng.random((40, 9)) < 0.4)
    rows[3] = 0
    labels = {"regression": rng.normal(size=40), "multilabel": rng.random((40, 4)) < 0.4}
    labels = labels.get(task, rng.choice([-1, 1], 40))
    queries = np.arange(40) // 8 if task == "ranking" else None
    path, is_multiple = str(tmp_path / "rows"), task == "multilabel"
    options = {"query_id": queries, "multilabel": is_multiple, "comment": "made up"}
    dump_svmlight_file(rows, labels * 1, path, zero_based=zero_based, **options)
    data, labels = load_svmlight_file(path, dtype=np.float32, multilabel=is_multiple)
    flow = stoker.open(path)
    np.testing.assert_array_equal(stacked(flow, "data"), data.toarray(), strict=True)
    if is_multiple:
        assert [tuple(sample["labels"]) for sample in flow] == labels
    else:
        dtype = np.float32 if task == "regression" else np.int64
        np.testing.assert_allclose(column(flow, "label"), labels.astype(dtype), rtol=1e-7)
        assert stacked(flow.batch(40), "label").dtype == dtype
    assert queries is None or column(flow, "qid") == queries.tolist()
    sparse = stoker.open(path, fields=["indices", "values"])
    assert column(sparse, "indices") == data.indices.tolist()
    assert column(sparse, "values") == data.data.tolist()


@pytest.mark.parametrize("names", [("a9a", "a9a.t"), ("train.svm", "testing.svm")])
def test_splits_share_their_columns(tmp_path, names):
    put(tmp_path / names[0], "1 0:1 3:2\n0.5 1:1\n")
    put(tmp_path / names[1], "2 1:5 2:6\n")
    put(tmp_path / "README", "Made up.\n")
    with pytest.raises(stoker.DataError, match="splits 'test', 'train'"):
        stoker.open(tmp_path)
    (batch,) = stoker.open(tmp_path, split="test").batch(1)
    assert (batch["data"].tolist(), batch["label"].dtype) == ([[0, 5, 6, 0]], np.float32)
    assert len(stoker.open(tmp_path, split="train")) == 2


def test_gzip_comments_line_ends_and_long_rows(tmp_path):
    long = " ".join(f"{index}:0.125" for index in range(1, 100_001))
    text = f"\ufeff+1 {long}\r\n# a note\r\n\r\n-1\t2:1e1 # another\r\n3"
    (tmp_path / "rows.gz").write_bytes(gzip.compress(text.encode(), 1))
    flow = stoker.open(tmp_path / "rows.gz")
    assert column(flow, "label") == [1, -1, 3]
    assert stacked(flow, "data").sum(1).tolist() == [12500, 10, 0]


def test_rows_too_long_to_fill_in(tmp_path):
    path = put(tmp_path / "hashed", f"1 5:1 {2**40}:2\n")
    with pytest.raises(stoker.DataError, match="pick 'indices' and 'values'"):
        stoker.open(path)
    assert column(stoker.open(path, fields=["indices"]), "indices") == [4, 2**40 - 1]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("1 2:1 1:1", "indices to rise, got 1 after 2"),
        ("1 1:1 9:1 3:1", "indices to rise, got 3 after 9"),
        ("1 1:1 2 3:1", "index:value, got '2'"),
        ("1 -1:1", "index:value"),
        ("cat 1:1", "a number, got 'cat'"),
        ("1 1:", "a number, got ''"),
        ("1 1:1e60", "does not fit in float32"),
        ("1:1", "one label, got 0"),
    ],
)
def test_a_damaged_row_is_named(tmp_path, line, cause):
    with pytest.raises(stoker.DataError, match=f"rows, line 3: .*{cause}"):
        list(stoker.open(put(tmp_path / "rows", f"1 1:1\n\n{line}\n0 2:1\n")))


def test_the_files_of_a_pattern_share_their_columns(tmp_path):
    paths = [
        put(tmp_path / name, text)
        for name, text in {"train-0": "1 1:5\n", "train-1": "2 0:1\n", "test": "1 3:2\n"}.items()
    ]
    assert stacked(stoker.open(paths[:2]), "data").tolist() == [[0, 5], [1, 0]]
    flow = stoker.open(tmp_path / "*", split="train")
    assert stacked(flow, "data").tolist() == [[0, 5, 0, 0], [1, 0, 0, 0]]
