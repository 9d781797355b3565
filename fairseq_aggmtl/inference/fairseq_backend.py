"""Text processing for fairseq's own interfaces, which bring loaded models and generation flags."""

import copy
import functools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import batched
from typing import Any

from fairseq.tasks import FairseqTask

from fairseq_aggmtl.inference.backend import PairBatch, Parallelism, SourceBatch
from fairseq_aggmtl.inference.checkpoints import score_with_models
from fairseq_aggmtl.inference.decoder import Decoder
from fairseq_aggmtl.inference.document import DocumentTranslator
from fairseq_aggmtl.inference.glossary_loader import GlossaryLoader
from fairseq_aggmtl.models.padded import pad_rows
from fairseq_aggmtl.multitask.direction import Direction
from fairseq_aggmtl.search.directions import DirectionSelector
from fairseq_aggmtl.search.settings import DecodingConfig, Hypothesis
from fairseq_aggmtl.storage.run import ModelMetadata
from fairseq_aggmtl.tasks.datasets import build_ragged_array
from fairseq_aggmtl.tasks.decoding import DecodingTask
from fairseq_aggmtl.tasks.search_flags import build_decoding_config, needs_stock_generator

DEFAULT_MAX_TOKENS = 12_000  # fairseq-generate's


class FairseqBackend:
    has_per_sentence_limits = True
    parallelism: Parallelism = None

    def __init__(
        self,
        task: DecodingTask,
        models: Sequence[Any],
        flags: Any,
        max_tokens: int | None,
        batch_size: int | None,
    ) -> None:
        """``flags`` is fairseq's generation config."""
        self._task, self._models, self._flags, self._batch_size = task, models, flags, batch_size
        # The task's tokenizer also has --ja-dict and --bpe-codes.
        self.members: Sequence[ModelMetadata] = [
            replace(member, tokenizer=task.tokenizer) for member in task.members
        ]
        self.positions = task.length_limits.positions
        self.batch_tokens = (max_tokens or DEFAULT_MAX_TOKENS) * flags.beam

    def create_document(
        self, selector: DirectionSelector, glossary_loader: GlossaryLoader | None = None
    ) -> DocumentTranslator:
        return DocumentTranslator(
            lambda source, target: Decoder(self, Direction(source, target)),
            selector,
            replace(build_decoding_config(self._flags), text_processing=True),
            self._task.cfg.style,
            glossary_loader,
        )

    def check_config(self, config: DecodingConfig) -> None:
        pass

    def search_batches(
        self,
        batches: Sequence[SourceBatch],
        tags: Sequence[Sequence[int]],
        direction: Direction,
        config: DecodingConfig,
    ) -> Iterator[list[list[Hypothesis]]]:
        if not batches:
            return
        flags = copy.copy(self._flags)
        flags.no_repeat_ngram_size = config.no_repeat_ngram_size or 0  # set to prevent a loop
        generator = self._task.create_tagged_generator(
            self._models,
            tags,
            direction.target,
            config,
            functools.partial(FairseqTask.build_generator, self._task, self._models, flags),
            stock_only=needs_stock_generator(self._flags),
        )
        for batch in batches:
            results = []
            for rows in batched(zip(*batch, strict=True), self._batch_size or len(batch.sources)):
                sources, max_lengths = zip(*rows, strict=True)
                source = pad_rows(build_ragged_array(sources), left=True)
                results += generator.search(source, max_lengths)
            yield results

    def score_batches(
        self, batches: Sequence[PairBatch], tags: Sequence[Sequence[int]], direction: Direction
    ) -> list[list[float]]:
        return score_with_models(self._models, batches, tags, direction)
