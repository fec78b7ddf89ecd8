"""Stoker keeps PyTorch fed: it packs, loads and augments data, and runs the training loop.

Importing it needs NumPy alone. `stoker.torch` is the adapter for PyTorch.
"""

from stoker import _core, image
from stoker._albumentations import Albumentations
from stoker._callbacks import Callback, Checkpoint, KeepBest, Run, Schedule, Validate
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
from stoker._sources import from_items, open, open_images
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
    "Operation",
    "PackInfo",
    "PackResult",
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
    "cosine",
    "evaluate",
    "from_items",
    "from_iterable",
    "image",
    "last_weights",
    "load_safetensors",
    "open",
    "open_images",
    "pack",
    "pack_info",
    "save_safetensors",
    "verify",
    "with_classes_of",
]
