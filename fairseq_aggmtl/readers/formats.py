"""Choosing the reader for a table by its file suffix."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

from fairseq_aggmtl.readers.columns import (
    HEADER_ROWS,
    SAMPLE_ROWS,
    ColumnNames,
    NumberedCells,
    Row,
    get_leading_texts,
    select_columns,
)
from fairseq_aggmtl.readers.delimited import read_delimited_rows, read_delimiter
from fairseq_aggmtl.readers.errors import NoColumnsError
from fairseq_aggmtl.readers.json_records import read_json_keys, read_json_mapping, read_json_rows
from fairseq_aggmtl.readers.text_files import get_content_suffix
from fairseq_aggmtl.readers.translation_memory import read_memory_rows, read_memory_tags
from fairseq_aggmtl.readers.workbook import UnusableCell, read_worksheets
from fairseq_aggmtl.utils.errors import UserError

_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_MEMORY_SUFFIXES = (".tmx", ".xlf", ".xliff", ".sdlxliff", ".mxliff", ".mqxliff", ".tbx", ".xml")
_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
TABLE_SUFFIXES = (".tsv", ".csv", ".txt", *_JSON_SUFFIXES, *_MEMORY_SUFFIXES, *_WORKBOOK_SUFFIXES)
_ARCHIVE_SUFFIXES = (".zip", ".tar", ".tgz", ".7z", ".zst")
_UNSUPPORTED_SUFFIXES = (".xls", ".xlsb", ".ods", ".numbers", ".parquet", ".docx", ".pdf")


def read_table_rows(
    path: Path,
    langs: Sequence[str],
    names: ColumnNames,
    encoding: str | None,
    peer_langs: Sequence[str],
    *,
    has_terms: bool = False,
) -> Iterator[Row]:
    suffix = get_content_suffix(path)
    if suffix in _JSON_SUFFIXES:
        if has_terms and (items := read_json_mapping(path, langs, encoding)):
            return select_columns(
                enumerate(items, 1), langs, names, str(path), is_delimited=False, has_terms=True
            )
        return read_json_rows(path, langs, names, encoding, has_terms=has_terms)
    if suffix in _MEMORY_SUFFIXES:
        return read_memory_rows(path, langs, names, encoding)
    if suffix in _WORKBOOK_SUFFIXES:
        return _read_workbook_rows(path, langs, names, has_terms)
    _check_supported(path)
    rows = read_delimited_rows(path, encoding)
    # No term contains a tab, so the extra cells of a TSV are notes.
    is_delimited = not has_terms or read_delimiter(path, encoding)[0] != "\t"
    return select_columns(
        rows,
        langs,
        names,
        str(path),
        is_delimited=is_delimited,
        peer_langs=peer_langs,
        has_terms=has_terms,
    )


def read_label_groups(path: Path, encoding: str | None) -> list[list[str]]:
    """What may name a table's languages: its tags, its keys, or each of its first rows."""
    suffix = get_content_suffix(path)
    if suffix in _JSON_SUFFIXES:
        return read_json_keys(path, encoding)
    if suffix in _MEMORY_SUFFIXES:
        return [read_memory_tags(path, encoding)]
    _check_supported(path)
    sheets = read_sheets(path, encoding)
    return [cells for _, rows in sheets for _, cells in islice(rows, HEADER_ROWS)]


def read_term_rows(path: Path, langs: Sequence[str], encoding: str | None) -> list[Row]:
    """The rows of a glossary. ``langs`` has the stemmed language first."""
    try:
        return list(read_table_rows(path, langs, [None, None], encoding, (), has_terms=True))
    except UserError as error:
        cause, _, advice = str(error).rpartition("; ")
        if "--columns" not in advice and "--lang" not in advice:  # these are a corpus's flags
            raise
        raise UserError(
            f"{cause}; a glossary needs one column of terms for each language, with the headings "
            f"{' and '.join(langs)}"
        ) from None


def read_sheets(path: Path, encoding: str | None) -> Iterator[tuple[str, Iterator[NumberedCells]]]:
    """Each sheet's title and numbered rows. A delimited file is one sheet, titled by its name.

    Consume a sheet's rows before advancing to the next sheet.
    """
    if get_content_suffix(path) in _WORKBOOK_SUFFIXES:
        yield from read_worksheets(path)
    else:
        yield path.name, read_delimited_rows(path, encoding)


def _check_supported(path: Path) -> None:
    if (suffix := get_content_suffix(path)) in _ARCHIVE_SUFFIXES + _UNSUPPORTED_SUFFIXES:
        advice = "unpack it" if suffix in _ARCHIVE_SUFFIXES else "save it as xlsx or CSV"
        raise UserError(f"{path}: {suffix} files are not read; {advice}")


def _read_workbook_rows(
    path: Path, langs: Sequence[str], names: ColumnNames, has_terms: bool
) -> Iterator[Row]:
    """The rows of every sheet. Those of a sheet without the languages' columns are dropped."""
    errors = []
    has_rows = False
    for title, sheet_rows in read_worksheets(path):
        filled = (row for row in sheet_rows if any(map(str.strip, row[1])))
        sample = list(islice(filled, SAMPLE_ROWS))  # all that select_columns reads before it raises
        location = f"{path} [{title}]"
        try:
            for row in select_columns(
                chain(sample, filled),
                langs,
                names,
                location,
                is_delimited=False,
                has_terms=has_terms,
            ):
                has_rows = True
                reasons = [text.drop_reason for text in row.texts if isinstance(text, UnusableCell)]
                texts = tuple(map(str, row.texts))
                yield Row(
                    row.line, texts, row.drop_reason or next(iter(reasons), None), row.variant
                )
        except NoColumnsError as error:
            errors.append((len(sample), error))
            drop_reason = f"no {'-'.join(langs)} columns in sheet {title!r}"
            for number, cells in chain(sample, filled):
                yield Row(
                    number, tuple(map(str, get_leading_texts(cells, len(langs)))), drop_reason
                )
    if errors and not has_rows:
        raise max(errors, key=lambda entry: entry[0])[1]  # the longest sheet is the likely corpus
