"""The search loop. Under fairseq's stopping rule it finds what fairseq's generator finds.

Of twice ``beam`` candidates, those among the first ``beam`` that end the sentence are finished, and
the best ``beam`` of the rest continue. Sampling is the same loop with a beam of one.

A step reads nothing from the device. Only dropping finished sentences and compacting caches do.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from fairseq_aggmtl.models.device_packing import copy_to_device
from fairseq_aggmtl.models.incremental import IncrementalDecoder
from fairseq_aggmtl.search.candidates import Candidates, OutputLayer
from fairseq_aggmtl.search.repetition import LoopCheck
from fairseq_aggmtl.search.settings import DecodingConfig, Hypothesis
from fairseq_aggmtl.storage.streams import Ints, RaggedArray
from fairseq_aggmtl.tokenization.tokenizer import EOS, PAD

_SPARE_STEPS = 8  # of cache capacity after each compaction
# The steps between checks for finished sentences. On a GPU, each check waits for the device.
_DROP_INTERVALS = {"cpu": 1, "cuda": 4}
_LOOP_CHECK_INTERVAL = 4  # a multiple of each of those


@torch.inference_mode()
def search_batch(
    models: Sequence[Any],
    sources: Sequence[RaggedArray],
    max_lengths: Ints,
    output: OutputLayer,
    config: DecodingConfig,
    has_loop: LoopCheck | None = None,
) -> list[list[Hypothesis]]:
    """``sources`` has each model's own tagged batch; ``max_lengths`` is for each sentence.

    With ``has_loop``, a sentence's search ends as soon as its best hypothesis is an open one that
    loops. That unfinished hypothesis is then its only result.
    """
    device, step_count = output.device, int(max_lengths.max()) + 1
    drop_interval = _DROP_INTERVALS.get(device.type, 1)
    decoders = [
        IncrementalDecoder(model, source, step_count, output.dtype)
        for model, source in zip(models, sources, strict=True)
    ]
    beams = _Beams(copy_to_device([max_lengths], device)[0], config)
    sentences: Ints = np.arange(len(max_lengths))  # the index of each row of the batch
    finished: list[tuple[Ints, tuple[Tensor, ...]]] = []
    # [sentences, beam, cache columns]: 0 where a column is an ancestor of a hypothesis, else -inf.
    ancestors, capacity = torch.zeros(len(sentences), 1, 0, device=device), 0
    for step in range(step_count):
        sentence_count, hypothesis_count, column_count = ancestors.shape
        if column_count + hypothesis_count > capacity:
            ancestors, capacity = _compact_caches(ancestors, decoders, _SPARE_STEPS * beams.size)
        own_column = torch.eye(hypothesis_count, device=device).log().expand(sentence_count, -1, -1)
        ancestors = torch.cat([ancestors, own_column], dim=2)
        ids = output.decode_indices(beams.open_tokens[:, :, -1])
        hidden = [decoder.decode_step(ids, step, ancestors) for decoder in decoders]
        must_end = beams.max_lengths <= step if max_lengths[sentences].min() <= step else None
        banned = find_repeating_tokens(beams.open_tokens[:, :, 1:], config.no_repeat_ngram_size)
        candidates = output.select_candidates(hidden, beams.open_scores, must_end, banned, step)
        parents = beams.extend(candidates)
        ancestors = _select_hypotheses(ancestors, parents)

        if (step + 1) % drop_interval and step + 1 < step_count:
            continue
        if has_loop and (step + 1) % _LOOP_CHECK_INTERVAL == 0:
            best_ids = output.decode_indices(beams.open_tokens[:, 0, 1:]).tolist()
            is_looping = list(map(has_loop, best_ids, sentences.tolist()))
            beams.abort_sentences(torch.tensor(is_looping, device=device))
        is_done = beams.is_done.cpu().numpy()
        if is_done.any():
            (done_rows,) = is_done.nonzero()
            (rows,) = copy_to_device([done_rows], device)
            indices, *scores = beams.get_finished(rows)
            finished.append((sentences[done_rows], (output.decode_indices(indices, rows), *scores)))
            if is_done.all():
                break
            sentences, select_rows = _plan_row_removal(sentences, is_done, device)
            ancestors = select_rows(ancestors)
            beams.keep_sentences(select_rows)
            output.keep_sentences(select_rows)
            for decoder in decoders:
                decoder.keep_sentences(select_rows)
    return _list_hypotheses(finished, device)


def find_repeating_tokens(tokens: Tensor, ngram_size: int | None) -> Tensor | None:
    """For each row of ``tokens``, the next tokens that would repeat an n-gram, padded with PAD."""
    length = tokens.shape[-1]
    if ngram_size is None or length < ngram_size:
        return None
    ngrams = tokens.unfold(-1, ngram_size, 1)
    is_match = (ngrams[..., :-1] == tokens[..., None, length - ngram_size + 1 :]).all(-1)
    return torch.where(is_match, ngrams[..., -1], PAD)


class _Beams:
    """Each sentence's ``nbest`` finished hypotheses, then its open ones, reordered together."""

    def __init__(self, max_lengths: Tensor, config: DecodingConfig) -> None:
        self.size, self._nbest = (1, 1) if config.samples else (config.beam, config.nbest)
        self.max_lengths, self._config = max_lengths, config
        shape, device = (len(max_lengths), self._nbest + 1, 1), max_lengths.device
        # Both are [sentences, hypotheses, 1 + steps]. After an end of sentence they are arbitrary.
        self._tokens = torch.full(shape, EOS, device=device)  # the output layer's indices
        self._totals = torch.zeros(shape, device=device)  # cumulative log probabilities
        self._final_scores = torch.full((len(max_lengths), self._nbest), -torch.inf, device=device)
        self._finished_counts = torch.zeros_like(max_lengths)
        self.is_done = torch.zeros_like(max_lengths, dtype=torch.bool)

    @property
    def open_tokens(self) -> Tensor:
        return self._tokens[:, self._nbest :]

    @property
    def open_scores(self) -> Tensor:
        return self._totals[:, self._nbest :, -1]

    def extend(self, candidates: Candidates) -> Tensor:
        """Returns the index of each open hypothesis's parent, [sentences, beam]."""
        scores, parents, indices = candidates
        length, nbest = self._tokens.shape[2], self._nbest
        ends = indices == EOS
        is_finishing = (ends & (scores > -torch.inf))[:, : self.size] & ~self.is_done[:, None]
        if self._counts_finished:
            is_finishing &= self._finished_counts[:, None] + is_finishing.cumsum(1) <= self.size
            self._finished_counts += is_finishing.sum(1)
        final_scores = scores[:, : self.size] / length**self._config.length_penalty
        self._final_scores, final_ranks = torch.cat(
            [self._final_scores, torch.where(is_finishing, final_scores, -torch.inf)], dim=1
        ).topk(nbest)
        open_scores, open_ranks = scores.masked_fill(ends, -torch.inf).topk(
            min(self.size, scores.shape[1])
        )
        # A rank under 0 is a hypothesis that had finished before, which stays as it is.
        ranks = torch.cat([final_ranks - nbest, open_ranks], dim=1)
        candidate_ranks = ranks.clamp(min=0)
        rows = torch.where(ranks < 0, ranks, parents.gather(1, candidate_ranks)) + nbest
        totals = torch.cat([scores.gather(1, candidate_ranks[:, :nbest]), open_scores], dim=1)
        self._tokens, self._totals = (
            torch.cat([_select_hypotheses(history, rows), last[:, :, None]], dim=2)
            for history, last in (
                (self._tokens, indices.gather(1, candidate_ranks)),
                (self._totals, totals),
            )
        )
        self.is_done |= self._apply_stopping_rule(open_scores[:, 0], length)
        return rows[:, nbest:] - nbest

    @property
    def _counts_finished(self) -> bool:
        return self.size == 1 or self._config.stopping_rule == "fairseq"

    def _apply_stopping_rule(self, best_open_scores: Tensor, length: int) -> Tensor:
        """``length`` is that of the open hypotheses. Their totals can only fall."""
        config, final_lengths = self._config, self.max_lengths + 1
        if config.length_penalty <= 0:  # so the shortest continuation has the highest bound
            final_lengths = final_lengths.clamp(max=length + 1)
        elif config.stopping_rule == "lookahead" and self.size > 1:
            final_lengths = final_lengths.clamp(max=length + config.lookahead)
        bounds = best_open_scores / final_lengths**config.length_penalty
        is_done = (self._final_scores[:, -1] >= bounds) | (self.max_lengths < length)
        return is_done | (self._finished_counts >= self.size)

    def abort_sentences(self, is_selected: Tensor) -> None:
        """Each ends with its best open hypothesis alone, if that leads the finished ones too."""
        length = self._tokens.shape[2] - 1
        scores = self.open_scores[:, 0] / length**self._config.length_penalty
        is_leading = scores > self._final_scores[:, 0]
        (rows,) = (is_selected & is_leading & ~self.is_done).nonzero(as_tuple=True)
        for history in (self._tokens, self._totals):
            history[rows, 0] = history[rows, self._nbest]
        self._final_scores[rows] = -torch.inf
        self._final_scores[rows, 0] = scores[rows]
        self.is_done[rows] = True

    def get_finished(self, rows: Tensor) -> tuple[Tensor, ...]:
        """The tokens, their scores and the final scores of the hypotheses of ``rows``."""
        nbest = self._nbest
        token_scores = self._totals[rows, :nbest].diff(dim=2)
        return self._tokens[rows, :nbest, 1:], token_scores, self._final_scores[rows]

    def keep_sentences(self, select_rows: Callable[[Tensor], Tensor]) -> None:
        self._tokens, self._totals = select_rows(self._tokens), select_rows(self._totals)
        self._final_scores = select_rows(self._final_scores)
        self._finished_counts = select_rows(self._finished_counts)
        self.max_lengths = select_rows(self.max_lengths)
        self.is_done = select_rows(self.is_done)


def _select_hypotheses(values: Tensor, indices: Tensor) -> Tensor:
    """``values`` is [sentences, hypotheses, any], and ``indices`` is [sentences, selected]."""
    sentence_count, hypothesis_count, _ = values.shape
    starts = torch.arange(
        0, sentence_count * hypothesis_count, hypothesis_count, device=values.device
    )
    rows = values.flatten(0, 1).index_select(0, (indices + starts[:, None]).flatten())
    return rows.view(*indices.shape, -1)


def _compact_caches(
    ancestors: Tensor, decoders: Sequence[IncrementalDecoder], spare_columns: int
) -> tuple[Tensor, int]:
    """Drop the cache columns from which no hypothesis descends, and add ``spare_columns``."""
    is_referenced = (ancestors == 0).any(1)
    kept_count = int(is_referenced.sum(1).max())
    columns = is_referenced.argsort(dim=1, descending=True, stable=True)[:, :kept_count]
    capacity = columns.shape[1] + spare_columns
    for decoder in decoders:
        decoder.keep_columns(columns, capacity)
    return ancestors.gather(2, columns[:, None].expand(-1, ancestors.shape[1], -1)), capacity


def _plan_row_removal(
    sentences: Ints, is_done: np.ndarray, device: torch.device
) -> tuple[Ints, Callable[[Tensor], Tensor]]:
    """The remaining sentences, and a function that drops the other rows of a tensor in place.

    The last rows move into the gaps, so that the rest are not copied.
    """
    kept_count = int((~is_done).sum())
    (gaps,) = is_done[:kept_count].nonzero()
    moved_rows = kept_count + (~is_done[kept_count:]).nonzero()[0]
    remaining = sentences[:kept_count].copy()
    remaining[gaps] = sentences[moved_rows]
    targets, origins = copy_to_device([gaps, moved_rows], device)

    def select_rows(rows: Tensor) -> Tensor:
        return rows.index_copy_(0, targets, rows.index_select(0, origins))[:kept_count]

    return remaining, select_rows


def _list_hypotheses(
    finished: Sequence[tuple[Ints, tuple[Tensor, ...]]], device: torch.device
) -> list[list[Hypothesis]]:
    """Each sentence's hypotheses in the batch's order, read from the device at once."""
    sentences, parts = zip(*finished, strict=True)
    (order,) = copy_to_device([np.concatenate(sentences).argsort()], device)
    tokens, token_scores, scores = zip(*parts, strict=True)

    def join_parts(parts: Sequence[Tensor], padding: int) -> Tensor:
        length = parts[-1].shape[2] + 1  # an aborted hypothesis has no end of sentence of its own
        padded = [F.pad(part, (0, length - part.shape[2]), value=padding) for part in parts]
        return torch.cat(padded)[order]

    ids = join_parts(tokens, EOS).cpu().numpy()
    lengths = (ids == EOS).argmax(2).tolist()
    all_token_scores = join_parts(token_scores, 0).cpu().numpy()
    return [
        [
            Hypothesis(
                ids[row, rank, :length].tolist(),
                score,
                all_token_scores[row, rank, : length + 1].tolist(),
            )
            for rank, (score, length) in enumerate(zip(row_scores, lengths[row], strict=True))
            if score > -torch.inf
        ]
        for row, row_scores in enumerate(torch.cat(scores)[order].tolist())
    ]
