"""Scores raw sentence pairs, a chunk at a time."""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import batched, chain, zip_longest
from typing import NamedTuple

import numpy as np

from fairseq_aggmtl.inference.backend import PairBatch
from fairseq_aggmtl.inference.decoder import Decoder
from fairseq_aggmtl.multitask.direction import Direction
from fairseq_aggmtl.search.directions import DirectionSelector
from fairseq_aggmtl.tokenization.tokenizer import Tokenizer
from fairseq_aggmtl.utils.errors import UserError
from fairseq_aggmtl.utils.workers import map_in_order

CHUNK_PAIRS = 2000

type Pair = tuple[str, str]


class _Chunk(NamedTuple):
    pairs: Sequence[Pair]
    directions: list[Direction]


def align_lines(sources: Iterable[str], targets: Iterable[str], names: Pair) -> Iterator[Pair]:
    """The pairs of two texts called ``names``. One may end in more blank lines than the other."""
    rows = zip_longest(sources, targets)
    for pair_count, row in enumerate(rows):
        if None not in row:
            yield row
            continue
        counts, has_text = [pair_count, pair_count], False
        longer = 1 - row.index(None)
        for extra_row in chain([row], rows):
            counts[longer] += 1
            has_text |= bool(extra_row[longer].strip())
        if has_text:
            raise UserError(
                f"{names[0]} has {counts[0]:,} lines but {names[1]} has {counts[1]:,}; "
                "the two must be line-aligned"
            )


def score_chunks(
    get_decoder: Callable[[str, str], Decoder],
    selector: DirectionSelector,
    pairs: Iterable[Pair],
    style: str | None,
    workers: int = 1,
) -> Iterator[list[float]]:
    """The mean token log probabilities of each chunk of ``pairs``.

    Several ``workers`` are processes that tokenize the next chunks while this one scores.
    """
    first_decoder = get_decoder(*selector.directions[0])
    first_decoder.score([], [], style)  # validates the style, even if there are no pairs
    chunks = (
        _Chunk(chunk, selector.select_directions([source for source, _ in chunk]))
        for chunk in batched(pairs, CHUNK_PAIRS)
    )
    encode = functools.partial(_encode_chunk, first_decoder.tokenizer)
    for (_, directions), (sources, targets) in map_in_order(encode, chunks, workers):
        scores = np.empty(len(directions))
        for direction in dict.fromkeys(directions):
            indices = [index for index, each in enumerate(directions) if each == direction]
            scores[indices] = get_decoder(*direction).score(
                [sources[index] for index in indices], [targets[index] for index in indices], style
            )
        yield scores.tolist()


def _encode_chunk(tokenizer: Tokenizer, chunk: _Chunk) -> PairBatch:
    """Each line is encoded whole, as ``aggmtl prepare`` encodes it."""
    rows = list(zip(*chunk, strict=True))
    return PairBatch(
        [tokenizer.encode(source, direction.source) for (source, _), direction in rows],
        [tokenizer.encode(target, direction.target) for (_, target), direction in rows],
    )
