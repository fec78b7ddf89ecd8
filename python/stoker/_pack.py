"""Writing a pack, and giving data back as ordinary files."""

from collections.abc import Sequence
from typing import Literal

from stoker import _core, _open
from stoker._base.values import PathLike
from stoker._data.flow import DataFlow


def pack(
    source: DataFlow | PathLike,
    path: PathLike,
    *,
    if_exists: Literal["refuse", "replace", "append"] = "refuse",
    skip_bad: bool = False,
    compress: str | Sequence[str] = (),
    keep_files: bool = False,
    raw: bool = False,
    max_side: int | None = None,
    quality: int = 90,
    shard_bytes: int = 2**30,
    progress: bool = False,
) -> _core.PackResult:
    """Writes a pack: of anything that `open` takes, or of epoch 0 of a flow that is not batched.

    Every image is checked. Encoded ones stay so, and a JPEG gets an index by which a crop decodes
    only its own tiles, to the same pixels. The pack appears whole or not at all. If it holds the
    same samples already nothing is written, and a second process waits for the first, so the call
    can stay at the top of a training script.

    `if_exists` says what to do with a pack that holds other samples. `skip_bad` leaves out, and
    lists, the samples that raise DataError or IoError. `compress` names the fields to store with
    zstd.

    `keep_files` keeps every image file byte for byte, where a progressive JPEG would otherwise
    become baseline, and a tiny PNG uncompressed. `raw` stores images and masks decoded. `max_side`
    shrinks images whose longer side is above it, and with them masks, boxes and points; a JPEG is
    then compressed at `quality`.
    """
    flow = source if isinstance(source, DataFlow) else _open.open(source)
    fields = [compress] if isinstance(compress, str) else list(compress)
    images = keep_files, raw, max_side, quality
    return _core.pack(
        flow._native, path, if_exists, skip_bad, fields, shard_bytes, progress, *images
    )


def unpack(
    source: DataFlow | PathLike, path: PathLike, *, progress: bool = False
) -> _core.UnpackResult:
    """Writes ordinary files into a new or empty folder: of anything that `open` takes, or of epoch
    0 of a flow that is not batched.

    Image and mask files come back as stored, under their first names where those are known.
    Pixels become PNG files and other arrays .npy files. samples.jsonl has a line for each sample,
    and unpacked.json has the fields and classes. `open` gives the same samples from the folder.
    """
    flow = source if isinstance(source, DataFlow) else _open.open(source)
    return _core.unpack(flow._native, path, progress)
