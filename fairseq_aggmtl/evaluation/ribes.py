"""RIBES (Isozaki et al., 2010): how well the order of the words agrees with the reference."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from statistics import mean

from fairseq_aggmtl.evaluation.references import References, group_references
from fairseq_aggmtl.evaluation.suffix_array import measure_common_prefixes, sort_suffixes

_PRECISION_POWER, _BREVITY_POWER = 0.25, 0.1
SIGNATURE = f"case:lc|alpha:{_PRECISION_POWER}|beta:{_BREVITY_POWER}"


def compute_ribes(hypotheses: Sequence[str], references: References) -> float:
    """From 0 to 1, for space-separated tokens.

    A sentence is scored by its closest reference, and is skipped if it has none.
    """
    scores = [
        max(_score_sentence(hypothesis.lower().split(), line.lower().split()) for line in row)
        for hypothesis, row in zip(hypotheses, group_references(references), strict=True)
        if row
    ]
    return mean(scores or [0.0])


def align_words(hypothesis: list[str], reference: list[str]) -> list[int]:
    """The reference index of each hypothesis word that can be aligned, in hypothesis order.

    A word is aligned by the shortest n-gram that ends or starts with it and occurs exactly once in
    each sentence. At equal length, the n-gram that ends with it has priority.
    """
    left = _match_unique_ngrams(hypothesis[::-1], reference[::-1])
    matches = {
        len(hypothesis) - 1 - index: (length, len(reference) - 1 - reference_index)
        for index, (length, reference_index) in left.items()
    }
    for index, match in _match_unique_ngrams(hypothesis, reference).items():
        if index not in matches or match[0] < matches[index][0]:
            matches[index] = match
    return [matches[index][1] for index in sorted(matches)]


def _score_sentence(hypothesis: list[str], reference: list[str]) -> float:
    indices = align_words(hypothesis, reference)
    if len(indices) < min(len(reference), 2):
        return 0.0
    pair_count = math.comb(len(indices), 2)
    order = _count_ascending_pairs(indices) / pair_count if pair_count else 1.0
    brevity = min(1, math.exp(1 - len(reference) / len(hypothesis)))
    precision = len(indices) / len(hypothesis)
    return order * precision**_PRECISION_POWER * brevity**_BREVITY_POWER


def _match_unique_ngrams(hypothesis: list[str], reference: list[str]) -> dict[int, tuple[int, int]]:
    """By start index, the shortest n-gram that occurs once in each: (n, reference start index).

    The two suffixes that start with such an n-gram are adjacent in the suffix array, and share a
    longer prefix with each other than with their other neighbors.
    """
    tokens = [*hypothesis, " ", *reference, "\n"]  # no word is white space
    suffixes = sort_suffixes(tokens)
    shared = [*measure_common_prefixes(tokens, suffixes), 0]
    matches = {}
    for rank in range(1, len(suffixes)):
        length = max(shared[rank - 1], shared[rank + 1]) + 1
        if length <= shared[rank]:
            first, second = sorted(suffixes[rank - 1 : rank + 1])
            if first < len(hypothesis) < second:
                matches[first] = (length, second - len(hypothesis) - 1)
    return matches


def _count_ascending_pairs(values: Sequence[int]) -> int:
    earlier: list[int] = []  # sorted
    pair_count = 0
    for value in values:
        smaller_count = bisect_left(earlier, value)
        earlier.insert(smaller_count, value)
        pair_count += smaller_count
    return pair_count
