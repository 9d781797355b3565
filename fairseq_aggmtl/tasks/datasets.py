"""Datasets that plan their own batches and collate them directly from token streams."""

import functools
import logging
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from fairseq.data import FairseqDataset
from torch import Tensor

from fairseq_aggmtl.alignment.lexicon import Lexicon, learn_lexicon
from fairseq_aggmtl.batching.examples import ExampleReader, collate_sub_batches
from fairseq_aggmtl.batching.plan import BatchLimits, Minibatch, batch_by_length, plan_epoch
from fairseq_aggmtl.batching.sampling import Mix, Pool
from fairseq_aggmtl.compat.training_log import DETAIL
from fairseq_aggmtl.models.padded import build_padded_batch, pad_rows
from fairseq_aggmtl.multitask.selection import TaskDataset
from fairseq_aggmtl.multitask.tasks import TaskSpec
from fairseq_aggmtl.storage.streams import Ints, RaggedArray, TokenStream
from fairseq_aggmtl.tokenization.tokenizer import EOS, Tokenizer
from fairseq_aggmtl.training.lexical_tables import list_stream_pairs
from fairseq_aggmtl.transforms.base import Transform
from fairseq_aggmtl.transforms.pipeline import EpochSeed
from fairseq_aggmtl.utils.errors import UserError

logger = logging.getLogger(__name__)

Sample = dict[str, Any]


def build_ragged_array(sentences: Sequence[Sequence[int]]) -> RaggedArray:
    """The rows of ``sentences``, each with EOS appended."""
    ids = np.array([index for sentence in sentences for index in (*sentence, EOS)])
    return RaggedArray(ids, np.array([len(sentence) + 1 for sentence in sentences]))


class PlannedDataset(FairseqDataset):
    def plan_batches(
        self, limits: BatchLimits, max_length: int, *, seed: int, epoch: int
    ) -> Sequence[Any]:
        """The arguments of ``collater`` for one epoch, in order."""
        raise NotImplementedError


class PlannedMinibatch(NamedTuple):
    sub_batches: Minibatch
    epoch_seed: EpochSeed  # of the transforms


class TrainingSet(PlannedDataset):
    def __init__(
        self,
        task_datasets: Sequence[tuple[TaskDataset, Sequence[int]]],
        mix: Mix,
        tokenizer: Tokenizer,
        list_transforms: Callable[[TaskSpec], Sequence[Transform]],
    ) -> None:
        """``task_datasets`` pairs each dataset with its tags."""
        self._readers = [ExampleReader(dataset, tags) for dataset, tags in task_datasets]
        self.mix, self._tokenizer, self._list_transforms = mix, tokenizer, list_transforms
        self.get_lexicon = functools.cache(self._learn_lexicon)
        self.pools: list[Pool] = []
        # The first epoch is planned twice: to report errors early, and then by the trainer.
        self._get_plan = functools.lru_cache(maxsize=1)(self._plan_epoch)

    def plan_batches(
        self, limits: BatchLimits, max_length: int, *, seed: int, epoch: int
    ) -> list[PlannedMinibatch]:
        if not self.pools:
            self._fill_pools(min(max_length, limits.max_tokens or max_length))
        return self._get_plan(limits, EpochSeed(seed, epoch))

    def collater(self, minibatch: PlannedMinibatch) -> Sample:
        examples = np.concatenate(minibatch.sub_batches)
        sub_batches = collate_sub_batches(
            self._readers,
            np.searchsorted(self._pool_ends, examples, side="right"),
            self._line_indices[examples],
            list(map(len, minibatch.sub_batches)),
            minibatch.epoch_seed,
        )
        return {"sub_batches": sub_batches}

    def _learn_lexicon(self) -> Lexicon:
        datasets = (reader.dataset for reader in self._readers)
        pairs = list_stream_pairs(each for each in datasets if each.corpus.record.role == "train")
        return learn_lexicon(pairs, len(self._tokenizer.symbols))

    def _plan_epoch(self, limits: BatchLimits, epoch_seed: EpochSeed) -> list[PlannedMinibatch]:
        def measure_lengths(examples: Ints) -> Ints:
            boundaries = np.searchsorted(examples, self._pool_ends[:-1])
            by_pool = zip(
                self._readers, np.split(self._line_indices[examples], boundaries), strict=True
            )
            return np.concatenate(
                [reader.measure_lengths(indices, epoch_seed) for reader, indices in by_pool]
            )

        has_transforms = any(reader.has_transforms for reader in self._readers)
        minibatches = plan_epoch(
            self.pools,
            self.mix,
            limits,
            seed=epoch_seed.seed,
            epoch=epoch_seed.epoch,
            measure_lengths=measure_lengths if has_transforms else None,
        )
        return [PlannedMinibatch(sub_batches, epoch_seed) for sub_batches in minibatches]

    def _fill_pools(self, max_length: int) -> None:
        line_indices = []
        for reader in self._readers:
            dataset, task = reader.dataset, reader.dataset.task
            transforms = self._list_transforms(task.spec)
            reader.set_transforms(transforms, self._tokenizer, self.get_lexicon, max_length)
            indices = reader.select_indices(max_length)
            line_indices.append(indices)
            self.pools.append(
                Pool(dataset.mix_key, task.target, reader.measure_lengths(indices), dataset.weight)
            )
            message = f"{reader.name}: {len(indices):,} examples, weight {dataset.weight:g}"
            if overlong_count := len(reader.select_indices()) - len(indices):
                message += f"; {overlong_count:,} of over {max_length} tokens are left out"
            if transforms:
                message += f"; transforms: {', '.join(each.name for each in transforms)}"
            logger.info(message, extra=None if overlong_count else DETAIL)
        for mix_key in self.mix.weights:
            if not any(pool.quota for pool in self.pools if pool.task == mix_key):
                raise UserError(
                    f"{mix_key} has no example of 1 to {max_length} tokens; raise --max-tokens"
                )
        self._line_indices = np.concatenate(line_indices)
        self._pool_ends = np.cumsum(list(map(len, line_indices)))


class DevDataset(NamedTuple):
    """One directed task on one dev corpus."""

    task_dataset: TaskDataset
    tags: Sequence[int]
    indices: Ints  # of the corpus's lines to validate on
    references: Sequence[str] | None = None  # of all the corpus's lines, if the task gets BLEU


class DevSet(PlannedDataset):
    """Minibatches of one ``DevDataset`` each.

    If it has references, a sample also has the keys ``task``, ``untagged``, ``style`` and
    ``references``, for decoding.
    """

    def __init__(self, dev_datasets: Sequence[DevDataset]) -> None:
        self._datasets = [(dev, ExampleReader(dev.task_dataset, dev.tags)) for dev in dev_datasets]

    def plan_batches(
        self, limits: BatchLimits, max_length: int, *, seed: int, epoch: int
    ) -> list[tuple[int, Ints]]:
        batches = []
        for number, (dev, reader) in enumerate(self._datasets):
            indices = np.intersect1d(reader.select_indices(), dev.indices)
            batches += [
                (number, indices[batch])
                for batch in batch_by_length(reader.measure_lengths(indices), limits)
            ]
        return batches

    def collater(self, batch: tuple[int, Ints]) -> Sample:
        number, indices = batch
        dev, reader = self._datasets[number]
        sub_batches = collate_sub_batches([reader], np.zeros_like(indices), indices, [len(indices)])
        if dev.references is None:
            return {"sub_batches": sub_batches}
        task, corpus = dev.task_dataset.task, dev.task_dataset.corpus
        indices = sub_batches[0].indices
        return {
            "sub_batches": sub_batches,
            "task": task,
            "untagged": pad_rows(corpus.get_stream(task.source).read_rows(indices), left=True),
            "style": corpus.record.style,
            "references": [dev.references[index] for index in indices],
        }


class DecodingSet(PlannedDataset):
    """Untagged sentences to decode; the generator adds each model's own tags."""

    def __init__(
        self,
        source: TokenStream,
        target: TokenStream | None,
        indices: Ints,
        lengths: Ints,
        references: Sequence[str] | None,
    ) -> None:
        """``lengths`` and ``references`` cover the whole corpus."""
        self._source, self._target, self._indices = source, target, indices
        self._lengths, self._references = lengths, references

    def plan_batches(
        self, limits: BatchLimits, max_length: int, *, seed: int, epoch: int
    ) -> list[Ints]:
        return [
            self._indices[batch] for batch in batch_by_length(self._lengths[self._indices], limits)
        ]

    def collater(self, indices: Ints) -> Sample:
        sample = build_padded_batch(
            indices,
            self._source.read_rows(indices),
            self._target.read_rows(indices) if self._target else None,
        )
        if self._references:
            sample["references"] = [self._references[index] for index in sample["id"].tolist()]
        return sample


class InteractiveSet(PlannedDataset):
    """The sentences of ``fairseq-interactive``."""

    def __init__(
        self, sentences: Sequence[Tensor], constraints: Tensor | None, indices: Ints
    ) -> None:
        self._sentences = [sentence[:-1].tolist() for sentence in sentences]
        self._constraints, self._indices = constraints, indices

    def plan_batches(
        self, limits: BatchLimits, max_length: int, *, seed: int, epoch: int
    ) -> list[Ints]:
        lengths = build_ragged_array(self._sentences).sizes[self._indices]
        return [self._indices[batch] for batch in batch_by_length(lengths, limits)]

    def collater(self, indices: Ints) -> Sample:
        sample = build_padded_batch(
            indices, build_ragged_array([self._sentences[index] for index in indices]), None
        )
        if self._constraints is not None:
            sample["constraints"] = self._constraints[sample["id"]]
        return sample
