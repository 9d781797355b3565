"""From an ensemble's hidden states to each sentence's next candidates."""

import copy
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from fairseq_aggmtl.models.precision import supports_bfloat16
from fairseq_aggmtl.models.target_vocabulary import TargetVocabulary
from fairseq_aggmtl.search.settings import DecodingConfig
from fairseq_aggmtl.search.shortlist import SIZE_MULTIPLE, Shortlist
from fairseq_aggmtl.storage.streams import RaggedArray
from fairseq_aggmtl.tokenization.tokenizer import EOS, PAD, UNK

_GROUP_SIZE = SIZE_MULTIPLE
_CPU_BLOCK, _GPU_BLOCK = 1 << 20, 1 << 27  # probabilities at a time; on a CPU they stay in cache


class Candidates(NamedTuple):
    """Each is [sentences, candidates], best first."""

    scores: Tensor
    parents: Tensor
    indices: Tensor  # of the output layer's columns


def select_dtype(weight: Tensor, config: DecodingConfig) -> torch.dtype:
    """The precision of the matrix multiplications. Scores are always float32."""
    can_reduce = config.approximate and weight.is_cuda and weight.dtype == torch.float32
    return torch.bfloat16 if can_reduce and supports_bfloat16(weight.device) else weight.dtype


class OutputLayer:
    """The ensemble's output layers over one target vocabulary, or over a shortlist of it.

    Its columns are the ids that all sentences share, and then those of one sentence.
    """

    def __init__(
        self,
        models: Sequence[Any],
        vocabulary: TargetVocabulary,
        banned_ids: Sequence[int],
        config: DecodingConfig,
        shortlist: Shortlist | None = None,
    ) -> None:
        """``vocabulary`` is that of every model, and ``banned_ids`` are dictionary ids."""
        self._weights = [model.decoder.output_projection.weight.detach() for model in models]
        self.device, self.dtype = self._weights[0].device, select_dtype(self._weights[0], config)
        if shortlist:
            vocabulary = TargetVocabulary(shortlist.shared_ids.tolist(), len(self._weights[0]))
        self._config, self._shortlist, self._banned_ids = config, shortlist, banned_ids
        self._shared_count = vocabulary.size
        self._banned_indices = vocabulary.find_indices(banned_ids)
        self._shared_ids = F.pad(vocabulary.ids, (0, -vocabulary.size % _GROUP_SIZE), value=PAD)
        self._shared_weights = self._gather_weights(self._shared_ids)
        self._random = torch.Generator(self.device).manual_seed(config.seed)
        self._sentence_ids: Tensor | None = None  # [sentences, columns]
        self._sentence_weights: list[Tensor] = []

    def bind_sources(self, sources: RaggedArray) -> "OutputLayer":
        """The layer for one batch of untagged ``sources``."""
        if not self._shortlist:
            return self
        ids = self._shortlist.select_sentence_ids(sources)
        ids[np.isin(ids, self._banned_ids)] = PAD
        layer = copy.copy(self)
        layer._sentence_ids = torch.from_numpy(ids)
        layer._sentence_weights = self._gather_weights(layer._sentence_ids)
        return layer

    def _gather_weights(self, ids: Tensor) -> list[Tensor]:
        """For each model, [..., embed_dim, ids]."""
        rows = (F.embedding(ids, each).div_(self._config.temperature) for each in self._weights)
        return [each.to(self.dtype).mT.contiguous() for each in rows]

    def keep_sentences(self, select_rows: Callable[[Tensor], Tensor]) -> None:
        if self._sentence_ids is not None:
            self._sentence_ids = select_rows(self._sentence_ids)
            self._sentence_weights = list(map(select_rows, self._sentence_weights))

    def decode_indices(self, indices: Tensor, rows: Tensor | slice = slice(None)) -> Tensor:
        """The dictionary ids of ``indices``, whose first dimension is the sentences in ``rows``."""
        shared_count = len(self._shared_ids)
        ids = self._shared_ids[indices.clamp(max=shared_count - 1)]
        if self._sentence_ids is None:
            return ids
        own_indices = (indices - shared_count).clamp_(min=0).flatten(1)
        own_ids = self._sentence_ids[rows].gather(1, own_indices).view_as(indices)
        return torch.where(indices < shared_count, ids, own_ids)

    def select_candidates(
        self,
        hidden: Sequence[Tensor],
        scores: Tensor,
        must_end: Tensor | None,
        banned_indices: Tensor | None,
        step: int,
    ) -> Candidates:
        """``hidden`` is [sentences, beam, embed_dim] for each model; ``scores`` is 2-D."""
        block = _GPU_BLOCK if scores.is_cuda else _CPU_BLOCK
        size = max(1, block // (scores.shape[1] * self._shared_count))
        parts = []
        for start in range(0, len(scores), size):
            rows = slice(start, start + size)
            probs = self._compute_probabilities(hidden, rows)
            if step < self._config.min_len:
                probs[:, :, EOS] = 0
            if banned_indices is not None:
                probs.scatter_(2, banned_indices[rows], 0)
            if must_end is not None:
                ends = probs[:, :, EOS].clamp(min=torch.finfo(probs.dtype).tiny)
                probs.masked_fill_(must_end[rows, None, None], 0)
                probs[:, :, EOS] = torch.where(must_end[rows, None], ends, probs[:, :, EOS])
            select = self._sample_tokens if self._config.samples else self._select_best
            parts.append(select(probs, scores[rows]))
        return Candidates(*map(torch.cat, zip(*parts, strict=True)))

    def _compute_probabilities(self, hidden: Sequence[Tensor], rows: slice) -> Tensor:
        """Members are averaged as probabilities, so only the candidates need a logarithm."""
        shared_end, own_ids = len(self._shared_ids), self._sentence_ids

        def compute_member_probs(model_index: int) -> Tensor:
            states = hidden[model_index][rows].to(self.dtype)
            own_count = 0 if own_ids is None else own_ids.shape[1]
            logits = states.new_empty(*states.shape[:2], shared_end + own_count)
            shared_logits = logits.flatten(0, 1)[:, :shared_end]
            torch.mm(states.flatten(0, 1), self._shared_weights[model_index], out=shared_logits)
            logits[:, :, self._shared_count : shared_end] = -torch.inf
            if own_ids is not None:
                own_logits = torch.bmm(states, self._sentence_weights[model_index][rows])
                logits[:, :, shared_end:] = own_logits.masked_fill_(
                    own_ids[rows, None] == PAD, -torch.inf
                )
            logits = logits.float()
            return torch.softmax(logits, -1, out=logits)

        probs = compute_member_probs(0)
        for model_index in range(1, len(hidden)):
            probs.lerp_(compute_member_probs(model_index), 1 / (model_index + 1))
        probs.index_fill_(-1, self._banned_indices, 0)
        if self._config.unk_penalty:
            probs[:, :, UNK] *= math.exp(-self._config.unk_penalty)
        return probs

    def _select_best(self, probs: Tensor, scores: Tensor) -> Candidates:
        """The top k lie in the k groups with the highest maxima, and a maximum is cheap."""
        sentences, beam, type_count = probs.shape
        group_count, candidate_count = type_count // _GROUP_SIZE, 2 * self._config.beam
        maxima = probs.view(sentences, beam, _GROUP_SIZE, group_count).amax(2)
        maxima = maxima.log_().add_(scores[:, :, None]).flatten(1)
        best_groups = maxima.topk(min(candidate_count, beam * group_count), sorted=False).indices
        first_cells = best_groups // group_count * type_count + best_groups % group_count
        members = torch.arange(0, type_count, group_count, device=probs.device)
        cells = (first_cells[:, :, None] + members).flatten(1)
        totals = probs.flatten(1).gather(1, cells).log_().view(sentences, -1, _GROUP_SIZE)
        totals += scores.gather(1, best_groups // group_count)[:, :, None]
        best, ranks = totals.flatten(1).topk(min(candidate_count, cells.shape[1]))
        cells = cells.gather(1, ranks)
        return Candidates(best, cells // type_count, cells % type_count)

    def _sample_tokens(self, probs: Tensor, scores: Tensor) -> Candidates:
        probs = weights = probs[:, 0]
        order = None
        if self._config.top_k or self._config.top_p:
            weights, order = probs.topk(
                min(self._config.top_k or self._shared_count, self._shared_count)
            )
        if self._config.top_p:
            weights = weights * (weights.cumsum(1) - weights < self._config.top_p)
        totals = weights.cumsum(1)
        draws = 1 - torch.rand(len(probs), 1, generator=self._random, device=probs.device)
        indices = torch.searchsorted(totals, draws * totals[:, -1:])
        indices = indices if order is None else order.gather(1, indices)
        return Candidates(
            scores + probs.gather(1, indices).log(), torch.zeros_like(indices), indices
        )
