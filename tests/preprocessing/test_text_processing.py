"""What ``prepare`` does with and without --no-text-processing."""

import json
import shutil

import pytest

from fairseq_aggmtl import UserError
from fairseq_aggmtl.storage.data import read_data_directory
from tests.commands import aggmtl, prepare
from tests.preprocessing.test_inputs import get_pairs, write_corpus

DEV_PAIR = ("ﾊﾟﾝが３個ある｡", "There’s bread.")
VARIANT_PAIR = ("パンが３個ある。", "We have three rolls.")
FLAG = "--no-text-processing"


@pytest.fixture
def variant_corpus(corpus, tmp_path):
    directory = shutil.copytree(corpus, tmp_path / "corpus")
    numbers = [(f"猫が{digit}匹いる。", "There’re cats.") for digit in "１２３３４５"]
    write_corpus(directory / "train", [*get_pairs("train"), *numbers, VARIANT_PAIR])
    write_corpus(directory / "dev", [DEV_PAIR])
    return directory


def test_text_is_normalized_and_references_are_not(variant_corpus, tmp_path):
    assert "1 in dev or test" in prepare(variant_corpus, tmp_path / "data")
    data = read_data_directory(tmp_path / "data")
    tokenizer, dev = data.tokenizer, data.get_corpus("dev")
    assert dev.read_raw_lines("ja") == [DEV_PAIR[0]]
    assert tokenizer.decode(dev.get_stream("en").get_sentence(0), "en") == "There's bread."
    assert tokenizer.match_width("猫が3匹", "ja") == "猫が3匹"
    ids = tokenizer.encode("パンが3個ある。", "ja")
    assert ids == tokenizer.encode(DEV_PAIR[0], "ja")
    assert tokenizer.decode(ids, "ja") == VARIANT_PAIR[0]  # at the training text's width

    write_corpus(tmp_path / "more", [VARIANT_PAIR, ("犬だ。", "It is a dog.")])
    command = ("prepare", "--add", "more", "--train", tmp_path / "more", "--out", data.path)
    assert "1 in dev or test" in aggmtl(*command)
    with pytest.raises(UserError, match=f"leave out {FLAG}"):
        aggmtl(*command, FLAG)
    with pytest.raises(UserError, match=f"a different {FLAG}"):
        prepare(variant_corpus, data.path, FLAG)


def test_without_text_processing_the_data_is_that_of_earlier_releases(variant_corpus, tmp_path):
    prepare(variant_corpus, tmp_path / "data", FLAG)
    tokenizer = read_data_directory(tmp_path / "data").tokenizer
    assert tokenizer.decode(tokenizer.encode(DEV_PAIR[0], "ja"), "ja") == DEV_PAIR[0]
    assert tokenizer.match_width("猫が3匹", "ja") == "猫が３匹"
    assert tokenizer.match_width("3 cats", "en") == "3 cats"
    assert "text_processing" not in tokenizer.files["text.json"]

    origin_path = tmp_path / "data/.origin"
    origin = json.loads(origin_path.read_text())
    del origin[FLAG]
    origin_path.write_text(json.dumps(origin))
    for flags in ([], [FLAG]):
        assert "pairs read" not in prepare(variant_corpus, tmp_path / "data", *flags)
