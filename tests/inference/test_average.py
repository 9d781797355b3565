import shutil

import pytest
import torch

from fairseq_aggmtl import Translator, UserError, score
from fairseq_aggmtl.inference.average import average
from fairseq_aggmtl.storage.run import LAST, read_history
from tests import toy
from tests.commands import aggmtl, load_weights, train


def test_the_average_is_the_mean_of_the_last_checkpoints(run, tmp_path):
    out = tmp_path / "mean.pt"
    aggmtl("average", run, "--last", 2, "--out", out, "--force")
    first, second = (load_weights(next(run.glob(f"checkpoint_*_{n}.pt"))) for n in (300, 400))
    expected = {name: (first[name] + second[name]) / 2 for name in first}
    torch.testing.assert_close(dict(load_weights(out)), expected)
    output = Translator.load(out).translate(toy.get_lines("test", "ja"), to="en")
    assert score(output, toy.get_lines("test", "en"), "en").bleu > 90
    with pytest.raises(UserError, match="already exists"):
        aggmtl("average", run, "--out", out)


def test_an_average_below_the_runs_best_is_refused(weak_run, tmp_path):
    history = read_history(weak_run)
    best = sum(max(each.bleu[name] for each in history) for name in ("ja-en", "en-ja")) / 2
    start = tmp_path / "untrained.pt"
    state = torch.load(weak_run / LAST)
    state["model"] = {name: weight.flip(0) for name, weight in state["model"].items()}
    torch.save(state, start)
    with pytest.raises(UserError, match=f"worse than the run's best, dev BLEU {best:.2f}.*--force"):
        aggmtl("average", weak_run / LAST, start, "--out", tmp_path / "mean.pt")
    assert not (tmp_path / "mean.pt").exists()


def test_the_dev_set_is_found_after_a_move_or_is_required(data, tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    shutil.copytree(data, first / "data")
    flags = ["--save-interval-updates", 1, "--max-update", 2, "--lr", 1e-9, "--disable-validation"]
    train(first / "data", first / "run", *flags, "--directions", "ja-en", "--aux-tasks", "none")
    first.rename(second)
    assert average([second / "run"], tmp_path / "a.pt", last=2).scores
    shutil.rmtree(second / "data")
    with pytest.raises(UserError, match="data does not exist.*--data.*--force"):
        average([second / "run"], tmp_path / "b.pt", last=2)
    assert "dev BLEU" in aggmtl(
        "average", second / "run", "--data", data, "--out", tmp_path / "b.pt"
    )


def test_only_checkpoints_with_a_common_origin_are_averaged(data, run, weak_run, tmp_path):
    flags = ["--max-update", 1, "--disable-validation", "--aux-tasks", "st-jj,st-fj,im"]
    train(data, tmp_path / "seed", *flags, "--seed", 2)
    train(data, tmp_path / "tuned", *flags, "--finetune-from-model", run / LAST)
    for other, reason in ((tmp_path / "seed", "unrelated.*--seed 1 and 2"), (weak_run, "sizes")):
        with pytest.raises(UserError, match=reason):
            average([run / LAST, other / LAST], tmp_path / "mean.pt", last=2, force=True)
    average([run / LAST, tmp_path / "tuned" / LAST], tmp_path / "mean.pt", last=2, force=True)
    assert (tmp_path / "mean.pt").exists()
