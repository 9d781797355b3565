import shlex

import pytest

from fairseq_aggmtl import UserError
from fairseq_aggmtl.experiments.design import ExperimentConfig, System
from fairseq_aggmtl.experiments.plan import Plan
from fairseq_aggmtl.experiments.presets import PRESETS
from fairseq_aggmtl.experiments.table import read_tables
from fairseq_aggmtl.storage.data import read_data_directory
from fairseq_aggmtl.workflow.cells import Cell
from tests import toy
from tests.commands import PLUGIN, ROOT, aggmtl, fairseq, prepare, run_checked, train
from tests.experiments.helpers import JA_EN

SYSTEMS = [System.parse("base: --aux-tasks none"), System.parse("both: --synthetic both")]


def make_plan(data, corpus, work, **settings):
    defaults = {"systems": SYSTEMS, "seeds": 1, "mono": {"ja": corpus / "mono.ja"}}
    return Plan(ExperimentConfig(**defaults | settings), read_data_directory(data), work)


def list_changed_systems(first, second):
    rows = zip(first.table.rows, second.table.rows, strict=True)
    return [a.system for a, b in rows if a.cells[0][-10:] != b.cells[0][-10:]]


@pytest.mark.parametrize(
    "settings, changed",
    [
        ({"seeds": 3, "beam": 9, "split": "dev", "shards": 4, "name": "other"}, []),
        ({"flags": ["--lr", "0.1"]}, ["base", "both"]),
        ({"preset": "small"}, ["base", "both"]),
        ({"updates": 5}, ["base", "both"]),
        ({"text_processing": True}, []),
        ({"text_processing": False}, ["base", "both"]),
        ({"augment_flags": ["--no-text-processing"]}, ["both"]),
        ({"pairs": 100}, ["base", "both"]),
        ({"pairs": 560}, []),
        ({"augment_flags": ["--sampling"]}, ["both"]),
        ({"mono_styles": {"ja": "web"}}, ["both"]),
        ({"systems": [System.parse("base: --aux-tasks im"), SYSTEMS[1]]}, ["base", "both"]),
    ],
)
def test_a_setting_changes_just_the_cells_that_it_affects(
    data, corpus, tmp_path, settings, changed
):
    defaults = make_plan(data, corpus, tmp_path)
    assert list_changed_systems(defaults, make_plan(data, corpus, tmp_path, **settings)) == changed


def test_another_beam_or_split_is_translated_again(data, corpus, tmp_path):
    plans = (
        make_plan(data, corpus, tmp_path, **each) for each in ({}, {"beam": 2}, {"split": "dev"})
    )
    assert len({each.table.outputs[JA_EN] for each in plans}) == 3


@pytest.mark.parametrize(
    "settings, text_processing",
    [
        ({}, True),
        ({"text_processing": False}, False),
        ({"flags": ["--no-text-processing"]}, False),
        ({"preset": "paper-lstm"}, False),
        ({"preset": "paper-transformer"}, False),
    ],
)
def test_text_processing_applies_to_every_command_and_is_recorded(
    data, corpus, tmp_path, settings, text_processing
):
    plan = make_plan(data, corpus, tmp_path, **settings)
    commands = [command.arguments for cell in plan.unfinished for command in cell.commands]
    assert {each.count("--no-text-processing") for each in commands} == {int(not text_processing)}
    assert (
        plan.table.outputs == make_plan(data, corpus, tmp_path).table.outputs
    ) == text_processing
    plan.save()
    (table,) = read_tables(tmp_path)
    assert table.text_processing == text_processing
    assert table.setting.endswith("with text processing") == text_processing


def test_files_count_by_their_contents_and_not_their_paths(corpus, data, own_data, tmp_path):
    mono, start = tmp_path / "web.ja", tmp_path / "start.pt"
    toy.write_lines(mono, toy.get_lines("mono", "ja"))
    start.write_text("one")
    settings = {"mono": {"ja": mono}, "flags": [f"--finetune-from-model={start}"]}
    first = make_plan(data, corpus, tmp_path, **settings)
    assert (
        list_changed_systems(first, make_plan(own_data, corpus, tmp_path, flags=settings["flags"]))
        == []
    )
    toy.write_lines(mono, toy.get_lines("mono", "ja")[1:])
    assert list_changed_systems(first, make_plan(data, corpus, tmp_path, **settings)) == ["both"]
    start.write_text("two")
    assert list_changed_systems(first, make_plan(data, corpus, tmp_path, **settings)) == [
        "base",
        "both",
    ]

    first = make_plan(own_data, corpus, tmp_path)
    aggmtl("prepare", "--add", "more", "--train", corpus / "mono", "--out", own_data)
    assert list_changed_systems(first, make_plan(own_data, corpus, tmp_path)) == ["base", "both"]


def test_fewer_pairs_are_an_aligned_part_of_more(data, corpus, tmp_path):
    def read_pairs(directory):
        train = read_data_directory(directory).get_corpus("train")
        train.check_unchanged()
        streams = [train.get_stream(name) for name in ("ja", "en", "stem")]
        return {str([s.get_sentence(line) for s in streams]) for line in range(train.record.lines)}

    parts = []
    for size in (50, 200):
        sample_plan = make_plan(data, corpus, tmp_path, pairs=size, keep_vocabulary=True)
        sample_plan.save()
        parts.append(read_pairs((tmp_path / sample_plan.table.corpora[JA_EN]).parent.parent))
        assert len(parts[-1]) == size
    assert parts[0] < parts[1] < read_pairs(data)


@pytest.mark.parametrize(
    "recipe, training_count",
    [("stem_tasks", 15), ("ratio_sweep", 16), ("tagged_synthetic 99", 40), ("both_methods", 15)],
)
def test_a_recipes_dry_run_prints_its_commands(data, corpus, tmp_path, recipe, training_count):
    name, *first = recipe.split()
    mono = [f"--mono={lang}={corpus}/mono.{lang}" for lang in ("ja", "en")]
    work = tmp_path / "my work"
    output = run_checked(ROOT / f"recipes/{name}.sh", *first, data, work, *mono, "--dry-run")
    commands = [shlex.split(line) for line in output.split("\n") if line.startswith("fairseq-")]
    assert len({command[-1] for command in commands}) == len(commands) == training_count
    assert all(command[-1].startswith(str(work)) for command in commands) and not work.exists()
    assert all("--no-text-processing" in line for line in output.splitlines() if line[:1].isalpha())


def test_options_override_a_recipes_defaults(data, tmp_path):
    options = ["--seeds", 2, "--name", "mine", "--only", "baseline", "--dry-run"]
    output = run_checked(ROOT / "recipes/ratio_sweep.sh", data, tmp_path, *options)
    assert output.count("fairseq-train") == 2


@pytest.mark.parametrize(
    "settings, digests",
    [
        ({}, ["dd90f5b42e", "dd6d86e0de", "5d6a3a7135", "d4071d87c6"]),
        ({"updates": 5}, ["7a240912b0", "aaaac08f73", "55464602b9", "80feb82f9a"]),
        ({"preset": "small"}, ["89ebca819e", "b1bcb2115d", "5e7974d8c0", "9cd4f36245"]),
    ],
)
def test_cell_names_equal_those_of_5d423b0(tmp_path, settings, digests):
    """The digests are from dry runs of that commit. Changing a preset orphans its cells."""
    stored = ROOT / "tests/folders/5d423b0"
    settings = settings | {"seeds": 2, "ensemble": True, "mono": {"ja": stored / "corpus/extra.ja"}}
    table = make_plan(stored / "data", stored, tmp_path, **settings).table
    assert table.corpora[JA_EN] == "data/real.1ff3cf9a8a/corpora/test"
    assert table.outputs[JA_EN] == "test.beam5.85204700a1.ja-en.txt"
    labels = ["base-seed1", "base-ensemble", "both-seed1", "both-ensemble"]
    assert [cell for row in table.rows for cell in (row.cells[0], row.ensemble)] == [
        f"cells/{label}.{digest}" for label, digest in zip(labels, digests, strict=True)
    ]


def test_a_test_sets_style_is_passed_to_the_runs_that_have_it(corpus, own_data, tmp_path):
    add = ["prepare", "--out", own_data, "--style", "talks", "--add"]
    aggmtl(*add, "talks-test", "--test", corpus / "dev")
    systems = [*map(System.parse, ["styled:", "plain: --no-style-tag", "other: --corpora train"])]
    settings = {"systems": systems, "split": "talks-test"}
    unstyled = make_plan(own_data, corpus, tmp_path, **settings)
    assert "--style" not in unstyled.unfinished[0].format_script()

    aggmtl(*add, "talks", "--train", corpus / "mono")
    styled = make_plan(own_data, corpus, tmp_path, **settings)
    assert styled.table.outputs != unstyled.table.outputs and "talks where" in styled.table.setting
    styled.save()
    cells = [Cell.load(cell.directory) for cell in styled.unfinished]
    assert [cell.format_script().count("--style talks") for cell in cells] == [2, 0, 2]
    for cell, flags in ((cells[0], []), (cells[2], ["--corpora", "train"])):
        train(own_data, cell.directory / "run", "--max-update", 1, "--disable-validation", *flags)
    assert [cell.format_script().count("--style talks") for cell in cells] == [2, 0, 0]


def test_rows_with_and_without_style_tags_differ_where_there_are_styles(corpus, tmp_path):
    prepare(corpus, tmp_path / "data", "--style", "house")
    systems = [System.parse("plain: --no-style-tag"), System.parse("styled:")]
    assert len(make_plan(tmp_path / "data", corpus, tmp_path, systems=systems).unfinished) == 2


@pytest.mark.parametrize(
    "flags, message",
    [
        (["--system", "no colon"], "NAME: FLAGS"),
        (["--system", "../up: --lr 1"], "cannot name a system"),
        (["--system", "a: --lr 2"], "same name"),
        (["--system", "b: --seed 7"], "its own --seed"),
        (["--system", "b: --synthetic back"], "--mono"),
        (["--system", "b: --synthetic back", "--mono", "ja=absent"], "absent does not exist"),
        (["--pairs", 9999], "560 training pairs"),
        (["--keep-vocabulary"], "needs --pairs"),
        (["--split", "train"], "no raw dev or test text"),
        (["--preset", "paper-lstm", "--text-processing"], "contradicts"),
        (["--only", "b"], "unknown name"),
    ],
)
def test_a_user_error_is_raised_before_anything_is_written(data, tmp_path, flags, message):
    with pytest.raises(UserError, match=message):
        aggmtl("experiment", data, tmp_path / "work", "--system", "a:", *flags)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["paper-lstm", "paper-transformer"])
@pytest.mark.parametrize("until_flat", [False, True])
def test_the_papers_presets_train(data, tmp_path, name, until_flat):
    flags = PRESETS[name].format_flags(until_flat=until_flat).split()
    flags += ["--encoder-layers", 1, "--decoder-layers", 1, "--max-update", 1, "--batch-size", 4]
    flags += ["--max-valid-steps", 1, "--no-save", "--save-dir", tmp_path, "--log-format", "json"]
    _, log = fairseq("train", data, *PLUGIN, *flags)
    assert [record["valid_num_updates"] for record in log if "valid_bleu" in record] == ["1"]
