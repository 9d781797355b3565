"""Finding which of many terms a text has, at a cost that hardly depends on their number."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from fairseq_aggmtl.languages.language import Inflection
from fairseq_aggmtl.languages.morphology import Morphology, Word


class Occurrence(NamedTuple):
    start: int
    end: int  # without a final auxiliary, such as する
    full_end: int
    term_indices: list[int]  # the terms that differ at most in case and spacing
    inflection: Inflection | None
    is_verb: bool  # only a verb has this form
    is_exact: bool  # it is not inflected
    predicate_end: int  # with an auxiliary, whether or not it is a part of the term

    @property
    def has_auxiliary(self) -> bool:
        return self.predicate_end > self.end


class TermIndex:
    def __init__(self, terms: Sequence[str], morphology: Morphology) -> None:
        self._morphology = morphology
        self._term_indices: dict[str, list[int]] = {}
        for index, term in enumerate(terms):
            self._term_indices.setdefault(morphology.compute_key(term), []).append(index)
        self._term_indices.pop("", None)
        # The last key is greater than any other, so a binary search always ends at a key.
        self._sorted_keys = [*sorted(self._term_indices), "\U0010ffff"]

    def find_occurrences(self, text: str) -> Iterator[Occurrence]:
        """All occurrences of all terms. They can overlap."""
        words = self._morphology.split_words(text, self._term_indices.__contains__)
        keys = self._sorted_keys
        for index, word in enumerate(words):
            if word.can_start:
                for form in word.forms:
                    if keys[bisect_left(keys, form.key)].startswith(form.key):
                        yield from self._match_words(words, index)
                        break

    def _match_words(self, words: list[Word], first_index: int) -> Iterator[Occurrence]:
        keys, separator = self._sorted_keys, self._morphology.separator
        start = words[first_index].start
        prefixes: list[tuple[str, Inflection | None, bool, bool]] = [("", None, False, True)]
        for index in range(first_index, len(words)):
            word, extended = words[index], []
            for prefix, inflection, is_verb, is_exact in prefixes:
                for form in word.forms:
                    key = prefix + form.key
                    state = (
                        inflection or form.inflection,
                        # A Japanese noun can contain a verb's stem, but not end in one.
                        form.is_verb or (is_verb and inflection is not None),
                        is_exact and form is word.forms[0],
                    )
                    if word.can_end and (term_indices := self._term_indices.get(key)):
                        end = words[index - word.is_auxiliary].end
                        last = next((w for w in words[index : index + 2] if w.is_auxiliary), word)
                        yield Occurrence(start, end, word.end, term_indices, *state, last.end)
                    key += separator
                    if keys[bisect_left(keys, key)].startswith(key):
                        extended.append((key, *state))
            if not (prefixes := extended):
                return
