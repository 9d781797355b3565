import json
import random
import re
from dataclasses import replace

import pytest
from lxml import html

from fairseq_aggmtl import UserError, score
from fairseq_aggmtl.evaluation.significance import Difference
from fairseq_aggmtl.experiments.design import ExperimentConfig, System
from fairseq_aggmtl.experiments.plan import Plan
from fairseq_aggmtl.experiments.report.files import format_markdown
from fairseq_aggmtl.experiments.report.findings import (
    BleuScore,
    Findings,
    SystemSummary,
    compute_findings,
)
from fairseq_aggmtl.experiments.report.layout import format_verdicts
from fairseq_aggmtl.experiments.report.results import read_results
from fairseq_aggmtl.storage.data import read_data_directory
from fairseq_aggmtl.storage.run import Validation, read_history, write_history
from fairseq_aggmtl.workflow.provenance import Provenance, record_provenance
from tests import toy
from tests.commands import aggmtl
from tests.experiments.helpers import EN_JA, JA_EN

MARKUP = '<script>alert("猫")</script> & \\end{table}'


def write_finished_cells(data, work, systems, seeds=3, **settings):
    """Fill in cells without training. Each system has a share of correct lines and a dev BLEU."""
    config = ExperimentConfig(
        systems=[System(name, [f"--lr={n}"]) for n, name in enumerate(systems)],
        seeds=seeds,
        **settings,
    )
    plan = Plan(config, read_data_directory(data), work)
    plan.save()
    for row in plan.table.rows:
        correct_share, dev = systems[row.system]
        for cell in filter(None, [*row.cells, row.ensemble]):
            (work / cell / "run").mkdir()
            history = [
                Validation(100, 1, 60, {"ja-en": dev + 1, "en-ja": 0}, {"mt-jf": 5}),
                Validation(200, 2, 120, {"ja-en": 0, "en-ja": dev - 1}, {"mt-jf": 4}),
            ]
            write_history(work / cell / "run", history)
            for direction, name in plan.table.outputs.items():
                rng, lang = random.Random(f"{cell[:-10]}{direction}"), direction.target
                pairs = zip(toy.get_lines("test", lang), toy.get_lines("dev", lang), strict=True)
                lines = [good if rng.random() < correct_share else bad for good, bad in pairs]
                toy.write_lines(
                    work / cell / name, [MARKUP if correct_share < 0.5 else lines[0], *lines[1:]]
                )
    return plan.table


def read_table_json(work):
    (table,) = json.loads((work / "report.json").read_text())["tables"]
    return table


def test_a_real_gain_is_distinguished_from_noise(data, tmp_path):
    systems = {"base": (0.4, 9), "twin_1": (0.4, 9), "良い": (1, 9)}
    table = write_finished_cells(data, tmp_path, systems, ensemble=True)
    output = aggmtl("report", tmp_path)
    assert (
        "twin_1 is within noise of base" in output and "良い is really better than base" in output
    )
    assert output == (tmp_path / "report.md").read_text()

    base, twin, good = (line["figures"] for line in read_table_json(tmp_path)["lines"])
    outputs = [(tmp_path / cell / table.outputs[EN_JA]).read_text() for cell in table.rows[0].cells]
    expected = [
        score(text.splitlines(), toy.get_lines("test", "ja"), "ja").bleu for text in outputs
    ]
    assert base["en-ja"]["by_seed"] == pytest.approx(expected)
    assert base["mean"]["bleu"] == pytest.approx(
        (base["en-ja"]["bleu"] + base["ja-en"]["bleu"]) / 2
    )
    assert good["mean"]["difference"]["value"] == pytest.approx(100 - base["mean"]["bleu"])
    assert (good["mean"]["real"], twin["mean"]["real"]) == (True, False)
    assert read_table_json(tmp_path)["lines"][0]["cost"] == {
        "updates": 200,
        "epochs": 2,
        "minutes": 2,
    }
    assert not read_table_json(tmp_path)["ensembles"][2]["figures"]["mean"]["real"]
    bands = read_table_json(tmp_path)["analyses"]["en-ja"]["lengths"]
    assert len(bands) > 1 and sum(band["sentences"] for band in bands) == 30

    assert r"twin\_1 &" in (tmp_path / "report.tex").read_text()
    page = html.fromstring((tmp_path / "report.html").read_bytes())
    assert MARKUP in page.text_content() and len(page.xpath("//svg")) == 5
    assert not page.xpath("//script | //link | //*[@src]")


def test_a_gain_from_longer_training_is_pointed_out(data, tmp_path):
    table = write_finished_cells(data, tmp_path, {"base": (0.4, 9), "long": (1, 9)}, seeds=1)
    assert "times the updates" not in aggmtl("report", tmp_path)
    run = tmp_path / table.rows[1].cells[0] / "run"
    write_history(run, [replace(each, updates=3 * each.updates) for each in read_history(run)])
    assert "It had 3.0 times the updates." in aggmtl("report", tmp_path)


def test_a_sweep_is_chosen_on_dev_and_one_seed_proves_nothing(data, tmp_path):
    systems = {"base": (0.1, 5), "st@0.1": (0.8, 9), "st@0.2": (1, 8)}
    write_finished_cells(data, tmp_path, systems, seeds=1)
    assert "st@0.1 looks better than base" in aggmtl("report", tmp_path)
    table = read_table_json(tmp_path)
    assert [line["system"] for line in table["lines"]] == ["base", "st@0.1"]
    assert [(p["dev_bleu"], p["chosen"]) for p in table["sweeps"]["st"]] == [(9, True), (8, False)]


def test_unfinished_cells_are_left_out_and_damaged_ones_refused(data, tmp_path):
    table = write_finished_cells(data, tmp_path, {"base": (0.4, 9), "other": (1, 9)}, seeds=1)
    base, other = (tmp_path / row.cells[0] / table.outputs[JA_EN] for row in table.rows)
    base.unlink()
    output = aggmtl("report", tmp_path)
    assert "| other |" in output and "left out: 1 (base-seed1" in output and "better" not in output
    other.write_text("one line\n")
    with pytest.raises(UserError, match="gained or lost lines"):
        aggmtl("report", tmp_path)
    other.unlink()
    assert "left out: 2" in aggmtl("report", tmp_path)


@pytest.mark.parametrize(
    ("low", "high", "explained"), [(-1.5, -0.1, True), (0.1, 1.5, True), (-1.5, 0.1, False)]
)
def test_a_tie_whose_interval_leaves_out_zero_is_explained(low, high, explained):
    difference = Difference((low + high) / 2, low, high, p=0.1, over_seeds=True)
    line = SystemSummary(
        "other", "", {"ja-en": BleuScore(16, [16], None, difference)}, None, None, []
    )
    (verdict,) = format_verdicts(Findings("table", "", True, 1, {}, "base", [], [line]))
    assert "within noise" in verdict
    assert ("allows for the number of systems" in verdict) == explained


@pytest.mark.parametrize(
    "other, mixed",
    [
        (Provenance("v1", "CPU"), None),
        (Provenance("v2", "CPU"), "code versions,"),
        (Provenance("v1", "H100"), "devices,"),
        (None, "code versions,"),  # a cell without a record, as 5d423b0 made them
    ],
)
def test_the_report_says_when_a_table_mixes_code_or_devices(data, tmp_path, other, mixed):
    settings = {"seeds": 1, "flags": ["--directions", "ja-en"]}
    table = write_finished_cells(data, tmp_path, {"base": (1, 9), "twin": (1, 9)}, **settings)
    for row, provenance in zip(table.rows, (Provenance("v1", "CPU"), other), strict=True):
        if provenance:
            cell = tmp_path / row.cells[0]
            record_provenance(cell, table.outputs[JA_EN], provenance, resumes=False)
    findings = compute_findings(table, read_results(tmp_path, table))
    output = format_markdown([findings])
    assert "Made by v1 on CPU" in output and "| twin |" in output
    assert (f"This table mixes {mixed}" in output) if mixed else ("mixes" not in output)
    assert ("unrecorded code and device; cells: 1 (twin-seed1" in output) == (other is None)


def test_the_report_explains_a_bleu_of_zero_from_short_lines(data, tmp_path):
    table = write_finished_cells(data, tmp_path, {"base": (1, 9)}, seeds=1)
    toy.write_lines(tmp_path / table.rows[0].cells[0] / table.outputs[JA_EN], ["the cat"] * 30)
    (caveat,) = format_verdicts(compute_findings(table, read_results(tmp_path, table)))
    assert caveat.startswith(
        "BLEU is 0 for base in ja-en (1 of 1 seeds) because every line has under"
    )


def test_every_format_has_the_error_rates_of_each_system_and_the_references(data, tmp_path):
    systems = {"base": (1, 9), "copy": (1, 9)}
    table = write_finished_cells(data, tmp_path, systems, seeds=2, ensemble=True)
    sources, references = toy.get_lines("test", "ja"), toy.get_lines("test", "en")
    output_path = tmp_path / table.rows[1].cells[0] / table.outputs[JA_EN]
    toy.write_lines(output_path, [MARKUP + sources[0], *sources[1:6], *references[6:]])
    output = aggmtl("report", tmp_path)
    errors = read_table_json(tmp_path)["analyses"]["ja-en"]["errors"]
    assert errors["rates"]["copy"]["untranslated"] == 6 / 60
    assert errors["rates"]["base"] == errors["reference_rates"] == errors["ensemble_rates"]["copy"]
    assert re.search(r"\| copy \|.* 10\.0% \|.*\n(.*ensemble.*\n){2}\| \(references\) \|", output)
    assert r" 10.0\% &" in (tmp_path / "report.tex").read_text()
    page = html.fromstring((tmp_path / "report.html").read_bytes())
    (examples,) = page.xpath("//details[summary='Errors of copy, ja-en']")
    assert MARKUP in examples.text_content() and not page.xpath("//script")
    assert page.xpath("//td[.='10.0%']")


def test_a_system_that_was_still_improving_is_pointed_out(data, tmp_path):
    systems = dict.fromkeys(["flat", "short", "once"], (1, 9))
    table = write_finished_cells(data, tmp_path, systems, seeds=1)
    history = [Validation(100 * n, n, 0, {"ja-en": 4 * n}, {"mt-jf": 7 - n}) for n in (1, 2, 3)]
    for row, validations in zip(table.rows[1:], (history, history[:1]), strict=True):
        write_history(tmp_path / row.cells[0] / "run", validations)
    output = aggmtl("report", tmp_path)
    assert list(read_table_json(tmp_path)["still_improving"]) == ["short"]
    assert "One validation cannot show whether once had stopped" in output
    for suffix in ("md", "tex", "html"):
        text = (tmp_path / f"report.{suffix}").read_text()
        assert re.search(r"short \(1 of 1 seeds; \+4.0 dev BLEU.* was still improving", text)
