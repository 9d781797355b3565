"""``--task agg_multitask``: what fairseq-train needs, on top of validation."""

import argparse
import functools
import logging
import math
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from fairseq.models.transformer import DEFAULT_MAX_SOURCE_POSITIONS
from fairseq.optim.amp_optimizer import AMPOptimizer
from fairseq.tasks import register_task

from fairseq_aggmtl.batching.plan import BatchLimits
from fairseq_aggmtl.batching.sampling import Mix
from fairseq_aggmtl.compat import TASK_NAME
from fairseq_aggmtl.compat.step import start_log_transfer
from fairseq_aggmtl.compat.subclasses import inherit_dataclass
from fairseq_aggmtl.compat.training_log import DETAIL, TrainingLog
from fairseq_aggmtl.models.precision import supports_bfloat16
from fairseq_aggmtl.multitask.language_shares import build_language_schedule
from fairseq_aggmtl.multitask.selection import (
    TaskDataset,
    compute_mix_weights,
    resolve_corpus_weights,
)
from fairseq_aggmtl.storage.data import DataDirectory
from fairseq_aggmtl.storage.fairseq_data import open_data_directory
from fairseq_aggmtl.storage.fairseq_encoding import find_raw_text_error
from fairseq_aggmtl.storage.manifest import RUN_MANIFEST, read_tokenizer
from fairseq_aggmtl.storage.run import ModelMetadata
from fairseq_aggmtl.storage.training_config import TrainingConfig
from fairseq_aggmtl.tasks import datasets
from fairseq_aggmtl.tasks.config import MultitaskConfig, get_global_option
from fairseq_aggmtl.tasks.iterator import PlannedBatches
from fairseq_aggmtl.tasks.run_plan import list_transforms, measure_sources, plan_run
from fairseq_aggmtl.tasks.run_summary import describe_run, format_translation_command
from fairseq_aggmtl.tasks.validation import Step, ValidationTask
from fairseq_aggmtl.training import reporting
from fairseq_aggmtl.training.checkpoint_manager import CheckpointManager
from fairseq_aggmtl.training.criterion import is_packable
from fairseq_aggmtl.training.dropout_schedule import DropoutSchedule, count_pass_updates
from fairseq_aggmtl.training.embeddings import initialize_embeddings
from fairseq_aggmtl.training.flag_rules import report_invalid_flags
from fairseq_aggmtl.training.lexical_tables import build_lexical_tables
from fairseq_aggmtl.training.monitor import TrainingMonitor
from fairseq_aggmtl.training.muon import Muon, mark_hidden_matrices
from fairseq_aggmtl.training.run_length import derive_update_count
from fairseq_aggmtl.training.schedule import LinearSchedule, TrapezoidSchedule
from fairseq_aggmtl.training.starting_point import StartingPoint, load_starting_point
from fairseq_aggmtl.training.vocabulary_transfer import grow_embeddings_on_load

logger = logging.getLogger(__name__)


@register_task(TASK_NAME, dataclass=MultitaskConfig)
class AggMultitask(ValidationTask):
    _autocast: functools.partial[torch.autocast] | None = None

    @classmethod
    def add_args(cls, parser: argparse.ArgumentParser) -> None:
        inherit_dataclass(cls)
        super().add_args(parser)
        parser.set_defaults(
            best_checkpoint_metric=reporting.MEAN_BLEU,
            load_checkpoint_on_all_dp_ranks=True,  # broadcasting a checkpoint fails on torch 2.6+
        )

    @classmethod
    def setup_task(cls, cfg: MultitaskConfig, **_: Any) -> "AggMultitask":
        path = Path(cfg.data or ".")
        if (path / RUN_MANIFEST).exists():
            return cls(cfg, DataDirectory(path, read_tokenizer(path, ja_dict=cfg.ja_dict), {}))
        return cls(cfg, open_data_directory(path, ja_dict=cfg.ja_dict))

    @functools.cached_property
    def _starting_point(self) -> StartingPoint | None:
        options = get_global_option(self.cfg, "checkpoint")
        if not (start := options and load_starting_point(options)):
            return None
        metadata = self.adopt_checkpoint(start.task_state, is_fine_tuning=not start.keeps_optimizer)
        return replace(start, converted_metadata=metadata)

    @functools.cached_property
    def _run(self) -> tuple[ModelMetadata, list[TaskDataset]]:
        record, task_datasets = plan_run(self.cfg, self.data, self._starting_point)
        return ModelMetadata(self.tokenizer, record), task_datasets

    @property
    def metadata(self) -> ModelMetadata:
        return self.members[0] if self.members else self._run[0]

    def build_model(self, cfg: Any, from_checkpoint: bool = False) -> Any:
        if not from_checkpoint:
            _ = self._starting_point  # its checkpoint can change the dictionary
        if cfg.arch.startswith(("fconv", "lightconv")):  # these expect the task to set them
            for side in ("source", "target"):
                vars(cfg).setdefault(f"max_{side}_positions", DEFAULT_MAX_SOURCE_POSITIONS)
        with nullcontext() if from_checkpoint else report_invalid_flags("model"):
            self._model = super().build_model(cfg, from_checkpoint)
        mark_hidden_matrices(self._model, len(self.target_dictionary))
        return self._model

    def state_dict(self) -> dict[str, Any]:
        return {**self.metadata.as_state(), **self._checkpoint_manager.get_state()}

    def load_dataset(self, split: str, combine: bool = False, **kwargs: Any) -> None:
        if "data_selector" in kwargs:  # only the trainer passes this, for its training set
            self.datasets[split] = self._training_set
        elif self.members and self.cfg.target_lang:
            self.datasets[split] = self._build_decoding_set(split)
        else:
            self.datasets[split] = self._build_dev_set(split)

    @functools.cached_property
    def _tagged_datasets(self) -> list[tuple[TaskDataset, list[int]]]:
        encode_tags = self._task_set.encode_training_tags
        return [
            (each, encode_tags(each.task, each.corpus.record.style, each.corpus.record.real_side))
            for each in self._run[1]
        ]

    @functools.cached_property
    def _mix(self) -> Mix:
        metadata, task_datasets = self._run
        return Mix(
            compute_mix_weights(metadata.record.tasks, task_datasets),
            self.cfg.aux_fade_epochs,
            build_language_schedule(task_datasets, self.cfg.language_shares),
        )

    @functools.cached_property
    def _training_set(self) -> datasets.TrainingSet:
        return datasets.TrainingSet(
            self._tagged_datasets,
            self._mix,
            self.tokenizer,
            functools.partial(list_transforms, self.cfg, self.tokenizer),
        )

    def prepare_training(self, trainer: Any) -> None:
        """Any error in the data or the flags is raised before the run directory is created."""
        metadata, task_datasets = self._run
        reporting.select_best_metric(trainer.cfg, metadata.record.tasks, self.scored_directions)
        first_epoch = trainer.get_train_iterator(epoch=1)
        with report_invalid_flags("optimizer and learning rate scheduler"):
            trainer.lr_scheduler.step_update(0)
        record = measure_sources(metadata.record, self._tagged_datasets, self._training_set.pools)
        tables = build_lexical_tables(
            metadata, task_datasets, self._starting_point, self._training_set.get_lexicon
        )
        self._run = replace(metadata, record=record, lexical_tables=tables), task_datasets

        weights = resolve_corpus_weights(self.data, self.cfg.corpora, self.cfg.monolingual)
        config = replace(  # fairseq's model config is a copy of all the command's arguments
            TrainingConfig.from_arguments(
                vars(trainer.cfg.model), trainer.data_parallel_world_size
            ),
            corpus_weights={each.corpus.name: weights[each.corpus] for each in task_datasets},
        )
        config = self._set_run_length(config, trainer, len(first_epoch))
        self._checkpoint_manager = CheckpointManager(self.metadata, config, self.data.path, trainer)
        config = self._checkpoint_manager.open_run(self._starting_point)
        if self._mix.languages:
            self._mix.languages.epoch_count = config.schedule_epochs
        if self._dropout_schedule:
            logger.info(self._dropout_schedule)
        get_lexicon = self._training_set.get_lexicon
        if not (start := self._starting_point):
            initialize_embeddings(self._model, get_lexicon)
        elif self.tokenizer.extends(earlier := start.metadata.tokenizer):
            grow_embeddings_on_load(self._model, earlier, self.tokenizer, get_lexicon)

    def _set_run_length(
        self, config: TrainingConfig, trainer: Any, first_epoch_batches: int
    ) -> TrainingConfig:
        schedule, options = trainer.lr_scheduler, trainer.cfg.optimization
        if not isinstance(schedule, TrapezoidSchedule):
            if not (options.max_update or options.max_epoch or trainer.cfg.checkpoint.patience > 0):
                logger.warning("the run has no length; set --max-update, --max-epoch or --patience")
            return config
        epoch_updates = math.ceil(first_epoch_batches / self.cfg.update_freq[-1])
        update_count = schedule.total
        if not (update_count or schedule.fits_max_epoch):
            update_count = schedule.derived_length_factor * derive_update_count(
                self._run[1], self._mix.languages, epoch_updates, self.cfg.length_scale
            )
            config = replace(config, schedule_updates=update_count)
        if self._mix.languages and isinstance(schedule, LinearSchedule):  # the end is known
            limits = (update_count / epoch_updates, schedule.fits_max_epoch and options.max_epoch)
            config = replace(config, schedule_epochs=float(min(filter(None, limits))))
        return config

    @functools.cached_property
    def _dropout_schedule(self) -> DropoutSchedule | None:
        arguments = getattr(self._model, "args", None)
        if not (arguments and getattr(arguments, "rising_dropout", False)):
            return None
        options = get_global_option(self.cfg, "dataset")
        world_size = get_global_option(self.cfg, "distributed_training.distributed_world_size")
        limits = BatchLimits(
            options.max_tokens, options.batch_size, self.cfg.update_freq[-1] * world_size
        )
        return DropoutSchedule(count_pass_updates(self._run[1], limits), arguments.dropout)

    def restore_progress(self, iterator: PlannedBatches) -> None:
        self._checkpoint_manager.restore_progress(
            functools.partial(iterator.count_updates, self.cfg.update_freq)
        )

    def create_monitor(
        self, trainer: Any, iterator: PlannedBatches, log: TrainingLog
    ) -> TrainingMonitor:
        self._autocast = self._select_precision(trainer.criterion, trainer.optimizer)
        start = self._starting_point
        header = describe_run(
            trainer,
            self.data,
            self._run[1],
            self._mix,
            epoch=iterator.next_epoch_idx,
            dtype=self._autocast.args[1],
            initial_weights=start.path if start and not start.resumes else None,
        )
        format_command = functools.partial(
            format_translation_command,
            trainer.cfg,
            self.data,
            self._task_set.translation_directions[0],
            reads_raw_text=not find_raw_text_error(self.tokenizer),
        )
        return TrainingMonitor(
            trainer, iterator, log, self._checkpoint_manager, header, format_command
        )

    def wrap_save(self, extra_state: dict[str, Any]) -> AbstractContextManager[None]:
        return self._checkpoint_manager.wrap_save(extra_state)

    def begin_epoch(self, epoch: int, model: Any) -> None:
        if languages := self._mix.languages:
            shares = languages.compute_shares(epoch).items()
            described = ", ".join(f"{lang} {share:.1%}" for lang, share in shares)
            logger.info(f"language shares in epoch {epoch}: {described}", extra=DETAIL)

    def train_step(
        self,
        sample: Any,
        model: Any,
        criterion: Any,
        optimizer: Any,
        update_num: int,
        ignore_grad: bool = False,
    ) -> Step:
        model.set_num_updates(update_num)
        if self._dropout_schedule:
            self._model.set_dropout(self._dropout_schedule.compute_rate(update_num))
        if self._autocast is None:
            self._autocast = self._select_precision(criterion, optimizer)
        with self._autocast():
            loss, size, log = self._compute_loss(sample, model, criterion)
        optimizer.backward(loss * 0 if ignore_grad else loss)
        return loss, size, start_log_transfer(log)

    def _select_precision(
        self, criterion: Any, optimizer: Any
    ) -> functools.partial[torch.autocast]:
        """Depends on this machine and is not stored, so a run can move to another kind."""
        weight = next(self._model.parameters())
        dtype = weight.dtype
        if isinstance(optimizer, AMPOptimizer):
            dtype = torch.float16
        elif dtype == torch.float32 and self.cfg.autocast != "off":
            # On a CPU, torch's generic autocast is slower than float32; the packed pass is not.
            is_faster = weight.is_cuda or is_packable(self._model, criterion)
            if self.cfg.autocast == "on" or (is_faster and supports_bfloat16(weight.device)):
                dtype = torch.bfloat16
        if dtype == torch.bfloat16 and isinstance(optimizer, Muon):
            optimizer.use_bfloat16()
        name = str(dtype).removeprefix("torch.")
        logger.info(
            f"training in {name} on {weight.device.type} (--autocast {self.cfg.autocast})",
            extra=DETAIL,
        )
        return functools.partial(torch.autocast, weight.device.type, dtype, dtype != weight.dtype)

    def begin_valid_epoch(self, epoch: int, model: Any) -> None:
        self._epoch = epoch

    def post_validate(self, model: Any, stats: dict[str, Any], meters: Any) -> None:
        dev_metrics = reporting.extract_dev_metrics(
            stats, self.metadata.record.tasks, self.scored_directions
        )
        self._checkpoint_manager.record_validation(self._epoch, *dev_metrics, stats)
