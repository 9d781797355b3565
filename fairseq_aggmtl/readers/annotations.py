"""Reading a file that has one line for each row of a corpus, such as its readings or tags."""

from collections.abc import Sequence
from pathlib import Path

from fairseq_aggmtl.readers.columns import HEADER, TITLE
from fairseq_aggmtl.readers.corpus_reader import CorpusReader, select_encoding
from fairseq_aggmtl.readers.text_files import COMPRESSED, read_lines
from fairseq_aggmtl.utils.errors import UserError


def find_annotation_file(corpus: CorpusReader, name: str) -> Path | None:
    """``PREFIX.NAME``, or for a file its path with the suffix NAME; possibly compressed."""
    prefix = corpus.path
    if prefix.is_file():
        prefix = (prefix.with_suffix("") if prefix.suffix in COMPRESSED else prefix).with_suffix("")
    paths = (Path(f"{prefix}.{name}{suffix}") for suffix in ("", *COMPRESSED))
    return next((path for path in paths if path.is_file() and path != corpus.path), None)


def read_annotations(path: Path, corpus: CorpusReader, name: str) -> list[str]:
    """For each row of ``corpus.read_rows``, its line of ``path``.

    The file of a table has a line for each row of data, or one for each line of the table.
    """
    lines = list(read_lines(path, select_encoding(corpus.encodings, name), lang=name))
    line_numbers, data_numbers, data_count, required_count = [], [], 0, 0
    for row in corpus.read_rows():
        is_data = row.drop_reason not in (HEADER, TITLE)
        data_count += is_data
        data_numbers.append(data_count if is_data else 0)
        line_numbers.append(row.line)
        if is_data and any(map(str.strip, row.texts)):
            required_count = len(line_numbers)
    has_unique_lines = len(set(line_numbers)) == len(line_numbers)
    for numbers in (data_numbers, *[line_numbers] * has_unique_lines):
        if _has_line_count(lines, max(numbers[:required_count], default=0), max(numbers)):
            return [lines[n - 1] if 0 < n <= len(lines) else "" for n in numbers]
    description = corpus.path if corpus.is_table else corpus.describe_side(corpus.langs[0])
    unit = " rows" if corpus.is_table else ""
    raise UserError(
        f"{path} has {len(lines):,} lines but {description} has {data_count:,}{unit}; "
        "the two must be line-aligned"
    )


def _has_line_count(lines: Sequence[str], min_count: int, max_count: int) -> bool:
    """Trailing blank lines are harmless."""
    return len(lines) >= min_count and not any(map(str.strip, lines[max_count:]))
