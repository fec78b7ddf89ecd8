"""from_items and from_iterable, and the values that samples may hold."""

import sqlite3
import sys
import time
from collections import namedtuple

import datasets
import numpy as np
import pandas as pd
import pytest
import torch
import torchvision
from helpers import assert_same, column, photo, write_classes
from PIL import Image

import stoker
from stoker import image
from stoker.torch import tensors


def only(value, name="x", **options):
    return next(iter(stoker.from_items([{name: value}], **options)))[name]


@pytest.mark.parametrize("dtype", [*"?BbHhIiQqefd", ">i4", stoker.bfloat16])
def test_arrays_of_any_type_and_strides_arrive_unchanged(dtype):
    whole = np.random.default_rng(0).integers(0, 100, (4, 5, 6, 3)).astype(dtype)
    views = [whole, whole[:, :, ::-1], whole.T, whole[1:3, ::2, :, 1], whole[:0], whole[0, 0, 0]]
    for view in [*views, np.broadcast_to(whole[0, 0], (2, 6, 3))]:
        expected = view.astype(view.dtype.newbyteorder("="))
        np.testing.assert_array_equal(only(view), expected, strict=True)
        np.testing.assert_array_equal(
            [sample["x"] for sample in stoker.from_items({"x": view})], list(expected)
        )


@pytest.mark.parametrize(
    "value", [3, -(2**63), 0.1, True, "naïve", b"\0\xff", ["a"], np.float32(2)]
)
def test_plain_values_come_back_as_they_went_in(value):
    assert (only(value), type(only(value))) == (value, type(value))


def test_other_values_become_arrays():
    assert next(iter(stoker.from_items([{"x": [[1, 2], [3, 4]]}]).batch(1)))["x"].dtype == np.int64
    assert only(np.uint8(3), "label").__class__ is int
    assert only(torch.ones(2, requires_grad=True)).dtype == np.float32
    flow = stoker.from_items({"x": torch.tensor([[1.5], [-2]], dtype=torch.bfloat16)}).batch(2)
    (batch,) = tensors(flow)
    assert (batch["x"].dtype, batch["x"].tolist()) == (torch.bfloat16, [[1.5], [-2]])
    nested = {"answer": {"text": ["a", "b"], "start": 4}, "hint": None}
    assert list(stoker.from_items([nested])) == [{"answer.text": ["a", "b"], "answer.start": 4}]


def test_pillow_images_keep_their_meaning():
    picture = photo(6, 5)
    for mode in ("RGBA", "CMYK", "P"):
        expected = picture.convert(mode).convert("RGB")
        np.testing.assert_array_equal(only(picture.convert(mode), "image"), expected)
    indices = picture.convert("P")
    np.testing.assert_array_equal(only(indices, "mask"), indices)
    levels = np.array([[0, 255, 256, 65535]], np.uint16)
    np.testing.assert_array_equal(only(Image.fromarray(levels), "image"), levels, strict=True)
    resized = stoker.from_items([{"img": picture.convert("L")}]).map(image.Resize((2, 2)))
    assert next(iter(resized))["img"].shape == (2, 2, 3)


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (object(), "field 'x': expected booleans, .* got object"),
        ([[1], "a"], "field 'x': expected a list of only"),
        ([1, "a"], "field 'x': expected a list of only"),
        (np.ones(2, complex), "field 'x': expected .* got an array of complex128"),
        (2**70, "field 'x': .* does not fit"),
    ],
)
def test_what_cannot_be_a_field_is_named(value, message):
    with pytest.raises(stoker.DataError, match=f"sample 0: {message}"):
        only(value, kinds={"x": "array"})


def test_tuples_get_their_names_from_the_user():
    pairs = torch.utils.data.TensorDataset(torch.eye(3), torch.arange(3))
    (batch,) = stoker.from_items(pairs, fields=("x", "label")).batch(3)
    assert_same([batch], [{"x": np.eye(3, dtype=np.float32), "label": np.arange(3)}])
    assert list(stoker.from_items([namedtuple("Pair", "a b")(1, 2)])) == [{"a": 1, "b": 2}]
    with pytest.raises(stoker.UsageError, match=r"name its fields, as in fields=\("):
        list(stoker.from_items(pairs))
    with pytest.raises(stoker.UsageError, match=r"each of the fields .*, got 2 values"):
        list(stoker.from_items(pairs, fields="x"))


def test_an_image_folder_gives_what_open_gives(tmp_path):
    folder = torchvision.datasets.ImageFolder(write_classes(tmp_path, 3))
    flow = stoker.from_items(folder, fields=("image", "label"), classes=folder.classes)
    paths = stoker.from_items(folder.samples, fields=("image", "label"))
    assert flow.classes == stoker.open(tmp_path).classes
    for one in (flow, paths):
        assert_same(list(one.batch(4)), list(stoker.open(tmp_path).batch(4)))


@pytest.mark.parametrize("processes", [0, 2])
def test_a_hugging_face_dataset(tmp_path, processes):
    features = {"img": datasets.Image(), "label": datasets.ClassLabel(names=["no", "yes"])}
    rows = {"img": [photo(8, 8, seed) for seed in range(3)], "label": [1, 0, 1]}
    datasets.Dataset.from_dict(rows, datasets.Features(features)).save_to_disk(tmp_path)
    flow = stoker.from_items(datasets.load_from_disk(tmp_path), processes=processes)
    assert flow.classes == ["no", "yes"]
    assert_same(list(flow.batch(3)), [{name: np.array(values) for name, values in rows.items()}])


def test_columns_of_every_sort():
    frame = pd.DataFrame({"id": [5, 6, 7], "word": list("abc"), "tokens": [[1], [], [2, 3]]})[1:]
    samples = list(stoker.from_items(frame))
    assert (column(samples), column(samples, "word")) == ([6, 7], ["b", "c"])
    assert column(samples, "tokens") == [2, 3]
    (batch,) = stoker.from_items(frame, fields=["word", "id"]).batch(2)
    assert_same([batch], [{"word": ["b", "c"], "id": np.array([6, 7])}])
    with pytest.raises(stoker.UsageError, match="expected columns of one length"):
        stoker.from_items({"a": [1], "b": [1, 2]})


def test_a_dataset_need_not_be_thread_safe():
    class Seeking(torch.utils.data.Dataset):
        keys = range(40)

        def __len__(self):
            return 40

        def __getitem__(self, index):
            self.position = index
            time.sleep(0.001)
            return {"id": self.position}

    parts = torch.utils.data.random_split(Seeking(), [20, 20])
    flows = [stoker.from_items(part).prefetch(threads=4) for part in parts]
    ids = column(sample for pair in zip(*flows, strict=True) for sample in pair)
    assert (ids[::2], ids[1::2]) == (parts[0].indices, parts[1].indices)
    assert column(stoker.from_items(Seeking())) == list(range(40))


def test_a_pass_stays_on_one_thread_and_may_reuse_its_array():
    def rows():
        reused = np.zeros(2)
        query = "with recursive n(i) as (select 0 union select i + 1 from n where i < 49) select *"
        for (reused[:],) in sqlite3.connect(":memory:").execute(f"{query} from n"):
            yield {"x": reused}

    flow = stoker.from_iterable(rows).batch(8)
    for _ in range(2):
        assert [row[0] for row in column(flow, "x")] == list(range(50))


def test_a_factory_may_take_the_epoch_and_a_generator():
    def draws(rng, epoch=0):
        return [(epoch, rng.random())]

    flow = stoker.from_iterable(draws, fields=("epoch", "draw"))
    first, second, again, other = (
        next(iter(one)) for one in (flow, flow, flow.epoch(1), flow.seed(1).epoch(1))
    )
    assert (first["epoch"], second["epoch"]) == (0, 1)
    assert first["draw"] != second["draw"] == again["draw"] != other["draw"]


def test_the_length_of_a_stream_is_exact_or_raises():
    with pytest.raises(TypeError, match="give from_iterable its size"):
        len(stoker.from_iterable(range(5), fields="id"))
    assert len(stoker.from_iterable(range(5), fields="id", size=5).batch(2)) == 3


def test_a_used_up_iterator_does_not_pass_for_an_empty_epoch():
    once = iter([{"id": 1}])
    with pytest.raises(stoker.UsageError, match="put `lambda:` in front"):
        stoker.from_iterable(once)
    flow = stoker.from_iterable(lambda: once)
    assert column(flow) == [1]
    with pytest.raises(stoker.UsageError, match="used up"):
        list(flow)


def test_a_streams_exception_comes_after_the_samples_before_it():
    def torn():
        yield from ({"id": index} for index in range(3))
        raise KeyError("tape")

    loop = iter(stoker.from_iterable(torn))
    assert [next(loop)["id"] for _ in range(3)] == [0, 1, 2]
    for _ in range(2):
        with pytest.raises(stoker.FunctionError, match="sample 3: KeyError: 'tape'"):
            next(loop)


def test_a_hugging_face_stream_is_shuffled_anew_each_epoch():
    stream = datasets.Dataset.from_dict({"id": range(30)}).to_iterable_dataset().shuffle(seed=0)
    flow = stoker.from_iterable(stream)
    first, second = column(flow), column(flow)
    assert first != second
    assert sorted(first) == sorted(second) == list(range(30))


def test_64_bit_integers_have_numpys_usual_types():
    for dtype in (np.int64, np.uint64):
        assert type(only(np.ones(2, dtype))[0]) is dtype


def test_a_module_of_the_users_may_be_called_datasets(monkeypatch):
    class Rows(torch.utils.data.Dataset):
        def __len__(self):
            return 3

        def __getitem__(self, index):
            return {"id": index}

    class Stream(torch.utils.data.IterableDataset):
        def __iter__(self):
            return ({"id": index} for index in range(3))

    # As after `from torch.utils.data import *` in it.
    monkeypatch.setitem(sys.modules, "datasets", torch.utils.data)
    assert column(stoker.from_items(Rows())) == column(stoker.from_iterable(Stream())) == [0, 1, 2]
