"""Writing systems, and whether text in one without spaces is already tokenized."""

import functools
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from fairseq_aggmtl.languages.function_words import NAME_PARTICLES
from fairseq_aggmtl.languages.tokens import compose_kana, normalize_line

KANA = "ぁ-ゖァ-ヺｦ-ﾝ"
HAN = "々\u3400-\u9fff\uf900-\ufaff"
PRIVATE_USE = "\U000f0000-\U0010fffd"  # text processing masks a span with one of these
_WIDE = f"[{KANA}{HAN}\u3001-\u303fー・\uff01-\uff65]"
_SPACE_BETWEEN_WIDE = re.compile(f"{_WIDE} (?={_WIDE})")
_SPACE_BY_WIDE = re.compile(f"(?<={_WIDE}) | (?={_WIDE})")
_QUOTATION = re.compile(
    r"「.*?」|『.*?』|“.*?”|„.*?[“”]|«.*?»|».*?«|《.*?》|（.*?）|"
    r"\(.*?\)|\".*?\"|(?<!\w)'.*?'(?!\w)"
)
_URL_OR_IDENTIFIER = re.compile(r"\S*(?:[/@_\\%{<]|\w\.\w)\S*")
_IDENTIFIER_MARK = re.compile(r"[\d_/]|[a-z]\.[a-z]{2}")

LATIN_LETTERS = "A-Za-zÀ-ÖØ-öø-ɏḀ-ỿ"
KANA_PATTERN = re.compile(f"[{KANA}]")
HAN_PATTERN = re.compile(f"[{HAN}]")
CJK_PATTERN = re.compile(f"[{KANA}{HAN}]")
LATIN_WORD = re.compile(f"[{LATIN_LETTERS}]+(?:'[a-z]+)?")
ADJACENT_LATIN_LETTERS = re.compile(f"[{LATIN_LETTERS}]{{2}}")
_LATIN_TOKEN = re.compile(f" ?[{LATIN_LETTERS}]+")
# Neither Latin, kana nor Han. Greek is omitted: its letters are also symbols.
OTHER_SCRIPT_PATTERN = re.compile("[\u0400-\u1cff\uac00-\ud7af]")


@dataclass(frozen=True)
class Script:
    name: str
    letters: str  # the contents of a regular expression's character class
    subtags: tuple[str, ...]  # BCP 47, in lower case
    has_case: bool = False
    has_spaces: bool = True
    excluded_letters: str = ""  # those that mark another script with letters in common
    encodings: tuple[str, ...] = ()  # national character sets; ordinary text fits one of them

    @functools.cached_property
    def _word_pattern(self) -> re.Pattern[str]:
        return re.compile(f"[{self.letters}]+")

    def find_words(self, text: str) -> list[str]:
        """The maximal runs of this script's letters."""
        return self._word_pattern.findall(text)

    def count_letters(self, text: str) -> int:
        return sum(map(len, self.find_words(text)))

    def fits_character_set(self, text: str) -> bool:
        letters = "".join(self.find_words(text))
        return not self.encodings or any(
            letters.encode(name, "ignore").decode(name) == letters for name in self.encodings
        )

    def matches(self, text: str) -> bool:
        """Whether ``text`` is written in this script. An identifier is in none."""
        if not self.has_spaces:
            is_excluded = self.excluded_letters and re.search(f"[{self.excluded_letters}]", text)
            return bool(self._word_pattern.search(text)) and not is_excluded
        if len(text.split()) == 1 and _IDENTIFIER_MARK.search(text):
            return False
        return self.count_letters(text) > 3 * len(CJK_PATTERN.findall(text))

    def is_foreign(self, text: str) -> bool:
        """Whether ``text`` is prose in another script, and not a name or a quotation."""
        if self._word_pattern.search(text):
            text = remove_quotations(text)
        words = self.find_words(text)
        if not words and self != LATIN and is_latin_prose(text):
            return True
        # Two lowercase words are a sentence that cites another language.
        if sum(not word[0].isupper() for word in words) > 1:
            return False
        remainder = self._word_pattern.sub("", text)
        foreign_count = len(
            CJK_PATTERN.findall(remainder) + OTHER_SCRIPT_PATTERN.findall(remainder)
        )
        return foreign_count > 2 * len(words)


LATIN = Script("Latin", f"{LATIN_LETTERS}Ａ-Ｚａ-ｚ", ("latn",), has_case=True)
JAPANESE_SCRIPT = Script(
    "Japanese", KANA + HAN, ("jpan",), has_spaces=False, encodings=("cp932", "shift_jisx0213")
)
CHINESE_SCRIPT = Script(
    "Han",
    HAN,
    ("hans", "hant", "hani"),
    has_spaces=False,
    excluded_letters=KANA,
    encodings=("gb2312", "big5"),
)


def has_letter(text: str) -> bool:
    return any(map(str.isalpha, text))


def is_latin_prose(text: str) -> bool:
    """Whether ``text`` has Latin words that are more than a name or an identifier."""
    words = LATIN_WORD.findall(_URL_OR_IDENTIFIER.sub("", text))
    return len(words) > 1 and any(
        word.islower() and len(word) > 1 and word not in NAME_PARTICLES for word in words
    )


def is_alphabetic_prose(text: str) -> bool:
    """Whether ``text`` is prose in a script other than Han."""
    han_count = len(HAN_PATTERN.findall(text))
    if len(OTHER_SCRIPT_PATTERN.findall(text)) > 2 * han_count + 1:
        return True
    return not han_count and is_latin_prose(text)


def remove_quotations(text: str) -> str:
    """The text outside quotation marks and parentheses, or all of it if no letter is outside."""
    remainder = _QUOTATION.sub(" ", text)
    return remainder if has_letter(remainder) else text


def group_latin_words[Token](
    tokens: Iterable[Token], get_text: Callable[[Token], str]
) -> list[list[Token]]:
    """One group for each Latin word that a segmenter split, and one for each other token."""
    groups: list[list[Token]] = []
    follows_latin = False
    for token in tokens:
        text = get_text(token)
        is_latin = bool(_LATIN_TOKEN.fullmatch(text))
        if is_latin and follows_latin and text[0] != " ":
            groups[-1].append(token)
        else:
            groups.append([token])
        follows_latin = is_latin
    return groups


def has_word_spaces(line: str) -> bool:
    return bool(_SPACE_BETWEEN_WIDE.search(compose_kana(line)))


def looks_tokenized(lines: Iterable[str]) -> bool:
    """Whether Japanese or Chinese text has a space after most words."""
    text = compose_kana("\n".join(lines))
    wide_count = len(re.findall(_WIDE, text))
    return len(_SPACE_BETWEEN_WIDE.findall(text)) > max(0.25 * wide_count, 2)


def join_tokenized(line: str) -> str:
    """Remove the spaces that a tokenizer inserted in Japanese or Chinese."""
    return _SPACE_BY_WIDE.sub("", normalize_line(line))
