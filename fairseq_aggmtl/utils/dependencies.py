"""Says what to install when the serving build lacks a package that the full build has."""

import importlib.util
from collections.abc import Iterator
from contextlib import contextmanager

from fairseq_aggmtl.utils.errors import UserError

_FULL_BUILD = "install the full package, by running in its repository: pip install '.[export]'"
# By the name of the top-level module.
INSTALL_ADVICE = {
    **dict.fromkeys(("torch", "fairseq", "jinja2", "matplotlib", "scipy"), _FULL_BUILD),
    "py3langid": "give the language with --lang or --source-lang, or run: pip install py3langid",
    **dict.fromkeys(("jieba", "opencc"), "for Chinese text, run: pip install jieba opencc"),
}


def check_installed(module: str, purpose: str) -> None:
    """Does not import ``module``. ``purpose`` is the subject of the message."""
    if not importlib.util.find_spec(module):
        raise _create_error(module, purpose)


@contextmanager
def report_missing_packages(purpose: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        if error.name not in INSTALL_ADVICE:
            raise
        raise _create_error(str(error.name), purpose) from None


def _create_error(module: str, purpose: str) -> UserError:
    return UserError(f"{purpose} needs {module}, which is not installed; {INSTALL_ADVICE[module]}")
