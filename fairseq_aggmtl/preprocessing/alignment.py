"""Finding the row at which the two sides of a corpus become misaligned.

The lengths of a sentence and its translation are correlated. A low correlation alone proves
nothing, since glossaries and sorted corpora have one too. A window of rows is misaligned if its
lengths correlate at one other offset, or if they are varied sentences that correlated earlier.
"""

from collections.abc import Iterable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

Floats = NDArray[np.float64]

_WINDOW_SIZES = (30, 48, 80, 160, 320)
_MAX_OFFSET = 100
_LOW_CORRELATION = 0.3
_HIGH_CORRELATION = 0.5
_MIN_Z_SCORE = 6.0  # Fisher's; chance exceeds it once in 10**9 trials
_MIN_PEAK_RATIO = 1.25  # over the next best offset; a periodic corpus has several equal peaks
_NO_CORRELATION = 0.1
_MIN_SENTENCE_LENGTH = 10  # the geometric mean, in Japanese characters
_MIN_LOG_LENGTH_DEVIATION = 0.25


def find_misalignment(lengths: NDArray[np.integer]) -> int | None:
    """The approximate index of the first misaligned row. ``lengths`` is [rows, 2], all above 0."""
    first, second = np.log(lengths.T, dtype=np.float64)
    indices = [
        _find_shifted_window(first, second, size) for size in _WINDOW_SIZES if size <= len(first)
    ]
    if len(first) >= _WINDOW_SIZES[-1]:
        indices.append(_find_uncorrelated_window(first, second, _WINDOW_SIZES[-1]))
    return min((index for index in indices if index is not None), default=None)


def describe_misalignment(sides: Iterable[str], line: int) -> str:
    return (
        f"{' and '.join(sides)} are misaligned from about line {line:,}, where their sentence "
        "lengths stop matching; look there for a missing or extra line, or pass "
        "--no-content-filters"
    )


def _find_shifted_window(first: Floats, second: Floats, size: int) -> int | None:
    starts, correlations = _correlate_windows(first, second, size)
    for start in starts[np.abs(correlations) < _LOW_CORRELATION].tolist():
        lowest = max(start - _MAX_OFFSET, 0)
        by_offset = _correlate_offsets(
            first[start : start + size], second[lowest : start + size + _MAX_OFFSET]
        )
        next_best, best = np.sort(np.append(by_offset, 0))[-2:]
        z_score = np.arctanh(min(best, 0.999)) * np.sqrt(size - 3)
        if z_score < _MIN_Z_SCORE or best < _MIN_PEAK_RATIO * next_best:
            continue
        offset = lowest + int(by_offset.argmax()) - start
        # A few outliers can correlate by chance, but not in each part of the window.
        parts = np.array_split(np.arange(start, start + size), 3)
        if min(_correlate(first[rows], second[rows + offset]) for rows in parts) > _LOW_CORRELATION:
            rows = np.arange(max(start - 2 * size, -offset, 0), start + size)
            shifted, unshifted = (
                _standardize(first[rows]) - _standardize(second[rows + each])
                for each in (offset, 0)
            )
            return _find_change_point(rows, shifted**2 - unshifted**2)
    return None


def _find_uncorrelated_window(first: Floats, second: Floats, size: int) -> int | None:
    """This finds offsets above ``_MAX_OFFSET``, and rows in another order."""
    starts, correlations = _correlate_windows(first, second, size)
    was_correlated = np.maximum.accumulate(correlations) > _HIGH_CORRELATION
    for start in starts[was_correlated & (np.abs(correlations) < _NO_CORRELATION)].tolist():
        if _are_varied_sentences(first[start : start + size], second[start : start + size]):
            rows = np.arange(max(start - 2 * size, 0), start + size)
            distances = np.abs(_standardize(first[rows]) - _standardize(second[rows]))
            return _find_change_point(rows, distances.mean() - distances)
    return None


def _are_varied_sentences(japanese: Floats, other: Floats) -> bool:
    # Differences between neighbors exclude the trend of a sorted corpus.
    deviation = np.diff([japanese, other]).std(axis=1).min() / np.sqrt(2)
    return bool(
        japanese.mean() > np.log(_MIN_SENTENCE_LENGTH) and deviation > _MIN_LOG_LENGTH_DEVIATION
    )


def _find_change_point(rows: NDArray[np.integer], evidence: Floats) -> int:
    """``evidence`` is positive on average for aligned rows, and negative for misaligned ones."""
    return int(rows[np.argmax(np.cumsum(evidence) - evidence)])


def _correlate_windows(
    first: Floats, second: Floats, size: int
) -> tuple[NDArray[np.integer], Floats]:
    """The start of each half-overlapping window, and the correlation within it."""
    last_start = len(first) - size
    starts = np.append(np.arange(0, last_start, size // 2), last_start)
    blocks = np.array_split(starts, 1 + len(first) // 100_000)  # bounds the memory use
    windows = sliding_window_view(first, size), sliding_window_view(second, size)
    return starts, np.concatenate(
        [_correlate(windows[0][each], windows[1][each]) for each in blocks]
    )


def _correlate(first: Floats, second: Floats) -> Floats:
    return (_standardize(first) * _standardize(second)).mean(axis=-1)


def _correlate_offsets(window: Floats, values: Floats) -> Floats:
    """The correlation of ``window`` with each slice of ``values`` that has its size."""
    weights = np.full(len(window), 1 / len(window))
    variances = np.correlate(values**2, weights) - np.correlate(values, weights) ** 2
    covariances = np.correlate(values, _standardize(window) * weights)
    return covariances / np.sqrt(np.maximum(variances, 1e-6))


def _standardize(values: Floats) -> Floats:
    centered = values - values.mean(axis=-1, keepdims=True)
    return centered / np.maximum(centered.std(axis=-1, keepdims=True), 1e-3)
