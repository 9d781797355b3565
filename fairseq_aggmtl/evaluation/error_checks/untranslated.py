"""Finds text of a translation that is not in the target language.

A name in capitals, a unit, and a short quotation or gloss may stay in the source's script.
"""

import functools
import re
from collections.abc import Iterator

from fairseq_aggmtl.languages.function_words import NAME_PARTICLES
from fairseq_aggmtl.languages.language import Language
from fairseq_aggmtl.languages.scripts import HAN_PATTERN, KANA_PATTERN, Script, remove_quotations
from fairseq_aggmtl.text_processing.identifiers import UNITS

_UNKNOWN_WORD = "<unk>"
_MIN_WORD_BYTES = 3  # three Latin letters, or one Hangul syllable
_MIN_QUOTED_WORDS, _MIN_QUOTED_CHARACTERS = 3, 8  # of a quotation that is prose, and not a gloss
_MAX_ACRONYM_LENGTH = 6
_TERMINATORS = tuple(".?!。？！")


def find_untranslated_text(
    text: str, translation: str, source: Language, target: Language
) -> list[str]:
    """``text`` is the source. Both texts are normalized, and lack what must be copied."""
    if _UNKNOWN_WORD in translation:
        return [_UNKNOWN_WORD]
    if not source.script.find_words(text):
        return []
    if _is_copy(text, translation, source, target):
        return [translation]
    words = list(_find_foreign_words(text, translation, source, target))
    if words and not _is_prose(words, source):
        words = list(_find_foreign_words(text, remove_quotations(translation), source, target))
    return [translation] if target.is_foreign(translation) else words


def _is_copy(text: str, translation: str, source: Language, target: Language) -> bool:
    if not source.script.find_words(translation):
        return False
    letters, translated = ("".join(filter(str.isalpha, each)) for each in (text, translation))
    if letters.casefold() != translated.casefold():
        return False
    if target.script.find_words(letters):  # in a shared script, a name can be spelled alike
        return text.endswith(_TERMINATORS) and len(letters) > 2
    return not (letters.isupper() and len(letters) <= _MAX_ACRONYM_LENGTH)


def _find_foreign_words(
    text: str, translation: str, source: Language, target: Language
) -> Iterator[str]:
    for word in _compile_word(source.script).findall(translation):
        if source.has_spaces:
            is_ordinary = word == word.lower() and len(word.encode()) >= _MIN_WORD_BYTES
            is_foreign = (
                is_ordinary
                and word not in UNITS
                and word not in NAME_PARTICLES
                and not target.script.find_words(word)
                and word in text.lower()
            )
        else:
            is_foreign = target.script.count_letters(word) < len(word) or any(
                not _is_in_character_set(character, target.script) and character in text
                for character in word
            )
        if is_foreign:
            yield word


def _is_prose(words: list[str], source: Language) -> bool:
    if source.has_spaces:
        return len(words) >= _MIN_QUOTED_WORDS
    return any(  # a gloss is a name in kanji, or a reading in kana
        len(word) >= _MIN_QUOTED_CHARACTERS
        and KANA_PATTERN.search(word)
        and HAN_PATTERN.search(word)
        for word in words
    )


@functools.cache
def _compile_word(script: Script) -> re.Pattern[str]:
    letter = f"[{script.letters}]"
    return re.compile(f"{letter}+(?:[-']{letter}+)*" if script.has_spaces else f"{letter}+")


@functools.cache
def _is_in_character_set(character: str, script: Script) -> bool:
    return script.fits_character_set(character)
