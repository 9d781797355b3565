"""Builders of small corpus files, and functions that read them."""

import csv
import io

from fairseq_aggmtl.readers.corpus_reader import CorpusReader

PAIRS = [
    ("猫がいる。", "There is a cat."),
    ("「やあ」と彼は言った。", '"Hi," he said; then he left.'),
    ("「はい。」", '"Yes."'),
    ("三つあります。", "One, two & three."),
]


def read_rows(directory, name, content, lang="en", **options):
    path = directory / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return list(CorpusReader(path, ("ja", lang), **options).read_rows())


def read_pairs(directory, name, content, **options):
    rows = read_rows(directory, name, content, **options)
    return [row.texts for row in rows if row.drop_reason is None]


def get_drop_reasons(rows):
    return {row.line: row.drop_reason for row in rows if row.drop_reason}


def format_csv(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def join_rows(rows, delimiter="\t"):
    return "".join(delimiter.join(row) + "\n" for row in rows)
