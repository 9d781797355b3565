import contextlib
import os
import random
import signal
import time

import pytest

from tests.faults.jobs import NAMES

KILLS = int(os.environ.get("KILLS", 4))  # `make test-faults` has 50

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("seed", range(KILLS))
def test_after_kill_9_the_same_command_gives_the_same_result(make_job, get_reference, seed):
    job = make_job(NAMES[seed % len(NAMES)])
    result, seconds = get_reference(job.name)
    with job.start_writing() as process:
        time.sleep(random.Random(seed).uniform(0, 1.1 * seconds))
        with contextlib.suppress(ProcessLookupError):
            os.kill(process.pid, signal.SIGKILL)
        process.read_stderr(timeout=20)
    job.run_to_completion()
    assert job.read_result() == result and not job.list_temporary_files()


@pytest.mark.parametrize(
    "name, signal_number",
    [
        ("prepare", signal.SIGINT),
        ("prepare", signal.SIGTERM),
        ("train", signal.SIGINT),
        ("train", signal.SIGTERM),
        ("augment", signal.SIGINT),
        ("export", signal.SIGTERM),
    ],
)
def test_ctrl_c_and_sigterm_end_quietly_with_no_worker_left(
    make_job, get_reference, name, signal_number
):
    job = make_job(name)
    seconds = get_reference(name)[1]
    with job.start_writing() as process:
        time.sleep(0.1 * seconds)
        # A terminal signals the whole group, and `kill` one process.
        (os.killpg if signal_number == signal.SIGINT else os.kill)(process.pid, signal_number)
        errors = process.read_stderr(timeout=20)
    assert process.returncode in (-signal_number, 128 + signal_number) and "Traceback" not in errors


@pytest.mark.parametrize("name", ["prepare", "train", "augment"])
def test_two_commands_on_one_directory_do_not_corrupt_it(make_job, get_reference, name):
    job = make_job(name)
    processes = [job.start(), job.start()]
    for process in processes:
        errors = process.read_stderr()
        assert process.returncode == 0 or "another command is writing" in errors, errors
    job.run_to_completion()
    assert job.read_result() == get_reference(name)[0]
