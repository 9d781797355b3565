"""Finds the numbers and the words that a source sentence and its target have in common."""

import re
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fairseq_aggmtl.alignment.lexicon import Lexicon
from fairseq_aggmtl.languages.tokens import CONTINUES, JOIN
from fairseq_aggmtl.storage.streams import Ints, RaggedArray
from fairseq_aggmtl.tokenization.tokenizer import Tokenizer

type Mask = NDArray[np.bool_]

_NUMERIC_SUBWORD = re.compile(r"[,.]?\d[\d,.]*")
_SEPARATORS = (",", ".", ":", JOIN)
_TRANSLATIONS_PER_WORD = 4
_MIN_MUTUAL_PROBABILITY = 0.03  # the product of the probabilities in both directions
_MIN_NUMERAL_PROBABILITY = 0.1
_KEY_BITS = 40  # of a link's key, below the index of its sentence


class Ranges(NamedTuple):
    """Offsets into the ``ids`` of a ``RaggedArray``."""

    starts: Ints
    ends: Ints

    def select(self, indices: Ints | Mask) -> "Ranges":
        return Ranges(self.starts[indices], self.ends[indices])


class Links(NamedTuple):
    """In source order. No token is in two links."""

    rows: Ints
    source: Ranges
    target: Ranges
    is_number: Mask


class LinkFinder:
    """A number is linked to the same digits, and a word of one token to a likely translation."""

    def __init__(
        self, tokenizer: Tokenizer, lexicon: Lexicon, source_stream: str, target_stream: str
    ) -> None:
        texts = [symbol.removesuffix(CONTINUES) for symbol in tokenizer.symbols]
        self._continues = np.array([symbol.endswith(CONTINUES) for symbol in tokenizer.symbols])
        self._is_separator = np.array([text in _SEPARATORS for text in texts])
        self._is_numeric = np.array([bool(_NUMERIC_SUBWORD.fullmatch(text)) for text in texts])
        # Four bits count each digit, so a sum over subwords does not depend on the segmentation.
        self._digit_counts = np.array(
            [sum(16 ** int(each) for each in text if each.isdecimal()) for text in texts]
        )

        vocabularies = tokenizer.target_vocabularies
        pairs = lexicon.select_pairs(vocabularies[source_stream], vocabularies[target_stream])
        scores = pairs.compute_probabilities() * pairs.reverse().compute_probabilities()
        is_word = np.array([text.isalpha() for text in texts]) & ~self._continues
        # "three" can translate "3". A month's name or an article also replaces a unit or a counter.
        can_be_numeral = is_word & np.array([len(text) > 2 and text.islower() for text in texts])
        is_linkable = is_word[pairs.sources] & is_word[pairs.targets]
        is_likely = scores >= _MIN_MUTUAL_PROBABILITY
        self._is_numeral = self._is_numeric.copy()
        for digits, words in ((pairs.sources, pairs.targets), (pairs.targets, pairs.sources)):
            is_spelled = (self._is_numeric & ~self._continues)[digits] & can_be_numeral[words]
            self._is_numeral[words[is_spelled & (scores >= _MIN_NUMERAL_PROBABILITY)]] = True
            is_linkable |= is_spelled & self._is_numeral[words]
        scores *= is_linkable & is_likely
        self._is_always_linked = np.zeros(len(texts), bool)
        is_numeral_pair = self._is_numeral[pairs.sources] | self._is_numeral[pairs.targets]
        for ids in (pairs.sources, pairs.targets):
            self._is_always_linked[ids[is_numeral_pair & (scores > 0)]] = True
        self._translations = pairs.list_best_targets(scores, len(texts), _TRANSLATIONS_PER_WORD)

    def find_links(self, source: RaggedArray, target: RaggedArray, needs_words: Mask) -> Links:
        """Words are linked only in the rows that ``needs_words`` selects; numbers are in all."""
        source_rows, source_ranges, source_keys = self._list_candidates(source, needs_words, True)
        _, target_ranges, target_keys = self._list_candidates(target, needs_words, False)
        left, right = _find_unique(source_keys), _find_unique(target_keys)
        _, left_indices, right_indices = np.intersect1d(
            source_keys[left], target_keys[right], assume_unique=True, return_indices=True
        )
        left, right = left[left_indices], right[right_indices]
        # A word with two partners is part of a compound or a phrase.
        is_unambiguous = np.zeros(len(right), bool)
        is_unambiguous[_find_unique(target_ranges.starts[right])] = True
        kept = _find_unique(source_ranges.starts[left])
        kept = kept[is_unambiguous[kept]]
        left, right = left[kept], right[kept]
        source_ranges, target_ranges = source_ranges.select(left), target_ranges.select(right)
        is_number = self._is_numeral[source.ids[source_ranges.starts]]
        is_number |= self._is_numeral[target.ids[target_ranges.starts]]
        return Links(source_rows[left], source_ranges, target_ranges, is_number)

    def _list_candidates(
        self, rows: RaggedArray, needs_words: Mask, translates_words: bool
    ) -> tuple[Ints, Ranges, Ints]:
        """Each candidate's row, range and key. Linked candidates have equal keys."""
        ids, row_indices = rows.ids, np.repeat(np.arange(len(rows.sizes)), rows.sizes)
        # Every row ends in EOS, so a shift by one token carries nothing across rows.
        starts_word = ~np.roll(self._continues[ids], 1)
        is_numeric, is_separator = self._is_numeric[ids], self._is_separator[ids]
        is_inner = is_separator & np.roll(is_numeric | is_separator & np.roll(is_numeric, 1), 1)
        is_inner &= np.roll(is_numeric | is_separator & np.roll(is_numeric, -1), -1)
        in_number = is_numeric | is_inner
        numbers = Ranges(*np.flatnonzero(np.diff(in_number, prepend=False)).reshape(-1, 2).T)
        numbers = numbers.select(starts_word[numbers.starts] & starts_word[numbers.ends])
        totals = np.cumulative_sum(self._digit_counts[ids], include_initial=True)
        number_keys = -(totals[numbers.ends] - totals[numbers.starts]) % (1 << _KEY_BITS)

        is_alone = ~in_number | ~(np.roll(in_number, 1) | np.roll(in_number, -1))
        words = np.flatnonzero(
            (needs_words[row_indices] | self._is_always_linked[ids]) & starts_word & is_alone
        )
        word_keys = ids[words]
        if translates_words:
            translations = self._translations[word_keys]
            words, word_keys = (
                words[np.nonzero(translations >= 0)[0]],
                translations[translations >= 0],
            )
        starts = np.concatenate([numbers.starts, words])
        keys = (row_indices[starts] << _KEY_BITS) + np.concatenate([number_keys, word_keys])
        return row_indices[starts], Ranges(starts, np.concatenate([numbers.ends, words + 1])), keys


def _find_unique(values: Ints) -> Ints:
    """The indices of the values that occur once, in ascending order of value."""
    _, indices, counts = np.unique(values, return_index=True, return_counts=True)
    return indices[counts == 1]
