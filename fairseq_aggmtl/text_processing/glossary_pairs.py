"""A glossary's pairs of terms, from a file or from Python objects."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from fairseq_aggmtl.languages.language import Language
from fairseq_aggmtl.languages.registry import STEMMED_LANGUAGE
from fairseq_aggmtl.readers.columns import MISSING_TRANSLATION
from fairseq_aggmtl.readers.formats import read_term_rows
from fairseq_aggmtl.utils.errors import UserError
from fairseq_aggmtl.utils.progress import print_note

_MAX_LISTED_ROWS = 3
_SAMPLE_SIZE = 100


class _Row(NamedTuple):
    number: int
    source: str
    target: str
    drop_reason: str | None = None


def read_pairs(
    path: Path, source: Language, target: Language, encoding: str | None
) -> list[tuple[str, str]]:
    if not path.is_file():
        raise UserError(f"the glossary {path} is not a file; give a table of terms, such as a TSV")
    step = -1 if target.stream == STEMMED_LANGUAGE else 1
    langs = (source.code, target.code)[::step]
    rows = []
    for row in read_term_rows(path, langs, encoding):
        source_term, target_term = row.texts[::step]
        rows.append(_Row(row.line, source_term, target_term, row.drop_reason))
    return _select_pairs(rows, source, target, f"the glossary {path}", "line")


def convert_pairs(terms: Any, source: Language, target: Language) -> list[tuple[str, str]]:
    """Pairs that are evidently in the order of the opposite direction are swapped."""
    if not isinstance(terms, Iterable) or isinstance(terms, bytes):
        raise UserError(f"glossary={terms!r} must be a path, a mapping or pairs of terms")
    rows = list(_validate_pairs(terms.items() if isinstance(terms, Mapping) else terms))
    sample = rows[:_SAMPLE_SIZE]
    if any(_is_reversed(row, source, target) for row in sample) and not any(
        _is_reversed(row, target, source) for row in sample
    ):
        rows = list(map(_swap_terms, rows))
    return _select_pairs(rows, source, target, "the glossary", "pair")


def _is_reversed(row: _Row, source: Language, target: Language) -> bool:
    if source.has_script(row.source) and target.has_script(row.target):
        return False
    return source.has_script(row.target) and target.has_script(row.source)


def _swap_terms(row: _Row) -> _Row:
    return row._replace(source=row.target, target=row.source)


def _validate_pairs(pairs: Iterable[Any]) -> Iterator[_Row]:
    for number, pair in enumerate(pairs, start=1):
        is_pair = isinstance(pair, Sequence) and not isinstance(pair, str) and len(pair) == 2
        if not (is_pair and all(isinstance(term, str) for term in pair)):
            raise UserError(
                f"pair {number:,} of the glossary is {pair!r}; give two strings, "
                "the source term and the target term"
            )
        yield _Row(number, *pair)


def _select_pairs(
    rows: list[_Row], source: Language, target: Language, location: str, unit: str
) -> list[tuple[str, str]]:
    """The normalized source terms with their first translations. One note lists the other rows."""
    translations: dict[str, str] = {}
    skipped = []
    for row in rows:
        if _is_reversed(row, source, target):
            row = _swap_terms(row)
        source_term = " ".join(source.normalize_text(row.source).split())
        target_term = " ".join(row.target.split())
        reason = row.drop_reason or (None if source_term and target_term else MISSING_TRANSLATION)
        if not reason and translations.setdefault(source_term, target_term) != target_term:
            reason = f"already translated as {translations[source_term]!r}"
        if reason:
            skipped.append(
                f"{unit} {row.number:,} ({(source_term or target_term)[:40]!r}: {reason})"
            )
    listed = ", ".join(skipped[:_MAX_LISTED_ROWS]) + (", ..." if skipped[_MAX_LISTED_ROWS:] else "")
    if not translations:
        raise UserError(
            f"{location} has no usable term{f': {listed}' if listed else ''}; "
            f"give a {source.name} term and its {target.name} translation in each row"
        )
    if skipped:
        print_note(f"{location}: skipped {len(skipped):,} of {len(rows):,} rows: {listed}")
    return list(translations.items())
