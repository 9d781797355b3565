"""Sentence splitting by punctuation, quotation marks and abbreviations."""

import functools
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from fairseq_aggmtl.languages.scripts import CJK_PATTERN, PRIVATE_USE

_BRACKETS = dict(zip(")]）」』】》〉〕］", "([（「『【《〈〔［", strict=True))
_QUOTES = "\"“”„«»'‘’"
_SINGLE_QUOTES = "'‘’"
_CLOSERS = _QUOTES + "".join(_BRACKETS)
_OPENERS = _QUOTES + "".join(_BRACKETS.values()) + "¿¡"
_DELIMITER = re.compile(f"[{re.escape(_CLOSERS + _OPENERS)}]")
_WIDE_TERMINATORS = "。？！｡．"
_MASKS = re.compile(f"[{PRIVATE_USE}]*")
_NEXT_WORD = re.compile(rf"[^\w{PRIVATE_USE}]{{0,20}}+([{PRIVATE_USE}]|\w{{1,30}})(\.?)")
_LAST_WORD = re.compile(r"(?<![A-Za-z0-9.])[A-Za-z0-9.]*+$")
_LIST_MARKER = re.compile(
    rf"[\s{PRIVATE_USE}(（]*+(\d{{1,3}}(?:\.\d{{1,3}})*+|[^\W\d_]|[IVXivx]{{2,4}})[.．]"
)
_DOTTED_ABBREVIATION = re.compile(r"(?:[^\W\d_]{1,2}\.)+[^\W\d_]")
_CONTINUING_PUNCTUATION = tuple(",;:.?!)]}、，；：。？！")
_WINDOW = 40  # the characters of context on each side, which keeps the time linear
# A longer quotation is split, since a model would omit most of it, or its mark is unclosed.
_MAX_QUOTATION_LENGTH = 300


@dataclass(frozen=True)
class SplittingRules:
    """A language's word lists, in lowercase and without a final period."""

    prefixes: frozenset[str] = frozenset()  # never end a sentence: Mr., e.g.
    numeric_prefixes: frozenset[str] = frozenset()  # do not end one before a number: No. 5
    abbreviations: frozenset[str] = frozenset()  # end one before a starter: etc., Inc.
    words: frozenset[str] = frozenset()  # are not initials: I
    starters: frozenset[str] = frozenset()  # start a sentence if they are capitalized
    subjects: frozenset[str] = frozenset()  # the starters that need no capital as evidence
    # Matches what continues a sentence after a quotation or a question mark.
    continuation: re.Pattern[str] | None = None
    # Matches an abbreviation that ends a sentence before a name too, with that name's start.
    final_abbreviation: re.Pattern[str] | None = None
    # Matches an opening phrase that ends in an abbreviation, and so is not a sentence.
    introduction: re.Pattern[str] | None = None


class SentenceSplitter:
    def __init__(
        self,
        load_rules: Callable[[], SplittingRules] = SplittingRules,
        *,
        extra_terminators: str = "",
        has_spaces: bool = True,
    ) -> None:
        """``load_rules`` is called when a line first has a possible boundary inside it."""
        self._load_rules = functools.cache(load_rules)
        self._has_spaces = has_spaces
        self._terminators = f".?!।॥{_WIDE_TERMINATORS}{extra_terminators}"
        self._terminator = re.compile(f"[{self._terminators}]")
        # French has a space before a closing guillemet.
        self._sentence_end = re.compile(
            f"([{self._terminators}]++)((?:[{re.escape(_CLOSERS)}]| »(?!\\w))*+)"
        )

    def split(self, text: str) -> list[str]:
        """The stripped sentences, which have every other character of ``text`` in order."""
        text = text.strip()
        if not self._terminator.search(text, 0, len(text) - 1):
            return [text] if text else []
        offsets = [0, *self._find_boundaries(text), len(text)]
        parts = (text[start:end].strip() for start, end in zip(offsets, offsets[1:], strict=False))
        return list(filter(None, parts))

    def _find_boundaries(self, text: str) -> Iterator[int]:
        is_quoted, openers = _find_quotations(text, has_spaces=self._has_spaces)
        start = 0
        is_caseless = text.isupper() or text.replace("I", "i").islower()
        for match in self._sentence_end.finditer(text):
            end = next((at for at in range(*match.span(2)) if at in openers), match.end())
            if end == len(text) or is_quoted[end]:
                continue
            if (item_start := _find_next_list_item(text, start, match.start())) is not None:
                start = item_start
                yield start
            elif self._is_boundary(text, start, match, end, is_caseless=is_caseless):
                start = end
                yield start

    def _is_boundary(
        self, text: str, start: int, match: re.Match[str], end: int, *, is_caseless: bool
    ) -> bool:
        """Whether the sentence from ``start`` ends at ``end``, after the marks of ``match``."""
        rules, marks = self._load_rules(), match[1]
        before = text[max(start, match.start() - _WINDOW) : match.start()]
        after = text[end : end + _WINDOW]
        is_wide = marks[-1] in _WIDE_TERMINATORS or (
            not self._has_spaces and not before[-1:].isascii()
        )
        masks = _MASKS.match(after)[0]  # type: ignore[index]
        rest = after[len(masks) :].lstrip()
        if not before.strip() or rest.startswith(_CONTINUING_PUNCTUATION):
            return False
        if not (following := _NEXT_WORD.match(rest) or _NEXT_WORD.match(masks)):
            return False
        next_word, is_quotation = following[1], end > match.end(1)
        if marks in ("..", "...") or before.endswith((". ", "…")) and marks == ".":
            return False
        may_continue = is_quotation or not self._has_spaces
        if may_continue and rules.continuation and rules.continuation.match(text, end + len(masks)):
            return False
        is_attached = not (masks or after[0].isspace())
        is_period = marks in (".", "．") and not is_quotation
        if is_wide and not (is_period and before[-1].isdigit()):
            return not (is_period and is_attached and after[0].isascii() and after[0].isalnum())
        word = _get_last_word(before)
        if is_attached and not self._can_omit_space(word, marks, next_word, after):
            return False
        is_starter = following[2] != "." or len(next_word) > 1
        if is_caseless or next_word.islower():
            is_starter &= next_word.lower() in rules.subjects
        else:
            is_starter &= next_word.lower() in rules.starters
        if is_period:
            marker = _LIST_MARKER.match(text, start, start + _WINDOW)
            if (marker and marker.end() == end) or before.endswith(f": {word}") and word.isdigit():
                return False
            if (decision := _classify_abbreviation(word, next_word, rules)) is not None:
                if not decision or (
                    rules.introduction and rules.introduction.fullmatch(before.strip())
                ):
                    return False
                final = rules.final_abbreviation
                return is_starter or bool(final and final.match(text, end - len(word) - 1))
        if not next_word[0].islower():
            return True
        # Lowercase continues a sentence, unless the writer does not capitalize.
        if is_quotation:
            return is_caseless and (is_starter or "." in marks or rest[:1] in tuple(_OPENERS))
        if is_caseless or is_starter or text[start : start + _WINDOW].lstrip()[0].islower():
            return True
        return is_period and word.isalpha() and word.islower() and len(word) > 3

    def _can_omit_space(self, word: str, marks: str, next_word: str, after: str) -> bool:
        if not self._has_spaces:  # but not in Yahoo!ニュース
            return marks != "!" and bool(CJK_PATTERN.match(after))
        is_sentence = word.isalpha() and len(word) > 1 and after[0].isupper()
        is_starter = next_word.istitle() and next_word.lower() in self._load_rules().starters
        return is_sentence and word.islower() and (is_starter or "." not in marks)


def _get_last_word(text: str) -> str:
    if not text[-1].isspace() and (word := text.rsplit(maxsplit=1)[-1]):
        if CJK_PATTERN.search(word) and (match := _LAST_WORD.search(word)):
            return match[0]
        return re.split(f'[{re.escape(_OPENERS[len(_QUOTES) :])}"“„«—/{PRIVATE_USE}]', word)[
            -1
        ].lstrip("'‘")
    return ""


def _classify_abbreviation(word: str, next_word: str, rules: SplittingRules) -> bool | None:
    """Whether the abbreviation ``word`` can end a sentence, or ``None`` if it is not one."""
    key = word.lower()
    is_before_number = next_word[0].isdigit() or not next_word[0].isalpha()
    if key in rules.prefixes or (key in rules.numeric_prefixes and is_before_number):
        return False
    is_initial = len(key) == 1 and key.isalpha() and key not in rules.words
    if is_initial or key in rules.abbreviations or _DOTTED_ABBREVIATION.fullmatch(key):
        return True
    return None


def _find_next_list_item(text: str, start: int, period_offset: int) -> int | None:
    """In "1. Open it 2. Close it", the offset of the second marker if its period is given."""
    marker = _LIST_MARKER.match(text, start, start + _WINDOW)
    if not (marker and marker[1].isdecimal() and text.startswith(". ", period_offset)):
        return None
    number = f" {int(marker[1]) + 1}"
    return (
        period_offset - len(number)
        if text.endswith(number, marker.end() + 1, period_offset)
        else None
    )


def _find_quotations(text: str, *, has_spaces: bool) -> tuple[bytearray, set[int]]:
    """Whether each offset is inside a closed pair of marks, and the offsets of opening marks."""
    is_quoted = bytearray(len(text) + 1)
    openers = set()
    open_offsets: dict[str, list[int]] = {}
    max_length = _MAX_QUOTATION_LENGTH if has_spaces else _MAX_QUOTATION_LENGTH // 2
    for match in _DELIMITER.finditer(text):
        offset, mark = match.start(), match[0]
        kind = (
            "'" if mark in _SINGLE_QUOTES else '"' if mark in _QUOTES else _BRACKETS.get(mark, mark)
        )
        stack = open_offsets.setdefault(kind, [])
        if mark in _QUOTES:
            is_opening = _classify_quote(text, offset, is_open=bool(stack), has_spaces=has_spaces)
        else:
            is_opening = mark not in _BRACKETS
        if is_opening:
            stack.append(offset)
            openers.add(offset)
        elif is_opening is not None and stack and (length := offset - stack.pop()) <= max_length:
            is_quoted[offset - length + 1 : offset + 1] = b"\1" * length
    return is_quoted, openers


def list_quotations(text: str, *, has_spaces: bool) -> list[tuple[int, int]]:
    """The start and end of each outermost pair of quotation marks or brackets, marks included."""
    if not _DELIMITER.search(text):
        return []
    is_quoted, _ = _find_quotations(text, has_spaces=has_spaces)
    return [(run.start() - 1, run.end()) for run in re.finditer(b"\x01+", is_quoted)]


def is_quotation_mark(character: str) -> bool:
    return character in f"{_QUOTES}「」『』"


def _classify_quote(text: str, offset: int, *, is_open: bool, has_spaces: bool) -> bool | None:
    """Whether the mark at ``offset`` opens a quotation, or ``None`` if it is an apostrophe."""
    previous, mark, following = (
        f" {text[max(offset - 1, 0) : offset]}"[-1],
        text[offset],
        text[offset + 1 : offset + 2] or " ",
    )
    if mark in _SINGLE_QUOTES and previous.isalnum() and following.isalnum():
        return None
    if not has_spaces and mark not in "'":
        return mark in "“‘" or (mark == '"' and not is_open)
    follows_space = (
        previous.isspace() or previous in "([—:" or (previous in _QUOTES and following.isalnum())
    )
    if follows_space and following.isspace():
        return mark == "«" or (mark != "»" and not is_open)
    return follows_space or (not is_open and following.isalnum())


def load_moses_rules(code: str, starters: Iterable[str]) -> SplittingRules:
    """Moses's lists do not tell titles from other abbreviations, except by their capital."""
    from sacremoses.corpus import NonbreakingPrefixes  # slow to import

    prefixes, numeric_prefixes, abbreviations = set[str](), set[str](), set[str]()
    for entry in NonbreakingPrefixes().words(code):
        word, _, flag = entry.partition(" ")
        is_title = word.istitle() and len(word) > 1
        (numeric_prefixes if flag else prefixes if is_title else abbreviations).add(word.lower())
    return SplittingRules(
        frozenset(prefixes),
        frozenset(numeric_prefixes),
        frozenset(abbreviations),
        starters=frozenset(starters),
    )
