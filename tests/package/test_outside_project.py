"""Builds and runs the README's C++ example in a project of its own, in both documented ways."""

import json
import re
import shutil
from pathlib import Path

import pytest
from helpers import BUILD, ROOT, run, write_classes


@pytest.fixture
def configure(tmp_path):
    source = shutil.copytree(Path(__file__).parent / "project", tmp_path / "source")
    (example,) = re.findall(r"```cpp\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    (source / "example.cpp").write_text(example)
    torch = (BUILD / "torch-folder.txt").read_text().strip()
    usual = ["-G", "Ninja", "-S", source, f"-DCMAKE_PREFIX_PATH={torch};{tmp_path / 'prefix'}"]
    return lambda build, *options, env=None: run("cmake", *usual, "-B", build, *options, env=env)


def check_training_and_resuming(folder):
    run("cmake", "--build", folder / "build", "--parallel", 2)
    program = folder / "build" / "example"
    write_classes(folder / "photos" / "train", 10, size=(40, 50))
    write_classes(folder / "photos" / "val", 2, size=(40, 50))
    assert "val/loss" in run(program, cwd=folder).stderr
    assert (folder / "runs/first/checkpoints/best/model.safetensors").is_file()
    assert "already finished" in run(program, cwd=folder).stderr


def test_against_the_installed_package(configure, tmp_path):
    run("cmake", "--install", BUILD, "--prefix", tmp_path / "prefix")
    configure(tmp_path / "build")
    check_training_and_resuming(tmp_path)


def test_with_the_sources_as_a_subdirectory(configure, reusing, tmp_path):
    options = [f"-DSTOKER_SOURCE_DIR={ROOT}", "-DCMAKE_BUILD_TYPE=Release"]
    configure(tmp_path / "build", *options, env=reusing)
    check_training_and_resuming(tmp_path)


def test_a_project_without_a_build_type_gets_an_optimized_core(configure, tmp_path):
    configure(
        tmp_path / "build", f"-DSTOKER_SOURCE_DIR={ROOT}", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON"
    )
    entries = json.loads((tmp_path / "build" / "compile_commands.json").read_text())
    of_the_core = [one["command"] for one in entries if "stoker_core.dir" in one["command"]]
    assert {" -O2 " in command for command in of_the_core} == {True}
