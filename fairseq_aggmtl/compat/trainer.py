"""Calls our task when fairseq's trainer loads, updates and saves."""

import functools
import importlib
import logging
import sys
from collections.abc import Mapping
from contextlib import AbstractContextManager
from types import SimpleNamespace
from typing import Any, Protocol, runtime_checkable

from fairseq import checkpoint_utils
from fairseq.trainer import Trainer

from fairseq_aggmtl.compat.loading import require_own_checkpoints
from fairseq_aggmtl.compat.saving import patch_saving
from fairseq_aggmtl.compat.step import patch_step
from fairseq_aggmtl.compat.training_log import TrainingLog, get_training_log

logger = logging.getLogger(__name__)


class Monitor(AbstractContextManager[Any], Protocol):
    def begin_update(self) -> None: ...

    def end_update(self, stats: Mapping[str, Any] | None) -> None: ...


@runtime_checkable
class TrainingHooks(Protocol):
    def prepare_training(self, trainer: Trainer) -> None: ...

    def restore_progress(self, iterator: Any) -> None: ...

    def create_monitor(self, trainer: Trainer, iterator: Any, log: TrainingLog) -> Monitor: ...

    def wrap_save(self, extra_state: dict[str, Any]) -> AbstractContextManager[None]: ...


@functools.cache
def install_patch() -> None:
    """fairseq's own task hooks run neither before a load nor around a save."""
    load, save = checkpoint_utils.load_checkpoint, checkpoint_utils.save_checkpoint

    @functools.wraps(load)
    def load_run(cfg: Any, trainer: Trainer, **kwargs: Any) -> Any:
        if not isinstance(trainer.task, TrainingHooks):
            return load(cfg, trainer, **kwargs)
        patch_step(trainer)
        with require_own_checkpoints():
            trainer.task.prepare_training(trainer)
            extra_state, iterator = load(cfg, trainer, **kwargs)
        trainer.task.restore_progress(iterator)
        log = get_training_log()
        if log and trainer.is_data_parallel_master:
            monitor = trainer.task.create_monitor(trainer, iterator, log)
            log.exit_stack.enter_context(monitor)
            trainer.train_step = functools.partial(_run_update, trainer.train_step, monitor)
        if reason := _find_stop_reason(trainer, iterator):  # fairseq would train one more update
            if log:
                log.discard_buffer()
            logger.info("%s is finished (%s); nothing to do", cfg.save_dir, reason)
            sys.exit(0)
        return extra_state, iterator

    @functools.wraps(save)
    def save_run(cfg: Any, trainer: Trainer, epoch_itr: Any, val_loss: float | None) -> Any:
        if cfg.no_save or not isinstance(trainer.task, TrainingHooks):
            return save(cfg, trainer, epoch_itr, val_loss)
        extra_state = {"train_iterator": epoch_itr.state_dict(), "val_loss": val_loss}
        with patch_saving(), trainer.task.wrap_save(extra_state):
            return save(cfg, trainer, epoch_itr, val_loss)

    checkpoint_utils.load_checkpoint, checkpoint_utils.save_checkpoint = load_run, save_run


def get_patience_state() -> dict[str, Any]:
    """The live state of ``--patience``, which fairseq keeps on a function and never saves."""
    return vars(_get_train_module().should_stop_early)


def update_patience(patience: int, score: float, *, maximize: bool) -> bool:
    """Counts a validation as fairseq does, and returns whether ``patience`` is exhausted."""
    options = SimpleNamespace(patience=patience, maximize_best_checkpoint_metric=maximize)
    return _get_train_module().should_stop_early(SimpleNamespace(checkpoint=options), score)


def get_best_score() -> float | None:
    """The ``--best-checkpoint-metric`` of checkpoint_best.pt."""
    return getattr(checkpoint_utils.save_checkpoint, "best", None)


def clear_best_score() -> None:
    """Makes the next validation write checkpoint_best.pt."""
    vars(checkpoint_utils.save_checkpoint).pop("best", None)


def _run_update(train_step: Any, monitor: Monitor, *args: Any, **kwargs: Any) -> Any:
    monitor.begin_update()
    stats = train_step(*args, **kwargs)
    monitor.end_update(stats)
    return stats


def _get_train_module() -> Any:
    main = sys.modules["__main__"]  # under `python -m fairseq_cli.train`
    is_train_module = hasattr(main, "should_stop_early")
    return main if is_train_module else importlib.import_module("fairseq_cli.train")


def _find_stop_reason(trainer: Trainer, iterator: Any) -> str | None:
    cfg = trainer.cfg
    if 0 < cfg.optimization.max_update <= trainer.get_num_updates():
        return f"{trainer.get_num_updates():,} updates"
    if 0 < cfg.optimization.max_epoch < iterator.next_epoch_idx:
        return "--max-epoch is reached"
    if 0 < cfg.checkpoint.patience <= get_patience_state().get("num_runs", 0):
        return "--patience is exhausted"
    if (
        trainer.get_num_updates()
        and 0 < cfg.optimization.stop_time_hours * 3600 < trainer.cumulative_training_time()
    ):
        return "--stop-time-hours is reached"
    return None
