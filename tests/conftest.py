import os
import shutil
import signal
import sys
from pathlib import Path

os.environ["OMP_NUM_THREADS"] = "1"  # the models are tiny, and tests run side by side
os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"

import pytest
from hypothesis import settings

from tests import toy
from tests.commands import prepare, train

# A background job ignores SIGINT, and so would the commands that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """The longest test starts first, or one worker would be idle while it runs at the end."""
    items.sort(key=lambda item: item.path.name != "test_docs.py")


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    return toy.write_corpus(tmp_path_factory.mktemp("corpus"))


@pytest.fixture(scope="session")
def data(corpus, tmp_path_factory):
    directory = tmp_path_factory.mktemp("shared") / "data"
    prepare(corpus, directory)
    return directory


@pytest.fixture
def own_data(data, tmp_path):
    """A copy that the test may add to."""
    return shutil.copytree(data, tmp_path / "data")


@pytest.fixture(scope="session")
def training(data, tmp_path_factory):
    """A run that has learnt all five tasks, and its log."""
    run = tmp_path_factory.mktemp("shared") / "run"
    flags = ["--aux-tasks", "st-jj,st-fj,im", "--aux-ratio", 0.75, "--lr", 0.01, "--dropout", 0]
    flags += [
        "--max-tokens",
        1000,
        "--max-update",
        400,
        "--label-smoothing",
        0,
        "--save-interval-updates",
        100,
    ]
    return run, train(data, run, *flags, "--validate-interval", 99, "--save-interval", 99)


@pytest.fixture(scope="session")
def run(training):
    return training[0]


@pytest.fixture(scope="session")
def weak_run(data, tmp_path_factory):
    """Half trained and of another size, so that its searches have close alternatives."""
    run = tmp_path_factory.mktemp("shared") / "weak"
    flags = [
        "--encoder-embed-dim",
        32,
        "--decoder-embed-dim",
        32,
        "--decoder-layers",
        2,
        "--seed",
        2,
    ]
    train(data, run, *flags, "--lr", 0.01, "--max-update", 60)
    return run
