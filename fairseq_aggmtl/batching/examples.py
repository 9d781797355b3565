"""Reads, transforms and tags the examples of task datasets, and collates them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from fairseq_aggmtl.alignment.lexicon import Lexicon
from fairseq_aggmtl.languages.registry import is_language
from fairseq_aggmtl.multitask.selection import TaskDataset
from fairseq_aggmtl.storage.streams import Ints, RaggedArray
from fairseq_aggmtl.tokenization.tokenizer import Tokenizer
from fairseq_aggmtl.transforms.base import Examples, Transform, TransformContext
from fairseq_aggmtl.transforms.pipeline import EpochSeed, TransformPipeline
from fairseq_aggmtl.transforms.ragged import (
    concatenate_rows,
    prepend_ids,
    replace_rows,
    select_rows,
    split_rows,
)

_CHUNK_SIZE = 2048  # examples measured at a time; their arrays stay in the CPU cache


@dataclass(frozen=True)  # not a tuple, which fairseq's trainer would traverse and rebuild
class SubBatch:
    """Examples of one task and one target stream, in descending order of source length."""

    task: str
    stream: str  # of the target
    indices: Ints  # each example's line in its corpus
    source: RaggedArray  # with tags
    target: RaggedArray


class ExampleReader:
    """The examples of one task dataset. An example's length is that of its longer side."""

    def __init__(self, dataset: TaskDataset, tags: Sequence[int]) -> None:
        self.dataset, self._tags = dataset, tags
        # Part of the seed of the transforms, so a change of format changes their output.
        self.name = f"{dataset.task.name} ({dataset.task.direction}) from {dataset.corpus.name}"
        self._source = dataset.corpus.get_stream(dataset.task.source)
        self._target = dataset.corpus.get_stream(dataset.task.target)
        # A sentence without stems, or without a line for a user's task, is no example of that task.
        self._is_usable = self._target.sizes > (not is_language(dataset.task.target))
        self._pipeline: TransformPipeline | None = None
        self._max_length = math.inf

    @property
    def has_transforms(self) -> bool:
        return self._pipeline is not None

    def select_indices(self, max_length: float = math.inf) -> Ints:
        """The lines that are examples of the task, and within ``max_length`` as they are stored."""
        lengths = self._compute_lengths(self._source.sizes, self._target.sizes)
        return np.flatnonzero(self._is_usable & (lengths <= max_length))

    def set_transforms(
        self,
        transforms: Sequence[Transform],
        tokenizer: Tokenizer,
        get_lexicon: Callable[[], Lexicon],
        max_length: int,
    ) -> None:
        """An example that ``transforms`` would make longer than ``max_length`` stays unchanged.

        So every epoch has the same examples, and the mix stays exact.
        """
        task = self.dataset.task
        context = TransformContext(
            tokenizer,
            task.source,
            task.target,
            self.select_indices(max_length),
            self._read_stored,
            get_lexicon,
        )
        self._pipeline = TransformPipeline(transforms, context, self.name) if transforms else None
        self._max_length = max_length

    def read_examples(self, indices: Ints, epoch_seed: EpochSeed | None = None) -> Examples:
        """The sources include their tags. Without ``epoch_seed``, nothing is transformed."""
        source, target = self._read_transformed(indices, epoch_seed)
        return Examples(prepend_ids(source, self._tags), target)

    def measure_lengths(self, indices: Ints, epoch_seed: EpochSeed | None = None) -> Ints:
        """The lengths of what ``read_examples`` returns."""
        lengths = self._compute_lengths(self._source.sizes[indices], self._target.sizes[indices])
        if self._pipeline and epoch_seed:
            for start in range(0, len(indices), _CHUNK_SIZE):
                chunk = slice(start, start + _CHUNK_SIZE)
                source, target = self._read_transformed(indices[chunk], epoch_seed)
                lengths[chunk] = self._compute_lengths(source.sizes, target.sizes)
        return lengths

    def _compute_lengths(self, source_sizes: Ints, target_sizes: Ints) -> Ints:
        return np.maximum(source_sizes + len(self._tags), target_sizes)

    def _read_stored(self, indices: Ints) -> Examples:
        return Examples(self._source.read_rows(indices), self._target.read_rows(indices))

    def _read_transformed(self, indices: Ints, epoch_seed: EpochSeed | None) -> Examples:
        stored = self._read_stored(indices)
        if not (self._pipeline and epoch_seed):
            return stored
        source, target = self._pipeline.transform_examples(stored, indices, epoch_seed)
        is_overlong = self._compute_lengths(source.sizes, target.sizes) > self._max_length
        if is_overlong.any():
            source = replace_rows(source, stored.source, is_overlong)
            target = replace_rows(target, stored.target, is_overlong)
        return Examples(source, target)


def collate_sub_batches(
    readers: Sequence[ExampleReader],
    reader_numbers: Ints,
    indices: Ints,
    sizes: Sequence[int],
    epoch_seed: EpochSeed | None = None,
) -> list[SubBatch]:
    """Example ``i`` is line ``indices[i]`` of ``readers[reader_numbers[i]]``.

    Consecutive groups of ``sizes`` examples form the sub-batches, which are returned in order of
    target stream, so that the loss needs one softmax for each stream.
    """
    ends = np.cumsum(sizes)
    tasks = [readers[number].dataset.task for number in reader_numbers[ends - 1].tolist()]
    # Each reader is called once for the whole minibatch, since a call has a fixed cost.
    by_reader = np.argsort(reader_numbers, kind="stable")
    sides = [
        readers[number].read_examples(indices[reader_numbers == number], epoch_seed)
        for number in np.unique(reader_numbers).tolist()
    ]
    source, target = map(concatenate_rows, zip(*sides, strict=True))
    order = np.lexsort((-source.sizes, np.repeat(np.arange(len(sizes)), sizes)[by_reader]))
    sub_batches = map(
        SubBatch,
        [task.name for task in tasks],
        [task.target for task in tasks],
        np.split(indices[by_reader][order], ends[:-1]),
        split_rows(select_rows(source, order), sizes),
        split_rows(select_rows(target, order), sizes),
    )
    return sorted(sub_batches, key=lambda sub_batch: sub_batch.stream)
