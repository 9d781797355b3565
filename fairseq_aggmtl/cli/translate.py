"""``aggmtl translate``."""

import sys
from pathlib import Path
from typing import Any

import click

from fairseq_aggmtl.cli import options
from fairseq_aggmtl.cli.decoding import (
    OPTION_NAMES,
    add_decoding_options,
    add_direction_options,
    note_reversed_direction,
)
from fairseq_aggmtl.cli.stock_options import add_stock_options
from fairseq_aggmtl.inference.document import DocumentTranslator
from fairseq_aggmtl.inference.glossary_loader import GlossaryLoader
from fairseq_aggmtl.inference.translator import Translator
from fairseq_aggmtl.readers.line_chunks import read_line_chunks
from fairseq_aggmtl.search.directions import DirectionSelector
from fairseq_aggmtl.search.settings import DecodingConfig
from fairseq_aggmtl.text_processing.glossary import Glossary
from fairseq_aggmtl.utils.errors import UserError
from fairseq_aggmtl.utils.progress import print_note, track_progress


@click.command()
@add_direction_options
@click.option(
    "--nbest", type=options.POSITIVE, help="Print N rows a line: its number, a score, the text."
)
@click.option(
    "--glossary",
    type=options.PATH,
    metavar="TERMS",
    help="A table of terms and their required translations, in any format of a corpus table.",
)
@click.option("--glossary-encoding", help="The encoding of TERMS.  [default: --encoding]")
@options.input_file
@add_decoding_options
@add_stock_options
def translate(
    models: tuple[Path, ...],
    target: str,
    source: str | None,
    style: str | None,
    glossary: Path | None,
    glossary_encoding: str | None,
    path: Path,
    encoding: str | None,
    ja_dict: str | None,
    device: str | None,
    nbest: int | None,
    stock_options: dict[str, Any],
    **settings: Any,
) -> None:
    """Translate raw text, one line for each line.

    MODEL is a run (its best checkpoint for the direction), a checkpoint or an export. Several are
    an ensemble.

    \b
    Example:
      aggmtl translate run --to en <input.ja >output.en
    """
    config = DecodingConfig.from_options({"nbest": nbest or 1, **settings})
    if glossary_encoding and not glossary:
        raise UserError("--glossary-encoding needs --glossary")
    loader = _OptionGlossaryLoader(glossary, glossary_encoding or encoding) if glossary else None
    translator = Translator.load(models, ja_dict=ja_dict, device=device, **stock_options)
    selector = DirectionSelector(translator.metadata, source, target, OPTION_NAMES)
    document = DocumentTranslator(translator.get_decoder, selector, config, style, loader)
    document.translate_lines([])  # any error precedes reading the input
    line_count = fallback_count = 0
    with track_progress("translating") as advance:
        for lines in read_line_chunks(path, encoding):
            if not line_count and not source:
                note_reversed_direction(lines, selector)
            for translations in document.translate_lines(lines):
                line_count += 1
                fallback_count += translations[0].fallback_count
                for text, score in translations:
                    print(f"{line_count}\t{score:.4f}\t{text}" if nbest else text)
            sys.stdout.flush()
            if not sys.stdout.isatty():
                advance(len(lines))
    if fallback_count:
        print_note(
            f"the fallback placed {fallback_count:,} of the numbers, terms and other spans, since "
            "the model did not carry them; they may be at an ungrammatical position"
        )


class _OptionGlossaryLoader(GlossaryLoader):
    def load_glossary(self, languages: tuple[str, str]) -> Glossary | None:
        try:
            return super().load_glossary(languages)
        except UserError as error:  # the reader's advice names the option of a corpus
            raise UserError(str(error).replace(" --encoding ", " --glossary-encoding ")) from None
