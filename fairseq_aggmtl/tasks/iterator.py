"""Iterates over planned batches in the planned order.

fairseq's iterator reshuffles with seed + epoch, reuses the first epoch's batches, and starts its
loader with a draw from the generator that dropout uses. Collating takes about a millisecond here,
so there are no loader processes, and ``--num-workers`` changes nothing.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from fairseq.data.iterators import CountingIterator, EpochBatchIterating


class PlannedBatches(EpochBatchIterating):
    def __init__(
        self,
        plan: Callable[[int], Sequence[Any]],
        collate: Callable[[Any], Any],
        *,
        epoch: int,
        rank: int,
        ranks: int,
    ) -> None:
        self._plan, self._collate = plan, collate
        self._rank, self._rank_count = rank, ranks
        self.epoch = epoch
        self._batches = plan(epoch)
        self._start_iteration = 0
        self._epoch_iterator: CountingIterator | None = None

    def __len__(self) -> int:
        return -(-len(self._batches) // self._rank_count)

    @property
    def first_batch(self) -> Any:
        return self._collate(self._batches[0])

    @property
    def next_epoch_idx(self) -> int:
        return self.epoch + self.end_of_epoch()

    @property
    def iterations_in_epoch(self) -> int:
        return self._start_iteration if self._epoch_iterator is None else self._epoch_iterator.n

    def end_of_epoch(self) -> bool:
        return self.iterations_in_epoch >= len(self)

    def count_updates(self, update_freq: Sequence[int], last_epoch: int) -> Iterator[int]:
        """The number of updates that remain in each epoch up to ``last_epoch``."""
        for epoch in range(self.epoch, last_epoch + 1):
            if epoch == self.epoch:
                remaining = len(self) - self.iterations_in_epoch
            else:
                remaining = math.ceil(len(self._plan(epoch)) / self._rank_count)
            yield math.ceil(remaining / update_freq[min(epoch, len(update_freq)) - 1])

    def next_epoch_itr(self, *_: Any, **__: Any) -> CountingIterator:
        if self.end_of_epoch():
            self.epoch += 1
            self._batches, self._start_iteration = self._plan(self.epoch), 0
        batch_indices = range(
            self._start_iteration * self._rank_count + self._rank,
            len(self) * self._rank_count,
            self._rank_count,
        )
        # A rank with no batch left gets an empty one, which the trainer runs without gradients.
        samples: Iterator[Any] = (
            self._collate(self._batches[index]) if index < len(self._batches) else {}
            for index in batch_indices
        )
        self._epoch_iterator = CountingIterator(
            samples, start=self._start_iteration, total=len(self)
        )
        return self._epoch_iterator

    def state_dict(self) -> dict[str, int]:
        iterations = 0 if self.end_of_epoch() else self.iterations_in_epoch
        return {"version": 2, "epoch": self.next_epoch_idx, "iterations_in_epoch": iterations}

    def load_state_dict(self, state_dict: dict[str, int]) -> None:
        self._start_iteration = state_dict["iterations_in_epoch"]  # the constructor got the epoch
