"""A job that is split into chunks, each of which is a step that any process may run."""

import glob
import shutil
from dataclasses import dataclass
from pathlib import Path

from fairseq_aggmtl.utils.errors import UserError
from fairseq_aggmtl.workflow.steps import Step


@dataclass(frozen=True)
class ChunkedJob:
    """The chunks are stored beside ``output``, in a directory named by the fingerprint."""

    output: Path
    fingerprint: str
    chunk_count: int

    @property
    def directory(self) -> Path:
        return self.output.with_name(f".{self.output.name}+{self.fingerprint}.work")

    def list_steps(self) -> list[Step]:
        return [Step(self.directory / f"{index:06}.json") for index in range(self.chunk_count)]

    def list_remaining(self, shard_id: int = 0, shard_count: int = 1) -> dict[int, Step]:
        """One shard's unfinished steps, by chunk index."""
        steps = list(enumerate(self.list_steps()))[shard_id::shard_count]
        return {index: step for index, step in steps if not step.is_finished()}

    def check_no_conflict(self) -> None:
        """Refuse to abandon the finished chunks of a job with the same output and other inputs."""
        for other in self.output.parent.glob(f".{glob.escape(self.output.name)}+*.work"):
            if other != self.directory and any(other.glob("[0-9]*.json")):
                raise UserError(
                    f"{self.output.name} was begun with another model, text or settings; "
                    f"remove {other} or use another --name"
                )

    def remove_chunks(self) -> None:
        shutil.rmtree(self.directory, ignore_errors=True)
