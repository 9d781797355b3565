"""Finds the parts of a line that are copied and not translated: addresses, codes, tags, emoji."""

import functools
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

from fairseq_aggmtl.languages.language import Language
from fairseq_aggmtl.languages.scripts import HAN, KANA, LATIN_LETTERS
from fairseq_aggmtl.text_processing.identifiers import UNITS, is_identifier
from fairseq_aggmtl.text_processing.opaque_patterns import BULLET, EVIDENCE, compile_scanner
from fairseq_aggmtl.text_processing.spans import MASK_CHARACTERS, Span
from fairseq_aggmtl.tokenization.placeholders import SpanKind

# Patterns are matched on a copy of the line with the same offsets. Full-width brackets and
# sentence punctuation are not folded: they end an address.
_WIDTH_FOLDING = {
    code + 0xFEE0: code for code in range(0x21, 0x7F) if chr(code) not in "!?,;()[]<>~*'\"`"
} | dict.fromkeys(map(ord, "‐‑−"), ord("-"))
_FOLDABLE = re.compile(f"[{''.join(map(chr, _WIDTH_FOLDING))}]")

_KINDS = {"markup": SpanKind.MARK, "symbol": SpanKind.MARK, "number_field": SpanKind.NUMBER}
_ASTERISKS_IN_WORD = re.compile(rf"(?<=[0-9{LATIN_LETTERS}])\*++[0-9{LATIN_LETTERS}]")
_PAIRED_RULES = ("tag", "link_start", "link_end", "emphasis")
_INLINE_ELEMENTS = frozenset(
    "a b br c div em font g hr i img li p s small span strong sub sup td th tr u wbr x".split()
)


class ScannedLine(str):
    """A raw line that keeps its opaque spans, for the stages that would each scan it."""

    opaque_spans: list[Span]


def scan_opaque_spans(line: str) -> ScannedLine:
    if not isinstance(line, ScannedLine):
        line = ScannedLine(line)
        line.opaque_spans = find_opaque_spans(line)
    return line


def find_opaque_spans(line: str) -> list[Span]:
    """The spans of a raw ``line``, sorted and disjoint. A bullet includes the space after it."""
    if not EVIDENCE.search(line):
        bullet = BULLET.match(line)
        return [Span(*bullet.span(1), SpanKind.MARK, bullet[1])] if bullet else []
    folded = line.translate(_WIDTH_FOLDING) if _FOLDABLE.search(line) else line
    is_uppercase_line = folded.isupper() and " " in folded and folded.isascii()
    spans: list[Span] = []
    tags = []
    for rule, match in _scan_line(folded):
        start, end = match.span(1 if rule == "bullet" else 0)
        if rule in _PAIRED_RULES:
            tags.append(match)
        elif rule != "word" or is_identifier(match[0], is_uppercase_line):
            kind = SpanKind.MARK if rule == "bullet" else _KINDS.get(rule, SpanKind.NAME)
            spans.append(Span(start, end, kind, line[start:end]))
    if tags:
        spans = sorted([*spans, *_pair_tags(tags, line)], key=lambda span: span.start)
    return _merge_adjacent_names(spans, line)


def _scan_line(line: str) -> Iterator[tuple[str, re.Match[str]]]:
    """Yields each match with the name of its rule."""
    scanner = compile_scanner()
    offset = 0
    # A bullet may follow the tags that start a line: "<i>- Hello".
    while (match := scanner.match(line, offset)) and match.lastgroup in ("tag", "markup"):
        yield match.lastgroup, match
        offset = match.end()
    if bullet := BULLET.match(line, offset):
        yield "bullet", bullet
        offset = bullet.end()
    for match in scanner.finditer(line, offset):
        if match.lastgroup not in (None, "plain"):
            yield str(match.lastgroup), match


def _pair_tags(tags: list[re.Match[str]], line: str) -> Iterator[Span]:
    """Properly nested pairs are OPEN and CLOSE. An unpaired * or _ is no span."""
    kinds: dict[int, SpanKind] = {}
    stack: list[tuple[str, int]] = []
    open_counts: dict[str, int] = defaultdict(int)
    for index, tag in enumerate(tags):
        name, can_open, can_close = _describe_tag(tag)
        if can_close and open_counts[name]:
            open_name = None
            while open_name != name:
                open_name, open_index = stack.pop()
                open_counts[open_name] -= 1
            kinds[open_index], kinds[index] = SpanKind.OPEN, SpanKind.CLOSE
        elif can_open:
            stack.append((name, index))
            open_counts[name] += 1
    for index, tag in enumerate(tags):
        if index in kinds or not (tag[0] in ("*", "_") or _is_inside_word(tag)):
            kind = kinds.get(index) or _classify_unpaired_tag(tag)
            yield Span(*tag.span(), kind, line[tag.start() : tag.end()])


def _is_inside_word(tag: re.Match[str]) -> bool:
    """Whether ``tag`` is asterisks as in 2*3 or d***ed."""
    return bool(_ASTERISKS_IN_WORD.match(tag.string, tag.start()))


def _describe_tag(tag: re.Match[str]) -> tuple[str, bool, bool]:
    """The name that pairs ``tag``, whether it can open a pair, and whether it can close one."""
    if tag.lastgroup == "emphasis":
        before, after = tag.string[: tag.start()][-1:], tag.string[tag.end() : tag.end() + 1]
        if _is_inside_word(tag) and tag[0] != "**":
            return tag[0], False, False
        return tag[0], bool(after.strip()), bool(before.strip())
    if tag.lastgroup != "tag":
        return "link", tag.lastgroup == "link_start", tag.lastgroup == "link_end"
    name = tag[0][0] + (tag["element"] or tag["voice"] or tag["bbcode"]).lower()
    is_end_tag = tag[0][1] == "/"
    return name, not is_end_tag and not tag[0].endswith("/>"), is_end_tag


def _classify_unpaired_tag(tag: re.Match[str]) -> SpanKind:
    """Inside a sentence, a bare name that is no known element is a noun: "Press <Enter> now"."""
    name = tag["element"]
    is_noun = tag[0] == f"<{name}>" and name.lower() not in _INLINE_ELEMENTS
    is_inside = tag.start() > 0 and tag.end() < len(tag.string)
    return SpanKind.NAME if is_noun and is_inside else SpanKind.MARK


def _merge_adjacent_names(spans: list[Span], line: str) -> list[Span]:
    """Makes one span of a name that has fields in it, such as ``log_{date}/%d``."""
    merged: list[Span] = []
    for span in spans:
        if (
            merged
            and {merged[-1].kind, span.kind} <= {SpanKind.NAME, SpanKind.NUMBER}
            and line[merged[-1].end : span.start] in ("", "/", ".", ":", "-", "_")
        ):
            merged[-1] = replace(merged[-1], end=span.end, kind=SpanKind.NAME)
        else:
            merged.append(span)
    return [replace(span, text=line[span.start : span.end]) for span in merged]


@dataclass(frozen=True)
class ForeignWords(Span):
    """Words in another script than their sentence's, which the model may be able to copy."""

    def is_in(self, translation: str) -> bool:
        words = r"\s*".join(map(re.escape, self.text.split()))
        pattern = f"(?<![{LATIN_LETTERS}]){words}(?:e?s)?(?![{LATIN_LETTERS}])"
        return bool(re.search(pattern, translation, re.IGNORECASE))


_JAPANESE_WORD_PART = re.compile(f"[{HAN}ァ-ヺー]")
_AFTER_NUMBER = re.compile(rf"(?<=[\d{MASK_CHARACTERS}])|(?<=[\d{MASK_CHARACTERS}][ /])|(?<=m/)")


@functools.cache
def _compile_foreign_run(native_letters: str) -> re.Pattern[str]:
    # ª, º, µ and the modifier letters belong to no script; the marks are those of Indic scripts.
    letter = rf"[^\W\d_{native_letters}ªºµ²³¹¼-¾\u02b0-\u02ff\u2070-\u218f〆〇ゝゞヽヾーﾞﾟ]"
    word = rf"{letter}(?:{letter}|[\u0300-\u036f\u0900-\u0963\u0981-\u0e4e]|(?<=[{KANA}])ー)*+"
    return re.compile(rf"{word}(?:(?:[ '’./&-]|[.,:] | & ){word})*+(?:(?<=\.[A-Za-z])\.)?")


def find_foreign_words(sentence: str, source: Language, target: Language) -> list[Span]:
    """The runs of words in ``sentence`` that are not in the script of ``source``.

    They are copied into any ``target``.
    """
    if sentence.isascii() and source.script.matches("a"):
        return []
    spans: list[Span] = []
    for run in _compile_foreign_run(source.script.letters).finditer(sentence):
        start, end = run.span()
        is_unit = run[0].partition("/")[0].lower() in UNITS and _AFTER_NUMBER.match(sentence, start)
        is_word_part = (
            len(run[0]) == 1
            and not source.has_spaces
            and _JAPANESE_WORD_PART.search(sentence, max(start - 1, 0), end + 1)
        )
        if not is_unit and not is_word_part:
            spans.append(ForeignWords(start, end, SpanKind.NAME, run[0], is_optional=True))
    return spans
