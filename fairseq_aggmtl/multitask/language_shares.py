"""How a run with several languages divides its examples among them, in each epoch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from fairseq_aggmtl.multitask.selection import TaskDataset
from fairseq_aggmtl.multitask.tasks import parse_named_weights
from fairseq_aggmtl.utils.errors import UserError

# A default share is proportional to a power of the language's example count.
_INITIAL_EXPONENT, _FINAL_EXPONENT = 0.55, -0.17
_MAX_SHARE_GROWTH = 3  # or a very small corpus would be memorized in the last epochs
_SHIFT_INTERVAL = (0.5, 0.9)  # of the schedule, over which the shares go from initial to final
_MIN_EPOCH_FRACTION = 0.1  # of all examples, since each epoch may end with a validation


@dataclass
class LanguageSchedule:
    example_counts: dict[str, float]  # of the translation tasks, with corpus weights applied
    initial_shares: dict[str, float]
    final_shares: dict[str, float]
    # The run's length, which is measured on the first epoch's plan. None keeps the initial shares.
    epoch_count: float | None = None

    @property
    def epoch_size(self) -> float:
        """In translation examples: one pass over the language that is exhausted first."""
        counts = self.example_counts
        one_pass = min(counts[lang] / share for lang, share in self.initial_shares.items())
        return max(one_pass, _MIN_EPOCH_FRACTION * sum(counts.values()))

    def compute_shares(self, epoch: int) -> dict[str, float]:
        if epoch == 1 or not self.epoch_count:
            return self.initial_shares
        midpoint = (epoch - 1 + min(epoch, self.epoch_count)) / 2
        shift = float(np.interp(midpoint / self.epoch_count, _SHIFT_INTERVAL, (0, 1)))
        return {
            lang: share + shift * (self.final_shares[lang] - share)
            for lang, share in self.initial_shares.items()
        }


def build_language_schedule(
    datasets: Sequence[TaskDataset], flag_value: str | None
) -> LanguageSchedule | None:
    """``flag_value`` is that of ``--language-shares``. A run of one language has no schedule."""
    counts: dict[str, float] = {}
    for dataset in datasets:
        if dataset.language and dataset.task.spec.is_translation:
            counts[dataset.language] = counts.get(dataset.language, 0) + dataset.example_count
    if not counts:
        if flag_value:
            raise UserError("--language-shares needs several languages, and this run has one")
        return None
    if flag_value:
        given = parse_named_weights(flag_value, counts, "--language-shares")
        if missing := [lang for lang in counts if not given.get(lang)]:
            raise UserError(
                f"--language-shares {flag_value} gives {missing[0]} no share above 0; "
                "add one, or leave the language out with --directions"
            )
        shares = _normalize_shares({lang: given[lang] or 0 for lang in counts})
        return LanguageSchedule(counts, shares, shares)
    initial, final = (
        _normalize_shares({lang: count**exponent for lang, count in counts.items()})
        for exponent in (_INITIAL_EXPONENT, _FINAL_EXPONENT)
    )
    # Every language goes the same fraction of the way, so the shares still add up to 1.
    max_gain = max(final[lang] / initial[lang] for lang in counts) - 1
    fraction = (_MAX_SHARE_GROWTH - 1) / max(max_gain, _MAX_SHARE_GROWTH - 1)
    final = {lang: share + fraction * (final[lang] - share) for lang, share in initial.items()}
    return LanguageSchedule(counts, initial, final)


def _normalize_shares(weights: Mapping[str, float]) -> dict[str, float]:
    return {lang: weight / sum(weights.values()) for lang, weight in weights.items()}
