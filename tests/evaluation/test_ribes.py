import math
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fairseq_aggmtl.evaluation.ribes import align_words, compute_ribes

SENTENCES = st.lists(st.sampled_from("abc"), max_size=14)


@pytest.mark.parametrize(
    "hypothesis, reference, expected",
    [
        ("A b c", "a B c", 1),
        ("c b a", "a b c", 0),
        ("a", "a", 1),
        ("a", "a b", 0),
        ("", "a", 0),
        ("a b x y", "a b c d", 0.5**0.25),
        ("a b", "a b c d", math.exp(-1) ** 0.1),
        ("c d a b", "a b c d", 2 / 6),
        ("the dog bit the man", "the man bit the dog", 2 / 10),  # reference indices 3 4 2 3 1
    ],
)
def test_scores_match_manual_computation(hypothesis, reference, expected):
    assert compute_ribes([hypothesis], [[reference]]) == pytest.approx(expected)


def align_by_definition(hypothesis, reference):
    """Tries every n-gram around each word, shortest first, and the left context first."""

    def find_starts(ngram, words):
        return [start for start in range(len(words)) if words[start : start + len(ngram)] == ngram]

    for index in range(len(hypothesis)):
        spans = [
            (start, start + length)
            for length in range(1, len(hypothesis) + 1)
            for start in (index - length + 1, index)
            if 0 <= start <= len(hypothesis) - length
        ]
        for start, end in spans:
            ngram = hypothesis[start:end]
            reference_starts = find_starts(ngram, reference)
            if len(reference_starts) == len(find_starts(ngram, hypothesis)) == 1:
                yield reference_starts[0] + index - start
                break


@settings(max_examples=200)
@given(SENTENCES, SENTENCES)
def test_alignment_equals_an_exhaustive_search(hypothesis, reference):
    assert align_words(hypothesis, reference) == list(align_by_definition(hypothesis, reference))


def test_a_blank_reference_is_absent():
    assert compute_ribes(["a b", "", "c d"], [["a b", "", "c d"]]) == 1
    assert compute_ribes(["a b", "x", "d c"], [["a b", " ", ""], ["", "", "c d"]]) == 0.5


def test_a_long_repetitive_line_is_scored_quickly():
    line, start = "a " * 5000, time.process_time()
    # Only the first and the last word are in a unique n-gram, which is the whole line.
    assert compute_ribes([line], [[line]]) == pytest.approx((2 / 5000) ** 0.25)
    assert time.process_time() - start < 3
