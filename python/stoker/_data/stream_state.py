"""Saving and restoring a stream that has `state_dict` and `load_state_dict`.

The core checks that a restored stream goes on as it did before, and replays it if not.
"""

import ast
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from copy import deepcopy
from typing import Any

from stoker._base.errors import UsageError, warn
from stoker._base.values import is_instance


def is_stateful(value: object) -> bool:
    return all(callable(getattr(value, name, None)) for name in ("state_dict", "load_state_dict"))


def is_hugging_face(source: object) -> bool:
    return is_instance(source, "datasets.iterable_dataset", "IterableDataset")


def copy_of_hugging_face(source: Any) -> Any:
    """One with an epoch and a position of its own. A shallow copy would share both."""
    # It refers to the process's cache of file systems, which grows while they are being copied.
    shared = {id(one): one for name, one in vars(source).items() if name.endswith("hffs_cache")}
    return deepcopy(source, shared)


class _FirstState:
    """It does not keep its source alive, since a factory may make one for each pass."""

    def __init__(self, source: Any) -> None:
        self.source: Callable[[], Any] = lambda: source
        with suppress(TypeError):  # Its class has slots.
            self.source = weakref.ref(source)
        self.state, self.error = None, ""
        try:
            self.state = deepcopy(source.state_dict())
        except Exception as error:
            self.error = f"{type(error).__name__}: {error}"


class Rewinder:
    """Takes a loaded state back before the next pass, since some data sets start every pass from
    the last state that they were given."""

    def __init__(self) -> None:
        self._first_states: dict[int, _FirstState] = {}
        self._loaded: Any = None
        self.is_served = False
        """Then passes are left unfinished and overlap, in ways that the program cannot see."""
        self._newest: tuple[object, object] = None, None

    def begin(self, state: "PassState", source: Any) -> None:
        """Notes that a pass is about to read a source that holds its own position."""
        if self.is_served and not is_hugging_face(source):
            self._newest = state, source
            if (first := self._first_states.get(id(source))) and not first.error:
                self._loaded = source

    def check_is_alone(self, state: "PassState", source: Any) -> None:
        newest, its_source = self._newest
        if source is not None and source is its_source and state is not newest:
            raise UsageError(
                f"two readers are reading one {type(source).__name__}, which holds its own "
                "position; give from_iterable a function that makes a new one for each pass"
            )

    def note(self, source: Any) -> None:
        """Call it before each pass. Only before a source's first is its state that of the start."""
        known = {key: one for key, one in self._first_states.items() if one.source() is not None}
        if is_stateful(source) and not is_hugging_face(source) and id(source) not in known:
            known[id(source)] = _FirstState(source)
        self._first_states = known

    def load(self, source: Any, state: Any) -> None:
        if not is_hugging_face(source):
            if error := self._first_states[id(source)].error:
                raise UsageError(
                    f"the {type(source).__name__} gave no state before its first pass ({error}), "
                    "so it could not be taken back to its start for the next epoch"
                )
            self._loaded = source
        source.load_state_dict(state)

    def rewind(self) -> None:
        if self._loaded is not None:
            self._loaded.load_state_dict(deepcopy(self._first_states[id(self._loaded)].state))
        self._loaded = None


class PassState:
    """That of one pass, as the text of a Python literal, from which no code can run."""

    def __init__(self, saved: str) -> None:
        self._saved = saved
        self._holder: Any = None
        self._is_checked = False
        self.has_drawn: Callable[[], bool] = lambda: False
        """Whether the pass has drawn random numbers that a restored one would not repeat."""

    def iterate(self, items: Iterable[Any], rewinder: Rewinder) -> Iterator[Any]:
        """Starts the pass, where it was saved. The state is the data set's or its iterator's."""
        if is_stateful(items):
            self._holder = items
            rewinder.note(items)
            rewinder.begin(self, items)
            if self._saved:
                rewinder.load(items, ast.literal_eval(self._saved))
            return iter(items)
        iterator = iter(items)
        if is_stateful(iterator):
            self._holder = iterator
            if self._saved:
                self._holder.load_state_dict(ast.literal_eval(self._saved))
        return iterator

    def check_is_alone(self, rewinder: Rewinder) -> None:
        rewinder.check_is_alone(self, self._holder)

    def note_first_item(self) -> None:
        if self._saved and is_hugging_face(self._holder):
            self._holder.load_state_dict(None)  # Or its later passes would start there too.

    def text(self) -> str:
        """Empty if the pass cannot be restored from here on."""
        if self._holder is None or self.has_drawn():
            return ""
        try:
            text = ascii(self._holder.state_dict())
            if not self._is_checked:
                ast.literal_eval(text)
                self._is_checked = True
        except Exception as error:  # The stream itself is fine, and can be replayed.
            warn(
                f"the state of the {type(self._holder).__name__} cannot be saved, so resuming will "
                f"replay the epoch; expected state_dict() to give only numbers, strings, bytes, "
                f"lists, tuples and dicts, got {type(error).__name__}: {error}"
            )
            return ""
        return text
