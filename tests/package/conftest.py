import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from helpers import BUILD, ROOT, run


@pytest.fixture
def repository(tmp_path):
    """The files as they are now, committed to a repository of their own."""
    folder = tmp_path / "repository"
    listing = run("git", "ls-files", "--cached", "--others", "--exclude-standard", "-z", cwd=ROOT)
    for name in listing.stdout.split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    author = ["-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=no"]
    for command in (["init"], ["add", "."], [*author, "commit", "-m", "Snapshot"]):
        run("git", *command, cwd=folder)
    return folder


@pytest.fixture
def reusing(tmp_path):
    """An environment in which a build takes the main build's objects, and all of the core's."""
    log = tmp_path / "compiled.txt"
    log.touch()
    launcher = [sys.executable, "-IS", Path(__file__).with_name("reuse_objects.py"), BUILD, log]
    settings = (BUILD / "CMakeCache.txt").read_text()
    # The objects are only of use with the nanobind that they were compiled with.
    constraints = str(ROOT / "scripts" / "constraints.txt")
    yield os.environ | {
        "CMAKE_CXX_COMPILER_LAUNCHER": ";".join(map(str, launcher)),
        "CXX": re.search("^CMAKE_CXX_COMPILER:.*?=(.*)", settings, re.MULTILINE)[1],
        "PIP_BUILD_CONSTRAINT": constraints,
        "PIP_CONSTRAINT": constraints,
        "TMPDIR": str(tmp_path),
    }
    assert [name for name in log.read_text().splitlines() if "stoker_core.dir" in name] == []
