import os
import shutil

import pytest

from fairseq_aggmtl import UserError
from fairseq_aggmtl.storage.manifest import FORMAT
from fairseq_aggmtl.storage.run import HISTORY, LOG
from tests.commands import fairseq, read_files, train
from tests.faults.jobs import NAMES

# Permissions bind root too, once it has given up this capability.
UNPRIVILEGED = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []


def get_last_error(status, errors):
    assert status == 1 and "Traceback" not in errors, errors
    return errors.splitlines()[-1]


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_a_full_disk_is_named_and_existing_files_are_unchanged(make_job, data, name):
    job = make_job(name)
    if name == "train":
        # This process keeps the lock of "started".
        fairseq(
            "train",
            *job.arguments[1:],
            "--save-dir",
            job.directory / "started",
            "--stop-time-hours",
            1e-9,
        )
        shutil.copytree(job.directory / "started", job.output)
    before = read_files(job.output)
    max_file_size = {"augment": 100}.get(name, 50_000)  # simulates a full disk
    process = job.start(max_file_size)
    errors = process.read_stderr()
    error = get_last_error(process.returncode, errors)
    assert "cannot write" in error and "make room" in error and ".partial" not in error
    after = read_files(job.output)
    appended = dict.fromkeys((HISTORY, LOG))
    assert after | appended == before | appended


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_a_read_only_directory_is_named(make_job, name):
    job = make_job(name)
    for directory in (
        job.directory,
        *job.directory.glob("out"),
        *job.directory.glob("out/corpora"),
    ):
        directory.chmod(0o555)
    result = job.run_under(UNPRIVILEGED)
    assert "a directory that you can write to" in get_last_error(result.returncode, result.stderr)


def test_training_overwrites_neither_data_nor_a_finished_model(own_data, weak_run, tmp_path):
    finished = shutil.copytree(weak_run, tmp_path / "run")
    (finished / "checkpoint_last.pt").unlink()
    for directory, message in ((own_data, "is not a run"), (finished, "no checkpoint_last.pt")):
        before = read_files(directory)
        with pytest.raises(UserError, match=message):
            train(own_data, directory)
        assert read_files(directory) == before


def test_a_corpus_that_was_changed_in_place_is_named(own_data, tmp_path):
    train(own_data, tmp_path / "run")
    stream = own_data / "corpora/train/en.bin"
    stream.write_bytes(b"\5\0" + stream.read_bytes()[2:])
    with pytest.raises(UserError, match="corpus train has changed"):
        train(own_data, tmp_path / "run")


def test_a_truncated_or_newer_checkpoint_is_named_on_resume(data, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("fairseq_aggmtl.storage.run.FORMAT", FORMAT + 1)
        train(data, tmp_path)
    with pytest.raises(UserError, match=f"checkpoint_last.pt is in format {FORMAT + 1}"):
        train(data, tmp_path)
    os.truncate(tmp_path / "checkpoint_last.pt", 9000)
    with pytest.raises(UserError, match="checkpoint_last.pt is cut short"):
        train(data, tmp_path)
