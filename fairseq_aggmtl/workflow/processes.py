"""Starting the processes of steps and cells."""

import os
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from fairseq_aggmtl.workflow.fingerprints import split_arguments


@contextmanager
def start_process(
    arguments: Sequence[str], env: Mapping[str, str] | None = None, **streams: Any
) -> Iterator["subprocess.Popen[bytes]"]:
    """The process has no standard input, and is terminated if the block exits early."""
    with subprocess.Popen(
        arguments, env=build_environment(env), stdin=subprocess.DEVNULL, **streams
    ) as process:
        try:
            yield process
        finally:
            process.terminate()


def run_process(arguments: Sequence[str], **streams: Any) -> int:
    """Returns the exit status, which is negative after a signal."""
    with start_process(arguments, **streams) as process:
        return process.wait()


def build_environment(extra: Mapping[str, str] | None = None) -> dict[str, str]:
    """Commands come from this Python's environment, whether or not it is activated."""
    path = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
    return {**os.environ, **(extra or {}), "PATH": path}


def find_flag_value(arguments: Sequence[str], flag: str) -> str | None:
    """The last value of ``flag``, which is the one that argparse keeps."""
    words = split_arguments(arguments)
    return dict(zip(words, words[1:], strict=False)).get(flag)
