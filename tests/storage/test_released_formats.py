"""``format-1`` was made from the toy corpus by the first release. It must never be remade."""

import re
import shutil
from pathlib import Path

import pytest
import torch

from fairseq_aggmtl import Translator, UserError
from fairseq_aggmtl.storage.data import read_data_directory
from tests import toy
from tests.commands import aggmtl, generate, parse_output_lines, train

FIXTURE_DIRECTORY = Path(__file__).parents[1] / "folders/format-1"


@pytest.mark.parametrize("model", ["run", "export"])
@pytest.mark.parametrize("source, target", [("ja", "en"), ("en", "ja"), ("ja", "stem")])
def test_a_stored_model_translates_as_it_did(model, source, target):
    translations = Translator.load(FIXTURE_DIRECTORY / model).translate(
        toy.get_lines("test", source), to=target
    )
    assert translations == (FIXTURE_DIRECTORY / f"{model}.{target}").read_text().splitlines()


def test_a_stored_data_directory_opens_whole():
    data = read_data_directory(FIXTURE_DIRECTORY / "data")
    roles = {name: corpus.record.role for name, corpus in data.corpora.items()}
    assert roles == {"train": "train", "dev": "test", "test": "test", "synthetic-ja": "synthetic"}
    stream = data.get_corpus("train").get_stream("en")
    texts = [data.tokenizer.decode(stream.get_sentence(line), "en") for line in range(len(stream))]
    assert texts == toy.get_lines("train", "en")
    output = generate(
        FIXTURE_DIRECTORY / "data",
        [FIXTURE_DIRECTORY / "run/checkpoint_last.pt"],
        "-s",
        "ja",
        "-t",
        "en",
    )
    assert (
        list(parse_output_lines(output).values())
        == (FIXTURE_DIRECTORY / "run.en").read_text().splitlines()
    )


def test_stored_directories_can_be_resumed_and_added_to(corpus, tmp_path):
    data, run = (
        shutil.copytree(FIXTURE_DIRECTORY / name, tmp_path / name) for name in ("data", "run")
    )
    with pytest.raises(UserError, match="--encoder-embed-dim 24 .now 48") as error_info:
        train(data, run)
    advice = re.search(r"add (.+) to resume", str(error_info.value))[1].split()
    assert train(data, run, *advice) == []  # it is finished
    flags = ["--restore-file", run / "checkpoint_last.pt", "--reset-lr-scheduler"]
    train(data, tmp_path / "longer", *advice, *flags, "--max-update", 252)
    state = torch.load(tmp_path / "longer/checkpoint_last.pt")
    assert state["optimizer_history"][-1]["num_updates"] == 252
    aggmtl("prepare", "--add", "more", "--train", corpus / "mono", "--out", data)
    train(data, tmp_path / "new", "--synthetic", "both", "--max-update", 1)
    assert '"more"' in (tmp_path / "new/run.json").read_text()
