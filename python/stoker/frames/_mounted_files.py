"""One of Stoker's file systems, as far as reading Parquet needs one of pyarrow's."""

from collections.abc import Iterator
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
    def get_file_info(self, wanted: str | fs.FileSelector) -> Any:
        if isinstance(wanted, fs.FileSelector):
            return [fs.FileInfo(uri, fs.FileType.File) for uri in _files_below(wanted.base_dir)]
        is_folder = bool(_core.file_system_of(wanted).list(wanted))
        return fs.FileInfo(wanted, fs.FileType.Directory if is_folder else fs.FileType.File)

    def open_input_file(self, uri: str) -> arrow.NativeFile:
        return arrow.PythonFile(MountedFile(uri), mode="r")
