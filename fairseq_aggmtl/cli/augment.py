"""``aggmtl augment``."""

from pathlib import Path
from typing import Any

import click

from fairseq_aggmtl.augmentation.augment import AugmentJob, add_augmented_corpus
from fairseq_aggmtl.augmentation.directions import format_job_label, resolve_direction
from fairseq_aggmtl.cli import options
from fairseq_aggmtl.cli.decoding import add_decoding_options
from fairseq_aggmtl.cli.options import PATH
from fairseq_aggmtl.cli.prepare import print_summary
from fairseq_aggmtl.cli.stock_options import add_encoding_options
from fairseq_aggmtl.inference.translator import Translator
from fairseq_aggmtl.readers.corpus_reader import CorpusReader
from fairseq_aggmtl.search.settings import DecodingConfig
from fairseq_aggmtl.storage.fairseq_additions import open_directory_for_adding
from fairseq_aggmtl.storage.stock_project import StockProject


@click.command()
@click.option(
    "--mono", type=PATH, metavar="FILE", required=True, help="Raw text, a sentence a line."
)
@options.lang
@click.option(
    "--to",
    type=options.LANGUAGE,
    help="The language to translate into, for Japanese text where DATA has several others.",
)
@click.option(
    "--data", type=PATH, metavar="DATA", required=True, help="The data directory to add to."
)
@click.option(
    "--name",
    help="The new corpus's name.  [default: synthetic-LANG, or synthetic-ja-TO among several]",
)
@click.option("--style", help="The style of the monolingual text, which the corpus takes.")
@click.option("--output-style", help="The style to translate in.  [default: the direction's]")
@options.weight
@click.option(
    "--num-shards", type=options.POSITIVE, default=1, help="Processes that share the work."
)
@click.option(
    "--shard-id", type=click.IntRange(min=0), default=0, help="This process's index, from 0."
)
@add_decoding_options
@add_encoding_options
def augment(
    models: tuple[Path, ...],
    mono: Path,
    lang: str,
    to: str | None,
    data: Path,
    name: str | None,
    style: str | None,
    output_style: str | None,
    weight: float,
    num_shards: int,
    shard_id: int,
    device: str | None,
    ja_dict: str | None,
    encoding: str | None,
    encoding_options: dict[str, Any],
    **search: Any,
) -> None:
    """Translate monolingual text into a synthetic corpus.

    After an interruption, the same command resumes.

    \b
    Example:
      aggmtl augment run --mono web.ja --lang ja --data data
    """
    translator = Translator.load(
        models, ja_dict=ja_dict, device=device, data=data, **encoding_options
    )
    flags = StockProject.from_options(**encoding_options).flags
    directory = open_directory_for_adding(
        data,
        ja_dict=ja_dict,
        flags=flags,
        get_model_tokenizer=lambda: translator.metadata.tokenizer,
    )
    direction = resolve_direction(directory, lang, to)
    job = AugmentJob(
        name=name or f"synthetic-{format_job_label(directory, direction)}",
        mono=CorpusReader(mono, (direction.source,), [encoding] if encoding else []),
        direction=direction,
        search=DecodingConfig.from_options(search),
        style=style,
        output_style=output_style,
        weight=weight,
    )
    if summary := add_augmented_corpus(
        translator, directory, job, shard_id=shard_id, shard_count=num_shards
    ):
        print_summary(summary, data)
