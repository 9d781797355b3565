"""Replaces the spans of one line with mask characters, and remembers what each one hides."""

import re
from collections.abc import Iterable
from dataclasses import replace

from fairseq_aggmtl.text_processing.spans import FIRST_MASK, MASK_CHARACTERS, Span
from fairseq_aggmtl.tokenization.placeholders import SpanKind
from fairseq_aggmtl.utils.errors import UserError

MASK = re.compile(f"[{MASK_CHARACTERS}]")
MARKUP_KINDS = (SpanKind.OPEN, SpanKind.CLOSE, SpanKind.MARK)
_MAX_SPANS = 60_000


class SpanTable:
    """Every attribute is indexed by mask character."""

    def __init__(self) -> None:
        self.spans: dict[str, Span] = {}
        self.source_texts: dict[str, str] = {}
        self.partners: dict[str, str] = {}  # of each OPEN and CLOSE
        self._unclosed: list[str] = []

    def mask_spans(self, text: str, spans: Iterable[Span]) -> str:
        """``spans`` are sorted and disjoint. One that covers a mask character is ignored."""
        parts, offset, has_masks = [], 0, bool(self.spans)
        for span in spans:
            source_text = text[span.start : span.end]
            if not (has_masks and MASK.search(source_text)):
                parts += [text[offset : span.start], self.add_span(span, source_text)]
                offset = span.end
        return "".join(parts) + text[offset:] if parts else text

    def list_masks(self, text: str) -> list[str]:
        return MASK.findall(text) if self.spans else []

    def is_markup(self, character: str) -> bool:
        return character in self.spans and self.spans[character].kind in MARKUP_KINDS

    def set_text(self, mask: str, text: str) -> None:
        self.spans[mask] = replace(self.spans[mask], text=text)

    def unpair_tag(self, mask: str) -> None:
        """For a tag whose partner is in another sentence."""
        self.spans[mask] = replace(self.spans[mask], kind=SpanKind.MARK)

    def unmask_text(self, text: str) -> str:
        """Each mask character becomes its span's text for the translation."""
        return MASK.sub(lambda mask: self.spans[mask[0]].text, text) if self.spans else text

    def add_span(self, span: Span, source_text: str) -> str:
        """Returns its mask character."""
        if len(self.spans) == _MAX_SPANS:
            raise UserError(f"a line has over {_MAX_SPANS:,} numbers, codes and tags; split it")
        mask = chr(FIRST_MASK + len(self.spans))
        self.spans[mask], self.source_texts[mask] = span, source_text
        if span.kind is SpanKind.OPEN:
            self._unclosed.append(mask)
        elif span.kind is SpanKind.CLOSE:
            partner = self._unclosed.pop()
            self.partners |= {mask: partner, partner: mask}
        return mask
