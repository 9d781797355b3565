"""The options that describe a project made with stock fairseq. They have fairseq's own names."""

import functools
from collections.abc import Callable
from typing import Any

import click

from fairseq_aggmtl.cli.options import PATH
from fairseq_aggmtl.storage.encoding_flags import BPE_NAMES, TOKENIZERS

Command = Callable[..., Any]

_ENCODING_OPTIONS = {
    "tokenizer": {
        "type": click.Choice(TOKENIZERS),
        "help": "The tokenizer of text that fairseq-preprocess binarized.",
    },
    "bpe": {"type": click.Choice(BPE_NAMES), "help": "The subword model of that text."},
    "bpe_codes": {
        "metavar": "FILE",
        "help": "subword-nmt's codes. In the path, {lang} stands for each language's code.",
    },
    "sentencepiece_model": {"metavar": "FILE", "help": "SentencePiece's model, likewise."},
}
_data_option = click.option(
    "--data",
    type=PATH,
    metavar="DIR",
    help="The fairseq-preprocess directory of a checkpoint of --task translation.  "
    "[default: the one that it was trained on]",
)


def add_encoding_options(command: Command) -> Command:
    """``command`` gets their values as one dictionary, ``encoding_options``."""

    @functools.wraps(command)
    def run_command(**arguments: Any) -> Any:
        values = {name: arguments.pop(name) for name in _ENCODING_OPTIONS}
        return command(**arguments, encoding_options=values)

    decorated: Command = run_command
    for name, settings in reversed(_ENCODING_OPTIONS.items()):
        decorated = click.option(f"--{name.replace('_', '-')}", **settings)(decorated)  # type: ignore[arg-type]
    return decorated


def add_stock_options(command: Command) -> Command:
    """``command`` gets ``stock_options``, which are keyword arguments of ``Translator.load``."""

    @functools.wraps(command)
    def run_command(data: Any, encoding_options: dict[str, Any], **arguments: Any) -> Any:
        return command(**arguments, stock_options={"data": data, **encoding_options})

    return _data_option(add_encoding_options(run_command))
