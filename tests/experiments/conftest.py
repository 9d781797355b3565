import pytest

from tests import toy
from tests.commands import aggmtl
from tests.experiments.helpers import TEST_ROWS
from tests.fork_server import fork_server  # noqa: F401


@pytest.fixture(scope="session")
def multilingual_data(corpus, tmp_path_factory):
    """English and Chinese, each with its own test sentences."""
    directory = tmp_path_factory.mktemp("multilingual")
    for lang, rows in TEST_ROWS.items():
        for side in ("ja", lang):
            toy.write_lines(directory / f"test-{lang}.{side}", [row[side] for row in rows])
    splits = [f"--train={corpus}/train", f"--dev={corpus}/dev"]
    splits += [f"--test={directory}/test-{lang}" for lang in TEST_ROWS]
    aggmtl("prepare", "--lang", "en,zh", *splits, "--bpe-merges", 100, "--out", directory / "data")
    return directory / "data"
