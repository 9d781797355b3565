"""The token format that all languages share: marks, escapes and flags.

Each language has a rule for where spaces go between its tokens. A mark is written only where a
sentence deviates from that rule, so tokens look ordinary and the text can still be restored.
"""

import re
import unicodedata
from collections.abc import Sequence

STEM = "stem"

SPACE = "▁"  # a space where the language's rule has none
JOIN = "￭"  # no space where the rule has one
LOWER = "⇩"  # the next word starts a sentence in lower case
_MARKS = frozenset([SPACE, JOIN, LOWER])
CONTINUES = "@@"  # subword-nmt's mark on every subword of a word but the last

# A flag goes in front of a word between analysis and encoding. Being white space, it can never
# be part of the word.
SENTENCE_START = "\t"
FUNCTION_WORD = "\v"

# Bytes are written as the 256 Braille patterns: one visible character each.
_BYTE_ZERO = 0x2800
_BYTE_RUN = re.compile("[\u2800-\u28ff]+")
# The last case is the "<" of anything shaped like a symbol of fairseq's or subword-nmt's.
_RESERVED = re.compile(f"[{SPACE}{JOIN}{LOWER}\u2800-\u28ff]|{CONTINUES}|<(?=[^<>]+>)")
_DECOMPOSED_KANA = re.compile("[\u3041-\u30ff][\u3099\u309a]")

# Every byte that UTF-8 can hold. A lead byte never ends a word.
BYTE_SUBWORDS = (
    *(chr(_BYTE_ZERO + byte) + CONTINUES for byte in range(1, 0xF5)),
    *(chr(_BYTE_ZERO + byte) for byte in range(1, 0xC0)),
)


def normalize_line(line: str) -> str:
    """Compose kana, and make each run of white space one space.

    NUL counts as white space, since MeCab would stop at it.
    """
    return " ".join(compose_kana(line).replace("\0", " ").split())


def compose_kana(text: str) -> str:
    """NFC for kana only: on all text it would also replace the variant kanji of names."""
    if "\u3099" not in text and "\u309a" not in text:
        return text
    return _DECOMPOSED_KANA.sub(lambda match: unicodedata.normalize("NFC", match[0]), text)


def encode_as_bytes(text: str) -> str:
    return "".join(chr(_BYTE_ZERO + byte) for byte in text.encode())


def escape(word: str) -> str:
    """Encode as bytes any part of ``word`` that could be parsed as a mark or a special symbol."""
    return _RESERVED.sub(lambda match: encode_as_bytes(match[0]), word)


def unescape(text: str) -> str:
    """Turn bytes back into characters, dropping any that a model left incomplete."""
    return _BYTE_RUN.sub(
        lambda run: bytes(ord(byte) - _BYTE_ZERO for byte in run[0]).decode(errors="ignore"), text
    )


def strip_flags(word: str) -> str:
    return word.lstrip(SENTENCE_START + FUNCTION_WORD)


def split_at_spaces(text: str) -> list[str]:
    """The escaped parts of ``text``, with a ``SPACE`` mark for each space in it."""
    return " ".join(map(escape, text.split(" "))).replace(" ", f" {SPACE} ").split()


def split_spaced(line: str) -> list[str]:
    """Tokenize at spaces only."""
    return [escape(word) for word in normalize_line(line).split()]


def join_spaced(tokens: Sequence[str]) -> str:
    return normalize_line(unescape(" ".join(token for token in tokens if token not in _MARKS)))


def join_unspaced(tokens: Sequence[str]) -> str:
    """Detokenize a language that is written without spaces."""
    text = "".join(token for token in tokens if token not in (JOIN, LOWER))
    return normalize_line(unescape(text.replace(SPACE, " ")))


def join_subwords(subwords: Sequence[str]) -> list[str]:
    """Join subwords into tokens, and decode the bytes of rare characters."""
    # A model can write a mark inside a word. With a second space, the mark ends that word.
    text = " ".join(" " + subword if subword in _MARKS else subword for subword in subwords)
    text = (text + " ").replace(CONTINUES + " ", "")
    if _BYTE_RUN.search(text):
        text = " ".join(
            escape(unescape(token)) if _BYTE_RUN.search(token) else token for token in text.split()
        )
    return text.split()
