"""Models of Transformers on packed rows, with the device's own kernels for attention."""

import pytest
import torch
from on_device import DEVICE, IS_GPU

from stoker.torch import tensors

transformers = pytest.importorskip("transformers")

from packed_training import (  # noqa: E402
    FAMILIES,
    assert_learns_alike,
    in_one_step,
    one_by_one,
    rows_of,
    small_model,
)

# Flex attention has no backward pass on the CPU.
ATTENTIONS = ["eager", "sdpa", "flex_attention"] if IS_GPU else ["eager", "sdpa"]
CASES = [*((family, "sdpa") for family in FAMILIES), *(("llama", one) for one in ATTENTIONS)]


@pytest.mark.parametrize(("family", "attention"), sorted(set(CASES)))
def test_a_step_is_that_of_the_documents_one_by_one(family, attention):
    expected = one_by_one(small_model(family, "eager").to(DEVICE))
    model = small_model(family, attention).to(DEVICE)
    assert_learns_alike(in_one_step(model, rows_of().batch(2)), expected)


@pytest.mark.parametrize("family", ["gpt2", "llama"])
def test_so_it_is_in_mixed_precision(family):
    model = small_model(family).to(DEVICE)
    expected = one_by_one(model)
    found = in_one_step(model, rows_of().batch(2), precision="bfloat16")
    assert_learns_alike(found, expected, error=0.1)


def by_boundaries(states, batch):
    """On a GPU this is PyTorch's build of FlashAttention, which has no kernel for the CPU."""
    if not IS_GPU:
        return each_alone(states, batch["cu_seq_lens_q"])
    from torch.nn.attention.varlen import varlen_attn

    names = "cu_seq_lens_q", "cu_seq_lens_k", "max_length_q", "max_length_k"
    return varlen_attn(states, states, states, *map(batch.get, names), window_size=(-1, 0))


def each_alone(states, starts):
    attend = torch.nn.functional.scaled_dot_product_attention
    pieces = (one.transpose(0, 1) for one in states.tensor_split(starts.tolist()) if len(one))
    return torch.cat([attend(one, one, one, is_causal=True).transpose(0, 1) for one in pieces])


def test_flash_attention_keeps_documents_apart_by_a_batchs_boundaries():
    (batch,) = tensors(rows_of().batch(4), DEVICE)
    torch.manual_seed(0)
    states = torch.randn(batch["input_ids"].numel(), 2, 64, device=DEVICE, dtype=torch.float16)
    starts = (batch["position_ids"].flatten() == 0).nonzero().flatten()
    found, expected = by_boundaries(states, batch), each_alone(states.float(), starts)
    torch.testing.assert_close(found.float(), expected, rtol=0, atol=5e-3)
