"""The dropout of a run that sets no ``--dropout``: it rises as the real pairs repeat."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fairseq_aggmtl.batching.plan import BatchLimits
from fairseq_aggmtl.multitask.selection import TaskDataset

_PASSES_WITHOUT_DROPOUT = 2  # too few for the model to overfit
_INCREMENT = 0.05
_OVERHEAD_TOKENS = 2.5  # of an example in a minibatch: its tags and padding


@dataclass(frozen=True)
class DropoutSchedule:
    """A function of the update, so auxiliary tasks and synthetic corpora do not change it."""

    pass_updates: int
    max_rate: float

    def compute_rate(self, update: int) -> float:
        steps = update // self.pass_updates + 1 - _PASSES_WITHOUT_DROPOUT
        return min(max(steps, 0) * _INCREMENT, self.max_rate)

    def __str__(self) -> str:
        return (
            f"dropout is 0 until update {_PASSES_WITHOUT_DROPOUT * self.pass_updates:,}, then "
            f"rises by {_INCREMENT} every {self.pass_updates:,} updates to {self.max_rate}"
        )


def count_pass_updates(datasets: Sequence[TaskDataset], limits: BatchLimits) -> int:
    """About how many updates one pass over the real pairs alone would take."""
    batch_counts: Counter[str | None] = Counter()
    for dataset in datasets:
        if dataset.task.spec.is_translation and not dataset.is_synthetic:
            sizes = np.maximum(
                *(dataset.corpus.get_stream(s).sizes for s in dataset.task.direction)
            )
            batch_counts[dataset.language] += math.ceil(
                max(
                    (sizes + _OVERHEAD_TOKENS).sum() / (limits.max_tokens or math.inf),
                    len(sizes) / (limits.max_sentences or math.inf),
                )
            )
    # A small language is upsampled, so take the geometric mean over the examples that are drawn.
    counts = np.array(list(batch_counts.values()))
    shares = counts**0.5 / (counts**0.5).sum()
    return max(round(np.prod((counts / shares) ** shares) / limits.per_update), 1)
