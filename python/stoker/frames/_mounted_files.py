"""One of Stoker's file systems, as far as reading Parquet needs one of pyarrow's."""

from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as arrow
from pyarrow import fs

from stoker import _core
from stoker._data.mounted_file import MountedFile


def _files_below(uri: str) -> Iterator[str]:
    for name in _core.file_system_of(uri).list(uri):
        path = f"{uri.removesuffix('/')}/{name}"
        yield from _files_below(path) if name.endswith("/") else [path]


class MountedFiles:
    def __init__(self, addresses: Iterable[str] = ()) -> None:
        """`addresses` are whole, with any secret, which a Spark executor has to be told too."""
        self._addresses = list(addresses)
        self._kept: dict[str, _core.File] = {}
        for address in self._addresses:
            _core.plain_path(address)  # This process then knows what its alias stands for.

    def __reduce__(self) -> tuple[Any, ...]:
        return MountedFiles, (self._addresses,)

    def keep_open(self, uris: Iterable[str]) -> None:
        """A file keeps the version and the cache that the thread which opens it sees."""
        self._kept |= {uri: _core.File(uri) for uri in uris if not _core.is_local(uri)}

    def get_file_info(self, wanted: str | fs.FileSelector) -> Any:
        if isinstance(wanted, fs.FileSelector):
            return [fs.FileInfo(uri, fs.FileType.File) for uri in _files_below(wanted.base_dir)]
        is_folder = bool(_core.file_system_of(wanted).list(wanted))
        return fs.FileInfo(wanted, fs.FileType.Directory if is_folder else fs.FileType.File)

    def open_input_file(self, uri: str) -> arrow.NativeFile:
        return arrow.PythonFile(MountedFile(self._kept.get(uri, uri)), mode="r")
