"""Flows over data sets that can be read in any order."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from stoker import _core
from stoker._base.errors import UsageError
from stoker._base.values import Kind, Schema, is_instance, name_of_dtype, try_array
from stoker._data.dataset_hashes import hash_of_dataset
from stoker._data.flow import DataFlow, class_names
from stoker._data.items import Indexer, Rows, is_plain
from stoker._workers.functions import Functions


def _columns_of(table: Any, schema: Schema) -> dict[str, Any]:
    if is_instance(table, "datasets.dataset_dict", "DatasetDict"):
        raise UsageError(f"from_items: choose one of this data set's splits: {list(table)}")
    columns = schema.named({name: table[name] for name in table.keys()})  # noqa: SIM118
    # A pandas column is indexed by label, which is not the position once rows have been dropped.
    return {
        name: column.to_numpy() if hasattr(column, "iloc") else column
        for name, column in columns.items()
    }


def _is_native_column(name: str, column: Any, schema: Schema) -> bool:
    """Whether all its rows can be converted now, and so be read later without the GIL."""
    if schema.kinds.get(name) == "object":
        return False
    is_numeric = isinstance(column, np.ndarray) and column.dtype.kind not in "OSUT"
    if is_numeric or is_instance(column, "torch", "Tensor"):
        return try_array(column) is not None
    types = set(map(type, column)) if isinstance(column, list | tuple | range | np.ndarray) else {}
    if types == {str} or types == {np.str_}:
        return schema.kinds.get(name, name) != "image"  # Those are the paths of files.
    return bool(types) and all(issubclass(one, int | float | np.number) for one in types)


def from_items(
    items: Any,
    *,
    fields: str | Sequence[str] | None = None,
    kinds: Mapping[str, Kind] | None = None,
    classes: Sequence[str] | None = None,
    threads: int = 0,
    processes: int = 0,
) -> DataFlow:
    """Makes a flow of a map-style dataset, or of columns in memory.

    A dataset is read as the functions of `DataFlow.map` are called, and its `set_epoch` is called
    if it has one. Its items may be changed between epochs, but not their number.

    Args:
        items: Anything with `len` and `[]`, such as a list or a torch or Hugging Face dataset; or a
            dict of columns, of which arrays are shared and lists are copied now.
        fields: Names the values of items that are tuples or single values, or picks those of dicts.
        kinds: What fields are where their names do not tell, as in `{"depth": "image"}`.
        classes: The names of the values of "label".
        threads, processes: As for `DataFlow.map`.

    Returns:
        A flow with a length, which can be shuffled as a whole.

    Example:
        >>> list(stoker.from_items([(0.5, 1)], fields=["x", "label"]))
        [{'x': 0.5, 'label': 1}]
    """
    schema = Schema(fields, kinds)
    is_dataset = is_instance(items, "torch.utils.data", "Dataset")
    if callable(getattr(items, "keys", None)) and not is_dataset:
        rows = Rows(_columns_of(items, schema))
        if all(_is_native_column(name, column, schema) for name, column in rows.columns.items()):
            return DataFlow(_core.from_columns(schema.flatten(rows.columns), class_names(classes)))
        items = rows
    is_stream = is_instance(items, "torch.utils.data", "IterableDataset")
    if is_stream or not (hasattr(items, "__len__") and hasattr(items, "__getitem__")):
        raise UsageError(
            f"from_items: expected a dataset with len() and [], got {type(items).__name__}; use "
            "from_iterable for a stream"
        )
    if isinstance(items, str | bytes):
        raise UsageError(
            f"from_items: expected data in memory, got {type(items).__name__}; use stoker.open for "
            "a path"
        )
    plain = is_plain(items)
    # A plain list runs no code of the user's, so it can be read ahead in the background.
    threads = threads or int(plain and not processes)
    functions = Functions(threads=threads, processes=processes, is_watched=not plain)
    reader = functions.add(Indexer(items, schema, seeds_globals=not threads))
    names = class_names(_own_classes(items) if classes is None else classes)
    known_hash = "" if plain else hash_of_dataset(items)
    return DataFlow(reader.from_items(len(items), names, plain, known_hash), functions)


def _own_classes(items: Any) -> Sequence[str] | None:
    if is_instance(items, "datasets.arrow_dataset", "Dataset"):
        return getattr(items.features.get("label"), "names", None)
    return None


class Noise(NamedTuple):
    """A field of uniform random numbers, for `synthetic`.

    Args:
        shape, dtype: Of one sample's array.
        low, high: The numbers go from `low` up to, but without, `high`.
    """

    shape: Sequence[int] = ()
    dtype: Any = "float32"
    low: float = 0
    high: float = 1


def synthetic(size: int, fields: Mapping[str, Noise]) -> DataFlow:
    """Makes a dataset of random samples, for trying out or benchmarking a model.

    Args:
        size: The number of samples.
        fields: Each field's Noise, by name.

    Returns:
        A flow that is the same in every epoch.

    Example:
        >>> fake = stoker.synthetic(100, {"label": stoker.Noise(dtype="int64", high=10)})
    """
    described = [
        (name, shape, name_of_dtype(dtype), low, high)
        for name, (shape, dtype, low, high) in fields.items()
    ]
    return DataFlow(_core.synthetic(size, described))
