"""http(s):// addresses, from servers with various habits, and the secrets in them."""

import base64
import errno
import functools
import gzip
import http.server
import random
import re
import ssl
import sys
import threading
import traceback

import numpy as np
import pyarrow
import pytest
from helpers import STOKER, run, run_json, write_classes

import stoker
from stoker import _core, frames, image

DATA = random.Random(0).randbytes(2_500_000)
SECRET = "s3cr3t-s3cr3t"


@pytest.fixture(params=["libcurl", "obstore"])
def client(request, monkeypatch):
    if request.param == "obstore":
        monkeypatch.setattr(_core, "curl_serves", lambda scheme: False)
    return request.param


class Handler(http.server.SimpleHTTPRequestHandler):
    """Python's own, which knows no ranges and no ETags."""

    def send_head(self):
        self.server.seen.append((self.path, self.headers))
        if self.server.redirect or self.server.status:
            self.send_response(self.server.status or 302)
            self.send_header("Location", f"{self.server.redirect}{self.path.partition('?')[0]}")
            self.send_header("Content-Length", "0")
            return self.end_headers()
        return super().send_head()

    def end_headers(self):
        for name, value in self.server.extra.items():
            self.send_header(name, value)
        super().end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def serve(tmp_path):
    """Starts web servers for `tmp_path`."""
    started = []

    def start(redirect="", status=0, extra=(), context=None):
        handler = functools.partial(Handler, directory=tmp_path)
        site = http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler)
        if context:
            site.socket = context.wrap_socket(site.socket, server_side=True)
        site.handle_error = lambda *_: None  # Clients hang up once they have their range.
        site.seen, site.redirect, site.status, site.extra = [], redirect, status, dict(extra)
        site.host = f"127.0.0.1:{site.server_port}"
        site.url = f"{'https' if context else 'http'}://{site.host}"
        threading.Thread(target=site.serve_forever, args=[0.01]).start()
        started.append(site)
        return site

    (tmp_path / "a.bin").write_bytes(DATA)
    yield start
    for site in started:
        site.shutdown()
        site.server_close()


def web():
    return _core.store_of_scheme("http")


def read(url, offset=0, size=None):
    store, uri = _core.store_of_scheme(url.partition(":")[0]), _core.plain_path(url)
    whole, version = store.head(uri)
    return store.get(uri, version, offset, size or whole)


def test_a_server_without_ranges(client, serve, tmp_path):
    site = serve()
    for offset, size in [(0, len(DATA)), (0, 1), (1_200_000, 1_200_000), (len(DATA) - 1, 1)]:
        assert read(f"{site.url}/a.bin", offset, size) == DATA[offset : offset + size]
    (tmp_path / "ü 100%.bin").write_bytes(b"abc")
    assert read(f"{site.url}/ü 100%.bin") == read(f"{site.url}/%C3%BC%20100%25.bin") == b"abc"
    (tmp_path / "folder").mkdir()
    assert web().head(f"{site.url}/folder") is None
    assert web().head(f"{site.url}/absent") is None


def test_the_web_is_only_read(client, serve):
    site = serve()
    for action in (web().list, web().remove, lambda uri: web().put(uri, [])):
        with pytest.raises(stoker.IoError, match="a web server") as caught:
            action(f"{site.url}/a.bin")
        assert caught.value.errno == errno.EOPNOTSUPP
    assert site.seen == []


def test_a_weak_tag_tells_of_a_replacement(client, serve):
    site = serve(extra={"ETag": 'W/"1"'})
    assert read(f"{site.url}/a.bin", 3, 4) == DATA[3:7]
    site.extra["ETag"] = 'W/"2"'
    with pytest.raises(stoker.IoError, match="was replaced"):
        web().get(f"{site.url}/a.bin", "1", 3, 4)


def test_nothing_is_decompressed(client, serve, tmp_path):
    (tmp_path / "a.gz").write_bytes(stored := gzip.compress(b"text" * 100))
    assert read(serve(extra={"Content-Encoding": "gzip"}).url + "/a.gz") == stored


def test_a_redirect_takes_no_password_along(client, serve):
    there = serve()
    here = serve(redirect=there.url)
    assert read(f"http://me:p%40ss@{here.host}/a.bin", 0, 9) == DATA[:9]
    login = "Basic " + base64.b64encode(b"me:p@ss").decode()
    assert {headers["Authorization"] for _, headers in here.seen} == {login}
    assert {headers["Authorization"] for _, headers in there.seen} == {None}


def test_a_redirect_takes_no_query_along(serve):
    """With libcurl. obstore sends a Referer, and has no switch for that."""
    there = serve()
    assert read(f"{serve(redirect=there.url).url}/a.bin?sig={SECRET}", 0, 9) == DATA[:9]
    assert not any(SECRET in f"{path} {headers}" for path, headers in there.seen)


def test_a_certificate_must_be_trusted(client, serve, tmp_path, monkeypatch):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    run(
        *("openssl", "req", "-x509", "-nodes"),
        *("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1"),
        *("-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"),
        *("-addext", "basicConstraints=CA:FALSE", "-keyout", key, "-out", certificate),
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    site = serve(context=context)
    with pytest.raises(stoker.IoError, match="certificate"):
        read(f"{site.url}/a.bin")
    with monkeypatch.context() as patch:
        patch.setenv("SSL_CERT_FILE", str(certificate))
        assert read(f"{site.url}/a.bin") == DATA

    (tmp_path / "bucket").symlink_to(tmp_path)
    monkeypatch.setenv("AWS_ENDPOINT_URL", site.url)
    monkeypatch.setenv("AWS_ENDPOINT_URL_S3", site.url)
    monkeypatch.setenv("AWS_CA_BUNDLE", str(certificate))
    if client == "libcurl":
        monkeypatch.setitem(sys.modules, "obstore", None)
    assert _core.store_of_scheme("s3").head("s3://bucket/a.bin")[0] == len(DATA)


def test_a_presigned_address_through_faults(client, server, proxy, bucket):
    def presigned(key, contents):
        server.write(f"{bucket}/{key}", contents)
        where = {"Bucket": bucket[5:], "Key": key}
        return server.connect(proxy.endpoint).generate_presigned_url("get_object", where)

    proxy.fail_next("503", "lost", None, "cut", "429", matching="GET")
    assert read(presigned("a b+c=é.tar", DATA)) == DATA
    assert web().head(_core.plain_path(presigned("empty", b"")))[0] == 0


def test_an_alias_stands_for_the_query_byte_for_byte(client, serve):
    site = serve()
    query = f"?b=%2f+a//../c&sig={SECRET}%3D&b=/"
    folder = _core.plain_path(f"{site.url}/{query}")
    assert re.fullmatch(re.escape(site.url) + "~[0-9a-f]{16}", folder)
    assert _core.plain_path(folder) == folder
    assert _core.plain_path(f"http:/{site.host}/{query}") == folder
    assert _core.plain_path(f"{site.url}/{query}2") != folder
    assert read(f"{folder}/a.bin", 0, 1) == DATA[:1]
    assert {path for path, _ in site.seen} == {f"/a.bin{query}"}
    with pytest.raises(stoker.UsageError, match="pass the whole address"):
        web().head(f"{site.url}~0123456789abcdef/a.bin")


def test_other_addresses_stay_as_they_are():
    for uri in ("s3://bucket/a?b@c", "abfs://files@account/a", "hf://datasets/a/b@main/c", "a?b"):
        assert _core.plain_path(uri) == uri


@pytest.mark.parametrize("status", [403, 404, 503])
def test_no_error_holds_a_secret(client, serve, monkeypatch, tmp_path, status):
    monkeypatch.setenv("STOKER_RETRY_SECONDS", "0.01")
    site = serve(status=status)
    url = f"http://me:{SECRET}@{site.host}/a.stk?sig={SECRET}"
    files, flow = stoker.file_system_of(url), stoker.open(write_classes(tmp_path / "images", 1))
    for action in (
        *(stoker.open, stoker.pack_info, stoker.verify, stoker.open_images, stoker.report),
        *(stoker.last_weights, stoker.averaged_weights, stoker.load_safetensors),
        *(image.from_file, image.mask_from_file, frames.ParquetFiles),
        lambda url: files.read(url, 0, 1),
        lambda url: stoker.pack(flow, url),
        lambda url: stoker.unpack(flow, url),
        lambda url: stoker.report(tmp_path, url),
        lambda url: stoker.save_safetensors(url, {"a": np.zeros(1)}),
        lambda url: stoker.preview(flow).save(url),
        lambda url: frames.map_blocks(url, lambda x: {"y": x}),
        lambda url: stoker.RemotePath(url).open("x").__enter__(),
    ):
        with pytest.raises(stoker.Error, match=site.host) as caught:
            action(url)
        assert SECRET not in "".join(traceback.format_exception(caught.value))
    for shown in (stoker.best_weights(url), stoker.LiveValues(url)):
        assert site.host in repr(shown)
        assert SECRET not in repr(shown)


@pytest.mark.slow
def test_no_error_about_a_model_holds_a_secret(serve, tmp_path):
    import torch

    import stoker.torch

    stoker.save_safetensors(tmp_path / "a.safetensors", {"other": np.zeros(1)})
    site, model = serve(), torch.nn.Linear(1, 1)
    url = f"http://me:{SECRET}@{site.host}/a.safetensors?sig={SECRET}"
    assert list(stoker.load_safetensors(url).arrays) == ["other"]
    for action in (
        lambda: stoker.torch.load_weights(model, url),
        lambda: stoker.torch.export(model, torch.zeros(2, 1), url),
        lambda: frames.predict(pyarrow.table({"x": [1.0]}), url, "x"),
    ):
        with pytest.raises(stoker.Error, match=site.host) as caught:
            action()
        assert SECRET not in "".join(traceback.format_exception(caught.value))


def test_the_commands_show_no_secret(serve, tmp_path):
    stoker.pack(write_classes(tmp_path / "images", 2), tmp_path / "a.stk")
    site = serve()
    url = f"http://me:{SECRET}@{site.host}/a.stk?sig={SECRET}"
    assert run_json(STOKER, "verify", url)
    assert all(path.endswith(f"?sig={SECRET}") for path, _ in site.seen)
    for status, *arguments in [
        (0, "verify", url),
        (1, "info", url.replace("a.stk", "absent.tar")),
        (1, "preview", tmp_path / "a.stk", f"--output={url}"),
        (1, "info", f"http://me:{SECRET}/x@{site.host}/a.stk"),
        (2, "info", "one", url),
    ]:
        result = run(STOKER, *arguments, status=status)
        assert SECRET not in result.stdout + result.stderr
