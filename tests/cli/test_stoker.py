"""The `stoker` command, run as a person or a script would."""

import os
import pty
import resource
import signal
import struct
import subprocess
import time

import numpy as np
import pytest
from helpers import COLORS, STOKER, run, run_json, shared, write_classes
from PIL import Image


@pytest.fixture
def photos(tmp_path):
    return write_classes(tmp_path / "my photos", 4, size=(40, 60), suffix=".jpg")


@pytest.fixture
def packed(photos, tmp_path):
    run(STOKER, "pack", photos, tmp_path / "photos.stk")
    return tmp_path / "photos.stk"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("command", ["pack", "info", "verify", "preview", "bench"])
def test_help_and_failures(command, tmp_path):
    assert f"stoker {command}" in run(STOKER, command, "--help").stdout
    assert "required" in run(STOKER, command, status=2).stderr
    paths = [tmp_path / "absent", tmp_path / "out"][: 2 if command == "pack" else 1]
    assert "absent: No such file" in run(STOKER, command, *paths, status=1).stderr


def test_info_describes_packs_and_sources(photos, packed):
    for path in (photos, packed):
        info = run_json(STOKER, "info", path)
        assert (info["samples"], info["classes"]) == (12, list(COLORS))
        assert [field["name"] for field in info["fields"]] == ["image", "label"]
    assert info["bytes"] == sum(shard.stat().st_size for shard in packed.glob("shard-*"))
    assert "'blue', 'green', 'red'" in run(STOKER, "info", packed).stdout


def test_a_different_pack_is_replaced_only_when_told(photos, packed):
    assert "Nothing to do" in run(STOKER, "pack", photos, packed).stdout
    (photos / "red" / "0.jpg").unlink()
    assert "a different pack" in run(STOKER, "pack", photos, packed, status=1).stderr
    more = write_classes(photos.parent / "more", 1)
    assert run_json(STOKER, "pack", more, packed, "--append")["records"] == 15
    assert run_json(STOKER, "pack", photos, packed, "--replace")["records"] == 11


def test_skip_bad_lists_what_it_left_out(photos, tmp_path):
    damaged = photos / "red" / "\x1b[2Jcut.jpg"
    damaged.write_bytes((photos / "red" / "0.jpg").read_bytes()[:-200])
    message = "red/\\x1b[2Jcut.jpg: damaged JPEG: the file is truncated"
    assert message in run(STOKER, "pack", photos, tmp_path / "a.stk", status=1).stderr
    output = run(STOKER, "pack", photos, tmp_path / "a.stk", "--skip-bad").stdout
    assert message in output
    assert "Packed 12 samples" in output


def test_classes_can_be_taken_from_the_training_pack(packed, tmp_path):
    validation = write_classes(tmp_path / "val", 1, names=["red"])
    run(STOKER, "pack", validation, tmp_path / "val.stk", "--classes", packed)
    assert run_json(STOKER, "info", tmp_path / "val.stk")["classes"] == list(COLORS)
    assert run(STOKER, "preview", "val.stk", cwd=tmp_path).stdout.startswith("red\n")


def test_verify_names_the_shard_and_record(packed):
    assert run_json(STOKER, "verify", packed)["ok"]
    (shard,) = packed.glob("shard-*")
    data = bytearray(shard.read_bytes())
    data[data.index(b"green/1.jpg") - 100] ^= 1
    shard.write_bytes(data)
    (problem,) = run_json(STOKER, "verify", packed, status=1)["problems"]
    assert problem == f"{shard}, record 5: damaged: the checksum of field 'image' does not match"


def test_preview_draws_the_samples_that_it_names(packed, tmp_path):
    output = run(STOKER, "preview", packed, "-o", tmp_path / "grid.png", "-n", 8, "--size", 60)
    grid = np.asarray(Image.open(tmp_path / "grid.png"))
    names = output.stdout.splitlines()[0].split(" | ")
    assert grid.shape == (80, 8 * 64 + 4, 3)
    assert grid[64:76, 4:40].max() > 200, "the label is written below"
    for index, name in enumerate(names):
        middle = grid[24:44, 64 * index + 10 : 64 * index + 50].mean((0, 1))
        np.testing.assert_allclose(middle, COLORS[name], atol=10)


def test_bench_reports_its_stages(packed):
    result = run_json(STOKER, "bench", packed, "--seconds", 0, "--batch-size", 4, "--threads", 3)
    assert (result["samples"], result["threads"]) == (4, 3)
    assert "RandomResizedCrop(224) + RandomFlip" in result["stages"][1]["name"]


def test_a_terminal_gets_a_bar_and_a_pipe_gets_none(packed):
    command = [STOKER, "bench", packed, "--seconds", "1"]
    assert run(*command).stderr == ""
    reader, writer = pty.openpty()
    subprocess.run(command, stdout=subprocess.DEVNULL, stderr=writer, env={"TERM": "xterm"})
    shown = os.read(reader, 4096)
    assert b"\r\x1b[KMeasuring [" in shown
    assert b" left" in shown


def test_a_full_disk_harms_no_pack(packed, tmp_path):
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))

    before, larger = contents(packed), write_classes(tmp_path / "larger", 20)
    for output in (packed, tmp_path / "new.stk"):
        result = run(
            STOKER, "pack", larger, output, "--replace", status=1, preexec_fn=limit_file_size
        )
        assert "cannot write" in result.stderr
    assert contents(packed) == before
    assert not (tmp_path / "new.stk").exists()


def test_a_killed_pack_does_not_open_and_can_be_run_again(tmp_path):
    rows, source, output = 400_000, tmp_path / "images", tmp_path / "a.stk"
    source.write_bytes(struct.pack(">4I", 0x803, rows, 4, 4) + bytes(16 * rows))
    process = subprocess.Popen([STOKER, "pack", source, output, "--shard-size", "1"])
    while process.poll() is None and not list(output.glob("shard-00001-*")):
        time.sleep(0.002)
    process.kill()
    assert process.wait() == -signal.SIGKILL
    assert "unfinished" in run(STOKER, "info", output, status=1).stderr
    assert run_json(STOKER, "pack", source, output)["records"] == rows
    assert len(list(output.glob("shard-*"))) == 1


def test_the_mnist_test_set_is_packed(tmp_path):
    run(STOKER, "pack", shared("mnist/t10k-images-idx3-ubyte.gz"), tmp_path / "a.stk")
    assert run_json(STOKER, "info", tmp_path / "a.stk")["samples"] == 10_000
    output = run(STOKER, "preview", "a.stk", "--in-order", "-n", 8, cwd=tmp_path).stdout
    assert output.startswith("7 | 2 | 1 | 0 | 4 | 1 | 4 | 9\n")
