"""How a glossary term is recognized in a language's text, and fitted into a sentence."""

import functools
import re
import unicodedata
from collections.abc import Callable
from enum import Enum, auto
from typing import NamedTuple

from fairseq_aggmtl.languages.language import Inflection, Language
from fairseq_aggmtl.languages.suffixes import SUFFIX_RULES
from fairseq_aggmtl.languages.tokens import unescape

CACHE_SIZE = 1 << 15
HYPHENS = "-‐‑"

_LETTER = r"[\w\u0300-\u036f\u0900-\u0963\u0966-\u0dff]"  # \w omits combining marks
# "can" is no word of "can't", nor "C" of "C++", nor "3" of "3.5". A hyphen counts as a space.
_WORD = re.compile(rf"{_LETTER}+(?:['’][tT]\b|\+\+|#|(?:(?<=\d)[.,]\d+)+)?|[^{HYPHENS}\s]")
_SENTENCE_END = re.compile(r"(?:[!?]|[^\W\d_]{4}\.)[\"'”’)]*\s+$")
_MASKS = re.compile("[\U000f0000-\U0010fffd]+$")
_MIN_BASE_LENGTH = 4  # in decomposed characters, so that two Hangul syllables suffice


class PartOfSpeech(Enum):
    NAME = auto()
    NOUN = auto()
    VERBAL_NOUN = auto()  # its translation can be a noun or a verb
    VERB = auto()
    ADJECTIVE = auto()

    @property
    def is_predicate(self) -> bool:
        return self in (PartOfSpeech.VERB, PartOfSpeech.ADJECTIVE)


class Usage(NamedTuple):
    """What a term is, and how its source sentence uses it."""

    part_of_speech: PartOfSpeech | None
    is_verb: bool  # as a noun is before する
    is_past: bool


class Form(NamedTuple):
    """A word of a glossary that a word of a sentence can be a form of."""

    key: str
    inflection: Inflection | None = None
    is_verb: bool = False  # only a verb has this form


class Word(NamedTuple):
    start: int
    end: int
    forms: tuple[Form, ...]  # the word as it is written comes first
    can_start: bool = True  # whether a term can start or end with this word
    can_end: bool = True
    is_auxiliary: bool = False  # at the end of a term, it is left to the model


def fold_text(text: str) -> str:
    """``text`` without the distinctions that do not matter for finding a term."""
    if text.isascii():
        return text.lower()
    return unicodedata.normalize("NFKC", text).casefold().replace("’", "'")


class Morphology:
    """The rules for a language with spaces. Its terms are not inflected in a translation."""

    separator = " "  # between the words of a key
    common_words: frozenset[str] = frozenset()  # capitals do not make one an acronym

    def __init__(self, language: Language | None = None) -> None:
        self._language = language
        self._suffix_rules = SUFFIX_RULES.get(language.stream, ()) if language else ()
        self._get_forms = functools.lru_cache(CACHE_SIZE)(self.list_forms)

    def compute_key(self, term: str) -> str:
        """What the keys of the term's words are, joined by ``separator``."""
        return self.separator.join(_WORD.findall(fold_text(term)))

    def list_forms(self, word: str) -> tuple[Form, ...]:
        key = fold_text(word)
        bases = (
            key.removesuffix(ending) + base_ending
            for ending, base_ending in self._suffix_rules
            if key.endswith(ending)
        )
        return Form(key), *(
            Form(base)
            for base in bases
            if len(unicodedata.normalize("NFD", base)) >= _MIN_BASE_LENGTH
        )

    def split_words(self, text: str, is_key: Callable[[str], bool]) -> list[Word]:
        """``is_key`` tells the glossary's words, which a dictionary may lack."""
        get_forms = self._get_forms
        words = [Word(*match.span(), get_forms(match[0])) for match in _WORD.finditer(text)]
        if any(hyphen in text for hyphen in HYPHENS):
            return [_restrict_in_compound(word, text) for word in words]
        return words

    def starts_with_past_ending(self, text: str) -> bool:
        """Whether ``text``, which follows a term, makes it a past."""
        return False

    def classify_term(self, term: str) -> PartOfSpeech | None:
        """None if the term alone does not show its part of speech."""
        return None

    def remove_verb_marker(self, term: str) -> str:
        """A verb without the word that only marks it as one in a glossary."""
        return term

    def list_related_terms(self, term: str, part_of_speech: PartOfSpeech | None) -> list[str]:
        """Other forms that count as ``term`` in a translation, although not in a source."""
        return []

    def fit_term(
        self, before: str, term: str, after: str, inflection: Inflection | None, usage: Usage
    ) -> tuple[str, str, str]:
        """The three texts, changed so that they agree."""
        if term.partition(" ")[0].islower() and _ends_at_sentence_start(before):
            term = term[0].title() + term[1:]
        return before, term, after


class UnspacedMorphology(Morphology):
    """The rules for a language without spaces or inflection, whose tokenizer finds the words."""

    separator = ""

    def compute_key(self, term: str) -> str:
        return "".join(fold_text(term).split())

    def split_words(self, text: str, is_key: Callable[[str], bool]) -> list[Word]:
        assert self._language
        words, offset = [], 0
        for token in map(unescape, self._language.tokenize(text)):
            if (start := text.find(token, offset, offset + len(token) + 2)) >= 0:
                offset = start + len(token)
                words.append(Word(start, offset, self._get_forms(token)))
        return words

    def fit_term(
        self, before: str, term: str, after: str, inflection: Inflection | None, usage: Usage
    ) -> tuple[str, str, str]:
        return before, term, after


@functools.cache
def get_morphology(language: Language) -> Morphology:
    if language.morphology:
        return language.morphology
    return (Morphology if language.has_spaces else UnspacedMorphology)(language)


def _restrict_in_compound(word: Word, text: str) -> Word:
    """A term can be the "gas" of "gas-fired", but no part of "e-mail" or "mother-in-law"."""
    start, end = word.start, word.end
    if text[start].isupper():
        return word
    is_suffix = start > 1 and text[start - 1] in HYPHENS and text[start - 2].isalpha()
    has_particle = re.match(rf"[{HYPHENS}][^\W\d]{{1,3}}\b", text[end : end + 5])
    return word._replace(can_start=not is_suffix, can_end=not has_particle)


def _ends_at_sentence_start(text: str) -> bool:
    # A mask character without a space after it is a start tag.
    text = _MASKS.sub("", text[-40:].rstrip("\"'([“‘„‚«‹¿¡")).rstrip("\"'([“‘„‚«‹¿¡")
    return not text.strip(" -–—") or bool(_SENTENCE_END.search(text))
