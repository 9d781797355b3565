"""The search settings that ``aggmtl tune-search`` stores in a run or an export, by direction."""

import hashlib
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from fairseq_aggmtl.multitask.direction import Direction
from fairseq_aggmtl.search.settings import RANGES, StoredSettings
from fairseq_aggmtl.storage.manifest import read_record, report_damage, write_record
from fairseq_aggmtl.utils.atomic import lock_path
from fairseq_aggmtl.utils.errors import UserError
from fairseq_aggmtl.utils.progress import print_note
from fairseq_aggmtl.utils.schema import Field, Schema, SchemaError

SEARCH_SETTINGS = "search.json"
_FINGERPRINT_BYTES = 1 << 20


class SettingsEntry(NamedTuple):
    direction: str
    # For each member of the ensemble that was tuned, in sorted order. Empty for an export.
    fingerprints: list[str]
    settings: StoredSettings

    @property
    def member_count(self) -> int:
        return max(len(self.fingerprints), 1)


_SETTINGS_SCHEMA = Schema(
    Field("beam", "beam", int),
    Field("reverse_weight", "reverse_weight", float),
    Field("length_reward", "length_reward", float),
)
_ENTRY_SCHEMA = Schema(
    Field("direction", "direction", str),
    Field("checkpoints", "fingerprints", list[str]),
    Field("settings", "settings", _SETTINGS_SCHEMA),
)
_FILE_SCHEMA = Schema(Field("entries", "entries", list[Any]))


def compute_fingerprints(model_files: Iterable[Path]) -> list[str]:
    """Identifies checkpoints without reading them whole: one ends in its tensors' checksums."""
    fingerprints = []
    for path in filter(Path.is_file, model_files):  # an export is a directory, and never changes
        with path.open("rb") as file:
            file.seek(max(file.seek(0, os.SEEK_END) - _FINGERPRINT_BYTES, 0))
            fingerprints.append(hashlib.sha256(file.read()).hexdigest()[:16])
    return sorted(fingerprints)


def read_entries(model: Path) -> list[SettingsEntry]:
    path = model / SEARCH_SETTINGS
    if not path.is_file():
        return []
    try:
        rows = read_record(path, _FILE_SCHEMA)["entries"]
        with report_damage(path):
            return list(map(_decode_entry, rows))
    except UserError as error:
        raise UserError(f"{error}, or delete it and run `aggmtl tune-search` again") from None


def _decode_entry(row: object) -> SettingsEntry:
    values = _ENTRY_SCHEMA.decode_record(row)
    for name, value in values["settings"].items():
        if not RANGES[name].minimum <= value <= RANGES[name].maximum:
            raise SchemaError(f"invalid value {value} for key {name!r}")
    values["settings"] = StoredSettings(**values["settings"])
    return SettingsEntry(**values)


def store_entries(model: Path, entries: Sequence[SettingsEntry]) -> None:
    """Each replaces the entry of its direction and ensemble size. The others are kept."""
    with lock_path(model / SEARCH_SETTINGS):
        all_entries = (*read_entries(model), *entries)
        by_key = {(each.direction, each.member_count): each for each in all_entries}
        rows = list(map(_ENTRY_SCHEMA.encode_object, by_key.values()))
        write_record(model / SEARCH_SETTINGS, {"entries": rows})


def find_stored_settings(
    models: Sequence[Path], model_files: Sequence[Path], direction: Direction
) -> StoredSettings | None:
    """Those tuned for this ensemble, or else those of its first member that has its own.

    ``model_files`` has the checkpoint or export of each of ``models`` for ``direction``.
    """
    entries = [
        (model, entry)
        for model in models
        for entry in read_entries(model)
        if entry.direction == str(direction) and entry.member_count in (1, len(models))
    ]
    if not entries:
        return None
    for files in (model_files, *([each] for each in model_files)):
        fingerprints = compute_fingerprints(files)
        for _, entry in entries:
            if entry.fingerprints == fingerprints:
                return entry.settings
    print_note(
        f"{entries[0][0] / SEARCH_SETTINGS} was tuned for other checkpoints, so it is not used for "
        f"{direction}; run `aggmtl tune-search` again"
    )
    return None
