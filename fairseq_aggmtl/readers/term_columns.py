"""Where the columns and header of a table of terms differ from those of a table of sentences."""

import re
from collections.abc import Sequence
from itertools import zip_longest

from fairseq_aggmtl.languages.registry import get_language
from fairseq_aggmtl.languages.scripts import CJK_PATTERN, JAPANESE_SCRIPT, KANA_PATTERN
from fairseq_aggmtl.readers.column_inference import infer_columns
from fairseq_aggmtl.readers.headings import (
    ends_sentence,
    is_excluded_heading,
    is_text_heading,
    match_heading,
    normalize_heading,
)
from fairseq_aggmtl.utils.errors import UserError

_SOURCE_HEADING = re.compile("source|original|src|原文|ソース")
_TARGET_HEADING = re.compile("target|translation|tgt|訳|译|譯|ターゲット")
_PARTS_OF_SPEECH = frozenset(
    "noun verb adjective adverb phrase n v adj adv 名詞 動詞 形容詞 形容動詞 副詞 固有名詞".split()
) | {"proper noun"}
_MAX_TERM_WORDS = 5


def is_term_row(cells: Sequence[str], langs: Sequence[str]) -> bool:
    """Whether ``cells`` are a term and its translation, even if like headings: 日付 and date."""
    texts = [normalize_heading(cell) for cell in cells if cell.strip()]
    if any(sum(bool(match_heading(text, lang)) for text in texts) == 1 for lang in langs):
        return False
    headings = [text for text in texts if is_text_heading(text) or is_excluded_heading(text, langs)]
    has_roles = all(any(map(role.search, headings)) for role in (_SOURCE_HEADING, _TARGET_HEADING))
    has_scripts = all(any(map(get_language(lang).has_script, texts)) for lang in langs)
    return has_scripts and len(headings) <= 2 and not has_roles


def infer_term_columns(
    rows: Sequence[Sequence[str]], langs: Sequence[str], location: str, *, header: Sequence[str]
) -> list[int]:
    """``infer_columns``, for terms that need not be in their language's script, such as USB."""
    try:
        return infer_columns(rows, langs, location, header=header)
    except UserError:
        columns = {
            index: cells
            for index, column in enumerate(zip_longest(*rows, fillvalue=""))
            if (cells := [cell.strip() for cell in column if cell.strip()])
            and not any(is_excluded_heading(cell, langs) for cell in header[index : index + 1])
            and not _is_annotation(cells)
        }
        if len(columns) == 2 and (indices := _order_two_columns(columns, langs)):
            return indices
        kept = [[cell * (index in columns) for index, cell in enumerate(row)] for row in rows]
    return infer_columns(kept, langs, location, header=header)


def _is_annotation(cells: list[str]) -> bool:
    """Whether a column has row numbers, parts of speech or definitions."""
    count = sum(
        cell.isdecimal()
        or normalize_heading(cell).rstrip(".") in _PARTS_OF_SPEECH
        or ends_sentence(cell)
        or len(cell.split()) > _MAX_TERM_WORDS
        for cell in cells
    )
    return 2 * count > len(cells)


def _order_two_columns(columns: dict[int, list[str]], langs: Sequence[str]) -> list[int] | None:
    """The Japanese column and the other one, unless nothing tells them apart."""
    language = get_language(langs[1])

    def is_japanese(cell: str) -> bool:
        if language.has_spaces:
            return bool(CJK_PATTERN.search(cell))
        return bool(KANA_PATTERN.search(cell)) or (
            JAPANESE_SCRIPT.fits_character_set(cell)
            and not language.script.fits_character_set(cell)
        )

    def is_other(cell: str) -> bool:
        return not (language.has_spaces or JAPANESE_SCRIPT.fits_character_set(cell))

    counts = {
        index: sum(map(is_japanese, cells)) - sum(map(is_other, cells))
        for index, cells in columns.items()
    }
    first, second = sorted(columns, key=lambda index: -counts[index])
    if columns[first] == columns[second]:
        return [first, second]
    if counts[first] <= max(2 * counts[second], counts[second]):
        return None
    # An identifier such as IPv6 is written alike in all languages.
    other_cells = [cell for cell in columns[second] if not re.search(r"[A-Z]{2}|\d", cell)]
    is_in_script = 2 * sum(map(language.has_script, other_cells)) >= len(other_cells)
    return [first, second] if is_in_script else None
