"""A view of a data directory for a model that was trained before its vocabulary was extended."""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from fairseq_aggmtl.languages.registry import STEMMED_LANGUAGE
from fairseq_aggmtl.preprocessing.relearn import reencode_chunks
from fairseq_aggmtl.storage.data import Corpus, DataDirectory
from fairseq_aggmtl.storage.streams import TokenStream, write_stream
from fairseq_aggmtl.tokenization.tokenizer import Tokenizer

_CHUNK_LINES = 50_000


def restrict_data(data: DataDirectory, earlier: Tokenizer) -> DataDirectory:
    """``data`` in the ids of ``earlier``, without the corpora of languages that were added later.

    The result is ``data`` itself unless its tokenizer extends ``earlier``.
    """
    if not data.tokenizer.extends(earlier):
        return data
    new_languages = set(data.tokenizer.languages) - {STEMMED_LANGUAGE, *earlier.languages}
    corpora: dict[str, Corpus] = {
        name: _RestrictedCorpus(corpus, data.tokenizer, earlier)
        for name, corpus in data.corpora.items()
        if new_languages.isdisjoint(corpus.record.streams)
    }
    return replace(data, tokenizer=earlier, corpora=corpora)


class _RestrictedCorpus(Corpus):
    """Encodes a stream again if it has an id outside the earlier target vocabulary."""

    def __init__(self, corpus: Corpus, tokenizer: Tokenizer, earlier: Tokenizer) -> None:
        vars(self).update(vars(corpus))
        self._tokenizer, self._earlier = tokenizer, earlier
        self._restricted_streams: dict[str, TokenStream] = {}

    def get_stream(self, name: str) -> TokenStream:
        if name not in self._restricted_streams:
            self._restricted_streams[name] = self._restrict_stream(name)
        return self._restricted_streams[name]

    def _restrict_stream(self, name: str) -> TokenStream:
        stream = super().get_stream(name)
        is_known = np.zeros(len(self._tokenizer.symbols), bool)
        is_known[self._earlier.target_vocabularies[name]] = True
        if is_known[stream.ids].all():
            return stream
        lines = np.array_split(np.arange(len(stream)), -(-len(stream) // _CHUNK_LINES))
        chunks = reencode_chunks(self._tokenizer, self._earlier, name, map(stream.read_rows, lines))
        with tempfile.TemporaryDirectory() as directory:  # the memory map outlives the file
            write_stream(Path(directory, name), chunks, len(self._earlier.symbols))
            return TokenStream(Path(directory, name))
