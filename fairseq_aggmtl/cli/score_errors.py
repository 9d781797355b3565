"""What ``aggmtl score --source`` adds: error rates, and the lines that have the errors."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

from fairseq_aggmtl.evaluation.error_checks.checker import ERROR_LABELS
from fairseq_aggmtl.evaluation.error_rates import (
    ErrorReport,
    check_outputs,
    resolve_source_language,
)
from fairseq_aggmtl.evaluation.files import ScoringTexts
from fairseq_aggmtl.evaluation.references import group_references
from fairseq_aggmtl.languages.registry import get_language
from fairseq_aggmtl.readers.text_files import describe_path
from fairseq_aggmtl.text_processing.glossary import Glossary
from fairseq_aggmtl.utils.progress import track_progress


class ErrorResults:
    def __init__(
        self,
        names: Sequence[str],
        texts: ScoringTexts,
        source_path: Path,
        source_lang: str | None,
        lang: str,
        glossary_path: Path | None,
        glossary_encoding: str | None,
    ) -> None:
        self._names, self._texts, target = names, texts, get_language(lang)
        source = resolve_source_language(
            texts.sources, source_lang, target, describe_path(source_path), "--source-lang"
        )
        self._direction = f"{source.name} to {target.name}"
        glossary = None
        if glossary_path:
            languages = (source.code, target.code)
            glossary = Glossary.load(glossary_path, languages, encoding=glossary_encoding)
        line_count = sum(map(len, [*texts.outputs, *texts.references]))
        systems = [[lines] for lines in texts.outputs]
        with track_progress("checking", line_count) as advance:
            self._reports = check_outputs(
                systems, texts.sources, texts.references, source, target, glossary, advance
            )

    def list_fields(self, *, with_lines: bool) -> Iterator[dict[str, Any]]:
        """The keys that each file's JSON object gains."""
        for report, lines in zip(self._reports, self._texts.outputs, strict=True):
            fields: dict[str, Any] = {"source_lang": report.source_lang}
            for prefix, each in (("", report), ("reference_", report.references)):
                if each:
                    fields[f"{prefix}error_rates"] = each.rates
                    fields[f"{prefix}error_counts"] = each.counts
            if with_lines:
                fields["errors"] = [
                    vars(error)
                    | {
                        "source": self._texts.sources[error.line - 1],
                        "hypothesis": lines[error.line - 1],
                    }
                    for error in report.errors
                ]
            yield fields

    def format_lines(self) -> list[str]:
        """A paragraph for each line with an error."""
        texts, paragraphs = self._texts, []
        references = group_references(texts.references) or [[] for _ in texts.sources]
        for name, report, lines in zip(self._names, self._reports, texts.outputs, strict=True):
            for number, errors in groupby(report.errors, lambda error: error.line):
                rows = [f"{name}:{number}: {error.format_message()}" for error in errors]
                rows.append(f"  source:     {texts.sources[number - 1]}")
                rows.append(f"  hypothesis: {lines[number - 1]}")
                rows += [f"  reference:  {line}" for line in references[number - 1]]
                paragraphs.append("\n".join(rows))
        return paragraphs

    def format_rates(self) -> str:
        first = self._reports[0]
        columns = list(zip(self._names, self._reports, strict=True))
        if first.references:
            columns.append(("references", first.references))
        rows = [["", *(name for name, _ in columns)]]
        for kind in first.counts:
            rows.append([ERROR_LABELS[kind], *(_format_rate(each, kind) for _, each in columns)])
        label_width, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
        lines = [f"Lines with an error, of {first.line_count:,} from {self._direction}:"]
        for label, *cells in rows:
            lines.append("  ".join(["", label.ljust(label_width), *map(str.rjust, cells, widths)]))
        return "\n".join(lines)


def _format_rate(report: ErrorReport, kind: str) -> str:
    width = len(f"({max(report.counts.values()):,})")
    return f"{report.rates[kind]:6.1%} " + f"({report.counts[kind]:,})".rjust(width)
