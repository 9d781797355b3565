"""Dropout with a fast random number generator on the CPU."""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor


def get_dropout_rate(module: Any) -> float:
    return module.p if module.training else 0.0


def apply_dropout(x: Tensor, module: Any) -> Tensor:
    if not (rate := get_dropout_rate(module)):
        return x
    return x * draw_dropout_mask(x, rate) if x.is_cpu else F.dropout(x, rate)


def draw_dropout_mask(x: Tensor, rate: float) -> Tensor:
    """The factor for each element of ``x``: zero with probability ``rate``, and one on average."""
    if not x.is_cpu:
        return F.dropout(torch.ones_like(x), rate)
    # torch draws a double for each element. One byte each, from NumPy, is far faster.
    generator = np.random.SFC64(int(torch.randint(2**62, ())))
    draws = generator.random_raw(-(-x.numel() // 8)).view(np.uint8)[: x.numel()].reshape(x.shape)
    threshold = min(round(256 * rate), 255)
    is_kept = torch.from_numpy((draws >= threshold).view(np.uint8))
    return is_kept.to(x.dtype).mul_(256 / (256 - threshold))
