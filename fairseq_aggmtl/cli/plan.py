"""``aggmtl plan``."""

import atexit
import gc
import math
from pathlib import Path

import click

from fairseq_aggmtl.cli import options
from fairseq_aggmtl.cli.options import PATH
from fairseq_aggmtl.compat.process import configure_command_process
from fairseq_aggmtl.planning.plan import (
    DEFAULT_MINUTES,
    DEFAULT_MONOLINGUAL_MINUTES,
    PlanRequest,
    load_or_create_plan,
)
from fairseq_aggmtl.storage.data import read_data_directory
from fairseq_aggmtl.utils.errors import UserError


@click.command()
@click.argument("data", type=PATH)
@click.argument("training_flags", metavar="[-- FLAGS FOR fairseq-train]", nargs=-1)
@click.option("--out", type=PATH, metavar="DIR", required=True, help="Where the plan is stored.")
@click.option(
    "--mono", type=PATH, metavar="FILE", multiple=True, help="Monolingual text to back-translate."
)
@click.option(
    "--time-limit-minutes",
    type=click.FloatRange(0, 1_000_000, min_open=True),
    help=f"[default: {DEFAULT_MINUTES}, or {DEFAULT_MONOLINGUAL_MINUTES} with --mono]",
)
@click.option(
    "--elapsed-seconds",
    type=click.IntRange(min=0),
    default=0,
    help="The part of the time limit that is already used.",
)
@options.encoding
def plan(
    data: Path,
    training_flags: tuple[str, ...],
    out: Path,
    mono: tuple[Path, ...],
    time_limit_minutes: float | None,
    elapsed_seconds: int,
    encoding: str | None,
) -> None:
    """Fit the stages of recipes/train_best_model.sh to DATA and a time limit.

    Each line of the output has a stage's command, its name, the estimated minutes from its start
    to the end, and its flags. The plan is made once, and later calls print the stored one.

    \b
    Example:
      aggmtl plan data --out work/plan --time-limit-minutes 30 --mono web.ja
    """
    if time_limit_minutes and math.isnan(time_limit_minutes):
        raise UserError("--time-limit-minutes must be a number, not nan")
    configure_command_process()
    atexit.unregister(gc.freeze)  # Triton, which the optimizer imports, would report leaks at exit
    request = PlanRequest(
        monolingual_files=mono,
        encodings=[encoding] if encoding else [],
        minutes=time_limit_minutes,
        elapsed_seconds=elapsed_seconds,
        training_flags=training_flags,
    )
    stages = load_or_create_plan(read_data_directory(data), request, out)
    for index, stage in enumerate(stages):
        minutes = math.ceil(sum(each.seconds for each in stages[index:]) / 60)
        click.echo(" ".join([stage.command, stage.name, str(minutes), *stage.flags]))
