"""Parses a ``fairseq-train`` command: its flags, then the values that come from its run."""

import argparse
from collections.abc import Callable, Sequence

from fairseq_aggmtl.training.flag_help import format_plugin_help
from fairseq_aggmtl.training.flag_rules import (
    check_flags,
    check_required_flags,
    report_invalid_flags,
)
from fairseq_aggmtl.training.resume import USE_RUN_CONFIG, apply_run_config, list_inherited
from fairseq_aggmtl.training.starting_point import load_starting_point

_NOT_GIVEN = object()


def add_run_config_flag(parser: argparse.ArgumentParser) -> argparse.Action:
    return parser.add_argument(
        USE_RUN_CONFIG,
        action="store_true",
        help="where a flag differs from the run that is resumed, use the run's value",
    )


def add_plugin_help(parser: argparse.ArgumentParser) -> None:
    """Makes ``--help`` end with the plugin's flags."""
    format_help = parser.format_help
    flag = add_run_config_flag(argparse.ArgumentParser())
    vars(parser)["format_help"] = lambda: f"{format_help()}\n{format_plugin_help(flag)}"


def parse_training_arguments(
    parser: argparse.ArgumentParser,
    command_line: Sequence[str] | None,
    parse_with_fairseq: Callable[[], argparse.Namespace],
) -> argparse.Namespace:
    """``parse_with_fairseq`` adds the flags of the chosen components to ``parser``, and parses."""
    add_run_config_flag(parser)
    start = load_starting_point(parser.parse_known_args(command_line)[0])
    if start:  # --arch, --optimizer and the like decide which other flags exist
        components = {action.dest for action in parser._actions if action.choices}
        inherited = components & list_inherited(start) & start.config.settings.keys()
        parser.set_defaults(**{name: start.config.settings[name] for name in inherited})
    check_required_flags(parser.parse_known_args(command_line)[0], "arch")

    with report_invalid_flags("model"):  # an architecture checks its flags during parsing
        args = parse_with_fairseq()
    if start:
        given = _list_given_arguments(parser, command_line)
        defaults = {
            action.dest: action.default
            for action in parser._actions
            if action.default is not argparse.SUPPRESS
        }
        apply_run_config(args, given, defaults, start)
    check_flags(args, start.config.settings if start and start.resumes else {})
    return args


def _list_given_arguments(
    parser: argparse.ArgumentParser, command_line: Sequence[str] | None
) -> set[str]:
    # argparse applies no default to an attribute that the namespace already has.
    sentinels = {action.dest: _NOT_GIVEN for action in parser._actions}
    parsed = parser.parse_args(command_line, argparse.Namespace(**sentinels))
    return {name for name in sentinels if getattr(parsed, name) is not _NOT_GIVEN}
