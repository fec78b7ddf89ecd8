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
    layout: Literal["auto", "fast", "indexed"] = "auto",
    keep_files: bool = False,
    raw: bool = False,
    max_side: int | None = None,
    quality: int = 90,
    shard_bytes: int = 2**30,
    progress: bool = False,
) -> _core.PackResult:
    """Writes a dataset into a pack: a few large files that load fast.

    Every image is checked. Encoded ones stay so, and a JPEG is laid out so that a crop decodes only
    its own blocks. The pack appears whole or not at all. If it holds the same samples already
    nothing is written, and a second process waits for the first, so the call can stay at the top of
    a training script.

    Args:
        source: Anything that `open` takes, or a flow that is not batched, of which epoch 0 is read.
        path: The pack's folder.
        if_exists: What to do with a pack that holds other samples.
        skip_bad: Leaves out, and lists, the samples that raise DataError or IoError.
        compress: The fields to store with zstd.
        layout: How JPEGs are stored, always with the same pixels. "fast" keeps their DCT
            coefficients, which decode several times faster. "indexed" keeps files with a tile
            index, which are quicker to pack. "auto" is "fast" while they grow by at most 10%.
        keep_files: Keeps every image file byte for byte. Otherwise a progressive JPEG becomes
            baseline, and a tiny PNG uncompressed.
        raw: Stores images and masks decoded.
        max_side: Shrinks images with a longer side, and with them masks, boxes and points.
        quality: The JPEG quality of a shrunk image.
        shard_bytes: The size at which a new shard file is begun.
        progress: Shows progress on standard error.

    Returns:
        Whether anything was written, the number of records, and the samples left out.

    Example:
        >>> result = stoker.pack("photos", "small.stk", max_side=512)
    """
    flow = source if isinstance(source, DataFlow) else _open.open(source)
    fields = [compress] if isinstance(compress, str) else list(compress)
    images = keep_files, raw, max_side, quality, layout
    return _core.pack(
        flow._native, path, if_exists, skip_bad, fields, shard_bytes, progress, *images
    )


def unpack(
    source: DataFlow | PathLike, path: PathLike, *, progress: bool = False
) -> _core.UnpackResult:
    """Exports a dataset as ordinary files, from which `open` gives the same samples.

    Image and mask files come back as stored, under their first names where those are known. Pixels
    become PNG files and other arrays .npy files. samples.jsonl has a line for each sample, and
    unpacked.json has the fields and classes.

    Args:
        source: Anything that `open` takes, or a flow that is not batched, of which epoch 0 is read.
        path: A new or empty folder.
        progress: Shows progress on standard error.

    Returns:
        The numbers of samples, files and bytes.

    Example:
        >>> result = stoker.unpack("train.stk", "exported")
    """
    flow = source if isinstance(source, DataFlow) else _open.open(source)
    return _core.unpack(flow._native, path, progress)
