"""Stoker keeps PyTorch fed: it packs, loads and augments data, and runs the training loop.

Importing it needs NumPy alone. `stoker.torch` is the adapter for PyTorch.
"""

from importlib import import_module as _import_module
from types import ModuleType as _ModuleType

from stoker import _core, image
from stoker._albumentations import Albumentations
from stoker._builtin_callbacks import (
    Checkpoint,
    EarlyStop,
    Ema,
    Inspect,
    KeepBest,
    LiveValues,
    Periodic,
    Plateau,
    Schedule,
    Validate,
    Variable,
)
from stoker._callbacks import Callback, Run, Trigger
from stoker._combining import concatenate, mix, zip
from stoker._core import (
    Confusion,
    Cursor,
    FieldInfo,
    FlowStats,
    Histogram,
    History,
    LoadReport,
    LogRecord,
    Operation,
    PackInfo,
    PackResult,
    PredictorStats,
    Progress,
    ShardInfo,
    StageStats,
    UnpackResult,
    averaged_weights,
    best_weights,
    last_weights,
    pack_info,
    verify,
)
from stoker._curves import Curve, cosine, linear, one_cycle, piecewise, warmup
from stoker._errors import (
    DataError,
    Error,
    FunctionError,
    GroupError,
    IoError,
    StokerWarning,
    Stopped,
    TrainingError,
    UsageError,
)
from stoker._files import Safetensors, load_safetensors, pack, save_safetensors
from stoker._flow import DataFlow, Epoch
from stoker._group import Group, alone, world
from stoker._learner import Layer, Learner, ModuleInfo, ParameterInfo, with_average
from stoker._metrics import Metric
from stoker._outputs import Mean, Raw, Sum
from stoker._predict import Predictor, predict, predict_batches
from stoker._preview import Preview, preview
from stoker._report import Sink, report
from stoker._sources import Noise, from_items, open, open_images, synthetic
from stoker._streams import from_iterable
from stoker._sync import AllReduce, LocalSteps, ParameterServer, Pushed
from stoker._trainer import Trainer, evaluate, parameter_table, with_classes_of
from stoker._unpack import unpack
from stoker._values import bfloat16

__version__ = _core.version()


def __getattr__(name: str) -> _ModuleType:
    """The parts that need other libraries are imported when they are first used."""
    if name in ("frames", "spark", "torch"):
        return _import_module(f"stoker.{name}")
    raise AttributeError(f"module 'stoker' has no attribute '{name}'")


__all__ = [
    "Albumentations",
    "AllReduce",
    "Callback",
    "Checkpoint",
    "Confusion",
    "Cursor",
    "Curve",
    "DataError",
    "DataFlow",
    "EarlyStop",
    "Ema",
    "Epoch",
    "Error",
    "FieldInfo",
    "FlowStats",
    "FunctionError",
    "Group",
    "GroupError",
    "Histogram",
    "History",
    "Inspect",
    "IoError",
    "KeepBest",
    "Layer",
    "Learner",
    "LiveValues",
    "LoadReport",
    "LocalSteps",
    "LogRecord",
    "Mean",
    "Metric",
    "ModuleInfo",
    "Noise",
    "Operation",
    "PackInfo",
    "PackResult",
    "ParameterInfo",
    "ParameterServer",
    "Periodic",
    "Plateau",
    "Predictor",
    "PredictorStats",
    "Preview",
    "Progress",
    "Pushed",
    "Raw",
    "Run",
    "Safetensors",
    "Schedule",
    "ShardInfo",
    "Sink",
    "StageStats",
    "StokerWarning",
    "Stopped",
    "Sum",
    "Trainer",
    "TrainingError",
    "Trigger",
    "UnpackResult",
    "UsageError",
    "Validate",
    "Variable",
    "__version__",
    "alone",
    "averaged_weights",
    "best_weights",
    "bfloat16",
    "concatenate",
    "cosine",
    "evaluate",
    "from_items",
    "from_iterable",
    "image",
    "last_weights",
    "linear",
    "load_safetensors",
    "mix",
    "one_cycle",
    "open",
    "open_images",
    "pack",
    "pack_info",
    "parameter_table",
    "piecewise",
    "predict",
    "predict_batches",
    "preview",
    "report",
    "save_safetensors",
    "synthetic",
    "unpack",
    "verify",
    "warmup",
    "with_average",
    "with_classes_of",
    "world",
    "zip",
]
