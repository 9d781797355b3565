import pytest

from fairseq_aggmtl.tasks.multitask import AggMultitask
from fairseq_aggmtl.training.dropout_schedule import DropoutSchedule
from tests.commands import list_minibatches, setup_task, train


@pytest.mark.parametrize(
    "update, expected", [(0, 0), (199, 0), (200, 0.05), (399, 0.1), (100_000, 0.2)]
)
def test_dropout_starts_after_two_passes_and_rises_to_its_maximum(update, expected):
    assert DropoutSchedule(100, 0.2).compute_rate(update) == pytest.approx(expected)


def build_schedule(data, *flags):
    task, cfg = setup_task(data, *flags)
    task.build_model(cfg.model)
    return task._dropout_schedule


def test_a_pass_is_an_epoch_without_auxiliary_tasks_whatever_the_run_has(data):
    epoch_updates = len(list_minibatches(setup_task(data, "--aux-tasks", "none")[0]))
    schedule = build_schedule(data, "--aux-tasks", "none")
    assert schedule.pass_updates == pytest.approx(epoch_updates, rel=0.15)
    assert build_schedule(data, "--aux-ratio", 2) == schedule
    assert build_schedule(data, "--update-freq", 2).pass_updates == pytest.approx(
        schedule.pass_updates / 2, abs=1
    )


@pytest.mark.parametrize(
    "flags, expected", [((), [0, 0, 0.05, 0.1]), (("--dropout", 0.4), [0.4] * 4)]
)
def test_training_follows_the_schedule_unless_dropout_is_given(
    data, tmp_path, monkeypatch, flags, expected
):
    train_step, rates = AggMultitask.train_step, []

    def record_rate(task, sample, model, *args, **kwargs):
        result = train_step(task, sample, model, *args, **kwargs)
        rates.append(model.decoder.layers[0].dropout_module.p)
        return result

    monkeypatch.setattr(AggMultitask, "train_step", record_rate)
    monkeypatch.setattr("fairseq_aggmtl.tasks.multitask.count_pass_updates", lambda *_: 1)
    train(data, tmp_path, "--max-update", 4, "--disable-validation", "--no-save", *flags)
    assert rates == pytest.approx(expected)
