"""Small models of Transformers, and one step of theirs on packed rows and on each document."""

import numpy as np
import pytest
import torch
import transformers
from torch_helpers import at_step
from transformers import AutoModelForCausalLM

import stoker
from stoker.torch import TorchLearner, steps

NO_DROPOUT = dict.fromkeys(["attn_pdrop", "embd_pdrop", "resid_pdrop"], 0.0)
DOCUMENTS = [
    {"input_ids": np.random.default_rng(length).integers(3, 64, length)}
    for length in (9, 3, 14, 2, 6, 1, 11, 5, 4)
]
EXPERTS = {"num_local_experts": 4, "num_experts_per_tok": 2}
FAMILIES = {
    "gpt2": NO_DROPOUT,
    "llama": {},
    "mistral": {"sliding_window": 4},
    "qwen3": {},
    "gemma3_text": {"sliding_window": 4},
    "gpt_neox": {},
    "mixtral": EXPERTS,
}


def small_model(family, attention="sdpa", **options):
    torch.manual_seed(0)
    sizes = {"vocab_size": 64, "hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2}
    heads = {"num_attention_heads": 2, "num_key_value_heads": 2, "head_dim": 16}
    tokens = {"pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
    options = (
        sizes | heads | tokens | {"initializer_range": 0.2} | FAMILIES.get(family, {}) | options
    )
    config = transformers.AutoConfig.for_model(family, **options)
    return AutoModelForCausalLM.from_config(config, attn_implementation=attention)


def rows_of(documents=DOCUMENTS, length=16):
    return stoker.from_items(documents).pack_sequences(length, method="best_fit")


def gradients_of(model):
    return {
        name: one.grad.clone() for name, one in model.named_parameters() if one.grad is not None
    }


def one_by_one(model, documents=DOCUMENTS):
    """The mean loss of all labels, and its gradients, without Stoker or Transformers' loss."""
    total, count = 0, 0
    for document in documents:
        ids = torch.as_tensor(document["input_ids"], device=model.device)
        labels = torch.as_tensor(document.get("labels", ids), device=model.device)[1:]
        scores = model(ids.unsqueeze(0)).logits[0, :-1]
        total += torch.nn.functional.cross_entropy(scores, labels, reduction="sum")
        count += int((labels != -100).sum())
    if total.requires_grad:
        (total / count).backward()
    gradients = gradients_of(model)
    model.zero_grad()
    return total.item() / count, gradients


def learner_of(model, step=None, **options):
    optimizer = torch.optim.SGD([one for one in model.parameters() if one.requires_grad], 0.1)
    return TorchLearner(model, optimizer, step or steps.causal_lm(), device=model.device, **options)


def in_one_step(model, batches, step=None, precision="full"):
    gradients = {}
    take = at_step("after_backward", 1, lambda run: gradients.update(gradients_of(model)))
    options = {"accumulate": len(batches), "callbacks": [take], "quiet": True}
    learner = learner_of(model, step, precision=precision)
    history = stoker.Trainer(learner, batches, **options).fit(epochs=1)
    return history.records[-1].values["train/loss"], gradients


def assert_learns_alike(found, expected, error=1e-4):
    assert found[0] == pytest.approx(expected[0], rel=error / 10)
    assert found[1].keys() == expected[1].keys() != set()
    for name, gradient in expected[1].items():
        tolerance = error * float(gradient.abs().max()) + 1e-7
        torch.testing.assert_close(found[1][name], gradient, rtol=0, atol=tolerance, msg=name)
