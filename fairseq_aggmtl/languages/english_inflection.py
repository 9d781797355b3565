"""The inflected forms of one lowercase English word."""

import re

from fairseq_aggmtl.languages.english_words import (
    DOUBLING_VERBS,
    EXCLUDED_PASTS,
    EXCLUDED_PLURALS,
    INVARIANT_NOUNS,
    IRREGULAR_PLURALS,
    IRREGULAR_VERBS,
    UNINFLECTED_WORDS,
)
from fairseq_aggmtl.languages.language import Inflection

_KNOWN_INFLECTIONS: dict[str, Inflection | None] = {
    **{form: Inflection.PAST for forms in IRREGULAR_VERBS.values() for form in forms},
    **dict.fromkeys([*EXCLUDED_PASTS, "were", "gotten"], Inflection.PAST),
    **dict.fromkeys([*IRREGULAR_PLURALS.values(), *EXCLUDED_PLURALS], Inflection.PLURAL),
    **dict.fromkeys([*IRREGULAR_VERBS, *UNINFLECTED_WORDS]),
}
_VOWEL = re.compile("[aeiouy]")
_SHORT_SYLLABLE = "(?:[^aeiou]|qu|^)[aeiou][bdfgklmnprtvz]"
_SHORT_ENDING = re.compile(f"{_SHORT_SYLLABLE}$")
_SHORT_MONOSYLLABLE = re.compile(f"[^aeiou]*{_SHORT_SYLLABLE}")
_NOT_PROGRESSIVES = frozenset(["according", "earring", "evening", "morning"])
_COUNTABLE_NOUNS = frozenset("alias atlas bias canvas gas lens thermos".split())
_IRREGULAR_THIRD_PERSONS = {"be": "is", "have": "has"}

# The inflected forms that suffix removal does not reach, with their dictionary forms.
_IRREGULAR_BASES = {
    **{form: base for base, forms in IRREGULAR_VERBS.items() for form in forms},
    **{form: base for base, form in (IRREGULAR_PLURALS | _IRREGULAR_THIRD_PERSONS).items()},
    "were": "be",
    "gotten": "get",
}
# Suffixes, and the endings that a dictionary form may have in their place.
_SUFFIXES = {
    "s": [""], "es": ["", "is"], "ies": ["y"], "men": ["man"],
    "ed": ["", "e"], "ied": ["y"], "ing": ["", "e"], "ying": ["ie"],
}  # fmt: skip


def detect_inflection(word: str) -> Inflection | None:
    """None for a dictionary form, including one that is also its own past, such as "cut"."""
    word = word.rpartition("-")[2]
    if word in _KNOWN_INFLECTIONS:
        return _KNOWN_INFLECTIONS[word]
    if not word.isalpha():
        return None
    if word.endswith("s") and not word.endswith(("ss", "us", "is", "ics")):
        return Inflection.PLURAL if len(word) > 2 else None
    if word.endswith("men") and word not in ("abdomen", "amen", "omen", "ramen", "specimen"):
        return Inflection.PLURAL
    if word.endswith("ed") and not word.endswith("eed") and _VOWEL.search(word[:-2]):
        return Inflection.PAST
    if word.endswith("ing") and _VOWEL.search(word[:-3]):
        return Inflection.PROGRESSIVE
    return None


def find_base_forms(word: str) -> list[tuple[str, Inflection]]:
    """The possible dictionary forms of an inflected ``word``. Some of them are not words."""
    bases = []
    if base := _IRREGULAR_BASES.get(word):
        is_past = word in IRREGULAR_VERBS.get(base, ()) or word in ("were", "gotten")
        if base != word and word not in UNINFLECTED_WORDS:
            bases.append((base, Inflection.PAST if is_past else Inflection.PLURAL))
    if (inflection := detect_inflection(word)) is None:
        # "building" is a noun, and also a form of "build".
        if not (word.endswith("ing") and word in UNINFLECTED_WORDS) or word in _NOT_PROGRESSIVES:
            return bases
        inflection = Inflection.PROGRESSIVE
    for suffix, endings in _SUFFIXES.items():
        if word.endswith(suffix):
            stem = word.removesuffix(suffix)
            candidates = [*(stem + ending for ending in endings), stem[:-1]]
            bases += [
                (base, inflection)
                for base in candidates
                if len(base) > 1 and word in _list_spellings(base, inflection)
            ]
    return list(dict.fromkeys(bases))


def pluralize_noun(noun: str) -> str:
    if noun in INVARIANT_NOUNS or noun.endswith("ics"):
        return noun
    if noun in IRREGULAR_PLURALS:
        return IRREGULAR_PLURALS[noun]
    if noun.endswith("man"):
        return noun[:-2] + "en"
    if noun.endswith("sis"):
        return noun[:-2] + "es"
    if noun.endswith("s") and noun in UNINFLECTED_WORDS and noun not in _COUNTABLE_NOUNS:
        return noun
    return _add_s(noun)


def conjugate_verb(verb: str, inflection: Inflection, *, is_participle: bool = False) -> str:
    if inflection is Inflection.PLURAL:
        if re.search("[^aeiou]o$", verb):
            return verb + "es"
        return _IRREGULAR_THIRD_PERSONS.get(verb) or _add_s(verb)
    if inflection is Inflection.PAST and verb in IRREGULAR_VERBS:
        return IRREGULAR_VERBS[verb][-1 if is_participle else 0]
    is_doubled = verb in DOUBLING_VERBS or bool(_SHORT_MONOSYLLABLE.fullmatch(verb))
    return _add_verb_suffix(verb, inflection, is_doubled)


def _list_spellings(base: str, inflection: Inflection) -> set[str]:
    """The regular spellings of a form, with those of other dialects: canceled and cancelled."""
    if inflection is Inflection.PLURAL:
        return {pluralize_noun(base), conjugate_verb(base, inflection), _add_s(base)}
    if _SHORT_MONOSYLLABLE.fullmatch(base):
        return {_add_verb_suffix(base, inflection, True)}
    options = {False, bool(_SHORT_ENDING.search(base))}
    return {_add_verb_suffix(base, inflection, is_doubled) for is_doubled in options}


def _add_s(word: str) -> str:
    if word.endswith(("s", "x", "z", "ch", "sh")):
        return word + "es"
    return word[:-1] + "ies" if re.search("[^aeiou]y$", word) else word + "s"


def _add_verb_suffix(verb: str, inflection: Inflection, is_doubled: bool) -> str:
    if is_doubled:
        verb += verb[-1]
    elif verb.endswith("ic"):
        verb += "k"
    if inflection is Inflection.PAST:
        return re.sub("(?<=[^aeiou])y$", "i", verb).removesuffix("e") + "ed"
    if verb.endswith("ie"):
        return verb[:-2] + "ying"
    keeps_e = verb in ("be", "singe") or verb.endswith(("ee", "oe", "ye"))
    return (verb if keeps_e else verb.removesuffix("e")) + "ing"
