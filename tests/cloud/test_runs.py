"""Run folders in a bucket of a real server."""

import functools
import random
import re
import signal

import pytest
from bucket_jobs import Job
from fsspec.implementations.dirfs import DirFileSystem
from fsspec.implementations.local import LocalFileSystem
from helpers import CLASSIFY, STOKER, run, run_json, timeless, write_classes
from torch_helpers import INPUTS, LABELS, StopAt, at_step, fit, learner_with

import stoker
import stoker.torch

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def _short_waits(proxy, monkeypatch):
    monkeypatch.setenv("STOKER_LEASE_SECONDS", "0.5")
    monkeypatch.setenv("STOKER_STALL_SECONDS", "0.2")


@pytest.fixture(scope="module")
def on_disk(tmp_path_factory):
    """The folder and the outcome of an unbroken run on so many ranks."""

    @functools.cache
    def train(size):
        folder = tmp_path_factory.mktemp("disk")
        with Job(folder / "run", folder / "job", size) as job:
            return folder / "run", job.outcome()

    return train


def files_written(proxy):
    return sum(one.method == "PUT" and ".lease" not in one.path for one in proxy.requests())


def has_checkpoint(server, run_dir, step):
    return lambda: server.keys(f"{run_dir}/checkpoints/step-{step:09}/state.json")


@pytest.mark.parametrize(("size", "faulty"), [(1, False), (2, False), (1, True), (2, True)])
def test_a_run_that_is_killed_at_random_ends_as_one_on_a_disk(
    tmp_path, server, proxy, bucket, size, faulty
):
    disk, pack = tmp_path / "run", tmp_path / "data.stk"
    stoker.pack(stoker.from_items({"x": INPUTS, "label": LABELS}), pack, progress=False)
    with Job(disk, tmp_path / "unbroken", size, source=pack) as job:
        expected = job.outcome()
    assert not isinstance(expected, str), expected
    source = server.upload(pack, f"{bucket}/data.stk")
    run_dir, choices = f"{bucket}/runs/a b+é", random.Random(size + 2 * faulty)
    proxy.fail(0.1 if faulty else 0, seed=size)
    for attempt in range(2 if faulty else 3):
        target = files_written(proxy) + choices.randint(16, 24)
        with Job(run_dir, tmp_path / str(attempt), size, source=source) as job:
            job.wait_until(lambda target=target: files_written(proxy) >= target)
    with Job(run_dir, tmp_path / "last", size, source=source) as job:
        assert job.outcome() == expected
    assert any(one.fault for one in proxy.requests()) == faulty
    proxy.fail(0)

    assert b"Resuming s3://" in server.read(f"{run_dir}/log.txt")
    for find in (stoker.last_weights, stoker.best_weights, stoker.averaged_weights):
        assert server.read(str(find(run_dir))) == find(disk).read_bytes()
    for key in server.keys(run_dir):
        contents = server.read(f"{bucket}/{key}")
        assert server.key.encode() not in contents
        assert server.secret.encode() not in contents


def test_a_second_job_is_kept_out_until_the_first_is_frozen(
    tmp_path, server, bucket, on_disk, monkeypatch
):
    monkeypatch.setenv("STOKER_LEASE_SECONDS", "2")
    run_dir, expected = f"{bucket}/run", on_disk(1)[1]
    with Job(run_dir, tmp_path / "first", dawdles=True) as first:
        assert first.wait_until(has_checkpoint(server, run_dir, 4))
        with Job(run_dir, tmp_path / "second") as second:
            assert "another process is training" in second.outcome()
        first.signal(signal.SIGSTOP)
        with Job(run_dir, tmp_path / "third") as third:
            assert third.outcome() == expected
        files = {key: server.read(f"{bucket}/{key}") for key in server.keys(run_dir)}
        first.signal(signal.SIGCONT)
        assert "TrainingError" in (error := first.outcome())
        assert "taken over" in error
    assert {key: server.read(f"{bucket}/{key}") for key in server.keys(run_dir)} == files


def test_a_signal_ends_a_job_once_its_checkpoint_is_there(tmp_path, server, proxy, bucket):
    proxy.slow_down(0.01)
    with Job(f"{bucket}/run", tmp_path / "job", dawdles=True) as job:
        assert job.wait_until(has_checkpoint(server, f"{bucket}/run", 3))
        job.signal(signal.SIGTERM)
        stopped = re.match(r"Stopped: Stopped by SIGTERM at step (\d+)\.", job.outcome())
    assert has_checkpoint(server, f"{bucket}/run", int(stopped[1]))()
    assert server.read(f"{bucket}/run/run.lock.lease") == b""


def test_a_second_ctrl_c_does_not_wait_for_a_bucket_that_is_down(
    tmp_path, server, proxy, bucket, monkeypatch
):
    monkeypatch.setenv("STOKER_RETRY_SECONDS", "600")
    with Job(f"{bucket}/run", tmp_path / "job", dawdles=True) as job:
        assert job.wait_until(has_checkpoint(server, f"{bucket}/run", 4))
        proxy.outage(True)
        job.signal(signal.SIGINT)
        (job.scratch / "dawdle").unlink()
        job.ranks[0].join(0.5)
        assert job.ranks[0].is_alive(), "it has a checkpoint to upload"
        job.signal(signal.SIGINT)
        job.ranks[0].join(30)
        assert job.ranks[0].exitcode == 1


def test_a_run_resumes_on_a_file_system_without_conditional_writes(tmp_path):
    stoker.mount("plain://", DirFileSystem(str(tmp_path), LocalFileSystem()))
    try:
        fit(learner_with(), run_dir="plain://run", callbacks=[StopAt(5)])
        history = fit(learner_with(), 4, run_dir="plain://run")
    finally:
        stoker.mount("plain://", None)
    assert timeless(history) == timeless(fit(learner_with(), 4))
    assert len(list(tmp_path.glob("run/checkpoints/*/state.json"))) == 2


def test_callbacks_the_report_and_weights_go_by_uri(server, bucket, transport):
    def write_notes(run):
        with (run.run_dir / "notes" / "a.txt").open("w") as file:
            print(run.run_dir, file=file)

    run_dir, learner = f"{bucket}/run", learner_with()
    fit(learner, run_dir=run_dir, callbacks=[at_step("after_step", 2, write_notes)])
    assert server.read(f"{run_dir}/notes/a.txt") == f"{run_dir}\n".encode()
    assert len(server.keys(f"{run_dir}/events.out.tfevents")) == 1

    other = learner_with().model
    stoker.torch.load_weights(other, stoker.last_weights(run_dir))
    assert other[0].weight.equal(learner.model[0].weight)
    assert str(stoker.report(run_dir)) == f"{run_dir}/report.html"
    run(STOKER, "report", run_dir, "-o", f"{bucket}/page.html")
    assert server.read(f"{bucket}/page.html") == server.read(f"{run_dir}/report.html")


def test_stoker_classify_trains_and_predicts(tmp_path, bucket):
    photos = write_classes(tmp_path / "photos", 8)
    result = run_json(CLASSIFY, "train", photos, "--run-dir", f"{bucket}/run", "--epochs", 2)
    assert result["weights"].startswith(f"{bucket}/run/checkpoints/")
    assert "0.png" in run(CLASSIFY, "predict", f"{bucket}/run", photos / "red" / "0.png").stdout
