"""Chinese and Cantonese: jieba's tokens, and the Simplified and Traditional variants."""

import functools
import re
import warnings
from dataclasses import replace
from itertools import batched
from typing import Any

from fairseq_aggmtl.languages import chinese_scripts
from fairseq_aggmtl.languages.english_sentences import SPLITTING_RULES
from fairseq_aggmtl.languages.han import has_chinese_character
from fairseq_aggmtl.languages.han_numerals import SIMPLIFIED_NUMERALS, TRADITIONAL_NUMERALS
from fairseq_aggmtl.languages.language import Language
from fairseq_aggmtl.languages.scripts import (
    CHINESE_SCRIPT,
    HAN_PATTERN,
    KANA_PATTERN,
    is_alphabetic_prose,
    remove_quotations,
)
from fairseq_aggmtl.languages.sentences import SentenceSplitter
from fairseq_aggmtl.languages.tokens import SPACE, escape, join_unspaced, normalize_line
from fairseq_aggmtl.languages.wide_normalization import WideNormalizer

# jieba's Viterbi search is quadratic in the length of a run of hanzi that form no known word.
_MAX_RUN_LENGTH = 500
_LONG_RUN = re.compile(f"(?<![\u4e00-\u9fd5])[\u4e00-\u9fd5]{{{_MAX_RUN_LENGTH},}}")

# English abbreviations occur in Chinese text too. A particle or a speaker continues a quotation.
_SPLITTING_RULES = replace(
    SPLITTING_RULES,
    continuation=re.compile(r"(?<=[」』）)”\"])(?:[的是和等之]|\w{1,6}[说說问問道答][。，])"),
)


def tokenize(line: str) -> list[str]:
    segments = _LONG_RUN.sub(_split_run, normalize_line(line)).split("\n")
    words = (word for segment in segments for word in _load_jieba().cut(segment))
    return [SPACE if word == " " else escape(word) for word in words]


def _split_run(run: re.Match[str]) -> str:
    return "\n".join(map("".join, batched(run[0], _MAX_RUN_LENGTH)))


@functools.cache
def _load_jieba() -> Any:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # jieba's regular expressions and pkg_resources
        import jieba

    # initialize() shares a cache file with other users in /tmp, and is no faster than this.
    tokenizer = jieba.Tokenizer()
    tokenizer.FREQ, tokenizer.total = tokenizer.gen_pfdict(tokenizer.get_dict_file())
    tokenizer.initialized = True
    return tokenizer


def _is_not_chinese(text: str) -> bool:
    if not KANA_PATTERN.search(text):
        return is_alphabetic_prose(text)
    text = remove_quotations(text)
    kana_count, han_count = len(KANA_PATTERN.findall(text)), len(HAN_PATTERN.findall(text))
    return not has_chinese_character(text) and 4 * kana_count > han_count


CHINESE = Language(
    code="zh",
    name="Chinese",
    aliases="cn zho chi cmn 中国語 中文 中訳 汉语 漢語 簡体字 繁体字".split(),
    script=CHINESE_SCRIPT,
    tokenize=tokenize,
    detokenize=join_unspaced,
    normalize_text=WideNormalizer(comma="，", replacements={"―": "—"}).normalize,
    numerals=SIMPLIFIED_NUMERALS,
    split_sentences=SentenceSplitter(lambda: _SPLITTING_RULES, has_spaces=False).split,
    quotation_marks="“”",
    bleu_tokenizer="zh",
    tokenizer_name="jieba",
    foreign_text_rule=_is_not_chinese,
    detect_variant=chinese_scripts.detect_script,
)
SIMPLIFIED_CHINESE = replace(
    CHINESE,
    code=chinese_scripts.SIMPLIFIED,
    name="Simplified Chinese",
    normalize=chinese_scripts.convert_to_simplified,
)
TRADITIONAL_CHINESE = replace(
    CHINESE,
    code=chinese_scripts.TRADITIONAL,
    name="Traditional Chinese",
    numerals=TRADITIONAL_NUMERALS,
    normalize=chinese_scripts.convert_to_traditional,
)
CANTONESE = replace(
    CHINESE,
    code="yue",
    name="Cantonese",
    numerals=TRADITIONAL_NUMERALS,
    aliases="広東語 粵語 粤语 廣東話".split(),
    detect_variant=None,
)
