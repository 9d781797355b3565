"""The statistics of one table: scores, differences, costs and sweeps."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from statistics import mean, stdev

import numpy as np

from fairseq_aggmtl.evaluation.convergence import find_final_improvement
from fairseq_aggmtl.evaluation.scores import (
    SIGNIFICANCE_LEVEL,
    format_bleu_signature,
    has_four_grams,
)
from fairseq_aggmtl.evaluation.significance import (
    Difference,
    Floats,
    apply_holm_correction,
    compare_systems,
    resample_bleu,
)
from fairseq_aggmtl.experiments.design import SWEEP_SEPARATOR
from fairseq_aggmtl.experiments.report.analysis import Analysis, analyze_direction
from fairseq_aggmtl.experiments.report.results import Result, Results
from fairseq_aggmtl.experiments.table import Table
from fairseq_aggmtl.storage.run import Validation

MEAN = "mean"


@dataclass
class BleuScore:
    """BLEU in one direction, or the mean of all."""

    bleu: float
    by_seed: list[float]
    spread: float | None  # the standard deviation over seeds
    difference: Difference | None = None  # from the baseline; its p is after Holm's correction
    real: bool = False


@dataclass(frozen=True)
class Cost:
    """Of one run, on average."""

    updates: float
    epochs: float
    minutes: float


@dataclass(frozen=True)
class SystemSummary:
    system: str
    flags: str
    figures: dict[str, BleuScore]  # by direction, and then their mean
    dev_bleu: float | None
    cost: Cost | None
    histories: list[list[Validation]]

    @property
    def overall(self) -> BleuScore:
        return list(self.figures.values())[-1]


@dataclass(frozen=True)
class SweepPoint:
    value: float
    dev_bleu: float
    bleu: float
    chosen: bool


@dataclass(frozen=True)
class CellGroup:
    """The cells that one version of the code made on one kind of device, wholly or in part."""

    code: str | None
    device: str | None
    cells: list[str]


@dataclass(frozen=True)
class Improvement:
    """The runs of a system that were still improving, and their mean gain in their last third."""

    run_count: int
    bleu_gain: float
    loss_gain: float  # a share


@dataclass(frozen=True)
class Findings:
    name: str
    setting: str
    text_processing: bool
    sentences: int  # of all test corpora together
    signatures: dict[str, str]
    baseline: str
    unfinished: list[str]
    lines: list[SystemSummary] = field(default_factory=list)
    ensembles: list[SystemSummary] = field(default_factory=list)
    sweeps: dict[str, list[SweepPoint]] = field(default_factory=dict)
    analyses: dict[str, Analysis] = field(default_factory=dict)  # by direction
    provenance: list[CellGroup] = field(default_factory=list)
    too_short: list[str] = field(default_factory=list)  # outputs without a 4-gram, so with BLEU 0
    still_improving: dict[str, Improvement] = field(default_factory=dict)  # by system


def compute_findings(table: Table, results: Results) -> Findings:
    baseline = table.rows[0].system
    scores = {result.name: _resample_scores(result) for result in results.systems}
    all_lines = [_summarize_system(result, scores[result.name]) for result in results.systems]
    families: dict[str, list[SystemSummary]] = {}
    for line in all_lines:
        families.setdefault(line.system.partition(SWEEP_SEPARATOR)[0], []).append(line)
    best = {max(lines, key=lambda line: line.dev_bleu or 0).system for lines in families.values()}
    lines = [line for line in all_lines if line.system in best or line.system == baseline]
    _compare_with_baseline(lines, scores, baseline)

    shown_names = [line.system for line in lines]
    shown_ensembles = [each for each in results.ensembles if each.name in shown_names]
    scores = {each.name: _resample_scores(each) for each in shown_ensembles}
    ensembles = [_summarize_system(each, scores[each.name]) for each in shown_ensembles]
    _compare_with_baseline(ensembles, scores, baseline)
    shown_results = [result for result in results.systems if result.name in shown_names]
    sentence_counts = {table.corpora[d]: len(text.sources) for d, text in results.texts.items()}
    return Findings(
        table.name,
        table.setting,
        table.text_processing,
        sum(sentence_counts.values()),
        {str(direction): format_bleu_signature(direction.target) for direction in table.outputs},
        baseline,
        results.unfinished,
        lines,
        ensembles,
        {
            name: points
            for name, members in families.items()
            if (points := _list_sweep_points(members, best))
        },
        {
            str(d): analyze_direction(shown_results, shown_ensembles, text, d)
            for d, text in results.texts.items()
            if shown_results
        },
        [
            CellGroup(p.code, p.device, sorted(set(cells)))
            for p, cells in results.provenances.items()
        ],
        [
            f"{result.name} in {direction} ({short_count} of {len(counts)} seeds)"
            for result in shown_results
            for direction, counts in result.counts.items()
            if (short_count := sum(not has_four_grams(seed) for seed in counts.sum(1).tolist()))
        ],
        {line.system: each for line in lines if (each := _summarize_improvement(line))},
    )


def _summarize_improvement(line: SystemSummary) -> Improvement | None:
    """One run among several may be noise, so at least half of them must be improving."""
    gains = list(filter(None, map(find_final_improvement, line.histories)))
    if not gains or 2 * len(gains) < len(line.histories):
        return None
    return Improvement(len(gains), *np.mean(gains, axis=0).tolist())


def _resample_scores(result: Result) -> dict[str, Floats]:
    scores = {str(direction): resample_bleu(counts) for direction, counts in result.counts.items()}
    return scores | {MEAN: np.mean(list(scores.values()), axis=0)} if len(scores) > 1 else scores


def _summarize_system(result: Result, scores: dict[str, Floats]) -> SystemSummary:
    figures = {}
    for column, table in scores.items():
        by_seed = table[:, 0].tolist()
        figures[column] = BleuScore(mean(by_seed), by_seed, stdev(by_seed) if by_seed[1:] else None)
    dev_bleu, cost = None, None
    if result.histories and all(result.histories):
        # Each direction has its own best checkpoint. A language may lack a dev set.
        best_scores = [
            max(each.bleu[name] for each in history)
            for history in result.histories
            for name in map(str, result.counts)
            if name in history[0].bleu
        ]
        dev_bleu = mean(best_scores) if best_scores else None
        final_states = [(h[-1].updates, h[-1].epoch, h[-1].seconds / 60) for h in result.histories]
        cost = Cost(*np.mean(final_states, axis=0).tolist())
    return SystemSummary(result.name, result.flags, figures, dev_bleu, cost, result.histories)


def _compare_with_baseline(
    lines: Sequence[SystemSummary], scores: dict[str, dict[str, Floats]], baseline: str
) -> None:
    others = [line for line in lines if line.system != baseline]
    for column, baseline_scores in scores.get(baseline, {}).items():
        differences = [
            compare_systems(scores[line.system][column], baseline_scores) for line in others
        ]
        for line, each, p in zip(
            others,
            differences,
            apply_holm_correction([each.p for each in differences]),
            strict=True,
        ):
            line.figures[column].difference = replace(each, p=p)
            line.figures[column].real = each.over_seeds and p < SIGNIFICANCE_LEVEL


def _list_sweep_points(lines: Sequence[SystemSummary], best: set[str]) -> list[SweepPoint]:
    points = (
        SweepPoint(float(value), line.dev_bleu or 0, line.overall.bleu, line.system in best)
        for line in lines
        if (value := line.system.partition(SWEEP_SEPARATOR)[2])
    )
    return sorted(points, key=lambda point: point.value)
