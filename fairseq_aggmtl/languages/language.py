"""The interface through which all other code uses a language."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import TYPE_CHECKING, NamedTuple, Protocol

from fairseq_aggmtl.languages.normalization import SpacedNormalizer
from fairseq_aggmtl.languages.numerals import NumeralSystem
from fairseq_aggmtl.languages.scripts import LATIN, Script
from fairseq_aggmtl.languages.sentences import SentenceSplitter
from fairseq_aggmtl.languages.tokens import join_spaced, split_spaced

if TYPE_CHECKING:
    from fairseq_aggmtl.languages.morphology import Morphology


class Inflection(Enum):
    """A word's form, other than its dictionary form, in a language that marks it in the word."""

    PLURAL = "plural"  # also a verb's third person singular
    PAST = "past"  # also the past participle
    PROGRESSIVE = "progressive"


class Analysis(NamedTuple):
    tokens: list[str]
    stems: list[str]


class Stemmer(Protocol):
    identity: str  # of its dictionary; a tokenizer stores it, to detect another one

    def analyze(
        self, line: str, *, flag_function_words: bool = False, whole_latin_words: bool = True
    ) -> Analysis: ...


@dataclass(frozen=True, kw_only=True, eq=False)
class Language:
    """Only ``code`` and ``name`` are required: the defaults split Latin text at spaces."""

    code: str  # a BCP 47 tag; one with a script subtag, such as zh-Hans, is a variant
    name: str  # in English
    aliases: Sequence[str] = ()  # other column headings and codes, casefolded
    script: Script = LATIN

    tokenize: Callable[[str], list[str]] = split_spaced
    detokenize: Callable[[Sequence[str]], str] = join_spaced
    normalize: Callable[[str], str] = str  # to a variant's script; never applied to references
    # Idempotent. It precedes ``normalize`` if text processing is on.
    normalize_text: Callable[[str], str] = SpacedNormalizer().normalize
    split_sentences: Callable[[str], list[str]] = SentenceSplitter().split
    opening_punctuation: str = "\"'([“‘"  # what may precede a sentence's first word
    quotation_marks: str = '""'  # the opening and the closing one
    minor_words: frozenset[str] = frozenset()  # lowercase in title case; by default, short words
    # Whether a word in capitals, such as US, is an acronym and not the ordinary word. It also takes
    # the preceding word with its spaces, and whether an adjacent word is shouted.
    is_acronym: Callable[[str, str, bool], bool] | None = None
    load_stemmer: Callable[[str], Stemmer] | None = None  # takes a dictionary's name or directory

    # The form of one lowercase word, judged without context; None for a dictionary form.
    detect_inflection: Callable[[str], Inflection | None] | None = None
    morphology: "Morphology | None" = None  # for glossary terms; ``get_morphology`` has defaults

    numerals: NumeralSystem = NumeralSystem()

    bleu_tokenizer: str = "13a"  # sacreBLEU's name for it
    tokenizer_name: str = "none"  # names ``tokenize`` in the signatures of token-level scores

    foreign_text_rule: Callable[[str], bool] | None = None  # replaces the script's rule
    # The code of the variant that a sample is mostly in, or None if it fits all variants.
    detect_variant: Callable[[Sequence[str]], str | None] | None = None

    @property
    def stream(self) -> str:
        """The name of the token stream, which is the code without a variant's subtag."""
        return self.code.partition("-")[0]

    @property
    def is_variant(self) -> bool:
        return self.code != self.stream

    @property
    def headings(self) -> frozenset[str]:
        """The casefolded column headings, JSON keys and primary subtags that name the language."""
        return frozenset([self.stream, self.name.casefold().split()[-1], *self.aliases])

    @property
    def script_subtags(self) -> tuple[str, ...]:
        """The lowercase BCP 47 script subtags that a tag for this language may have."""
        return (self.code.partition("-")[2].lower(),) if self.is_variant else self.script.subtags

    @property
    def has_spaces(self) -> bool:
        return self.script.has_spaces

    @property
    def has_case(self) -> bool:
        return self.script.has_case

    def has_script(self, text: str) -> bool:
        """Whether ``text``, such as a table cell, is written in this language's script."""
        return self.script.matches(text)

    def is_foreign(self, sentence: str) -> bool:
        """Whether ``sentence`` is evidently not in this language. A name or a number is not."""
        return (self.foreign_text_rule or self.script.is_foreign)(sentence)

    def join_sentences(self, sentences: Sequence[str]) -> str:
        return (" " if self.has_spaces else "").join(sentences)
