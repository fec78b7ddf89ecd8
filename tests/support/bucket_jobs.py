"""Training jobs in processes of their own, which a test can kill or freeze."""

import multiprocessing
import os
import pickle
import time

import torch
from helpers import timeless
from torch_helpers import data, learner_with

import stoker

# Each job is forked from a process that has imported these, and has opened no connection.
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(["bucket_jobs", "torch._dynamo"])
EPOCHS = 5


class Dawdle(stoker.Callback):
    """Keeps the job in its second epoch for as long as a file is there."""

    def __init__(self, flag):
        self.flag = flag

    def before_step(self, run):
        while run.progress.epoch == 1 and self.flag.exists():
            time.sleep(0.02)


def _work(run_dir, source, scratch, rank, size, environment):
    os.environ.clear()
    os.environ.update(environment, GLOO_SOCKET_IFNAME="lo")
    os.chdir(scratch)
    torch.set_num_threads(1)
    if size > 1:
        address = f"file://{scratch}/ranks"
        torch.distributed.init_process_group("gloo", address, rank=rank, world_size=size)
    learner = learner_with()
    train = stoker.open(source).shuffle(block=2, lanes=2).batch(6) if source else data()
    callbacks = [
        stoker.Checkpoint(every_steps=3, keep=1),
        stoker.Ema(0.9),
        stoker.Validate(data()),
        stoker.KeepBest("val/loss"),
        Dawdle(scratch / "dawdle"),
    ]
    try:
        trainer = stoker.Trainer(
            learner, train, run_dir=run_dir, callbacks=callbacks, quiet=True, log_every=2
        )
        history = timeless(trainer.fit(EPOCHS))
        outcome = history, [one.tolist() for one in learner.model.state_dict().values()]
    except (stoker.Error, stoker.Stopped) as error:
        outcome = f"{type(error).__name__}: {error}"
    (scratch / f"outcome-{rank}").write_bytes(pickle.dumps(outcome))


class Job:
    """As on a new machine: its working folder, cache and temporary folder are empty."""

    def __init__(self, run_dir, scratch, size=1, dawdles=False, source=None):
        scratch.mkdir()
        self.scratch = scratch
        if dawdles:
            (scratch / "dawdle").touch()
        environment = os.environ | {"STOKER_CACHE_DIR": f"{scratch}/cache", "TMPDIR": str(scratch)}
        self.ranks = [
            PROCESSES.Process(
                target=_work, args=(run_dir, source, scratch, rank, size, environment)
            )
            for rank in range(size)
        ]
        for process in self.ranks:
            process.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.ranks:
            process.kill()
        for process in self.ranks:
            process.join()

    def wait_until(self, condition):
        """Returns False if the job has ended first."""
        deadline = time.monotonic() + 120
        while not condition():
            assert time.monotonic() < deadline
            if not self.ranks[0].is_alive():
                return False
            time.sleep(0.005)
        return True

    def signal(self, number):
        os.kill(self.ranks[0].pid, number)

    def outcome(self):
        """Rank 0's history and weights, or its error."""
        (self.scratch / "dawdle").unlink(missing_ok=True)
        for process in self.ranks:
            process.join(120)
            assert process.exitcode == 0
        return pickle.loads((self.scratch / "outcome-0").read_bytes())
