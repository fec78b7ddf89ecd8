"""One of Stoker's file systems, as far as reading Parquet needs one of pyarrow's."""

import io
from collections.abc import Iterator
from typing import Any

import pyarrow as arrow
from pyarrow import fs

from stoker import _core


class _File(io.RawIOBase):
    def __init__(self, uri: str, size: int) -> None:
        self._uri, self._size, self._offset = uri, size, 0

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


def _files_below(uri: str) -> Iterator[str]:
    for name in _core.file_system_of(uri).list(uri):
        path = f"{uri.removesuffix('/')}/{name}"
        yield from _files_below(path) if name.endswith("/") else [path]


class MountedFiles:
    def get_file_info(self, wanted: str | fs.FileSelector) -> Any:
        if isinstance(wanted, fs.FileSelector):
            return [fs.FileInfo(uri, fs.FileType.File) for uri in _files_below(wanted.base_dir)]
        is_folder = bool(_core.file_system_of(wanted).list(wanted))
        return fs.FileInfo(wanted, fs.FileType.Directory if is_folder else fs.FileType.File)

    def open_input_file(self, uri: str) -> arrow.NativeFile:
        if (status := _core.file_system_of(uri).stat(uri)) is None:
            raise FileNotFoundError(uri)
        return arrow.PythonFile(_File(uri, status.size), mode="r")
