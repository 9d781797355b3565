"""``aggmtl tune-search``."""

from pathlib import Path
from statistics import mean
from typing import Any

import click

from fairseq_aggmtl.cli import options
from fairseq_aggmtl.cli.decoding import device_option, style_option
from fairseq_aggmtl.compat.process import configure_command_process
from fairseq_aggmtl.inference import search_tuning
from fairseq_aggmtl.search.settings import StoredSettings


@click.command("tune-search")
@options.models
@click.option(
    "--data",
    type=options.PATH,
    metavar="DIRECTORY",
    help="The data directory that has --split.  [default: the one that the run was trained on]",
)
@click.option("--split", default="dev", help="The corpus to tune on.")
@click.option(
    "--max-lines",
    type=options.POSITIVE,
    default=search_tuning.DEFAULT_MAX_LINES,
    help="Of a longer corpus, use this many evenly spaced lines.",
)
@click.option(
    "--beam",
    type=int,
    default=search_tuning.DEFAULT_BEAM,
    help="The beam whose hypotheses are reranked.",
)
@style_option
@device_option
@options.moved_ja_dict
def tune_search(models: tuple[Path, ...], **arguments: Any) -> None:
    """Choose reranking weights on dev, and store them in a model.

    `aggmtl translate` and `augment` then use them by default. MODEL is a run or an export. Several
    runs are an ensemble, whose settings are stored in the first.

    \b
    Example:
      aggmtl tune-search run --data data
    """
    configure_command_process()
    results = search_tuning.tune_search(models, **arguments)
    print("direction", "before", "after", *StoredSettings._fields, sep="\t")
    for direction, (before, after, settings) in results.items():
        print(direction, f"{before:.2f}", f"{after:.2f}", *settings, sep="\t")
    before = mean(each.bleu_before for each in results.values())
    after = mean(each.bleu_after for each in results.values())
    print("mean", f"{before:.2f}", f"{after:.2f}", sep="\t")
