"""A run directory: checkpoints, the tokenizer's files, and the record of the training."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import mean
from types import SimpleNamespace
from typing import Any, NamedTuple

from fairseq_aggmtl.storage.manifest import (
    FORMAT,
    read_record,
    report_damage,
    strip_format_number,
    write_record,
)
from fairseq_aggmtl.tokenization.external_tokenizer import load_tokenizer
from fairseq_aggmtl.tokenization.tokenizer import Tokenizer
from fairseq_aggmtl.utils.errors import UserError
from fairseq_aggmtl.utils.schema import Field, Schema

LAST = "checkpoint_last.pt"
BEST = "checkpoint_best.pt"
HISTORY = "history.json"
LOG = "training.log"
STATE_KEY, PROGRESS_KEY = "aggmtl", "progress"  # in a checkpoint's task_state
_LEXICAL_TABLES_KEY = "lexical_tables"  # likewise

FORMAT_1_TAG_SLOTS = {  # the styles followed, numbered by the data directory
    name: slot
    for slot, name in enumerate(
        (
            *(f"<task {tag}>" for tag in ("MT", "ST", "IM")),
            *(f"<to {lang}>" for lang in ("ja", "en", "zh")),
            *(f"<origin {origin}>" for origin in ("REAL", "SYNTH", "BACK", "FORWARD")),
        )
    )
}

_TAGS_SCHEMA = Schema(  # the attributes are those of TagScheme
    Field("task", "task", bool),
    Field("language", "language", bool),
    Field("styles", "styles", list[str] | dict[str, int]),  # format 1 maps them to numbers
    Field("default_styles", "default_styles", dict[str, str]),
    Field("origin", "origin", bool),
    Field("split_origin", "split_origin", bool),
    Field("slots", "slots", dict[str, int], required=False),
)
_DIRECTED_TASK_SCHEMA = Schema(
    Field("name", "name", str),
    Field("source", "source", str),
    Field("target", "target", str),
    Field("tag", "tag", str),
    Field("is_translation", "is_translation", bool),
)
_RUN_SCHEMA = Schema(
    Field("dictionary", "dictionary", str),
    Field("tasks", "tasks", dict[str, float]),
    Field("directed_tasks", "directed_tasks", list[Any], required=False),
    Field("tags", "tags", _TAGS_SCHEMA),
    Field("corpora", "corpora", dict[str, str]),
    # Earlier versions require this key. On reading, the next one replaces its value.
    Field("usual_source", "longest_source", int, required=False),
    Field("longest_source", "longest_source", int),
    Field("has_placeholders", "has_placeholders", bool, required=False),
)
_VALIDATION_SCHEMA = Schema(
    Field("updates", "updates", int),
    Field("epoch", "epoch", int),
    Field("seconds", "seconds", float),
    Field("bleu", "bleu", dict[str, float]),
    Field("loss", "loss", dict[str, float]),
)
_HISTORY_SCHEMA = Schema(Field("validations", "validations", list[Any]))
_PROGRESS_SCHEMA = Schema(
    Field("best", "best_bleu", dict[str, float], required=False),
    Field("patience", "patience_state", dict[str, Any], required=False),
    Field("history", "history", list[Any], required=False),
    Field("decay_start", "decay_start", int | None, required=False),
    Field("data_directory", "data_directory", str | None, required=False),
)


class DirectedTaskRecord(NamedTuple):
    """What decoding needs of a task, so that it need not be registered."""

    name: str
    source: str
    target: str
    tag: str
    is_translation: bool


@dataclass(frozen=True)
class RunRecord:
    dictionary: str  # the tokenizer's fingerprint
    tasks: dict[str, float]  # each task's weight
    directed_tasks: list[DirectedTaskRecord]  # empty in format 1, which has only built-in tasks
    tags: dict[str, Any]
    corpora: dict[str, str]  # each training corpus's digest
    longest_source: int  # in tokens
    has_placeholders: bool = False  # whether training taught the model to carry them

    def to_stored(self) -> dict[str, Any]:
        values = vars(self) | {
            "directed_tasks": list(map(_DIRECTED_TASK_SCHEMA.encode_object, self.directed_tasks)),
            "tags": SimpleNamespace(**self.tags),
        }
        return _RUN_SCHEMA.encode_object(SimpleNamespace(**values))

    @classmethod
    def from_stored(cls, record: object, path: Path | str) -> "RunRecord":
        with report_damage(path):
            values = _RUN_SCHEMA.decode_record(record)
            values["directed_tasks"] = [
                DirectedTaskRecord(**_DIRECTED_TASK_SCHEMA.decode_record(row))
                for row in values.get("directed_tasks", [])
            ]
            if "slots" not in values["tags"]:
                values["tags"] = _migrate_tags(values["tags"])
            return cls(**values)


def _migrate_tags(tags: Mapping[str, Any]) -> dict[str, Any]:
    """Names the fixed slots of format 1."""
    numbers = dict(tags["styles"])
    slots = {f"<style {style}>": len(FORMAT_1_TAG_SLOTS) + n for style, n in numbers.items()}
    return {**tags, "styles": list(numbers), "slots": FORMAT_1_TAG_SLOTS | slots}


@dataclass(frozen=True)
class Validation:
    """The results of one validation."""

    updates: int
    epoch: int
    seconds: float  # of training so far, validation included
    bleu: dict[str, float]  # by direction; empty where the text encoding is unknown
    loss: dict[str, float]  # by task, in bits

    @property
    def mean_bleu(self) -> float:
        return mean(self.bleu.values())


@dataclass
class Progress:
    """The state that a resumed run needs beside fairseq's own. Every checkpoint carries it."""

    best_bleu: dict[str, float] = field(default_factory=dict)  # by direction
    patience_state: dict[str, Any] = field(default_factory=dict)  # fairseq's own counters
    history: list[Validation] = field(default_factory=list)
    # The update at which --patience triggered, or 0. In format 1, where that ended a run, None.
    decay_start: int | None = None
    data_directory: str | None = None  # absolute

    def as_state(self) -> dict[str, Any]:
        values = vars(self) | {"history": _encode_history(self.history)}
        return {PROGRESS_KEY: _PROGRESS_SCHEMA.encode_object(SimpleNamespace(**values))}

    @classmethod
    def from_state(cls, task_state: Mapping[str, Any]) -> "Progress":
        with report_damage(task_state.get("location", ModelMetadata.location)):
            values = _PROGRESS_SCHEMA.decode_record(task_state.get(PROGRESS_KEY, {}))
            values["history"] = _decode_history(values.get("history", []))
            return cls(**values)


def write_history(run: Path, history: Sequence[Validation]) -> None:
    write_record(run / HISTORY, {"validations": _encode_history(history)})


def read_history(run: Path) -> list[Validation]:
    with report_damage(run / HISTORY):
        return _decode_history(read_record(run / HISTORY, _HISTORY_SCHEMA)["validations"])


def _encode_history(history: Sequence[Validation]) -> list[dict[str, Any]]:
    return list(map(_VALIDATION_SCHEMA.encode_object, history))


def _decode_history(rows: Sequence[object]) -> list[Validation]:
    return [Validation(**_VALIDATION_SCHEMA.decode_record(row)) for row in rows]


@dataclass(frozen=True)
class ModelMetadata:
    """All that is needed, beside the weights, to use a model. Every checkpoint carries it."""

    tokenizer: Tokenizer
    record: RunRecord
    location: str = "the checkpoint"
    # By direction, each a serialized LexicalTable. An export has a vocabulary map instead.
    lexical_tables: Mapping[str, bytes] = field(default_factory=dict, repr=False)

    def as_state(self) -> dict[str, Any]:
        return {
            STATE_KEY: {"format": FORMAT, "codec": self.tokenizer.files, **self.record.to_stored()},
            _LEXICAL_TABLES_KEY: dict(self.lexical_tables),
        }

    @classmethod
    def from_state(
        cls, task_state: Mapping[str, Any], *, ja_dict: str | None = None
    ) -> "ModelMetadata":
        location = task_state.get("location", cls.location)
        if STATE_KEY not in task_state:
            raise UserError(f"{location} was not trained with --task agg_multitask")
        fields = strip_format_number(task_state[STATE_KEY], location)
        tokenizer = load_tokenizer(fields.pop("codec"), ja_dict=ja_dict)
        record = RunRecord.from_stored(fields, location)
        return cls(tokenizer, record, location, task_state.get(_LEXICAL_TABLES_KEY, {}))

    def check_dictionary(self, tokenizer: Tokenizer, location: Path | str) -> None:
        if self.tokenizer.fingerprint != tokenizer.fingerprint:
            raise UserError(
                f"{self.location} was trained with another dictionary than {location}; "
                "use models and data from one `aggmtl prepare` or fairseq-preprocess"
            )

    def check_extended_dictionary(self, tokenizer: Tokenizer, location: Path | str) -> None:
        """``check_dictionary``, but ``tokenizer`` may have been extended since the training."""
        if not tokenizer.extends(self.tokenizer):
            self.check_dictionary(tokenizer, location)


def format_best_checkpoint_name(direction: str) -> str:
    return f"checkpoint_best_{direction}.pt"


def find_checkpoint(model: Path, direction: str | None) -> Path:
    """A checkpoint itself, or a run's best one for ``direction``, such as ``ja-en``."""
    if model.is_file():
        return model
    if not model.is_dir():
        raise UserError(f"{model} does not exist; give a run, a checkpoint or an export")
    names = [format_best_checkpoint_name(direction)] if direction else []
    for name in (*names, BEST, LAST):
        if (model / name).is_file():
            return model / name
    raise UserError(f"{model} holds no checkpoint; give the --save-dir of a training run")
