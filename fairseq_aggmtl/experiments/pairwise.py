"""A blind A/B sheet for a person to fill in, and its tally."""

import hashlib
import json
import random
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import comb
from pathlib import Path
from typing import Any

import openpyxl
from openpyxl.styles import Alignment, Font
from openpyxl.worksheet.datavalidation import DataValidation

from fairseq_aggmtl.evaluation.files import align_files
from fairseq_aggmtl.evaluation.scores import SIGNIFICANCE_LEVEL
from fairseq_aggmtl.languages.tokens import normalize_line
from fairseq_aggmtl.readers.formats import read_sheets
from fairseq_aggmtl.readers.headings import normalize_heading
from fairseq_aggmtl.readers.text_files import read_lines
from fairseq_aggmtl.storage.manifest import strip_format_number, write_record
from fairseq_aggmtl.utils.atomic import (
    check_path_unused,
    lock_path,
    make_directory,
    write_file_atomically,
)
from fairseq_aggmtl.utils.errors import UserError

_ID, _ANSWER, _TIE = "id", "better", "tie"
_ID_PATTERN = re.compile(r"s[0-9a-f]{4}-\d+")
_SIDES = {"a": 0, "b": 1}
_TIES = ("tie", "t", "=", "same", "同じ", "同等", "引き分け", "相同")
# What a workbook cannot hold as it is, and text that would be read as such an escape.
_NEEDS_ESCAPE = re.compile("[\0-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


@dataclass(frozen=True)
class Tally:
    systems: list[str]
    wins: list[int]
    ties: int
    unanswered: int
    identical: int  # lines of the test set that were left off the sheet
    p: float  # of the two-sided sign test, without the ties
    winner: str | None  # if the difference is significant


def get_key_path(sheet: Path) -> Path:
    return sheet.with_suffix(".key.json")


def write_sheet(
    systems: Sequence[Path],
    source: Path,
    reference: Path | None,
    output_path: Path,
    *,
    size: int,
    seed: int,
    encoding: str | None,
) -> int:
    """Write the sheet and its key. Returns the number of rows."""
    if output_path.suffix.lower() != ".xlsx":
        raise UserError(
            f"{output_path} must end in .xlsx; a CSV file cannot keep a sentence as text"
        )
    context_paths = {"source": source, **({"reference": reference} if reference else {})}
    paths = [*context_paths.values(), *systems]
    texts = align_files(
        paths, [list(map(normalize_line, read_lines(path, encoding))) for path in paths]
    )
    *context, first, second = texts
    differing_indices = [line for line in range(len(first)) if first[line] != second[line]]
    if not differing_indices:
        raise UserError(f"{systems[0]} and {systems[1]} are the same; there is nothing to judge")
    # The texts are in the seed, so that two sheets share neither their ids nor their sides.
    digest = hashlib.sha256(repr([texts, size, seed]).encode()).hexdigest()
    rng = random.Random(digest)
    lines = rng.sample(differing_indices, min(size, len(differing_indices)))
    sides = rng.sample([number % 2 for number in range(len(lines))], len(lines))  # half each way
    rows, key = [[_ID, *context_paths, "A", "B", _ANSWER]], {}
    for number, (line, side) in enumerate(zip(lines, sides, strict=True), start=1):
        name = f"s{digest[:4]}-{number:03}"
        pair = [second[line], first[line]] if side else [first[line], second[line]]
        rows.append([name, *(each[line] for each in context), *pair, ""])
        key[name] = {"line": line + 1, "system_in_a": side}
    make_directory(output_path.parent)
    with lock_path(output_path):
        check_path_unused(output_path)
        check_path_unused(get_key_path(output_path))
        with write_file_atomically(output_path) as partial:
            _build_workbook(rows).save(partial)
            record = {
                "systems": list(map(str, systems)),
                "identical": len(first) - len(differing_indices),
            }
            write_record(get_key_path(output_path), {**record, "rows": key})
    return len(lines)


def _build_workbook(rows: Sequence[Sequence[str]]) -> openpyxl.Workbook:
    workbook = openpyxl.Workbook()
    sheet = workbook.active
    for number, row in enumerate(rows, start=1):
        for column, text in enumerate(row, start=1):
            cell = sheet.cell(
                number, column, _NEEDS_ESCAPE.sub(lambda m: f"_x{ord(m[0]):04X}_", text)
            )
            cell.data_type, cell.number_format = "s", "@"  # never a formula, a number or a date
            cell.alignment = Alignment(wrap_text=True, vertical="top")
            cell.font = Font(bold=number == 1)
            sheet.column_dimensions[cell.column_letter].width = 45 if 1 < column < len(row) else 11
    choices = DataValidation(
        "list", formula1=f'"A,B,{_TIE}"', prompt="Which is better: A, B or tie?"
    )
    choices.showInputMessage = True
    choices.add(f"{cell.column_letter}2:{cell.coordinate}")
    sheet.add_data_validation(choices)
    sheet.freeze_panes = "A2"
    return workbook


def tally_answers(sheet: Path, key_path: Path, encoding: str | None) -> Tally:
    key = _read_key(key_path)
    remaining_rows = dict(key["rows"])
    counts: Counter[int | str] = Counter()
    for location, name, answer in _read_answers(sheet, encoding):
        if name not in remaining_rows:
            problem = "is there twice" if name in key["rows"] else f"is not in {key_path}"
            raise UserError(f"{location}: the id {name!r} {problem}; check the sheet and --key")
        system_in_a = remaining_rows.pop(name)["system_in_a"]
        if answer in _SIDES:
            counts[system_in_a ^ _SIDES[answer]] += 1
        elif answer in _TIES:
            counts[_TIE] += 1
        elif answer:
            raise UserError(f"{location}: {answer!r} is not an answer; write A, B or tie")
    if not counts:
        raise UserError(f"{sheet} has no answers; write A, B or tie under '{_ANSWER}', and save it")
    wins = [counts[0], counts[1]]
    p = min(2 * sum(comb(sum(wins), k) for k in range(min(wins) + 1)) / 2 ** sum(wins), 1.0)
    unanswered = len(key["rows"]) - counts.total()
    winner = key["systems"][wins[1] > wins[0]] if p < SIGNIFICANCE_LEVEL else None
    return Tally(key["systems"], wins, counts[_TIE], unanswered, key["identical"], p, winner)


def _read_key(path: Path) -> dict[str, Any]:
    advice = "give --key the .key.json file that `aggmtl pairwise sheet` wrote beside the sheet"
    if not path.is_file():
        raise UserError(
            f"{path} {'is not a file' if path.exists() else 'does not exist'}; {advice}"
        )
    try:
        record = json.loads(path.read_bytes())
    except (ValueError, RecursionError):
        record = None
    match record:
        case {
            "format": int(),
            "systems": [str(), str()],
            "identical": int(),
            "rows": dict(rows),
        } if all(
            isinstance(row, dict) and row.get("system_in_a") in (0, 1) for row in rows.values()
        ):
            return strip_format_number(record, path)
    raise UserError(f"{path} is not the key of a sheet; {advice}")


def _read_answers(path: Path, encoding: str | None) -> Iterator[tuple[str, str, str]]:
    """Each answer row's location, id and answer. A worksheet without the headings is skipped."""
    has_headings = False
    for title, rows in read_sheets(path, encoding):
        location = path if title == path.name else f"{path} [{title}]"
        columns: list[int] = []
        for number, cells in rows:
            cells = list(map(normalize_heading, cells))
            if {_ID, _ANSWER} <= set(cells):
                columns, has_headings = [cells.index(_ID), cells.index(_ANSWER)], True
            elif columns:
                name, answer = (cells[column] if column < len(cells) else "" for column in columns)
                answer = answer.rstrip(".。")
                # Other rows are the judge's notes or totals.
                if _ID_PATTERN.fullmatch(name) or answer in (*_SIDES, *_TIES):
                    yield f"{location}, row {number:,}", name, answer
    if not has_headings:
        raise UserError(f"{path} has no row with the headings '{_ID}' and '{_ANSWER}'")
