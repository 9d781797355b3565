"""Findings as plain cells and sentences, which Markdown, LaTeX and HTML all show."""

from collections.abc import Sequence
from typing import NamedTuple

from fairseq_aggmtl.evaluation.scores import NO_FOUR_GRAMS, SIGNIFICANCE_LEVEL
from fairseq_aggmtl.experiments.report.findings import BleuScore, Findings, SystemSummary

_NOTABLE_UPDATE_RATIO = 1.2
LEGEND = (
    "± is the standard deviation over seeds. Δ is the difference from the first row. "
    f"* marks p < {SIGNIFICANCE_LEVEL} in a bootstrap over seeds and sentences, "
    "after Holm's correction for the "
    "number of systems; † marks the same over sentences alone, where there is one run. "
    "Updates, epochs and minutes are those of one run."
)
ERROR_LEGEND = (
    "An error rate is the share of lines, over all seeds, with a lost or changed number or span "
    "(a code, address or tag), a loop, a likely omission or untranslated text. Rules estimate it "
    "from the source, and the references' rate shows what is normal for this text."
)


class Grid(NamedTuple):
    caption: str
    header: list[str]
    rows: list[list[str]]


def build_grids(findings: Findings) -> list[Grid]:
    grids = [
        _build_score_grid(caption, lines)
        for caption, lines in (("Single models", findings.lines), ("Ensembles", findings.ensembles))
        if lines
    ]
    if findings.sweeps:
        rows = [
            [name, f"{p.value:g}", f"{p.dev_bleu:.2f}", f"{p.bleu:.2f}", "yes" if p.chosen else ""]
            for name, points in findings.sweeps.items()
            for p in points
        ]
        grids.append(Grid("The sweep", ["system", "value", "dev (greedy)", "BLEU", "chosen"], rows))
    return grids


def build_error_grids(findings: Findings) -> list[Grid]:
    grids = []
    for direction, analysis in findings.analyses.items():
        errors = analysis.errors
        named_rates = [
            *errors.rates.items(),
            *((f"{name} (ensemble)", rates) for name, rates in errors.ensemble_rates.items()),
            ("(references)", errors.reference_rates),
        ]
        rows = [[name, *(f"{rate:.1%}" for rate in rates.values())] for name, rates in named_rates]
        grids.append(Grid(f"Error rates in {direction}", ["system", *errors.reference_rates], rows))
    return grids


def _build_score_grid(caption: str, lines: Sequence[SystemSummary]) -> Grid:
    header = ["system", *(name for column in lines[0].figures for name in (column, "Δ"))]
    with_costs = all(line.cost for line in lines)
    rows = []
    for line in lines:
        rows.append(
            [
                line.system,
                *(cell for each in line.figures.values() for cell in _format_score_cells(each)),
            ]
        )
        if with_costs and (cost := line.cost):
            rows[-1] += [str(len(line.histories)), f"{cost.updates:,.0f}", f"{cost.epochs:.0f}"]
            rows[-1].append(f"{cost.minutes:,.1f}")
    return Grid(caption, header + ["seeds", "updates", "epochs", "minutes"] * with_costs, rows)


def _format_score_cells(score: BleuScore) -> tuple[str, str]:
    bleu = f"{score.bleu:.2f}" + ("" if score.spread is None else f" ± {score.spread:.2f}")
    if not score.difference:
        return bleu, ""
    mark = "*" if score.real else "†" if score.difference.p < SIGNIFICANCE_LEVEL else ""
    return bleu, f"{score.difference.value:+.2f}{mark}"


def format_verdicts(findings: Findings) -> list[str]:
    verdicts = [
        _format_verdict(line, findings.baseline)
        + _describe_longer_training(line, findings.lines[0])
        for line in findings.lines
        if line.overall.difference
    ]
    if findings.unfinished:
        verdicts.append(f"Unfinished cells are left out: {_summarize_cells(findings.unfinished)}.")
    return [*list_caveats(findings), *verdicts]


def list_caveats(findings: Findings) -> list[str]:
    """Reasons why the scores of a table may not be comparable."""
    caveats = []
    groups = findings.provenance
    if len(groups) > 1:
        recorded = [group for group in groups if group.code]
        differences = {
            "code versions": len({group.code for group in groups}) > 1,
            "devices": len({group.device for group in recorded}) > 1,
        }
        mixed = " and ".join(name for name, differs in differences.items() if differs)
        caveats.append(f"This table mixes {mixed}, which can change the scores too.")
    if findings.too_short:
        caveats.append(f"BLEU is 0 for {', '.join(findings.too_short)} because {NO_FOUR_GRAMS}.")
    return caveats + _describe_convergence(findings)


def _describe_convergence(findings: Findings) -> list[str]:
    sentences = []
    if systems := [
        f"{line.system} ({each.run_count} of {len(line.histories)} seeds; {each.bleu_gain:+.1f} "
        f"dev BLEU and {-each.loss_gain:.1%} dev loss in the last third)"
        for line in findings.lines
        if (each := findings.still_improving.get(line.system))
    ]:
        sentences.append(
            f"{', '.join(systems)} {'were' if systems[1:] else 'was'} still improving at the end "
            "of training, so longer runs could change the scores and their order."
        )
    if names := [line.system for line in findings.lines if [*map(len, line.histories[:1])] == [1]]:
        sentences.append(
            f"One validation cannot show whether {', '.join(names)} had stopped improving; "
            "lower --save-interval-updates to validate more often."
        )
    return sentences


def describe_provenance(findings: Findings) -> list[str]:
    descriptions = []
    for group in findings.provenance:
        provenance = (
            f"{group.code} on {group.device}" if group.code else "unrecorded code and device"
        )
        cells = f"; cells: {_summarize_cells(group.cells)}" if findings.provenance[1:] else ""
        descriptions.append(f"Made by {provenance}{cells}.")
    return descriptions


def _summarize_cells(names: Sequence[str]) -> str:
    return f"{len(names)} ({', '.join(names[:3])}{', ...' * (len(names) > 3)})"


def _describe_longer_training(line: SystemSummary, baseline: SystemSummary) -> str:
    ratio = line.cost.updates / baseline.cost.updates if line.cost and baseline.cost else 1
    return f" It had {ratio:.1f} times the updates." if ratio >= _NOTABLE_UPDATE_RATIO else ""


def _format_verdict(line: SystemSummary, baseline: str) -> str:
    difference = line.overall.difference
    assert difference
    comparison = "better" if difference.value > 0 else "worse"
    size = f"{difference.value:+.2f} BLEU, "
    size += f"95% interval {difference.low:+.2f} to {difference.high:+.2f}"
    size += ", p < 0.001" if difference.p < 0.001 else f", p = {difference.p:.3f}"
    if line.overall.real:
        return f"{line.system} is really {comparison} than {baseline} ({size})."
    if difference.p < SIGNIFICANCE_LEVEL:
        return (
            f"{line.system} looks {comparison} than {baseline} ({size}), but with one seed that "
            "may be the seed's luck."
        )
    direction_notes = [
        f" In {direction} alone it is really {'better' if each.difference.value > 0 else 'worse'}."
        for direction, each in line.figures.items()
        if each.real and each.difference
    ]
    if difference.low > 0 or difference.high < 0:
        size += "; p allows for the number of systems, and the interval does not"
    return f"{line.system} is within noise of {baseline} ({size})." + "".join(direction_notes)
