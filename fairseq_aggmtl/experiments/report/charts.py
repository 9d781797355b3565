"""The page's charts, as SVG. Systems' names stay out of them: the page has the legend."""

import io
from collections.abc import Iterable
from itertools import cycle
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from fairseq_aggmtl.experiments.design import SWEEP_SEPARATOR
from fairseq_aggmtl.experiments.report.analysis import LengthBand
from fairseq_aggmtl.experiments.report.findings import Findings

# Okabe and Ito's colors, which color-blind readers can tell apart. The baseline is gray.
_COLORS = ("#555555", "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#b8a800")
_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "aggmtl",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.alpha": 0.25,
    "lines.marker": "o",
    "lines.linewidth": 1.3,
    "lines.markersize": 3,
}


Curve = tuple[str, list[tuple[Any, float]]]  # a color, and the points


class Charts:
    def __init__(self, findings: Findings) -> None:
        self._findings = findings
        self.colors = dict(
            zip((line.system for line in findings.lines), cycle(_COLORS), strict=False)
        )

    def draw_curves(self, metric: str, label: str) -> list[str]:
        """``bleu`` for each direction or ``loss`` for each task, with a curve for each run."""
        charts: dict[str, list[Curve]] = {}
        for line in self._findings.lines:
            for history in filter(None, line.histories):
                for key in getattr(history[0], metric):
                    points = [(each.updates, getattr(each, metric)[key]) for each in history]
                    charts.setdefault(key, []).append((self.colors[line.system], points))
        return [_draw_chart(key, "updates", label, curves) for key, curves in charts.items()]

    def draw_sweep(self) -> str:
        colors = {name.partition(SWEEP_SEPARATOR)[0]: color for name, color in self.colors.items()}
        curves = (
            (colors[name], [(each.value, each.dev_bleu) for each in points])
            for name, points in self._findings.sweeps.items()
        )
        reference_line = self._findings.lines[0].dev_bleu
        return _draw_chart(
            "the sweep (dashed: the first system)", "value", "dev BLEU", curves, reference_line
        )

    def draw_length_bands(self) -> list[str]:
        charts = []
        for direction, analysis in self._findings.analyses.items():
            bands = {_format_band_label(band): band.bleu for band in analysis.lengths}
            curves = (
                (color, [(label, bleu[name]) for label, bleu in bands.items()])
                for name, color in self.colors.items()
            )
            charts.append(_draw_chart(direction, "reference tokens (sentences)", "BLEU", curves))
        return charts


def _format_band_label(band: LengthBand) -> str:
    lengths = sorted({band.shortest, band.longest})
    return "–".join(map(str, lengths)) + f"\n({band.sentences})"


def _draw_chart(
    title: str,
    x_label: str,
    y_label: str,
    curves: Iterable[Curve],
    reference_line: float | None = None,
) -> str:
    text = io.StringIO()
    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(4, 2.9))
        axes = figure.add_axes(
            (0.15, 0.21, 0.81, 0.69), title=title, xlabel=x_label, ylabel=y_label
        )
        for color, points in curves:
            axes.plot(*zip(*points, strict=True), color=color, alpha=0.85)
        if reference_line is not None:
            axes.axhline(reference_line, color=_COLORS[0], linestyle="--", marker="")
        no_metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(text, format="svg", metadata=no_metadata)
    return "<svg" + text.getvalue().partition("<svg")[2]
