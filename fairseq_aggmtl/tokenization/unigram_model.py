"""Unigram models of a tokenizer's streams, which identify languages that share a script."""

import math
from collections.abc import Iterable, Mapping

# The background model. A word that is much rarer than this, as most names are, is no evidence.
_WORD_PROBABILITY = 1e-6
_CJK_CHARACTER_PROBABILITY = 1e-3  # per character, since each language has its own segmentation
_MAX_CJK_WORD_LENGTH = 8  # avoids underflow
# The best language must be this much more probable than the next, in natural logarithm.
_MIN_MARGIN = 4.0


class UnigramModel:
    def __init__(self, counts: Mapping[int, int], *, has_spaces: bool) -> None:
        """``counts`` maps a token id to its count in the stream's training text."""
        self._counts, self._total = counts, max(sum(counts.values()), 1)
        self._has_spaces = has_spaces

    def score_word(self, word: str, ids: Iterable[int]) -> float:
        """The log likelihood ratio against the background model, smoothed to be at least 0."""
        probability = math.prod(self._counts.get(index, 0) / self._total for index in ids)
        if self._has_spaces:
            return math.log1p(probability / _WORD_PROBABILITY)
        length = min(len(word), _MAX_CJK_WORD_LENGTH)
        return math.log1p(probability / _CJK_CHARACTER_PROBABILITY**length)


def select_clear_best(scores: Mapping[str, float]) -> str | None:
    """The most probable of two or more languages, or ``None`` if the next is close."""
    best, second, *_ = sorted(scores, key=scores.__getitem__, reverse=True)
    return best if scores[best] - scores[second] >= _MIN_MARGIN else None
