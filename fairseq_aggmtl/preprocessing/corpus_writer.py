"""The writer of a stored corpus's files: token streams, raw text, sentence keys and record."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TextIO

import numpy as np

from fairseq_aggmtl.preprocessing.keys import KEYS, Keys
from fairseq_aggmtl.storage.data import CorpusRecord, compute_streams_digest, write_corpus_record
from fairseq_aggmtl.storage.streams import RaggedArray, write_stream
from fairseq_aggmtl.tokenization.tokenizer import Tokenizer

DROPPED = "dropped.tsv"


class CorpusWriter:
    def __init__(self, directory: Path, record: CorpusRecord) -> None:
        """``record`` has the corpus's settings. Its size, streams and digest are computed here."""
        directory.mkdir(parents=True, exist_ok=True)
        self.directory, self.record = directory, record
        self._streams: list[str] = []
        self._line_count = 0

    def open_raw_text(self, lang: str) -> TextIO:
        return self._open_text(f"{lang}.txt")

    def open_drop_log(self) -> TextIO:
        return self._open_text(DROPPED)

    def write_keys(self, keys: Keys) -> None:
        np.save(self.directory / KEYS, keys)

    def write_stream(self, name: str, chunks: Iterable[RaggedArray], tokenizer: Tokenizer) -> None:
        self._line_count = write_stream(self.directory / name, chunks, len(tokenizer.symbols))
        self._streams.append(name)

    def write_record(self) -> None:
        digest = compute_streams_digest(self.directory / name for name in self._streams)
        record = replace(self.record, lines=self._line_count, streams=self._streams, digest=digest)
        write_corpus_record(self.directory, record)

    def _open_text(self, name: str) -> TextIO:
        return (self.directory / name).open("w", encoding="utf-8", newline="\n")
