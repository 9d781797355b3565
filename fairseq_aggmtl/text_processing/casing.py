"""Gives text in capitals, title case or lowercase the case that the training text has."""

import functools
import re
from enum import Enum, auto

from fairseq_aggmtl.text_processing.masking import MASK
from fairseq_aggmtl.text_processing.spans import Span
from fairseq_aggmtl.tokenization.placeholders import SpanKind
from fairseq_aggmtl.tokenization.tokenizer import Tokenizer
from fairseq_aggmtl.tokenization.word_cases import WordCases

# An abbreviation with periods, or a word with its hyphens. An apostrophe separates words.
_WORD = re.compile(r"([^\W\d_](?:\.[^\W\d_](?!\w))++|[^\W_]++(?:-[^\W_]++)*+)")
_PLAIN_WORD = re.compile(r"\w+")
_SENTENCE_GAP = re.compile(r"[.?!][\"'”“»)]?\s|[,:]\s[\"“„«]")

_MAX_CLITIC_LENGTH = 2  # 's, 'll
_SHORT_WORD_LENGTH = 3
_MIN_TITLE_RATIO = 4  # of needlessly capitalized words to lowercase ones
# A word that the training text never has in lowercase is usually a name, unless it is long.
_NAME_LOG_PRIOR = 14.0
_MIN_SUBWORD_LENGTH = 3  # the mean, in a word that the model can translate
_MAX_WORD_LENGTH = 50


class _Style(Enum):
    ORDINARY = auto()
    UPPERCASE = auto()
    TITLE = auto()
    LOWERCASE = auto()


class CaseRestorer:
    """``stream`` is that of a language. Text in a language without case is never changed."""

    def __init__(self, tokenizer: Tokenizer, stream: str) -> None:
        self._language = tokenizer.pre_tokenizer.get_language(stream)
        self._cases = WordCases(tokenizer, stream)
        self._restore_word_cached = functools.lru_cache(maxsize=1 << 15)(self._restore_word)

    def restore(self, sentence: str) -> str:
        if not self._language.has_case or self._is_plain(sentence):
            return sentence
        parts = _WORD.split(sentence)
        gaps, words = parts[::2], parts[1::2]  # gaps[index] precedes words[index]
        clitics = {
            index
            for index, word in enumerate(words)
            if index and gaps[index] in ("'", "’") and len(word) <= _MAX_CLITIC_LENGTH
        }
        starts = self._find_sentence_starts(gaps, words)
        style = self._detect_style(words, starts, clitics)
        if style == _Style.ORDINARY:
            restored = self._restore_single_words(words, gaps, clitics)
        else:
            restored = [
                word.lower() if index in clitics else self._restore_word_cached(word, style)
                for index, word in enumerate(words)
            ]
            self._capitalize_compound_names(restored, gaps)
            for index in range(len(words)):
                if self._is_acronym(words, gaps, index, style == _Style.UPPERCASE):
                    restored[index] = words[index]
        if self._cases.capitalizes_sentences:
            for index in starts:
                word = restored[index]
                if word.islower() and (style != _Style.ORDINARY or not words[index].islower()):
                    restored[index] = word[0].title() + word[1:]
        parts[1::2] = restored
        return "".join(parts)

    def find_acronyms(self, sentence: str) -> list[Span]:
        """The words in capitals, in a restored sentence, that the model would spell wrongly."""
        if not self._language.has_case or sentence[1:].islower():
            return []
        words = ((match.start(), match[0].removesuffix("s")) for match in _WORD.finditer(sentence))
        return [
            Span(start, start + len(word), SpanKind.NAME, word)
            for start, word in words
            if word.isupper() and self._is_rare_acronym(word)
        ]

    def _is_rare_acronym(self, word: str) -> bool:
        cases = self._cases
        if len(word) < 2 or not word.replace("-", "").isalpha() or cases.get_count(word):
            return False
        if cases.get_count(".".join(word.lower())):  # PM is p.m.
            return False
        is_long = len(word) > _MAX_WORD_LENGTH
        return is_long or _MIN_SUBWORD_LENGTH * cases.count_subwords(word) >= len(word)

    def _is_plain(self, sentence: str) -> bool:
        """The fast path: one capital, at the start, and no name that lacks its own."""
        return (
            sentence[:1].isupper()
            and sentence[1:].islower()
            and self._cases.frequent_names.isdisjoint(_PLAIN_WORD.findall(sentence))
        )

    def _find_sentence_starts(self, gaps: list[str], words: list[str]) -> set[int]:
        """The indices of the first word, and of those that start a quoted sentence."""
        starts = {0} if words and not MASK.search(gaps[0]) else set()
        for index in range(1, len(words)):
            if gaps[index] != " " and _SENTENCE_GAP.search(gaps[index]):
                text = (words[index - 1] + gaps[index] + words[index]).lower()
                if "." not in gaps[index] or len(self._language.split_sentences(text)) > 1:
                    starts.add(index)
        return starts

    def _detect_style(self, words: list[str], starts: set[int], clitics: set[int]) -> _Style:
        cased_words = [word for word in words if word.lower() != word.upper()]
        # A phone capitalizes the first word, and a frequent name in lowercase reveals that.
        if all(map(str.islower, cased_words[1:])) and (
            all(map(str.islower, cased_words[:1]))
            or not self._cases.frequent_names.isdisjoint(cased_words)
        ):
            return _Style.LOWERCASE
        if all(map(str.isupper, cased_words)) and len(cased_words) > 1:
            return _Style.UPPERCASE
        skipped = starts | clitics
        inner_words = [word for index, word in enumerate(words) if index not in skipped]
        lowercase_count = sum(
            word.islower() and word[0].isalpha() and not self._is_minor_word(word)
            for word in inner_words
        )
        if _MIN_TITLE_RATIO * lowercase_count >= len(inner_words):
            return _Style.ORDINARY
        # A word after a name may be part of it, as in New York City.
        capitalized_count = sum(
            self._is_needlessly_capitalized(word)
            and not (index > 1 and self._is_rare_name(words[index - 1]))
            for index, word in enumerate(words)
            if index not in skipped
        )
        is_title = capitalized_count > _MIN_TITLE_RATIO * lowercase_count
        return _Style.TITLE if is_title else _Style.ORDINARY

    def _is_minor_word(self, word: str) -> bool:
        minor_words = self._language.minor_words
        if minor_words:
            return word in minor_words
        return len(word) <= _SHORT_WORD_LENGTH and self._cases.is_frequent(word)

    def _is_needlessly_capitalized(self, word: str) -> bool:
        lowercase = word.lower()
        return (
            word.istitle()
            and len(word) > 1
            and self._cases.get_usual_form(word) == lowercase
            and self._cases.is_rare_beside(word, lowercase)
        )

    def _restore_single_words(
        self, words: list[str], gaps: list[str], clitics: set[int]
    ) -> list[str]:
        """In otherwise ordinary text: shouted words, and frequent names in lowercase."""
        restored = words.copy()
        capitals = {index for index, word in enumerate(words) if word.isupper()}
        shouted = (capitals & clitics) | {
            index
            for index in capitals
            if self._is_shouted(words[index], words[index - 1] if index else "")
        }
        for index, word in enumerate(words):
            is_among_capitals = index in capitals and bool({index - 1, index + 1} & shouted)
            if self._is_acronym(words, gaps, index, is_among_capitals):
                continue
            if index in clitics:
                restored[index] = word.lower() if index in capitals else word
            elif index in shouted:
                restored[index] = self._restore_word_cached(word, _Style.UPPERCASE)
            elif word in self._cases.frequent_names or is_among_capitals:
                restored[index] = self._cases.get_usual_form(word) or word
        return restored

    def _is_acronym(
        self, words: list[str], gaps: list[str], index: int, is_among_capitals: bool
    ) -> bool:
        is_acronym = self._language.is_acronym
        if not (is_acronym and words[index].isupper()):
            return False
        preceding_text = (words[index - 1] if index else "") + gaps[index]
        return is_acronym(words[index], preceding_text, is_among_capitals)

    def _is_shouted(self, word: str, previous: str = "") -> bool:
        """Whether ``word``, which is in capitals, is an ordinary word or a known name."""
        if len(word) < 2 or "." in word:
            return False
        cases = self._cases
        form = cases.get_usual_form(word)
        is_token = form and form.islower() and cases.get_count(form)
        if not is_token and self._is_rare_name(previous):
            return False  # a surname, as in Taro YAMADA
        if form is None:
            return len(word) > 2 * _SHORT_WORD_LENGTH and cases.has_lowercase_stem(word)
        # Many short acronyms spell a rare word.
        is_word = len(word) > _SHORT_WORD_LENGTH or cases.is_frequent(form)
        return is_word and cases.is_rare_beside(word, form)

    def _is_rare_name(self, word: str) -> bool:
        key, cases = word.lower(), self._cases
        is_capitalized = len(word) > _MAX_CLITIC_LENGTH and word.istitle()
        return (
            is_capitalized and cases.get_usual_form(word) != key and key not in cases.frequent_names
        )

    def _restore_word(self, word: str, style: _Style) -> str:
        cases = self._cases
        has_own_case = style == _Style.TITLE and not word.istitle() and word[1:] != word[1:].lower()
        if len(word) > _MAX_WORD_LENGTH or (has_own_case and not self._is_shouted(word)):
            return word
        if form := cases.get_usual_form(word):
            return form
        lowercase, capitalized = word.lower(), word.capitalize()
        if "-" in word:
            first, *others = word.split("-")
            forms = (cases.get_usual_form(part) or part for part in others)
            tail = (
                form if form.istitle() and cases.is_frequent(form) else form.lower()
                for form in forms
            )
            return "-".join([self._restore_word(first, style), *tail])
        if "." in word:
            return lowercase if cases.get_count(lowercase) else word.upper()
        if not word.isalpha():
            return lowercase if word[0].isdigit() else word
        if cases.has_lowercase_stem(word):
            return lowercase
        if word.isupper() and cases.count_subwords(capitalized) >= len(word):
            is_title = len(self._language.split_sentences(f"{capitalized}. X")) == 1  # Dr.
            return capitalized if is_title else word
        log_odds = cases.score_form(capitalized) - cases.score_form(lowercase)
        return capitalized if log_odds + _NAME_LOG_PRIOR > len(word) else lowercase

    def _capitalize_compound_names(self, words: list[str], gaps: list[str]) -> None:
        """New is part of New York, since it is about as frequent as York."""
        get_count = self._cases.get_count
        for index in range(1, len(words)):
            name, previous = words[index], words[index - 1]
            if gaps[index] != " " or not name.istitle() or self._is_minor_word(previous):
                continue
            if 0 < get_count(name) <= get_count(previous.capitalize()) <= 2 * get_count(name):
                words[index - 1] = previous.capitalize()
