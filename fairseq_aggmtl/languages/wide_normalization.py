"""The normalization of Japanese and Chinese: ASCII letters and digits, full-width punctuation."""

import re
from collections.abc import Mapping
from itertools import cycle

from fairseq_aggmtl.languages.normalization import CharacterNormalizer
from fairseq_aggmtl.languages.scripts import HAN, KANA, LATIN_LETTERS, PRIVATE_USE

_WIDE_TEXT = f"{KANA}{HAN}ー〇」』）】》〉”…～{PRIVATE_USE}"
_NEEDS_NORMALIZATION = re.compile("[^ぁ-ゖァ-ヺ\u4e00-\u9fff々ー、。「」『』（）・？！]")
_NUMBER_SEPARATOR = re.compile("(?<=[0-9])(?:[．：ー](?=[0-9])|，(?=[0-9]{3}(?![0-9])))")
_NARROW_SEPARATORS = {"．": ".", "：": ":", "ー": "-", "，": ","}
_PERIOD_AFTER_ASCII = re.compile("(?<=[0-9A-Za-z])．")
_LATIN_APOSTROPHE = re.compile(f"(?<=[{LATIN_LETTERS}])[’‘](?=[{LATIN_LETTERS}])")
# A period before a letter or a digit belongs to a file name or a number.
_NARROW_PUNCTUATION = re.compile(
    f"(?<=[{_WIDE_TEXT}？！])((?:[,?!]|\\.(?![0-9A-Za-z]))++)(?: (?![ -~]))?"
)
_WIDE_DOTS = re.compile("．{2,}")
_DOTS = re.compile(r"\.{2,}")
_TILDE = re.compile(f"(?<=[{KANA}{HAN}ー])~+|(?<!~)~++(?=[{KANA}{HAN}])|(?<=[0-9])~(?=[0-9])")
_DASH = re.compile("[-―─]")
_DASH_AFTER_KATAKANA = re.compile("[ァ-ヺ][-―─]")
_KATAKANA_WITH_DASHES = re.compile("(?:[ァ-ヺ]ー*+[-―─]?+)++")
_WORD_END = re.compile("[ぁ-ゖ、。？！]|$")


class WideNormalizer:
    def __init__(self, *, comma: str, replacements: Mapping[str, str]) -> None:
        self._comma = comma
        self._wide_punctuation = str.maketrans(",.?!", f"{comma}。？！")
        self._characters = CharacterNormalizer(
            {
                **{character: character for character in "！（），．：；？"},
                **dict.fromkeys("～〜∼", "～"),
                "〝": "“",
                "〟": "”",
                "〞": "”",
                "﹐": "，",
                **replacements,
            }
        )

    def normalize(self, text: str) -> str:
        if not _NEEDS_NORMALIZATION.search(text):
            return text
        text = _LATIN_APOSTROPHE.sub("'", self._characters.normalize(text))
        text = _WIDE_DOTS.sub("…", text)
        text = _NUMBER_SEPARATOR.sub(lambda match: _NARROW_SEPARATORS[match[0]], text)
        text = _PERIOD_AFTER_ASCII.sub(".", text).replace("．", "。").replace("，", self._comma)
        if '"' in text and text.count('"') % 2 == 0 and not text.isascii():
            quotes = cycle("“”")
            text = re.sub('"', lambda _: next(quotes), text)
        text = _TILDE.sub(lambda tildes: "～" * len(tildes[0]), text)
        text = _NARROW_PUNCTUATION.sub(self._widen_punctuation, text)
        if _DASH_AFTER_KATAKANA.search(text):
            text = _KATAKANA_WITH_DASHES.sub(_restore_long_vowels, text)
        return text

    def _widen_punctuation(self, match: re.Match[str]) -> str:
        return _DOTS.sub("…", match[1]).translate(self._wide_punctuation)


def _restore_long_vowels(match: re.Match[str]) -> str:
    """A dash is a long-vowel mark in コ-ヒ-, but not between two words, as in パリ-ロンドン."""
    parts = _DASH.split(match[0])
    if _DASH.match(match.string, match.end()):
        return match[0]
    ends_word = not parts[-1] and _WORD_END.match(match.string, match.end())
    if (
        ends_word
        or (parts[-1] and min(map(len, parts)) == 1)
        or len(parts[0]) == 1 < len(parts) - 1
    ):
        return "ー".join(parts)
    return match[0]
