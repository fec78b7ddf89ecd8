"""A file on one of Stoker's file systems, for libraries that take a file object."""

import io
from typing import Any

from stoker import _core


class MountedFile(io.RawIOBase):
    def __init__(self, file: str | _core.File) -> None:
        self._file = _core.File(file) if isinstance(file, str) else file
        self._offset = 0

    def readable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._offset = offset + (0, self._offset, self._file.size)[whence]
        return self._offset

    def read(self, size: int = -1) -> bytes:
        part = self._file.read(self._offset, self._file.size if size < 0 else size)
        self._offset += len(part)
        return part

    def readinto(self, buffer: Any) -> int:
        memory = memoryview(buffer).cast("B")
        part = self.read(len(memory))
        memory[: len(part)] = part
        return len(part)
