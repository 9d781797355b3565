import json

import numpy as np
import pytest
import torch
from fairseq.logging import metrics

from fairseq_aggmtl import Translator, UserError, score
from fairseq_aggmtl.multitask.tasks import TASKS
from fairseq_aggmtl.storage.data import read_data_directory
from fairseq_aggmtl.storage.run import read_history
from fairseq_aggmtl.tasks.multitask import AggMultitask
from fairseq_aggmtl.training import reporting
from tests import toy
from tests.commands import aggmtl, have_same_weights, load_weights, read_files, train

LAST = "checkpoint_last.pt"


def select_validations(log):
    return [record for record in log if "valid_bleu" in record]


def test_the_log_has_each_tasks_loss_and_share_and_each_directions_bleu(training):
    log = training[1]
    epoch = next(record for record in log if "train_loss" in record)
    shares = [float(epoch[f"train_share_{task}"]) for task in TASKS]
    assert shares == pytest.approx([2 / 7, 2 / 7, 1 / 7, 1 / 7, 1 / 7], abs=1e-3)
    first, *_, last = select_validations(log)
    for task in TASKS:
        assert (
            float(last[f"valid_loss_{task}"])
            < float(first[f"valid_loss_{task}"])
            < float(epoch[f"train_loss_{task}"])
        )
    directions = [float(first[f"valid_bleu_{direction}"]) for direction in ("ja-en", "en-ja")]
    assert float(first["valid_bleu"]) == pytest.approx(sum(directions) / 2, abs=0.011)


def test_dev_bleu_is_the_score_of_raw_output_against_the_raw_reference(corpus, tmp_path):
    prepare_flags = [f"--{split}={corpus / split}" for split in ("train", "dev")]
    aggmtl(
        "prepare", "--lang", "en", *prepare_flags, "--word-vocab", 40, "--out", tmp_path / "data"
    )
    log = train(tmp_path / "data", tmp_path / "run", "--max-update", 40, "--lr", 0.02)
    output = Translator.load(tmp_path / "run" / LAST).translate(
        toy.get_lines("dev", "en"), to="ja", beam=1
    )
    expected = score(output, toy.get_lines("dev", "ja"), "ja").bleu
    assert expected > 0 and float(select_validations(log)[-1]["valid_bleu_en-ja"]) == pytest.approx(
        expected, abs=0.01
    )


def test_each_direction_keeps_its_own_best_checkpoint_across_a_resume(data, tmp_path, monkeypatch):
    scores = {"ja-en": [1, 9, 7, 2], "en-ja": [1, 2, 7, 9]}  # after each of four updates

    def get_scripted_bleu(directions, meters):
        update = metrics.get_meter("train", "num_updates").val
        return sum(scores[direction][update - 1] for direction in directions) / len(directions)

    monkeypatch.setattr(reporting, "_compute_mean_bleu", get_scripted_bleu)
    flags = ["--save-interval-updates", 1, "--total-num-update", 4, "--max-valid-steps", 0]
    for end in (2, 4):
        train(data, tmp_path, *flags, "--max-update", end)
    checkpoints = (
        torch.load(tmp_path / f"checkpoint_best{name}.pt") for name in ("_ja-en", "", "_en-ja")
    )
    assert [each["optimizer_history"][-1]["num_updates"] for each in checkpoints] == [2, 3, 4]
    assert [each.bleu["ja-en"] for each in read_history(tmp_path)] == scores["ja-en"]


@pytest.mark.parametrize(
    "half, flags",
    [
        (5, ["--dropout", 0.2]),
        (9, ["--max-tokens", 1200, "--update-freq", 2, "--dropout", 0.1]),
        (2, ["--max-tokens", 99_000, "--batch-size", 840]),
        (4, ["--arch", "lstm", "--optimizer", "adam", "--decoder-out-embed-dim", 48]),
    ],
    ids=["in-an-epoch", "across-epochs", "at-an-epochs-end", "lstm"],
)
def test_stopping_and_resuming_changes_no_weight(data, tmp_path, half, flags):
    flags = [*flags, "--total-num-update", 2 * half, "--disable-validation"]
    train(data, tmp_path / "whole", *flags, "--max-update", 2 * half, "--num-workers", 0)
    for updates in (half, 2 * half):
        train(data, tmp_path / "halves", *flags, "--max-update", updates, "--num-workers", 2)
        assert have_same_weights(tmp_path / "whole" / LAST, tmp_path / "halves" / LAST) == (
            updates > half
        )


@pytest.mark.parametrize(
    "flags", [[], ["--max-update", 99, "--patience", 1, "--save-interval-updates", 1, "--lr", 1e-9]]
)
def test_rerunning_a_finished_run_changes_nothing(data, tmp_path, flags):
    flags = [*flags, "--max-valid-steps", 0]
    train(data, tmp_path, *flags)
    before = read_files(tmp_path)
    assert train(data, tmp_path, *flags) == []
    assert read_files(tmp_path) == before


def test_patience_survives_a_stop_and_ends_a_stock_schedule_at_once(data, tmp_path):
    flags = ["--patience", 3, "--save-interval-updates", 1, "--lr", 1e-9, "--lr-scheduler", "fixed"]
    flags += ["--max-valid-steps", 0]
    train(data, tmp_path, *flags, "--max-update", 3)
    assert len(select_validations(train(data, tmp_path, *flags, "--max-update", 99))) == 1


def test_source_lengths_exclude_pairs_that_training_skips(corpus, tmp_path):
    for lang, separator in (("ja", ""), ("en", " ")):
        lines = toy.get_lines("train", lang)
        toy.write_lines(tmp_path / f"train.{lang}", [*lines, separator.join(lines[:8])])
    sources = [f"--train={tmp_path / 'train'}", f"--dev={corpus / 'dev'}"]
    aggmtl("prepare", "--lang", "en", *sources, "--out", tmp_path / "data")
    train(tmp_path / "data", tmp_path / "run", "--max-tokens", 40, "--disable-validation")
    stored = read_data_directory(tmp_path / "data").get_corpus("train")
    sizes = np.array([stored.get_stream(lang).sizes for lang in ("ja", "en")])
    record = json.loads((tmp_path / "run/run.json").read_text())
    assert sizes[:, -1].min() > 40
    assert record["longest_source"] == sizes[:, :-1].max()


def test_without_dev_bleu_the_loss_selects_the_best_checkpoint(data, tmp_path, monkeypatch):
    flags = ["--total-num-update", 4, "--save-interval-updates", 1]
    train(data, tmp_path, *flags, "--max-update", 1)
    monkeypatch.setattr(AggMultitask, "scored_directions", [])
    train(data, tmp_path, *flags, "--max-update", 3)
    last = read_history(tmp_path)[-1]
    assert last.bleu == {} and min(last.loss.values()) > 1
    assert [path.name for path in tmp_path.glob("*best*")] == ["checkpoint_best.pt"]
    assert have_same_weights(tmp_path / "checkpoint_best.pt", tmp_path / LAST)


def test_fine_tuning_starts_from_the_weights_and_checks_the_dictionary(corpus, data, run, tmp_path):
    flags = ["--finetune-from-model", run / LAST, "--lr", 1e-7, "--max-update", 1]
    train(data, tmp_path / "tuned", *flags)
    torch.testing.assert_close(load_weights(tmp_path / "tuned" / LAST), load_weights(run / LAST))
    sources = [f"--{split}={corpus / split}" for split in ("train", "dev")]
    aggmtl("prepare", "--lang", "en", *sources, "--bpe-merges", 10, "--out", tmp_path / "other")
    with pytest.raises(UserError, match="another dictionary"):
        train(tmp_path / "other", tmp_path / "wrong", *flags)
    assert not (tmp_path / "wrong").exists()
