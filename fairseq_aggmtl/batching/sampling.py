"""Samples the examples of an epoch, and the order in which the tasks are interleaved.

Each mix key reads an endless stream of shuffled passes over its examples, at a rate set by its
weight. An epoch is a slice of every stream, so it can be sampled without the epochs before it.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from fairseq_aggmtl.multitask.language_shares import LanguageSchedule
from fairseq_aggmtl.multitask.selection import split_mix_key
from fairseq_aggmtl.multitask.tasks import is_translation_task
from fairseq_aggmtl.storage.streams import Ints


@dataclass(frozen=True)
class Pool:
    """The examples that one corpus gives one task."""

    task: str  # the mix key
    target: str
    lengths: Ints  # of each example's longer side, in tokens
    weight: float = 1.0

    @property
    def quota(self) -> int:
        """How many of its examples are in one pass of the task."""
        return max(1, round(self.weight * len(self.lengths))) if len(self.lengths) else 0


@dataclass(frozen=True)
class Mix:
    weights: Mapping[str, float]  # by mix key
    fade_epochs: int = 0  # if set, the auxiliary weights fall evenly to zero over these epochs
    languages: LanguageSchedule | None = None

    def compute_rate(self, key: str, epoch: int) -> Fraction:
        """The weight of a mix key in one epoch."""
        rate = Fraction(self.weights[key])
        name, language = split_mix_key(key)
        if self.languages and language:
            rate *= Fraction(self.languages.compute_shares(epoch)[language])
        if self.fade_epochs and not is_translation_task(name):
            rate *= Fraction(max(self.fade_epochs + 1 - epoch, 0), self.fade_epochs)
        return rate


@dataclass(frozen=True)
class EpochSample:
    shares: list[float]  # of each mix key, in this epoch
    task_sequence: bytes  # the index of the mix key at each position of the epoch
    examples: list[Ints]  # for each mix key, shuffled; numbered through all the pools in order


def sample_epoch(pools: Sequence[Pool], mix: Mix, seed: int, epoch: int) -> EpochSample:
    """With one language, an epoch lasts until each translation task has had all its examples."""
    rates = {key: mix.compute_rate(key, 1) for key in mix.weights}
    pass_sizes = {key: sum(pool.quota for pool in pools if pool.task == key) for key in rates}
    translation_keys = [key for key in rates if is_translation_task(split_mix_key(key)[0])]
    if mix.languages:
        duration = Fraction(mix.languages.epoch_size) / sum(rates[key] for key in translation_keys)
    else:
        duration = max(pass_sizes[key] / rates[key] for key in translation_keys)
    counts, times, examples = [], [], []
    for key, rate in rates.items():
        # Keys of equal weight are staggered, so that they alternate.
        peers = [other for other in rates if rates[other] == rate]
        phase = Fraction(2 * peers.index(key) + 1, 2 * len(peers))
        offset = duration * sum(mix.compute_rate(key, earlier) for earlier in range(1, epoch))
        count = duration * mix.compute_rate(key, epoch)
        start, stop = math.ceil(offset - phase), math.ceil(offset + count - phase)
        counts.append(count)
        times.append((np.arange(stop - start) + float(start + phase - offset)) / float(count))
        sample_pass = _make_pass_sampler(pools, key, seed)
        examples.append(_slice_cycles(start, stop, pass_sizes[key], sample_pass))
    key_indices = np.repeat(np.arange(len(times), dtype=np.uint8), list(map(len, times)))
    shares = [float(count / sum(counts)) for count in counts]
    return EpochSample(shares, key_indices[_argsort_times(times)].tobytes(), examples)


def _make_pass_sampler(pools: Sequence[Pool], key: str, seed: int) -> Callable[[int], Ints]:
    offsets = np.cumsum([0, *(len(pool.lengths) for pool in pools)])
    pool_indices = [index for index, pool in enumerate(pools) if pool.task == key and pool.quota]

    def sample_pool(pool_index: int, pass_index: int) -> Ints:
        size, quota = len(pools[pool_index].lengths), pools[pool_index].quota

        def shuffle_pool(cycle: int) -> Ints:
            return np.random.default_rng([seed, pool_index, cycle, 1]).permutation(size)

        start = pass_index * quota
        return offsets[pool_index] + _slice_cycles(start, start + quota, size, shuffle_pool)

    def sample_pass(pass_index: int) -> Ints:
        samples = [sample_pool(pool_index, pass_index) for pool_index in pool_indices]
        times = [(np.arange(len(sample)) + 0.5) / len(sample) for sample in samples]
        return np.concatenate(samples)[_argsort_times(times)]

    return sample_pass


def _slice_cycles(start: int, stop: int, period: int, get_cycle: Callable[[int], Ints]) -> Ints:
    """Items ``start`` to ``stop`` of the concatenation of ``get_cycle(0), get_cycle(1), ...``."""
    slices = [
        get_cycle(index)[max(start - index * period, 0) : stop - index * period]
        for index in range(start // period, stop // period + (stop % period > 0))
    ]
    return np.concatenate(slices) if slices else np.zeros(0, dtype=np.int64)


def _argsort_times(times: Sequence[np.ndarray]) -> Ints:
    return np.argsort(np.concatenate(times), kind="stable")  # merges sorted runs in linear time
