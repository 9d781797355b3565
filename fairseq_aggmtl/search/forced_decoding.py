"""The log probabilities that an ensemble gives to the tokens of given targets."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from fairseq import utils
from torch import Tensor

from fairseq_aggmtl.batching.packing import pack_rows, shift_target
from fairseq_aggmtl.models import packed
from fairseq_aggmtl.models.device_packing import copy_minibatch
from fairseq_aggmtl.models.padded import build_padded_batch
from fairseq_aggmtl.models.stack import Stack, find_unsupported_feature
from fairseq_aggmtl.models.target_vocabulary import TargetVocabulary
from fairseq_aggmtl.models.transformer import AggTransformer
from fairseq_aggmtl.storage.streams import RaggedArray, compute_row_starts
from fairseq_aggmtl.tokenization.tokenizer import PAD
from fairseq_aggmtl.transforms.ragged import prepend_ids

_CPU_BLOCK, _GPU_BLOCK = 1 << 20, 1 << 27  # logits at a time; on a CPU they stay in cache


class PairScorer:
    """A target id outside the target vocabulary is scored as UNK, as it is in the loss."""

    def __init__(self, models: Sequence[Any], tags: Sequence[Sequence[int]], stream: str) -> None:
        """``tags`` has each model's ids, and ``stream`` is the target's."""
        self._members = [
            (_PaddedScorer if find_unsupported_feature(model) else _PackedScorer)(model, stream)
            for model in models
        ]
        self._tags = tags

    @torch.inference_mode()
    def score_batch(self, source: RaggedArray, target: RaggedArray) -> list[float]:
        """Each pair's total log probability. Rows end in EOS, and ``source`` is untagged."""
        by_member = [
            member.score_tokens(prepend_ids(source, tags), target)
            for member, tags in zip(self._members, self._tags, strict=True)
        ]
        scores = torch.stack(by_member).logsumexp(0) - math.log(len(by_member))
        starts = compute_row_starts(target.sizes)
        return np.add.reduceat(scores.cpu().numpy(), starts, dtype=np.float64).tolist()


class _PackedScorer:
    """A plain Transformer, on the rows of the tokens, without padding."""

    def __init__(self, model: Any, stream: str) -> None:
        self._encoder, self._decoder = Stack(model.encoder), Stack(model.decoder)
        self._vocabulary = TargetVocabulary.from_model(model, stream)
        weight = model.decoder.output_projection.weight.detach()
        self._output_weight = self._vocabulary.select_rows(weight).T

    def score_tokens(self, sources: RaggedArray, targets: RaggedArray) -> Tensor:
        source, target, labels = copy_minibatch(
            pack_rows([sources], pad_left=True),
            pack_rows([shift_target(targets)], pad_left=False),
            targets.ids,
            self._output_weight.device,
        )
        encoder, decoder = self._encoder, self._decoder
        encoded = packed.encode(encoder, encoder.module.embed_tokens(source.ids), source)
        embeddings = decoder.module.embed_tokens(target.ids)
        states = packed.decode(decoder, embeddings, target, encoded, source)
        indices = self._vocabulary.encode_ids(labels)[:, None]
        row_count = max(1, (_GPU_BLOCK if states.is_cuda else _CPU_BLOCK) // self._vocabulary.size)
        blocks = zip(states.split(row_count), indices.split(row_count), strict=True)
        return torch.cat([self._score_block(*block) for block in blocks])[:, 0]

    def _score_block(self, states: Tensor, indices: Tensor) -> Tensor:
        logits = (states @ self._output_weight).float()
        return torch.log_softmax(logits, 1, out=logits).gather(1, indices)


class _PaddedScorer:
    """Any other architecture, through its own forward pass."""

    def __init__(self, model: Any, stream: str) -> None:
        self._model = model
        if isinstance(model, AggTransformer):
            model.restrict_output(stream, compact=True)

    def score_tokens(self, sources: RaggedArray, targets: RaggedArray) -> Tensor:
        model, device = self._model, next(self._model.parameters()).device
        batch = build_padded_batch(np.arange(len(sources.sizes)), sources, targets)
        batch = utils.apply_to_sample(lambda tensor: tensor.to(device), batch)
        output = model(**batch["net_input"])
        log_probs = model.get_normalized_probs(output, log_probs=True)
        scores = log_probs.gather(2, model.get_targets(batch, output)[:, :, None])[:, :, 0]
        order = batch["id"].argsort()
        return scores[order][batch["target"][order] != PAD].float()
