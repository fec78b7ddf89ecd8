"""Where data sets, packs, checkpoints and reports are stored."""

from collections.abc import Iterable
from typing import Any, Protocol, runtime_checkable

from stoker import _core
from stoker._base.errors import UsageError
from stoker._base.stores.choice import client_for_object
from stoker._base.values import PathLike


@runtime_checkable
class FileSystem(Protocol):
    """Any object with these five methods can be given to `mount`.

    Each `uri` is whole, such as "store://bucket/a.png". They are called by several threads at once,
    and raise OSError on failure. A folder exists as long as there are files in it.
    """

    def stat(self, uri: str) -> _core.FileStatus | None:
        """Returns None unless `uri` is a file."""

    def read(self, uri: str, offset: int, size: int) -> bytes:
        """Returns up to `size` bytes from `offset` on, and none only at the end of the file."""

    def put(self, uri: str, contents: bytes) -> None:
        """Creates or replaces a file with `contents`, whole or not at all."""

    def list(self, uri: str) -> Iterable[str]:
        """Returns a folder's own names, as "a.png" and "cats/". Any other path has none."""

    def remove(self, uri: str) -> None:
        """Removes a file."""


def mount(prefix: str, files: FileSystem | Any | None) -> None:
    """Has a file system serve the paths in and below a prefix, in this process.

    Args:
        prefix: A scheme, as "store://", or a folder, as "store://bucket". The longest one that fits
            a path wins. "memory://" is mounted from the start. "s3://", "gs://", "az://", "https://"
            and fsspec's schemes need no mount, unless you have settings of your own for them.
        files: A `FileSystem`, or None to unmount it. Or a store of obstore's, for whose root the
            prefix then stands. Or a file system of fsspec's, which gets whole URIs if the scheme is
            its own, and otherwise what follows the prefix.

    Example:
        >>> stoker.mount("scratch://", stoker.memory_file_system())
        >>> result = stoker.pack("photos", "scratch://photos.stk")
    """
    if files is None or isinstance(files, FileSystem):
        _core.mount(prefix, files)
        return
    folder = _core.plain_path(prefix)
    client = client_for_object(folder if folder.endswith("/") else folder + "/", files)
    if client is None:
        raise UsageError(
            "mount: expected an object with the methods stat, read, put, list and remove, "
            f"got {type(files).__name__}, which is not obstore's or fsspec's either"
        )
    if "://" not in folder:
        raise UsageError(f"mount: expected a prefix such as 'store://', got '{folder}'")
    _core.mount_client(folder, client)


def file_system_of(path: PathLike) -> FileSystem:
    """Finds the file system that serves a path.

    Args:
        path: A URI, or a path on the local disk.

    Returns:
        The file system, whose methods take such paths.

    Example:
        >>> stoker.file_system_of("memory://").put("memory://notes.txt", b"one line")
    """
    return _core.file_system_of(path)


def memory_file_system() -> FileSystem:
    """Makes an empty file system in this process's memory.

    Returns:
        The file system, to be given to `mount`.

    Example:
        >>> stoker.mount("scratch://", stoker.memory_file_system())
    """
    return _core.memory_file_system()
