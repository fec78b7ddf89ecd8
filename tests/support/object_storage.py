"""A real S3 server on loopback, and a proxy that makes it as slow and as faulty as the cloud."""

import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import boto3
import botocore.config
import botocore.exceptions

HERE = Path(__file__).resolve().parent
REGION = "eu-north-1"
FAULTS = ("500", "503", "429", "stall", "cut", "lost")


def find_server() -> str | None:
    """The S3 server that scripts/setup.sh has installed, or one on the PATH."""
    return shutil.which(HERE.parents[1] / "build/tools/bin/minio") or shutil.which("minio")


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


class Server:
    """MinIO, which checks signatures and conditions. `client` is boto3's, past any proxy."""

    def __init__(self, folder: Path | None = None) -> None:
        """Keeps its objects in a temporary folder, inside `folder` if that is given."""
        if (program := find_server()) is None:
            raise FileNotFoundError("there is no minio; run scripts/setup.sh test")
        self._folder = Path(tempfile.mkdtemp(prefix="object-storage-", dir=folder))
        self.key, self.secret = "stoker-tests", secrets.token_hex(20)
        self.port = free_port()
        self.endpoint = f"http://127.0.0.1:{self.port}"
        settings = {
            "HOME": str(self._folder),
            "PATH": os.defpath,
            "MINIO_ROOT_USER": self.key,
            "MINIO_ROOT_PASSWORD": self.secret,
            "MINIO_SITE_REGION": REGION,
            "MINIO_UPDATE": "off",
            "MINIO_CALLHOME_ENABLE": "off",
            "MINIO_BROWSER": "off",
            "MINIO_SCANNER_SPEED": "slowest",
            "MINIO_API_ODIRECT": "off",
            "MINIO_API_REQUESTS_MAX": "1024",
            "MINIO_CI_CD": "1",  # It then takes any disk, and sets no memory aside.
        }
        command = [program, "server", "--quiet", "--address", f"127.0.0.1:{self.port}", "data"]
        # The shell ends it once this process is gone, however that happens.
        watched = ["sh", "-c", '"$@" & read _; kill -9 $!; wait', "sh", *command]
        with open(self._folder / "log", "wb") as log:
            self._process = subprocess.Popen(
                watched,
                cwd=self._folder,
                env=settings,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
            )
        self.client = self.connect(self.endpoint)
        self._wait_until_ready()

    def connect(self, endpoint: str, service: str = "s3", **keys: str) -> Any:
        """A client of boto3's, by default with the server's own keys."""
        keys = {"aws_access_key_id": self.key, "aws_secret_access_key": self.secret} | keys
        config = botocore.config.Config(
            signature_version="s3v4" if service == "s3" else "v4",
            s3={"addressing_style": "path"},
            retries={"total_max_attempts": 1},
            proxies={},
            defaults_mode="legacy",  # "auto" would ask for the instance's metadata.
        )
        return boto3.Session(region_name=REGION, **keys).client(
            service, endpoint_url=endpoint, config=config
        )

    def _wait_until_ready(self) -> None:
        deadline = time.monotonic() + 60
        while time.monotonic() < deadline:
            try:
                self.client.list_buckets()
                return
            except (botocore.exceptions.BotoCoreError, botocore.exceptions.ClientError):
                time.sleep(0.05)
        log = (self._folder / "log").read_text()
        self.close()
        raise TimeoutError(f"minio did not start:\n{log}")

    def make_bucket(self, name: str | None = None, public: bool = False) -> str:
        """Returns the name. Anybody may read and list a public bucket, also as a web server's."""
        name = name or f"bucket-{secrets.token_hex(4)}"
        self.client.create_bucket(Bucket=name)
        if public:
            statement = {
                "Effect": "Allow",
                "Principal": "*",
                "Action": ["s3:GetObject", "s3:ListBucket"],
                "Resource": [f"arn:aws:s3:::{name}", f"arn:aws:s3:::{name}/*"],
            }
            policy = {"Version": "2012-10-17", "Statement": [statement]}
            self.client.put_bucket_policy(Bucket=name, Policy=json.dumps(policy))
        return name

    def upload(self, source: Path, uri: str) -> str:
        """Copies a file, or all the files below a folder, to "s3://bucket/key". Returns `uri`."""
        bucket, key = split(uri)

        def send(file: Path) -> None:
            with file.open("rb") as body:
                name = Path(key, file.relative_to(source)).as_posix()
                self.client.put_object(Bucket=bucket, Key=name, Body=body)

        with ThreadPoolExecutor(4) as threads:
            list(threads.map(send, filter(Path.is_file, [source, *source.rglob("*")])))
        return uri

    def write(self, uri: str, contents: bytes) -> str:
        bucket, key = split(uri)
        self.client.put_object(Bucket=bucket, Key=key, Body=contents)
        return uri

    def read(self, uri: str) -> bytes:
        bucket, key = split(uri)
        return bytes(self.client.get_object(Bucket=bucket, Key=key)["Body"].read())

    def keys(self, uri: str) -> list[str]:
        """The whole keys that start as that of `uri` does."""
        bucket, key = split(uri)
        pages = self.client.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=key)
        return [entry["Key"] for page in pages for entry in page.get("Contents", [])]

    def environment(self, proxy: "Proxy | None" = None) -> dict[str, str]:
        """The variables that lead any client here and nowhere else, with a new, empty cache."""
        endpoint = proxy.endpoint if proxy else self.endpoint
        return {
            "AWS_ENDPOINT_URL": endpoint,
            "AWS_ENDPOINT_URL_S3": endpoint,
            "AWS_ACCESS_KEY_ID": self.key,
            "AWS_SECRET_ACCESS_KEY": self.secret,
            "AWS_REGION": REGION,
            "AWS_DEFAULT_REGION": REGION,
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_METADATA_ENDPOINT": self.endpoint,  # obstore has no switch.
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "NO_PROXY": "127.0.0.1",
            "no_proxy": "127.0.0.1",
            "STOKER_CACHE_DIR": tempfile.mkdtemp(prefix="cache-", dir=self._folder),
        }

    def close(self) -> None:
        self._process.communicate(b"\n")
        shutil.rmtree(self._folder, ignore_errors=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def split(uri: str) -> tuple[str, str]:
    bucket, _, key = uri.removeprefix("s3://").partition("/")
    return bucket, key


@dataclass(frozen=True)
class Request:
    method: str
    path: str  # As it was sent, with its query.
    range: str | None  # As "bytes=0-99".
    fault: str | None
    connection: int
    status: int  # 0 until there is an answer.
    sent: int  # Bytes of the answer's body.
    received: int  # Bytes of the request's body.


class Proxy:
    """Stands before a server on loopback, in a process of its own, which shares no GIL with us."""

    def __init__(self, server: Server | int, delay: float = 0, rate: float = 0) -> None:
        """`server` may be any HTTP server's port."""
        port = server if isinstance(server, int) else server.port
        self._lock = threading.Lock()
        self._process = subprocess.Popen(
            [sys.executable, "-I", "-S", str(HERE / "faulty_proxy.py"), str(port)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.endpoint = f"http://127.0.0.1:{self._ask('port')}"
        self.slow_down(delay, rate)

    def slow_down(self, delay: float = 0, rate: float = 0) -> None:
        """Sets the seconds to each first byte, and a connection's bytes a second (0: any)."""
        self._ask("set", delay=delay, rate=rate)

    def fail(self, share: float, faults: Sequence[str] = FAULTS, seed: int = 0) -> None:
        """Gives a share of the requests one of the `faults`.

        A number is the status to answer with. "stall" and "cut" stop halfway through the answer to
        a GET, and before any other request takes effect. With "lost", a request takes effect and
        gets no answer.
        """
        self._ask("set", share=share, faults=list(faults), seed=seed)

    def fail_next(self, *faults: str | None, matching: str = "") -> None:
        """Gives the next requests these faults, if the pattern is found in "METHOD /path?query"."""
        self._ask("set", script=faults, matching=matching)

    def outage(self, is_down: bool) -> None:
        """While it is down, each request's connection is closed without an answer."""
        self._ask("set", is_down=is_down)

    def requests(self) -> list[Request]:
        return [Request(**entry) for entry in self._ask("log")]

    def bytes_sent(self) -> int:
        return int(self._ask("sent"))

    def clear(self) -> None:
        """Forgets the requests so far."""
        self._ask("clear")

    def _ask(self, command: str, **values: object) -> Any:
        assert self._process.stdin
        assert self._process.stdout
        with self._lock:
            print(json.dumps([command, values]), file=self._process.stdin, flush=True)
            return json.loads(self._process.stdout.readline())

    def close(self) -> None:
        self._process.kill()
        self._process.communicate()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
