"""A ``Packing`` on a device, and the conversions between its rows and its padded sub-batches."""

import functools
import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from fairseq_aggmtl.batching.packing import Packing, index_heads
from fairseq_aggmtl.storage.streams import Ints


def copy_to_device(arrays: Sequence[Ints], device: torch.device) -> Sequence[Tensor]:
    """One transfer for all ``arrays``, from pinned memory, so that the host does not wait."""
    sizes = list(map(len, arrays))
    buffer = torch.empty(sum(sizes), dtype=torch.int64, pin_memory=device.type == "cuda")
    np.concatenate(arrays, out=buffer.numpy())
    return buffer.to(device, non_blocking=True).split(sizes)


def copy_minibatch(
    source: Packing, target: Packing, labels: Ints, device: torch.device
) -> tuple["DevicePacking", "DevicePacking", Tensor]:
    copies = copy_to_device([*_list_arrays(source), *_list_arrays(target), labels], device)
    return (
        DevicePacking(source, device, copies[:3]),
        DevicePacking(target, device, copies[3:6]),
        copies[6],
    )


def _list_arrays(packing: Packing) -> list[Ints]:
    """All that FlashAttention needs. The indices of padded attention are copied on first use."""
    return [packing.ids, packing.positions, packing.offsets]


class DevicePacking:
    """*Slots* are [vectors, head_dim], in the order that ``index_heads`` describes."""

    def __init__(
        self, packing: Packing, device: torch.device, copies: Sequence[Tensor] | None = None
    ) -> None:
        self._packing, self._device = packing, device
        self.ids, self.positions, self._offsets = copies or copy_to_device(
            _list_arrays(packing), device
        )
        self._slot_counts = list(map(math.prod, packing.shapes))
        self.max_length = max(length for _, length in packing.shapes)
        self._indices: dict[tuple[int, int], Sequence[Tensor]] = {}
        self._biases: dict[tuple[int, bool], list[Tensor]] = {}

    @functools.cached_property
    def masks(self) -> list[Tensor]:
        """For each sub-batch, [sentences, 1, 1, length], false at padding."""
        (is_token,) = copy_to_device([self._packing.is_token], self._device)
        masks = zip(is_token.bool().split(self._slot_counts), self._packing.shapes, strict=True)
        return [mask.view(sentence_count, 1, 1, length) for mask, (sentence_count, length) in masks]

    @functools.cached_property
    def offsets(self) -> Tensor:
        """``Packing.offsets`` in the dtype that FlashAttention requires."""
        return self._offsets.int()

    def get_key_biases(self, heads: int, dtype: torch.dtype, *, is_causal: bool) -> list[Tensor]:
        """For each sub-batch, what to add to its scores of [sentences * heads, queries, keys]."""
        if (heads, is_causal) in self._biases:
            return self._biases[heads, is_causal]
        if is_causal:  # targets are padded on the right, so this hides their padding too
            square = self.ids.new_full((self.max_length,) * 2, -math.inf, dtype=dtype).triu_(1)
            biases = [square[:length, :length] for _, length in self._packing.shapes]
        else:
            biases = [mask.to(dtype).log_().repeat(1, heads, 1, 1) for mask in self.masks]
            biases = [bias.flatten(0, 1) for bias in biases]
        return self._biases.setdefault((heads, is_causal), biases)

    def gather_slots(self, rows: Tensor, part_count: int, heads: int) -> Tensor:
        """A padding slot repeats an adjacent row."""
        to_slots, _, _ = self._get_indices(part_count, heads)
        return rows.reshape(-1, rows.shape[1] // (part_count * heads)).index_select(0, to_slots)

    def gather_rows(self, slots: Tensor, part_count: int, heads: int) -> Tensor:
        _, to_rows, _ = self._get_indices(part_count, heads)
        return slots.index_select(0, to_rows).view(len(self.ids), -1)

    def zero_padding(self, slots: Tensor, heads: int) -> Tensor:
        """In place, on slots of one part."""
        _, _, padding = self._get_indices(1, heads)
        return slots.index_fill_(0, padding, 0)

    def view_sub_batches(
        self, slots: Tensor, part_count: int, heads: int
    ) -> list[tuple[Tensor, ...]]:
        """For each sub-batch, ``part_count`` views of [sentences * heads, length, head_dim]."""
        chunks = slots.split_with_sizes([part_count * heads * n for n in self._slot_counts])
        return [
            chunk.view(part_count, sentence_count * heads, length, -1).unbind()
            for chunk, (sentence_count, length) in zip(chunks, self._packing.shapes, strict=True)
        ]

    def split_heads(self, rows: Tensor, part_count: int, heads: int) -> list[tuple[Tensor, ...]]:
        """For each sub-batch, ``part_count`` tensors of [sentences, heads, length, head_dim]."""
        slots = self.gather_slots(rows, part_count, heads)
        return [
            tuple(part.unflatten(0, (-1, heads)) for part in parts)
            for parts in self.view_sub_batches(slots, part_count, heads)
        ]

    def _get_indices(self, part_count: int, heads: int) -> Sequence[Tensor]:
        """The two results of ``index_heads``, and the padding slots."""
        if (part_count, heads) not in self._indices:
            to_slots, to_rows = index_heads(self._packing, part_count, heads)
            is_padding = np.ones(len(to_slots), dtype=bool)
            is_padding[to_rows] = False
            arrays = [to_slots, to_rows, np.flatnonzero(is_padding)]
            self._indices[part_count, heads] = copy_to_device(arrays, self._device)
        return self._indices[part_count, heads]
