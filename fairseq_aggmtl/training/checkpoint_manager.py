"""Manages a run directory: metadata, lock file, validation history and best checkpoints."""

import atexit
import logging
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from fairseq_aggmtl.compat.distributed import format_srun_hint
from fairseq_aggmtl.compat.trainer import clear_best_score, get_patience_state, update_patience
from fairseq_aggmtl.multitask.task_set import TaskSet
from fairseq_aggmtl.storage.manifest import (
    DATA_MANIFEST,
    EXPORT_MANIFEST,
    RUN_MANIFEST,
    write_record,
    write_tokenizer,
)
from fairseq_aggmtl.storage.run import (
    HISTORY,
    LAST,
    ModelMetadata,
    Progress,
    Validation,
    format_best_checkpoint_name,
    read_history,
    write_history,
)
from fairseq_aggmtl.storage.training_config import DEV_SCORING, TrainingConfig
from fairseq_aggmtl.training.resume import check_resolved_config
from fairseq_aggmtl.training.schedule import TrapezoidSchedule
from fairseq_aggmtl.training.starting_point import StartingPoint, get_last_checkpoint
from fairseq_aggmtl.utils.atomic import copy_file, lock_path, make_directory, write_text
from fairseq_aggmtl.utils.digests import compute_files_digest
from fairseq_aggmtl.utils.errors import UserError

logger = logging.getLogger(__name__)

_STARTUP_MARKER = ".starting"  # in the directory until the first save is complete
_lock = ExitStack()  # held until the process ends or starts another run
atexit.register(_lock.close)


class CheckpointManager:
    def __init__(
        self, metadata: ModelMetadata, config: TrainingConfig, data_directory: Path, trainer: Any
    ) -> None:
        self._metadata, self._config, self._trainer = metadata, config, trainer
        self._data_directory = data_directory
        self._options = trainer.cfg.checkpoint
        self._directory = Path(self._options.save_dir)
        self._progress = Progress(decay_start=0)
        self._keeps_best_scores = False  # whether they describe this directory's checkpoints
        self._decay_patience = 0  # --patience, where it starts a decay instead of ending the run

    @property
    def config(self) -> TrainingConfig:
        return self._config

    @property
    def progress(self) -> Progress:
        return self._progress

    def get_state(self) -> dict[str, Any]:
        progress = replace(
            self._progress,
            patience_state=dict(get_patience_state()),
            data_directory=str(self._data_directory.resolve()),
        )
        return self._config.as_state() | progress.as_state()

    def open_run(self, start: StartingPoint | None) -> TrainingConfig:
        """Checks the checkpoint that the trainer is about to load, and locks the directory.

        Returns the config with the values that a resumed run keeps.
        """
        get_patience_state().clear()
        is_in_place = bool(start and self._is_resumed_in_place(start))
        if start:
            self._inherit_state(start, is_in_place)
        else:
            self._config = self._config.with_new_lineage(self._metadata.record.corpora)
        if self._trainer.is_data_parallel_master and not self._options.no_save:
            self._acquire_directory(start, is_in_place)
            if not (is_in_place and (self._directory / RUN_MANIFEST).exists()):
                write_tokenizer(self._directory, self._metadata.tokenizer)
                self._write_manifest()
        return self._config

    def restore_progress(self, count_updates: Callable[[int], Iterable[int]]) -> None:
        """Runs after fairseq's load. ``count_updates(n)`` gives those left in epochs up to n."""
        if not self._keeps_best_scores:
            self._progress.best_bleu = {}
            clear_best_score()
        schedule = self._trainer.lr_scheduler
        if not isinstance(schedule, TrapezoidSchedule):
            return
        if schedule.fits_max_epoch or not schedule.total:
            schedule.set_length(
                self._config.schedule_updates or self._fit_length(schedule.total, count_updates)
            )
        self._config = replace(self._config, schedule_updates=schedule.total)

        patience = self._options.patience
        is_exhausted = 0 < patience <= get_patience_state().get("num_runs", 0)
        if self._progress.decay_start is not None or not is_exhausted:  # else it ended in format 1
            self._decay_patience, self._options.patience = patience, 0
            self._progress.decay_start = self._progress.decay_start or 0
        self._apply_schedule()

    def record_validation(
        self, epoch: int, bleu: dict[str, float], loss: dict[str, float], stats: Mapping[str, Any]
    ) -> None:
        """Adds a validation to the history. Of several dev sets, the first decides."""
        if self._is_validation_current():
            return
        seconds = round(float(self._trainer.cumulative_training_time()), 1)
        updates = self._trainer.get_num_updates()
        self._progress.history.append(Validation(updates, epoch, seconds, bleu, loss))
        if not self._progress.decay_start and update_patience(
            self._decay_patience,
            stats[self._options.best_checkpoint_metric],
            maximize=self._options.maximize_best_checkpoint_metric,
        ):
            self._progress.decay_start = updates
            logger.info("the learning rate decays to zero before training stops")
        self._apply_schedule()

    @contextmanager
    def wrap_save(self, extra_state: dict[str, Any]) -> Iterator[None]:
        """Around fairseq's own save. Ours comes first, so a kill between the two loses nothing."""
        progress, directory = self._progress, self._directory
        latest = progress.history[-1].bleu if self._is_validation_current() else {}
        improved = {n: bleu for n, bleu in latest.items() if bleu >= progress.best_bleu.get(n, 0)}
        progress.best_bleu |= improved
        self._trainer.consolidate_optimizer()  # every rank takes part
        if not self._trainer.is_data_parallel_master:
            yield
            return
        write_history(directory, progress.history)
        if improved:
            first, *others = (directory / format_best_checkpoint_name(name) for name in improved)
            self._trainer.save_checkpoint(str(first), extra_state)
            for path in others:
                copy_file(first, path)
        yield
        if self._is_validation_current() and not latest:
            # Without dev BLEU these are no longer updated, yet decoding would prefer them.
            for direction in TaskSet.from_metadata(self._metadata).translation_directions:
                (directory / format_best_checkpoint_name(str(direction))).unlink(missing_ok=True)
        self._write_manifest()
        (directory / _STARTUP_MARKER).unlink(missing_ok=True)

    def _inherit_state(self, start: StartingPoint, is_in_place: bool) -> None:
        start.metadata.check_extended_dictionary(self._metadata.tokenizer, self._data_directory)
        stored = start.config
        self._config = replace(self._config, lineage=stored.lineage)
        if not start.resumes:
            self._config = replace(
                self._config, initial_checkpoint=compute_files_digest([start.path])
            )
            return
        check_resolved_config(start, self._config, self._metadata.record)
        self._config = replace(
            self._config,
            initial_checkpoint=stored.initial_checkpoint,
            schedule_updates=stored.schedule_updates or self._config.schedule_updates,
            schedule_epochs=stored.schedule_epochs,
        )
        self._progress = start.progress
        is_same_scoring = start.best_metric == self._options.best_checkpoint_metric and all(
            stored.settings.get(name) == self._config.settings.get(name) for name in DEV_SCORING
        )
        if is_same_scoring:
            get_patience_state().update(start.progress.patience_state)
        else:
            logger.warning("dev is scored differently now, so the best scores start again")
        self._keeps_best_scores = is_in_place and is_same_scoring

    def _is_resumed_in_place(self, start: StartingPoint) -> bool:
        """Whether ``start`` is the directory's own, and no validation there is more recent."""
        directory, path = self._directory.resolve(), start.path.parent.resolve() / start.path.name
        return start.resumes and (
            path == directory / get_last_checkpoint(self._options).name
            or (
                path.parent == directory
                and (directory / HISTORY).exists()
                and read_history(directory) == start.progress.history
            )
        )

    def _acquire_directory(self, start: StartingPoint | None, is_in_place: bool) -> None:
        directory = self._directory
        make_directory(directory)
        _lock.close()
        _lock.enter_context(lock_path(directory / RUN_MANIFEST, hint=format_srun_hint()))
        marker = directory / _STARTUP_MARKER
        if not ((directory / RUN_MANIFEST).exists() or marker.exists()):
            for name in (DATA_MANIFEST, EXPORT_MANIFEST, *self._metadata.tokenizer.files):
                if (directory / name).exists():
                    raise UserError(
                        f"{directory} holds {name} but is not a run; choose another --save-dir"
                    )
        last = get_last_checkpoint(self._options)
        if is_in_place:
            marker.unlink(missing_ok=True)
        elif last.exists():
            raise UserError(
                f"{directory} holds a run, whose checkpoints would be mixed with those of a start "
                f"from {start and start.path}; choose a new --save-dir, or leave out "
                "--restore-file, --optimizer-overrides and the --reset flags to resume that run"
            )
        elif any(directory.glob("checkpoint*.pt")) and not marker.exists():
            raise UserError(
                f"{directory} holds checkpoints but no {LAST} to resume; choose another --save-dir"
            )
        else:
            write_text(marker, "")

    def _write_manifest(self) -> None:
        fields = self._metadata.record.to_stored() | self._config.as_state()
        write_record(self._directory / RUN_MANIFEST, fields)

    def _fit_length(self, max_update: int, count_updates: Callable[[int], Iterable[int]]) -> int:
        length = self._trainer.get_num_updates()
        for count in count_updates(self._trainer.cfg.optimization.max_epoch):
            length += count
            if 0 < max_update <= length:
                return max_update
        return length

    def _apply_schedule(self) -> None:
        """Ends the run where its schedule, given the validations so far, ends."""
        schedule, options = self._trainer.lr_scheduler, self._trainer.cfg.optimization
        if isinstance(schedule, TrapezoidSchedule):
            starts = (schedule.find_plateau(self._progress.history), self._progress.decay_start)
            if any(starts):
                schedule.start_decay(min(filter(None, starts)))
            options.max_update = min(options.max_update or schedule.total, schedule.total)
            self._trainer.lr_step_update()

    def _is_validation_current(self) -> bool:
        history = self._progress.history
        return bool(history) and history[-1].updates == self._trainer.get_num_updates()
