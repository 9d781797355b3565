"""A user's own task, from a file or from a second ``--user-dir`` package."""

import shutil
import sys

import pytest
from fairseq import tasks

from fairseq_aggmtl import Translator, UserError
from fairseq_aggmtl.multitask.tasks import TASKS
from fairseq_aggmtl.storage.run import read_history
from tests import toy
from tests.commands import aggmtl, generate, have_same_weights, parse_output_lines, train
from tests.test_extending import count_matches

NO_VALIDATION = ["--validate-interval", 99, "--save-interval", 99]
PACKAGE = """
from dataclasses import dataclass

from fairseq.tasks import register_task

from fairseq_aggmtl.multitask.direction import Direction
from fairseq_aggmtl.multitask.tasks import TaskSpec, register_task_spec
from fairseq_aggmtl.tasks.config import MultitaskConfig
from fairseq_aggmtl.tasks.multitask import AggMultitask

register_task_spec(TaskSpec("copy-en", (Direction("en", "en"),), tag="COPY"))


@dataclass
class ScaledConfig(MultitaskConfig):
    step_scale: float = 1.0


@register_task("scaled", dataclass=ScaledConfig)
class ScaledTask(AggMultitask):
    def optimizer_step(self, optimizer, model, update_num):
        optimizer.multiply_grads(self.cfg.step_scale)
        super().optimizer_step(optimizer, model, update_num)


@register_task("plain")
class PlainTask(AggMultitask):
    pass
"""


def label_sentence(sentence):
    return "主語-動物 " * (sentence[0] in "猫犬") + ("否定" if "なかった" in sentence else "肯定")


def test_a_task_from_a_file_is_learned_and_earlier_runs_resume(corpus, own_data, tmp_path):
    earlier, expected, run = (tmp_path / name for name in ("earlier", "expected", "run"))
    flags = ["--lr-scheduler", "inverse_sqrt", "--disable-validation"]
    train(own_data, earlier, *flags, "--max-update", 2)
    train(own_data, shutil.copytree(earlier, expected), *flags, "--max-update", 4)
    source = shutil.copytree(corpus, tmp_path / "corpus")
    for split in ("train", "dev"):
        toy.write_lines(source / f"{split}.type", map(label_sentence, toy.get_lines(split, "ja")))
    aggmtl("prepare", "--add-task", "type", "--train", source, "--out", own_data)
    train(own_data, earlier, *flags, "--max-update", 4)
    assert have_same_weights(earlier / "checkpoint_last.pt", expected / "checkpoint_last.pt")

    flags = ["--task-weights", "mt-jf=1,type=2", "--max-update", 80, "--lr", 0.01, "--dropout", 0]
    train(own_data, run, *flags, *NO_VALIDATION)
    assert "type" in read_history(run)[-1].loss
    sentences = toy.get_lines("test", "ja")
    labels = list(map(label_sentence, sentences))
    output = generate(own_data, [run / "checkpoint_last.pt"], "-t", "type", "--beam", 1)
    assert count_matches(parse_output_lines(output).values(), labels) >= 27

    shutil.rmtree(own_data / "tasks/type")
    toy.write_lines(source / "train.type", ["肯定"] * len(toy.SPLITS["train"]))
    aggmtl("prepare", "--add-task", "type", "--train", source, "--out", own_data)
    with pytest.raises(UserError, match="train/type has changed"):
        train(own_data, run, *flags, *NO_VALIDATION)

    shutil.rmtree(own_data)
    (label,) = Translator.load(run).translate(["".join(sentences[:2])], to="type")
    assert label.count("定") == 1  # the line is not split into sentences
    aggmtl("export", run, "--out", tmp_path / "export")
    for model in (run, tmp_path / "export"):
        output = aggmtl("translate", model, "--to", "type", "--input", corpus / "test.ja")
        assert count_matches(output.splitlines(), labels) >= 27
    with pytest.raises(UserError, match="unknown language or task 'type'"):
        Translator.load(earlier).translate(sentences, to="type")


@pytest.fixture
def package(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield toy.write_lines(tmp_path / "own_task/__init__.py", [PACKAGE]).parent
    unregister_package()


def unregister_package():
    sys.modules.pop("own_task", None)
    TASKS.pop("copy-en", None)
    for name in ("scaled", "plain"):
        tasks.TASK_DATACLASS_REGISTRY.pop(name, None)
        tasks.TASK_REGISTRY.pop(name, None)
    tasks.TASK_CLASS_NAMES.difference_update(["ScaledTask", "PlainTask"])


@pytest.mark.parametrize("name, own_flags", [("scaled", ["--step-scale", 0.5]), ("plain", [])])
def test_a_subclass_trains_resumes_and_translates_without_its_package(
    data, package, tmp_path, name, own_flags
):
    selection = ["--user-dir", package, "--task", name]
    flags = [*selection, *own_flags, "--aux-tasks", "copy-en", "--lr-scheduler", "inverse_sqrt"]
    for run, updates in (("whole", 4), ("resumed", 2), ("resumed", 4)):
        train(data, tmp_path / run, *flags, "--disable-validation", "--max-update", updates)
    checkpoint = tmp_path / "resumed/checkpoint_last.pt"
    assert have_same_weights(checkpoint, tmp_path / "whole/checkpoint_last.pt")
    search = ["-t", "en", "--beam", 1, "--max-len-b", 3]
    expected = parse_output_lines(generate(data, [checkpoint], *selection, *search))

    unregister_package()
    assert parse_output_lines(generate(data, [checkpoint], *search)) == expected
    assert Translator.load(checkpoint).translate(["猫だ。"], to="en", beam=1)
    assert "own_task" not in sys.modules
