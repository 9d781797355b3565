"""Japanese: tokens and stems from one pass of MeCab."""

import functools
import importlib
import re
import shlex
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import MeCab

from fairseq_aggmtl.languages.english_sentences import SPLITTING_RULES
from fairseq_aggmtl.languages.han import is_chinese_text
from fairseq_aggmtl.languages.han_numerals import JapaneseNumerals
from fairseq_aggmtl.languages.japanese_morphology import JapaneseMorphology
from fairseq_aggmtl.languages.language import Analysis, Language
from fairseq_aggmtl.languages.scripts import (
    ADJACENT_LATIN_LETTERS,
    JAPANESE_SCRIPT,
    KANA_PATTERN,
    group_latin_words,
    is_alphabetic_prose,
)
from fairseq_aggmtl.languages.sentences import SentenceSplitter
from fairseq_aggmtl.languages.stem_rules import Morpheme, is_ipadic_stem, select_unidic_stems
from fairseq_aggmtl.languages.tokens import (
    FUNCTION_WORD,
    SPACE,
    escape,
    join_unspaced,
    normalize_line,
    split_at_spaces,
)
from fairseq_aggmtl.languages.wide_normalization import WideNormalizer
from fairseq_aggmtl.utils.errors import UserError

DEFAULT_DICTIONARY = "ipadic"
INSTALL_COMMANDS = {
    "ipadic": "pip install ipadic",
    "unidic": "pip install unidic && python -m unidic download",
    "unidic-lite": "pip install unidic-lite",
}


# English abbreviations occur in Japanese text too. A particle continues a sentence.
_SPLITTING_RULES = replace(
    SPLITTING_RULES,
    continuation=re.compile(
        "って|を|(?<=[？！?!」』）)”]) ?と"
        "(?!ころ|ても|っ[ても]|にかく|もかく|り[あわ]|きどき|うとう|なり|んでも)"
        "|(?<=[」』）)”])(?:[のがはにでもやへ]|から|だ|など|なんて|みたい)"
    ),
)


class _Node(NamedTuple):
    word: Morpheme
    tokens: list[str]  # the word, after a SPACE mark if a space came before it
    stem: str
    is_ipadic_stem: bool


class MecabAnalyzer:
    """MeCab with one dictionary: a package's name or a directory."""

    def __init__(self, dictionary: str) -> None:
        directory = _find_dictionary_directory(dictionary)
        default_tagger = _create_tagger(directory)
        info = default_tagger.dictionary_info()
        if info.charset.lower().replace("-", "") != "utf8":
            raise UserError(
                f"the MeCab dictionary in {directory} is {info.charset}; use a UTF-8 one"
            )
        # Distinguished by their tag sets, since a directory can have any name.
        period_feature = default_tagger.parseToNode("。").next.feature
        if not period_feature.startswith(("補助記号,", "記号,句点")):
            raise UserError(f"the MeCab dictionary in {directory} is neither IPAdic nor UniDic")
        self._is_unidic = period_feature.startswith("補助記号,")
        kind = "unidic" if self._is_unidic else "ipadic"
        self.identity = f"{kind} with {info.size} words and {info.lsize}x{info.rsize} contexts"
        # %M is the surface with the space before it. An unknown word has fewer fields.
        base_field = 10 if self._is_unidic else 6
        self._tagger = _create_tagger(
            directory,
            rf"--node-format=%M\t%f[0]\t%f[1]\t%f[{base_field}]\t%f[5]\n",
            r"--unk-format=%M\t%f[0]\t%f[1]\t\t\n",
            r"--eos-format=\n",
        )

    def analyze(
        self, line: str, *, flag_function_words: bool = False, whole_latin_words: bool = True
    ) -> Analysis:
        # IPAdic skips "Ð" as white space (a typo for U+000D), but %M keeps it before a word.
        text = normalize_line(line)
        sentinel = "。" if text.endswith("Ð") else ""
        parsed = self._tagger.parse(text + sentinel)
        if parsed is None:
            raise UserError(f"MeCab cannot analyze a line of {len(text):,} characters; split it")
        nodes = list(map(_parse_node, parsed.split("\n")[:-2]))
        if sentinel:
            nodes[-1] = _parse_node(nodes[-1].word.surface[:-1] + "\t記号\t\t\t")
        if whole_latin_words and ADJACENT_LATIN_LETTERS.search(text):
            nodes = _join_latin_nodes(nodes)
        if self._is_unidic:
            stem_mask = select_unidic_stems([node.word for node in nodes])
        else:
            stem_mask = [node.is_ipadic_stem for node in nodes]
        stems = [node.stem for node, is_stem in zip(nodes, stem_mask, strict=True) if is_stem]
        if not flag_function_words:
            return Analysis([token for node in nodes for token in node.tokens], stems)
        tokens = [
            token if is_stem or token == SPACE else FUNCTION_WORD + token
            for node, is_stem in zip(nodes, stem_mask, strict=True)
            for token in node.tokens
        ]
        return Analysis(tokens, stems)


@functools.cache
def load_japanese(dictionary: str = DEFAULT_DICTIONARY) -> MecabAnalyzer:
    return MecabAnalyzer(dictionary)


@functools.lru_cache(maxsize=1 << 17)
def _parse_node(row: str) -> _Node:
    word = Morpheme(*row.split("\t"))
    stem = escape((word.base or word.surface).replace(" ", ""))
    return _Node(word, split_at_spaces(word.surface), stem, is_ipadic_stem(word))


def _join_latin_nodes(nodes: list[_Node]) -> list[_Node]:
    """MeCab splits an unknown word of over 25 letters, and some words with an accent."""
    return [
        group[0]
        if len(group) == 1
        else _parse_node("".join(node.word.surface for node in group) + "\t名詞\t固有名詞\t\t")
        for group in group_latin_words(nodes, lambda node: node.word.surface)
    ]


def _find_dictionary_directory(dictionary: str) -> Path:
    if dictionary not in INSTALL_COMMANDS:
        if not (Path(dictionary) / "sys.dic").is_file():
            names = ", ".join(INSTALL_COMMANDS)
            raise UserError(f"--ja-dict {dictionary} is not {names} or a directory with a sys.dic")
        return Path(dictionary)
    missing_error = UserError(f"{dictionary} is not installed; run: {INSTALL_COMMANDS[dictionary]}")
    try:
        directory = Path(importlib.import_module(dictionary.replace("-", "_")).DICDIR)
    except ImportError:
        raise missing_error from None
    if not (directory / "sys.dic").is_file():
        raise missing_error
    return directory


def _create_tagger(directory: Path, *options: str) -> MeCab.Tagger:
    # Everything is explicit, or MeCab would select another dictionary or the dicrc's format.
    arguments = ["-r", "/dev/null", "-d", str(directory), "--output-format-type=", *options]
    try:
        return MeCab.Tagger(shlex.join(arguments))
    except RuntimeError:
        raise UserError(f"MeCab cannot open the dictionary in {directory}; reinstall it") from None


def _tokenize(line: str) -> list[str]:
    """MeCab's own tokens, on which scores are computed."""
    return load_japanese(DEFAULT_DICTIONARY).analyze(line, whole_latin_words=False).tokens


def _is_not_japanese(text: str) -> bool:
    return not KANA_PATTERN.search(text) and (is_chinese_text(text) or is_alphabetic_prose(text))


JAPANESE: Language = Language(
    code="ja",
    name="Japanese",
    aliases="jp jpn jap 日本語 和文 和訳 日文 日语 日語 邦文".split(),
    script=JAPANESE_SCRIPT,
    tokenize=_tokenize,
    detokenize=join_unspaced,
    normalize_text=WideNormalizer(comma="、", replacements={"—": "―"}).normalize,
    split_sentences=SentenceSplitter(lambda: _SPLITTING_RULES, has_spaces=False).split,
    load_stemmer=load_japanese,
    numerals=JapaneseNumerals(tokenize=lambda text: JAPANESE.tokenize(text)),
    morphology=JapaneseMorphology(
        lambda *options: _create_tagger(_find_dictionary_directory(DEFAULT_DICTIONARY), *options)
    ),
    quotation_marks="「」",
    bleu_tokenizer="ja-mecab",
    tokenizer_name="mecab-ipadic",
    foreign_text_rule=_is_not_japanese,
)
