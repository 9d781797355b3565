"""Learning a tokenizer: truecaser, BPE codes, dictionary and target vocabularies."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from fairseq_aggmtl.languages.registry import STEMMED_LANGUAGE, get_language, is_language
from fairseq_aggmtl.languages.tokens import (
    BYTE_SUBWORDS,
    CONTINUES,
    FUNCTION_WORD,
    JOIN,
    LOWER,
    SPACE,
    strip_flags,
)
from fairseq_aggmtl.tokenization import truecase
from fairseq_aggmtl.tokenization.learn_bpe import learn_merges
from fairseq_aggmtl.tokenization.pre_tokenizer import PreTokenizer
from fairseq_aggmtl.tokenization.subwords import BytePairEncoder
from fairseq_aggmtl.tokenization.tokenizer import SPECIAL_SYMBOLS, Tokenizer

DEFAULT_MERGES = 8000
# So that a small corpus gets fewer merges, and keeps its characters for unseen words.
DEFAULT_MIN_PAIR_COUNT = 10
# The rarest subwords, up to this share of all tokens, are split into smaller ones or into bytes.
# That trains the bytes, and takes about a fifth off the output layer for Japanese.
RARE_SHARE = 0.001
# A mark that is split into bytes would be decoded as the literal character.
REQUIRED_SUBWORDS = (*BYTE_SUBWORDS, SPACE, JOIN, LOWER)

StreamCounts = dict[str, Counter[str]]


def learn_tokenizer(
    word_counts: Mapping[str, Mapping[str, int]],
    languages: Sequence[str],
    pre_tokenizer: PreTokenizer,
    *,
    bpe_merges: int | None,
    word_vocab: int | None,
) -> Tokenizer:
    """``word_counts`` maps each stream to the counts of the pre-tokenizer's words.

    ``languages`` are those beside the stemmed one.
    """
    lowercase_words = {
        stream: truecase.learn_lowercase_words(counts)
        for stream, counts in word_counts.items()
        if is_language(stream) and get_language(stream).has_case
    }
    tokens = count_tokens(word_counts, lowercase_words)
    if word_vocab is None:
        limits = (DEFAULT_MERGES, DEFAULT_MIN_PAIR_COUNT) if bpe_merges is None else (bpe_merges,)
        merges = learn_merges(select_splittable(tokens), *limits)
        subword_counts = _count_subwords(tokens, BytePairEncoder(merges))
    else:
        merges, subword_counts = None, tokens
    totals = sum_counts(subword_counts)
    dictionary = sorted(totals.items(), key=lambda item: (-item[1], item[0]))[:word_vocab]
    ids = {symbol: index for index, (symbol, _) in enumerate(dictionary, len(SPECIAL_SYMBOLS))}
    stream_counts = {
        stream: {ids[subword]: count for subword, count in counts.items() if subword in ids}
        for stream, counts in subword_counts.items()
    }
    return Tokenizer.create(
        languages,
        pre_tokenizer,
        dictionary,
        stream_counts,
        merges=merges,
        lowercase_words=lowercase_words,
        stream_counts=stream_counts,
        mecab_identity=pre_tokenizer.load_stemmer().identity,
    )


def count_tokens(
    word_counts: Mapping[str, Mapping[str, int]], lowercase_words: Mapping[str, Iterable[str]]
) -> StreamCounts:
    """By stream, the counts after truecasing."""
    tokens = {}
    for stream, counts in word_counts.items():
        lookup = frozenset(lowercase_words.get(stream, ()))
        tokens[stream] = _count_items(
            (truecase.truecase(word, lookup), count) for word, count in counts.items()
        )
    return tokens


def select_splittable(tokens: StreamCounts) -> dict[str, int]:
    """The counts that BPE is learned from."""
    counts = sum_counts(tokens)
    return {token: counts[token] for token in counts if not token.startswith(FUNCTION_WORD)}


def split_tokens(tokens: StreamCounts, bpe: BytePairEncoder) -> StreamCounts:
    """By stream, the counts of the subwords."""
    splits = {
        token: [strip_flags(token)]
        if token.startswith(FUNCTION_WORD) and count > 1
        else bpe.split_word(strip_flags(token))
        for token, count in sum_counts(tokens).items()
    }
    return {
        stream: _count_items((splits[token], count) for token, count in counts.items())
        for stream, counts in tokens.items()
    }


def _count_subwords(tokens: StreamCounts, bpe: BytePairEncoder) -> StreamCounts:
    streams = split_tokens(tokens, bpe)
    # Rare merges are undone first, since that can make a character frequent enough to keep.
    characters = {
        character + suffix
        for subword in sum_counts(streams)
        for character in subword
        for suffix in ("", CONTINUES)
    }
    streams = _split_rare_subwords(streams, bpe, characters)
    streams = _split_rare_subwords(streams, bpe, set(REQUIRED_SUBWORDS))
    for counts in streams.values():
        counts.update(dict.fromkeys(REQUIRED_SUBWORDS, 0))
    return streams


def _split_rare_subwords(
    streams: StreamCounts, bpe: BytePairEncoder, protected: set[str]
) -> StreamCounts:
    totals = sum_counts(streams)
    threshold = _find_rare_threshold(totals)
    known = protected | {subword for subword, count in totals.items() if count > threshold}
    # Against the total, all of a small language is rare, so each one also gets its own threshold.
    if len(languages := set(filter(is_language, streams)) - {STEMMED_LANGUAGE}) > 1:
        for language in languages:
            threshold = _find_rare_threshold(streams[language])
            known.update(subword for subword in streams[language] if totals[subword] > threshold)
    return {
        stream: _count_items(
            (bpe.split_until_known(subword, known), count) for subword, count in counts.items()
        )
        for stream, counts in streams.items()
    }


def _find_rare_threshold(counts: Counter[str]) -> int:
    """The largest count at which a subword is rare."""
    return max(find_count_threshold(counts, RARE_SHARE * counts.total()), 1)


def find_count_threshold(counts: Mapping[str, int], budget: float) -> int:
    """The largest count such that the items with at most that count sum to at most ``budget``."""
    threshold = 0
    for count, type_count in sorted(Counter(counts.values()).items()):
        budget -= count * type_count
        if budget < 0:
            break
        threshold = count
    return threshold


def _count_items(rows: Iterable[tuple[Iterable[str], int]]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for items, count in rows:
        for item in items:
            counts[item] += count
    return counts


def sum_counts(streams: StreamCounts) -> Counter[str]:
    total: Counter[str] = Counter()
    for counts in streams.values():
        total.update(counts)
    return total
