"""A user's own tokenizer and subword model, which made the text of a fairseq-preprocess directory.

The steps equal those of fairseq's ``--tokenizer`` and ``--bpe``, but need neither torch nor a file.
"""

import base64
import functools
import io
import json
import re
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any

from subword_nmt.apply_bpe import BPE

from fairseq_aggmtl.languages.moses import load_moses
from fairseq_aggmtl.languages.registry import STEMMED_LANGUAGE
from fairseq_aggmtl.languages.scripts import join_tokenized, looks_tokenized
from fairseq_aggmtl.languages.tokens import CONTINUES, SPACE, unescape
from fairseq_aggmtl.tokenization.pre_tokenizer import PreTokenizer
from fairseq_aggmtl.utils.schema import Field, Schema

SUBWORD_NMT, SENTENCEPIECE, CHARACTERS = "subword_nmt", "sentencepiece", "characters"
# By --post-process value, what stands for a space once the spaces between subwords are removed.
WORD_BOUNDARIES = {SENTENCEPIECE: SPACE, "wordpiece": "_", "letter": "|", "_EOW": "_EOW"}

_BYTE_FALLBACK = re.compile(r"(?:<0x[0-9A-F]{2}>)+")  # SentencePiece's --byte_fallback

_RULES_SCHEMA = Schema(
    Field("segmented", "is_segmented", bool),
    Field("moses", "uses_moses", bool),
    Field("dash_splits", "splits_dashes", bool),
    Field("escape", "escapes", bool),
    Field("lowercase", "lowercases", bool),
    Field("model", "model_index", int | None),
    Field("vocabulary_filter", "filters_subwords", bool),
    Field("input_error", "input_error", str | None),
)
_SCHEMA = Schema(
    Field("tokenizer", "tokenizer_name", str | None),
    Field("bpe", "bpe_name", str | None),
    Field("post_process", "scheme", str | None),
    Field("separator", "separator", str),
    Field("joined_dictionary", "has_joined_dictionary", bool),
    Field("unknown_reason", "unknown_reason", str | None),
    Field("languages", "rules", dict[str, Any]),
    Field("models", "models", list[str]),
)


@dataclass(frozen=True, kw_only=True)
class LanguageRules:
    is_segmented: bool = False  # by MeCab or jieba
    uses_moses: bool = False
    splits_dashes: bool = True
    escapes: bool = True
    lowercases: bool = False
    model_index: int | None = None  # in Pipeline.models
    filters_subwords: bool = False  # subword-nmt's --vocabulary
    input_error: str | None = None  # why raw text cannot be encoded, and the flag to pass

    def split_words(self, line: str, lang: str, ja_dict: str) -> list[str]:
        if self.is_segmented and not looks_tokenized([line]):
            tokens = PreTokenizer(ja_dict).analyze(line, lang)[lang]
            line = " ".join(unescape(token) for token in tokens if token != SPACE)
        if self.uses_moses:
            line = load_moses(lang).tokenize(
                line,
                aggressive_dash_splits=self.splits_dashes,
                escape=self.escapes,
                return_str=True,
            )
        return (line.lower() if self.lowercases else line).split()

    def join_words(self, words: Sequence[str], lang: str) -> str:
        text = _load_detokenizer(lang).detokenize(words) if self.uses_moses else " ".join(words)
        return join_tokenized(text) if self.is_segmented else text


@dataclass(frozen=True, kw_only=True)
class Pipeline:
    tokenizer_name: str | None = None
    bpe_name: str | None = None  # SUBWORD_NMT, SENTENCEPIECE or CHARACTERS
    scheme: str | None = None  # the value of --post-process that joins subwords
    separator: str = CONTINUES
    has_joined_dictionary: bool = True
    unknown_reason: str | None = None  # why decoded text is not raw text, and the flag to pass
    rules: dict[str, LanguageRules] = field(default_factory=dict)  # by language
    # The contents of subword-nmt's codes, or of SentencePiece's model in Base64.
    models: list[str] = field(default_factory=list, repr=False)

    @property
    def is_described(self) -> bool:
        return bool(self.tokenizer_name or self.scheme)

    def get_rules(self, stream: str) -> LanguageRules:
        """A stream that is no language has only the subword model of the stemmed language."""
        stemmed = self.rules[STEMMED_LANGUAGE]
        return self.rules.get(stream) or LanguageRules(
            model_index=stemmed.model_index, input_error=stemmed.input_error
        )

    def create_splitter(
        self, stream: str, vocabulary: Container[str]
    ) -> Callable[[Sequence[str]], list[str]]:
        """The function from words to subwords. Without a model, it keeps each word whole."""
        rules = self.get_rules(stream)
        if self.bpe_name == CHARACTERS:
            return lambda words: list(SPACE.join(words))
        if rules.model_index is None:
            return list
        model = self.models[rules.model_index]
        if self.bpe_name == SENTENCEPIECE:
            encode = load_sentencepiece(model).encode
            return lambda words: " ".join(encode(" ".join(words), out_type=str)).split()
        known = vocabulary if rules.filters_subwords else None
        return BPE(io.StringIO(model), separator=self.separator, vocab=known).segment_tokens

    def join_subwords(self, subwords: Sequence[str]) -> list[str]:
        text = " ".join(subwords)
        if self.scheme == SUBWORD_NMT:
            text = f"{text} ".replace(f"{self.separator} ", "")
        elif self.scheme in WORD_BOUNDARIES:
            text = text.replace(" ", "").replace(WORD_BOUNDARIES[self.scheme], " ")
        return _BYTE_FALLBACK.sub(_decode_bytes, text).split()

    def decode_subwords(self, subwords: Sequence[str], stream: str) -> str:
        if not self.is_described:
            return " ".join(subwords)
        return self.get_rules(stream).join_words(self.join_subwords(subwords), stream)


def format_pipeline(pipeline: Pipeline) -> str:
    rules = {lang: _RULES_SCHEMA.encode_object(each) for lang, each in pipeline.rules.items()}
    record = _SCHEMA.encode_object(SimpleNamespace(**vars(pipeline) | {"rules": rules}))
    return json.dumps(record, ensure_ascii=False, indent=2) + "\n"


def parse_pipeline(text: str) -> Pipeline:
    values = _SCHEMA.decode_record(json.loads(text))
    values["rules"] = {
        lang: LanguageRules(**_RULES_SCHEMA.decode_record(record))
        for lang, record in values["rules"].items()
    }
    return Pipeline(**values)


@functools.lru_cache(maxsize=4)
def load_sentencepiece(model: str) -> Any:
    import sentencepiece

    return sentencepiece.SentencePieceProcessor(model_proto=base64.b64decode(model))


@functools.cache
def _load_detokenizer(lang: str) -> Any:
    import sacremoses  # slow to import

    return sacremoses.MosesDetokenizer(lang)


def _decode_bytes(match: re.Match[str]) -> str:
    return bytes.fromhex(re.sub("<0x|>", "", match[0])).decode(errors="ignore")
