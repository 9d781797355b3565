"""Recognizes a translation that loops, from its text alone.

Sizes are in UTF-8 bytes, so that one threshold suits both letters and kanji.
"""

import re
from collections import Counter

import numpy as np

_RUN = re.compile(r"(.{1,80}?)\1{2,}", re.DOTALL)
_NUMBER = re.compile(r"\d[\d,.]{0,19}")
_MIN_RUN_BYTES = 12  # "the the the", but not "ha ha ha"
_MIN_COUNT = 3
_PHRASE_BYTES, _SOURCE_PHRASE_BYTES = 24, 6  # a long phrase can translate a two-kanji word


def has_loop(translation: str, source: str) -> bool:
    return find_loop(translation, source) is not None


def find_loop(translation: str, source: str) -> str | None:
    """What ``translation`` repeats at least three times, and more than ``source`` repeats any text.

    Either any text repeats consecutively, or a phrase of four words or so recurs anywhere.
    """
    # The zeros of a number are no loop, so each number becomes a private-use character.
    symbols: dict[str, str] = {}

    def prepare_text(text: str) -> str:
        return _NUMBER.sub(
            lambda match: symbols.setdefault(match[0], chr(0xE000 + len(symbols) % 0x1900)),
            f"{text.casefold()} ",
        )

    translation = prepare_text(translation)
    if not _has_repeated_bytes(translation.encode()):  # the usual case, and many times faster
        return None
    source = prepare_text(source)
    count, text = _find_consecutive_repeats(translation, _MIN_RUN_BYTES)
    if not count or count <= 1.5 * _find_consecutive_repeats(source, 0)[0]:
        count, text = _find_recurrences(translation, _PHRASE_BYTES)
        if count < _MIN_COUNT or count <= _find_recurrences(source, _SOURCE_PHRASE_BYTES)[0]:
            return None
    numbers = {ord(symbol): number for number, symbol in symbols.items()}
    return f"{text.translate(numbers).strip()} ({count} times)"


def _has_repeated_bytes(data: bytes) -> bool:
    """Whether any 8 bytes occur twice, as they do in three repeats of ``_MIN_RUN_BYTES`` in all."""
    if len(data) < _MIN_RUN_BYTES:
        return False
    windows = np.ndarray(len(data) - 7, np.uint64, data, strides=(1,)).tolist()
    return len(set(windows)) < len(windows)


def _find_consecutive_repeats(text: str, min_bytes: int) -> tuple[int, str]:
    """The text that repeats most often in a row, after its count; 0 if none does so three times."""
    runs = (run for run in _RUN.finditer(text) if len(run[0].encode()) >= min_bytes)
    return max(((len(run[0]) // len(run[1]), run[1]) for run in runs), default=(0, ""))


def _find_recurrences(text: str, size: int) -> tuple[int, str]:
    """The commonest substring of ``size`` bytes, after its count without overlap."""
    data = text.encode()
    counts = Counter(data[start : start + size] for start in range(len(data) - size + 1))
    for substring, _ in counts.most_common(1):
        return data.count(substring), substring.decode(errors="ignore")
    return 0, ""
