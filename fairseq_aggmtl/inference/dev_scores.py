"""Scores checkpoints on their run's dev set, as validation does."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import mean
from typing import Any

import torch
from fairseq import tasks, utils
from fairseq.logging import metrics

import fairseq_aggmtl.tasks  # noqa: F401 (registers the task)
from fairseq_aggmtl.training import reporting


@dataclass(frozen=True)
class DevScore:
    bleu: dict[str, float]  # by direction; empty where the text encoding is unknown
    loss: float

    def is_worse_than(self, other: "DevScore") -> bool:
        if self.bleu:
            return mean(self.bleu.values()) < mean(other.bleu.values())
        return self.loss > other.loss

    def __str__(self) -> str:
        return f"dev BLEU {mean(self.bleu.values()):.2f}" if self.bleu else f"dev loss {self.loss}"


def combine_best(scores: Sequence[DevScore]) -> DevScore:
    """The score of using the best checkpoint for each direction."""
    return DevScore(
        {direction: max(each.bleu[direction] for each in scores) for direction in scores[0].bleu},
        min(each.loss for each in scores),
    )


class DevScorer:
    def __init__(self, state: dict[str, Any], data_directory: Path) -> None:
        """``state`` is a loaded checkpoint, which gives the model, the tags and the dev set."""
        cfg = copy.deepcopy(state["cfg"])
        cfg.task.data, cfg.task.target_lang = str(data_directory), None
        self._task = task = tasks.setup_task(cfg.task)
        task.load_state_dict(state["task_state"])
        self._model = task.build_model(cfg.model, from_checkpoint=True)
        if torch.cuda.is_available():
            self._model.cuda()
        self._criterion = task.build_criterion(cfg.criterion)
        split = cfg.dataset.valid_subset.split(",")[0]
        task.load_dataset(split)
        batches = task.get_batch_iterator(
            task.dataset(split),
            cfg.dataset.max_tokens_valid,
            cfg.dataset.batch_size_valid,
            self._model.max_positions(),
        )
        self._samples = list(batches.next_epoch_itr())

    def score(self, state: dict[str, Any]) -> DevScore:
        self._model.load_state_dict(copy.copy(state["model"]))
        with metrics.aggregate(new_root=True) as meters:
            for sample in self._samples:
                sample = utils.move_to_cuda(sample) if torch.cuda.is_available() else sample
                log = self._task.valid_step(sample, self._model, self._criterion)[2]
                self._task.reduce_metrics([log], self._criterion)
        stats = meters.get_smoothed_values()
        bleu, _ = reporting.extract_dev_metrics(stats, (), self._task.scored_directions)
        return DevScore(bleu, float(stats["loss"]))
