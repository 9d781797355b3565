"""Output projection, softmax and label smoothing as one operation, in blocks of rows."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from fairseq_aggmtl.models.precision import cast_rows, restore_rows
from fairseq_aggmtl.models.target_vocabulary import Columns

_CPU_BLOCK_ROWS, _GPU_BLOCK_ROWS = 1024, 8192


def compute_smoothed_loss(
    hidden: Tensor,
    weight: Tensor,
    columns: Columns,
    smoothing: float,
    dtype: torch.dtype | None = None,
) -> tuple[Tensor, Tensor]:
    """fairseq's label-smoothed loss: its sum, and [loss, negative log-likelihood] for each row."""
    return _SmoothedLoss.apply(hidden, weight, columns, smoothing, dtype, torch.is_grad_enabled())


def compute_divergence(
    first: Tensor,
    second: Tensor,
    weight: Tensor,
    columns: Columns,
    dtype: torch.dtype | None = None,
) -> Tensor:
    """R-Drop's term: the summed symmetric KL divergence between two passes' predictions."""
    output_layer = _cast_output_layer(weight, columns, dtype)
    first_logits, second_logits = (
        restore_rows(F.linear(cast_rows(rows, dtype), *output_layer), rows).float()
        for rows in (first, second)
    )
    # The normalizers cancel, since both distributions sum to one.
    difference = first_logits.softmax(1) - second_logits.softmax(1)
    return (difference * (first_logits - second_logits)).sum() / 2


def _cast_output_layer(
    weight: Tensor, columns: Columns, dtype: torch.dtype | None
) -> tuple[Tensor, Tensor | None]:
    """The weight and the bias. A column that the cast adds gets no probability."""
    cast_weight, bias = cast_rows(weight, dtype), columns.compute_bias()
    if padding_count := len(cast_weight) - len(weight):
        bias = weight.new_zeros(len(weight)) if bias is None else bias
        bias = F.pad(bias, (0, padding_count), value=-1e4)
    return cast_weight, None if bias is None else bias.to(cast_weight.dtype)


class _SmoothedLoss(torch.autograd.Function):
    """Computes the gradients in the forward pass, so that no block of probabilities is stored.

    Smoothing needs only the sum of a row's logits, which is the row times the sum of the weights.
    So the softmax is the one pass over the logits that is not a matrix multiplication.
    """

    @staticmethod
    def forward(
        context: Any,
        hidden: Tensor,
        weight: Tensor,
        columns: Columns,
        smoothing: float,
        dtype: torch.dtype | None,
        needs_gradient: bool,
    ) -> tuple[Tensor, Tensor]:
        counts = columns.type_counts
        counts = torch.ones(len(weight), device=weight.device) if counts is None else counts
        type_count = counts.sum()
        uniform_mass = smoothing / (type_count - 1)
        target_mass = 1 - smoothing - uniform_mass
        # A padding row is zero, so it adds nothing to the weight's gradient.
        cast_hidden = cast_rows(hidden, dtype)
        cast_weight, bias = _cast_output_layer(weight, columns, dtype)
        all_targets = F.pad(columns.targets, (0, len(cast_hidden) - len(hidden)))[:, None]
        block_rows = _CPU_BLOCK_ROWS if hidden.is_cpu else _GPU_BLOCK_ROWS
        target_logits, target_probs, hidden_gradients = [], [], []
        weight_gradient = None
        for rows, targets in zip(
            cast_hidden.split(block_rows), all_targets.split(block_rows), strict=True
        ):
            logits = F.linear(rows, cast_weight, bias)
            if logits.dtype == torch.float16:  # small probabilities would underflow
                logits = logits.float()
            target_logits.append(logits.gather(1, targets))
            probs = torch.softmax(logits, 1, out=logits)
            target_probs.append(probs.gather(1, targets).float())
            if needs_gradient:
                probs.scatter_(1, targets, (target_probs[-1] - target_mass).to(probs.dtype))
                logit_gradient = probs.to(rows.dtype)
                hidden_gradients.append(logit_gradient @ cast_weight)
                if weight_gradient is None:
                    weight_gradient = (logit_gradient.T @ rows).float()
                elif rows.dtype == torch.float32:
                    weight_gradient.addmm_(logit_gradient.T, rows)
                else:
                    weight_gradient += logit_gradient.T @ rows

        weight_sum = counts @ weight.float()
        target_prob = torch.cat(target_probs)[: len(hidden), 0]
        nll = -target_prob.clamp(min=torch.finfo(torch.float32).tiny).log()
        log_normalizer = torch.cat(target_logits)[: len(hidden), 0] + nll
        loss = target_mass * nll + uniform_mass * (
            type_count * log_normalizer - hidden.float() @ weight_sum
        )
        if weight_gradient is not None:
            hidden_sum = hidden.sum(0, dtype=torch.float32)
            context.save_for_backward(
                torch.cat(hidden_gradients)[: len(hidden)].float().sub_(uniform_mass * weight_sum),
                weight_gradient[: len(weight)].addcmul_(
                    counts[:, None], -uniform_mass * hidden_sum
                ),
            )
        row_losses = torch.stack([loss, nll], dim=1)
        context.mark_non_differentiable(row_losses)
        return loss.sum(), row_losses

    @staticmethod
    def backward(context: Any, scale: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
        hidden_gradient, weight_gradient = context.saved_tensors
        return hidden_gradient * scale, weight_gradient * scale, None, None, None, None
