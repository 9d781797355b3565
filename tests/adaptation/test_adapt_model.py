import os
import re
import shutil

import openpyxl
import pytest

from fairseq_aggmtl import Translator, UserError
from fairseq_aggmtl.experiments.presets import PRESETS
from fairseq_aggmtl.multitask.task_set import TaskSet
from fairseq_aggmtl.storage.data import read_data_directory
from tests import toy
from tests.commands import (
    PLUGIN,
    ROOT,
    aggmtl,
    fairseq,
    prepare,
    read_files,
    run_checked,
    run_process,
    train,
)

RECIPE = ROOT / "recipes/adapt_model.sh"
FORMAT_1 = ROOT / "tests/folders/format-1"
# The domain has a new subject, and its own word for one verb.
REPLACEMENTS = {"猫": "技師", "cat": "engineer", "bought": "purchased"}


def get_domain_lines(split, lang):
    pattern = re.compile("|".join(REPLACEMENTS))
    return [pattern.sub(lambda m: REPLACEMENTS[m[0]], line) for line in toy.get_lines(split, lang)]


def write_workbook(path, rows):
    book = openpyxl.Workbook()
    for row in [("Japanese", "English"), *rows]:
        book.active.append(row)
    book.save(path)


def parse_table(output):
    rows = re.findall(r"(?m)^(domain|general) +(\S+) +\d+ +([\d.]+) +([\d.]+) +[+-][\d.]+$", output)
    return {(text, direction): (float(old), float(new)) for text, direction, old, new in rows}


def list_paths(*directories):
    return {path: path.stat().st_mtime_ns for each in directories for path in each.rglob("*")}


@pytest.fixture
def domain(tmp_path):
    for lang in ("ja", "en"):
        toy.write_lines(tmp_path / f"domain.{lang}", get_domain_lines("mono", lang))
    return tmp_path / "domain"


def adapt_in_process(run, data, corpus, work, style="domain"):
    """The recipe's commands, with one update. Returns the flags and the model's tasks."""
    aggmtl("adapt", "init", run, data, corpus, "--work", work, "--style", style)
    options = ["--hold-out", "auto", "--style", style, "--extend-vocabulary"]
    aggmtl("prepare", "--add", "domain", "--train", corpus, *options, "--out", work / "data")
    flags = aggmtl("adapt", "mix", run, data, "--work", work).splitlines()
    short = ["--max-update", 1, "--disable-validation"]
    fairseq("train", work / "data", *PLUGIN, *flags, *short, "--save-dir", work / "model")
    return flags, TaskSet.from_metadata(Translator.load(work / "model").metadata)


@pytest.mark.slow
@pytest.mark.usefixtures("fork_server")
def test_the_page_goes_from_a_spreadsheet_to_an_export_without_torch(data, run, tmp_path):
    for name, target in (("recipes", RECIPE.parent), ("run", run), ("data", data)):
        (tmp_path / name).symlink_to(target)
    sides = ([*get_domain_lines("mono", c), *get_domain_lines("test", c)] for c in ("ja", "en"))
    write_workbook(tmp_path / "manuals.xlsx", zip(*sides, strict=True))
    write_workbook(tmp_path / "terms.xlsx", [("冷却ファン", "cooling fan")])
    toy.write_lines(tmp_path / "new.ja", ["技師は赤い本を買った。", "犬は冷却ファンを見た。"])
    toy.write_lines(tmp_path / "letter.ja", ["猫は赤い本を買った。"])
    for package in ("torch", "fairseq"):
        toy.write_lines(tmp_path / f"serving/{package}/__init__.py", ["raise ImportError"])
    serving = {**os.environ, "PYTHONPATH": str(tmp_path / "serving")}
    inputs = list_paths(data, run)

    page = (ROOT / "docs/adapting.md").read_text()
    adapt, export, translate, _benchmark = re.findall(r"(?ms)^```bash\n(.*?)^```", page)
    table = parse_table(run_checked("bash", "-ec", adapt, cwd=tmp_path))
    run_checked("bash", "-ec", export, cwd=tmp_path)
    run_checked("bash", "-ec", translate, cwd=tmp_path, env=serving)

    assert list_paths(data, run) == inputs
    assert len(table) == 4 and table["domain", "ja-en"][1] > table["domain", "ja-en"][0]
    assert table["general", "en-ja"][1] > 95
    first, second = (tmp_path / "new.en").read_text().splitlines()
    assert first == "The engineer purchased the red book." and "cooling fan" in second
    assert (tmp_path / "letter.en").read_text() == "The cat bought the red book.\n"

    finished = read_files(tmp_path / "manuals")
    assert parse_table(run_checked("bash", "-ec", adapt, cwd=tmp_path)) == table
    result = run_process("bash", "-ec", adapt.replace(".xlsx", ".xlsx --style other"), cwd=tmp_path)
    assert result.returncode == 1 and "made with a different --style" in result.stderr
    assert read_files(tmp_path / "manuals") == finished


@pytest.mark.slow
@pytest.mark.usefixtures("fork_server")
def test_a_format_1_run_adapts_with_monolingual_text_and_then_again(domain, tmp_path):
    mono = toy.write_lines(tmp_path / "more text", get_domain_lines("train", "en")[:40])
    work = tmp_path / "my work"
    command = [RECIPE, FORMAT_1 / "run", FORMAT_1 / "data", domain, "--work", work, "--mono", mono]
    assert len(parse_table(run_checked(*command, "--", "--max-epoch", 1))) == 4
    synthetic = read_data_directory(work / "data").corpora["synthetic-1-ja"].record
    assert (synthetic.real_side, synthetic.style) == ("en", "domain")
    assert "synthetic-1-ja" in Translator.load(work / "model").metadata.record.corpora

    _, tasks = adapt_in_process(work / "model", work / "data", domain, tmp_path / "again", "second")
    assert set(tasks.tag_scheme.styles) == {"toy", "domain", "second"}
    assert set(tasks.tag_scheme.default_styles.values()) == {"second"}


def test_a_language_that_the_domain_lacks_and_the_runs_styles_are_kept(corpus, domain, tmp_path):
    data, run, work = tmp_path / "data", tmp_path / "run", tmp_path / "work"
    prepare(corpus, data, "--style", "house", lang="en,de")
    aggmtl("prepare", "--add", "news", "--train", corpus / "mono", "--style", "news", "--out", data)
    train(data, run, "--max-update", 1, "--disable-validation")
    _, tasks = adapt_in_process(run, data, domain, work)
    assert set(map(str, tasks.translation_directions)) == {"ja-en", "en-ja", "ja-de", "de-ja"}
    assert set(tasks.tag_scheme.styles) == {"house", "news", "domain"}
    corpora = read_data_directory(work / "data").select_by_role("train")
    assert {each.name for each in corpora if each.record.style == "domain"} == {
        "domain-en",
        "retagged-train-en",
        "retagged-train-de",
    }


def test_a_run_keeps_its_optimizer_tags_and_direction(data, domain, tmp_path):
    flags = [*PRESETS["paper-lstm"].format_flags().replace(" 500", " 8").split(), "--max-update", 1]
    flags += ["--directions", "ja-en", "--aux-tasks", "none", "--disable-validation"]
    fairseq("train", data, *PLUGIN, *flags, "--save-dir", tmp_path / "run")
    flags, tasks = adapt_in_process(tmp_path / "run", data, domain, tmp_path / "work")
    assert {"--optimizer=sgd", "--batch-size=64", "--no-text-processing"} <= set(flags)
    assert [str(task.direction) for task in tasks.tasks] == ["ja-en"]
    assert not tasks.tag_scheme.language
    with pytest.raises(UserError, match="both from and into en"):
        aggmtl("adapt", "directions", tmp_path / "run", f"{domain}.en")


def test_wrong_inputs_are_refused_and_a_corpus_can_be_corrected(own_data, run, domain, tmp_path):
    def initialize(data, corpus, work):
        aggmtl("adapt", "init", run, data, corpus, "--work", work)

    work = tmp_path / "work"
    aggmtl("prepare", "--train", domain, "--out", tmp_path / "unrelated")
    for arguments, message in (
        ((own_data, domain, tmp_path), "would write into"),
        ((own_data, domain, own_data / "work"), "would write into"),
        ((own_data, tmp_path / "missing", work), "missing does not exist"),
        ((tmp_path / "unrelated", domain, work), "another dictionary"),
    ):
        with pytest.raises(UserError, match=message):
            initialize(*arguments)
    assert not work.exists()

    initialize(own_data, toy.write_lines(tmp_path / "unreadable.tsv", ["?"]), work)
    initialize(own_data, domain, work)
    aggmtl("prepare", "--add", "domain", "--train", domain, "--out", work / "data")
    with pytest.raises(UserError, match="made with a different CORPUS"):
        initialize(own_data, tmp_path / "unreadable.tsv", work)

    shutil.rmtree(own_data / "corpora/train")
    with pytest.raises(UserError, match="none of the en pairs"):
        initialize(own_data, domain, tmp_path / "other")


def test_the_runs_own_task_is_kept_and_a_later_one_is_ignored(corpus, own_data, domain, tmp_path):
    source = shutil.copytree(corpus, tmp_path / "corpus")

    def add_task(name):
        lines = toy.get_lines("train", "en")
        toy.write_lines(source / f"train.{name}", (line.split()[-1].upper() for line in lines))
        aggmtl("prepare", "--add-task", name, "--train", source / "train", "--out", own_data)

    add_task("object")
    train(own_data, tmp_path / "run", "--aux-tasks", "object", "--disable-validation")
    add_task("later")
    _, tasks = adapt_in_process(tmp_path / "run", own_data, domain, tmp_path / "work")
    assert [task.target for task in tasks.tasks] == ["en", "ja", "object"]
