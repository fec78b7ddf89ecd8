"""Servers that differ, die, hang and come back, and clients that go away."""

import itertools
import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers import column, python_script, run
from served_flows import (
    assert_identical,
    connected,
    numbers,
    photo_batches,
    server_processes,
    wait_until,
)

import stoker
from stoker import image, remote

pytestmark = pytest.mark.filterwarnings("ignore:going on without")


class Work:
    """A stage that counts its samples, and can be held up."""

    def __init__(self):
        self.ids = []
        self.may_go = threading.Event()
        self.may_go.set()

    def __call__(self, sample):
        self.ids.append(sample["id"])
        assert self.may_go.wait(300)
        return sample

    def flow(self, seed=0):
        return numbers(1000).seed(seed).shuffle().map(self, threads=1).batch(4).prefetch(depth=2)


def port_of(server):
    return int(server.uri.rpartition(":")[2])


@pytest.fixture
def dead_uri():
    """Of a port that nobody else can take, and on which nobody listens."""
    with socket.socket() as taken:
        taken.bind(("127.0.0.1", 0))
        yield f"grpc://127.0.0.1:{taken.getsockname()[1]}"


@pytest.mark.slow
@pytest.mark.parametrize("fate", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "frozen"])
def test_two_processes_give_the_local_bytes_though_one_is_lost_in_mid_epoch(photos, fate):
    local = photo_batches(photos)
    with server_processes(photos, [0, 0]) as servers:
        flow = remote.connect([server.uri for server in servers], expected=local)
        assert_identical(flow, local)
        batches = iter(flow)
        first = list(itertools.islice(batches, 3))
        servers[0].send_signal(fate)
        assert_identical([*first, *batches], local)
        assert_identical(flow, local)


@pytest.mark.slow
def test_with_all_servers_lost_the_error_says_what_became_of_each(photos):
    with server_processes(photos, [0, 0]) as servers:
        flow = remote.connect([server.uri for server in servers], timeout=5)
        batches = iter(flow)
        next(batches)
        servers[0].kill()
        servers[1].send_signal(signal.SIGSTOP)
        with pytest.raises(stoker.IoError, match="no server has been of use for 5 sec") as caught:
            list(batches)
    assert f"{servers[0].uri}: " in str(caught.value)
    assert f"{servers[1].uri}: it did not answer within 5 seconds" in str(caught.value)


def test_the_work_of_a_server_whose_flow_hangs_goes_to_the_other():
    works = Work(), Work()
    with connected(*(work.flow() for work in works)) as flow:
        try:
            works[0].may_go.clear()
            works[0].ids.clear()
            for epoch in itertools.count():  # Until it has taken an order.
                assert_identical(flow.epoch(epoch), Work().flow().epoch(epoch))
                if works[0].ids:
                    break
        finally:
            works[0].may_go.set()


@pytest.mark.slow
def test_a_slow_batch_is_no_lost_server():
    work = Work()
    with connected(work.flow(), count=1, timeout=5) as flow:
        work.may_go.clear()
        threading.Timer(11, work.may_go.set).start()
        assert_identical([next(iter(flow))], [next(iter(Work().flow()))])


def test_a_server_that_comes_back_is_used_again_unless_it_has_another_flow(recwarn):
    def read_until(condition):
        wait_until(lambda: (assert_identical([next(batches)], [next(expected)]), condition())[1])

    def has_warned(text):
        return lambda: any(text in str(one.message) for one in recwarn)

    def endless(work, seed=0):
        return numbers().seed(seed).shuffle().repeat().map(work, threads=1).batch(4)

    with remote.serve(endless(Work())) as steady, remote.serve(endless(Work())) as lost:
        batches, expected = iter(remote.connect([steady.uri, lost.uri])), iter(endless(Work()))
        read_until(lambda: lost.readers == 1)
        lost.close()
        read_until(has_warned(f"going on without {lost.uri}"))
        with remote.serve(endless(Work(), seed=1), port=port_of(lost)) as other:
            read_until(has_warned("it serves another flow: the seed is 1 there and 0 here"))
            assert other.readers == 0
        with remote.serve(endless(work := Work()), port=port_of(lost)):
            work.ids.clear()
            read_until(lambda: len(work.ids) > 40)
        batches.close()


def test_a_reader_waits_for_its_only_server_to_come_back():
    with remote.serve(Work().flow()) as server:
        batches = iter(remote.connect(server.uri, timeout=120))
        first = next(batches)
    with remote.serve(Work().flow(), port=port_of(server)):
        assert_identical([first, *batches], Work().flow())


def test_connect_goes_on_without_some_servers_but_not_without_all(dead_uri):
    with remote.serve(numbers().batch(8)) as server:
        with pytest.warns(stoker.StokerWarning, match=f"going on without {dead_uri}"):
            flow = remote.connect([dead_uri, server.uri])
        assert column(flow) == list(range(50))
    with pytest.raises(stoker.IoError, match=f"no server has answered within 1 sec.*{dead_uri}"):
        remote.connect(dead_uri, timeout=1)


def test_several_clients_at_once():
    local = Work().flow()
    with connected(local) as flow, ThreadPoolExecutor(4) as pool:
        views = [(flow.shard(n % 2, 2).epoch(n), local.shard(n % 2, 2).epoch(n)) for n in range(4)]
        list(pool.map(lambda pair: assert_identical(*pair), views))


def test_work_is_bounded_by_what_is_taken_and_ends_with_the_loop():
    work = Work()
    with remote.serve(work.flow()) as server:
        batches = iter(remote.connect(server.uri))
        next(batches)
        # One taken, two unpacked, and twice the server's depth of two and one more.
        # A set, since `serve` loads the first samples too, and may still be doing so.
        wait_until(lambda: len(set(work.ids)) >= 9 * 4)
        batches.close()
        wait_until(lambda: server.readers == 0)
        assert len(set(work.ids)) == 9 * 4


@pytest.mark.slow
def test_a_killed_client_s_session_ends_and_one_that_exits_or_forks_does_not_hang(
    tmp_path, monkeypatch
):
    monkeypatch.setattr("stoker.remote._server._LEASE_SECONDS", 1.0)
    script = """
        import os, signal, sys, stoker
        flow = stoker.remote.connect(sys.argv[1])
        batches = iter(flow)
        next(batches)
        if sys.argv[2] == "killed":
            os.kill(os.getpid(), signal.SIGKILL)
        if os.fork() == 0:
            try:
                next(batches)
            except stoker.UsageError as error:
                print(error, flush=True)
            os._exit(0)
        os.wait()
        forgotten = stoker.remote.serve(stoker.from_items({"x": [1]}).batch(1))
        """
    with remote.serve(Work().flow()) as server:
        run(*python_script(tmp_path, script), server.uri, "killed", status=-signal.SIGKILL)
        wait_until(lambda: server.readers == 0)
        output = run(*python_script(tmp_path, script), server.uri, "exits").stdout
        assert "cannot be read in a forked process" in output


def test_a_reader_goes_on_after_its_session_has_ended(monkeypatch):
    monkeypatch.setattr("stoker.remote._server._LEASE_SECONDS", 0.5)
    with remote.serve(Work().flow()) as server:
        batches = iter(remote.connect(server.uri))
        first = next(batches)
        wait_until(lambda: server.readers == 0)
        assert_identical([first, *batches], Work().flow())


@pytest.mark.slow
def test_readers_beyond_the_limit_are_turned_away():
    with remote.serve(Work().flow(), max_readers=1) as server:
        first = iter(remote.connect(server.uri))
        next(first)
        with pytest.raises(stoker.IoError, match="busy with max_readers=1"):
            next(iter(remote.connect(server.uri, timeout=5)))
        first.close()


def test_wait_serves_until_it_is_closed():
    server = remote.serve(numbers().batch(8))
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(server.wait)
        assert column(remote.connect(server.uri)) == list(range(50))
        assert not waiting.done()
        server.close()
    assert "closed" in repr(server)


def scaled(factor):
    return numbers().map(lambda sample: {"id": sample["id"] * factor})


def chats(last_word):
    words = ["one"] * 99 + [last_word]
    return stoker.from_items([{"id": 0, "messages": [{"content": word}]} for word in words])


def pictures(size):
    return stoker.from_items([{"image": np.zeros((8, 8, 3), np.uint8)}]).map(image.Resize(size))


@pytest.mark.parametrize(
    ("one", "other", "difference"),
    [
        (numbers(), numbers(51), r"the data is 51 samples \(.*\) there and 50 samples"),
        (numbers(), stoker.from_items({"id": np.minimum(np.arange(50), 48)}), "the data is 50"),
        (chats("two").select("id"), chats("too").select("id"), "the data is 100"),
        (numbers(), numbers().seed(2), "the seed is 2 there and 0 "),
        (numbers(), numbers().shuffle(), r"the order is by shuffle\(\) there and none"),
        (numbers(), numbers().skip_bad(), r"skip_bad is on \(limit=100\) there and off"),
        (pictures(4), pictures(6), r"the operations are Resize\(6.* there and Resize\(4"),
        (scaled(1), scaled(2), "its stages have the same names, but its first samples"),
    ],
)
@pytest.mark.usefixtures("beside_any_server")
def test_a_server_with_another_flow_is_refused(one, other, difference):
    with remote.serve(one.batch(4)) as first, remote.serve(other.batch(4)) as second:
        message = f"{second.uri} serves another flow: {difference}"
        with pytest.raises(stoker.UsageError, match=f"{message}.*at {first.uri}"):
            remote.connect([first.uri, second.uri])
        with pytest.raises(stoker.UsageError, match=f"{message}.*in the expected flow"):
            remote.connect(second.uri, expected=one.batch(4))


def test_another_batch_size_is_refused_but_other_threads_are_not():
    with remote.serve(numbers().batch(4)) as server:
        remote.connect(server.uri, expected=numbers().batch(4).prefetch(threads=1, depth=7))
        with pytest.raises(stoker.UsageError, match="the batch size is 4 there and 5 in the exp"):
            remote.connect(server.uri, expected=numbers().batch(5))
