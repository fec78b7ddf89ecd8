"""
The compiled core. Use it through the stoker package, which is the API.
"""

import enum
import os
import pathlib
from collections.abc import Callable, Mapping, Sequence, Set
from typing import Any, overload

def version() -> str: ...
def set_helpers(helpers: dict[str, Any]) -> None: ...

class FileStatus:
    """
    What `FileSystem.stat` says of a file.

    Args:
        size: In bytes.
        modified: Its time in nanoseconds, or any number that changes when its contents do.

    Example:
        >>> status = stoker.FileStatus(size=1024, modified=1)
    """

    def __init__(self, size: int, modified: int) -> None: ...
    @property
    def size(self) -> int: ...
    @property
    def modified(self) -> int: ...

class CoreFileSystem:
    def stat(self, uri: str | os.PathLike[str]) -> FileStatus | None: ...
    def read(self, uri: str | os.PathLike[str], offset: int, size: int) -> bytes: ...
    def put(self, uri: str | os.PathLike[str], contents: bytes) -> None: ...
    def list(self, uri: str | os.PathLike[str]) -> list[str]: ...
    def remove(self, uri: str | os.PathLike[str]) -> None: ...

def mount(prefix: str, files: object | None) -> None: ...
def file_system_of(arg: str | os.PathLike[str], /) -> CoreFileSystem: ...
def memory_file_system() -> CoreFileSystem: ...
def is_local(arg: str | os.PathLike[str], /) -> bool: ...

class ObjectStore:
    def head(self, arg: str, /) -> tuple[int, str] | None: ...
    def get(self, arg0: str, arg1: str, arg2: int, arg3: int, /) -> bytes: ...
    def put(
        self, uri: str, pieces: Sequence[bytes], is_absent: bool = False, version: str = ""
    ) -> str | None: ...
    def list(self, arg: str, /) -> list[tuple[str, bool, int, str]]: ...
    def remove(self, arg: str, /) -> None: ...
    def copy(self, arg0: str, arg1: str, /) -> bool: ...

def store_of_scheme(arg: str, /) -> ObjectStore: ...
def mount_client(arg0: str, arg1: object, /) -> None: ...
def curl_serves(scheme: str) -> bool: ...
def is_mounted(path: str | os.PathLike[str]) -> bool: ...
def plain_path(arg: str | os.PathLike[str], /) -> str: ...

class StageStats:
    """The time spent in one stage of a flow."""

    @property
    def name(self) -> str: ...
    @property
    def seconds(self) -> float:
        """Wall-clock time, added up over the threads."""

class SourceStats:
    """How much one part of a mix has given."""

    @property
    def name(self) -> str: ...
    @property
    def share(self) -> float:
        """Of the tokens if mixed by tokens, else of the samples."""

    @property
    def epochs(self) -> float | None:
        """The passes over it so far, if that can be told."""

class FlowStats:
    """Where a flow's time has gone. It prints as a table."""

    @property
    def stages(self) -> list[StageStats]: ...
    @property
    def samples_loaded(self) -> int:
        """Including those read ahead."""

    @property
    def samples_delivered(self) -> int: ...
    @property
    def samples_skipped(self) -> int:
        """Those that skip_bad left out."""

    @property
    def seconds_waited(self) -> float:
        """How long the consumer waited."""

    @property
    def sources(self) -> list[SourceStats]:
        """The parts of the flow's mixture."""

    def slowest(self) -> StageStats:
        """The stage to blame for the waiting."""

class Cursor:
    """One loop over one epoch of a flow."""

    def __iter__(self) -> Cursor: ...
    def __next__(self) -> dict[str, Any]: ...
    def peek(self) -> dict[str, Any] | None:
        """
        The next item if it is ready, and otherwise None. It stays the next item.
        """

    def close(self) -> None:
        """Ends the loop and its threads, as dropping it does."""

class Operation:
    """A native stage for `DataFlow.map`."""

class Flow:
    def shuffle(self, buffer: int | None, block: int, lanes: int) -> Flow: ...
    def take(self, arg: int, /) -> Flow: ...
    def skip(self, arg: int, /) -> Flow: ...
    def repeat(self, times: int | None) -> Flow: ...
    def with_size(self, arg: int, /) -> Flow: ...
    def shard(self, arg0: int, arg1: int, /) -> Flow: ...
    def rank_local(self) -> Flow: ...
    def split(self, arg0: float, arg1: int, arg2: str, /) -> tuple[Flow, Flow]: ...
    def k_fold(self, arg0: int, arg1: int, arg2: str, /) -> list[tuple[Flow, Flow]]: ...
    def balance(self, field: str, size: int | None) -> Flow: ...
    def bucket(self, arg0: str, arg1: Sequence[int], /) -> Flow: ...
    def pack_sequences(
        self, arg0: int, arg1: str, arg2: int, arg3: Mapping[str, float], arg4: int, /
    ) -> Flow: ...
    def seed(self, arg: int, /) -> Flow: ...
    def map(self, arg: Sequence[Operation], /) -> Flow: ...
    def select(self, arg: Sequence[str], /) -> Flow: ...
    def rename(self, arg: Mapping[str, str], /) -> Flow: ...
    def with_path(self, arg: str, /) -> Flow: ...
    def cache(self, max_bytes: int | None) -> Flow: ...
    def skip_bad(self, arg0: int, arg1: bool, /) -> Flow: ...
    def batch(
        self,
        size: int,
        drop_last: bool,
        pad: Mapping[str, float],
        ragged: Set[str],
        lengths: bool,
        max_tokens: int | None,
        token_field: str,
    ) -> Flow: ...
    def prefetch(self, threads: int | None, depth: int | None) -> Flow: ...
    def with_classes(self, arg: list[str], /) -> Flow: ...
    def size(self) -> int: ...
    def is_batched(self) -> bool: ...
    def batch_size(self) -> int: ...
    def is_rank_local(self) -> bool: ...
    def describe_size(self) -> str: ...
    def sample_count(self) -> int: ...
    def classes(self) -> list[str]: ...
    def describe(self) -> str: ...
    def stats(self) -> FlowStats: ...
    def loop(self) -> Cursor: ...
    def epoch_loop(self, arg: int, /) -> Cursor: ...
    def state_dict(self) -> str: ...
    def load_state_dict(self, arg: str, /) -> None: ...

def concatenate(arg: Sequence[Flow], /) -> Flow: ...
def zip(arg: Sequence[Flow], /) -> Flow: ...
def mix(
    flows: Sequence[Flow], weights: Sequence[float], size: int | None, by: str, names: Sequence[str]
) -> Flow: ...
def synthetic(
    arg0: int, arg1: Sequence[tuple[str, Sequence[int], str, float, float]], /
) -> Flow: ...
def from_columns(arg0: object, arg1: list[str], /) -> Flow: ...
def deliveries() -> int: ...

class Runner:
    def __init__(self, arg0: object, arg1: int, arg2: int, /) -> None: ...

class Function:
    def __init__(self, arg0: Runner, arg1: int, arg2: str, arg3: bool, /) -> None: ...
    def operation(self, arg: int, /) -> Operation: ...
    def filter(self, arg0: Flow, arg1: int, /) -> Flow: ...
    def flat_map(self, arg0: Flow, arg1: int, /) -> Flow: ...
    def collate(
        self, flow: Flow, size: int, drop_last: bool, max_tokens: int | None, token_field: str
    ) -> Flow: ...
    def from_items(self, arg0: int, arg1: list[str], arg2: bool, arg3: str, /) -> Flow: ...

def checksum(arg0: object, arg1: int, /) -> int: ...
def from_passes(
    passes: object, size: int | None, classes: list[str], gives_batches: bool
) -> Flow: ...

class Server:
    def __init__(self, arg: Sequence[int], /) -> None: ...
    def answer(self, arg: object, /) -> bool: ...
    def fail(self, arg0: str, arg1: str, arg2: bytes, /) -> None: ...

class Resize(Operation):
    """
    Resizes images.

    Args:
        size: The length of the shorter side, or (height, width), or None to go by `max_size`.
        interpolation: "bilinear", "bicubic", "nearest", "box", "hamming" or "lanczos"; or
            torchvision's or Pillow's constant for one.
        max_size: A limit for the longer side.
        antialias: False shrinks with "bilinear" and "bicubic" as torchvision then does a tensor.

    Example:
        >>> resized = flow.map(image.Resize(256))
    """

    def __init__(
        self,
        size: float | Sequence[float] | None,
        interpolation: object = "bilinear",
        max_size: int | None = None,
        antialias: bool | None = True,
    ) -> None: ...

class RandomResize(Operation):
    """
    Scales the shorter side to a random length, as for multi-scale training.

    Args:
        min_size, max_size: That length goes from the first up to, but without, the second.
        interpolation, antialias: As for `Resize`.
        max_side: A limit for the longer side.

    Example:
        >>> augmented = flow.map(image.RandomResize(480, 800, max_side=1333))
    """

    def __init__(
        self,
        min_size: int,
        max_size: int,
        interpolation: object = "bilinear",
        antialias: bool | None = True,
        *,
        max_side: int | None = None,
    ) -> None: ...

class RandomResizedCrop(Operation):
    """
    Crops a region of random area and aspect ratio, and resizes it.

    Args:
        size: The result's side, or (height, width).
        scale: The least and greatest share of the image's area.
        ratio: The least and greatest width over height.
        interpolation, antialias: As for `Resize`.

    Example:
        >>> augmented = flow.map(image.RandomResizedCrop(224, scale=(0.35, 1)))
    """

    def __init__(
        self,
        size: float | Sequence[float],
        scale: Sequence[float] = (0.08, 1.0),
        ratio: Sequence[float] = (0.75, 1.3333333333333333),
        interpolation: object = "bilinear",
        antialias: bool | None = True,
    ) -> None: ...

class RandomRescale(Operation):
    """
    Scales the width and the height by random factors, which may change the aspect ratio.

    Args:
        width, height: The range of each factor. Without `height` the aspect ratio stays.
        pixels: The ranges are lengths in pixels instead.
        max_distortion: The greatest share by which width over height may change.
        min_size: The least side, or (height, width), of the result.
        interpolation, antialias: As for `Resize`.

    Example:
        >>> augmented = flow.map(image.RandomRescale((0.7, 1.5), (0.7, 1.5), max_distortion=0.15))
    """

    def __init__(
        self,
        width: Sequence[float],
        height: Sequence[float] | None = None,
        *,
        pixels: bool = False,
        max_distortion: float | None = None,
        min_size: float | Sequence[float] = 1,
        interpolation: object = "bilinear",
        antialias: bool | None = True,
    ) -> None: ...

class RandomCropRandomShape(Operation):
    """
    Crops a region of random height and width, and does not resize it.

    Args:
        min_size, max_size: The least and greatest side, or (height, width), both included. The
            image's own size is always a limit, and one below `min_size` is an error.

    Example:
        >>> augmented = flow.map(image.RandomCropRandomShape(16), image.Resize((32, 32)))
    """

    def __init__(
        self, min_size: float | Sequence[float], max_size: float | Sequence[float] | None = None
    ) -> None: ...

class CenterCrop(Operation):
    """
    Crops the middle. An image that is too small is padded with zeros.

    Args:
        size: The result's side, or (height, width).

    Example:
        >>> cropped = flow.map(image.Resize(256), image.CenterCrop(224))
    """

    def __init__(self, size: float | Sequence[float]) -> None: ...

class RandomCrop(Operation):
    """
    Crops a random region.

    Args:
        size: The result's side, or (height, width).
        padding: Pixels to add first, as for `Pad`.
        pad_if_needed: Pads an image that is still too small, which is otherwise an error.
        fill, padding_mode, mask_fill: As for `Pad`.

    Example:
        >>> augmented = flow.map(image.RandomCrop(32, padding=4))
    """

    def __init__(
        self,
        size: float | Sequence[float],
        padding: int | Sequence[int] | None = 0,
        pad_if_needed: bool = False,
        fill: object | None = 0,
        padding_mode: str = "constant",
        *,
        mask_fill: float = 0,
    ) -> None: ...

class Pad(Operation):
    """
    Adds a border.

    Args:
        padding: Its width on all sides, (left and right, top and bottom), or (left, top, right,
            bottom). A negative one crops.
        fill: Its level, or one for each channel, or torchvision's dict of those by type.
        padding_mode: "constant" for `fill`, or "edge", "reflect" or "symmetric".
        mask_fill: Its value in masks.

    Example:
        >>> padded = flow.map(image.Pad(4, mask_fill=255))
    """

    def __init__(
        self,
        padding: int | Sequence[int],
        fill: object | None = 0,
        padding_mode: str = "constant",
        *,
        mask_fill: float = 0,
    ) -> None: ...

class Paste(Operation):
    """
    Puts the image on a canvas, as for letterboxing. It must fit.

    Args:
        size: The canvas's side, or (height, width).
        placement: "center", "corner" for the top left, or "random".
        fill, mask_fill: As for `Pad`.

    Example:
        >>> boxed = flow.map(image.Resize(480, max_size=640), image.Paste(640, fill=114))
    """

    def __init__(
        self,
        size: float | Sequence[float],
        *,
        placement: str = "center",
        fill: object | None = 0,
        mask_fill: float = 0,
    ) -> None: ...

class RandomFlip(Operation):
    """
    Flips images horizontally, at random.

    Args:
        p: The probability.
        vertical: Swaps top and bottom instead.

    Example:
        >>> augmented = flow.map(image.RandomFlip())
    """

    def __init__(self, p: float = 0.5, *, vertical: bool = False) -> None: ...

class RandomTranspose(Operation):
    """
    Swaps rows and columns, at random.

    Args:
        p: The probability.

    Example:
        >>> augmented = flow.map(image.RandomTranspose())
    """

    def __init__(self, p: float = 0.5) -> None: ...

class RandomRotation(Operation):
    """
    Rotates counter-clockwise, by a random angle.

    Args:
        degrees: A range, or how far it reaches from 0.
        step: Rounds the angle to a multiple of this, unless it is 0.
        bounds: "keep" the size, "expand" to hold the whole image, or "crop" to the largest
            rectangle without a border.
        expand: The same as bounds="expand".
        interpolation: "nearest", "bilinear" or "bicubic".
        center: The x and y of the point to turn about. By default the middle.
        center_range: Draws that point instead, from this range of shares of the width and height.
        fill, mask_fill, padding_mode: As for `Pad`.

    Example:
        >>> augmented = flow.map(image.RandomRotation(15, bounds="crop"))
    """

    def __init__(
        self,
        degrees: float | Sequence[float],
        interpolation: object = "nearest",
        expand: bool = False,
        center: Sequence[float] | None = None,
        fill: object | None = 0,
        *,
        step: float = 0,
        bounds: str = "keep",
        mask_fill: float = 0,
        center_range: Sequence[float] | None = None,
        padding_mode: str = "constant",
    ) -> None: ...

class RandomAffine(Operation):
    """
    Rotates clockwise, scales and shears about the centre, and shifts.

    Args:
        degrees, shear, shear_y: Angles, each a range or how far it reaches from 0. A `shear` of
            four numbers is the ranges along x and y.
        translate: The greatest shift, by whole pixels, as shares of the width and the height.
        scale: The least and greatest factor.
        interpolation: "nearest", "bilinear" or "bicubic".
        center: The x and y of the point to turn about. By default the middle.
        fill, mask_fill, padding_mode: As for `Pad`.

    Example:
        >>> augmented = flow.map(image.RandomAffine(10, translate=(0.1, 0.1), scale=(0.9, 1.1)))
    """

    def __init__(
        self,
        degrees: float | Sequence[float] = 0,
        translate: Sequence[float] | None = (0.0, 0.0),
        scale: Sequence[float] | None = (1.0, 1.0),
        shear: float | Sequence[float] | None = 0,
        interpolation: object = "nearest",
        fill: object | None = 0,
        center: Sequence[float] | None = None,
        *,
        shear_y: float | Sequence[float] = 0,
        mask_fill: float = 0,
        padding_mode: str = "constant",
    ) -> None: ...

class ColorJitter(Operation):
    """
    Changes brightness, contrast, saturation and hue, in random order.

    Args:
        brightness, contrast, saturation: A range of factors, or how far it reaches from 1.
        hue: A range of shares of the colour circle, or how far it reaches from 0, up to 0.5.

    Example:
        >>> augmented = flow.map(image.ColorJitter(0.4, 0.4, 0.4, 0.1))
    """

    def __init__(
        self,
        brightness: float | Sequence[float] | None = 0,
        contrast: float | Sequence[float] | None = 0,
        saturation: float | Sequence[float] | None = 0,
        hue: float | Sequence[float] | None = 0,
    ) -> None: ...

class RandomGamma(Operation):
    """
    Raises levels, on the 0..1 scale, to a random power.

    Args:
        gamma: A range of powers, or how far it reaches from 1.

    Example:
        >>> augmented = flow.map(image.RandomGamma(0.3))
    """

    def __init__(self, gamma: float | Sequence[float]) -> None: ...

class Lighting(Operation):
    """
    Adds AlexNet's PCA lighting noise.

    Args:
        std: The standard deviation of the factor of each principal component of colour.
        eigenvalues, eigenvectors: The components, a vector in each column. By default ImageNet's.

    Example:
        >>> augmented = flow.map(image.Lighting(0.1))
    """

    def __init__(
        self,
        std: float = 0.1,
        *,
        eigenvalues: Sequence[float] | None = None,
        eigenvectors: Sequence[Sequence[float]] | None = None,
    ) -> None: ...

class RandomBrightness(Operation):
    """
    Adds one random amount to all levels, where `ColorJitter` multiplies them.

    Args:
        delta: A range on the 0..1 scale, or how far it reaches from 0.

    Example:
        >>> augmented = flow.map(image.RandomBrightness(63 / 255))
    """

    def __init__(self, delta: float | Sequence[float]) -> None: ...

class RandomChannelContrast(Operation):
    """
    Changes contrast about each channel's own mean, where `ColorJitter` takes the mean grey.

    Args:
        factor: A range of factors, or how far it reaches from 1.

    Example:
        >>> augmented = flow.map(image.RandomChannelContrast((0.2, 1.8)))
    """

    def __init__(self, factor: float | Sequence[float]) -> None: ...

class ColorSpace(Operation):
    """
    Converts 8-bit images to another colour space, with the scales of OpenCV's cvtColor.

    Other operations on colour take the result for RGB, so it usually comes just before `ToTensor`.

    Args:
        to, source: "rgb", "bgr", "hsv", "hls", "ycrcb", "yuv", "xyz" or "lab".

    Example:
        >>> for_caffe = flow.map(image.ColorSpace("bgr"), image.ToTensor())
    """

    def __init__(self, to: str, *, source: str = "rgb") -> None: ...

class Clip(Operation):
    """
    Limits the values of images of any type. It comes before ToTensor.

    Args:
        min, max: The limits, in the image's own numbers.

    Example:
        >>> limited = flow.map(image.Clip(16, 235))
    """

    def __init__(self, min: float = 0, max: float = 255) -> None: ...

class Cast(Operation):
    """
    Changes the type of images, and does not scale their values.

    `ToTensor` does not divide a float32 image by 255, and operations on colour take only uint8.

    Args:
        dtype: "float32"; or "uint8" or "uint16", which clip values and cut their fractions off.

    Example:
        >>> levels = flow.map(image.Cast("float32"), image.ToTensor())
    """

    def __init__(self, dtype: object) -> None: ...

class Grayscale(Operation):
    """
    Converts images to grayscale.

    Args:
        channels: 1, or 3 equal ones.
        num_output_channels: torchvision's name for that.

    Example:
        >>> grey = flow.map(image.Grayscale(3))
    """

    def __init__(self, channels: int = 1, *, num_output_channels: int | None = None) -> None: ...

class GaussianBlur(Operation):
    """
    Blurs with a Gaussian kernel.

    Args:
        kernel_size: Its side, or (width, height), which are odd.
        sigma: Its standard deviation, or a range to draw that from.

    Example:
        >>> augmented = flow.map(image.GaussianBlur(23, (0.1, 2.0)))
    """

    def __init__(
        self, kernel_size: int | Sequence[int], sigma: float | Sequence[float] = (0.1, 2.0)
    ) -> None: ...

class GaussianNoise(Operation):
    """
    Adds normal noise to every level.

    Args:
        sigma, mean: Its standard deviation and mean, on the 0..1 scale.
        clip: False lets levels wrap around, as torchvision then does.

    Example:
        >>> noisy = flow.map(image.GaussianNoise(0.05))
    """

    def __init__(self, sigma: float = 0.1, *, mean: float = 0, clip: bool = True) -> None: ...

class SaltAndPepper(Operation):
    """
    Turns random pixels white and black.

    Args:
        salt, pepper: The shares of the pixels that turn white, and black.

    Example:
        >>> noisy = flow.map(image.SaltAndPepper(0.01, 0.01))
    """

    def __init__(self, salt: float = 0.05, pepper: float = 0.05) -> None: ...

class JpegNoise(Operation):
    """
    Adds JPEG compression artifacts, by saving and loading again.

    Args:
        quality: One quality, or the least and greatest, both included.

    Example:
        >>> noisy = flow.map(image.JpegNoise((30, 90)))
    """

    def __init__(self, quality: int | Sequence[int] = (40, 100)) -> None: ...

class RandomErasing(Operation):
    """
    Blanks out a random rectangle, as Cutout does. It comes before ToTensor.

    Args:
        p: The probability.
        scale, ratio: The ranges of its share of the area, and of its height over its width.
        fill, noise: It gets the level or levels `fill`, or with `noise` random levels.
        value: torchvision's name for `fill`, or "random" for `noise`.
        inplace: Taken as torchvision does, and without effect.

    Example:
        >>> augmented = flow.map(image.RandomErasing(0.25, noise=True))
    """

    def __init__(
        self,
        p: float = 0.5,
        scale: Sequence[float] = (0.02, 0.33),
        ratio: Sequence[float] = (0.3, 3.3),
        value: object | None = None,
        inplace: bool = False,
        *,
        fill: object | None = 0,
        noise: bool = False,
    ) -> None: ...

class RandomCutout(Operation):
    """
    Blanks out a rectangle whose size is in pixels, at a random place within the image.

    Args:
        size: Its side, or (height, width). The image's own size is always a limit.
        max_size: Draws each side from `size` to this, both included.
        fill: Its level, or one for each channel.

    Example:
        >>> augmented = flow.map(image.RandomCutout(16))
    """

    def __init__(
        self,
        size: float | Sequence[float],
        max_size: float | Sequence[float] | None = None,
        *,
        fill: object | None = 0,
    ) -> None: ...

class RandAugment(Operation):
    """
    Applies several random augmentations of one magnitude.

    Args:
        num_ops: How many.
        magnitude, num_magnitude_bins: Their strength, on a scale of so many steps.
        interpolation: "nearest", "bilinear" or "bicubic".
        fill, mask_fill: As for `Pad`.
        operations: Those to choose from, by torchvision's names. By default all.

    Example:
        >>> augmented = flow.map(image.RandAugment(2, 9))
    """

    def __init__(
        self,
        num_ops: int = 2,
        magnitude: int = 9,
        num_magnitude_bins: int = 31,
        interpolation: object = "nearest",
        fill: object | None = 0,
        *,
        mask_fill: float = 0,
        operations: Sequence[str] | None = None,
    ) -> None: ...

class TrivialAugment(Operation):
    """
    Applies one random augmentation of a random magnitude, in the wide ranges.

    Args:
        num_magnitude_bins, interpolation, fill, mask_fill, operations: As for `RandAugment`.

    Example:
        >>> augmented = flow.map(image.TrivialAugment())
    """

    def __init__(
        self,
        num_magnitude_bins: int = 31,
        interpolation: object = "nearest",
        fill: object | None = 0,
        *,
        mask_fill: float = 0,
        operations: Sequence[str] | None = None,
    ) -> None: ...

def names_mask(arg: str, /) -> bool: ...
def names_labels(arg: str, /) -> bool: ...
def names_geometry(arg: str, /) -> bool: ...
def fields_of_boxes(arg0: object, arg1: str, /) -> list[str]: ...

class Decode(Operation):
    """
    Changes how images are decoded. It comes before the other operations.

    Args:
        color: "rgb", "grey", or "keep" for the file's own: grey, RGB or all of its bands.
        orient: Turns images upright by the orientation in their metadata.
        dtype: "uint8" or "uint16" to convert levels. By default an image keeps its file's type.
        dct_scaling: Decodes a JPEG smaller if it is about to be shrunk: faster, and not exact.

    Example:
        >>> grey = flow.map(image.Decode(color="grey"), image.ToTensor())
    """

    def __init__(
        self,
        *,
        color: str = "rgb",
        orient: bool = True,
        dtype: object | None = None,
        dct_scaling: bool = False,
    ) -> None: ...

class ToTensor(Operation):
    """
    Converts images to channels x height x width, and normalizes them.

    Args:
        mean, std: One number, or one for each channel. A value is (level / 255 - mean) / std.
            uint16 is divided by 65535, and other types by nothing.
        dtype: "float32", or "uint8" for the levels themselves.
        channels_last: Lays the memory out as torch.channels_last does.

    Example:
        >>> normalized = flow.map(image.ToTensor(image.imagenet_mean, image.imagenet_std))
    """

    def __init__(
        self,
        mean: float | Sequence[float] | None = None,
        std: float | Sequence[float] | None = None,
        *,
        dtype: object = "float32",
        channels_last: bool = False,
    ) -> None: ...

class Standardize(Operation):
    """
    After ToTensor, gives each image a mean of 0 and a deviation of 1.

    Args:
        per_channel: Does so for each channel.
        min_max: Scales the least and greatest value to 0 and 1 instead.

    Example:
        >>> standardized = flow.map(image.ToTensor(), image.Standardize())
    """

    def __init__(self, *, per_channel: bool = False, min_max: bool = False) -> None: ...

class MixUp(Operation):
    """
    After ToTensor and batch, blends each image with the one before it.

    Args:
        num_classes: The field "label" becomes float32, with a share for each of so many classes.
        alpha: The share is drawn from Beta(alpha, alpha).

    Example:
        >>> mixed = train.map(image.MixUp(10, alpha=0.2))
    """

    def __init__(self, num_classes: int, *, alpha: float = 1.0) -> None: ...

class CutMix(Operation):
    """
    After ToTensor and batch, pastes a rectangle of each image into the next.

    Args:
        num_classes, alpha: As for `MixUp`.

    Example:
        >>> mixed = train.map(image.CutMix(10))
    """

    def __init__(self, num_classes: int, *, alpha: float = 1.0) -> None: ...

def random_apply(arg0: Sequence[Sequence[Operation]], arg1: float, /) -> Operation: ...
def one_of(arg0: Sequence[Sequence[Operation]], arg1: Sequence[float], /) -> Operation: ...
def random_order(arg: Sequence[Sequence[Operation]], /) -> Operation: ...
def only(arg0: Sequence[Sequence[Operation]], arg1: Sequence[str], /) -> Operation: ...
def map_image(arg0: Sequence[Sequence[Operation]], arg1: bool, arg2: bool, /) -> Operation: ...
def views(arg0: Sequence[Sequence[Operation]], arg1: Sequence[str], /) -> Operation: ...
def preview(arg0: Flow, arg1: int, arg2: int, arg3: int, /) -> tuple[Any, list[str]]: ...

class Encoded:
    """An image file that is decoded when it is needed."""

    def tobytes(self) -> bytes:
        """The file's contents."""

    def decode(self) -> Any:
        """
        The upright pixels, as height x width x 3 or bands; of a mask, its stored numbers.
        """

    @property
    def shape(self) -> tuple[int, ...]:
        """
        The shape that `decode` gives; of an image, from the file's header alone.
        """

def from_bytes(data: bytes) -> Encoded:
    """
    Wraps an image file's contents, to be decoded when they are needed.

    Args:
        data: The file's bytes.

    Returns:
        The value for an image field.

    Example:
        >>> pixels = image.from_bytes(Path("photo.png").read_bytes()).decode()
    """

def from_file(path: str | os.PathLike[str]) -> Encoded:
    """
    Reads an image file, to be decoded when it is needed.

    Args:
        path: The file.

    Returns:
        The value for an image field.

    Example:
        >>> sample = {"image": image.from_file("photo.png")}
    """

def mask_from_bytes(data: bytes) -> Encoded:
    """
    Wraps a segmentation mask's file contents.

    Args:
        data: The file's bytes.

    Returns:
        The value for a mask field, which keeps its palette indices or levels.

    Example:
        >>> mask = image.mask_from_bytes(Path("mask.png").read_bytes()).decode()
    """

def mask_from_file(path: str | os.PathLike[str]) -> Encoded:
    """
    Reads a segmentation mask from an image file.

    Args:
        path: The file.

    Returns:
        The value for a mask field, which keeps its palette indices or levels.

    Example:
        >>> sample = {"mask": image.mask_from_file("mask.png")}
    """

def encode_png(pixels: object) -> bytes:
    """
    Encodes pixels as PNG.

    Args:
        pixels: uint8 or uint16 of height x width x 1, 3 or 4 channels.

    Returns:
        The file's bytes.

    Example:
        >>> contents = image.encode_png(np.zeros((8, 8, 3), np.uint8))
    """

imagenet_mean: tuple[float, ...] = (0.485, 0.456, 0.406)

imagenet_std: tuple[float, ...] = (0.229, 0.224, 0.225)

class Tokenize(Operation):
    def __init__(
        self,
        function: Function,
        identity: list[str],
        batch_size: int,
        field: str,
        eos: int | None,
        vocabulary_size: int | None,
        allow_empty: bool,
    ) -> None: ...
    @property
    def fingerprint(self) -> str:
        """
        That of the tokenizer, as `pack_info` has it in `tokenizer_fingerprint`.
        """

def probe_sentence() -> str: ...
def fingerprint_of_ids(ids: Sequence[int]) -> str: ...
def available_cores() -> int: ...

class FieldInfo:
    """One field of a pack."""

    @property
    def name(self) -> str: ...
    @property
    def kind(self) -> str: ...
    @property
    def encodings(self) -> list[str]: ...
    @property
    def type(self) -> str:
        """'uint8[28, 28]' if all values agree, or else empty."""

class ShardInfo:
    """One file of a pack."""

    @property
    def file(self) -> str: ...
    @property
    def records(self) -> int: ...
    @property
    def bytes(self) -> int: ...
    @property
    def checksum(self) -> str: ...

class PackInfo:
    """What a pack's manifest says."""

    @property
    def fields(self) -> list[FieldInfo]: ...
    @property
    def classes(self) -> list[str]: ...
    @property
    def shards(self) -> list[ShardInfo]: ...
    @property
    def tokenizer(self) -> str:
        """The name of the tokenizer that made its tokens, or empty."""

    @property
    def tokenizer_fingerprint(self) -> str: ...
    @property
    def records(self) -> int: ...
    @property
    def bytes(self) -> int: ...
    @property
    def checksum(self) -> str: ...

class PackResult:
    """What a call of `pack` did."""

    def __init__(self, arg0: bool, arg1: int, arg2: int, arg3: Sequence[str], /) -> None: ...
    @property
    def written(self) -> bool:
        """False if the pack held these samples already."""

    @property
    def records(self) -> int:
        """How many the pack has now."""

    @property
    def source_records(self) -> int:
        """How many are from this source."""

    @property
    def skipped(self) -> list[str]:
        """The place and cause of each sample that was left out."""

def pack(
    flow: Flow,
    path: str | os.PathLike[str],
    if_exists: str,
    skip_bad: bool,
    compress: Sequence[str],
    shard_bytes: int,
    progress: bool,
    keep_files: bool,
    raw: bool,
    max_side: int | None,
    quality: int,
    layout: str,
) -> PackResult: ...
def join_packs(
    arg0: Sequence[str | os.PathLike[str]], arg1: str | os.PathLike[str], arg2: str, /
) -> PackResult: ...
def pack_info(path: str | os.PathLike[str]) -> PackInfo:
    """
    Describes a pack, from its manifest alone.

    Args:
        path: The pack.

    Returns:
        Its fields, classes, shards and size.

    Example:
        >>> count = stoker.pack_info("train.stk").records
    """

def verify(path: str | os.PathLike[str], *, progress: bool = False) -> list[str]:
    """
    Checks every byte of a pack for corruption.

    Args:
        path: The pack.
        progress: Shows progress on standard error.

    Returns:
        A line for each damage, and none if all is well.

    Example:
        >>> assert not stoker.verify("train.stk")
    """

def open(
    path: str | os.PathLike[str] | Sequence[str | os.PathLike[str]],
    format: str,
    options: object,
    cache_folder: str | os.PathLike[str],
    cache_bytes: int | None,
) -> Flow: ...

class File:
    """For readers in Python. It goes on reading the same version."""

    def __init__(self, path: str | os.PathLike[str]) -> None: ...
    @property
    def size(self) -> int: ...
    def read(self, offset: int, size: int) -> bytes: ...

def find_column(arg0: Sequence[str], arg1: str | int, /) -> int: ...
def surveyed_start(file: str | os.PathLike[str], size: int) -> bytes: ...
def surveyed_names(folder: str | os.PathLike[str]) -> list[str]: ...
def check_label_columns(columns: Sequence[tuple[str, bool]], delimiter: str) -> None: ...
def code_labels(
    arg0: Sequence[str], arg1: Sequence[int], arg2: Sequence[str], arg3: str, arg4: str, /
) -> tuple[list[str], list[list[int]]]: ...
def may_name_splits(arg: str | os.PathLike[str], /) -> bool: ...
def are_splits(arg0: str, arg1: Sequence[str], /) -> bool: ...
def open_images(arg: Sequence[str | os.PathLike[str]], /) -> Flow: ...
def choose_shards(
    place: str | os.PathLike[str], names: Sequence[str | os.PathLike[str]], split: str
) -> list[str]:
    """
    The names of one split. Raises if a split has to be chosen, or a shard is missing.
    """

def splits_of_names(names: Sequence[str | os.PathLike[str]]) -> list[str]:
    """The split of each name, or an empty list if the names tell of none."""

def split_words(arg: str | os.PathLike[str], /) -> list[str]: ...
def find_split(arg0: Sequence[str], arg1: str, /) -> str | None: ...
def choose_split(arg0: str | os.PathLike[str], arg1: Sequence[str], arg2: str, /) -> str: ...
def register_format(
    arg0: str, arg1: str, arg2: Sequence[str], arg3: object, arg4: object, arg5: bool, arg6: str, /
) -> None: ...
def format_names() -> list[str]:
    """
    Lists what `format=` can name.

    Returns:
        The names, of those that were registered last first.

    Example:
        >>> assert "coco" in stoker.format_names()
    """

class UnpackResult:
    """What a call of `unpack` wrote."""

    @property
    def samples(self) -> int: ...
    @property
    def files(self) -> int:
        """Those that hold values, without the index."""

    @property
    def bytes(self) -> int: ...

def unpack(arg0: Flow, arg1: str | os.PathLike[str], arg2: bool, /) -> UnpackResult: ...

class Histogram:
    """
    How an array's numbers are spread. Only `non_finite` counts the others.
    """

    @staticmethod
    def of(values: object) -> Histogram:
        """Counts `values`: an array, a tensor or a list of numbers."""

    @property
    def edges(self) -> list[float]:
        """One more than there are bins, as in NumPy."""

    @property
    def counts(self) -> list[int]: ...
    @property
    def count(self) -> int: ...
    @property
    def zeros(self) -> int: ...
    @property
    def non_finite(self) -> int: ...
    @property
    def min(self) -> float: ...
    @property
    def max(self) -> float: ...
    @property
    def mean(self) -> float: ...
    @property
    def std(self) -> float: ...

class Confusion:
    """
    A confusion matrix, for `Run.log_confusion`.

    Args:
        classes: Their names.
        counts: A row for each true class, and a column for each predicted one.

    Example:
        >>> matrix = stoker.Confusion(["cat", "dog"], np.array([[9, 1], [2, 8]]))
    """

    def __init__(self, classes: list[str], counts: object) -> None: ...
    @property
    def classes(self) -> list[str]: ...
    @property
    def counts(self) -> object:
        """A row for each true class, and a column for each predicted one."""

class Band:
    """
    A point that `Run.log_band` has logged.

    Args:
        mean, spread: The band reaches from `mean - spread` to `mean + spread`.

    Example:
        >>> band = stoker.Band(0.5, 0.1)
    """

    def __init__(self, mean: float, spread: float) -> None: ...
    @property
    def mean(self) -> float: ...
    @property
    def spread(self) -> float: ...

class Plot:
    """
    A whole curve that `Run.log_plot` has logged.

    Args:
        x, y: Its points, as arrays, tensors or lists.
        spread: For each point, how far a band reaches on either side of y.

    Example:
        >>> plot = stoker.Plot([0, 0.5, 1], [1, 0.9, 0.2])
    """

    def __init__(self, x: object, y: object, spread: object | None = None) -> None: ...
    @property
    def x(self) -> list[float]: ...
    @property
    def y(self) -> list[float]: ...
    @property
    def spread(self) -> list[float]:
        """Empty if there is no band."""

class VideoClip:
    """
    What `Run.log_video` has logged.

    Args:
        frames: uint8, time x height x width x 1 or 3 channels.
        fps: Frames per second.

    Example:
        >>> video = stoker.VideoClip(np.zeros((20, 32, 32, 3), np.uint8), fps=10)
    """

    def __init__(self, frames: object, fps: float = 10.0) -> None: ...
    @property
    def frames(self) -> object: ...
    @property
    def fps(self) -> float: ...

class AudioClip:
    """
    What `Run.log_audio` has logged.

    Args:
        samples: float32 with full scale at 1, time x 1 or 2 channels.
        sample_rate: In Hz.

    Example:
        >>> audio = stoker.AudioClip(np.zeros((8000, 1), np.float32), 8000)
    """

    def __init__(self, samples: object, sample_rate: int) -> None: ...
    @property
    def samples(self) -> object: ...
    @property
    def sample_rate(self) -> int: ...

class LogRecord:
    """
    Values that were logged together.

    Args:
        step, epoch, seconds: How far the run was.
        values, histograms, images, texts, confusions, videos, audio: What was logged, by name.
        bands, plots: The same, by name and then by trace.

    Example:
        >>> record = stoker.LogRecord(step=10, values={"loss": 0.5})
    """

    def __init__(
        self,
        step: int = 0,
        epoch: int = 0,
        seconds: float = 0.0,
        values: dict[str, float] = {},
        histograms: dict[str, Histogram] = {},
        images: dict[str, Any] = {},
        texts: dict[str, str] = {},
        confusions: dict[str, Confusion] = {},
        bands: dict[str, dict[str, Band]] = {},
        plots: dict[str, dict[str, Plot]] = {},
        videos: dict[str, VideoClip] = {},
        audio: dict[str, AudioClip] = {},
    ) -> None: ...
    @property
    def step(self) -> int:
        """How many steps had been taken."""

    @property
    def epoch(self) -> int:
        """The epoch of the last of them, from 0."""

    @property
    def seconds(self) -> float:
        """Training time so far."""

    @property
    def values(self) -> dict[str, float]: ...
    @property
    def histograms(self) -> dict[str, Histogram]: ...
    @property
    def images(self) -> dict[str, Any]:
        """uint8 arrays, height x width x channels."""

    @property
    def texts(self) -> dict[str, str]: ...
    @property
    def confusions(self) -> dict[str, Confusion]: ...
    @property
    def bands(self) -> dict[str, dict[str, Band]]: ...
    @property
    def plots(self) -> dict[str, dict[str, Plot]]: ...
    @property
    def videos(self) -> dict[str, VideoClip]: ...
    @property
    def audio(self) -> dict[str, AudioClip]: ...

class History:
    """
    The scalars that a run has logged, as `Trainer.fit` returns them.

    Args:
        records: The LogRecords, in order.

    Example:
        >>> losses = stoker.Trainer(learner, train, quiet=True).fit(epochs=2).values("loss")
    """

    def __init__(self, records: Sequence[LogRecord]) -> None: ...
    @property
    def records(self) -> list[LogRecord]:
        """A new list of them all, which takes far more memory than the History."""

    def values(self, name: str) -> list[float]:
        """Every value logged under `name`."""

    def last(self, name: str) -> float | None:
        """The newest value of `name`, or None."""

class Sink:
    """Refers weakly to a stoker.Sink, which its owner must keep."""

    @staticmethod
    def of(arg: object, /) -> Sink: ...

class Hub:
    def __init__(self, arg0: str | os.PathLike[str], arg1: Sequence[Sink], /) -> None: ...
    def rewind(self, arg0: int, arg1: int, /) -> None: ...
    def write(self, arg: LogRecord, /) -> None: ...
    def commit(self) -> int: ...
    def show_state(self, arg0: str, arg1: int, arg2: int, /) -> None: ...
    def write_page(self) -> None: ...
    def history(self) -> History: ...
    def show_inputs(self, arg: Flow, /) -> None: ...
    def show_network(self, arg0: int, arg1: list[Any], /) -> None: ...
    def show_facts(self, arg: dict[str, str], /) -> None: ...

def report(
    run_dirs: Sequence[str | os.PathLike[str]], output: str | os.PathLike[str]
) -> pathlib.Path: ...
def report_page(arg: Sequence[str | os.PathLike[str]], /) -> str: ...

class ReportServer:
    def __init__(self, arg0: Sequence[str | os.PathLike[str]], arg1: int, /) -> None: ...
    def url(self) -> str: ...

def predict(model: object, flow: Flow, keep: list[str]) -> object: ...
def predict_batches(arg0: object, arg1: Flow, arg2: list[str], /) -> object: ...

class Answer:
    @property
    def ticket(self) -> int: ...
    def result(self) -> object: ...

class PredictorStats:
    """What a Predictor has done so far."""

    @property
    def requests(self) -> int:
        """Those that have reached the queue."""

    @property
    def waiting(self) -> int:
        """Those that are still in it."""

    @property
    def batches(self) -> int:
        """How often the model was called."""

class Batcher:
    def __init__(
        self,
        arg0: object,
        arg1: object,
        arg2: int,
        arg3: float,
        arg4: int,
        arg5: Sequence[Operation],
        /,
    ) -> None: ...
    def submit(self, arg0: object, arg1: int, /) -> None: ...
    def close(self) -> None: ...
    def stats(self) -> PredictorStats: ...

class Service:
    def __init__(
        self, flow: Flow, function_count: int, max_readers: int, lease_seconds: float
    ) -> None: ...
    def answer(self, arg: bytes, /) -> list[Any]: ...
    def reader_count(self) -> int: ...
    def close(self) -> None: ...

def describe_served(arg0: Flow, arg1: int, /) -> list[Any]: ...
def connect(
    links: list[Any], descriptions: list[Any], expected: object | None, timeout: float
) -> tuple[Flow, int]: ...

class Chunk:
    def __arrow_c_array__(self, requested_schema: object | None = None) -> object: ...

class Frame:
    def __init__(
        self,
        arg0: object,
        arg1: object,
        arg2: str,
        arg3: bool,
        arg4: bool,
        arg5: Sequence[str],
        arg6: Sequence[str],
        /,
    ) -> None: ...
    @staticmethod
    def of(arg: object, /) -> Frame: ...
    def __arrow_c_schema__(self) -> object: ...
    def columns(self) -> list[tuple[str, tuple[str, list[int]] | None, str]]: ...
    def next(self) -> Chunk | None: ...
    def collect(self) -> object: ...
    def map(
        self, job: object, function: object, keep: Sequence[str] | None, by_row: bool, trim: bool
    ) -> Frame: ...
    def predict(
        self,
        job: object,
        model: object,
        keep: Sequence[str] | None,
        operations: Sequence[Operation],
        kinds: Mapping[str, str],
        error_column: str,
        threads: int | None,
    ) -> Frame: ...
    def aggregate(self, arg0: object, arg1: object, arg2: Sequence[str], /) -> Frame: ...
    def reduce(self, arg0: object, arg1: object, arg2: bool, arg3: bool, /) -> object: ...
    def flow(
        self,
        arg0: object,
        arg1: Mapping[str, str],
        arg2: Sequence[str],
        arg3: Sequence[str],
        arg4: bool,
        /,
    ) -> Flow: ...
    def append_shape(self, arg0: str, arg1: Sequence[int], /) -> Frame: ...
    def see_shapes(self) -> dict[str, list[int]]: ...

def merge_shapes(arg: Sequence[Mapping[str, Sequence[int]]], /) -> dict[str, list[int]]: ...
def check_column(arg0: Sequence[str], arg1: str, /) -> None: ...

class Progress:
    """How far a run was when this was taken."""

    @property
    def step(self) -> int:
        """The updates of the weights so far."""

    @property
    def epoch(self) -> int:
        """The epoch under way, from 0."""

    @property
    def step_in_epoch(self) -> int: ...
    @property
    def steps_per_epoch(self) -> int:
        """0 for a stream of unknown size."""

    @property
    def epoch_done(self) -> bool:
        """Whether the epoch's last step was taken."""

    @property
    def seconds(self) -> float:
        """Training time so far."""

    @property
    def epochs(self) -> int:
        """The limit that `fit` was given, or 0."""

    @property
    def steps(self) -> int:
        """The limit that `fit` was given, or 0."""

    @property
    def minutes(self) -> float:
        """The limit that `fit` was given, or 0."""

    @property
    def finished_early(self) -> bool: ...
    @property
    def has_length(self) -> bool:
        """Whether `total_steps` is known."""

    @property
    def total_steps(self) -> int: ...
    @property
    def steps_done(self) -> int:
        """
        How many of `total_steps` are done, which is what a schedule should follow.
        """

    @property
    def epochs_done(self) -> float:
        """Such as 2.5."""

    @property
    def finished(self) -> bool: ...

class Intervals:
    def __init__(
        self, every_steps: int, every_epochs: int | None, every_minutes: float
    ) -> None: ...

class Trigger:
    def __init__(self, arg: Intervals, /) -> None: ...
    def before_run(self, arg: Progress, /) -> None: ...
    def after_step(self, arg: Progress, /) -> bool: ...
    def after_epoch(self, arg: Progress, /) -> bool: ...

class StepOutput:
    def fetch(self) -> object: ...

class RunHandle:
    def __init__(self) -> None: ...
    def log(self, arg0: str, arg1: float, /) -> None: ...
    def log_histogram(self, arg0: str, arg1: object, /) -> None: ...
    def log_image(self, arg0: str, arg1: object, /) -> None: ...
    def log_text(self, arg0: str, arg1: str, /) -> None: ...
    def log_confusion(self, arg0: str, arg1: Confusion, /) -> None: ...
    def log_band(self, arg0: str, arg1: float, arg2: float, arg3: str, /) -> None: ...
    def log_plot(self, arg0: str, arg1: Plot, arg2: str, /) -> None: ...
    def log_video(self, arg0: str, arg1: object, arg2: float, /) -> None: ...
    def log_audio(self, arg0: str, arg1: object, arg2: int, /) -> None: ...
    def progress(self) -> Progress: ...
    def group_size(self) -> int: ...
    def history(self) -> History: ...
    def logged(self) -> dict[str, float]: ...
    def has_measured(self) -> bool: ...
    def batch(self) -> object: ...
    def outputs(self) -> dict[str, StepOutput]: ...
    def announce(self, arg: str, /) -> None: ...
    def show_network(self, arg: object, /) -> None: ...
    def values(self) -> dict[str, float]: ...
    def set_value(self, arg0: str, arg1: float, /) -> None: ...
    def request_checkpoint(self) -> None: ...
    def request_stop(self) -> None: ...
    def request_finish(self) -> None: ...

class Callback:
    pass

class PythonCallback(Callback):
    def __init__(self, arg0: object, arg1: RunHandle, arg2: Sequence[str], /) -> None: ...

class Mode(enum.Enum):
    min = 0

    max = 1

class KeepBest(Callback):
    def __init__(self, metric: str, mode: Mode | None) -> None: ...

class EarlyStop(Callback):
    def __init__(
        self, metric: str, mode: Mode | None, patience: int, min_change: float
    ) -> None: ...

class Ema(Callback):
    def __init__(self, arg0: float, arg1: int, arg2: bool, /) -> None: ...

class Checkpoint(Callback):
    def __init__(
        self, steps: int, epochs: int, minutes: float, keep: int, compact: bool | None
    ) -> None: ...

class Inspect(Callback):
    def __init__(self, arg: Intervals, /) -> None: ...

class Curve:
    @overload
    def __init__(self, arg: float, /) -> None: ...
    @overload
    def __init__(self, arg: Callable[..., Any], /) -> None: ...
    def value(self, arg: Progress, /) -> float: ...
    @property
    def description(self) -> str: ...

def piecewise(arg0: Mapping[float, float], arg1: str, /) -> Curve: ...
def linear(arg0: Mapping[float, float], arg1: str, /) -> Curve: ...
def warmup(arg0: Curve, arg1: float, arg2: str, /) -> Curve: ...
def cosine(arg0: float, arg1: float, arg2: int, arg3: float, /) -> Curve: ...
def one_cycle(arg0: float, arg1: float, arg2: float, arg3: float, /) -> Curve: ...

class Plateau:
    def __init__(
        self,
        metric: str,
        mode: Mode | None,
        factor: float,
        patience: int,
        min_change: float,
        limit: float | None,
    ) -> None: ...

class Schedule(Callback):
    def __init__(self, name: str, curve: Curve, plateau: Plateau | None) -> None: ...

class Variable(Callback):
    def __init__(self, arg0: str, arg1: float, arg2: Callable[..., Any], /) -> None: ...
    def value(self) -> float: ...
    def set(self, arg: float, /) -> None: ...

class LiveText:
    def __init__(
        self, arg0: str, arg1: str, arg2: Callable[..., Any], arg3: Sequence[str], /
    ) -> None: ...

class LiveValues(Callback):
    def __init__(self, arg0: str | os.PathLike[str], arg1: Sequence[LiveText], /) -> None: ...

def start_trace() -> None: ...
def stop_trace() -> tuple[list[str], list[tuple[int, int, int, int, bool]], int]: ...

class StoredArray:
    """A saved array that is read when asked for."""

    def __init__(self, arg: object, /) -> None: ...
    @property
    def shape(self) -> tuple[int, ...]: ...
    def read(self, offsets: Sequence[int], shape: Sequence[int]) -> object: ...
    def __array__(self, dtype: object | None = None, copy: object | None = None) -> object: ...

class ExportResult:
    """What `export_weights` has written."""

    @property
    def files(self) -> list[str]:
        """The names of the files."""

    @property
    def weights(self) -> int:
        """How many arrays they hold."""

    @property
    def bytes(self) -> int:
        """The size of those."""

def export_weights(
    source: str | os.PathLike[str],
    output: str | os.PathLike[str],
    weights: str | None,
    shard_bytes: int,
) -> ExportResult: ...
def open_weights(arg: str | os.PathLike[str], /) -> dict[str, StoredArray]: ...
def save_safetensors(
    arg0: str | os.PathLike[str], arg1: dict[str, Any], arg2: Mapping[str, str], /
) -> None: ...
def load_safetensors(arg: str | os.PathLike[str], /) -> tuple[dict[str, Any], dict[str, str]]: ...
def read_weights(arg: str | os.PathLike[str], /) -> dict[str, Any]: ...
def is_in_bucket(arg: str | os.PathLike[str], /) -> bool: ...
def can_lock(arg: str | os.PathLike[str], /) -> bool: ...
def best_weights(run_dir: str | os.PathLike[str]) -> pathlib.Path: ...
def last_weights(run_dir: str | os.PathLike[str]) -> pathlib.Path: ...
def averaged_weights(run_dir: str | os.PathLike[str]) -> pathlib.Path: ...

class LoadReport:
    """The names that `load_weights` has met."""

    @property
    def loaded(self) -> list[str]: ...
    @property
    def missing(self) -> list[str]:
        """The model has them, and they are not stored."""

    @property
    def extra(self) -> list[str]:
        """They are stored, and the model does not have them."""

    @property
    def misshapen(self) -> list[str]: ...

def match_weights(
    arg0: Sequence[tuple[str, Sequence[int], int, bool, bool]],
    arg1: Mapping[str, StoredArray],
    arg2: Sequence[tuple[str, str]],
    arg3: Sequence[str],
    arg4: bool,
    /,
) -> tuple[dict[str, StoredArray], LoadReport]: ...

class TrainerOptions:
    def __init__(self, resume: str, non_finite: str) -> None: ...
    @property
    def run_dir(self) -> pathlib.Path: ...
    @run_dir.setter
    def run_dir(self, arg: str | os.PathLike[str], /) -> None: ...
    @property
    def quiet(self) -> bool: ...
    @quiet.setter
    def quiet(self, arg: bool, /) -> None: ...
    @property
    def log_every(self) -> int: ...
    @log_every.setter
    def log_every(self, arg: int, /) -> None: ...
    @property
    def handle_signals(self) -> bool: ...
    @handle_signals.setter
    def handle_signals(self, arg: bool, /) -> None: ...
    @property
    def steps_per_epoch(self) -> int | None: ...
    @steps_per_epoch.setter
    def steps_per_epoch(self, arg: int | None, /) -> None: ...
    @property
    def accumulate(self) -> int: ...
    @accumulate.setter
    def accumulate(self, arg: int, /) -> None: ...
    @property
    def freeze(self) -> list[str]: ...
    @freeze.setter
    def freeze(self, arg: Sequence[str], /) -> None: ...
    @property
    def scale_gradients(self) -> list[tuple[str, float]]: ...
    @scale_gradients.setter
    def scale_gradients(self, arg: Sequence[tuple[str, float]], /) -> None: ...
    @property
    def clip_value(self) -> float | None: ...
    @clip_value.setter
    def clip_value(self, arg: float | None, /) -> None: ...
    @property
    def clip_norm(self) -> float | None: ...
    @clip_norm.setter
    def clip_norm(self, arg: float | None, /) -> None: ...
    def set_group(self, arg: object, /) -> None: ...
    def set_compression(self, arg: str, /) -> None: ...
    def set_local_steps(self, arg: int, /) -> None: ...
    def set_parameter_server(self, arg0: int, arg1: object, arg2: int, /) -> None: ...

class Validate(Callback):
    def __init__(
        self,
        flow: Flow,
        prefix: str,
        intervals: Intervals,
        finish: object | None,
        metrics: Sequence[object],
    ) -> None: ...

def evaluate(
    bridge: object, flow: Flow, finish: object | None, group: object, metrics: Sequence[object]
) -> dict[str, float]: ...
def with_classes_of(arg0: Flow, arg1: Flow, /) -> Flow: ...
def copy_over_cores(source: object, target: object) -> None: ...

class Trainer:
    def __init__(self, arg0: object, arg1: Flow, arg2: TrainerOptions, /) -> None: ...
    def add(self, arg: Callback, /) -> None: ...
    def add_sink(self, arg: Sink, /) -> None: ...
    def fit(self, epochs: int | None, steps: int | None, minutes: float | None) -> History: ...
    def progress(self) -> Progress: ...

def sit_out_stop_signals(arg: object, /) -> None: ...
def launched_ranks() -> int: ...
def launched_local_rank() -> int | None: ...
def group_timeout() -> float: ...
def parameter_table(arg: object, /) -> str: ...
def run_command(arguments: list[str]) -> int: ...
