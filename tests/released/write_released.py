"""Writes a release's files into a new folder. `make test` must have built the C++ tests."""

import itertools
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import released_programs as programs
from PIL import Image

TORCH_TESTS = Path(__file__).resolve().parents[2] / "build/tests/torch_tests"


def write_photos(folder):
    for name, size in programs.PHOTOS.items():
        pixels = programs.pattern(*size, 3)
        if name == "cat/tiled.jpg":
            pixels = pixels // 2 + np.random.default_rng(0).integers(0, 99, pixels.shape, np.uint8)
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(folder / name, quality=90)


def position():
    flow = programs.shuffled_numbers()
    list(flow)
    loop = iter(flow)
    list(itertools.islice(loop, 2))
    state = flow.state_dict()
    return {"state": state, "rest": [batch["id"].tolist() for batch in loop]}


def main(folder):
    folder.mkdir()  # It fails if the folder is there, since released files are never rewritten.
    write_photos(folder / "photos")
    programs.write_pack(folder / "photos", folder / "pack")
    programs.train(folder, folder / "python-run", programs.STOP_STEP)
    options = ["--gtest_also_run_disabled_tests", "--gtest_filter=Released.DISABLED_Write"]
    subprocess.run([TORCH_TESTS, *options], cwd=folder, check=True)
    launcher = ["-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    subprocess.run([sys.executable, *launcher, "--nproc-per-node=2", __file__, folder], check=True)
    for page in folder.glob("*/report.html"):
        page.unlink()
    (folder / "position.json").write_text(json.dumps(position()) + "\n")
    (folder / "descriptions.json").write_text(json.dumps(programs.descriptions(), indent=1) + "\n")


if __name__ == "__main__":
    if "RANK" in os.environ:
        programs.fine_tune(Path(sys.argv[1]) / "ranks-run", epochs=1)
    else:
        main(Path(sys.argv[1]))
