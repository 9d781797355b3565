"""Adds a line-aligned stream, such as the stems, to a fairseq-preprocess directory.

Each shard gets one new subdirectory with its own dictionary, so none of the user's files changes.
"""

import functools
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from itertools import batched, chain
from pathlib import Path

import numpy as np

from fairseq_aggmtl.languages.registry import STEMMED_LANGUAGE
from fairseq_aggmtl.languages.tokens import STEM, split_spaced
from fairseq_aggmtl.preprocessing.split_text import SplitText, select_splits
from fairseq_aggmtl.storage.fairseq_corpus import FairseqCorpus, Split, decode_stream
from fairseq_aggmtl.storage.fairseq_data import (
    STREAM_RECORD,
    STREAMS,
    FairseqDirectory,
    get_symbol_counts,
    prepend_symbols,
)
from fairseq_aggmtl.storage.fairseq_encoding import compute_pipeline_digest
from fairseq_aggmtl.storage.manifest import write_record, write_tokenizer
from fairseq_aggmtl.storage.origin import Origin, is_made_from, write_origin
from fairseq_aggmtl.storage.streams import RaggedArray, write_stream
from fairseq_aggmtl.tokenization.external_tokenizer import (
    ExternalTokenizer,
    find_stems,
    index_symbols,
)
from fairseq_aggmtl.tokenization.subwords import BytePairEncoder, parse_codes
from fairseq_aggmtl.tokenization.tokenizer import (
    CODES,
    EOS,
    SPECIAL_SYMBOLS,
    UNK,
    Tokenizer,
)
from fairseq_aggmtl.utils.atomic import write_directory_atomically, write_text
from fairseq_aggmtl.utils.digests import compute_files_digest
from fairseq_aggmtl.utils.errors import UserError
from fairseq_aggmtl.utils.progress import track_progress
from fairseq_aggmtl.utils.workers import map_in_order

PathsBySplit = Mapping[str, Sequence[Path]]  # by train, dev or test

_CHUNK_LINES = 10_000
_MAX_DICTIONARY_SIZE = 2**31  # the actual size is known only afterwards


def add_stream(
    data: FairseqDirectory,
    stream: str,
    paths_by_split: PathsBySplit,
    *,
    reference_paths: PathsBySplit | None = None,
    source_langs: Sequence[str] = (STEMMED_LANGUAGE,),
    checks_lengths: bool = False,
    encoding: str | None = None,
    workers: int = 1,
) -> dict[str, int] | None:
    """Returns each corpus's line count, or ``None`` if the same command has added the stream.

    The files have words, or for the stems raw Japanese, which is rebuilt from the ids where a
    split has no file. ``reference_paths`` have the raw text of the other language.
    ``source_langs`` are the input of a user's task.
    """
    training_splits = select_splits(data, "train")
    if not training_splits:
        raise UserError(f"{data.path} has no train split; run fairseq-preprocess with --trainpref")
    if stream != STEM and not paths_by_split.get("train"):
        raise UserError(f"the stream {stream} needs a file for the train split; give --train")
    data.tokenizer.encode("a", STEMMED_LANGUAGE)  # reports a missing subword model
    texts, references = (
        {name: SplitText(data, name, paths, encoding) for name, paths in each.items() if paths}
        for each in (paths_by_split, reference_paths or {})
    )
    raw_texts = {STEMMED_LANGUAGE: texts} if stream == STEM else {}
    raw_texts[data.tokenizer.languages[0]] = references
    origin = _build_origin(data.tokenizer, source_langs, texts, references)
    shards = dict.fromkeys(split.directory for split in training_splits)
    pending = [shard for shard in shards if not is_made_from(shard / STREAMS / stream, origin)]
    if not pending:
        return None
    for split, corpus in training_splits.items():
        if stream in corpus.files and split.directory in pending:
            raise UserError(f"{corpus.prefixes[stream]}.bin already has the {stream} stream")
    for lang, by_split in raw_texts.items():
        for text in by_split.values():
            text.check_content(lang)
    for text in texts.values() if checks_lengths else ():
        text.check_lengths(source_langs[0])

    writer = _StreamWriter(data.tokenizer, stream, workers)
    written: dict[Split, FairseqCorpus] = {}
    with ExitStack() as stack:
        directories = {
            shard: stack.enter_context(write_directory_atomically(shard / STREAMS / stream))
            for shard in pending
        }
        for split, corpus, lines in _list_inputs(data, stream, texts):
            if split.directory in directories:
                writer.write_corpus(corpus, lines, directories[split.directory] / split.name)
                written[split] = corpus
        if data.path in directories:
            _write_references(directories[data.path], raw_texts)
        tokenizer = prepend_symbols(data, writer.symbol_counts, {}).tokenizer
        for shard, directory in directories.items():
            digests = {s.name: c.record.digest for s, c in written.items() if s.directory == shard}
            write_record(
                directory / STREAM_RECORD, {"splits": digests, "sources": list(source_langs)}
            )
            write_tokenizer(directory, tokenizer)
            write_origin(directory, origin)
    return {corpus.name: corpus.record.lines for corpus in written.values()}


def _build_origin(
    tokenizer: Tokenizer,
    source_langs: Sequence[str],
    texts: Mapping[str, SplitText],
    references: Mapping[str, SplitText],
) -> Origin:
    return Origin(
        {
            "tokenizer or subword model": compute_pipeline_digest(tokenizer),
            "--task-source": list(source_langs),
            "--ja-dict": tokenizer.pre_tokenizer.ja_dict,
            **{f"--{name}": compute_files_digest(each.paths) for name, each in texts.items()},
            **{
                f"{name} reference": compute_files_digest(r.paths) for name, r in references.items()
            },
        }
    )


def _list_inputs(
    data: FairseqDirectory, stream: str, texts: Mapping[str, SplitText]
) -> Iterator[tuple[Split, FairseqCorpus, Iterator[str]]]:
    """The training splits come first, since they define the new symbols."""
    for name in ("train", "dev", "test"):
        for split, corpus in select_splits(data, name).items():
            if name in texts:
                yield split, corpus, texts[name].read_lines(split)
            elif stream == STEM and STEMMED_LANGUAGE in corpus.prefixes:
                lines = decode_stream(corpus, STEMMED_LANGUAGE, data.tokenizer)
                yield split, corpus, (line.replace(SPECIAL_SYMBOLS[UNK], " ") for line in lines)


def _write_references(directory: Path, raw_texts: Mapping[str, Mapping[str, SplitText]]) -> None:
    for lang, by_split in raw_texts.items():
        for text in (each for name, each in by_split.items() if name != "train"):
            for split in text.corpora:
                content = "".join(f"{line}\n" for line in text.read_lines(split))
                write_text(directory / f"{split.name}.{lang}.txt", content)


class _StreamWriter:
    """Appends each new subword of the training text to the dictionary."""

    def __init__(self, tokenizer: Tokenizer, stream: str, workers: int) -> None:
        self.symbol_counts = get_symbol_counts(tokenizer)
        self._ids_by_symbol = index_symbols(tokenizer.symbols)
        self._split_lines = functools.partial(_split_lines, tokenizer, stream)
        self._workers = workers

    def write_corpus(self, corpus: FairseqCorpus, lines: Iterator[str], prefix: Path) -> None:
        results = map_in_order(self._split_lines, batched(lines, _CHUNK_LINES), self._workers)
        with track_progress(f"analyzing {corpus.name}", corpus.record.lines) as advance:

            def encode_chunks() -> Iterator[RaggedArray]:
                for _, sentences in results:
                    if corpus.record.role == "train":
                        self._add_symbols(sentences)
                    rows = [
                        [*(self._ids_by_symbol.get(s, UNK) for s in each), EOS]
                        for each in sentences
                    ]
                    yield RaggedArray(
                        np.fromiter(chain(*rows), int), np.fromiter(map(len, rows), int)
                    )
                    advance(len(rows))

            write_stream(prefix, encode_chunks(), _MAX_DICTIONARY_SIZE)

    def _add_symbols(self, sentences: Sequence[Sequence[str]]) -> None:
        for symbol in chain.from_iterable(sentences):
            if symbol not in self.symbol_counts and symbol not in SPECIAL_SYMBOLS:
                self._ids_by_symbol[symbol] = len(SPECIAL_SYMBOLS) + len(self.symbol_counts)
                self.symbol_counts[symbol] = 1


def _split_lines(tokenizer: Tokenizer, stream: str, lines: Sequence[str]) -> list[list[str]]:
    pre_tokenizer = tokenizer.pre_tokenizer
    if isinstance(tokenizer, ExternalTokenizer):
        sentences = (find_stems(s, pre_tokenizer) if stream == STEM else s.split() for s in lines)
        return [tokenizer.split_subwords(words, stream) for words in sentences]
    sentences = (
        pre_tokenizer.analyze(line, STEMMED_LANGUAGE)[STEM]
        if stream == STEM
        else split_spaced(line)
        for line in lines
    )
    if CODES not in tokenizer.files:
        return list(sentences)
    split_word = functools.cache(BytePairEncoder(parse_codes(tokenizer.files[CODES])).split_word)
    return [list(chain.from_iterable(map(split_word, words))) for words in sentences]
