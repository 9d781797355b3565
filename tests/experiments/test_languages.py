"""Experiments and augmentation on a data directory with several languages."""

import json
import shutil

import pytest

from fairseq_aggmtl import UserError
from fairseq_aggmtl.experiments.design import ExperimentConfig, System
from fairseq_aggmtl.experiments.plan import Plan
from fairseq_aggmtl.experiments.table import read_tables
from fairseq_aggmtl.storage.data import read_data_directory
from fairseq_aggmtl.workflow.processes import find_flag_value
from tests import toy
from tests.commands import aggmtl
from tests.experiments.helpers import EN_JA, JA_EN, TEST_ROWS

SYSTEMS = [System.parse("base:"), System.parse("both: --synthetic both")]


def make_plan(data, work, **settings):
    config = ExperimentConfig(**{"systems": SYSTEMS[:1], "seeds": 1} | settings)
    return Plan(config, read_data_directory(data), work)


def list_flag_values(plan, subcommand, *flags):
    commands = (command.arguments for cell in plan.unfinished for command in cell.commands)
    selected = (arguments for arguments in commands if arguments[1] == subcommand)
    return [tuple(find_flag_value(arguments, flag) for flag in flags) for arguments in selected]


def test_each_direction_and_ensemble_translates_its_own_corpus(multilingual_data, tmp_path):
    plan = make_plan(multilingual_data, tmp_path, seeds=2, ensemble=True)
    values = list_flag_values(plan, "translate", "--from", "--to", "--input")
    assert [(source, target, path.partition("corpora/")[2]) for source, target, path in values] == [
        ("ja", "en", "test-en/ja.txt"),
        ("ja", "zh", "test-zh/ja.txt"),
        ("en", "ja", "test-en/en.txt"),
        ("zh", "ja", "test-zh/zh.txt"),
    ] * 3


@pytest.mark.parametrize(
    "flags, expected_jobs, expected_directions",
    [
        ([], [("ja", "en"), ("ja", "zh"), ("zh", None)], ["ja-en", "ja-zh", "en-ja", "zh-ja"]),
        (["--directions", "zh-ja"], [("ja", "zh"), ("zh", None)], ["zh-ja"]),
        (["--directions", "ja-en,en-ja"], [("ja", "en")], ["ja-en", "en-ja"]),
    ],
)
def test_monolingual_text_goes_into_each_trained_language(
    corpus, multilingual_data, tmp_path, flags, expected_jobs, expected_directions
):
    mono = {"ja": corpus / "mono.ja", "zh-Hans": corpus / "mono.zh"}
    plan = make_plan(multilingual_data, tmp_path, systems=SYSTEMS, mono=mono, flags=flags)
    assert list_flag_values(plan, "augment", "--lang", "--to") == expected_jobs
    assert list(map(str, plan.table.outputs)) == expected_directions


def test_the_dev_set_of_each_language_determines_a_cell(multilingual_data, tmp_path):
    data = shutil.copytree(multilingual_data, tmp_path / "data")
    rows = make_plan(data, tmp_path).table.rows
    shutil.rmtree(data / "corpora/test-zh")
    plan = make_plan(data, tmp_path)
    assert plan.table.rows == rows and list(plan.table.outputs) == [JA_EN, EN_JA]
    shutil.rmtree(data / "corpora/dev-zh")
    assert make_plan(data, tmp_path).table.rows != rows


def test_the_report_scores_each_direction_against_its_own_references(multilingual_data, tmp_path):
    plan = make_plan(multilingual_data, tmp_path)
    plan.save()
    cell = tmp_path / plan.table.rows[0].cells[0]
    toy.write_lines(cell / "run/history.json", ['{"format": 2, "validations": []}'])
    for direction, name in plan.table.outputs.items():
        rows = TEST_ROWS["zh" if "zh" in direction else "en"]
        toy.write_lines(cell / name, [row[direction.target] for row in rows])
    assert "| ja-en | Δ | ja-zh | Δ | en-ja | Δ | zh-ja | Δ | mean |" in aggmtl("report", tmp_path)
    (table,) = json.loads((tmp_path / "report.json").read_text())["tables"]
    scores = [figure["bleu"] for figure in table["lines"][0]["figures"].values()]
    assert scores == pytest.approx([100] * 5) and table["sentences"] == 30
    assert "tok:zh" in table["signatures"]["ja-zh"]


def test_a_table_of_format_1_has_one_corpus(data, tmp_path):
    plan = make_plan(data, tmp_path)
    plan.save()
    path = tmp_path / "tables/experiment.json"
    record = json.loads(path.read_text()) | {"format": 1, "corpus": plan.table.corpora[JA_EN]}
    path.write_text(json.dumps(record))
    assert read_tables(tmp_path) == [plan.table]


@pytest.mark.parametrize(
    "flags, message",
    [
        (["--lang", "ja"], "several languages beside ja; give --to en or --to zh"),
        (["--lang", "en", "--to", "zh"], "cannot go --to zh.*give --to ja"),
        (["--lang", "ja", "--to", "de"], "not de"),
        (["--lang", "ja", "--to", "zh-Hant"], "not zh-Hant"),
    ],
)
def test_augment_refuses_an_ambiguous_or_impossible_direction(
    corpus, multilingual_data, weak_run, flags, message
):
    with pytest.raises(UserError, match=message):
        aggmtl(
            "augment", weak_run, "--mono", corpus / "mono.ja", "--data", multilingual_data, *flags
        )
