"""Translates one chunk of monolingual text, and gives each unusable pair its drop reason."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fairseq_aggmtl.inference.decoder import Decoder
from fairseq_aggmtl.inference.parts import translate_in_processes
from fairseq_aggmtl.inference.translator import Translator
from fairseq_aggmtl.languages.tokens import join_subwords
from fairseq_aggmtl.multitask.direction import Direction
from fairseq_aggmtl.preprocessing.cleaning import TOO_LONG, CleaningConfig
from fairseq_aggmtl.preprocessing.output_filters import find_output_drop_reason
from fairseq_aggmtl.preprocessing.words import FilteredRow
from fairseq_aggmtl.search.settings import DecodingConfig
from fairseq_aggmtl.text_processing.processor import Translation

LineResult = tuple[str, str | None]  # a line's translation and drop reason

_CLEANING = CleaningConfig()


@dataclass(frozen=True)
class ChunkTranslator:
    translator: Translator  # unlike a decoder, it can be pickled for a worker
    direction: Direction
    search: DecodingConfig
    style: str | None

    def translate_rows(self, chunk_index: int, rows: Sequence[FilteredRow]) -> list[LineResult]:
        decoder = self.translator.get_decoder(*self.direction)
        lines = {
            index: row.texts[0]
            for index, (row, drop_reason) in enumerate(rows)
            if not (drop_reason or _is_surely_too_long(row.texts[0], decoder))
        }
        translate, texts = functools.partial(self._translate_part, chunk_index), [*lines.values()]
        if decoder.parallelism == "processes":
            translate(texts[:1], 0)  # loads the tokenizers and tables that the workers inherit
            outputs = translate_in_processes(translate, texts)
        else:
            outputs = translate(texts, 0)
        by_index = dict(zip(lines, outputs, strict=True))
        return [by_index.get(i, ("", reason or TOO_LONG)) for i, (_, reason) in enumerate(rows)]

    def _translate_part(self, chunk_index: int, lines: list[str], number: int) -> list[LineResult]:
        decoder = self.translator.get_decoder(*self.direction)
        seeds = np.random.SeedSequence([self.search.seed, chunk_index]).generate_state(number + 1)
        results = decoder.translate(lines, replace(self.search, seed=int(seeds[-1])), self.style)
        return [
            self._check_translation(line, best, decoder)
            for line, (best, *_) in zip(lines, results, strict=True)
        ]

    def _check_translation(self, line: str, best: Translation, decoder: Decoder) -> LineResult:
        text, tokenizer, target = best.text, decoder.tokenizer, decoder.direction.target
        if len(best.source_ids) > _get_max_tokens(decoder):
            return "", TOO_LONG
        if target in tokenizer.pre_tokenizer.tokenized:  # the corpus keeps its word spaces
            words = join_subwords(tokenizer.get_subwords(best.ids))
            text = tokenizer.pre_tokenizer.restore(words, target)
        max_length = self.search.get_max_length(len(best.source_ids))
        return text, find_output_drop_reason(line, text, best.source_ids, best.ids, max_length)


def _get_max_tokens(decoder: Decoder) -> int:
    return min(_CLEANING.max_length, decoder.max_source_tokens)


def _is_surely_too_long(line: str, decoder: Decoder) -> bool:
    """A line of few characters is rarely over the limit, so only its translation encodes it."""
    max_tokens = _get_max_tokens(decoder)
    return len(line) > max_tokens and (
        _CLEANING.exceeds_character_limit([line])
        or len(decoder.tokenizer.encode(line, decoder.direction.source)) > max_tokens
    )
