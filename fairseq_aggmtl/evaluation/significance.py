"""Whether a difference in BLEU exceeds the variance from seeds and test sentences."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtr, stdtrit

from fairseq_aggmtl.evaluation.scores import SIGNIFICANCE_LEVEL, compute_bleu_from_counts

RESAMPLES = 1000

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Difference:
    value: float
    low: float  # of the 95% confidence interval
    high: float
    p: float
    over_seeds: bool  # or else a side has one run, and only the sentences' noise is counted


def resample_bleu(counts: NDArray[np.integer]) -> Floats:
    """[seeds, sentences, statistics] to [seeds, 1 + resamples]; the first is the test set itself.

    Every call samples the same sentences, so systems and directions are paired.
    """
    sentence_count, rng = counts.shape[1], np.random.default_rng(0)
    by_sentence = counts.transpose(0, 2, 1).astype(np.float64)
    sample_counts = (
        np.bincount(rng.integers(sentence_count, size=sentence_count), minlength=sentence_count)
        for _ in range(RESAMPLES)
    )
    totals = [
        by_sentence.sum(2),
        *(by_sentence @ multiplicities.astype(np.float64) for multiplicities in sample_counts),
    ]
    return np.array(
        [list(map(compute_bleu_from_counts, each.astype(int).tolist())) for each in totals]
    ).T


def compare_systems(system: Floats, baseline: Floats) -> Difference:
    """A bootstrap over sentences and seeds, for two results of ``resample_bleu``.

    Percentiles of a bootstrap over two or three seeds are far too narrow. So it gives only the
    standard error, with Bessel's correction, and that is read against Student's t with
    Welch-Satterthwaite degrees of degrees_of_freedom.
    """
    rng = np.random.default_rng(1)
    differences = system.mean(0) - baseline.mean(0)
    deviations = [_resample_seed_deviations(scores[:, 1:], rng) for scores in (system, baseline)]
    value, standard_error = (
        float(differences[0]),
        float(np.std(differences[1:] + deviations[0] - deviations[1])),
    )
    over_seeds = min(len(system), len(baseline)) > 1
    if standard_error < 1e-9:
        return Difference(value, value, value, float(abs(value) < 1e-9), over_seeds)
    welch_denominator = sum(
        np.var(each) ** 2 / max(len(scores) - 1, 1)
        for each, scores in zip(deviations, (system, baseline), strict=True)
    )
    degrees_of_freedom = min(
        standard_error**4 / welch_denominator if welch_denominator else math.inf, RESAMPLES
    )
    margin = standard_error * float(stdtrit(degrees_of_freedom, 1 - SIGNIFICANCE_LEVEL / 2))
    p = 2 * float(stdtr(degrees_of_freedom, -abs(value) / standard_error))
    return Difference(value, value - margin, value + margin, p, over_seeds)


def _resample_seed_deviations(scores: Floats, rng: np.random.Generator) -> Floats:
    """How far the mean of resampled seeds is from the mean of all, on each sentence resample."""
    seed_count = len(scores)
    resampled = np.take_along_axis(scores, rng.integers(seed_count, size=scores.shape), axis=0)
    return (resampled.mean(0) - scores.mean(0)) * math.sqrt(seed_count / max(seed_count - 1, 1))


def apply_holm_correction(p_values: Sequence[float]) -> list[float]:
    """Corrected for the number of systems, since one of many will win by chance."""
    order = np.argsort(p_values)
    scaled = np.asarray(p_values)[order] * np.arange(len(order), 0, -1)
    return np.minimum(np.maximum.accumulate(scaled), 1)[np.argsort(order)].tolist()
