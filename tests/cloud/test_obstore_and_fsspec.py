"""fsspec's schemes, obstore's and fsspec's objects given to `mount`, and missing packages."""

import os
import signal
import sys
import traceback

import fsspec
import pytest
from fsspec.implementations.dirfs import DirFileSystem
from fsspec.implementations.memory import MemoryFileSystem
from obstore.store import MemoryStore, S3Store

import stoker
from stoker import _core


class Archive(MemoryFileSystem):
    """As a package would register it. `troubles` are raised by the next reads."""

    protocol = "archive"

    def __init__(self, login=None):
        super().__init__()
        self.login = login

    @classmethod
    def _strip_protocol(cls, path):
        return "/" + path.partition("://")[2].partition("/")[2] if "://" in path else path

    @staticmethod
    def _get_kwargs_from_urls(url):
        return {"login": url.partition("://")[2].rpartition("@")[0]}

    def cat_file(self, path, start=None, end=None):
        self.logins.append(self.login)
        if self.troubles:
            raise self.troubles.pop(0)
        return super().cat_file(path, start, end)


@pytest.fixture
def archive(monkeypatch):
    for name, value in {"store": {}, "pseudo_dirs": [""], "troubles": [], "logins": []}.items():
        monkeypatch.setattr(Archive, name, value, raising=False)
    fsspec.register_implementation("archive", Archive)
    return _core.store_of_scheme("archive")


@pytest.fixture
def mount():
    prefixes = []

    def remembering(prefix, files):
        stoker.mount(prefix, files)
        prefixes.append(prefix)

    yield remembering
    for prefix in prefixes:
        stoker.mount(prefix, None)


def test_a_scheme_of_fsspec_keeps_the_contract(archive):
    uri = "archive://host/data/cats/a.png"
    first = archive.put(uri, [b"01", b"23"], is_absent=True)
    assert Archive().cat_file("/data/cats/a.png") == b"0123"
    assert archive.head(uri) == (4, first)
    assert archive.list("archive://host/data/cats") == [("a.png", False, 4, first)]
    assert [entry[:2] for entry in archive.list("archive://host/data")] == [("cats", True)]
    assert archive.list(uri) == archive.list("archive://host/absent") == []
    assert archive.head("archive://host/data") is None

    Archive.troubles += [ConnectionResetError(), TimeoutError()]
    assert archive.get(uri, first, 1, 2) == b"12"
    assert archive.put(uri, [b"late"], is_absent=True) is None
    assert archive.put(uri, [b"next"], version=first)
    assert archive.put(uri, [b"late"], version=first) is None
    with pytest.raises(stoker.IoError, match="was replaced"):
        archive.get(uri, first, 1, 2)
    archive.remove(uri)
    archive.remove(uri)
    assert archive.head(uri) is None


def test_a_library_gets_the_password_and_does_not_tell_it(archive):
    url = "archive://me:" + "open-sesame@host/a"
    archive.put(_core.plain_path(url), [b"abc"])
    Archive.troubles.append(PermissionError(f"{url} led to https://cdn/a?sig=open-sesame-too"))
    with pytest.raises(PermissionError, match=r"archive://host~.*PermissionError") as caught:
        stoker.file_system_of(url).read(url, 0, 3)
    assert "sesame" not in "".join(traceback.format_exception(caught.value))
    assert Archive.logins == ["me:open-sesame"]


@pytest.mark.parametrize("kind", ["obstore's S3", "obstore's memory", "fsspec's folder"])
def test_a_mounted_object_serves_below_its_prefix(kind, mount, server, proxy, bucket, tmp_path):
    if kind == "obstore's S3":
        given = S3Store(bucket[5:], prefix="own", client_options={"allow_http": True})
        stored = lambda: server.read(f"{bucket}/own/cats/a b.png")  # noqa: E731
    elif kind == "obstore's memory":
        given = MemoryStore()
        stored = lambda: given.get("cats/a b.png").bytes()  # noqa: E731
    else:
        given = DirFileSystem(str(tmp_path))
        stored = (tmp_path / "cats/a b.png").read_bytes
    proxy.fail_next("503", "stall")
    mount("s3://mine", given)
    files = stoker.file_system_of("s3://mine")
    files.put("s3://mine/cats/a b.png", b"0123")
    assert stored() == b"0123"
    assert files.read("s3://mine/cats/a b.png", 1, 2) == b"12"
    assert files.list("s3://mine") == ["cats/"]
    assert files.list("s3://mine/cats") == ["a b.png"]
    files.remove("s3://mine/cats/a b.png")
    assert files.stat("s3://mine/cats/a b.png") is None
    assert not any("mine" in request.path for request in proxy.requests())


def test_a_forked_child_is_told_what_it_cannot_use(mount, tmp_path):
    mount("memory-store://", MemoryStore())
    mount("folder://", DirFileSystem(str(tmp_path)))
    if (child := os.fork()) == 0:
        try:
            signal.alarm(20)
            stoker.file_system_of("folder://a").put("folder://a", b"child")
            with pytest.raises(stoker.UsageError, match="'spawn'"):
                stoker.file_system_of("memory-store://a").stat("memory-store://a")
            os._exit(0)
        finally:
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0
    assert (tmp_path / "a").read_bytes() == b"child"


def test_a_missing_package_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "obstore", None)
    monkeypatch.setitem(sys.modules, "fsspec", None)
    monkeypatch.setattr(_core, "curl_serves", lambda scheme: False)
    for uri in ("s3://bucket/a", "gs://bucket/a", "az://container/a", "hf://datasets/a"):
        with pytest.raises(stoker.UsageError, match=rf"{uri}: .*stoker\[cloud\]"):
            stoker.file_system_of(uri)
