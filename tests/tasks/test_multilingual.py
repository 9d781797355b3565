"""One model for English and Chinese."""

import json
import logging
import re
import shutil
from collections import Counter
from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from fairseq_aggmtl import UserError
from fairseq_aggmtl.multitask.task_set import TaskSet
from fairseq_aggmtl.storage.data import read_data_directory, write_corpus_record
from fairseq_aggmtl.storage.run import LAST, find_checkpoint, read_history
from tests import toy
from tests.commands import (
    aggmtl,
    generate,
    have_same_weights,
    list_minibatches,
    parse_output_lines,
    setup_task,
    train,
)

DIRECTIONS = ["ja-en", "ja-zh", "en-ja", "zh-ja"]


@pytest.fixture(scope="module")
def data(corpus, tmp_path_factory):
    """It has 560 English pairs and 140 Chinese ones."""
    directory = tmp_path_factory.mktemp("multilingual")
    flags = ["--lang", "en,zh", "--bpe-merges", 150, "--out", directory / "data"]
    for lang, pair_count in (("en", None), ("zh", 140)):
        for split in ("train", "dev", "test"):
            for side in ("ja", lang):
                lines = toy.get_lines(split, side)[:pair_count]
                toy.write_lines(directory / lang / f"{split}.{side}", lines)
            flags += [f"--{split}", directory / lang / split]
    aggmtl("prepare", *flags, "--style", "plain")
    return directory / "data"


@pytest.fixture(scope="module")
def run(data, tmp_path_factory):
    directory = tmp_path_factory.mktemp("multilingual-run")
    flags = ["--max-update", 130, "--lr", 0.015, "--aux-tasks", "none", "--dropout", 0]
    train(data, directory, *flags, "--validate-interval", 99, "--save-interval", 99)
    return directory


def plan_training(data, *flags):
    """The model's tasks, each mix key's share of the first epoch, and the datasets."""
    task, _ = setup_task(data, *flags)
    rates = {key: task._mix.compute_rate(key, 1) for key in task._mix.weights}
    shares = {key: float(rate / sum(rates.values())) for key, rate in rates.items()}
    return TaskSet.from_metadata(task.metadata), shares, task._run[1]


def read_manifest(run):
    return json.loads((run / "run.json").read_text())


@pytest.mark.parametrize("direction", DIRECTIONS)
def test_each_direction_is_learned_and_has_its_dev_bleu_and_checkpoint(data, run, direction):
    assert read_history(run)[-1].bleu[direction] > 60
    source, target = direction.split("-")
    flags = ["-s", source, "-t", target, "--beam", 1]
    lines = parse_output_lines(generate(data, [run / f"checkpoint_best_{direction}.pt"], *flags))
    assert len(set(lines.values()) & set(toy.get_lines("test", target))) >= 15


def test_a_run_gives_the_best_checkpoint_of_the_direction(run):
    assert find_checkpoint(run, "zh-ja") == run / "checkpoint_best_zh-ja.pt"
    assert find_checkpoint(run, "zh-stem") == run / "checkpoint_best.pt"


@pytest.mark.parametrize(
    "flags, expected",
    [
        (
            "--language-shares en=3,zh=1 --aux-tasks st-jj,im --aux-ratio 1",
            {"mt-jf/en": 3, "mt-jf/zh": 1, "mt-fj/en": 3, "mt-fj/zh": 1, "st-jj": 4}
            | {"im/en": 3, "im/zh": 1},
        ),
        (
            "--language-shares en=3,zh=1 --aux-tasks st-jj --directions ja-en,en-ja,zh-ja",
            {"mt-jf/en": 3, "mt-fj/en": 3, "mt-fj/zh": 2, "st-jj": 4},
        ),
        ("--directions zh-ja", {"mt-fj": 4, "st-jj": 1, "st-fj": 1}),
        ("--corpora train-zh --aux-tasks none", {"mt-jf": 1, "mt-fj": 1}),
        (
            "--corpora train,train-zh=4 --aux-tasks none --directions ja-en,ja-zh",
            {"mt-jf/en": 1, "mt-jf/zh": 1},
        ),
    ],
)
def test_the_flags_set_the_shares(data, flags, expected):
    _, shares, _ = plan_training(data, *flags.split())
    total = sum(expected.values())
    assert shares == pytest.approx({key: weight / total for key, weight in expected.items()})


def test_each_minibatch_holds_each_directions_share(data):
    flags = ["--aux-tasks", "none", "--no-text-processing"]  # so that sources are as stored
    task, _ = setup_task(data, "--language-shares", "en=3,zh=1", *flags)
    get_sentence = task.data.get_corpus("train-zh").get_stream("zh").get_sentence
    chinese = {tuple(get_sentence(index)) for index in range(140)}
    for minibatch in list_minibatches(task):
        counts = Counter(
            (batch.task, batch.stream == "zh" or tuple(source[3:]) in chinese)  # after the tags
            for batch in minibatch["sub_batches"]
            for source in np.split(batch.source.ids, np.cumsum(batch.source.sizes)[:-1])
        )
        for name, is_chinese in product(("mt-jf", "mt-fj"), (False, True)):
            share = 1 / 8 if is_chinese else 3 / 8
            assert abs(counts[name, is_chinese] - share * counts.total()) < 1


def test_a_language_that_is_left_out_gives_no_example_and_no_direction(data):
    task_set, _, datasets = plan_training(data, "--directions", "zh-ja")
    assert {dataset.corpus.name for dataset in datasets} == {"train-zh"}
    assert task_set.list_sources("ja") == ["zh"]


@pytest.mark.parametrize(
    "flags, message",
    [
        ("--corpora train-zh --directions ja-en", r"selected for mt-jf \(ja-en\)"),
        ("--corpora train-en,train-zh --directions ja-en", "no task uses train-zh"),
        ("--no-language-tag", r"look the same, mt-jf \(ja-en\) and mt-jf \(ja-zh\)"),
        ("--directions ja-en --valid-subset dev-zh", "dev-zh has none of the directions ja-en"),
    ],
)
def test_conflicting_flags_are_refused(data, tmp_path, flags, message):
    with pytest.raises(UserError, match=message):
        train(data, tmp_path, *flags.split())


def test_directions_with_one_target_have_their_own_default_styles(data):
    task_set, _, _ = plan_training(data, "--default-style", "zh-ja=none")
    styles = [
        task_set.tag_scheme.resolve_style(task_set.find_task(source, "ja"), None)
        for source in ("en", "zh")
    ]
    assert styles == ["plain", "none"]


def add_chinese_corpus(data, directory, *flags):
    """A copy of ``data`` that also has the corpus more-zh."""
    data = shutil.copytree(data, directory / "data")
    for side in ("ja", "zh"):
        toy.write_lines(directory / f"more.{side}", toy.get_lines("mono", side))
    aggmtl("prepare", "--add", "more", "--train", directory / "more", "--out", data, *flags)
    return data


def test_the_synthetic_ratio_holds_in_the_language_that_has_synthetic_data(data, tmp_path):
    data = add_chinese_corpus(data, tmp_path)
    record = read_data_directory(data).get_corpus("more").record
    record = replace(record, role="synthetic", real_side="zh")
    write_corpus_record(data / "corpora/more-zh", record)
    flags = ["--synthetic", "back", "--synthetic-ratio", 2, "--aux-tasks", "none"]
    _, _, datasets = plan_training(data, *flags)
    synthetic = {each.mix_key: each.example_count for each in datasets if each.is_synthetic}
    assert synthetic == pytest.approx({"mt-jf/zh": 280})


def test_the_shares_shift_and_a_resumed_run_keeps_its_derived_length(
    data, tmp_path, monkeypatch, caplog
):
    flags = ["--max-update", 0, "--length-scale", 0.0033, "--max-tokens", 3000]
    flags += ["--aux-tasks", "none", "--disable-validation", "--save-interval-updates", 5]
    with caplog.at_level(logging.INFO):
        train(data, tmp_path / "whole", *flags)
    shares = [float(share) for share in re.findall(r"language shares.* zh (.*)%", caplog.text)]
    assert len(shares) > 2 and shares[0] < 35 and shares[-1] > 50
    assert read_manifest(tmp_path / "whole")["training_config"]["schedule_updates"] == 9

    monkeypatch.setattr("fairseq_aggmtl.tasks.multitask.derive_update_count", lambda *_: 99)
    (checkpoint,) = (tmp_path / "whole").glob("checkpoint_*_5.pt")
    train(data, tmp_path / "resumed", *flags, "--restore-file", checkpoint)
    assert have_same_weights(tmp_path / "whole" / LAST, tmp_path / "resumed" / LAST)


def test_fine_tuning_keeps_the_tag_slots_and_scores_only_directions_with_dev_data(
    data, run, tmp_path
):
    data = add_chinese_corpus(data, tmp_path, "--style", "new")
    flags = [
        "--finetune-from-model",
        run / LAST,
        "--max-update",
        1,
        "--valid-subset",
        "dev-zh,dev-en",
    ]
    log = train(
        data, tmp_path / "tuned", *flags, "--corpora", "train-en,more", "--aux-tasks", "none"
    )
    before, after = (read_manifest(each)["tags"]["slots"] for each in (run, tmp_path / "tuned"))
    assert after == before | {"<style new>": 11} and 11 not in before.values()
    assert set(read_history(tmp_path / "tuned")[-1].bleu) == {"ja-zh", "zh-ja"}
    (english,) = (record for record in log if "dev-en_bleu" in record)
    bleus = [float(english[f"dev-en_bleu{name}"]) for name in ("", "_ja-en", "_en-ja")]
    assert bleus[0] == pytest.approx((bleus[1] + bleus[2]) / 2, abs=0.011) and bleus[0] > 0
