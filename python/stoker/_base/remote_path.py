"""A path for URIs, whose two slashes `pathlib` would make one."""

import errno
import io
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO, Any, Literal

from stoker import _core
from stoker._base.errors import UsageError
from stoker._base.file_systems import file_system_of
from stoker._base.values import PathLike

_URI = re.compile(r"([^/:]{2,})://?(.*)", re.DOTALL)


@dataclass(frozen=True, order=True)
class RemotePath:
    """A file or folder at a URI, with the most used methods of `pathlib.Path`.

    Stoker takes it wherever it takes a path, and `str` gives the URI. Python's own `open` does not.

    Args:
        uri: Such as "s3://bucket/runs/a".

    Example:
        >>> notes = stoker.RemotePath("memory://runs/a") / "notes.txt"
        >>> size = notes.write_text("one line")
    """

    uri: str

    def __post_init__(self) -> None:
        if not (match := _URI.fullmatch(self.uri)):
            raise UsageError(f"expected a URI such as 's3://bucket/a', got {self.uri!r}")
        object.__setattr__(self, "uri", f"{match[1]}://{match[2].rstrip('/')}")

    def __str__(self) -> str:
        return self.uri

    def __fspath__(self) -> str:
        return self.uri

    def __truediv__(self, name: PathLike) -> "RemotePath":
        return RemotePath(os.path.join(self.uri, name))

    @property
    def name(self) -> str:
        """The last part."""
        return self.uri.rpartition("/")[2]

    @property
    def suffix(self) -> str:
        """The name's extension, with its dot."""
        return PurePosixPath(self.name).suffix

    @property
    def parent(self) -> "RemotePath":
        """The folder that holds it."""
        return RemotePath(self.uri.removesuffix(self.name))

    def with_name(self, name: str) -> "RemotePath":
        """Returns the path of `name` in the same folder."""
        return self.parent / name

    def is_file(self) -> bool:
        """Returns whether a file is there."""
        return file_system_of(self).stat(self.uri) is not None

    def is_dir(self) -> bool:
        """Returns whether any file is below it."""
        return any(self.iterdir())

    def exists(self) -> bool:
        """Returns whether it is a file or a folder."""
        return self.is_file() or self.is_dir()

    def iterdir(self) -> Iterator["RemotePath"]:
        """Yields a folder's own files and folders."""
        return (self / name for name in file_system_of(self).list(self.uri))

    def mkdir(self, *, parents: bool = False, exist_ok: bool = False) -> None:
        """Does nothing, whatever `parents` and `exist_ok` are: a folder comes with its files."""

    def unlink(self) -> None:
        """Removes the file, if there is one."""
        file_system_of(self).remove(self.uri)

    def read_bytes(self) -> bytes:
        """Returns the whole file."""
        files = file_system_of(self)
        if files.stat(self.uri) is None:
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), _core.plain_path(self))
        return files.read(self.uri, 0, 2**62)

    def write_bytes(self, data: bytes) -> int:
        """Replaces the file with `data`, whole or not at all, and returns its size."""
        file_system_of(self).put(self.uri, contents := bytes(data))
        return len(contents)

    def read_text(self, encoding: str = "utf-8") -> str:
        """Returns the whole file, decoded from `encoding`."""
        return self.read_bytes().decode(encoding)

    def write_text(self, data: str, encoding: str = "utf-8") -> int:
        """Replaces the file with `data` in `encoding`, and returns the number of characters."""
        self.write_bytes(data.encode(encoding))
        return len(data)

    @contextmanager
    def open(
        self, mode: Literal["r", "rb", "w", "wb", "a", "ab"] = "r", encoding: str = "utf-8"
    ) -> Iterator[IO[Any]]:
        """For a `with` block: the file in memory, as text in `encoding` unless `mode` ends in "b".

        What is written is stored when the block ends without an error.
        """
        if mode not in ("r", "rb", "w", "wb", "a", "ab"):
            place = _core.plain_path(self)
            raise UsageError(f"{place}: expected the mode r, w or a, or one with b, got {mode!r}")
        keeps = mode[0] == "r" or (mode[0] == "a" and self.is_file())
        buffer = io.BytesIO(self.read_bytes() if keeps else b"")
        buffer.seek(0, io.SEEK_END if mode[0] == "a" else io.SEEK_SET)
        with buffer if "b" in mode else io.TextIOWrapper(buffer, encoding) as file:
            yield file
            if mode[0] != "r":
                file.flush()
                self.write_bytes(buffer.getvalue())


def as_path(path: PathLike) -> Path | RemotePath:
    text = os.fspath(path)
    return RemotePath(text) if _URI.fullmatch(text) else Path(text)
