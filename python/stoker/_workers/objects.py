"""Pickles of the objects in samples, for worker processes and for `cache`. None goes to a file.

cloudpickle would send a script's own class along with each of its objects, and loading that would
replace the methods of the original. So such a class travels under a token, and is rebuilt only
where it is unknown.
"""

import pickle
import uuid
from contextlib import suppress
from io import BytesIO
from typing import Any
from weakref import WeakKeyDictionary, WeakValueDictionary

import cloudpickle

from stoker._base.errors import UsageError

_tokens: WeakKeyDictionary[type, str] = WeakKeyDictionary()
_classes: WeakValueDictionary[str, type] = WeakValueDictionary()
_pickles: WeakKeyDictionary[type, bytes] = WeakKeyDictionary()


def is_scripts_class(value: object) -> bool:
    """Whether it is a class that another process cannot import."""
    return isinstance(value, type) and (
        value.__module__ == "__main__" or "<locals>" in value.__qualname__ or value in _tokens
    )


def token_of(kind: type) -> str:
    if kind not in _tokens:
        learn({uuid.uuid4().hex: kind})
    return _tokens[kind]


def learn(classes: dict[str, type]) -> None:
    for token, kind in classes.items():
        _classes[token], _tokens[kind] = kind, token


def _class_for(token: str, pickled: bytes) -> type:
    if (kind := _classes.get(token)) is None:
        kind = pickle.loads(pickled)
        learn({token: kind})
    _pickles.setdefault(kind, pickled)
    return kind


def _pickle_of(kind: type) -> bytes:
    if kind not in _pickles:
        _pickles[kind] = b""
        with suppress(Exception):  # It is not needed where the class is known.
            _pickles[kind] = cloudpickle.dumps(kind)
    return _pickles[kind]


class _ObjectPickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        if is_scripts_class(value):
            return _class_for, (token_of(value), _pickle_of(value))
        return super().reducer_override(value)


def dump(value: object) -> bytes:
    stream = BytesIO()
    try:
        _ObjectPickler(stream, protocol=5).dump(value)
    except Exception as error:
        raise UsageError(
            f"a {type(value).__name__} must be picklable to pass through worker processes or "
            f"cache: {error}"
        ) from error
    return stream.getvalue()
