"""Runs the commands of docs/fairseq-preprocess.md on projects that stock tools built."""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest

from fairseq_aggmtl.storage.fairseq_data import open_data_directory
from fairseq_aggmtl.storage.run import read_history
from tests import toy
from tests.commands import ROOT, read_files, run_checked
from tests.fork_server import start_server
from tests.stock.projects import read_raw_lines

# Only the length of training differs from what the page says.
SHORT_TRAINING = f"""#!/bin/sh
exec {Path(sys.executable).with_name("fairseq-train")} "$@" --max-tokens 300 --max-update 2
"""


@pytest.mark.slow
def test_the_commands_run_and_change_no_existing_file(project, tmp_path):
    directory = shutil.copytree(project.directory, tmp_path / "project")
    for lang in ("ja", "en"):
        toy.write_lines(directory / f"raw/back.{lang}", toy.get_lines("mono", lang)[20:40])
    tags = (" ".join("X" * len(line)) for line in read_raw_lines("train", "ja"))
    toy.write_lines(directory / "raw/train.pos", tags)
    original_files = read_files(directory)
    page = (ROOT / "docs/fairseq-preprocess.md").read_text()
    blocks = re.findall(r"^```bash\n(.*?)^```", page, re.DOTALL | re.MULTILINE)
    bpe_name = project.text_flags[project.text_flags.index("--bpe") + 1]
    script = "".join(each for each in blocks if not each.startswith("text=") or bpe_name in each)
    toy.write_lines(tmp_path / "bin/fairseq-train", [SHORT_TRAINING]).chmod(0o755)
    search_path = f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}"
    env = {**os.environ, **start_server(), "PATH": search_path}
    output = run_checked("bash", "-euo", "pipefail", "-c", script, cwd=directory, env=env)

    assert read_files(directory).items() >= original_files.items()
    assert float(re.search(r"BLEU = ([\d.]+)", output)[1]) > 10  # two updates cannot learn that
    expected = project.generate()
    for name in ("stock.en", "exported.en", "ensemble.en"):
        lines = (directory / name).read_text().splitlines()
        assert sum(map(str.__eq__, lines, expected)) > 0.6 * len(lines) > 0, name
    assert list(read_history(directory / "run")[-1].bleu) == ["ja-en"]
    assert {"mt-fj", "st-jj"} <= read_history(directory / "tuned")[-1].loss.keys()
    data = open_data_directory(directory / "data-bin")
    assert "pos" in data.get_corpus("train").prefixes and "back" in data.corpora
    synthetic = data.get_corpus("synthetic-ja")
    for lang in ("ja", "en"):
        ids = synthetic.get_stream(lang).get_sentence(0)
        assert data.tokenizer.decode(ids, lang) == synthetic.read_raw_lines(lang)[0]
