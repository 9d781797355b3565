"""Copying a data directory, with all or only a sample of its training pairs."""

from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

import numpy as np

from fairseq_aggmtl.preprocessing.corpus_writer import CorpusWriter
from fairseq_aggmtl.preprocessing.keys import NO_KEYS, load_corpus_keys
from fairseq_aggmtl.preprocessing.relearn import reencode_chunks, relearn_tokenizer
from fairseq_aggmtl.storage.data import (
    CORPORA,
    Corpus,
    CorpusRecord,
    DataDirectory,
)
from fairseq_aggmtl.storage.manifest import DATA_MANIFEST, write_record, write_tokenizer
from fairseq_aggmtl.storage.streams import Ints, RaggedArray
from fairseq_aggmtl.tokenization.tokenizer import Tokenizer
from fairseq_aggmtl.utils.atomic import write_directory_atomically
from fairseq_aggmtl.utils.errors import UserError

_CHUNK_LINES = 50_000


def compute_sample_share(data: DataDirectory, pairs: int | None) -> float:
    total = sum(corpus.record.lines for corpus in data.select_by_role("train"))
    if pairs and pairs > total:
        raise UserError(f"{data.path} has {total:,} training pairs, fewer than --pairs {pairs}")
    return pairs / total if pairs else 1.0


def select_lines(corpus: Corpus, share: float) -> Ints:
    """A real parallel corpus gives a fixed random ``share``; a larger one includes a smaller."""
    if corpus.record.role != "train":
        return np.arange(corpus.record.lines)
    return np.sort(shuffle_lines(corpus)[: max(round(share * corpus.record.lines), 1)])


def shuffle_lines(corpus: Corpus) -> Ints:
    """The indices of the corpus's lines, in a fixed random order."""
    return np.random.RandomState(0).permutation(corpus.record.lines)  # numpy never changes it


def learn_sample_tokenizer(data: DataDirectory, share: float) -> Tokenizer:
    """The truecaser, BPE codes, dictionary and output sets of the sampled pairs alone."""
    lines = {corpus: select_lines(corpus, share) for corpus in data.select_by_role("train")}
    streams = {
        stream: chain(*(_read_chunks(c, stream, lines[c]) for c in lines if stream in c.prefixes))
        for stream in data.tokenizer.target_vocabularies
    }
    return relearn_tokenizer(data.tokenizer, streams)


def copy_data(
    data: DataDirectory, corpora: Sequence[Corpus], share: float, tokenizer: Tokenizer, out: Path
) -> None:
    """Write the selected lines of ``corpora``, encoded with ``tokenizer``."""
    with write_directory_atomically(out) as directory:
        for corpus in corpora:
            lines, output = select_lines(corpus, share), directory / CORPORA / corpus.name
            copy_corpus(corpus, lines, corpus.record, data.tokenizer, tokenizer, output)
        write_tokenizer(directory, tokenizer)
        write_record(directory / DATA_MANIFEST, {})


def _read_chunks(corpus: Corpus, stream: str, lines: Ints) -> Iterator[RaggedArray]:
    return map(
        corpus.get_stream(stream).read_rows, np.array_split(lines, -(-len(lines) // _CHUNK_LINES))
    )


def copy_corpus(
    corpus: Corpus, lines: Ints, record: CorpusRecord, old: Tokenizer, new: Tokenizer, output: Path
) -> None:
    """Write ``lines`` of ``corpus``, which ``old`` encoded, as a corpus that ``new`` encodes."""
    corpus.check_unchanged()
    writer = CorpusWriter(output, record)
    is_test = corpus.record.role == "test"
    for stream in filter(new.target_vocabularies.__contains__, corpus.prefixes):
        chunks = _read_chunks(corpus, stream, lines)
        if new is not old:
            chunks = reencode_chunks(old, new, stream, chunks)
        writer.write_stream(stream, chunks, new)
        if is_test and (texts := corpus.read_raw_lines(stream)):
            with writer.open_raw_text(stream) as file:
                file.writelines(f"{texts[line]}\n" for line in lines)
    # Only synthetic corpora are added to a copy, and they are compared with dev and test alone.
    writer.write_keys(load_corpus_keys(corpus)[lines] if is_test else NO_KEYS)
    writer.write_record()
