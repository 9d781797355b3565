"""A user's corpus, in any supported format, as rows of sentences."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

from fairseq_aggmtl.languages.registry import detect_sample_language, get_language, is_language
from fairseq_aggmtl.languages.word_evidence import (
    identify_by_function_words,
)
from fairseq_aggmtl.readers.columns import MISSING_TRANSLATION, Row
from fairseq_aggmtl.readers.formats import read_table_rows
from fairseq_aggmtl.readers.headings import is_language_tag
from fairseq_aggmtl.readers.prefix import find_language_file
from fairseq_aggmtl.readers.text_files import MAX_SENTENCE, STDIN, get_content_suffix, read_lines
from fairseq_aggmtl.utils.digests import compute_files_digest
from fairseq_aggmtl.utils.errors import UserError


@dataclass(frozen=True)
class CorpusReader:
    """The location and format options of a corpus. It can be read many times."""

    path: Path  # a prefix or a table; for one language, a text file
    langs: tuple[str, ...]  # the stemmed language first; ``discovery`` splits more than two
    encodings: Sequence[str] = ()  # each NAME, or LANG=NAME
    columns: Sequence[str] = ()
    first: int | None = None
    peer_langs: tuple[str, ...] = ()  # the corpus's other languages, which have their own readers

    def read_rows(self) -> Iterator[Row]:
        if self.path == STDIN or self.path.is_fifo():
            raise UserError(f"{self.path} is a pipe, but a corpus is read twice; save it as a file")
        if len(self.langs) == 1:
            lines = read_lines(self.path, self._get_encoding(self.langs[0]))
            rows: Iterator[Row] = (Row(number, (line,)) for number, line in enumerate(lines, 1))
        else:
            rows = self._read_table() if self.is_table else self._read_aligned_files()
        if self.peer_langs:
            rows = map(_flag_missing_translation, rows)
        return rows if self.first is None else _limit_usable_rows(rows, self.first)

    @property
    def streams(self) -> tuple[str, ...]:
        return tuple(get_language(lang).stream for lang in self.langs)

    @property
    def is_table(self) -> bool:
        return len(self.langs) > 1 and self.path.is_file()

    def compute_digests(self) -> list[str]:
        is_prefix = len(self.langs) > 1 and not self.is_table
        files = list(map(self._find_file, self.langs)) if is_prefix else [self.path]
        return [compute_files_digest([file]) for file in files if file.is_file()]

    def describe_side(self, lang: str) -> str:
        if self.is_table:
            return f"the {lang} column of {self.path}"
        return str(self.path if len(self.langs) == 1 else self._find_file(lang))

    def _get_encoding(self, lang: str | None) -> str | None:
        return select_encoding(self.encodings, lang)

    def _find_file(self, lang: str) -> Path:
        return find_language_file(self.path, lang, self._get_encoding(lang))

    def _read_aligned_files(self) -> Iterator[Row]:
        files = list(map(self._find_file, self.langs))

        def open_sides() -> Iterator[Iterator[str]]:
            for file, lang in zip(files, self.langs, strict=True):
                yield read_lines(file, self._get_encoding(lang), lang=lang)

        for number, texts in enumerate(zip_longest(*open_sides()), start=1):
            if None not in texts:
                yield Row(number, texts)
            elif any(text and text.strip() for text in texts):  # trailing blank lines are harmless
                line_counts = [sum(1 for _ in lines) for lines in open_sides()]
                raise UserError(
                    f"{files[1]} has {line_counts[1]:,} lines but {files[0]} has "
                    f"{line_counts[0]:,}; the two must be line-aligned"
                )

    def _read_table(self) -> Iterator[Row]:
        suffix = get_content_suffix(self.path)
        if any(is_language_tag(suffix[1:], lang) for lang in (*self.langs, *self.peer_langs)):
            prefix = self.path.with_name(self.path.name[: self.path.name.lower().rindex(suffix)])
            raise UserError(f"{self.path} is one side of a corpus; give {prefix}")
        self.check_column_count()
        if len(set(self.columns)) < len(self.columns):
            raise UserError(f"--columns {','.join(self.columns)} repeats a column; give two")
        names: Sequence[str | None] = [*self.columns] or [None] * len(self.langs)
        encoding = self._get_encoding(None)
        rows = read_table_rows(self.path, self.langs, names, encoding, self.peer_langs)
        for line, texts, drop_reason, variant in rows:
            if max(map(len, texts)) > MAX_SENTENCE:
                raise UserError(
                    f"{self.path}, line {line:,} has a cell of over {MAX_SENTENCE:,} characters; "
                    "put one sentence in each row"
                )
            texts = tuple([text.replace("\r", " ").replace("\n", " ").strip() for text in texts])
            yield Row(line, texts, drop_reason, variant)

    def check_column_count(self) -> None:
        if self.columns and self.is_table and len(self.columns) != len(self.langs):
            raise UserError(
                f"--columns {','.join(self.columns)} must have {len(self.langs)} names or numbers, "
                f"for {' and '.join(self.langs)}; --lang sets the languages"
            )


def select_encoding(encodings: Sequence[str], stream: str | None) -> str | None:
    """The entry of ``--encoding`` for one stream's file, or for a file of several."""
    given = dict(entry.rpartition("=")[::2] for entry in encodings)
    tags = (key for key in given if stream and is_language(stream) and is_language_tag(key, stream))
    return next((given[key] for key in (stream, *tags, "") if key in given), None)


def _flag_missing_translation(row: Row) -> Row:
    if row.drop_reason or row.texts[1].strip():
        return row
    return row._replace(drop_reason=MISSING_TRANSLATION)


def _limit_usable_rows(rows: Iterator[Row], count: int) -> Iterator[Row]:
    """The first ``count`` rows that have no drop reason, and the dropped rows among them."""
    while count > 0 and (row := next(rows, None)) is not None:
        count -= row.drop_reason is None
        yield row


def check_language(sample: Sequence[str], lang: str, location: str, advice: str) -> None:
    expected = get_language(get_language(lang).stream)
    detected = detect_sample_language(sample, [lang])
    if detected == expected.code and expected.has_spaces:
        identified = identify_by_function_words(sample)
        if identified and get_language(identified).script == expected.script:
            detected = identified
    if detected and detected != expected.code:
        raise UserError(
            f"{location} looks like {get_language(detected).name}, not {expected.name}; {advice}"
        )
