"""Adding a user's own task to a data directory, from files that are aligned with its raw corpora.

``prepare`` drops and holds out rows, so a stored row finds its line by its sentence keys.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import batched, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fairseq_aggmtl.preprocessing.alignment import describe_misalignment, find_misalignment
from fairseq_aggmtl.preprocessing.cleaning import CleaningConfig
from fairseq_aggmtl.preprocessing.extension import extend_vocabulary
from fairseq_aggmtl.preprocessing.keys import Keys, load_corpus_keys
from fairseq_aggmtl.preprocessing.origins import build_task_origin
from fairseq_aggmtl.preprocessing.scan import scan_rows
from fairseq_aggmtl.preprocessing.words import TokenCounts, WordStream, index_word_types
from fairseq_aggmtl.readers.annotations import read_annotations
from fairseq_aggmtl.readers.corpus_reader import CorpusReader
from fairseq_aggmtl.storage.data import Corpus, DataDirectory, compute_streams_digest
from fairseq_aggmtl.storage.origin import is_made_from, write_origin
from fairseq_aggmtl.storage.streams import write_stream
from fairseq_aggmtl.storage.user_tasks import TASKS_DIRECTORY, TaskRecord, write_task_record
from fairseq_aggmtl.utils.atomic import check_path_unused, write_directory_atomically, write_text
from fairseq_aggmtl.utils.errors import UserError

_CHUNK_ROWS = 10_000

_RowKey = tuple[int, ...]


class AnnotatedSource(NamedTuple):
    reader: CorpusReader
    path: Path  # has a line for each of the reader's rows


@dataclass(frozen=True)
class TaskSummary:
    corpus_name: str
    row_count: int
    example_count: int  # the rows that have a line with any text
    tokens: TokenCounts


def add_task(
    data: DataDirectory,
    name: str,
    source_langs: Sequence[str],
    sources: Sequence[AnnotatedSource],
    cleaning: CleaningConfig,
    *,
    workers: int,
) -> list[TaskSummary]:
    """Store the stream ``name`` for each corpus of ``data`` that has rows of ``sources``.

    Returns no summary if the same command has done so before.
    """
    output_directory = data.path / TASKS_DIRECTORY / name
    origin = build_task_origin(source_langs, sources, cleaning)
    if is_made_from(output_directory, origin):
        return []
    check_path_unused(output_directory)
    lines_by_corpus = _align_with_corpora(data, name, source_langs, sources, cleaning)
    pre_tokenizer = data.tokenizer.pre_tokenizer

    with write_directory_atomically(output_directory) as directory:
        streams, training_streams, example_counts = {}, [], {}
        for corpus, lines in lines_by_corpus.items():
            streams[corpus] = stream = WordStream(directory / f".{corpus.name}.words")
            is_test, example_counts[corpus] = corpus.record.role == "test", 0
            for chunk in batched(lines, _CHUNK_ROWS):
                sentences = (pre_tokenizer.analyze(line, name)[name] for line in chunk)
                kept = [words if len(words) <= cleaning.max_length else [] for words in sentences]
                example_counts[corpus] += sum(map(bool, kept))
                stream.append(index_word_types(kept))
            if is_test:
                write_text(directory / f"{corpus.name}.txt", "".join(f"{s}\n" for s in lines))
            elif example_counts[corpus]:
                training_streams.append({name: stream})
        if not training_streams:
            raise UserError(
                f"the training text of {data.path} has no example for {name}; give its corpus as "
                f"--train, and lines of 1 to --max-length ({cleaning.max_length}) words"
            )
        tokenizer = extend_vocabulary(data, training_streams, pre_tokenizer)
        summaries, record = [], TaskRecord(list(source_langs), {}, {})
        for corpus, stream in streams.items():
            chunks, tokens = stream.encode_words(name, tokenizer, workers)
            row_count = write_stream(directory / corpus.name, chunks, len(tokenizer.symbols))
            record.corpus_digests[corpus.name] = corpus.record.digest
            record.stream_digests[corpus.name] = compute_streams_digest([directory / corpus.name])
            summaries.append(TaskSummary(corpus.name, row_count, example_counts[corpus], tokens))
        write_task_record(directory, record)
        write_origin(directory, origin)
    return summaries


def _align_with_corpora(
    data: DataDirectory,
    name: str,
    source_langs: Sequence[str],
    sources: Sequence[AnnotatedSource],
    cleaning: CleaningConfig,
) -> dict[Corpus, list[str]]:
    """A line for each stored row; an empty one where the row is in none of ``sources``."""
    text_processing = data.tokenizer.pre_tokenizer.text_processing
    row_keys = {
        corpus: _list_row_keys(load_corpus_keys(corpus, text_processing=text_processing))
        for corpus in data.corpora.values()
        if corpus.record.role != "synthetic" and set(source_langs) & set(corpus.record.streams)
    }
    stored_keys = set[_RowKey]().union(*row_keys.values())
    lines_by_key: defaultdict[_RowKey, list[str]] = defaultdict(list)
    matched_paths = set()
    for reader, path in sources:
        lines = read_annotations(path, reader, name)
        if cleaning.content_filters:
            _check_alignment(reader, path, lines, source_langs)
        scan = scan_rows(reader.streams, reader.read_rows, text_processing=text_processing)
        for key, line in zip(_list_row_keys(scan.keys), lines, strict=True):
            if key in stored_keys:
                lines_by_key[key].append(line)
                matched_paths.add(reader.path)
    for reader, _ in sources:
        if reader.path not in matched_paths:
            raise UserError(
                f"no row of {reader.path} is in a corpus of {data.path} that has "
                f"{' or '.join(source_langs)}; give the corpus that it was prepared from"
            )
    # Dev and test need every row, or their loss and references would be wrong.
    return {
        corpus: _look_up_lines(keys, lines_by_key)
        for corpus, keys in row_keys.items()
        if (all if corpus.record.role == "test" else any)(key in lines_by_key for key in keys)
    }


def _list_row_keys(keys: Keys) -> list[_RowKey]:
    return list(map(tuple, keys.tolist()))


def _look_up_lines(keys: Iterable[_RowKey], lines_by_key: Mapping[_RowKey, list[str]]) -> list[str]:
    """The occurrences of a repeated row take its lines in order."""
    lines, counts = [], Counter[_RowKey]()
    for key in keys:
        candidates = lines_by_key.get(key, [""])
        lines.append(candidates[counts[key] % len(candidates)])
        counts[key] += 1
    return lines


def _check_alignment(
    reader: CorpusReader, path: Path, lines: Sequence[str], source_langs: Sequence[str]
) -> None:
    column = next((i for i, lang in enumerate(reader.streams) if lang in source_langs), 0)
    rows = zip(reader.read_rows(), lines, strict=True)
    lengths = np.array([(len(row.texts[column]), len(line.strip())) for row, line in rows])
    indices = np.flatnonzero(lengths.all(axis=1))
    if (index := find_misalignment(lengths[indices])) is not None:
        row = next(islice(reader.read_rows(), int(indices[index]), None))
        raise UserError(
            describe_misalignment([reader.describe_side(reader.langs[column]), str(path)], row.line)
        )
