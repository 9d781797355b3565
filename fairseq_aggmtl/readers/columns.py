"""Splitting a table into title rows, header and data, and selecting the languages' columns."""

import re
from collections.abc import Generator, Iterator, Sequence
from itertools import chain, islice
from operator import itemgetter
from typing import NamedTuple

from fairseq_aggmtl.languages.registry import get_language
from fairseq_aggmtl.languages.scripts import CJK_PATTERN
from fairseq_aggmtl.readers.column_inference import (
    describe_ambiguity,
    format_columns_flag,
    infer_columns,
)
from fairseq_aggmtl.readers.errors import MissingLanguageError, NoColumnsError
from fairseq_aggmtl.readers.headings import (
    HeadingMatch,
    ends_sentence,
    find_headings,
    is_label,
    is_text_heading,
    match_heading,
    names_other_language,
    normalize_heading,
)
from fairseq_aggmtl.readers.term_columns import infer_term_columns, is_term_row
from fairseq_aggmtl.readers.variants import parse_variant
from fairseq_aggmtl.utils.errors import UserError

NumberedCells = tuple[int, list[str]]
ColumnNames = Sequence[str | None]  # for each language, its entry of --columns

TITLE = "title row"
HEADER = "header row"
EXTRA_CELLS = "extra cells"
ERROR_CELL = "error cell"
MISSING_TRANSLATION = "missing translation"

SAMPLE_ROWS = 200
HEADER_ROWS = 20
_SPREADSHEET_ERRORS = frozenset(
    "#N/A #NAME? #REF! #VALUE! #DIV/0! #NUM! #NULL! #SPILL! #CALC! #ERROR!".split()
)


class Row(NamedTuple):
    line: int
    texts: tuple[str, ...]  # one for each language asked for
    drop_reason: str | None = None  # set if the reader cannot use the row
    variant: str | None = None  # such as zh-Hant, if the file labels the last text's script


class _Layout(NamedTuple):
    columns: list[int]
    data_start: int  # the index in the sample of the first data row
    header_index: int | None = None
    is_header_certain: bool = False


def parse_column_number(name: str | None) -> int | None:
    """A list index for ``--columns``' numbers, which count from 1, or from -1 at the end."""
    if name is None or not re.fullmatch(r"-?[1-9][0-9]{0,8}", name.strip()):
        return None
    return int(name) - (int(name) > 0)


def select_columns(
    rows: Iterator[NumberedCells],
    langs: Sequence[str],
    names: ColumnNames,
    location: str,
    *,
    is_delimited: bool = True,
    peer_langs: Sequence[str] = (),
    has_terms: bool = False,
) -> Iterator[Row]:
    """One ``Row`` for each non-empty row, except a header that names every language's column.

    If ``is_delimited``, a cell past the last column may come from a delimiter inside a sentence.
    The columns of ``peer_langs`` are part of the table, although short rows lack them.
    ``has_terms`` is set for a glossary, whose rows can look like headings.
    """
    filled = (row for row in rows if any(map(str.strip, row[1])))
    sample = list(islice(filled, SAMPLE_ROWS))
    if not sample:
        return
    while True:
        try:
            layout = _find_layout(sample, langs, names, location, has_terms)
            break
        except MissingLanguageError:
            if not peer_langs:
                raise
            # In a table of several languages, one of them can start at any row.
            sample = yield from _skip_to_new_column(sample, filled, len(langs))
            if not sample:
                raise
    columns, data_start, header_index, is_header_certain = layout
    for index, (line, cells) in enumerate(sample[:data_start]):
        if index != header_index:
            yield Row(line, get_leading_texts(cells, len(langs)), TITLE)
        elif not is_header_certain:
            yield Row(line, _select_cells(cells, columns), HEADER)

    if header_index is None:
        header = None
        cell_counts = (len(cells) for _, cells in sample[data_start:] if len(cells) > max(columns))
        column_count = min(cell_counts, default=0)
        column_count = _extend_column_count(column_count, sample, langs[0], peer_langs, location)
    else:
        header = _select_cells(sample[header_index][1], columns)
        column_count = len(sample[header_index][1])
    variant = parse_variant(header[-1], langs[-1]) if header else None
    checks_cell_count = is_delimited and min(columns) >= 0
    select_texts = itemgetter(*columns)
    for line, cells in chain(sample[data_start:], filled):
        try:
            texts = select_texts(cells)
        except IndexError:
            texts = _select_cells(cells, columns)
        drop_reason = None
        if texts == header:
            drop_reason = HEADER
        elif not _SPREADSHEET_ERRORS.isdisjoint(texts):
            drop_reason = ERROR_CELL
        elif is_delimited and len(cells) == 1:  # a footer or comment line
            drop_reason = MISSING_TRANSLATION
        elif (
            checks_cell_count
            and len(cells) > column_count
            and any(map(str.strip, cells[column_count:]))
        ):
            # The extra cells are notes if they cannot be the remainder of a sentence.
            sentence_ends = list(map(ends_sentence, texts))
            if has_terms:
                raise UserError(
                    f"{location}, line {line:,} has {len(cells)} cells but the table has "
                    f"{column_count}; put quotes around a term that contains the delimiter, or "
                    "give each column a heading"
                )
            if any(names):
                is_intact = _is_pair(texts, langs) and len(set(sentence_ends)) == 1
                drop_reason = None if is_intact else EXTRA_CELLS
            elif not (all(sentence_ends) and _is_pair(texts, langs)):
                raise UserError(
                    f"{location}, line {line:,} has {len(cells)} cells but the table has "
                    f"{column_count}; put quotes around a cell that contains the delimiter or, if "
                    f"the extra cells are notes, pass {format_columns_flag(columns)}"
                )
        yield Row(line, texts, drop_reason, variant)


def _skip_to_new_column(
    sample: list[NumberedCells], rows: Iterator[NumberedCells], side_count: int
) -> Generator[Row, None, list[NumberedCells]]:
    """Drop rows until one fills a column that is empty in ``sample``; return the next sample."""
    known = {index for _, cells in sample for index, cell in enumerate(cells) if cell.strip()}
    for line, cells in chain(sample, rows):
        if any(cell.strip() for index, cell in enumerate(cells) if index not in known):
            return [(line, cells), *islice(rows, SAMPLE_ROWS - 1)]
        yield Row(line, get_leading_texts(cells, side_count), MISSING_TRANSLATION)
    return []


def _extend_column_count(
    column_count: int,
    sample: list[NumberedCells],
    lang: str,
    peer_langs: Sequence[str],
    location: str,
) -> int:
    """The column count of a headerless table, given that of its shortest rows."""
    late_count = 0
    for peer in peer_langs:
        try:
            columns = _find_layout(sample, (lang, peer), (None, None), location).columns
            column_count = max(column_count, max(columns) + 1)
        except NoColumnsError:
            late_count += 1  # its column starts after the sample
    return column_count + late_count


def get_leading_texts(cells: Sequence[str], count: int) -> tuple[str, ...]:
    """The first ``count`` non-empty cells, padded, to identify a dropped row in the log."""
    return tuple(islice(chain(filter(str.strip, cells), [""] * count), count))


def _select_cells(cells: list[str], columns: list[int]) -> tuple[str, ...]:
    return tuple(cells[i] if -len(cells) <= i < len(cells) else "" for i in columns)


def _is_pair(texts: Sequence[str], langs: Sequence[str]) -> bool:
    return all(get_language(lang).has_script(text) for text, lang in zip(texts, langs, strict=True))


def _find_layout(
    sample: list[NumberedCells],
    langs: Sequence[str],
    names: ColumnNames,
    location: str,
    has_terms: bool = False,
) -> _Layout:
    table = [cells for _, cells in sample]
    if layout := _find_named_header(sample, langs, names, location):
        return layout

    first_index = next((i for i, cells in enumerate(table) if _count_filled_cells(cells) > 1), 0)
    starts_with_term = has_terms and is_term_row(table[first_index], langs)
    if any(names):
        columns = _parse_column_numbers(names, max(map(len, table)), location)
    else:
        has_header = not starts_with_term and _has_known_headings(table[first_index:], langs)
        columns = (infer_term_columns if has_terms else infer_columns)(
            table[first_index + has_header :] or table,
            langs,
            location,
            header=table[first_index] if has_header else (),
        )
    for index, cells in enumerate(table[:HEADER_ROWS]):
        texts = _select_cells(cells, columns)
        if has_terms and is_term_row(cells, langs):
            continue
        if _are_headings(texts, langs) and not _is_below_data(sample, index, columns, langs):
            return _Layout(columns, index + 1, index)
    if first_index >= HEADER_ROWS:  # too many for a title: rows that lack their translation
        return _Layout(columns, 0)
    # A Japanese term can be in Latin letters, as PC is.
    if has_terms and _is_pair(_select_cells(table[first_index], columns)[1:], langs[1:]):
        return _Layout(columns, first_index)
    if _is_unlike_data(table[first_index], table[first_index + 1 :], columns, langs):
        return _Layout(columns, first_index + 1, first_index)
    return _Layout(columns, first_index)


def _find_named_header(
    sample: list[NumberedCells], langs: Sequence[str], names: ColumnNames, location: str
) -> _Layout | None:
    """The layout, if one of the first rows has a heading for every language."""
    table = [cells for _, cells in sample]
    matches = [
        _match_header(table[index:], langs, names, location)
        for index in range(min(len(table), HEADER_ROWS))
    ]
    for index, candidates in enumerate(matches):
        if candidates is None:
            continue
        columns = [indices[0] for indices in candidates]
        selected = [_select_cells(cells, columns) for _, cells in sample]
        if 2 * selected.count(selected[index]) > max(len(sample), 2):
            continue  # these columns give each row's languages
        is_certain = any(names) or all(map(_names_language, selected[index], langs))
        is_below_data = _is_below_data(sample, index, columns, langs)
        is_ambiguous = max(map(len, candidates)) > 1
        if is_below_data and (is_ambiguous or not is_certain):
            continue
        if is_ambiguous:
            raise UserError(describe_ambiguity(candidates, langs, location))
        if is_below_data:
            return _Layout(columns, 0, index)
        while matches[index + 1 : index + 2] == [candidates]:  # a header in two languages
            index += 1
        return _Layout(columns, index + 1, index, is_certain)
    return None


def _count_filled_cells(cells: Sequence[str]) -> int:
    return sum(map(bool, map(str.strip, cells)))


def _match_header(
    table: list[list[str]], langs: Sequence[str], names: ColumnNames, location: str
) -> list[list[int]] | None:
    """The candidate columns of each language, if the first row has a heading for every one."""

    def read_column(index: int) -> list[str]:
        return [row[index] for row in table[1:] if index < len(row)]

    cells = table[0]
    candidates = []
    for lang, name in zip(langs, names, strict=True):
        column = parse_column_number(name)
        if column is None:
            candidates.append(find_headings(cells, lang, name, location, read_column))
        else:
            is_named = _names_language(_select_cells(cells, [column])[0], lang)
            candidates.append([column] if is_named else [])
        if not candidates[-1]:
            return None
    return candidates


def _is_below_data(
    sample: list[NumberedCells], index: int, columns: list[int], langs: Sequence[str]
) -> bool:
    """Whether the rows above ``sample[index]`` are sentence pairs, as opposed to a title block."""
    above = [_select_cells(cells, columns) for _, cells in sample[:index]]
    pairs = [texts for texts in above if _is_pair(texts, langs)]
    if any(all(map(ends_sentence, texts)) for texts in pairs):
        return True
    return 2 * len(pairs) > index and sample[index - 1][0] + 1 == sample[index][0]


def _parse_column_numbers(names: ColumnNames, column_count: int, location: str) -> list[int]:
    columns = []
    for name in names:
        column = parse_column_number(name)
        if column is None or not -column_count <= column < column_count:
            raise MissingLanguageError(
                f"{location} has no column {name!r}; give --columns headings from one of the "
                f"first {HEADER_ROWS} rows, or numbers from 1 to {column_count}"
            )
        columns.append(column)
    return columns


def _names_language(cell: str, lang: str) -> bool:
    return match_heading(cell, lang) > HeadingMatch.PARTIAL


def _has_known_headings(table: list[list[str]], langs: Sequence[str]) -> bool:
    """Whether the first row has a known heading that the second row does not repeat."""
    return any(
        is_text_heading(cell)
        or names_other_language(cell, langs)
        or any(_names_language(cell, lang) for lang in langs)
        for cell in set(table[0]).difference(*table[1:2])
    )


def _are_headings(texts: Sequence[str], langs: Sequence[str]) -> bool:
    """Whether ``texts`` is like ``Source, Target`` or ``例文, English``, not ``英語, English``."""
    if not all(text.strip() and is_label(text) for text in texts):
        return False
    return all(map(is_text_heading, texts)) or any(
        _names_language(text, lang) and sum(bool(match_heading(t, lang)) for t in texts) == 1
        for text, lang in zip(texts, langs, strict=True)
    )


def _is_unlike_data(
    cells: list[str], below: list[list[str]], columns: list[int], langs: Sequence[str]
) -> bool:
    """Whether ``cells`` are labels whose scripts or types differ from the rows ``below``."""
    texts = _select_cells(cells, columns)
    if not below or not all(map(is_label, texts)) or len(set(map(normalize_heading, texts))) == 1:
        return False
    if all(row[0].strip().isdecimal() for row in below) and any(map(str.isalpha, cells[0])):
        return True  # a heading over row numbers
    has_other_script = any(
        bool(CJK_PATTERN.search(text)) == get_language(lang).has_spaces
        for text, lang in zip(texts, langs, strict=True)
    )
    is_swapped = _is_pair(texts[::-1], langs)
    return has_other_script and not is_swapped and _is_pair(_select_cells(below[0], columns), langs)
