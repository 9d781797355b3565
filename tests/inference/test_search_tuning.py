"""Reranking with real models, and the search settings that a model stores."""

import shutil

import pytest

from fairseq_aggmtl import Translator, UserError, score
from fairseq_aggmtl.augmentation import augment
from fairseq_aggmtl.inference.stored_settings import (
    SettingsEntry,
    compute_fingerprints,
    read_entries,
    store_entries,
)
from fairseq_aggmtl.search.settings import StoredSettings
from fairseq_aggmtl.storage.data import read_data_directory
from tests import toy
from tests.commands import aggmtl, train

JAPANESE = toy.get_lines("test", "ja")[:6]
SETTINGS = StoredSettings(beam=6, reverse_weight=2.0, length_reward=0.5)


def store_settings(models, settings=SETTINGS):
    fingerprints = compute_fingerprints(Translator.load(models).find_model_files("ja", "en"))
    store_entries(models[0], [SettingsEntry("ja-en", fingerprints, settings)])


def list_translations(*models, **options):
    return Translator.load(models).nbest(JAPANESE, to="en", nbest=2, **options)


@pytest.fixture
def own_run(weak_run, tmp_path):
    return shutil.copytree(weak_run, tmp_path / "run")


def test_a_reranked_score_adds_the_reverse_score_of_the_pair(weak_run):
    translator = Translator.load(weak_run)
    plain, reranked = (
        dict(translator.nbest(JAPANESE[:1], to="en", reverse_weight=weight)[0]) for weight in (0, 2)
    )
    # Other texts may be encoded differently from their hypotheses.
    texts = [text for text in reranked if text in plain and text.index(".") == len(text) - 1]
    reverse_scores = translator.score_pairs(texts, JAPANESE[:1] * len(texts), to="ja")
    offsets = [(reranked[text] - plain[text]) / 2 for text in texts]
    assert len(texts) > 2 and offsets == pytest.approx(reverse_scores, abs=1e-4)
    assert list(reranked.values()) == sorted(reranked.values(), reverse=True)


def test_spans_are_carried_through_reranking(run):
    lines = [f"{JAPANESE[0]}😀", "猫はXR-2041を買った。"]
    first, second = Translator.load(run).translate(lines, to="en", **SETTINGS._asdict())
    assert first.count("😀") == 1 and second.count("XR-2041") == 1


def test_a_model_of_one_direction_has_only_a_length_reward(data, tmp_path):
    train(data, tmp_path, "--directions", "ja-en", "--disable-validation")
    with pytest.raises(UserError, match="not trained to go from en to ja"):
        Translator.load(tmp_path).translate([], to="en", reverse_weight=0.3)
    aggmtl("tune-search", tmp_path, "--max-lines", 3, "--beam", 2)
    (entry,) = read_entries(tmp_path)
    assert (entry.direction, entry.settings.reverse_weight) == ("ja-en", 0)


def test_tuning_prints_the_bleu_of_a_plain_translation(own_run, corpus):
    def compute_bleu(source, target):
        output = aggmtl("translate", own_run, "--to", target, "-i", corpus / f"dev.{source}")
        return f"{score(output.splitlines(), toy.get_lines('dev', target), target).bleu:.2f}"

    before = compute_bleu("ja", "en")
    rows = {row.split()[0]: row.split()[1:] for row in aggmtl("tune-search", own_run).splitlines()}
    assert list(rows) == ["direction", "ja-en", "en-ja", "mean"]
    assert rows["ja-en"][:2] == [before, compute_bleu("ja", "en")]
    assert rows["en-ja"][1] == compute_bleu("en", "ja")
    assert float(rows["mean"][1]) > float(rows["mean"][0])


def test_stored_settings_are_the_defaults_of_a_run_and_its_export(own_run, tmp_path):
    plain = list_translations(own_run)
    store_settings([own_run])
    aggmtl("export", own_run, "--out", export := tmp_path / "export")
    aggmtl("export", own_run, "--out", export)
    assert list_translations(own_run, stored_settings=False) == plain
    for model in (own_run, export):
        expected = list_translations(model, stored_settings=False, **SETTINGS._asdict())
        assert list_translations(model) == expected != list_translations(model, reverse_weight=0)
    store_settings([own_run], SETTINGS._replace(beam=7))
    with pytest.raises(UserError, match="made with a different search.json"):
        aggmtl("export", own_run, "--out", export)


def test_an_ensemble_prefers_its_own_settings_to_a_members(own_run, run, capsys):
    store_settings([own_run])
    assert list_translations(run, own_run) == list_translations(run, own_run, **SETTINGS._asdict())
    store_settings([own_run, run], own := StoredSettings(3, 0.1, 0.2))
    assert list_translations(run, own_run) == list_translations(run, own_run, **own._asdict())
    assert list_translations(own_run) == list_translations(own_run, **SETTINGS._asdict())
    assert not capsys.readouterr().err


def test_settings_of_other_checkpoints_are_ignored_with_a_note(own_run, run, capsys):
    store_settings([own_run])
    shutil.copy(run / "checkpoint_last.pt", own_run / "checkpoint_best_ja-en.pt")
    assert list_translations(own_run) == list_translations(own_run, stored_settings=False)
    assert capsys.readouterr().err.count("search.json was tuned for other checkpoints") == 1


@pytest.mark.parametrize(
    "old, new", [("]\n}", ""), ("2.0", "NaN"), ("2.0", '"2"'), ('"beam": 6', '"beam": 0')]
)
def test_a_damaged_file_is_named(own_run, old, new):
    store_settings([own_run])
    path = own_run / "search.json"
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(UserError, match="search.json is damaged .* or delete it"):
        Translator.load(own_run).translate([], to="en")


def test_a_checkpoint_cannot_store_settings(run):
    with pytest.raises(UserError, match="is a checkpoint, which cannot store settings"):
        aggmtl("tune-search", run / "checkpoint_best.pt")


def test_a_teacher_reranks_unless_its_job_began_before_tuning(
    own_run, own_data, tmp_path, monkeypatch
):
    mono = toy.write_lines(tmp_path / "mono.ja", toy.get_lines("mono", "ja")[:8])
    command = ["augment", own_run, "--mono", mono, "--lang", "ja", "--data", own_data, "--name"]
    monkeypatch.setattr(augment, "CHUNK_LINES", 4)
    aggmtl(*command, "begun", "--num-shards", 2)
    store_settings([own_run])
    for name in ("begun", "tuned", "tuned"):
        aggmtl(*command, name)
    corpora = read_data_directory(own_data).corpora
    assert "reverse_weight" not in corpora["begun"].record.made_by["search"]
    assert corpora["tuned"].record.made_by["search"].items() >= SETTINGS._asdict().items()
    expected = Translator.load(own_run).translate(corpora["tuned"].read_raw_lines("ja"), to="en")
    assert corpora["tuned"].read_raw_lines("en") == expected
