"""Finds a translation that is too short for its source."""

import math
import re
from collections.abc import Iterable
from statistics import median

from fairseq_aggmtl.languages.language import Language
from fairseq_aggmtl.languages.scripts import HAN, KANA

# How many Latin letters one character corresponds to.
_WEIGHTS = {
    re.compile(f"[{HAN}]+"): 3.3,
    re.compile(f"[{KANA}ー]+"): 1.35,
    re.compile("[\uac00-\ud7af]+"): 2.2,  # Hangul syllables
}
_NOT_COUNTED = re.compile(
    r"[\s!-/:-@\[-`{-~\u2010-\u2027\u3001-\u3004\u3008-\u3020・！（），：；？]+"
)
_LENGTH_OFFSET = 5  # added to both lengths: the ratio of short sentences varies widely
_PRIOR_LINE_COUNT = 3  # so that a few references do not determine the ratio alone
_MIN_RATIO = 0.58
_MIN_RATIO_IF_INCOMPLETE = 0.75
_MIN_PUNCTUATED_SHARE = 0.8  # of the references whose source ends a sentence
_SENTENCE_END = re.compile(r"[.?!。？！．｡।॥…;:\"'”“’»«」』)）]\W{0,5}$")
_TERMINATORS = tuple(".?!。？！।॥")


def measure_length(text: str) -> float:
    """In Latin letters, so that a text and its translation have a similar length."""
    text = _NOT_COUNTED.sub("", text)
    if text.isascii():
        return len(text)
    return len(text) + sum(
        (weight - 1) * len("".join(pattern.findall(text))) for pattern, weight in _WEIGHTS.items()
    )


class OmissionDetector:
    def __init__(
        self, pairs: Iterable[tuple[str, str]], source: Language, target: Language
    ) -> None:
        """``pairs`` of a source and a reference tell what is usual. There may be none."""
        self._source, self._target = source, target
        logarithms, ends = [], []
        for text, reference in pairs:
            if (length := measure_length(text)) and (reference_length := measure_length(reference)):
                logarithms.append(math.log(reference_length / length))
                ends += [_ends_sentence(reference)] if text.endswith(_TERMINATORS) else []
        weight = len(logarithms) / (len(logarithms) + _PRIOR_LINE_COUNT)
        self._length_ratio = math.exp(weight * median(logarithms or [0]))
        self._expects_final_punctuation = sum(ends) >= _MIN_PUNCTUATED_SHARE * len(ends)

    def find_omission(self, text: str, translation: str) -> str | None:
        """A description, if ``translation`` probably omits a part of the source ``text``."""
        length, expected = measure_length(translation), self._length_ratio * measure_length(text)
        if not length:
            return "no text" if expected else None
        ratio = (length + _LENGTH_OFFSET) / (expected + _LENGTH_OFFSET)
        if ratio >= _MIN_RATIO_IF_INCOMPLETE:
            return None
        description = f"{length / expected:.0%} of the expected length"
        source_count = len(self._source.split_sentences(text))
        if (count := len(self._target.split_sentences(translation))) < source_count:
            return f"{description}, in {count} of {source_count} sentences"
        is_cut = text.rstrip().endswith(_TERMINATORS) and not _ends_sentence(translation)
        if is_cut and self._expects_final_punctuation:
            return f"{description}, with no final punctuation"
        return description if ratio < _MIN_RATIO else None


def _ends_sentence(text: str) -> bool:
    return bool(_SENTENCE_END.search(text.rstrip()[-6:]))
