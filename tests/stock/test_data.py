"""Directories of fairseq-preprocess. The oracle is fairseq's own dictionary and dataset."""

import shutil
from functools import partial
from pathlib import Path

import pytest
from fairseq.data import Dictionary, data_utils

from fairseq_aggmtl import Translator, UserError, stem
from fairseq_aggmtl.storage.encoding_flags import EncodingFlags
from fairseq_aggmtl.storage.fairseq_corpus import decode_stream
from fairseq_aggmtl.storage.fairseq_data import open_data_directory
from fairseq_aggmtl.storage.fairseq_encoding import apply_encoding_flags, find_input_error
from fairseq_aggmtl.storage.run import read_history
from fairseq_aggmtl.tokenization.tokenizer import EOS, UNK
from tests import toy
from tests.commands import aggmtl, generate, parse_output_lines, read_files, train
from tests.stock.projects import binarize, build_subword_nmt, read_raw_lines, tokenize_with_moses


def read_stock_symbols(directory, split, lang):
    dictionary = Dictionary.load(str(directory / f"dict.{lang}.txt"))
    dataset = data_utils.load_indexed_dataset(str(directory / f"{split}.ja-en.{lang}"))
    return [[dictionary[index] for index in row.tolist()] for row in dataset]


def read_merged_symbols(data, name, lang):
    stream = data.get_corpus(name).get_stream(lang)
    rows = map(stream.get_sentence, range(len(stream)))
    return [[data.tokenizer.symbols[index] for index in row] for row in rows]


def edit_lines(path, edit):
    toy.write_lines(path, edit(path.read_text().splitlines()))


def test_shards_with_their_own_dictionaries_keep_their_symbols(bpe_project, tmp_path):
    first = binarize(tmp_path / "a", bpe_project.encode_line, "--thresholdsrc", 9, lines=slice(40))
    second = binarize(
        tmp_path / "b", bpe_project.encode_line, lines=slice(40, 90), splits=["train"]
    )
    data = open_data_directory(Path(f"{first}:{second}"))
    assert [corpus.name for corpus in data.select_by_role("train")] == ["train", "train-shard2"]
    assert UNK in data.get_corpus("train").get_stream("ja").ids
    for lang in ("ja", "en"):
        for name, location in {"test": (first, "test"), "train-shard2": (second, "train")}.items():
            assert read_merged_symbols(data, name, lang) == read_stock_symbols(*location, lang)
    with pytest.raises(UserError, match="the shard .*/c is not a directory"):
        open_data_directory(Path(f"{first}:{tmp_path / 'c'}"))


def test_an_overwritten_symbol_keeps_its_id(bpe_project, tmp_path):
    lines = (bpe_project.data / "dict.en.txt").read_text().splitlines()
    overwriting = ["<unk> 1 #fairseq:overwrite", *lines, f"{lines[0]} #fairseq:overwrite"]
    dictionary = toy.write_lines(tmp_path / "dictionary", overwriting)
    path = binarize(
        tmp_path / "data", bpe_project.encode_line, "--tgtdict", dictionary, splits=["train"]
    )
    shutil.copy(dictionary, path / "dict.en.txt")  # fairseq saves it without the marks
    data = open_data_directory(path)
    assert data.dictionaries["en"].size == len(Dictionary.load(str(dictionary)))
    assert read_merged_symbols(data, "train", "en") == read_stock_symbols(path, "train", "en")


@pytest.mark.parametrize(
    "edit, message",
    [
        (lambda lines: lines[:20], r"dict.en.txt does not match .*has the id \d+ of only 24"),
        (lambda lines: [lines[9], *lines[:9], *lines[10:]], "its counts in another order"),
        (lambda lines: ["madeupword9999 0", *lines], "the id of the padding symbol"),
        (lambda lines: [*lines, lines[0]], r"line \d+ repeats"),
        (lambda lines: ["the", *lines], "line 1 is not 'SYMBOL COUNT'"),
        (lambda lines: [], "dict.en.txt is empty"),
    ],
)
def test_a_dictionary_that_does_not_match_is_refused(data_copy, edit, message):
    edit_lines(data_copy / "dict.en.txt", edit)
    with pytest.raises(UserError, match=message):
        open_data_directory(data_copy)


def test_swapped_dictionaries_are_refused(data_copy):
    for old, new in (("ja", "xx"), ("en", "ja"), ("xx", "en")):
        (data_copy / f"dict.{old}.txt").rename(data_copy / f"dict.{new}.txt")
    with pytest.raises(UserError, match="swapped"):
        open_data_directory(data_copy)


def build_separate_codes(directory):
    encoders = {
        lang: build_subword_nmt(directory / f"codes.{lang}", tokenize_with_moses, [lang], 30)
        for lang in ("ja", "en")
    }
    return (lambda line, lang: encoders[lang](line, lang)), "codes.{lang}"


def build_with_moses_options(directory):
    tokenize_line = partial(tokenize_with_moses, aggressive_dash_splits=True, escape=False)
    encode_line = build_subword_nmt(directory / "codes", lambda *a: tokenize_line(*a).lower())
    return encode_line, "codes"


def build_with_vocabulary_filter(directory):
    return build_subword_nmt(directory / "codes", tokenize_with_moses, vocabulary={"the"}), "codes"


@pytest.mark.parametrize(
    "build_encoder", [build_separate_codes, build_with_moses_options, build_with_vocabulary_filter]
)
def test_raw_text_gets_the_ids_of_the_users_pipeline(build_encoder, tmp_path):
    encode_line, codes_name = build_encoder(tmp_path)
    data = open_data_directory(binarize(tmp_path / "data", encode_line, lines=slice(-200, None)))
    flags = EncodingFlags(tokenizer="moses", bpe_codes=str(tmp_path / codes_name))
    tokenizer = apply_encoding_flags(data, flags)
    for lang in ("ja", "en"):
        stream = data.get_corpus("test").get_stream(lang)
        encoded = [[*tokenizer.encode(line, lang), EOS] for line in read_raw_lines("test", lang)]
        assert encoded == list(map(stream.get_sentence, range(len(stream))))


def test_codes_of_one_language_serve_only_that_language(bpe_project, tmp_path):
    lines = (bpe_project.directory / "codes").read_text().splitlines()
    codes = toy.write_lines(tmp_path / "codes", [lines[0], *(s for s in lines if not s.isascii())])
    flags = EncodingFlags(tokenizer="moses", bpe_codes=str(codes))
    tokenizer = apply_encoding_flags(open_data_directory(bpe_project.data), flags)
    assert find_input_error(tokenizer, "ja") is None
    with pytest.raises(UserError, match=r"--bpe-codes reproduces only \d+% of the en subwords"):
        tokenizer.encode("The cat.", "en")


def test_stems_are_added_to_each_shard_and_earlier_runs_go_on(bpe_project, data_copy, tmp_path):
    second = shutil.copytree(data_copy, tmp_path / "second")
    shards, run = f"{data_copy}:{second}", tmp_path / "run"
    flags = ["--aux-tasks", "none", "--lr-scheduler", "fixed", "--disable-validation"]
    train(shards, run, *flags, "--max-update", 1)
    with pytest.raises(UserError, match="cannot process raw text"):
        Translator.load(run).translate(["猫"], to="en")

    raw = bpe_project.directory / "raw"
    command = ["add-stems", shards, *["--train", raw / "train.ja"] * 2, "--dev", raw / "valid"]
    assert "train-shard2 (560 lines)" in aggmtl(*command, *bpe_project.text_flags)
    files = read_files(data_copy)
    assert not aggmtl(*command) and read_files(data_copy) == files
    data = open_data_directory(Path(shards))
    for name, split in (("train-shard2", "train"), ("dev", "valid")):
        expected = [" ".join(stem(line)) for line in read_raw_lines(split, "ja")]
        assert list(decode_stream(data.get_corpus(name), "stem", data.tokenizer)) == expected
    rebuilt = list(decode_stream(data.get_corpus("test"), "stem", data.tokenizer))
    assert rebuilt[:-1] == [" ".join(stem(line)) for line in read_raw_lines("test", "ja")[:-1]]
    assert data.get_corpus("dev").read_raw_lines("en") == read_raw_lines("valid", "en")

    train(shards, run, *flags, "--max-update", 2)
    assert len(Translator.load(run).translate(["猫"], to="en")) == 1
    output = generate(data_copy, [run / "checkpoint_last.pt"], "-t", "en", "--beam", 1)
    assert list(parse_output_lines(output, "S").values())[:-1] == read_raw_lines("test", "ja")[:-1]
    start = ["--finetune-from-model", run / "checkpoint_last.pt"]
    train(data_copy, tmp_path / "tuned", *start, "--max-update", 1)
    assert "st-jj" in read_history(tmp_path / "tuned")[-1].loss


@pytest.mark.parametrize(
    "edit, message",
    [
        (lambda lines: lines[1:], "has 559 lines but .*train has 560"),
        (lambda lines: [*lines[:99], *lines[100:], "猫"], "misaligned with .*train from line 100"),
        (lambda lines: [f"{line[0]}@@ {line[1:]}" for line in lines], "has subwords"),
    ],
)
def test_a_misaligned_file_is_refused(bpe_project, data_copy, tmp_path, edit, message):
    path = toy.write_lines(tmp_path / "train.ja", edit(read_raw_lines("train", "ja")))
    with pytest.raises(UserError, match=message):
        aggmtl("add-stems", data_copy, "--train", path, *bpe_project.text_flags)
    assert read_files(data_copy) == read_files(bpe_project.data)


def test_stems_of_text_that_was_binarized_again_are_refused(bpe_project, data_copy):
    path = toy.write_lines(data_copy.with_name("raw.ja"), [*read_raw_lines("train", "ja"), "", " "])
    aggmtl("add-stems", data_copy, "--train", path, *bpe_project.text_flags)
    for dictionary in data_copy.glob("dict.*"):
        dictionary.unlink()
    binarize(data_copy, bpe_project.encode_line, lines=slice(None, None, -1))
    with pytest.raises(UserError, match="train was binarized after .*streams/stem was made"):
        open_data_directory(data_copy)
