"""Where systems differ in one direction: by length, kind of word, kind of error, and sentence."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from heapq import nsmallest
from itertools import pairwise
from statistics import mean

import numpy as np
from sacrebleu.metrics import CHRF

from fairseq_aggmtl.evaluation.error_rates import ErrorReport, check_outputs
from fairseq_aggmtl.evaluation.scores import compute_bleu_from_counts
from fairseq_aggmtl.evaluation.words import WordScores, compute_word_scores
from fairseq_aggmtl.experiments.report.results import ParallelText, Result
from fairseq_aggmtl.languages.registry import STEMMED_LANGUAGE, get_language
from fairseq_aggmtl.multitask.direction import Direction

_LENGTH_BAND_COUNT = 5
_EXAMPLE_COUNT = 4  # of gains, and of losses
_ERROR_EXAMPLE_COUNT = 3  # of each kind


@dataclass(frozen=True)
class LengthBand:
    shortest: int  # in the reference's tokens, as BLEU counts them
    longest: int
    sentences: int
    bleu: dict[str, float]  # by system


@dataclass(frozen=True)
class Example:
    line: int
    source: str
    reference: str
    first: str  # the first system's output
    output: str
    chrf_gain: float


@dataclass(frozen=True)
class ErrorExample:
    line: int
    message: str
    source: str
    reference: str
    output: str


@dataclass(frozen=True)
class ErrorAnalysis:
    """A rate is the share of lines, over all seeds, with one kind of error."""

    rates: dict[str, dict[str, float]]  # by system, and then by kind
    ensemble_rates: dict[str, dict[str, float]]
    reference_rates: dict[str, float]
    examples: dict[str, list[ErrorExample]]  # by system: its first seed's shortest of each kind


@dataclass(frozen=True)
class Analysis:
    source: str
    target: str
    lengths: list[LengthBand]
    words: dict[str, WordScores]  # by system, for Japanese output
    examples: dict[str, list[Example]]  # by system: its first seed's largest gains and losses
    errors: ErrorAnalysis


def analyze_direction(
    systems: Sequence[Result], ensembles: Sequence[Result], text: ParallelText, direction: Direction
) -> Analysis:
    return Analysis(
        *direction,
        _compute_length_bands(systems, direction),
        {
            s.name: compute_word_scores(s.outputs[direction], text.references)
            for s in systems
            if direction.target == STEMMED_LANGUAGE
        },
        _select_examples(
            {s.name: s.outputs[direction][0] for s in systems}, text.sources, text.references
        ),
        _analyze_errors(systems, ensembles, text, direction),
    )


def _analyze_errors(
    systems: Sequence[Result], ensembles: Sequence[Result], text: ParallelText, direction: Direction
) -> ErrorAnalysis:
    outputs = [each.outputs[direction] for each in (*systems, *ensembles)]
    source, target = map(get_language, direction)
    reports = check_outputs(outputs, text.sources, [text.references], source, target)
    assert reports[0].references
    system_reports = list(zip(systems, reports, strict=False))
    return ErrorAnalysis(
        {each.name: report.rates for each, report in system_reports},
        {
            e.name: report.rates
            for e, report in zip(ensembles, reports[len(systems) :], strict=True)
        },
        reports[0].references.rates,
        {
            each.name: _select_error_examples(report, each.outputs[direction][0], text)
            for each, report in system_reports
        },
    )


def _select_error_examples(
    report: ErrorReport, lines: list[str], text: ParallelText
) -> list[ErrorExample]:
    examples = []
    for kind in report.counts:
        errors = (each for each in report.errors if each.kind == kind)
        for error in nsmallest(
            _ERROR_EXAMPLE_COUNT, errors, lambda e: len(text.sources[e.line - 1])
        ):
            index = error.line - 1
            texts = text.sources[index], text.references[index], lines[index]
            examples.append(ErrorExample(error.line, error.format_message(), *texts))
    return examples


def _compute_length_bands(systems: Sequence[Result], direction: Direction) -> list[LengthBand]:
    lengths = systems[0].counts[direction][0, :, -1]
    edges = np.quantile(lengths, np.linspace(0, 1, _LENGTH_BAND_COUNT + 1)[1:], method="lower")
    bands = []
    for low, high in pairwise([-1, *np.unique(edges)]):
        mask = (low < lengths) & (lengths <= high)
        bleu = {
            each.name: mean(
                map(compute_bleu_from_counts, each.counts[direction][:, mask].sum(1).tolist())
            )
            for each in systems
        }
        bands.append(LengthBand(int(lengths[mask].min()), int(high), int(mask.sum()), bleu))
    return bands


def _select_examples(
    outputs: Mapping[str, list[str]], sources: list[str], references: list[str]
) -> dict[str, list[Example]]:
    metric = CHRF()
    chrf = {
        name: np.array(
            [
                metric.sentence_score(line, [reference]).score
                for line, reference in zip(lines, references, strict=True)
            ]
        )
        for name, lines in outputs.items()
    }
    first, *others = outputs
    examples = {}
    for name in others:
        gains = chrf[name] - chrf[first]
        ranked = np.argsort(-gains, kind="stable").tolist()
        indices = [n for n in ranked[:_EXAMPLE_COUNT] if gains[n] > 0]
        indices += [n for n in ranked[-_EXAMPLE_COUNT:] if gains[n] < 0]
        examples[name] = [
            Example(
                n + 1,
                sources[n],
                references[n],
                outputs[first][n],
                outputs[name][n],
                float(gains[n]),
            )
            for n in indices
        ]
    return examples
