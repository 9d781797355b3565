"""What fairseq-train prints without --log-format, and its log file."""

import os
import pty
import re
import shutil
import subprocess
from contextlib import suppress

import pytest

from fairseq_aggmtl import UserError
from fairseq_aggmtl.storage.run import LOG, Validation, read_history
from fairseq_aggmtl.training.progress_display import Status
from fairseq_aggmtl.workflow.fingerprints import compute_path_digest
from tests.commands import (
    NARROW,
    PLUGIN,
    SMALL,
    fairseq,
    read_files,
    run_checked,
)

FLAGS = [*PLUGIN, *SMALL, *NARROW, "--max-valid-steps", 1, "--batch-size-valid", 2]


def train_concisely(data, run, *flags):
    return fairseq("train", data, *FLAGS, "--save-dir", run, *flags)[0]


def run_on_terminal(*command):
    controller, terminal = pty.openpty()  # of size 0, as in some containers
    process = subprocess.Popen(list(map(str, command)), stdout=terminal, stderr=terminal)
    os.close(terminal)
    blocks = []
    with open(controller, "rb", buffering=0) as screen, suppress(OSError):  # EIO at the end
        while block := screen.read(4096):
            blocks.append(block)
    assert process.wait() == 0
    return b"".join(blocks).decode()


@pytest.mark.usefixtures("fork_server")
def test_a_run_is_summarized_and_ends_with_a_command_that_translates(data, tmp_path):
    run = tmp_path / "my $run"
    command = ["fairseq-train", data, *FLAGS, "--save-dir", run, "--log-interval", 2]
    output = run_checked(*command, "--save-interval-updates", 3)
    lines = output.splitlines()
    assert [line.split()[0] for line in lines[:6]] == "data model device mix length log".split()
    assert "mt-jf 33.3%, mt-fj 33.3%, st-jj 16.7%, st-fj 16.7%" in output
    assert re.findall(r"^update (\d)/6", output, re.M) == ["2", "3", "4", "6"]
    assert re.search(r"update 4/6, \d+ s left, loss [\d.]+, dev BLEU [\d.]+ \(ja-en", output)
    assert f"{run}/checkpoint_best_en-ja.pt  dev BLEU" in output
    assert len(output) < 2500 and "\r" not in output
    assert run_checked("bash", "-c", lines[-1]).count("\n") == 1

    log = (run / LOG).read_text()
    assert all(text in log for text in ("'max_update': 6", "| train_inner |", "| valid |"))
    assert lines[0] in log and lines[-1] in log


@pytest.mark.usefixtures("fork_server")
def test_a_resumed_run_shows_one_bar_with_its_stored_bleu(data, tmp_path):
    output = train_concisely(data, tmp_path / "started", "--stop-time-hours", 1e-9)
    assert "--stop-time-hours is reached" in output
    run = shutil.copytree(tmp_path / "started", tmp_path / "run")  # this process has the lock
    first_log, (validation,) = (run / LOG).read_text(), read_history(run)
    output = run_on_terminal("fairseq-train", data, *FLAGS, "--save-dir", run)
    assert "6 updates; resuming at update 1" in output
    (bar_line,) = (line for line in output.split("\r\n") if "\rupdate" in line)
    frames = bar_line.strip("\r").split("\r")
    assert frames[0].startswith(f"update 1/6, dev BLEU {validation.mean_bleu:.1f} |")
    assert re.match(r"update 6/6, loss [\d.]+, dev BLEU [\d.]+ \|(█+|#+)\|", frames[-1])
    assert (run / LOG).read_text().startswith(first_log + "20")


def test_a_finished_or_refused_command_leaves_the_log_unchanged(data, tmp_path, capsys):
    flags = ["--lr-scheduler", "fixed", "--max-update", 0, "--max-epoch", 1, "--max-tokens", 4000]
    output = train_concisely(data, tmp_path, *flags)
    (expected_count,) = re.findall(r"epoch 1, about (\d+) updates", output)
    assert f"trained {expected_count} updates" in output
    before = read_files(tmp_path)
    output = train_concisely(data, tmp_path, *flags)
    assert "nothing to do" in output.splitlines()[0] and "aggmtl translate" in output
    with pytest.raises(UserError, match="task weights|--aux-ratio"):
        train_concisely(data, tmp_path, *flags, "--aux-ratio", 0.2)
    assert read_files(tmp_path) == before

    digest = compute_path_digest(str(tmp_path), exclude=data)
    (tmp_path / LOG).unlink()
    assert compute_path_digest(str(tmp_path), exclude=data) == digest


def test_a_limit_is_shown_as_one_and_warnings_stay_visible(data, tmp_path):
    flags = ["--lr-scheduler", "agg_plateau", "--log-interval", 1]
    output = train_concisely(data, tmp_path / "plateau", *flags)
    assert "until the dev score stops improving, at most 6 updates" in output
    assert re.search(r"update 2/6, at most \d+ s left", output)

    flags = ["--lr-scheduler", "fixed", "--max-update", 0, "--stop-time-hours", 1e-9, "--no-save"]
    output = train_concisely(data, tmp_path / "unsaved", *flags)
    assert output.startswith("warning: the run has no length")
    assert "translate" not in output and not read_files(tmp_path / "unsaved")


@pytest.mark.usefixtures("fork_server")
def test_log_format_gives_fairseqs_own_output_and_the_same_file(data, tmp_path):
    flags = ["--save-dir", tmp_path, "--log-format", "simple", "--log-interval", 2]
    output = run_checked("fairseq-train", data, *FLAGS, *flags)
    assert output.count("| train_inner |") == 3 and "update 2/6" not in output
    assert (tmp_path / LOG).read_text().count("\n") == output.count("\n")


@pytest.mark.parametrize(
    "status, expected",
    [
        (Status(5, None, True, None, None, None), "update 5"),
        (
            Status(1500, 3000, False, 59.6, 4.2, None),
            "update 1,500/3,000, 1 min 00 s left, loss 4.20",
        ),
        (
            Status(1, 9, True, 7500, None, Validation(1, 1, 0, {"a-b": 10, "b-a": 21}, {})),
            "update 1/9, at most 2 h 05 min left, dev BLEU 15.5 (a-b 10.0, b-a 21.0)",
        ),
        (
            Status(1, 9, False, None, None, Validation(1, 1, 0, {}, {"mt": 3})),
            "update 1/9, dev loss 3.00",
        ),
    ],
)
def test_a_status_line_has_the_facts_that_are_known(status, expected):
    assert status.format_line(lists_directions=True) == expected


def test_the_plugins_flags_are_together_in_the_help(capsys):
    output = fairseq("train", *PLUGIN[:2], "--help")[0]
    stock_help, plugin_help = output.split("Flags of fairseq_aggmtl")
    for flag in "aux-tasks full-vocabulary r-drop muon-momentum min-gain use-run-config".split():
        assert f"  --{flag}" in plugin_help and f"--{flag}" not in stock_help
    assert "--max-update" in stock_help and "  --encoder-layers" not in plugin_help
    assert "Example:" in plugin_help
