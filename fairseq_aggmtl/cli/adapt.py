"""``aggmtl adapt``."""

from pathlib import Path

import click

from fairseq_aggmtl.adaptation.data import DATA_NAME, add_general_pairs, create_data_directory
from fairseq_aggmtl.adaptation.flags import build_training_flags
from fairseq_aggmtl.adaptation.general_model import GeneralModel
from fairseq_aggmtl.adaptation.mix import DOMAIN, plan_mix
from fairseq_aggmtl.adaptation.scores import compare_models
from fairseq_aggmtl.cli import options
from fairseq_aggmtl.cli.options import PATH
from fairseq_aggmtl.compat.process import configure_command_process
from fairseq_aggmtl.compat.quiet_import import import_fairseq
from fairseq_aggmtl.inference.translator import Translator
from fairseq_aggmtl.storage.data import read_data_directory

_work = click.option("--work", type=PATH, metavar="WORK", required=True, help="The work directory.")
_data = click.option("--data", type=PATH, required=True, help="The adaptation's data directory.")


@click.group()
def adapt() -> None:
    """The steps of recipes/adapt_model.sh, which adapts a model to a domain.

    \b
    Example:
      aggmtl adapt init run data manuals.xlsx --work work
    """
    configure_command_process()


@adapt.command("init")
@click.argument("run", type=PATH)
@click.argument("data", type=PATH)
@click.argument("corpus", type=PATH)
@_work
@click.option("--mono", type=PATH, metavar="FILE", multiple=True, help="Monolingual domain text.")
@click.option("--style", default=DOMAIN, help="The name of the domain's style.")
def initialize_work(
    run: Path, data: Path, corpus: Path, work: Path, mono: tuple[Path, ...], style: str
) -> None:
    """Create WORK/data with the vocabulary of RUN and dev text from DATA.

    A WORK that was begun with other inputs is refused.

    \b
    Example:
      aggmtl adapt init run data manuals.xlsx --work work
    """
    general = read_data_directory(data)
    create_data_directory(
        GeneralModel.load(run), general, work, corpus=corpus, mono=mono, style=style
    )


@adapt.command("mix")
@click.argument("run", type=PATH)
@click.argument("data", type=PATH)
@_work
@click.option("--synthetic", is_flag=True, help="Also train on the back-translations in WORK/data.")
def mix_corpora(run: Path, data: Path, work: Path, synthetic: bool) -> None:
    """Add general pairs from DATA to WORK/data, and print the flags for fairseq-train.

    WORK/data must have the corpus `domain`. Each line of the output is one argument.

    \b
    Example:
      aggmtl adapt mix run data --work work
    """
    general, adapted = read_data_directory(data), read_data_directory(work / DATA_NAME)
    model = GeneralModel.load(run)
    mix = plan_mix(model, general, adapted, synthetic=synthetic)
    add_general_pairs(mix.general_samples, general, adapted)
    click.echo("\n".join(build_training_flags(model, mix, read_data_directory(adapted.path))))


@adapt.command("directions")
@click.argument("run", type=PATH)
@click.argument("mono", metavar="FILE", type=PATH)
@options.encoding
def list_directions(run: Path, mono: Path, encoding: str | None) -> None:
    """Print the source and target of each direction that back-translates FILE.

    \b
    Example:
      aggmtl adapt directions run manuals.ja
    """
    model = GeneralModel.load(run)
    for direction in model.list_back_translations(mono, [encoding] if encoding else []):
        click.echo(" ".join(direction))


@adapt.command("blend")
@click.argument("run", type=PATH)
@click.argument("fine_tuned", type=PATH)
@_data
@click.option("--out", type=PATH, metavar="MODEL", required=True, help="The run to write.")
@click.option(
    "--max-loss",
    type=click.FloatRange(min=0),
    default=0.75,
    help="The BLEU that general dev text may lose in each direction.",
)
def blend_weights(run: Path, fine_tuned: Path, data: Path, out: Path, max_loss: float) -> None:
    """Interpolate the weights of FINE_TUNED with those of RUN, which it started from.

    \b
    Example:
      aggmtl adapt blend run work/fine-tuned --data work/data --out work/model
    """
    import_fairseq()  # only now, so that --help needs no torch
    from fairseq_aggmtl.adaptation.blend import blend_models

    blends = blend_models(run, fine_tuned, read_data_directory(data), out, max_loss=max_loss)
    for direction, blend in blends.items():
        click.echo(f"{direction}: {blend.weight:.0%} of the fine-tuned weights")


@adapt.command("compare")
@click.argument("before", type=PATH)
@click.argument("after", type=PATH)
@_data
def compare(before: Path, after: Path, data: Path) -> None:
    """Print two models' BLEU on the domain's dev text and on general dev text.

    \b
    Example:
      aggmtl adapt compare run work/model --data work/data
    """
    models = Translator.load(before), Translator.load(after)
    click.echo(compare_models(*models, read_data_directory(data)))
