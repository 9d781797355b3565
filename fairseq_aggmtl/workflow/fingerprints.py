"""Fingerprints: digests of everything that determines the output of a step."""

import glob
import hashlib
import json
import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from fairseq_aggmtl.storage.manifest import RUN_MANIFEST
from fairseq_aggmtl.storage.run import LOG
from fairseq_aggmtl.utils.digests import compute_files_digest
from fairseq_aggmtl.utils.errors import UserError


def compute_fingerprint(inputs: object, *, length: int = 16, sort_keys: bool = True) -> str:
    """``inputs`` are JSON values. Stored names contain the result, so it must stay stable."""
    return hashlib.sha256(json.dumps(inputs, sort_keys=sort_keys).encode()).hexdigest()[:length]


def compute_file_digest(argument: str) -> str | None:
    """The digest of the regular file that ``argument`` names, if it names one."""
    return compute_files_digest([Path(argument)]) if os.path.isfile(argument) else None


def expand_path(argument: str) -> list[str]:
    """The file or directory that ``argument`` names, or else the files ``argument.*``."""
    if os.path.exists(argument):
        return [argument]
    return glob.glob(f"{glob.escape(argument)}.*") if os.path.basename(argument) else []


def compute_path_digest(argument: str, *, exclude: Path) -> str | None:
    """The digest of all files in ``expand_path(argument)``, or None if that is empty."""
    roots = expand_path(argument)
    if any(Path(root).is_fifo() for root in roots):
        raise UserError(f"{argument} is a pipe, which has no fingerprint; give a regular file")
    digests = {
        path.removeprefix(argument).lstrip(os.sep): compute_file_digest(path)
        for path in _iterate_files(roots, exclude.resolve())
    }
    return compute_fingerprint(digests) if roots else None


def describe_arguments(
    arguments: Iterable[str], compute_digest: Callable[[str], str | None] = compute_file_digest
) -> list[str]:
    """Replace each argument that names an input by its digest, so that a path may change."""
    return [compute_digest(word) or word for word in split_arguments(arguments)]


def split_arguments(arguments: Iterable[str]) -> list[str]:
    """Convert ``--flag=value`` into two arguments."""
    return [word for each in arguments for word in each.split("=", int(each.startswith("--")))]


def _iterate_files(paths: Iterable[str], exclude: Path) -> Iterator[str]:
    """Hidden files are skipped: they are locks, records and partial outputs."""
    for path in paths:
        if Path(path).resolve() == exclude or os.path.basename(path) == "__pycache__":
            continue
        if os.path.isdir(path):
            children = set(glob.glob(os.path.join(glob.escape(path), "*")))
            if os.path.join(path, RUN_MANIFEST) in children:  # a run's log determines no output
                children.discard(os.path.join(path, LOG))
            yield from _iterate_files(children, exclude)
        elif os.path.isfile(path):
            yield path
