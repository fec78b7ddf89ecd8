"""The adapter for PyTorch: batches as tensors, and a Learner for any module and optimizer."""

from stoker.torch import steps
from stoker.torch._data_loader import from_data_loader
from stoker.torch._learner import TorchLearner
from stoker.torch._predict import TorchModel, export
from stoker.torch._tensors import Tensors, default_device, tensors, to_tensor
from stoker.torch._weights import load_weights

__all__ = [
    "Tensors",
    "TorchLearner",
    "TorchModel",
    "default_device",
    "export",
    "from_data_loader",
    "load_weights",
    "steps",
    "tensors",
    "to_tensor",
]
