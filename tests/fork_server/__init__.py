"""Runs commands as forks of one process that has already imported torch and fairseq.

Each command is still a separate process with its own arguments, environment, streams and signals.
tests/compat and tests/setups.sh start the same commands without the server.
"""

import atexit
import functools
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.fork_server.client import SOCKET_VARIABLE

_DIRECTORY = Path(__file__).parent
_PRELOADED_MODULES = ("fairseq", "torch._dynamo", "sacremoses", "scipy.special", "click")


@functools.cache
def start_server(modules=_PRELOADED_MODULES):
    """Returns the environment variables under which `aggmtl` and `fairseq-*` use the server."""
    directory = tempfile.TemporaryDirectory()
    address = os.path.join(directory.name, "socket")
    command = [sys.executable, _DIRECTORY / "server.py", address, *modules]
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    atexit.register(directory.cleanup)
    atexit.register(process.communicate)  # it exits when its standard input closes
    assert process.stdout.readline() == b"ready\n"
    return {SOCKET_VARIABLE: address, "PYTHONPATH": str(_DIRECTORY)}


@pytest.fixture
def fork_server(monkeypatch):
    """Subprocesses of the test use the server."""
    for name, value in start_server().items():
        monkeypatch.setenv(name, value)
