"""A step: the unit of resumable work, which makes one file or directory from its inputs."""

import shutil
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any

from fairseq_aggmtl.storage.manifest import read_record, write_record
from fairseq_aggmtl.utils.atomic import lock_path, make_directory, report_write_errors
from fairseq_aggmtl.utils.errors import UserError
from fairseq_aggmtl.utils.progress import print_note
from fairseq_aggmtl.utils.schema import Field, Schema
from fairseq_aggmtl.workflow.fingerprints import compute_path_digest

_RECORD_SCHEMA = Schema(
    Field("fingerprint", "fingerprint", str), Field("inputs", "input_digests", dict[str, str])
)


@dataclass(frozen=True)
class Step:
    output: Path
    # Stored beside the output. None if the name of a parent directory contains the fingerprint.
    fingerprint: str | None = None
    input_digests: Mapping[str, str] = field(default_factory=dict)  # by path
    # The writer gets ``output`` itself, and must lock it, and resume or refuse what it finds.
    in_place: bool = False

    def is_finished(self) -> bool:
        if not self.output.exists():
            return False
        return self.fingerprint is None or self.fingerprint == self.read_record().get("fingerprint")

    def read_record(self) -> dict[str, Any]:
        """The ``fingerprint`` and ``input_digests`` that made the output, if they are stored."""
        path = self._get_hidden_path("step")
        return read_record(path, _RECORD_SCHEMA) if path.exists() and self.output.exists() else {}

    def run(self, write: Callable[[Path], object]) -> bool:
        """Call ``write`` with the path to create, unless the step is finished. Returns whether."""
        if self.is_finished():
            return False
        make_directory(self.output.parent)
        lock = nullcontext() if self.in_place else lock_path(self.output)
        with lock, report_write_errors(self.output):
            if self.is_finished():
                return False
            if self.in_place:
                self._get_hidden_path("step").unlink(missing_ok=True)
                write(self.output)
                self._check_written(self.output)
            else:
                self._write_atomically(write)
            if self.fingerprint:
                write_record(self._get_hidden_path("step"), _RECORD_SCHEMA.encode_object(self))
        return True

    def _write_atomically(self, write: Callable[[Path], object]) -> None:
        partial = self._get_hidden_path("partial")
        _remove_path(partial)  # left by a killed process
        try:
            write(partial)
            self._check_written(partial)
            self._get_hidden_path("step").unlink(missing_ok=True)
            if self.output.exists():
                if _have_equal_contents(self.output, partial):
                    return
                self._back_up_output()
            partial.replace(self.output)
        finally:
            _remove_path(partial)

    def _check_written(self, path: Path) -> None:
        if not path.exists():
            raise UserError(f"the command did not write {self.output}; check its output argument")

    def _back_up_output(self) -> None:
        candidates = (Path(f"{self.output}.old-{number}") for number in count(1))
        backup = self.output.rename(next(path for path in candidates if not path.exists()))
        print_note(f"{self.output} was made from other inputs; that version is now {backup}")

    def _get_hidden_path(self, suffix: str) -> Path:
        return self.output.with_name(f".{self.output.name}.{suffix}")


def _have_equal_contents(first: Path, second: Path) -> bool:
    return compute_path_digest(str(first), exclude=second) == compute_path_digest(
        str(second), exclude=first
    )


def _remove_path(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
