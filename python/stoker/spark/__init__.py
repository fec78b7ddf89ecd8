"""Training on a Spark DataFrame, and packing one. Both work through Spark Connect too."""

from stoker.spark._fit import FitResult, fit
from stoker.spark._pack import pack

__all__ = ["FitResult", "fit", "pack"]
