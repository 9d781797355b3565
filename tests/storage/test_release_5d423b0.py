"""Completed and interrupted work that 5d423b0 stored. ``5d423b0/commands.sh`` has its commands."""

import json
import shutil
from pathlib import Path

import pytest

from fairseq_aggmtl import UserError
from fairseq_aggmtl.storage.run import read_history
from tests.commands import PLUGIN, aggmtl, fairseq, generate, read_files, setup_task

FIXTURE_DIRECTORY = Path(__file__).parents[1] / "folders/5d423b0"
# The tiny preset of 5d423b0 with the flags that followed it, since presets may change.
TRAINING_FLAGS = """--arch agg_tiny --criterion agg_cross_entropy --optimizer agg_muon
--lr-scheduler agg_linear --clip-norm 1 --max-tokens-valid 21000 --keep-interval-updates 5
--no-epoch-checkpoints --aux-ratio 0.1 --encoder-embed-dim 24 --decoder-embed-dim 24
--encoder-layers 1 --decoder-layers 1 --max-tokens 800 --lr 0.02 --max-update 250
--save-interval-updates 125 --save-interval 999 --validate-interval 999""".split()


@pytest.fixture
def stored_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FIXTURE_DIRECTORY, tmp_path / "stored"))


def assert_same_rows(lines, expected_file):
    """Each row is a line number, a score and a text."""
    expected_lines = (FIXTURE_DIRECTORY / "expected" / expected_file).read_text().splitlines()
    rows, expected_rows = (
        {row[0]: (float(row[1]), row[2]) for row in (line.split("\t") for line in each)}
        for each in (lines, expected_lines)
    )
    assert rows == {
        key: (pytest.approx(score, abs=2e-4), text) for key, (score, text) in expected_rows.items()
    }


@pytest.mark.parametrize("model", ["run", "export"])
@pytest.mark.parametrize("source, target", [("ja", "en"), ("en", "ja")])
def test_translations_and_their_scores_are_unchanged(model, source, target):
    flags = ["--to", target, "--input", FIXTURE_DIRECTORY / f"corpus/test.{source}", "--nbest", 1]
    output = aggmtl("translate", FIXTURE_DIRECTORY / model, *flags)
    assert_same_rows(output.splitlines(), f"{model}.{target}.tsv")


@pytest.mark.parametrize("source, target", [("ja", "en"), ("en", "ja")])
def test_reference_scores_are_unchanged(source, target):
    flags = ["-s", source, "-t", target, "--score-reference"]
    output = generate(
        FIXTURE_DIRECTORY / "data", [FIXTURE_DIRECTORY / "run/checkpoint_last.pt"], *flags
    )
    lines = [line for line in output.splitlines() if line.startswith("H-")]
    assert_same_rows(lines, f"reference.{target}.tsv")


def test_the_interrupted_run_trains_on_to_the_same_result(stored_copy, monkeypatch):
    monkeypatch.setattr("fairseq_aggmtl.tasks.multitask.supports_bfloat16", lambda device: False)
    fairseq("train", "data", *PLUGIN, *TRAINING_FLAGS, "--save-dir", "run")
    history = read_history(Path("run"))
    expected = json.loads(Path("expected/history.json").read_text())["validations"]
    assert [each.updates for each in history] == [125, 250]
    assert history[-1].bleu == expected[-1]["bleu"]
    assert history[-1].loss == pytest.approx(expected[-1]["loss"], abs=0.02)


def test_the_runs_config_comes_from_its_checkpoint(stored_copy):
    with pytest.raises(UserError, match=r"--seed 1 \(now 2\); add --seed 1 to resume"):
        fairseq("train", "data", *PLUGIN, *TRAINING_FLAGS, "--save-dir", "run", "--seed", 2)
    _, cfg = setup_task(Path("data"), "--save-dir", "run", "--use-run-config")
    assert (cfg.optimization.lr, cfg.task.aux_ratio) == ([0.02], 0.1)


@pytest.mark.parametrize("flags", [[], ["--no-text-processing"]])
def test_the_run_resumes_without_placeholders_but_fine_tuning_teaches_them(stored_copy, flags):
    resumed, _ = setup_task(Path("data"), "--save-dir", "run", "--use-run-config", *flags)
    assert not resumed.metadata.record.has_placeholders
    flags = [*flags, "--finetune-from-model", "run/checkpoint_last.pt", "--use-run-config"]
    fine_tuned, _ = setup_task(Path("data"), "--save-dir", "new", *flags)
    assert fine_tuned.metadata.record.has_placeholders == ("--no-text-processing" not in flags)


def test_the_interrupted_augment_job_resumes_from_its_stored_chunk(stored_copy):
    (chunk,) = Path("data/corpora").glob(".*.work/000000.json")
    results = json.loads(chunk.read_text())
    expected = Path("expected/synthetic.en").read_text().splitlines()
    results[0][0] = expected[0] = "This line was not translated again."
    chunk.write_text(json.dumps(results))
    flags = ["--mono", "corpus/mono.ja.xz", "--lang", "ja", "--beam", 2, "--data", "data"]
    aggmtl("augment", "run/checkpoint_last.pt", *flags)
    assert Path("data/corpora/synthetic-ja/en.txt").read_text().splitlines() == expected


@pytest.mark.parametrize(
    "command",
    [
        "prepare --lang en --train corpus/train --dev corpus/dev --test corpus/test "
        "--bpe-merges 100 --out data",
        "prepare --add extra --train corpus/extra --style plain --weight 2 --out data",
        "export run --out export",
    ],
    ids=["prepare", "add", "export"],
)
def test_repeating_a_completed_command_succeeds_and_changes_nothing(stored_copy, command):
    aggmtl(*command.split())
    assert read_files(Path()) == read_files(FIXTURE_DIRECTORY)
