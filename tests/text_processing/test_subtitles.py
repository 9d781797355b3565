import pytest

from fairseq_aggmtl.text_processing.subtitles import SubtitleScanner, is_time_line

SRT = """\
1
00:00:01,000 --> 00:00:03,200
Where are you going?
NOTE THE TIME

2
00:00:03,900 --> 00:00:05,000 X1:10 X2:90
To the station

A stray line
"""
WEBVTT = """\
\ufeffWEBVTT - A film
Kind: captions

STYLE
::cue { color: red }

NOTE This comment
has two lines.

opening scene
00:01.000 --> 00:03.200 align:start position:10%
Where are you going?
STYLE

This is stray text.

00:03.900 --> 00:05.000
To the station
"""


def list_text_lines(text):
    scanner = SubtitleScanner()
    return [line for line in text.split("\n") if not scanner.is_structure(line) and line.strip()]


@pytest.mark.parametrize("line_end", ["", "\r"])
@pytest.mark.parametrize(
    "text, expected",
    [
        (SRT, "1|Where are you going?|NOTE THE TIME|To the station|A stray line"),
        (WEBVTT, "Where are you going?|STYLE|This is stray text.|To the station"),
    ],
)
def test_only_text_is_left_to_translate(text, expected, line_end):
    lines = list_text_lines(text.replace("\n", f"{line_end}\n"))
    assert [line.strip() for line in lines] == expected.split("|")


def test_plain_text_is_never_structure():
    lines = ["WEBVTT is a format", "", "NOTE this", "STYLE", "", "Title", "10:00 --> 11:00 lunch"]
    assert not any(map(SubtitleScanner().is_structure, lines))


def test_time_line_is_recognized_alone():
    assert is_time_line("0:00:01.5-->0:00:02.5")
    assert not is_time_line("Tokyo --> Osaka")
