"""Searches sources of any length, by cutting those that a model cannot take into segments."""

from collections.abc import Callable
from itertools import chain, islice

from fairseq_aggmtl.search.settings import Hypothesis

# The bounds of the length at which one sentence is cut. Its output must fit 1,024 positions.
MIN_SEGMENT_TOKENS, MAX_SEGMENT_TOKENS = 64, 500


def search_in_segments(
    sources: list[list[int]],
    max_tokens: int,
    search: Callable[[list[list[int]]], list[list[Hypothesis]]],
) -> list[list[Hypothesis]]:
    segments = [
        [ids[start : start + max_tokens] for start in range(0, len(ids), max_tokens)]
        for ids in sources
    ]
    outputs = iter(search(list(chain.from_iterable(segments))))
    return [_join_hypotheses(list(islice(outputs, len(each)))) for each in segments]


def _join_hypotheses(segments: list[list[Hypothesis]]) -> list[Hypothesis]:
    """Joins those of equal rank, and averages their scores."""
    if len(segments) < 2:
        return segments[0] if segments else [Hypothesis([], 0.0, [])]
    return [
        Hypothesis(
            [index for each in hypotheses for index in each.ids],
            sum(each.score for each in hypotheses) / len(hypotheses),
            [],
        )
        for hypotheses in zip(*segments, strict=False)
    ]
