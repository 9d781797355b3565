"""Rows from JSON Lines and from JSON documents, whose records can be nested at any depth."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from fairseq_aggmtl.readers.column_inference import describe_ambiguity, infer_columns
from fairseq_aggmtl.readers.columns import (
    MISSING_TRANSLATION,
    SAMPLE_ROWS,
    ColumnNames,
    Row,
    get_leading_texts,
    parse_column_number,
    select_columns,
)
from fairseq_aggmtl.readers.delimited import MAX_ROW
from fairseq_aggmtl.readers.errors import MissingLanguageError
from fairseq_aggmtl.readers.headings import find_headings, is_excluded_heading, is_text_heading
from fairseq_aggmtl.readers.term_columns import is_term_row
from fairseq_aggmtl.readers.text_files import read_chunks, read_lines
from fairseq_aggmtl.readers.variants import parse_variant
from fairseq_aggmtl.utils.errors import UserError

NOT_TEXT = "not text"

# A document is parsed in memory; JSON Lines is streamed.
MAX_DOCUMENT_LENGTH = 200_000_000  # characters
MAX_DOCUMENT_SEPARATORS = 10_000_000  # commas and opening brackets, which bound the value count


class _Number(str):
    """A JSON number, as it is spelled in the file."""


_DECODER = json.JSONDecoder(
    strict=False, parse_float=_Number, parse_int=_Number, parse_constant=lambda _: None
)
_NON_SPACE = re.compile(r"\S")
_CONTAINERS = (dict, list)
_TEXT_TYPES = frozenset({str, _Number})


class _Record(NamedTuple):
    """The fields of a ``Row`` after its line number."""

    texts: tuple[str, ...]
    drop_reason: str | None
    variant: str | None = None


def read_json_rows(
    path: Path,
    langs: Sequence[str],
    names: ColumnNames,
    encoding: str | None,
    *,
    has_terms: bool = False,
) -> Iterator[Row]:
    """A row's ``line`` is its line number in JSON Lines, and its record number in a document."""
    with _report_deep_nesting(path):
        if _is_json_lines(path, encoding):
            yield from _extract_rows(
                _parse_lines(path, encoding), langs, names, str(path), has_terms
            )
        else:
            rows = _extract_rows(
                enumerate(_parse_document(path, encoding), 1), langs, names, str(path), has_terms
            )
            for number, row in enumerate(rows, start=1):
                yield Row(number, *row[1:])


def read_json_keys(path: Path, encoding: str | None) -> list[list[str]]:
    """The keys of each of the first objects, at any depth."""

    def iterate_keys(values: Iterable[Any]) -> Iterator[list[str]]:
        for value in values:
            if isinstance(value, dict):
                yield [
                    key for key, field in value.items() if field and not isinstance(field, _Number)
                ]
            if isinstance(value, _CONTAINERS):
                yield from iterate_keys(islice(_get_values(value), SAMPLE_ROWS))

    with _report_deep_nesting(path):
        if _is_json_lines(path, encoding):
            values = [value for _, value in islice(_parse_lines(path, encoding), SAMPLE_ROWS)]
        else:
            values = _parse_document(path, encoding)[:SAMPLE_ROWS]
        return list(islice(iterate_keys(values), SAMPLE_ROWS))


@contextmanager
def _report_deep_nesting(path: Path) -> Iterator[None]:
    try:
        yield
    except RecursionError:
        raise UserError(f"{path} is nested too deeply; write one JSON object a line") from None


def read_json_mapping(path: Path, langs: Sequence[str], encoding: str | None) -> list[list[str]]:
    """The items of a document such as ``{"請求書": "invoice"}``. Any other document has none."""
    text = "".join(read_chunks(path, encoding))
    try:
        items = json.loads(text, object_pairs_hook=tuple)  # unlike a dict, keeps repeated keys
    except (ValueError, RecursionError):
        return []
    if not isinstance(items, tuple) or not all(isinstance(v, str | None) for _, v in items):
        return []
    keys = [key for key, _ in items[:SAMPLE_ROWS]]
    # {"英語": "English", "日本語": "Japanese"} has two terms.
    fields = [
        key for key, value in items[:SAMPLE_ROWS] if not is_term_row([key, value or ""], langs)
    ]
    is_record = all(find_headings(fields, lang, None, str(path)) for lang in langs)
    values = [value or "" for _, value in items[:SAMPLE_ROWS]]
    if is_record or (all(map(is_text_heading, keys)) and is_term_row(values, langs)):
        return []
    return [[key, value or ""] for key, value in items]


def _is_json_lines(path: Path, encoding: str | None) -> bool:
    """Whether the first line is a complete value, and more follows."""
    head = ""
    for chunk in read_chunks(path, encoding):
        head += chunk
        if len(head) > MAX_ROW:
            break
    first_line, _, remainder = head.lstrip().partition("\n")
    try:
        _DECODER.decode(first_line)
    except ValueError:
        return False
    return bool(remainder.strip())


def _describe_syntax_error(path: Path, line: int, error: json.JSONDecodeError) -> str:
    return (
        f"{path}, line {line:,}, column {error.colno:,}: bad JSON "
        f"({error.msg.removesuffix(' at')}); correct or remove the record"
    )


def _parse_lines(path: Path, encoding: str | None) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(read_lines(path, encoding, limit=MAX_ROW), start=1):
        if line.strip():
            try:
                yield number, _DECODER.decode(line)
            except json.JSONDecodeError as error:
                raise UserError(_describe_syntax_error(path, number, error)) from None


def _parse_document(path: Path, encoding: str | None) -> list[Any]:
    """The elements of the top-level array, or else the top-level values."""
    length = separator_count = 0
    for chunk in read_chunks(path, encoding):
        length += len(chunk)
        separator_count += sum(map(chunk.count, ",[{"))
        if length > MAX_DOCUMENT_LENGTH or separator_count > MAX_DOCUMENT_SEPARATORS:
            raise UserError(
                f"{path} is a JSON document of over {MAX_DOCUMENT_LENGTH:,} characters or "
                f"{MAX_DOCUMENT_SEPARATORS:,} commas and brackets; write one JSON object a line"
            )
    text = "".join(read_chunks(path, encoding))
    values, offset = [], 0
    try:
        while start := _NON_SPACE.search(text, offset):
            value, offset = _DECODER.raw_decode(text, start.start())
            values.append(value)
    except json.JSONDecodeError as error:
        raise UserError(_describe_syntax_error(path, error.lineno, error)) from None
    is_array = len(values) == 1 and isinstance(values[0], list) and _is_nested(values[0])
    return values[0] if is_array else values


def _extract_rows(
    values: Iterator[tuple[int, Any]],
    langs: Sequence[str],
    names: ColumnNames,
    location: str,
    has_terms: bool,
) -> Iterator[Row]:
    sample = list(islice(values, SAMPLE_ROWS))
    values = chain(sample, values)
    finder = _RecordFinder(langs, names, location)
    missing_error = None
    records = (record for _, value in sample for record in finder.find_records(value))
    if sample and all(record.drop_reason for record in records):
        leaves = list(islice(_find_leaves([value for _, value in sample]), SAMPLE_ROWS))
        if 2 * sum(isinstance(leaf, list) for leaf in leaves) > len(leaves):
            table = (
                (number, list(map(_format_scalar, _get_values(leaf))))
                for number, value in values
                for leaf in list(_find_leaves([value])) or [value]
            )
            for line, texts, reason, _ in select_columns(
                table, langs, names, location, is_delimited=False, has_terms=has_terms
            ):
                yield Row(line, *_make_record(texts, reason))
            return
        try:
            finder = _RecordFinder(langs, _infer_keys(leaves, langs, names, location), location)
        except MissingLanguageError as error:
            missing_error = error  # unless a record after the sample has the key
    for number, value in values:
        for record in finder.find_records(value) or [_make_unmatched_record(value, len(langs))]:
            if not record.drop_reason:
                missing_error = None
            yield Row(number, *record)
    if missing_error:
        raise missing_error


def _infer_keys(
    leaves: list[Any], langs: Sequence[str], names: ColumnNames, location: str
) -> ColumnNames:
    """The keys to read, for a file whose first records have no complete pair under ``names``."""
    objects = [leaf for leaf in leaves if isinstance(leaf, dict)]
    keys = list(islice(dict.fromkeys(chain.from_iterable(objects)), SAMPLE_ROWS))
    missing = [
        name or lang
        for lang, name in zip(langs, names, strict=True)
        if not _match_keys(keys, lang, name, location)
    ]
    if not missing:  # the first records are merely untranslated
        return names
    if any(names):
        raise MissingLanguageError(
            f"{location} has no field {missing[0]!r}; give --columns two of its fields: "
            + ", ".join(map(repr, keys[:20]))
        )
    table = [[_format_scalar(fields.get(key)) for key in keys] for fields in objects]
    return [keys[i] for i in infer_columns(table, langs, location, header=keys, keys=keys)]


def _match_keys(keys: Sequence[str], lang: str, name: str | None, location: str) -> list[int]:
    indices = find_headings(keys, lang, name, location)
    column = parse_column_number(name)
    if not indices and column is not None and -len(keys) <= column < len(keys):
        return [column]
    return indices


class _RecordFinder:
    """Finds the objects that have a field for each language."""

    def __init__(self, langs: Sequence[str], names: ColumnNames, location: str) -> None:
        self._langs, self._names, self._location = langs, names, location
        self._select_keys = lru_cache(maxsize=1024)(self._select_keys_uncached)

    def find_records(self, value: Any) -> list[_Record]:
        if isinstance(value, list):
            nested = list(map(self.find_records, value))
            if not any(nested):
                return []
            # The siblings of a record are records too, so they are counted.
            return [
                record
                for item, records in zip(value, nested, strict=True)
                for record in records or [_make_unmatched_record(item, len(self._langs))]
            ]
        if not isinstance(value, dict):
            return []
        keys = self._select_keys(tuple(value))
        if None in keys:
            records = []
            for child in value.values():
                if isinstance(child, _CONTAINERS):
                    records += self.find_records(child)
        else:
            records = self._zip_sides([value[key] for key in keys])
            if variant := parse_variant(keys[-1], self._langs[-1]):
                records = [record._replace(variant=variant) for record in records]
            for key, child in value.items():  # such as a document's sentences, beside its title
                if isinstance(child, list) and key not in keys:
                    records += self.find_records(child)
        if not records and any(keys):
            sides = [value.get(key) for key in keys]
            if str in map(type, sides):
                return [_make_record(list(map(_format_scalar, sides)), MISSING_TRANSLATION)]
        return records

    def _select_keys_uncached(self, keys: tuple[str, ...]) -> list[str | None]:
        pairs = zip(self._langs, self._names, strict=True)
        candidates = [_match_keys(keys, lang, name, self._location) for lang, name in pairs]
        if all(candidates) and max(map(len, candidates)) > 1:
            raise UserError(describe_ambiguity(candidates, self._langs, self._location, keys))
        return [keys[indices[0]] if indices else None for indices in candidates]

    def _zip_sides(self, sides: list[Any]) -> list[_Record]:
        """The records in the languages' values: texts, or parallel arrays or objects of texts."""
        types = set(map(type, sides))
        if str in types and types <= _TEXT_TYPES:
            return [_make_record(sides)]
        if types <= {_Number, bool}:  # per-language metadata, such as scores
            return []
        if types == {dict}:
            keys = [
                key
                for key in dict.fromkeys(chain(*sides))
                if not is_excluded_heading(key, self._langs)
            ]
            groups = [[side.get(key) for side in sides] for key in keys]
        elif types == {list} and len(set(map(len, sides))) == 1:
            groups = list(map(list, zip(*sides, strict=True)))
        elif types == {list}:
            raise UserError(
                f"{self._location} has {' and '.join(self._langs)} arrays of lengths "
                f"{' and '.join(f'{len(side):,}' for side in sides)}; the two must be aligned"
            )
        else:
            drop_reason = MISSING_TRANSLATION if None in sides else NOT_TEXT
            return [_make_record(list(map(_format_scalar, sides)), drop_reason)]
        return [
            record
            for group in groups
            for record in self._zip_sides(group) or [_make_unmatched_record(group, len(sides))]
        ]


def _make_record(texts: Sequence[str], drop_reason: str | None = None) -> _Record:
    try:
        "".join(texts).encode()
    except UnicodeEncodeError:  # JSON can spell half a surrogate pair
        return _Record(tuple(text.encode(errors="replace").decode() for text in texts), NOT_TEXT)
    return _Record(tuple(texts), drop_reason)


def _make_unmatched_record(value: Any, side_count: int) -> _Record:
    cells = list(map(_format_scalar, _get_values(value)))
    return _make_record(get_leading_texts(cells, side_count), MISSING_TRANSLATION)


def _find_leaves(values: list[Any]) -> Iterator[Any]:
    """The objects that have a string field and the arrays of scalars, at any depth."""
    for value in values:
        if isinstance(value, dict):
            if any(isinstance(field, str) for field in value.values()):
                yield value
            # An array of scalars is a field of this object, not a row.
            yield from _find_leaves(list(filter(_is_nested, value.values())))
        elif isinstance(value, list):
            yield from _find_leaves(value) if _is_nested(value) else [value]


def _is_nested(value: Any) -> bool:
    """Whether ``value`` is an object, or an array that contains an object or an array."""
    if isinstance(value, list):
        return any(isinstance(item, _CONTAINERS) for item in value)
    return isinstance(value, dict)


def _get_values(value: Any) -> list[Any]:
    if isinstance(value, dict):
        return list(value.values())
    return value if isinstance(value, list) else [value]


def _format_scalar(value: Any) -> str:
    return value if isinstance(value, str) else ""
