"""Opening a data set of any format."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

from stoker import _core
from stoker._base.errors import UsageError
from stoker._base.values import PathLike
from stoker._data.flow import DataFlow
from stoker._data.parquet_files import is_parquet


def open(
    source: PathLike | Any,
    *,
    fields: str | Sequence[str] | None = None,
    format: Literal["detect", "classes", "unlabelled", "list", "text"] = "detect",
    split: str | None = None,
    root: PathLike | None = None,
    masks: PathLike | None = None,
    encoding: str | None = None,
) -> DataFlow:
    """A flow over a data set on disk, whose format is told by content.

    That is a pack; a folder or a list of images, WAV or .npy files; images with masks; COCO JSON;
    an idx, CIFAR, .npy, .npz, text or Parquet file; or another tool's database. An Arrow table or
    stream, or a pandas or Polars DataFrame, will do in place of a path.

    `fields` names the values of records that have no names. Of a frame, or of an .npz or COCO file,
    it picks the fields to read, and "image=x_train" renames one too. `format` says how to take a
    folder or a text file. `split` is "train" or "test", for a folder of CIFAR batches. `root` is
    the folder from which the paths in a list or a COCO file start. `masks` is a folder with a mask
    for each image of the folder `source`. `encoding`, such as "cp1252" or "shift_jis", is that of
    text that is not UTF-8 and has no byte order mark. An option that the source has no use for is a
    UsageError.
    """
    if isinstance(fields, Mapping):
        raise UsageError("open: fields is a list, such as ['image=x_train', 'label=y_train']")
    names = [fields] if isinstance(fields, str) else list(fields or [])
    if not isinstance(source, str | os.PathLike) or is_parquet(source):
        from stoker.frames._flows import open_frame

        if (format, split, root, masks, encoding) != ("detect", None, None, None, None):
            raise UsageError("open: of the options, a frame or a Parquet file takes only fields")
        return open_frame(source, names)
    return DataFlow(_core.open(source, names, format, split, root, masks, encoding))


def open_images(paths: PathLike | Iterable[PathLike]) -> DataFlow:
    """A flow over image files, and the images below folders. Samples have "image" and "path"."""
    return DataFlow(
        _core.open_images([paths] if isinstance(paths, str | os.PathLike) else [*paths])
    )
