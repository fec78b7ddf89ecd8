"""Models of Transformers learn from packed rows what they would from each document by itself."""

import copy
import itertools
import json

import numpy as np
import peft
import pytest
import torch
import transformers
from packed_training import (
    DOCUMENTS,
    FAMILIES,
    NO_DROPOUT,
    assert_learns_alike,
    in_one_step,
    learner_of,
    one_by_one,
    rows_of,
    small_model,
)
from token_writers import pretrained
from transformers import AutoModelForCausalLM, modeling_flash_attention_utils as flash
from transformers.integrations import flash_attention

import stoker
from stoker.text import Tokenize
from stoker.torch import steps, tensors

pytestmark = pytest.mark.slow


def whole_batch(model, batch):
    return steps.token_outputs(model(**batch).loss, batch)


def picked_fields(model, batch):
    loss = model(
        batch["input_ids"], position_ids=batch["position_ids"], labels=batch["labels"]
    ).loss
    return steps.token_outputs(loss, batch)


def test_pretrained_gpt2_learns_from_packed_texts_as_from_each_alone(tmp_path):
    texts = ["To be, or not to be, that is the question.", "Yes.", "Who goes there?", "A horse!"]
    tokenize = Tokenize(pretrained(transformers.AutoTokenizer, "distilbert/distilgpt2"))
    stoker.pack(stoker.from_items({"text": texts}).map(tokenize), tmp_path / "a.stk")
    documents = stoker.open(tmp_path / "a.stk")
    rows = documents.pack_sequences(18, method="best_fit")
    assert len(rows) == 2
    model = pretrained(AutoModelForCausalLM, "distilbert/distilgpt2", **NO_DROPOUT)
    expected = one_by_one(model, documents)
    assert_learns_alike(in_one_step(model, rows.batch(2)), expected)


def test_a_pretrained_llama_with_lora_learns_from_packed_chats_as_from_each_alone():
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    turns = [("2+2?", "Four."), ("Hi", "Hello, how can I help you today?"), ("Red or blue?", "Red")]
    chats = [
        [
            {"role": role, "content": one}
            for role, one in zip(["system", "user", "assistant"], ["", *turn], strict=True)
        ]
        for turn in turns
    ]
    tokenize = Tokenize(pretrained(transformers.AutoTokenizer, name))
    documents = list(stoker.from_items([{"messages": one} for one in chats]).map(tokenize))
    torch.manual_seed(0)
    adapter = peft.LoraConfig(init_lora_weights=False, lora_alpha=0.5, task_type="CAUSAL_LM")
    model = peft.get_peft_model(
        pretrained(AutoModelForCausalLM, name, dtype=torch.float32), adapter
    )
    expected = one_by_one(model, documents)
    batches = rows_of(documents, 48).batch(1)
    assert len(batches) == 2  # With different numbers of labels, which accumulation must weigh.
    assert_learns_alike(in_one_step(model, batches), expected)


@pytest.mark.parametrize("attention", ["eager", "sdpa"])
@pytest.mark.parametrize("family", FAMILIES)
def test_documents_do_not_see_each_other_whatever_the_cache_and_the_step(family, attention):
    for use_cache, step in itertools.product([True, False], [None, whole_batch, picked_fields]):
        model = small_model(family, attention, use_cache=use_cache)
        expected = one_by_one(model)
        assert_learns_alike(in_one_step(model, rows_of().batch(2), step), expected)
        assert model.config.use_cache is use_cache


def test_with_a_cache_they_would_in_a_plain_loop():
    model = small_model("llama")
    (batch,) = tensors(rows_of().batch(4))
    expected = one_by_one(model)[0]
    assert whole_batch(model, batch)["loss"].value.item() == pytest.approx(expected, rel=1e-5)
    assert picked_fields(model, batch)["loss"].value.item() != pytest.approx(expected, rel=1e-3)


def test_nor_do_they_with_flex_attention():
    """On the CPU it has no backward pass."""
    model = small_model("llama", "flex_attention")
    with torch.no_grad(), torch.compiler.set_stance("force_eager"):
        expected = one_by_one(small_model("llama"))[0]
        found = stoker.evaluate(learner_of(model), rows_of().batch(2))["loss"]
    assert found == pytest.approx(expected, rel=1e-5)


def flash_stand_in(q, k, v, softmax_scale=None, causal=False):
    heads_first = (one.transpose(-3, -2) for one in (q, k, v))
    attend = torch.nn.functional.scaled_dot_product_attention
    return attend(*heads_first, is_causal=causal, scale=softmax_scale).transpose(-3, -2)


def varlen_stand_in(
    q,
    k,
    v,
    cu_seqlens_q,
    cu_seqlens_k,
    max_seqlen_q,
    max_seqlen_k,
    softmax_scale=None,
    causal=False,
):
    lengths = cu_seqlens_q.diff().tolist()
    assert (cu_seqlens_q.dtype, max_seqlen_q, max_seqlen_k) == (torch.int32, *[max(lengths)] * 2)
    assert cu_seqlens_q.equal(cu_seqlens_k)
    pieces = zip(*(one.split(lengths) for one in (q, k, v)), strict=True)
    return torch.cat([flash_stand_in(*piece, softmax_scale, causal) for piece in pieces])


@pytest.mark.parametrize("family", ["gpt2", "llama"])
def test_nor_with_flash_attention_whose_kernels_plain_torch_stands_in_for(family, monkeypatch):
    # It looks for a Linear layer's type of 16 bits to cast to.
    monkeypatch.setattr(flash_attention, "get_target_dtype", lambda *_: None)
    kernels = flash_stand_in, varlen_stand_in, None, None, None
    processors = flash._lazy_define_process_function(varlen_stand_in), dict
    monkeypatch.setattr(
        flash, "lazy_import_flash_attention", lambda *_, **__: (kernels, processors)
    )
    for step in (None, whole_batch):
        model = small_model(family)
        expected = one_by_one(model)
        model.config._attn_implementation = "flash_attention_2"
        assert_learns_alike(in_one_step(model, rows_of().batch(2), step), expected)
    with pytest.raises(stoker.UsageError, match="the step gives the model no 'cu_seq_lens_q'"):
        in_one_step(model, rows_of().batch(2), picked_fields)


@pytest.mark.parametrize(
    ("family", "fault", "options"),
    [
        ("bloom", "see each other", {}),
        ("mamba", "see each other", {}),
        ("lfm2", "see each other", {"layer_types": ["conv", "full_attention"]}),
        (
            "roberta",
            "positions from 0",
            {"is_decoder": True, "hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0},
        ),
    ],
)
def test_a_family_that_packed_rows_would_mislead_is_refused_and_can_be_padded(
    family, fault, options
):
    model = small_model(family, "eager", **options)
    for step in (None, whole_batch):
        with pytest.raises(stoker.UsageError, match=f"this {family} model.* {fault}"):
            in_one_step(model, rows_of().batch(2), step)
    expected = one_by_one(model)
    padded = stoker.from_items(DOCUMENTS).batch(4, pad={"input_ids": 0}, lengths=True)
    assert_learns_alike(in_one_step(model, padded), expected)
    accepted = rows_of().batch(2).select("input_ids", "labels", "num_tokens")
    assert in_one_step(model, accepted)[0] > 0


@pytest.mark.parametrize(
    ("changes", "fault"),
    [
        ({"attention_mask": torch.ones(2, 16)}, "an 'attention_mask'"),
        ({"position_ids": None}, "no 'position_ids'"),
        ({"use_cache": True}, "use_cache=True"),
    ],
)
@pytest.mark.parametrize("family", ["gpt2", "llama"])
def test_a_step_that_would_switch_the_separation_off_is_refused(family, changes, fault):
    model = peft.get_peft_model(small_model(family), peft.LoraConfig(target_modules="all-linear"))
    with pytest.raises(stoker.UsageError, match=f"the step gives the model {fault}"):
        in_one_step(
            model, rows_of().batch(2), lambda model, batch: whole_batch(model, batch | changes)
        )


def test_a_step_may_make_the_mask_itself():
    def step(model, batch):
        return whole_batch(
            model, batch | {"attention_mask": steps.document_mask(batch["position_ids"])}
        )

    model = small_model("llama")
    expected = one_by_one(model)
    assert_learns_alike(in_one_step(model, rows_of().batch(2), step), expected)


def test_the_check_changes_no_random_number_and_is_not_misled_by_dropout():
    model = small_model("gpt2", attn_pdrop=0.3, resid_pdrop=0.3)
    batches = rows_of().batch(2)
    unchecked = batches.select("input_ids", "labels", "position_ids")
    found, expected = (in_one_step(copy.deepcopy(model), one) for one in (batches, unchecked))
    torch.testing.assert_close(found, expected, rtol=0, atol=0)


def test_a_data_sets_own_num_tokens_decides_nothing_in_padded_batches():
    model, step = small_model("llama"), steps.causal_lm()
    loss, count = one_by_one(model)[0], sum(len(one["input_ids"]) for one in DOCUMENTS)

    def outputs_with(make_fields, pad, **options):
        documents = [one | make_fields(one["input_ids"]) | {"num_tokens": 2} for one in DOCUMENTS]
        (batch,) = tensors(stoker.from_items(documents).batch(9, pad=pad, **options))
        return {name: one.value.item() for name, one in step(model, batch).items()}

    ids = {"input_ids": 0}
    for outputs in (
        outputs_with(lambda _: {}, ids, lengths=True),
        outputs_with(lambda own: {"attention_mask": own >= 0}, ids | {"attention_mask": 0}),
    ):
        assert (outputs["loss"], outputs["tokens"]) == (pytest.approx(loss, rel=1e-5), count)
    labelled = outputs_with(lambda own: {"labels": own}, ids | {"labels": -100})
    assert labelled["loss"] == pytest.approx(loss, rel=1e-5)
    with pytest.raises(stoker.UsageError, match="a field that tells the padding"):
        outputs_with(lambda _: {}, ids)


def test_an_id_outside_the_models_vocabulary_and_unknown_padding_are_errors():
    with pytest.raises(stoker.DataError, match=r"ids from 0 to 64, but .* vocabulary has 64"):
        in_one_step(small_model("llama"), rows_of([{"input_ids": np.array([5, 64])}]).batch(1))
    with pytest.raises(stoker.UsageError, match="a field that tells the padding"):
        in_one_step(
            small_model("llama"), stoker.from_items(DOCUMENTS).batch(4, pad={"input_ids": 0})
        )


@pytest.mark.parametrize("has_adapter", [False, True])
def test_the_result_loads_with_from_pretrained(tmp_path, has_adapter):
    model = small_model("llama", tie_word_embeddings=True)
    if has_adapter:
        model = peft.get_peft_model(model, peft.LoraConfig(task_type="CAUSAL_LM"))
    before = one_by_one(model)[0]
    stoker.Trainer(learner_of(model), rows_of().batch(2), run_dir=tmp_path / "run", quiet=True).fit(
        2
    )
    model.save_pretrained(tmp_path / "result")
    if has_adapter:
        base = small_model("llama", tie_word_embeddings=True)
        loaded = peft.PeftModel.from_pretrained(base, tmp_path / "result")
    else:
        assert json.loads((tmp_path / "result/config.json").read_text())["use_cache"]
        loaded = AutoModelForCausalLM.from_pretrained(tmp_path / "result")
    assert one_by_one(loaded)[0] == pytest.approx(one_by_one(model)[0], rel=1e-6) != before
