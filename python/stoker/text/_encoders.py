"""Each kind of tokenizer behind one interface. No library is imported for that."""

import copy
import datetime
import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from stoker import _core
from stoker._base.callables import name_of
from stoker._base.contents import hash_of_text
from stoker._base.errors import UsageError
from stoker._base.values import is_instance
from stoker.text._chat import Chat, Tokens, encode_chat
from stoker.text._template import DEFAULT_DATE, checked_arguments, with_date

Document = str | Chat

_AWKWARD_TEXT = " Héllo,  WORLD's 12345\t日本 \ufb01!\n"


class Identity(NamedTuple):
    """As the core's TokenizerIdentity."""

    name: str
    fingerprint: str = ""
    settings: str = ""
    stamp: str = ""


def _hash_of(value: object) -> str:
    return hash_of_text(json.dumps(value, sort_keys=True, default=str))


class Encoder(ABC):
    eos: int | None = None
    vocabulary_size: int | None = None
    is_thread_safe = False

    @abstractmethod
    def encode(self, documents: Sequence[Document]) -> list[Tokens]: ...

    @abstractmethod
    def identity(self) -> Identity: ...

    def _know(self, vocabulary: dict[str, int]) -> None:
        self.vocabulary_size = max(vocabulary.values(), default=0) + 1
        self._fingerprint = _hash_of(vocabulary)


class FunctionEncoder(Encoder):
    def __init__(self, function: Callable[[Any], Any], is_batched: bool) -> None:
        self._function = function
        self._is_batched = is_batched

    def encode(self, documents: Sequence[Document]) -> list[Tokens]:
        given = [one if isinstance(one, str) else one.messages for one in documents]
        results = self._function(given) if self._is_batched else map(self._function, given)
        if isinstance(results, Mapping):  # Of lists, as a tokenizer of Transformers gives.
            ids, labels = self._tokens_of(results)
            return list(map(Tokens, ids, labels)) if len(labels) else list(map(Tokens, ids))
        return list(map(self._tokens_of, results))

    @staticmethod
    def _tokens_of(result: Any) -> Tokens:
        if isinstance(result, Mapping) and "input_ids" in result:
            return Tokens(result["input_ids"], result.get("labels", ()))
        return Tokens(getattr(result, "ids", result))

    def identity(self) -> Identity:
        try:
            (probed,) = self.encode([_core.probe_sentence()])
            fingerprint = _core.fingerprint_of_ids([int(one) for one in probed.ids])
        except Exception:  # It may know other words, or take only chats.
            fingerprint = ""
        return Identity(name_of(self._function), fingerprint)


class FastEncoder(Encoder):
    """For a `tokenizers.Tokenizer` of its own. Only its calls on batches release the GIL."""

    is_thread_safe = True

    def __init__(self, backend: Any, splits_special_tokens: bool) -> None:
        # A tokenizer.json may ask for both, and so may the last call to its tokenizer.
        backend.no_truncation()
        backend.no_padding()
        self._backend = backend
        self._splits_special_tokens = splits_special_tokens
        backend.encode_special_tokens = splits_special_tokens
        self._know(backend.get_vocab())

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._backend.encode_special_tokens = self._splits_special_tokens  # No pickle has it.

    def encode(self, documents: Sequence[Document]) -> list[Tokens]:
        texts = [one for one in documents if isinstance(one, str)]
        encoded = iter(self._backend.encode_batch_fast(texts))
        return [
            Tokens(next(encoded).ids) if isinstance(one, str) else self._encode_chat(one)
            for one in documents
        ]

    def _encode_chat(self, chat: Chat) -> Tokens:
        raise UsageError("Tokenize: a chat needs a tokenizer of Transformers, with its template")

    def identity(self) -> Identity:
        rules = _hash_of([self._backend.to_str(), self._splits_special_tokens])
        return Identity("Tokenizer", self._fingerprint, f"rules={rules}", rules)


class TransformersEncoder(FastEncoder):
    def __init__(self, tokenizer: Any, arguments: Mapping[str, Any], date: datetime.date) -> None:
        self._tokenizer = copy.deepcopy(tokenizer)
        self._tokenizer.chat_template = with_date(tokenizer.chat_template, date)
        self._arguments = checked_arguments(tokenizer, arguments)
        super().__init__(self._tokenizer.backend_tokenizer, bool(tokenizer.split_special_tokens))
        self.eos = tokenizer.eos_token_id
        self._markers = [
            one.content for one in tokenizer.added_tokens_decoder.values() if one.special
        ]

    def _encode_chat(self, chat: Chat) -> Tokens:
        return encode_chat(self._tokenizer, self._markers, chat._replace(arguments=self._arguments))

    def identity(self) -> Identity:
        own, template = super().identity(), self._tokenizer.chat_template
        given = [template, self._arguments, self._tokenizer.special_tokens_map]
        return own._replace(
            name=self._tokenizer.name_or_path or type(self._tokenizer).__name__,
            settings=own.settings + (f", template={_hash_of(given)}" if template else ""),
            stamp=_hash_of([own.stamp, self._tokenizer.special_tokens_map]),
        )


class SlowTransformersEncoder(Encoder):
    """For one that is written in Python, such as ByT5's."""

    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = copy.deepcopy(tokenizer)
        self.eos = tokenizer.eos_token_id
        self._know(tokenizer.get_vocab())

    def encode(self, documents: Sequence[Document]) -> list[Tokens]:
        if not all(isinstance(one, str) for one in documents):
            raise UsageError("Tokenize: a chat needs a fast tokenizer, which tells tokens' offsets")
        return list(map(Tokens, self._tokenizer(list(documents), verbose=False)["input_ids"]))

    def identity(self) -> Identity:
        name = self._tokenizer.name_or_path or type(self._tokenizer).__name__
        # Its rules are code, so they are known by what they do.
        special = sorted(self._tokenizer.all_special_tokens)
        (probed,) = self.encode([_AWKWARD_TEXT + " a ".join(special)])
        return Identity(name, self._fingerprint, f"rules={_hash_of(probed.ids)}")


def encoder_for(
    tokenizer: Any,
    is_batched: bool,
    template_arguments: Mapping[str, Any] | None,
    date: datetime.date | None,
) -> Encoder:
    is_of_transformers = is_instance(
        tokenizer, "transformers.tokenization_utils_base", "PreTrainedTokenizerBase"
    )
    if is_of_transformers and hasattr(tokenizer, "backend_tokenizer"):
        return TransformersEncoder(tokenizer, template_arguments or {}, date or DEFAULT_DATE)
    if template_arguments or date:
        raise UsageError(
            "Tokenize: template_arguments and date are for the chat template of a fast tokenizer "
            f"of Transformers, got {name_of(tokenizer)}"
        )
    if is_of_transformers:
        return SlowTransformersEncoder(tokenizer)
    if is_instance(tokenizer, "tokenizers", "Tokenizer"):
        return FastEncoder(copy.deepcopy(tokenizer), tokenizer.encode_special_tokens)
    if callable(tokenizer) and not isinstance(tokenizer, type):
        return FunctionEncoder(tokenizer, is_batched)
    advice = "; load it with AutoTokenizer.from_pretrained" if isinstance(tokenizer, str) else ""
    raise UsageError(
        f"Tokenize: expected a tokenizer or a function, got {repr(tokenizer)[:60]}{advice}"
    )
