"""Safetensors files, against the safetensors package."""

import json
import struct

import numpy as np
import pytest
import torch
from huggingface_hub import save_torch_state_dict
from safetensors import safe_open
from safetensors.torch import load_file, save_file

import stoker
from stoker.torch import load_weights


def test_null_metadata(tmp_path):
    entry = {"dtype": "F32", "shape": [1], "data_offsets": [0, 4]}
    header = json.dumps({"__metadata__": None, "w": entry}).encode()
    (tmp_path / "a").write_bytes(struct.pack("<Q", len(header)) + header + struct.pack("<f", 2.5))
    arrays, metadata = stoker.load_safetensors(tmp_path / "a")
    assert (arrays["w"].tolist(), metadata) == (load_file(tmp_path / "a")["w"].tolist(), {})


@pytest.mark.parametrize("name", ["e4m3fn", "e5m2", "e4m3fnuz", "e5m2fnuz", "e8m0fnu"])
def test_every_8_bit_float_keeps_its_value(tmp_path, name):
    stored = torch.arange(256).to(torch.uint8).view(getattr(torch, f"float8_{name}")).view(16, 16)
    save_file({"w": stored}, tmp_path / "a")
    loaded = stoker.load_safetensors(tmp_path / "a").arrays["w"]
    np.testing.assert_array_equal(loaded, stored.float().numpy())
    np.testing.assert_array_equal([row["w"] for row in stoker.open(tmp_path / "a")], loaded)


def test_complex_numbers_are_pairs(tmp_path):
    save_file({"w": torch.tensor([1 + 2j, 3j])}, tmp_path / "a")
    assert stoker.load_safetensors(tmp_path / "a").arrays["w"].tolist() == [[1, 2], [0, 3]]


def test_a_file_that_was_changed_and_saved_again(tmp_path):
    stoker.save_safetensors(tmp_path / "a", {"w": np.float32([1, 2])}, {"step": "3"})
    with safe_open(tmp_path / "a", "pt") as file:
        save_file({"w": file.get_tensor("w").half()}, tmp_path / "b", file.metadata())
    arrays, metadata = stoker.load_safetensors(tmp_path / "b")
    assert (arrays["w"].tolist(), metadata) == ([1, 2], {"step": "3"})
    (tmp_path / "a").write_bytes((tmp_path / "a").read_bytes()[:-1] + b"\0")
    with pytest.raises(stoker.DataError, match="the checksum does not match"):
        stoker.load_safetensors(tmp_path / "a")


def test_a_sharded_model(tmp_path):
    weights = {f"layer{number}": torch.full((100,), float(number)) for number in range(3)}
    save_torch_state_dict(weights, tmp_path, max_shard_size=500)
    index = tmp_path / "model.safetensors.index.json"
    for path in (tmp_path, index):
        arrays = stoker.load_safetensors(path).arrays
        np.testing.assert_equal(arrays, {name: one.numpy() for name, one in weights.items()})
    second = tmp_path / "model-00002-of-00003.safetensors"
    for contents, cause in [({"layer0": torch.ones(1)}, "both hold"), ({}, "expected 'layer1'")]:
        stoker.save_safetensors(second, contents)
        with pytest.raises(stoker.DataError, match=cause):
            stoker.load_safetensors(index)
    second.unlink()
    with pytest.raises(stoker.DataError, match=f"the shard '{second.name}' is missing"):
        stoker.load_safetensors(index)
    index.write_text(json.dumps({"weight_map": {"w": "../other.safetensors"}}))
    with pytest.raises(stoker.DataError, match="a file beside the index"):
        stoker.load_safetensors(index)


def test_load_weights_takes_the_folder_of_a_sharded_model(tmp_path):
    saved, model = torch.nn.Linear(9, 9), torch.nn.Linear(9, 9)
    save_torch_state_dict(saved.state_dict(), tmp_path, max_shard_size=330)
    assert not (tmp_path / "model.safetensors").exists()
    load_weights(model, tmp_path)
    torch.testing.assert_close(model.state_dict(), saved.state_dict())


def test_the_arrays_of_a_file_are_columns(tmp_path):
    x = torch.arange(12.0).view(4, 3)
    save_file({"x": x, "half": x.bfloat16(), "y": torch.arange(4).int()}, tmp_path / "a")
    (batch,) = stoker.open(tmp_path / "a", fields=["x", "half", "label=y"]).batch(4)
    np.testing.assert_array_equal(batch["x"], x.numpy(), strict=True)
    np.testing.assert_array_equal(batch["half"].view(np.uint16), x.bfloat16().view(torch.uint16))
    np.testing.assert_array_equal(batch["label"], np.arange(4), strict=True)
    save_file({"weight": x, "bias": torch.ones(3)}, tmp_path / "model")
    with pytest.raises(stoker.DataError, match="differ in length"):
        stoker.open(tmp_path / "model")
