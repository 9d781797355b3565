"""Digests of file contents."""

import hashlib
from collections.abc import Iterable
from pathlib import Path


def compute_files_digest(paths: Iterable[Path]) -> str:
    digest = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            while block := file.read(1 << 20):
                digest.update(block)
    return digest.hexdigest()[:16]
