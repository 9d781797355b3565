import json

import pytest
import torch

from fairseq_aggmtl import UserError
from fairseq_aggmtl.evaluation.convergence import is_flat
from fairseq_aggmtl.storage.run import Validation, read_history
from tests.commands import have_same_weights, read_files, train


@pytest.mark.parametrize(
    "bleus, losses, flat",
    [
        ([10, 10], None, False),
        ([10, 10.2, 10.4], None, True),
        ([10, 9, 11], None, False),
        ([10, 14, 15, 14, 15.2], None, True),
        ([10 + 0.2 * step for step in range(12)], None, False),
        ([0, 0, 0], [9, 8, 7], False),
        ([0, 0, 0], [9, 9, 9.5], True),
    ],
)
def test_a_curve_is_flat_when_its_last_third_gains_little(bleus, losses, flat):
    points = enumerate(zip(bleus, losses or [5] * len(bleus), strict=True), start=1)
    history = [Validation(100 * n, n, 0, {"ja-en": b}, {"mt-jf": loss}) for n, (b, loss) in points]
    assert is_flat(history, 0.5) == flat


def test_a_flat_run_decays_stops_and_resumes_the_same(data, tmp_path, monkeypatch):
    flags = ["--lr-scheduler", "agg_plateau", "--max-update", 999, "--warmup-updates", 1]
    flags += ["--save-interval-updates", 3, "--lr", 1e-5, "--log-interval", 1]
    flags += ["--max-valid-steps", 0]
    log = train(data, tmp_path / "whole", *flags)
    rates = [float(record["lr"]) * 1e5 for record in log if "lr" in record]
    assert rates == pytest.approx([1] * 9 + [2 / 3, 1 / 3, 0], abs=1e-3)
    assert [each.updates for each in read_history(tmp_path / "whole")] == [3, 6, 9, 12]

    backward = torch.Tensor.backward
    calls = iter(range(10))  # the eleventh update fails, in the decay
    with monkeypatch.context() as patch, pytest.raises(StopIteration):
        patch.setattr(torch.Tensor, "backward", lambda loss: (next(calls), backward(loss)))
        train(data, tmp_path / "halves", *flags)
    train(data, tmp_path / "halves", *flags)
    assert have_same_weights(
        *(tmp_path / name / "checkpoint_last.pt" for name in ("whole", "halves"))
    )
    before = read_files(tmp_path / "halves")
    assert (
        train(data, tmp_path / "halves", *flags) == [] and read_files(tmp_path / "halves") == before
    )


def test_without_bleu_the_loss_decides():
    def make_history(losses):
        return [Validation(n, n, 0, {}, {"mt-jf": loss}) for n, loss in enumerate(losses, start=1)]

    assert not is_flat(make_history([9, 8, 7]), 0.5)
    assert is_flat(make_history([9, 9, 9]), 0.5)


def get_rates(log):
    return [float(record["lr"]) for record in log if "lr" in record]


@pytest.mark.parametrize(
    "flags",
    [
        ["--max-update", 0, "--update-freq", "2,1"],
        ["--max-update", 99, "--lr-scheduler", "agg_plateau", "--warmup-updates", 1],
    ],
    ids=["agg_linear", "agg_plateau"],
)
def test_the_rate_reaches_zero_at_the_last_update_of_max_epoch(data, tmp_path, flags):
    flags = [*flags, "--max-epoch", 2, "--max-tokens", 7000, "--aux-tasks", "none"]
    log = train(data, tmp_path, *flags, "--log-interval", 1, "--disable-validation")
    *earlier, last = get_rates(log)
    assert min(earlier) > 0 and last == 0
    iterator = torch.load(tmp_path / "checkpoint_last.pt")["extra_state"]["train_iterator"]
    assert (iterator["epoch"], iterator["iterations_in_epoch"]) == (3, 0)


def test_without_a_limit_the_plateau_schedule_derives_a_far_one(data, tmp_path):
    flags = ["--max-update", 0, "--stop-time-hours", 1e-9, "--disable-validation"]
    lengths = []
    for scheduler in ("agg_linear", "agg_plateau"):
        train(data, tmp_path / scheduler, *flags, "--lr-scheduler", scheduler, "--max-tokens", 7000)
        manifest = json.loads((tmp_path / scheduler / "run.json").read_text())
        lengths.append(manifest["training_config"]["schedule_updates"])
    assert lengths == [150, 3000]  # 50 epochs of 3 updates
    with pytest.raises(UserError, match=r"--length-scale 1.0 \(now 2.0\)"):
        train(data, tmp_path / "agg_linear", *flags, "--max-tokens", 7000, "--length-scale", 2)


def test_patience_starts_a_decay_that_survives_a_stop(data, tmp_path):
    flags = ["--patience", 2, "--save-interval-updates", 3, "--lr", 1e-9, "--log-interval", 1]
    flags += ["--total-num-update", 19, "--warmup-updates", 1, "--decay-share", 1]
    flags += ["--max-valid-steps", 0]
    log = [r for end in (10, 19) for r in train(data, tmp_path, *flags, "--max-update", end)]
    # The third validation exhausts it at update 9, where the rate has fallen to 10/18.
    expected = [(19 - update) / 18 for update in range(1, 10)] + [10 / 27, 5 / 27, 0]
    assert [rate * 1e9 for rate in get_rates(log)] == pytest.approx(expected, abs=1e-3)
