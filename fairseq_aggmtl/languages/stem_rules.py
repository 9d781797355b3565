"""Which words of an analyzed Japanese sentence are stems, for IPAdic and for UniDic."""

from collections.abc import Sequence
from typing import NamedTuple


class Morpheme(NamedTuple):
    surface: str
    pos: str
    subclass: str
    base: str  # the written dictionary form; empty for an unknown word
    form: str  # the conjugated form


_ALWAYS_INDEPENDENT = frozenset(["連体詞", "副詞", "接続詞", "感動詞", "フィラー"])
_DEPENDENT_NOUNS = frozenset(["動詞非自立的", "接尾", "非自立", "特殊"])


def is_symbol(word: Morpheme) -> bool:
    """Builds of one dictionary disagree on whether unknown punctuation is a noun."""
    return not word.base and not any(map(str.isalnum, word.surface))


def is_ipadic_stem(word: Morpheme) -> bool:
    if word.pos == "名詞":
        return word.subclass not in _DEPENDENT_NOUNS and not is_symbol(word)
    if word.pos in ("動詞", "形容詞"):
        return word.subclass == "自立"
    return word.pos in _ALWAYS_INDEPENDENT and not is_symbol(word)


# UniDic says what a word can be, where IPAdic says what it is here. These lists restore the
# difference from the neighboring words.
_FORMAL_NOUNS = frozenset(
    "こと 事 もの もん ため 為 とき 時 ところ 所 うち わけ 訳 はず つもり まま 際 頃 ころ ほう 方 "
    "上 中 以上 点 限り 通り とおり せい おかげ たび 度 間 他".split()
)
_MAIN_VERBS = frozenset(["する", "できる", "出来る", "なる"])
# A particle and a verb that IPAdic lists as one particle, such as に|よっ|て.
_COMPOUND_PARTICLES = {
    "に": frozenset(
        "よっ より よる つい おい おけ 対し 対する たいし 関し 関する とっ 際し わたっ "
        "わたり わたる あたっ あたり あたる 当たる かけ つれ 従っ したがっ 従い".split()
    ),
    "と": frozenset(["いう", "いっ"]),
    "って": frozenset(["いう"]),
    "を": frozenset(["もっ", "通じ", "通し", "めぐっ", "めぐる"]),
}
_PADDING = Morpheme("", "", "", "", "")


def select_unidic_stems(words: Sequence[Morpheme]) -> list[bool]:
    padded = [_PADDING, _PADDING, *words, _PADDING]
    return [_is_unidic_stem(*padded[start : start + 4]) for start in range(len(words))]


def _is_unidic_stem(
    second_previous: Morpheme, previous: Morpheme, word: Morpheme, following: Morpheme
) -> bool:
    if word.subclass == "助動詞語幹" or is_symbol(word):
        return False
    if word.pos == "名詞":
        is_single_character = word.subclass == "普通名詞" and len(word.surface) == 1
        if is_single_character and previous.subclass in ("数詞", "固有名詞"):
            return False  # a counter or a suffix: 1868|年, 京都|市
        is_modified = (
            previous.form.startswith("連体形") or previous.pos == "連体詞" or previous.base == "の"
        )
        return not (is_modified and word.surface in _FORMAL_NOUNS)
    if word.pos not in ("動詞", "形容詞"):
        return word.pos in _ALWAYS_INDEPENDENT or word.pos in ("代名詞", "形状詞")
    if previous.pos == "助詞" and word.surface in _COMPOUND_PARTICLES.get(previous.surface, ()):
        return False
    if (previous.surface, word.surface, following.surface) == ("と", "し", "て"):
        return False
    return word.subclass != "非自立可能" or not _is_auxiliary(second_previous, previous, word)


def _is_auxiliary(second_previous: Morpheme, previous: Morpheme, word: Morpheme) -> bool:
    """Whether a word that can be an auxiliary verb or adjective is one here."""
    if word.base in ("なる", "いける") and (previous.base == "ば" or second_previous.base == "て"):
        return True  # なければならない, てはいけない
    if word.base in _MAIN_VERBS:
        return False
    if word.base == "ない":
        follows_copula = (second_previous.surface, previous.surface) == ("で", "は")
        return follows_copula or previous.pos in ("助動詞", "形容詞")
    if word.base == "ある" and previous.surface == "で":
        return True
    return previous.pos == "動詞" or (
        previous.subclass == "接続助詞" and previous.surface in ("て", "で")
    )
