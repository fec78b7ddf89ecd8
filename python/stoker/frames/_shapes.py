"""Finding, declaring and showing the shapes of columns."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import pyarrow as arrow

from stoker import _core
from stoker._base.errors import DataError
from stoker.frames._dispatch import engine_of
from stoker.frames._engines.engine import Engine
from stoker.frames._functions import extents_of
from stoker.frames._rows import UNKNOWN, Rows, shapes_in


def _whole_schema(engine: Engine) -> arrow.Schema:
    """Without the columns that have no name of their own, or no Arrow type."""
    names = [name for name, count in Counter(engine.names).items() if count == 1]
    with suppress(DataError):
        return engine.schema(names)
    fields = []
    for name in names:
        with suppress(DataError):
            fields.append(engine.schema([name])[0])
    return arrow.schema(fields)


def shapes(frame: Any) -> dict[str, tuple[int | None, ...]]:
    """Tells the known shape of each column that a function can read, without reading rows.

    Args:
        frame: As for `map_blocks`.

    Returns:
        The shapes by column. The first extent, for the rows, is None, as is any that is not known.

    Example:
        >>> frames.shapes(table)["x"]
        (None,)
    """
    known = shapes_in(_whole_schema(engine_of(frame)))
    return {
        name: tuple(None if extent == UNKNOWN else extent for extent in shape)
        for name, shape in known.items()
    }


def analyze(frame: Any) -> Any:
    """Infers the shapes of list columns, by reading every row of those with an unknown extent.

    Args:
        frame: As for `map_blocks`. Its nulls tell nothing.

    Returns:
        The same frame, which now knows the extents in which all cells of a column agree.

    Example:
        >>> frames.shapes(frames.analyze(pyarrow.table({"v": [[1, 2], [3, 4]]})))
        {'v': (None, 2)}
    """
    engine = engine_of(frame)
    known = shapes_in(_whole_schema(engine))
    columns = [name for name, shape in known.items() if UNKNOWN in shape[1:]]
    found = _core.merge_shapes(engine.see_shapes(columns)) if columns else {}
    return engine.with_shapes({name: [UNKNOWN, *cell] for name, cell in found.items()})


def append_shape(frame: Any, column: str, shape: Sequence[int | None]) -> Any:
    """Declares the shape of a column. Cells are checked when they are read.

    Args:
        frame: As for `map_blocks`.
        column: The column's name. A flat list can be given any shape of as many elements.
        shape: The first extent stands for the rows, and is ignored.

    Returns:
        The same frame, with that shape.

    Example:
        >>> squares = frames.append_shape(pyarrow.table({"v": [[1, 2, 3, 4]]}), "v", [None, 2, 2])
    """
    engine = engine_of(frame)
    engine.check([column])
    shaped = Rows(engine.schema([column])).native().append_shape(column, extents_of(shape))
    return engine.with_shapes(shapes_in(arrow.schema(shaped)))


def print_schema(frame: Any) -> None:
    """Prints each column's type and shape.

    Args:
        frame: As for `map_blocks`.

    Example:
        >>> frames.print_schema(table.select(["x"]))
        x: float64[?]
    """
    engine = engine_of(frame)
    schema = _whole_schema(engine)
    described = {name: text for name, _, text in Rows(schema).native().columns()}
    for name in engine.names:
        arrow_type = f"{schema.field(name).type}, " if name in described else ""
        print(f"{name}: {described.get(name) or arrow_type + 'which is only passed on'}")
