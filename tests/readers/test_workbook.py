import datetime
import io
import zipfile

import openpyxl
import pytest
from openpyxl.styles import Font

from fairseq_aggmtl import UserError
from fairseq_aggmtl.readers.formats import read_sheets
from tests.readers.files import PAIRS, get_drop_reasons, read_pairs, read_rows

STRICT = "http://purl.oclc.org/ooxml"


def create_workbook(*sheets):
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for number, rows in enumerate(sheets, start=1):
        sheet = workbook.create_sheet(f"S{number}")
        for row in rows:
            sheet.append(row)
    return workbook


def save_workbook(workbook):
    content = io.BytesIO()
    workbook.save(content)
    return content.getvalue()


def test_every_sheet_is_read_or_counted(tmp_path):
    preamble = [["Corpus"], [], ["Japanese", "ENGLISH"]]
    workbook = create_workbook(
        [["Notes only"]],
        [*preamble, *PAIRS[:2]],
        [*preamble, (*PAIRS[2], "review"), PAIRS[3], (2026, "=1+1")],
        [],
    )
    workbook["S3"]["B6"].data_type = "s"
    rows = read_rows(tmp_path, "a.xlsx", save_workbook(workbook))
    assert [row.texts for row in rows if not row.drop_reason] == [*PAIRS, ("2026", "=1+1")]
    assert [(row.texts[0], row.drop_reason) for row in rows if row.drop_reason] == [
        ("Notes only", "no ja-en columns in sheet 'S1'"),
        ("Corpus", "title row"),
        ("Corpus", "title row"),
    ]


def test_a_cell_is_read_as_displayed_or_its_row_is_dropped(tmp_path):
    values = [0.25, datetime.date(2026, 5, 5), "#DIV/0!", "=A1", 0.1 + 0.2, True]
    workbook = create_workbook([*PAIRS, *(("値", value) for value in values)])
    workbook["S1"]["B5"].number_format = "0%"
    rows = read_rows(tmp_path, "a.xlsx", save_workbook(workbook), columns=["1", "2"])
    assert get_drop_reasons(rows) == {
        5: "date or formatted number",
        6: "date or formatted number",
        7: "error cell",
        8: "formula without a value",
    }
    assert [row.texts[1] for row in rows[8:]] == ["0.3", "TRUE"]


def test_an_empty_styled_cell_does_not_widen_its_row(tmp_path):
    workbook = create_workbook(PAIRS)
    for number in range(1, 10):
        workbook["S1"][f"XFD{number}"].font = Font(bold=True)
    workbook.save(tmp_path / "a.xlsx")
    sheets = {title: list(rows) for title, rows in read_sheets(tmp_path / "a.xlsx", None)}
    assert sheets == {"S1": list(enumerate(map(list, PAIRS), start=1))}


def test_a_strict_workbook_with_shared_strings_and_phonetic_guides_is_read(tmp_path):
    def format_relationships(**targets):
        entries = "".join(
            f'<Relationship Id="{name}" Type="{STRICT}/officeDocument/relationships/{name}" '
            f'Target="{target}"/>'
            for name, target in targets.items()
        )
        return f"<Relationships>{entries}</Relationships>"

    main = f"{STRICT}/spreadsheetml/main"
    parts = {
        "_rels/.rels": format_relationships(officeDocument="xl/workbook.xml"),
        "xl/_rels/workbook.xml.rels": format_relationships(
            worksheet="/xl/sheet.xml", sharedStrings="strings.xml"
        ),
        "xl/workbook.xml": f'<workbook xmlns="{main}" conformance="strict" '
        f'xmlns:r="{STRICT}/officeDocument/relationships">'
        '<sheets><sheet name="S" r:id="worksheet"/></sheets></workbook>',
        "xl/strings.xml": f'<sst xmlns="{main}"><si><t>猫だ</t><rPh><t>ネコ</t></rPh></si>'
        "<si><r><t>A_x000D_</t></r><r><rPr><b/></rPr><t>cat</t></r></si></sst>",
        "xl/sheet.xml": f'<x:worksheet xmlns:x="{main}"><x:sheetData><x:row>'
        '<x:c t="s"><x:v>0</x:v></x:c><x:c t="s"><x:v>1</x:v></x:c>'
        "</x:row></x:sheetData></x:worksheet>",
    }
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, text in parts.items():
            archive.writestr(name, text)
    assert read_pairs(tmp_path, "a.xlsx", content.getvalue()) == [("猫だ", "A cat")]


def test_a_workbook_without_a_corpus_is_refused(tmp_path):
    with pytest.raises(UserError, match=r"a\.xlsx is damaged"):
        read_rows(tmp_path, "a.xlsx", "no zip")
    workbook = create_workbook([["Notes"]], [(n, ja) for n, (ja, _) in enumerate(PAIRS)])
    with pytest.raises(UserError, match=r"\[S2\] has no English column"):
        read_rows(tmp_path, "a.xlsx", save_workbook(workbook))
