"""Whichever way a loop ends, nothing is left behind and nothing hangs.

Each case is a script of its own. The time limits only tell an answer from a hang, against functions
that would take ten minutes; benchmarks/interrupts.py measures how quick the answers are.
"""

import os
import signal
import subprocess
import textwrap
import time
from pathlib import Path

import pytest
from helpers import python_script

PRELUDE = """
import gc, os, signal, sys, threading, time
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job starts with it ignored.
os.environ["OPENBLAS_NUM_THREADS"] = "1"  # Its threads end at a fork.
from pathlib import Path
import numpy as np
import stoker

def resources():
    threads = os.listdir("/proc/self/task")
    return {
        "threads": len(threads),
        "children": "".join(Path(f"/proc/self/task/{one}/children").read_text() for one in threads),
        "descriptors": len(os.listdir("/proc/self/fd")),
        "shared memory": Path("/proc/self/maps").read_text().count("memfd:stoker"),
    }

def same(sample):
    time.sleep(0.001)
    return sample | {"large": np.zeros(100_000)}

def stuck(sample):
    if sample["id"] > 0:
        os.write(1, b"stuck\\n")
        # Python misses a signal that comes just as a sleep begins, until that sleep is over.
        naps = 600 if threading.current_thread() is threading.main_thread() else 1
        for _ in range(naps):
            time.sleep(600 / naps)
    return sample

def rows():
    yield from ({"id": index} for index in range(64))

items = stoker.from_items(range(64), fields="id")
FLOWS = {
    "consumer": lambda function: items.map(function),
    "nested": lambda function: stoker.concatenate([items.map(function)]),
    "consumer's stream": lambda function: stoker.from_iterable(lambda: map(function, rows())),
    "threads": lambda function: items.map(function, threads=4),
    "no threads": lambda function: items.map(function).prefetch(threads=0),
    "processes": lambda function: items.map(function, processes=2),
    "stream": lambda function: stoker.from_iterable(rows).map(function, processes=1),
    "feeder": lambda function: stoker.from_iterable(lambda: map(function, rows()), threads=1),
}
make = FLOWS[sys.argv[1]]
before = resources()

def check_clean():
    for _ in range(100):  # The kernel lists a thread for a moment after it was joined.
        try:
            if resources() == before:
                return
        except OSError:
            pass
        time.sleep(0.02)
    raise AssertionError((before, resources()))
"""

ON_CONSUMER = ["consumer", "nested", "consumer's stream"]
every_flow = pytest.mark.parametrize(
    "kind", [*ON_CONSUMER, "threads", "processes", "stream", "feeder"]
)


def members_of(group):
    """The live processes in a process group."""
    found = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            state, _, its_group = stat.read_text().rpartition(")")[2].split()[:3]
        except OSError:
            continue
        if int(its_group) == group and state != "Z":
            found.append(int(stat.parent.name))
    return found


@pytest.fixture
def start(tmp_path):
    started = []

    def start_script(kind, text):
        command = [*python_script(tmp_path, PRELUDE + textwrap.dedent(text)), kind]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        started.append(subprocess.Popen(command, text=True, process_group=0, **pipes))
        return started[-1]

    yield start_script
    for process in started:
        for member in members_of(process.pid):
            os.kill(member, signal.SIGKILL)


def finish(process, status=0):
    """Waits for a script and all that it has started, and returns its standard error."""
    errors = process.communicate(timeout=60)[1]
    assert process.returncode == status, errors
    deadline = time.monotonic() + 20
    while members_of(process.pid) and time.monotonic() < deadline:
        time.sleep(0.02)
    assert members_of(process.pid) == []
    return errors


@every_flow
@pytest.mark.slow
def test_leaving_a_loop_or_dropping_a_flow(start, kind):
    script = """
        gc.disable()
        flow = make(same).batch(4)
        for batch in flow:
            break
        check_clean()

        assert len(list(flow)) == 16
        try:
            for batch in flow:
                raise KeyError
        except KeyError:
            check_clean()

        assert len(list(flow)) == 16
        del flow
        check_clean()

        class Owner:
            def __init__(self):
                self.flow = make(lambda sample: same(sample) if self else None)
                self.loop = iter(self.flow)
                next(self.loop)

        Owner()
        time.sleep(0.5)  # While its function runs, it is in use.
        gc.collect()
        check_clean()
    """
    assert finish(start(kind, script)) == ""


@every_flow
@pytest.mark.parametrize("function", ["same", "stuck"])
@pytest.mark.slow
def test_exiting_in_the_middle_of_an_epoch(start, kind, function):
    script = f"""
        def consume():
            while True:
                for _ in make(same):
                    pass

        threading.Thread(target=consume, daemon=True).start()
        loop = iter(make({function}).prefetch(threads=4))
        threading.Thread(target=next, args=[loop], daemon=True).start()
        time.sleep(0.6)
    """
    assert finish(start(kind, script)) == ""


@every_flow
@pytest.mark.slow
def test_forking_in_the_middle_of_an_epoch(start, kind):
    script = """
        flow = make(same).batch(4)
        loop = iter(flow)
        for step in range(16):
            assert next(loop)["id"][0] == 4 * step
            if step in (0, 1, 2, 9, 15):
                if (child := os.fork()) == 0:
                    if step == 1:
                        del loop, flow
                        gc.collect()
                    elif step > 1:
                        assert [batch["id"][0] for batch in loop] == [*range(4 * step + 4, 64, 4)]
                        assert len(list(flow)) == 16
                    sys.exit(0)
                assert os.waitpid(child, 0)[1] == 0
        del loop, flow
        check_clean()
    """
    assert "Error" not in finish(start(kind, script))


@pytest.mark.parametrize("kind", [*ON_CONSUMER, "threads", "no threads", "processes", "feeder"])
@pytest.mark.parametrize("use", ["list(flow)", "stoker.pack(flow, Path(sys.argv[0]).parent / 'p')"])
def test_ctrl_c(start, kind, use, tmp_path):
    process = start(kind, f"flow = make(stuck)\n{use}")
    assert process.stdout.readline() == "stuck\n"
    os.killpg(process.pid, signal.SIGINT)  # As a terminal does.
    errors = finish(process, -signal.SIGINT)
    assert errors.count("Traceback") == 1
    assert errors.endswith("KeyboardInterrupt\n")
    assert not (tmp_path / "p").exists()


def test_busy_workers_do_not_outlive_a_killed_parent(start):
    process = start("processes", "list(make(stuck))")
    assert process.stdout.readline() == "stuck\n"
    assert len(members_of(process.pid)) == 3
    process.kill()
    finish(process, -signal.SIGKILL)


@pytest.mark.slow
def test_a_job_is_killed_and_restarted_while_another_reads_the_same_pack(start, tmp_path):
    script = f"""
        stoker.pack(items, "{tmp_path}/p")
        flow = stoker.open("{tmp_path}/p").shuffle().map(same, processes=1)
        for epoch in range(10):
            assert sorted(sample["id"] for sample in flow) == list(range(64))
            print(flush=True)
    """
    finish(start("threads", f"stoker.pack(items, '{tmp_path}/p')"))
    killed = start("threads", script)
    killed.stdout.readline()
    steady = start("threads", script)
    killed.kill()
    finish(killed, -signal.SIGKILL)
    assert steady.stdout.readline()  # Until it reads, it may hold the lock to compare contents.
    assert finish(start("threads", script)) == finish(steady) == ""
    assert len(list((tmp_path / "p").iterdir())) == 3


@pytest.mark.slow
def test_memory_is_flat_across_epochs_of_tiny_records(start):
    script = """
        def pages():
            return int(Path("/proc/self/statm").read_text().split()[1])

        def with_worker(sample):
            return sample | {"text": "x", "worker": pages() if sample["id"] == 0 else 0}

        flow = stoker.from_items(range(10_000), fields="id").map(with_worker, processes=1)
        flow = flow.map(dict.copy, threads=2).batch(500)
        sizes = np.array([(sum(batch["worker"][0] for batch in flow), pages()) for _ in range(5)])
        assert (sizes[-1] - sizes[1] < 200).all(), sizes  # One leaked object a sample is 400.
    """
    assert finish(start("threads", script)) == ""


def test_calls_on_the_consumers_thread_leak_no_objects(start):
    script = """
        stream = stoker.from_iterable(range(1000), fields="id")
        flow = stream.map(lambda sample: {"list": [1.5], "object": [{}]}).map(dict.copy)
        blocks = []
        for _ in range(3):
            assert sum(1 for _ in flow) == sum(len(one["object"]) for one in flow.batch(50)) == 1000
            gc.collect()
            blocks.append(sys.getallocatedblocks())
        assert blocks[2] - blocks[1] < 500, blocks
    """
    assert finish(start("consumer", script)) == ""
