"""Padded batches, in the format that fairseq's own models and criteria take."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from fairseq_aggmtl.batching.packing import shift_target
from fairseq_aggmtl.storage.streams import Ints, RaggedArray, compute_ragged_positions
from fairseq_aggmtl.tokenization.tokenizer import PAD


def pad_rows(rows: RaggedArray, *, left: bool) -> Tensor:
    length = int(rows.sizes.max())
    starts = np.arange(len(rows.sizes)) * length + (length - rows.sizes if left else 0)
    padded = np.full(len(starts) * length, PAD, dtype=np.int64)
    padded[compute_ragged_positions(starts, rows.sizes)] = rows.ids
    return torch.from_numpy(padded).view(-1, length)


def build_padded_batch(
    indices: Ints, source: RaggedArray, target: RaggedArray | None
) -> dict[str, Any]:
    """A batch as fairseq's translation task makes it: longest source first, padded on the left."""
    order = torch.from_numpy(np.argsort(-source.sizes, kind="stable"))
    inputs = {
        "src_tokens": pad_rows(source, left=True)[order],
        "src_lengths": torch.tensor(source.sizes, dtype=torch.long)[order],
    }
    batch = {
        "id": torch.tensor(indices, dtype=torch.long)[order],
        "nsentences": len(indices),
        "net_input": inputs,
        "target": None,
    }
    if target:
        inputs["prev_output_tokens"] = pad_rows(shift_target(target), left=False)[order]
        batch |= {"target": pad_rows(target, left=False)[order], "ntokens": len(target.ids)}
    return batch
