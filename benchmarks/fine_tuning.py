"""Real tokens a second in fine-tuning a language model: Stoker against Transformers' Trainer.

All train the same model for an epoch on the same documents, with fused AdamW and gradient clipping,
and with about as many real tokens in a step. They take turns, after a few steps to warm up.
Documents are random ids with log-normal lengths, as instruction data has.
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
import transformers

import stoker
from stoker.torch import TorchLearner, steps

Documents = list[dict[str, Any]]
RATE = 1e-4


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--precision", choices=["full", "bfloat16"], default="full")
    parser.add_argument("--model", help="a pretrained one, instead of a Llama with random weights")
    parser.add_argument("--width", type=int, default=256, help="of that Llama")
    parser.add_argument("--layers", type=int, default=4, help="of that Llama")
    parser.add_argument("--vocabulary", type=int, default=8192, help="of that Llama")
    parser.add_argument("--attention", default="sdpa")
    parser.add_argument("--documents", type=int, default=64)
    parser.add_argument("--median", type=int, default=100, help="of the documents' lengths")
    parser.add_argument(
        "--length", type=int, default=512, help="of a row, and of a document at most"
    )
    parser.add_argument("--rows", type=int, default=2, help="in a step")
    parser.add_argument("--rounds", type=int, default=3)
    return parser.parse_args()


def make_model(arguments: argparse.Namespace) -> Any:
    maker: Any = transformers.AutoModelForCausalLM
    options = {"attn_implementation": arguments.attention, "dtype": torch.float32}
    if arguments.model:
        return maker.from_pretrained(arguments.model, **options).to(arguments.device)
    config = transformers.AutoConfig.for_model(
        "llama",
        vocab_size=arguments.vocabulary,
        hidden_size=arguments.width,
        intermediate_size=arguments.width * 3,
        num_hidden_layers=arguments.layers,
        num_attention_heads=arguments.width // 64,
    )
    with torch.device(arguments.device):
        return maker.from_config(config, **options)


def make_documents(arguments: argparse.Namespace, vocabulary: int) -> Documents:
    rng = np.random.default_rng(0)
    lengths = rng.lognormal(np.log(arguments.median), 0.8, arguments.documents).astype(int)
    ids = [rng.integers(1, vocabulary, length) for length in lengths.clip(8, arguments.length)]
    return [{"input_ids": one} for one in ids]


def padded(documents: Documents) -> dict[str, torch.Tensor]:
    """To the batch's longest, as DataCollatorForLanguageModeling does with a tokenizer."""
    rows = [torch.from_numpy(one["input_ids"]) for one in documents]
    ids = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True)
    labels = ids.masked_fill(ids == 0, -100)
    return {"input_ids": ids, "attention_mask": (ids != 0).long(), "labels": labels}


class Clock:
    def __init__(self, device: str) -> None:
        self._device = device
        self.times: list[float] = []

    def note(self, *_: object, **__: object) -> None:
        if self._device == "cuda":
            torch.cuda.synchronize()
        self.times.append(time.perf_counter())


class Contest:
    """Each method trains on the documents, and returns the seconds from first step to last."""

    def __init__(self, arguments: argparse.Namespace, model: Any, folder: str) -> None:
        self._arguments = arguments
        self._model = model
        self._folder = folder

    def _rows(self, documents: Documents) -> stoker.DataFlow:
        pack = f"{self._folder}/{len(documents)}.stk"
        stoker.pack(stoker.from_items(documents), pack)
        return stoker.open(pack).shuffle().pack_sequences(self._arguments.length, method="best_fit")

    def with_stoker(self, documents: Documents) -> float:
        optimizer = torch.optim.AdamW(self._model.parameters(), RATE, fused=True)
        arguments, clock = self._arguments, Clock(self._arguments.device)
        learner = TorchLearner(
            self._model,
            optimizer,
            steps.causal_lm(),
            precision=arguments.precision,
            device=arguments.device,
        )
        timer = type(
            "Timer", (stoker.Callback,), {"before_run": clock.note, "after_run": clock.note}
        )
        flow = self._rows(documents).batch(arguments.rows)
        stoker.Trainer(learner, flow, clip_norm=1, quiet=True, callbacks=[timer()]).fit(epochs=1)
        return clock.times[1] - clock.times[0]

    def _with_trainer(self, items: Documents, size: int, collate: Any, **options: Any) -> float:
        settings = transformers.TrainingArguments(
            self._folder,
            num_train_epochs=1,
            per_device_train_batch_size=size,
            learning_rate=RATE,
            optim="adamw_torch_fused",
            bf16=self._arguments.precision == "bfloat16",
            use_cpu=self._arguments.device == "cpu",
            dataloader_pin_memory=self._arguments.device == "cuda",
            logging_nan_inf_filter=False,  # It waits for the GPU at each step.
            save_strategy="no",
            logging_strategy="no",
            report_to="none",
            disable_tqdm=True,
            **options,
        )
        clock = Clock(self._arguments.device)
        hooks = {"on_train_begin": clock.note, "on_train_end": clock.note}
        timer = type("Timer", (transformers.TrainerCallback,), hooks)
        trainer: Any = transformers.Trainer(
            self._model, settings, collate, items, callbacks=[timer()]
        )
        trainer.remove_callback(transformers.PrinterCallback)
        trainer.train()
        trainer.accelerator.unwrap_model(self._model, keep_fp32_wrapper=False)
        return clock.times[1] - clock.times[0]

    def _documents_in_a_step(self, documents: Documents) -> int:
        mean = statistics.mean(len(one["input_ids"]) for one in documents)
        return max(round(self._arguments.rows * self._arguments.length / mean), 1)

    def with_padding(self, documents: Documents, **options: Any) -> float:
        return self._with_trainer(
            documents, self._documents_in_a_step(documents), padded, **options
        )

    def with_flattening(self, documents: Documents) -> float:
        lists = [{"input_ids": one["input_ids"].tolist()} for one in documents]
        is_flash = "flash" in self._arguments.attention
        collator: Any = transformers.DataCollatorWithFlattening
        collate = collator(return_flash_attn_kwargs=is_flash)
        return self._with_trainer(lists, self._documents_in_a_step(documents), collate)

    def with_ready_rows(self, documents: Documents) -> float:
        """Stoker's own rows, made beforehand, which leaves only the loop to differ."""
        rows = list(self._rows(documents).select("input_ids", "labels", "position_ids"))
        return self._with_trainer(rows, self._arguments.rows, transformers.default_data_collator)


def main() -> None:
    arguments = parse_arguments()
    transformers.logging.set_verbosity_error()  # type: ignore[no-untyped-call]
    model = make_model(arguments)
    documents = make_documents(arguments, model.config.vocab_size)
    tokens = sum(len(one["input_ids"]) for one in documents)
    with tempfile.TemporaryDirectory() as folder:
        contest = Contest(arguments, model, folder)
        grouped = partial(contest.with_padding, train_sampling_strategy="group_by_length")
        contenders: dict[str, Callable[[Documents], float]] = {
            "Stoker, best fit": contest.with_stoker,
            "Trainer, padding": contest.with_padding,
            "Trainer, padding, grouped by length": grouped,
            "Trainer, DataCollatorWithFlattening": contest.with_flattening,
            "Trainer, on Stoker's rows": contest.with_ready_rows,
        }
        for train in contenders.values():
            train(documents[: len(documents) // 8])
        rounds = [
            {name: tokens / train(documents) for name, train in contenders.items()}
            for _ in range(arguments.rounds)
        ]
    print(f"{model.num_parameters():,} parameters, {len(documents)} documents, {tokens:,} tokens")
    print(f"{'':38}{'tokens/s':>10}  Stoker's is (least to most)")
    for name in contenders:
        speed = statistics.median(one[name] for one in rounds)
        ratios = sorted(one["Stoker, best fit"] / one[name] for one in rounds)
        spread = f"{statistics.median(ratios):.2f}x ({ratios[0]:.2f} to {ratios[-1]:.2f})"
        print(f"{name:38}{speed:10,.0f}  {spread}")


if __name__ == "__main__":
    main()
