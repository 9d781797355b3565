"""The number of updates of a run whose flags set no limit."""

from collections import defaultdict
from collections.abc import Sequence

from fairseq_aggmtl.multitask.language_shares import LanguageSchedule
from fairseq_aggmtl.multitask.selection import TaskDataset

# A power law through two lengths of the tiny preset: 1,800 updates for 18,000 pairs, and 2,700
# for 200,000.
_REFERENCE_UPDATES, _REFERENCE_PAIRS, _EXPONENT = 2700, 200_000, 0.17
_MULTILINGUAL_FACTOR = 1.47  # languages share the parameters, so each converges more slowly
_MAX_PASSES = 50


def derive_update_count(
    datasets: Sequence[TaskDataset],
    languages: LanguageSchedule | None,
    first_epoch_updates: int,
    scale: float,
) -> int:
    """``scale`` is ``--length-scale``. Auxiliary tasks add no updates, so that runs compare."""
    example_counts: dict[str | None, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    for dataset in datasets:
        if dataset.task.spec.is_translation:
            example_counts[dataset.language][dataset.mix_key] += dataset.example_count
    update_count = scale * sum(
        _REFERENCE_UPDATES * (max(counts.values()) / _REFERENCE_PAIRS) ** _EXPONENT
        for counts in example_counts.values()
    )
    pass_updates = float(first_epoch_updates)
    if languages:
        update_count *= _MULTILINGUAL_FACTOR
        pass_updates *= sum(languages.example_counts.values()) / languages.epoch_size
    rounded = round(update_count / 50) * 50 if update_count > 500 else update_count
    return max(round(min(rounded, _MAX_PASSES * pass_updates)), 1)
