"""``aggmtl prepare``."""

from collections.abc import Mapping
from itertools import chain
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from fairseq_aggmtl.cli import options
from fairseq_aggmtl.cli.options import PATH, POSITIVE
from fairseq_aggmtl.cli.prepare_additions import ADD_FLAGS, TASK_FLAGS, run_add_corpus, run_add_task
from fairseq_aggmtl.cli.prepare_inputs import SPLITS, Inputs, find_tokenized_languages, refuse_flags
from fairseq_aggmtl.languages.japanese import INSTALL_COMMANDS
from fairseq_aggmtl.languages.registry import STEMMED_LANGUAGE, get_language
from fairseq_aggmtl.languages.tokens import STEM
from fairseq_aggmtl.preprocessing.cleaning import HELD_OUT, CleaningConfig
from fairseq_aggmtl.preprocessing.config import PrepareConfig
from fairseq_aggmtl.preprocessing.corpus_builder import Summary
from fairseq_aggmtl.preprocessing.corpus_writer import DROPPED
from fairseq_aggmtl.preprocessing.extension import MAX_BYTE_SHARE
from fairseq_aggmtl.preprocessing.prepare import prepare_data
from fairseq_aggmtl.preprocessing.words import TokenCounts
from fairseq_aggmtl.storage.data import (
    CORPORA,
)
from fairseq_aggmtl.tokenization.learn_vocabulary import DEFAULT_MERGES
from fairseq_aggmtl.tokenization.pre_tokenizer import PreTokenizer
from fairseq_aggmtl.utils.errors import UserError
from fairseq_aggmtl.utils.workers import get_default_worker_count

_AUTO = "auto"


def _parse_languages(
    context: click.Context, parameter: click.Parameter, value: str | None
) -> list[str]:
    names = [] if value is None else value.split(",")
    codes = [options.LANGUAGE.convert(name.strip(), parameter, context) for name in names]
    if len({get_language(code).stream for code in codes}) < len(codes):
        raise UserError(
            f"{parameter.opts[0]} {value} repeats a language; give each once, in one script"
        )
    return codes


def _parse_hold_out(context: click.Context, parameter: click.Parameter, value: Any) -> int | None:
    return (
        None if value in (None, _AUTO) else click.IntRange(min=0).convert(value, parameter, context)
    )


@click.command()
@click.option(
    "--lang",
    "langs",
    metavar="LANG[,LANG...]",
    callback=_parse_languages,
    help="The languages beside Japanese, such as en, de, zh-Hans or en,zh; or that of --mono.  "
    "[default: detected]",
)
@click.option(
    "--train",
    type=PATH,
    metavar="CORPUS",
    multiple=True,
    help="A PREFIX of PREFIX.ja and PREFIX.LANG, a table, or a directory with train, dev and "
    "test. Repeat it to concatenate several.",
)
@click.option(
    "--dev", type=PATH, metavar="CORPUS", multiple=True, help="Held out from --train if not given."
)
@click.option("--test", type=PATH, metavar="CORPUS", multiple=True)
@click.option("--out", type=PATH, metavar="DATA", required=True, help="The data directory.")
@click.option(
    "--bpe-merges",
    type=click.IntRange(min=0),
    help=f"Joint BPE merges.  [default: {DEFAULT_MERGES:,}; fewer on a small corpus]",
)
@click.option(
    "--word-vocab", type=POSITIVE, help="Keep this many whole words, and use no subwords."
)
@click.option("--stem-aware", is_flag=True, help="Keep Japanese function words whole under BPE.")
@options.ja_dict
@click.option(
    "--tokenized", metavar="LANG[,LANG]", help="Already tokenized; ja and zh are also recognized."
)
@click.option(
    "--encoding", multiple=True, metavar="[LANG=]NAME", help="If not UTF-8: shift_jis, ..."
)
@click.option(
    "--columns",
    metavar="JA,OTHER[,OTHER...]",
    help="A table's columns, in the order of --lang: names, or numbers from 1 or -1.",
)
@click.option("--first", type=POSITIVE, help="Use only the first N rows of each --train or --mono.")
@click.option(
    "--hold-out",
    metavar=f"N|{_AUTO}",
    callback=_parse_hold_out,
    help="Pairs to take from --train for each dev and test set that a language lacks; with --add, "
    "for NAME-dev.  [default for a new directory without --dev: 5%, at most 1,000]",
)
@click.option(
    "--max-length",
    type=POSITIVE,
    default=CleaningConfig.max_length,
    help="In tokens, for training.",
)
@click.option(
    "--max-ratio",
    type=click.FloatRange(min=1),
    default=CleaningConfig.max_ratio,
    help="Of a pair's lengths.",
)
@click.option("--drop-duplicates", is_flag=True, help="Keep one of each repeated training pair.")
@click.option(
    "--drop-overlap/--keep-overlap",
    default=None,
    show_default="drop",
    help="Training pairs with a sentence of dev or test, or a near-duplicate of one.",
)
@click.option(
    "--no-content-filters",
    is_flag=True,
    help="Keep untranslated, swapped and wrong-language pairs, and do not check the alignment.",
)
@click.option(
    "--no-text-processing",
    is_flag=True,
    help="Do not normalize quotation marks, character widths and invisible characters.",
)
@click.option("--add", metavar="NAME", help="Add one corpus (--train, --mono or --test) to DATA.")
@click.option(
    "--mono",
    type=PATH,
    metavar="FILE",
    multiple=True,
    help="With --add: monolingual text.",
)
@click.option(
    "--synthetic-lang",
    "synthetic_langs",
    metavar="LANG[,LANG...]",
    callback=_parse_languages,
    help="With --add: the side of --train that a machine translated, which makes it synthetic.",
)
@click.option(
    "--extend-vocabulary/--no-extend-vocabulary",
    default=None,
    show_default=f"if over {MAX_BYTE_SHARE:.0%} of a stream's tokens would be bytes",
    help="With --add: add the corpus's characters and frequent words to the dictionary.",
)
@click.option(
    "--add-task",
    metavar="NAME",
    help="Add an auxiliary task to DATA, from files that are line-aligned with its corpora.",
)
@click.option(
    "--task-file",
    "task_files",
    type=PATH,
    metavar="FILE",
    multiple=True,
    help="With --add-task: the target lines for each corpus given.  [default: PREFIX.NAME]",
)
@click.option(
    "--task-source",
    "task_sources",
    metavar="LANG[,LANG...]",
    callback=_parse_languages,
    help=f"With --add-task: the task's input.  [default: {STEMMED_LANGUAGE}]",
)
@click.option("--style", help="A style tag for the training corpus.")
@options.weight
@click.option(
    "--workers", type=POSITIVE, default=get_default_worker_count, show_default="the cores, up to 8"
)
@click.pass_context
def prepare(context: click.Context, /, **flags: Any) -> None:
    """Build a data directory from raw parallel text, or add a corpus or a task to one.

    \b
    Example:
      aggmtl prepare --train corpus/train --dev corpus/dev --out data
      aggmtl prepare --add back --train back --synthetic-lang ja --out data
      aggmtl prepare --add-task kana --train corpus/train --out data
    """
    given = {
        name: "/".join([*parameter.opts, *parameter.secondary_opts])
        for parameter in context.command.params
        if (name := parameter.name)
        and context.get_parameter_source(name) != ParameterSource.DEFAULT
    }
    cleaning = CleaningConfig(
        flags["max_length"],
        flags["max_ratio"],
        flags["drop_duplicates"],
        flags["drop_overlap"],
        content_filters=not flags["no_content_filters"],
    )
    if flags["add_task"] is not None:
        for each in run_add_task(flags, given, cleaning):
            counts = f"{each.example_count:,} of {each.row_count:,}"
            click.echo(f"{each.corpus_name}: {counts} rows have {flags['add_task']}")
            _print_token_counts(flags["add_task"], each.tokens)
        return
    refuse_flags(given, TASK_FLAGS, "{flag} needs --add-task NAME")
    run_command = _create_directory if flags["add"] is None else run_add_corpus
    if summary := run_command(flags, given, cleaning):
        print_summary(summary, flags["out"])


def _create_directory(
    flags: dict[str, Any], given: Mapping[str, str], cleaning: CleaningConfig
) -> Summary | None:
    refuse_flags(given, ("mono", *ADD_FLAGS), "{flag} needs --add NAME, and an existing --out")
    if STEMMED_LANGUAGE in flags["langs"] or not flags["train"]:
        raise UserError(
            f"a new data directory needs --train, and its --lang lists only the languages beside "
            f"{STEMMED_LANGUAGE}"
        )
    if flags["word_vocab"] and given.keys() & {"bpe_merges", "stem_aware"}:
        raise UserError("--word-vocab uses no subwords; leave out --bpe-merges and --stem-aware")
    inputs = Inputs.from_flags(flags)
    langs = flags["langs"] or inputs.detect_languages()
    sources = {split: inputs.build_readers(split, langs) for split in SPLITS}
    if missing := [code for code in langs if get_language(code).stream not in sources["train"]]:
        raise UserError(
            f"no --train corpus has {missing[0]}; add one, give its column with --columns, or "
            f"remove {missing[0]} from --lang"
        )
    tokenized = find_tokenized_languages(flags["tokenized"], [*chain(*sources["train"].values())])
    if flags["stem_aware"] and STEMMED_LANGUAGE in tokenized:
        raise UserError("--stem-aware needs raw Japanese; this text is already tokenized")
    ja_dict = flags["ja_dict"]
    pre_tokenizer = PreTokenizer(
        ja_dict if ja_dict in INSTALL_COMMANDS else str(Path(ja_dict).resolve()),
        tokenized,
        flags["stem_aware"],
        text_processing=not flags["no_text_processing"],
    )
    names = ("bpe_merges", "word_vocab", "hold_out", "style", "weight")
    config = PrepareConfig(pre_tokenizer, cleaning, **{name: flags[name] for name in names})
    summary = prepare_data(flags["out"], sources, config, workers=flags["workers"])
    if summary and not flags["langs"]:
        click.echo(f"detected languages: {', '.join([STEMMED_LANGUAGE, *langs])}")
    if tokenized:
        click.echo(f"taken as already tokenized: {', '.join(tokenized)}")
    return summary


def _print_token_counts(stream: str, counts: TokenCounts) -> None:
    total = max(counts.tokens, 1)
    click.echo(
        f"  {stream}: {counts.tokens:,} tokens, {counts.unknown / total:.2%} unknown, "
        f"{counts.bytes / total:.2%} bytes of rare characters"
    )


def print_summary(summary: Summary, data_directory: Path) -> None:
    for corpus in summary.corpora:
        dropped = {
            reason: count for reason, count in sorted(corpus.dropped.items()) if reason != HELD_OUT
        }
        held_out = f", {corpus.dropped[HELD_OUT]:,} held out" if corpus.dropped[HELD_OUT] else ""
        unit = "pairs" if len(corpus.tokens.keys() - {STEM}) > 1 else "lines"
        click.echo(
            f"{corpus.name}: {corpus.read_count:,} {unit} read{held_out}, "
            f"{sum(dropped.values()):,} dropped, {corpus.kept_count:,} kept"
        )
        if dropped:
            reasons = ", ".join(f"{count:,} {reason}" for reason, count in dropped.items())
            click.echo(
                f"  dropped: {reasons} (in {data_directory / CORPORA / corpus.name / DROPPED})"
            )
        if corpus.overlap_count:
            click.echo(
                f"  overlap: {corpus.overlap_count:,} {unit} share a sentence between training and "
                "dev or test (kept by --keep-overlap, so scores are inflated)"
            )
        for stream, counts in corpus.tokens.items():
            _print_token_counts(stream, counts)
    click.echo(f"vocabulary: {summary.vocabulary_size:,} symbols")
