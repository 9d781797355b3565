"""A corpus as word types on disk, so that each line is analyzed once and each type encoded once."""

import functools
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import batched, chain, count
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fairseq_aggmtl.preprocessing.cleaning import TOO_LONG, CleaningConfig
from fairseq_aggmtl.preprocessing.output_filters import find_external_drop_reason
from fairseq_aggmtl.readers.columns import Row
from fairseq_aggmtl.storage.streams import (
    RaggedArray,
    compute_ragged_positions,
    compute_row_starts,
)
from fairseq_aggmtl.tokenization.pre_tokenizer import PreTokenizer
from fairseq_aggmtl.tokenization.tokenizer import EOS, UNK, Tokenizer
from fairseq_aggmtl.utils.workers import map_in_order

FilteredRow = tuple[Row, str | None]  # a row, and any reason to drop it

_CHUNK_ROWS = 2000
_CHUNK_TYPES = 20_000
_END = ""  # the word that ends each sentence


class _WordChunk(NamedTuple):
    types: list[str]
    rows: RaggedArray  # indices into types


class TokenCounts(NamedTuple):
    tokens: int
    unknown: int
    bytes: int


class WordFilter(NamedTuple):
    """The filters that need a row's words."""

    cleaning: CleaningConfig
    real_side: str | None = None  # if set, the other side is filtered as machine output

    def find_drop_reason(
        self, texts: Mapping[str, str], words: Mapping[str, list[str]]
    ) -> str | None:
        drop_reason = self.cleaning.find_drop_reason([len(words[lang]) for lang in texts])
        if drop_reason or not (source := self.real_side):
            return drop_reason
        (output,) = texts.keys() - {source}
        return find_external_drop_reason(texts[source], texts[output], words[source], words[output])


class WordStream:
    def __init__(self, scratch_file: Path) -> None:
        self._types: defaultdict[str, int] = defaultdict(count().__next__)
        self._counts = np.zeros(0, dtype=np.int64)
        self._scratch_file = scratch_file
        self._chunk_count = 0

    def append(self, words: _WordChunk) -> None:
        indices = np.fromiter(map(self._types.__getitem__, words.types), np.int32, len(words.types))
        if len(self._counts) < len(self._types):
            self._counts = np.pad(self._counts, (0, len(self._types)))
        self._counts[indices] += np.bincount(words.rows.ids, minlength=len(indices))
        with self._scratch_file.open("ab") as file:
            np.save(file, indices[words.rows.ids])
            np.save(file, words.rows.sizes)
        self._chunk_count += 1

    def get_counts(self) -> dict[str, int]:
        counts = dict(zip(self._types, self._counts.tolist(), strict=False))
        counts.pop(_END, None)
        return counts

    def encode_words(
        self, stream: str, tokenizer: Tokenizer, workers: int
    ) -> tuple[Iterator[RaggedArray], TokenCounts]:
        """The sentences' ids in chunks, which can be read once, and their statistics."""
        encode = functools.partial(_encode_types, tokenizer, stream)
        parts = [
            part for _, part in map_in_order(encode, batched(self._types, _CHUNK_TYPES), workers)
        ]
        table = RaggedArray(*(np.concatenate(arrays) for arrays in zip(*parts, strict=True)))
        occurrences = np.repeat(self._counts[: len(table.sizes)], table.sizes)
        masks = (table.ids != EOS, table.ids == UNK, np.isin(table.ids, tokenizer.byte_ids))
        return self._read_chunks(table), TokenCounts(
            *(int(occurrences[mask].sum()) for mask in masks)
        )

    def _read_chunks(self, table: RaggedArray) -> Iterator[RaggedArray]:
        starts = compute_row_starts(table.sizes)
        with self._scratch_file.open("rb") as file:
            for _ in range(self._chunk_count):
                types, word_counts = np.load(file), np.load(file)
                subword_counts = table.sizes[types]
                sentence_ends = np.cumsum(subword_counts)[np.cumsum(word_counts) - 1]
                ids = table.ids[compute_ragged_positions(starts[types], subword_counts)]
                yield RaggedArray(ids, np.diff(sentence_ends, prepend=0))
        self._scratch_file.unlink()


def count_words(corpus_streams: Iterable[Mapping[str, WordStream]]) -> dict[str, Counter[str]]:
    """By stream name, summed over the corpora."""
    counts: dict[str, Counter[str]] = {}
    for streams in corpus_streams:
        for name, stream in streams.items():
            counts.setdefault(name, Counter()).update(stream.get_counts())
    return counts


def pre_tokenize_rows(
    rows: Iterable[FilteredRow],
    streams: dict[str, WordStream],
    langs: Sequence[str],
    pre_tokenizer: PreTokenizer,
    word_filter: WordFilter | None,
    workers: int,
) -> Iterator[FilteredRow]:
    """Append the kept rows to ``streams``. Yields every row with its final drop reason."""
    pre_tokenize = functools.partial(
        _pre_tokenize_chunk, pre_tokenizer, langs, list(streams), word_filter
    )
    for chunk, (drop_reasons, words) in map_in_order(
        pre_tokenize, batched(rows, _CHUNK_ROWS), workers
    ):
        for name, stream in streams.items():
            stream.append(words[name])
        yield from zip((row for row, _ in chunk), drop_reasons, strict=True)


def _pre_tokenize_chunk(
    pre_tokenizer: PreTokenizer,
    langs: Sequence[str],
    streams: Sequence[str],
    word_filter: WordFilter | None,
    rows: Sequence[FilteredRow],
) -> tuple[list[str | None], dict[str, _WordChunk]]:
    drop_reasons, kept = [], []
    for row, drop_reason in rows:
        words: dict[str, list[str]] = {}
        if (
            not drop_reason
            and word_filter
            and word_filter.cleaning.exceeds_character_limit(row.texts)
        ):
            drop_reason = TOO_LONG
        if not drop_reason:
            texts = dict(zip(langs, row.texts, strict=True))
            for lang, text in texts.items():
                words |= pre_tokenizer.analyze(text, lang)
            drop_reason = word_filter.find_drop_reason(texts, words) if word_filter else None
        drop_reasons.append(drop_reason)
        if not drop_reason:
            kept.append(words)
    return drop_reasons, {name: index_word_types(words[name] for words in kept) for name in streams}


def index_word_types(rows_of_words: Iterable[list[str]]) -> _WordChunk:
    sentences = [[*words, _END] for words in rows_of_words]
    types: defaultdict[str, int] = defaultdict(count().__next__)
    rows = _build_ragged_array(sentences, map(types.__getitem__, chain.from_iterable(sentences)))
    return _WordChunk(list(types), rows)


def _encode_types(tokenizer: Tokenizer, stream: str, words: Sequence[str]) -> RaggedArray:
    encoded = [[EOS] if word == _END else tokenizer.encode_word(word, stream) for word in words]
    return _build_ragged_array(encoded, chain.from_iterable(encoded))


def _build_ragged_array(rows: Sequence[Sequence[object]], ids: Iterable[int]) -> RaggedArray:
    return RaggedArray(np.fromiter(ids, np.int32), np.fromiter(map(len, rows), np.int32))
