import functools

import pytest

from tests.faults.jobs import Job


@pytest.fixture
def make_job(tmp_path, corpus, data, weak_run):
    return lambda name: Job(name, tmp_path / "job", corpus, data, weak_run)


@pytest.fixture(scope="session")
def get_reference(tmp_path_factory, corpus, data, weak_run):
    """The result of an uninterrupted job, and for how many seconds it writes."""

    @functools.cache
    def run_job(name):
        job = Job(name, tmp_path_factory.mktemp(name), corpus, data, weak_run)
        seconds = job.run_to_completion()
        return job.read_result(), seconds

    return run_job
