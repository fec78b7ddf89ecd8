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

class StageStats:
    """The time spent in one stage of a flow."""

    @property
    def name(self) -> str: ...
    @property
    def seconds(self) -> float:
        """Wall-clock time, added up over the threads."""

    def __repr__(self) -> str: ...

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

    def slowest(self) -> StageStats:
        """The stage to blame for the waiting."""

    def __repr__(self) -> str: ...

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

    def __repr__(self) -> str: ...

class Flow:
    def shuffle(self, buffer: int | None, block: int) -> Flow: ...
    def take(self, arg: int, /) -> Flow: ...
    def skip(self, arg: int, /) -> Flow: ...
    def repeat(self, times: int | None) -> Flow: ...
    def with_size(self, arg: int, /) -> Flow: ...
    def shard(self, arg0: int, arg1: int, /) -> Flow: ...
    def rank_local(self) -> Flow: ...
    def split(self, arg0: float, arg1: int, arg2: str, /) -> tuple[Flow, Flow]: ...
    def balance(self, field: str, size: int | None) -> Flow: ...
    def bucket(self, arg0: str, arg1: Sequence[int], /) -> Flow: ...
    def seed(self, arg: int, /) -> Flow: ...
    def map(self, arg: Sequence[Operation], /) -> Flow: ...
    def select(self, arg: Sequence[str], /) -> Flow: ...
    def rename(self, arg: Mapping[str, str], /) -> Flow: ...
    def cache(self, max_bytes: int | None) -> Flow: ...
    def skip_bad(self, arg0: int, arg1: bool, /) -> Flow: ...
    def batch(
        self, arg0: int, arg1: bool, arg2: Mapping[str, float], arg3: Set[str], /
    ) -> Flow: ...
    def prefetch(self, threads: int | None, depth: int | None) -> Flow: ...
    def with_classes(self, arg: list[str], /) -> Flow: ...
    def size(self) -> int: ...
    def has_size(self) -> bool: ...
    def is_batched(self) -> bool: ...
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
def mix(flows: Sequence[Flow], weights: Sequence[float], size: int | None) -> Flow: ...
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
    def collate(self, arg0: Flow, arg1: int, arg2: bool, /) -> Flow: ...
    def from_items(self, arg0: int, arg1: list[str], arg2: bool, /) -> Flow: ...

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
    Scales the shorter side to `size`, but the longer to at most `max_size`; or to
    (height, width). 'bilinear' and 'bicubic' are antialiased, and 'nearest' is not.
    """

    def __init__(
        self,
        size: int | Sequence[int],
        *,
        interpolation: str = "bilinear",
        max_size: int | None = None,
    ) -> None: ...
    def __getstate__(self) -> object: ...
    def __setstate__(self, arg: object, /) -> None: ...

class RandomResize(Operation):
    """
    Scales the shorter side to a random length from `min_size` up to, but without, `max_size`,
    and the longer to at most `max_side`.
    """

    def __init__(
        self,
        min_size: int,
        max_size: int,
        *,
        interpolation: str = "bilinear",
        max_side: int | None = None,
    ) -> None: ...
    def __getstate__(self) -> object: ...
    def __setstate__(self, arg: object, /) -> None: ...

class RandomResizedCrop(Operation):
    """
    Cuts out a random share of the area (`scale`) with a random width over height (`ratio`),
    and resizes it.
    """

    def __init__(
        self,
        size: int | Sequence[int],
        *,
        scale: Sequence[float] = (0.08, 1.0),
        ratio: Sequence[float] = (0.75, 1.3333333333333333),
        interpolation: str = "bilinear",
    ) -> None: ...
    def __getstate__(self) -> object: ...
    def __setstate__(self, arg: object, /) -> None: ...

class CenterCrop(Operation):
    """Cuts out the middle. An image that is too small is padded with zeros."""

    def __init__(self, size: int | Sequence[int]) -> None: ...
    def __getstate__(self) -> object: ...
    def __setstate__(self, arg: object, /) -> None: ...

class RandomCrop(Operation):
    """
    Cuts out a random region, after adding `padding` pixels of `fill` on each side.
    """

    def __init__(
        self,
        size: int | Sequence[int],
        *,
        padding: int = 0,
        pad_if_needed: bool = False,
        fill: int = 0,
        mask_fill: float = 0,
    ) -> None: ...
    def __getstate__(self) -> object: ...
    def __setstate__(self, arg: object, /) -> None: ...

class Pad(Operation):
    """
    Adds pixels of `fill` on each side, or on the (left, top, right, bottom).
    """

    def __init__(
        self, padding: int | Sequence[int], *, fill: int = 0, mask_fill: float = 0
    ) -> None: ...
    def __getstate__(self) -> object: ...
    def __setstate__(self, arg: object, /) -> None: ...

class Paste(Operation):
    """
    Puts the image on a canvas of `size`: at the 'center', the top left 'corner', or at 'random'.
    """

    def __init__(
        self,
        size: int | Sequence[int],
        *,
        placement: str = "center",
        fill: int = 0,
        mask_fill: float = 0,
    ) -> None: ...
    def __getstate__(self) -> object: ...
    def __setstate__(self, arg: object, /) -> None: ...

class RandomFlip(Operation):
    """With probability `p`, swaps left and right, or top and bottom."""

    def __init__(self, p: float = 0.5, *, vertical: bool = False) -> None: ...
    def __getstate__(self) -> object: ...
    def __setstate__(self, arg: object, /) -> None: ...

class RandomTranspose(Operation):
    """With probability `p`, swaps rows and columns."""

    def __init__(self, p: float = 0.5) -> None: ...
    def __getstate__(self) -> object: ...
    def __setstate__(self, arg: object, /) -> None: ...

class RandomRotation(Operation):
    """
    Turns counter-clockwise, by a multiple of `step` unless that is 0. The `bounds` 'keep' their
    size, 'expand' to hold the whole image, or 'crop' to the largest rectangle without a border.
    """

    def __init__(
        self,
        degrees: float | Sequence[float],
        *,
        step: float = 0,
        bounds: str = "keep",
        interpolation: str = "nearest",
        fill: int = 0,
        mask_fill: float = 0,
    ) -> None: ...
    def __getstate__(self) -> object: ...
    def __setstate__(self, arg: object, /) -> None: ...

class RandomAffine(Operation):
    """
    Turns clockwise, scales and shears about the centre, and shifts by whole pixels, up to the
    shares of the width and the height in `translate`.
    """

    def __init__(
        self,
        degrees: float | Sequence[float] = 0,
        *,
        translate: Sequence[float] = (0.0, 0.0),
        scale: Sequence[float] = (1.0, 1.0),
        shear: float | Sequence[float] = 0,
        shear_y: float | Sequence[float] = 0,
        interpolation: str = "nearest",
        fill: int = 0,
        mask_fill: float = 0,
    ) -> None: ...
    def __getstate__(self) -> object: ...
    def __setstate__(self, arg: object, /) -> None: ...

class ColorJitter(Operation):
    """
    Changes what is asked for, in random order. Each is a range, or how far one reaches: of
    factors around 1, or for `hue` of shares of the colour circle, up to 0.5.
    """

    def __init__(
        self,
        brightness: float | Sequence[float] = 0,
        contrast: float | Sequence[float] = 0,
        saturation: float | Sequence[float] = 0,
        hue: float | Sequence[float] = 0,
    ) -> None: ...
    def __getstate__(self) -> object: ...
    def __setstate__(self, arg: object, /) -> None: ...

class RandomGamma(Operation):
    """Raises levels, on the 0..1 scale, to a random power around 1."""

    def __init__(self, gamma: float | Sequence[float]) -> None: ...
    def __getstate__(self) -> object: ...
    def __setstate__(self, arg: object, /) -> None: ...

class Lighting(Operation):
    """
    AlexNet's lighting noise: adds each principal component of colour, by default ImageNet's,
    times a normal draw of deviation `std`. `eigenvectors` has one in each column.
    """

    def __init__(
        self,
        std: float = 0.1,
        *,
        eigenvalues: Sequence[float] | None = None,
        eigenvectors: Sequence[Sequence[float]] | None = None,
    ) -> None: ...
    def __getstate__(self) -> object: ...
    def __setstate__(self, arg: object, /) -> None: ...

class Grayscale(Operation):
    """Gives 1 channel, or 3 equal ones."""

    def __init__(self, channels: int = 1) -> None: ...
    def __getstate__(self) -> object: ...
    def __setstate__(self, arg: object, /) -> None: ...

class GaussianBlur(Operation):
    """Blurs with a random `sigma`. `kernel_size` is odd."""

    def __init__(self, kernel_size: int, sigma: float | Sequence[float] = (0.1, 2.0)) -> None: ...
    def __getstate__(self) -> object: ...
    def __setstate__(self, arg: object, /) -> None: ...

class GaussianNoise(Operation):
    """Adds normal noise to every level. `sigma` is on the 0..1 scale."""

    def __init__(self, sigma: float = 0.1) -> None: ...
    def __getstate__(self) -> object: ...
    def __setstate__(self, arg: object, /) -> None: ...

class SaltAndPepper(Operation):
    """Turns these shares of the pixels white and black."""

    def __init__(self, salt: float = 0.05, pepper: float = 0.05) -> None: ...
    def __getstate__(self) -> object: ...
    def __setstate__(self, arg: object, /) -> None: ...

class JpegNoise(Operation):
    """
    Saves as JPEG at a random quality, both ends included, and loads again.
    """

    def __init__(self, quality: Sequence[int] = (40, 100)) -> None: ...
    def __getstate__(self) -> object: ...
    def __setstate__(self, arg: object, /) -> None: ...

class RandomErasing(Operation):
    """
    With probability `p`, sets a rectangle to `fill` or to `noise`. `scale` is its share of the
    area, and `ratio` its height over its width. It comes before ToTensor.
    """

    def __init__(
        self,
        p: float = 0.5,
        *,
        scale: Sequence[float] = (0.02, 0.33),
        ratio: Sequence[float] = (0.3, 3.3),
        fill: int = 0,
        noise: bool = False,
    ) -> None: ...
    def __getstate__(self) -> object: ...
    def __setstate__(self, arg: object, /) -> None: ...

class RandAugment(Operation):
    """
    `num_ops` random changes of one `magnitude`. `operations` limits them, by torchvision's names.
    """

    def __init__(
        self,
        num_ops: int = 2,
        magnitude: int = 9,
        *,
        num_magnitude_bins: int = 31,
        interpolation: str = "nearest",
        fill: int = 0,
        mask_fill: float = 0,
        operations: Sequence[str] | None = None,
    ) -> None: ...
    def __getstate__(self) -> object: ...
    def __setstate__(self, arg: object, /) -> None: ...

class TrivialAugment(Operation):
    """One random change of a random magnitude, in the wide ranges."""

    def __init__(
        self,
        *,
        num_magnitude_bins: int = 31,
        interpolation: str = "nearest",
        fill: int = 0,
        mask_fill: float = 0,
        operations: Sequence[str] | None = None,
    ) -> None: ...
    def __getstate__(self) -> object: ...
    def __setstate__(self, arg: object, /) -> None: ...

class Decode(Operation):
    """
    Chooses how images are decoded. It is needed only to change the defaults, and comes first.
    `color` is 'rgb', 'grey' or 'keep'; `orient` turns images upright by their EXIF data.
    `dtype` is 'uint8', or 'uint16' to keep all of a 16-bit file. `dct_scaling` lets a
    JPEG that is about to be shrunk be decoded smaller, which is faster and not exact.
    """

    def __init__(
        self,
        *,
        color: str = "rgb",
        orient: bool = True,
        dtype: object = "uint8",
        dct_scaling: bool = False,
    ) -> None: ...
    def __getstate__(self) -> object: ...
    def __setstate__(self, arg: object, /) -> None: ...

class ToTensor(Operation):
    """
    Gives channels x height x width: (level / 255 - mean) / std as float32, or the
    levels themselves as uint8.
    """

    def __init__(
        self,
        mean: float | Sequence[float] | None = None,
        std: float | Sequence[float] | None = None,
        *,
        dtype: object = "float32",
        channels_last: bool = False,
    ) -> None: ...
    def __getstate__(self) -> object: ...
    def __setstate__(self, arg: object, /) -> None: ...

class Standardize(Operation):
    """
    After ToTensor, gives each image, or each of its channels, a mean of 0 and a deviation of 1.
    With `min_max` it scales the least and greatest value to 0 and 1 instead.
    """

    def __init__(self, *, per_channel: bool = False, min_max: bool = False) -> None: ...
    def __getstate__(self) -> object: ...
    def __setstate__(self, arg: object, /) -> None: ...

class MixUp(Operation):
    """
    After ToTensor and batch, blends each image with the one before it, by a share drawn from
    Beta(alpha, alpha). 'label' becomes float32, with a share for each class.
    """

    def __init__(self, num_classes: int, *, alpha: float = 1.0) -> None: ...
    def __getstate__(self) -> object: ...
    def __setstate__(self, arg: object, /) -> None: ...

class CutMix(Operation):
    """As MixUp, but it pastes a rectangle of the other image."""

    def __init__(self, num_classes: int, *, alpha: float = 1.0) -> None: ...
    def __getstate__(self) -> object: ...
    def __setstate__(self, arg: object, /) -> None: ...

def random_apply(arg0: Sequence[Sequence[Operation]], arg1: float, /) -> Operation: ...
def one_of(arg0: Sequence[Sequence[Operation]], arg1: Sequence[float], /) -> Operation: ...
def random_order(arg: Sequence[Sequence[Operation]], /) -> Operation: ...
def only(arg0: Sequence[Sequence[Operation]], arg1: Sequence[str], /) -> Operation: ...
def views(arg0: Sequence[Sequence[Operation]], arg1: Sequence[str], /) -> Operation: ...
def preview(arg0: Flow, arg1: int, arg2: int, arg3: int, /) -> tuple[Any, list[str]]: ...

class Encoded:
    """An image file that is decoded when it is needed."""

    def tobytes(self) -> bytes:
        """The file's contents."""

    def decode(self) -> Any:
        """
        The pixels, upright, as uint8 of height x width x 3; of a mask, its stored numbers.
        """

    @property
    def shape(self) -> tuple[int, ...]:
        """
        The shape that `decode` gives; of an image, from the file's header alone.
        """

    def __getstate__(self) -> tuple[bytes, bool]: ...
    def __setstate__(self, arg: tuple[bytes, bool], /) -> None: ...
    def __repr__(self) -> str: ...

def from_bytes(data: bytes) -> Encoded:
    """An image file's contents, as the value of an image field."""

def from_file(path: str | os.PathLike[str]) -> Encoded:
    """An image file, as the value of an image field."""

def mask_from_bytes(data: bytes) -> Encoded:
    """An image file's contents, as the value of a mask field."""

def mask_from_file(path: str | os.PathLike[str]) -> Encoded:
    """
    An image file, as the value of a mask field: its palette indices or levels, unchanged.
    """

def encode_png(pixels: object) -> bytes:
    """The PNG file of a uint8 array of height x width x 1, 3 or 4 channels."""

imagenet_mean: tuple[float, ...] = (0.485, 0.456, 0.406)

imagenet_std: tuple[float, ...] = (0.229, 0.224, 0.225)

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

    def __repr__(self) -> str: ...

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
    def __repr__(self) -> str: ...

class PackInfo:
    """What a pack's manifest says."""

    @property
    def fields(self) -> list[FieldInfo]: ...
    @property
    def classes(self) -> list[str]: ...
    @property
    def shards(self) -> list[ShardInfo]: ...
    @property
    def records(self) -> int: ...
    @property
    def bytes(self) -> int: ...
    @property
    def checksum(self) -> str: ...
    def __repr__(self) -> str: ...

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

    def __repr__(self) -> str: ...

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
) -> PackResult: ...
def join_packs(
    arg0: Sequence[str | os.PathLike[str]], arg1: str | os.PathLike[str], arg2: str, /
) -> PackResult: ...
def check_path(arg: str | os.PathLike[str], /) -> None: ...
def pack_info(path: str | os.PathLike[str]) -> PackInfo:
    """Reads a pack's manifest alone."""

def verify(path: str | os.PathLike[str], *, progress: bool = False) -> list[str]:
    """
    Checks every byte of a pack. Returns what is damaged; nothing if all is well.
    """

def open(
    path: str | os.PathLike[str],
    fields: Sequence[str],
    format: str,
    split: str | None,
    root: str | os.PathLike[str] | None,
    masks: str | os.PathLike[str] | None,
    encoding: str | None,
) -> Flow: ...
def open_images(arg: Sequence[str | os.PathLike[str]], /) -> Flow: ...

class UnpackResult:
    """What a call of `unpack` wrote."""

    @property
    def samples(self) -> int: ...
    @property
    def files(self) -> int:
        """Those that hold values, without the index."""

    @property
    def bytes(self) -> int: ...
    def __repr__(self) -> str: ...

def unpack(arg0: Flow, arg1: str | os.PathLike[str], arg2: bool, /) -> UnpackResult: ...

class Histogram:
    """
    How an array's numbers are spread. Only `non_finite` counts the others.
    """

    @staticmethod
    def of(values: object) -> Histogram:
        """Of an array, a tensor or a list of numbers."""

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
    def __repr__(self) -> str: ...

class Confusion:
    """How often each class was taken for each other."""

    def __init__(self, classes: list[str], counts: object) -> None: ...
    @property
    def classes(self) -> list[str]: ...
    @property
    def counts(self) -> object:
        """A row for each true class, and a column for each predicted one."""

class LogRecord:
    """Values that were logged together."""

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
    def __repr__(self) -> str: ...

class History:
    """The scalars that a run has logged, in order."""

    def __init__(self, records: Sequence[LogRecord]) -> None: ...
    @property
    def records(self) -> list[LogRecord]:
        """A new list of them all, which takes far more memory than the History."""

    def __getstate__(self) -> tuple[bytes, ...]: ...
    def __setstate__(self, arg: tuple[bytes, ...], /) -> None: ...
    def values(self, name: str) -> list[float]:
        """Every value logged under `name`."""

    def last(self, name: str) -> float | None:
        """The newest of them, or None."""

    def __repr__(self) -> str: ...

class Sink:
    """Refers weakly to a stoker.Sink, which its owner must keep."""

    @staticmethod
    def of(arg: object, /) -> Sink: ...

class Hub:
    def __init__(self, arg0: str | os.PathLike[str], arg1: Sequence[Sink], /) -> None: ...
    def rewind(self, arg0: int, arg1: int, /) -> None: ...
    def write(self, arg: LogRecord, /) -> None: ...
    def commit(self) -> int: ...
    def write_page(self) -> None: ...
    def history(self) -> History: ...
    def show_inputs(self, arg: Flow, /) -> None: ...
    def show_network(self, arg0: int, arg1: list[Any], /) -> None: ...
    def show_facts(self, arg: dict[str, str], /) -> None: ...

def report(
    run_dirs: Sequence[str | os.PathLike[str]], output: str | os.PathLike[str]
) -> pathlib.Path: ...
def predict(model: object, flow: Flow, keep: list[str]) -> object: ...
def replace_file(arg0: str | os.PathLike[str], arg1: bytes, /) -> None: ...

class PredictionLoop:
    def __init__(self, arg0: object, arg1: Flow, arg2: list[str], /) -> None: ...
    def next(self) -> object: ...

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

    def __repr__(self) -> str: ...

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

class Chunk:
    def __arrow_c_array__(self, requested_schema: object | None = None) -> object: ...

class Frame:
    def __init__(
        self, arg0: object, arg1: object, arg2: str, arg3: bool, arg4: bool, arg5: Sequence[str], /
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
    def __repr__(self) -> str: ...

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
    def progress(self) -> Progress: ...
    def group_size(self) -> int: ...
    def history(self) -> History: ...
    def logged(self) -> dict[str, float]: ...
    def has_measured(self) -> bool: ...
    def batch(self) -> object: ...
    def outputs(self) -> dict[str, StepOutput]: ...
    def log(self, arg0: str, arg1: float, /) -> None: ...
    def log_histogram(self, arg0: str, arg1: object, /) -> None: ...
    def log_image(self, arg0: str, arg1: object, /) -> None: ...
    def log_text(self, arg0: str, arg1: str, /) -> None: ...
    def log_confusion(self, arg0: str, arg1: Confusion, /) -> None: ...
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
    def __init__(self, arg0: int, arg1: int, arg2: float, arg3: int, /) -> None: ...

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

class LiveValues(Callback):
    def __init__(self, arg: str | os.PathLike[str], /) -> None: ...

def save_safetensors(
    arg0: str | os.PathLike[str], arg1: dict[str, Any], arg2: Mapping[str, str], /
) -> None: ...
def load_safetensors(arg: str | os.PathLike[str], /) -> tuple[dict[str, Any], dict[str, str]]: ...
def read_weights(arg: str | os.PathLike[str], /) -> dict[str, Any]: ...
def best_weights(run_dir: str | os.PathLike[str]) -> pathlib.Path:
    """The file that `KeepBest` saves."""

def last_weights(run_dir: str | os.PathLike[str]) -> pathlib.Path:
    """The weights of the newest checkpoint."""

def averaged_weights(run_dir: str | os.PathLike[str]) -> pathlib.Path:
    """Their average by `Ema`."""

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
    def __repr__(self) -> str: ...

def match_weights(
    arg0: Sequence[tuple[str, Sequence[int], int, bool, bool]],
    arg1: dict[str, Any],
    arg2: Sequence[tuple[str, str]],
    arg3: Sequence[str],
    arg4: bool,
    /,
) -> tuple[dict[str, Any], LoadReport]: ...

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

class Trainer:
    def __init__(self, arg0: object, arg1: Flow, arg2: TrainerOptions, /) -> None: ...
    def add(self, arg: Callback, /) -> None: ...
    def add_sink(self, arg: Sink, /) -> None: ...
    def fit(self, epochs: int | None, steps: int | None, minutes: float | None) -> History: ...
    def progress(self) -> Progress: ...

def sit_out_stop_signals(arg: object, /) -> None: ...
def launched_ranks() -> int: ...
def group_timeout() -> float: ...
def parameter_table(arg: object, /) -> str: ...
def run_command(arguments: list[str]) -> int: ...
