"""Suffix arrays of token sequences, in O(n log² n) time."""

from collections.abc import Sequence
from itertools import zip_longest


def sort_suffixes(tokens: Sequence[str]) -> list[int]:
    """The start indices of all suffixes in lexicographic order, by prefix doubling."""
    ranks, prefix_length = _rank_values(tokens), 1
    while max(ranks) < len(ranks) - 1:
        ranks = _rank_values(list(zip_longest(ranks, ranks[prefix_length:], fillvalue=-1)))
        prefix_length *= 2
    return sorted(range(len(tokens)), key=ranks.__getitem__)


def measure_common_prefixes(tokens: Sequence[str], suffixes: Sequence[int]) -> list[int]:
    """The length of the prefix that each sorted suffix shares with the previous one.

    This is Kasai's algorithm. The last token must be unique, so that every comparison ends.
    """
    lengths, length = [0] * len(tokens), 0
    for start, rank in enumerate(_rank_starts(suffixes)):
        while rank and tokens[start + length] == tokens[suffixes[rank - 1] + length]:
            length += 1
        lengths[rank] = length
        length = max(length - 1, 0)
    return lengths


def _rank_starts(suffixes: Sequence[int]) -> list[int]:
    return sorted(range(len(suffixes)), key=suffixes.__getitem__)


def _rank_values[T: (str, tuple[int, int])](values: Sequence[T]) -> list[int]:
    ranks = {value: rank for rank, value in enumerate(sorted(set(values)))}
    return [ranks[value] for value in values]
