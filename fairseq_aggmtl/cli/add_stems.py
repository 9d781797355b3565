"""``aggmtl add-stems``."""

from pathlib import Path
from typing import Any

import click

from fairseq_aggmtl.cli import options
from fairseq_aggmtl.cli.stock_options import add_encoding_options
from fairseq_aggmtl.languages.registry import STEMMED_LANGUAGE
from fairseq_aggmtl.languages.tokens import STEM
from fairseq_aggmtl.preprocessing.add_stream import add_stream
from fairseq_aggmtl.storage.fairseq_additions import open_raw_text_directory
from fairseq_aggmtl.storage.fairseq_data import FairseqDirectory, is_fairseq_directory
from fairseq_aggmtl.storage.stock_project import StockProject
from fairseq_aggmtl.utils.errors import UserError
from fairseq_aggmtl.utils.workers import get_default_worker_count


def _create_split_option(name: str, *aliases: str) -> Any:
    return click.option(
        f"--{name}",
        *aliases,
        name,
        type=options.PATH,
        multiple=True,
        metavar="RAW",
        help=f"The raw Japanese of the {name} split.  [default: rebuilt from its token ids]",
    )


@click.command("add-stems")
@click.argument("data", type=options.PATH)
@_create_split_option("train", "--trainpref")
@_create_split_option("dev", "--validpref")
@_create_split_option("test", "--testpref")
@add_encoding_options
@click.option("--ja-dict", metavar="NAME|DIR", help="MeCab's dictionary.  [default: ipadic]")
@options.encoding
@click.option("--workers", type=options.POSITIVE, help="Processes.  [default: one for each core]")
def add_stems(
    data: Path,
    encoding_options: dict[str, Any],
    ja_dict: str | None,
    encoding: str | None,
    workers: int | None,
    **given_paths: tuple[Path, ...],
) -> None:
    """Add the stem stream to a fairseq-preprocess directory.

    DATA also stores the tokenizer and subword model, so later commands need no flags for them.

    RAW is a file, or a prefix as in fairseq-preprocess. With a prefix, the raw dev and test text of
    both languages become the references for BLEU. For shards (DIR1:DIR2), repeat --train.

    \b
    Example:
      aggmtl add-stems data-bin --train raw/train --dev raw/valid \\
        --tokenizer moses --bpe subword_nmt --bpe-codes codes
    """
    if not is_fairseq_directory(data):
        raise UserError(
            f"{data} is not a fairseq-preprocess directory; "
            "one that `aggmtl prepare` made already has its stems"
        )
    flags = StockProject.from_options(**encoding_options).flags
    directory = open_raw_text_directory(data, ja_dict=ja_dict, flags=flags)
    assert isinstance(directory, FairseqDirectory)

    def add_suffix(prefix: Path, lang: str) -> Path:
        """The file names have fairseq's name of the language, as that of the dictionary does."""
        return Path(f"{prefix}{directory.dictionaries[lang].path.suffixes[0]}")

    (other_lang,) = directory.tokenizer.languages
    paths, reference_paths = {}, {}
    for name, given in given_paths.items():
        prefixes = [path for path in given if add_suffix(path, STEMMED_LANGUAGE).is_file()]
        paths[name] = [add_suffix(p, STEMMED_LANGUAGE) if p in prefixes else p for p in given]
        references = [add_suffix(prefix, other_lang) for prefix in prefixes]
        if name != "train" and len(prefixes) == len(given) and all(map(Path.is_file, references)):
            reference_paths[name] = references
    line_counts = add_stream(
        directory,
        STEM,
        paths,
        reference_paths=reference_paths,
        encoding=encoding,
        workers=workers or get_default_worker_count(),
    )
    if line_counts:
        counts = ", ".join(f"{name} ({count:,} lines)" for name, count in line_counts.items())
        click.echo(f"{data}: added the stems of {counts}")
