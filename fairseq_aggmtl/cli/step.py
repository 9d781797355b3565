"""``aggmtl step``."""

from pathlib import Path

import click

from fairseq_aggmtl.workflow.shell import run_shell_step


@click.command()
@click.argument("output", type=click.Path(path_type=Path))
@click.argument("command", metavar="-- COMMAND...", nargs=-1, required=True)
@click.option(
    "--input",
    "extra_inputs",
    metavar="PATH",
    multiple=True,
    help="An input that is not an argument of COMMAND.",
)
@click.option(
    "--in-place",
    is_flag=True,
    help="COMMAND writes OUTPUT itself, and resumes it or refuses one made from other inputs.",
)
def step(
    output: Path, command: tuple[str, ...], extra_inputs: tuple[str, ...], in_place: bool
) -> None:
    """Run COMMAND to make OUTPUT, unless the same arguments and input files have made it.

    COMMAND writes a file or directory to the argument {output}, or else to standard output. An
    OUTPUT that was made from other inputs is renamed to OUTPUT.old-N.

    \b
    Example:
      aggmtl step test.en -- aggmtl translate run --to en --input test.ja
    """
    run_shell_step(output, command, extra_inputs=extra_inputs, in_place=in_place)
