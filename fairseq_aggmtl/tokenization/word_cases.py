"""The case that each word has in a tokenizer's training text.

It is inferred from the truecaser's words and the dictionary's counts, which every model has.
"""

import math
from collections import defaultdict

from fairseq_aggmtl.languages.tokens import CONTINUES, LOWER, SPACE
from fairseq_aggmtl.tokenization.tokenizer import Tokenizer

_MAX_SUFFIX_LENGTH, _MIN_STEM_LENGTH = 3, 4
_RARE_FORM_RATIO = 0.05  # of one form's count to another's
_FREQUENT_SHARE, _FREQUENT_NAME_SHARE = 5e-5, 3e-4  # of all tokens


class WordCases:
    def __init__(self, tokenizer: Tokenizer, stream: str) -> None:
        self._tokenizer, self._stream = tokenizer, stream
        self._id_counts = tokenizer.count_ids(stream)
        self._total = max(sum(self._id_counts.values()), 1)
        # Of whole tokens. An abbreviation such as "Mr." counts without its period.
        self._counts: defaultdict[str, int] = defaultdict(int)
        for index, count in self._id_counts.items():
            if not (symbol := tokenizer.symbols[index]).endswith(CONTINUES):
                symbol = symbol.removeprefix(SPACE) or symbol  # SentencePiece's start of a word
                self._counts[symbol.removesuffix(".") or symbol] += count
        lowercase_words = tokenizer.lowercase_words.get(stream, frozenset())
        self._usual_forms = {word.lower(): word for word in sorted(lowercase_words)}
        for word in sorted(self._counts, key=self._counts.__getitem__):
            key = word.lower()
            current = self._usual_forms.get(key)
            if word == key:  # possibly just the end of longer words
                is_better = not lowercase_words
            else:
                is_better = current is None or (
                    self.get_count(word) > self.get_count(current)
                    and not (current == key and word == key.capitalize() and lowercase_words)
                )
            if is_better:
                self._usual_forms[key] = word
        # In lowercase: the words that are frequent, and almost never lowercase.
        self.frequent_names = frozenset(
            key
            for key, word in self._usual_forms.items()
            if self.get_count(word) > _FREQUENT_NAME_SHARE * self._total
            and self.is_rare_beside(key, word)
        )
        self.capitalizes_sentences = (
            2 * self.get_count(LOWER) <= self.get_count(".")
            if tokenizer.pre_tokenizer.is_truecased(stream)
            else any(word.istitle() and word.lower() in lowercase_words for word in self._counts)
        )

    def get_count(self, word: str) -> int:
        """Zero unless ``word`` is a whole token."""
        return self._counts.get(word, 0)

    def get_usual_form(self, word: str) -> str | None:
        """The form of ``word`` inside a sentence, or ``None`` if it is unknown or a rare name."""
        return self._usual_forms.get(word.lower())

    def is_frequent(self, word: str) -> bool:
        return self.get_count(word) > _FREQUENT_SHARE * self._total

    def is_rare_beside(self, form: str, other_form: str) -> bool:
        return self.get_count(form) <= _RARE_FORM_RATIO * self.get_count(other_form)

    def has_lowercase_stem(self, word: str) -> bool:
        """Whether ``word`` is a lowercase word with a short suffix."""
        first_length = max(len(word) - _MAX_SUFFIX_LENGTH, _MIN_STEM_LENGTH)
        stems = (word[:length].lower() for length in range(first_length, len(word)))
        return any(self._usual_forms.get(stem) == stem for stem in stems)

    def count_subwords(self, word: str) -> int:
        return len(self._tokenizer.encode_word(word, self._stream))

    def score_form(self, word: str) -> float:
        """The unigram log probability of the subwords of ``word``."""
        ids = self._tokenizer.encode_word(word, self._stream)
        return sum(math.log((self._id_counts.get(index, 0) + 1) / self._total) for index in ids)
