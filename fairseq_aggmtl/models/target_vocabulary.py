"""The types that a target stream can contain, and the subset that one training step scores."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fairseq_aggmtl.tokenization.tokenizer import UNK

_GPU_ALIGNMENT = 64  # tensor cores are several times slower on unaligned matrix dimensions


class Columns(NamedTuple):
    """The types in one softmax."""

    ids: Tensor
    targets: Tensor  # as indices into ids
    type_counts: Tensor | None = None  # how many of the vocabulary's types each column represents

    def pad_to_multiple(self, multiple: int) -> "Columns":
        """Add columns that represent no type to a softmax over a whole vocabulary."""
        padding = (0, -len(self.ids) % multiple)
        counts = torch.ones(len(self.ids), device=self.ids.device)
        return Columns(F.pad(self.ids, padding), self.targets, F.pad(counts, padding))

    def compute_bias(self) -> Tensor | None:
        """The logit offsets for ``type_counts``. They are finite, even in float16."""
        return None if self.type_counts is None else self.type_counts.log().clamp_(min=-1e4)


class TargetVocabulary(nn.Module):
    def __init__(self, ids: Sequence[int], dictionary_size: int) -> None:
        """``ids`` ascend, so the special symbols come first and then frequency descends."""
        super().__init__()
        self.size = len(ids)
        self.ids: Tensor
        self._index_of_id: Tensor  # a special symbol's index equals its id
        index_of_id = torch.full((dictionary_size,), UNK)
        index_of_id[list(ids)] = torch.arange(len(ids))
        # Not in the state dict, which stays stock fairseq's: the tokenizer stores the ids.
        self.register_buffer("ids", torch.tensor(list(ids)), persistent=False)
        self.register_buffer("_index_of_id", index_of_id, persistent=False)

    @classmethod
    def from_model(cls, model: Any, stream: str) -> "TargetVocabulary":
        """The vocabulary of ``stream`` in any model: the whole dictionary in a stock one."""
        if hasattr(model, "target_vocabularies"):
            return model.target_vocabularies[stream]
        size = len(model.decoder.dictionary)
        return cls(range(size), size).to(next(model.parameters()).device)

    def has_same_ids(self, other: "TargetVocabulary") -> bool:
        return torch.equal(self.ids, other.ids)

    def list_ids(self, excluded_ids: Iterable[int] = ()) -> list[int]:
        """The dictionary ids in ascending order, without ``excluded_ids``."""
        return sorted(set(self.ids.tolist()).difference(excluded_ids))

    def find_indices(self, ids: Sequence[int]) -> Tensor:
        """The index in this vocabulary of each of ``ids`` that it contains."""
        return torch.isin(self.ids, self.ids.new_tensor(ids)).nonzero()[:, 0]

    def select_rows(self, weight: Tensor) -> Tensor:
        """This vocabulary's rows of ``weight``, which has one row for each dictionary id."""
        return weight[self.ids]

    def encode_ids(self, ids: Tensor) -> Tensor:
        """The index in this vocabulary of each dictionary id; that of UNK for one that it lacks."""
        return self._index_of_id[ids]

    def compute_logits(self, features: Tensor, weight: Tensor) -> Tensor:
        """[..., vocabulary size], from a ``weight`` with one row for each dictionary id."""
        return F.linear(features, self.select_rows(weight))

    def expand_logits(self, logits: Tensor) -> Tensor:
        """[..., dictionary size], with ``-inf`` for each id outside this vocabulary."""
        expanded = logits.new_full((*logits.shape[:-1], len(self._index_of_id)), -torch.inf)
        return expanded.index_copy_(-1, self.ids, logits)

    def select_columns(self, targets: Tensor, head: int) -> Columns:
        """All the types; or, with a ``head``, a sample whose weighted sum estimates theirs.

        The sample has the targets, the ``head`` most frequent types, and each other type with a
        probability of ``head`` over its rank. So it grows with the logarithm of ``size``.
        """
        indices = self.encode_ids(targets)
        if not 0 < head < self.size:
            if not targets.is_cuda:
                return Columns(self.ids, indices)
            return Columns(self.ids, indices).pad_to_multiple(_GPU_ALIGNMENT)
        probabilities = (head / torch.arange(1, self.size + 1, device=targets.device)).clamp_(max=1)
        probabilities[indices] = 1
        is_drawn = torch.rand_like(probabilities) < probabilities
        return Columns(
            self.ids[is_drawn], (is_drawn.cumsum(0) - 1)[indices], 1 / probabilities[is_drawn]
        )
