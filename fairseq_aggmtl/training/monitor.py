"""Reports a training run to its user: a header, the progress, and the results."""

import logging
import math
import sys
import time
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import closing
from pathlib import Path
from statistics import fmean
from typing import Any

from fairseq_aggmtl.compat.trainer import get_best_score
from fairseq_aggmtl.compat.training_log import TrainingLog
from fairseq_aggmtl.storage.run import LOG, format_best_checkpoint_name
from fairseq_aggmtl.training.checkpoint_manager import CheckpointManager
from fairseq_aggmtl.training.progress_display import (
    BarDisplay,
    LineDisplay,
    Status,
    format_duration,
)
from fairseq_aggmtl.training.reporting import MEAN_BLEU
from fairseq_aggmtl.training.schedule import PlateauSchedule, TrapezoidSchedule
from fairseq_aggmtl.training.starting_point import get_last_checkpoint

logger = logging.getLogger(__name__)

_LENGTH_ARGUMENTS = ("max_update", "max_epoch", "total_num_update")
_LOSS_WINDOW = 20  # in updates


class TrainingMonitor:
    """A context manager around the training loop of the first rank."""

    def __init__(
        self,
        trainer: Any,
        iterator: Any,
        log: TrainingLog,
        manager: CheckpointManager,
        header: Mapping[str, str],
        format_translation_command: Callable[[Path], str],
    ) -> None:
        """``format_translation_command`` takes the run's best checkpoint."""
        self._trainer, self._log, self._manager = trainer, log, manager
        self._header, self._format_command = header, format_translation_command
        self._directory = Path(trainer.cfg.checkpoint.save_dir)
        self._epoch_limit_updates = _estimate_epoch_limit(trainer, iterator)
        self._initial_update = trainer.get_num_updates()
        self._start_time: float | None = None
        self._losses: deque[float] = deque(maxlen=_LOSS_WINDOW)
        self._validation_count = len(manager.progress.history)
        self._shown_update = self._initial_update
        self._display: BarDisplay | LineDisplay | None = None

    def __enter__(self) -> "TrainingMonitor":
        options = self._trainer.cfg.common
        is_terminal = sys.stdout.isatty() and sys.stderr.isatty()
        self._uses_bar = is_terminal and not options.no_progress_bar
        if self._log.is_concise:
            options.no_progress_bar = True  # fairseq then logs plain lines, for the file
        return self

    def begin_update(self) -> None:
        """Reports the previous update, whose validation has run by now."""
        if self._start_time is None:
            self._start_reporting()
            return
        update_count = self._trainer.get_num_updates()
        is_validated = len(self._manager.progress.history) > self._validation_count
        is_new = update_count > self._shown_update  # an overflow skips an update
        if self._display and is_new and (is_validated or self._display.is_due(update_count)):
            self._shown_update = update_count
            self._validation_count = len(self._manager.progress.history)
            self._display.show_status(self._get_status())

    def end_update(self, stats: Mapping[str, Any] | None) -> None:
        if stats and "loss" in stats:
            self._losses.append(float(stats["loss"]))

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if self._display:
            with closing(self._display):
                if error is None:
                    self._display.show_status(self._get_status(is_final=True))
        last_checkpoint = get_last_checkpoint(self._trainer.cfg.checkpoint)
        if error is None or (isinstance(error, SystemExit) and not error.code):
            self._log.discard_buffer()
            self._report_results()
        elif isinstance(error, KeyboardInterrupt) and last_checkpoint.exists():
            logger.info("interrupted; the same command resumes from the last checkpoint")

    def _start_reporting(self) -> None:
        cfg = self._trainer.cfg
        path = None if cfg.checkpoint.no_save else self._directory / LOG
        rows = {**self._header, "length": self._describe_length(), "log": path}
        self._log.start(path, [f"{label:7} {text}" for label, text in rows.items() if text])
        self._start_time = time.monotonic()
        if not (self._log.is_concise and logger.isEnabledFor(logging.INFO)):
            return
        if self._uses_bar:
            self._display = BarDisplay()
            self._display.show_status(self._get_status())
        else:
            self._display = LineDisplay(cfg.common.log_interval)

    def _get_status(self, *, is_final: bool = False) -> Status:
        update_count, history = self._trainer.get_num_updates(), self._manager.progress.history
        final_update = self._find_final_update()
        return Status(
            update_count,
            final_update and max(final_update, update_count),
            self._may_end_early(),
            None if is_final else self._estimate_seconds_left(final_update),
            fmean(self._losses) if self._losses else None,
            history[-1] if history else None,
        )

    def _find_final_update(self) -> int | None:
        """``--max-update`` is read each time, since an early decay lowers it."""
        limits = (self._trainer.cfg.optimization.max_update, self._epoch_limit_updates)
        return min(filter(None, limits), default=None)

    def _may_end_early(self) -> bool:
        schedule, config = self._trainer.lr_scheduler, self._manager.config
        is_adaptive = config.settings["patience"] > 0 or isinstance(schedule, PlateauSchedule)
        if isinstance(schedule, TrapezoidSchedule):  # an early decay fixes the end
            return is_adaptive and schedule.total == config.schedule_updates
        return is_adaptive

    def _estimate_seconds_left(self, final_update: int | None) -> float | None:
        """From this command's speed, validation included: a run may resume on another machine."""
        update_count, estimates = self._trainer.get_num_updates(), []
        if final_update and self._start_time and update_count > self._initial_update:
            elapsed = time.monotonic() - self._start_time
            seconds_per_update = elapsed / (update_count - self._initial_update)
            estimates.append((final_update - update_count) * seconds_per_update)
        if hours := self._trainer.cfg.optimization.stop_time_hours:
            estimates.append(3600 * hours - float(self._trainer.cumulative_training_time()))
        return max(min(estimates), 0) if estimates else None

    def _describe_length(self) -> str:
        options, final_update = self._trainer.cfg.optimization, self._find_final_update()
        text = f"{final_update:,} updates" if final_update else "no limit on updates"
        if final_update and final_update == self._epoch_limit_updates:
            text = f"up to the end of epoch {options.max_epoch:,}, about {text}"
        limits = map(self._manager.config.settings.get, _LENGTH_ARGUMENTS)
        if (
            final_update
            and final_update == self._manager.config.schedule_updates
            and not any(limits)
        ):
            text += " (derived from the data)"
        if self._may_end_early():
            bound = f"at most {text}" if final_update else text
            text = f"until the dev score stops improving, {bound}"
        if options.stop_time_hours:
            text += f"; stops after {format_duration(3600 * options.stop_time_hours)} of training"
        if self._initial_update:
            text += f"; resuming at update {self._initial_update:,}"
        return text

    def _report_results(self) -> None:
        options, update_count = self._trainer.cfg.checkpoint, self._trainer.get_num_updates()
        if self._start_time is not None:
            duration = format_duration(time.monotonic() - self._start_time)
            logger.info(f"trained {update_count - self._initial_update:,} updates in {duration}")
            hours = self._trainer.cfg.optimization.stop_time_hours
            is_timed_out = 0 < 3600 * hours < self._trainer.cumulative_training_time()
            is_complete = update_count >= (self._find_final_update() or math.inf)
            if is_timed_out and not (is_complete or options.no_save):
                logger.info("--stop-time-hours is reached; raise or remove it to resume the run")
        checkpoints = {} if options.no_save else self._describe_checkpoints()
        if not checkpoints:
            return
        width = max(len(str(path)) for path in checkpoints)
        for path, description in checkpoints.items():
            logger.info(f"{path!s:{width}}  {description}")
        logger.info("to translate:")
        logger.info(f"  {self._format_command(list(checkpoints)[-1])}")

    def _describe_checkpoints(self) -> dict[Path, str]:
        """The best checkpoint for each direction and then overall, or else the last one."""
        options = self._trainer.cfg.checkpoint
        last = get_last_checkpoint(options)
        rows = {
            self._directory / format_best_checkpoint_name(direction): f"dev BLEU {bleu:.1f}"
            for direction, bleu in self._manager.progress.best_bleu.items()
        }
        if (score := get_best_score()) is not None:
            metric = options.best_checkpoint_metric
            rows[last.with_name(last.name.replace("_last", "_best", 1))] = (
                f"mean dev BLEU {score:.1f}" if metric == MEAN_BLEU else f"dev {metric} {score:g}"
            )
        existing = {path: text for path, text in rows.items() if path.exists()}
        return existing or ({last: "the last update"} if last.exists() else {})


def _estimate_epoch_limit(trainer: Any, iterator: Any) -> int | None:
    """The update at which ``--max-epoch`` ends the run, unless ``--max-update`` is fitted to it."""
    options = trainer.cfg.optimization
    if not options.max_epoch or getattr(trainer.lr_scheduler, "fits_max_epoch", False):
        return None
    update_freq = options.update_freq
    remaining = sum(iterator.count_updates(update_freq, iterator.epoch))
    later = (options.max_epoch - iterator.epoch) * math.ceil(len(iterator) / update_freq[-1])
    return trainer.get_num_updates() + remaining + later
