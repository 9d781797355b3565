"""The text filters: one line out for each line in."""

import sys
from collections.abc import Callable
from pathlib import Path

import click

from fairseq_aggmtl.cli import options
from fairseq_aggmtl.languages.registry import get_language
from fairseq_aggmtl.languages.tokens import join_subwords
from fairseq_aggmtl.readers.text_files import MAX_SENTENCE, STDIN, read_lines
from fairseq_aggmtl.tokenization import pre_tokenizer


@click.command()
@options.lang
@options.ja_dict
@options.input_file
@options.encoding
def tokenize(lang: str, ja_dict: str, path: Path, encoding: str | None) -> None:
    """Split raw text into tokens, reversibly.

    \b
    Example:
      aggmtl tokenize --lang ja < train.ja > tokens.ja
    """
    if load_stemmer := get_language(lang).load_stemmer:
        load_stemmer(ja_dict)  # reports a missing dictionary before any input is read
    _convert_lines(
        path, encoding, lambda line: " ".join(pre_tokenizer.tokenize(line, lang, ja_dict=ja_dict))
    )


@click.command()
@options.lang
@options.input_file
@options.encoding
def detokenize(lang: str, path: Path, encoding: str | None) -> None:
    """Turn tokens or subwords back into raw text.

    \b
    Example:
      aggmtl detokenize --lang en < tokens.en > output.en
    """

    def detokenize_line(line: str) -> str:
        return pre_tokenizer.detokenize(join_subwords(line.split()), lang)

    _convert_lines(
        path, encoding, detokenize_line, limit=20 * MAX_SENTENCE
    )  # tokens are longer than their text


@click.command()
@options.ja_dict
@options.input_file
@options.encoding
def stem(ja_dict: str, path: Path, encoding: str | None) -> None:
    """Print the independent words of Japanese text, in dictionary form.

    \b
    Example:
      aggmtl stem < train.ja > train.stem
    """
    analyze = pre_tokenizer.PreTokenizer(ja_dict).load_stemmer().analyze
    _convert_lines(path, encoding, lambda line: " ".join(analyze(line).stems))


def _convert_lines(
    path: Path, encoding: str | None, convert: Callable[[str], str], limit: int = MAX_SENTENCE
) -> None:
    # A process that writes to the pipe may block on each output line.
    should_flush = path == STDIN and not sys.stdin.seekable()
    for line in read_lines(path, encoding, limit=limit):
        print(convert(line), flush=should_flush)
