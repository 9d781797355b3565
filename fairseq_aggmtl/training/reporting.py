"""The logged metrics: each task's loss and share, and dev BLEU for each direction."""

import functools
import logging
import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from statistics import mean
from typing import Any

import torch
from fairseq.logging import metrics

from fairseq_aggmtl.evaluation.scores import BLEU_STATISTIC_COUNT, compute_bleu_from_counts
from fairseq_aggmtl.training.criterion import Log
from fairseq_aggmtl.utils.errors import UserError

logger = logging.getLogger(__name__)

MEAN_BLEU = "bleu"
_IS_DEV = "is_dev"
_PER_TASK_KEYS = ("loss", "sample_size", "nsentences")
_METER_PRIORITY = 20  # orders our meters after fairseq's loss in a log line


def format_bleu_name(direction: str) -> str:
    return f"bleu_{direction}"


def merge_logs(tasks: Collection[str], log_tasks: Sequence[str], logs: Sequence[Log]) -> Log:
    """One log for the minibatch, with the same keys and value types on every rank.

    fairseq sums the ranks' logs by position, with tensors and numbers in separate buffers.
    """
    merged = {key: sum(log[key] for log in logs) for key in logs[0]}
    for key in _PER_TASK_KEYS:
        first = logs[0][key]
        zero: Any = torch.zeros_like(first) if torch.is_tensor(first) else 0
        merged |= {f"{key}/{task}": zero for task in tasks}
        for task, log in zip(log_tasks, logs, strict=True):
            merged[f"{key}/{task}"] = merged[f"{key}/{task}"] + log[key]
    return merged


def build_bleu_log(directions: Iterable[str], counts: Mapping[str, Sequence[int]]) -> Log:
    """What a validation step adds to its log."""
    return {_IS_DEV: 1} | {
        key: count
        for direction in directions
        for key, count in zip(
            _list_count_keys(direction),
            counts.get(direction, [0] * BLEU_STATISTIC_COUNT),
            strict=True,
        )
    }


def log_metrics(
    logs: Sequence[Log], tasks: Iterable[str], directions: Sequence[str], required: Collection[str]
) -> None:
    """Of ``directions``, the ``required`` ones get a BLEU even if the dev set lacks them."""

    def sum_logs(key: str) -> Any:
        return sum(log.get(key, 0) for log in logs)

    is_dev = any(_IS_DEV in log for log in logs)
    sentence_count = sum_logs("nsentences")
    for task in tasks:
        loss, size, count = (sum_logs(f"{key}/{task}") for key in _PER_TASK_KEYS)
        if size:
            metrics.log_scalar(
                f"loss_{task}", loss / size / math.log(2), size, _METER_PRIORITY, round=3
            )
        if sentence_count and not is_dev:
            metrics.log_scalar(
                f"share_{task}",
                count / sentence_count,
                sentence_count,
                _METER_PRIORITY + 1,
                round=4,
            )
    if not (is_dev and required):
        return
    for direction in directions:
        counts = {key: int(sum_logs(key)) for key in _list_count_keys(direction)}
        for key, count in counts.items():
            metrics.log_scalar_sum(key, count)
        if direction in required or any(counts.values()):
            compute_bleu = functools.partial(_compute_mean_bleu, [direction])
            metrics.log_derived(format_bleu_name(direction), compute_bleu, _METER_PRIORITY + 1)
    compute_bleu = functools.partial(_compute_mean_bleu, directions)
    metrics.log_derived(MEAN_BLEU, compute_bleu, _METER_PRIORITY + 2)


def select_best_metric(cfg: Any, tasks: Iterable[str], directions: Sequence[str]) -> None:
    """Checks ``--best-checkpoint-metric`` in fairseq's config, and sets whether to maximize it."""
    metric, criterion = cfg.checkpoint.best_checkpoint_metric, cfg.criterion
    if metric == MEAN_BLEU and not directions:
        logger.warning("there is no dev BLEU, so dev loss selects the best checkpoint")
        metric = "loss"
    minimized = ["loss", "ppl"]
    if cfg.dataset.max_valid_steps is None:  # otherwise validation may not reach every task
        minimized += [f"loss_{task}" for task in tasks]
    if criterion._name != "cross_entropy" or cfg.optimization.sentence_avg:
        minimized.append("nll_loss")
    maximized = [MEAN_BLEU, *map(format_bleu_name, directions)] if directions else []
    if criterion.get("report_accuracy"):
        maximized.append("accuracy")
    if metric not in (*maximized, *minimized):
        raise UserError(
            f"--best-checkpoint-metric {metric} is not computed in validation; "
            f"choose from {', '.join([*maximized, *minimized])}"
        )
    cfg.checkpoint.best_checkpoint_metric = metric
    for section in (cfg.checkpoint, cfg.lr_scheduler):  # reduce_lr_on_plateau has its own copy
        if hasattr(section, "maximize_best_checkpoint_metric"):
            section.maximize_best_checkpoint_metric = metric in maximized


def extract_dev_metrics(
    stats: Mapping[str, Any], tasks: Iterable[str], directions: Iterable[str]
) -> tuple[dict[str, float], dict[str, float]]:
    """BLEU by direction and loss by task, from what ``log_metrics`` logged for a validation."""
    return (
        {direction: float(stats[format_bleu_name(direction)]) for direction in directions},
        {task: float(stats[f"loss_{task}"]) for task in tasks if f"loss_{task}" in stats},
    )


def _list_count_keys(direction: str) -> list[str]:
    return [
        f"_bleu/{direction}/{index}" for index in range(BLEU_STATISTIC_COUNT)
    ]  # "_" hides a meter


def _compute_mean_bleu(directions: Sequence[str], meters: Any) -> float:
    """Of the directions that the dev set has."""
    counts = ([meters[key].sum for key in _list_count_keys(direction)] for direction in directions)
    return round(mean([compute_bleu_from_counts(each) for each in counts if any(each)] or [0.0]), 2)
