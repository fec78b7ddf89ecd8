"""Reads tensorpack's pickled records without running anything that they name.

The core calls `load` for each record, whether a database came through `open` or the command line.
`pickle` itself is not used, since even NumPy's constructors are unsafe with arguments from a file.
The opcodes for plain data are interpreted here, and an array becomes the dict that msgpack-numpy
writes for it, which the core checks as it checks those.
"""

import pickletools
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from stoker._base.errors import DataError

_MAX_OPCODES = 2**26
_MAX_DEPTH = 64  # The core refuses a record before it gets that deep.
_VALUE_BYTES = 64  # About what the core takes for each value.
_TOO_LARGE = "the pickle would take far more memory than its size explains"
_LITERALS = frozenset(
    {"BININT", "BININT1", "BININT2", "LONG1", "BINFLOAT"}
    | {"SHORT_BINBYTES", "BINBYTES", "BINBYTES8", "SHORT_BINUNICODE", "BINUNICODE", "BINUNICODE8"}
)
_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False, "EMPTY_TUPLE": ()}
_WITHOUT_EFFECT = frozenset(["PROTO", "FRAME", "STOP", "READONLY_BUFFER"])


@dataclass
class _DType:
    code: str
    byte_order: str = "="


def _text(value: Any) -> str:
    """Python 2 wrote its strings as bytes."""
    if not isinstance(value, str | bytes):
        raise TypeError("a name is not text")
    return value.decode() if isinstance(value, bytes) else value


def _dtype(code: Any, *_: Any) -> _DType:
    name = _text(code)
    if not re.fullmatch(r"b1|[iu][1248]|f[248]|[US]\d{1,9}", name):
        raise _unsupported(name)
    return _DType(name)


def _unsupported(name: str) -> DataError:
    return DataError(f"NumPy arrays of type {name[:20]!r} are not supported, only numbers")


def _scalar(dtype: Any, data: Any) -> Any:
    if not isinstance(dtype, _DType) or dtype.code[0] not in "US":
        return _array(data, dtype)
    value = np.frombuffer(data, dtype.byte_order + dtype.code) if data else np.array("")
    # NumPy would make a broken str of a number that is no character.
    if data and dtype.code[0] == "U" and value.view(dtype.byte_order + "u4").max() > sys.maxunicode:
        raise ValueError("a string holds a number that is no character")
    return value.item()


def _array(
    data: Any, dtype: Any, shape: Any = (), order: Any = "C", axes: Any = None
) -> dict[str, Any]:
    if not (isinstance(data, bytes) and isinstance(dtype, _DType) and order in ("C", "F", "K")):
        raise TypeError("the description of an array is invalid")
    if dtype.code[0] in "US":
        raise _unsupported(dtype.code)
    code = dtype.byte_order + dtype.code
    if order == "F":
        data = np.frombuffer(data, code).reshape(shape, order="F").tobytes()
    elif order == "K" and axes is not None:
        array = np.frombuffer(data, code).reshape(shape).transpose(axes)
        data, shape = array.tobytes(), array.shape
    return {"nd": True, "type": code, "shape": shape, "data": data}


def _bytes(data: Any = b"", encoding: Any = "latin1") -> bytes:
    """Protocol 2 has no bytes, so it writes them as text that is to be encoded."""
    if not isinstance(data, str | bytes) or encoding not in ("latin1", "latin-1"):
        raise TypeError("the description of bytes is invalid")
    return data.encode("latin1") if isinstance(data, str) else data


def _empty(*_: Any) -> dict[Any, Any]:
    return {}


_STAND_INS: dict[str, Callable[..., Any]] = {
    "numpy.dtype": _dtype,
    "numpy.ndarray": _array,
    "numpy.core.multiarray._reconstruct": _empty,
    "numpy.core.multiarray.scalar": _scalar,
    "numpy.core.numeric._frombuffer": _array,
    "collections.OrderedDict": lambda: {},
    "_codecs.encode": _bytes,
    "builtins.bytes": _bytes,
    "builtins.bytearray": _bytes,
}


def _stand_in(module: Any, name: Any) -> Callable[..., Any]:
    written = f"{_text(module)}.{_text(name)}"
    usual = written.replace("numpy._core.", "numpy.core.").replace("__builtin__.", "builtins.")
    if usual not in _STAND_INS:
        raise DataError(
            f"the pickle asks for {written[:200]!r}, but only plain data and NumPy arrays are read"
        )
    return _STAND_INS[usual]


def _set_state(target: Any, state: Any) -> None:
    if isinstance(target, _DType) and _text(state[1]) in ("<", ">", "|", "="):
        target.byte_order = _text(state[1])
    else:
        _, shape, dtype, is_fortran, data = state
        dict.update(target, _array(data, dtype, shape, "F" if is_fortran else "C"))


def _set_items(target: Any, entries: list[Any]) -> None:
    for key, value in zip(entries[::2], entries[1::2], strict=True):
        # Hashing a deeply nested tuple would overflow the stack.
        if not isinstance(key, str | bytes | int):
            raise DataError(f"expected a key to be text or an integer, got {type(key).__name__}")
        dict.__setitem__(target, key, value)


def _allowance(record_size: int) -> int:
    return 4 * record_size + 2**20


class _Machine:
    def __init__(self, record_size: int) -> None:
        self.stack: list[Any] = []
        self.marks: list[int] = []
        self.memo: dict[int, Any] = {}
        self.bytes_left = _allowance(record_size)

    def charge(self, arguments: Any) -> None:
        """A stand-in may copy a string, and a pickle can pass the same one again and again."""
        self.bytes_left -= sum(len(one) if isinstance(one, str | bytes) else 1 for one in arguments)
        if self.bytes_left < 0:
            raise DataError(_TOO_LARGE)

    def take(self, count: int | None = None) -> list[Any]:
        """Removes the top `count` values, or those since the last mark."""
        start = self.marks.pop() if count is None else len(self.stack) - count
        if start < 0:
            raise IndexError("a value is missing")
        taken = self.stack[start:]
        del self.stack[start:]
        return taken

    def step(self, opcode: str, argument: Any) -> None:
        if opcode in _LITERALS:
            self.stack.append(argument)
        elif opcode in ("MEMOIZE", "BINPUT", "LONG_BINPUT"):
            self.memo[len(self.memo) if argument is None else argument] = self.stack[-1]
        elif opcode == "MARK":
            self.marks.append(len(self.stack))
        elif opcode in ("APPEND", "APPENDS"):
            values = self.take(1 if opcode == "APPEND" else None)
            list.extend(self.stack[-1], values)
        elif opcode in ("SETITEM", "SETITEMS"):
            entries = self.take(2 if opcode == "SETITEM" else None)
            _set_items(self.stack[-1], entries)
        elif opcode == "BUILD":
            state = self.stack.pop()
            self.charge(state)
            _set_state(self.stack[-1], state)
        elif opcode not in _WITHOUT_EFFECT:
            self.stack.append(self.new_value(opcode, argument))

    def new_value(self, opcode: str, argument: Any) -> Any:
        match opcode:
            case "BINGET" | "LONG_BINGET":
                return self.memo[argument]
            case "EMPTY_LIST":
                return []
            case "EMPTY_DICT":
                return {}
            case "TUPLE" | "TUPLE1" | "TUPLE2" | "TUPLE3":
                return tuple(self.take(None if opcode == "TUPLE" else int(opcode[-1])))
            case "BYTEARRAY8":
                return bytes(argument)
            case "SHORT_BINSTRING" | "BINSTRING":
                return _bytes(argument)
            case "GLOBAL":
                return _stand_in(*argument.split(" ", 1))
            case "STACK_GLOBAL":
                return _stand_in(*self.take(2))
            case "REDUCE":
                # Nothing but a stand-in that is on the stack can be called.
                stand_in, arguments = self.take(2)
                self.charge(arguments)
                return stand_in(*arguments)
            case _ if opcode in _CONSTANTS:
                return _CONSTANTS[opcode]
        raise DataError(f"the pickle uses {opcode}, but only plain data and NumPy arrays are read")


def _expanded_size(value: Any, sizes: dict[int, int], depth: int = 0) -> int:
    """In the core, each mention of a value is a copy. `sizes` has those of containers, by id."""
    if not isinstance(value, list | tuple | dict) or depth == _MAX_DEPTH:
        return _VALUE_BYTES + (len(value) if isinstance(value, str | bytes) else 0)
    if id(value) not in sizes:
        parts = [*value, *value.values()] if isinstance(value, dict) else value
        size = sum(_expanded_size(part, sizes, depth + 1) for part in parts)
        sizes[id(value)] = _VALUE_BYTES + size
    return sizes[id(value)]


def load(record: bytes) -> object:
    """The None, numbers, strings, lists, tuples and dicts in a pickle of protocol 2 or later."""
    machine = _Machine(len(record))
    try:
        for count, (opcode, argument, _) in enumerate(pickletools.genops(record)):
            if count == _MAX_OPCODES:
                raise DataError(f"the pickle has more than the limit of {_MAX_OPCODES} opcodes")
            machine.step(opcode.name, argument)
        (value,) = machine.stack
    except DataError:
        raise
    # pickletools warns of a bad escape in a name, which raises where warnings are errors.
    except (ValueError, TypeError, LookupError, OverflowError, DeprecationWarning) as error:
        raise DataError(f"damaged pickle: {error}") from None
    if _expanded_size(value, {}) > _VALUE_BYTES * _allowance(len(record)):
        raise DataError(_TOO_LARGE)
    return value
