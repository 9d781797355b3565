"""Learning rates that warm up, hold, and fall to zero at the run's last update."""

import math
from collections.abc import Sequence
from typing import Any

from fairseq.optim.lr_scheduler import FairseqLRScheduler, register_lr_scheduler

from fairseq_aggmtl.evaluation.convergence import is_flat
from fairseq_aggmtl.storage.run import Validation
from fairseq_aggmtl.training.config import PlateauConfig, ScheduleConfig
from fairseq_aggmtl.utils.errors import UserError

LINEAR, PLATEAU = "agg_linear", "agg_plateau"

_WARMUP_SHARE = 0.05


class TrapezoidSchedule(FairseqLRScheduler):
    total: int  # the update at which the rate is zero; 0 until it is derived from the data
    fits_max_epoch: bool
    derived_length_factor = 1
    _warmup_updates: float
    _decay_updates: float
    _early_decay_share = PlateauConfig.decay_share

    def set_length(self, total: int) -> None:
        raise NotImplementedError

    def find_plateau(self, history: Sequence[Validation]) -> int | None:
        """The update at which the validations start an early decay."""
        return None

    def start_decay(self, update: int) -> None:
        """Falls to zero from the rate at ``update``, unless the schedule ends sooner as it is."""
        end = math.ceil(update / (1 - self._early_decay_share))
        if end < self.total:
            rate_factor = min((self.total - update) / self._decay_updates, 1)
            self.total, self._decay_updates = end, (end - update) / rate_factor

    def step_update(self, num_updates: int) -> float:
        rising = (num_updates + 1) / self._warmup_updates
        falling = (self.total - num_updates) / self._decay_updates
        self.optimizer.set_lr(self.cfg.lr[0] * max(min(rising, 1, falling), 0))
        return self.optimizer.get_lr()


@register_lr_scheduler(LINEAR, dataclass=ScheduleConfig)
class LinearSchedule(TrapezoidSchedule):
    def __init__(self, cfg: ScheduleConfig, optimizer: Any) -> None:
        super().__init__(cfg, optimizer)
        self.fits_max_epoch = bool(cfg.max_epoch and not cfg.total_num_update)
        self.set_length(cfg.total_num_update or cfg.max_update)
        if self.total < cfg.max_update:
            raise UserError(
                f"--max-update {cfg.max_update} is past the schedule's end, "
                f"--total-num-update {self.total}; lower it"
            )

    def set_length(self, total: int) -> None:
        cfg = self.cfg
        warmup = total * _WARMUP_SHARE if cfg.warmup_updates is None else cfg.warmup_updates
        self.total, self._warmup_updates = total, max(warmup, 1)
        self._decay_updates = max(min(cfg.decay_share * total, total - warmup), 1)


@register_lr_scheduler(PLATEAU, dataclass=PlateauConfig)
class PlateauSchedule(TrapezoidSchedule):
    """Starts to fall when dev BLEU stops rising, or in time to end at the run's limit."""

    derived_length_factor = 20  # the length is only a limit

    def __init__(self, cfg: PlateauConfig, optimizer: Any) -> None:
        super().__init__(cfg, optimizer)
        if not 0 < cfg.decay_share < 1:
            raise UserError(f"{PLATEAU} needs a --decay-share between 0 and 1")
        self.fits_max_epoch = bool(cfg.max_epoch)
        self._warmup_updates = max(cfg.warmup_updates, 1)
        self._early_decay_share = cfg.decay_share
        self.set_length(cfg.max_update)

    def set_length(self, total: int) -> None:
        self.total, self._decay_updates = total, max(self.cfg.decay_share * total, 1)

    def find_plateau(self, history: Sequence[Validation]) -> int | None:
        for count, latest in enumerate(history, start=1):
            is_past_warmup = latest.updates > self._warmup_updates
            if is_past_warmup and is_flat(history[:count], self.cfg.min_gain):
                return latest.updates
        return None
