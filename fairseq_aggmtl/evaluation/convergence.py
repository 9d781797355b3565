"""What a run's validations say about whether more training would help."""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from fairseq_aggmtl.multitask.tasks import TASKS
from fairseq_aggmtl.storage.run import Validation

DEFAULT_MIN_GAIN = 0.3  # in dev BLEU

_RECENT_SHARE = 1 / 3
_RECENT_VALIDATIONS = 2  # one alone is too noisy to stop on
_MIN_INFORMATIVE_BLEU = 3  # below it BLEU is flat even while a model learns
_MIN_LOSS_GAIN = 0.01
# What the decay of the learning rate alone can gain at the end of a converged run.
_DECAY_BLEU_GAIN, _DECAY_LOSS_GAIN = 1.0, 0.015


class FinalGain(NamedTuple):
    """What the last third of a run added to its best validation."""

    bleu: float
    loss: float  # the share by which the translation tasks' dev loss fell


def is_flat(history: Sequence[Validation], min_gain: float) -> bool:
    """Whether the last third of a run gained too little. This scales with any corpus."""
    cutoff_update = (1 - _RECENT_SHARE) * history[-1].updates
    earlier = [each for each in history[:-_RECENT_VALIDATIONS] if each.updates <= cutoff_update]
    if not earlier:
        return False
    if all(each.bleu for each in history):
        earlier_bleu, latest_bleu = (
            max(each.mean_bleu for each in part) for part in (earlier, history)
        )
        if latest_bleu >= _MIN_INFORMATIVE_BLEU:
            return latest_bleu - earlier_bleu < min_gain
    before, after = (min(sum(each.loss.values()) for each in part) for part in (earlier, history))
    return after > (1 - _MIN_LOSS_GAIN) * before


def find_final_improvement(history: Sequence[Validation]) -> FinalGain | None:
    """The gain of a finished run that was still improving at its end, and else ``None``.

    A falling learning rate always gives a last gain. So a run counts only if it was never flat in
    its last third, and both dev loss and dev BLEU gained more there than a decay explains.
    """
    if not history:
        return None
    cutoff_update = (1 - _RECENT_SHARE) * history[-1].updates
    for count, latest in enumerate(history, start=1):
        if latest.updates >= cutoff_update and is_flat(history[:count], DEFAULT_MIN_GAIN):
            return None

    def interpolate_cutoff(values: list[float]) -> float:
        updates = np.log1p([each.updates for each in history])
        return float(np.interp(np.log1p(cutoff_update), updates, values))

    bleus = list(accumulate((each.mean_bleu if each.bleu else 0 for each in history), max))
    losses = list(accumulate(map(_sum_translation_losses, history), min))
    gain = FinalGain(
        bleus[-1] - interpolate_cutoff(bleus),
        1 - losses[-1] / interpolate_cutoff(losses) if losses[-1] else 0,
    )
    has_bleu_gain = gain.bleu > _DECAY_BLEU_GAIN or bleus[-1] < _MIN_INFORMATIVE_BLEU
    return gain if has_bleu_gain and gain.loss > _DECAY_LOSS_GAIN else None


def _sum_translation_losses(validation: Validation) -> float:
    """Auxiliary tasks are excluded, so that all systems are judged alike."""
    losses = validation.loss.items()
    return sum(loss for name, loss in losses if name in TASKS and TASKS[name].is_translation)
