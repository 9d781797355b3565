import csv
import json

import openpyxl
import pytest

from fairseq_aggmtl import UserError
from fairseq_aggmtl.readers.formats import read_sheets
from tests import toy
from tests.commands import aggmtl

SPECIAL_TEXTS = ["=1+1", "-2", "@SUM(A1)", "007", "1/2", "a\x01b", "_x0041_", "#N/A", '猫,"犬"']


def make_sheet(directory, *flags):
    files = {
        "source": [*SPECIAL_TEXTS, *(f"source {n}" for n in range(9, 25))],
        "old": [f"old {n}" if n < 20 else "same" for n in range(25)],
        "new": [f"new {n}" if n < 20 else "same" for n in range(25)],
    }
    source, old, new = (toy.write_lines(directory / name, lines) for name, lines in files.items())
    aggmtl("pairwise", "sheet", old, new, "--source", source, "--out", directory / "s.xlsx", *flags)
    return [cells for _, rows in read_sheets(directory / "s.xlsx", None) for _, cells in rows]


def fill_in_answers(rows):
    """The new output wins 15 times and loses twice, with two ties and one left open."""
    for row, answer in zip(rows[1:], ["new"] * 15 + ["old"] * 2 + ["tie", "同じ", ""], strict=True):
        row[-1] = {row[2][:3]: " a.", row[3][:3]: "Ｂ"}.get(answer, answer)
    return rows


def save_csv(path, rows):
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, delimiter=";").writerows(rows)
    return path


def test_the_sheet_is_blind_shuffled_and_all_text(tmp_path):
    header, *rows = make_sheet(tmp_path)
    assert header == ["id", "source", "A", "B", "better"]
    assert sorted(row[2][:3] for row in rows) == ["new"] * 10 + ["old"] * 10
    numbers = [int(row[2].split()[1]) for row in rows]
    assert numbers != sorted(numbers) == list(range(20))
    assert {row[1] for row in rows} > set(SPECIAL_TEXTS)
    sheet = openpyxl.load_workbook(tmp_path / "s.xlsx").active
    assert {cell.data_type for row in sheet for cell in row if cell.value} == {"s"}
    with pytest.raises(UserError, match="already exists"):
        make_sheet(tmp_path)


@pytest.mark.parametrize("extension", ["xlsx", "csv"])
def test_the_tally_undoes_the_shuffle_however_the_sheet_was_saved(tmp_path, extension):
    header, *rows = fill_in_answers(make_sheet(tmp_path))
    rows = [["My notes"], [], header, *sorted(rows, key=lambda row: row[-1])]
    rows.append(["Total", "", "", "", "19"])
    if extension == "csv":
        save_csv(tmp_path / "s.csv", rows)
    else:
        workbook = openpyxl.Workbook()
        for row in rows:
            workbook.active.append([cell.replace("\x01", "") for cell in row])
        for index in (0, 2):
            notes = workbook.create_sheet(f"Notes {index}", index)
            notes.append(["Judged on Monday"])
            notes.append([rows[3][0], "hard to decide", "", "", "A"])
        workbook.save(tmp_path / "s.xlsx")
    result = json.loads(aggmtl("pairwise", "tally", tmp_path / f"s.{extension}", "--json"))
    counts = [result[key] for key in ("wins", "ties", "unanswered", "identical", "winner")]
    assert counts == [[2, 15], 2, 1, 5, str(tmp_path / "new")]
    assert result["p"] == pytest.approx(2 * (1 + 17 + 136) / 2**17)


def test_a_wrong_answer_or_key_is_named(tmp_path):
    rows = fill_in_answers(make_sheet(tmp_path))
    with pytest.raises(UserError, match="no answers"):
        aggmtl("pairwise", "tally", tmp_path / "s.xlsx")
    make_sheet(tmp_path / "other", "--seed", 2)
    with pytest.raises(UserError, match="row 2: the id .* is not in"):
        aggmtl("pairwise", "tally", save_csv(tmp_path / "other/s.csv", rows))
    with pytest.raises(UserError, match="row 22: .* twice"):
        aggmtl("pairwise", "tally", save_csv(tmp_path / "s.csv", [*rows, rows[1]]))
    rows[3][-1] = "maybe"
    with pytest.raises(UserError, match="row 4: 'maybe' is not an answer"):
        aggmtl("pairwise", "tally", save_csv(tmp_path / "s.csv", rows))


@pytest.mark.parametrize(
    "content",
    [
        b'{"format": 1}',
        b"[1, 2]",
        b'{"format": "1", "rows": {}}',
        b'{"format": 1, "systems": ["a", "b"], "identical": 0, "rows": {"s0000-001": 1}}',
        b"PK\x03\x04\xff",
        b"",
    ],
)
def test_a_file_that_is_not_a_key_is_refused(tmp_path, content):
    sheet = save_csv(tmp_path / "s.csv", [["id", "better"], ["s0000-001", "A"]])
    (tmp_path / "wrong.json").write_bytes(content)
    with pytest.raises(UserError, match="wrong.json is not the key of a sheet; give --key"):
        aggmtl("pairwise", "tally", sheet, "--key", tmp_path / "wrong.json")
