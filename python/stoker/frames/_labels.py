"""The columns of a frame that become the field "label"."""

from collections import Counter

import numpy as np
import pyarrow as arrow

from stoker import _core
from stoker._base.errors import UsageError
from stoker._data.registry import Candidate
from stoker.frames._dispatch import engine_of
from stoker.frames._engines.local import LocalEngine, StreamEngine
from stoker.frames._parquet import ParquetFiles
from stoker.frames._rows import Rows
from stoker.frames._splits import FilesOfSplit, as_text

_ENTRY_MARK = "\x1f"  # Joins the entries of a list into one cell.


def _is_number(kind: arrow.DataType) -> bool:
    return any(test(kind) for test in (arrow.types.is_integer, arrow.types.is_floating))


def _as_vectors(rows: np.ndarray) -> arrow.Array:
    return arrow.FixedSizeListArray.from_arrays(rows.astype(np.float32).ravel(), rows.shape[1])


class Labels:
    """Names are numbered as in a table, by the core's rules, and over the rows of all splits."""

    def __init__(self, engine: LocalEngine, options: Candidate, files: FilesOfSplit | None) -> None:
        wanted = options.label
        if not wanted and (options.classes or options.label_delimiter):
            pairs = (one.partition("=") for one in options.fields)
            wanted = [
                next((column for field, _, column in pairs if field == "label"), "") or "label"
            ]
        self.columns = [engine.names[_core.find_column(engine.names, one)] for one in wanted]
        self.classes = self.columns if len(self.columns) > 1 else []
        self._delimiter = options.label_delimiter
        self._has_names = False
        kinds = engine.schema(self.columns).types if self.columns else []
        numeric = [_is_number(kind) or kind == arrow.bool_() for kind in kinds]
        _core.check_label_columns(list(zip(self.columns, numeric, strict=True)), self._delimiter)
        if len(kinds) == 1 and (self._delimiter or not _is_number(kinds[0])):
            self._has_names = True
            self._delimiter = _ENTRY_MARK if arrow.types.is_nested(kinds[0]) else self._delimiter
            self.classes = list(options.classes) or self._find_classes(engine, options, files)

    def _cells_in(self, batch: arrow.RecordBatch) -> arrow.DictionaryArray:
        column = batch.column(self.columns[0])
        if not arrow.types.is_nested(column.type):
            return as_text(column).dictionary_encode()
        lists = (_ENTRY_MARK.join(map(str, one or ())) for one in column.to_pylist())
        return arrow.array(lists, arrow.string()).dictionary_encode()

    def _code(self, counts: dict[str, int]) -> tuple[list[str], list[list[int]]]:
        place = f"column '{self.columns[0]}'"
        return _core.code_labels(
            [*counts], [*counts.values()], self.classes, self._delimiter, place
        )

    def _find_classes(
        self, engine: LocalEngine, options: Candidate, files: FilesOfSplit | None
    ) -> list[str]:
        if isinstance(engine, StreamEngine):
            raise UsageError("open: a stream cannot be searched for its classes; pass classes")
        others = [
            *(files.other_splits() if files else []),
            *map(ParquetFiles, options.other_splits),
        ]
        counts = Counter[str]()
        for one in [engine, *map(engine_of, others)]:
            if isinstance(one, LocalEngine) and self.columns[0] in one.names:
                for cells in map(self._cells_in, one.rows(self.columns).batches):
                    found = np.bincount(cells.indices, minlength=len(cells.dictionary)).tolist()
                    counts.update(dict(zip(cells.dictionary.to_pylist(), found, strict=True)))
        return self._code(counts)[0]

    def _labels_in(self, batch: arrow.RecordBatch) -> arrow.Array:
        if not self._has_names:
            columns = (batch.column(name).cast(arrow.float64()) for name in self.columns)
            return _as_vectors(np.stack([one.to_numpy(zero_copy_only=False) for one in columns], 1))
        cells = self._cells_in(batch)
        _, labels = self._code(dict.fromkeys(cells.dictionary.to_pylist(), 1))
        if not self._delimiter:  # A missing one stays null, which is an error that names its row.
            numbers = arrow.array([next(iter(one), None) for one in labels], arrow.int64())
            return numbers.take(cells.indices)
        shares = np.zeros((len(labels), len(self.classes)), np.float32)
        for row, own in zip(shares, labels, strict=True):
            row[own] = 1
        return _as_vectors(shares).take(cells.indices)

    def added_to(self, rows: Rows) -> tuple[Rows, str]:
        """The rows with a column of labels, and its name."""
        if len(self.columns) == 1 and not self._has_names:
            return rows, self.columns[0]
        name = f"{', '.join(self.columns)} as labels"
        is_vector = self._delimiter or len(self.columns) > 1
        kind = arrow.list_(arrow.float32(), len(self.classes)) if is_vector else arrow.int64()
        schema = rows.schema.append(arrow.field(name, kind))
        columns = ([*batch.columns, self._labels_in(batch)] for batch in rows.batches)
        return Rows(schema, (arrow.record_batch(one, schema=schema) for one in columns)), name
