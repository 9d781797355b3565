"""Writing the report in each of its formats."""

import re
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import jinja2

from fairseq_aggmtl.experiments.report import layout
from fairseq_aggmtl.experiments.report.charts import Charts
from fairseq_aggmtl.experiments.report.findings import Findings, compute_findings
from fairseq_aggmtl.experiments.report.results import read_results
from fairseq_aggmtl.experiments.table import read_tables
from fairseq_aggmtl.storage.manifest import write_record
from fairseq_aggmtl.utils.atomic import lock_path, write_text

PAGE = "report.html"

_LATEX = str.maketrans(
    {
        **{character: "\\" + character for character in "&%$#_{}"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
        "Δ": r"$\Delta$",
        "†": r"$^\dagger$",
    }
)

_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent),
    autoescape=jinja2.select_autoescape(["html.jinja"]),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_TEMPLATES.globals.update(
    build_grids=layout.build_grids,
    build_error_grids=layout.build_error_grids,
    format_verdicts=layout.format_verdicts,
    list_caveats=layout.list_caveats,
    describe_provenance=layout.describe_provenance,
    legend=layout.LEGEND,
    error_legend=layout.ERROR_LEGEND,
    Charts=Charts,
)
_TEMPLATES.filters.update(
    latex=lambda text: re.sub(r"^-(?=\d)", "$-$", text.translate(_LATEX)).replace("--", "-{}-"),
    markdown=lambda text: re.sub(r"[\\`|\[\]]|<(?=\S)|\*(?=\S)|(?<!\w)_", r"\\\g<0>", text),
)


def write_report(work: Path) -> list[Findings]:
    tables = [compute_findings(table, read_results(work, table)) for table in read_tables(work)]
    with lock_path(work / "report", wait=True):
        write_record(work / "report.json", {"tables": list(map(asdict, tables))})
        for name in ("report.md", "report.tex", PAGE):
            write_text(work / name, _TEMPLATES.get_template(f"{name}.jinja").render(tables=tables))
    return tables


def format_markdown(tables: Sequence[Findings]) -> str:
    return _TEMPLATES.get_template("report.md.jinja").render(tables=tables)
