"""Which loaders meet in which contest."""

from dataclasses import dataclass, field, replace
from typing import Any

from loaders.task import Recipe


@dataclass(frozen=True)
class Entry:
    name: str
    adapter: str
    environment: str | None = None
    """A key of `environments.REQUIREMENTS`, or None for Stoker's own."""
    storage: dict[str, Any] | None = None
    """Keywords for the adapter's `store`, or None if it reads the photos' own files."""
    settings: dict[str, Any] = field(default_factory=dict)
    trade: bool = False
    """It gives up pixels or disk space for speed by an option, so it is reported apart."""
    command: bool = False
    """The adapter only stores, and the `stoker` command loads."""

    @property
    def is_peer(self) -> bool:
        return self.adapter != "stoker"


@dataclass(frozen=True)
class Contest:
    title: str
    recipe: Recipe
    entries: list[Entry]
    large_photos: bool = False


def _trade(name: str, entry: Entry, **storage: Any) -> Entry:
    return replace(entry, name=name, storage=storage, trade=True)


PILLOW = {"pillow": True}
USUAL = Entry("DataLoader, the usual way", "dataloader", settings={"floats": True})
DECODE_IMAGE = Entry("DataLoader, decode_image and v2", "dataloader")
STOCK_PILLOW = Entry("DataLoader, Pillow", "dataloader", settings=PILLOW)
PILLOW_SIMD = Entry("DataLoader, Pillow-SIMD", "dataloader", "pillow-simd", settings=PILLOW)
TORCHRECORD = Entry("TorchRecord, of JPEG files", "torchrecord", "torchrecord", {})
TENSORPACK = Entry("tensorpack", "tensorpack", "tensorpack", {}, {"antialias": True})
TENSORPACK_ALIASED = replace(TENSORPACK, name="tensorpack, aliased", settings={"antialias": False})
DALI = Entry("DALI", "dali", "dali")
DALI_AND_TORCH = replace(DALI, name="DALI, resized by torch", settings={"torch_resizes": True})
SPDL = Entry("SPDL, FFmpeg", "spdl", "spdl")
SPDL_AND_PILLOW = replace(SPDL, name="SPDL, Pillow-SIMD", settings=PILLOW)
FFCV = Entry("FFCV, JPEG at quality 90", "ffcv", "ffcv", {})
TURBO = Entry("TurboLoader", "turboloader", "turboloader", {}, {"antialias": True})
TURBO_ALIASED = replace(TURBO, name="TurboLoader, aliased", settings={"antialias": False})

PACK = Entry("Stoker, pack", "stoker", storage={})
PACK_IN_CPP = replace(PACK, name="Stoker, pack, from C++", command=True)
KEPT_FILES = replace(PACK, name="Stoker, byte-for-byte pack", storage={"keep_files": True})
FAST = replace(PACK, name="Stoker, fast pack", storage={"layout": "fast"})
INDEXED = replace(PACK, name="Stoker, indexed pack", storage={"layout": "indexed"})
LOOSE_FILES = Entry("Stoker, loose files", "stoker", settings={"loose": True})
RAW = _trade("Stoker, raw", PACK, raw=True)

TRAINING = Contest(
    "Training: random resized crop to 224, flip, normalize",
    "train",
    [
        *(USUAL, DECODE_IMAGE, STOCK_PILLOW, PILLOW_SIMD, TORCHRECORD, TENSORPACK),
        *(SPDL, SPDL_AND_PILLOW, TURBO, TURBO_ALIASED, FFCV, DALI, DALI_AND_TORCH),
        *(PACK, PACK_IN_CPP, KEPT_FILES, INDEXED, LOOSE_FILES),
        _trade("Stoker, longer side 320", PACK, max_side=320),
        _trade("Stoker, raw with zstd", PACK, raw=True, compress="image"),
        RAW,
        _trade("Stoker, raw, longer side 320", PACK, raw=True, max_side=320),
        _trade("TorchRecord, raw", TORCHRECORD, raw=True),
        _trade("FFCV, raw", FFCV, raw=True),
    ],
)
# The other two contests take only the faster set-ups, to keep the run short.
VALIDATION = Contest(
    "Validation: resize to 256, centre crop to 224, normalize",
    "validation",
    [
        *(DECODE_IMAGE, PILLOW_SIMD, TORCHRECORD, TENSORPACK_ALIASED, SPDL_AND_PILLOW),
        *(TURBO_ALIASED, FFCV, DALI, DALI_AND_TORCH, PACK, LOOSE_FILES),
    ],
)
LARGE = Contest(
    "Training on enlarged photos",
    "train",
    [
        *(PILLOW_SIMD, DALI_AND_TORCH, PACK, INDEXED),
        replace(PACK, name="Stoker, DCT scaling", settings={"dct_scaling": True}, trade=True),
        replace(
            INDEXED, name="Stoker, indexed, DCT scaling", settings={"dct_scaling": True}, trade=True
        ),
        _trade("Stoker, longer side 512", PACK, max_side=512),
    ],
    large_photos=True,
)
# Few enough that many rounds can be afforded, which a noisy machine needs.
_CLOSEST = [DECODE_IMAGE, STOCK_PILLOW, PILLOW_SIMD, DALI, DALI_AND_TORCH]
_LAYOUTS = [PACK, FAST, INDEXED, LOOSE_FILES]
DATALOADERS = replace(TRAINING, entries=[*_CLOSEST, *_LAYOUTS, RAW])
DATALOADERS_VALIDATION = replace(VALIDATION, entries=[*_CLOSEST, *_LAYOUTS])
CONTESTS = {
    "training": TRAINING,
    "dataloaders": DATALOADERS,
    "dataloaders-validation": DATALOADERS_VALIDATION,
    "validation": VALIDATION,
    "large": LARGE,
}
