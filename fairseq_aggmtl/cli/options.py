"""Options that several commands share."""

from pathlib import Path

import click

from fairseq_aggmtl.languages.japanese import DEFAULT_DICTIONARY, INSTALL_COMMANDS
from fairseq_aggmtl.languages.registry import get_language, is_language
from fairseq_aggmtl.languages.tokens import STEM
from fairseq_aggmtl.utils.errors import UserError


class _LanguageType(click.ParamType):
    """The code of a registered language, in its canonical spelling, or one of ``extra_values``."""

    name = "code"

    def __init__(self, *extra_values: str) -> None:
        self._extra_values = extra_values

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> str:
        try:
            return value if value in self._extra_values else get_language(value).code
        except UserError as error:
            self.fail(", ".join([str(error), *self._extra_values]), param, ctx)


class _TargetType(click.ParamType):
    """A language in its canonical spelling, or any other name, which the model then validates."""

    name = "name"

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> str:
        return get_language(value).code if is_language(value) else value


TARGET = _TargetType()
LANGUAGE = _LanguageType()
LANGUAGE_OR_STEM = _LanguageType(STEM)
PATH = click.Path(path_type=Path, allow_dash=True)
POSITIVE = click.IntRange(min=1)

_DICTIONARIES = "|".join([*INSTALL_COMMANDS, "DIR"])

lang = click.option(
    "--lang", type=LANGUAGE, required=True, help="The text's language: ja, en, zh, de, ..."
)
ja_dict = click.option(
    "--ja-dict", default=DEFAULT_DICTIONARY, metavar=_DICTIONARIES, help="MeCab's dictionary."
)
moved_ja_dict = click.option(
    "--ja-dict",
    metavar=_DICTIONARIES,
    help="Where the model's MeCab dictionary is, if it has moved.",
)
encoding = click.option(
    "--encoding", help="The input's encoding, if not UTF-8: shift_jis, euc-jp, ..."
)
input_file = click.option(
    "--input", "-i", "path", type=PATH, default="-", help="Read this file, not standard input."
)
models = click.argument("models", metavar="MODEL...", nargs=-1, required=True, type=PATH)
weight = click.option(
    "--weight",
    type=click.FloatRange(0, 1000, min_open=True),
    default=1.0,
    help="How many times an epoch iterates over the corpus.",
)
