"""Detecting the languages of a corpus or of a monolingual file, where the user names none."""

import heapq
import random
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from fairseq_aggmtl.languages.line_languages import (
    PREFERRED_LANGUAGES,
    count_line_languages,
    describe_language,
)
from fairseq_aggmtl.languages.registry import (
    STEMMED_LANGUAGE,
    find_possible_languages,
    get_language,
    is_language,
    list_languages,
)
from fairseq_aggmtl.languages.word_evidence import identify_by_function_words
from fairseq_aggmtl.readers.columns import SAMPLE_ROWS
from fairseq_aggmtl.readers.corpus_parts import find_corpus_parts
from fairseq_aggmtl.readers.corpus_reader import CorpusReader, select_encoding
from fairseq_aggmtl.readers.errors import MissingLanguageError
from fairseq_aggmtl.readers.formats import read_label_groups
from fairseq_aggmtl.readers.headings import HeadingMatch, is_text_heading, match_heading
from fairseq_aggmtl.readers.prefix import list_prefix_languages
from fairseq_aggmtl.utils.errors import UserError
from fairseq_aggmtl.utils.progress import print_note

_SAMPLE_LINES = 500
_MIN_MIXED_SHARE = 0.15  # of the identified lines; below it are quotations and classifier errors
_MIN_MIXED_LINES = 3


def detect_corpus_languages(
    corpus: Path, encodings: Sequence[str] = (), columns: Sequence[str] = ()
) -> list[str]:
    """The languages beside the stemmed one that ``prepare`` uses without ``--lang``.

    Of several, that is the first of ``PREFERRED_LANGUAGES`` that the corpus has, or else all.
    With ``columns`` it is the language of each after the first.
    """
    path = find_corpus_parts(corpus)["train"]
    if path.is_file() and len(columns) > 1:
        return [_detect_column_language(path, encodings, columns[0], name) for name in columns[1:]]
    langs = _list_table_languages(path, encodings) if path.is_file() else _list_file_languages(path)
    selected = next(([code] for code in PREFERRED_LANGUAGES if code in langs), langs)
    if selected != langs:
        print_note(
            f"{path} has {', '.join(langs)}; using {selected[0]}, "
            f"or pass --lang {','.join(langs)} for all"
        )
    return selected


def detect_text_language(
    path: Path, candidates: Sequence[str], encodings: Sequence[str] = ()
) -> str:
    """The one of ``candidates`` that a monolingual file is in, by a sample of all its lines."""
    codes = {get_language(code).stream: code for code in candidates}
    rows = CorpusReader(path, (candidates[0],), encodings).read_rows()
    generator = random.Random(0)
    texts = (row.texts[0] for row in rows if row.texts[0].strip())
    lines = heapq.nsmallest(_SAMPLE_LINES, texts, key=lambda _: generator.random())
    if not lines:
        raise UserError(f"{path} holds no text; check the path")
    # The cells of a parallel table count separately, so that it is refused as mixed.
    counts = count_line_languages((cell for line in lines for cell in line.split("\t")), [*codes])
    min_count = max(_MIN_MIXED_SHARE * counts.total(), _MIN_MIXED_LINES)
    ranked = counts.most_common(2)
    if len(ranked) > 1 and ranked[1][1] >= min_count:
        shares = (f"{describe_language(code)} ({n / counts.total():.0%})" for code, n in ranked)
        raise UserError(f"{path} mixes {' and '.join(shares)}; give one file for each language")
    detected = [ranked[0][0]] if ranked else find_possible_languages(" ".join(lines), codes)
    expected = " or ".join(map(describe_language, codes))
    if len(detected) != 1:
        raise UserError(f"cannot recognize {path} as {expected}; give a file of sentences")
    if detected[0] not in codes:
        raise UserError(
            f"{path} looks like {describe_language(detected[0])}, not {expected}; "
            "give text in a language of the corpus"
        )
    return codes[detected[0]]


def _list_file_languages(prefix: Path) -> list[str]:
    if langs := [code for code in list_prefix_languages(prefix) if code != STEMMED_LANGUAGE]:
        return langs
    raise UserError(
        f"{prefix} is no file or directory, and there is no file such as "
        f"{prefix}.{PREFERRED_LANGUAGES[0]}; a corpus is a table, a directory, or the PREFIX of "
        "one file for each language"
    )


def _list_table_languages(path: Path, encodings: Sequence[str]) -> list[str]:
    groups = set(map(tuple, read_label_groups(path, select_encoding(encodings, None))))
    langs = {
        code
        for labels in groups
        # Without this, the first row of a glossary would be a header: "cat" is a code of Catalan.
        if STEMMED_LANGUAGE in _match_labels(labels) or any(map(is_text_heading, labels))
        for code in _match_labels(labels)
    } - {STEMMED_LANGUAGE}
    if not langs:
        # A reader finds an unlabeled column by its script, so one language stands for each script.
        by_script = {language.script: language.code for language in list_languages()[::-1]}
        for probes in (PREFERRED_LANGUAGES, by_script.values()):
            langs = langs or set(_identify_columns(path, encodings, probes))
    if not langs:
        raise UserError(
            f"{path} has no column of {STEMMED_LANGUAGE} text beside one of another language; "
            "give the language with --lang, and the columns with --columns"
        )
    return sorted(langs)


def _match_labels(labels: Sequence[str]) -> list[str]:
    codes = (language.code for language in list_languages())
    return [
        code
        for code in codes
        if any(match_heading(label, code) > HeadingMatch.PARTIAL for label in labels)
    ]


def _identify_columns(path: Path, encodings: Sequence[str], codes: Iterable[str]) -> Iterator[str]:
    for code in codes:
        if code != STEMMED_LANGUAGE:
            with suppress(MissingLanguageError):
                if sample := _read_sample(CorpusReader(path, (STEMMED_LANGUAGE, code), encodings)):
                    yield _identify_sample(sample, path) or code


def _detect_column_language(
    path: Path, encodings: Sequence[str], stemmed_column: str, column: str
) -> str:
    if codes := _match_labels([column]):
        return codes[0]
    langs = (STEMMED_LANGUAGE, PREFERRED_LANGUAGES[0])  # any, since the columns are given
    sample = _read_sample(CorpusReader(path, langs, encodings, (stemmed_column, column)))
    if code := _identify_sample(sample, path):
        return code
    raise UserError(f"cannot recognize the language of column {column} of {path}; give --lang")


def _read_sample(reader: CorpusReader) -> list[str]:
    return [row.texts[1] for row in islice(reader.read_rows(), SAMPLE_ROWS) if not row.drop_reason]


def _identify_sample(sample: Sequence[str], path: Path) -> str | None:
    """``None`` if few texts are long enough to identify, as in a glossary."""
    if code := identify_by_function_words(sample):
        return code
    ranked = count_line_languages(sample).most_common(1)
    if not ranked or ranked[0][1] < _MIN_MIXED_SHARE * len(sample):
        return None
    code = ranked[0][0]
    if code == STEMMED_LANGUAGE or not is_language(code):
        raise UserError(
            f"the translations in {path} look like {describe_language(code)}, which cannot be "
            f"paired with {STEMMED_LANGUAGE}; if that is wrong, give --lang and --columns"
        )
    return code
