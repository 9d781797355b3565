"""The options of the commands that run a model."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import click

from fairseq_aggmtl.cli import options
from fairseq_aggmtl.cli.options import POSITIVE
from fairseq_aggmtl.compat.process import configure_command_process
from fairseq_aggmtl.languages.registry import detect_sample_language, get_language, is_language
from fairseq_aggmtl.search.directions import DirectionSelector, OptionNames
from fairseq_aggmtl.search.settings import FAST_SETTINGS, STOPPING_RULES, DecodingConfig
from fairseq_aggmtl.utils.progress import print_note

OPTION_NAMES = OptionNames("--from", "--to")
SAMPLE_LINES = 100  # of an input, from which its language is recognized

device_option = click.option(
    "--device", type=click.Choice(["cpu", "cuda"]), help="[default: a GPU if there is one]"
)
style_option = click.option(
    "--style", help="A style that the model knows, or none.  [default: the direction's]"
)
_target_option = click.option(
    "--to",
    "target",
    type=options.TARGET,
    required=True,
    help="A language, stem, or the name of a task of your own.",
)
_source_option = click.option(
    "--from",
    "source",
    type=options.LANGUAGE,
    help="The input's language.  [default: recognized from the text]",
)
_OPTIONS = (
    options.models,
    click.option(
        "--beam", type=POSITIVE, help=f"[default: the model's setting, or {DecodingConfig.beam}]"
    ),
    click.option(
        "--reverse-weight",
        type=float,
        help="Rerank the beam by the reverse direction, with this weight.  "
        "[default: the model's setting, or 0]",
    ),
    click.option(
        "--length-reward",
        type=float,
        help="Rerank the beam with this reward for each token.  "
        "[default: the model's setting, or 0]",
    ),
    click.option(
        "--no-stored-settings",
        "stored_settings",
        flag_value=False,
        default=True,
        help="Ignore the settings that tune-search stored in the model.",
    ),
    click.option(
        "--fast",
        is_flag=True,
        help=f"Use a smaller shortlist, a default beam of {FAST_SETTINGS.beam} and less lookahead.",
    ),
    click.option(
        "--no-approximation",
        "approximate",
        flag_value=False,
        default=True,
        help="Search the whole target vocabulary, in float32.",
    ),
    click.option(
        "--stopping-rule",
        type=click.Choice(STOPPING_RULES),
        default=DecodingConfig.stopping_rule,
        help="When the search of a sentence ends.",
    ),
    click.option(
        "--length-penalty",
        type=float,
        default=DecodingConfig.length_penalty,
        help="A higher value gives longer output.",
    ),
    click.option(
        "--max-len-a",
        type=float,
        default=DecodingConfig.max_len_a,
        help="An output has at most A tokens for each source token, and B more.",
    ),
    click.option("--max-len-b", type=int, default=DecodingConfig.max_len_b),
    click.option("--sampling", is_flag=True, help="Sample instead of beam search."),
    click.option("--top-k", type=POSITIVE, help="Sample from the K likeliest tokens."),
    click.option(
        "--top-p", type=float, help="Sample from the likeliest tokens with this much probability."
    ),
    click.option("--temperature", type=float, default=DecodingConfig.temperature),
    click.option(
        "--seed", type=click.IntRange(min=0), default=DecodingConfig.seed, help="For sampling."
    ),
    click.option(
        "--no-text-processing",
        "text_processing",
        flag_value=False,
        default=True,
        help="Give each line to the model as it is, and do not prevent loops.",
    ),
    device_option,
    options.moved_ja_dict,
    options.encoding,
)


def add_decoding_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Also tunes the process for decoding before ``command`` runs."""

    @functools.wraps(command)
    def run_command(**arguments: Any) -> Any:
        configure_command_process()
        return command(**arguments)

    decorated: Callable[..., Any] = run_command
    for option in reversed(_OPTIONS):
        decorated = option(decorated)
    return decorated


def add_direction_options(command: Callable[..., Any]) -> Callable[..., Any]:
    return _target_option(_source_option(style_option(command)))


def note_reversed_direction(lines: Sequence[str], selector: DirectionSelector) -> None:
    target = selector.directions[0].target
    if is_language(target):
        preferred = [*(direction.source for direction in selector.directions), target]
        if detect_sample_language(lines[:SAMPLE_LINES], preferred) == target:
            print_note(f"the input already looks like {get_language(target).name}; is --to right?")
