"""What each kind of frame must be able to do."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import pyarrow as arrow

from stoker import _core
from stoker.frames._jobs import AggregateJob, MapJob, ReduceJob
from stoker.frames._rows import Shapes


class Engine(ABC):
    """A user's frame. Results are frames of the same kind."""

    names: list[str]

    def check(self, columns: Iterable[str]) -> None:
        counts = Counter(self.names)
        for column in columns:
            if counts[column] != 1:
                _core.check_column(self.names, column)

    @abstractmethod
    def schema(self, columns: Sequence[str]) -> arrow.Schema:
        """With the shapes that are known."""

    @abstractmethod
    def map(self, job: MapJob, keep: list[str] | None) -> Any: ...

    @abstractmethod
    def reduce(self, job: ReduceJob) -> Any: ...

    @abstractmethod
    def aggregate(self, job: AggregateJob) -> Any: ...

    @abstractmethod
    def see_shapes(self, columns: Sequence[str]) -> list[dict[str, list[int]]]:
        """What the core finds in each part."""

    @abstractmethod
    def with_shapes(self, shapes: Shapes) -> Any: ...
