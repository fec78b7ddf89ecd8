"""A run's progress on the driver. Spark carries nothing from a running task to a client, so it is
read from the run folder."""

import json
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from stoker._base.errors import write_console
from stoker._base.file_systems import file_system_of
from stoker._base.remote_path import RemotePath

_QUIET_SECONDS = 15
_TIME_STAMP = len("2000-01-01 00:00:00  ")


def _read_from(path: Path | RemotePath, offset: int) -> bytes:
    """Whole lines alone. A negative offset counts from the end."""
    try:
        files, uri = file_system_of(path), str(path)
        size = status.size if (status := files.stat(uri)) else 0
        start = offset if offset >= 0 else max(size + offset, 0)
        text = files.read(uri, start, size - start) if start < size else b""
    except OSError:
        return b""
    return text[: text.rfind(b"\n") + 1]


def _status(folder: Path | RemotePath, seconds: float) -> str:
    with suppress(ValueError, KeyError):
        for line in reversed(_read_from(folder / "metrics.jsonl", -(2**16)).splitlines()):
            if isinstance((record := json.loads(line)).get("loss"), float):
                return f"Step {record['step']:,}  loss {record['loss']:.4g}"
    return f"Running on Spark for {seconds:.0f} s; the executors log to {folder}."


def _follow(folder: Path | RemotePath, offset: int, done: threading.Event) -> None:
    start = last_shown = time.monotonic()
    is_last = False
    while not is_last:
        is_last = done.wait(0.5)
        news = _read_from(folder / "log.txt", offset)
        offset += len(news)
        lines = news.decode(errors="replace").splitlines()
        # The parameter table is for the log alone, and its rows have no time.
        shown = [line[_TIME_STAMP:] for line in lines if line[:4].isdigit() and line[-1] != ":"]
        if not shown and time.monotonic() - last_shown > _QUIET_SECONDS:
            shown = [_status(folder, time.monotonic() - start)]
        if shown:
            write_console("\n".join(shown) + "\n")
            last_shown = time.monotonic()


@contextmanager
def showing_progress(folder: Path | RemotePath) -> Iterator[None]:
    done = threading.Event()
    earlier = len(_read_from(folder / "log.txt", 0))
    follower = threading.Thread(target=_follow, args=(folder, earlier, done), daemon=True)
    follower.start()
    try:
        yield
    finally:
        done.set()
        follower.join()
