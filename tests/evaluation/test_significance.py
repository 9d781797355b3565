import json

import numpy as np
import pytest

from fairseq_aggmtl.evaluation.significance import apply_holm_correction, compare_systems
from fairseq_aggmtl.evaluation.words import WordScores, compute_word_scores
from tests import toy
from tests.commands import aggmtl, run_checked


def measure_rejection_rate(gain, seeds, seed_noise, sentence_noise):
    """Simulates ``resample_bleu``: all seeds of a system share its sentence noise."""
    rng = np.random.default_rng(0)

    def simulate_system(mean_bleu):
        sentence_effect = rng.normal(0, sentence_noise, 1001)
        sentence_effect[1:] += sentence_effect[0]
        return mean_bleu + sentence_effect + rng.normal(0, seed_noise, (seeds, 1))

    return np.mean(
        [
            compare_systems(simulate_system(20 + gain), simulate_system(20)).p < 0.05
            for _ in range(600)
        ]
    )


@pytest.mark.parametrize("seeds", [2, 3, 5])
@pytest.mark.parametrize("noise", [(1, 0.05), (0.3, 0.3), (0.01, 0.5)])
def test_the_false_positive_rate_is_about_5_percent(seeds, noise):
    assert 0.005 < measure_rejection_rate(0, seeds, *noise) < 0.085


def test_a_large_gain_is_significant():
    assert measure_rejection_rate(2, 3, 0.3, 0.3) > 0.9


def test_a_system_does_not_differ_from_itself():
    scores = np.random.default_rng(0).normal(20, 1, (1, 1001))
    assert compare_systems(scores, scores).p == 1


def test_holms_correction_scales_p_values_by_rank():
    assert apply_holm_correction([0.04, 0.01, 0.03, 0.9]) == pytest.approx([0.09, 0.04, 0.09, 0.9])


def test_the_paired_test_is_sacrebleus(corpus, tmp_path):
    references, unrelated = toy.get_lines("dev", "en"), toy.get_lines("test", "en")
    first = toy.write_lines(tmp_path / "first", references[:12] + unrelated[12:])
    second = toy.write_lines(tmp_path / "second", unrelated[:14] + references[14:])
    refs = corpus / "dev.en", toy.write_lines(tmp_path / "ref2", toy.get_lines("mono", "en")[:30])
    flags = ["score", "--lang", "en", *(f"--ref={ref}" for ref in refs), first, second, first]
    _, actual, same = json.loads(aggmtl(*flags, "--json"))
    command = ["sacrebleu", *refs, "-i", first, second, "-m", "bleu", "chrf", "--paired-bs"]
    expected = run_checked(*command, "--format", "text", "--width", 3)
    for key in ("bleu", "chrf"):
        assert f"{actual[key]:.3f} (" in expected and f"± {actual[key + '_ci']:.3f})" in expected
        assert f"(p = {actual[key + '_p']:.4f})" in expected
    assert "nrefs:2" in actual["bleu_signature"] and same["bleu_p"] == 1
    assert f"p = {actual['bleu_p']:.3f}" in aggmtl(*flags)


def test_token_scores_use_words_where_sacrebleu_uses_characters(tmp_path):
    ref = toy.write_lines(tmp_path / "ref", ["老师买了红色的箱子。"])
    hyp = toy.write_lines(tmp_path / "hyp", ["老师买了红色的桌子。"])
    flags = ["--lang", "zh", "--ref", ref, hyp, ref, "--tokenized-bleu", "--ribes", "--json"]
    near, same = json.loads(aggmtl("score", *flags))
    assert (same["tokenized_bleu"], same["ribes"]) == pytest.approx((100, 100))
    assert near["tokenized_bleu"] == pytest.approx(100 * (6 / 7 * 4 / 6 * 3 / 5 * 2 / 4) ** 0.25)
    assert near["ribes"] == pytest.approx(100 * (6 / 7) ** 0.25)


def test_stems_and_function_words_are_counted_apart():
    scores = compute_word_scores([["猫が本を買う。"]], ["猫は赤い本を買った。"])
    assert scores == WordScores(100, 75, pytest.approx(100 / 3))
