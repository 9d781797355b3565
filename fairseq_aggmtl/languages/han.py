"""Telling Chinese from Japanese in text that is written in Han characters."""

import functools
import re

from fairseq_aggmtl.languages.scripts import HAN_PATTERN

_CHINESE_ONLY = "這們嗎呢吧你妳她您很沒說"  # in the Japanese character sets too
_BIG5_RARE_START = b"\xc9\x40"
_CHINESE_GRAMMAR = re.compile("^[我他]|是|(?<![完終修満魅])了")
_WEAK_CHINESE_GRAMMAR = re.compile("[的在不有]")  # also frequent in Japanese compounds


def is_chinese_text(text: str) -> bool:
    """Whether ``text``, which has no kana, is evidently Chinese."""
    if has_chinese_character(text):
        return True
    # Japanese without kana is a name or a heading, so sentence punctuation is evidence too.
    evidence = len(_CHINESE_GRAMMAR.findall(text))
    is_sentence = len(text) > 6 and text.endswith(tuple("。？！?!"))
    return evidence > 0 and evidence + len(_WEAK_CHINESE_GRAMMAR.findall(text)) + is_sentence >= 2


def has_chinese_character(text: str) -> bool:
    return any(map(_is_chinese_character, HAN_PATTERN.findall(text)))


def is_common_in_big5(character: str) -> bool:
    return b"" < character.encode("big5", "ignore") < _BIG5_RARE_START


@functools.cache
def _is_chinese_character(character: str) -> bool:
    """Whether ``character`` is common in Chinese, and not in use in Japanese."""
    is_common = character.encode("gb2312", "ignore") or is_common_in_big5(character)
    is_japanese = any(character.encode(name, "ignore") for name in ("cp932", "shift_jisx0213"))
    return character in _CHINESE_ONLY or bool(is_common and not is_japanese)
