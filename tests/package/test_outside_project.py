"""Builds and runs the README's C++ example in a project of its own, in both documented ways."""

import os
import re
import shutil
from pathlib import Path

import pytest
from helpers import BUILD, ROOT, run, write_classes


@pytest.mark.parametrize("way", ["find_package", "add_subdirectory"])
def test_the_readme_example_trains_and_resumes(tmp_path, way):
    # A fixed place under the checkout lets ninja and ccache reuse the last build.
    work = BUILD / "outside" / way
    shutil.copytree(Path(__file__).parent / "project", work / "source", dirs_exist_ok=True)
    (example,) = re.findall(r"```cpp\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    (work / "source" / "example.cpp").write_text(example)

    prefixes = [(BUILD / "torch-folder.txt").read_text().strip()]
    options = ["-DCMAKE_CXX_COMPILER_LAUNCHER=ccache"]
    if way == "find_package":
        shutil.rmtree(work / "prefix", ignore_errors=True)
        run("cmake", "--install", BUILD, "--prefix", work / "prefix")
        prefixes.append(str(work / "prefix"))
    else:
        options.append(f"-DSTOKER_SOURCE_DIR={ROOT}")
    options.append("-DCMAKE_PREFIX_PATH=" + ";".join(prefixes))
    run("cmake", "-G", "Ninja", "-S", work / "source", "-B", work / "build", *options)
    caching = {**os.environ, "CCACHE_BASEDIR": str(ROOT), "CCACHE_NOHASHDIR": "1"}
    run("cmake", "--build", work / "build", "--parallel", 2, env=caching)

    write_classes(tmp_path / "photos" / "train", 10, size=(40, 50))
    write_classes(tmp_path / "photos" / "val", 2, size=(40, 50))
    assert "val/loss" in run(work / "build" / "example", cwd=tmp_path).stderr
    assert (tmp_path / "runs/first/checkpoints/best/model.safetensors").is_file()
    assert "already finished" in run(work / "build" / "example", cwd=tmp_path).stderr
