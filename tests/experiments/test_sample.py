"""``--pairs``: nothing outside the sample may influence a cell."""

import shutil
from dataclasses import replace

import pytest

from fairseq_aggmtl import UserError
from fairseq_aggmtl.experiments.design import ExperimentConfig, System
from fairseq_aggmtl.experiments.plan import Plan
from fairseq_aggmtl.preprocessing.subset import select_lines
from fairseq_aggmtl.storage.data import read_data_directory, write_corpus_record
from fairseq_aggmtl.tokenization.tokenizer import Tokenizer
from tests import toy
from tests.commands import aggmtl
from tests.experiments.helpers import JA_EN


def save_sample(data, work, pairs, flags="", **settings):
    config = ExperimentConfig(
        systems=[System.parse(f"a: {flags}")], seeds=1, pairs=pairs, **settings
    )
    plan = Plan(config, data, work)
    plan.save()
    return read_data_directory((work / plan.table.corpora[JA_EN]).parent.parent)


def prepare_pairs(corpus, directory, pairs, flags):
    for index, lang in enumerate(("ja", "en")):
        toy.write_lines(directory / f"train.{lang}", [pair[index] for pair in pairs])
    splits = [f"--train={directory}/train", f"--dev={corpus}/dev", f"--test={corpus}/test"]
    aggmtl("prepare", "--lang", "en", *splits, "--out", directory / "data", *flags)
    return read_data_directory(directory / "data")


@pytest.mark.parametrize(
    "flags", [[], ["--stem-aware"], ["--bpe-merges", 20], ["--word-vocab", 999]]
)
def test_a_sample_equals_a_directory_prepared_from_its_pairs_alone(corpus, tmp_path, flags):
    # Each pair has its own rare character and word, and the second sentence starts in lower case.
    pairs = [
        (f"{row['ja']}{chr(0x7000 + index)}", f"{row['en']} iPod a@@ Xq{index}")
        for index, row in enumerate(toy.SPLITS["train"][:160])
    ]
    data = prepare_pairs(corpus, tmp_path / "all", pairs, flags)
    sampled = [pairs[line] for line in select_lines(data.get_corpus("train"), 0.25)]
    expected = prepare_pairs(corpus, tmp_path / "sampled", sampled, flags)
    sample = save_sample(data, tmp_path / "work", 40)
    assert sample.tokenizer.files == expected.tokenizer.files != data.tokenizer.files
    for name, expected_corpus in expected.corpora.items():
        assert sample.get_corpus(name).record == expected_corpus.record
    kept = save_sample(data, tmp_path / "work", 40, keep_vocabulary=True)
    assert kept.tokenizer.files == data.tokenizer.files


def test_a_sample_excludes_the_directorys_synthetic_corpora(own_data, tmp_path):
    record = read_data_directory(own_data).get_corpus("train").record
    synthetic = shutil.copytree(own_data / "corpora/train", own_data / "corpora/synthetic-ja")
    write_corpus_record(synthetic, replace(record, role="synthetic", real_side="ja"))
    data = read_data_directory(own_data)
    assert save_sample(data, tmp_path / "work", None, "--synthetic back").select_by_role(
        "synthetic"
    )
    assert not save_sample(data, tmp_path / "work", 50).select_by_role("synthetic")
    with pytest.raises(UserError, match="--pairs excludes the synthetic corpora.*--mono"):
        save_sample(data, tmp_path / "work", 50, "--synthetic back")


@pytest.mark.parametrize(
    "symbol, message",
    [("cat", "cannot relearn .* --keep-vocabulary"), ("&apos;", "cannot process raw text")],
)
def test_an_unusable_fairseq_preprocess_vocabulary_is_refused(data, tmp_path, symbol, message):
    data = read_data_directory(data)
    stock_tokenizer = Tokenizer.create(
        ["en"],
        data.tokenizer.pre_tokenizer,
        [(symbol, 1)],
        dict.fromkeys(data.tokenizer.target_vocabularies, [4]),
        merges=None,
    )
    with pytest.raises(UserError, match=message):
        save_sample(replace(data, tokenizer=stock_tokenizer), tmp_path, 50)
