"""A file on one of Stoker's file systems, for libraries that take a file object."""

import errno
import io
import os
from typing import Any

from stoker import _core


class MountedFile(io.RawIOBase):
    def __init__(self, uri: str) -> None:
        if (status := _core.file_system_of(uri).stat(uri)) is None:
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), uri)
        self._uri, self._size, self._offset = uri, status.size, 0

    def readable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._offset = offset + (0, self._offset, self._size)[whence]
        return self._offset

    def read(self, size: int = -1) -> bytes:
        wanted = self._size if size < 0 else size
        part = _core.file_system_of(self._uri).read(self._uri, self._offset, wanted)
        self._offset += len(part)
        return part

    def readinto(self, buffer: Any) -> int:
        memory = memoryview(buffer).cast("B")
        part = self.read(len(memory))
        memory[: len(part)] = part
        return len(part)
