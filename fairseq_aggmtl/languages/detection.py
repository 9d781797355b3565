"""What a text's letters say about which of several languages it is in."""

import re
from collections.abc import Sequence

from fairseq_aggmtl.languages.language import Language
from fairseq_aggmtl.languages.scripts import (
    CHINESE_SCRIPT,
    HAN_PATTERN,
    JAPANESE_SCRIPT,
    KANA_PATTERN,
    LATIN,
    Script,
    remove_quotations,
)

_CJK_CHARACTERS_PER_WORD = 2
_CHINESE_FUNCTION_WORD = re.compile("[的了是我他你这這在不]")


def select_possible_languages(line: str, languages: Sequence[Language]) -> list[Language]:
    """Those of ``languages`` that ``line`` can be in; none if it has no letter of their scripts."""
    text = remove_quotations(line)
    possible = [
        each for each in languages if each.script.find_words(text) and not each.is_foreign(text)
    ]
    if len(possible) < 2:
        return possible
    # No Chinese character set has the Japanese form 駅, or all the forms in 花園大学.
    possible = [each for each in possible if each.script.fits_character_set(text)] or possible
    lengths = [_measure_length(text, language.script) for language in possible]
    return [lang for lang, length in zip(possible, lengths, strict=True) if length == max(lengths)]


def select_sample_languages(
    text: str, languages: Sequence[Language], min_letters: int
) -> list[Language]:
    """Those of ``languages`` whose script dominates ``text``; none if it is mixed or too short."""
    counts = {script: script.count_letters(text) for script in {lang.script for lang in languages}}
    letter_count = max(sum(map(str.isalpha, text)), *counts.values())
    if letter_count < max(min_letters, 1):
        return []
    kana_count, han_count = len(KANA_PATTERN.findall(text)), len(HAN_PATTERN.findall(text))
    if kana_count > 0.2 * letter_count:
        scripts = [JAPANESE_SCRIPT]
    elif han_count > 0.5 * letter_count:
        # Japanese names and headings can be all kanji, so Chinese needs its function words too.
        has_function_words = len(_CHINESE_FUNCTION_WORD.findall(text)) > 0.04 * han_count
        is_chinese = has_function_words and kana_count < 0.01 * letter_count
        scripts = [CHINESE_SCRIPT] if is_chinese else []
    else:
        # Text in any script cites Latin names and terms.
        scripts = [
            script
            for script, count in counts.items()
            if script.has_spaces and count > (0.95 if script == LATIN else 0.5) * letter_count
        ]
    return [language for language in languages if language.script in scripts]


def _measure_length(text: str, script: Script) -> int:
    """In CJK characters. Capitalized words do not count: they may be names in any language."""
    if not script.has_spaces:
        return script.count_letters(text)
    return _CJK_CHARACTERS_PER_WORD * sum(word == word.lower() for word in script.find_words(text))
