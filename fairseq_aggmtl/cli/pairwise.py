"""``aggmtl pairwise``."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from fairseq_aggmtl.cli import options
from fairseq_aggmtl.cli.options import PATH, POSITIVE


@click.group()
def pairwise() -> None:
    """Have a person compare two systems, blind.

    \b
    Example:
      aggmtl pairwise sheet a.en b.en --source test.ja --out sheet.xlsx
      aggmtl pairwise tally sheet.xlsx
    """


@pairwise.command()
@click.argument("systems", metavar="HYP1 HYP2", nargs=2, type=PATH)
@click.option("--source", type=PATH, metavar="FILE", required=True)
@click.option("--ref", "reference", type=PATH, metavar="REF", help="Show a reference too.")
@click.option("--out", type=PATH, metavar="SHEET.xlsx", required=True)
@click.option("--size", type=POSITIVE, default=100, help="Sentences on the sheet.")
@click.option("--seed", type=int, default=1)
@options.encoding
def sheet(out: Path, **settings: Any) -> None:
    """Write a shuffled sheet of sentences on which two outputs differ, and its key.

    \b
    Example:
      aggmtl pairwise sheet a.en b.en --source test.ja --out sheet.xlsx
    """
    # Imported here, so that --help does not wait for openpyxl.
    from fairseq_aggmtl.experiments.pairwise import get_key_path, write_sheet

    row_count = write_sheet(output_path=out, **settings)
    click.echo(f"{out}: {row_count} sentences to judge. Keep {get_key_path(out)} from the judge.")


@pairwise.command()
@click.argument("sheet_path", metavar="SHEET", type=PATH)
@click.option("--key", type=PATH, metavar="FILE", help="[default: SHEET's name, as .key.json]")
@click.option("--json", "as_json", is_flag=True)
@options.encoding
def tally(sheet_path: Path, key: Path | None, as_json: bool, encoding: str | None) -> None:
    """Count the answers on a sheet (xlsx, CSV or TSV), with a sign test.

    \b
    Example:
      aggmtl pairwise tally sheet.xlsx
    """
    from fairseq_aggmtl.experiments.pairwise import get_key_path, tally_answers

    result = tally_answers(sheet_path, key or get_key_path(sheet_path), encoding)
    if as_json:
        click.echo(json.dumps(asdict(result), ensure_ascii=False, indent=2))
        return
    for wins, system in zip(result.wins, result.systems, strict=True):
        click.echo(f"{wins:4} better: {system}")
    click.echo(f"{result.ties:4} ties\n{result.unanswered:4} not answered")
    click.echo(f"{result.identical:4} identical outputs, which were not on the sheet")
    verdict = f"{result.winner} is really preferred" if result.winner else "within noise"
    click.echo(f"sign test: p = {result.p:.3g}; {verdict}")
