"""Inferring the languages' columns from a table's contents."""

import re
import shlex
from collections import defaultdict
from collections.abc import Callable, Sequence
from os.path import commonprefix

from fairseq_aggmtl.languages.registry import (
    STEMMED_LANGUAGE,
    detect_sample_language,
    get_language,
)
from fairseq_aggmtl.languages.scripts import HAN_PATTERN
from fairseq_aggmtl.languages.word_evidence import (
    identify_by_function_words,
)
from fairseq_aggmtl.readers.errors import MissingLanguageError, NoColumnsError
from fairseq_aggmtl.readers.headings import (
    HeadingMatch,
    ends_sentence,
    is_excluded_heading,
    is_text_heading,
    match_heading,
    names_other_language,
)
from fairseq_aggmtl.readers.variants import select_variant

_SAMPLE_CELL_LENGTH = 500
_MIN_BOILERPLATE_PREFIX = 10
_MIN_ACCEPTED_SHARE = 0.7


def format_columns_flag(columns: Sequence[int | str]) -> str:
    """The ``--columns`` flag for 0-based indices or names, quoted for a shell."""
    names = (str(column + 1) if isinstance(column, int) else column for column in columns)
    return f"--columns {shlex.quote(','.join(names))}"


def fits_language(cells: Sequence[str], lang: str) -> bool:
    """Whether few of ``cells`` are evidently not in ``lang``."""
    foreign_count = sum(map(get_language(lang).is_foreign, cells))
    return len(cells) - foreign_count >= _MIN_ACCEPTED_SHARE * len(cells)


def infer_columns(
    rows: Sequence[Sequence[str]],
    langs: Sequence[str],
    location: str,
    *,
    header: Sequence[str] = (),
    keys: Sequence[str] = (),
) -> list[int]:
    """The index of each language's column in ``rows``.

    ``header`` rules columns in or out. Errors name the columns by ``keys``, or else by number.
    """
    columns: dict[int, list[str]] = defaultdict(list)
    for cells in rows:
        for index, cell in enumerate(cells):
            if cell and cell.strip():
                columns[index].append(cell[:_SAMPLE_CELL_LENGTH].strip())
    headings = dict(enumerate(header))
    for index, cell in headings.items():
        if is_excluded_heading(cell, langs):
            columns.pop(index, None)

    candidates: list[list[int]] = []
    for lang in langs:
        eligible = _select_eligible_columns(columns, headings, lang, langs, len(rows))
        candidates.append(_find_candidates(eligible, headings, lang, location))
        if not candidates[-1]:
            raise MissingLanguageError(
                f"{location} has no {get_language(lang).name} column; add one, check --lang, or "
                f"give the {' and '.join(langs)} columns with --columns"
            )
        if len(candidates[-1]) == 1:
            del columns[candidates[-1][0]]
    for indices in candidates[:-1]:  # a later language may have taken one of these
        indices[:] = [index for index in indices if index in columns] or indices
    if all(len(indices) == 1 for indices in candidates):
        return [indices[0] for indices in candidates]
    raise NoColumnsError(describe_ambiguity(candidates, langs, location, keys))


def describe_ambiguity(
    candidates: Sequence[Sequence[int]],
    langs: Sequence[str],
    location: str,
    keys: Sequence[str] = (),
) -> str:
    lang, indices = next(pair for pair in zip(langs, candidates, strict=True) if len(pair[1]) > 1)
    example: list[int] = []
    for options in candidates:
        example.append(next((index for index in options if index not in example), options[0]))
    names = ", ".join(repr(keys[index]) if keys else str(index + 1) for index in indices[:10])
    flag = format_columns_flag([keys[index] if keys else index for index in example])
    return (
        f"{location} has {len(indices)} possible {get_language(lang).name} columns ({names}); "
        f"choose the {' and '.join(langs)} columns, as in {flag}"
    )


def _select_eligible_columns(
    columns: dict[int, list[str]],
    headings: dict[int, str],
    lang: str,
    langs: Sequence[str],
    row_count: int,
) -> dict[int, list[str]]:
    """``columns`` without the notes, labels and other languages in the script of ``lang``."""
    if lang == STEMMED_LANGUAGE:
        return columns
    language, stemmed_language = get_language(lang), get_language(STEMMED_LANGUAGE)
    has_language_headings = any(names_other_language(cell, langs) for cell in headings.values())
    identified = {index: identify_by_function_words(cells) for index, cells in columns.items()}
    has_other_translation = has_language_headings or bool({*identified.values()} - {None, lang})

    def is_eligible(cells: list[str], heading: str, identified_lang: str | None) -> bool:
        if match_heading(heading, lang):
            return True
        if language.has_spaces and identified_lang:
            return identified_lang == lang
        if is_text_heading(heading) or detect_sample_language(cells) == language.stream:
            return True
        if language.has_spaces and not has_other_translation:
            return True
        if language.has_spaces:
            is_prose = 2 * sum(map(ends_sentence, cells)) > len(cells)
            return is_prose and not (has_language_headings or _is_boilerplate(cells))
        # Notes, categories and speakers in kanji have the script of Chinese.
        if any(map(stemmed_language.is_foreign, filter(language.has_script, cells))):
            return True
        return not has_language_headings and 2 * len(set(cells)) > row_count

    return {
        index: cells
        for index, cells in columns.items()
        if is_eligible(cells, headings.get(index, ""), identified[index])
    }


def _find_candidates(
    columns: dict[int, list[str]], headings: dict[int, str], lang: str, location: str
) -> list[int]:
    language = get_language(lang)
    shares = {
        index: sum(map(language.has_script, cells)) / len(cells)
        for index, cells in sorted(columns.items())
    }
    # Japanese technical text has cells that are all Latin; Chinese must be told from Japanese.
    min_share = 0.25 if lang == STEMMED_LANGUAGE else 0.5
    candidates = [index for index in shares if shares[index] >= min_share]

    def prefer_columns(predicate: Callable[[int], object]) -> None:
        if len(candidates) > 1:
            candidates[:] = list(filter(predicate, candidates)) or candidates

    def detect_column_language(index: int) -> str | None:
        return detect_sample_language(columns[index], [lang], min_letters=1)

    prefer_columns(lambda i: match_heading(headings.get(i, ""), lang) > HeadingMatch.PARTIAL)
    prefer_columns(lambda index: not _is_boilerplate(columns[index]))
    # A column of notes, speakers or categories has few distinct values.
    counts = {i: len({re.sub(r"\d+", "", cell) for cell in columns[i]}) for i in candidates}
    prefer_columns(lambda index: 2 * counts[index] > max(counts.values()))
    prefer_columns(lambda index: shares[index] > 0.5)
    if language.has_spaces:
        prefer_columns(lambda index: fits_language(columns[index], lang))
        prefer_columns(lambda index: identify_by_function_words(columns[index]) == lang)
    else:
        prefer_columns(lambda index: any(map(HAN_PATTERN.search, columns[index])))  # not readings
        prefer_columns(lambda index: detect_column_language(index) in (language.stream, None))
    samples = {index: (headings.get(index, ""), columns[index]) for index in candidates}
    candidates[:] = select_variant(samples, lang, location)
    if not language.has_spaces:
        prefer_columns(lambda index: detect_column_language(index) == language.stream)
    return candidates


def _is_boilerplate(cells: list[str]) -> bool:
    """Whether all cells start alike, as license and attribution strings do."""
    return len(cells) > 1 and len(commonprefix(cells)) >= _MIN_BOILERPLATE_PREFIX
