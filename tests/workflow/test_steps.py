import os
import signal
import subprocess

import pytest

from fairseq_aggmtl import UserError
from fairseq_aggmtl.utils.atomic import lock_path
from fairseq_aggmtl.workflow.shell import run_shell_step
from tests import toy
from tests.commands import aggmtl, run_process, wait_until


@pytest.fixture
def run_step(tmp_path, monkeypatch):
    """Runs a shell script as a step with the output `out`, and returns whether it ran."""
    monkeypatch.chdir(tmp_path)
    toy.write_lines(tmp_path / "corpus/train.ja", ["one"])

    def run_script(script, *arguments, options=()):
        aggmtl("step", "out", *options, "--", "sh", "-c", f"touch .ran; {script}", "sh", *arguments)
        has_run = os.path.exists(".ran")
        (tmp_path / ".ran").unlink(missing_ok=True)
        return has_run

    return run_script


@pytest.mark.parametrize(
    "arguments, options",
    [
        (["corpus/train.ja"], []),
        (["corpus"], []),
        (["corpus/train"], []),
        (["--text=corpus/train.ja"], []),
        ([], ["--input", "corpus"]),
    ],
    ids=["file", "directory", "prefix", "flag", "extra"],
)
def test_a_changed_input_reruns_the_step_and_keeps_its_old_output(
    run_step, tmp_path, arguments, options
):
    def run_cat():
        return run_step("cat corpus/train.ja", *arguments, options=options)

    assert run_cat() and not run_cat()
    for text in ("two", "three"):
        toy.write_lines(tmp_path / "corpus/train.ja", [text])
        assert run_cat() and not run_cat()
    texts = [(tmp_path / name).read_text() for name in ("out.old-1", "out.old-2", "out")]
    assert texts == ["one\n", "two\n", "three\n"]


def test_arguments_count_and_the_paths_of_inputs_do_not(run_step, tmp_path):
    assert run_step('cat "$1"/*', "corpus", "5")
    (tmp_path / "corpus").rename(tmp_path / "moved")
    toy.write_lines(tmp_path / "moved/.lock", [])
    assert not run_step('cat "$1"/*', tmp_path / "moved", "5")
    assert run_step('cat "$1"/*', "moved", "6")
    assert not list(tmp_path.glob("out.old-*"))  # the output is the same


def test_a_deleted_input_keeps_the_output_and_a_deleted_output_is_made_again(run_step, tmp_path):
    assert run_step("echo text", "corpus/train.ja")
    (tmp_path / "corpus/train.ja").unlink()
    assert not run_step("echo text", "corpus/train.ja")
    assert run_step("echo text", "corpus/misspelled.ja")
    (tmp_path / "out").unlink()
    assert run_step("echo text", "corpus/misspelled.ja")


def test_an_output_without_a_record_is_not_trusted(run_step, tmp_path):
    toy.write_lines(tmp_path / "out/text", ["old"])
    assert run_step('mkdir "$1"; echo new >"$1/text"', "{output}")
    assert (tmp_path / "out/text").read_text() == "new\n"
    assert (tmp_path / "out.old-1/text").read_text() == "old\n"


def test_an_in_place_command_decides_about_changed_inputs(run_step, tmp_path):
    def run_append():
        return run_step('cat "$1" >>"$2"', "corpus/train.ja", "out", options=["--in-place"])

    assert run_append() and not run_append()
    toy.write_lines(tmp_path / "corpus/train.ja", ["two"])
    assert run_append() and (tmp_path / "out").read_text() == "one\ntwo\n"


def test_a_failed_command_gives_its_status_and_leaves_the_finished_output(run_step, tmp_path):
    run_step("echo finished")
    command = ["sh", "-c", "echo partial; exit 7"]
    with pytest.raises(SystemExit, match="7"):
        run_shell_step(tmp_path / "out", command, extra_inputs=[], in_place=False)
    assert (tmp_path / "out").read_text() == "finished\n" and not run_step("echo finished")
    assert not list(tmp_path.glob(".*.partial"))


def test_mistakes_are_named(run_step, tmp_path):
    with pytest.raises(UserError, match="did not write out"):
        run_step(":", "{output}")
    with pytest.raises(UserError, match="--input absent does not exist"):
        run_step(":", options=["--input", "absent"])
    os.mkfifo("pipe")
    with pytest.raises(UserError, match="pipe is a pipe"):
        run_step(":", "pipe")
    with lock_path(tmp_path / "out"), pytest.raises(UserError, match="another command is writing"):
        run_step(":")


def test_an_exported_function_stops_at_its_first_error(tmp_path):
    script = 'work() { "$1"; echo "$2"; }; export -f work; aggmtl step out -- work "$0" "a b"'
    assert run_process("bash", "-c", script, "false", cwd=tmp_path).returncode == 1
    assert not (tmp_path / "out").exists()
    assert run_process("bash", "-c", script, "true", cwd=tmp_path).returncode == 0
    assert (tmp_path / "out").read_text() == "a b\n"


@pytest.mark.parametrize("signal_number", [signal.SIGKILL, signal.SIGTERM])
def test_a_killed_step_leaves_no_output_and_runs_again(tmp_path, signal_number):
    script = 'mkdir "$1"; [ -e .started ] || { touch "$1/half" .started; sleep 60; }'
    command = ["aggmtl", "step", "out", "--", "sh", "-c", script, "sh", "{output}"]
    with subprocess.Popen(command, cwd=tmp_path, start_new_session=True) as process:
        wait_until((tmp_path / ".started").exists)
        os.killpg(process.pid, signal_number)
    assert not (tmp_path / "out").exists()
    assert run_process(*command, cwd=tmp_path).returncode == 0
    assert os.listdir(tmp_path / "out") == []
