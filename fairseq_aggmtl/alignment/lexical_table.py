"""For each source type, the target types that a translation is likely to contain.

Word alignment alone gives a word only its own translations. A model also outputs the rest of a
phrase and related words, so the table adds the types that share sentence pairs with the word.
"""

import io
import zipfile
import zlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fairseq_aggmtl.alignment.lexicon import Floats, Lexicon, rank_within_sources
from fairseq_aggmtl.storage.streams import Ints, TokenStream
from fairseq_aggmtl.tokenization.tokenizer import EOS

MIN_FREQUENT_TYPES = 512  # are in every shortlist, so the commonest of them get no entries
_MAX_ENTRIES = 48  # of a source type
_MIN_SCORE = 1e-3
_MAX_PAIRS = 500_000  # of sentences
_BLOCK_TYPES = 2048  # source types that are counted at a time, which bounds the memory
_CHANCE_WEIGHT = 3  # a type must occur this many times as often as by chance
_ALIGNMENT_WEIGHT = 3
_LEVELS_PER_DOUBLING, _LEVEL_OF_ONE = 8, 224  # of a score that is stored in one byte


class LexicalTable(NamedTuple):
    """Sorted by source. The entries of EOS, which every source has, are the target frequencies."""

    sources: Ints
    targets: Ints
    scores: Floats  # roughly the probability of the target, given a sentence with the source

    def to_bytes(self) -> bytes:
        levels = np.log2(self.scores) * _LEVELS_PER_DOUBLING + _LEVEL_OF_ONE
        steps = np.diff(self.targets, prepend=0).astype("<i4")
        buffer = io.BytesIO()
        np.savez_compressed(
            buffer,
            sizes=np.bincount(self.sources),
            # Most of the high bytes are zero, and compress better apart from the low ones.
            steps=steps.view(np.uint8).reshape(-1, 4).T.copy(),
            levels=levels.round().clip(0, 255).astype(np.uint8),
        )
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> "LexicalTable":
        try:
            with np.load(io.BytesIO(data)) as arrays:
                sizes, steps, levels = (arrays[name] for name in ("sizes", "steps", "levels"))
        except (zipfile.BadZipFile, zlib.error, KeyError) as error:
            raise ValueError(f"its lexical table is unreadable: {error}") from None
        return cls(
            np.repeat(np.arange(len(sizes)), sizes),
            steps.T.copy().view("<i4").cumsum(),
            np.exp2((levels.astype(float) - _LEVEL_OF_ONE) / _LEVELS_PER_DOUBLING),
        )

    def list_frequent_targets(self) -> tuple[Ints, Floats]:
        """The target types of the training text and their frequencies, the highest first."""
        _, targets, scores = self.select_entries(self.sources == EOS)
        order = np.argsort(-scores, kind="stable")
        return targets[order], scores[order]

    def select_best_entries(self, limit: int) -> "LexicalTable":
        """At most ``limit`` for each source type."""
        best = self.select_entries(rank_within_sources(self.sources, self.scores) < limit)
        return best.select_entries(np.lexsort((best.targets, best.sources)))

    def select_entries(self, indices: np.ndarray) -> "LexicalTable":
        return LexicalTable(self.sources[indices], self.targets[indices], self.scores[indices])


def merge_tables(tables: Sequence[LexicalTable]) -> LexicalTable:
    """Each entry gets its highest score, so that a small corpus keeps its own words."""
    if len(tables) == 1:
        return tables[0]
    joined = LexicalTable(*map(np.concatenate, zip(*tables, strict=True)))
    keys = joined.sources << 32 | joined.targets
    order = np.lexsort((-joined.scores, keys))
    return joined.select_entries(order[np.diff(keys[order], prepend=-1) > 0])


def learn_lexical_table(
    corpora: Sequence[tuple[TokenStream, TokenStream]], lexicon: Lexicon, vocabulary_size: int
) -> LexicalTable:
    """``corpora`` are the sources and the targets of one direction."""
    from scipy import sparse  # an export needs no scipy

    sources, targets = (
        sparse.vstack(
            [_mark_types(each, _MAX_PAIRS // len(corpora), vocabulary_size) for each in side]
        )
        for side in zip(*corpora, strict=True)
    )
    source_counts, frequencies = sources.sum(0), targets.sum(0) / targets.shape[0]
    is_rare = _find_rare_types(frequencies)
    # A frequent source type says little beyond its alignments, and costs the most to count.
    for matrix, is_kept in ((sources, _find_rare_types(source_counts)), (targets, is_rare)):
        matrix.data *= is_kept[matrix.indices]
        matrix.eliminate_zeros()
    by_source = sources.T.tocsr()
    pairs = lexicon.select_pairs(*(each.nonzero()[0] for each in (source_counts, frequencies)))
    aligned = sparse.csr_array(
        (pairs.compute_probabilities() * is_rare[pairs.targets], (pairs.sources, pairs.targets)),
        shape=(vocabulary_size, vocabulary_size),
    )

    (seen,) = frequencies.nonzero()
    parts = [LexicalTable(np.full(len(seen), EOS), seen, frequencies[seen])]
    for start in range(EOS + 1, vocabulary_size, _BLOCK_TYPES):
        block = slice(start, start + _BLOCK_TYPES)
        scores = by_source[block] @ targets
        scores.data /= np.repeat(source_counts[block], np.diff(scores.indptr))
        scores.data -= _CHANCE_WEIGHT * frequencies[scores.indices]
        scores.data[scores.data < _MIN_SCORE] = 0
        scores.eliminate_zeros()
        scores = (scores + _ALIGNMENT_WEIGHT * aligned[block]).tocoo()
        part = LexicalTable(start + scores.row.astype(np.int64), scores.col, scores.data)
        parts.append(part.select_best_entries(_MAX_ENTRIES))
    return LexicalTable(*map(np.concatenate, zip(*parts, strict=True)))


def _find_rare_types(counts: Floats) -> np.ndarray:
    """With a margin, since rounding and merging change the ranks of a table's frequencies."""
    is_rare = counts > 0
    is_rare[np.argsort(-counts, kind="stable")[: MIN_FREQUENT_TYPES * 3 // 4]] = False
    return is_rare


def _mark_types(stream: TokenStream, max_sentences: int, vocabulary_size: int) -> Any:
    """A sparse [sentences, types] matrix with a 1 for each type that a sentence contains."""
    from scipy import sparse

    ids, sizes = stream.read_rows(np.arange(0, len(stream), -(-len(stream) // max_sentences)))
    matrix = sparse.csr_array(
        (np.ones(len(ids), np.float32), ids, np.cumulative_sum(sizes, include_initial=True)),
        shape=(len(sizes), vocabulary_size),
    )
    matrix.sum_duplicates()
    matrix.data[:] = 1
    return matrix
