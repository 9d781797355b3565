"""Model-written English word lists for sentence splitting and case restoration."""

import re

from fairseq_aggmtl.languages.function_words import ENGLISH_WORDS
from fairseq_aggmtl.languages.scripts import PRIVATE_USE
from fairseq_aggmtl.languages.sentences import SplittingRules


def _parse_words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Title case may leave these in lowercase.
MINOR_WORDS = _parse_words(
    """a about after an and as at before but by down for from if in into like near nor of off on
    onto or out over per so than the to up upon v via vs with without yet"""
)
_AMBIGUOUS_ACRONYMS = _parse_words("AIDS ID IT LED RAM SAT SWAT US WHO")
# These are spelled like names, so their subwords do not reveal them.
_PRONOUNCEABLE_ACRONYMS = _parse_words(
    "ASCII ASEAN BIOS COVID FIFA JAXA JPEG JSON NASA NASDAQ NATO OPEC TOEFL TOEIC UNESCO UNICEF"
)
_NUMBER_END = re.compile(f"[0-9{PRIVATE_USE}] ?$")

_SUBJECTS = _parse_words("he i it she there they this we you please")
_TIME_QUALIFIERS = (
    "[A-Z][a-z]{2,5}day|Jan|Feb|March|April|May|June|July|Aug|Sep|Oct|Nov|Dec|Central|Eastern"
    "|Pacific|[A-Z][a-z]{1,20} [Tt]ime"
)
_SPEECH_VERBS = "said|says|asked|asks|cried|shouted|yelled|replied|answered|whispered|exclaimed"

SPLITTING_RULES = SplittingRules(
    prefixes=_parse_words(
        """adm approx capt cf cmdr col cpl dr drs e.g esp gen gov i.e incl insp lt maj messrs mlle
        mme mr mrs ms mt mx p.s pres prof pvt rev rt sen sgt supt viz vs"""
    ),
    numeric_prefixes=_parse_words(
        """apt art ca ch chap div eq est ex ext fig figs mar max min no nos nr op p para pp pt ref
        rm sec tab tel ver vol vols"""
    ),
    abbreviations=_parse_words(
        """al apr assn aug ave bldg blvd bros co corp dec dept esq etc feb fri ft govt hr hrs inc
        jan jr jul jun lb lbs ltd misc nov oct oz rd rep sep sept sq sr st tbsp thu thurs tsp tue
        tues univ yr yrs"""
    ),
    words=_parse_words("i"),
    starters=ENGLISH_WORDS
    | _SUBJECTS
    | _parse_words(
        """a after all also although an as because before call come do don each everyone go here
        however in let many most no now so some thank thanks then these those today yes"""
    ),
    subjects=_SUBJECTS,
    final_abbreviation=re.compile(rf"(?:[ap]\.m|etc)\. (?!{_TIME_QUALIFIERS})[A-Z][a-z]"),
    introduction=re.compile(
        r"(?:about|after|around|at|before|by|from|in|until)(?: \S+){2,3}", re.IGNORECASE
    ),
    continuation=re.compile(
        rf" (?:\w+ ){{0,2}}(?:{_SPEECH_VERBS})\b(?![,:]? [\"“]| that\b)", re.IGNORECASE
    ),
)


def is_acronym(word: str, preceding_text: str, is_among_capitals: bool) -> bool:
    """Whether ``word`` is an acronym here, although it could be an ordinary word or a name."""
    if word == "AM":
        return bool(_NUMBER_END.search(preceding_text))
    if word in _PRONOUNCEABLE_ACRONYMS:
        return True
    has_article = preceding_text.lower() in ("the ", "a ", "an ")
    return word in _AMBIGUOUS_ACRONYMS and (has_article or not is_among_capitals)
