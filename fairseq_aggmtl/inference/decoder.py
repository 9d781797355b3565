"""Translates in one direction: the text processing, tags, batching and limits of any back end."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from fairseq_aggmtl.batching.plan import BatchLimits, batch_by_length
from fairseq_aggmtl.inference.backend import InferenceBackend, SourceBatch
from fairseq_aggmtl.inference.pair_batches import score_in_batches
from fairseq_aggmtl.inference.parts import THREAD_PART_LINES, translate_in_threads
from fairseq_aggmtl.inference.segments import (
    MAX_SEGMENT_TOKENS,
    MIN_SEGMENT_TOKENS,
    search_in_segments,
)
from fairseq_aggmtl.multitask.direction import Direction
from fairseq_aggmtl.multitask.user_tasks import is_user_stream
from fairseq_aggmtl.search.directions import encode_member_tags
from fairseq_aggmtl.search.repetition import search_without_loops
from fairseq_aggmtl.search.reranking import search_and_rerank
from fairseq_aggmtl.search.settings import (
    DecodingConfig,
    Hypothesis,
    get_max_batch_size,
    get_max_source_tokens,
    list_max_lengths,
)
from fairseq_aggmtl.text_processing.glossary import Glossary
from fairseq_aggmtl.text_processing.processor import TextProcessor, Translation
from fairseq_aggmtl.utils.errors import UserError

_MIN_BEAM_COST = 3  # with a narrower beam, the encoder dominates a batch's memory
_USER_TASK_MAX_LEN_A = 10.0

_get_text_processor = functools.lru_cache(maxsize=16)(TextProcessor)


class Decoder:
    def __init__(
        self,
        backend: InferenceBackend,
        direction: Direction,
        *,
        resolve_config: Callable[[DecodingConfig], DecodingConfig] = lambda config: config,
        get_reverse_decoder: Callable[[], "Decoder"] | None = None,
    ) -> None:
        """``resolve_config`` applies the model's stored settings.

        By default, the reverse direction has the same ``backend``.
        """
        self._backend, self._apply_stored_settings = backend, resolve_config
        self._get_reverse_decoder = get_reverse_decoder or (
            lambda: Decoder(backend, Direction(direction.target, direction.source))
        )
        self.direction = direction
        self.metadata = backend.members[0]
        self.tokenizer = self.metadata.tokenizer
        self.max_source_tokens = get_max_source_tokens(backend.positions[0])
        self.parallelism = backend.parallelism

    def translate(
        self,
        lines: Sequence[str],
        config: DecodingConfig,
        style: str | None = None,
        glossary: Glossary | None = None,
    ) -> list[list[Translation]]:
        """The translations of each raw line, best first. With none, it validates the settings."""
        config = self._resolve_config(config)
        self.search([], config, style)
        if self.parallelism == "threads" and len(lines) > THREAD_PART_LINES:
            return translate_in_threads(lambda x: self.translate(x, config, style, glossary), lines)
        max_tokens = min(MAX_SEGMENT_TOKENS, self.max_source_tokens)
        if config.text_processing:  # a model omits much of what is longer than its training text
            usual_limit = max(self.metadata.record.longest_source, MIN_SEGMENT_TOKENS)
            max_tokens = min(max_tokens, usual_limit)

        def search_sources(sources: list[list[int]], whole_beam: bool) -> list[list[Hypothesis]]:
            return search_in_segments(
                sources, max_tokens, lambda x: self.search(x, config, style, whole_beam=whole_beam)
            )

        if config.text_processing:
            has_placeholders = all(each.record.has_placeholders for each in self._backend.members)
            processor = _get_text_processor(self.tokenizer, *self.direction, has_placeholders)
            return processor.translate_lines(lines, search_sources, glossary, config.nbest)
        source, target = self.direction
        sources = [self.tokenizer.encode(line, source) for line in lines]
        decode = self.tokenizer.decode
        return [
            [Translation.from_hypothesis(decode(each.ids, target), each, ids) for each in output]
            for ids, output in zip(sources, search_sources(sources, False), strict=True)
        ]

    def search(
        self,
        sources: Sequence[Sequence[int]],
        config: DecodingConfig,
        style: str | None = None,
        *,
        whole_beam: bool = False,
    ) -> list[list[Hypothesis]]:
        """The hypotheses of each source, best first.

        A source has no tags and no end of sentence. With no sources, this only validates
        ``config`` and ``style``. ``whole_beam`` is that of ``search_without_loops``.
        """
        config = self._resolve_config(config)
        search = functools.partial(
            search_and_rerank,
            functools.partial(self._search_once, style=style),
            lambda outputs, inputs: self._get_reverse_decoder().score(outputs, inputs),
        )
        if not config.text_processing:
            return search(sources, config)
        symbols = self.tokenizer.symbols
        return search_without_loops(search, sources, config, symbols, whole_beam=whole_beam)

    def score(
        self,
        sources: Sequence[Sequence[int]],
        targets: Sequence[Sequence[int]],
        style: str | None = None,
    ) -> list[float]:
        """The mean token log probability of each target, with its end of sentence."""
        tags = encode_member_tags(self._backend.members, self.direction, style)
        return score_in_batches(self._backend, sources, targets, tags, self.direction)

    def _resolve_config(self, config: DecodingConfig) -> DecodingConfig:
        config = self._apply_stored_settings(config)
        if not is_user_stream(self.direction.target):
            return config
        # Its output belongs to a whole line, may repeat itself as tags do, and may be long.
        is_default = config.max_len_a == DecodingConfig.max_len_a
        max_len_a = _USER_TASK_MAX_LEN_A if is_default else config.max_len_a
        return replace(config, text_processing=False, max_len_a=max_len_a)

    def _search_once(
        self, sources: Sequence[Sequence[int]], config: DecodingConfig, style: str | None
    ) -> list[list[Hypothesis]]:
        self._backend.check_config(config)
        tags = encode_member_tags(self._backend.members, self.direction, style)
        lengths = list(map(len, sources))
        if max(lengths, default=0) > self.max_source_tokens:
            raise UserError(
                f"a source has {max(lengths):,} tokens, over the model's limit of "
                f"{self.max_source_tokens:,}; split it"
            )
        max_lengths = list_max_lengths(lengths, config, self._backend.positions[1])
        index_batches = self._plan_batches(lengths, max_lengths, config)
        batches = [
            SourceBatch([sources[i] for i in indices], [max_lengths[i] for i in indices])
            for indices in index_batches
        ]
        outputs = self._backend.search_batches(batches, tags, self.direction, config)
        results: list[list[Hypothesis]] = [[] for _ in sources]
        for indices, output in zip(index_batches, outputs, strict=True):
            for index, hypotheses in zip(indices, output, strict=True):
                results[index] += hypotheses
        return [sorted(hypotheses, key=lambda each: -each.score) for hypotheses in results]

    def _plan_batches(
        self, lengths: list[int], max_lengths: list[int], config: DecodingConfig
    ) -> list[list[int]]:
        """The source indices of each batch. Sampling repeats a source for each of its samples."""
        indices = np.arange(len(lengths)).repeat(config.nbest if config.samples else 1)
        sizes = np.array(lengths, np.int64) + 1
        groups = [indices]
        if not self._backend.has_per_sentence_limits:
            keys = np.array(max_lengths)[indices]
            groups = [indices[keys == key] for key in np.unique(keys)]
        limits = BatchLimits(
            self._backend.batch_tokens // max(config.beam, _MIN_BEAM_COST),
            get_max_batch_size(config.beam),
        )
        return [
            group[batch[::-1]].tolist()  # an LSTM needs the longest source first
            for group in groups
            for batch in batch_by_length(sizes[group], limits)
        ]
