"""Puts back the spans that a translation lacks."""

import re

from fairseq_aggmtl.languages.language import Language
from fairseq_aggmtl.text_processing.masking import SpanTable
from fairseq_aggmtl.text_processing.preprocessor import strip_final_punctuation
from fairseq_aggmtl.tokenization.placeholders import SpanKind

_DIGITS = re.compile(r"\d+(?:[,.:]\d+)*")


def insert_masks(
    text: str, masks: list[str], source_text: str, table: SpanTable, target: Language
) -> str:
    """Each of ``masks`` gets its relative position in ``source_text``, between two words.

    A number replaces one that the model has invented instead, if there is any.
    """
    numbers = [table.spans[mask] for mask in table.list_masks(source_text) if mask not in masks]
    for mask in masks:
        invented = (
            match
            for match in _DIGITS.finditer(text)
            if table.spans[mask].kind is SpanKind.NUMBER
            and not any(number.is_in(match[0]) for number in numbers)
        )
        if match := next(invented, None):
            text = text[: match.start()] + mask + text[match.end() :]
            continue
        share = source_text.index(mask) / max(len(strip_final_punctuation(source_text)) - 1, 1)
        boundaries = _list_word_boundaries(strip_final_punctuation(text), target)
        offset = boundaries[round(min(share, 1) * (len(boundaries) - 1))]
        if table.spans[mask].kind is SpanKind.CLOSE:  # a pair of tags encloses at least one word
            minimum = text.find(table.partners[mask]) + 2
            offset = next((each for each in boundaries if each >= max(offset, minimum)), offset)
        padded = (f" {mask}" if offset else f"{mask} ") if target.has_spaces and text else mask
        text = text[:offset] + padded + text[offset:]
    return text


def _list_word_boundaries(text: str, language: Language) -> list[int]:
    """The offsets of the start of ``text`` and of each word's end."""
    if language.has_spaces:
        return [0, *(match.end() for match in re.finditer(r"\S+", text))]
    boundaries = [0]
    for token in language.tokenize(text):
        if (offset := text.find(word := language.detokenize([token]), boundaries[-1])) >= 0:
            boundaries.append(offset + len(word))
    return boundaries
