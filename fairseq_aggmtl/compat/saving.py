"""Makes fairseq write a run's files atomically, and report a full disk in one line."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from fairseq import checkpoint_utils
from fairseq.file_io import PathManager

from fairseq_aggmtl.utils.atomic import copy_file, report_write_errors, write_bytes


def save_atomically(state: object, path: str | Path, async_write: bool = False) -> None:
    """Through memory: torch's writer turns a full disk, or Ctrl-C, into an obscure error."""
    buffer = io.BytesIO()
    torch.save(state, buffer)
    write_bytes(Path(path), buffer.getbuffer())


@contextmanager
def patch_saving() -> Iterator[None]:
    """fairseq renames only a save's first file. The others are copies that a kill can truncate.

    On a full disk it also retries, prints two tracebacks and leaves its temporary file.
    """
    with (
        _replace_attribute(PathManager, "copy", staticmethod(_copy_atomically)),
        _replace_attribute(checkpoint_utils, "torch_persistent_save", save_atomically),
    ):
        yield


@contextmanager
def patch_directory_check() -> Iterator[None]:
    """fairseq creates the run directory before the data and the flags are validated."""
    verify = checkpoint_utils.verify_checkpoint_directory

    def verify_without_creating(save_dir: str) -> None:
        directory = Path(save_dir).absolute()
        is_new = not directory.exists()
        with report_write_errors(directory):
            verify(save_dir)
        if is_new:
            os.rmdir(directory)  # its parents stay, since a concurrent run may be using them

    with _replace_attribute(
        checkpoint_utils, "verify_checkpoint_directory", verify_without_creating
    ):
        yield


@contextmanager
def _replace_attribute(owner: Any, name: str, value: Any) -> Iterator[None]:
    original = vars(owner)[name]
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, original)


def _copy_atomically(source: str, target: str, overwrite: bool = False) -> bool:
    copy_file(Path(source), Path(target))
    return True
