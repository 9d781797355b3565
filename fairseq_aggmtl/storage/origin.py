"""The record of a directory's inputs and settings, by which a repeated command recognizes it."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fairseq_aggmtl.storage.manifest import read_record, write_record
from fairseq_aggmtl.utils.errors import UserError
from fairseq_aggmtl.utils.progress import print_note

_ORIGIN = ".origin"


@dataclass(frozen=True)
class Origin:
    # JSON values by option name. None equals an absent key, so that a new option whose default is
    # None does not invalidate stored work.
    options: Mapping[str, Any]
    # Format 1 stored the SHA-256 of this text. None if format 1 had no equivalent command.
    format_1_text: str | None = None


def write_origin(directory: Path, origin: Origin) -> None:
    write_record(directory / _ORIGIN, origin.options)


def is_made_from(directory: Path, origin: Origin) -> bool:
    """Whether the same command has finished before, if only a moment before it was killed.

    Raises ``UserError`` if another command made ``directory``.
    """
    path = directory / _ORIGIN
    if not path.is_file():
        return False
    message = f"{directory} is already made from these files and settings; nothing to do"
    if (content := path.read_bytes()).startswith(b"{"):
        stored, expected = read_record(path), json.loads(json.dumps(origin.options))
        keys = [key for key in {**stored, **expected} if stored.get(key) != expected.get(key)]
        difference = ", ".join(keys)
    else:
        digest = hashlib.sha256((origin.format_1_text or "").encode()).hexdigest()
        difference = "" if content == digest.encode() else "input or setting"
        message += " (it is in format 1, and keeps the defaults of that release)"
    if difference:
        raise UserError(
            f"{directory} already exists, and was made with a different {difference}; "
            "remove it or choose another name"
        )
    print_note(message)
    return True
