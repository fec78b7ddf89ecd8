"""Opening a data set of any format."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from stoker import _core
from stoker._base.errors import UsageError
from stoker._base.values import PathLike
from stoker._data.flow import DataFlow
from stoker._data.hdf5 import is_hdf5, read_hdf5
from stoker._data.parquet_files import is_parquet
from stoker._data.registry import Candidate, register_format


def _read_parquet(candidate: Candidate) -> DataFlow:
    from stoker.frames._flows import open_parquet  # It needs pyarrow.

    return open_parquet(candidate)


def _read_frame(frame: Any, fields: Sequence[str], split: str, root: PathLike) -> DataFlow:
    from stoker.frames._flows import open_frame

    return open_frame(frame, fields, split, os.fspath(root))


register_format("hdf5", fits=is_hdf5, read=read_hdf5, options=["fields", "split"])
register_format(
    "parquet",
    fits=lambda candidate: is_parquet(candidate.path),
    read=_read_parquet,
    takes="both",
    options=["fields", "split", "root"],
)


def open(
    source: PathLike | Sequence[PathLike] | Any,
    *,
    fields: str | Sequence[str] | None = None,
    format: str = "detect",
    split: str | None = None,
    root: PathLike | None = None,
    masks: PathLike | None = None,
    encoding: str | None = None,
) -> DataFlow:
    """Opens a dataset, whose format is detected by content.

    That is a pack; a folder or a list of images, audio or .npy files; images with masks; COCO, VOC,
    YOLO or Cityscapes; an idx, CIFAR, .npy, .npz, safetensors, SVMlight, text, HDF5 or Parquet
    file; or an LMDB, TFRecord or WebDataset. An option that the source has no use for is a
    UsageError.

    Args:
        source: A path or URI, a pattern such as "s-*.tar" or "s-{000..009}.tar", or a list of
            those; an Arrow table or stream; or a pandas or Polars DataFrame.
        fields: Names the values of records that have no names. Of a frame, or of an .npz, HDF5 or
            COCO file, it picks the fields to read, and "image=x_train" renames one too.
        format: One of `format_names()`, instead of detecting it.
        split: The split to read, such as "train", of a source that has several.
        root: The folder from which the paths in a list, a frame or a COCO file start.
        masks: A folder with a mask for each image of the folder `source`.
        encoding: That of text that is not UTF-8 and has no byte order mark, such as "shift_jis".

    Returns:
        A flow over its samples, in their stored order.

    Example:
        >>> train = stoker.open("photos").shuffle()
    """
    if isinstance(fields, Mapping):
        raise UsageError("open: expected fields as a list, such as ['image=x_train'], got a dict")
    names = [fields] if isinstance(fields, str) else list(fields or [])
    paths = source if isinstance(source, list | tuple) else [source]
    if all(isinstance(path, str | os.PathLike) for path in paths):
        return DataFlow(_core.open(source, names, format, split, root, masks, encoding))
    if (format, masks, encoding) != ("detect", None, None):
        raise UsageError("open: of the options, a frame takes only fields, split and root")
    return _read_frame(source, names, split or "", root or "")


def open_images(paths: PathLike | Iterable[PathLike]) -> DataFlow:
    """Opens images without labels, as for prediction.

    Args:
        paths: Image files, and folders with images at any depth.

    Returns:
        A flow whose samples have "image" and "path", in the order given.

    Example:
        >>> images = stoker.open_images("photos")
    """
    return DataFlow(
        _core.open_images([paths] if isinstance(paths, str | os.PathLike) else [*paths])
    )
