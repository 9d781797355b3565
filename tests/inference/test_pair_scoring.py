"""``aggmtl score-pairs``, with ``fairseq-generate --score-reference`` as its reference."""

import gzip
import math
from itertools import count

import pytest

from fairseq_aggmtl import Translator, UserError, stem
from fairseq_aggmtl.inference import pair_scoring
from fairseq_aggmtl.inference.decoder import Decoder
from tests import toy
from tests.commands import ROOT, TORCH_IMPORT_PROBE, aggmtl, generate, run_checked, train

STORED = ROOT / "tests/folders/5d423b0"
JAPANESE, ENGLISH = toy.get_lines("test", "ja"), toy.get_lines("test", "en")


def score_references(data, checkpoints):
    output = generate(data, checkpoints, "-s", "ja", "-t", "en", "--score-reference")
    rows = (line[2:].split("\t") for line in output.splitlines() if line.startswith("H-"))
    return [float(row[1]) * math.log(2) for row in sorted(rows, key=lambda row: int(row[0]))]


def score_files(model, source, target, *flags):
    paths = ["--source", source, "--target", target]
    return list(map(float, aggmtl("score-pairs", model, "--to", "en", *paths, *flags).split()))


@pytest.fixture(scope="module")
def exported():
    return Translator.load(STORED / "export")


def test_scores_equal_fairseqs_for_each_kind_of_model_and_their_ensemble(data, weak_run, tmp_path):
    checkpoints = [weak_run / "checkpoint_last.pt"]
    for name, flag in (("lstm", "--arch=lstm"), ("unpacked", "--layernorm-embedding")):
        train(data, tmp_path / name, flag, "--disable-validation", "--max-update", 2)
        checkpoints.append(tmp_path / name / "checkpoint_last.pt")
    for models in (checkpoints[1:], checkpoints):  # the first would outweigh the others
        actual = Translator.load(models).score_pairs(JAPANESE, ENGLISH, to="en")
        assert actual == pytest.approx(score_references(data, models), abs=1e-4)


def test_an_export_scores_as_its_run_does_even_on_unusual_pairs(weak_run, tmp_path):
    aggmtl("export", weak_run, "--out", tmp_path / "export")
    pairs = [
        (JAPANESE[0], ENGLISH[0]),
        (JAPANESE[0], ""),
        ("", ENGLISH[0]),
        (JAPANESE[0], "鬱 </s>"),
    ]
    pairs += [("", ""), (JAPANESE[0] * 200, ENGLISH[0]), ("猫", "a cat " * 600)]
    expected, actual = (
        Translator.load(model).score_pairs(*zip(*pairs, strict=True), to="en")
        for model in (weak_run, tmp_path / "export")
    )
    assert actual == pytest.approx(expected, abs=1e-3)
    assert all(-20 < score < 0 for score in expected) and max(expected[1:4]) < expected[0]


def test_an_id_outside_the_target_vocabulary_has_a_finite_low_score(weak_run):
    decoder = Translator.load(weak_run).get_decoder("ja", "en")
    source = decoder.tokenizer.encode(JAPANESE[0], "ja")
    assert source[0] not in decoder.tokenizer.target_vocabularies["en"]
    assert -20 < decoder.score([source], [source[:1] * 5])[0] < -4


def test_each_source_language_is_recognized_and_chunks_keep_the_order(run, monkeypatch):
    translator, stems = Translator.load(run), [" ".join(stem(line)) for line in JAPANESE[:4]]
    by_source = [
        translator.score_pairs(lines[:4], stems, to="stem", source=source)
        for source, lines in (("ja", JAPANESE), ("en", ENGLISH))
    ]
    monkeypatch.setattr(pair_scoring, "CHUNK_PAIRS", 3)
    mixed = [(JAPANESE, ENGLISH)[index % 2][index] for index in range(4)]
    expected = [by_source[index % 2][index] for index in range(4)]
    assert translator.score_pairs(mixed, stems, to="stem") == pytest.approx(expected, abs=1e-5)
    assert min(expected) > -0.5


def test_endless_input_is_scored_a_chunk_at_a_time(exported, monkeypatch):
    monkeypatch.setattr(pair_scoring, "CHUNK_PAIRS", 3)
    selector = pair_scoring.DirectionSelector(exported.metadata, "ja", "en", ("", ""))
    pairs = pair_scoring.align_lines(map(str, count()), map(str, count()), ("a", "b"))
    assert len(next(pair_scoring.score_chunks(exported.get_decoder, selector, pairs, None))) == 3


def test_files_may_be_compressed_or_in_another_encoding(exported, tmp_path, monkeypatch):
    monkeypatch.setattr(pair_scoring, "CHUNK_PAIRS", 7)  # so that workers encode them
    source = tmp_path / "source.gz"
    source.write_bytes(gzip.compress("\r\n".join(JAPANESE).encode("cp932")))
    target = toy.write_lines(tmp_path / "target", [*ENGLISH, "", " "])
    with pytest.raises(UserError, match="source.gz, line 1 .* --encoding ja=NAME"):
        score_files(STORED / "export", source, target)
    with pytest.raises(UserError, match="'zh', which is the language of neither file"):
        score_files(STORED / "export", source, target, "--encoding", "zh=gbk")
    actual = score_files(STORED / "export", source, target, "--encoding=ja=cp932", "--workers=2")
    assert actual == pytest.approx(exported.score_pairs(JAPANESE, ENGLISH, to="en"), abs=1e-5)


def test_misaligned_files_are_refused_before_any_pair_is_scored(tmp_path, monkeypatch):
    monkeypatch.setattr(pair_scoring, "CHUNK_PAIRS", 3)
    monkeypatch.setattr(Decoder, "score", lambda *_: pytest.fail("a pair was scored"))
    source = toy.write_lines(tmp_path / "source", JAPANESE * 5)
    target = toy.write_lines(tmp_path / "target", [*ENGLISH * 5, "", "More."])
    with pytest.raises(UserError, match="source has 150 lines but .*target has 152"):
        score_files(STORED / "export", source, target)


@pytest.mark.parametrize(
    "sources, targets, options, message",
    [
        ("猫", ["cat"], {}, "in a list"),
        (["猫", "犬"], ["cat"], {}, "sources has 2 lines but targets has 1"),
        ([], [], {"style": "web"}, "unknown style 'web'"),
    ],
)
def test_an_invalid_call_is_refused(exported, sources, targets, options, message):
    with pytest.raises(UserError, match=message):
        exported.score_pairs(sources, targets, to="en", **options)


def test_an_export_scores_standard_input_without_torch(tmp_path):
    paths = ["--source", "-", "--target", toy.write_lines(tmp_path / "target", ENGLISH[:2])]
    command = [*TORCH_IMPORT_PROBE, "score-pairs", STORED / "export", "--to", "en", *paths]
    matched, mismatched, has_torch = run_checked(*command, stdin=f"{JAPANESE[0]}\n" * 2).split()
    assert float(matched) > -0.5 > float(mismatched) and has_torch == "False"
