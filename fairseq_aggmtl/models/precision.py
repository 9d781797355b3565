"""Casts the operands of matrix multiplications to 16 bits, in place of torch's autocast.

On a CPU, oneDNN builds a bfloat16 kernel for each new shape, and nearly every minibatch has new
shapes. So a cast also pads the rows to a multiple, which makes the shapes repeat.
"""

from typing import Any

import torch
from torch import Tensor

CPU_ROW_MULTIPLE = 256


def supports_bfloat16(device: torch.device) -> bool:
    """Whether ``device`` has bfloat16 instructions. Emulation is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    capabilities = torch.cpu.get_capabilities()
    return bool(
        (capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"))
        and torch.backends.mkldnn.is_available()
        and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    )


def get_autocast_dtype(device: torch.device) -> torch.dtype | None:
    is_enabled = torch.is_autocast_enabled(device.type)
    return torch.get_autocast_dtype(device.type) if is_enabled else None


def cast_rows(rows: Tensor, dtype: torch.dtype | None) -> Tensor:
    """``rows`` in ``dtype``, if there is one. On a CPU, rows of zeros follow them."""
    if dtype in (None, rows.dtype):
        return rows
    if not rows.is_cpu:
        return rows.to(dtype)
    return _Resize.apply(rows, len(rows) + -len(rows) % CPU_ROW_MULTIPLE, dtype)


def restore_rows(product: Tensor, original: Tensor) -> Tensor:
    """The product of ``cast_rows(original)`` with the row count and dtype of ``original``.

    A GPU's product stays in 16 bits, for attention.
    """
    if product.dtype == original.dtype or not product.is_cpu:
        return product
    return _Resize.apply(product, len(original), original.dtype)


def _resize_rows(rows: Tensor, row_count: int, dtype: torch.dtype) -> Tensor:
    if row_count <= len(rows):
        return rows[:row_count].to(dtype)
    padded = rows.new_empty(row_count, rows.shape[1], dtype=dtype)
    head, tail = padded.split_with_sizes([len(rows), row_count - len(rows)])
    head.copy_(rows)
    tail.zero_()
    return padded


class _Resize(torch.autograd.Function):
    """Casts, and pads or truncates, in one pass over the rows."""

    @staticmethod
    def forward(context: Any, rows: Tensor, row_count: int, dtype: torch.dtype) -> Tensor:
        context.original = len(rows), rows.dtype
        return _resize_rows(rows, row_count, dtype)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return _resize_rows(gradient, *context.original), None, None
