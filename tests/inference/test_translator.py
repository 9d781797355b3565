import shutil
from unittest import mock

import ctranslate2
import numpy as np
import pytest

from fairseq_aggmtl import Translator, UserError, stem, tokenize
from fairseq_aggmtl.inference import decoder, parts
from fairseq_aggmtl.inference.quantization import quantize_rows
from tests import toy
from tests.commands import ROOT, TORCH_IMPORT_PROBE, aggmtl, run_checked, train

STORED_EXPORT = ROOT / "tests/folders/5d423b0/export"  # starts without torch
JAPANESE, ENGLISH = toy.get_lines("test", "ja")[:4], toy.get_lines("test", "en")[:4]


def test_the_output_has_one_line_for_each_input_line():
    text = f"\ufeff{JAPANESE[0]}\r\n\n　\n猫\u2028犬\0\n{JAPANESE[1]}"
    first, empty, blank, unusual, last, end = run_checked(
        "aggmtl", "translate", STORED_EXPORT, "--to", "en", stdin=text
    ).split("\n")
    assert [first, empty, blank, last, end] == [ENGLISH[0], "", "　", ENGLISH[1], ""] and unusual


def test_a_checkpoint_translates_without_its_run(run, tmp_path):
    checkpoint = shutil.copy(run / "checkpoint_best.pt", tmp_path / "model.pt")
    assert Translator.load(checkpoint).translate(iter(ENGLISH), to="ja") == JAPANESE


def test_an_export_uses_the_cpu_when_the_gpu_is_unusable(monkeypatch, capsys):
    load = ctranslate2.Translator

    def load_without_cublas(path, device, **options):
        missing = mock.Mock(side_effect=RuntimeError("Library libcublas.so.12 is not found"))
        return mock.Mock(translate_batch=missing) if device == "cuda" else load(path, **options)

    monkeypatch.setattr(ctranslate2, "get_cuda_device_count", lambda: 1)
    monkeypatch.setattr(ctranslate2, "Translator", load_without_cublas)
    assert Translator.load(STORED_EXPORT).translate(JAPANESE, to="en") == ENGLISH
    assert "using the CPU" in capsys.readouterr().err
    with pytest.raises(UserError, match="libcublas.*use --device cpu"):
        Translator.load(STORED_EXPORT, device="cuda").translate(JAPANESE, to="en")


def test_an_export_translates_a_long_input_in_parts_and_keeps_its_order(monkeypatch):
    translator = Translator.load(STORED_EXPORT)
    lines = [JAPANESE[0], "", "".join(JAPANESE), *JAPANESE, "2026"]
    expected = translator.translate(lines, to="en")
    for module in (decoder, parts):
        monkeypatch.setattr(module, "THREAD_PART_LINES", 2)
    assert translator.translate(lines, to="en") == expected


def test_no_two_adjacent_int8_weights_overflow_16_bits():
    weight = np.random.default_rng(0).normal(size=(50, 33)).astype(np.float32)
    weight[0] = 0
    quantized, scales = quantize_rows(weight)
    assert 255 * np.abs(quantized[:, :-1:2].astype(int) + quantized[:, 1::2]).max() < 2**15
    assert quantized / scales[:, None] == pytest.approx(weight, abs=0.03)


def test_a_run_uses_its_best_checkpoint_for_the_direction(run):
    directions = [("ja", "en"), ("en", "ja"), ("ja", "stem")]
    names = [Translator.load(run).find_model_files(*each)[0].name for each in directions]
    assert names == ["checkpoint_best_ja-en.pt", "checkpoint_best_en-ja.pt", "checkpoint_best.pt"]


def test_the_source_of_stems_is_recognized_for_each_line(run):
    stems = Translator.load(run).translate([JAPANESE[0], ENGLISH[1]], to="stem")
    assert stems == [" ".join(stem(line)) for line in JAPANESE[:2]]


def test_a_paragraph_is_translated_sentence_by_sentence(run):
    translator = Translator.load(run)
    assert translator.translate(["".join(JAPANESE * 50)], to="en") == [" ".join(ENGLISH * 50)]
    assert translator.translate([" ".join(ENGLISH * 5)], to="ja") == ["".join(JAPANESE * 5)]


def test_tokenized_input_is_translated_as_its_raw_text(run):
    spaced = [" ".join(tokenize(line, "ja")) for line in JAPANESE]
    assert Translator.load(run).translate(spaced, to="en") == ENGLISH


def test_nbest_lists_are_numbered_and_ranked(run, tmp_path):
    path = toy.write_lines(tmp_path / "input", JAPANESE[:2])
    rows = [
        row.split("\t")
        for row in aggmtl("translate", run, "--to", "en", "--nbest", 3, "-i", path).splitlines()
    ]
    assert [row[0] for row in rows] == list("111222") and rows[3][2] == ENGLISH[1]
    assert float(rows[0][1]) > float(rows[1][1]) > float(rows[2][1])


@pytest.mark.parametrize(
    "lines, options, message",
    [
        ("猫", {"to": "en"}, "in a list"),
        ([], {"to": "zh"}, "is for ja and en, not zh"),
        ([], {"to": "en", "beam": 0}, "from 1 to 1,000"),
    ],
)
def test_an_invalid_call_is_refused(run, lines, options, message):
    with pytest.raises(UserError, match=message):
        Translator.load(run).translate(lines, **options)


def test_a_run_refuses_another_mecab_dictionary(run):
    pytest.importorskip("unidic_lite")
    with pytest.raises(UserError, match="ipadic.*but unidic-lite"):
        Translator.load(run, ja_dict="unidic-lite").translate(JAPANESE, to="en")


class TestExport:
    @pytest.fixture(autouse=True)
    def require_ctranslate2(self):
        pytest.importorskip("ctranslate2")

    @pytest.mark.parametrize("stock", [False, True])
    def test_float32_agrees_with_its_checkpoint(self, data, weak_run, tmp_path, stock):
        model = tmp_path / "run" if stock else weak_run
        if stock:
            train(
                data,
                model,
                "--arch",
                "transformer",
                "--encoder-ffn-embed-dim",
                64,
                "--max-update",
                60,
            )
        aggmtl("export", model, "--out", tmp_path / "export")
        for lang, to in (("ja", "en"), ("en", "ja"), ("en", "stem")):
            lines = toy.get_lines("test", lang)
            expected, actual = (
                Translator.load(path).nbest(
                    lines, to=to, nbest=2, stopping_rule="fairseq", approximate=False
                )
                for path in (model, tmp_path / "export")
            )
            for hypotheses, (best, _) in zip(expected, actual, strict=True):
                min_score = hypotheses[0].score - 0.005  # a near tie can go either way
                assert best.text in [each.text for each in hypotheses if each.score > min_score]
            # CTranslate2 takes the softmax after it has ruled out the special symbols.
            assert [best.score for best, _ in expected] == pytest.approx(
                [best.score for best, _ in actual], abs=0.03
            )

    def test_int8_translates_without_torch(self, run, tmp_path):
        aggmtl("export", run, "--out", tmp_path / "export", "--quantization", "int8")
        output = run_checked(
            *TORCH_IMPORT_PROBE,
            "translate",
            tmp_path / "export",
            "--to",
            "ja",
            stdin=ENGLISH[0],
        )
        assert output.split() == [JAPANESE[0], "False"]

    def test_an_lstm_is_refused(self, data, tmp_path):
        train(data, tmp_path / "run", "--arch", "lstm", "--disable-validation")
        with pytest.raises(UserError, match="cannot be exported"):
            aggmtl("export", tmp_path / "run", "--out", tmp_path / "export")
        assert [path.name for path in tmp_path.iterdir()] == ["run"]
