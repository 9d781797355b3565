"""``aggmtl prepare --add-task`` on a fairseq-preprocess directory."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

import click

from fairseq_aggmtl.preprocessing.add_stream import add_stream
from fairseq_aggmtl.storage.fairseq_data import FairseqDirectory
from fairseq_aggmtl.utils.errors import UserError


def add_task_stream(
    data: FairseqDirectory,
    name: str,
    source_langs: Sequence[str],
    prefixes_by_option: Mapping[str, Sequence[Path]],
    task_files: Sequence[Path],
    *,
    checks_lengths: bool,
    workers: int,
) -> None:
    """The files are line-aligned with the binarized splits, so a corpus gives only its path."""
    prefixes = [(option, path) for option, paths in prefixes_by_option.items() for path in paths]
    if prefixes_by_option.get("mono"):
        raise UserError(f"{data.path} has no split for --mono; leave it out")
    if task_files and len(task_files) != len(prefixes):
        raise UserError(
            f"--task-file is given {len(task_files)} times, for {len(prefixes)} corpora; give one "
            "for each, in the order --train, --dev, --test"
        )
    paths_by_split = defaultdict(list)
    for index, (option, prefix) in enumerate(prefixes):
        paths_by_split[option].append(task_files[index] if task_files else Path(f"{prefix}.{name}"))
    line_counts = add_stream(
        data,
        name,
        paths_by_split,
        source_langs=source_langs,
        checks_lengths=checks_lengths,
        workers=workers,
    )
    for corpus_name, line_count in (line_counts or {}).items():
        click.echo(f"{corpus_name}: {line_count:,} lines of {name}")
