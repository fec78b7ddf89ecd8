"""Prediction over a flow, and the batching predictor."""

import asyncio
import gc
import io
import os
import threading
import weakref
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
import pytest
from helpers import numbers, photo, python_script, run

import stoker
from stoker import image

NEVER = 3600  # A wait that only a full batch or closing ends.
SOON = 60  # A limit that only a deadlock reaches.


def double(batch):
    if (batch["id"] < 0).any():
        raise KeyError("negative")
    return {"twice": 2 * batch["id"]}


def test_a_list_of_heads_is_not_taken_for_rows():
    with pytest.raises(stoker.UsageError, match="a dict of them, got list"):
        stoker.predict(lambda batch: [batch["id"], -batch["id"]], numbers(2).batch(2))


def test_results_come_in_the_flows_order_with_the_kept_fields():
    flow = stoker.from_items([{"id": index, "name": f"n{index}"} for index in range(23)])
    flow = flow.seed(3).shuffle().batch(5)
    order = np.concatenate([batch["id"] for batch in flow.epoch(0)])
    before = flow.state_dict()
    results = stoker.predict(double, flow, keep=["name", "id"])
    assert list(results) == ["name", "id", "twice"]
    assert results["twice"].tolist() == (2 * order).tolist()
    assert results["name"] == [f"n{index}" for index in order]
    assert flow.state_dict() == before


def test_batches_are_streamed_even_from_a_flow_without_end():
    flow = numbers(3).repeat().batch(2)
    results = stoker.predict_batches(lambda batch: batch["id"] + 1, flow)
    assert [next(results)["output"].tolist() for _ in range(3)] == [[1, 2], [3, 1], [2, 3]]
    with pytest.raises(stoker.UsageError, match="is infinite"):
        stoker.predict(double, flow)


def test_a_model_may_reuse_its_memory_and_give_rows_of_any_shape():
    buffer = np.zeros(2, np.int64)

    def model(batch):
        buffer[:] = batch["id"]
        width = batch["id"][0] + 1
        return {"same": buffer, "wide": np.ones((2, width)), "word": list(map(str, buffer))}

    results = stoker.predict(model, numbers(4).batch(2))
    assert results["same"].tolist() == [0, 1, 2, 3]
    assert [len(row) for row in results["wide"]] == [1, 1, 3, 3]
    assert results["word"] == ["0", "1", "2", "3"]


@pytest.mark.parametrize(
    ("model", "keep", "message"),
    [
        (lambda batch: batch["id"][:1], (), "'output' must have a row for each of the 2.* has 1"),
        (lambda batch: {"mean": 0.5}, (), "'mean' .* is a single value"),
        (lambda batch: None, (), "has no fields"),
        (lambda batch: (batch["id"], batch["id"]), (), "a dict of them, got tuple"),
        (
            lambda batch: {f"f{batch['id'][0]}": batch["id"]},
            (),
            "'f0' at first.*'f2' from sample 2",
        ),
        (lambda batch: batch, "id", "'id' is both"),
        (double, "label", "keep: .*'label'"),
    ],
)
def test_mistakes_are_named(model, keep, message):
    with pytest.raises(stoker.UsageError, match=message):
        stoker.predict(model, numbers(4).batch(2), keep=keep)


def test_the_flow_must_be_batched_and_the_models_errors_pass_as_they_are():
    with pytest.raises(stoker.UsageError, match="must be batched"):
        stoker.predict_batches(double, numbers(4))
    with pytest.raises(KeyError, match="negative"):
        stoker.predict(double, stoker.from_items({"id": np.array([1, -1])}).batch(1))


def test_requests_are_gathered_up_to_the_batch_size_and_closing_drains():
    sizes = []

    def model(batch):
        sizes.append(len(batch["id"]))
        return double(batch)

    with stoker.Predictor(model, max_batch_size=4, max_wait_seconds=NEVER) as predictor:
        futures = [predictor.submit({"id": index}) for index in range(10)]
        assert type(futures[7]) is Future
        assert futures[7].result(SOON) == {"twice": 14}
        assert not futures[8].done()
    assert [future.result(0)["twice"] for future in futures] == list(range(0, 20, 2))
    assert sizes == [4, 4, 2]
    assert repr(predictor.stats()) == "PredictorStats(requests=10, waiting=0, batches=3)"
    with pytest.raises(stoker.UsageError, match="closed"):
        predictor.submit({"id": 1})


def test_many_threads_each_get_their_own_answer_through_a_small_queue():
    with stoker.Predictor(double, max_queue=3) as predictor, ThreadPoolExecutor(8) as pool:
        futures = pool.map(lambda index: predictor.submit({"id": index}), range(2000))
        assert [future.result(SOON)["twice"] for future in futures] == list(range(0, 4000, 2))


def test_a_full_queue_holds_back_the_next_request():
    entered, release = threading.Event(), threading.Event()

    def model(batch):
        entered.set()
        release.wait(SOON)
        return double(batch)

    predictor = stoker.Predictor(model, max_batch_size=1, max_queue=2)
    predictor.submit({"id": 0})
    assert entered.wait(SOON)
    predictor.submit({"id": 1})
    predictor.submit({"id": 2})
    with ThreadPoolExecutor(1) as pool:
        held = pool.submit(predictor.submit, {"id": 3})
        with pytest.raises(TimeoutError):
            held.result(0.2)
        assert predictor.stats().waiting == 2
        release.set()
        assert held.result(SOON).result(SOON) == {"twice": 6}


def test_bad_requests_and_those_of_another_shape_fail_alone():
    def model(batch):
        return {"sum": double(batch)["twice"] @ np.ones(2)}

    requests = [[1, 2], [1, 2, 3], [3, 4], [-1, 0], 2**70, [5, 6]]
    with stoker.Predictor(model, max_wait_seconds=NEVER) as predictor:
        futures = [predictor.submit({"id": value}) for value in requests]
    errors = [type(future.exception(0)) for future in futures]
    assert errors == [type(None), ValueError, type(None), KeyError, stoker.DataError, type(None)]
    assert [futures[index].result()["sum"] for index in (0, 2, 5)] == [6, 14, 22]


@pytest.mark.parametrize(
    ("model", "kind"),
    [(lambda batch: 1 // 0, ZeroDivisionError), (lambda batch: np.zeros(1), stoker.UsageError)],
)
def test_a_broken_model_fails_every_request(model, kind):
    with stoker.Predictor(model, max_wait_seconds=NEVER) as predictor:
        futures = [predictor.submit({"id": index}) for index in range(5)]
    assert [type(future.exception(0)) for future in futures] == [kind] * 5


def test_operations_give_the_pixels_of_a_flow_and_a_damaged_file_fails_alone():
    files = []
    for index in range(3):
        photo(40 + index, 60, index).save(file := io.BytesIO(), "JPEG")
        files.append({"image": file.getvalue()})
    operations = [image.Resize(24), image.CenterCrop(20), lambda sample: sample, image.ToTensor()]
    (expected,) = stoker.from_items(files).map(*operations).batch(3)
    model = lambda batch: batch["image"]  # noqa: E731
    with stoker.Predictor(model, operations=operations, max_wait_seconds=NEVER) as predictor:
        futures = [predictor.submit(file) for file in [*files, {"image": b"not an image"}]]
    results = np.stack([future.result()["output"] for future in futures[:3]])
    np.testing.assert_array_equal(results, expected["image"])
    assert isinstance(futures[3].exception(), stoker.DataError)
    assert predictor.stats().batches == 1


def test_a_string_that_a_client_sends_is_never_read_as_a_path(tmp_path):
    photo(4, 6).save(path := tmp_path / "private.png")
    requests = [{"image": str(path)}, {"pair": {"mask": str(path)}}, {"scan": str(path)}]
    with stoker.Predictor(
        lambda batch: batch["image"], operations=[image.Decode()], kinds={"scan": "image"}
    ) as predictor:
        for request in requests:
            with pytest.raises(stoker.DataError, match=r"pathlib\.Path, got a str"):
                predictor.submit(request).result(SOON)
        pixels = predictor.submit({"image": path, "name": str(path)}).result(SOON)["output"]
    np.testing.assert_array_equal(pixels, photo(4, 6))


def test_a_request_is_copied_and_may_be_cancelled():
    buffer = np.array([1])
    with stoker.Predictor(double, max_wait_seconds=NEVER) as predictor:
        cancelled, kept = predictor.submit({"id": buffer}), predictor.submit({"id": buffer})
        buffer[0] = 9
        assert cancelled.cancel()
    assert kept.result(0)["twice"].tolist() == [2]


def test_a_callback_may_submit_beyond_the_bound_and_close():
    predictor = stoker.Predictor(double, max_batch_size=2, max_queue=2, max_wait_seconds=NEVER)
    later, closed = [], threading.Event()

    def follow_up(_):
        later.extend(predictor.submit({"id": index}) for index in range(5))
        predictor.close()
        closed.set()

    predictor.submit({"id": 1}).add_done_callback(follow_up)
    predictor.submit({"id": 2})
    assert closed.wait(SOON)
    assert [future.result(SOON)["twice"] for future in later] == [0, 2, 4, 6, 8]


def test_a_predictor_lives_as_long_as_its_requests_and_no_longer():
    class Service:
        def __init__(self):
            self.predictor = stoker.Predictor(self.model, max_wait_seconds=0.05)

        def model(self, batch):
            return double(batch)

    for _ in range(20):
        assert stoker.Predictor(double).submit({"id": 2}).result(SOON) == {"twice": 4}
    service = Service()
    future, watched = service.predictor.submit({"id": 3}), weakref.ref(service)
    del service
    gc.collect()
    assert future.result(SOON) == {"twice": 6}
    watched().predictor.close()
    gc.collect()
    assert watched() is None


def test_asyncio_can_await_requests():
    async def ask(predictor):
        futures = [asyncio.wrap_future(predictor.submit({"id": index})) for index in range(3)]
        return await asyncio.gather(*futures)

    with stoker.Predictor(double) as predictor:
        assert asyncio.run(ask(predictor)) == [{"twice": 0}, {"twice": 2}, {"twice": 4}]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_is_refused_and_does_not_hang():
    with stoker.Predictor(double) as predictor:
        if (child := os.fork()) == 0:
            try:
                predictor.submit({"id": 1})
            except stoker.UsageError:
                predictor.close()
                os._exit(7)
            os._exit(1)
        assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 7


def test_open_requests_are_answered_at_exit_while_a_daemon_keeps_asking(tmp_path):
    script = """
        import contextlib, threading, stoker
        slow = stoker.Predictor(lambda batch: batch["id"] + 1, max_wait_seconds=3600)
        slow.submit({"id": 41}).add_done_callback(lambda future: print(future.result()["output"]))
        busy = stoker.Predictor(lambda batch: batch["id"], max_queue=2)
        def ask():
            with contextlib.suppress(stoker.UsageError):
                while True:
                    busy.submit({"id": 1})
        threading.Thread(target=ask, daemon=True).start()
        busy.submit({"id": 1}).result()
    """
    result = run(*python_script(tmp_path, script))
    assert (result.stdout, result.stderr) == ("42\n", "")


@pytest.mark.parametrize(
    "options", [{"max_batch_size": 0}, {"max_queue": -1}, {"max_wait_seconds": float("nan")}]
)
def test_bad_options_are_refused(options):
    with pytest.raises(stoker.UsageError, match=next(iter(options))):
        stoker.Predictor(double, **options)
