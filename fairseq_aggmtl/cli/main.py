"""The command group, and the conversion of errors into one-line messages."""

import atexit
import gc
import importlib
import os
import signal
import sys

import click

from fairseq_aggmtl.cli.arguments import validate_options
from fairseq_aggmtl.utils.dependencies import report_missing_packages
from fairseq_aggmtl.utils.errors import UserError

# Each command's module is imported on use, so that the text filters start quickly.
_MODULES = {
    "tokenize": "text",
    "detokenize": "text",
    "stem": "text",
    "prepare": "prepare",
    "add-stems": "add_stems",
    "preset": "preset",
    "translate": "translate",
    "tune-search": "tune_search",
    "score": "score",
    "score-pairs": "score_pairs",
    "augment": "augment",
    "adapt": "adapt",
    "average": "models",
    "export": "models",
    "experiment": "experiment",
    "cell": "cell",
    "step": "step",
    "plan": "plan",
    "report": "report",
    "pairwise": "pairwise",
}


class _LazyCommandGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        module = importlib.import_module(f"fairseq_aggmtl.cli.{_MODULES[cmd_name]}")
        return getattr(module, cmd_name.replace("-", "_"))

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, arguments = super().resolve_command(ctx, args)
        if command and not ctx.resilient_parsing:
            validate_options(command, arguments)
        return name, command, arguments


@click.group(
    cls=_LazyCommandGroup,
    context_settings={"show_default": True, "help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="fairseq_aggmtl")
def aggmtl() -> None:
    """Translation between Japanese and other languages, on little data.

    Training is fairseq-train itself: see `aggmtl preset --help`.

    \b
    Example:
      aggmtl prepare --lang en --train corpus.tsv --out data
      aggmtl translate run --to en --input input.ja
    """


def main() -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))  # runs the cleanup
    gc.set_threshold(100_000)  # importing torch would otherwise spend a second in the collector
    atexit.register(gc.freeze)  # and exiting, most of another
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="replace")  # type: ignore[union-attr]
    try:
        with report_missing_packages("this command"):
            aggmtl(standalone_mode=False)
        sys.stdout.flush()
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(error.exit_code)
    except click.ClickException as error:
        _exit_with_error(" ".join(error.format_message().split()), error.exit_code)
    except click.Abort:
        sys.exit(128 + signal.SIGINT)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except UserError as error:
        _exit_with_error(str(error))
    except OSError as error:
        _exit_with_error(f"{error.filename}: {error.strerror}" if error.filename else str(error))


def _exit_with_error(message: str, status: int = 1) -> None:
    click.echo(f"aggmtl: {message}", err=True)
    sys.exit(status)
