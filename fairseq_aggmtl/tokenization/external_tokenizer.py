"""The ``Tokenizer`` of a dictionary whose text a user's own ``Pipeline`` encoded."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from fairseq_aggmtl.languages.registry import STEMMED_LANGUAGE
from fairseq_aggmtl.languages.scripts import join_tokenized, looks_tokenized
from fairseq_aggmtl.languages.tokens import FUNCTION_WORD, STEM, unescape
from fairseq_aggmtl.tokenization.pipeline import SUBWORD_NMT, Pipeline, parse_pipeline
from fairseq_aggmtl.tokenization.pre_tokenizer import PreTokenizer
from fairseq_aggmtl.tokenization.tokenizer import (
    DICTIONARY,
    PIPELINE,
    TARGET_VOCABULARIES,
    UNK,
    Tokenizer,
    TokenizerFileError,
)
from fairseq_aggmtl.utils.errors import UserError


def load_tokenizer(files: Mapping[str, str], *, ja_dict: str | None = None) -> Tokenizer:
    return (ExternalTokenizer if PIPELINE in files else Tokenizer)(files, ja_dict=ja_dict)


def replace_encoding(tokenizer: Tokenizer, source: Tokenizer) -> Tokenizer:
    """The symbols and target vocabularies of ``tokenizer``, with the encoding of ``source``."""
    kept_files = {name: tokenizer.files[name] for name in (DICTIONARY, TARGET_VOCABULARIES)}
    return load_tokenizer(source.files | kept_files, ja_dict=source.pre_tokenizer.ja_dict)


@dataclass(frozen=True)
class ExternalPreTokenizer(PreTokenizer):
    pipeline: Pipeline = field(default_factory=Pipeline)

    def split_words(self, line: str, stream: str) -> list[str]:
        rules = self.pipeline.get_rules(stream)
        if rules.input_error:
            raise UserError(f"raw {stream} text cannot be encoded: {rules.input_error}")
        return rules.split_words(line, stream, self.ja_dict)

    def analyze(self, line: str, lang: str) -> dict[str, list[str]]:
        words = {lang: self.split_words(line, lang)}
        if lang == STEMMED_LANGUAGE:
            words[STEM] = find_stems(line, self)
        if self.pipeline.bpe_name in (None, SUBWORD_NMT):
            return words
        # The other models split a whole line. The flag makes encode_word keep each subword whole.
        return {
            stream: [FUNCTION_WORD + subword for subword in self._split_line(each, stream)]
            for stream, each in words.items()
        }

    def restore(self, tokens: Sequence[str], stream: str) -> str:
        return self.pipeline.decode_subwords(tokens, stream)

    def _split_line(self, words: Sequence[str], stream: str) -> list[str]:
        return self.pipeline.create_splitter(stream, ())(words)


def find_stems(line: str, pre_tokenizer: PreTokenizer) -> list[str]:
    """The stems of a raw or segmented line, without the escapes of this package's tokens."""
    text = join_tokenized(line) if looks_tokenized([line]) else line
    return list(map(unescape, pre_tokenizer.load_stemmer().analyze(text).stems))


class ExternalTokenizer(Tokenizer):
    pre_tokenizer: ExternalPreTokenizer

    def __init__(self, files: Mapping[str, str], *, ja_dict: str | None = None) -> None:
        super().__init__(files, ja_dict=ja_dict)
        try:
            self.pipeline = parse_pipeline(files[PIPELINE])
        except ValueError as error:
            raise TokenizerFileError(PIPELINE, str(error)) from None
        self.pre_tokenizer = ExternalPreTokenizer(
            **vars(self.pre_tokenizer), pipeline=self.pipeline
        )
        self._splitters: dict[str, Callable[[Sequence[str]], list[str]]] = {}

    def encode(self, line: str, lang: str) -> list[int]:
        stream = self.resolve_language(lang)
        words = self.pre_tokenizer.split_words(line, stream)
        return self.encode_subwords(self.split_subwords(words, stream), stream)

    def encode_word(self, word: str, stream: str) -> list[int]:
        if word.startswith(FUNCTION_WORD):
            return self.encode_subwords([word.removeprefix(FUNCTION_WORD)], stream)
        return self.encode_subwords(self.split_subwords([word], stream), stream)

    def split_subwords(self, words: Sequence[str], stream: str) -> list[str]:
        if stream not in self._splitters:
            vocabulary = self._ids_by_stream.get(stream, ())
            self._splitters[stream] = self.pipeline.create_splitter(stream, vocabulary)
        return self._splitters[stream](words)

    def encode_subwords(self, subwords: Sequence[str], stream: str) -> list[int]:
        """As in fairseq, a subword outside the dictionary of its language is unknown."""
        has_own_dictionary = (
            stream in self.pipeline.rules and not self.pipeline.has_joined_dictionary
        )
        ids = self._ids_by_stream[stream] if has_own_dictionary else self._ids_by_symbol
        return [ids.get(subword, UNK) for subword in subwords]

    def restore(self, subwords: Sequence[str], stream: str) -> str:
        return self.pipeline.decode_subwords(subwords, stream)

    @functools.cached_property
    def byte_ids(self) -> list[int]:
        return []  # here a Braille pattern is only text

    @functools.cached_property
    def _ids_by_symbol(self) -> dict[str, int]:
        return index_symbols(self.symbols)

    def __reduce__(self) -> tuple[Any, ...]:
        return ExternalTokenizer, (self.files,)


def index_symbols(symbols: Sequence[str]) -> dict[str, int]:
    """The id of each symbol of text, so without the special symbols."""
    return {symbol: index for index, symbol in enumerate(symbols) if index > UNK}
