"""The record of the code and device that made each output of a cell."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fairseq_aggmtl.storage.manifest import read_record, report_damage, write_record
from fairseq_aggmtl.utils.schema import Field, Schema
from fairseq_aggmtl.workflow.devices import describe_device

PROVENANCE_RECORD = "provenance.json"

_PACKAGE = Path(__file__).parent.parent


@dataclass(frozen=True)
class Provenance:
    code: str | None  # both are None for a result from before provenance was recorded
    device: str | None


UNRECORDED = Provenance(None, None)

_SCHEMA = Schema(Field("code", "code", str | None), Field("device", "device", str | None))
_FILE_SCHEMA = Schema(Field("results", "results", dict[str, list[Any]]))


def get_current_provenance(*, cpu_only: bool) -> Provenance:
    code = (
        f"fairseq_aggmtl {version('fairseq_aggmtl')} (source {compute_source_digest(_PACKAGE)}), "
        f"fairseq {version('fairseq-fixed')}, torch {version('torch')}"
    )
    return Provenance(code, describe_device(cpu_only=cpu_only))


def compute_source_digest(package: Path) -> str:
    """Equal for a checkout and a wheel of the same code, and changed by any edit."""
    digest = hashlib.sha256()
    for path in sorted(package.rglob("[!.]*.py")):
        digest.update(f"{path.relative_to(package)}\0".encode() + path.read_bytes())
    return digest.hexdigest()[:8]


def record_provenance(cell: Path, output_name: str, current: Provenance, *, resumes: bool) -> None:
    """Call before the command that makes ``output_name``. A resumed one has several provenances."""
    earlier = read_provenance(cell, [output_name]) if resumes else []
    results = _read_results(cell) | {output_name: list(dict.fromkeys([*earlier, current]))}
    records = {name: list(map(_SCHEMA.encode_object, each)) for name, each in results.items()}
    write_record(cell / PROVENANCE_RECORD, {"results": records})


def read_provenance(cell: Path, results: Iterable[str]) -> list[Provenance]:
    """The distinct provenances of a cell's ``results``."""
    recorded = _read_results(cell)
    return list(
        dict.fromkeys(p for output_name in results for p in recorded.get(output_name, [UNRECORDED]))
    )


def _read_results(cell: Path) -> dict[str, list[Provenance]]:
    path = cell / PROVENANCE_RECORD
    if not path.exists():
        return {}
    with report_damage(path):
        return {
            output_name: [Provenance(**_SCHEMA.decode_record(record)) for record in records]
            for output_name, records in read_record(path, _FILE_SCHEMA)["results"].items()
        }
