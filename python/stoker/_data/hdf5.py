"""HDF5 files, whose datasets are columns. Only reading one needs h5py."""

import re
import weakref
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from stoker import _core
from stoker._base import errors
from stoker._base.errors import DataError, UsageError
from stoker._base.values import DTYPES, Schema
from stoker._core import are_splits, choose_split, may_name_splits, split_words
from stoker._data.flow import DataFlow
from stoker._data.items import Indexer
from stoker._data.mounted_file import MountedFile
from stoker._data.registry import Candidate
from stoker._workers.functions import Functions

_SIGNATURE = b"\x89HDF\r\n\x1a\n"
_STARTS = (0, 512, 1024, 2048, 4096)  # A block of the user's may come first.
_CACHE_BYTES = 32 * 2**20  # A chunk that does not fit is inflated again for each of its rows.
_MOST_LISTED = 20


def is_hdf5(file: Candidate) -> bool:
    start = file.read(_STARTS[-1] + len(_SIGNATURE))
    is_tar = start.startswith(b"ustar", 257)  # Its first member lies at 512 too.
    return any(start.startswith(_SIGNATURE, at) for at in ([0] if is_tar else _STARTS))


def _h5py() -> Any:
    try:
        import h5py
    except ImportError:
        raise UsageError("reading HDF5 needs h5py: pip install 'stoker[hdf5]'") from None
    return h5py


@contextmanager
def _naming(place: str) -> Iterator[None]:
    try:
        yield
    except errors.Error:
        raise
    except (OSError, KeyError, RuntimeError, TypeError, ValueError) as error:
        number = getattr(error, "errno", None)  # h5py reports damage as an OSError without one.
        name = "IoError" if number else "DataError"
        raise errors.build(name, f"{place}: {error}", number or 0, None) from None


def _datasets_in(file: Any) -> dict[str, Any]:
    """Those that have rows, by path. A link that leaves the file, or leads nowhere, gives None."""
    h5py, links = _h5py(), dict[str, Any]()
    file.visititems_links(links.__setitem__)
    found = {
        name: None if isinstance(link, h5py.ExternalLink) else file.get(name)
        for name, link in links.items()
    }
    return {name: one for name, one in found.items() if one is None or getattr(one, "shape", None)}


def _without_split(name: str) -> str:
    """Both "train/x" and "x_train" give "x"."""
    word = split_words(name)[0]
    pattern = rf"(?<![a-z]){word}(?![a-z])[-_./]?"
    return re.sub(pattern, "", name, count=1, flags=re.IGNORECASE).strip("-_./") or "data"


def _of_split(file: Candidate, datasets: Mapping[str, Any]) -> dict[str, str] | None:
    """The chosen split's datasets by their short names. None if the names tell no splits."""
    splits: dict[str, dict[str, str]] = {}
    for name in datasets:
        if words := split_words(name):
            splits.setdefault(words[0], {})[_without_split(name)] = name
    # A lone "valid" is more likely a mask, and fields that name datasets have chosen already.
    if not splits or (not file.split and (len(splits) == 1 or _are_paths(file.fields, datasets))):
        return None
    return splits[choose_split(file.path, sorted(splits), file.split)]


def _are_paths(fields: Sequence[str], datasets: Mapping[str, Any]) -> bool:
    return bool(fields) and all(one.split("=", 1)[-1].strip("/") in datasets for one in fields)


def _chosen(file: Candidate, usual: Mapping[str, str], paths: Mapping[str, Any]) -> dict[str, str]:
    """The path of each field's dataset."""
    chosen: dict[str, str] = {}
    for one in file.fields:
        parts = [one] if one in paths else one.split("=", 1)
        field, name = parts[0].strip("/"), parts[-1].strip("/")
        if name not in usual and name not in paths:
            raise UsageError(f"{file.path}: there is no dataset '{name}', only {list(usual)}")
        if field in chosen:
            raise UsageError(f"{file.path}: the field '{field}' is named twice")
        chosen[field] = usual.get(name, name)
    return chosen or dict(usual)


def _is_readable(dtype: np.dtype[Any]) -> bool:
    h5py, dtype = _h5py(), dtype.base
    if dtype.names:
        return all(_is_readable(dtype[name]) for name in dtype.names)
    if h5py.check_string_dtype(dtype) or dtype.kind == "V":
        return True
    return np.dtype(h5py.check_vlen_dtype(dtype) or dtype).newbyteorder("=") in DTYPES


def _check(place: str, dataset: Any) -> None:
    # HDF5 would read whichever files they name, and give zeros for a virtual one that is missing.
    if dataset is None or dataset.is_virtual or dataset.external:
        raise DataError(
            f"{place}: its values are not in this file; open the file that has them, or leave it "
            "out with fields"
        )
    if not _is_readable(dataset.dtype):
        raise DataError(
            f"{place}: expected numbers, strings or records of those, got {dataset.dtype}; leave "
            "it out with fields"
        )


def _row_count(path: str, datasets: Mapping[str, Any]) -> int:
    if not datasets:
        raise DataError(f"{path}: expected a dataset with rows, got none")
    if len(counts := {len(dataset) for dataset in datasets.values()}) > 1:
        shapes = [f"{name} {list(dataset.shape)}" for name, dataset in datasets.items()]
        longest = [name for name, dataset in datasets.items() if len(dataset) == max(counts)]
        raise DataError(
            f"{path}: the datasets differ in length: {', '.join(shapes[:_MOST_LISTED])}; choose "
            f"those that belong together, as in fields={longest[:_MOST_LISTED]}"
        )
    return counts.pop()


def _rows_of_split(file: Candidate, datasets: Mapping[str, Any], count: int) -> Any:
    """The rows' numbers, where a dataset such as "split" has a split for each row."""
    for name, dataset in datasets.items():
        if not may_name_splits(name) or getattr(dataset, "shape", None) != (count,):
            continue
        is_text = _h5py().check_string_dtype(dataset.dtype)
        if not is_text and dataset.dtype.kind not in "iu":
            continue
        _check(f"{file.path}, dataset '{name}'", dataset)
        column = (dataset.asstr("utf-8") if is_text else dataset)[:].astype(str)
        splits = np.unique(column).tolist()
        if are_splits(name, splits) and (file.split or len(splits) > 1):
            place = f"{file.path}, dataset '{name}'"
            return np.flatnonzero(column == choose_split(place, splits, file.split))
    if file.split:
        choose_split(file.path, [], file.split)
    return range(count)


def _value(cell: Any, dtype: np.dtype[Any], field: str) -> Any:
    if dtype.names:
        return {name: _value(cell[name], dtype[name].base, name) for name in dtype.names}
    if text := _h5py().check_string_dtype(dtype):
        decode = bytes.decode if text.encoding == "utf-8" else bytes
        return np.frompyfunc(decode, 1, 1)(np.asarray(cell, object))
    is_file = field in ("image", "mask") and dtype.kind == "O" and cell.dtype == np.uint8
    if is_file or dtype.kind == "V":
        return cell.tobytes()
    is_narrow = cell.ndim == 0 and dtype.kind in "iu" and dtype.itemsize < 8
    return np.int64(cell) if is_narrow else cell


class Hdf5Rows:
    """The rows of some datasets of one file, read on demand."""

    def __init__(self, file: Candidate) -> None:
        self._path = file.path
        source = file.path if _core.is_local(file.path) else MountedFile(file.path)
        opened = _h5py().File(source, "r", rdcc_nbytes=_CACHE_BYTES)
        # Before Python ends, or HDF5 would call into a file object that is gone.
        weakref.finalize(self, opened.close)
        datasets = _datasets_in(opened)
        of_split = _of_split(file, datasets)
        chosen = _chosen(file, of_split or {name: name for name in datasets}, datasets)
        for name in chosen.values():
            _check(f"{file.path}, dataset '{name}'", datasets[name])
        count = _row_count(file.path, {name: datasets[name] for name in chosen.values()})
        self._rows = range(count) if of_split else _rows_of_split(file, datasets, count)
        self._columns = [(field, name, datasets[name]) for field, name in chosen.items()]

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: int) -> dict[str, Any]:
        row, sample = int(self._rows[index]), {}
        for field, name, dataset in self._columns:
            with _naming(f"{self._path}, dataset '{name}', row {row}"):
                sample[field] = _value(dataset[row], dataset.dtype.base, field)
        return sample


def read_hdf5(file: Candidate) -> DataFlow:
    with _naming(file.path):
        rows = Hdf5Rows(file)
    # One thread reads ahead. More would only wait for h5py's lock.
    functions = Functions(threads=1, is_watched=False)
    reader = functions.add(Indexer(rows, Schema(), seeds_globals=False))
    return DataFlow(reader.from_items(len(rows), [], True, ""), functions)
