import csv
import gzip

import pytest

from fairseq_aggmtl import UserError
from tests.readers.files import (
    PAIRS,
    format_csv,
    get_drop_reasons,
    join_rows,
    read_pairs,
    read_rows,
)

NUMBERED = [(str(number), en, ja) for number, (ja, en) in enumerate(PAIRS)]
TERMS = [("請求書", "invoice"), ("冷却装置", "cooling unit"), ("目的", "purpose")]
TABLES = {
    "plain.tsv": join_rows(PAIRS),
    "reversed.tsv": join_rows(pair[::-1] for pair in PAIRS),
    "header.tsv": join_rows([("ID", "English", " JA "), *NUMBERED]),
    "excel.txt": format_csv([("日本語", "英語"), *PAIRS], delimiter="\t").encode("utf-16"),
    "quoted.tsv": format_csv(PAIRS, delimiter="\t", quoting=csv.QUOTE_ALL),
    "bars.txt": join_rows(NUMBERED, " ||| "),
    "pipes.txt": format_csv(PAIRS, delimiter="|"),
    "plain.csv": format_csv(PAIRS),
    "semicolons.csv": format_csv([("ja", "en"), *PAIRS], delimiter=";"),
    "hint.csv": "sep=;\n" + format_csv(PAIRS, delimiter=";"),
    "compressed.csv.gz": gzip.compress(format_csv(PAIRS).encode("utf-8-sig")),
    "concatenated.tsv": "\ufeff".join(["", join_rows(PAIRS[:2]), join_rows(PAIRS[2:])]),
    "credit.txt": join_rows(
        (en, ja, f"CC-BY 2.0 by {user}") for (ja, en), user in zip(PAIRS, "wxyz", strict=True)
    ),
    "urls.tsv": join_rows((f"example.org/{n}", f"s{n}", en, ja) for n, en, ja in NUMBERED),
    "speakers.tsv": join_rows(("Ann", "アン", *pair) for pair in PAIRS),
    "languages.tsv": join_rows(("ja", "en", *pair) for pair in PAIRS),
    "note.tsv": join_rows([PAIRS[0], (*PAIRS[1], "review"), *PAIRS[2:]]),
    "notes.tsv": join_rows([PAIRS[0], *((*pair, "要確認") for pair in PAIRS[1:])]),
}


@pytest.mark.parametrize("name", TABLES)
def test_every_form_gives_the_same_rows(tmp_path, name):
    rows = read_rows(tmp_path, name, TABLES[name])
    assert [(row.texts, row.drop_reason) for row in rows] == [(pair, None) for pair in PAIRS]


@pytest.mark.parametrize(
    "header, is_counted",
    [
        ("ja_text,en_text", False),
        ("sourceJa,targetEn", False),
        ("jpn_Jpan,eng_Latn", False),
        ("原文（和文）,英訳", False),
        ("Japanese (Japan),English (US)", False),
        ("Japanese v2,English v2", True),
        ("Source,Target", True),
        ("例文,English", True),
        ("原文,Translation", True),
        ("問題,解答", True),
        ("col1,col2", True),
        ("0,1", True),
    ],
)
def test_a_header_is_not_a_pair_and_is_counted_unless_certain(tmp_path, header, is_counted):
    rows = read_rows(tmp_path, "a.csv", f"{header}\n{format_csv(PAIRS)}")
    assert [row.texts for row in rows if not row.drop_reason] == PAIRS
    assert get_drop_reasons(rows) == ({1: "header row"} if is_counted else {})


@pytest.mark.parametrize("index", [0, 1, 3])
@pytest.mark.parametrize(
    "term", [("英語", "English"), ("日本語", "Japanese"), ("Wi-Fi", "Wi-Fi"), ("備考", "Notes")]
)
def test_a_term_that_resembles_a_header_is_a_pair(tmp_path, term, index):
    pairs = [*TERMS[:index], term, *TERMS[index:]]
    assert read_pairs(tmp_path, "a.tsv", join_rows(pairs)) == pairs


@pytest.mark.parametrize("row", [("原文", "Source"), ("日本語に変更", "Switch to English")])
def test_a_row_below_pairs_is_not_a_header(tmp_path, row):
    pairs = [*PAIRS[:2], row, *PAIRS[2:]]
    assert read_pairs(tmp_path, "a.tsv", join_rows(pairs)) == pairs


@pytest.mark.parametrize(
    "above, middle, below, expected",
    [
        ([("My corpus, 2026",), (), ("Ja", "En")], [("", "")], [], {1: "title row"}),
        ([("作成者", "Tanaka"), (), ("ja", "en")], [], [], {1: "title row"}),
        ([("日本語", "英語"), ("Japanese", "English")], [], [], {1: "title row"}),
        ([("My corpus", "")], [], [("End of file",)], {1: "title row", 6: "missing translation"}),
        ([("ja", "en")], [("ja", "en")], [], {4: "header row"}),
        ([], [("ja", "en")], [], {3: "header row"}),
        ([], [("未定", "#NAME?")], [], {3: "error cell"}),
    ],
)
def test_rows_that_are_not_pairs_are_counted(tmp_path, above, middle, below, expected):
    rows = read_rows(
        tmp_path, "a.csv", format_csv([*above, *PAIRS[:2], *middle, *PAIRS[2:], *below])
    )
    assert [row.texts for row in rows if not row.drop_reason] == PAIRS
    assert get_drop_reasons(rows) == expected


def test_first_counts_usable_rows(tmp_path):
    table = join_rows([("Title",), ("Source", "Target"), *PAIRS])
    assert read_pairs(tmp_path, "a.tsv", table, first=2) == PAIRS[:2]


def test_a_column_of_readings_is_not_the_japanese(tmp_path):
    readings = ["せいきゅうしょ", "れいきゃくそうち", "もくてき"]
    table = join_rows((kana, *term) for kana, term in zip(readings, TERMS, strict=True))
    assert read_pairs(tmp_path, "a.tsv", table) == TERMS


def test_chinese_is_told_from_japanese_and_english(tmp_path):
    table = join_rows([("A cat.", "有一只猫。", "猫がいる。"), ("Rain.", "下雨了。", "雨だ。")])
    expected = [("猫がいる。", "有一只猫。"), ("雨だ。", "下雨了。")]
    assert read_pairs(tmp_path, "a.tsv", table, lang="zh") == expected


@pytest.mark.parametrize("columns", [["B", "a"], ["-1", "-2"], ["3", "2"]])
def test_columns_by_name_or_number(tmp_path, columns):
    header = ("n", "A", "b") if columns[0] == "B" else ("n", "en", "ja")
    assert read_pairs(tmp_path, "a.csv", format_csv([header, *NUMBERED]), columns=columns) == PAIRS


def test_explicit_columns_do_not_truncate_a_sentence_at_a_delimiter(tmp_path):
    rows = read_rows(tmp_path, "a.csv", join_rows([PAIRS[0], PAIRS[3]], ","), columns=["1", "2"])
    assert get_drop_reasons(rows) == {2: "extra cells"}


@pytest.mark.parametrize(
    "pairs",
    [
        [PAIRS[0], PAIRS[2]],
        [PAIRS[0], ("ええ、どうぞ", '"Yes, go ahead."')],
        [PAIRS[0], ("「ええ、どうぞ」", '"Yes, go ahead."')] * 3,
        [PAIRS[3], ("ええ、どうぞ", '"Yes, go ahead."')] * 3,
        [("あのね", '"Well, then'), PAIRS[0], ("さようなら", 'goodbye"')],
    ],
)
def test_quotes_that_belong_to_sentences_are_kept(tmp_path, pairs):
    assert read_pairs(tmp_path, "a.tsv", join_rows(pairs)) == pairs


@pytest.mark.parametrize("line_end, count", [("\r\n", 1), ("\n", 3)])
def test_quotes_that_excel_adds_around_commas_are_removed(tmp_path, line_end, count):
    table = join_rows([PAIRS[0], (PAIRS[3][0], f'"{PAIRS[3][1]}"')]).replace("\n", line_end)
    assert read_pairs(tmp_path, "a.txt", table * count) == [PAIRS[0], PAIRS[3]] * count


@pytest.mark.parametrize("name, delimiter", [("a.csv", ","), ("a.tsv", "\t")])
def test_a_line_break_in_a_cell_is_a_space(tmp_path, name, delimiter):
    table = format_csv([("猫です。", "A\ncat, yes."), *PAIRS], delimiter=delimiter)
    assert read_pairs(tmp_path, name, table) == [("猫です。", "A cat, yes."), *PAIRS]


BAD_TABLES = {
    "comma.csv": (join_rows([("ja", "en"), PAIRS[0], PAIRS[3]], ","), "line 3 has 3 cells"),
    "tab.tsv": (join_rows([*PAIRS, ("雨だ。", "It is", "raining.")]), "line 5 has 3 cells"),
    "open.csv": ('ja,en\n猫です,"A cat\n犬です,A dog\n', "line 2: a quoted cell"),
    "joined.csv": ('猫です,"A cat\n犬です,A dog\n鳥です,A bird"\n', "line 1: .*up to line 3"),
    "twice.tsv": (join_rows((*pair, pair[1]) for pair in PAIRS), "--columns 1,2"),
    "cell.tsv": (join_rows([*PAIRS, ("あ" * 50_001, "a")]), "line 5 has a cell of over 50,000"),
    "ids.csv": (format_csv((f"row-{n}", ja) for n, _, ja in NUMBERED), "no English column"),
    "keys.csv": ("key,Japanese\ncat,猫がいる。\ndog,犬もいる。\n", "no English column"),
    "french.csv": ("ja,fr\n猫がいる。,Il y a un chat.\n", "no English column"),
    "train.ja.gz": (gzip.compress(b"a"), r"one side of a corpus; give .*train$"),
}


@pytest.mark.parametrize("name", BAD_TABLES)
def test_a_bad_table_is_refused_with_its_location(tmp_path, name):
    with pytest.raises(UserError, match=BAD_TABLES[name][1]) as error:
        read_rows(tmp_path, name, BAD_TABLES[name][0])
    assert name in str(error.value) and "\n" not in str(error.value)
