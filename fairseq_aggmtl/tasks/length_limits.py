"""Refuses or skips the sentences that are too long to validate or decode."""

import functools
import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from fairseq import utils

from fairseq_aggmtl.search.settings import MAX_POSITIONS, get_max_source_tokens
from fairseq_aggmtl.storage.data import Corpus
from fairseq_aggmtl.storage.streams import Ints
from fairseq_aggmtl.utils.errors import UserError

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class LengthLimits:
    skip_invalid: bool  # --skip-invalid-size-inputs-valid-test
    positions: tuple[int, int] = (MAX_POSITIONS, MAX_POSITIONS)  # of source and target

    @property
    def max_source_tokens(self) -> int:
        return get_max_source_tokens(self.positions[0])

    def restrict_to_model(self, model: Any) -> "LengthLimits":
        positions = utils.resolve_max_positions(self.positions, model.max_positions())
        return replace(self, positions=positions)

    def select_indices(
        self, name: str, sizes: Ints, *, is_target: bool = False, first_line: int = 1
    ) -> Ints:
        """The indices of the sentences within the limit. ``sizes`` counts the end of sentence."""
        limit = self.positions[1] - 1 if is_target else self.max_source_tokens
        is_valid = sizes - 1 <= limit
        if not is_valid.all():
            index = int(is_valid.argmin())
            message = (
                f"line {first_line + index:,} of {name} has {sizes[index] - 1:,} tokens, "
                f"over the model's limit of {limit:,}"
            )
            if not self.skip_invalid:
                raise UserError(
                    f"{message}; split it, or pass --skip-invalid-size-inputs-valid-test"
                )
            logger.warning(f"{message}; lines skipped: {np.count_nonzero(~is_valid):,}")
        return np.flatnonzero(is_valid)

    def select_corpus_indices(
        self, corpus: Corpus, sources: Sequence[str], targets: Sequence[str]
    ) -> Ints:
        """The indices of the lines that are within the limit in all of the given streams."""
        selections = [
            self.select_indices(
                f"the corpus {corpus.name} ({stream})",
                corpus.get_stream(stream).sizes,
                is_target=is_target,
            )
            for is_target, streams in ((False, sources), (True, targets))
            for stream in dict.fromkeys(streams)
        ]
        indices = functools.reduce(np.intersect1d, selections)
        if not len(indices):
            raise UserError(f"every line of the corpus {corpus.name} is over the model's limit")
        return indices
