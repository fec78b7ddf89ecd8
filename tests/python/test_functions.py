"""Python functions on threads and in worker processes.

Workers import this file, so it imports nothing that is slow.
"""

import os
import random
import signal
import threading
import time
import traceback

import numpy as np
import pytest
from helpers import assert_same, column, numbers, photo, python_script, run, write_classes

import stoker
from stoker import image

anywhere = pytest.mark.parametrize("processes", [0, 2])


def test_in_order_each_once_and_the_same_for_any_number_of_processes(tmp_path):
    def draw(sample, rng):
        time.sleep(rng.random() / 300)
        with open(tmp_path / "calls", "a") as calls:
            print(sample["id"], file=calls)
        return sample | {"draw": rng.random()}

    results = []
    for processes in (0, 1, 3):
        flow = numbers(40).seed(2).shuffle().map(draw, processes=processes).batch(7)
        results.append(list(flow.epoch(1)))
        assert sorted(map(int, (tmp_path / "calls").read_text().split())) == list(range(40))
        (tmp_path / "calls").unlink()
        assert_same(results[0], results[-1])
    assert column(results[0]) == column(numbers(40).seed(2).shuffle().epoch(1))
    assert len(set(column(results[0], "draw"))) == 40


def test_functions_really_run_side_by_side():
    together = threading.Barrier(3, timeout=20)
    flow = numbers(6).map(lambda sample: {"id": together.wait()}, threads=3)
    assert sorted(column(flow.epoch(0))) == [0, 0, 1, 1, 2, 2]

    def where(sample):
        time.sleep(0.01)
        return {"id": os.getpid()}

    workers = set(column(numbers(30).map(where, where, processes=3)))
    assert len(workers - {os.getpid()}) == 3


@pytest.mark.slow
def test_global_generators_are_seeded_for_each_sample_and_stage():
    def draw(sample):
        import torch  # Late on purpose: the first sample of each worker must be seeded too.

        mine = [random.random(), np.random.random(), torch.rand(1).item()]
        return {"draws": np.append(sample.get("draws", []), mine)}

    one, two = (numbers(10).map(draw, draw, processes=count) for count in (1, 2))
    first = column(one, "draws")
    assert first == column(two, "draws")
    assert len({*first, *column(one, "draws")}) == 2 * 10 * 6


def test_a_global_generator_on_a_thread_gets_a_warning():
    flow = numbers(5).map(lambda sample: {"id": np.random.random()}, threads=1)
    with pytest.warns(stoker.StokerWarning, match="global generator of NumPy"):
        list(flow)


@anywhere
def test_python_and_native_stages_mix_in_any_order(tmp_path, processes):
    def invert(sample):
        np.invert(sample["image"], out=sample["image"])
        return sample | {"copy": sample["image"][:, ::-1]}

    source = stoker.open(write_classes(tmp_path, 2, size=(20, 20)))
    flow = (
        source.map(image.CenterCrop(12), invert, processes=processes, kinds={"copy": "image"})
        .map(dict.copy)
        .map(image.CenterCrop(8), image.ToTensor(dtype=np.uint8, channels_last=True))
        .map(
            lambda sample: {name: np.copy(one) for name, one in sample.items()}, processes=processes
        )
        .batch(6)
        .map(lambda batch: batch | {"label": batch["label"] * 2}, processes=processes)
    )
    (batch,), (plain,) = flow, source.batch(6)
    expected = 255 - plain["image"][:, 6:14, 6:14].transpose(0, 3, 1, 2)
    assert_same(
        [batch], [{"image": expected, "label": plain["label"] * 2, "copy": expected[..., ::-1]}]
    )
    assert batch["image"].strides[1] == 1


@anywhere
def test_an_array_that_a_function_keeps_is_never_changed(processes):
    kept = np.zeros(3)

    def add_one(sample):
        sample["x"] += 1
        return sample

    flow = numbers(9).map(lambda _: {"x": kept}, add_one, processes=processes)
    assert column(flow, "x") == [1] * 27


def test_large_arrays_do_not_pass_through_a_pipe():
    def bytes_moved():
        with open("/proc/self/io") as counters:
            return sum(int(line.split()[1]) for line in counters if "char" in line)

    def grow(sample):
        return {"x": np.append(sample["x"], sample["x"]), "moved": bytes_moved()}

    items = [{"x": np.full(2**exponent, exponent, np.uint8)} for exponent in (4, 24, 10, 25, 3)]
    samples = list(stoker.from_items(items).map(grow, processes=1).prefetch(threads=1).epoch(0))
    for item, sample in zip(items, samples, strict=True):
        assert sample["x"].tobytes() == item["x"].tobytes() * 2
    assert samples[-1]["moved"] - samples[0]["moved"] < 10_000


def test_workers_map_a_file_again_in_place_of_getting_its_contents(tmp_path):
    mapped = np.lib.format.open_memmap(tmp_path / "huge.npy", "w+", np.uint8, (2**36,))
    mapped[-6:] = range(6)
    backwards = mapped[::-2]
    flow = numbers(3).map(lambda sample: {"id": backwards[sample["id"]]}, processes=1)
    assert column(flow) == [5, 3, 1]


def test_a_scripts_functions_work_without_a_main_guard(tmp_path):
    script = """
        import stoker
        print("top")

        class Module:
            def __init__(self):
                self.flow = stoker.from_items({"x": [1, 2]}).map(self.scale, processes=2)

            def scale(self, sample):
                return {"x": helper(sample["x"])}

        module = Module()
        helper = lambda x: 10 * x
        print([sample["x"] for sample in module.flow])
    """
    result = run(*python_script(tmp_path, script))
    assert (result.stdout, result.stderr) == ("top\n[10, 20]\n", "")


def test_what_cannot_reach_a_worker_is_explained():
    lock = threading.Lock()
    with pytest.raises(stoker.UsageError, match="cannot be sent to worker processes"):
        list(numbers(2).map(lambda sample: {"id": lock.locked()}, processes=1))

    class Fragile:
        def __call__(self, sample):
            return sample

        def __reduce__(self):
            return int, ("not a number",)

    with pytest.raises(stoker.FunctionError, match="the worker cannot start: ValueError"):
        list(numbers(2).map(Fragile(), processes=1))


def fail_at_five(sample):
    return {"id": 1 // (sample["id"] - 5)}


@anywhere
def test_an_exception_arrives_in_its_turn_with_its_traceback_and_index(processes):
    loop = iter(numbers(12).map(fail_at_five, processes=processes).batch(4))
    next(loop)
    with pytest.raises(stoker.FunctionError, match=r"^sample 5: ZeroDivisionError: int") as caught:
        next(loop)
    assert isinstance(caught.value.__cause__, ZeroDivisionError)
    assert 'return {"id": 1 // (' in "".join(traceback.format_exception(caught.value))
    assert len(list(loop)) == 1


@pytest.mark.parametrize("place", [{}, {"threads": 2}, {"processes": 2}], ids=str)
@pytest.mark.parametrize("kind", [StopIteration, SystemExit, UnicodeDecodeError])
def test_no_exception_ends_an_epoch_quietly(tmp_path, place, kind):
    def fail(sample):
        raise kind("utf-8", b"", 0, 1, "reason")

    flow = stoker.open(write_classes(tmp_path, 1)).map(fail, **place)
    named = pytest.raises(stoker.FunctionError, match=rf"sample 0, .*blue/0\.png: {kind.__name__}")
    # On the main thread it may come from a signal's handler, and ends the program as usual.
    with pytest.raises(SystemExit) if kind is SystemExit and not place else named:
        list(flow)


@anywhere
def test_a_function_marks_a_bad_sample_with_a_data_error(tmp_path, processes):
    def check(sample):
        if sample["id"] == 2:
            raise stoker.DataError("too noisy")
        return sample

    result = stoker.pack(numbers(4).map(check, processes=processes), tmp_path / "p", skip_bad=True)
    assert (result.records, result.skipped) == (3, ["sample 2: too noisy"])
    with pytest.raises(stoker.UsageError, match=r"sample 0: expected <lambda> .* dict, got None"):
        list(numbers(1).map(lambda sample: None, processes=processes))


@pytest.mark.parametrize(
    ("die", "message"),
    [
        (lambda: os.kill(os.getpid(), signal.SIGKILL), "killed by signal 9"),
        (lambda: os._exit(3), "exited with status 3"),
    ],
)
def test_a_dead_worker_raises_and_the_next_loop_gets_new_ones(tmp_path, die, message):
    def die_once(sample):
        if sample["id"] == 7 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            die()
        return sample

    flow = numbers(20).map(die_once, processes=2).batch(4)
    with pytest.raises(stoker.FunctionError, match=rf"sample \d+: the worker process .*{message}"):
        list(flow)
    assert column(flow) == list(range(20))


def test_workers_last_from_epoch_to_epoch_and_an_idle_ones_death_is_noticed():
    flow = numbers(8).map(lambda sample: {"id": os.getpid()}, processes=1)
    (worker,) = {*column(flow.epoch(0)), *column(flow.epoch(0))}
    os.kill(worker, signal.SIGTERM)
    with pytest.raises(stoker.FunctionError, match="killed by signal 15"):
        list(flow)


def test_loops_side_by_side_share_workers_without_mixing_results():
    def slow(sample):
        time.sleep(0.06)
        return sample | {"image": photo(4, 4, sample["id"])}

    flow = numbers(12).shuffle().map(slow, processes=2)
    loop = iter(flow.epoch(0))
    samples = [next(loop)]
    next(iter(flow.epoch(1)))  # Left with calls under way, whose results nobody wants.
    assert_same([*samples, *loop], list(numbers(12).shuffle().map(slow)))
