"""The values in folders' names such as "year=2024", and their types."""

import datetime
import re
from collections.abc import Callable, Iterable, Mapping
from decimal import Decimal
from urllib.parse import unquote

import pyarrow as arrow

Constants = dict[str, str | None]
_NULL = "__HIVE_DEFAULT_PARTITION__"
_DATE = r"\d{4}-\d\d-\d\d"
_FRACTION = r"-?(0|[1-9]\d*)(\.(0|\d*[1-9])([eE][-+]?\d{1,3})?|[eE][-+]\d{1,3})?"


def constants_in(folders: Iterable[str]) -> Constants:
    pairs = (map(unquote, name.split("=", 1)) for name in folders if "=" in name)
    return {key: None if value == _NULL else value for key, value in pairs}


def _is_whole_number(text: str) -> bool:
    """Unlike a postal code with a zero in front."""
    return bool(re.fullmatch(r"0|-?[1-9]\d{0,18}", text, re.ASCII)) and abs(int(text)) < 2**63


def _is_number(text: str) -> bool:
    """Unlike the version 1.10, or an id with more digits than a float has."""
    if text in ("NaN", "Infinity", "-Infinity"):
        return True
    is_plain = re.fullmatch(_FRACTION, text, re.ASCII)
    return bool(is_plain) and Decimal(text) == Decimal(repr(float(text)))


def _is_time(pattern: str) -> Callable[[str], bool]:
    def fits(text: str) -> bool:
        try:
            return bool(re.fullmatch(pattern, text) and datetime.datetime.fromisoformat(text))
        except ValueError:
            return False

    return fits


_MOMENT = _DATE + r"[ T]\d\d:\d\d:\d\d(\.\d{1,6}0{0,3})?"
# In the order in which Spark tries them.
_TYPES = [
    (arrow.int64(), _is_whole_number),
    (arrow.float64(), _is_number),
    (arrow.date32(), _is_time(_DATE)),
    (arrow.timestamp("us"), _is_time(_MOMENT)),
    (arrow.timestamp("us", "UTC"), _is_time(_MOMENT + r"(Z|[-+]\d\d:?\d\d)")),
]


def constant_fields(constants: Iterable[Mapping[str, str | None]]) -> list[arrow.Field]:
    """Each has the first type that holds all of its values, or else is text."""
    values: dict[str, set[str]] = {}
    for of_file in constants:
        for key, value in of_file.items():
            values.setdefault(key, set()).update([] if value is None else [value])
    return [
        arrow.field(key, next((kind for kind, fits in _TYPES if all(map(fits, texts))), "string"))
        for key, texts in values.items()
    ]


def scalar_of(text: str | None, kind: arrow.DataType) -> arrow.Scalar:
    if text is not None and arrow.types.is_timestamp(kind):  # Arrow refuses nine decimals.
        return arrow.scalar(datetime.datetime.fromisoformat(text), kind)
    return arrow.scalar(text, arrow.string()).cast(kind)
