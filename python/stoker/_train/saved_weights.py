"""Where a run folder has its weights."""

from pathlib import Path

from stoker import _core
from stoker._base.remote_path import RemotePath, as_path
from stoker._base.values import PathLike


def best_weights(run_dir: PathLike) -> Path | RemotePath:
    """Finds the best model, which `KeepBest` saves.

    Args:
        run_dir: The run folder.

    Returns:
        The path of a safetensors file.

    Example:
        >>> report = stoker.torch.load_weights(model, stoker.best_weights("runs/a"))
    """
    return as_path(_core.best_weights(run_dir))


def last_weights(run_dir: PathLike) -> Path | RemotePath:
    """Finds the weights of the newest checkpoint.

    Args:
        run_dir: The run folder.

    Returns:
        The path of a safetensors file.

    Example:
        >>> report = stoker.torch.load_weights(model, stoker.last_weights("runs/a"))
    """
    return as_path(_core.last_weights(run_dir))


def averaged_weights(run_dir: PathLike) -> Path | RemotePath:
    """Finds the newest moving average of the weights, which `Ema` keeps.

    Args:
        run_dir: The run folder.

    Returns:
        The path of a safetensors file.

    Example:
        >>> report = stoker.torch.load_weights(model, stoker.averaged_weights("runs/a"))
    """
    return as_path(_core.averaged_weights(run_dir))
