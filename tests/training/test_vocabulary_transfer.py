"""Runs of a data directory whose vocabulary was extended after they were trained."""

import shutil

import pytest
import torch

from fairseq_aggmtl import Translator
from fairseq_aggmtl.inference.checkpoints import load_metadata
from fairseq_aggmtl.storage.data import read_data_directory
from fairseq_aggmtl.storage.manifest import replace_tokenizer
from tests import toy
from tests.commands import (
    aggmtl,
    generate,
    have_same_weights,
    load_weights,
    parse_output_lines,
    train,
)
from tests.tokenization.test_extend_vocabulary import extend_with_text

NEW_WORDS = {"ja": ("猫", "技師"), "en": ("cat", "engineer")}
EMBEDDINGS = "encoder.embed_tokens.weight"


def get_domain_lines(split, lang):
    return [line.replace(*NEW_WORDS[lang]) for line in toy.get_lines(split, lang)]


@pytest.fixture(scope="module")
def extended_data(data, tmp_path_factory):
    directory = tmp_path_factory.mktemp("extended")
    extended = shutil.copytree(data, directory / "data")
    text = {lang: get_domain_lines("mono", lang) for lang in NEW_WORDS}
    replace_tokenizer(extended, extend_with_text(read_data_directory(data).tokenizer, text))
    for split, role in (("mono", "--train"), ("test", "--test")):
        for lang in NEW_WORDS:
            toy.write_lines(directory / f"{split}.{lang}", get_domain_lines(split, lang))
        aggmtl("prepare", "--add", f"new-{split}", role, directory / split, "--out", extended)
    return extended


def test_an_earlier_run_decodes_a_corpus_with_new_symbols(extended_data, run):
    checkpoint = run / "checkpoint_last.pt"
    output = generate(extended_data, [checkpoint], "-t", "en", "--gen-subset", "new-test")
    sources = get_domain_lines("test", "ja")
    assert list(parse_output_lines(output, "S").values()) == sources
    search = {"text_processing": False, "approximate": False}
    expected = Translator.load(checkpoint).translate(sources, to="en", **search)
    assert list(parse_output_lines(output).values()) == expected


def test_an_earlier_run_resumes_as_if_nothing_had_been_added(data, extended_data, tmp_path):
    flags = ["--total-num-update", 6, "--disable-validation"]
    train(data, tmp_path / "resumed", *flags, "--max-update", 3)
    train(extended_data, tmp_path / "resumed", *flags)
    train(data, tmp_path / "expected", *flags)
    assert have_same_weights(
        *(tmp_path / n / "checkpoint_last.pt" for n in ("resumed", "expected"))
    )


def test_fine_tuning_grows_the_embeddings_and_moves_the_tags(extended_data, run, tmp_path):
    start, result = run / "checkpoint_last.pt", tmp_path / "checkpoint_last.pt"
    flags = ["--lr", 0, "--max-update", 1, "--corpora", "new-mono", "--disable-validation"]
    train(extended_data, tmp_path, "--finetune-from-model", start, *flags)
    old_size = len(load_metadata(start).tokenizer.symbols)
    symbols = load_metadata(result).tokenizer.symbols
    before, after = load_weights(start)[EMBEDDINGS], load_weights(result)[EMBEDDINGS]
    assert torch.equal(after[:old_size], before[:old_size])
    assert torch.equal(after[len(symbols) :], before[old_size:])
    similarities = torch.cosine_similarity(after, after[symbols.index("技師")])
    assert similarities.topk(2).indices[1] == symbols.index("engineer")

    # The shortlist still has the words that only the earlier run's corpus had.
    sources = [line for line in toy.get_lines("test", "ja") if "猫" in line]
    expected = Translator.load(start).translate(sources, to="en")
    assert Translator.load(result).translate(sources, to="en", fast=True) == expected
