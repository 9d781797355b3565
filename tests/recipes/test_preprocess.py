"""Each script, on small files in its corpus's official layout."""

import os
import tarfile

import pytest

from fairseq_aggmtl.storage.data import read_data_directory
from tests import toy
from tests.commands import ROOT, run_checked, run_process
from tests.preprocessing.test_prepare import decode_stream

SPLITS = ("train", "dev", "test")


def kftt(archive):
    for split in SPLITS:
        for lang in ("ja", "en"):
            toy.write_lines(archive / f"data/orig/kyoto-{split}.{lang}", toy.get_lines(split, lang))


def aspec_je(archive):
    for split, name, score in (
        ("train", "train-1", "0.51 ||| "),
        ("dev", "dev", ""),
        ("test", "test", ""),
    ):
        rows = (
            f"{score}A-01B{n} ||| {n} ||| {r['ja']} ||| {r['en']}"
            for n, r in enumerate(toy.SPLITS[split])
        )
        toy.write_lines(archive / split / f"{name}.txt", rows)


def aspec_jc(archive):
    for split in SPLITS:
        rows = (f"DOC_{n} ||| {r['ja']} ||| {r['zh']}" for n, r in enumerate(toy.SPLITS[split]))
        toy.write_lines(archive / split / f"{split}.txt", rows)


def iwslt2017(archive):
    tags = ['<doc docid="1" genre="lectures">', "<url>x</url>", "<talkid>1</talkid>"]
    for lang in ("ja", "en"):
        extra = [f"<title>{lang}</title>"] * (lang == "en")
        toy.write_lines(
            archive / f"train.tags.ja-en.{lang}",
            [*tags, *extra, *toy.get_lines("train", lang), "</doc>"],
        )
        for split, name in (("dev", "dev2010"), ("test", "tst2010")):
            segments = [
                f'<seg id="{n}"> {line} </seg>'
                for n, line in enumerate(toy.get_lines(split, lang), 1)
            ]
            toy.write_lines(
                archive / f"IWSLT17.TED.{name}.ja-en.{lang}.xml", ["<mteval>", *tags, *segments]
            )


@pytest.mark.parametrize(
    "write, lang, pairs",
    [(kftt, "en", 560), (aspec_je, "en", 200), (aspec_jc, "zh", 200), (iwslt2017, "en", 560)],
)
def test_an_official_layout_becomes_a_data_directory(tmp_path, monkeypatch, write, lang, pairs):
    monkeypatch.setenv("PAIRS", "200")
    write(tmp_path / "the archive")
    run_checked(
        ROOT / f"preprocess/{write.__name__}.sh", tmp_path / "the archive", tmp_path / "data"
    )
    for side in ("ja", lang):
        assert (
            decode_stream(tmp_path / "data", "train", side) == toy.get_lines("train", side)[:pairs]
        )
        assert read_data_directory(tmp_path / "data").get_corpus("test").read_raw_lines(
            side
        ) == toy.get_lines("test", side)


@pytest.mark.parametrize("flags, pair_count", [([], 562), (["--drop-overlap"], 561)])
def test_the_official_training_data_is_kept(tmp_path, flags, pair_count):
    kftt(tmp_path)
    for lang in ("ja", "en"):
        lines = [*toy.get_lines("train", lang), toy.get_lines("test", lang)[0], "保存しました。"]
        toy.write_lines(tmp_path / f"data/orig/kyoto-train.{lang}", lines)
    summary = run_checked(ROOT / "preprocess/kftt.sh", tmp_path, tmp_path / "out", *flags)
    assert f"{pair_count} kept" in summary


@pytest.mark.parametrize("lang, before", [("en", "a.example\tb.example\t0.7"), ("zh", "0.7")])
def test_jparacrawl(tmp_path, lang, before):
    rows = [f'{before}\t"{row[lang]}\t{row["ja"]}' for row in toy.SPLITS["train"]]
    toy.write_lines(tmp_path / f"archive/{lang}-ja.bicleaner05.txt", rows)
    run_checked(ROOT / "preprocess/jparacrawl.sh", tmp_path / "archive", tmp_path / "data")
    found = [line for split in SPLITS for line in decode_stream(tmp_path / "data", split, lang)]
    assert sorted(found) == sorted(f'"{line}' for line in toy.get_lines("train", lang))


def test_tatoeba_selects_the_columns_of_its_languages(tmp_path, monkeypatch):
    """A stub of ``python -m pip download`` gives a small export in the real one's layout."""
    rows = [
        f"{index}\t{row['ja']}\t{row['en']}\t-\t{row['de'] if index < 50 else '-'}\t-\t-\t-\t-"
        for index, row in enumerate(toy.SPLITS["mono"])
    ]
    archive = tmp_path / "jiten-1.1.0.tar.gz"
    with tarfile.open(archive, "w:gz") as file:
        file.add(toy.write_lines(tmp_path / "export", rows), "x/jiten/res/sentences/SENTENCES")
    stub = ["#!/usr/bin/env bash", f'cp "{archive}" "${{@: -1}}"']
    toy.write_lines(tmp_path / "bin/python", stub).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)
    script, data = ROOT / "preprocess/tatoeba.sh", tmp_path / "data"
    assert "train-de: 50 pairs read, 10 held out" in run_checked(script, data, "--lang", "en,de")
    for lang, row_count in (("en", 100), ("de", 50)):
        lines = [line for split in SPLITS for line in decode_stream(data, f"{split}-{lang}", lang)]
        assert sorted(lines) == sorted(toy.get_lines("mono", lang)[:row_count])
    assert "no --lang 'zh'; it has: en nl de" in run_process(script, data, "--lang=zh").stderr
