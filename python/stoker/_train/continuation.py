"""Lets a learner go on in its own run folder under a new Trainer, as when a notebook's cell is run
again. A resume compares the starting hyper-parameters, which a schedule has moved since, so they
are put back, unless the user has changed them."""

import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np

from stoker import _core
from stoker._base.errors import Error
from stoker._base.remote_path import RemotePath
from stoker._group.group import Group
from stoker._train.learner_bridge import LearnerBridge

Values = dict[str, list[float]]

# The hyper-parameters before and after the last fit in each folder. A learner may be unhashable, so
# it goes by its id, and its entry ends with it.
_last_fits: dict[tuple[int, Path | RemotePath], tuple[Values, Values]] = {}


def _has_checkpoint(folder: Path | RemotePath, group: Group) -> bool:
    found = np.zeros(1, np.uint8)
    if group.rank == 0:
        with suppress(Error):  # If the folder cannot be read, the fit says so on all ranks.
            found[0] = bool(_core.last_weights(folder))
    group.broadcast(found, 0)
    return bool(found[0])


@contextmanager
def continuing(bridge: LearnerBridge, folder: Path | RemotePath) -> Iterator[None]:
    key = id(bridge.learner), folder.resolve() if isinstance(folder, Path) else folder
    if key not in _last_fits:
        weakref.finalize(bridge.learner, _last_fits.pop, key, None)
    else:
        start, end = _last_fits[key]
        if end == bridge.hyperparameters() and _has_checkpoint(folder, bridge.group):
            for name in start.keys() & end.keys():
                if start[name] != end[name] and len(start[name]) == len(end[name]):
                    bridge.set_hyperparameter(name, start[name])
    start = bridge.hyperparameters()
    try:
        yield
    finally:
        _last_fits[key] = start, bridge.hyperparameters()
