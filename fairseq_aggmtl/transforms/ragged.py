"""Vectorized operations on the rows of a ``RaggedArray``."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from fairseq_aggmtl.storage.streams import (
    Ints,
    RaggedArray,
    compute_ragged_positions,
    compute_row_starts,
)


def select_rows(rows: RaggedArray, indices: Ints) -> RaggedArray:
    starts, sizes = compute_row_starts(rows.sizes)[indices], rows.sizes[indices]
    return RaggedArray(rows.ids[compute_ragged_positions(starts, sizes)], sizes)


def concatenate_rows(arrays: Sequence[RaggedArray]) -> RaggedArray:
    """The rows of each of ``arrays``, in order."""
    return RaggedArray(*map(np.concatenate, zip(*arrays, strict=True)))


def replace_rows(rows: RaggedArray, replacements: RaggedArray, mask: np.ndarray) -> RaggedArray:
    """Row ``i`` is that of ``replacements`` where ``mask[i]`` is true, else that of ``rows``."""
    indices = np.arange(len(mask)) + len(mask) * mask
    return select_rows(concatenate_rows([rows, replacements]), indices)


def split_rows(rows: RaggedArray, row_counts: Sequence[int]) -> list[RaggedArray]:
    """Consecutive groups of ``row_counts`` rows, which share the memory of ``rows``."""
    offsets = np.concatenate([[0], np.cumsum(rows.sizes)])
    return [
        RaggedArray(rows.ids[offsets[start] : offsets[stop]], rows.sizes[start:stop])
        for start, stop in pairwise(np.cumsum([0, *row_counts]).tolist())
    ]


def prepend_ids(rows: RaggedArray, prefix: Sequence[int]) -> RaggedArray:
    """``prefix`` at the start of every row."""
    starts = np.repeat(compute_row_starts(rows.sizes), len(prefix))
    prefixes = np.tile(np.array(prefix, np.int64), len(rows.sizes))
    ids = np.insert(rows.ids.astype(np.int64), starts, prefixes)
    return RaggedArray(ids, rows.sizes + len(prefix))
