"""Which client serves a scheme, or an object that was given to `mount`."""

import importlib.util
import os
import sys
from pathlib import Path

from stoker import _core
from stoker._base.errors import UsageError
from stoker._base.stores.client import Client

_WEB = ("http", "https")
_BUCKETS = ("s3", "s3a", "gs", "gcs", "az", "azure", "abfs", "abfss", "adl")
# fsspec knows these too, but would serve them without the locks that we have for them.
_LOCAL = ("file", "local", "memory")


class _Runtime:
    """obstore's threads do not survive a fork. A child that calls it hangs, and harms its parent,
    with which it shares the descriptors that they wait on."""

    has_started = False
    is_inherited = False

    @classmethod
    def before_fork(cls) -> None:
        if sys.modules.get("obstore") and not cls.has_started:
            cls.has_started = any(map(cls._is_its_thread, Path("/proc/self/task").glob("*/comm")))

    @classmethod
    def in_child(cls) -> None:
        cls.is_inherited = cls.has_started

    @staticmethod
    def _is_its_thread(name: Path) -> bool:
        try:
            return name.read_bytes().startswith(b"tokio")
        except OSError:  # It has just ended.
            return False


os.register_at_fork(before=_Runtime.before_fork, after_in_child=_Runtime.in_child)


def _is_installed(package: str) -> bool:
    return importlib.util.find_spec(package) is not None


def _check_runtime() -> None:
    if _Runtime.is_inherited:
        raise UsageError(
            "obstore cannot be used in a process that was forked after it had been used; "
            "start processes with the method 'spawn' or 'forkserver'"
        )


def client_for_scheme(scheme: str) -> Client | str | None:
    """A client, or the scheme if libcurl is to serve it, or None if it is unknown."""
    if scheme in _WEB + _BUCKETS:
        has_obstore = _is_installed("obstore")
        # obstore's strength is its credentials, of which the web needs none. It would need a new
        # client and connection for each signed address.
        prefers_curl = scheme in _WEB or not has_obstore or _Runtime.is_inherited
        if prefers_curl and _core.curl_serves(scheme):
            return scheme
        if not has_obstore:
            raise UsageError(f"{scheme}:// addresses need obstore; install stoker[cloud]")
        _check_runtime()
        _Runtime.has_started = True
        from stoker._base.stores.obstore_clients import BucketClient, WebClient

        kind = WebClient if scheme in _WEB else BucketClient
        return kind(lambda: client_for_scheme(scheme) or scheme)
    if scheme in _LOCAL:
        return None
    if not _is_installed("fsspec"):
        raise UsageError(
            f"no file system is mounted for {scheme}:// addresses; mount one, or install "
            "stoker[cloud] for those that fsspec knows"
        )
    from stoker._base.stores.fsspec_client import client_of_scheme

    return client_of_scheme(scheme)


def client_for_object(prefix: str, files: object) -> Client | None:
    """None unless `files` is obstore's or fsspec's. `prefix` is plain, and ends in a slash."""
    packages = {kind.__module__.partition(".")[0] for kind in type(files).__mro__}
    if "fsspec" in packages:
        from stoker._base.stores.fsspec_client import client_of_instance

        return client_of_instance(prefix, files)
    if "obstore" in packages:
        _check_runtime()
        _Runtime.has_started = True
        from stoker._base.stores.obstore_clients import MountedClient

        return MountedClient(lambda: client_for_object(prefix, files) or prefix, prefix, files)
    return None
