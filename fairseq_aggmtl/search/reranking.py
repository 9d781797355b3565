"""Reorders a beam's hypotheses by a length reward and by the reverse direction's probabilities."""

import heapq
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from fairseq_aggmtl.search.settings import DecodingConfig, Hypothesis

type _Rows = Sequence[Sequence[int]]

# A hypothesis is not scored in reverse if it could win only with a reverse score that exceeds the
# leader's by more than this. The exact bound, a reverse score of 0, would exclude almost none.
_MAX_REVERSE_ADVANTAGE = 0.7


def compute_score_offset(
    config: DecodingConfig, source_length: Any, output_length: Any, reverse_score: Any
) -> Any:
    """What reranking adds to a hypothesis's score. The arguments are numbers or arrays.

    ``reverse_score`` is the mean token log probability of the source given the hypothesis. The
    offset is normalized by the source's length as a score is by the hypothesis's.
    """
    token_count = source_length + 1
    reverse_term = config.reverse_weight * reverse_score * token_count
    length_term = config.length_reward * (output_length - source_length)
    return (reverse_term + length_term) / token_count**config.length_penalty


def search_and_rerank(
    search: Callable[[_Rows, DecodingConfig], list[list[Hypothesis]]],
    score_reverse: Callable[[_Rows, _Rows], list[float]],
    sources: _Rows,
    config: DecodingConfig,
) -> list[list[Hypothesis]]:
    """``search(sources, config)``, with the best ``config.nbest`` of the whole beam.

    ``score_reverse(outputs, sources)`` gives the ``reverse_score`` of each pair.
    """
    if not config.reranks:
        return search(sources, config)
    beams = search(sources, replace(config, nbest=config.beam, reverse_weight=0, length_reward=0))

    def rescore(index: int, hypothesis: Hypothesis, reverse_score: float) -> float:
        lengths = len(sources[index]), len(hypothesis.ids)
        return hypothesis.score + compute_score_offset(config, *lengths, reverse_score)

    selected = []  # the source index and the hypothesis of each that could enter an n-best list
    for index, beam in enumerate(beams):
        best_scores = heapq.nlargest(config.nbest, (rescore(index, each, 0) for each in beam))
        selected += [
            (index, each)
            for each in beam
            if rescore(index, each, _MAX_REVERSE_ADVANTAGE) >= best_scores[-1]
        ]
    reverse_scores = [0.0] * len(selected)
    if config.reverse_weight:
        outputs = [each.ids for _, each in selected]
        reverse_scores = score_reverse(outputs, [sources[index] for index, _ in selected])
    results: list[list[Hypothesis]] = [[] for _ in sources]
    for (index, each), reverse_score in zip(selected, reverse_scores, strict=True):
        results[index].append(each._replace(score=rescore(index, each, reverse_score)))
    return [heapq.nlargest(config.nbest, result, key=lambda each: each.score) for result in results]
