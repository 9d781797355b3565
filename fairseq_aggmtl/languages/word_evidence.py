"""Identifying a sample by its function words, among languages that share a script."""

from collections.abc import Iterable

from fairseq_aggmtl.languages.function_words import ENGLISH_WORDS
from fairseq_aggmtl.languages.scripts import LATIN_WORD

_FUNCTION_WORDS = {"en": ENGLISH_WORDS}
IDENTIFIABLE_LANGUAGES = frozenset(_FUNCTION_WORDS)

_MIN_WORD_SHARE = 0.18
_MIN_DISTINCT_WORDS = 4


def identify_by_function_words(lines: Iterable[str]) -> str | None:
    """The one of ``IDENTIFIABLE_LANGUAGES`` that ``lines`` are evidently in, if any."""
    text = "\n".join(lines).lower()
    words, word_count = LATIN_WORD.findall(text), len(text.split())
    for code, function_words in _FUNCTION_WORDS.items():
        matches = [word for word in words if word in function_words]
        if len(matches) > _MIN_WORD_SHARE * word_count and len(set(matches)) >= _MIN_DISTINCT_WORDS:
            return code
    return None
