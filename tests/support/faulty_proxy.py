"""The process behind `object_storage.Proxy`. It takes commands on its input until that ends."""

import contextlib
import fcntl
import itertools
import json
import os
import random
import re
import socket
import sys
import threading
import time
from dataclasses import dataclass, field
from typing import Any

PIECE = 1 << 20


@dataclass
class State:
    delay: float = 0
    rate: float = 0
    share: float = 0
    faults: list[str] = field(default_factory=list)
    script: list[str | None] = field(default_factory=list)
    matching: str = ""
    is_down: bool = False
    draws: random.Random = field(default_factory=random.Random)
    log: list[dict[str, Any]] = field(default_factory=list)

    def fault_for(self, request: str) -> str | None:
        if self.is_down:
            return "down"
        if self.script and re.search(self.matching, request):
            return self.script.pop(0)
        return self.draws.choice(self.faults) if self.draws.random() < self.share else None


def read_through(source: socket.socket, end: bytes) -> bytes:
    """Takes nothing after `end`, so that the kernel can move the rest."""
    text = b""
    while not text.endswith(end):
        if not (ahead := source.recv(4096, socket.MSG_PEEK)):
            raise ConnectionError
        found = (text + ahead).find(end)
        text += source.recv(len(ahead) if found < 0 else found + len(end) - len(text))
    return text


def read_exactly(source: socket.socket, size: int) -> bytes:
    if len(data := source.recv(size, socket.MSG_WAITALL) if size else b"") < size:
        raise ConnectionError
    return data


def read_chunks(source: socket.socket) -> bytes:
    body = bytearray()
    while size := int(read_through(source, b"\r\n"), 16):
        body += read_exactly(source, size + 2)[:-2]
    read_through(source, b"\r\n")
    return bytes(body)


def header(head: bytes, name: bytes) -> str | None:
    found = re.search(rb"\r\n" + name + rb": *([^\r]*)", head, re.IGNORECASE)
    return found[1].decode() if found else None


class Connection:
    def __init__(self, client: socket.socket, number: int, port: int, state: State) -> None:
        self.client, self.number, self.port, self.state = client, number, port, state
        self.server: socket.socket | None = None
        self.pipe = os.pipe()
        with contextlib.suppress(PermissionError):
            fcntl.fcntl(self.pipe[1], fcntl.F_SETPIPE_SZ, PIECE)
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def serve(self) -> None:
        with self.client, contextlib.suppress(OSError):
            while self.serve_request():
                pass
        if self.server:
            self.server.close()
        for end in self.pipe:
            os.close(end)

    def serve_request(self) -> bool:
        """Returns whether the connection goes on."""
        head = read_through(self.client, b"\r\n\r\n")
        if header(head, b"expect"):
            self.client.sendall(b"HTTP/1.1 100 Continue\r\n\r\n")
        body = read_exactly(self.client, int(header(head, b"content-length") or 0))
        due = time.monotonic() + self.state.delay + self.seconds_for(len(body))
        method, path = head.decode().split(" ", 2)[:2]
        fault = self.state.fault_for(f"{method} {path}")
        entry = {"method": method, "path": path, "range": header(head, b"range"), "fault": fault}
        counts = {"connection": self.number, "status": 0, "sent": 0, "received": len(body)}
        self.state.log.append(logged := entry | counts)

        if fault and fault.isdigit():
            time.sleep(self.state.delay)
            logged["status"] = int(fault)
            self.client.sendall(f"HTTP/1.1 {fault} Fault\r\nContent-Length: 0\r\n\r\n".encode())
            return True
        if fault in (None, "lost") or (method == "GET" and fault != "down"):
            answer = self.forward(head, body)
            time.sleep(max(0, due - time.monotonic()))
            if fault != "lost":
                self.pass_on(answer, logged)
            if fault is None:
                return header(answer, b"connection") != "close"
        if fault == "stall":
            self.client.recv(1)  # Until the client gives up.
        return False

    def forward(self, head: bytes, body: bytes) -> bytes:
        """Returns the head of the answer."""
        is_new = self.server is None
        if self.server is None:
            self.server = socket.create_connection(("127.0.0.1", self.port))
            self.server.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with contextlib.suppress(OSError):  # A server may refuse before it has read all.
            self.server.sendall(head)
            self.server.sendall(body)
        try:
            while (answer := read_through(self.server, b"\r\n\r\n"))[9:12] == b"100":
                pass
        except OSError:
            if is_new:
                raise
            self.server.close()  # The server has closed it while it was idle.
            self.server = None
            return self.forward(head, body)
        return answer

    def pass_on(self, answer: bytes, logged: dict[str, Any]) -> None:
        assert self.server
        logged["status"] = int(answer[9:12])
        body = b""
        size = 0 if logged["method"] == "HEAD" else int(header(answer, b"content-length") or 0)
        if logged["method"] != "HEAD" and header(answer, b"transfer-encoding"):
            body = read_chunks(self.server)
            length = b"Content-Length: %d" % len(body)
            answer = re.sub(rb"(?i)transfer-encoding: *chunked", length, answer)
        if logged["fault"]:
            if not size and not body:
                return
            size, body = size // 2, body[: len(body) // 2]
        logged["sent"] = len(body)
        self.client.sendall(answer + body)
        start = time.monotonic()
        while size > 0:
            if not (count := os.splice(self.server.fileno(), self.pipe[1], min(size, PIECE))):
                raise ConnectionError
            size -= count
            if (early := start + self.seconds_for(logged["sent"] + count) - time.monotonic()) > 0:
                time.sleep(early)
            logged["sent"] += count
            while count > 0:
                count -= os.splice(self.pipe[0], self.client.fileno(), count)

    def seconds_for(self, size: int) -> float:
        return size / self.state.rate if self.state.rate else 0


def accept(listener: socket.socket, port: int, state: State) -> None:
    for number in itertools.count():
        connection = Connection(listener.accept()[0], number, port, state)
        threading.Thread(target=connection.serve, daemon=True).start()


def main() -> None:
    state = State()
    listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
    threading.Thread(target=accept, args=(listener, int(sys.argv[1]), state), daemon=True).start()
    for line in sys.stdin:
        command, values = json.loads(line)
        answer: object = None
        if "seed" in values:
            state.draws.seed(values.pop("seed"))
        match command:
            case "set":
                vars(state).update(values)
            case "clear":
                state.log = []
            case "port":
                answer = listener.getsockname()[1]
            case "log":
                answer = list(state.log)
            case "sent":
                answer = sum(entry["sent"] for entry in state.log)
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    main()
