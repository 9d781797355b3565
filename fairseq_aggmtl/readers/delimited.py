"""Rows of cells from TSV, CSV and ``|||`` files."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from fairseq_aggmtl.languages.scripts import CJK_PATTERN
from fairseq_aggmtl.readers.text_files import (
    MAX_SENTENCE,
    get_content_suffix,
    read_chunks,
    read_lines,
)
from fairseq_aggmtl.utils.errors import UserError

MAX_ROW = 20 * MAX_SENTENCE  # characters in one line of a table

_BARS = " ||| "
_SAMPLE_LINES = 200
_QUOTED_CELL = r'"[^"]*(?:""[^"]*)*"'
_CELL = rf'(?:{_QUOTED_CELL}|[^"\t]*)'
_QUOTED_ROW = re.compile(rf"{_CELL}(?:\t{_CELL})*")
_QUOTED_SPEECH = re.compile(r"(?:^|\t)[「『“][^\t]*[」』”]。?(?:\t|$)")
_DELIMITER_HINT = re.compile(r"sep=([,;|\t])")  # Excel's convention for the first line
_MAX_LINES_IN_A_CELL = 50
_MIN_WRAPPED_CELLS = 3


def read_delimited_rows(path: Path, encoding: str | None) -> Iterator[tuple[int, list[str]]]:
    def iterate_lines() -> Iterator[str]:
        return read_lines(path, encoding, limit=MAX_ROW)

    delimiter, skipped_count = read_delimiter(path, encoding)
    has_crlf = "\r\n" in next(read_chunks(path, encoding), "")
    data_lines = islice(iterate_lines(), skipped_count, None)
    number = skipped_count + 1
    if delimiter == _BARS or (
        delimiter == "\t" and not _has_spreadsheet_quotes(iterate_lines(), has_crlf)
    ):
        yield from enumerate((line.split(delimiter) for line in data_lines), start=number)
        return
    rows = csv.reader(
        (line + "\n" for line in data_lines),
        delimiter=delimiter,
        strict=True,
        skipinitialspace=True,
    )
    try:
        for cells in rows:
            last_number = skipped_count + rows.line_num
            if last_number > number and _is_merged_record(cells, delimiter):
                raise csv.Error(f"it includes the rows up to line {last_number:,}")
            yield number, cells
            number = last_number + 1
    except csv.Error as error:
        raise UserError(
            f"{path}, line {number:,}: a quoted cell is broken or too long ({error}); close the "
            'quote, and write a quote inside a cell as ""'
        ) from None


def read_delimiter(path: Path, encoding: str | None) -> tuple[str, int]:
    """The delimiter, and the number of leading lines that only declare it."""
    sample = list(islice(read_lines(path, encoding, limit=MAX_ROW), _SAMPLE_LINES))
    if sample and (hint := _DELIMITER_HINT.fullmatch(sample[0])):
        return hint[1], 1
    return _detect_delimiter(sample, get_content_suffix(path)), 0


def _is_merged_record(cells: list[str], delimiter: str) -> bool:
    """Whether every line of a multi-line record is a row itself: two stray quotes joined them."""
    lines = filter(str.strip, delimiter.join(cells).split("\n"))
    return len(cells) > 1 and all(
        line.count(delimiter) >= len(cells) - 1 and CJK_PATTERN.search(line) for line in lines
    )


def _detect_delimiter(sample: list[str], suffix: str) -> str:
    """A tab or bars if most lines have one, or else the delimiter with the most regular count."""
    text = "\n".join(sample)
    lines = (re.sub(_QUOTED_CELL, "", text) if suffix == ".csv" else text).split("\n")
    filled_count = sum(map(bool, lines))

    def score_delimiter(delimiter: str) -> int:
        counts = Counter(line.count(delimiter) for line in lines if delimiter in line)
        if delimiter in ("\t", _BARS) and suffix != ".csv" and 2 * counts.total() > filled_count:
            return filled_count
        return max(counts.values(), default=0)

    return max(("\t", _BARS, ";", ",", "|"), key=score_delimiter)


def _has_spreadsheet_quotes(lines: Iterator[str], has_crlf: bool) -> bool:
    """Whether quotes in a tab-separated file wrap cells, or are part of the sentences.

    They wrap cells if every one is well-formed, and all text is wrapped, or some cell has an
    escaped quote or a line break, or exactly the cells with commas are wrapped, as Excel does.
    The last can hold by chance for a few quotations, so these also need Excel's CRLF line ends.
    """
    all_wrapped = only_commas_wrapped = True
    has_escapes = False
    wrapped_count = 0
    for row in _join_quoted_lines(lines):
        if '"' not in row:
            all_wrapped = all_wrapped and "\t" not in row.strip()
            only_commas_wrapped = only_commas_wrapped and not ("," in row and "\t" in row)
            continue
        wrapped = [cell[1:-1] for cell in re.findall(_QUOTED_CELL, row)]
        if not _QUOTED_ROW.fullmatch(row) or any("\n" in cell and "\t" in cell for cell in wrapped):
            return False
        unwrapped = re.sub(_QUOTED_CELL, "", row)
        wrapped_count += len(wrapped)
        all_wrapped &= not any(map(str.isalpha, unwrapped))
        has_escapes |= any(re.search('["\t\n]', cell) for cell in wrapped)
        only_commas_wrapped &= (
            all("," in cell for cell in wrapped)
            and "," not in unwrapped
            and not _QUOTED_SPEECH.search(unwrapped)  # then the translation is a quotation too
        )
    is_from_excel = only_commas_wrapped and (has_crlf or wrapped_count >= _MIN_WRAPPED_CELLS)
    return wrapped_count > 0 and (all_wrapped or has_escapes or is_from_excel)


def _join_quoted_lines(lines: Iterator[str]) -> Iterable[str]:
    for row in lines:
        if row.count('"') % 2:
            for line in islice(lines, _MAX_LINES_IN_A_CELL):
                row += "\n" + line
                if line.count('"') % 2:
                    break
        yield row
