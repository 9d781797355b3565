"""``aggmtl prepare --add`` and ``--add-task`` on a fairseq-preprocess directory."""

import pytest

from fairseq_aggmtl import UserError
from tests import toy
from tests.commands import aggmtl, setup_task
from tests.stock.projects import read_raw_lines


def test_a_stock_directory_gains_a_task_and_a_synthetic_corpus(bpe_project, data_copy, tmp_path):
    raw, command = bpe_project.directory / "raw", ["prepare", "--out", data_copy]
    aggmtl("add-stems", data_copy, *bpe_project.text_flags)
    path = toy.write_lines(tmp_path / "tags", ["TAG"] * len(read_raw_lines("train", "ja")))
    aggmtl(*command, "--add-task", "tags", "--task-file", path)
    aggmtl(*command, "--add", "back", "--train", raw / "mono", "--synthetic-lang", "ja")
    record = setup_task(data_copy, "--aux-tasks", "tags", "--synthetic", "back")[0].metadata.record
    assert "tags" in record.tasks and "back" in record.corpora

    with pytest.raises(UserError, match=r"(\d+) of the \1 pairs of x share a sentence"):
        aggmtl(*command, "--add", "x", "--test", raw / "train")
    with pytest.raises(UserError, match="cannot be extended"):
        aggmtl(*command, "--add", "x", "--train", raw / "mono", "--extend-vocabulary")
