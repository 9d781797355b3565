"""Learning a new tokenizer from some lines of stored corpora, and encoding stored ids with it.

A data directory does not keep its raw training text, so the words are recovered from the ids.
"""

import functools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain

import numpy as np

from fairseq_aggmtl.languages.tokens import join_subwords
from fairseq_aggmtl.storage.streams import RaggedArray
from fairseq_aggmtl.tokenization.learn_vocabulary import DEFAULT_MERGES, learn_tokenizer
from fairseq_aggmtl.tokenization.subwords import parse_codes
from fairseq_aggmtl.tokenization.tokenizer import CODES, EOS, SPECIAL_SYMBOLS, UNK, Tokenizer
from fairseq_aggmtl.utils.workers import get_default_worker_count, map_in_order

_UNKNOWN = SPECIAL_SYMBOLS[UNK]  # escaped where it is the user's text


def relearn_tokenizer(
    tokenizer: Tokenizer, streams: Mapping[str, Iterable[RaggedArray]]
) -> Tokenizer:
    """A tokenizer with the settings of ``tokenizer``, learned from ``streams`` alone."""
    word_counts: dict[str, Counter[str]] = {stream: Counter() for stream in streams}
    for stream, chunks in streams.items():
        count_words = functools.partial(_count_words, tokenizer, stream)
        for _, counts in map_in_order(count_words, chunks, get_default_worker_count()):
            word_counts[stream].update(counts)
    learn = functools.partial(
        learn_tokenizer, word_counts, tokenizer.languages, tokenizer.pre_tokenizer
    )
    if CODES not in tokenizer.files:
        return learn(bpe_merges=None, word_vocab=len(tokenizer.symbols) - len(SPECIAL_SYMBOLS))
    # --bpe-merges is not stored. The default rule applies unless the merge count contradicts it.
    merge_count = _count_merges(tokenizer)
    if merge_count <= DEFAULT_MERGES:
        default = learn(bpe_merges=None, word_vocab=None)
        if _count_merges(default) <= merge_count:
            return default
    return learn(bpe_merges=merge_count, word_vocab=None)


def reencode_chunks(
    old: Tokenizer, new: Tokenizer, stream: str, chunks: Iterable[RaggedArray]
) -> Iterator[RaggedArray]:
    reencode = functools.partial(_reencode_chunk, old, new, stream)
    return (rows for _, rows in map_in_order(reencode, chunks, get_default_worker_count()))


def _count_merges(tokenizer: Tokenizer) -> int:
    return len(parse_codes(tokenizer.files[CODES]))


def _count_words(tokenizer: Tokenizer, stream: str, rows: RaggedArray) -> Counter[str]:
    words = chain.from_iterable(_recover_words(tokenizer, stream, rows))
    return Counter(word for word in words if _UNKNOWN not in word)


def _reencode_chunk(old: Tokenizer, new: Tokenizer, stream: str, rows: RaggedArray) -> RaggedArray:
    encode_word: Callable[[str], list[int]] = functools.cache(
        lambda word: [UNK] if _UNKNOWN in word else new.encode_word(word, stream)
    )
    sentences = [
        [*chain.from_iterable(map(encode_word, words)), EOS]
        for words in _recover_words(old, stream, rows)
    ]
    sizes = np.fromiter(map(len, sentences), np.int32)
    return RaggedArray(np.fromiter(chain.from_iterable(sentences), np.int32), sizes)


def _recover_words(tokenizer: Tokenizer, stream: str, rows: RaggedArray) -> Iterator[list[str]]:
    """Each sentence as ``PreTokenizer.analyze`` gave it, flags included."""
    for ids in np.split(rows.ids, np.cumsum(rows.sizes)[:-1]):
        tokens = join_subwords(tokenizer.get_subwords(ids.tolist()))
        yield tokenizer.pre_tokenizer.recover_words(tokens, stream)
