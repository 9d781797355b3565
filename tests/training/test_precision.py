"""Each test chooses what kind of CPU it sees. One without bfloat16 instructions emulates them."""

import logging
import shutil

import pytest
import torch

from fairseq_aggmtl.storage.run import LAST, read_history
from tests.commands import PLUGIN, fairseq, have_same_weights, load_weights, setup_task, train
from tests.storage.test_release_5d423b0 import FIXTURE_DIRECTORY, TRAINING_FLAGS

SHORT = ["--autocast", "auto", "--max-tokens", 100, "--disable-validation", "--dropout", 0.1]
SHORT += ["--encoder-embed-dim", 8, "--decoder-embed-dim", 8]
SHORT += ["--total-num-update", 3, "--no-text-processing"]


@pytest.fixture
def set_cpu_kind(monkeypatch):
    def set_kind(*, has_bfloat16):
        name = "fairseq_aggmtl.tasks.multitask.supports_bfloat16"
        monkeypatch.setattr(name, lambda device: has_bfloat16)

    return set_kind


@pytest.mark.parametrize(
    "has_bfloat16, flags, expected",
    [
        (False, "", "float32"),
        (False, "--autocast on", "bfloat16"),
        (True, "", "bfloat16"),
        (True, "--autocast off", "float32"),
        (True, "--arch transformer --encoder-ffn-embed-dim 8 --decoder-ffn-embed-dim 8", "float32"),
        (True, "--criterion cross_entropy", "float32"),
    ],
)
def test_bfloat16_is_the_default_only_where_it_is_faster(
    data, caplog, set_cpu_kind, has_bfloat16, flags, expected
):
    set_cpu_kind(has_bfloat16=has_bfloat16)
    task, cfg = setup_task(data, *SHORT, *flags.split())
    task.build_model(cfg.model)
    with caplog.at_level(logging.INFO):
        autocast = task._select_precision(task.build_criterion(cfg.criterion), None)
    assert f"training in {expected} on cpu" in caplog.text
    with autocast():
        assert torch.is_autocast_enabled("cpu") == (expected == "bfloat16")


def test_a_bfloat16_run_resumes_exactly_and_moves_to_a_float32_cpu(data, tmp_path, set_cpu_kind):
    def train_until(name, update_count):
        train(data, tmp_path / name, *SHORT, "--max-update", update_count)
        return tmp_path / name / LAST

    set_cpu_kind(has_bfloat16=True)
    uninterrupted = train_until("uninterrupted", 3)
    shutil.copytree(train_until("resumed", 1).parent, tmp_path / "moved")
    assert have_same_weights(train_until("resumed", 3), uninterrupted)

    start = load_weights(tmp_path / "moved" / LAST)
    set_cpu_kind(has_bfloat16=False)
    actual, expected = (
        torch.cat([(weights[name] - start[name]).flatten() for name in start])
        for weights in map(load_weights, (train_until("moved", 3), uninterrupted))
    )
    assert actual.dtype == expected.dtype == torch.float32 and not torch.equal(actual, expected)
    assert torch.cosine_similarity(actual, expected, dim=0) > 0.95


def test_a_float32_run_of_5d423b0_trains_on_in_bfloat16(tmp_path, caplog, set_cpu_kind):
    set_cpu_kind(has_bfloat16=True)
    run = shutil.copytree(FIXTURE_DIRECTORY / "run", tmp_path / "run")
    flags = [*TRAINING_FLAGS, "--total-num-update", 250, "--max-update", 126, "--save-dir", run]
    with caplog.at_level(logging.INFO):
        fairseq("train", FIXTURE_DIRECTORY / "data", *PLUGIN, *flags)
    before, after = read_history(run)
    assert "training in bfloat16" in caplog.text and after.updates == 126
    assert after.loss == pytest.approx(before.loss, abs=0.3)
