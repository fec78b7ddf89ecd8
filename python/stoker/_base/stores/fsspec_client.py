"""Any file system that fsspec knows."""

import contextlib
import errno
import pickle
import secrets
import threading
from collections.abc import Callable, Iterator
from datetime import datetime
from typing import Any

import fsspec

from stoker._base.errors import UsageError
from stoker._base.stores.client import Client, Entry, Failure, Info, Page, StaleError, Target, below

_CHUNK = 32 << 20
# What its implementations call the thing that changes with a file's contents, the best first.
_VERSIONS = (
    *("ETag", "etag", "blob_id", "sha", "md5Hash", "CRC"),
    *("mtime", "LastModified", "last_modified", "modificationTime", "modify", "updated", "created"),
)
_UNFINISHED = ".stoker-unfinished"

Finder = Callable[[Target], tuple[Any, str]]
"""Gives the file system and the path."""


def _version_of(info: dict[str, Any]) -> str:
    found = next(filter(None, map(info.get, _VERSIONS)), "")
    # `info` and `ls` may give one time in two forms.
    return str(found.timestamp() if isinstance(found, datetime) else found).strip('"')


def _schemes_of(files: Any) -> tuple[str, ...]:
    return (files.protocol,) if isinstance(files.protocol, str) else tuple(files.protocol)


def _is_flat(files: Any) -> bool:
    """Whether it has no real folders, and shows a file only once that is whole."""
    while isinstance(files, fsspec.get_filesystem_class("dir")):
        files = files.fs
    return bool(files.async_impl) or _schemes_of(files)[0] in ("hf", "memory")


def _info(files: Any, path: str) -> Info | None:
    files.invalidate_cache(path)
    try:
        info = files.info(path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    return None if info["type"] == "directory" else (int(info["size"]), _version_of(info))


def _write(files: Any, path: str, contents: bytes) -> None:
    if _is_flat(files):
        files.pipe_file(path, contents)
        return
    files.makedirs(files._parent(path), exist_ok=True)
    unfinished = f"{path}.{secrets.token_hex(4)}{_UNFINISHED}"
    try:
        files.pipe_file(unfinished, contents)
        files.mv(unfinished, path)
    except BaseException:
        with contextlib.suppress(Exception):
            files.rm_file(unfinished)
        raise


class FsspecClient:
    blocks_signals = False

    def __init__(self, find: Finder, for_forked_child: Callable[[], Client | str]) -> None:
        self._find = find
        self.for_forked_child = for_forked_child
        self._conditions = threading.Lock()

    def head(self, target: Target) -> Info | None:
        return _info(*self._find(target))

    def get(self, target: Target, version: str, offset: int, size: int) -> Iterator[bytes]:
        files, path = self._find(target)
        for start in range(offset, offset + size, _CHUNK):
            end = min(start + _CHUNK, offset + size)
            chunk = files.cat_file(path, start=start, end=end)
            if version or len(chunk) < end - start:
                now = _info(files, path)
                if now is None or now[0] < end or (version and now[1] != version):
                    raise StaleError
            yield chunk
            if len(chunk) < end - start:
                return

    def put(self, target: Target, contents: bytes, is_absent: bool, version: str) -> str | None:
        """fsspec has no conditions. They are checked first, so another process may come between."""
        files, path = self._find(target)
        with self._conditions if is_absent or version else contextlib.nullcontext():
            if is_absent or version:
                now = _info(files, path)
                if now is not None if is_absent else now is None or now[1] != version:
                    return None
            _write(files, path, contents)
            return (_info(files, path) or (0, ""))[1]

    def page(self, target: Target, token: str) -> Page:
        return self._entries(target), ""

    def _entries(self, target: Target) -> list[Entry]:
        files, path = self._find(target)
        files.invalidate_cache(path)
        try:
            listed = files.ls(path, detail=True)
        except (FileNotFoundError, NotADirectoryError):
            return []
        own = files._strip_protocol(path).strip("/")
        return [
            (
                name.rpartition("/")[2],
                is_folder,
                0 if is_folder else info["size"],
                _version_of(info),
            )
            for info in listed
            for name, is_folder in [(info["name"].strip("/"), info["type"] == "directory")]
            if name != own and not name.endswith(_UNFINISHED)  # A file lists itself.
        ]

    def remove(self, target: Target) -> None:
        files, path = self._find(target)
        if _info(files, path) is not None:
            with contextlib.suppress(FileNotFoundError):
                files.rm_file(path)

    def copy(self, target: Target, source: Target) -> bool:
        return False  # Most implementations would fetch it, and none says whether it does.

    def explain(self, error: BaseException) -> Failure:
        detail = f"{type(error).__name__}: {error}"
        response = getattr(error, "response", None)
        status = getattr(error, "status", None) or getattr(response, "status_code", None)
        if isinstance(status, int) and status >= 400:
            return Failure("status", detail, status)
        # Each HTTP library has exceptions of its own, under much the same names.
        names = " ".join(kind.__name__ for kind in type(error).__mro__)
        if "Timeout" in names:
            return Failure("stalled", detail)
        if any(word in names for word in ("Refused", "ConnectError", "Connector", "gaierror")):
            return Failure("unreachable", detail)
        if any(word in names for word in ("Connection", "Network", "Protocol", "Payload")):
            return Failure("cut", detail)
        for kind, number in (
            (FileNotFoundError, errno.ENOENT),
            (PermissionError, errno.EACCES),
            (NotImplementedError, errno.EOPNOTSUPP),
        ):
            if isinstance(error, kind):
                return Failure("errno", detail, number)
        return Failure("errno", detail, (isinstance(error, OSError) and error.errno) or errno.EIO)


def client_of_scheme(scheme: str) -> Client | None:
    try:
        kind = fsspec.get_filesystem_class(scheme)
    except ValueError:
        return None
    except ImportError as error:
        raise UsageError(f"fsspec lacks a package for {scheme}:// addresses: {error}") from None

    def find(target: Target) -> tuple[Any, str]:
        # fsspec keeps the instances, for each process.
        files = fsspec.filesystem(scheme, **kind._get_kwargs_from_urls(target.url))
        return files, files._strip_protocol(target.url)

    return FsspecClient(find, lambda: client_of_scheme(scheme) or scheme)


def client_of_instance(prefix: str, files: Any) -> Client:
    """It gets whole URIs if the scheme is one of its own, and otherwise what follows the prefix."""
    is_own_scheme = prefix.partition(":")[0] in _schemes_of(files)

    def find(target: Target) -> tuple[Any, str]:
        if is_own_scheme:
            return files, files._strip_protocol(target.url)
        return files, below(prefix, target.uri)

    # Its connections and its event loop are the parent's. A pickle holds only its settings.
    return FsspecClient(find, lambda: client_of_instance(prefix, pickle.loads(pickle.dumps(files))))
