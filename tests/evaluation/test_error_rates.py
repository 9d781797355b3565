import json

import pytest

from fairseq_aggmtl import UserError, find_errors
from tests import toy
from tests.commands import aggmtl

SOURCES = ["箱は350個ある。", "請求書を送った。", "XR-20を直した。", "猫が好きだ。"]
REFERENCES = ["There are 350 boxes.", "I sent the bill.", "I fixed the XR-20.", ""]
OUTPUTS = ["There are 35 箱.", "I sent the invoices.", "I fixed the XR-21.", "I like cats."]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    texts = {"src": SOURCES, "ref": REFERENCES, "hyp": OUTPUTS, "terms.tsv": ["請求書\tinvoice"]}
    for name, lines in (texts | {"short": SOURCES[:3]}).items():
        toy.write_lines(tmp_path / name, lines)
    (tmp_path / "sjis").write_text("\r\n".join(SOURCES), encoding="cp932")


def run_score(flags):
    return aggmtl("score", "--lang", "en", *flags.split(), "hyp")


def test_the_command_and_python_give_the_same_rates_beside_the_references():
    (row,) = json.loads(run_score("--ref ref --source src --glossary terms.tsv --json"))
    zeros = dict.fromkeys(["number", "span", "term", "loop", "omission", "untranslated"], 0)
    assert row["error_counts"] == zeros | {"number": 1, "span": 1, "untranslated": 1, "any": 2}
    assert row["reference_error_rates"] == zeros | {"term": 1 / 3, "any": 1 / 3}  # one is blank
    report = find_errors(OUTPUTS, SOURCES, "en", references=REFERENCES, glossary="terms.tsv")
    assert (row["error_rates"], row["source_lang"]) == (report.rates, "ja")
    assert report.references.rates == row["reference_error_rates"]
    assert row.items() > json.loads(run_score("--ref ref --json"))[0].items()


def test_lines_are_listed_only_on_request():
    table = run_score("--ref ref --source src")
    assert "lost or changed number 25.0% (1) 0.0% (0)" in " ".join(table.split())
    assert table.startswith("BLEU") and "term" not in table and SOURCES[0] not in table
    listing = run_score("--ref ref --source src --list-errors")
    assert listing.startswith("hyp:1: lost or changed number: 350\nhyp:1: untranslated text: 箱\n")
    assert listing.endswith(table) and REFERENCES[2] in listing and OUTPUTS[1] not in listing
    (row,) = json.loads(run_score("--source src --list-errors --json"))
    texts = {"source": SOURCES[2], "hypothesis": OUTPUTS[2]}
    assert row["errors"][-1] == {"line": 3, "kind": "span", "details": ["XR-20"], **texts}


def test_errors_need_no_reference_and_the_source_has_its_own_encoding():
    output = run_score("--source sjis --source-encoding cp932 --list-errors")
    assert output == run_score("--source src --list-errors") and "reference" not in output


@pytest.mark.parametrize(
    "flags, message",
    [
        ("--source short", "hyp has 4 lines but short has 3"),
        ("--source ref", "ref looks like English, the language of the translations"),
        ("--source src --source-lang de", "src looks like Japanese, not German"),
        ("--source sjis", "give its encoding with --source-encoding"),
        ("--ref ref --glossary terms.tsv", "--glossary needs --source"),
        ("--source src --ribes", "--ribes needs --ref"),
    ],
)
def test_a_wrong_file_or_option_is_named(flags, message):
    with pytest.raises(UserError, match=message):
        run_score(flags)


@pytest.mark.parametrize(
    "sources, message",
    [(SOURCES[0], "sources must be a list"), (SOURCES[:3], "4 hypotheses do not match 3 sources")],
)
def test_python_rejects_sources_that_do_not_fit(sources, message):
    with pytest.raises(UserError, match=message):
        find_errors(OUTPUTS, sources, "en")


@pytest.mark.parametrize(
    "source, lang, expected",
    [
        ("Send 3 files.", "ja", "en"),
        ("Der Zug nach Berlin fährt heute nicht, weil die Strecke gesperrt ist.", "ja", "de"),
        ("Pociąg do Warszawy dzisiaj nie jedzie, ponieważ tor jest zamknięty.", "ja", "pl"),
        ("Поезд сегодня не идёт.", "ja", "ru"),
        ("今天火车停运。", "ja", "zh"),
        ("花園大学", "en", "ja"),
        ("Microsoft Windows Serverを再起動", "zh", "ja"),
        ("重新启动Microsoft Windows Server", "ja", "zh"),
    ],
)
def test_the_sources_language_is_detected(source, lang, expected):
    assert find_errors([""], [source], lang).source_lang == expected


def test_a_tokenized_source_is_checked_as_its_raw_text():
    source = "箱 は 3 万 5 千 個 も ある の だ 。"
    assert not find_errors(["There are as many as 35,000 boxes."], [source], "en").errors
