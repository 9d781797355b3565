"""What a column heading, JSON key or BCP 47 language tag says about a text's language."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from enum import IntEnum
from functools import lru_cache

from fairseq_aggmtl.languages.language import Language
from fairseq_aggmtl.languages.registry import get_language, list_languages
from fairseq_aggmtl.readers.variants import select_variant

_LANGUAGE_TAG = re.compile(
    r"(?P<language>[a-z]{2,3})(?:-cmn|-ch[st])?(?:-(?P<script>[a-z]{4}))?"
    r"(?:-(?:[a-z]{2}|\d{3}))?(?:-(?:[a-z\d]{5,8}|\d[a-z\d]{3}))*(?:-[a-z\d](?:-[a-z\d]{1,8})+)?"
)
# Words that head a column of sentences in any language.
_TEXT_WORDS = frozenset(
    "source target src tgt trg original translation translated text sentence sentences sent "
    "segment term phrase input output reference ref simplified traditional "
    "原文 訳文 翻訳 対訳 例文 本文 用語 文章 テキスト 文 訳 版 "
    "フレーズ ソース ターゲット 語句 译文 譯文 翻译 简体 繁體 繁体 簡体 簡體".split()
)
_METADATA_WORDS = frozenset(
    "id no key index url file filename path date score note notes comment comments speaker author "
    "category domain status length len count lang language romaji kana reading pinyin "
    "番号 備考 メモ 注 話者 出典 読み ローマ字".split()
)
_UNSUPPORTED_LANGUAGE_WORDS = frozenset("vi th vietnamese thai indonesian".split())
# Language codes that are ordinary words too. They name a language only if it is requested.
_AMBIGUOUS_CODES = frozenset("as is or hi ben cat est fin ice lit mar pan rum tel".split())
_MAX_HEADING_LENGTH = 40
_MAX_HEADING_WORDS = 4
_SENTENCE_END = re.compile(r"[.!?。．！？…।][\"'”’」』)）]*\s*$")


class HeadingMatch(IntEnum):
    """How specifically a heading names a language."""

    NONE = 0
    PARTIAL = 1  # "English v2"
    QUALIFIED = 2  # "en_sentence", "用語（日本語）"
    EXACT = 3  # "English", "en-US"


def normalize_heading(cell: str) -> str:
    return unicodedata.normalize("NFKC", cell).strip().casefold()


def ends_sentence(text: str) -> bool:
    return bool(_SENTENCE_END.search(text[-20:]))


def is_label(cell: str) -> bool:
    """Whether ``cell`` is short enough to be a heading, and is not a sentence."""
    return (
        len(cell) <= _MAX_HEADING_LENGTH
        and len(cell.split()) <= _MAX_HEADING_WORDS
        and not ends_sentence(cell)
    )


def is_language_tag(tag: str, lang: str) -> bool:
    """Whether ``tag`` is a BCP 47 tag whose first subtag is the stream name of ``lang``."""
    return re.split("[-_]", tag.lower())[0] == get_language(lang).stream and names_language(
        tag, lang
    )


@lru_cache(maxsize=1024)
def names_language(name: str, lang: str) -> bool:
    """Whether ``name`` is a name of ``lang``, or a BCP 47 tag for it in any of its scripts."""
    language = get_language(lang)
    name = normalize_heading(name).replace("_", "-")
    if tag := _LANGUAGE_TAG.fullmatch(name):
        if tag["script"] not in (None, *language.script.subtags):
            return False
        name = tag["language"]
    return name in language.headings


@lru_cache(maxsize=1024)
def match_heading(cell: str, lang: str) -> HeadingMatch:
    if not is_label(cell):
        return HeadingMatch.NONE
    words, language = _split_words(cell), get_language(lang)
    name = re.sub(r"\s*[(（].*[)）]\s*$", "", cell)  # "English (US)"
    is_name = names_language(name, lang)
    # The region of a tag such as pt-PT or de-IT can be another language's code.
    if is_name and not words & _METADATA_WORDS:
        return HeadingMatch.EXACT
    other_words = words - language.headings
    if words == other_words or other_words & (_METADATA_WORDS | _collect_language_words()):
        return HeadingMatch.NONE
    return HeadingMatch.QUALIFIED if other_words <= _TEXT_WORDS else HeadingMatch.PARTIAL


def find_headings(
    cells: Sequence[str],
    lang: str,
    name: str | None,
    location: str,
    read_column: Callable[[int], Sequence[str]] = lambda _: (),
) -> list[int]:
    """The indices of the cells equal to ``name`` or, without one, that best match ``lang``.

    ``read_column`` gives a sample of the text under a heading, which shows its script.
    """
    if name:
        return [
            index
            for index, cell in enumerate(cells)
            if normalize_heading(cell) == normalize_heading(name)
        ]
    matches = {
        index: match for index, cell in enumerate(cells) if (match := match_heading(cell, lang))
    }
    columns = {index: (cells[index], read_column(index)) for index in matches}
    indices = select_variant(columns, lang, location)
    return [index for index in indices if matches[index] == max(map(matches.__getitem__, indices))]


def is_text_heading(cell: str) -> bool:
    """Whether ``cell`` is a heading such as ``Source text``, which names no language."""
    return is_label(cell) and set() < _split_words(cell) <= _TEXT_WORDS


def is_excluded_heading(cell: str, langs: Sequence[str]) -> bool:
    """Whether ``cell`` heads metadata, as ``id`` does, or a language that is not in ``langs``."""
    words = _split_words(cell[:_MAX_HEADING_LENGTH])
    is_known = words <= _TEXT_WORDS | _METADATA_WORDS | _collect_language_words()
    return (is_known and bool(words & _METADATA_WORDS)) or names_other_language(cell, langs)


def names_other_language(cell: str, langs: Sequence[str]) -> bool:
    """Whether ``cell`` is the heading of a language that is not in ``langs``."""
    if not is_label(cell) or any(match_heading(cell, lang) for lang in langs):
        return False
    words = _split_words(cell)
    if not words & _collect_language_words():
        return False
    return words <= _TEXT_WORDS | _UNSUPPORTED_LANGUAGE_WORDS or any(
        match_heading(cell, language.code) > HeadingMatch.PARTIAL for language in list_languages()
    )


def _collect_language_words() -> frozenset[str]:
    return _build_lexicon(tuple(list_languages()))[0]


@lru_cache(maxsize=1)
def _build_lexicon(languages: Sequence[Language]) -> tuple[frozenset[str], re.Pattern[str]]:
    """The words that name a language, and the pattern of one word of a heading."""
    names = _UNSUPPORTED_LANGUAGE_WORDS.union(*(language.headings for language in languages))
    # Some languages have no spaces, so non-ASCII words are matched as substrings.
    substrings = [word for word in names | _TEXT_WORDS | _METADATA_WORDS if not word.isascii()]
    alternatives = [*map(re.escape, sorted(substrings, key=len, reverse=True)), r"[a-z]+|[^\W\d_]"]
    return names - _AMBIGUOUS_CODES, re.compile("|".join(alternatives))


def _split_words(cell: str) -> set[str]:
    text = normalize_heading(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", cell))
    return set(_build_lexicon(tuple(list_languages()))[1].findall(text))
