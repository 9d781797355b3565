"""Data directories of several languages, of German, and of one Chinese script."""

import shutil

import pytest

from fairseq_aggmtl import UserError
from fairseq_aggmtl.preprocessing.add import add_synthetic_corpus
from fairseq_aggmtl.preprocessing.subset import copy_data, learn_sample_tokenizer, select_lines
from fairseq_aggmtl.readers.columns import Row
from fairseq_aggmtl.storage.data import CorpusRecord, read_data_directory
from tests import toy
from tests.commands import aggmtl, prepare, read_files
from tests.preprocessing.test_prepare import decode_stream
from tests.readers.test_languages import TEXTS, write_prefix, write_table


def select_columns(split, langs, rows=slice(None)):
    return {lang: toy.get_lines(split, lang)[rows] for lang in langs.split(",")}


@pytest.fixture(scope="module")
def joint_data(corpus, tmp_path_factory):
    directory = tmp_path_factory.mktemp("joint") / "data"
    prepare(corpus, directory, lang="en,zh,de")
    return directory


def test_each_split_has_one_corpus_for_each_language(corpus, joint_data):
    data = read_data_directory(joint_data)
    assert data.tokenizer.languages == ("en", "zh", "de")
    for split in ("train", "dev", "test"):
        assert len(data.select_corpora(split)) == 3
        for lang in data.tokenizer.languages:
            assert data.get_corpus(split, [lang]).record.streams == ["ja", lang, "stem"]
            assert decode_stream(joint_data, f"{split}-{lang}", lang) == toy.get_lines(split, lang)
    assert prepare(corpus, joint_data, lang="en,zh,de") == ""
    with pytest.raises(UserError, match="different --lang"):
        prepare(corpus, joint_data, lang="en,zh")


def test_dev_and_test_sentences_are_in_no_language_s_training_text(tmp_path):
    english = write_prefix(tmp_path / "a", select_columns("train", "ja,en", slice(100)))
    chinese = write_table(tmp_path / "b", select_columns("train", "ja,zh", slice(95, 135)))
    dev = write_prefix(tmp_path / "dev", select_columns("train", "ja,en", slice(130, 135)))
    flags = ["--train", english, "--train", chinese, "--dev", dev, "--out", tmp_path / "data"]
    summary = aggmtl("prepare", "--lang", "en,zh", *flags)
    assert "train-zh: 40 pairs read, 4 held out, 5 dropped" in summary
    sentences = {
        name: set(decode_stream(tmp_path / "data", name, "ja"))
        for name in read_data_directory(tmp_path / "data").corpora
    }
    training = sentences.pop("train-en") | sentences.pop("train-zh")
    assert sorted(sentences) == ["dev-en", "dev-zh", "test-zh"]
    assert training == set(toy.get_lines("train", "ja")[:135]).difference(*sentences.values())


def test_a_three_way_table_holds_out_the_same_rows_in_each_language(tmp_path):
    table, data = write_table(tmp_path / "a", select_columns("train", "ja,en,zh")), tmp_path / "d"
    summary = aggmtl("prepare", "--lang", "en,zh", "--train", table, "--first", 100, "--out", data)
    assert summary.count("100 pairs read, 10 held out, 0 dropped, 90 kept") == 2
    for split in ("dev", "test"):
        assert decode_stream(data, f"{split}-en", "ja") == decode_stream(data, f"{split}-zh", "ja")


@pytest.mark.parametrize(
    "langs, message",
    [("en,ru", "no --train corpus has ru"), ("zh,zh-Hant", "repeats"), ("ja,en", "beside ja")],
)
def test_an_unusable_language_list_is_an_error(corpus, tmp_path, langs, message):
    with pytest.raises(UserError, match=message):
        prepare(corpus, tmp_path / "data", lang=langs)


def test_an_added_corpus_has_a_part_for_each_of_its_languages(joint_data, tmp_path):
    data = shutil.copytree(joint_data, tmp_path / "data")
    table = write_table(tmp_path / "a", select_columns("mono", "ja,zh,de"))
    command = ["prepare", "--add", "news", "--train", table, "--out", data]
    assert aggmtl(*command).count("100 kept") == 2
    assert [each.name for each in read_data_directory(data).select_corpora("news")] == [
        "news-de",
        "news-zh",
    ]
    expected = read_files(data)
    shutil.rmtree(data / "corpora/news-zh")  # as if killed between the two renames
    assert aggmtl(*command).count("100 kept") == 1
    assert aggmtl(*command) == ""
    mono = toy.write_lines(tmp_path / "mono", TEXTS["de"])
    for flags in (
        ["news", "--mono", mono, "--lang", "de"],
        ["dev-en", "--train", table],
        ["news", "--test", write_table(tmp_path / "b", select_columns("dev", "ja,en"))],
    ):
        with pytest.raises(UserError, match="already exists"):
            aggmtl("prepare", "--add", *flags, "--out", data)
    assert read_files(data) == expected


def test_synthetic_pairs_are_filtered_and_logged(joint_data, tmp_path):
    data = read_data_directory(shutil.copytree(joint_data, tmp_path / "data"))
    rows = [
        Row(1, (TEXTS["ja"][0], TEXTS["de"][0])),
        Row(2, (TEXTS["ja"][1], "alt alt alt"), "looping"),
        Row(3, (toy.get_lines("dev", "ja")[0], TEXTS["de"][2])),
    ]
    record = CorpusRecord("synthetic", real_side="de")
    (summary,) = add_synthetic_corpus(data, "back", ("ja", "de"), record, lambda: rows).corpora
    assert summary.dropped == {"looping": 1, "in dev or test": 1}
    assert list(summary.tokens) == ["ja", "de"]
    assert decode_stream(data.path, "back", "de") == TEXTS["de"][:1]


def test_a_sample_is_copied_with_a_vocabulary_of_all_its_languages(joint_data, tmp_path):
    data = read_data_directory(joint_data)
    tokenizer = learn_sample_tokenizer(data, 0.1)
    assert tokenizer.fingerprint != data.tokenizer.fingerprint
    assert tokenizer.pre_tokenizer == data.tokenizer.pre_tokenizer
    copy_data(data, list(data.corpora.values()), 0.1, tokenizer, tmp_path / "copy")
    for lang in tokenizer.languages:
        indices = select_lines(data.get_corpus("train", [lang]), 0.1)
        expected = [toy.get_lines("train", lang)[index] for index in indices]
        assert decode_stream(tmp_path / "copy", f"train-{lang}", lang) == expected
    assert len(read_data_directory(tmp_path / "copy").select_corpora("dev")) == 3


@pytest.mark.parametrize(
    "lang, majority, expected",
    [("zh", "zh-Hans", "zh-Hans"), ("zh", "zh-Hant", "zh-Hant"), ("zh-Hant", "zh-Hans", "zh-Hant")],
)
def test_training_text_has_one_script_and_references_keep_theirs(
    tmp_path, lang, majority, expected
):
    minority = "zh-Hant" if majority == "zh-Hans" else "zh-Hans"
    columns = {
        "ja": [*TEXTS["ja"], "本を買った。", *TEXTS["ja"][1:]],
        "zh": [TEXTS[minority][0], *TEXTS[majority][1:], "我买了书。", *TEXTS[majority][1:]],
    }
    train = write_prefix(tmp_path / "train", columns)
    dev = write_prefix(tmp_path / "dev", {"ja": ["本を買いました。"], "zh-TW": ["我買了書。"]})
    data = tmp_path / "data"
    summary = aggmtl("prepare", "--lang", lang, "--train", train, "--dev", dev, "--out", data)
    assert "1 in dev or test" in summary
    assert decode_stream(data, "train", "zh")[:3] == TEXTS[expected]
    assert read_data_directory(data).get_corpus("dev").read_raw_lines("zh") == ["我買了書。"]

    # The directory's script selects a column, and a sentence matches in either script.
    both = {"ja": ["窓を閉めて。"], **{code: TEXTS[code][:1] for code in (minority, majority)}}
    command = ["prepare", "--add", "x", "--test", write_table(tmp_path / "x", both), "--out", data]
    with pytest.raises(UserError, match="1 of the 1 pairs"):
        aggmtl(*command)
    aggmtl(*command, "--keep-overlap")
    assert read_data_directory(data).get_corpus("x").read_raw_lines("zh") == TEXTS[expected][:1]
