"""Validation for the task: dev sets, their loss and BLEU, and the logged metrics."""

import functools
import logging
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from fairseq_aggmtl.evaluation.scores import compute_bleu_counts
from fairseq_aggmtl.multitask.selection import TaskDataset
from fairseq_aggmtl.multitask.task_set import TaskSet
from fairseq_aggmtl.search.settings import DecodingConfig
from fairseq_aggmtl.storage.data import Corpus
from fairseq_aggmtl.storage.run import ModelMetadata
from fairseq_aggmtl.tasks import datasets
from fairseq_aggmtl.tasks.decoding import DecodingTask
from fairseq_aggmtl.tasks.scorer import UNKNOWN_IN_REFERENCE
from fairseq_aggmtl.tokenization.tokenizer import UNK
from fairseq_aggmtl.training import reporting
from fairseq_aggmtl.training.criterion import Log, compute_sample_loss
from fairseq_aggmtl.utils.errors import UserError

logger = logging.getLogger(__name__)

Step = tuple[Tensor, int, Log]


class ValidationTask(DecodingTask):
    _model: Any  # without any distributed wrapper
    _dev_directions: list[str] | None = None  # those that the first dev set has

    @property
    def metadata(self) -> ModelMetadata:
        return self.members[0]

    @functools.cached_property
    def _task_set(self) -> TaskSet:
        return TaskSet.from_metadata(self.metadata)

    def _build_dev_set(self, split: str) -> datasets.PlannedDataset:
        if reason := self.text_encoding.unknown_reason:
            logger.warning(f"no dev BLEU, as {reason}")
        dev_datasets = [
            dataset
            for corpus in self.data.select_corpora(split)
            for dataset in self._list_dev_datasets(corpus)
        ]
        if not dev_datasets:
            raise UserError(
                f"the corpus {split} has none of the directions "
                f"{', '.join(self._direction_names)}; choose another --valid-subset"
            )
        if self._dev_directions is None:
            tasks = (dataset.task_dataset.task for dataset in dev_datasets)
            self._dev_directions = [str(t.direction) for t in tasks if t.spec.is_translation]
        return datasets.DevSet(dev_datasets)

    def _list_dev_datasets(self, corpus: Corpus) -> Iterator[datasets.DevDataset]:
        tasks = [t for t in self._task_set.tasks if set(t.direction) <= corpus.prefixes.keys()]
        if not any(task.spec.is_translation for task in tasks):
            return
        indices = self.length_limits.select_corpus_indices(
            corpus, [task.source for task in tasks], [task.target for task in tasks]
        )
        self._warn_about_unknown_style(corpus, [self.metadata])
        for task in tasks:
            is_scored = task.spec.is_translation and not self.text_encoding.unknown_reason
            yield datasets.DevDataset(
                TaskDataset(task, corpus),
                self._task_set.encode_tags(task, corpus_style=corpus.record.style),
                indices,
                self._load_references(corpus, task.target) if is_scored else None,
            )

    def _load_references(self, corpus: Corpus, lang: str) -> list[str]:
        if lines := self._read_references(corpus, lang):
            return lines
        stream = corpus.get_stream(lang)
        return [
            self.text_encoding.decode_ids(stream.get_sentence(index), lang).replace(
                self.tokenizer.symbols[UNK], UNKNOWN_IN_REFERENCE
            )
            for index in range(len(stream))
        ]

    @functools.cached_property
    def _direction_names(self) -> list[str]:
        return list(map(str, self._task_set.translation_directions))

    @property
    def scored_directions(self) -> list[str]:
        """Those that the first dev set gives a BLEU: none if the text encoding is unknown."""
        if self.text_encoding.unknown_reason:
            return []
        available = self._dev_directions or self._direction_names
        return [name for name in self._direction_names if name in available]

    def _compute_loss(self, sample: Any, model: Any, criterion: Any) -> Step:
        loss, logs, task_names = compute_sample_loss(model, self._model, criterion, sample)
        log = reporting.merge_logs(self.metadata.record.tasks, task_names, logs)
        return loss, log["sample_size"], log

    @torch.no_grad()
    def valid_step(self, sample: Any, model: Any, criterion: Any) -> Step:
        model.eval()
        loss, size, log = self._compute_loss(sample, model, criterion)
        counts = {}
        if "references" in sample:
            task = sample["task"]
            generator = self.create_generator(
                [self._model],
                [self.metadata],
                task,
                DecodingConfig(beam=self.cfg.eval_beam, text_processing=False),
                corpus_style=sample["style"],
            )
            nbest_lists = generator.search(sample["untagged"])
            lines = [
                self.text_encoding.decode_ids(best.ids, task.target) for best, *_ in nbest_lists
            ]
            counts[str(task.direction)] = compute_bleu_counts(
                lines, sample["references"], task.target
            )
        return loss, size, log | reporting.build_bleu_log(self._direction_names, counts)

    def reduce_metrics(self, logging_outputs: list[Log], criterion: Any) -> None:
        super().reduce_metrics(logging_outputs, criterion)
        reporting.log_metrics(
            logging_outputs,
            self.metadata.record.tasks,
            self._direction_names,
            self.scored_directions,
        )
