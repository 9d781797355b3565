"""Real training batches, read row by row."""

import shutil
from collections import Counter
from unittest import mock

import numpy as np
import pytest

from fairseq_aggmtl import Translator, UserError, stem
from fairseq_aggmtl.tasks.generator import Generator
from tests import toy
from tests.commands import (
    aggmtl,
    generate,
    list_minibatches,
    parse_output_lines,
    prepare,
    setup_task,
    train,
)

MONO = {"ja": toy.get_lines("mono", "ja")[:50], "en": toy.get_lines("mono", "en")[50:]}
NEWS, HOUSE_JA, HOUSE_EN = (f"<style {name}>" for name in ("news", "house-ja", "house-en"))


@pytest.fixture(scope="module")
def augmented_data(corpus, weak_run, tmp_path_factory):
    """Its synthetic sides come from a weak model, so they can be told from the real ones."""
    directory = tmp_path_factory.mktemp("augmented")
    prepare(corpus, directory / "data", "--style", "news")
    for lang, lines in MONO.items():
        mono = toy.write_lines(directory / lang, lines)
        aggmtl(
            "augment",
            weak_run,
            "--mono",
            mono,
            "--lang",
            lang,
            "--data",
            directory / "data",
            "--style",
            f"house-{lang}",
        )
    web = toy.write_lines(directory / "web", ["麒麟が走った。", "。"])
    flags = ["--lang", "ja", "--no-extend-vocabulary", "--out", directory / "data"]
    aggmtl("prepare", "--add", "web", "--mono", web, *flags)
    return directory / "data"


def list_ids(rows):
    return [row.tolist() for row in np.split(rows.ids, np.cumsum(rows.sizes)[:-1])]


def iterate_rows(data, *flags):
    """The task, tags, source and target of each row of an epoch, without placeholders."""
    task, _ = setup_task(data, "--no-text-processing", *flags)
    tokenizer, first_tag = task.tokenizer, len(task.tokenizer.symbols)
    tag_names = {
        first_tag + slot: name for name, slot in task.metadata.record.tags["slots"].items()
    }
    for batch in (
        each for minibatch in list_minibatches(task) for each in minibatch["sub_batches"]
    ):
        lang = {"mt-fj": "en", "st-fj": "en", "im": batch.stream}.get(batch.task, "ja")
        for source, target in zip(list_ids(batch.source), list_ids(batch.target), strict=True):
            tags = tuple(tag_names[index] for index in source if index >= first_tag)
            text = tokenizer.decode(source[len(tags) :], lang)
            yield batch.task, tags, text, tokenizer.decode(target, batch.stream)


def group_real_sides(data, *flags):
    """Each task and tags, with the sides that were real monolingual text."""
    real = {*MONO["ja"], *MONO["en"]}
    results = {}
    for task, tags, source, target in iterate_rows(data, *flags):
        sides = {"source"} if source in real else set()
        sides |= {"target"} if target in real else set()
        key = (task, *tags)
        results[key] = results.get(key, sides) & sides
    return results


def test_back_and_forward_translation_have_their_real_side_and_tags(augmented_data):
    real, synthetic = "<origin REAL>", "<origin SYNTH>"
    to_english, to_japanese = ("mt-jf", "<task MT>", "<to en>"), ("mt-fj", "<task MT>", "<to ja>")
    base = {(*to_english, NEWS, real): set(), (*to_japanese, NEWS, real): set()}
    back = {
        (*to_english, HOUSE_EN, synthetic): {"target"},
        (*to_japanese, HOUSE_JA, synthetic): {"target"},
    }
    forward = {
        (*to_english, HOUSE_JA, synthetic): {"source"},
        (*to_japanese, HOUSE_EN, synthetic): {"source"},
    }
    for choice, expected in (("back", back), ("forward", forward), ("both", back | forward)):
        assert (
            group_real_sides(augmented_data, "--aux-tasks", "none", "--synthetic", choice)
            == base | expected
        )


def test_synthetic_corpora_are_used_only_when_asked(augmented_data):
    assert set(group_real_sides(augmented_data, "--aux-tasks", "im")) == {
        (task, f"<task {task[:2].upper()}>", f"<to {lang}>", NEWS)
        for task, lang in (("mt-jf", "en"), ("mt-fj", "ja"), ("im", "ja"), ("im", "en"))
    }


def test_each_kind_of_tag_can_be_turned_off_or_split(augmented_data):
    flags = ["--aux-tasks", "none", "--synthetic", "both", "--directions", "ja-en"]
    flags += ["--no-task-tag", "--no-language-tag", "--no-style-tag"]
    assert set(group_real_sides(augmented_data, *flags, "--no-origin-tag")) == {("mt-jf",)}
    assert group_real_sides(augmented_data, *flags, "--split-origin-tag") == {
        ("mt-jf", "<origin REAL>"): set(),
        ("mt-jf", "<origin BACK>"): {"target"},
        ("mt-jf", "<origin FORWARD>"): {"source"},
    }


def test_stem_targets_come_from_real_japanese_only(augmented_data):
    results = [
        row
        for row in iterate_rows(
            augmented_data, "--synthetic", "both", "--monolingual", "--aux-ratio", 2
        )
        if row[0][:2] == "st"
    ]
    assert {(task, *tags[2:]) for task, tags, _, _ in results} == {
        *((task, NEWS, "<origin REAL>") for task in ("st-jj", "st-fj")),
        *((task, HOUSE_JA, "<origin SYNTH>") for task in ("st-jj", "st-fj")),
        ("st-jj", "<origin REAL>"),
    }
    real = {" ".join(stem(line)) for line in MONO["ja"]}
    assert {target for _, tags, _, target in results if HOUSE_JA in tags} <= real
    assert {row[2:] for row in results if len(row[1]) == 3} == {("麒麟が走った。", "麒麟 走る")}


def test_the_proportion_of_synthetic_examples(augmented_data):
    flags = ["--aux-tasks", "none", "--synthetic", "both", "--synthetic-ratio", 2]
    counts = Counter((task, tags[-1]) for task, tags, _, _ in iterate_rows(augmented_data, *flags))
    for task in ("mt-jf", "mt-fj"):
        assert (counts[task, "<origin REAL>"], counts[task, "<origin SYNTH>"]) == (560, 1120)


def test_decoding_takes_each_directions_style_from_the_checkpoint(
    augmented_data, weak_run, tmp_path
):
    data = shutil.copytree(augmented_data, tmp_path / "data")
    train(data, tmp_path / "run", "--synthetic", "both", "--default-style", "en-ja=house-ja")
    shutil.rmtree(data)
    translator = Translator.load(tmp_path / "run")

    def translate_nbest(to, **style):
        return translator.nbest(["猫 cat"], to=to, **style)

    assert (
        translate_nbest("ja")
        == translate_nbest("ja", style="house-ja")
        != translate_nbest("ja", style="news")
    )
    assert (
        translate_nbest("en")
        == translate_nbest("en", style="news")
        != translate_nbest("en", style="none")
    )
    with pytest.raises(UserError, match="'legal'; the model knows: news, .*house-ja"):
        translate_nbest("en", style="legal")
    assert Translator.load(tmp_path / "run", weak_run).translate(["猫"], to="en")  # with other tags


def test_a_corpus_is_decoded_and_validated_in_its_stored_style(augmented_data, corpus, tmp_path):
    data, run = shutil.copytree(augmented_data, tmp_path / "data"), tmp_path / "run"
    aggmtl(
        "prepare",
        "--add",
        "styled",
        "--test",
        corpus / "test",
        "--style",
        "house-ja",
        "--out",
        data,
    )
    flags = ["--synthetic", "both", "--aux-tasks", "none", "--valid-subset", "styled"]
    train(data, run, *flags, "--max-update", 1)

    def score_references(name, *style):
        flags = ["-t", "ja", "--score-reference", "--gen-subset", name, *style]
        return parse_output_lines(generate(data, [run / "checkpoint_last.pt"], *flags), "P")

    default = score_references("test")
    assert score_references("styled") == score_references("test", "--style", "house-ja") != default
    assert score_references("styled", "--style", "news") == default

    task, cfg = setup_task(data, *flags)
    model = task.build_model(cfg.model)
    task.load_dataset("styled")
    sample = next(task.get_batch_iterator(task.dataset("styled"), 500).next_epoch_itr())
    style_id = len(task.tokenizer.symbols) + task.metadata.record.tags["slots"][HOUSE_JA]
    assert all(style_id in ids for ids in list_ids(sample["sub_batches"][0].source))
    with mock.patch("fairseq_aggmtl.tasks.decoding.Generator", wraps=Generator) as constructor:
        task.valid_step(sample, model, task.build_criterion(cfg.criterion))
    assert style_id in constructor.call_args.args[1][0]
