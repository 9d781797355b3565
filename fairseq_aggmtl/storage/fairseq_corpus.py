"""A corpus whose streams each have their own dictionary file, and are mapped to one at load."""

import copy
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fairseq_aggmtl.readers.text_files import read_lines
from fairseq_aggmtl.storage.data import Corpus, CorpusRecord, compute_streams_digest
from fairseq_aggmtl.storage.fairseq_dictionary import PADDING_SYMBOL, DictionaryFile
from fairseq_aggmtl.storage.streams import Ints, TokenStream
from fairseq_aggmtl.tokenization.tokenizer import SPECIAL_SYMBOLS, Tokenizer
from fairseq_aggmtl.utils.errors import UserError

_CHUNK_TOKENS = 1 << 22  # numpy converts an index array to 64 bits
_SAMPLE_SIZE = 300


class StreamFile(NamedTuple):
    prefix: Path
    dictionary: DictionaryFile
    id_counts: Ints  # by id of ``dictionary``
    line_count: int


class Split(NamedTuple):
    """The location of a corpus that ``fairseq-preprocess`` wrote."""

    directory: Path
    name: str  # such as valid or train1


class FairseqCorpus(Corpus):
    def __init__(
        self,
        name: str,
        record: CorpusRecord,
        files: Mapping[str, StreamFile],
        texts: Mapping[str, Path],
        split: Split | None,
    ) -> None:
        """``split`` is ``None`` for a corpus that this package added."""
        prefixes = {stream: file.prefix for stream, file in files.items()}
        digests = {each: compute_streams_digest([prefixes[each]]) for each in record.task_sources}
        super().__init__(name, record, prefixes, texts, digests)
        self.files, self.split = files, split
        self._ids_by_symbol: Mapping[str, int] = {}  # see map_to_dictionary
        self.rebuilt_lines: dict[str, list[str]] = {}  # by language, in place of missing raw text

    def map_to_dictionary(self, ids_by_symbol: Mapping[str, int]) -> "FairseqCorpus":
        corpus = copy.copy(self)
        corpus._ids_by_symbol, corpus._open_streams = ids_by_symbol, {}
        return corpus

    def get_stream(self, name: str) -> TokenStream:
        if name not in self._open_streams:
            stream = super().get_stream(name)
            id_map = self.files[name].dictionary.map_ids(self._ids_by_symbol)
            if not np.array_equal(id_map, np.arange(len(id_map))):
                stream.ids = np.concatenate([id_map[ids] for ids in _split_chunks(stream.ids)])
        return self._open_streams[name]

    def check_unchanged(self) -> None:
        if not self.split:  # otherwise the digest was computed at load
            super().check_unchanged()

    def read_raw_lines(self, lang: str) -> list[str] | None:
        if self.split and (path := self._texts.get(lang)):  # as the user saved it
            return list(read_lines(path))
        return super().read_raw_lines(lang) or self.rebuilt_lines.get(lang)


def open_stream_file(prefix: Path, dictionary: DictionaryFile) -> StreamFile:
    """Raises ``UserError`` if the ids show that another dictionary encoded the stream."""
    stream, size = TokenStream(prefix), dictionary.size

    def create_mismatch_error(evidence: str) -> UserError:
        return UserError(
            f"{dictionary.path} does not match {prefix}.bin, {evidence}; restore the dictionary "
            "that fairseq-preprocess used"
        )

    if (max_id := int(stream.ids.max())) >= size:
        raise create_mismatch_error(f"which has the id {max_id:,} of only {size:,} symbols")
    id_counts = np.sum([np.bincount(ids, minlength=size) for ids in _split_chunks(stream.ids)], 0)
    actual, listed = id_counts[len(SPECIAL_SYMBOLS) :], list(dictionary.counts.values())
    for symbol, count in zip(dictionary.counts, actual.tolist(), strict=True):
        if count and PADDING_SYMBOL.fullmatch(symbol):
            raise create_mismatch_error(f"which has the id of the padding symbol {symbol}")
    if actual.tolist() != listed and sorted(actual.tolist()) == sorted(listed):
        raise create_mismatch_error("whose ids have its counts in another order")
    return StreamFile(prefix, dictionary, id_counts, len(stream))


def list_used_ids(
    corpora: Mapping[str, FairseqCorpus], ids_by_symbol: Mapping[str, int]
) -> dict[str, set[int]]:
    """By stream, the ids of the training splits."""
    used_ids = defaultdict(set)
    for corpus in corpora.values():
        if corpus.split and corpus.record.role == "train":
            for stream, file in corpus.files.items():
                id_map = file.dictionary.map_ids(ids_by_symbol)
                used_ids[stream].update(id_map[file.id_counts > 0].tolist())
    return dict(used_ids)


def list_sample_indices(corpus: Corpus) -> range:
    return range(0, corpus.record.lines, corpus.record.lines // _SAMPLE_SIZE + 1)


def sample_sentences(corpus: Corpus, lang: str) -> list[list[int]]:
    return list(map(corpus.get_stream(lang).get_sentence, list_sample_indices(corpus)))


def _split_chunks(ids: Ints) -> Iterator[Ints]:
    return (ids[start : start + _CHUNK_TOKENS] for start in range(0, len(ids), _CHUNK_TOKENS))


def decode_stream(corpus: Corpus, lang: str, tokenizer: Tokenizer) -> Iterator[str]:
    stream = corpus.get_stream(lang)
    return (tokenizer.decode(stream.get_sentence(index), lang) for index in range(len(stream)))
