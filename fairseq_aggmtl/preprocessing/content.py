"""Content filters: training pairs that are untranslated, swapped or in another language.

Each rule needs positive evidence, since Japanese can be all kanji, a name can be the same on both
sides, and a sentence can quote another language.
"""

from collections.abc import Sequence

from fairseq_aggmtl.languages.language import Language
from fairseq_aggmtl.languages.registry import STEMMED_LANGUAGE, get_language

UNTRANSLATED = "untranslated"
SWAPPED = "swapped"
WRONG_LANGUAGE = "in another language"
CONTENT_REASONS = (UNTRANSLATED, SWAPPED, WRONG_LANGUAGE)

_STEMMED = get_language(STEMMED_LANGUAGE)


def find_content_drop_reason(texts: Sequence[str], other_lang: str) -> str | None:
    """``texts`` is a sentence of the stemmed language and its translation into ``other_lang``."""
    sentence, translation = texts
    other = get_language(other_lang)
    # Languages that share a script can spell a name alike, but not a sentence.
    is_copied_sentence = sentence == translation and sentence.endswith("。")
    if not (is_copied_sentence or _STEMMED.is_foreign(sentence) or other.is_foreign(translation)):
        return None
    if _extract_letters(sentence) == _extract_letters(translation):
        return UNTRANSLATED
    if _has_stemmed_letter(translation, other) and not _has_stemmed_letter(sentence, other):
        return SWAPPED
    return WRONG_LANGUAGE


def _extract_letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.casefold()))


def _has_stemmed_letter(text: str, other: Language) -> bool:
    """Whether ``text`` has a letter that the stemmed language uses and ``other`` does not."""
    letters = "".join(_STEMMED.script.find_words(text))
    return len(letters) > other.script.count_letters(letters)
