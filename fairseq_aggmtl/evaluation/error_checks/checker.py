"""Applies every check to the translations of one source text."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

from fairseq_aggmtl.evaluation.error_checks import numbers, omissions, spans, untranslated
from fairseq_aggmtl.evaluation.loops import find_loop
from fairseq_aggmtl.evaluation.references import References
from fairseq_aggmtl.languages.language import Language
from fairseq_aggmtl.text_processing.glossary import Glossary
from fairseq_aggmtl.text_processing.masking import SpanTable
from fairseq_aggmtl.text_processing.opaque import find_opaque_spans
from fairseq_aggmtl.text_processing.spans import Span
from fairseq_aggmtl.tokenization.placeholders import SpanKind

_LENGTH_SAMPLE_SIZE = 2000


@dataclass(frozen=True)
class LineError:
    line: int  # from 1
    kind: str  # a key of ERROR_LABELS
    details: list[str]  # the numbers, spans, terms or text concerned

    def format_message(self) -> str:
        return f"{ERROR_LABELS[self.kind]}: {', '.join(self.details)}"


ANY_ERROR = "any"
ERROR_LABELS = {
    "number": "lost or changed number",
    "span": "lost or changed span",
    "term": "missed glossary term",
    "loop": "loop",
    "omission": "likely omission",
    "untranslated": "untranslated text",
    ANY_ERROR: "any of these",
}


class _Source(NamedTuple):
    line: str
    text: str  # normalized, with its spans and terms masked
    span_texts: list[str]
    terms: list[Span]
    source_numbers: list[numbers.Number]


class ErrorChecker:
    """``references`` only tell how long a translation usually is, so they can be checked too."""

    def __init__(
        self,
        sources: Sequence[str],
        source: Language,
        target: Language,
        *,
        glossary: Glossary | None = None,
        references: References = (),
    ) -> None:
        self.source, self.target = source, target
        self.kinds = [kind for kind in ERROR_LABELS if kind != "term" or glossary is not None]
        self._lines, self._glossary = sources, glossary
        self._analyses: dict[int, _Source] = {}
        step = len(sources) // _LENGTH_SAMPLE_SIZE + 1
        pairs = (zip(sources[::step], lines[::step], strict=True) for lines in references)
        self._omissions = omissions.OmissionDetector(chain.from_iterable(pairs), source, target)

    def check_line(self, index: int, translation: str) -> list[LineError]:
        """The errors of a translation of the source line at ``index``."""
        if index not in self._analyses:
            self._analyses[index] = self._analyze_source(self._lines[index])
        return [
            LineError(index + 1, kind, list(dict.fromkeys(details)))
            for kind, details in self._run_checks(self._analyses[index], translation)
            if details
        ]

    def _analyze_source(self, line: str) -> _Source:
        source, target, glossary = self.source, self.target, self._glossary
        table, opaque_spans, terms = SpanTable(), find_opaque_spans(line), []
        if glossary and opaque_spans:  # a term such as "XR-200 fan" has priority over its code
            terms = glossary.find_exact_terms(line, source, target)
            offsets = {offset for term in terms for offset in range(term.start, term.end)}
            opaque_spans = [span for span in opaque_spans if span.start not in offsets]
        # A mask of a tag would have to be paired with its partner's.
        masked = [Span(span.start, span.end, SpanKind.MARK, "") for span in (*opaque_spans, *terms)]
        text = source.normalize_text(
            table.mask_spans(line, sorted(masked, key=lambda span: span.start))
        )
        if glossary:
            other_terms = glossary.find_terms(text, source, target)
            text, terms = table.mask_spans(text, other_terms), terms + other_terms
        return _Source(
            line,
            text,
            spans.select_copied_spans(opaque_spans, line),
            list({term.text: term for term in terms}.values()),
            numbers.list_numbers(text, source),
        )

    def _run_checks(self, analysis: _Source, line: str) -> Iterator[tuple[str, list[str]]]:
        languages, text = (self.source, self.target), analysis.text
        translation = prose = self.target.normalize_text(line)
        if analysis.span_texts or analysis.terms:
            prose = line
            for copied in (*analysis.span_texts, *(term.text for term in analysis.terms)):
                prose = prose.replace(copied, " ")
            prose = self.target.normalize_text(prose)
        if source_numbers := analysis.source_numbers:
            yield "number", numbers.find_lost_numbers(source_numbers, text, prose, *languages)
        if analysis.span_texts:
            yield "span", spans.find_changed_spans(analysis.span_texts, analysis.line, line)
        if analysis.terms:
            yield "term", [t.text for t in analysis.terms if not self._has_term(translation, t)]
        if loop := find_loop(line, analysis.line):
            yield "loop", [loop]
        if omission := self._omissions.find_omission(analysis.line, line):
            yield "omission", [omission]
        yield "untranslated", untranslated.find_untranslated_text(text, prose, *languages)

    def _has_term(self, translation: str, term: Span) -> bool:
        # Without spaces, a tokenizer's word may extend over the boundary of a term.
        return (not self.target.has_spaces and term.text in translation) or term.is_in(translation)
