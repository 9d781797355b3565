"""Checks that apply to the options of every command, before click keeps only their last values."""

import contextlib
import copy
import math
from collections.abc import Sequence
from typing import Any

import click


def validate_options(command: click.Command, arguments: Sequence[str]) -> None:
    parameters = list(map(copy.copy, command.params))
    options = [parameter for parameter in parameters if isinstance(parameter, click.Option)]
    repeatable = {option.name for option in options if option.multiple}
    for option in options:
        option.multiple = True
    parser_command = click.Command(command.name, params=parameters)
    # The command itself reports any syntax error afterwards.
    context = click.Context(parser_command, resilient_parsing=True, ignore_unknown_options=True)
    values_by_name, _, _ = parser_command.make_parser(context).parse_args(list(arguments))
    for option in options:
        values = values_by_name.get(option.name or "", [])
        if option.name not in repeatable:
            _check_no_conflict(option, values)
        elif "=" in (option.metavar or ""):  # KEY=VALUE, where each key takes one value
            for key in map(_get_key, values):
                _check_no_conflict(option, [value for value in values if _get_key(value) == key])
        if isinstance(option.type, click.types.FloatParamType):
            for value in values:
                _check_finite_value(option, value)


def _get_key(value: str) -> str:
    return value.partition("=")[0] if "=" in value else ""


def _check_no_conflict(option: click.Option, values: Sequence[Any]) -> None:
    distinct_values = list(dict.fromkeys(values))
    if len(distinct_values) < 2:
        return
    name = option.opts[0]
    if option.secondary_opts:
        raise click.UsageError(f"{name} contradicts {option.secondary_opts[0]}; give one of them")
    listed = " and ".join(map(repr, distinct_values))
    raise click.UsageError(f"{name} is repeated, with {listed}; give one value")


def _check_finite_value(option: click.Option, value: str) -> None:
    with contextlib.suppress(ValueError):  # click reports a value that is not a number
        if not math.isfinite(float(value)):
            raise click.UsageError(f"{option.opts[0]} must be a finite number, not {value}")
