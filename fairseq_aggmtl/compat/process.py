"""Process-wide settings, for ``aggmtl`` and fairseq's commands but never for the Python API."""

import functools
import sys
import warnings
from pathlib import Path
from types import TracebackType

from fairseq_aggmtl.compat.allocator import keep_freed_memory
from fairseq_aggmtl.utils.errors import UserError

# Deprecations inside fairseq, about which a user can do nothing.
_IGNORED_WARNINGS = (
    r"(?s).*(hydra\.cc/docs|hydra\.experimental|The version_base parameter)",
    r".*torch\.cuda\.amp\.autocast",
    "Support for mismatched key_padding_mask and attn_mask",
)


def configure_command_process() -> None:
    keep_freed_memory()
    for message in _IGNORED_WARNINGS:
        warnings.filterwarnings("ignore", message)


@functools.cache
def install_exception_hook() -> None:
    """Makes a fairseq command print a ``UserError`` as one line, and nothing on Ctrl-C."""
    original_hook = sys.excepthook

    def print_exception(
        error_type: type[BaseException], error: BaseException, traceback: TracebackType | None
    ) -> None:
        if isinstance(error, UserError):
            print(f"{Path(sys.argv[0]).name}: {error}", file=sys.stderr)
        elif not isinstance(error, KeyboardInterrupt):
            original_hook(error_type, error, traceback)

    sys.excepthook = print_exception
