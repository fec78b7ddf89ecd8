"""`stoker-classify`, run as a person would."""

import csv
import json
import shutil
import signal
import subprocess
import time

import pytest
import torch
import torchvision
from helpers import CLASSIFY, COLORS, STOKER, photo, run, run_json, write_classes
from PIL import Image
from safetensors.torch import load_file
from torchvision.transforms import functional


def training(data, run_dir, *options):
    options = ["--device", "cpu", "--batch-size", 8, *options]
    return [CLASSIFY, "train", data, "--run-dir", run_dir, *options]


def metrics(run_dir):
    lines = (run_dir / "metrics.jsonl").read_text().splitlines()
    varying = ("seconds", "time/", "speed/", "memory/")
    records = [json.loads(line).items() for line in lines]
    steady = [
        {name: one for name, one in record if not name.startswith(varying)} for record in records
    ]
    return [record for record in steady if record.keys() != {"step", "epoch"}]


def saved_steps(run_dir):
    return [int(path.name[5:]) for path in run_dir.glob("checkpoints/step-*")]


def interrupt(command, run_dir, step, signal_number):
    """Sends a signal once a checkpoint of that step or a later one exists."""
    process = subprocess.Popen(list(map(str, command)), stderr=subprocess.PIPE, text=True)
    while process.poll() is None and max(saved_steps(run_dir), default=0) < step:
        time.sleep(0.005)
    process.send_signal(signal_number)
    return process.communicate()[1], process.returncode


def test_a_run_killed_again_and_again_ends_as_one_left_alone(tmp_path):
    run(STOKER, "pack", write_classes(tmp_path / "photos", 100), tmp_path / "photos.stk")
    alone, killed = tmp_path / "alone", tmp_path / "killed"
    options = ["--epochs", 8, "--checkpoint-every", 7]
    run(*training(tmp_path / "photos.stk", alone, *options))
    command = training(tmp_path / "photos.stk", killed, *options)
    for step, threads in [(7, 1), (34, 8), (90, 2)]:
        _, status = interrupt([*command, "--threads", threads], killed, step, signal.SIGKILL)
        assert status == -signal.SIGKILL
    messages, status = interrupt(command, killed, max(saved_steps(killed)) + 1, signal.SIGTERM)
    assert status == 3
    assert "and saved" in messages
    assert "Resuming" in run(*command).stderr

    assert metrics(killed) == metrics(alone)
    files = sorted(path.relative_to(alone) for path in alone.rglob("*.safetensors"))
    assert len(files) == 7, "the best weights, their checkpoint, and the last two"
    for file in files:
        assert (killed / file).read_bytes() == (alone / file).read_bytes()
    assert "already finished" in run(*command).stderr
    assert "the flow was seed(0)" in run(*command, "--seed", 1, status=1).stderr


def test_predict_needs_only_the_run_and_a_missing_class_shifts_nothing(tmp_path):
    photos = write_classes(tmp_path / "photos", 20, size=(70, 90), suffix=".jpg")
    validation = write_classes(tmp_path / "val", 3, size=(100, 80), names=["green", "red"])
    result = run_json(*training(photos, tmp_path / "run", "--val", validation, "--epochs", 5))
    assert result["val_accuracy"] == 1
    shutil.rmtree(photos)
    moved = (tmp_path / "run").rename(tmp_path / "moved")

    lines = run(CLASSIFY, "predict", moved, validation).stdout.splitlines()
    assert [line.split("\t")[1] for line in lines] == ["green"] * 3 + ["red"] * 3
    top = run_json(CLASSIFY, "predict", moved, validation / "red" / "0.png", "--top", 9)["top"]
    assert {entry["class"] for entry in top} == set(COLORS)
    assert sum(entry["probability"] for entry in top) == pytest.approx(1)

    (validation / "broken.jpg").write_text("oops")
    assert (
        "broken.jpg: the file is not"
        in run(CLASSIFY, "predict", moved, validation, status=1).stderr
    )


@pytest.mark.parametrize("name", ["resnet18", "resnet34", "resnet50", "resnet101", "resnet152"])
def test_torchvision_loads_our_resnets_and_predicts_the_same(tmp_path, name):
    photos = write_classes(tmp_path / "photos", 8, size=(33, 33))
    options = ["--model", name, "--epochs", 1, "--val-share", 0, "--lr", 1e-5]
    weights = run_json(*training(photos, tmp_path / "run", *options))["weights"]
    theirs = torchvision.models.get_model(name, num_classes=3).eval()
    theirs.load_state_dict(load_file(weights), strict=True)

    photo(33, 33).save(tmp_path / "photo.png")
    top = run_json(
        CLASSIFY, "predict", tmp_path / "run", tmp_path / "photo.png", "--top", 3, "--device", "cpu"
    )["top"]
    recipe = json.loads((tmp_path / "run" / "classifier.json").read_text())
    pixels = functional.to_tensor(Image.open(tmp_path / "photo.png"))
    with torch.no_grad():
        expected = theirs(functional.normalize(pixels, recipe["mean"], recipe["std"])[None])[0]
    ours = {entry["class"]: entry["probability"] for entry in top}
    assert [ours[name] for name in COLORS] == pytest.approx(
        expected.softmax(0).tolist(), rel=1e-2, abs=1e-30
    )
    shutil.rmtree(tmp_path / "run")


def test_wrong_input_is_refused_before_training(tmp_path):
    photos = write_classes(tmp_path / "photos", 2, names=["blue", "red"])
    other = write_classes(tmp_path / "other", 1, names=["green"])
    run_dir = tmp_path / "run"
    assert "'green'" in run(*training(photos, run_dir, "--val", other), status=1).stderr
    assert "no labels" in run(*training(photos / "red", run_dir), status=1).stderr
    assert "expected at least 2 classes" in run(*training(other, run_dir), status=1).stderr
    assert "--epochs" in run(*training(photos, run_dir, "--epochs", 0), status=2).stderr
    assert "not a run" in run(CLASSIFY, "predict", photos, other, status=1).stderr
    assert not run_dir.exists()
    assert "'label'" in run(*training(photos, run_dir, "--test", other / "green"), status=1).stderr
    assert saved_steps(run_dir) == []


def test_the_ends_of_a_tiny_wide_image_are_seen(tmp_path):
    for name, left in [("left", 0), ("right", 56)]:
        (tmp_path / "marks" / name).mkdir(parents=True)
        for index in range(20):
            image = Image.new("L", (64, 16))
            image.paste(200 + index, (left, 0, left + 8, 16))
            image.save(tmp_path / "marks" / name / f"{index}.png")
    command = training(tmp_path / "marks", tmp_path / "run", "--val", tmp_path / "marks")
    assert run_json(*command)["val_accuracy"] == 1


def test_splits_of_a_table_and_names_that_would_break_a_row(tmp_path):
    write_classes(tmp_path, 4, names=["blue", "red"])
    rows = [
        f'{colour}/{number}.png,"{name}",{"train" if number else "val"}\n'
        for colour, name in [("blue", "=1+1"), ("red", "a\tb")]
        for number in range(4)
    ]
    (tmp_path / "all.csv").write_text("path,kind,split\n" + "".join(rows))
    options = ["--label", "kind", "--split", "train", "--val-split", "val", "--epochs", 1]
    assert "of 2 images" in run(*training(tmp_path / "all.csv", tmp_path / "run", *options)).stdout
    shutil.copy(tmp_path / "red/0.png", tmp_path / '-x,"y"\n\t.png')
    command = [CLASSIFY, "predict", "--top", 2, "--device", "cpu", tmp_path / "run"]
    (line,) = run(*command, "--", '-x,"y"\n\t.png', cwd=tmp_path).stdout.splitlines()
    assert len(line.split("\t")) == 5
    output = run(*command, "--csv", "--", '-x,"y"\n\t.png', cwd=tmp_path).stdout
    (row,) = csv.DictReader(output.splitlines())
    assert row["path"] == '\'-x,"y"\\n\\t.png'
    assert {row["class"], row["class_2"]} == {"'=1+1", "a\\tb"}
