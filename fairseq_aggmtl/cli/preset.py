"""``aggmtl preset``."""

import click

from fairseq_aggmtl.compat.process import configure_command_process
from fairseq_aggmtl.compat.quiet_import import import_fairseq
from fairseq_aggmtl.experiments.presets import PRESETS


@click.command()
@click.argument("name", type=click.Choice(list(PRESETS)))
@click.option(
    "--until-flat", is_flag=True, help="Train until dev BLEU stops rising, not for a set length."
)
@click.option("--yaml", "as_yaml", is_flag=True, help="Print a config for fairseq-hydra-train.")
def preset(name: str, until_flat: bool, as_yaml: bool) -> None:
    """Print a set of flags for fairseq-train.

    \b
    Example:
      fairseq-train data --user-dir fairseq_aggmtl --task agg_multitask \\
        $(aggmtl preset tiny) --save-dir run
      aggmtl preset small --until-flat --yaml > small.yaml
    """
    if not as_yaml:
        click.echo(PRESETS[name].format_flags(until_flat=until_flat))
        return
    configure_command_process()
    import_fairseq()  # whose dataclasses define the section of each flag
    from fairseq_aggmtl.experiments.preset_configs import format_preset_config

    click.echo(format_preset_config(name, until_flat=until_flat), nl=False)
