"""``aggmtl cell``."""

from pathlib import Path

import click

from fairseq_aggmtl.cli.options import PATH
from fairseq_aggmtl.workflow.cells import Cell


@click.command()
@click.argument("directory", type=PATH)
def cell(directory: Path) -> None:
    """Run or resume one cell of an experiment, such as WORK/cells/baseline-seed1.*.

    \b
    Example:
      aggmtl cell work/cells/baseline-seed1.*
    """
    Cell.load(directory).run()
