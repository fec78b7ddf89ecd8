"""How long training pauses for a checkpoint, against torch.save and PyTorch's async_save.

The state is a model's weights and AdamW's two moments. Under torchrun the model is sharded by
FSDP2, and every way saves each rank's own part. Each save begins once the one before is on the
disk. Memory is the peak of a rank's resident memory, above what it held before that way began.
"""

import argparse
import ctypes
import gc
import os
import shutil
import statistics
import tempfile
import time
import warnings
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

import torch
import torch.distributed as distributed
from torch.distributed.checkpoint.filesystem import FileSystemWriter
from torch.distributed.checkpoint.staging import DefaultStager, StagingOptions
from torch.distributed.checkpoint.state_dict_saver import async_save
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard

import stoker
from stoker.torch import TorchLearner
from timing import verdict

WIDTH = 1024
WORLD = stoker.world()


def step(model: torch.nn.Module, batch: Any) -> torch.Tensor:
    loss: torch.Tensor = model(batch["x"]).square().mean()
    return loss


def make_learner(megabytes: int, device: torch.device) -> TorchLearner:
    """It has taken a step, so that all its state is there."""
    count = round(megabytes * 1e6 / (3 * 4 * WIDTH**2))
    model = torch.nn.Sequential()
    mesh = init_device_mesh(device.type, (WORLD.size,)) if WORLD.size > 1 else None
    for _ in range(count):
        layer = torch.nn.Linear(WIDTH, WIDTH, device=device)
        model.append(layer if mesh is None else fully_shard(layer, mesh=mesh))  # type: ignore[arg-type]
    if mesh is not None:
        fully_shard(model, mesh=mesh)
    optimizer = torch.optim.AdamW(model.parameters(), 1e-5, fused=True)
    step(model, {"x": torch.ones(1, WIDTH, device=device)}).backward()  # type: ignore[no-untyped-call]
    optimizer.step()
    optimizer.zero_grad()
    return TorchLearner(model, optimizer, step, device=device)


def state_of(learner: TorchLearner) -> dict[str, Any]:
    assert isinstance(learner.optimizer, torch.optim.Optimizer)
    return {"model": learner.model.state_dict(), "optimizer": learner.optimizer.state_dict()}


def now(device: torch.device) -> float:
    if device.type == "cuda":
        torch.cuda.synchronize(device)
    return time.perf_counter()


def megabytes_in_status(name: str) -> float:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(name)) * 1024 / 1e6


def reset_peak() -> None:
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    try:
        Path("/proc/self/clear_refs").write_text("5")
    except OSError:
        warnings.warn("peaks cannot be reset here, so each covers all before it", stacklevel=1)


class Measured:
    def __init__(self) -> None:
        reset_peak()
        self.pauses: list[float] = []
        self.before = self.peak = megabytes_in_status("VmRSS")

    def note_peak(self) -> None:
        self.peak = max(self.peak, megabytes_in_status("VmHWM"))


def with_torch_save(learner: TorchLearner, folder: Path, count: int) -> Measured:
    measured = Measured()
    for index in range(count):
        WORLD.barrier()
        start = now(learner.device)
        with (folder / f"{index}-{WORLD.rank}.pt").open("wb") as file:
            torch.save(state_of(learner), file)
            file.flush()
            os.fsync(file.fileno())
        measured.pauses.append(now(learner.device) - start)
    measured.note_peak()
    return measured


def with_async_save(learner: TorchLearner, folder: Path, count: int, **kept: Any) -> Measured:
    """It copies into new memory, unless a stager or a writer is kept, which pin their own."""
    measured = Measured()
    for index in range(count):
        WORLD.barrier()
        start = now(learner.device)
        saving: Any = async_save(state_of(learner), checkpoint_id=folder / str(index), **kept)
        measured.pauses.append(now(learner.device) - start)
        getattr(saving, "upload_completion", saving).result()
    measured.note_peak()
    return measured


def with_kept_stager(learner: TorchLearner, folder: Path, count: int) -> Measured:
    is_gpu = learner.device.type == "cuda"
    options = StagingOptions(
        use_pinned_memory=is_gpu,
        use_shared_memory=is_gpu,
        use_async_staging=False,
        use_non_blocking_copy=is_gpu,
    )
    with closing(DefaultStager(options)) as stager:
        return with_async_save(learner, folder, count, async_stager=stager)


def with_kept_writer(learner: TorchLearner, folder: Path, count: int) -> Measured:
    writer = FileSystemWriter(folder, cache_staged_state_dict=True)
    return with_async_save(learner, folder, count, storage_writer=writer)


class TimeCheckpoints(stoker.Callback):
    """A pause is all the time from the end of a step to the start of the next."""

    def __init__(self, device: torch.device) -> None:
        self.device, self.measured = device, Measured()
        self.left_at: float | None = None

    def after_step(self, run: stoker.Run) -> None:
        reset_peak()  # The step's own memory is not the checkpoint's.
        WORLD.barrier()
        run.request_checkpoint()
        self.left_at = now(self.device)

    def before_step(self, run: stoker.Run) -> None:
        assert run.run_dir is not None
        if self.left_at is not None:
            self.measured.pauses.append(now(self.device) - self.left_at)
            if WORLD.rank == 0:
                stoker.last_weights(run.run_dir)  # It waits for the writing.
            WORLD.barrier()
            self.measured.note_peak()


def fit(learner: TorchLearner, folder: Path, steps: int, *callbacks: stoker.Callback) -> None:
    flow = stoker.from_items({"x": torch.ones(1000, WIDTH)}).batch(WORLD.size)
    stoker.Trainer(learner, flow, run_dir=folder, callbacks=callbacks, quiet=True).fit(steps=steps)


def with_stoker(learner: TorchLearner, folder: Path, count: int) -> Measured:
    timer = TimeCheckpoints(learner.device)
    fit(learner, folder, count + 1, timer)
    return timer.measured


def resuming(learner: TorchLearner, folder: Path, count: int) -> Measured:
    """The run has finished, so this only loads it. As in a new process, AdamW has no state yet."""
    assert isinstance(learner.optimizer, torch.optim.Optimizer)
    measured, start = Measured(), now(learner.device)
    learner.optimizer.state.clear()
    reset_peak()
    fit(learner, folder, count + 1)
    measured.pauses.append(now(learner.device) - start)
    measured.note_peak()
    return measured


def from_all_ranks(value: Any) -> list[Any]:
    values = [value] * WORLD.size
    if WORLD.size > 1:
        distributed.all_gather_object(values, value)
    return values


def report(name: str, measured: Measured) -> float:
    """Returns the median pause, of which each is the slowest rank's."""
    ranks = from_all_ranks((measured.pauses, measured.peak - measured.before))
    pauses = [max(one) for one in zip(*(pauses for pauses, _ in ranks), strict=True)]
    memory = ", ".join(f"{more:.0f}" for _, more in ranks)
    median: float = statistics.median(pauses)
    if WORLD.rank == 0:
        print(f"{name:<28}{1000 * median:>10.0f}{1000 * pauses[0]:>10.0f}   {memory}", flush=True)
    return median


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default=None, help="by default the GPU, if there is one")
    parser.add_argument("--megabytes", type=int, default=1000, help="the size of the state")
    parser.add_argument("--count", type=int, default=5, help="checkpoints to take the median of")
    parser.add_argument("--folder", default=None, help="on the disk to measure; by default TMPDIR")
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", "torch.distributed is disabled")
    device = torch.device(arguments.device or stoker.torch.default_device())
    device = stoker.torch.default_device() if device == torch.device("cuda") else device
    if WORLD.size > 1:
        distributed.init_process_group("cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo")
    learner = make_learner(arguments.megabytes, device)
    ways: dict[str, Callable[[TorchLearner, Path, int], Measured]] = {
        "torch.save, fsync": with_torch_save,
        "async_save": with_async_save,
        "async_save, kept stager": with_kept_stager,
        "async_save, kept writer": with_kept_writer,
        "Stoker": with_stoker,
    }
    if torch.__version__.startswith("2.11."):  # Its stager fails when it is used again.
        del ways["async_save, kept stager"]
    if device.type != "cuda":  # It always pins.
        del ways["async_save, kept writer"]
    held = ", ".join(f"{one:.0f}" for one in from_all_ranks(Measured().before))
    if WORLD.rank == 0:
        print(f"{arguments.megabytes} MB of state on {device}; the ranks hold {held} MB of memory.")
        print(f"{'':<28}{'pause, ms':>10}{'first':>10}   more memory on each rank, MB")
    pauses = {}
    for name, way in ways.items():
        folder = Path(
            from_all_ranks(None if WORLD.rank else tempfile.mkdtemp(dir=arguments.folder))[0]
        )
        if device.type == "cuda":  # Or this way would find memory that another had pinned.
            gc.collect()
            torch._C._host_emptyCache()
        try:
            pauses[name] = report(name, way(learner, folder, arguments.count))
            if way is with_stoker:
                report("Stoker, resuming", resuming(learner, folder, arguments.count))
        finally:
            if WORLD.rank == 0:
                shutil.rmtree(folder)
    if WORLD.rank == 0:
        own = pauses.pop("Stoker")
        for name, pause in pauses.items():
            verdict(f"Against {name}", pause / own, 5 if "fsync" in name else 1)


if __name__ == "__main__":
    main()
