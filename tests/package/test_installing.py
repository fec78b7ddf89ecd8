"""Installs the package in both documented ways, and runs the README's Python example with it."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from helpers import ROOT, run, write_classes


@pytest.fixture
def python(tmp_path):
    run(sys.executable, "-m", "venv", tmp_path / "environment")
    return tmp_path / "environment" / "bin" / "python"


def linked_libraries(python):
    module = run(python, "-c", "import stoker; print(stoker._core.__file__)").stdout.strip()
    return dict(re.findall(r"(lib\w+)\S* => (\S+)", run("ldd", module).stdout))


def check_readme_example(python, folder):
    assert run(python.parent / "stoker", "--version").stdout.startswith("stoker ")
    # torch is a download of gigabytes, so it is borrowed. What its folder installs as editable
    # stays out of sight, since only a .pth file in this environment would be read.
    (packages,) = python.parent.parent.glob("lib/*/site-packages")
    (packages / "torch.pth").write_text(str(Path(torch.__file__).parent.parent))
    assert str(packages) in run(python, "-c", "import stoker; print(stoker.__file__)").stdout

    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    crash = "import os\nif trainer.fit(epochs=2):\n    os.kill(os.getpid(), 9)\n"
    write_classes(folder / "photos" / "train", 10, size=(40, 50))
    write_classes(folder / "photos" / "val", 2, size=(40, 50))
    run(python, "-c", example.replace("trainer.fit", crash + "trainer.fit"), cwd=folder, status=-9)
    messages = run(python, "-c", example, cwd=folder).stderr
    assert "Resuming runs/first from step 2" in messages
    assert "Epoch 5/5" in messages
    assert (folder / "runs/first/checkpoints/best/model.safetensors").is_file()


def test_the_wheel_carries_its_libraries(python, repository, reusing, tmp_path):
    (repository / ".venv").symlink_to(ROOT / ".venv")
    run(repository / "scripts" / "wheel.sh", tmp_path / "dist", env=reusing)
    run(python, "-m", "pip", "install", *(tmp_path / "dist").glob("*manylinux*.whl"))
    libraries = linked_libraries(python)
    for name in ("libjpeg", "libspng", "libhwy", "libxxhash"):
        assert "stoker.libs" in libraries[name]
    assert list(python.parent.parent.glob("lib/*/*/stoker-*/licenses/third-party/libjpeg*"))
    check_readme_example(python, tmp_path)


def test_pip_installs_from_git(python, repository, reusing, tmp_path):
    run(python, "-m", "pip", "install", f"git+file://{repository}", env=reusing)
    check_readme_example(python, tmp_path)


def test_a_build_that_lacks_libraries_names_their_packages(python, repository, tmp_path):
    result = subprocess.run(
        [python, "-m", "pip", "install", repository],
        env=os.environ | {"PKG_CONFIG_LIBDIR": str(tmp_path), "PKG_CONFIG_PATH": ""},
        capture_output=True,
        text=True,
    )
    assert result.returncode != 0
    assert "apt-get install libjpeg-dev libspng-dev libhwy-dev libxxhash-dev" in result.stderr
