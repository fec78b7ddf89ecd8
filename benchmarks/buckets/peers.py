"""The other streaming loaders. Each runs in its own environment, with Pillow-SIMD.

Usage: python -m buckets.peers NAME write PHOTOS COUNT FOLDER | NAME read URI CACHE
Reading prints a JSON object. The rate counts from the first batch, so starting costs them nothing.
"""

import io
import json
import os
import sys
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from torch.utils.data import DataLoader

from loaders.adapters.common import normalized, with_pillow
from loaders.task import BATCH_SIZE

SHARD_BYTES = 64 << 20  # The default of LitData and Mosaic Streaming.


def crop(jpeg: bytes) -> tuple[Any, int]:
    return with_pillow(Image.open(io.BytesIO(jpeg)), "train").copy(), 0


def write_litdata(photos: Iterable[bytes], folder: str) -> None:
    from litdata.streaming import Cache

    cache = Cache(folder, chunk_bytes=SHARD_BYTES)
    for number, photo in enumerate(photos):
        cache[number] = {"jpeg": photo, "label": 0}
    cache.done()
    cache.merge()


def write_mosaic(photos: Iterable[bytes], folder: str) -> None:
    from streaming import MDSWriter

    columns = {"jpeg": "bytes", "label": "int"}
    with MDSWriter(out=folder, columns=columns, size_limit=SHARD_BYTES) as writer:
        for photo in photos:
            writer.write({"jpeg": photo, "label": 0})


def write_webdataset(photos: Iterable[bytes], folder: str) -> None:
    from webdataset import ShardWriter

    with ShardWriter(f"{folder}/%05d.tar", maxsize=SHARD_BYTES, verbose=0) as writer:
        for number, photo in enumerate(photos):
            writer.write({"__key__": str(number), "jpg": photo, "cls": 0})


def read_litdata(uri: str, cache: str, workers: int) -> Iterable[Any]:
    from litdata import StreamingDataLoader, StreamingDataset
    from litdata.streaming import downloader

    downloader._OBSTORE_CLIENT_OPTIONS["allow_http"] = True  # It has no option for that.
    dataset = StreamingDataset(uri, cache, shuffle=True, transform=lambda one: crop(one["jpeg"]))
    loader: Iterable[Any] = StreamingDataLoader(dataset, batch_size=BATCH_SIZE, num_workers=workers)
    return loader


def read_mosaic(uri: str, cache: str, workers: int) -> Iterable[Any]:
    from streaming import StreamingDataset

    class Cropped(StreamingDataset):  # type: ignore[misc]
        def get_item(self, sample_id: int, retry: int = 7) -> Any:
            return crop(super().get_item(sample_id, retry)["jpeg"])

    os.environ["S3_ENDPOINT_URL"] = os.environ["AWS_ENDPOINT_URL"]
    dataset = Cropped(remote=uri, local=cache, shuffle=True, batch_size=BATCH_SIZE)
    return DataLoader(dataset, BATCH_SIZE, num_workers=workers)


def read_webdataset(uri: str, _cache: str, workers: int) -> Iterable[Any]:
    """Through curl, which costs less than the AWS command, and with no cache."""
    from webdataset import WebDataset

    url = uri.replace("s3://", f"pipe:curl --silent --fail {os.environ['AWS_ENDPOINT_URL']}/")
    samples = WebDataset(url, shardshuffle=100).shuffle(1000).map(lambda one: crop(one["jpg"]))
    return DataLoader(samples, BATCH_SIZE, num_workers=workers)


def whole_batches(batches: Iterable[Any]) -> Iterator[Any]:
    return (batch for batch in batches if len(batch[0]) == BATCH_SIZE)


def time_reading(name: str, uri: str, cache: str) -> dict[str, float]:
    torch.set_num_threads(1)
    read = {"litdata": read_litdata, "mosaic": read_mosaic, "webdataset": read_webdataset}[name]
    start = time.perf_counter()
    batches = normalized(whole_batches(read(uri, cache, len(os.sched_getaffinity(0)))))
    next(batches)
    first = time.perf_counter()
    count = sum(BATCH_SIZE for _ in batches)
    return {"rate": count / (time.perf_counter() - first), "first_batch": first - start}


def main(name: str, action: str, *arguments: str) -> None:
    if action == "read":
        print(json.dumps(time_reading(name, *arguments)))
        return
    source, count, folder = arguments
    photos = [path.read_bytes() for path in sorted(Path(source).rglob("*")) if path.is_file()]
    write = {"litdata": write_litdata, "mosaic": write_mosaic, "webdataset": write_webdataset}[name]
    write((photos[number % len(photos)] for number in range(int(count))), folder)


if __name__ == "__main__":
    main(*sys.argv[1:])
