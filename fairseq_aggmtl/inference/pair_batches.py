"""Scores pairs of ids of any length, in batches that suit a back end."""

from collections.abc import Sequence

import numpy as np

from fairseq_aggmtl.batching.plan import BatchLimits, batch_by_length
from fairseq_aggmtl.inference.backend import InferenceBackend, PairBatch
from fairseq_aggmtl.multitask.direction import Direction
from fairseq_aggmtl.search.settings import get_max_output_tokens, get_max_source_tokens

_TOKEN_COST = 8  # of a scored token, in tokens of a search: all positions are computed at once


def score_in_batches(
    backend: InferenceBackend,
    sources: Sequence[Sequence[int]],
    targets: Sequence[Sequence[int]],
    tags: Sequence[Sequence[int]],
    direction: Direction,
) -> list[float]:
    """Each target's mean token log probability.

    A pair that exceeds the model's positions is cut into as many segments on each side.
    """
    max_source_tokens = get_max_source_tokens(backend.positions[0])
    max_target_tokens = get_max_output_tokens(backend.positions[1])
    segments, pair_indices = PairBatch([], []), []
    for index, (source, target) in enumerate(zip(sources, targets, strict=True)):
        count = max(1, -(-len(source) // max_source_tokens), -(-len(target) // max_target_tokens))
        segments.sources.extend(_split_evenly(source, count))
        segments.targets.extend(_split_evenly(target, count))
        pair_indices += [index] * count
    if not pair_indices:
        return []
    lengths = np.array([list(map(len, side)) for side in segments]) + 1
    limits = BatchLimits(backend.batch_tokens // _TOKEN_COST)
    index_batches = batch_by_length(lengths.max(0), limits)
    batches = [
        PairBatch(*([side[index] for index in indices.tolist()] for side in segments))
        for indices in index_batches
    ]
    totals = np.empty(len(pair_indices))
    totals[np.concatenate(index_batches)] = np.concatenate(
        backend.score_batches(batches, tags, direction)
    )
    return (np.bincount(pair_indices, totals) / np.bincount(pair_indices, lengths[1])).tolist()


def _split_evenly(ids: Sequence[int], count: int) -> list[Sequence[int]]:
    if count == 1:
        return [ids]
    return [ids[len(ids) * i // count : len(ids) * (i + 1) // count] for i in range(count)]
