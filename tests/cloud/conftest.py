"""An S3 server on loopback. The environment of each test here leads to it and nowhere else."""

import os
import secrets
import sys

import pytest
from object_storage import Proxy, Server, find_server


@pytest.fixture(scope="session")
def server():
    if find_server() is None:
        pytest.skip("needs minio, which scripts/setup.sh installs with micromamba")
    with Server() as started:
        yield started


@pytest.fixture(autouse=True)
def proxy(server, monkeypatch):
    """What the clients of this process and of its children talk to."""
    for name in list(os.environ):
        if name.startswith(("AWS_", "GOOGLE_", "AZURE_")):
            monkeypatch.delenv(name)
    with Proxy(server) as started:
        for name, value in server.environment(started).items():
            monkeypatch.setenv(name, value)
        monkeypatch.setenv("STOKER_STALL_SECONDS", "1")
        monkeypatch.setenv("STOKER_RETRY_SECONDS", "30")
        # Other settings make for new clients, even if a port is used again.
        monkeypatch.setenv("AWS_SDK_UA_APP_ID", secrets.token_hex(8))
        yield started


@pytest.fixture
def bucket(server):
    """An empty one, as "s3://name"."""
    return f"s3://{server.make_bucket()}"


@pytest.fixture(params=["libcurl", "obstore"])
def transport(request, monkeypatch):
    """Runs a test with each client. In this process, libcurl serves if obstore is missing."""
    if request.param == "libcurl":
        monkeypatch.setitem(sys.modules, "obstore", None)
    return request.param
