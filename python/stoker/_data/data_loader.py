"""A stock DataLoader as a flow."""

import itertools
from collections.abc import Generator, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch.utils.data import DataLoader, IterableDataset, RandomSampler, SequentialSampler

from stoker import _core
from stoker._base.errors import UsageError, warn
from stoker._data.flow import DataFlow
from stoker._data.loader_workers import start_pass
from stoker._data.streams import Passes
from stoker._group.group import launched_ranks


def from_data_loader(loader: DataLoader[Any], *, sized: bool = True) -> DataFlow:
    """Wraps a torch DataLoader as a flow. The Trainer calls this by itself.

    The loader runs on the consumer's thread. It draws from a torch generator that follows the
    flow's seed and the epoch, and resuming replays the epoch up to the saved batch.

    Args:
        loader: Any DataLoader.
        sized: Turn it off if `len(loader)` is not the exact number of batches in every epoch.

    Returns:
        A rank-local flow of the batches, just as the loader makes them.

    Example:
        >>> batches = stoker.torch.from_data_loader(torch.utils.data.DataLoader(range(8), 4))
    """
    if launched_ranks() > 1 and type(loader.sampler) in (RandomSampler, SequentialSampler):
        warn(
            "this DataLoader has no DistributedSampler, so unless each rank has a data set of its "
            "own, every sample is used once on each rank"
        )
    size = _length_of(loader) if sized and not isinstance(loader.dataset, IterableDataset) else None
    passes = Passes(partial(_read, loader, size))
    flow = DataFlow(_core.from_passes(passes, size, [], True), passes)
    return flow.prefetch(threads=0).rank_local()


def _length_of(sized: Any) -> int | None:
    try:
        return len(sized)
    except TypeError:
        return None


def _read(
    loader: DataLoader[Any], size: int | None, epoch: int, seed: int
) -> Generator[tuple[Any, int], None, None]:
    for part in (loader.dataset, loader.sampler, loader.batch_sampler):
        if set_epoch := getattr(part, "set_epoch", None):
            set_epoch(epoch)
    generator = torch.Generator().manual_seed(seed)
    left = _length_of(loader.sampler) if size is not None and loader.batch_size else None
    with _as_global(generator):
        batches = start_pass(loader)
    for number in itertools.count():
        with _as_global(generator):
            try:
                batch = next(batches)
            except StopIteration:
                _check_length(size, number, is_end=True)
                return
        _check_length(size, number, is_end=False)
        if left is not None and loader.batch_size:
            count, left = min(left, loader.batch_size), left - loader.batch_size
        else:
            count = _rows_of(batch) or 1
        yield batch, count


def _check_length(size: int | None, number: int, is_end: bool) -> None:
    if size is not None and is_end != (number == size):
        raise UsageError(
            f"expected {size} batches, as the DataLoader's len says, got "
            f"{number if is_end else 'more'}; pass stoker.torch.from_data_loader(loader, "
            "sized=False)"
        )


@contextmanager
def _as_global(generator: torch.Generator) -> Iterator[None]:
    outer = torch.get_rng_state()
    torch.set_rng_state(generator.get_state())
    try:
        yield
    finally:
        generator.set_state(torch.get_rng_state())
        torch.set_rng_state(outer)


def _rows_of(batch: Any) -> int | None:
    """The length of the first array in a batch, which weights its outputs."""
    if shape := getattr(batch, "shape", ()):
        return int(shape[0])
    parts = batch.values() if isinstance(batch, Mapping) else batch
    if isinstance(batch, Mapping | list | tuple):
        for part in parts:
            if rows := len(part) if isinstance(part, list | tuple) else _rows_of(part):
                return rows
    return None
