"""Flows from Python: the same bytes as in C++, and the promises about order and memory."""

import gc
import json
import pickle
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import BUILD, ROOT, assert_same, column, numbers, photo, run, write_classes
from PIL import Image, ImageOps
from safetensors.numpy import load_file

import stoker
from stoker import image


def test_importing_needs_numpy_alone():
    script = """if True:
        import sys, numpy.random
        before = set(sys.modules)
        import stoker
        list(stoker.from_items([{"x": 1}]).map(lambda sample: sample).batch(1))
        new = {name.partition(".")[0] for name in set(sys.modules) - before}
        print(sorted(new - sys.stdlib_module_names))
    """
    assert run(sys.executable, "-c", script).stdout.strip() == "['stoker']"


def test_the_stubs_are_up_to_date(tmp_path):
    run(ROOT / "scripts" / "stubs.sh", tmp_path / "made.pyi")
    committed = (ROOT / "python" / "stoker" / "_core.pyi").read_text()
    assert (tmp_path / "made.pyi").read_text() == committed, "run: make stubs"


def test_the_command_is_installed(tmp_path):
    command = Path(sys.executable).parent / "stoker"
    run(command, "pack", write_classes(tmp_path / "photos", 2), tmp_path / "photos.stk")
    assert stoker.pack_info(tmp_path / "photos.stk").classes == ["blue", "green", "red"]
    assert "No such file" in run(command, "info", tmp_path / "absent", status=1).stderr
    assert run(command, "--version").stdout.split() == ["stoker", stoker.__version__]


def test_a_flow_gives_the_same_bytes_as_in_cpp(tmp_path):
    paths = [tmp_path / f"{index}.{'jpg' if index % 3 else 'png'}" for index in range(11)]
    for index, path in enumerate(paths):
        photo(60 + index, 90 - index, index).save(path)
    mean, std = image.imagenet_mean, image.imagenet_std
    stages = [["shuffle", 7], ["RandomResizedCrop", 40], ["RandomCrop", 36, 4]]
    stages += [["RandomFlip", 0.5, False], ["ToTensor", mean, std], ["batch", 4]]
    request = json.dumps({"paths": list(map(str, paths)), "operations": stages})
    run(BUILD / "tests" / "transform", tmp_path / "cpp.safetensors", input=request)

    start = stoker.open_images(paths).seed(7).shuffle().map(image.RandomResizedCrop(40))
    rest = [image.RandomCrop(36, padding=4), image.RandomFlip(), image.ToTensor(mean, std)]
    expected = load_file(tmp_path / "cpp.safetensors")
    # Nor does a Python stage in between change them, wherever it runs.
    for flow in [start, start.map(dict.copy), start.map(dict.copy, processes=2)]:
        batches = [batch["image"].tobytes() for batch in flow.map(*rest).batch(4)]
        assert batches == [expected[str(index)].tobytes() for index in range(3)]


def test_batches_share_the_cores_memory_and_stay_intact():
    pixels = np.random.default_rng(0).integers(0, 256, (40, 128, 128, 3), np.uint8)
    flow = stoker.from_items({"image": pixels}).batch(4)
    batches = list(flow)
    list(flow)
    del flow
    gc.collect()
    assert not batches[0]["image"].flags.owndata
    assert batches[0]["image"].flags.writeable
    np.testing.assert_array_equal(np.concatenate([batch["image"] for batch in batches]), pixels)


def test_crops_of_one_image_differ_by_sample_and_epoch_but_not_by_threads():
    flow = stoker.from_items([{"image": photo(80, 80)}] * 64).map(image.RandomResizedCrop(16))
    crops = [sample["image"].tobytes() for epoch in (0, 1) for sample in flow.epoch(epoch)]
    assert len(set(crops)) == 128
    for threads in (0, 1, 2, 8):
        assert_same(list(flow.prefetch(threads=threads)), list(flow.epoch(0)))


def test_each_loop_is_the_next_epoch():
    flow = numbers(50).shuffle()
    assert column(flow) == column(flow.epoch(0))
    next(iter(flow))
    assert column(flow) == column(flow.epoch(2)) != column(flow.epoch(0))


@pytest.mark.parametrize("size", [63, 64, 65])
def test_a_shuffle_is_a_permutation_whose_first_batch_spans_the_classes(size):
    flow = stoker.from_items({"id": range(size), "label": np.arange(size) // 17}).shuffle()
    assert sorted(column(flow)) == list(range(size))
    assert set(next(iter(flow.batch(32)))["label"]) == {0, 1, 2, 3}


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("taken", [2, 4])
def test_after_a_resume_every_epoch_is_whole(streamed, taken):
    def make():
        source = stoker.from_iterable(range(14), fields="id") if streamed else numbers(14)
        return source.seed(5).shuffle(buffer=6).batch(4)

    flow, resumed = make(), make()
    loop = iter(flow)
    seen = [next(loop) for _ in range(taken)]
    state = pickle.loads(pickle.dumps(flow.state_dict()))
    resumed.load_state_dict(state)
    assert resumed.state_dict() == state
    if taken < 4:
        seen += resumed
    assert_same(seen, list(flow.epoch(0)))
    for epoch in (1, 2, 3):
        assert_same(list(resumed), list(flow.epoch(epoch)))


def test_saved_on_four_ranks_it_resumes_on_two():
    flow = numbers(30).shuffle().batch(8)
    saver = flow.shard(3, 4)
    next(iter(saver))
    ranks = [flow.shard(rank, 2) for rank in range(2)]
    for rank in ranks:
        rank.load_state_dict(saver.state_dict())
    assert column(part for step in zip(*ranks, strict=True) for part in step) == column(flow)[8:]


def test_with_fewer_samples_than_ranks_all_take_the_same_steps():
    ranks = [numbers(2).batch(4).shard(rank, 3) for rank in range(3)]
    assert [len(rank) for rank in ranks] == [1, 1, 1]
    assert [len(batch.get("id", ())) for rank in ranks for batch in rank] == [1, 1, 0]


def test_a_function_sees_the_pixels_that_pillow_does(tmp_path):
    picture = photo(20, 30)
    picture.convert("CMYK").save(tmp_path / "cmyk.jpg")
    picture.save(tmp_path / "png.JPEG", "PNG")
    for orientation in range(1, 9):
        exif = Image.Exif()
        exif[0x0112] = orientation
        picture.save(tmp_path / f"turned{orientation}.jpg", exif=exif)
    samples = list(stoker.open_images(tmp_path).map(lambda sample: sample))
    assert len(samples) == 10
    for sample in samples:
        expected = ImageOps.exif_transpose(Image.open(sample["path"])).convert("RGB")
        np.testing.assert_array_equal(sample["image"], expected)


def test_bad_files_are_named_or_on_request_skipped(tmp_path):
    photos = write_classes(tmp_path / "photos", 50, names=["blue", "red"], suffix=".jpg")
    (photos / "blue" / "3.jpg").write_bytes((photos / "blue" / "3.jpg").read_bytes()[:-60])
    (photos / "red" / "4.jpg").write_bytes(b"")
    with pytest.raises(stoker.DataError, match=r"blue/3\.jpg"):
        list(stoker.open(photos).batch(8))
    result = stoker.pack(photos, tmp_path / "photos.stk", skip_bad=True)
    assert (result.records, len(result.skipped)) == (98, 2)
    assert "red/4.jpg: the file is empty" in result.skipped[1]


def test_users_pack_their_own_fields(tmp_path):
    photo(9, 7).save(tmp_path / "a.jpg")

    def make(sample):
        index = sample["index"]
        fields = {"image": tmp_path / "a.jpg", "text": "é" * index, "raw": bytes([index, 255])}
        return fields | {"depth": np.full((index, 2), 0.5, np.float16), "even": index % 2 == 0}

    flow = stoker.from_items(range(5), fields="index").map(make, processes=1)
    assert stoker.pack(flow, tmp_path / "own.stk").written
    assert not stoker.pack(flow, tmp_path / "own.stk").written
    assert stoker.verify(tmp_path / "own.stk") == []
    assert_same(list(stoker.open(tmp_path / "own.stk")), list(flow))
    fields = stoker.pack_info(tmp_path / "own.stk").fields
    assert [field.kind for field in fields] == ["image", "text", "bytes", "array", "array"]
    assert fields[0].encodings == ["image-file"]


def test_errors_and_warnings_are_pythons_own(tmp_path):
    with pytest.raises(FileNotFoundError, match="absent") as missing:
        stoker.open(tmp_path / "absent")
    assert isinstance(pickle.loads(pickle.dumps(missing.value)), stoker.IoError)
    with pytest.raises(ValueError, match="the batch size must be at least 1"):
        numbers(3).batch(0)
    with pytest.raises(stoker.UsageError, match="'gray'"):
        image.Decode(color="gray")
    with pytest.raises(stoker.UsageError, match="expected a function or an operation"):
        numbers(3).map(image.RandomFlip)
    (write_classes(tmp_path / "photos", 1) / "none").mkdir()
    with pytest.warns(stoker.StokerWarning, match="none") as caught:
        stoker.open(tmp_path / "photos")
    assert caught[0].filename == __file__


def test_names_that_are_not_utf8_survive(tmp_path):
    folder = tmp_path / "photos" / "caf\udce9"
    folder.mkdir(parents=True)
    photo(4, 4).save(folder / "\udcff.png")
    assert Path(next(iter(stoker.open_images(folder)))["path"]) == folder / "\udcff.png"


def test_reprs_tell_what_things_are():
    flow = numbers(1200).shuffle().map(image.Resize((3, 4)), column).batch(8, drop_last=True)
    assert repr(flow) == (
        "<DataFlow of 1200 samples: seed(0).shuffle().map(Resize(3x4)).map(column)"
        ".batch(8, drop_last)>"
    )
    assert "us/sample" in repr(flow.stats())
    assert repr(stoker.KeepBest("val/loss")) == "KeepBest(metric='val/loss', mode=None)"
