import atexit
import gc
import importlib
import json
import logging
import os
import resource
import runpy
import select
import signal
import socket
import sys


def accept_request(address):
    """Returns only in a forked process, with the request that it is to run."""
    listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    listener.bind(address)
    listener.listen()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # reaps the supervisors
    print("ready", flush=True)
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        with listener.accept()[0] as connection:
            if not os.fork():
                listener.close()
                return supervise_request(connection)
    os._exit(0)


def supervise_request(connection):
    """Sends the client the process id and then the exit status. Returns only in that process."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    message, descriptors, _, _ = socket.recv_fds(connection, 1 << 20, 3)
    pid = os.fork()
    for target, descriptor in enumerate(descriptors):
        if not pid:
            os.dup2(descriptor, target)
        os.close(descriptor)
    if not pid:
        os.setsid()
        connection.send(b"%d" % os.getpid())
        return json.loads(message)
    try:
        connection.send(b"%d" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
    finally:
        os._exit(0)


def run_script(path):
    """Exits without unloading the modules, which would take longer than most commands."""
    try:
        runpy.run_path(path, run_name="__main__")
        status = 0
    except SystemExit as error:
        if isinstance(status := error.code or 0, str):
            print(status, file=sys.stderr)
            status = 1
    except BaseException as error:
        sys.excepthook(type(error), error, error.__traceback__)
        status = 128 + signal.SIGINT if isinstance(error, KeyboardInterrupt) else 1
    atexit._run_exitfuncs()
    sys.stdout.flush()
    os._exit(status)


if __name__ == "__main__":
    gc.disable()
    for name in sys.argv[2:]:
        importlib.import_module(name)
    logging.root.handlers.clear()  # fairseq configured it, which the commands do themselves
    logging.root.setLevel(logging.WARNING)
    gc.freeze()
    gc.enable()
    sys.argv, directory, environment, max_file_size = accept_request(sys.argv[1])
    os.chdir(directory)
    os.environ.clear()
    os.environ.update(environment)
    if max_file_size:
        resource.setrlimit(resource.RLIMIT_FSIZE, (max_file_size, max_file_size))
    # The inherited objects have cached the properties of the server's own streams.
    sys.stdin = sys.__stdin__ = os.fdopen(0, closefd=False)
    sys.stdout = sys.__stdout__ = os.fdopen(1, "w", closefd=False)
    sys.stderr = sys.__stderr__ = os.fdopen(2, "w", buffering=1, closefd=False)
    run_script(sys.argv[0])
