import functools
import hashlib
import re
import shutil

import pytest

from fairseq_aggmtl import Translator, UserError
from fairseq_aggmtl.experiments.design import ExperimentConfig, System
from fairseq_aggmtl.experiments.plan import Plan
from fairseq_aggmtl.storage.fairseq_data import open_data_directory
from fairseq_aggmtl.utils.digests import compute_files_digest
from tests import toy
from tests.commands import NARROW, ROOT, prepare, read_files, run_checked, run_process, train

pytestmark = pytest.mark.usefixtures("fork_server")

QUICK = [*NARROW, "--max-tokens", 600, "--max-update", 80, "--lr", 0.01, "--dropout", 0]
QUICK += ["--validate-interval", 99, "--save-interval", 99]


def parse_bleu_scores(output):
    return [
        float(line.split()[1])
        for line in output.split("\n")
        if line.startswith("BLEU ") and "chrF" in line
    ]


@pytest.mark.slow
def test_quickstart_takes_a_users_corpus_and_resumes(corpus, tmp_path, monkeypatch):
    monkeypatch.setenv("AGGMTL_INSTALLED", "1")
    script, work = ROOT / "recipes/quickstart.sh", tmp_path / "my work"
    command = [script, corpus, "--lang", "en,zh", "--work", work, "--", *QUICK]
    command += ["--log-interval", 50]
    output = run_checked(*command, cwd=ROOT)
    assert len(parse_bleu_scores(output)) == 4 and min(parse_bleu_scores(output)) > 80
    assert "update 50/80" in output
    assert re.search(r"dev BLEU [\d.]+ \((\S+ [\d.]+, ){3}zh-ja [\d.]+\)\n", output)
    before = read_files(work / "run"), (work / "dev-zh.ja").stat().st_mtime_ns
    assert parse_bleu_scores(run_checked(*command, cwd=ROOT)) == parse_bleu_scores(output)
    assert (read_files(work / "run"), (work / "dev-zh.ja").stat().st_mtime_ns) == before
    assert "made with a different" in run_process(script, corpus, "--work", work).stderr


@pytest.fixture
def run_until_training(tmp_path, monkeypatch):
    """Runs the quickstart with a fairseq-train that exits with status 9."""
    monkeypatch.setenv("AGGMTL_INSTALLED", "1")
    toy.write_lines(tmp_path / "bin/fairseq-train", ["#!/bin/sh", "exit 9"]).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=":")
    return functools.partial(
        run_process, ROOT / "recipes/quickstart.sh", "--work", tmp_path / "work"
    )


def test_quickstart_detects_the_language_and_continues_without_the_corpus(
    run_until_training, tmp_path
):
    for lang in ("ja", "de"):
        toy.write_lines(tmp_path / f"corpus/train.{lang}", toy.get_lines("train", lang))
    assert run_until_training(tmp_path / "corpus").returncode == 9
    assert list(open_data_directory(tmp_path / "work/data").tokenizer.languages) == ["de"]
    shutil.rmtree(tmp_path / "corpus")
    result = run_until_training(tmp_path / "corpus", "--lang", "de")
    assert result.returncode == 9 and "corpus is missing" in result.stderr
    assert run_until_training(tmp_path / "misspelled", "--lang", "de").returncode == 1


@pytest.mark.parametrize("change, expected_status", [(None, 9), ("edit", 1), ("delete", 9)])
def test_quickstart_resumes_format_1_work_unless_the_corpus_changed(
    run_until_training, tmp_path, change, expected_status
):
    stored = ROOT / "tests/folders/5d423b0"
    corpus = shutil.copytree(stored / "corpus", tmp_path / "corpus")
    data = tmp_path / "work/data"
    # The quickstart gives no --bpe-merges, and format 1 stored only this text's digest.
    sources = ", ".join(
        f"[{[compute_files_digest([corpus / f'{split}.{lang}']) for lang in ('ja', 'en')]}, "
        "('ja', 'en'), (), (), None]"
        for split in ("train", "dev", "test")
    )
    origin = (
        "[Recipe(analyser=Analyser(ja_dict='ipadic', tokenized=[], stem_aware=False, "
        "truecase=True), cleaning=Cleaning(max_length=250, max_ratio=9.0, drop_duplicates=False, "
        "drop_overlap=False), bpe_merges=None, word_vocab=None, hold_out=None, style=None, "
        f"weight=1.0), {sources}]"
    )
    shutil.copytree(stored / "data", data)
    (data / ".origin").write_text(hashlib.sha256(origin.encode()).hexdigest())
    toy.write_lines(tmp_path / "work/corpus", [f"{corpus} (en)"])
    if change == "delete":
        shutil.rmtree(corpus)
    elif change == "edit":
        (corpus / "train.en").write_text((corpus / "train.en").read_text().replace("cat", "cow"))
    result = run_until_training(corpus)
    assert result.returncode == expected_status, result.stderr
    assert ("made with a different" in result.stderr) == (change == "edit")


@pytest.mark.slow
@pytest.mark.extended
def test_a_plain_fairseq_pipeline(corpus, tmp_path, monkeypatch):
    monkeypatch.setenv("MERGES", "60")
    output = run_checked(
        ROOT / "recipes/plain_fairseq.sh", corpus, "en", tmp_path, *QUICK, cwd=ROOT
    )
    assert len(parse_bleu_scores(output)) == 2 and min(parse_bleu_scores(output)) > 80
    assert (
        Translator.load(tmp_path / "run").translate(toy.get_lines("train", "en")[:1], to="ja")
        == toy.get_lines("train", "ja")[:1]
    )

    config = ExperimentConfig(systems=[System("plain", [])], split="dev", pairs=99)
    Plan(config, open_data_directory(tmp_path / "data"), tmp_path / "work").save()
    (copy,) = tmp_path.glob("work/data/real.*")
    assert train(copy, tmp_path / "on-the-copy")

    for path in (tmp_path / "data").glob("*stem*"):
        path.unlink()
    with pytest.raises(UserError, match="no stem stream, which st-jj needs"):
        train(tmp_path / "data", tmp_path / "no-stems")
    shutil.copy(tmp_path / "data/valid.en.txt", tmp_path / "data/dict.en.txt")
    with pytest.raises(UserError, match="dict.en.txt, line 1 is not 'SYMBOL COUNT'"):
        train(tmp_path / "data", tmp_path / "no-stems")
    assert not (tmp_path / "no-stems").exists()


@pytest.mark.slow
@pytest.mark.extended
def test_the_back_and_forward_loop(corpus, own_data, tmp_path, monkeypatch):
    monkeypatch.setenv("SEEDS", "1 2")
    monos = corpus / "mono.ja", corpus / "mono.en"
    output = run_checked(
        ROOT / "recipes/back_and_forward.sh", own_data, "en", *monos, tmp_path, *QUICK, cwd=ROOT
    )
    assert len(parse_bleu_scores(output)) == 6 and min(parse_bleu_scores(output)) > 60
    assert "synthetic-en" in (tmp_path / "both-2/run.json").read_text()


def test_the_back_and_forward_loop_covers_each_language(corpus, tmp_path, monkeypatch):
    """The commands are only printed: the test above runs them."""
    prepare(corpus, tmp_path / "data", lang="en,zh")
    for name in ("aggmtl", "fairseq-train"):
        toy.write_lines(tmp_path / "bin" / name, ["#!/bin/sh", 'echo "$@"']).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=":")
    monkeypatch.setenv("SEEDS", "1")
    arguments = ["data", "en,zh", "web.ja", "web.en", "web.zh", "work", "--lr", 1]
    output = run_checked(ROOT / "recipes/back_and_forward.sh", *arguments, cwd=tmp_path)
    assert re.findall(r"--mono (.*) --data", output) == [
        "web.ja --lang ja --to en",
        "web.en --lang en",
        "web.ja --lang ja --to zh",
        "web.zh --lang zh",
    ]
    assert re.findall(r"step work/single(\S+) .* --from (\S+) .* data/corpora/(\S+)", output) == [
        ("-en.en", "ja", "test-en/ja.txt"),
        ("-en.ja", "en", "test-en/en.txt"),
        ("-zh.zh", "ja", "test-zh/ja.txt"),
        ("-zh.ja", "zh", "test-zh/zh.txt"),
    ]
    assert "--lr 1 --synthetic both" in output
