"""Stoker keeps PyTorch fed: it packs, loads and augments data, and runs the training loop.

Importing it needs NumPy alone. `stoker.torch` is the adapter for PyTorch.
"""

from stoker import _core, image
from stoker._albumentations import Albumentations
from stoker._callbacks import Callback, Checkpoint, KeepBest, Run, Schedule, Validate
from stoker._combining import concatenate, mix, zip
from stoker._core import (
    Curve,
    FieldInfo,
    FlowStats,
    History,
    LogRecord,
    Loop,
    Operation,
    PackInfo,
    PackResult,
    Progress,
    ShardInfo,
    StageStats,
    best_weights,
    cosine,
    last_weights,
    pack_info,
    verify,
)
from stoker._errors import (
    DataError,
    Error,
    FunctionError,
    IoError,
    StokerWarning,
    TrainingError,
    UsageError,
)
from stoker._files import Safetensors, load_safetensors, pack, save_safetensors
from stoker._flow import DataFlow, Epoch
from stoker._learner import Learner
from stoker._preview import Preview, preview
from stoker._sources import Noise, from_items, open, open_images, synthetic
from stoker._streams import from_iterable
from stoker._trainer import Trainer, evaluate, with_classes_of
from stoker._values import bfloat16

__version__ = _core.version()

__all__ = [
    "Albumentations",
    "Callback",
    "Checkpoint",
    "Curve",
    "DataError",
    "DataFlow",
    "Epoch",
    "Error",
    "FieldInfo",
    "FlowStats",
    "FunctionError",
    "History",
    "IoError",
    "KeepBest",
    "Learner",
    "LogRecord",
    "Loop",
    "Noise",
    "Operation",
    "PackInfo",
    "PackResult",
    "Preview",
    "Progress",
    "Run",
    "Safetensors",
    "Schedule",
    "ShardInfo",
    "StageStats",
    "StokerWarning",
    "Trainer",
    "TrainingError",
    "UsageError",
    "Validate",
    "__version__",
    "best_weights",
    "bfloat16",
    "concatenate",
    "cosine",
    "evaluate",
    "from_items",
    "from_iterable",
    "image",
    "last_weights",
    "load_safetensors",
    "mix",
    "open",
    "open_images",
    "pack",
    "pack_info",
    "preview",
    "save_safetensors",
    "synthetic",
    "verify",
    "with_classes_of",
    "zip",
]
