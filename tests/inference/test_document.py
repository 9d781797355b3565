"""Glossaries, subtitles and the same text processing in every raw-text interface."""

import os

import pytest
from click.testing import CliRunner
from fairseq.models.transformer import TransformerModel

from fairseq_aggmtl import Glossary, Translator, UserError
from fairseq_aggmtl.cli.main import aggmtl as command_group
from fairseq_aggmtl.readers import line_chunks
from tests import toy
from tests.commands import PLUGIN, ROOT, aggmtl, fairseq, parse_output_lines

STORED = ROOT / "tests/folders/5d423b0"  # trained without placeholders
JAPANESE, ENGLISH = toy.get_lines("test", "ja")[:4], toy.get_lines("test", "en")[:4]
SOURCE = "猫は本を買った。"


def format_subtitles(lines):
    cues = (["intro", "00:01.000 --> 00:02.000 align:start", line, ""] for line in lines)
    return ["WEBVTT", "", "NOTE The cat", "", *(line for cue in cues for line in cue)]


@pytest.fixture(scope="module")
def translator():
    return Translator.load(STORED / "export")


def test_only_the_text_of_subtitles_is_translated(translator, tmp_path, monkeypatch):
    source, expected = format_subtitles(ENGLISH), format_subtitles(JAPANESE)
    assert translator.translate(source, to="ja") == expected
    assert translator.translate(source, to="ja", text_processing=False)[0] != "WEBVTT"
    monkeypatch.setattr(line_chunks, "MAX_CHUNK_LINES", 3)
    path = toy.write_lines(tmp_path / "input.vtt", source)
    assert aggmtl("translate", STORED / "export", "--to", "ja", "-i", path).splitlines() == expected


def test_lines_without_words_need_no_language():
    model = TransformerModel.from_pretrained(str(STORED / "run"))
    lines = ["1", "00:00:01,000 --> 00:00:02,000", "https://example.com/the/cat", "", "---"]
    assert model.translate(lines) == lines
    assert model.translate([*lines, JAPANESE[0], ENGLISH[1]]) == [*lines, ENGLISH[0], JAPANESE[1]]


@pytest.mark.parametrize(
    "create_terms",
    [
        lambda: {"本": "novel"},
        lambda: [["本", "novel"]],
        lambda: iter([("本", "novel")]),
        lambda: Glossary.load({"novel": "本"}, ("en", "ja")),
    ],
    ids=["mapping", "lists", "iterator", "object"],
)
def test_a_glossary_may_be_given_as_python_objects(translator, create_terms):
    ((best,),) = translator.nbest([SOURCE], to="en", nbest=1, glossary=create_terms())
    assert "novel" in best.text.lower() and best.fallback_count == 1


def test_a_glossary_file_is_read_again_only_if_it_has_changed(translator, tmp_path):
    def translate_with(term, modification_time):
        path = toy.write_lines(tmp_path / "terms.tsv", ["ja\ten", f"本\t{term}"])
        os.utime(path, (modification_time, modification_time))
        return translator.translate([SOURCE], to="en", glossary=path)[0].lower()

    assert "novel" in translate_with("novel", 1)
    assert "novel" in translate_with("atlas", 1)  # with the same size and time
    assert "atlas" in translate_with("atlas", 2)


def test_the_command_reads_a_glossary_and_reports_the_fallback(tmp_path):
    (tmp_path / "terms.csv").write_bytes("ja,en\n本,novel\n".encode("cp932"))
    arguments = ["translate", STORED / "export", "--to", "en", "--glossary", tmp_path / "terms.csv"]
    arguments += ["--input", toy.write_lines(tmp_path / "input", [SOURCE] * 3)]
    with pytest.raises(UserError, match="give its encoding with --glossary-encoding NAME"):
        aggmtl(*arguments)
    arguments += ["--glossary-encoding", "cp932"]
    result = CliRunner().invoke(command_group, list(map(str, arguments)))
    assert result.stdout.lower().count("novel") == 3
    assert result.stderr.count("\n") == 1 and "the fallback placed 3 " in result.stderr
    with pytest.raises(UserError, match="a glossary needs text processing"):
        aggmtl(*arguments, "--no-text-processing")


def test_an_empty_glossary_changes_nothing_and_stems_refuse_one(translator):
    assert translator.translate(JAPANESE, to="en", glossary={}) == ENGLISH
    with pytest.raises(UserError, match="does not apply to stems"):
        translator.translate(JAPANESE, to="stem", glossary={"本": "novel"})


@pytest.mark.parametrize("text_processing", [True, False])
def test_fairseqs_interfaces_agree_with_the_translator(text_processing, tmp_path):
    checkpoint = STORED / "run/checkpoint_last.pt"
    lines = [JAPANESE[0], "".join(JAPANESE[1:3]), "2026", f"{JAPANESE[3]}😀"]
    options = {"nbest": 2, "text_processing": text_processing}
    expected = Translator.load(checkpoint).nbest(lines, to="en", **options)
    best = [translations[0].text for translations in expected]
    processed = [ENGLISH[0], " ".join(ENGLISH[1:3]), "2026"]
    assert (best[:3] == processed and "😀" in best[3]) == text_processing

    model = TransformerModel.from_pretrained(checkpoint, source_lang="ja", target_lang="en")
    assert model.translate(lines, text_processing=text_processing) == best

    flags = ["--path", checkpoint, "-t", "en", "--nbest", 2, "--buffer-size", 3, "--batch-size", 2]
    flags += ["--input", toy.write_lines(tmp_path / "input", lines)]
    flags += [] if text_processing else ["--no-text-processing"]
    output, _ = fairseq("interactive", STORED / "run", *PLUGIN, *flags)
    assert list(parse_output_lines(output, "S").values()) == lines
    rows = {
        kind: [row.split("\t") for row in output.splitlines() if row.startswith(kind)]
        for kind in ("D-", "H-", "P-")
    }
    assert [(row[0], row[2]) for row in rows["D-"]] == [
        (f"D-{index}", each.text) for index, results in enumerate(expected) for each in results
    ]
    assert len(rows["P-"][0][1].split()) == len(rows["H-"][0][2].split()) + 1


def test_from_pretrained_takes_a_glossary():
    model = TransformerModel.from_pretrained(str(STORED / "run"), beam=2)
    assert "novel" in model.translate(SOURCE, glossary={"本": "novel"}).lower()
    with pytest.raises(UserError, match="a glossary needs text processing"):
        model.translate(SOURCE, glossary={"本": "novel"}, text_processing=False)
