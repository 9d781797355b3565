"""Which checkpoint of a run, or which model of an export, translates a direction."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from fairseq_aggmtl.multitask.direction import Direction
from fairseq_aggmtl.multitask.task_set import TaskSet
from fairseq_aggmtl.storage.manifest import (
    EXPORT_MANIFEST,
    read_record,
    read_tokenizer,
    write_record,
)
from fairseq_aggmtl.storage.run import ModelMetadata, RunRecord, find_checkpoint
from fairseq_aggmtl.utils.schema import Field, Schema

_EXPORT_SCHEMA = Schema(
    Field("quantization", "quantization", str),
    Field("run", "run", dict),
    Field("models", "model_names", dict[str, str], required=False),
)


def find_direction_checkpoint(model: Path, direction: Direction, task_set: TaskSet) -> Path:
    """A direction that copies a language has no dev BLEU, and uses one into that language."""
    source, target = direction
    if source == target:
        source = next(iter(task_set.list_sources(target)), source)
    return find_checkpoint(model, str(Direction(source, target)))


class Export(NamedTuple):
    path: Path
    metadata: ModelMetadata
    model_names: Mapping[str, str]  # the subdirectory for each direction's name

    def get_model_directory(self, direction: Direction) -> Path:
        """Format 1 lists no names, and has one model for each target."""
        return self.path / self.model_names.get(str(direction), f"to-{direction.target}")


def read_export(path: Path, ja_dict: str | None = None) -> Export:
    manifest = read_record(path / EXPORT_MANIFEST, _EXPORT_SCHEMA)
    record = RunRecord.from_stored(manifest["run"], path / EXPORT_MANIFEST)
    metadata = ModelMetadata(read_tokenizer(path, ja_dict=ja_dict), record, str(path))
    return Export(path, metadata, manifest.get("model_names", {}))


def write_export_manifest(
    path: Path, metadata: ModelMetadata, quantization: str, model_names: Mapping[Direction, str]
) -> None:
    fields = {
        "quantization": quantization,
        "run": metadata.record.to_stored(),
        "models": {str(direction): name for direction, name in model_names.items()},
    }
    write_record(path / EXPORT_MANIFEST, fields)
