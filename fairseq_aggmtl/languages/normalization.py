"""One canonical form for characters that have several, in languages written with spaces.

Unlike NFKC, this keeps what has its own meaning: ①, m² and the variant kanji of names.
"""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass

# Control and format characters, except white space and the joiners. NUL becomes a space.
_INVISIBLE = re.compile(
    "[\x01-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\xad\u034f\u061c\u180e\u200b\u200e\u200f\u202a-\u202e"
    "\u2060-\u206f\ufeff\ufff9-\ufffb]"
)
_JOINERS = re.compile("[\u200c\u200d]+")
# Arabic, Indic and Southeast Asian letters, and emoji.
_JOINABLE = re.compile("[\u0600-\u1cff\u2190-\u2bff\ua800-\uabff\ufe0f\U0001f000-\U0001faff]")
_WITHOUT_VARIANT_KANJI = re.compile("[^\uf900-\ufaff\U0002f800-\U0002fa1f]+")
_KANA_AND_VOICING_MARK = re.compile("[ぁ-ヾ][゛゜]")
_APOSTROPHE = re.compile(r"(?<=[^\W\d_])(?:´|[`′](?=[^\W\d_]))")
_WIDE_PUNCTUATION_BEFORE_WORD = re.compile(r"[，；！？）](?=[^\W\d_])")
_OPENING_QUOTE = re.compile(r'(?<![^\s(\[{"—–])"(?=[^\s.,;:!?)]|\.\.)')


def map_to_compatibility_forms(first: str, last: str) -> dict[str, str]:
    """The NFKC form of each character from ``first`` to ``last``."""
    characters = map(chr, range(ord(first), ord(last) + 1))
    return {character: unicodedata.normalize("NFKC", character) for character in characters}


class CharacterNormalizer:
    """The steps of all languages: replacing single characters, composing, and white space."""

    def __init__(self, replacements: Mapping[str, str]) -> None:
        self._replacements = {
            **map_to_compatibility_forms("ﬀ", "ﬆ"),
            **map_to_compatibility_forms("Ĳ", "ĳ"),
            **map_to_compatibility_forms("！", "～"),
            **map_to_compatibility_forms("｡", "ﾝ"),
            **map_to_compatibility_forms("⼀", "⿕"),  # radicals, which PDF files have for kanji
            **dict.fromkeys("‐‑‒−﹣", "-"),
            "ﾞ": "゛",
            "ﾟ": "゜",
            "ʼ": "'",
            "\0": " ",
            **replacements,
        }
        self._pattern = re.compile(f"[{re.escape(''.join(self._replacements))}]")

    def normalize(self, text: str) -> str:
        text = _JOINERS.sub(_select_joiners, _INVISIBLE.sub("", text))
        # Composed first too, since the composed form of a character may have a replacement.
        text = self._pattern.sub(lambda match: self._replacements[match[0]], _compose(text))
        text = _KANA_AND_VOICING_MARK.sub(_compose_voiced_kana, _compose(text))
        return " ".join(_APOSTROPHE.sub("'", text).split())


def _select_joiners(joiners: re.Match[str]) -> str:
    start = joiners.start()
    return joiners[0] if start and _JOINABLE.match(joiners.string, start - 1) else ""


def _compose(text: str) -> str:
    if unicodedata.is_normalized("NFC", text):
        return text
    return _WITHOUT_VARIANT_KANJI.sub(lambda run: unicodedata.normalize("NFC", run[0]), text)


def _compose_voiced_kana(match: re.Match[str]) -> str:
    kana, mark = match[0][0], match[0][1]
    composed = unicodedata.normalize("NFC", kana + ("\u3099" if mark == "゛" else "\u309a"))
    return composed if len(composed) == 1 else match[0]


_SPACED_CHARACTERS = CharacterNormalizer(
    {
        **dict.fromkeys("‘’‚‛", "'"),
        **dict.fromkeys("“”„‟", '"'),
        "…": "...",
        "―": "—",
        "〜": "~",
    }
)


@dataclass(frozen=True)
class SpacedNormalizer:
    quotes: str = '""'  # the opening and the closing double quotation mark

    def normalize(self, text: str) -> str:
        if text.isascii() and text.isprintable() and "`" not in text:
            text = " ".join(text.split())
        else:
            text = _SPACED_CHARACTERS.normalize(_WIDE_PUNCTUATION_BEFORE_WORD.sub(r"\g<0> ", text))
        if self.quotes != '""' and '"' in text:
            text = _OPENING_QUOTE.sub(self.quotes[0], text).replace('"', self.quotes[1])
        return text
