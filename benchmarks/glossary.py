"""A Japanese-English glossary of the nouns of a dev set, derived without a model."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import groupby

import ipadic
import MeCab

from fairseq_aggmtl.languages.english_inflection import find_base_forms, pluralize_noun
from fairseq_aggmtl.languages.function_words import ENGLISH_WORDS
from fairseq_aggmtl.languages.scripts import HAN_PATTERN

_NOUN = re.compile("名詞,(?:一般|固有名詞|サ変接続|接尾,(?:一般|地域))")
_ENGLISH_TOKEN = re.compile(r"[A-Za-z]+(?:-[A-Za-z]+)*|\S")
_DETERMINERS = frozenset("a an the my your his her its our their this these those some".split())
_STOP_WORDS = ENGLISH_WORDS | _DETERMINERS | {"as", "in", "or"}
_PLURAL_IN_ES = re.compile("(?:(?<!mov)(?<!cook)(?<!^t)i|ss|x|ch|sh|bus|[rt]o|v)es$")
_MAX_WORDS = 3


def build_glossary(
    train_pairs: Iterable[tuple[str, str]],
    dev_pairs: Sequence[tuple[str, str]],
    *,
    min_dice: float = 0.4,
    min_count: int = 2,
) -> list[tuple[str, str]]:
    """Pairs of a Japanese and an English term, from pairs of Japanese and English sentences.

    A candidate is a maximal run of Japanese nouns with an English noun phrase of the same dev pair:
    one to three words that follow a determiner, or that are a whole capitalized name. It is kept
    if at least ``min_count`` train pairs have both, their Dice coefficient in train is at least
    ``min_dice``, and neither is in a kept candidate with a higher one. Since the threshold is
    relative, rare terms qualify too. English terms are in the singular.
    """
    tagger = MeCab.Tagger(ipadic.MECAB_ARGS)
    candidates: defaultdict[str, set[str]] = defaultdict(set)
    for japanese, english in dev_pairs:
        for noun in _find_noun_runs(japanese, tagger):
            candidates[noun] |= _find_phrases(english, requires_noun=True)
    english_terms = set().union(*candidates.values())

    counts: Counter[str | tuple[str, str]] = Counter()
    for japanese, english in train_pairs:
        nouns = _find_noun_runs(japanese, tagger) & candidates.keys()
        phrases = _find_phrases(english, requires_noun=False) & english_terms
        counts.update(nouns | phrases)
        counts.update((noun, phrase) for noun in nouns for phrase in candidates[noun] & phrases)

    scored = [
        (2 * counts[noun, phrase] / (counts[noun] + counts[phrase]), len(phrase), noun, phrase)
        for noun, phrases in candidates.items()
        for phrase in phrases
        if counts[noun, phrase] >= min_count
    ]
    glossary: dict[str, str] = {}
    for dice, _, noun, phrase in sorted(scored, reverse=True):
        if dice >= min_dice and noun not in glossary and phrase not in glossary.values():
            glossary[noun] = phrase
    return sorted(glossary.items())


def _find_noun_runs(sentence: str, tagger: MeCab.Tagger) -> set[str]:
    rows = [row.split("\t") for row in tagger.parse(sentence).split("\n")[:-2]]
    groups = groupby(rows, lambda row: bool(_NOUN.match(row[-1])) and row[0].isalpha())
    runs = ("".join(row[0] for row in group) for is_noun, group in groups if is_noun)
    # MeCab cuts a name that it does not know into fragments.
    return {run for run in runs if not run.isascii() and _is_whole(run, sentence)}


def _is_whole(run: str, sentence: str) -> bool:
    before, _, after = sentence.partition(run)
    return not HAN_PATTERN.search(before[-1:] + after[:1])


def _find_phrases(sentence: str, *, requires_noun: bool) -> set[str]:
    tokens = _ENGLISH_TOKEN.findall(sentence)
    phrases = set()
    for start, token in enumerate(tokens):
        is_name = start > 0 and token[0].isupper()
        if requires_noun and not (is_name or (start and tokens[start - 1].lower() in _DETERMINERS)):
            continue
        for end, word in enumerate(tokens[start : start + _MAX_WORDS], start):
            if len(word) < 2 or word.lower() in _STOP_WORDS:
                break
            neighbors = tokens[max(start - 1, 1) : start] + tokens[end + 1 : end + 2]
            if not (requires_noun and is_name and any(each[0].isupper() for each in neighbors)):
                phrases.add(" ".join([*tokens[start:end], _singularize_noun(word)]))
    # The first word's capital may only mark the start of the sentence.
    return phrases if requires_noun else phrases | {p[0].lower() + p[1:] for p in phrases}


def _singularize_noun(word: str) -> str:
    """The longest spelling is the likeliest (house, not hous), except after -ies or a sibilant."""
    if not word.islower() or word == "people":
        return word
    bases = [base for base, _ in find_base_forms(word) if pluralize_noun(base) == word]
    is_shortened = _PLURAL_IN_ES.search(word) and not word.endswith("daches")
    return (min if is_shortened else max)(
        (base for base in bases if not base.endswith("is")), key=len, default=word
    )
