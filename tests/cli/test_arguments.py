import click
import pytest
from click.testing import CliRunner

from fairseq_aggmtl.cli.arguments import validate_options
from fairseq_aggmtl.cli.main import aggmtl


def iterate_options():
    context = click.Context(aggmtl)
    for name in aggmtl.list_commands(context):
        for parameter in aggmtl.get_command(context, name).params:
            if isinstance(parameter, click.Option) and not parameter.is_flag:
                yield name, parameter


def get_usage_error(*arguments):
    result = CliRunner().invoke(aggmtl, arguments)
    assert result.exit_code == 2
    return result.stderr


def test_every_single_valued_option_refuses_a_second_value():
    options = [(name, option) for name, option in iterate_options() if not option.multiple]
    assert len(options) > 50
    for name, option in options:
        message = get_usage_error(name, option.opts[0], "1", option.opts[-1], "2")
        assert f"{option.opts[0]} is repeated, with '1' and '2'" in message


@pytest.mark.parametrize("value", ["nan", "inf", "-Infinity", "1e999"])
def test_every_float_option_refuses_a_non_finite_value(value):
    options = [(name, each) for name, each in iterate_options() if "float" in each.type.name]
    assert len(options) > 4
    for name, option in options:
        assert "must be a finite number" in get_usage_error(name, f"{option.opts[0]}={value}")


@pytest.mark.parametrize(
    "arguments, message",
    [
        ("--encoding euc-jp --encoding cp932", "'euc-jp' and 'cp932'"),
        (
            "--encoding ja=euc-jp --encoding zh=gbk --encoding ja=cp932",
            "'ja=euc-jp' and 'ja=cp932'",
        ),
        ("--keep-overlap --drop-overlap", "--drop-overlap contradicts --keep-overlap"),
        ("--weight heavy --out data", "not a valid float"),
        ("--out", "requires an argument"),
    ],
)
def test_a_usage_error_names_its_cause(arguments, message):
    assert message in get_usage_error("prepare", *arguments.split())


def test_identical_values_and_forwarded_flags_are_accepted():
    command = aggmtl.get_command(click.Context(aggmtl), "experiment")
    arguments = "a b --beam 2 --beam=2 --slurm --slurm -- --beam 3 --beam 4".split()
    assert validate_options(command, arguments) is None
