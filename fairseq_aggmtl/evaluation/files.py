"""Reading users' outputs and references, with the checks that keep a score meaningful."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from fairseq_aggmtl.evaluation.tokenization_notes import report_tokenized_text
from fairseq_aggmtl.languages.registry import STEMMED_LANGUAGE, get_language
from fairseq_aggmtl.languages.scripts import join_tokenized, looks_tokenized
from fairseq_aggmtl.languages.tokens import STEM, compose_kana
from fairseq_aggmtl.readers.corpus_reader import check_language
from fairseq_aggmtl.readers.text_files import describe_path, read_lines
from fairseq_aggmtl.utils.errors import UserError
from fairseq_aggmtl.utils.progress import print_note

Texts = list[list[str]]


class ScoringTexts(NamedTuple):
    outputs: Texts
    references: Texts
    sources: list[str]


def read_for_scoring(
    hypotheses: Sequence[Path],
    references: Sequence[Path],
    lang: str,
    encoding: str | None,
    source: tuple[Path, list[str]] | None = None,
) -> ScoringTexts:
    """``source`` is the path and the lines of the text that was translated."""
    paths = [*references, *hypotheses]
    texts = [_read_normalized_lines(path, lang, encoding) for path in paths]
    for path, lines in zip(references, texts, strict=False):
        if lang != STEM:
            check_language(lines, get_language(lang).stream, describe_path(path), "check --lang")
    sources: list[str] = []
    if source:
        sources, *texts = align_files([source[0], *paths], [source[1], *texts])
    else:
        texts = align_files(paths, texts)
    return ScoringTexts(texts[len(references) :], texts[: len(references)], sources)


def align_files(paths: Sequence[Path], texts: Texts) -> Texts:
    """The files' lines, without any that are blank at the end of them all."""
    if not any(map(str.strip, texts[0])):
        raise UserError(f"{describe_path(paths[0])} is empty")
    line_counts = [
        max((number for number, line in enumerate(lines, start=1) if line.strip()), default=0)
        for lines in texts
    ]
    line_count = max(line_counts)
    for index, lines in enumerate(texts):
        if len(lines) < line_count:
            first, second = sorted([index, line_counts.index(line_count)])
            raise UserError(
                f"{describe_path(paths[second])} has {len(texts[second]):,} lines but "
                f"{describe_path(paths[first])} has {len(texts[first]):,}; "
                "the two must be line-aligned"
            )
    return [lines[:line_count] for lines in texts]


def _read_normalized_lines(path: Path, lang: str, encoding: str | None) -> list[str]:
    lines = list(map(compose_kana, read_lines(path, encoding)))
    if lang != STEM:
        report_tokenized_text(describe_path(path), lines, get_language(lang))
    if lang == STEMMED_LANGUAGE and looks_tokenized(lines):  # MeCab would split it differently
        print_note(
            f"{describe_path(path)} is tokenized; scoring it without the spaces between its words"
        )
        return list(map(join_tokenized, lines))
    return lines
