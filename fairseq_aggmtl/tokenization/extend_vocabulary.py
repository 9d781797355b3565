"""Extending a tokenizer with the frequent words and the characters of further text.

Every id keeps its meaning, so stored corpora stay valid and a model only gains embeddings. New
merges rank after the old ones, and therefore only join subwords of the earlier segmentation.
"""

from collections import Counter
from collections.abc import Container, Mapping, Sequence

from fairseq_aggmtl.languages.registry import get_language
from fairseq_aggmtl.languages.tokens import CONTINUES, FUNCTION_WORD, strip_flags
from fairseq_aggmtl.tokenization import truecase
from fairseq_aggmtl.tokenization.learn_bpe import learn_merges
from fairseq_aggmtl.tokenization.learn_vocabulary import (
    DEFAULT_MERGES,
    DEFAULT_MIN_PAIR_COUNT,
    RARE_SHARE,
    REQUIRED_SUBWORDS,
    StreamCounts,
    count_tokens,
    find_count_threshold,
    select_splittable,
    split_tokens,
    sum_counts,
)
from fairseq_aggmtl.tokenization.pre_tokenizer import PreTokenizer
from fairseq_aggmtl.tokenization.subwords import BytePairEncoder, parse_codes
from fairseq_aggmtl.tokenization.tokenizer import CODES, SPECIAL_SYMBOLS, UNK, Tokenizer
from fairseq_aggmtl.utils.errors import UserError

_MIN_WORD_COUNT = 3  # a part of a word needs DEFAULT_MIN_PAIR_COUNT
_MAX_NEW_MERGES = DEFAULT_MERGES // 2  # also limits each stream's new words if there is no BPE


def extend_tokenizer(
    tokenizer: Tokenizer,
    word_counts: Mapping[str, Mapping[str, int]],
    *,
    new_languages: Sequence[str] = (),
    pre_tokenizer: PreTokenizer | None = None,
) -> Tokenizer:
    """``tokenizer`` with the symbols that ``word_counts`` needs, or itself if it has them all.

    ``word_counts`` maps each stream to the counts of the pre-tokenizer's words. A stream that
    ``tokenizer`` lacks gets a target vocabulary; if it is a language, it must be in
    ``new_languages``. ``pre_tokenizer`` replaces the stored one.
    """
    if not tokenizer.is_learned:
        raise UserError("only a dictionary that `aggmtl prepare` made can be extended")
    languages = [*tokenizer.languages, *new_languages]
    known = {
        stream: set(tokenizer.get_subwords(ids)) - {SPECIAL_SYMBOLS[UNK]}
        for stream, ids in tokenizer.target_vocabularies.items()
    }
    lowercase_words = _extend_truecaser(tokenizer, languages, word_counts, known)
    tokens = count_tokens(word_counts, lowercase_words)
    if CODES in tokenizer.files:
        merges = parse_codes(tokenizer.files[CODES])
        merges += learn_merges(
            select_splittable(tokens), _MAX_NEW_MERGES, _MIN_WORD_COUNT, earlier=merges
        )
        bpe = BytePairEncoder(merges)
        subword_counts = {
            stream: _select_subwords(counts, tokens[stream], known.get(stream, set()), bpe)
            for stream, counts in split_tokens(tokens, bpe).items()
        }
    else:
        merges = None
        subword_counts = {
            stream: _select_words(counts, known.get(stream, set()))
            for stream, counts in tokens.items()
        }
    if all(name in known and known[name] >= set(each) for name, each in subword_counts.items()):
        return tokenizer

    dictionary, stream_counts = _add_counts(tokenizer, subword_counts)
    return Tokenizer.create(
        languages,
        pre_tokenizer or tokenizer.pre_tokenizer,
        dictionary,
        stream_counts,
        merges=merges,
        lowercase_words={stream: sorted(words) for stream, words in lowercase_words.items()},
        stream_counts=stream_counts,
        mecab_identity=tokenizer.mecab_identity,
    )


def spell_new_symbols(tokenizer: Tokenizer, earlier: Tokenizer) -> list[list[int]]:
    """For each symbol that ``tokenizer`` adds to ``earlier``, the earlier ids of the same text."""
    new_symbols = tokenizer.symbols[len(earlier.symbols) :]
    if CODES not in tokenizer.files:
        return [[UNK] for _ in new_symbols]
    bpe = BytePairEncoder(parse_codes(tokenizer.files[CODES]))
    ids = {symbol: index for index, symbol in enumerate(earlier.symbols)}
    return [
        [ids.get(subword, UNK) for subword in bpe.split_until_known(symbol, ids)]
        for symbol in new_symbols
    ]


def _extend_truecaser(
    tokenizer: Tokenizer,
    languages: Sequence[str],
    word_counts: Mapping[str, Mapping[str, int]],
    known: Mapping[str, Container[str]],
) -> dict[str, frozenset[str]]:
    """A capitalized form that the vocabulary has, such as a name, keeps its case."""
    lowercase_words = dict(tokenizer.lowercase_words)
    for language in map(get_language, languages):
        if language.has_case and (stream := language.stream) in word_counts:
            lowercase_words[stream] = lowercase_words.get(stream, frozenset()).union(
                word
                for word in truecase.learn_lowercase_words(word_counts[stream])
                if truecase.capitalize_word(word) not in known.get(stream, ())
            )
    return lowercase_words


def _select_subwords(
    counts: Counter[str], tokens: Counter[str], known: set[str], bpe: BytePairEncoder
) -> Counter[str]:
    """One stream's ``counts`` after its rare new subwords are split, down to bytes."""
    counts = counts.copy()
    words = {strip_flags(token) for token, count in tokens.items() if count >= _MIN_WORD_COUNT}
    known = known | set(REQUIRED_SUBWORDS)
    # The longest come first, since splitting one can make its halves frequent.
    for length in range(max(map(_count_characters, counts), default=0), 1, -1):
        for subword in [each for each in counts if _count_characters(each) == length]:
            is_frequent = subword in words or counts[subword] >= DEFAULT_MIN_PAIR_COUNT
            if not (is_frequent or subword in known or FUNCTION_WORD + subword in tokens):
                count = counts.pop(subword)
                for half in bpe.get_halves(subword):
                    counts[half] += count

    characters = {c: counts[c] for c in counts.keys() - known if _count_characters(c) == 1}
    threshold = find_count_threshold(characters, RARE_SHARE * counts.total())
    for character, count in characters.items():
        if count <= threshold:
            del counts[character]
            for byte in bpe.split_until_known(character, known):
                counts[byte] += count
    counts.update(dict.fromkeys(REQUIRED_SUBWORDS, 0))
    return counts


def _select_words(counts: Counter[str], known: set[str]) -> Counter[str]:
    new_words = [word for word in _sort_by_count(counts) if word not in known and counts[word] > 1]
    selected = known.union(new_words[:_MAX_NEW_MERGES])
    return Counter({word: count for word, count in counts.items() if word in selected})


def _add_counts(
    tokenizer: Tokenizer, subword_counts: StreamCounts
) -> tuple[list[tuple[str, int]], dict[str, Counter[int]]]:
    """The extended dictionary, and each stream's counts by id."""
    totals = sum_counts(subword_counts)
    ids = {symbol: index for index, symbol in enumerate(tokenizer.symbols)}
    for symbol in _sort_by_count(totals):
        ids.setdefault(symbol, len(ids))
    totals.update(dict(zip(tokenizer.symbols, tokenizer.list_symbol_counts(), strict=True)))

    stream_counts = {
        stream: Counter(tokenizer.count_ids(stream)) for stream in tokenizer.target_vocabularies
    }
    for stream, counts in subword_counts.items():
        stream_counts.setdefault(stream, Counter()).update(
            {ids[subword]: count for subword, count in counts.items()}
        )
    return [(symbol, totals[symbol]) for symbol in ids][len(SPECIAL_SYMBOLS) :], stream_counts


def _sort_by_count(counts: Counter[str]) -> list[str]:
    return sorted(counts, key=lambda symbol: (-counts[symbol], symbol))


def _count_characters(subword: str) -> int:
    return len(subword.removesuffix(CONTINUES))
