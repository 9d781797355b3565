"""The first stage of translation: a raw line becomes sentences whose spans are masked."""

import unicodedata
from collections.abc import Mapping
from typing import NamedTuple

from fairseq_aggmtl.languages.registry import get_language, is_language
from fairseq_aggmtl.languages.scripts import has_letter, join_tokenized, looks_tokenized
from fairseq_aggmtl.languages.sentences import is_quotation_mark, list_quotations
from fairseq_aggmtl.text_processing.casing import CaseRestorer
from fairseq_aggmtl.text_processing.glossary import Glossary
from fairseq_aggmtl.text_processing.masking import MASK, SpanTable
from fairseq_aggmtl.text_processing.numbers import find_numbers
from fairseq_aggmtl.text_processing.opaque import find_foreign_words, scan_opaque_spans
from fairseq_aggmtl.text_processing.opaque_patterns import BULLET
from fairseq_aggmtl.text_processing.spans import Span
from fairseq_aggmtl.tokenization.placeholders import SpanKind
from fairseq_aggmtl.tokenization.tokenizer import Tokenizer
from fairseq_aggmtl.utils.errors import UserError

_MAX_SENTENCE_SPANS = 1000  # the time to put them back is quadratic


class Sentence(NamedTuple):
    """Markup at the edges is kept from the model, since its position is known."""

    table: SpanTable
    text: str
    prefix: str = ""
    inner_suffix: str = ""  # before the final punctuation
    suffix: str = ""
    needs_model: bool = True
    # By mask character, the sentences of each quotation that is translated by itself.
    quotations: Mapping[str, list["Sentence"]] = {}


class Preprocessor:
    def __init__(self, tokenizer: Tokenizer, source_stream: str, target_stream: str) -> None:
        self._source = tokenizer.pre_tokenizer.get_language(source_stream)
        # Stems have no numbers or markup to keep.
        self._target = get_language(target_stream) if is_language(target_stream) else None
        self.case_restorer = CaseRestorer(tokenizer, source_stream)
        is_tokenized = source_stream in tokenizer.pre_tokenizer.tokenized
        self._expects_no_spaces = not (self._source.has_spaces or is_tokenized)

    def split_line(self, line: str, glossary: Glossary | None) -> list[Sentence]:
        """Empty if ``line`` has no word, and so is its own translation."""
        table, source, target = SpanTable(), self._source, self._target
        text = line
        if target:
            spans = scan_opaque_spans(line).opaque_spans
            if glossary and spans:
                spans = _prefer_terms(glossary.find_exact_terms(line, source, target), spans)
            text = table.mask_spans(line, spans)
            is_term = (span.kind is SpanKind.TERM for span in spans)
            if not (has_letter(text) or any(is_term)):
                return []
        text = source.normalize_text(text)
        if self._expects_no_spaces and " " in text and looks_tokenized([text]):
            text = join_tokenized(text)
        return self._build_sentences(source.split_sentences(text), table, glossary)

    def _build_sentences(
        self, parts: list[str], table: SpanTable, glossary: Glossary | None
    ) -> list[Sentence]:
        parts = [part for part in map(str.strip, parts) if part]
        if table.partners:
            parts = _move_closing_tags(parts, table)
        if self._target:  # the first item's marker is an opaque span of the line
            parts[1:] = (_mask_list_marker(part, table) for part in parts[1:])
        return [self._build_sentence(part, table, glossary) for part in parts]

    def _build_sentence(self, text: str, table: SpanTable, glossary: Glossary | None) -> Sentence:
        source, target = self._source, self._target
        if not target:
            return Sentence(table, self.case_restorer.restore(text))
        sentence = _remove_edge_markup(text, table) if table.spans else Sentence(table, text)
        text, quotations = self._mask_quotations(sentence.text, table, glossary)
        if glossary:
            text = table.mask_spans(text, glossary.find_terms(text, source, target))
        text = self.case_restorer.restore(text)
        text = table.mask_spans(text, find_numbers(text, source, target))
        text = table.mask_spans(text, find_foreign_words(text, source, target))
        text = table.mask_spans(text, self.case_restorer.find_acronyms(text))
        if len(masks := table.list_masks(text)) > _MAX_SENTENCE_SPANS:
            raise UserError(
                f"a sentence has {len(masks):,} numbers, codes and tags, over the limit of "
                f"{_MAX_SENTENCE_SPANS:,}; split it, or pass --no-text-processing"
            )
        has_words = has_letter(text) or (len(text) > 1 and not all(map(table.is_markup, masks)))
        return sentence._replace(text=text, needs_model=bool(has_words), quotations=quotations)

    def _mask_quotations(
        self, text: str, table: SpanTable, glossary: Glossary | None
    ) -> tuple[str, dict[str, list[Sentence]]]:
        """A model omits some sentences of a quotation, and the marks around a whole sentence."""
        quotations, masks = {}, set(table.list_masks(text))
        for start, end in reversed(list_quotations(text, has_spaces=self._source.has_spaces)):
            quoted = text[start + 1 : end - 1]
            parts = self._source.split_sentences(quoted)
            partners = {table.partners.get(mask) for mask in table.list_masks(quoted)} & masks
            is_separable = has_letter(quoted) and partners.issubset(quoted)
            if is_separable and (len(parts) > 1 or end - start == len(text)):
                mask = table.add_span(Span(start, end, SpanKind.NAME, ""), text[start:end])
                quotations[mask] = self._build_sentences(parts, table, glossary)
                text = text[:start] + self._format_quotation(mask, text, start, end) + text[end:]
        return text, quotations

    def _format_quotation(self, mask: str, text: str, start: int, end: int) -> str:
        """Inside a sentence, the model needs the marks to recognize speech."""
        if end - start == len(text) or not is_quotation_mark(text[start]):
            return mask
        has_final_period = self._source.has_spaces and end == len(text)
        return text[start] + mask + "." * has_final_period + text[end - 1]


def _prefer_terms(terms: list[Span], opaque_spans: list[Span]) -> list[Span]:
    """A term replaces the opaque spans inside it, unless one of them is half of a pair of tags."""
    spans = opaque_spans
    for term in terms:
        inner = [span for span in spans if span.start < term.end and term.start < span.end]
        if not any(span.kind in (SpanKind.OPEN, SpanKind.CLOSE) for span in inner):
            spans = [term, *(span for span in spans if span not in inner)]
    return sorted(spans, key=lambda span: span.start)


def _mask_list_marker(text: str, table: SpanTable) -> str:
    if not (marker := BULLET.match(text)):
        return text
    return table.mask_spans(text, [Span(*marker.span(1), SpanKind.MARK, marker[1])])


def _move_closing_tags(parts: list[str], table: SpanTable) -> list[str]:
    """A tag that closes directly after a sentence's final punctuation belongs to that sentence."""
    moved = parts[:1]
    for part in parts[1:]:
        while part and part[0] in table.spans and table.spans[part[0]].kind is SpanKind.CLOSE:
            moved[-1], part = moved[-1] + part[0], part[1:].lstrip()
        moved += [part] if part else []
    return moved


def _remove_edge_markup(text: str, table: SpanTable) -> Sentence:
    def is_markup_or_space(character: str) -> bool:
        return character == " " or table.is_markup(character)

    start, end = 0, len(text)
    while start < end and is_markup_or_space(text[start]):
        start += 1
    while start < end and is_markup_or_space(text[end - 1]):
        end -= 1
    punctuation_start = inner_start = start + len(strip_final_punctuation(text[start:end]))
    while start < inner_start and is_markup_or_space(text[inner_start - 1]):
        inner_start -= 1
    if text[inner_start:punctuation_start].isspace():
        inner_start = punctuation_start

    # A tag whose partner is between words moves with those words, so the model must see it.
    inner_masks = set(table.list_masks(text[start:inner_start]))
    for mask in inner_masks:
        if mask in table.partners and table.partners[mask] not in text:
            table.unpair_tag(mask)
    offsets = [m.start() for m in MASK.finditer(text) if table.partners.get(m[0]) in inner_masks]
    if offsets:
        start = min(start, offsets[0])
        inner_start = max(inner_start, offsets[-1] + 1)
        punctuation_start, end = max(punctuation_start, inner_start), max(end, inner_start)
    return Sentence(
        table,
        text[start:inner_start] + text[punctuation_start:end],
        prefix=text[:start],
        inner_suffix=text[inner_start:punctuation_start],
        suffix=text[end:],
    )


def strip_final_punctuation(text: str) -> str:
    """``text`` without the full stops and similar marks that end it. Brackets and quotes stay."""
    end = len(text)
    while end and text[end - 1] not in "\"'%" and unicodedata.category(text[end - 1]) == "Po":
        end -= 1
    return text[:end]
