"""Loads a user's terms for each direction, and reuses the result while they are unchanged."""

import functools
import os
from collections.abc import Hashable, Iterable, Mapping
from pathlib import Path
from typing import Any

from fairseq_aggmtl.text_processing.glossary import Glossary, Terms

_CACHE_SIZE = 16


class GlossaryLoader:
    """For one input: a file that changes meanwhile is not read again."""

    def __init__(self, terms: Terms, encoding: str | None = None) -> None:
        self._terms: Any = terms
        self._encoding, self._version = encoding, None
        if isinstance(terms, str | os.PathLike):
            self._version = _get_file_version(Path(terms))
        elif isinstance(terms, Iterable) and not isinstance(terms, bytes):
            self._terms = tuple(terms.items() if isinstance(terms, Mapping) else terms)

    def load_glossary(self, languages: tuple[str, str]) -> Glossary | None:
        if self._terms == ():
            return None
        try:
            hash(self._terms)
        except TypeError:  # such as pairs that are lists
            return Glossary.load(self._terms, languages)
        return _load_cached(self._terms, self._version, languages, self._encoding)


def _get_file_version(path: Path) -> Any:
    if not path.is_file():
        return None  # Glossary.load reports it
    status = path.stat()
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns


@functools.lru_cache(_CACHE_SIZE)
def _load_cached(
    terms: Any, version: Hashable, languages: tuple[str, str], encoding: str | None
) -> Glossary:
    return Glossary.load(terms, languages, encoding=encoding)
