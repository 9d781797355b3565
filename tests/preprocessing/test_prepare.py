import shutil

import pytest
from fairseq.data import data_utils

from fairseq_aggmtl import UserError, stem, tokenize
from fairseq_aggmtl.preprocessing import words
from fairseq_aggmtl.storage.data import read_data_directory
from tests import toy
from tests.commands import aggmtl, prepare, read_files


def decode_stream(data, corpus, stream):
    directory = read_data_directory(data)
    sentences = directory.get_corpus(corpus).get_stream(stream)
    return [
        directory.tokenizer.decode(sentences.get_sentence(n), stream) for n in range(len(sentences))
    ]


@pytest.fixture
def corpus_copy(corpus, tmp_path):
    return shutil.copytree(corpus, tmp_path / "自分の corpus")


def append_pairs(directory, split, pairs):
    for side, lang in enumerate(("ja", "en")):
        toy.write_lines(
            directory / f"{split}.{lang}", toy.get_lines(split, lang) + [p[side] for p in pairs]
        )


@pytest.mark.parametrize("lang", ["en", "zh"])
def test_the_streams_hold_the_text_and_its_stems(corpus, tmp_path, lang):
    summary = prepare(corpus, tmp_path / "data", lang=lang)
    assert "train: 560 pairs read, 0 dropped" in summary and "0.00% unknown" in summary
    assert decode_stream(tmp_path / "data", "train", lang) == toy.get_lines("train", lang)
    assert decode_stream(tmp_path / "data", "dev", "ja") == toy.get_lines("dev", "ja")
    assert decode_stream(tmp_path / "data", "dev", "stem") == [
        " ".join(stem(s)) for s in toy.get_lines("dev", "ja")
    ]


def test_fairseq_reads_our_streams(data):
    stream = data_utils.load_indexed_dataset(str(data / "corpora/dev/en"))
    tokenizer = read_data_directory(data).tokenizer
    assert stream[3].tolist() == [*tokenizer.encode(toy.get_lines("dev", "en")[3], "en"), 2]


def test_only_train_shapes_the_vocabulary(corpus_copy, data, tmp_path):
    append_pairs(corpus_copy, "dev", [("麒麟だ。", "Zebras quiz THE Cat.")] * 50)
    prepare(corpus_copy, tmp_path / "other")
    assert (
        read_data_directory(tmp_path / "other").tokenizer.files
        == read_data_directory(data).tokenizer.files
    )
    assert decode_stream(tmp_path / "other", "dev", "en")[-1] == "Zebras quiz THE Cat."


DROPPED_PAIRS = [
    ("", "=No Japanese."),
    ("猫と" * 200, "cat " * 300),
    ("猫", "the cat and the dog and the book and the desk"),
    (toy.get_lines("train", "ja")[0], toy.get_lines("train", "en")[0]),
    (toy.get_lines("test", "ja")[0], "Another translation of it."),
]


def test_cleaning_counts_each_reason_and_keeps_the_lines(corpus_copy, tmp_path):
    append_pairs(corpus_copy, "train", DROPPED_PAIRS)
    append_pairs(corpus_copy, "dev", DROPPED_PAIRS[:3])
    summary = prepare(corpus_copy, tmp_path / "a", "--keep-overlap")
    assert "1 bad length ratio, 1 empty, 1 too long" in summary and "overlap: 1 pairs" in summary
    assert "dev: 33 pairs read, 0 dropped" in summary
    append_pairs(corpus_copy, "dev", [])
    summary = prepare(corpus_copy, tmp_path / "b", "--drop-duplicates", "--drop-overlap")
    assert "5 dropped, 560 kept" in summary and "overlap:" not in summary
    rows = [
        line.split("\t")
        for line in (tmp_path / "b/corpora/train/dropped.tsv").read_text().splitlines()
    ]
    assert rows[0] == ["561", "empty", "", " =No Japanese."]
    assert [row[1] for row in rows[1:]] == [
        "too long",
        "bad length ratio",
        "duplicate",
        "in dev or test",
    ]


def test_the_directory_is_the_same_for_any_number_of_workers(corpus_copy, tmp_path, monkeypatch):
    monkeypatch.setattr(words, "_CHUNK_ROWS", 50)
    monkeypatch.setattr(words, "_CHUNK_TYPES", 7)
    append_pairs(corpus_copy, "train", DROPPED_PAIRS)
    for workers in (1, 3):
        prepare(corpus_copy, tmp_path / str(workers), "--workers", workers, "--drop-duplicates")
    assert read_files(tmp_path / "1") == read_files(tmp_path / "3")


def test_held_out_sentences_are_not_in_train(corpus_copy, tmp_path):
    rows = toy.SPLITS["train"]
    append_pairs(corpus_copy, "train", [(row["ja"], row["en"] + " Really.") for row in rows])
    aggmtl(
        "prepare",
        "--lang",
        "en",
        "--train",
        corpus_copy / "train",
        "--hold-out",
        20,
        "--out",
        tmp_path / "d",
    )
    train, dev, test = (
        set(decode_stream(tmp_path / "d", name, "ja")) for name in ("train", "dev", "test")
    )
    assert (len(dev), len(test), len(train)) == (20, 20, len(rows) - 40)
    assert len(train | dev | test) == len(rows)


def test_tokenized_text_is_taken_as_it_is_and_still_gets_stems(corpus_copy, tmp_path):
    for split in ("train", "dev", "test"):
        spaced = (
            " ".join(tokenize(s, "ja")).replace("買っ", "買 っ") for s in toy.get_lines(split, "ja")
        )
        toy.write_lines(corpus_copy / f"{split}.ja", spaced)
    assert "already tokenized: ja" in prepare(corpus_copy, tmp_path / "data")
    tokenizer = read_data_directory(tmp_path / "data").tokenizer
    assert tokenizer.get_subwords(tokenizer.encode("買 っ た", "ja")) == ["買", "っ", "た"]
    assert tokenizer.encode("猫は本を見た。", "ja") == tokenizer.encode(
        "猫 は 本 を 見 た 。", "ja"
    )
    assert decode_stream(tmp_path / "data", "dev", "ja") == toy.get_lines("dev", "ja")
    assert decode_stream(tmp_path / "data", "dev", "stem") == [
        " ".join(stem(s)) for s in toy.get_lines("dev", "ja")
    ]


def test_each_side_can_have_its_own_encoding(corpus_copy, tmp_path):
    for split in ("train", "dev", "test"):
        for lang, encoding in (("ja", "euc-jp"), ("zh", "gb18030")):
            (corpus_copy / f"{split}.{lang}").write_text(
                "\n".join(toy.get_lines(split, lang)), encoding
            )
    prepare(
        corpus_copy,
        tmp_path / "data",
        "--encoding",
        "ja=euc-jp",
        "--encoding",
        "gb18030",
        lang="zh",
    )
    assert decode_stream(tmp_path / "data", "test", "zh") == toy.get_lines("test", "zh")


def swap_dev_files(directory, other):
    toy.write_lines(directory / "dev.ja", toy.get_lines("dev", other))
    toy.write_lines(directory / f"dev.{other}", toy.get_lines("dev", "ja"))


@pytest.mark.parametrize(
    "lang, corrupt_files, message",
    [
        (
            "en",
            lambda c: toy.write_lines(c / "test.en", ["One."]),
            "test.en has 1 lines but .* has 30",
        ),
        ("en", lambda c: (c / "dev.en").unlink(), "dev.en does not exist"),
        ("en", lambda c: swap_dev_files(c, "en"), "dev.ja looks like English.*swapped"),
        ("en", lambda c: toy.write_lines(c / "dev.ja", ["猫 が いる 。"] * 30), "but train is not"),
        ("zh", lambda c: swap_dev_files(c, "zh"), "dev.ja looks like Chinese.*swapped"),
    ],
)
def test_an_invalid_file_leaves_no_output(corpus_copy, tmp_path, lang, corrupt_files, message):
    corrupt_files(corpus_copy)
    with pytest.raises(UserError, match=message):
        prepare(corpus_copy, tmp_path / "data", lang=lang)
    assert list(tmp_path.iterdir()) == [corpus_copy]


def test_an_existing_directory_or_corpus_is_never_overwritten(corpus, own_data):
    before = read_files(own_data)
    assert prepare(corpus, own_data) == ""  # the same command again
    with pytest.raises(UserError, match="already exists.* different --max-length;"):
        prepare(corpus, own_data, "--max-length", 10)
    with pytest.raises(UserError, match="already exists"):
        aggmtl("prepare", "--add", "dev", "--test", corpus / "test", "--out", own_data)
    assert read_files(own_data) == before


def test_added_corpora_share_the_dictionary(corpus, own_data, tmp_path):
    before = read_files(own_data)
    mono = toy.write_lines(tmp_path / "mono.txt", ["麒麟が走った。", toy.get_lines("dev", "ja")[0]])
    summary = aggmtl(
        "prepare", "--add=web", "--mono", mono, "--no-extend-vocabulary", "--out", own_data
    )
    assert "1 in dev or test" in summary
    assert decode_stream(own_data, "web", "stem") == ["麒麟 走る"]
    for name, style in (("a", "news"), ("b", "talk"), ("c", "news")):
        aggmtl(
            "prepare",
            "--add",
            name,
            "--train",
            corpus / "mono",
            "--style",
            style,
            "--out",
            own_data,
        )
    corpora = read_data_directory(own_data).corpora
    assert [corpora[name].record.style for name in "abc"] == ["news", "talk", "news"]
    assert before.items() <= read_files(own_data).items()


def test_another_mecab_dictionary_is_refused(corpus, own_data):
    pytest.importorskip("unidic_lite")
    with pytest.raises(UserError, match="prepared with MeCab's ipadic.*unidic"):
        aggmtl(
            "prepare",
            "--add",
            "x",
            "--train",
            corpus / "mono",
            "--out",
            own_data,
            "--ja-dict",
            "unidic-lite",
        )
