import json
import os
import select
import signal
import socket

SOCKET_VARIABLE = "AGGMTL_TEST_FORK_SERVER"


class ForkedProcess:
    """A Python script that the server runs in a new session, with three file descriptors."""

    def __init__(self, address, arguments, descriptors, *, cwd, max_file_size=None):
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self._socket.connect(address)
        request = [arguments, os.fspath(cwd), dict(os.environ), max_file_size]
        socket.send_fds(self._socket, [json.dumps(request).encode()], descriptors)
        self.pid, self.returncode = int(self._socket.recv(32)), None

    def wait(self, timeout=None):
        """The exit status, or None after ``timeout`` seconds."""
        if self.returncode is None and select.select([self._socket], [], [], timeout)[0]:
            with self._socket:
                self.returncode = int(self._socket.recv(32))
        return self.returncode


def delegate_process(arguments):
    """Run this process's script on the server, and exit with its status."""
    process = ForkedProcess(os.environ[SOCKET_VARIABLE], arguments, [0, 1, 2], cwd=os.getcwd())
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, _: os.kill(process.pid, number))
    status = process.wait()
    os._exit(status if status >= 0 else 128 - status)
