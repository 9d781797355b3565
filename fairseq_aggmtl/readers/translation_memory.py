"""Rows from TMX, TBX, XLIFF 1.2 and XLIFF 2 files."""

import re
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from xml.etree.ElementTree import Element

from fairseq_aggmtl.languages.registry import STEMMED_LANGUAGE
from fairseq_aggmtl.readers.columns import (
    MISSING_TRANSLATION,
    SAMPLE_ROWS,
    ColumnNames,
    Row,
    get_leading_texts,
)
from fairseq_aggmtl.readers.errors import MissingLanguageError
from fairseq_aggmtl.readers.headings import names_language
from fairseq_aggmtl.readers.inline_codes import extract_text
from fairseq_aggmtl.readers.text_files import open_bytes, read_chunks, report_read_errors
from fairseq_aggmtl.readers.variants import parse_variant, select_variant
from fairseq_aggmtl.readers.xml_stream import INVALID_CHARACTER, iterate_elements
from fairseq_aggmtl.utils.errors import UserError

UNTRANSLATED = "untranslated"
DAMAGED_TEXT = "invalid character"

TaggedTexts = list[tuple[str, str]]  # (language tag, text)

_ENCODING_DECLARATION = re.compile(rb"""\s*<\?xml[^>]*encoding\s*=\s*["']([\w.-]+)""")
_UNTRANSLATED_STATES = ("new", "needs-translation", "initial")
_TERM_ENTRY_TAGS = ("termEntry", "conceptEntry")  # TBX 2 and TBX 3
_MAX_LISTED_TAGS = 10


def read_memory_rows(
    path: Path, langs: Sequence[str], names: ColumnNames, encoding: str | None
) -> Iterator[Row]:
    """One ``Row`` for each segment that has any text."""
    seen_tags: set[str] = set()
    has_pair = False
    for line, tagged_texts, drop_reason in _read_segments(path, langs, encoding):
        selected = [
            _select_text(tagged_texts, lang, name, path, line)
            for lang, name in zip(langs, names, strict=True)
        ]
        texts = tuple([text for _, text in selected])
        if all(texts):
            has_pair = True
            is_damaged = INVALID_CHARACTER in "".join(texts)
            variant = parse_variant(selected[-1][0], langs[-1])
            yield Row(line, texts, DAMAGED_TEXT if is_damaged else drop_reason, variant)
        elif tags := [tag for tag, text in tagged_texts if text.strip()]:
            if len(seen_tags) < _MAX_LISTED_TAGS:
                seen_tags.update(tags)
            if not any(texts):
                texts = get_leading_texts([text for _, text in tagged_texts], len(langs))
            yield Row(line, texts, MISSING_TRANSLATION)
    if not seen_tags and not has_pair:
        raise UserError(f"{path} has no translation units; give a TMX or XLIFF file")
    if not has_pair:
        expected = " and ".join(name or lang for lang, name in zip(langs, names, strict=True))
        found = ", ".join(map(repr, sorted(seen_tags)[:_MAX_LISTED_TAGS]))
        raise MissingLanguageError(
            f"{path} has no unit with both {expected}, only text tagged {found}; "
            "check --lang, or give the two language tags with --columns"
        )


def read_memory_tags(path: Path, encoding: str | None) -> list[str]:
    """The language tags of the first segments' texts."""
    segments = islice(_read_segments(path, (STEMMED_LANGUAGE, ""), encoding), SAMPLE_ROWS)
    return sorted({tag for _, texts, _ in segments for tag, text in texts if text.strip()})


def _select_text(
    tagged_texts: TaggedTexts, lang: str, name: str | None, path: Path, line: int
) -> tuple[str, str]:
    """The first tag and text in ``lang``, preferring its script, or two empty strings."""
    matches = [
        (tag, text)
        for tag, text in tagged_texts
        if (_matches_range(tag, name) if name else names_language(tag, lang)) and text.strip()
    ]
    if len(matches) < 2:
        return matches[0] if matches else ("", "")
    candidates = {(tag, text): (tag, [text]) for tag, text in matches}
    return select_variant(candidates, lang, f"{path}, line {line:,}")[0]


def _matches_range(tag: str, language_range: str) -> bool:
    """RFC 4647 basic filtering: ``zh-Hans`` matches ``zh-Hans-CN``."""
    return f"{tag.lower()}-".startswith(f"{language_range.strip().lower()}-")


def _read_segments(
    path: Path, langs: Sequence[str], encoding: str | None
) -> Iterator[tuple[int, TaggedTexts, str | None]]:
    chunks = read_chunks(path, _find_encoding(path, encoding))
    source_tag = target_tag = ""
    for line, element in iterate_elements(
        chunks, str(path), ("tu", "trans-unit", "unit", *_TERM_ENTRY_TAGS), ("xliff", "file")
    ):
        if element.tag == "tu":
            tagged_texts = [
                (tuv.get("xml:lang") or tuv.get("lang", ""), extract_text(tuv.find("seg")))
                for tuv in element.findall("tuv")
            ]
            yield line, tagged_texts, None
        elif element.tag in _TERM_ENTRY_TAGS:
            tagged_texts = [
                (section.get("xml:lang", ""), extract_text(term))
                for section in element
                for term in section.iter("term")
            ]
            yield line, tagged_texts, None
        elif element.tag == "xliff":
            source_tag, target_tag = element.get("srcLang", ""), element.get("trgLang", "")
        elif element.tag == "file":
            if "source-language" in element.attrib:
                source_tag = element.attrib["source-language"]
                target_tag = element.get("target-language", "")
            # The target language is optional in XLIFF 1.2.
            target_tag = target_tag or langs[names_language(source_tag, langs[0])]
        else:
            for source, target, state in _split_xliff_unit(element):
                tagged_texts = [
                    (tag if side is None else side.get("xml:lang", tag), extract_text(side))
                    for side, tag in ((source, source_tag), (target, target_tag))
                ]
                # Tools fill an untranslated target with a copy of the source.
                is_copy = state in _UNTRANSLATED_STATES and tagged_texts[0][1] == tagged_texts[1][1]
                is_untranslated = is_copy or element.get("translate") == "no"
                yield line, tagged_texts, UNTRANSLATED if is_untranslated else None


def _split_xliff_unit(unit: Element) -> Iterator[tuple[Element | None, Element | None, str | None]]:
    """The source, target and state of each segment."""
    if unit.tag == "unit":
        for segment in unit.findall("segment"):
            yield segment.find("source"), segment.find("target"), segment.get("state")
        return
    target = unit.find("target")
    state = None if target is None else target.get("state")
    sources, targets = _find_segment_markers(unit.find("seg-source")), _find_segment_markers(target)
    if sources and targets and targets.keys() <= sources.keys():
        for segment_id, source in sources.items():
            yield source, targets.get(segment_id), state
    else:
        yield unit.find("source"), target, state


def _find_segment_markers(side: Element | None) -> dict[str | None, Element]:
    markers = [] if side is None else [m for m in side.iter("mrk") if m.get("mtype") == "seg"]
    by_id = {marker.get("mid"): marker for marker in markers}
    return by_id if len(by_id) == len(markers) else {}


def _find_encoding(path: Path, encoding: str | None) -> str | None:
    """The declared encoding. ``encoding`` applies to a file that does not decode in it.

    ``--encoding`` is shared by all files of a command, so it may be meant for another one.
    """
    with open_bytes(path) as file, report_read_errors(lambda: str(path)):
        declaration = _ENCODING_DECLARATION.match(file.read(200))
    declared = declaration[1].decode() if declaration else None
    # A declaration that reads as ASCII is not in UTF-16: the file was converted after export.
    if declared and declared.lower().startswith("utf"):
        declared = None
    if encoding:
        try:
            deque(read_chunks(path, declared), maxlen=0)
        except UserError:
            return encoding
    return declared
