"""Every --help has an example, and each example's options exist."""

import re
import shlex
from itertools import takewhile

import click
import pytest

from fairseq_aggmtl.cli.main import aggmtl as command_group
from tests.commands import ROOT, aggmtl, run_checked

SCRIPTS = [
    path
    for directory in ("recipes", "preprocess")
    for path in sorted((ROOT / directory).glob("*.sh"))
    if path.name != "common.sh"
]


def list_commands(command=command_group, names=()):
    yield names
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from list_commands(command.get_command(context, name), (*names, name))


def list_example_arguments(help_text):
    """The arguments of each aggmtl command in the example, up to any redirection."""
    example = re.search(r"Examples?:\n(.*?)\n\n", help_text, re.S)[1].replace("\\\n", " ")
    for line in example.splitlines():
        words = shlex.split(line, comments=True)
        if "aggmtl" in words:
            arguments = words[words.index("aggmtl") + 1 :]
            yield list(takewhile(lambda word: word[0] not in "<>|", arguments))


def parse_arguments(arguments):
    command, context = command_group, None
    while isinstance(command, click.Group):
        context = click.Context(command, parent=context)
        _, command, arguments = command.resolve_command(context, arguments)
    command.make_context(command.name, arguments, parent=context)


@pytest.mark.parametrize("names", list(list_commands()), ids=" ".join)
def test_each_command_has_an_example_that_parses(names):
    examples = list(list_example_arguments(aggmtl(*names, "--help")))
    assert any(tuple(each[: len(names)]) == names for each in examples)
    for arguments in examples:
        parse_arguments(arguments)


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: path.name)
def test_each_script_has_help_with_an_example(script, tmp_path):
    output = run_checked(script, "--help", cwd=tmp_path)
    name = re.escape(str(script.relative_to(ROOT)))
    assert re.search(rf"^Usage: {name}", output, re.M)
    assert re.search(rf"^Example: .*{name}", output, re.M)
    assert not list(tmp_path.iterdir())
