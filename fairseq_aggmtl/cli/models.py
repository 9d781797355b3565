"""``aggmtl average`` and ``aggmtl export``."""

from pathlib import Path
from typing import Any

import click

from fairseq_aggmtl.cli import options
from fairseq_aggmtl.cli.options import PATH
from fairseq_aggmtl.cli.stock_options import add_stock_options
from fairseq_aggmtl.compat.process import configure_command_process
from fairseq_aggmtl.compat.quiet_import import import_fairseq
from fairseq_aggmtl.storage.stock_project import StockProject


@click.command()
@options.models
@click.option("--out", type=PATH, metavar="FILE", required=True, help="The checkpoint to write.")
@click.option(
    "--last", type=click.IntRange(min=2), default=3, help="How many of a run's last checkpoints."
)
@click.option("--data", type=PATH, help="The run's data directory, if it has moved.")
@click.option("--force", is_flag=True, help="Write the average without scoring it on dev.")
def average(models: tuple[Path, ...], out: Path, last: int, data: Path | None, force: bool) -> None:
    """Average the weights of checkpoints, or of a run's last ones.

    The average is written only if it scores at least as well on dev as the run's best.

    \b
    Example:
      aggmtl average run --last 3 --out mean.pt
    """
    configure_command_process()
    import_fairseq()  # only now, so that --help needs no torch
    from fairseq_aggmtl.inference.average import average

    paths, scores = average(models, out, last=last, data=data, force=force)
    click.echo(f"{out}: the mean of {', '.join(map(str, paths))}")
    if scores:
        click.echo(f"The average has {scores[0]}, and the run's best has {scores[1]}.")


@click.command()
@click.argument("model", type=PATH)
@click.option("--out", type=PATH, metavar="EXPORT", required=True, help="The directory to write.")
@click.option("--quantization", type=click.Choice(["float32", "int8"]), default="float32")
@add_stock_options
def export(model: Path, out: Path, quantization: str, stock_options: dict[str, Any]) -> None:
    """Export a run or a checkpoint to CTranslate2.

    \b
    Example:
      aggmtl export run --out export --quantization int8
    """
    configure_command_process()
    import_fairseq()
    from fairseq_aggmtl.inference.export import export

    export(
        model, out, quantization=quantization, project=StockProject.from_options(**stock_options)
    )
    click.echo(f"{out}: a {quantization} export of {model}")
