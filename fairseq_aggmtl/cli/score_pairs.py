"""``aggmtl score-pairs``."""

import sys
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

import click

from fairseq_aggmtl.cli import options
from fairseq_aggmtl.cli.decoding import (
    OPTION_NAMES,
    SAMPLE_LINES,
    add_direction_options,
    device_option,
    note_reversed_direction,
)
from fairseq_aggmtl.cli.stock_options import add_stock_options
from fairseq_aggmtl.compat.process import configure_command_process
from fairseq_aggmtl.inference.pair_scoring import Pair, align_lines, score_chunks
from fairseq_aggmtl.inference.translator import Translator
from fairseq_aggmtl.readers.text_files import STDIN, describe_path, read_lines
from fairseq_aggmtl.search.directions import DirectionSelector
from fairseq_aggmtl.utils.errors import UserError
from fairseq_aggmtl.utils.progress import track_progress
from fairseq_aggmtl.utils.workers import get_default_worker_count


@click.command("score-pairs")
@options.models
@add_direction_options
@click.option(
    "--source",
    "source_path",
    type=options.PATH,
    metavar="FILE",
    required=True,
    help="Raw text, a sentence a line.",
)
@click.option(
    "--target",
    "target_path",
    type=options.PATH,
    metavar="FILE",
    required=True,
    help="The translation of each line of --source.",
)
@click.option(
    "--encoding",
    "encodings",
    multiple=True,
    metavar="[LANG=]NAME",
    help="If not UTF-8: shift_jis, ...",
)
@click.option(
    "--workers",
    type=options.POSITIVE,
    default=get_default_worker_count,
    show_default="the cores, up to 8",
    help="Processes that tokenize.",
)
@device_option
@options.moved_ja_dict
@add_stock_options
def score_pairs(
    models: tuple[Path, ...],
    target: str,
    source: str | None,
    style: str | None,
    source_path: Path,
    target_path: Path,
    encodings: tuple[str, ...],
    workers: int,
    device: str | None,
    ja_dict: str | None,
    stock_options: dict[str, Any],
) -> None:
    """Print each pair's mean token log probability.

    It is the natural logarithm, and includes the end of sentence. MODEL is as for translate.

    \b
    Example:
      aggmtl score-pairs run --to en --source web.ja --target web.en >scores.txt
    """
    configure_command_process()
    paths = source_path, target_path
    if paths == (STDIN, STDIN):
        raise UserError("--source and --target cannot both be standard input; name a file")
    translator = Translator.load(models, ja_dict=ja_dict, device=device, **stock_options)
    selector = DirectionSelector(translator.metadata, source, target, OPTION_NAMES)
    pair_count = None
    if all(path != STDIN and path.is_file() for path in paths):  # a pipe can be read only once
        pair_count = sum(1 for _ in _read_pairs(paths, encodings, selector))
    pairs = _read_pairs(paths, encodings, selector)
    sample = list(islice(pairs, SAMPLE_LINES))
    note_reversed_direction([line for line, _ in sample], selector)
    pairs = chain(sample, pairs)
    with track_progress("scoring", pair_count) as advance:
        for scores in score_chunks(translator.get_decoder, selector, pairs, style, workers):
            print("\n".join(f"{score:.6f}" for score in scores), flush=True)
            if not sys.stdout.isatty():
                advance(len(scores))


def _read_pairs(
    paths: tuple[Path, Path], encodings: Sequence[str], selector: DirectionSelector
) -> Iterator[Pair]:
    by_language = dict(entry.rpartition("=")[::2] for entry in encodings)
    sources, targets = zip(*selector.directions, strict=True)
    if unknown := by_language.keys() - {"", *sources, *targets}:
        raise UserError(
            f"--encoding names {min(unknown)!r}, which is the language of neither file; "
            f"use {' or '.join([*sources, targets[0]])}"
        )

    def read_side(path: Path, languages: Sequence[str]) -> Iterator[str]:
        key = next((each for each in languages if each in by_language), "")
        return read_lines(path, by_language.get(key), lang=key or languages[0])

    names = describe_path(paths[0]), describe_path(paths[1])
    return align_lines(read_side(paths[0], sources), read_side(paths[1], targets), names)
