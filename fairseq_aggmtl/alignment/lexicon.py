"""Which tokens translate each other, by a few iterations of IBM Model 1 in both directions."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fairseq_aggmtl.storage.streams import (
    Ints,
    RaggedArray,
    TokenStream,
    compute_ragged_positions,
    compute_row_starts,
)

type Floats = NDArray[np.floating]

_MAX_CELLS = 10_000_000  # pairs of tokens in all the sentence pairs that are aligned
_MAX_CANDIDATES = 500_000  # sentence pairs that they are selected from
_TABLE_BITS = 23  # word pairs are hashed, so that the table does not grow with the vocabulary
_HASH = 2_654_435_761
_EM_ITERATIONS = 3
_MIN_POSTERIOR = 0.15


class Lexicon(NamedTuple):
    """How often each pair of ids is aligned. Every pair is listed in both orders."""

    sources: Ints
    targets: Ints
    counts: Floats

    def select_pairs(self, source_ids: Sequence[int], target_ids: Sequence[int]) -> "Lexicon":
        is_kept = np.isin(self.sources, source_ids) & np.isin(self.targets, target_ids)
        return Lexicon(self.sources[is_kept], self.targets[is_kept], self.counts[is_kept])

    def reverse(self) -> "Lexicon":
        return Lexicon(self.targets, self.sources, self.counts)

    def compute_probabilities(self) -> Floats:
        """For each pair, the probability of its target given its source."""
        return self.counts / np.bincount(self.sources, self.counts)[self.sources]

    def list_best_targets(self, scores: Floats, source_count: int, limit: int) -> Ints:
        """[source_count, limit]: the targets with the highest positive ``scores``, and then -1."""
        ranks = rank_within_sources(self.sources, scores)
        is_kept = (ranks < limit) & (scores > 0)
        table = np.full((source_count, limit), -1)
        table[self.sources[is_kept], ranks[is_kept]] = self.targets[is_kept]
        return table


def rank_within_sources(sources: Ints, scores: Floats) -> Ints:
    """Each pair's rank among those of its source, from 0 for the highest of ``scores`` >= 0."""
    order = np.argsort(sources + 1 / (2 + scores), kind="stable")  # far faster than np.lexsort
    sizes, ranks = np.bincount(sources), np.empty_like(order)
    ranks[order] = np.arange(len(order)) - np.repeat(compute_row_starts(sizes), sizes)
    return ranks


def learn_lexicon(
    corpora: Sequence[tuple[TokenStream, TokenStream]], vocabulary_size: int
) -> Lexicon:
    links = [
        _align_words(*_select_informative_pairs(*pair, _MAX_CELLS // len(corpora)))
        for pair in corpora
    ]
    left, right, weights = map(np.concatenate, zip(*links, strict=True))
    keys = np.concatenate([left * vocabulary_size + right, right * vocabulary_size + left])
    pairs, pair_indices = np.unique(keys, return_inverse=True)
    counts = np.bincount(pair_indices, np.tile(weights, 2))
    return Lexicon(pairs // vocabulary_size, pairs % vocabulary_size, counts)


def _select_informative_pairs(
    left: TokenStream, right: TokenStream, max_cells: int
) -> tuple[RaggedArray, RaggedArray]:
    """The sentence pairs with the most rare words for their cost; common words come anyway."""
    indices = np.arange(0, len(left), -(-len(left) // _MAX_CANDIDATES))
    sides = left.read_rows(indices), right.read_rows(indices)
    rarity = sum(
        np.add.reduceat(1 / np.bincount(ids)[ids], compute_row_starts(sizes))
        for ids, sizes in sides
    )
    cells = sides[0].sizes.astype(np.int64) * sides[1].sizes
    order = np.argsort(-rarity / cells, kind="stable")
    selected = indices[order[: 1 + np.searchsorted(np.cumsum(cells[order]), max_cells)]]
    return left.read_rows(selected), right.read_rows(selected)


def _align_words(left: RaggedArray, right: RaggedArray) -> tuple[Ints, Ints, Floats]:
    """The word pairs on which the two directions of Model 1 agree, with their posteriors."""
    # A cell is a pair of tokens of one sentence pair.
    right_lengths = np.repeat(right.sizes, left.sizes)
    left_token = np.repeat(np.arange(len(left.ids)), right_lengths)
    right_token = compute_ragged_positions(
        np.repeat(compute_row_starts(right.sizes), left.sizes), right_lengths
    )
    left_ids, right_ids = left.ids.astype(np.int64), right.ids.astype(np.int64)
    buckets = ((left_ids * _HASH)[left_token] + right_ids[right_token]) & ((1 << _TABLE_BITS) - 1)

    posterior = (1 / right_lengths)[left_token]
    for _ in range(_EM_ITERATIONS):
        counts = np.bincount(buckets, posterior).astype(np.float32)[buckets]
        directions = []
        for ids, given, generated in (
            (left_ids, left_token, right_token),
            (right_ids, right_token, left_token),
        ):
            type_totals = np.bincount(ids, np.bincount(given, posterior))
            probability = type_totals[ids][given]
            np.divide(counts, probability, out=probability)
            probability /= np.bincount(generated, probability)[generated]
            directions.append(probability)
        posterior = np.multiply(directions[0], directions[1], out=posterior)
        np.sqrt(posterior, out=posterior).clip(min=1e-9, out=posterior)
    links = np.flatnonzero(posterior > _MIN_POSTERIOR)
    return left_ids[left_token[links]], right_ids[right_token[links]], posterior[links]
