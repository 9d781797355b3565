"""Wraps fairseq's argument parsing, and installs the other patches once it selects our task.

A task's own hook, ``add_args``, runs after ``--arch`` is resolved, and cannot tell a default from
a given flag. A resumed run needs both.
"""

import argparse
import functools
from collections.abc import Callable, Sequence
from typing import Any

from fairseq import options, utils

from fairseq_aggmtl.compat import distributed, has_plugin_directory, selects_own_task, trainer
from fairseq_aggmtl.compat.config_validation import check_evaluated_fields
from fairseq_aggmtl.compat.loading import require_own_checkpoints
from fairseq_aggmtl.compat.process import configure_command_process, install_exception_hook


def install_patch(
    parse_training_arguments: Callable[..., argparse.Namespace],
    add_training_help: Callable[[argparse.ArgumentParser], None],
) -> None:
    parse = options.parse_args_and_arch

    @functools.wraps(parse)
    def parse_for_task(
        parser: argparse.ArgumentParser,
        input_args: Sequence[str] | None = None,
        *args: Any,
        **kwargs: Any,
    ) -> Any:
        parse_with_fairseq = functools.partial(parse, parser, input_args, *args, **kwargs)
        selection = _parse_task_selection(parser, input_args)
        is_own_task = selects_own_task(selection)
        is_command = input_args is None  # the arguments are those of the process
        is_training = parser.get_default("max_update") is not None
        if is_command and (is_own_task or has_plugin_directory(selection)):
            install_exception_hook()
            if is_training:
                add_training_help(parser)
        if not is_own_task:
            return parse_with_fairseq()
        if is_command:
            configure_command_process()
        distributed.install_patch()
        if not is_training:
            return _remove_unset_languages(parse_with_fairseq())
        trainer.install_patch()
        with require_own_checkpoints():
            parsed = parse_training_arguments(parser, input_args, parse_with_fairseq)
        check_evaluated_fields(vars(parsed), "the command")  # or its checkpoints would not load
        return _remove_unset_languages(parsed)

    options.parse_args_and_arch = parse_for_task


def _parse_task_selection(
    parser: argparse.ArgumentParser, input_args: Sequence[str] | None
) -> dict[str, Any]:
    """Also imports each ``--user-dir``, of which fairseq imports only the last."""
    selection_parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    selection_parser.add_argument("--task", nargs="?", default=parser.get_default("task"))
    selection_parser.add_argument("--user-dir", nargs="?", action="append", default=[])
    selection = selection_parser.parse_known_args(input_args)[0]
    for directory in selection.user_dir:
        utils.import_user_module(argparse.Namespace(user_dir=directory))
    return {"task": selection.task, "user_dir": [None, *selection.user_dir][-1]}


def _remove_unset_languages(parsed: Any) -> Any:
    """fairseq copies ``-s`` and ``-t`` into the config of Moses, which rejects ``None``."""
    if getattr(parsed, "tokenizer", None) == "moses":
        for name in ("source_lang", "target_lang"):
            if getattr(parsed, name, "") is None:
                delattr(parsed, name)
    return parsed
