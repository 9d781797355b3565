"""Decoding one token at a time, with caches that belong to a sentence and not to a hypothesis.

All the hypotheses of a sentence write their keys and values into one shared list of columns, and
a mask tells each hypothesis which columns are its ancestors. So reordering the beam copies nothing.
"""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from fairseq_aggmtl.batching.packing import pack_rows
from fairseq_aggmtl.models import packed
from fairseq_aggmtl.models.stack import Stack
from fairseq_aggmtl.storage.streams import RaggedArray


class IncrementalDecoder:
    def __init__(
        self, model: Any, source: RaggedArray, step_count: int, dtype: torch.dtype
    ) -> None:
        """``source`` includes the tags. ``dtype`` is that of the matrix multiplications."""
        weight = model.encoder.embed_tokens.weight
        device, cast_dtype = weight.device, None if dtype == weight.dtype else dtype
        packing = packed.DevicePacking(pack_rows([source], pad_left=True), device)
        encoded = packed.encode(
            Stack(model.encoder, cast_dtype), model.encoder.embed_tokens(packing.ids), packing
        )
        self._stack = Stack(model.decoder, cast_dtype)
        self._positions = self._stack.embed_positions(step_count)
        # Each of these is [sentences, 2 (key, value), heads, columns, head_dim].
        self._memory = [
            torch.stack(packing.split_heads(memory, 2, self._stack.heads)[0], dim=1)
            for memory in self._stack.project_memory(encoded)
        ]
        self._source_mask = torch.where(packing.masks[0], 0.0, -torch.inf).to(self._memory[0].dtype)
        self._caches = [memory[:, :, :, :0] for memory in self._memory]

    def decode_step(self, tokens: Tensor, position: int, ancestors: Tensor) -> Tensor:
        """Hidden states for ``tokens``, [sentences, beam], which take the mask's last columns."""
        sentences, beam = tokens.shape
        heads, columns = self._stack.heads, ancestors.shape[-1]
        mask = ancestors[:, None].to(self._source_mask.dtype)

        def compute_attention(query: Tensor, pairs: Tensor, mask: Tensor) -> Tensor:
            attended = F.scaled_dot_product_attention(query, pairs[:, 0], pairs[:, 1], mask)
            return attended.transpose(1, 2).reshape(sentences * beam, -1)

        def attend_to_self(layer: int, rows: Tensor) -> Tensor:
            parts = rows.view(sentences, beam, 3, heads, -1).permute(0, 2, 3, 1, 4)
            cache = self._caches[layer][:, :, :, :columns]
            cache[:, :, :, -beam:] = parts[:, 1:]
            return compute_attention(parts[:, 0], cache, mask)

        def attend_to_source(layer: int, rows: Tensor) -> Tensor:
            query = rows.view(sentences, beam, heads, -1).transpose(1, 2)
            return compute_attention(query, self._memory[layer], self._source_mask)

        embeddings = self._stack.module.embed_tokens(tokens.flatten())
        return self._stack(
            embeddings, self._positions[position], attend_to_self, attend_to_source
        ).view(sentences, beam, -1)

    def keep_columns(self, columns: Tensor, capacity: int) -> None:
        """Move ``columns``, [sentences, kept], to the front of caches of a new capacity."""
        for layer, cache in enumerate(self._caches):
            sentences, parts, heads, old_capacity, head_dim = cache.shape
            # Whole rows by one index: several times faster than a gather.
            row_starts = torch.arange(sentences * parts * heads, device=cache.device) * old_capacity
            rows = row_starts.view(sentences, -1, 1) + columns[:, None]
            kept = cache.reshape(-1, head_dim).index_select(0, rows.flatten())
            self._caches[layer] = cache.new_empty(sentences, parts, heads, capacity, head_dim)
            self._caches[layer][:, :, :, : columns.shape[1]] = kept.view(
                sentences, parts, heads, columns.shape[1], head_dim
            )

    def keep_sentences(self, select_rows: Callable[[Tensor], Tensor]) -> None:
        self._source_mask = select_rows(self._source_mask)
        self._memory = list(map(select_rows, self._memory))
        self._caches = list(map(select_rows, self._caches))
