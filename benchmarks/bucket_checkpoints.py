"""How long training pauses for a checkpoint, on a disk and in a bucket.

The bucket is on a local S3 server, behind a proxy with 30 ms to the first byte and 90 MB/s a
connection. A pause is the time from the request for a checkpoint to the start of the next step.
"""

import argparse
import os
import statistics
import tempfile
import time
from typing import Any

import torch
from object_storage import Proxy, Server

import stoker
from stoker.torch import TorchLearner


class TimeCheckpoints(stoker.Callback):
    """Asks for a checkpoint whenever the last one is there, and times what follows."""

    def __init__(self, count: int) -> None:
        self.count = count
        self.pauses: list[float] = []
        self.arrivals: list[float] = []
        self.gaps: list[float] = []
        self.asked_at = self.left_at = 0.0
        self.asked_step = 0

    def before_step(self, run: stoker.Run) -> None:
        if run.progress.step == self.asked_step > 0:
            self.pauses.append(time.perf_counter() - self.asked_at)
        elif self.asked_step > 0:
            self.gaps.append(time.perf_counter() - self.left_at)

    def after_step(self, run: stoker.Run) -> None:
        assert run.run_dir is not None
        state = run.run_dir / "checkpoints" / f"step-{self.asked_step:09}" / "state.json"
        if self.asked_step == 0 or state.is_file():
            if self.asked_step > 0:
                self.arrivals.append(time.perf_counter() - self.asked_at)
            time.sleep(1)  # Old checkpoints are removed meanwhile.
            run.request_stop() if len(self.arrivals) == self.count else run.request_checkpoint()
            self.asked_step, self.asked_at = run.progress.step, time.perf_counter()
        self.left_at = time.perf_counter()


def step(model: torch.nn.Module, batch: Any) -> torch.Tensor:
    loss: torch.Tensor = model(batch["x"]).square().mean()
    return loss


def measure(run_dir: str, megabytes: int, count: int) -> TimeCheckpoints:
    """Nearly all of the model is a buffer, so that a step takes next to no time."""
    model = torch.nn.Linear(16, 1)
    model.register_buffer("table", torch.rand(megabytes * 250_000))
    learner = TorchLearner(model, torch.optim.SGD(model.parameters(), 0.01), step, device="cpu")
    flow = stoker.from_items({"x": torch.rand(100_000, 16)}).batch(1)
    timer = TimeCheckpoints(count)
    stoker.Trainer(learner, flow, run_dir=run_dir, callbacks=[timer], quiet=True).fit()
    return timer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=100, help="the size of a checkpoint")
    parser.add_argument("--count", type=int, default=5, help="checkpoints to take the median of")
    arguments = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        Server() as server,
        Proxy(server, delay=0.03, rate=90e6) as proxy,
    ):
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            del os.environ[name]
        os.environ.update(server.environment(proxy))
        for place, run_dir in [("disk", folder), ("bucket", f"s3://{server.make_bucket()}/run")]:
            timer = measure(run_dir, arguments.megabytes, arguments.count)
            pause, arrival = statistics.median(timer.pauses), statistics.median(timer.arrivals)
            print(
                f"{place}: training pauses for {1000 * pause:.0f} ms, and the checkpoint counts "
                f"after {1000 * arrival:.0f} ms; the longest gap between later steps is "
                f"{1000 * max(timer.gaps, default=0):.0f} ms"
            )


if __name__ == "__main__":
    main()
