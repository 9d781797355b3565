"""Finding a Japanese term in any of its forms, and conjugating it in a translation.

This always uses IPAdic, whichever dictionary a model's tokenizer has: only offsets are passed on.
"""

import functools
import re
from collections.abc import Callable
from typing import NamedTuple

import MeCab

from fairseq_aggmtl.languages.japanese_conjugation import Conjugation, attach_noun, conjugate_term
from fairseq_aggmtl.languages.language import Inflection
from fairseq_aggmtl.languages.morphology import (
    CACHE_SIZE,
    Form,
    PartOfSpeech,
    UnspacedMorphology,
    Usage,
    Word,
    fold_text,
)
from fairseq_aggmtl.languages.scripts import HAN, KANA_PATTERN

_KATAKANA = re.compile("[ァ-ヺー]+")
_PAST_ENDING = re.compile("(?:まし)?[ただ](?![らりろいくめ]|かっ)")
# Without a noun after it, MeCab can take the end of 確かな for a particle.
_NA_ADJECTIVE = re.compile(f"[{HAN}](?:[やら]?か|た)?な$")
_LATIN_PAIR = re.compile("[A-Za-z0-9]{2}")
# A word with one of these affixes is not translated with the word that it is derived from.
_DERIVING_SUFFIXES = frozenset("者家員人師士手屋書機器館学語化的")
_DERIVING_PREFIXES = frozenset("不非無未")
# Loanwords that a final ー makes another word. Otherwise サーバ and サーバー are one.
_SHORT_VOWEL_WORDS = frozenset(["ドラマ", "バッタ", "カルタ"])
_MIN_PART_LENGTH = 3  # of a katakana compound
_MIN_DISTINCTIVE_LENGTH = 5
_MAX_COMPOUND_LENGTH = 40
_VERB_TYPES = {"五段": Conjugation.GODAN, "一段": Conjugation.ICHIDAN, "カ変": Conjugation.KURU}


class _Node(NamedTuple):
    width: int  # with the white space before it
    surface: str
    pos: str
    subclass: str
    conjugation_type: str
    base: str  # empty for an unknown word
    forms: tuple[Form, ...]


class JapaneseMorphology(UnspacedMorphology):
    def __init__(self, create_tagger: Callable[..., MeCab.Tagger]) -> None:
        """``create_tagger`` takes MeCab's options, and is called at the first use."""
        super().__init__()
        self._create_tagger = create_tagger
        self._analyze_term = functools.lru_cache(CACHE_SIZE)(self._analyze_term_uncached)

    @functools.cached_property
    def _tagger(self) -> MeCab.Tagger:
        return self._create_tagger(
            r"--node-format=%M\t%f[0]\t%f[1]\t%f[4]\t%f[6]\n",
            r"--unk-format=%M\t%f[0]\t%f[1]\t\t\n",
            r"--eos-format=\n",
        )

    def compute_key(self, term: str) -> str:
        return super().compute_key(term).replace("・", "")

    def split_words(self, text: str, is_key: Callable[[str], bool]) -> list[Word]:
        nodes = self._parse(text)
        words: list[Word] = []
        end = 0
        for previous, node, following in zip(
            [_PADDING, *nodes], nodes, [*nodes[1:], _PADDING], strict=False
        ):
            end += node.width
            start = end - len(node.surface)
            if node.pos == "名詞" and not node.base:
                words += self._split_unknown_word(text, start, end, is_key)
            elif node.surface == "・":
                words.append(Word(start, end, (Form(""),), can_start=False, can_end=False))
            else:
                words.append(_create_word(start, end, previous, node, following))
        return words

    def starts_with_past_ending(self, text: str) -> bool:
        return bool(_PAST_ENDING.match(text))

    def classify_term(self, term: str) -> PartOfSpeech | None:
        return self._analyze_term(term)[0]

    def fit_term(
        self, before: str, term: str, after: str, inflection: Inflection | None, usage: Usage
    ) -> tuple[str, str, str]:
        own_class, conjugation, base = self._analyze_term(term)
        if conjugation is None:
            after = after.removeprefix("な") if term.endswith("きな") or term == "小さな" else after
            return before, term, attach_noun(after, is_verbal=own_class is not PartOfSpeech.NOUN)
        fitted = conjugate_term(
            base,
            conjugation,
            after,
            is_past=usage.is_past,
            precedes_verb=self._starts_with_verb(after),
        )
        # A term such as 壊れた keeps its form where nothing conjugates it.
        return before, *((term, fitted[1]) if fitted[0] == base and after == fitted[1] else fitted)

    def list_related_terms(self, term: str, part_of_speech: PartOfSpeech | None) -> list[str]:
        return [self._analyze_term(term)[2]]

    def _starts_with_verb(self, text: str) -> bool:
        """An auxiliary's kana, such as the て of ている, can look like a verb; a kanji cannot."""
        if text.startswith(("なる", "なっ", "なり")):
            return True
        nodes = self._parse(text[:_MAX_COMPOUND_LENGTH])
        first, second, *_ = *nodes, _PADDING, _PADDING
        is_verb = first.pos == "動詞" or (first.pos == "名詞" and second.base == "する")
        return is_verb and not KANA_PATTERN.match(text) and first.base != "出来る"

    def _parse(self, text: str) -> list[_Node]:
        parsed = self._tagger.parse(re.sub("[\0\t\n]", " ", text)) or ""
        return list(map(_parse_node, parsed.split("\n")[:-2]))

    def _split_unknown_word(
        self, text: str, start: int, end: int, is_key: Callable[[str], bool]
    ) -> list[Word]:
        """MeCab joins a run of katakana that it does not know, and splits A4 or a long word."""
        surface = text[start:end]
        if not _KATAKANA.fullmatch(surface.replace("・", "")):
            can_start = not (start and _LATIN_PAIR.match(text, start - 1))
            return [
                Word(
                    start,
                    end,
                    _list_forms(surface),
                    can_start,
                    not _LATIN_PAIR.match(text, end - 1),
                )
            ]
        words = []
        for match in _KATAKANA.finditer(text, start, end):
            offset = match.start()
            for part in self._split_compound(match[0], is_key):
                words.append(Word(offset, offset + len(part), _list_forms(part)))
                offset += len(part)
        return words

    def _split_compound(self, word: str, is_key: Callable[[str], bool]) -> list[str]:
        """Splits off a term if it is long, or if the remainder is a known word too."""

        def is_term(part: str) -> bool:
            return any(is_key(form.key) for form in _list_forms(part))

        def is_known(part: str) -> bool:
            return is_term(part) or all(node.base for node in self._parse(part))

        if len(word) > _MAX_COMPOUND_LENGTH or is_term(word):
            return [word]
        for length in range(len(word) - _MIN_PART_LENGTH, _MIN_PART_LENGTH - 1, -1):
            for index, is_head in ((length, True), (len(word) - length, False)):
                head, tail = word[:index], word[index:]
                term, remainder = (head, tail) if is_head else (tail, head)
                if tail[0] in "ーッンァィゥェォャュョ" or not is_term(term):
                    continue
                if length >= _MIN_DISTINCTIVE_LENGTH or is_known(remainder):
                    parts = self._split_compound(remainder, is_key)
                    return [term, *parts] if is_head else [*parts, term]
        return [word]

    def _analyze_term_uncached(
        self, term: str
    ) -> tuple[PartOfSpeech | None, Conjugation | None, str]:
        """The part of speech, the conjugation if there is one, and the dictionary form."""
        nodes = self._parse(term + "。")[:-1]
        has_copula = (
            len(nodes) > 1 and nodes[-1].surface in ("な", "だ") and nodes[-2].pos == "名詞"
        )
        if has_copula or _NA_ADJECTIVE.search(term):
            return PartOfSpeech.ADJECTIVE, Conjugation.NA_ADJECTIVE, term
        if len(term) > 2 and term.endswith("する") and nodes[-1].base.endswith("する"):
            return PartOfSpeech.VERB, Conjugation.SURU, term
        if re.search("[ァ-ヺ]る$", term):  # ググる
            return PartOfSpeech.VERB, Conjugation.GODAN, term
        suffix_length = 0
        while len(nodes) > 1 and nodes[-1].base in ("た", "ます") and nodes[-1].pos == "助動詞":
            suffix_length += nodes.pop().width
        last = nodes[-1] if nodes else _PADDING
        base = term[: len(term) - suffix_length - len(last.surface)] + last.base
        if last.base and (suffix_length or last.surface == last.base):
            if last.pos == "形容詞" or (last.pos, last.base) == ("助動詞", "ない"):
                return PartOfSpeech.ADJECTIVE, Conjugation.I_ADJECTIVE, base
            if last.pos == "動詞" and base.endswith("ずる"):
                return PartOfSpeech.VERB, Conjugation.ICHIDAN, base[:-2] + "じる"
            if last.pos == "動詞" and last.base.endswith("する"):
                return PartOfSpeech.VERB, Conjugation.SURU, base
            if last.pos == "動詞" and last.conjugation_type[:2] in _VERB_TYPES:
                return PartOfSpeech.VERB, _VERB_TYPES[last.conjugation_type[:2]], base
        return _classify_noun(nodes), None, term


def _classify_noun(nodes: list[_Node]) -> PartOfSpeech | None:
    last = nodes[-1] if nodes else _PADDING
    if last.surface == "社" or any(node.subclass == "固有名詞" and node.base for node in nodes):
        return PartOfSpeech.NAME
    if last.pos != "名詞" or not last.base:
        return None
    if last.subclass == "形容動詞語幹" or _KATAKANA.fullmatch("".join(n.surface for n in nodes)):
        return None  # IPAdic has アップル and ログイン as common nouns
    if last.subclass == "サ変接続" or last.surface == "化":
        return PartOfSpeech.VERBAL_NOUN
    return PartOfSpeech.NOUN


def _create_word(start: int, end: int, previous: _Node, node: _Node, following: _Node) -> Word:
    if node.pos == "名詞":
        can_start = not (previous.pos == "接頭詞" and previous.surface in _DERIVING_PREFIXES)
        can_end = not (following.subclass == "接尾" and following.surface in _DERIVING_SUFFIXES)
        return Word(start, end, node.forms, can_start, can_end)
    if node.pos in ("動詞", "形容詞"):
        if previous.pos == "名詞" and node.base in ("する", "できる", "出来る"):
            return Word(start, end, (*node.forms, Form("する")), False, is_auxiliary=True)
        forms = node.forms
        if node.pos == "形容詞" and node.surface.endswith("く") and _is_modified(following):
            forms = forms[:1]
        if following.pos in ("助動詞", "動詞") or following.subclass == "接続助詞":
            # The 動き of 動きます is not the noun.
            forms = (forms[0]._replace(is_verb=True), *forms[1:])
        return Word(start, end, forms, can_start=node.subclass == "自立")
    is_copula = node.base in ("だ", "です", "で", "じゃ") or (
        node.base == "に" and not _is_modified(following)
    )
    if is_copula and (previous.subclass == "形容動詞語幹" or previous.surface == "的"):
        return Word(start, end, (node.forms[0], Form("な"), Form("だ")), False, is_auxiliary=True)
    return Word(start, end, node.forms[:1], can_start=node.pos != "助動詞")


def _is_modified(node: _Node) -> bool:
    """Whether the 早く or 静かに before ``node`` is an adverb, which is another term."""
    is_content_word = node.pos in ("名詞", "動詞", "形容詞", "副詞")
    return is_content_word and node.base not in ("なる", "する", "ない", "ある")


@functools.lru_cache(CACHE_SIZE)
def _list_forms(surface: str) -> tuple[Form, ...]:
    key = fold_text(surface).replace("・", "")
    short = key.removesuffix("ー")
    if len(short) < 3 or short in _SHORT_VOWEL_WORDS or not _KATAKANA.fullmatch(key):
        return (Form(key),)
    return Form(key), Form(short if key != short else key + "ー")


@functools.lru_cache(CACHE_SIZE)
def _parse_node(row: str) -> _Node:
    text, pos, subclass, conjugation_type, base = row.split("\t")
    surface = text.lstrip(" ")
    forms = _list_forms(surface)
    if base and base != surface:
        forms = (*forms, Form(fold_text(base)))
    return _Node(len(text), surface, pos, subclass, conjugation_type, base, forms)


_PADDING = _parse_node("\t\t\t\t")
