"""The record of one experiment: its systems, and the paths of their runs and translations."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fairseq_aggmtl.multitask.direction import Direction
from fairseq_aggmtl.storage.manifest import read_record, report_damage, write_record
from fairseq_aggmtl.utils.errors import UserError
from fairseq_aggmtl.utils.schema import Field, Schema

TABLES = "tables"
RUN = "run"  # in a cell's directory
TRAINED = "trained"  # the output of a cell's training command


@dataclass(frozen=True)
class Row:
    """Its directories are relative to the experiment's, which can therefore be moved."""

    system: str
    flags: str
    cells: list[str]  # one for each seed
    ensemble: str | None


@dataclass(frozen=True)
class Table:
    name: str
    setting: str  # a description for the report
    corpora: dict[Direction, str]  # the relative directory of the raw text to translate
    outputs: dict[Direction, str]  # the file name of its translation in each cell
    rows: list[Row]  # the first is the baseline
    text_processing: bool = False  # in translating; earlier releases had none

    def save(self, work: Path) -> None:
        (work / TABLES).mkdir(exist_ok=True)
        record = {
            "name": self.name,
            "setting": self.setting,
            "corpus": {str(direction): path for direction, path in self.corpora.items()},
            "outputs": {str(direction): name for direction, name in self.outputs.items()},
            "rows": list(map(_ROW_SCHEMA.encode_object, self.rows)),
            "text_processing": self.text_processing,
        }
        write_record(work / TABLES / f"{self.name}.json", record)


_ROW_SCHEMA = Schema(
    Field("system", "system", str),
    Field("flags", "flags", str),
    Field("cells", "cells", list[str]),
    Field("ensemble", "ensemble", str | None),
)
_TABLE_SCHEMA = Schema(
    Field("name", "name", str),
    Field("setting", "setting", str),
    Field("corpus", "corpus", dict[str, str] | str),  # format 1 has one for all directions
    Field("outputs", "outputs", dict[str, str]),
    Field("rows", "rows", list[Any]),
    Field("text_processing", "text_processing", bool, required=False),
)


def read_tables(work: Path) -> list[Table]:
    paths = sorted((work / TABLES).glob("[!.]*.json"))
    if not paths:
        raise UserError(f"{work} holds no experiment; give the WORK directory of a recipe")
    return [_read_table(work, path) for path in paths]


def _read_table(work: Path, path: Path) -> Table:
    fields = read_record(path, _TABLE_SCHEMA)
    corpora, outputs = {}, {}
    with report_damage(path):
        rows = [Row(**_ROW_SCHEMA.decode_record(row)) for row in fields["rows"]]
        for name, output_name in fields["outputs"].items():
            corpus = fields["corpus"]
            if not (directory := corpus if isinstance(corpus, str) else corpus.get(name)):
                raise ValueError(f"{name} has no corpus")
            streams = [text.stem for text in (work / directory).iterdir() if text.suffix == ".txt"]
            direction = Direction.parse(name, streams)
            corpora[direction], outputs[direction] = directory, output_name
    text_processing = fields.get("text_processing", Table.text_processing)
    return Table(fields["name"], fields["setting"], corpora, outputs, rows, text_processing)
