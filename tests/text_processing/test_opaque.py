import random

import pytest

from fairseq_aggmtl.languages.registry import get_language
from fairseq_aggmtl.text_processing.opaque import find_foreign_words, find_opaque_spans

NAMES = (
    r"""
https://example.com/help https://example.com/a_(b)?q=1&r=%20#top ftp://user@host:21/a.txt
www.example.co.jp example.com example.org/docs/index.html HTTPS://EXAMPLE.COM/HELP EXAMPLE.COM
ｈｔｔｐｓ：／／ｅｘａｍｐｌｅ．ｃｏｍ https://ja.wikipedia.org/wiki/東京 https://example.com/{id}/edit
localhost:8080 example.de/hilfe <https://example.com> mailto:info@example.com
info@example.com
first.o'neil+tag@mail.example.co.uk INFO@EXAMPLE.COM ｉｎｆｏ＠ｅｘａｍｐｌｅ．ｃｏｍ
192.168.0.1 10.0.0.1:8080 10.0.0.0/24 2001:db8::1 00:1A:2B:3C:4D:5E
report.pdf REPORT.PDF archive.tar.gz my-file_2.xlsx 報告書.pdf main.c .gitignore *.txt Node.js
/usr/local/bin /etc ~/notes.txt ../src/main.py src/main.py C:\Users\new\notes.txt \\server\share
docs\notes.txt %APPDATA%\tool C:\Users\山田\資料.xlsx $HOME/bin README.md 2024-report.pdf
@user_name #hashtag #東京 #ff0000 #1234 #A-12 @scope/package
XR-2041 ＸＲ－２０４１ XR2041 A4 3D v2.3.1 1.0.0-rc1 COVID-19 utf-8 AB-12-CD 1920x1080 0x1F 12-AB
550e8400-e29b-41d4-a716-446655440000 978-4-06-123456-7 snake_case MAX_SIZE camelCase __init__
HTTPServer os.path.join main() std::vector --flag --dry-run --level=3 Q&A AT&amp;T C++ C# .NET
__NAME__
Ctrl+C 03-1234-5678 ０３－１２３４－５６７８ +81-3-1234-5678 555-123-4567 〒100-0001 `a+b`
{name} {0} {} {{x}} ${x} %{x} %s %1$s %(name)s %@ %1 $USER {名前} {NAME} log_{date}.txt %s/%s
&amp; &#169; &#xA9; ￭ ⇩ ▁ @@ ⠁⠃ ____
""".split()
    + [
        "+1 (555) 123-4567",
        "(03) 1234-5678",
        "`git commit -m`",
        "{{ user.name }}",
        r"C:\Program Files\Tool\tool.exe",
        "{count, plural, one {# item} other {# items}}",
        "<code>x = 1</code>",
        "<Enter>",
        "\U000f0000",
    ]
)
NUMBER_FIELDS = (
    "%d %.2f %1$d %(count)d %05d %d%% {count} {n:,} {0:.1f} {{count}} {itemCount}".split()
)
MARKS = (
    r"""
😀 😀🎉 👨‍👩‍👧 👍🏽 🇯🇵 1️⃣ ❤️ 🏴󠁧󠁢󠁳󠁣󠁴󠁿 ‼️ ♪ ★★☆ ™ → ① :) :-( ;) :D <3 ^_^ (^_^) (>_<) (´・ω・`) (T_T) \(^o^)/
¯\_(ツ)_/¯ :smile: (^^) &lt;b&gt; <br> <br/> </b> {\an8} \n \r\n &nbsp; [1] <00:00:01.000>
""".split()
    + [
        "m(_ _)m",
        '<x id="1"/>',
        '<img src="a.png" alt="a > b">',
        '<ph id="1">&lt;br/&gt;</ph>',
        "<!-- note -->",
        "{% endif %}",
    ]
)
ORDINARY_TEXT = (
    """
don't well-known e.g., i.e. a.m. U.S. U.S.A. Ph.D. PhD Mr. Mr.Smith Mr./Ms. and/or he/she/it 3rd
1990s mid-1990s 10km 10GB 100km/h 5kWh 20m2 5pm 5-year-old 9-to-5 McDonald MacArthur O'Brien CDs
Tシャツ X線 No.5 p.12 10:30 3.14 48,700 1/2 2024-01-15 1185-1333 $5 US$100 50% #1 (Japan) (2020)
wait...what well--maybe end.It （東京） 「はい」 ジョン・スミス 二〇二四年 2*3 naïve 1.000.000.000
はい/いいえ コーヒー １０ｋｍ ５０％ 12.03.2024 $5/month d***ed (a.m.) 5€
""".split()
    + [
        "50% sure",
        "20%off",
        "a < b and c > d",
        "a <b and c> d",
        "x <3.5",
        "2 * 3 * 4",
        "salt & pepper",
        "yes - no",
        "as follows:(see below)",
        "it's a 5-year-old's 3rd 10km walk in the mid-1990s, e.g. at 5pm and/or later",
    ]
)


def list_spans(line):
    spans = find_opaque_spans(line)
    assert [span.text for span in spans] == [line[span.start : span.end] for span in spans]
    return [(span.kind.name, span.text) for span in spans]


@pytest.mark.parametrize(
    "template", ["See {} first.", "Look at {}.", 'Is it "{}"?', "It (see {}) is", "これは{}です。"]
)
@pytest.mark.parametrize(
    "kind, texts", [("NAME", NAMES), ("NUMBER", NUMBER_FIELDS), ("MARK", MARKS)]
)
def test_span_is_found_without_its_context(template, kind, texts):
    results = {text: list_spans(template.format(text)) for text in texts}
    assert {text: spans for text, spans in results.items() if spans != [(kind, text)]} == {}


@pytest.mark.parametrize("convert_case", [str, str.upper])
def test_ordinary_text_has_no_span(convert_case):
    lines = [convert_case(f"They said {text} again") for text in ORDINARY_TEXT]
    assert {line: spans for line in lines if (spans := list_spans(line))} == {}


@pytest.mark.parametrize(
    "line, expected",
    [
        ("Press the <b>red</b> button.", "OPEN <b>|CLOSE </b>"),
        ("<B>STOP</b>", "OPEN <B>|CLOSE </b>"),
        ('<a href="/a">x <i>y</i></a>', 'OPEN <a href="/a">|OPEN <i>|CLOSE </i>|CLOSE </a>'),
        ("<b>x <i>y</b> z</i>", "OPEN <b>|MARK <i>|CLOSE </b>|MARK </i>"),
        ('<g id="1">x</g><x id="2"/>', 'OPEN <g id="1">|CLOSE </g>|MARK <x id="2"/>'),
        ("<0>x</0> <color=red>y</color>", "OPEN <0>|CLOSE </0>|OPEN <color=red>|CLOSE </color>"),
        ("<v Anna>Hi <c.loud>you</c>", "MARK <v Anna>|OPEN <c.loud>|CLOSE </c>"),
        ("[url=http://a.example]x[/url]", "OPEN [url=http://a.example]|CLOSE [/url]"),
        ("a **bold** and *slanted* word", "OPEN **|CLOSE **|OPEN *|CLOSE *"),
        ("これは**重要**です", "OPEN **|CLOSE **"),
        ("an _old book_ and __a new one__", "OPEN _|CLOSE _|OPEN __|CLOSE __"),
        ("Read [the guide](docs/a.md).", "OPEN [|CLOSE ](docs/a.md)"),
        ("<b>{name}</b>", "OPEN <b>|NAME {name}|CLOSE </b>"),
        (r"One\nTwo\nhttps://example.com", r"MARK \n|MARK \n|NAME https://example.com"),
        ("Pass -v to it", "NAME -v"),
        ("Thanks😀see you:)", "MARK 😀|MARK :)"),
        ("部品XR-2041をinfo@example.comに送る", "NAME XR-2041|NAME info@example.com"),
        ("詳細：https://example.com/help（英語）", "NAME https://example.com/help"),
        ("本日report.pdfを送る", "NAME report.pdf"),
        ("{name}'s file", "NAME {name}"),
        ("%d件、%s様", "NUMBER %d|NAME %s"),
        ("- Hello", "MARK - "),
        ("-Hello", "MARK -"),
        ("- Ready? - Yes.", "MARK - |MARK - "),
        ("<i>- Hello</i>", "OPEN <i>|MARK - |CLOSE </i>"),
        ("  • item", "MARK • "),
        ("・項目", "MARK ・"),
        ("1. Open it", "MARK 1. "),
        ("１．開く", "MARK １．"),
        ("(a) first", "MARK (a) "),
        ("## Title", "MARK ## "),
        ("> - quote", "MARK > - "),
        ("- [x] done", "MARK - [x] "),
        ("-5 degrees", ""),
        ("1.5倍です", ""),
        ("A. Lincoln spoke", ""),
        ("・・・そうか", ""),
        ("2020. What a year", ""),
    ],
)
def test_tags_and_bullets(line, expected):
    assert "|".join(map(" ".join, list_spans(line))) == expected


def test_spans_of_random_lines_are_disjoint_and_pairs_are_nested():
    parts = [*NAMES, *MARKS, *ORDINARY_TEXT, *"<b> </b> <i> </i> ** * _ [ ](a) - を".split() * 15]
    generator = random.Random(0)
    for _ in range(500):
        line = generator.choice(["", " "]).join(generator.choices(parts, k=8))
        end = depth = 0
        for span in find_opaque_spans(line):
            assert end <= span.start < span.end and span.text == line[span.start : span.end]
            end = span.end
            depth += {"OPEN": 1, "CLOSE": -1}.get(span.kind.name, 0)
            assert depth >= 0
        assert depth == 0


@pytest.mark.parametrize(
    "code, sentence, expected",
    [
        ("ja", "Visual Studio Codeを開く", ["Visual Studio Code"]),
        ("ja", "Wi-FiとU.S.の話", ["Wi-Fi", "U.S."]),
        ("ja", "TシャツとX線とビタミンC", []),
        ("ja", "AとBを比べる", ["A", "B"]),
        ("ja", "\U000f0000kmと\U000f0001 GB", []),
        ("ja", "コーヒーを飲む𠮷田さん", []),
        ("ja", "「Спасибо」と言う", ["Спасибо"]),
        ("zh", "我用Python写", ["Python"]),
        ("en", "The sign says 東京タワー in red.", ["東京タワー"]),
        ("en", "A naïve café, 5 µm or 3 m².", []),
        ("ru", "Откройте Google Chrome.", ["Google Chrome"]),
    ],
)
def test_foreign_words(code, sentence, expected):
    target = get_language("en" if code == "ja" else "ja")
    spans = find_foreign_words(sentence, get_language(code), target)
    assert [sentence[span.start : span.end] for span in spans] == expected
    assert all(span.is_optional for span in spans)


def test_foreign_word_is_matched_as_a_whole_word_in_any_case():
    [span] = find_foreign_words("AIを使う", get_language("ja"), get_language("en"))
    assert span.is_in("We use ai.") and span.is_in("Two AIs")
    assert not span.is_in("He said so.")
