"""Attention within each sentence, on rows of tokens."""

from collections.abc import Sequence
from itertools import batched, chain
from typing import Any, cast

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from fairseq_aggmtl.models.device_packing import DevicePacking
from fairseq_aggmtl.models.dropout import draw_dropout_mask, get_dropout_rate

# Not cuDNN, which builds a plan for each shape: nearly every minibatch has new shapes.
_BACKENDS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]

# The packing of some rows, and how many of query, key and value each row holds.
type Layout = tuple[DevicePacking, int]


def compute_attention(
    module: Any, layouts: Sequence[Layout], *projections: Tensor, is_causal: bool = False
) -> Tensor:
    """``projections`` hold the query, the key and the value, in that order. Each has a layout."""
    heads, dropout_rate = module.num_heads, get_dropout_rate(module.dropout_module)
    if dropout_rate or not supports_flash_attention(projections[0], module.head_dim):
        return _PaddedAttention.apply(layouts, heads, dropout_rate, is_causal, *projections)

    from torch.nn.attention.varlen import varlen_attn  # imports torch's compiler, which is slow

    query, key, value = (
        part
        for rows, (_, part_count) in zip(projections, layouts, strict=True)
        for part in _split_parts(rows, part_count, heads)
    )
    queries, keys = layouts[0][0], layouts[-1][0]
    bounds = (queries.offsets, keys.offsets, queries.max_length, keys.max_length)
    with sdpa_kernel(_BACKENDS):
        output = varlen_attn(query, key, value, *bounds, window_size=(-1, 0 if is_causal else -1))
    return cast(Tensor, output).flatten(1)


def supports_flash_attention(rows: Tensor, head_dim: int) -> bool:
    """Whether FlashAttention can process all sentences in one call, with no padding."""
    return (
        rows.is_cuda
        and rows.dtype in (torch.bfloat16, torch.float16)
        and head_dim % 8 == 0
        and head_dim <= 128
        and torch.backends.cuda.is_flash_attention_available()
        and torch.cuda.get_device_capability(rows.device) >= (8, 0)
    )


def _split_parts(rows: Tensor, part_count: int, heads: int) -> Sequence[Tensor]:
    if part_count == 1:  # the backward pass of unbind would copy
        return [rows.view(len(rows), heads, -1)]
    return rows.view(len(rows), part_count, heads, -1).unbind(1)


def _view_operands(
    layouts: Sequence[Layout], slots: Sequence[Tensor], heads: int
) -> list[tuple[Tensor, ...]]:
    """The query, key and value of each sub-batch."""
    views = (
        packing.view_sub_batches(each, part_count, heads)
        for each, (packing, part_count) in zip(slots, layouts, strict=True)
    )
    return [tuple(chain(*parts)) for parts in zip(*views, strict=True)]


class _PaddedAttention(torch.autograd.Function):
    """Batched multiplications on each padded sub-batch, with one gather in and one out.

    On sentences, this takes half the time of torch's fused CPU kernel, which suits long sequences.
    """

    @staticmethod
    def forward(
        context: Any,
        layouts: Sequence[Layout],
        heads: int,
        dropout_rate: float,
        is_causal: bool,
        *projections: Tensor,
    ) -> Tensor:
        (queries, query_part_count), (keys, _) = layouts[0], layouts[-1]
        slots = [
            packing.gather_slots(rows, part_count, heads)
            for rows, (packing, part_count) in zip(projections, layouts, strict=True)
        ]
        attended = slots[0].new_empty(len(slots[0]) // query_part_count, slots[0].shape[1])
        scale = attended.shape[1] ** -0.5
        saved = []
        for (query, key, value), bias, (output,) in zip(
            _view_operands(layouts, slots, heads),
            keys.get_key_biases(heads, attended.dtype, is_causal=is_causal),
            queries.view_sub_batches(attended, 1, heads),
            strict=True,
        ):
            weights = torch.baddbmm(bias, query, key.mT, alpha=scale)
            torch.softmax(weights, 2, out=weights)
            mask = draw_dropout_mask(weights, dropout_rate) if dropout_rate else None
            torch.bmm(weights if mask is None else weights * mask, value, out=output)
            saved += [query, key, value, weights, mask]
        context.save_for_backward(*saved)
        context.settings = layouts, heads, scale, [each.shape for each in slots]
        return queries.gather_rows(attended, 1, heads)

    @staticmethod
    def backward(context: Any, row_gradient: Tensor) -> tuple[Tensor | None, ...]:
        layouts, heads, scale, shapes = context.settings
        queries, saved = layouts[0][0], context.saved_tensors
        slot_gradient = queries.zero_padding(queries.gather_slots(row_gradient, 1, heads), heads)
        gradients = list(map(row_gradient.new_empty, shapes))
        for operands, (gradient,), (query_gradient, key_gradient, value_gradient) in zip(
            batched(saved, 5),
            queries.view_sub_batches(slot_gradient, 1, heads),
            _view_operands(layouts, gradients, heads),
            strict=True,
        ):
            query, key, value, weights, mask = operands
            torch.bmm(
                (weights if mask is None else weights * mask).mT, gradient, out=value_gradient
            )
            weight_gradient = torch.bmm(gradient, value.mT)
            if mask is not None:
                weight_gradient.mul_(mask)
            score_gradient = torch._softmax_backward_data(
                weight_gradient, weights, 2, weights.dtype
            )
            query_gradient.baddbmm_(score_gradient, key, beta=0, alpha=scale)
            key_gradient.baddbmm_(score_gradient.mT, query, beta=0, alpha=scale)
        row_gradients = (
            packing.gather_rows(each, part_count, heads)
            for each, (packing, part_count) in zip(gradients, layouts, strict=True)
        )
        return None, None, None, None, *row_gradients
