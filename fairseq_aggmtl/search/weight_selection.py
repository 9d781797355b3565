"""Chooses the reranking weights from n-best lists of a dev set."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from fairseq_aggmtl.evaluation.scores import compute_bleu_from_counts
from fairseq_aggmtl.search.reranking import compute_score_offset
from fairseq_aggmtl.search.settings import DecodingConfig

REVERSE_WEIGHTS = tuple(step / 10 for step in range(11))
LENGTH_REWARDS = tuple(step / 10 for step in range(-6, 11))
# The weights that suit most models, and how far the best ones usually are from them.
_PRIOR_MEANS, _PRIOR_DEVIATIONS = np.array([0.3, 0.0]), np.array([0.2, 0.25])
_BLEU_NOISE = 5.0  # of a difference between two grid points, times the root of the line count


class Candidate(NamedTuple):
    score: float
    reverse_score: float
    source_length: int
    output_length: int
    bleu_counts: list[int]


def select_weights(
    beams: Sequence[Sequence[Candidate]], *, has_reverse: bool
) -> tuple[float, float]:
    """The ``reverse_weight`` and ``length_reward`` for ``beams``, which has a list for each line.

    The best grid point would fit the noise of a small dev set. So all points are averaged, each
    weighted by its BLEU and by a prior, which matters less as the number of lines grows.
    """
    grid = np.array(list(product(REVERSE_WEIGHTS if has_reverse else [0.0], LENGTH_REWARDS)))
    log_weights = compute_grid_bleu(beams, grid) * len(beams) ** 0.5 / _BLEU_NOISE
    log_weights -= np.square((grid - _PRIOR_MEANS) / _PRIOR_DEVIATIONS).sum(1) / 2
    means = np.average(grid, axis=0, weights=np.exp(log_weights - log_weights.max()))
    reverse_weight, length_reward = means.round(2).tolist()
    return reverse_weight, length_reward


def compute_grid_bleu(beams: Sequence[Sequence[Candidate]], grid: np.ndarray) -> np.ndarray:
    """The BLEU after reranking with each row of ``grid``: a reverse weight and a length reward."""
    size = max(map(len, beams))
    rows = [beam[min(rank, len(beam) - 1)] for beam in beams for rank in range(size)]
    scores, reverse_scores, source_lengths, output_lengths, counts = map(
        np.array, zip(*rows, strict=True)
    )
    starts = np.arange(len(beams)) * size
    results = []
    for reverse_weight, length_reward in grid.tolist():
        config = DecodingConfig(reverse_weight=reverse_weight, length_reward=length_reward)
        offsets = compute_score_offset(config, source_lengths, output_lengths, reverse_scores)
        best = starts + (scores + offsets).reshape(-1, size).argmax(1)
        results.append(compute_bleu_from_counts(counts[best].sum(0).tolist()))
    return np.array(results)
