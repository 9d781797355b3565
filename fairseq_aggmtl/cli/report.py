"""``aggmtl report``."""

from pathlib import Path

import click

from fairseq_aggmtl.cli.options import PATH
from fairseq_aggmtl.utils.progress import print_note


@click.command()
@click.argument("work", type=PATH)
def report(work: Path) -> None:
    """Print the tables of the experiments in WORK, and say which gains are real.

    It also writes report.md, report.tex, report.json and report.html there.

    \b
    Example:
      aggmtl report work
    """
    print_report(work)


def print_report(work: Path, only: str | None = None) -> None:
    # Imported here, so that --help needs neither scipy nor matplotlib.
    from fairseq_aggmtl.experiments.report import files

    findings = files.write_report(work)
    click.echo(
        files.format_markdown([each for each in findings if only in (None, each.name)]), nl=False
    )
    print_note(f"curves and examples: {work / files.PAGE}")
