import shutil
from pathlib import Path

import pytest
import torch

from fairseq_aggmtl.tasks.multitask import AggMultitask
from tests.commands import train


def test_an_interrupted_save_leaves_the_last_checkpoint_intact(data, tmp_path, monkeypatch):
    train(data, tmp_path, "--total-num-update", 7)
    before = (tmp_path / "checkpoint_last.pt").read_bytes()
    copy = shutil.copyfile

    def copy_partially(source, target):
        if "last" not in str(target):
            return copy(source, target)
        Path(target).write_bytes(b"half")
        raise KeyboardInterrupt

    monkeypatch.setattr(shutil, "copyfile", copy_partially)
    with pytest.raises(KeyboardInterrupt):
        train(data, tmp_path, "--max-update", 7, "--save-interval-updates", 1)
    assert (tmp_path / "checkpoint_last.pt").read_bytes() == before


def test_two_seeds_never_share_their_dropout_masks(data, tmp_path, monkeypatch):
    train_step, seeds = AggMultitask.train_step, []

    def record_seed(*args, **kwargs):
        seeds.append(torch.initial_seed())
        return train_step(*args, **kwargs)

    monkeypatch.setattr(AggMultitask, "train_step", record_seed)
    for name, seed in (("first", 1), ("repeated", 1), ("second", 2)):
        train(data, tmp_path / name, "--seed", seed, "--max-update", 2, "--disable-validation")
    assert len(seeds) == 6 and seeds[:2] == seeds[2:4] and len(set(seeds)) == 4
