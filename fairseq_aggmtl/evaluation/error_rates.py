"""The share of lines with each kind of error, for outputs and for their references."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from fairseq_aggmtl.evaluation.error_checks.checker import ANY_ERROR, ErrorChecker, LineError
from fairseq_aggmtl.evaluation.references import References
from fairseq_aggmtl.evaluation.scores import prepare_lines
from fairseq_aggmtl.languages.identification import identify_language
from fairseq_aggmtl.languages.language import Language
from fairseq_aggmtl.languages.registry import STEMMED_LANGUAGE, get_language
from fairseq_aggmtl.languages.scripts import join_tokenized, looks_tokenized
from fairseq_aggmtl.readers.corpus_reader import check_language
from fairseq_aggmtl.text_processing.glossary import Glossary, Terms
from fairseq_aggmtl.utils.errors import UserError

_SAMPLE_SIZE = 500


@dataclass(frozen=True)
class ErrorReport:
    source_lang: str
    line_count: int
    counts: dict[str, int]  # of lines, by kind of error and then for ANY_ERROR
    errors: list[LineError]  # of the first output, if the counts are of several
    references: "ErrorReport | None" = None

    @property
    def rates(self) -> dict[str, float]:
        """From 0 to 1."""
        return {kind: count / max(self.line_count, 1) for kind, count in self.counts.items()}


def find_errors(
    hypotheses: Sequence[str],
    sources: Sequence[str],
    lang: str,
    *,
    references: Sequence[str] | None = None,
    source_lang: str | None = None,
    glossary: Terms | None = None,
) -> ErrorReport:
    """Check translations into ``lang`` against their sources, with one of each a sentence.

    ``references`` are checked by the same rules. ``source_lang`` is detected by default.
    """
    texts = {"hypotheses": hypotheses, "sources": sources, "references": references}
    lists = {
        name: prepare_lines(lines, name)
        for name, lines in texts.items()
        if name != "references" or lines is not None
    }
    hypotheses, sources, *reference_lists = lists.values()
    for name, lines in lists.items():
        if not lines or len(lines) != len(sources):
            raise UserError(f"{len(lines):,} {name} do not match {len(sources):,} sources")
    target = get_language(lang)
    source = resolve_source_language(sources, source_lang, target, "sources", "source_lang")
    terms = None if glossary is None else Glossary.load(glossary, (source.code, target.code))
    return check_outputs([[hypotheses]], sources, reference_lists, source, target, terms)[0]


def resolve_source_language(
    lines: Sequence[str], code: str | None, target: Language, location: str, parameter: str
) -> Language:
    """``location`` names ``lines`` in errors, and ``parameter`` names ``code``."""
    sample = _select_sample(lines)
    if code:
        check_language(sample, code, location, f"check {parameter}")
        return get_language(code)
    source = identify_language(sample, unlikely=target)
    # Names in kanji fit Chinese too, but one language of a direction is Japanese.
    stemmed = get_language(STEMMED_LANGUAGE)
    if source and not source.has_spaces and target.stream not in (source.stream, stemmed.code):
        return source if any(map(stemmed.is_foreign, sample)) else stemmed
    if not source:
        raise UserError(f"the language of {location} is not evident; give it with {parameter}")
    if source.stream == target.stream:
        raise UserError(
            f"{location} looks like {source.name}, the language of the translations; give the "
            f"text that was translated, or its language with {parameter}"
        )
    return source


def check_outputs(
    systems: Sequence[Sequence[Sequence[str]]],
    sources: Sequence[str],
    references: References,
    source: Language,
    target: Language,
    glossary: Glossary | None = None,
    advance_progress: Callable[[int], None] = lambda count: None,
) -> list[ErrorReport]:
    """A report for each system, over all its outputs. A blank reference is not counted."""
    checker = ErrorChecker(
        _join_words(sources, source), source, target, glossary=glossary, references=references
    )

    def check_system(outputs: Sequence[Sequence[str]], *, skips_blank: bool) -> ErrorReport:
        line_count, counts, errors = 0, Counter[str](), []
        for output_index, lines in enumerate(outputs):
            for index, line in enumerate(_join_words(lines, target)):
                advance_progress(1)
                if skips_blank and not line.strip():
                    continue
                line_count += 1
                if line_errors := checker.check_line(index, line):
                    counts.update([ANY_ERROR, *(error.kind for error in line_errors)])
                    errors += line_errors if output_index == 0 else []
        ordered_counts = {kind: counts[kind] for kind in checker.kinds}
        return ErrorReport(source.code, line_count, ordered_counts, errors)

    reference_report = check_system(references, skips_blank=True) if references else None
    return [
        replace(check_system(outputs, skips_blank=False), references=reference_report)
        for outputs in systems
    ]


def _select_sample(lines: Sequence[str]) -> Sequence[str]:
    return lines[:: len(lines) // _SAMPLE_SIZE + 1]


def _join_words(lines: Sequence[str], language: Language) -> Sequence[str]:
    """A tokenizer's spaces would split numbers and terms."""
    if language.has_spaces or not looks_tokenized(_select_sample(lines)):
        return lines
    return list(map(join_tokenized, lines))
