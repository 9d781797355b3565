"""``aggmtl experiment``."""

from pathlib import Path
from typing import Any

import click

from fairseq_aggmtl.cli import options
from fairseq_aggmtl.cli.options import PATH, POSITIVE
from fairseq_aggmtl.cli.report import print_report
from fairseq_aggmtl.experiments.design import ExperimentConfig, System, split_flags
from fairseq_aggmtl.experiments.plan import Plan
from fairseq_aggmtl.experiments.presets import PRESETS
from fairseq_aggmtl.languages.registry import get_language
from fairseq_aggmtl.search.settings import MAX_BEAM
from fairseq_aggmtl.storage.fairseq_data import open_data_directory
from fairseq_aggmtl.utils.dependencies import check_installed
from fairseq_aggmtl.utils.errors import UserError
from fairseq_aggmtl.utils.progress import print_note
from fairseq_aggmtl.workflow.local import run_locally
from fairseq_aggmtl.workflow.slurm import submit_cells


def _parse_language_values(
    _: click.Context, __: click.Parameter, entries: tuple[str, ...]
) -> dict[str, str]:
    values = {}
    for lang, _separator, value in (entry.partition("=") for entry in entries):
        if not value:
            raise click.BadParameter(f"{lang!r} must start with a language code, as in ja=VALUE")
        values[get_language(lang).code] = value
    if len({get_language(lang).stream for lang in values}) < len(entries):
        raise click.BadParameter("give it once for each language")
    return values


# A recipe sets its defaults in environment variables, since a repeated option is refused.
@click.command()
@click.argument("data", type=PATH)
@click.argument("work", type=PATH)
@click.argument("flags", metavar="[-- FLAGS FOR fairseq-train]", nargs=-1)
@click.option(
    "--system",
    "systems",
    metavar="'NAME: FLAGS'",
    multiple=True,
    required=True,
    help="A system and its flags for fairseq-train. The first is the baseline. Systems named "
    "NAME@NUMBER are a sweep, of which the best on dev is reported.",
)
@click.option("--only", metavar="NAME,...", help="Keep just these systems, and the baseline.")
@click.option(
    "--name",
    default=ExperimentConfig.name,
    envvar="AGGMTL_EXPERIMENT_NAME",
    help="The table's name in the report.",
)
@click.option("--preset", type=click.Choice(list(PRESETS)), default=ExperimentConfig.preset)
@click.option(
    "--seeds",
    type=click.IntRange(1, 100),
    default=ExperimentConfig.seeds,
    envvar="AGGMTL_EXPERIMENT_SEEDS",
)
@click.option(
    "--updates", type=POSITIVE, help="For every system.  [default: until dev BLEU stops rising]"
)
@click.option(
    "--pairs",
    type=POSITIVE,
    help="Train on a random sample of this many real pairs, with a vocabulary learned from it.",
)
@click.option(
    "--keep-vocabulary", is_flag=True, help="With --pairs, use DATA's vocabulary of all pairs."
)
@click.option("--split", default=ExperimentConfig.split, help="The corpus to translate and score.")
@click.option(
    "--beam",
    type=click.IntRange(1, MAX_BEAM),
    default=ExperimentConfig.beam,
    envvar="AGGMTL_EXPERIMENT_BEAM",
)
@click.option(
    "--text-processing/--no-text-processing",
    default=None,
    help="In training, augmenting and translating.  [default: as DATA was prepared]",
)
@click.option("--ensemble", is_flag=True, help="Also score each system's seeds as an ensemble.")
@click.option(
    "--mono",
    metavar="LANG=FILE",
    multiple=True,
    callback=_parse_language_values,
    help="Monolingual text, which the baseline translates for the systems with --synthetic.",
)
@click.option(
    "--mono-style",
    "mono_styles",
    metavar="LANG=STYLE",
    multiple=True,
    callback=_parse_language_values,
)
@options.encoding
@click.option("--augment-flags", default="", metavar="'FLAGS'", help="For `aggmtl augment`.")
@click.option(
    "--shards", type=POSITIVE, default=ExperimentConfig.shards, help="Cells for each --mono."
)
@click.option("--jobs", type=POSITIVE, default=1, help="Cells to run concurrently, over the GPUs.")
@click.option("--slurm", is_flag=True, help="Submit the cells as job arrays, and return.")
@click.option("--sbatch", default="", metavar="'OPTIONS'", help="For sbatch, with --slurm.")
@click.option(
    "--dry-run", is_flag=True, help="Print the commands that are left, and write nothing."
)
def experiment(
    data: Path, work: Path, jobs: int, slurm: bool, sbatch: str, dry_run: bool, **settings: Any
) -> None:
    """Train and score several systems over several seeds, in WORK, and report on them.

    Run it again to resume. The scripts in recipes/ call it with the papers' systems.

    \b
    Example:
      aggmtl experiment data work --system 'baseline: --aux-tasks none' \\
        --system 'stems: --aux-ratio 0.5' --seeds 3
    """
    if sbatch and not slurm:
        raise UserError("--sbatch needs --slurm")
    check_installed("fairseq", "an experiment")
    plan = Plan(_build_config(**settings), open_data_directory(data), work)
    cells = plan.unfinished
    if dry_run:
        for cell in cells:
            click.echo(f"# {cell.directory.name}\n{cell.format_script()}")
        print_note(f"{len(cells)} cells to run")
        return
    plan.save()
    if slurm:
        job_ids = submit_cells(
            cells,
            ["aggmtl", "report", str(plan.work)],
            log_directory=plan.work / "slurm",
            job_name=plan.table.name,
            options=split_flags(sbatch),
        )
        click.echo(f"submitted {len(cells)} cells and the report as jobs {', '.join(job_ids)}")
        return
    failed = run_locally(cells, jobs)
    print_report(work, only=plan.table.name)
    if failed:
        names = ", ".join(cell.directory.name for cell in failed)
        raise UserError(f"{len(failed)} cells failed ({names}); the same command tries them again")


def _build_config(
    systems: tuple[str, ...],
    only: str | None,
    mono: dict[str, str],
    augment_flags: str,
    **settings: Any,
) -> ExperimentConfig:
    config = ExperimentConfig(
        systems=list(map(System.parse, systems)),
        mono={lang: Path(path).expanduser() for lang, path in mono.items()},
        augment_flags=split_flags(augment_flags),
        **settings,
    )
    return config.select_systems(only) if only else config
