"""Loading a glossary from a file or from Python objects."""

import openpyxl
import pytest

from fairseq_aggmtl.text_processing.glossary import Glossary
from fairseq_aggmtl.utils.errors import UserError

JA_EN, EN_JA = ("ja", "en"), ("en", "ja")
INVOICE = (("請求書", "invoice"),)


def write_file(directory, name, text):
    path = directory / name
    path.write_text(text, encoding="utf-8")
    return path


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("terms.tsv", "請求書\tinvoice\n"),
        ("terms.tsv", "invoice\t請求書"),
        ("terms.tsv", "de\tEnglish\t日本語\nRechnung\tinvoice\t請求書\n"),
        ("terms.tsv", "1\t請求書\tinvoice\tnoun\tA request for payment.\n"),
        ("terms.csv", "Source,Target\n請求書,invoice\n"),
        ("terms.csv", "原文,Translation\n請求書,invoice\n"),
        ("terms.csv", "No,用語,Term,備考\n1,請求書,invoice,経理\n"),
        ("terms.csv", "\ufeffja;en;note\r\n請求書;invoice;accounting\r\n"),
        ("terms.json", '{"請求書": "invoice"}'),
        ("terms.json", '{"ja": "請求書", "en": "invoice"}'),
        ("terms.json", '{"source": "請求書", "target": "invoice"}'),
        ("terms.json", '[["invoice", "請求書"]]'),
        ("terms.jsonl", '{"source": "請求書", "target": "invoice"}\n'),
        (
            "terms.tmx",
            '<tmx><body><tu><tuv xml:lang="en-US"><seg>invoice</seg></tuv>'
            '<tuv xml:lang="ja-JP"><seg>請求書</seg></tuv></tu></body></tmx>',
        ),
        (
            "terms.tbx",
            '<martif><termEntry><langSet xml:lang="en"><tig><term>invoice</term></tig></langSet>'
            '<langSet xml:lang="ja"><tig><term>請求書</term></tig></langSet></termEntry></martif>',
        ),
    ],
)
def test_a_file_serves_both_directions(tmp_path, name, text):
    path = write_file(tmp_path, name, text)
    assert Glossary.load(path, JA_EN).pairs == INVOICE
    assert Glossary.load(str(path), EN_JA).pairs == (("invoice", "請求書"),)


def test_a_json_mapping_can_have_the_names_of_languages(tmp_path):
    path = write_file(tmp_path, "terms.json", '{"英語": "English", "日本語": "Japanese"}')
    assert Glossary.load(path, JA_EN).pairs == (("英語", "English"), ("日本語", "Japanese"))


def test_a_row_with_its_columns_reversed_is_swapped(tmp_path):
    path = write_file(tmp_path, "terms.tsv", "ja\ten\n日付\tdate\ninvoice\t請求書\n")
    assert Glossary.load(path, JA_EN).pairs == (("日付", "date"), *INVOICE)


def test_reads_a_workbook(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["日付", "date"])
    workbook.save(tmp_path / "terms.xlsx")
    assert Glossary.load(tmp_path / "terms.xlsx", JA_EN).pairs == (("日付", "date"),)


@pytest.mark.parametrize(
    "row",
    [
        "日付\tdate",
        "用語\tterm",
        "英語\tEnglish",
        "日本語\tJapanese",
        "中国語\tChinese",
        "翻訳\ttranslation",
        "USB\tUSB",
        "第六版\tIPv6",
    ],
)
@pytest.mark.parametrize("remainder", ["", "請求書\tinvoice\n"])
def test_a_first_row_that_is_a_term_is_kept(tmp_path, capsys, row, remainder):
    path = write_file(tmp_path, "terms.tsv", f"{row}\n{remainder}")
    expected = (tuple(row.split("\t")), *INVOICE[: len(remainder)])
    assert Glossary.load(path, JA_EN).pairs == expected
    assert not capsys.readouterr().err


def test_most_japanese_terms_can_be_in_latin_letters(tmp_path):
    text = (
        "PC\tpersonal computer\nOS\toperating system\nSE\tengineer\nCM\tadvert\n請求書\tinvoice\n"
    )
    pairs = Glossary.load(write_file(tmp_path, "terms.tsv", text), JA_EN).pairs
    assert pairs == tuple(tuple(line.split("\t")) for line in text.splitlines())


def test_tells_chinese_terms_from_japanese_ones_in_kanji(tmp_path):
    path = write_file(tmp_path, "terms.tsv", "发票\t請求書\n")
    assert Glossary.load(path, ("ja", "zh")).pairs == (("請求書", "发票"),)


def test_one_note_lists_the_skipped_rows(tmp_path, capsys):
    text = "請求書\tinvoice\n領収書\t\n請求書\tbill\n請求書\tinvoice\tnote\n"
    assert Glossary.load(write_file(tmp_path, "terms.tsv", text), JA_EN).pairs == INVOICE
    (note,) = capsys.readouterr().err.splitlines()
    assert "skipped 2 of 4 rows: line 2 ('領収書': missing translation), line 3" in note
    assert "already translated as 'invoice'" in note


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("terms.tsv", "", "has no usable term"),
        ("terms.tsv", "ja\ten\n", "has no usable term"),
        ("terms.json", "{}", "has no Japanese column"),
        ("terms.tsv", "請求書\n領収書\n", "no English column; .* headings ja and en"),
        ("terms.tsv", "ja\tde\n請求書\tRechnung\n", "no English column"),
        ("terms.tsv", "請求書\t发票\n", "no English column"),
        ("terms.tsv", "請求書\tinvoice\tRechnung\n", "2 possible English columns"),
        ("terms.csv", "請求書,invoice\n甲社,Acme, Inc.\n", "line 2 has 3 cells.*put quotes"),
        ("terms.pdf", "", "not read"),
    ],
)
def test_an_unusable_file_is_an_error(tmp_path, name, text, message):
    with pytest.raises(UserError, match=message) as error:
        Glossary.load(write_file(tmp_path, name, text), JA_EN)
    assert "--columns" not in str(error.value)


@pytest.mark.parametrize(
    "terms",
    [{"請求書": "invoice"}, {"invoice": "請求書"}, [["請求書 ", " invoice"]], iter(INVOICE)],
)
def test_loads_python_objects(terms):
    assert Glossary.load(terms, JA_EN).pairs == INVOICE


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ("missing.tsv", "missing.tsv is not a file"),
        (["ab"], "pair 1 of the glossary is 'ab'"),
        ({"請求書": None}, "give two strings"),
        (3, "must be a path"),
    ],
)
def test_an_invalid_argument_is_an_error(terms, message):
    with pytest.raises(UserError, match=message):
        Glossary.load(terms, JA_EN)


def test_a_loaded_glossary_serves_other_directions(tmp_path):
    glossary = Glossary.load(INVOICE, JA_EN)
    assert Glossary.load(glossary, JA_EN) is glossary
    assert Glossary.load(glossary, EN_JA).pairs == (("invoice", "請求書"),)
    with pytest.raises(UserError, match="is for ja to en"):
        Glossary.load(glossary, ("ja", "de"))
    path = write_file(tmp_path, "terms.tsv", "ja\ten\tde\n請求書\tinvoice\tRechnung\n")
    assert Glossary.load(Glossary.load(path, JA_EN), ("de", "ja")).pairs == (
        ("Rechnung", "請求書"),
    )
