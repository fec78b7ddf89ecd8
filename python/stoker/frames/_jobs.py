"""What an operation does to some rows, in a form that can be sent to an executor."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Self

from stoker import _core
from stoker._base.values import Flattened, Kind, Schema
from stoker._data.composition import Mappable, to_natives
from stoker._workers.functions import Functions
from stoker.frames._functions import Cell
from stoker.frames._model import task_cores
from stoker.frames._rows import Rows, rows_of_native

Nulls = Literal["error", "skip"]
Total = dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class Job:
    function: Callable[..., Flattened]
    inputs: dict[str, str]
    """The column for each argument."""
    batch_size: int | None
    nulls: Nulls
    outputs: Mapping[str, Cell] = field(default_factory=dict)
    are_outputs_guessed: bool = False

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(self.inputs.values()))

    def frame_of(self, rows: Rows) -> _core.Frame:
        return rows.native(has_guessed_outputs=self.are_outputs_guessed)

    def for_own_results(self) -> Self:
        return dataclasses.replace(self, inputs={name: name for name in self.inputs})


@dataclass(frozen=True, kw_only=True)
class MapJob(Job):
    by_row: bool = False
    trim: bool = False

    def run(self, rows: Rows, keep: Sequence[str] | None = ()) -> Rows:
        return rows_of_native(
            self.frame_of(rows).map(self, self.function, keep, self.by_row, self.trim)
        )


@dataclass(frozen=True, kw_only=True)
class ReduceJob(Job):
    by_row: bool

    def run(self, rows: Rows, *, is_part: bool = False) -> Total | None:
        """Of a part that has no rows, None."""
        total: Any = self.frame_of(rows).reduce(self, self.function, self.by_row, is_part)
        return total  # type: ignore[no-any-return]


@dataclass(frozen=True, kw_only=True)
class AggregateJob(Job):
    by: list[str]

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys([*self.by, *self.inputs.values()]))

    def run(self, rows: Rows) -> Rows:
        return rows_of_native(self.frame_of(rows).aggregate(self, self.function, self.by))


@dataclass(frozen=True, kw_only=True)
class PredictJob(MapJob):
    operations: Sequence[Mappable]
    kinds: Mapping[str, Kind]
    error_column: str
    threads: int | None

    def run(self, rows: Rows, keep: Sequence[str] | None = ()) -> Rows:
        functions = Functions(threads=self.threads or 0)
        natives = to_natives(self.operations, functions, Schema(kinds=self.kinds))
        threads = task_cores() if self.threads is None else self.threads
        options = natives, dict(self.kinds), self.error_column, threads
        return rows_of_native(
            self.frame_of(rows).predict(self, self.function, keep, *options), functions
        )
