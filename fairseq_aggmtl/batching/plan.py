"""The minibatches of an epoch: a pure function of the seed, the epoch, lengths and weights.

A minibatch is the next range of the epoch's task sequence, so remainders carry over. Each task
takes its examples from one length bucket at a time, so that its sub-batch needs little padding.
"""

import bisect
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain, repeat, takewhile

import numpy as np

from fairseq_aggmtl.batching.sampling import Mix, Pool, sample_epoch
from fairseq_aggmtl.storage.streams import Ints

Minibatch = list[
    Ints
]  # single-task sub-batches of example numbers, which run through all the pools

_BUCKET_GROWTH = 1.08  # the ratio between the lengths of consecutive buckets


@dataclass(frozen=True)
class BatchLimits:
    max_tokens: int | None = None  # bounds the sum of the sub-batches' padded sizes
    max_sentences: int | None = None
    per_update: int = 1  # minibatches; the mix holds in their sum too


def plan_epoch(
    pools: Sequence[Pool],
    mix: Mix,
    limits: BatchLimits,
    *,
    seed: int,
    epoch: int,
    measure_lengths: Callable[[Ints], Ints] | None = None,
) -> list[Minibatch]:
    """No example may be longer than ``limits.max_tokens``.

    If transforms change the lengths in ``pools``, ``measure_lengths`` gives them for this epoch.
    It is called with the ascending numbers of the examples that the epoch draws.
    """
    draw = sample_epoch(pools, mix, seed, epoch)
    task_sequence, shares = draw.task_sequence, draw.shares
    lengths = np.concatenate([pool.lengths for pool in pools])
    if measure_lengths:
        drawn = np.flatnonzero(np.bincount(np.concatenate(draw.examples)))
        lengths[drawn] = measure_lengths(drawn)
    buckets = _assign_buckets(pools, lengths)
    max_tokens = limits.max_tokens or math.inf
    max_size = int(min(limits.max_sentences or len(task_sequence), max_tokens))
    mean_size = min(max_size, max_tokens / lengths.mean())
    random = np.random.default_rng([seed, epoch, 0, 2])
    queues = [
        _BucketQueue(examples, buckets[examples], lengths[examples], mean_size * share, random)
        for examples, share in zip(draw.examples, shares, strict=True)
    ]

    def count_by_task(start: int, stop: int) -> list[int]:
        return [task_sequence.count(task, start, stop) for task in range(len(queues))]

    def matches_mix(start: int, stop: int) -> bool:
        pairs = zip(count_by_task(start, stop), shares, strict=True)
        return all(abs(count - (stop - start) * share) < 1 for count, share in pairs)

    minibatches: list[Minibatch] = []
    start = update_start = 0
    while start < len(task_sequence):
        next_lengths = [queue.iterate_lengths() for queue in queues]
        tasks = task_sequence[start : start + max_size]
        token_counts = accumulate(map(next, map(next_lengths.__getitem__, tasks)))
        capacity = len(list(takewhile(float(max_tokens).__ge__, token_counts)))
        # A single sentence always matches the mix, so ``stops`` is never empty.
        stops = (stop for stop in range(start + capacity, start, -1) if matches_mix(start, stop))
        stop = next(stops)
        if (len(minibatches) + 1) % limits.per_update == 0:
            if update_start < start:
                candidates = chain([stop], stops)
                stop = next((end for end in candidates if matches_mix(update_start, end)), stop)
            update_start = stop
        sub_batches = map(_BucketQueue.pop_sub_batches, queues, count_by_task(start, stop))
        minibatches.append(list(chain.from_iterable(sub_batches)))
        start = stop
    return minibatches


def batch_by_length(lengths: Ints, limits: BatchLimits) -> list[Ints]:
    """Batches of indices into ``lengths``, shortest first. An overlong sentence is one batch."""
    order = np.argsort(lengths, kind="stable")
    starts = [0]
    for position, length in enumerate(lengths[order].tolist()):
        row_count = position - starts[-1] + 1
        exceeds_sentences = row_count > (limits.max_sentences or math.inf)
        exceeds_tokens = row_count * length > (limits.max_tokens or math.inf)
        if row_count > 1 and (exceeds_sentences or exceeds_tokens):
            starts.append(position)
    return np.split(order, starts[1:]) if len(order) else []


def _assign_buckets(pools: Sequence[Pool], lengths: Ints) -> Ints:
    """Each example's bucket number. A bucket has one target stream and similar lengths."""
    targets = sorted({pool.target for pool in pools})
    by_pool = np.split(lengths, np.cumsum([len(pool.lengths) for pool in pools])[:-1])
    return np.concatenate(
        [
            (np.log(pool_lengths) / math.log(_BUCKET_GROWTH)).astype(np.uint16) * len(targets)
            + targets.index(pool.target)
            for pool, pool_lengths in zip(pools, by_pool, strict=True)
        ]
    )


class _BucketQueue:
    """One task's examples for the epoch, ordered so that all buckets are consumed at one rate."""

    def __init__(
        self,
        examples: Ints,
        buckets: Ints,
        lengths: Ints,
        mean_pop_size: float,
        random: np.random.Generator,
    ) -> None:
        order = np.argsort(buckets, kind="stable")
        _, starts, sizes = np.unique(buckets[order], return_index=True, return_counts=True)
        self._examples = examples[order]
        self._mean_pop_size, self._random = mean_pop_size, random
        # For each bucket: priority, next index, remaining count, size and maximum length.
        self._queue: list[tuple[float, int, int, int, int]] = []
        for start, size in zip(starts.tolist(), sizes.tolist(), strict=True):
            self._push_bucket(start, size, size, int(lengths[order[start : start + size]].max()))

    def iterate_lengths(self) -> Iterator[int]:
        """The padded length of each remaining example, in the order of ``pop_sub_batches``."""
        return chain.from_iterable(
            repeat(length, remaining) for _, _, remaining, _, length in self._queue
        )

    def pop_sub_batches(self, example_count: int) -> Iterator[Ints]:
        while example_count:
            _, start, remaining, size, length = self._queue.pop(0)
            popped = min(example_count, remaining)
            example_count -= popped
            if popped < remaining:
                self._push_bucket(start + popped, remaining - popped, size, length)
            yield self._examples[start : start + popped]

    def _push_bucket(self, start: int, remaining: int, size: int, length: int) -> None:
        jitter = self._random.random() * min(self._mean_pop_size, remaining)
        priority = (size - remaining + jitter) / size
        bisect.insort(self._queue, (priority, start, remaining, size, length))
