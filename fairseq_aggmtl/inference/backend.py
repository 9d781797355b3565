"""The interface of a search engine. ``Decoder`` supplies the tags, batches and length limits."""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple, Protocol

from fairseq_aggmtl.multitask.direction import Direction
from fairseq_aggmtl.search.settings import DecodingConfig, Hypothesis
from fairseq_aggmtl.storage.run import ModelMetadata

type Parallelism = Literal["threads", "processes"] | None


class SourceBatch(NamedTuple):
    sources: list[Sequence[int]]  # longest first, without tags or the end of sentence
    max_lengths: list[int]  # of each source's output, before its end of sentence


class PairBatch(NamedTuple):
    sources: list[Sequence[int]]  # both are without tags or the end of sentence
    targets: list[Sequence[int]]


class InferenceBackend(Protocol):
    members: Sequence[ModelMetadata]  # one for each model of an ensemble
    positions: tuple[int, int]  # of the encoder and the decoder
    batch_tokens: int  # the source tokens times the beam that make an efficient batch
    has_per_sentence_limits: bool  # or else a batch's ``max_lengths`` must all be equal
    parallelism: Parallelism  # what can translate several parts of an input at once

    def check_config(self, config: DecodingConfig) -> None:
        """Raises ``UserError`` for a setting that this back end does not implement."""

    def search_batches(
        self,
        batches: Sequence[SourceBatch],
        tags: Sequence[Sequence[int]],
        direction: Direction,
        config: DecodingConfig,
    ) -> Iterable[list[list[Hypothesis]]]:
        """For each batch, each source's hypotheses. ``tags`` has the ids for each member."""

    def score_batches(
        self, batches: Sequence[PairBatch], tags: Sequence[Sequence[int]], direction: Direction
    ) -> list[list[float]]:
        """For each batch, each target's total log probability, with its end of sentence."""
