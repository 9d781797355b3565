"""Reads the translations and validation histories of one table's finished cells."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from fairseq_aggmtl.evaluation.scores import compute_bleu_counts
from fairseq_aggmtl.experiments.table import RUN, TRAINED, Row, Table
from fairseq_aggmtl.multitask.direction import Direction
from fairseq_aggmtl.storage.manifest import read_tokenizer
from fairseq_aggmtl.storage.run import Validation, read_history
from fairseq_aggmtl.utils.errors import UserError
from fairseq_aggmtl.workflow.provenance import Provenance, read_provenance


@dataclass(frozen=True)
class ParallelText:
    sources: list[str]
    references: list[str]


@dataclass(frozen=True)
class Result:
    """One system, with an entry for each finished seed. An ensemble is like a single seed."""

    name: str
    flags: str
    outputs: dict[Direction, list[list[str]]]
    counts: dict[Direction, NDArray[np.int32]]  # BLEU's [seeds, sentences, statistics]
    histories: list[list[Validation]]  # none for an ensemble


@dataclass(frozen=True)
class Results:
    texts: dict[Direction, ParallelText]
    systems: list[Result]
    ensembles: list[Result]
    unfinished: list[str]  # cells
    provenances: dict[Provenance, list[str]]  # the finished cells that have each


def read_results(work: Path, table: Table) -> Results:
    texts = _read_parallel_texts(work, table)
    results = Results(texts, [], [], [], {})

    def select_finished(cells: Iterable[str]) -> list[Path]:
        directories = [work / cell for cell in cells]
        finished = [
            path
            for path in directories
            if all((path / name).exists() for name in table.outputs.values())
        ]
        results.unfinished.extend(
            directory.name for directory in directories if directory not in finished
        )
        for directory in finished:
            training = [TRAINED] if (directory / TRAINED).exists() else []  # not in an ensemble
            for provenance in read_provenance(directory, [*training, *table.outputs.values()]):
                results.provenances.setdefault(provenance, []).append(directory.name)
        return finished

    def read_result(row: Row, directories: list[Path], histories: list[list[Validation]]) -> Result:
        outputs = {
            direction: [
                _read_output(directory / name, texts[direction]) for directory in directories
            ]
            for direction, name in table.outputs.items()
        }
        counts = {
            direction: _compute_sentence_counts(
                lines, texts[direction].references, direction.target
            )
            for direction, lines in outputs.items()
        }
        return Result(row.system, row.flags, outputs, counts, histories)

    for row in table.rows:
        if seeds := select_finished(row.cells):
            results.systems.append(
                read_result(row, seeds, [read_history(seed / RUN) for seed in seeds])
            )
        if row.ensemble and (ensemble_cells := select_finished([row.ensemble])):
            results.ensembles.append(read_result(row, ensemble_cells, []))
    return results


def _read_lines(path: Path) -> list[str]:
    return path.read_bytes().decode().split("\n")[:-1]


def _read_parallel_texts(work: Path, table: Table) -> dict[Direction, ParallelText]:
    data_directory = (work / next(iter(table.corpora.values()))).parent.parent
    remove_word_spaces = read_tokenizer(data_directory).pre_tokenizer.remove_word_spaces

    def read_text(corpus: str, lang: str) -> list[str]:
        return [
            remove_word_spaces(line, lang) for line in _read_lines(work / corpus / f"{lang}.txt")
        ]

    return {
        direction: ParallelText(*(read_text(corpus, lang) for lang in direction))
        for direction, corpus in table.corpora.items()
    }


def _read_output(path: Path, text: ParallelText) -> list[str]:
    lines = _read_lines(path)
    if len(lines) != len(text.references):
        raise UserError(f"{path} has gained or lost lines; delete it and run the experiment again")
    return lines


def _compute_sentence_counts(
    outputs: list[list[str]], references: list[str], lang: str
) -> NDArray[np.int32]:
    return np.array(
        [
            [
                compute_bleu_counts([line], [reference], lang)
                for line, reference in zip(lines, references, strict=True)
            ]
            for lines in outputs
        ],
        dtype=np.int32,
    )
