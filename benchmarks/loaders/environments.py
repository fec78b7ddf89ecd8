"""Installs each peer into an environment of its own, which borrows torch from the running one.

They cannot share one: Pillow-SIMD replaces Pillow, and TorchRecord needs an old protobuf.
"""

import functools
import os
import site
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

from loaders.task import CannotRunError

PILLOW_SIMD = "pillow-simd==12.1.1.post0"
REQUIREMENTS = {
    "pillow-simd": [PILLOW_SIMD],
    "tensorpack": ["tensorpack==0.11", "opencv-python-headless==5.1.0.95", "lmdb==1.7.3"],
    "torchrecord": ["torchrecord==0.1.1", PILLOW_SIMD, "protobuf==3.20.3", "lmdb==1.7.3"],
    "dali": ["nvidia-dali-cuda130==2.4.0"],  # It needs no GPU for operators on the CPU.
    "spdl": ["spdl==0.8.0", "spdl-core==0.8.0", "spdl-io==0.8.0", PILLOW_SIMD],
    "ffcv": ["ffcv==1.0.2", "numba==0.68.1"],
    "turboloader": ["turboloader==2.39.0"],
    "litdata": ["litdata==0.2.78", PILLOW_SIMD],
    "mosaic": ["mosaicml-streaming==0.13.0", PILLOW_SIMD],
}


@functools.cache
def python_with(name: str | None, parent: Path) -> Path:
    """The interpreter that has the named requirements, or for None this one."""
    if name is None:
        return Path(sys.executable)
    folder = parent / name
    python, record = folder / "bin" / "python", folder / "installed.txt"
    wanted = "\n".join([sys.prefix, sys.version, *REQUIREMENTS[name]])
    if not record.exists() or record.read_text() != wanted:
        print(f"Installing {' '.join(REQUIREMENTS[name])}", flush=True)
        _create(folder)
        _install(python, REQUIREMENTS[name])
        record.write_text(wanted)
    return python


def _create(folder: Path) -> None:
    venv.create(folder, clear=True, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": str(folder)}))
    # addsitedir, unlike a plain path, follows the .pth files there, as that to a user's own torch.
    lines = (f"import site; site.addsitedir({path!r})\n" for path in site.getsitepackages())
    (packages / "borrowed.pth").write_text("".join(lines))


def _install(python: Path, requirements: list[str]) -> None:
    # What comes as source is compiled for this CPU, and never taken from a cache of other builds.
    result = subprocess.run(
        [python, "-m", "pip", "install", "--quiet", "--no-cache-dir", *requirements],
        env=os.environ | {"CC": "cc -march=native"},
        capture_output=True,
        text=True,
    )
    if result.returncode != 0:
        raise CannotRunError(f"does not install: {CannotRunError.from_output(result.stderr)}")
