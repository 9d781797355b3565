"""A run's ``TrainingConfig`` decides what a later command may change."""

import json
import re
import shlex
import shutil
import sys
from unittest import mock

import pytest
from fairseq import options

from fairseq_aggmtl import UserError
from fairseq_aggmtl.storage.run import LAST, read_history
from fairseq_aggmtl.tasks.multitask import AggMultitask
from tests.commands import (
    NARROW,
    PLUGIN,
    SMALL,
    aggmtl,
    fairseq,
    have_same_weights,
    read_files,
    train,
)

STOPPED = ["--total-num-update", 6, "--max-update", 2, "--save-interval-updates", 1]
STOPPED += ["--max-valid-steps", 0]


@pytest.fixture(scope="module")
def stopped_run(data, tmp_path_factory):
    directory = tmp_path_factory.mktemp("stopped")
    train(data, directory, *STOPPED)
    return directory


def parse_arguments(run, *flags):
    with mock.patch.object(sys, "argv", ["train"]):
        parser = options.get_training_parser()
    words = ["data", *PLUGIN, "--save-dir", run, *flags]
    return options.parse_args_and_arch(parser, list(map(str, words)))


def extract_advice(error_info):
    return shlex.split(re.search(r"add (.+) to (resume|load)", str(error_info.value))[1])


@pytest.mark.parametrize(
    "flags, message",
    [
        ("--synthetic back", "--synthetic none (now back)"),
        ("--synthetic-ratio 2", "--synthetic-ratio unset (now 2.0)"),
        ("--corpora train=2", "--corpora unset (now train=2)"),
        ("--aux-fade-epochs 3", "--aux-fade-epochs 0 (now 3)"),
        ("--directions ja-en", "--directions both (now ja-en)"),
        ("--no-task-tag", "--no-task-tag off (now on)"),
        ("--seed 2 --lr 0.1", "--lr 0.008 (now 0.1), --seed 1 (now 2)"),
        ("--label-smoothing 0", "--label-smoothing 0.1 (now 0.0)"),
        ("--encoder-attention-heads 2", "--encoder-attention-heads 4 (now 2)"),
        ("--dropout 0.2", "--dropout unset (now 0.2)"),
        ("--adam-betas (0.8,0.9)", "--adam-betas (0.9, 0.98) (now (0.8,0.9))"),
        ("--update-freq 2", "--update-freq 1 (now 2)"),
        ("--total-num-update 7", "--total-num-update 6 (now 7)"),
        ("--arch lstm", "--arch agg_tiny (now lstm)"),
        ("--optimizer sgd --momentum 0", "--optimizer agg_muon (now sgd)"),
    ],
)
def test_a_difference_is_named_and_the_advice_restores_the_config(stopped_run, flags, message):
    command = [*SMALL, *NARROW, *flags.split()]
    with pytest.raises(UserError, match="--finetune-from-model") as error_info:
        parse_arguments(stopped_run, *command)
    assert message in str(error_info.value)
    args = vars(parse_arguments(stopped_run, *command, *extract_advice(error_info)))
    stored = json.loads((stopped_run / "run.json").read_text())["training_config"]["settings"]
    changed = {name for name, value in stored.items() if args[name] != value}
    assert changed == {"max_update", "save_interval_updates"}


@pytest.mark.parametrize(
    "first, second, refused_flag",
    [
        ("", "--max-update 9", "--max-update 6"),
        ("", "--max-epoch 1", "--max-epoch 0"),
        ("", "--total-num-update 6 --max-update 4", None),
        ("", "--log-interval 7 --keep-last-epochs 1 --validate-interval 5 --patience 9", None),
        ("--lr-scheduler cosine", "--max-update 9", "--max-update 6"),
        ("--lr-scheduler fixed", "--max-update 9 --max-epoch 2", None),
        ("--lr-scheduler agg_plateau", "--max-update 9", None),
        ("--lr-scheduler agg_plateau", "--max-update 1", "--max-update 6"),
        ("--lr-scheduler agg_plateau", "--validate-interval 5", "--validate-interval 1"),
    ],
)
def test_only_a_change_on_the_same_schedule_is_exempt(start_run, first, second, refused_flag):
    if refused_flag:
        with pytest.raises(UserError, match=f"add {refused_flag} to resume"):
            parse_arguments(start_run(first), *second.split())
    else:
        args = parse_arguments(start_run(first), *second.split())
        assert str(getattr(args, second.split()[0][2:].replace("-", "_"))) == second.split()[1]


@pytest.fixture(scope="module")
def start_run(data, tmp_path_factory):
    """Gives a run with these flags that a time limit stopped after one update."""
    runs = {}

    def start(flags):
        if flags not in runs:
            runs[flags] = tmp_path_factory.mktemp("started")
            limits = ["--stop-time-hours", 1e-9, "--max-valid-steps", 0]
            train(data, runs[flags], *flags.split(), *limits)
        return runs[flags]

    return start


def test_a_moved_run_resumes_with_no_flags_after_a_default_changes(
    data, own_data, start_run, tmp_path, monkeypatch
):
    train(data, tmp_path / "whole", "--max-valid-steps", 0)
    moved = shutil.copytree(start_run(""), tmp_path / "moved")
    add_args = AggMultitask.add_args
    monkeypatch.setattr(
        AggMultitask,
        "add_args",
        lambda parser: (add_args(parser), parser.set_defaults(aux_tasks="im")),
    )
    assert parse_arguments(tmp_path / "new", *SMALL).aux_tasks == "im"
    fairseq("train", own_data, *PLUGIN, "--save-dir", moved, "--cpu")
    assert have_same_weights(tmp_path / "whole" / LAST, moved / LAST)


def test_the_corpora_and_their_weights_stay_those_of_the_run(
    corpus, own_data, stopped_run, tmp_path
):
    run = shutil.copytree(stopped_run, tmp_path / "run")
    aggmtl("prepare", "--add", "later", "--train", corpus / "mono", "--out", own_data)
    record = own_data / "corpora/train/corpus.json"
    record.write_text(json.dumps(json.loads(record.read_text()) | {"weight": 2.0}))
    with pytest.raises(UserError, match=r"--corpora train=1.0 \(now train=2.0\)") as error_info:
        train(own_data, run)
    train(own_data, run, *extract_advice(error_info))
    assert read_history(run)[-1].updates == 6
    shutil.rmtree(own_data / "corpora/train")
    (own_data / "corpora/later").rename(own_data / "corpora/train")
    with pytest.raises(UserError, match="corpus train has changed"):
        train(own_data, run)


def test_restore_file_never_mixes_the_checkpoints_of_two_runs(data, stopped_run, tmp_path):
    run = shutil.copytree(stopped_run, tmp_path / "run")
    before = read_files(run)
    earlier = run / "checkpoint_1_1.pt"
    for flags in (["--restore-file", earlier], ["--restore-file", stopped_run / LAST]):
        with pytest.raises(UserError, match="holds a run.*choose a new --save-dir"):
            train(data, run, *flags)
    assert read_files(run) == before

    train(data, run, "--restore-file", run / "checkpoint_1_2.pt", "--max-update", 3)
    assert read_history(run)[-1].updates == 3
    train(data, tmp_path / "new", "--restore-file", earlier, "--max-update", 2)
    for name in (LAST, "checkpoint_best.pt", "checkpoint_best_ja-en.pt"):
        assert have_same_weights(tmp_path / "new" / name, stopped_run / LAST)


def test_fine_tuning_takes_the_model_from_the_checkpoint(stopped_run, tmp_path):
    flags = [*SMALL, "--finetune-from-model", stopped_run / LAST, "--lr", 1, "--dropout", 0.3]
    args = parse_arguments(tmp_path, *flags)
    assert (args.encoder_embed_dim, args.lr, args.dropout) == (48, [1], 0.3)
    with pytest.raises(UserError, match=r"--decoder-attention-heads 4 \(now 2\)"):
        parse_arguments(tmp_path, *flags, "--decoder-attention-heads", 2)
    with pytest.raises(UserError, match="started from random weights"):
        parse_arguments(stopped_run, "--finetune-from-model", stopped_run / LAST)


def test_a_checkpoint_without_optimizer_state_is_not_resumed(data, tmp_path):
    train(data, tmp_path, "--no-save-optimizer-state", "--max-update", 1, "--disable-validation")
    with pytest.raises(UserError, match="no optimizer state"):
        parse_arguments(tmp_path)
