"""Sentence hashes. Exact keys find duplicates, and fuzzy keys find overlap with dev and test."""

import functools
import hashlib
import unicodedata
from collections.abc import Callable, Iterable
from itertools import chain

import numpy as np
import regex
from numpy.typing import NDArray

from fairseq_aggmtl.languages.registry import get_language, is_language
from fairseq_aggmtl.languages.tokens import compose_kana, join_subwords, unescape
from fairseq_aggmtl.readers.variants import list_variants
from fairseq_aggmtl.storage.data import Corpus, DataDirectory
from fairseq_aggmtl.storage.fairseq_corpus import FairseqCorpus
from fairseq_aggmtl.storage.manifest import report_damage
from fairseq_aggmtl.storage.streams import RaggedArray
from fairseq_aggmtl.tokenization.tokenizer import Tokenizer
from fairseq_aggmtl.utils.workers import map_in_order

Keys = NDArray[np.uint64]  # [rows, languages]
Mask = NDArray[np.bool_]

KEYS = "keys.npy"
EMPTY_KEY = 0
NO_KEYS: Keys = np.zeros(0, dtype=np.uint64)

_NOT_ALPHANUMERIC = regex.compile(r"[^\p{L}\p{M}\p{N}]+")  # unlike \W, this keeps vowel signs
_CHUNK_LINES = 20_000


def build_normalizer(lang: str, *, text_processing: bool = False) -> Callable[[str], str]:
    """The text to hash, which is the same for a sentence of ``lang`` in all its scripts.

    With ``text_processing``, it is the normalized form too.
    """
    normalize = get_language(lang).normalize_text if text_processing else str
    convert = variants[0].normalize if (variants := list_variants(lang)) else str
    return lambda text: convert(normalize(text))


def compute_sentence_key(text: str) -> int:
    """A hash that ignores white space, and whether kana are composed."""
    return hash_text(compose_kana(text))


def compute_fuzzy_key(text: str) -> int:
    """A hash that also ignores punctuation, symbols, width and case, if there is other text."""
    folded = unicodedata.normalize("NFKC", text).casefold()
    return hash_text(_NOT_ALPHANUMERIC.sub("", folded) or text)


def hash_text(text: str) -> int:
    """A hash that ignores white space."""
    packed = "".join(text.split()).encode()
    if not packed:
        return EMPTY_KEY
    return int.from_bytes(hashlib.blake2b(packed, digest_size=8).digest(), "little")


def concatenate_keys(tables: Iterable[Keys]) -> Keys:
    """All the keys of ``tables``, in one dimension."""
    return np.concatenate([NO_KEYS, *(table.ravel() for table in tables)])


def load_corpus_keys(corpus: Corpus, *, text_processing: bool = False) -> Keys:
    """The exact keys. The training corpora of a copied data directory have none."""
    # The stored keys of format 1 differ for decomposed kana, and a test corpus has its text.
    if corpus.record.role == "test":
        return _hash_raw_text(corpus, compute_sentence_key, text_processing)
    path = next(iter(corpus.prefixes.values())).with_name(KEYS)
    with report_damage(path):
        return np.load(path)


def load_held_out_keys(data: DataDirectory) -> Keys:
    """The fuzzy key of every sentence in the dev and test corpora."""
    text_processing = data.tokenizer.pre_tokenizer.text_processing
    corpora = data.select_by_role("test")
    return concatenate_keys(
        _hash_raw_text(each, compute_fuzzy_key, text_processing) for each in corpora
    )


def load_training_keys(data: DataDirectory, workers: int) -> Keys:
    """The fuzzy keys of the other corpora, from their ids, and their stored exact keys.

    The exact ones identify a sentence whose ids include UNK.
    """
    tables = []
    for corpus in data.corpora.values():
        if corpus.record.role == "test":
            continue
        if not isinstance(corpus, FairseqCorpus):  # which stores no keys
            tables.append(load_corpus_keys(corpus))
            if not len(tables[-1]):
                continue
        line_count = corpus.record.lines
        indices = np.array_split(np.arange(line_count), -(-line_count // _CHUNK_LINES))
        for stream in filter(is_language, corpus.prefixes):
            chunks = map(corpus.get_stream(stream).read_rows, indices)
            hash_rows = functools.partial(_hash_rows, data.tokenizer, stream)
            tables += (keys for _, keys in map_in_order(hash_rows, chunks, workers))
    return concatenate_keys(tables)


def _hash_raw_text(
    corpus: Corpus, compute_key: Callable[[str], int], text_processing: bool
) -> Keys:
    columns = [
        map(compute_key, map(build_normalizer(stream, text_processing=text_processing), texts))
        for stream in filter(is_language, corpus.prefixes)
        if (texts := corpus.read_raw_lines(stream))
    ]
    return np.fromiter(chain(*columns), np.uint64).reshape(-1, corpus.record.lines).T


def _hash_rows(tokenizer: Tokenizer, stream: str, rows: RaggedArray) -> Keys:
    def decode_ids(ids: list[int]) -> str:
        if not tokenizer.is_learned:
            return tokenizer.decode(ids, stream)
        # A fuzzy key ignores the spaces and case that the slower detokenization would restore.
        return unescape("".join(join_subwords(tokenizer.get_subwords(ids))))

    normalize = build_normalizer(stream)
    sentences = (ids.tolist() for ids in np.split(rows.ids, np.cumsum(rows.sizes)[:-1]))
    return np.fromiter(
        (compute_fuzzy_key(normalize(decode_ids(ids))) for ids in sentences), np.uint64
    )
