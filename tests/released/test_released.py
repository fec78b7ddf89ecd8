"""What release 0.1 wrote opens whole. Pillow, safetensors and plain PyTorch say what is in it."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import released_programs as programs
import torch
from helpers import column
from PIL import Image
from safetensors.torch import load_file

import stoker
from stoker import image
from stoker.torch import TorchLearner, tensors

# A ResourceWarning may come from collecting what an earlier test has left.
pytestmark = pytest.mark.filterwarnings("error", "default::ResourceWarning")


@pytest.fixture
def released(tmp_path):
    return shutil.copytree(Path(__file__).parent / "0.1", tmp_path / "released")


def pixels_in(released):
    names = [*programs.PHOTOS, "cat/tiny.png"]
    files = [np.asarray(Image.open(released / "photos" / name)) for name in names]
    return [*files, programs.pattern(9, 11, 3)]


def plain(value):
    if isinstance(value, list):
        return list(map(plain, value))
    array = np.asarray(value)
    return array.dtype, array.shape, array.tobytes()


def test_the_pack_has_every_kind_and_encoding_and_gives_its_samples(released):
    info = stoker.pack_info(released / "pack")
    assert len({field.kind for field in info.fields}) == 7
    assert len({name for field in info.fields for name in field.encodings}) == 7
    assert [shard.records for shard in info.shards] == [4, 2]
    assert stoker.verify(released / "pack") == []
    flow = stoker.open(released / "pack")
    assert flow.classes == programs.CLASSES
    for index, (sample, pixels) in enumerate(zip(flow, pixels_in(released), strict=True)):
        expected = {"image": pixels, **programs.fields_of(index)}
        assert list(sample) == list(expected)
        for name, value in expected.items():
            assert plain(sample[name]) == plain(value), (index, name)


def test_the_tile_index_gives_the_pixels_of_a_crop(released):
    flow = stoker.open(released / "pack").take(1).select("image").map(image.CenterCrop((8, 16)))
    np.testing.assert_array_equal(next(iter(flow))["image"], pixels_in(released)[0][32:40, 40:56])


def test_the_pack_knows_its_sources_again_and_takes_more(released):
    assert programs.write_pack(released / "photos", released / "pack") == [False, False]
    more = stoker.open(released / "pack").skip(5)
    assert stoker.pack(more, released / "pack", if_exists="append").records == 7
    assert column(stoker.open(released / "pack"), "label") == [0, 0, 1, 1, 0, 0, 0]


def test_a_flow_goes_on_from_the_position(released):
    saved, flow = json.loads((released / "position.json").read_text()), programs.shuffled_numbers()
    flow.load_state_dict(saved["state"])
    assert [batch["id"].tolist() for batch in flow] == saved["rest"]
    assert len(saved["rest"]) == 5


def test_what_a_resume_compares_is_described_in_the_same_words(released):
    assert programs.descriptions() == json.loads((released / "descriptions.json").read_text())


def train_plainly(released):
    """The loss, the weights and their average after each step."""
    model, optimizer, scheduler = programs.torch_parts()
    flow, average, steps = tensors(programs.training_flow(released)), None, []
    for _ in range(programs.EPOCHS):
        for batch in flow:
            loss = programs.loss_of(model, batch)
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            scheduler.step()
            weights = {name: one.clone() for name, one in model.state_dict().items()}
            average = {
                name: (one + (average or weights)[name]) / 2 for name, one in weights.items()
            }
            steps.append((loss.item(), weights, average))
    return zip(*steps, strict=True)


def test_the_run_goes_on_to_the_end_of_a_plain_loop(released):
    run_dir = released / "python-run"
    losses, weights, averages = train_plainly(released)
    saved = load_file(stoker.last_weights(run_dir))
    torch.testing.assert_close(saved, weights[programs.STOP_STEP - 1])
    torch.testing.assert_close(load_file(stoker.best_weights(run_dir)), averages[2])
    before = (run_dir / "metrics.jsonl").read_bytes()

    history, model, diary = programs.train(released, run_dir)
    assert "from step 4, in epoch 2 of 3." in (run_dir / "log.txt").read_text()
    assert (run_dir / "metrics.jsonl").read_bytes().startswith(before)
    assert history.values("loss") == pytest.approx(losses, rel=1e-4)
    assert len(history.values("val/loss")) == programs.EPOCHS
    assert diary.steps == list(range(1, 10))
    torch.testing.assert_close(dict(model.state_dict()), weights[-1])
    torch.testing.assert_close(load_file(stoker.averaged_weights(run_dir)), averages[-1])


@pytest.mark.parametrize("fused", [False, True])
def test_python_takes_over_the_cpp_run_with_its_optimizer_state(released, fused):
    """The program is that of released_test.cpp."""

    def parts():
        model = torch.nn.Linear(2, 1)
        model.load_state_dict({"weight": torch.full((1, 2), 0.25), "bias": torch.tensor([-1.0])})
        return model, torch.optim.Adam(model.parameters(), 0.1, fused=fused)

    def loss_of(model, batch):
        return (model(batch["x"]).squeeze(1) - batch["x"].prod(1)).square().mean()

    inputs = np.arange(20, dtype=np.float32).reshape(10, 2) / 8
    flow = stoker.from_items({"x": inputs}).seed(1).shuffle().batch(4)
    plain, optimizer = parts()
    for epoch, rate in enumerate([0.1, 0.1, 0.01]):
        optimizer.param_groups[0]["lr"] = rate
        for batch in tensors(flow.epoch(epoch)):
            optimizer.zero_grad()
            loss_of(plain, batch).backward()
            optimizer.step()

    model, optimizer = parts()
    torch.nn.init.zeros_(model.weight)  # Only the checkpoint can lead to the same end.
    callbacks = [
        stoker.Validate(flow),
        stoker.KeepBest("val/loss"),
        stoker.Schedule("lr", stoker.piecewise({0: 0.1, 2: 0.01})),
    ]
    learner = TorchLearner(model, optimizer, loss_of, device="cpu")
    stoker.Trainer(learner, flow, run_dir=released / "cpp-run", callbacks=callbacks).fit(3)
    torch.testing.assert_close(model.state_dict(), plain.state_dict())


def test_the_report_is_drawn_again(released):
    page = Path(stoker.report([released / "python-run"])).read_text()
    for shown in ("from the first step", "spread", "picture", "val/loss", "RandomResizedCrop(4)"):
        assert shown in page
    assert "piecewise" in Path(stoker.report([released / "cpp-run"])).read_text()


def test_a_newer_position_or_unpacked_folder_is_refused(tmp_path):
    flow, newer = programs.shuffled_numbers(), "written by a newer Stoker in format version 2"
    with pytest.raises(stoker.DataError, match=newer):
        flow.load_state_dict(flow.state_dict() | {"version": 2})
    stoker.unpack(stoker.from_items({"id": [0]}), tmp_path)
    description = json.loads((tmp_path / "unpacked.json").read_text())
    (tmp_path / "unpacked.json").write_text(json.dumps(description | {"version": 2}))
    with pytest.raises(stoker.DataError, match=newer):
        stoker.open(tmp_path)
