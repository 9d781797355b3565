"""No row is lost without being counted, and the advice in an error works."""

import json
import re
import shlex

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fairseq_aggmtl import UserError
from fairseq_aggmtl.readers.corpus_reader import CorpusReader
from tests.readers.files import PAIRS, format_csv, join_rows, read_pairs, read_rows

SETTINGS = settings(max_examples=150, derandomize=True, database=None, deadline=None)
HEADERS = [("ja", "en"), ("日本語", "英訳")]
OTHER_ROWS = [
    ("英語", "English"),
    ("日本語", "Japanese"),
    ("原文", "Source"),
    ("Source", "Target"),
    ("PC", "computer"),
    ("Title",),
    ("", "Only English"),
    ("未定", "#N/A"),
    ("", ""),
]
WRITERS = {
    "a.tsv": join_rows,
    "a.csv": format_csv,
    "a.txt": lambda rows: join_rows(rows, " ||| "),
    "a.jsonl": lambda rows: "\n".join(map(json.dumps, rows)),
}


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return tmp_path_factory.mktemp("tables")


@SETTINGS
@given(
    extra_rows=st.lists(st.sampled_from(OTHER_ROWS + HEADERS), max_size=4),
    name=st.sampled_from(list(WRITERS)),
    data=st.data(),
)
def test_every_row_is_kept_or_counted(directory, extra_rows, name, data):
    table = data.draw(st.permutations([*PAIRS, *PAIRS, *extra_rows]))
    rows = read_rows(directory, name, WRITERS[name](table))
    expected = {line: cells for line, cells in enumerate(table, start=1) if any(cells)}
    lines = [row.line for row in rows]
    assert lines == sorted(set(lines))
    uncounted = [cells for line, cells in expected.items() if line not in lines]
    assert uncounted in ([], *([header] for header in HEADERS))
    kept = {row.line: row.texts for row in rows if not row.drop_reason}
    assert all(kept.get(line) == cells for line, cells in expected.items() if cells in PAIRS)
    assert all(texts == (*expected[line], "")[:2] for line, texts in kept.items())


@SETTINGS
@given(
    order=st.permutations(["ja", "en", "id", "en copy", "ja copy"]),
    excluded=st.sets(st.sampled_from(["id", "en copy", "ja copy"])),
    heading_format=st.sampled_from([None, "{lang}{padding}", "column {letter}", "{lang} v{index}"]),
    note_index=st.none() | st.integers(0, 3),
    name=st.sampled_from(["a.tsv", "a.csv", "a.json"]),
)
def test_the_columns_flag_in_an_error_reads_the_file(
    directory, order, excluded, heading_format, note_index, name
):
    pairs = [("猫がいる。", "There is a cat."), ("請求書", "invoice"), ("犬だ", "a dog"), PAIRS[3]]
    fields = [field[:2] for field in order if field not in excluded]
    table = [
        [{"ja": ja, "en": en, "id": f"s{number}"}[field] for field in fields]
        for number, (ja, en) in enumerate(pairs)
    ]
    header = [
        (heading_format or "{letter}").format(
            lang=field,
            index=index,
            letter="abcde"[index],
            padding=["", "-JP", "-US", "-GB", "-AU"][index],
        )
        for index, field in enumerate(fields)
    ]
    if name == "a.json":
        content = json.dumps([dict(zip(header, cells, strict=True)) for cells in table])
    else:
        if note_index is not None:
            table[note_index].append("review this")
        content = WRITERS[name]([header, *table] if heading_format else table)

    columns = []
    for _ in range(2):
        try:
            assert read_pairs(directory, name, content, columns=columns) == pairs
            return
        except UserError as error:
            assert not columns, f"the advice led to another error: {error}"
            columns = shlex.split(str(error).rpartition("--columns ")[2])[0].split(",")


@pytest.mark.parametrize("name", ["a.tsv", "a.json", "a.tmx", "paired"])
def test_the_encoding_flag_in_an_error_reads_the_file(tmp_path, name):
    ja, en = "①を押す。", "Press “one”."
    variants = f'<tuv xml:lang="ja"><seg>{ja}</seg></tuv><tuv xml:lang="en"><seg>{en}</seg></tuv>'
    for file_name, text, encoding in [
        ("a.tsv", f"{ja}\t{en}", "cp932"),
        ("a.json", json.dumps([{"ja": ja, "en": en}], ensure_ascii=False), "cp932"),
        ("a.tmx", f"<tmx><tu>{variants}</tu></tmx>", "cp932"),
        ("paired.ja", ja, "cp932"),
        ("paired.en", en, "utf-8"),
    ]:
        (tmp_path / file_name).write_text(text, encoding=encoding)
    with pytest.raises(UserError) as error:
        list(CorpusReader(tmp_path / name, ("ja", "en")).read_rows())
    prefix, example = re.search(r"--encoding (\S*)NAME \(such as (\w+)", str(error.value)).groups()
    source = CorpusReader(tmp_path / name, ("ja", "en"), encodings=[prefix + example])
    assert [row.texts for row in source.read_rows()] == [(ja, en)]
