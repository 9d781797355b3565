"""A glossary for one direction, and the spans of its terms in a sentence."""

import functools
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from fairseq_aggmtl.languages.language import Inflection, Language
from fairseq_aggmtl.languages.morphology import Morphology, PartOfSpeech, Usage, get_morphology
from fairseq_aggmtl.languages.registry import get_language
from fairseq_aggmtl.text_processing.glossary_index import Occurrence, TermIndex
from fairseq_aggmtl.text_processing.glossary_pairs import convert_pairs, read_pairs
from fairseq_aggmtl.text_processing.opaque import find_opaque_spans
from fairseq_aggmtl.text_processing.spans import Rendering, Span
from fairseq_aggmtl.tokenization.placeholders import SpanKind
from fairseq_aggmtl.utils.errors import UserError

type Terms = str | os.PathLike[str] | Mapping[str, str] | Iterable[tuple[str, str]] | Glossary

_STYLE_SAMPLE_SIZE = 100
_MIN_CAPITALIZED_SHARE = 0.8
_MIN_COMMON_NOUN_COUNT = 3
# No ordinary word is spelled like usb or pdf.
_ABBREVIATION = re.compile(r"[^aeiouy]+|.*(?:\d|[^aeioulmrb]b|[^aeioulrf]f|[^aeiou]v|[cg]pu).*")
_NOUNS = (PartOfSpeech.NOUN, PartOfSpeech.NAME)


@dataclass(frozen=True, kw_only=True)
class TermSpan(Span):
    """``text`` is the target term, as the glossary spells it."""

    morphology: Morphology  # the target language's
    usage: Usage

    def is_in(self, translation: str) -> bool:
        related = self.morphology.list_related_terms(self.text, self.usage.part_of_speech)
        return any(TermIndex([self.text, *related], self.morphology).find_occurrences(translation))

    def render(self, before: str, inflection: Inflection | None, after: str) -> Rendering:
        return Rendering(
            *self.morphology.fit_term(before, self.text, after, inflection, self.usage)
        )


class Glossary:
    """Terms and their required translations. Create one with ``load``; threads can share it."""

    def __init__(
        self, pairs: Sequence[tuple[str, str]], source: Language, target: Language
    ) -> None:
        self.pairs = tuple(pairs)
        self.languages = (source.code, target.code)
        self._source, self._target = get_morphology(source), get_morphology(target)
        self._file: tuple[Path, str | None] | None = None
        self._conversions: dict[tuple[str, str], Glossary] = {}
        self._source_terms = [
            self._remove_verb_marker(term, self._source, translation, self._target)
            for term, translation in self.pairs
        ]
        self._index = TermIndex(self._source_terms, self._source)

    @classmethod
    def load(
        cls, terms: Terms, languages: Sequence[str], *, encoding: str | None = None
    ) -> "Glossary":
        """The glossary for ``languages``, which are the source's code and the target's.

        ``terms`` is the path of a table, a mapping or pairs of a source term and a target term, or
        a ``Glossary``. Of several translations of a term, the first is used. One note on standard
        error lists the rows that are skipped.
        """
        source, target = map(get_language, languages)
        if isinstance(terms, Glossary):
            return terms._convert(source, target)
        if not isinstance(terms, str | os.PathLike):
            return cls(convert_pairs(terms, source, target), source, target)
        glossary = cls(read_pairs(Path(terms), source, target, encoding), source, target)
        glossary._file = (Path(terms).absolute(), encoding)
        return glossary

    def __len__(self) -> int:
        return len(self.pairs)

    def __reduce__(self) -> tuple[object, ...]:
        return Glossary.load, (self.pairs, self.languages)

    def find_terms(self, sentence: str, source: Language, target: Language) -> list[Span]:
        """The terms of a normalized sentence, sorted and disjoint.

        Where terms overlap, the longest is used, and then the leftmost.
        """
        return self._convert(source, target)._find_spans(sentence)

    def find_exact_terms(self, line: str, source: Language, target: Language) -> list[Span]:
        """The terms of a raw line that contain an opaque span, such as "XR-200 fan" or "C++".

        Mask these before the opaque spans, which would hide them from ``find_terms``. A term that
        is only a part of an opaque span, such as a word in a URL, is not returned.
        """
        if not (opaque_spans := find_opaque_spans(line)):
            return []
        inner_offsets = {i for span in opaque_spans for i in range(span.start + 1, span.end)}
        starts = {span.start for span in opaque_spans}
        return [
            term
            for term in self.find_terms(line, source, target)
            if inner_offsets.isdisjoint((term.start, term.end))
            and not starts.isdisjoint(range(term.start, term.end))
        ]

    def _convert(self, source: Language, target: Language) -> "Glossary":
        """This glossary, for another direction if need be."""
        languages = (source.code, target.code)
        if languages == self.languages:
            return self
        if languages not in self._conversions:
            self._conversions[languages] = self._reload(source, target)
        return self._conversions[languages]

    def _reload(self, source: Language, target: Language) -> "Glossary":
        languages = (source.code, target.code)
        streams = [get_language(code).stream for code in self.languages]
        if streams == [source.stream, target.stream]:
            return self
        if self._file:
            return Glossary.load(self._file[0], languages, encoding=self._file[1])
        if streams == [target.stream, source.stream]:
            return Glossary.load([(second, first) for first, second in self.pairs], languages)
        raise UserError(
            f"the glossary is for {' to '.join(self.languages)}, but the translation is from "
            f"{' to '.join(languages)}; load one for these languages"
        )

    def _find_spans(self, text: str) -> list[Span]:
        occurrences = sorted(
            self._index.find_occurrences(text),
            key=lambda each: (each.start - each.full_end, each.start, not each.is_exact),
        )
        spans: list[Span] = []
        covered: set[int] = set()
        for occurrence in occurrences:
            offsets = range(occurrence.start, occurrence.full_end)
            if covered.isdisjoint(offsets) and (span := next(self._match(text, occurrence), None)):
                spans.append(span)
                covered.update(offsets)
        return sorted(spans, key=lambda span: span.start)

    def _match(self, text: str, occurrence: Occurrence) -> Iterator[Span]:
        """The spans of the terms whose case and part of speech allow the occurrence, best first."""
        written = text[occurrence.start : occurrence.full_end]
        indices = occurrence.term_indices
        if len(indices) > 1:
            indices = self._sort_by_case(indices, written, _is_case_evidence(text, occurrence))
        for index in indices:
            term, translation = self._source_terms[index], self.pairs[index][1]
            part_of_speech = self._classify_pair(term, translation)
            if occurrence.is_verb and part_of_speech in _NOUNS:
                continue
            if not self._fits_case(term, written, part_of_speech, text, occurrence):
                continue
            translation = self._remove_verb_marker(translation, self._target, term, self._source)
            if part_of_speech is None and self._is_name(translation, None):
                part_of_speech = PartOfSpeech.NAME
            is_predicate = bool(part_of_speech and part_of_speech.is_predicate)
            is_verb = occurrence.is_verb or occurrence.has_auxiliary
            end = occurrence.predicate_end
            is_past = occurrence.inflection is Inflection.PAST or (
                self._source.starts_with_past_ending(text[end : end + 5])
            )
            yield TermSpan(
                occurrence.start,
                occurrence.end,
                SpanKind.TERM,
                translation,
                occurrence.inflection,
                is_optional=is_predicate or is_verb,
                morphology=self._target,
                usage=Usage(part_of_speech, is_verb, is_past),
            )

    def _sort_by_case(self, indices: list[int], written: str, is_evidence: bool) -> list[int]:
        def rank_term(index: int) -> tuple[bool, bool]:
            term = self._source_terms[index]
            return not (is_evidence and written[:2] == term[:2]), not term.islower()

        return sorted(indices, key=rank_term)

    def _classify_pair(self, term: str, translation: str) -> PartOfSpeech | None:
        return self._source.classify_term(term) or self._target.classify_term(translation)

    def _fits_case(
        self,
        term: str,
        written: str,
        part_of_speech: PartOfSpeech | None,
        text: str,
        occurrence: Occurrence,
    ) -> bool:
        """False where ``written`` may be an ordinary word that is spelled like a name."""
        if term == term.lower() or not self._source.separator:
            return True
        if not occurrence.is_exact and term.isupper() and not written.startswith(term):
            return False
        if written.lower() in self._source.common_words:  # IT, US, May
            is_evidence = _is_case_evidence(text, occurrence) or (
                written.isupper() and not text.isupper()
            )
            return is_evidence and written == term
        if " " not in term and term[1:].islower() and self._is_name(term, part_of_speech):
            # "Apples are red." is not about Apple.
            return not written.islower() and (
                occurrence.is_exact or _is_case_evidence(text, occurrence)
            )
        if " " in term:
            return (
                not written.islower() or text.islower() or part_of_speech is not PartOfSpeech.NAME
            )
        if term.isupper():
            return written.startswith(term) or bool(_ABBREVIATION.fullmatch(term.lower()))
        return True

    def _is_name(self, term: str, part_of_speech: PartOfSpeech | None) -> bool:
        """Whether the capitals of ``term`` are its own, and not a glossary's style."""
        if term == term.lower():
            return False
        capitalized_share, common_noun_count = self._style
        if part_of_speech is PartOfSpeech.NAME or capitalized_share < _MIN_CAPITALIZED_SHARE:
            return True
        return part_of_speech is None and common_noun_count < _MIN_COMMON_NOUN_COUNT

    @functools.cached_property
    def _style(self) -> tuple[float, int]:
        """In a sample, the share of capitalized terms, and how many evidently are not names."""
        pairs = self.pairs[:: len(self.pairs) // _STYLE_SAMPLE_SIZE + 1]
        capitalized = [pair for pair in pairs if any(term[0].isupper() for term in pair)]
        classes = [self._classify_pair(*pair) for pair in capitalized]
        common_count = sum(each not in (None, PartOfSpeech.NAME) for each in classes)
        return len(capitalized) / len(pairs), common_count

    @staticmethod
    def _remove_verb_marker(
        term: str, morphology: Morphology, translation: str, other_morphology: Morphology
    ) -> str:
        verb = morphology.remove_verb_marker(term)
        is_verb = verb != term and other_morphology.classify_term(translation) is PartOfSpeech.VERB
        return verb if is_verb else term


def _is_case_evidence(text: str, occurrence: Occurrence) -> bool:
    """Whether a capital at the occurrence is not explained by its position or by the whole text."""
    is_inside = any(map(str.isalnum, text[max(occurrence.start - 5, 0) : occurrence.start]))
    return is_inside and not text.isupper() and not text.istitle()
