"""Every input of ``prepare`` is used, or dropped and counted."""

import shutil
import unicodedata
from pathlib import Path

import pytest

from fairseq_aggmtl import UserError
from fairseq_aggmtl.readers.corpus_reader import CorpusReader
from fairseq_aggmtl.storage.data import read_data_directory
from tests import toy
from tests.commands import aggmtl, prepare, read_files
from tests.preprocessing.test_content import generate_lengths
from tests.preprocessing.test_prepare import decode_stream

BAD_PAIRS = [
    ("Open the file", "Open the file"),
    ("The rain stopped.", "雨がやんだ。"),
    ("雨がやんだ。", "雨停了。"),
]


def get_pairs(split):
    return [(row["ja"], row["en"]) for row in toy.SPLITS[split]]


def write_corpus(prefix, pairs):
    for lang, lines in zip(("ja", "en"), zip(*pairs, strict=True), strict=True):
        toy.write_lines(Path(f"{prefix}.{lang}"), lines)
    return prefix


def read_dropped(data, name):
    lines = (data / "corpora" / name / "dropped.tsv").read_text().splitlines()
    return [line.split("\t") for line in lines]


def test_repeated_corpora_are_concatenated(corpus, tmp_path):
    pairs, data = get_pairs("mono"), tmp_path / "data"
    extra = {"train": pairs[:80], "dev": pairs[80:90], "test": pairs[90:]}
    write_corpus(tmp_path / "train", [*extra["train"], pairs[-1]])
    for split in ("dev", "test"):
        write_corpus(tmp_path / split, extra[split])
    flags = [f"--{split}={tmp_path / split}" for split in extra]
    prepare(corpus, data, *flags)
    for split, expected in extra.items():
        assert decode_stream(data, split, "en") == [pair[1] for pair in get_pairs(split) + expected]
    assert read_dropped(data, "train") == [
        ["81", "in dev or test", *pairs[-1], str(tmp_path / "train")]
    ]
    assert prepare(corpus, data, *flags) == ""
    with pytest.raises(UserError, match="different --test corpus"):
        prepare(corpus, data, *flags[:2])

    monos = [f"--mono={tmp_path / name}.ja" for name in ("train", "dev")]
    summary = aggmtl("prepare", "--add", "web", *monos, "--lang", "ja", "--out", data)
    assert "91 lines read, 11 dropped, 80 kept" in summary


def test_bad_pairs_are_dropped_from_train_and_never_held_out(tmp_path):
    train = write_corpus(tmp_path / "train", get_pairs("mono")[:21] + BAD_PAIRS)
    command = ["prepare", "--lang", "en", "--train", train, "--hold-out", 10]
    assert "20 held out, 3 dropped, 1 kept" in aggmtl(*command, "--out", tmp_path / "a")
    assert [row[:2] for row in read_dropped(tmp_path / "a", "train")] == [
        ["22", "untranslated"],
        ["23", "swapped"],
        ["24", "in another language"],
    ]
    assert "0 dropped, 4 kept" in aggmtl(*command, "--no-content-filters", "--out", tmp_path / "b")


@pytest.mark.parametrize("role, kept_count", [("train", 100), ("test", 103)])
def test_an_added_corpus_is_filtered_unless_it_is_a_test_set(own_data, tmp_path, role, kept_count):
    pairs = write_corpus(tmp_path / "pairs", get_pairs("mono") + BAD_PAIRS)
    summary = aggmtl("prepare", "--add", "new", f"--{role}", pairs, "--out", own_data)
    assert f"{kept_count} kept" in summary


def test_an_added_test_set_that_overlaps_train_needs_keep_overlap(own_data, tmp_path):
    pairs = write_corpus(tmp_path / "pairs", get_pairs("mono")[:5] + get_pairs("train")[:2])
    command = ["prepare", "--add", "new", "--test", pairs, "--out", own_data]
    with pytest.raises(UserError, match="2 of the 7 pairs .* pass --keep-overlap"):
        aggmtl(*command)
    assert "0 dropped, 7 kept" in aggmtl(*command, "--keep-overlap")


def test_the_advice_for_an_entirely_dropped_corpus_works(corpus, own_data):
    command = ["prepare", "--add", "new", "--train", corpus / "dev", "--out", own_data]
    with pytest.raises(UserError, match="30 in dev or test.*pass --keep-overlap$"):
        aggmtl(*command)
    assert "30 kept" in aggmtl(*command, "--keep-overlap")


@pytest.mark.parametrize("role", ["train", "test", "mono"])
def test_a_row_that_the_reader_rejects_is_counted(corpus, own_data, monkeypatch, role):
    read_rows = CorpusReader.read_rows

    def reject_line_3(source):
        rows = read_rows(source)
        return (row._replace(drop_reason="error cell") if row.line == 3 else row for row in rows)

    monkeypatch.setattr(CorpusReader, "read_rows", reject_line_3)
    path = corpus / ("mono.ja" if role == "mono" else "mono")
    summary = aggmtl("prepare", "--add", "x", f"--{role}", path, "--lang", "ja", "--out", own_data)
    assert "1 dropped, 99 kept" in summary
    assert [row[:2] for row in read_dropped(own_data, "x")] == [["3", "error cell"]]


def test_misaligned_files_are_refused_with_the_line(tmp_path):
    lengths = generate_lengths(400).tolist()
    japanese = [f"{index}{'あ' * row[0]}" for index, row in enumerate(lengths)]
    english = [f"{index} {'a' * row[1]}" for index, row in enumerate(lengths)]
    japanese[:50] = [""] * 50  # rows that are not used still count as lines
    english.append(english.pop(250))
    train = write_corpus(tmp_path / "train", zip(japanese, english, strict=True))
    command = ["prepare", "--lang", "en", "--train", train, "--out", tmp_path / "data"]
    with pytest.raises(UserError, match=r"train.ja and .*train.en .* about line 2[45]\d,"):
        aggmtl(*command)
    assert "400 pairs read" in aggmtl(*command, "--no-content-filters")


def test_decomposed_kana_give_the_same_data_and_the_same_overlap(corpus, tmp_path):
    pairs = get_pairs("train") + [("パンがない。", "There is no bread.")]
    for form in ("NFC", "NFD"):
        directory = shutil.copytree(corpus, tmp_path / form)
        converted = [(unicodedata.normalize(form, ja), en) for ja, en in pairs]
        write_corpus(directory / "train", converted)
        write_corpus(directory / "dev", [("パンがない。", "We are out of bread.")])
        write_corpus(directory / "test", [(unicodedata.normalize(form, "ゼロだ。"), "It is zero.")])
        assert "1 in dev or test" in prepare(directory, directory / "data")
    assert read_files(tmp_path / "NFC/data") == read_files(tmp_path / "NFD/data")
    assert read_data_directory(tmp_path / "NFD/data").get_corpus("test").read_raw_lines("ja") == [
        "ゼロだ。"
    ]


def test_format_1_data_is_recognized_only_with_the_cleaning_that_it_had(tmp_path):
    stored = shutil.copytree(Path(__file__).parents[1] / "folders/5d423b0", tmp_path / "stored")
    arguments = stored / "corpus", stored / "data"
    assert prepare(*arguments, "--keep-overlap", "--no-content-filters") == ""
    for flags in (["--drop-overlap"], ["--max-ratio", 3], ["--train", stored / "corpus/train"]):
        with pytest.raises(UserError, match="already exists"):
            prepare(*arguments, *flags)
