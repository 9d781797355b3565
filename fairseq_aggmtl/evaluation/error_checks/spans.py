"""Finds the codes, addresses, fields, tags and emoji that a translation does not copy exactly."""

import re
import unicodedata
from collections.abc import Sequence

from fairseq_aggmtl.text_processing.opaque_patterns import BULLET
from fairseq_aggmtl.text_processing.spans import Span

_VARIANTS = str.maketrans("‐‑−–", "----", "\ufe0e\ufe0f")
_WORD_CHARACTER = re.compile("[A-Za-z0-9_]")
# XR-204 is not in XR-2041, nor v2.3 in v2.3.1. A plural ending is no change.
_CONTINUATION = re.compile(r"(?!e?s(?![A-Za-z0-9_]))[A-Za-z0-9_]|[.-]\d|\.[a-z]")
# List markers and symbols that each language has its own convention for.
_TYPOGRAPHY = re.compile(r"[-※\u2190-\u21ff\u2460-\u24ff\u25a0-\u25ff★☆ ]+")


def select_copied_spans(spans: Sequence[Span], line: str) -> list[str]:
    """The texts of the opaque ``spans`` of ``line`` that any translation should contain."""
    first_offset = len(line) - len(line.lstrip())
    texts = (
        span.text
        for span in spans
        if not _TYPOGRAPHY.fullmatch(span.text)
        and not (BULLET.fullmatch(span.text) and span.start <= first_offset)
    )
    return list(dict.fromkeys(texts))


def find_changed_spans(texts: Sequence[str], line: str, translation: str) -> list[str]:
    """The ``texts`` of the source ``line`` that ``translation`` lacks, alters or repeats."""
    line, translation = _fold_width(line), _fold_width(translation)
    changed = []
    for text in texts:
        key = _fold_width(text)
        count, source_count = _count_occurrences(key, translation), _count_occurrences(key, line)
        # A translation may name a code more or less often than its source, but not a tag or field.
        is_name = key[:1].isalnum()
        if not count if is_name and source_count else translation.count(key) != line.count(key):
            changed.append(text)
    return changed


def _fold_width(text: str) -> str:
    return text if text.isascii() else unicodedata.normalize("NFKC", text).translate(_VARIANTS)


def _count_occurrences(key: str, text: str) -> int:
    """Those that are not a part of a longer word or code."""
    count, start = 0, text.find(key)
    while start >= 0:
        end = start + len(key)
        is_extended = (start and _WORD_CHARACTER.match(text, start - 1)) or (
            _WORD_CHARACTER.match(key[-1]) and _CONTINUATION.match(text, end)
        )
        count += not is_extended
        start = text.find(key, end)
    return count
