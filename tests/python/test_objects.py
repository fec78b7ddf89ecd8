"""Lists stay lists, and any object passes through a flow.

Workers import this file, so it imports nothing that is slow.
"""

import threading

import numpy as np
import pytest
from helpers import column, photo, python_script, run

import stoker
from stoker import image

anywhere = pytest.mark.parametrize("processes", [0, 2])

CHATS = [
    {"messages": []},
    {"messages": [{"role": "user", "content": "hi"}]},
    {"messages": [{"role": "user", "content": "a"}, {"role": "assistant", "content": None}]},
]


class Graph:
    """It has `len` and `[]`, as PyTorch Geometric's has."""

    def __init__(self, nodes):
        self.nodes = nodes

    def __len__(self):
        return 1

    def __getitem__(self, name):
        return vars(self)[name]


@anywhere
@pytest.mark.parametrize(
    "value",
    [
        *([5, 6], [0.5], [True], [], (3, 4), [[1, 2], [3, 4]], [[1], [2, 3]], ["a"], ("a", "b")),
        *([1, "a"], [1, None], [["a"], ["b"]], [{"a": [1]}], {1, 2}, 1j),
    ],
    ids=repr,
)
def test_a_function_gets_the_value_that_it_was_given(value, processes):
    flow = stoker.from_items([{"x": value}]).map(dict.copy, processes=processes).rename({"x": "y"})
    flow = flow.cache().map(lambda sample: sample | {"seen": repr(sample["y"])})
    for (sample,) in (flow, flow):
        assert repr(sample["y"]) == sample["seen"] == repr(value)


def test_a_list_of_arrays_stays_one():
    rows = [np.ones(2, np.float32), np.zeros(2, np.float32)]
    (sample,) = stoker.from_items([{"x": rows}]).map(lambda one: {"x": one["x"] + rows[:1]})
    assert type(sample["x"]) is list
    np.testing.assert_array_equal(sample["x"], np.array([*rows, rows[0]]), strict=True)


def test_lists_are_batched_padded_and_packed_as_arrays(tmp_path):
    ended = stoker.from_items([{"ids": [5, 6]}, {"ids": [7]}]).map(
        lambda s: {"ids": s["ids"] + [2]}
    )
    (padded,) = ended.batch(2, pad={"ids": 0})
    np.testing.assert_array_equal(padded["ids"], np.array([[5, 6, 2], [7, 2, 0]]), strict=True)
    (stacked,) = ended.take(1).batch(1)
    assert stacked["ids"].shape == (1, 3)
    stoker.pack(ended, tmp_path / "p")
    assert [sample["ids"].tolist() for sample in stoker.open(tmp_path / "p")] == [[5, 6, 2], [7, 2]]


@pytest.mark.parametrize("order", [1, -1])
def test_whole_numbers_are_batched_with_floats(order):
    rows = [{"a": 1, "b": [1, 2], "c": [1]}, {"a": 2.5, "b": [0.5, 3], "c": [0.5, 2]}][::order]
    (batch,) = stoker.from_items(rows).batch(2, pad={"c": 0})
    expected = {"a": [1, 2.5], "b": [[1, 2], [0.5, 3]], "c": [[1, 0], [0.5, 2]]}
    for name, values in expected.items():
        np.testing.assert_array_equal(batch[name], np.array(values)[::order], strict=True)
    with pytest.raises(stoker.DataError, match="field 'a': the integer 9007199254740993 is"):
        list(stoker.from_items([{"a": 2**53 + 1}, {"a": 0.5}][::order]).batch(2))


@anywhere
@pytest.mark.parametrize("order", [1, -1])
def test_a_batch_has_a_list_of_what_does_not_stack(processes, order):
    rows = [row | {"tags": ["a"] * number} for number, row in enumerate(CHATS)][::order]
    flow = stoker.from_items(rows, processes=processes).batch(3).map(dict.copy, processes=processes)
    assert list(flow) == [{name: [row[name] for row in rows] for name in ("messages", "tags")}]
    with pytest.raises(stoker.DataError, match="cannot be batched: field 'messages'"):
        list(stoker.from_items([CHATS[1], {"messages": [1]}][::order]).batch(2))


def test_an_object_reaches_a_collator_as_it_is():
    objects = [Graph(2), threading.Lock()]
    flow = stoker.from_items(objects, fields="graph").map(dict.copy)
    (batch,) = flow.batch(2, collate=lambda samples: {"all": [one["graph"] for one in samples]})
    assert all(got is given for got, given in zip(batch["all"], objects, strict=True))
    for unable in (flow.map(dict.copy, processes=1), flow.cache()):
        with pytest.raises(stoker.UsageError, match="field 'graph': a lock must be picklable"):
            list(unable)


def test_a_dict_that_is_declared_an_object_is_not_taken_apart():
    rows = [({"area": 1, "names": {"a": None}},)]
    flow = (
        stoker.from_items(rows, fields="target", kinds={"target": "object"}).map(dict.copy).batch(1)
    )
    assert list(flow) == [{"target": [rows[0][0]]}]


def test_changing_an_object_changes_neither_the_source_nor_the_cache():
    def answer(sample):
        sample["messages"].append({"role": "assistant"})
        return {"id": len(sample["messages"])}

    def grow(sample):
        sample["graph"].nodes += 1
        return {"id": sample["graph"].nodes}

    chats = stoker.from_items(CHATS).map(answer)
    graphs = stoker.from_items([Graph(2)], fields="graph").cache().map(grow)
    assert [(column(chats), column(graphs)) for _ in range(2)] == [([1, 2, 3], [3])] * 2


def test_a_scripts_class_comes_back_from_workers_unharmed(tmp_path):
    script = """
        import stoker

        class Made:
            def scaled(self):
                return scale

        class Given:
            pass

        scale = 1
        flow = stoker.from_items([Given()] * 3, fields="given")
        samples = list(flow.map(lambda sample: sample | {"made": Made()}, processes=2))
        scale = 2
        assert {(type(one["given"]), type(one["made"])) for one in samples} == {(Given, Made)}
        assert samples[0]["made"].scaled() == 2
    """
    run(*python_script(tmp_path, script))


@pytest.mark.parametrize("write", [stoker.pack, stoker.unpack])
def test_no_file_takes_an_object(tmp_path, write):
    with pytest.raises(stoker.UsageError, match="field 'graph' holds an object of type Graph"):
        write(stoker.from_items([Graph(1)], fields="graph"), tmp_path / "out")


def test_boxes_in_an_object_are_not_left_behind():
    flow = stoker.from_items([{"image": photo(8, 8), "objects": [{"bbox": [0, 0, 4, 4]}]}])
    assert len(list(flow.map(image.ToTensor()))) == 1
    with pytest.raises(stoker.UsageError, match="field 'objects' is a list with boxes"):
        list(flow.map(image.RandomFlip()))


def test_a_prediction_keeps_and_returns_objects():
    def model(batch):
        return {"found": [{"turns": len(chat)} for chat in batch["messages"]]}

    result = stoker.predict(model, stoker.from_items(CHATS).batch(2), keep="messages")
    assert result["messages"] == [row["messages"] for row in CHATS]
    assert result["found"] == [{"turns": turns} for turns in range(3)]
