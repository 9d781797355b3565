"""Simplified and Traditional Chinese: detection, and conversion with OpenCC.

OpenCC assumes that its input is in the source script, and changes text that is not: Simplified
什么 becomes 什幺, and Traditional 了解 becomes 瞭解. So each line's script is detected first.
"""

import functools
from collections.abc import Sequence
from typing import Any

from fairseq_aggmtl.languages.han import is_common_in_big5

SIMPLIFIED, TRADITIONAL = "zh-Hans", "zh-Hant"

# Big5 lists these as common, but modern Traditional text almost never has them.
_SIMPLIFIED_IN_BIG5 = "么儿几听坏并愿挂虫荐扑"
# By source script, the characters that are frequent in it and valid in some words of the other.
_AMBIGUOUS_CHARACTERS = {SIMPLIFIED: "里后于干面只云", TRADITIONAL: "著後於乾徵夥摺菸麽"}
# Taiwan's character forms, without its vocabulary.
_OPENCC_CONFIGS = {SIMPLIFIED: "s2tw", TRADITIONAL: "tw2s"}
_ENCODINGS = {SIMPLIFIED: "gb2312", TRADITIONAL: "big5"}


def detect_script(lines: Sequence[str]) -> str | None:
    """The script of most lines, or ``None`` if no line is specific to either."""
    line_scripts = list(map(_detect_line_script, lines))
    return _select_majority(line_scripts) or next(filter(None, line_scripts), None)


def convert_to_simplified(line: str) -> str:
    return _convert_line(line, TRADITIONAL)


def convert_to_traditional(line: str) -> str:
    return _convert_line(line, SIMPLIFIED)


def _convert_line(line: str, source_script: str) -> str:
    line_script = _detect_line_script(line)
    convertible = {each for each in set(line) if _is_convertible(each, source_script, line_script)}
    if not convertible:
        return line
    # The whole line is the context that selects among a character's conversions.
    converter = _load_converter(_OPENCC_CONFIGS[source_script])
    converted = "\0".join(map(converter.convert, line.split("\0")))  # OpenCC stops at a NUL
    if len(converted) != len(line):
        return converted
    pairs = zip(line, converted, strict=True)
    return "".join([new if old in convertible else old for old, new in pairs])


def _is_convertible(character: str, source_script: str, line_script: str | None) -> bool:
    script = _classify_character(character)
    if line_script == source_script:
        return script in (source_script, None)
    if line_script is None:
        return script == source_script or character in _AMBIGUOUS_CHARACTERS[source_script]
    # In a line of the target script, only a character that this script lacks is an error.
    return script == source_script and not character.encode(_ENCODINGS[line_script], "ignore")


def _detect_line_script(line: str) -> str | None:
    """In a line with both scripts, Simplified characters that Big5 has are no evidence."""
    scripts = list(map(_classify_character, line))
    if SIMPLIFIED in scripts and TRADITIONAL in scripts:
        scripts = [
            script
            for character, script in zip(line, scripts, strict=True)
            if script == TRADITIONAL or not character.encode("big5", "ignore")
        ]
    return _select_majority(scripts)


def _select_majority(scripts: list[str | None]) -> str | None:
    excess = scripts.count(SIMPLIFIED) - scripts.count(TRADITIONAL)
    return SIMPLIFIED if excess > 0 else TRADITIONAL if excess else None


@functools.cache
def _classify_character(character: str) -> str | None:
    """The script that ``character`` is specific to, if any."""
    if character < "\u3400" or not character.isalpha():
        return None
    if not character.encode("gb2312", "ignore"):
        if _load_converter("t2s").convert(character) != character:
            return TRADITIONAL
        if character.encode("big5", "ignore"):
            return None
    if is_common_in_big5(character) and character not in _SIMPLIFIED_IN_BIG5:
        return None
    return SIMPLIFIED if _load_converter("s2t").convert(character) != character else None


@functools.cache
def _load_converter(config: str) -> Any:
    from opencc import OpenCC  # only Chinese needs it

    return OpenCC(config)
