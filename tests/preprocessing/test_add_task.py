"""``prepare --add-task``: each stored row gets its own line of the user's file."""

import shutil

import pytest

from fairseq_aggmtl import UserError
from fairseq_aggmtl.preprocessing.subset import copy_data, learn_sample_tokenizer
from fairseq_aggmtl.storage.data import read_data_directory
from tests import toy
from tests.commands import aggmtl, read_files
from tests.preprocessing.test_content import generate_lengths
from tests.preprocessing.test_inputs import BAD_PAIRS, get_pairs, write_corpus
from tests.preprocessing.test_prepare import decode_stream
from tests.readers.files import join_rows

PAIRS = [*BAD_PAIRS, ("", ""), *get_pairs("mono"), ("猫", "a " * 50)]


def annotate(sentence):
    return " ".join(f"記号{ord(character) % 7}" for character in sentence)


def add_task(data, *flags, name="tags"):
    return aggmtl("prepare", "--add-task", name, *flags, "--out", data)


@pytest.mark.parametrize(
    "corpus_name, header", [("c", []), ("c.tsv", []), ("c.tsv", ["tags"])], ids=str
)
def test_lines_follow_their_rows_through_cleaning_and_holding_out(tmp_path, corpus_name, header):
    data, train = tmp_path / "data", tmp_path / corpus_name
    pairs = PAIRS if corpus_name == "c" or header else list(filter(any, PAIRS))
    write_corpus(tmp_path / "c", pairs)
    (tmp_path / "c.tsv").write_text(join_rows([("ja", "en"), *pairs]))
    toy.write_lines(tmp_path / "c.tags", [*header, *(annotate(ja) for ja, _ in pairs), ""])
    aggmtl("prepare", "--train", train, "--out", data)
    assert "0.00% bytes" in add_task(data, "--train", train)
    for name in ("train", "dev", "test"):
        expected = list(map(annotate, decode_stream(data, name, "ja")))
        assert decode_stream(data, name, "tags") == expected
    assert (data / "tasks/tags/test.txt").read_text().splitlines() == expected
    assert add_task(data, "--train", train) == ""


def test_a_repeated_pair_keeps_each_of_its_lines(own_data, tmp_path):
    train = write_corpus(tmp_path / "x", get_pairs("mono")[:1] * 3)
    aggmtl("prepare", "--add", "x", "--train", train, "--out", own_data)
    lines = ["a", "", "</s> b@@"]
    add_task(own_data, "--train", train, "--task-file", toy.write_lines(tmp_path / "f", lines))
    assert decode_stream(own_data, "x", "tags") == lines


def test_a_sample_of_the_directory_has_the_task(corpus, own_data, tmp_path):
    path = toy.write_lines(tmp_path / "f", map(annotate, toy.get_lines("train", "en")))
    add_task(own_data, "--train", corpus / "train", "--task-file", path, "--task-source", "en")
    data, copy = read_data_directory(own_data), tmp_path / "copy"
    copy_data(data, list(data.corpora.values()), 0.2, learn_sample_tokenizer(data, 0.2), copy)
    expected = list(map(annotate, decode_stream(copy, "train", "en")))
    assert decode_stream(copy, "train", "tags") == expected
    assert read_data_directory(copy).corpora["train"].record.task_sources == {"tags": ["en"]}


@pytest.mark.parametrize(
    "name, split, lines, message",
    [
        ("tags", "train", ["a"] * 559, "has 559 lines but .*train.ja has 560"),
        ("tags", "train", ["a"] * 561, "has 561 lines but"),
        ("tags", "train", [""] * 560, "has no example for tags"),
        ("tags", "mono", ["a"] * 100, "no row of .*mono is in a corpus"),
        ("de", "train", ["a"] * 560, "is a language code"),
        ("st-jj", "train", ["a"] * 560, "is reserved"),
    ],
)
def test_an_unusable_file_or_name_changes_nothing(
    corpus, own_data, tmp_path, name, split, lines, message
):
    before, path = read_files(own_data), toy.write_lines(tmp_path / "f", lines)
    with pytest.raises(UserError, match=message):
        add_task(own_data, "--train", corpus / split, "--task-file", path, name=name)
    assert read_files(own_data) == before


def test_a_shifted_file_of_the_right_length_is_refused(own_data, tmp_path):
    lengths = generate_lengths(400).tolist()
    train = write_corpus(tmp_path / "x", [("あ" * row[0], "a") for row in lengths])
    lines = ["ア" * row[0] for row in lengths]
    toy.write_lines(tmp_path / "x.tags", [*lines[:200], *lines[201:], "ア"])
    with pytest.raises(
        UserError, match=r"x.ja and .*x.tags are misaligned from about line (19|20)"
    ):
        add_task(own_data, "--train", train)


def test_a_replaced_corpus_loses_the_stream(corpus, own_data, tmp_path):
    command = ["prepare", "--add", "x", "--train", corpus / "mono", "--out", own_data]
    aggmtl(*command)
    path = toy.write_lines(tmp_path / "f", ["a"] * 100)
    add_task(own_data, "--train", corpus / "mono", "--task-file", path)
    shutil.rmtree(own_data / "corpora/x")
    aggmtl(*command, "--first", 50)
    assert "tags" not in read_data_directory(own_data).corpora["x"].prefixes
