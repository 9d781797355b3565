"""``prepare --add``: synthetic corpora, dev sets of a corpus's own, and new symbols."""

import re
import shutil

import pytest

from fairseq_aggmtl import UserError
from fairseq_aggmtl.storage.data import read_data_directory
from tests import toy
from tests.commands import aggmtl, read_files, setup_task
from tests.preprocessing.test_inputs import get_pairs, read_dropped, write_corpus
from tests.preprocessing.test_prepare import decode_stream

NEW_PAIRS = [("麒麟が駱駝を蹴った。", "A giraffe kicked a camel."), ("鯨は泳ぐ。", "Whales swim.")]
BAD_OUTPUTS = {
    "looping": ("猫は猫は猫は猫は寝た。", "The cat slept for a while."),
    "with an unknown word": ("<unk>が寝た。", "The yak slept."),
    "bad length ratio": (
        "寝た。",
        "The old dog slept under the red desk all day and all night long.",
    ),
    "untranslated": ("The fish slept.", "The fish slept."),
}


def add(data, name, *flags):
    return aggmtl("prepare", "--add", name, *flags, "--out", data)


@pytest.mark.parametrize(
    "lang, real_side, streams, use",
    [("ja", "en", ["ja", "en"], "back"), ("en", "ja", ["ja", "en", "stem"], "forward")],
)
def test_external_translations_are_a_synthetic_corpus(
    corpus, own_data, lang, real_side, streams, use
):
    flags = ["--train", corpus / "mono", "--synthetic-lang", lang]
    add(own_data, "other", *flags)
    record = read_data_directory(own_data).corpora["other"].record
    assert (record.role, record.real_side, record.streams) == ("synthetic", real_side, streams)
    task, _ = setup_task(own_data, "--synthetic", use, "--directions", "ja-en")
    assert "other" in task.metadata.record.corpora
    assert "<origin SYNTH>" in task.metadata.record.tags["slots"]
    assert add(own_data, "other", *flags) == ""
    with pytest.raises(UserError, match="different .*--synthetic-lang"):
        add(own_data, "other", *flags[:2])


def test_external_translations_are_filtered_as_machine_output(own_data, tmp_path):
    train = write_corpus(tmp_path / "x", [*BAD_OUTPUTS.values(), *get_pairs("mono")])
    add(own_data, "a", "--train", train, "--synthetic-lang", "ja")
    assert [row[1] for row in read_dropped(own_data, "a")] == list(BAD_OUTPUTS)
    assert "0 dropped" in add(
        own_data, "b", "--train", train, "--synthetic-lang=ja", "--no-content-filters"
    )


@pytest.mark.parametrize(
    "flags, message",
    [
        (["--synthetic-lang", "de"], "is for ja and en, not de"),
        (["--synthetic-lang", "ja,en"], "must name one side"),
        (["--synthetic-lang", "ja", "--hold-out", 5], "must be real"),
        (["--lang", "zh", "--no-extend-vocabulary"], "is for ja and en, not zh"),
        (["--task-source", "en"], "--task-source needs --add-task"),
    ],
)
def test_contradictory_flags_change_nothing(corpus, own_data, flags, message):
    before = read_files(own_data)
    with pytest.raises(UserError, match=message):
        add(own_data, "x", "--train", corpus / "mono", *flags)
    assert read_files(own_data) == before


def test_held_out_pairs_are_new_to_the_directory_and_survive_a_kill(own_data, tmp_path):
    train = write_corpus(tmp_path / "x", get_pairs("train")[:80] + get_pairs("mono")[:20])
    flags = ["--train", train, "--hold-out", "auto", "--style", "talk"]
    assert "10 held out, 0 dropped, 90 kept" in add(own_data, "x", *flags)
    dev = read_data_directory(own_data).corpora["x-dev"]
    assert (dev.record.role, dev.record.style) == ("test", "talk")
    assert set(dev.read_raw_lines("ja")) <= set(toy.get_lines("mono", "ja"))
    expected = read_files(own_data)
    shutil.rmtree(own_data / "corpora/x")  # as if killed between the two renames
    add(own_data, "x", *flags)
    assert read_files(own_data) == expected and add(own_data, "x", *flags) == ""


def test_a_directory_brings_its_dev_set(own_data, tmp_path):
    write_corpus(tmp_path / "talks/train", get_pairs("mono"))
    write_corpus(tmp_path / "talks/dev", get_pairs("mono")[:7])
    assert "7 dropped, 93 kept" in add(own_data, "x", "--train", tmp_path / "talks")
    assert decode_stream(own_data, "x-dev", "en") == toy.get_lines("mono", "en")[:7]


@pytest.mark.parametrize(
    "old_count, flags, is_extended",
    [
        (5, ["--train"], True),
        (5, ["--no-extend-vocabulary", "--train"], False),
        (5, ["--test"], False),
        (2000, ["--train"], False),
        (2000, ["--extend-vocabulary", "--train"], True),
    ],
)
def test_the_vocabulary_is_extended_above_two_percent_of_bytes(
    own_data, tmp_path, old_count, flags, is_extended
):
    before = read_data_directory(own_data).tokenizer
    pairs = NEW_PAIRS * 3 + (get_pairs("mono") * 20)[:old_count]
    summary = add(
        own_data, "x", "--no-content-filters", *flags, write_corpus(tmp_path / "x", pairs)
    )
    data = read_data_directory(own_data)
    assert data.tokenizer.extends(before) == is_extended
    ids = data.corpora["x"].get_stream("en").get_sentence(0)
    assert ("giraffe" in data.tokenizer.get_subwords(ids)) == is_extended
    assert bool(re.search(r"ja: .* [01]\.\d\d% bytes", summary)) == (is_extended or old_count > 5)
    assert decode_stream(own_data, "x", "ja")[0] == NEW_PAIRS[0][0]


def test_real_pairs_add_a_language(corpus, own_data, tmp_path):
    table = toy.write_lines(
        tmp_path / "x.tsv", (f"{r['ja']}\t{r['zh']}" for r in toy.SPLITS["mono"])
    )
    with pytest.raises(UserError, match="repeat the command with --lang zh$"):
        add(own_data, "more", "--train", table)
    summary = add(own_data, "more", "--train", corpus / "train", "--lang", "zh")
    assert re.search(r"zh: .* 0\.\d\d% bytes", summary)
    add(own_data, "dev", "--test", corpus / "dev", "--lang", "zh")
    data = read_data_directory(own_data)
    assert [each.name for each in data.select_corpora("dev")] == ["dev", "dev-zh"]
    assert decode_stream(own_data, "more-zh", "zh") == toy.get_lines("train", "zh")
    assert len(setup_task(own_data)[0].scored_directions) == 4


def test_a_new_directory_learns_from_every_training_corpus(corpus, tmp_path):
    flags = ["--train", corpus / "mono", "--train", write_corpus(tmp_path / "x", NEW_PAIRS * 9)]
    aggmtl("prepare", *flags, "--dev", corpus / "dev", "--out", tmp_path / "data")
    tokenizer = read_data_directory(tmp_path / "data").tokenizer
    assert set(tokenizer.encode("麒麟は本を見た。", "ja")).isdisjoint(tokenizer.byte_ids)
