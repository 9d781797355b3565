import gzip
import tracemalloc
from xml.sax.saxutils import escape

import pytest

from fairseq_aggmtl import UserError
from fairseq_aggmtl.readers.corpus_reader import CorpusReader
from fairseq_aggmtl.readers.headings import names_language
from fairseq_aggmtl.readers.xml_stream import iterate_elements
from tests.readers.files import PAIRS, get_drop_reasons, read_pairs, read_rows

ESCAPED = [(ja, escape(en)) for ja, en in PAIRS]


def format_tmx(units, doctype="", encoding="UTF-8"):
    return (
        f'<?xml version="1.0" encoding="{encoding}"?>\n{doctype}\n'
        f'<tmx version="1.4"><body>\n{units}</body></tmx>'
    )


def format_unit(ja, other, tag="EN-US"):
    variant = f'<tuv xml:lang="{tag}"><seg>{other}</seg></tuv>'
    return f'<tu>{variant}<tuv xml:lang="ja-JP"><seg>{ja}</seg></tuv></tu>\n'


def format_xliff1(units, languages='source-language="en-GB" target-language="ja"'):
    return (
        '<xliff version="1.2" xmlns="urn:oasis:names:tc:xliff:document:1.2">'
        f"<file {languages}><body><group>\n{units}</group></body></file></xliff>"
    )


def format_xliff2(units):
    return (
        '<xliff version="2.0" xmlns="urn:oasis:names:tc:xliff:document:2.0" srcLang="ja" '
        f'trgLang="en"><file id="f">{units}</file></xliff>'
    )


def format_markers(side):
    return " ".join(f'<mrk mtype="seg" mid="{n}">{p[side]}</mrk>' for n, p in enumerate(ESCAPED))


XLIFF1_UNITS = "".join(
    f"<trans-unit><source>{en}</source><target>{ja}</target><note>Check</note>"
    "<alt-trans><source>Other</source><target>別</target></alt-trans></trans-unit>"
    for ja, en in ESCAPED
)
XLIFF2_SEGMENTS = "<ignorable><source> </source></ignorable>".join(
    f"<segment><source>{ja}</source><target>{en}</target></segment>" for ja, en in ESCAPED
)
TMX_UNITS = "".join(format_unit(*pair) for pair in ESCAPED)
MEMORIES = {
    "plain.tmx": format_tmx(TMX_UNITS, '<!DOCTYPE tmx SYSTEM "tmx14.dtd">'),
    "utf16.tmx": format_tmx(TMX_UNITS, encoding="UTF-16").encode("utf-16"),
    "converted.tmx": format_tmx(TMX_UNITS, encoding="UTF-16"),
    "one.xlf": format_xliff1(XLIFF1_UNITS),
    "untagged.xlf": format_xliff1(XLIFF1_UNITS, 'source-language="en"'),
    "segmented.sdlxliff": format_xliff1(
        f"<trans-unit><source>All</source><seg-source>{format_markers(1)}</seg-source>"
        f"<target>{format_markers(0)}</target></trans-unit>"
    ),
    "two.xliff": format_xliff2(f"<unit>{XLIFF2_SEGMENTS}</unit>"),
}


@pytest.mark.parametrize("name", MEMORIES)
def test_every_form_gives_the_same_rows(tmp_path, name):
    rows = read_rows(tmp_path, name, MEMORIES[name])
    assert [(row.texts, row.drop_reason) for row in rows] == [(pair, None) for pair in PAIRS]


@pytest.mark.parametrize(
    "segment, expected",
    [
        ("A <bpt>&lt;b&gt;</bpt><hi>big</hi><ept>&lt;/b&gt;</ept> cat", "A big cat"),
        ("H<bpt>&lt;sub&gt;</bpt>2<ept>&lt;/sub&gt;</ept>O", "H2O"),
        ("un<ph>&lt;i&gt;</ph>known", "unknown"),
        ("a big<ph>&lt;br/&gt;</ph>cat", "a big cat"),
        ("One.<ept>&lt;/p&gt;</ept><bpt>&lt;p&gt;</bpt>Two.", "One. Two."),
        ('a big<x id="1"/>cat<x id="2"/>.', "a big cat."),
        ('a <ph id="1"/> <pc>big</pc><cp hex="000B"/>cat', "a big cat"),
        ("大きな<ph>&lt;br/&gt;</ph>猫", "大きな猫"),
        ("R<ph>&amp;amp;</ph>D", "R&D"),
        ('a <mrk mtype="x-sdl-deleted">small </mrk>cat', "a cat"),
        ("a&#x1F;big\x0bcat&#0;now", "a big cat now"),
        ("a <!-- note --><![CDATA[<cat>]]>", "a <cat>"),
    ],
)
def test_inline_codes_and_control_characters_are_not_text(tmp_path, segment, expected):
    assert read_pairs(tmp_path, "a.tmx", format_tmx(format_unit("猫", segment))) == [
        ("猫", expected)
    ]


def test_a_control_reference_can_span_chunks():
    ((_, element),) = iterate_elements(iter("<r><tu>a&#xB;b&#x41;</tu></r>"), "a.tmx", ["tu"])
    assert element.text == "a bA"


def test_unusable_units_are_counted(tmp_path):
    units = format_unit("猫", "chat", "fr") + format_unit("猫", "&#55357;&#56369;") + TMX_UNITS
    rows = read_rows(tmp_path, "a.tmx", format_tmx(units))
    assert get_drop_reasons(rows) == {4: "missing translation", 5: "invalid character"}
    units = (
        "<trans-unit><source>Cat</source></trans-unit>\n"
        '<trans-unit><source>Cat</source><target state="new">Cat</target></trans-unit>\n'
    )
    rows = read_rows(tmp_path, "a.xlf", format_xliff1(units + XLIFF1_UNITS))
    assert get_drop_reasons(rows) == {2: "missing translation", 3: "untranslated"}


@pytest.mark.parametrize(
    "declared, actual, encodings",
    [("Shift_JIS", "cp932", []), ("UTF-8", "cp932", ["cp932"]), ("UTF-8", "utf-8", ["cp932"])],
)
def test_the_declared_encoding_is_used_where_it_is_right(tmp_path, declared, actual, encodings):
    content = format_tmx(format_unit("①髙", "one"), encoding=declared).encode(actual)
    assert read_pairs(tmp_path, "a.tmx", content, encodings=encodings) == [("①髙", "one")]


@pytest.mark.parametrize(
    "tag, expected",
    [
        *((tag, "zh") for tag in ("zh-Hans-CN", "zh-cmn-Hant", "ZH_tw", "cmn", "zh-CHS")),
        *((tag, "en") for tag in ("en-001", "en-GB-oxendict", "en-US-x-legal", "en-u-ca-gregory")),
        ("ja-Jpan-JP", "ja"),
        *((tag, None) for tag in ("ja-Latn", "ja-Hira", "zh-Latn-pinyin", "zh-yue", "enm", "jv")),
    ],
)
def test_language_tags_are_bcp_47(tag, expected):
    matches = [lang for lang in ("ja", "en", "zh") if names_language(tag, lang)]
    assert matches == ([expected] if expected else [])


def test_columns_select_a_language_range(tmp_path):
    content = format_tmx(
        format_unit("猫", "猫咪", "zh-Hans-CN") + format_unit("猫", "貓", "zh-Hant")
    )
    pairs = read_pairs(tmp_path, "a.tmx", content, lang="zh", columns=["ja", "zh-Hans"])
    assert pairs == [("猫", "猫咪")]


def test_memory_use_does_not_grow_with_the_file(tmp_path):
    padding = f"<note>{'x' * 10_000}</note><!-- {'x' * 10_000} -->"
    content = format_tmx((format_unit("猫", "cat") + padding) * 500)
    (tmp_path / "a.tmx").write_text(content, encoding="utf-8")
    tracemalloc.start()
    try:
        row_count = sum(1 for _ in CorpusReader(tmp_path / "a.tmx", ("ja", "en")).read_rows())
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert row_count == 500 and peak_bytes < len(content) / 4


ENTITIES = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(10))
BAD_MEMORIES = {
    "entities": ("&e10;", f'<!DOCTYPE tmx [<!ENTITY e0 "ha">{ENTITIES}]>', r"line 2: bad XML"),
    "external": ("&x;", '<!DOCTYPE tmx [<!ENTITY x SYSTEM "a.tmx">]>', "bad XML"),
    "undefined": ("&x;", '<!DOCTYPE tmx SYSTEM "tmx14.dtd">', "undefined entity &x;"),
    "unclosed": ("<hi>", "", "line 4: bad XML"),
    "large": ("<hi>a</hi>" * 220_000, "", "line 4: <tu> is over 2,000,000 characters"),
    "no pair": ("", "", "no unit with both ja and en, only text tagged 'ja-JP'"),
}


@pytest.mark.parametrize("name", BAD_MEMORIES)
def test_a_bad_memory_is_refused(tmp_path, name):
    segment, doctype, message = BAD_MEMORIES[name]
    content = format_tmx(format_unit("猫", segment), doctype).encode()
    with pytest.raises(UserError, match=message):
        read_rows(tmp_path, "a.tmx.gz", gzip.compress(content, 1))
