"""The loss of a minibatch and of each task in it, under any criterion."""

import functools
from collections.abc import Callable, Mapping, Sequence
from itertools import groupby
from typing import Any

import numpy as np
import torch
from fairseq.criterions import register_criterion
from fairseq.criterions.label_smoothed_cross_entropy import LabelSmoothedCrossEntropyCriterion
from fairseq.utils import apply_to_sample
from torch import Tensor

from fairseq_aggmtl.batching.examples import SubBatch
from fairseq_aggmtl.batching.packing import pack_rows, shift_target
from fairseq_aggmtl.models.device_packing import copy_minibatch
from fairseq_aggmtl.models.padded import build_padded_batch
from fairseq_aggmtl.models.precision import get_autocast_dtype
from fairseq_aggmtl.models.stack import find_unsupported_feature
from fairseq_aggmtl.models.target_vocabulary import Columns
from fairseq_aggmtl.models.transformer import AggTransformer
from fairseq_aggmtl.training.config import CriterionConfig
from fairseq_aggmtl.training.fused_loss import compute_divergence, compute_smoothed_loss
from fairseq_aggmtl.utils.errors import UserError

Log = dict[str, Any]
SampleLoss = tuple[Tensor, list[Log], list[str]]  # the summed loss, its logs, each log's task name

CPU_SOFTMAX_HEAD = 500


@register_criterion("agg_cross_entropy", dataclass=CriterionConfig)
class AggCrossEntropy(LabelSmoothedCrossEntropyCriterion):
    """fairseq's label-smoothed cross entropy. Our architectures compute it in one packed pass."""

    def __init__(
        self,
        task: Any,
        sentence_avg: bool,
        label_smoothing: float,
        ignore_prefix_size: int,
        report_accuracy: bool,
        softmax_head: int | None,
        r_drop: float,
    ) -> None:
        super().__init__(task, sentence_avg, label_smoothing, ignore_prefix_size, report_accuracy)
        self._softmax_head, self.r_drop = softmax_head, r_drop

    def can_pack(self, model: Any) -> bool:
        plain = not (self.ignore_prefix_size or self.report_accuracy)
        return plain and isinstance(model, AggTransformer) and not find_unsupported_feature(model)

    def compute_packed_loss(
        self,
        model: Any,
        bare_model: AggTransformer,
        sub_batches: Sequence[SubBatch],
        dtype: torch.dtype | None,
    ) -> SampleLoss:
        """``dtype`` is that of the matrix multiplications, if it is not the weights' own."""
        device = next(bare_model.parameters()).device
        targets = [sub_batch.target for sub_batch in sub_batches]
        source, target, labels = copy_minibatch(
            pack_rows([sub_batch.source for sub_batch in sub_batches], pad_left=True),
            pack_rows(list(map(shift_target, targets)), pad_left=False),
            np.concatenate([rows.ids for rows in targets]),
            device,
        )
        streams, _, stream_sizes = _count_groups(sub_batches, lambda sub_batch: sub_batch.stream)
        head = self._get_softmax_head(device) if bare_model.training else 0
        columns = [
            bare_model.target_vocabularies[stream].select_columns(ids, head)
            for stream, ids in zip(streams, labels.split(stream_sizes), strict=True)
        ]
        has_dropout = bare_model.training and bare_model.decoder.dropout_module.p
        states, weights = model(
            source=source,
            target=target,
            output_ids=[stream_columns.ids for stream_columns in columns],
            pass_count=2 if self.r_drop and has_dropout else 1,
            dtype=dtype,
        )
        passes = [hidden.split(stream_sizes) for hidden in states]
        loss, token_losses = self._compute_pass_loss(passes[0], weights, columns, dtype)
        if len(passes) == 2:
            second_loss, _ = self._compute_pass_loss(passes[1], weights, columns, dtype)
            compute_term = functools.partial(compute_divergence, dtype=dtype)
            divergence = sum(map(compute_term, passes[0], passes[1], weights, columns))
            loss = (loss + second_loss + self.r_drop * divergence) / 2

        tasks, sentence_counts, token_counts = _count_groups(
            sub_batches, lambda sub_batch: sub_batch.task
        )
        logs = list(map(self._build_log, token_losses.split(token_counts), sentence_counts))
        return loss, logs, tasks

    def _get_softmax_head(self, device: torch.device) -> int:
        if self._softmax_head is not None:
            return self._softmax_head
        # The size of a sampled softmax is known only on the device, which would stall a GPU.
        return 0 if device.type == "cuda" else CPU_SOFTMAX_HEAD

    def _compute_pass_loss(
        self,
        states: Sequence[Tensor],
        weights: Sequence[Tensor],
        columns: Sequence[Columns],
        dtype: torch.dtype | None,
    ) -> tuple[Tensor, Tensor]:
        """``compute_smoothed_loss`` over all streams. Each sequence has one item for each."""
        streams = zip(states, weights, columns, strict=True)
        losses, token_losses = zip(
            *(compute_smoothed_loss(*stream, self.eps, dtype) for stream in streams), strict=True
        )
        return torch.stack(losses).sum(), torch.cat(token_losses)

    def _build_log(self, token_losses: Tensor, sentence_count: int) -> Log:
        sums = token_losses.sum(0)
        # fairseq's meters are much faster on numbers, but reading them would wait for a GPU.
        loss, nll_loss = sums.tolist() if sums.is_cpu else sums.unbind()
        return {
            "loss": loss,
            "nll_loss": nll_loss,
            "ntokens": len(token_losses),
            "nsentences": sentence_count,
            "sample_size": sentence_count if self.sentence_avg else len(token_losses),
        }


def is_packable(bare_model: Any, criterion: Any) -> bool:
    return isinstance(criterion, AggCrossEntropy) and criterion.can_pack(bare_model)


def compute_sample_loss(
    model: Any, bare_model: Any, criterion: Any, sample: Mapping[str, Any]
) -> SampleLoss:
    """``model`` may be ``bare_model`` in a distributed wrapper. A task may have several logs."""
    sub_batches: Sequence[SubBatch] = sample["sub_batches"]
    device = next(bare_model.parameters()).device
    if is_packable(bare_model, criterion):
        dtype = get_autocast_dtype(device)
        with torch.autocast(device.type, enabled=False):  # the packed pass makes its own casts
            return criterion.compute_packed_loss(model, bare_model, sub_batches, dtype)
    if getattr(criterion, "r_drop", 0):
        raise UserError("--r-drop needs one of the agg architectures, with its usual layers")
    batches = apply_to_sample(
        lambda tensor: tensor.to(device, non_blocking=True),
        [build_padded_batch(each.indices, each.source, each.target) for each in sub_batches],
    )
    losses, logs = [], []
    for sub_batch, batch in zip(sub_batches, batches, strict=True):
        if isinstance(bare_model, AggTransformer):
            bare_model.restrict_output(sub_batch.stream, compact=True)
        loss, sample_size, log = criterion(model, batch)
        losses.append(loss)
        logs.append({**log, "sample_size": sample_size})
    # One backward pass for all, since ranks have different numbers of sub-batches.
    return torch.stack(losses).sum(), logs, [sub_batch.task for sub_batch in sub_batches]


def _count_groups(
    sub_batches: Sequence[SubBatch], key: Callable[[SubBatch], str]
) -> tuple[list[str], list[int], list[int]]:
    """The key, sentence count and target token count of each group of adjacent equal keys."""
    keys, sentence_counts, token_counts = [], [], []
    for group_key, group in groupby(sub_batches, key):
        targets = [sub_batch.target for sub_batch in group]
        keys.append(group_key)
        sentence_counts.append(sum(len(rows.sizes) for rows in targets))
        token_counts.append(sum(len(rows.ids) for rows in targets))
    return keys, sentence_counts, token_counts
