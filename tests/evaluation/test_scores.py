import json
import re
import unicodedata

import numpy as np
import pytest
import sacrebleu

from fairseq_aggmtl import UserError, score, tokenize
from fairseq_aggmtl.evaluation.scores import compute_bleu_counts, compute_bleu_from_counts
from tests import toy
from tests.commands import aggmtl


@pytest.mark.parametrize(
    "lang, tokenizer", [("en", "13a"), ("ja", "ja-mecab"), ("zh", "zh"), ("de", "13a")]
)
def test_scores_are_sacrebleus_with_the_targets_tokenizer(corpus, lang, tokenizer):
    files = [corpus / f"test.{lang}", corpus / f"dev.{lang}"]
    other, same = json.loads(aggmtl("score", "--lang", lang, "--ref", files[1], *files, "--json"))
    pair = toy.get_lines("test", lang), [toy.get_lines("dev", lang)]
    assert other["bleu"] == sacrebleu.corpus_bleu(*pair, tokenize=tokenizer).score
    assert other["chrf"] == sacrebleu.corpus_chrf(*pair).score
    assert same["bleu"] == pytest.approx(100) and f"tok:{tokenizer}" in same["bleu_signature"]


def test_decomposed_kana_score_as_composed_ones(tmp_path):
    composed = ["彼がガラスのドアを開けた。"]
    decomposed = [unicodedata.normalize("NFD", composed[0])]
    assert score(composed, decomposed, "ja").bleu == pytest.approx(100)
    files = toy.write_lines(tmp_path / "a", decomposed), toy.write_lines(tmp_path / "b", composed)
    assert aggmtl("score", "--lang", "ja", "--ref", *files).startswith("BLEU 100.00")


@pytest.mark.parametrize("lang", ["zh", "zh-Hans", "zh-Hant"])
def test_another_chinese_script_gets_a_note_and_no_conversion(tmp_path, capsys, lang):
    output, reference = ["老师买了红色的书。", "你好。"], ["老師買了紅色的書。", "你好。"]
    expected = sacrebleu.corpus_bleu(output, [reference], tokenize="zh").score
    assert score(output, reference, lang).bleu == expected < 50
    message = "1 of 2 lines .* Simplified Chinese against Traditional Chinese"
    assert re.search(message, capsys.readouterr().err)
    score(reference, reference, lang)
    assert not capsys.readouterr().err
    files = toy.write_lines(tmp_path / "ref", reference), toy.write_lines(tmp_path / "hyp", output)
    (row,) = json.loads(aggmtl("score", "--lang", lang, "--ribes", "--json", "--ref", *files))
    assert row["bleu"] == expected and row["ribes"] < 100


def test_summed_counts_give_the_corpus_score():
    hypotheses, references = toy.get_lines("test", "ja"), toy.get_lines("dev", "ja")
    counts = np.add(
        *(
            compute_bleu_counts(hypotheses[part], references[part], "ja")
            for part in (slice(9), slice(9, None))
        )
    )
    assert compute_bleu_from_counts(counts.tolist()) == score(hypotheses, references, "ja").bleu


def test_blank_lines_at_the_end_change_no_score(corpus, tmp_path):
    reference = toy.write_lines(tmp_path / "ref", [*toy.get_lines("dev", "en"), "", " "])
    flags = ["--lang", "en", "--ribes", "--json", corpus / "test.en", corpus / "dev.en"]
    clean = aggmtl("score", "--ref", corpus / "dev.en", *flags)
    assert aggmtl("score", "--ref", reference, *flags) == clean


def test_spaced_japanese_scores_as_its_raw_text(corpus, tmp_path):
    spaced = (
        " ".join(tokenize(line, "ja")).replace("っ", " っ") for line in toy.get_lines("dev", "ja")
    )
    path = toy.write_lines(tmp_path / "spaced", spaced)
    assert "BLEU 100.00" in aggmtl("score", "--lang", "ja", "--ref", corpus / "dev.ja", path)


@pytest.mark.parametrize(
    "lang, hypothesis, message",
    [
        ("en", "dev.ja", "looks like Japanese.*--lang"),
        ("ja", "train.ja", "560 lines but .* has 30"),
    ],
)
def test_a_wrong_language_or_line_count_is_rejected(corpus, lang, hypothesis, message):
    with pytest.raises(UserError, match=message):
        aggmtl("score", "--lang", lang, "--ref", corpus / "dev.ja", corpus / hypothesis)


FULL = ["The train to the coast leaves at ten.", "We left the keys on the kitchen table."]
SHORT = ["The train to the coast", "We left the keys on"]


def score_files(directory, references, outputs):
    """The figures of ``aggmtl score`` with every metric, for each output."""
    flags = ["--lang", "en", "--ribes", "--tokenized-bleu", "--json"]
    for index, lines in enumerate(references):
        flags += ["--ref", toy.write_lines(directory / f"ref{index}", lines)]
    flags += [toy.write_lines(directory / f"hyp{n}", lines) for n, lines in enumerate(outputs)]
    rows = json.loads(aggmtl("score", *flags))
    return [{key: value for key, value in row.items() if "signature" not in key} for row in rows]


@pytest.mark.parametrize(
    "references",
    [[FULL, [FULL[0], ""]], [["\u3000\t", FULL[1]], FULL], [[FULL[0], ""], ["", FULL[1]]]],
)
def test_a_blank_reference_changes_no_metric_and_no_paired_test(tmp_path, references):
    outputs = [["The train to the", "We left the keys"], SHORT]
    expected = score_files(tmp_path, [FULL], outputs)
    assert expected[0]["bleu"] == pytest.approx(100 * np.exp(1 - 18 / 8))
    assert score_files(tmp_path, references, outputs) == expected


def test_identical_files_with_a_blank_line_score_100(tmp_path):
    lines = [FULL[0], "", FULL[1]]
    (row,) = score_files(tmp_path, [lines], [lines])
    metrics = ("bleu", "chrf", "tokenized_bleu", "ribes")
    assert [row[metric] for metric in metrics] == pytest.approx([100] * 4)


def test_a_line_without_any_reference_scores_as_in_sacrebleu_with_a_note(capsys):
    references = [FULL[0], ""]
    assert score(FULL, references, "en").bleu == sacrebleu.corpus_bleu(FULL, [references]).score
    assert "no reference for 1 of 2 lines, first at line 2" in capsys.readouterr().err


def test_a_short_second_reference_does_not_truncate_the_output(tmp_path):
    with pytest.raises(UserError, match="hyp0 has 3 lines but .*ref1 has 2"):
        score_files(tmp_path, [[*FULL, ""], FULL], [[*FULL, "One more line."]])


@pytest.mark.parametrize("line, has_note", [("cooling fan", True), ("a small cooling fan", False)])
def test_a_bleu_of_zero_from_short_lines_has_a_note(capsys, line, has_note):
    lines = ["invoice", line]
    assert score(lines, lines, "en").bleu == pytest.approx(0 if has_note else 100)
    assert ("every line has under 4 tokens" in capsys.readouterr().err) == has_note


@pytest.mark.parametrize(
    "hypotheses, references, message",
    [
        ("Go on.", "Go on.", r"hypotheses must be a list .* pass \['Go on.'\]"),
        (["a"], "a", "references must be a list .* not a string"),
        (["a"], [["a"]], r"references\[0\] is \['a'\]"),
        (["a", None], FULL, r"hypotheses\[1\] is None"),
        (set(FULL), FULL, "not set"),
        (None, FULL, "not NoneType"),
    ],
)
def test_score_rejects_anything_but_sequences_of_strings(hypotheses, references, message):
    with pytest.raises(UserError, match=message):
        score(hypotheses, references, "en")


def test_score_accepts_arrays_and_iterators():
    assert score(np.array(SHORT), iter(FULL), "en") == score(SHORT, FULL, "en")
