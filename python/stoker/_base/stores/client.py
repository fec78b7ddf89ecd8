"""What the core's `PythonTransport` asks of a client."""

from collections.abc import Iterator
from typing import Literal, NamedTuple, Protocol

Info = tuple[int, str]
"""An object's size and version."""
Entry = tuple[str, bool, int, str]
"""A name, whether it is a folder's, a size and a version."""
Page = tuple[list[Entry], str]
"""With the token for the next, which is empty after the last."""


class Target(NamedTuple):
    uri: str
    """Without secrets."""
    url: str
    """With them, and escaped if it is a web address. It must reach no message."""
    stall_seconds: float


class Failure(NamedTuple):
    """One of a library's exceptions, sorted. The core takes the secrets out of `detail`."""

    kind: Literal["unreachable", "stalled", "cut", "status", "errno"]
    detail: str
    number: int = 0
    code: str = ""


class StaleError(Exception):
    """The object is not of the version that was asked for."""


class Client(Protocol):
    """The methods of the core's `Transport`, for many threads at once."""

    blocks_signals: bool
    """Whether Ctrl-C has to wait for a call to return."""

    def head(self, target: Target) -> Info | None: ...
    def get(self, target: Target, version: str, offset: int, size: int) -> Iterator[bytes]: ...
    def put(self, target: Target, contents: bytes, is_absent: bool, version: str) -> str | None: ...
    def page(self, target: Target, token: str) -> Page: ...
    def remove(self, target: Target) -> None: ...
    def copy(self, target: Target, source: Target) -> bool: ...

    def explain(self, error: BaseException) -> Failure: ...

    def for_forked_child(self) -> "Client | str":
        """What to use instead: another client, or the scheme for which libcurl stands in."""


def below(prefix: str, uri: str) -> str:
    """The rest of a URI that the mounted `prefix`, which ends in a slash, serves."""
    return uri[len(prefix) :]
