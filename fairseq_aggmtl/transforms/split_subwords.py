"""Subword regularization: BPE merges are undone at random, so that the text stays the same."""

import functools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import chain
from typing import ClassVar

import numpy as np

from fairseq_aggmtl.languages.tokens import CONTINUES
from fairseq_aggmtl.storage.streams import (
    RaggedArray,
    compute_ragged_positions,
    compute_row_starts,
)
from fairseq_aggmtl.tokenization.subwords import END_OF_WORD, BytePairEncoder, parse_codes
from fairseq_aggmtl.tokenization.tokenizer import CODES, UNK, Tokenizer
from fairseq_aggmtl.transforms.base import Examples, TransformContext, TransformFunction
from fairseq_aggmtl.transforms.randomness import ExampleRandom
from fairseq_aggmtl.utils.errors import UserError


@dataclass(frozen=True)
class SplitSubwords:
    """On both sides, a subword is split ``n`` times or more with probability ``rate ** n``.

    As in the tokenizer, a part outside the stream's target vocabulary is split further, and a
    character outside it is spelled in bytes.
    """

    name: ClassVar[str] = "split-subwords"
    rate: float = 0.1

    def build_function(self, context: TransformContext) -> TransformFunction:
        source_table = _build_table(context.tokenizer, context.source_stream)
        target_table = _build_table(context.tokenizer, context.target_stream)

        def split_examples(examples: Examples, random: ExampleRandom) -> Examples:
            source, target = examples
            return Examples(
                source_table.split(
                    source, random.draw_per_token("source", source.sizes), self.rate
                ),
                target_table.split(
                    target, random.draw_per_token("target", target.sizes), self.rate
                ),
            )

        return split_examples


class _SegmentationTable:
    """For each id, its segmentations after 0, 1, 2, ... splits, so that splitting is a lookup."""

    def __init__(self, splits: Mapping[int, list[int]], symbols: list[str]) -> None:
        by_id = [list(_list_segmentations(index, splits, symbols)) for index in range(len(symbols))]
        segmentations = list(chain.from_iterable(by_id))
        counts = np.array(list(map(len, by_id)))
        self._first_segmentations, self._max_splits = compute_row_starts(counts), counts - 1
        self._split_limit = int(self._max_splits.max())
        self._ids = np.fromiter(chain.from_iterable(segmentations), np.int64)
        self._sizes = np.array(list(map(len, segmentations)))
        self._starts = compute_row_starts(self._sizes)

    def split(self, rows: RaggedArray, draws: np.ndarray, rate: float) -> RaggedArray:
        """``draws`` has a uniform number for each id of ``rows``."""
        selected = np.flatnonzero(draws < rate)
        selected_ids = rows.ids[selected]
        thresholds = rate ** np.arange(self._split_limit, 0, -1)  # ascending
        split_counts = len(thresholds) - np.searchsorted(thresholds, draws[selected], side="right")
        split_counts = np.minimum(split_counts, self._max_splits[selected_ids])
        segmentations = self._first_segmentations[selected_ids] + split_counts
        sizes = self._sizes[segmentations]

        repeats = np.ones(len(rows.ids), dtype=np.int64)
        repeats[selected] = sizes
        ids = np.repeat(rows.ids, repeats)
        starts = selected + compute_row_starts(sizes - 1)
        ids[compute_ragged_positions(starts, sizes)] = self._ids[
            compute_ragged_positions(self._starts[segmentations], sizes)
        ]
        return RaggedArray(ids, np.add.reduceat(repeats, compute_row_starts(rows.sizes)))


@functools.lru_cache(maxsize=16)  # every dataset of a stream shares its table
def _build_table(tokenizer: Tokenizer, stream: str) -> _SegmentationTable:
    # In codes of subword-nmt's version 0.1, a merge with the end of word adds no character.
    merges = [m for m in parse_codes(tokenizer.files.get(CODES, "")) if m[1] != END_OF_WORD]
    if not merges:
        raise UserError(
            f"--transforms {SplitSubwords.name} needs BPE merges, but the data directory has no "
            f"{CODES} with any; prepare it with BPE, or omit the transform"
        )
    subwords = BytePairEncoder(merges)
    vocabulary = tokenizer.target_vocabularies[stream]
    ids = {tokenizer.symbols[index]: index for index in vocabulary if index > UNK}
    splits = {}
    for symbol in filter(subwords.has_merge, list(ids)):
        index = ids.pop(symbol)  # or else the symbol itself would be returned
        parts = subwords.split_until_known(symbol, ids)
        if all(part in ids for part in parts):  # fairseq-preprocess adds no byte symbols
            splits[index] = [ids[part] for part in parts]
        ids[symbol] = index
    return _SegmentationTable(splits, tokenizer.symbols)


def _list_segmentations(
    index: int, splits: Mapping[int, list[int]], symbols: list[str]
) -> Iterator[list[int]]:
    """``[index]``, and then the result of splitting the longest part that can be split."""
    parts = [index]
    yield parts
    while splittable := [part for part in parts if part in splits]:
        longest = max(splittable, key=lambda part: len(symbols[part].removesuffix(CONTINUES)))
        position = parts.index(longest)
        parts = [*parts[:position], *splits[longest], *parts[position + 1 :]]
        yield parts
