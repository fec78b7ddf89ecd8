"""A look at what a flow gives."""

from pathlib import Path

from stoker import _core
from stoker._base.errors import UsageError
from stoker._base.values import NumpyArray, PathLike
from stoker._data.flow import DataFlow


class Preview:
    """A grid of samples. A notebook shows it as a picture."""

    def __init__(self, pixels: NumpyArray, captions: list[str]) -> None:
        self.pixels = pixels
        self.captions = captions

    def save(self, path: PathLike) -> None:
        """Writes it to `path`, as a PNG file."""
        path = _core.plain_path(path)
        if Path(path).suffix.lower() != ".png":
            raise UsageError(f"{path}: expected a name that ends in .png, since the grid is a PNG")
        _core.file_system_of(path).put(path, self._repr_png_())

    def _repr_png_(self) -> bytes:
        return _core.encode_png(self.pixels)

    def __repr__(self) -> str:
        return f"<Preview of {len(self.captions)} images; see save()>"


def preview(flow: DataFlow, *, count: int = 32, size: int = 160, epoch: int = 0) -> Preview:
    """Draws a flow's first samples as it gives them, with their labels, masks, boxes and points.

    Args:
        flow: It may be batched and normalized, and is not changed.
        count: How many samples to draw.
        size: The side of each image's cell, in pixels.
        epoch: The epoch whose order and augmentation are shown.

    Returns:
        A grid, which a notebook shows as a picture.

    Example:
        >>> stoker.preview(train, count=8).save("grid.png")
    """
    return Preview(*_core.preview(flow._native, count, size, epoch))
