import sys

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from fairseq_aggmtl import UserError
from fairseq_aggmtl.storage.run import read_history
from tests.commands import train


def read_scalars(directory):
    events = EventAccumulator(str(directory)).Reload()
    return {
        name: {event.step: event.value for event in events.Scalars(name)}
        for name in events.Tags()["scalars"]
    }


def test_the_events_have_bleu_by_direction_and_loss_by_task(data, weak_run, tmp_path):
    flags = ["--finetune-from-model", weak_run / "checkpoint_last.pt", "--log-interval", 2]
    flags += ["--use-run-config"]  # the sizes of weak_run
    train(data, tmp_path, *flags, "--tensorboard-logdir", tmp_path / "events")
    validation, scalars = read_history(tmp_path)[-1], read_scalars(tmp_path / "events/valid")
    for prefix, values in (("bleu", validation.bleu), ("loss", validation.loss)):
        assert {name: scalars[f"{prefix}_{name}"][6] for name in values} == pytest.approx(values)
    assert len(validation.bleu) == 2 and len(validation.loss) == 4
    assert list(read_scalars(tmp_path / "events/train_inner")["loss_st-fj"]) == [2, 4, 6]


def test_without_tensorboard_the_flag_is_refused_with_the_install_command(
    data, tmp_path, monkeypatch
):
    for name in ("tensorboard", "tensorboardX"):
        monkeypatch.setitem(sys.modules, name, None)
    with pytest.raises(UserError, match="pip install tensorboard`"):
        train(data, tmp_path / "run", "--tensorboard-logdir", tmp_path / "events")
    assert not list(tmp_path.iterdir())
