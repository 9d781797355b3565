"""The index arrays with which a model runs several sub-batches in one pass, without padding.

A *row* is one token of the minibatch. A *slot* is one cell of the padded sub-batches, which only
attention needs. Both are numbered through all the sub-batches in order.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fairseq_aggmtl.storage.streams import Ints, RaggedArray, compute_row_starts
from fairseq_aggmtl.transforms.ragged import concatenate_rows


@dataclass(frozen=True)
class Packing:
    """One side, source or target, of a minibatch."""

    ids: Ints  # [rows]
    positions: Ints  # [rows], within the sentence
    row_to_slot: Ints  # [rows]
    slot_to_row: Ints  # [slots]; a padding slot repeats an adjacent row
    is_token: Ints  # [slots], 0 for padding
    offsets: Ints  # [sentences + 1]: each sentence's first row, and then the row count
    shapes: list[tuple[int, int]]  # (sentences, padded length) of each sub-batch


def pack_rows(sub_batches: Sequence[RaggedArray], *, pad_left: bool) -> Packing:
    shapes = [(len(sizes), int(sizes.max())) for _, sizes in sub_batches]
    ids, sizes = concatenate_rows(sub_batches)
    sentence_counts, padded_lengths = np.array(shapes).T
    padded_sizes = np.repeat(padded_lengths, sentence_counts)
    first_rows = compute_row_starts(sizes)
    first_slots = compute_row_starts(padded_sizes) + (padded_sizes - sizes if pad_left else 0)
    positions = np.arange(len(ids)) - np.repeat(first_rows, sizes)
    row_to_slot = np.repeat(first_slots, sizes) + positions
    is_token = np.zeros(padded_sizes.sum(), dtype=np.int64)
    is_token[row_to_slot] = 1
    slot_to_row = np.maximum(np.cumsum(is_token) - 1, 0)
    offsets = np.append(first_rows, len(ids))
    return Packing(ids, positions, row_to_slot, slot_to_row, is_token, offsets, shapes)


def index_heads(packing: Packing, part_count: int, heads: int) -> tuple[Ints, Ints]:
    """Gather indices between two orders of the per-head vectors: from rows to slots, and back.

    Rows are ordered [row, part, head], where the parts are some of query, key and value. Slots are
    ordered [sub-batch, part, sentence, head, position], as a batched multiplication needs.
    """
    width = part_count * heads
    to_slots, to_rows, start = [], [], 0
    for sentence_count, length in packing.shapes:
        stop = start + sentence_count * length
        rows = packing.slot_to_row[start:stop].reshape(sentence_count, 1, length)
        to_slots.append((rows * width + np.arange(width).reshape(-1, 1, heads, 1)).ravel())
        indices = np.arange(start * width, stop * width).reshape(part_count, -1, heads, length)
        to_rows.append(indices.transpose(1, 3, 0, 2).reshape(-1, width))
        start = stop
    return np.concatenate(to_slots), np.concatenate(to_rows).take(packing.row_to_slot, 0).ravel()


def shift_target(target: RaggedArray) -> RaggedArray:
    """The decoder's input. Every row ends in EOS, so one roll moves an EOS to each row's start."""
    return RaggedArray(np.roll(target.ids, 1), target.sizes)
