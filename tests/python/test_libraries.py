"""Other libraries' transforms and collators, as their users have them."""

import os

os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"  # Or importing it asks PyPI for news.

import albumentations
import numpy as np
import pytest
import tokenizers
import torch
import torchvision
import transformers
from helpers import assert_same, scene, write_classes
from torchvision.transforms import v2

import stoker
from stoker.torch import tensors


@pytest.mark.slow
def test_torchvision_code_is_reproducible_unchanged(tmp_path):
    steps = [v2.RandomResizedCrop(8), v2.ColorJitter(0.4), v2.ToImage(), v2.RandomErasing()]
    folder = torchvision.datasets.ImageFolder(write_classes(tmp_path, 4), v2.Compose(steps))
    one, two = (
        stoker.from_items(folder, fields=("image", "label"), processes=count).batch(5)
        for count in (1, 2)
    )
    with pytest.raises(stoker.UsageError, match="would pass over"):
        one.map(folder.transform)
    first = list(one)
    assert first[0]["image"].shape == (5, 3, 8, 8)
    assert_same(first, list(two))
    assert not np.array_equal(first[0]["image"], next(iter(one))["image"])


@pytest.mark.slow
def test_albumentations_moves_masks_and_boxes_alike_wherever_it_runs():
    transform = albumentations.Compose(
        [
            albumentations.RandomCrop(40, 40),
            albumentations.HorizontalFlip(),
            albumentations.OneOf([albumentations.GaussNoise(), albumentations.ColorJitter()], p=1),
        ],
        albumentations.BboxParams("pascal_voc", label_fields=["labels"], min_area=0.5),
    )
    source = stoker.from_items([scene(count) for count in (0, 1, 50)] * 8)
    flow = source.map(stoker.Albumentations(transform))
    samples = list(flow.prefetch(threads=1))
    assert_same(samples, list(source.map(stoker.Albumentations(transform), threads=8)))
    assert_same(samples, list(source.map(stoker.Albumentations(transform), processes=2)))
    assert len({sample["image"].tobytes() for sample in [*samples, *flow.epoch(1)]}) == 48
    for sample in samples:
        assert (sample["name"], sample["labels"].dtype) == ("a", np.int64)
        assert sample["boxes"].shape == (len(sample["labels"]), 4)
        assert set(sample["labels"]) == set(np.unique(sample["mask"])) - {0}
        for label, box in zip(sample["labels"], sample["boxes"], strict=True):
            rows, columns = np.nonzero(sample["mask"] == label)
            edges = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
            np.testing.assert_allclose(box, edges, atol=1e-3)


def test_albumentations_moves_every_mask_and_drops_rows_with_their_boxes():
    transform = albumentations.Compose(
        [albumentations.Crop(7, 0, 19, 8), albumentations.HorizontalFlip(p=1)],
        albumentations.BboxParams("pascal_voc"),
    )
    for count, labels, areas in [(4, [2, 3], [36, 18]), (1, [], []), (0, [], [])]:
        sample = scene(count)
        sample["masks"] = sample["mask"] == sample["labels"][:, None, None]
        sample |= {"depth": sample["mask"] / 2, "area": np.full(count, 36.0)}
        (moved,) = stoker.from_items([sample]).map(stoker.Albumentations(transform))
        np.testing.assert_array_equal(moved["mask"], sample["mask"][:8, 18:6:-1])
        np.testing.assert_array_equal(moved["depth"], moved["mask"] / 2, strict=True)
        assert (list(moved["labels"]), list(moved["area"])) == (labels, pytest.approx(areas))
        expected = moved["mask"] == moved["labels"][:, None, None]
        np.testing.assert_array_equal(moved["masks"], expected, strict=True)
    pair = stoker.from_items([sample | {"right": sample["image"]}])
    with pytest.raises(stoker.UsageError, match=r"'right' behind.*additional_targets"):
        list(pair.map(stoker.Albumentations(transform)))


def test_albumentations_never_leaves_boxes_behind_or_misreads_them():
    flip = [albumentations.HorizontalFlip()]
    with pytest.raises(stoker.UsageError, match="give Compose its bbox_params"):
        list(stoker.from_items([scene(1)]).map(stoker.Albumentations(albumentations.Compose(flip))))
    with pytest.raises(stoker.UsageError, match="format 'pascal_voc', got 'coco'"):
        stoker.Albumentations(albumentations.Compose(flip, albumentations.BboxParams("coco")))


@pytest.fixture
def tokenizer():
    words = ["[PAD]", "[UNK]", "[MASK]", *"abcdefgh"]
    model = tokenizers.models.WordLevel({word: at for at, word in enumerate(words)}, "[UNK]")
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizers.Tokenizer(model), pad_token="[PAD]", mask_token="[MASK]"
    )


@pytest.mark.parametrize("name", ["WithPadding", "ForSeq2Seq", "ForTokenClassification", "default"])
def test_a_hugging_face_collator_gives_what_it_gives_a_data_loader(tokenizer, name):
    rows = [
        {"input_ids": [3 + index] * (4 if name == "default" else 1 + index)} for index in range(7)
    ]
    for row in rows:
        row |= {"labels": row["input_ids"]} if name.startswith("For") else {"label": 1}
    collator = transformers.default_data_collator
    if name != "default":
        collator = getattr(transformers, f"DataCollator{name}")(tokenizer)
    ours = list(tensors(stoker.from_items(rows).batch(3, collate=collator)))
    theirs = torch.utils.data.DataLoader(rows, 3, collate_fn=collator)
    torch.testing.assert_close(ours, [dict(batch) for batch in theirs], rtol=0, atol=0)


@pytest.mark.slow
def test_a_random_collator_repeats_in_processes(tokenizer):
    collator = transformers.DataCollatorForLanguageModeling(tokenizer, mlm_probability=0.5)
    source = stoker.from_items([{"input_ids": list(range(3, 11))}] * 12)
    flow = source.batch(4, collate=collator, processes=1)
    batches = list(flow.epoch(0))
    assert_same(batches, list(flow.epoch(0)))
    assert len({batch["labels"].tobytes() for batch in batches}) == 3
