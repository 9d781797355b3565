"""Finding an English term in any of its forms, and inflecting it in a translation."""

import re

from fairseq_aggmtl.languages.english_inflection import (
    conjugate_verb,
    detect_inflection,
    find_base_forms,
    pluralize_noun,
)
from fairseq_aggmtl.languages.english_words import IRREGULAR_VERBS, UNINFLECTED_WORDS
from fairseq_aggmtl.languages.function_words import ENGLISH_WORDS
from fairseq_aggmtl.languages.language import Inflection
from fairseq_aggmtl.languages.morphology import Form, Morphology, PartOfSpeech, Usage, fold_text

_CONTEXT_LENGTH = 60
_PARTICLES = frozenset("away back down in off on out over through up".split())
_PREPOSITIONS = frozenset("at by for from in of on per to with".split())
_NOUN_SUFFIX = re.compile(r"..(?:[st]ion|[^mu]ment|ness|ity|[ae]nce|ship|ism|ure|[sv]al|sis|ing)$")
# Verbs that have the suffix of a noun.
_NOUN_LIKE_VERBS = frozenset(
    """advance auction balance capture caution commence configure enhance ensure experience feature
    finance function implement increment influence injure insure manufacture measure mention
    partition position procure provision question reference secure spring string supplement
    transition""".split()
)
_ARTICLE = re.compile(r"\b(a|an|the) ([\"“‘'(]?[\U000f0000-\U0010fffd]?)$", re.IGNORECASE)
_ADVERBS = r"(?: (?:not|never|ever|already|just|also|always|still|yet|all|now|often|\w+ly)\b)*"
_BE = r"(?:\b(?:am|is|are|was|were|be|been|being)(?:n['’]t)?|['’](?:s|re|m))"
_AFTER_BE = re.compile(rf"{_BE}{_ADVERBS} $", re.IGNORECASE)
_BEFORE_PARTICIPLE = re.compile(
    rf"(?:{_BE}|\b(?:ha(?:ve|s|d|ving)(?:n['’]t)?|gets?|got|getting|an?|the)|['’](?:ve|d))"
    rf"{_ADVERBS} $|^(?:(?:wh\w+|how) )?(?:ha(?:ve|s|d)|is|are|was|were)(?:n['’]t)? ",
    re.IGNORECASE,
)
_SUBJECT = re.compile(
    r"(?:(?P<singular>He|She|It|(?!\w+ly |(?:Please|Never|Always|Just|Now|Then|First|Next|Also|To"
    r"|Do|Go|Help|Simply|And|But|Or|I|We|You|They|People) )[A-Z][a-z]+)"
    rf"|I|We|You|They|(?:The|My|Our|His|Her|Their) \w+){_ADVERBS} "
)
_BEFORE_INFINITIVE = re.compile(
    r"(?:\b(?:please|to|not|cannot|can|could|will|would|must|should|let['’]s|I|we|you|they)"
    r"|n['’]t|['’]ll) $",
    re.IGNORECASE,
)
_OBJECT_START = re.compile(
    r" (?:(?:an?|the|my|your|his|her|its?|our|their|them|these|those"
    r"|this(?! (?:morning|week|year)))\b|[\U000f0000-\U0010fffd])"
)
_VOWEL_SOUND = re.compile(
    r"(?!eu|ewe|on(?:e|ce)\b|uni(?![dmn])|u[bfkrstv][aeiou])[aeiou]|h(?:eir|onest|ono|our)"
    r"|8|1[18](?!\d)|[fhlmnrsx]\b"
)
# An acronym of four or more letters that starts like a word is read as one: a NASA probe.
_SPELLED_ACRONYM = re.compile(r"(?![^AEIOU][AEIOU][A-Z]{2}|[RL][AO][MN]|SIM)[A-Z]{2}")


class EnglishMorphology(Morphology):
    common_words = ENGLISH_WORDS | frozenset(
        "a all am an as do go in may me no or so up us".split()
    )

    def list_forms(self, word: str) -> tuple[Form, ...]:
        key = fold_text(word)
        if len(word) > 2 and word[:-1].isupper() and word[-1] == "s":  # PCs, CPUs
            return Form(key), Form(key[:-1], Inflection.PLURAL)
        return Form(key), *(
            Form(base, inflection, is_verb=inflection is not Inflection.PLURAL)
            for base, inflection in find_base_forms(key)
        )

    def remove_verb_marker(self, term: str) -> str:
        return term.removeprefix("to ")

    def list_related_terms(self, term: str, part_of_speech: PartOfSpeech | None) -> list[str]:
        if part_of_speech is not PartOfSpeech.ADJECTIVE:
            return [term.removeprefix("be ")]
        # The comparative and the superlative are spelled like a regular past.
        stem = conjugate_verb(term, Inflection.PAST).removesuffix("ed")
        return [stem + "er", stem + "est", re.sub("y$", "i", term) + "ly"]

    def fit_term(
        self, before: str, term: str, after: str, inflection: Inflection | None, usage: Usage
    ) -> tuple[str, str, str]:
        context = before[-_CONTEXT_LENGTH:]
        article = _ARTICLE.search(context)
        words = term.split(" ")
        part_of_speech = usage.part_of_speech
        is_verb = part_of_speech is PartOfSpeech.VERB
        if usage.is_verb and not is_verb and _needs_light_verb(words, context, inflection):
            words = ["perform", *words, *(["of"] if _OBJECT_START.match(after) else [])]
            is_verb = True
        if (
            (is_verb or usage.is_verb)
            and not inflection
            and (subject := _SUBJECT.fullmatch(context))
        ):
            inflection = _select_finite_inflection(bool(subject["singular"]), usage.is_past)
            is_verb = is_verb or _is_verb_here(words, Inflection.PAST, part_of_speech)
        if is_verb and _AFTER_BE.search(context):
            if words[0] == "be" and words[1:]:
                words, inflection = words[1:], None
            elif inflection is None:  # the model took the term for an adjective
                inflection = Inflection.PAST
        if inflection is None or part_of_speech in (PartOfSpeech.NAME, PartOfSpeech.ADJECTIVE):
            pass
        elif is_verb or _is_verb_here(words, inflection, part_of_speech):
            is_participle = bool(_BEFORE_PARTICIPLE.search(context))
            words[0] = _inflect_word(
                words[0], inflection, is_verb=True, is_participle=is_participle
            )
        elif inflection is Inflection.PLURAL and not (article and article[1].lower() != "the"):
            index = _find_head_index(words)
            words[index] = _inflect_word(words[index], inflection, is_verb=False)
        if len(words) > 1 and words[-1] in _PARTICLES | _PREPOSITIONS:
            after = re.sub(rf"^ {words[-1]}\b(?!-)", "", after)
        term = " ".join(words)
        if term.endswith(".") and after == ".":  # Acme Inc.
            after = ""
        if article:
            before = before[: -len(article[0])] + _select_article(article[1], term) + article[2]
        return super().fit_term(before, term, after, inflection, usage)


def _is_verb_here(
    words: list[str], inflection: Inflection, part_of_speech: PartOfSpeech | None
) -> bool:
    """Whether a term that is not known to be a verb can take ``inflection`` as one."""
    if part_of_speech is PartOfSpeech.NOUN:
        return False
    if len(words) > 1:
        return words[1] in _PARTICLES or (
            words[0] in IRREGULAR_VERBS and words[1] in ("a", "an", "the")
        )
    return inflection is not Inflection.PLURAL and not _is_derived_noun(words[0])


def _is_derived_noun(word: str) -> bool:
    is_verb = word in _NOUN_LIKE_VERBS or word in IRREGULAR_VERBS
    return not is_verb and bool(_NOUN_SUFFIX.search(word))


def _needs_light_verb(words: list[str], context: str, inflection: Inflection | None) -> bool:
    """Whether the model put a noun such as "confirmation" where an active verb belongs."""
    if not _is_derived_noun(words[-1]) or words[0] in IRREGULAR_VERBS or _ARTICLE.search(context):
        return False
    if inflection is Inflection.PAST:
        return not _AFTER_BE.search(context)
    return inflection is Inflection.PROGRESSIVE or bool(_BEFORE_INFINITIVE.search(context))


def _select_finite_inflection(is_singular: bool, is_past: bool) -> Inflection | None:
    """The form of a verb right after its subject, where the model chose none."""
    if is_past:
        return Inflection.PAST
    return Inflection.PLURAL if is_singular else None


def _find_head_index(words: list[str]) -> int:
    """The noun that takes the plural: the last word before any "of" or parenthesis."""
    for index, word in enumerate(words[1:-1]):
        if word in _PREPOSITIONS:
            return index
    return next((index for index, word in enumerate(words[1:]) if word.startswith("(")), -1)


def _inflect_word(
    word: str, inflection: Inflection, *, is_verb: bool, is_participle: bool = False
) -> str:
    prefix, hyphen, base = word.rpartition("-")
    lowercase = base.lower()
    if not base.isalpha() or len(base) == 1:
        return word
    if base[1:] != lowercase[1:]:  # an acronym, or a name such as iPhone
        return word if is_verb or lowercase.endswith("s") else word + "s"
    if detect_inflection(lowercase) and (is_verb or lowercase.endswith(("s", "ed"))):
        return word
    if is_verb and lowercase.endswith("ing") and lowercase in UNINFLECTED_WORDS:
        return word
    if is_verb:
        inflected = conjugate_verb(lowercase, inflection, is_participle=is_participle)
    elif detect_inflection(lowercase) is Inflection.PLURAL:
        return word
    else:
        inflected = pluralize_noun(lowercase)
    return prefix + hyphen + (inflected if base.islower() else inflected.capitalize())


def _select_article(article: str, term: str) -> str:
    """The article that replaces ``article`` before ``term``, with its space."""
    if term.lower().startswith(("a ", "an ", "the ")):
        return ""
    if article.lower() == "the":
        return article + " "
    if _SPELLED_ACRONYM.match(term):
        has_vowel_sound = term[0] in "AEFHILMNORSX"
    else:
        has_vowel_sound = bool(_VOWEL_SOUND.match(term.lower()))
    return article[0] + ("n " if has_vowel_sound else " ")
