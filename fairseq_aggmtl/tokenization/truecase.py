"""Moses's truecasing rule, made reversible.

A sentence's first word takes the case that it usually has elsewhere, and is capitalized again in
decoding. No other word changes.
"""

import functools
from collections.abc import Container, Iterable, Mapping, Sequence

from fairseq_aggmtl.languages.language import Language
from fairseq_aggmtl.languages.tokens import JOIN, LOWER, SENTENCE_START, SPACE

_SENTENCE_ENDS = frozenset(".?!")


def flag_sentence_starts(tokens: Iterable[str], language: Language) -> list[str]:
    skipped_tokens = _get_skipped_tokens(language)
    words = []
    is_at_start = True
    for token in tokens:
        if token in _SENTENCE_ENDS:
            is_at_start = True
        elif is_at_start and token not in skipped_tokens:
            token, is_at_start = SENTENCE_START + token, False
        words.append(token)
    return words


def learn_lowercase_words(counts: Mapping[str, int]) -> list[str]:
    """The words that are more often lowercase than capitalized, except at a sentence's start."""
    return sorted(
        word
        for word, count in counts.items()
        if (capitalized := capitalize_word(word)) != word and count > counts.get(capitalized, 0)
    )


def truecase(word: str, lowercase_words: Container[str]) -> tuple[str, ...]:
    """The tokens for one word, which changes only if it is flagged as a sentence's start."""
    if not word.startswith(SENTENCE_START):
        return (word,)
    word = word[1:]
    if capitalize_word(word) != word:
        return (LOWER, word)
    lowercase = word[0].lower() + word[1:]
    is_lowered = lowercase in lowercase_words and capitalize_word(lowercase) == word
    return (lowercase if is_lowered else word,)


def recase(tokens: Iterable[str], language: Language) -> list[str]:
    words = []
    previous = ""
    for word in flag_sentence_starts(tokens, language):
        if word.startswith(SENTENCE_START):
            words.append(word[1:] if previous == LOWER else capitalize_word(word[1:]))
        elif word != LOWER:
            words.append(word)
        previous = word
    return words


def format_truecaser(lowercase_words: Mapping[str, Sequence[str]], streams: Sequence[str]) -> str:
    """One word a line. If there are several ``streams``, each word follows its stream's name."""
    return "".join(
        f"{stream} {word}\n" if len(streams) > 1 else f"{word}\n"
        for stream in streams
        for word in lowercase_words.get(stream, ())
    )


def parse_truecaser(text: str, streams: Sequence[str]) -> dict[str, frozenset[str]]:
    if len(streams) == 1:
        return {streams[0]: frozenset(text.split())}
    rows = [line.partition(" ") for line in text.split("\n")]
    return {stream: frozenset(row[2] for row in rows if row[0] == stream) for stream in streams}


@functools.cache
def _get_skipped_tokens(language: Language) -> frozenset[str]:
    return frozenset([*language.opening_punctuation, SPACE, JOIN, LOWER])


def capitalize_word(word: str) -> str:
    return word[0].upper() + word[1:]
