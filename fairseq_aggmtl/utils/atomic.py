"""Atomic writes: an output is written under a temporary name, and then renamed."""

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from fairseq_aggmtl.utils.errors import UserError

_NO_SPACE_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, None)  # numpy sets no errno
_READ_ONLY_ERRNOS = (errno.EROFS, errno.EACCES, errno.EPERM)


class WriteError(UserError):
    def __init__(self, path: Path, cause: OSError) -> None:
        advice = (
            "make room"
            if cause.errno in _NO_SPACE_ERRNOS
            else "choose a directory that you can write to"
        )
        super().__init__(f"cannot write {path} ({cause.strerror or 'the disk is full'}); {advice}")
        self.cause = cause


@contextmanager
def report_write_errors(path: Path) -> Iterator[None]:
    """The system names a temporary file, or none. The user knows only ``path``."""
    try:
        yield
    except WriteError as error:
        raise WriteError(path, error.cause) from None
    except OSError as error:
        # A file that the block may not read gives the same errno.
        read_only = error.errno in _READ_ONLY_ERRNOS and not os.access(path.parent, os.W_OK)
        if read_only or error.errno in _NO_SPACE_ERRNOS:
            raise WriteError(path, error) from None
        raise


@contextmanager
def write_file_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path that replaces ``path`` if the block ends without an error."""
    partial = _get_hidden_sibling(path, "partial")
    with report_write_errors(path):
        try:
            yield partial
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def write_bytes(path: Path, content: bytes | memoryview) -> None:
    with write_file_atomically(path) as partial:
        partial.write_bytes(content)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


def copy_file(source: Path, target: Path) -> None:
    with write_file_atomically(target) as partial:
        shutil.copyfile(source, partial)


def make_directory(path: Path) -> None:
    with report_write_errors(path):
        path.mkdir(parents=True, exist_ok=True)


@contextmanager
def write_directory_atomically(path: Path) -> Iterator[Path]:
    """Yield an empty temporary directory that becomes ``path``, which must be absent or empty."""
    path = path.resolve()
    make_directory(path.parent)
    partial = _get_hidden_sibling(path, "partial")
    with lock_path(path), report_write_errors(path):
        check_path_unused(path)
        shutil.rmtree(partial, ignore_errors=True)  # left by a killed command
        partial.mkdir()
        try:
            yield partial
            partial.replace(path)
        finally:
            shutil.rmtree(partial, ignore_errors=True)


def check_path_unused(path: Path) -> None:
    if path.exists() and not (path.is_dir() and not os.listdir(path)):
        raise UserError(f"{path} already exists; remove it or choose another name")


@contextmanager
def lock_path(path: Path, *, wait: bool = False, hint: str = "") -> Iterator[None]:
    """Keep other commands from writing ``path``. The system frees the lock if we are killed."""
    lock_file = _get_hidden_sibling(path, "lock")
    lock = FileLock(lock_file, timeout=-1 if wait else 0)
    with report_write_errors(path):
        try:
            lock.acquire()
        except Timeout:
            raise UserError(
                f"another command is writing {path}; wait for it to end{hint}"
            ) from None
    try:
        yield
    finally:
        if not wait:  # a waiter would be left holding the lock of a deleted file
            lock_file.unlink(missing_ok=True)
        lock.release()


def _get_hidden_sibling(path: Path, suffix: str) -> Path:
    return path.with_name(f".{path.name}.{suffix}")
