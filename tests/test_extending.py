"""A new language and a new task take a few lines each, and no change to the package."""

import pytest

from fairseq_aggmtl import Translator, UserError
from fairseq_aggmtl.languages import registry
from fairseq_aggmtl.languages.language import Language
from fairseq_aggmtl.languages.registry import register_language
from fairseq_aggmtl.multitask.direction import Direction
from fairseq_aggmtl.multitask.tasks import TASKS, TaskSpec, register_task_spec
from fairseq_aggmtl.storage.run import read_history
from tests import toy
from tests.commands import generate, parse_output_lines, prepare, train


def register_extensions():
    register_language(
        Language(code="qaa", name="Snake", tokenize=lambda s: s.split("_"), detokenize="_".join)
    )
    register_task_spec(TaskSpec("copy-ja", (Direction("ja", "ja"),), tag="COPY"))


@pytest.fixture(autouse=True)
def isolated_registries(monkeypatch):
    monkeypatch.setattr(registry, "_LANGUAGES", dict(registry._LANGUAGES))
    yield
    TASKS.pop("copy-ja", None)


def make_snake_lines(split):
    """English words spelled backwards and joined by underscores."""
    sentences = (line.lower().removesuffix(".").split() for line in toy.get_lines(split, "en"))
    return ["_".join(word[::-1] for word in words) for words in sentences]


def count_matches(lines, expected):
    return sum(line == each for line, each in zip(lines, expected, strict=True))


def test_a_model_learns_a_registered_language_and_task(tmp_path):
    register_extensions()
    data, run = tmp_path / "data", tmp_path / "run"
    for split in ("train", "dev", "test"):
        toy.write_lines(tmp_path / f"{split}.ja", toy.get_lines(split, "ja"))
        toy.write_lines(tmp_path / f"{split}.qaa", make_snake_lines(split))
    prepare(tmp_path, data, lang="qaa")
    flags = ["--aux-tasks", "copy-ja", "--max-update", 150, "--lr", 0.01, "--dropout", 0]
    train(data, run, *flags, "--validate-interval", 99, "--save-interval", 99)
    (validation,) = read_history(run)
    assert set(validation.bleu) == {"ja-qaa", "qaa-ja"} and "copy-ja" in validation.loss

    del TASKS["copy-ja"]  # the model stores what decoding needs of its tasks
    japanese = toy.get_lines("test", "ja")
    translations = Translator.load(run).translate(japanese, to="qaa", beam=1)
    assert count_matches(translations, make_snake_lines("test")) >= 24
    copies = generate(data, [run / "checkpoint_last.pt"], "-s", "ja", "-t", "ja", "--beam", 1)
    assert count_matches(parse_output_lines(copies).values(), japanese) >= 24


@pytest.mark.parametrize("name, message", [("im", "another task"), ("a,b", "cannot name a task")])
def test_a_task_needs_a_new_and_valid_name(name, message):
    with pytest.raises(UserError, match=message):
        register_task_spec(TaskSpec(name, (Direction("ja", "ja"),), tag="COPY"))
