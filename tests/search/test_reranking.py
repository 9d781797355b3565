"""Reranking and the choice of its weights, on given n-best lists."""

import random

import pytest

from fairseq_aggmtl import UserError
from fairseq_aggmtl.evaluation.scores import compute_bleu_counts
from fairseq_aggmtl.search.reranking import search_and_rerank
from fairseq_aggmtl.search.settings import DecodingConfig, Hypothesis, StoredSettings
from fairseq_aggmtl.search.weight_selection import Candidate, select_weights

STORED = StoredSettings(beam=8, reverse_weight=0.4, length_reward=0.6)


@pytest.mark.parametrize("nbest", [1, 3])
@pytest.mark.parametrize("weight, reward, penalty", [(0.3, 0.5, 1), (1, -1, 0.5), (0, 2, 1)])
def test_pruning_finds_the_ranking_of_the_whole_beam(nbest, weight, reward, penalty):
    rng = random.Random(0)
    sources = [[index] * rng.randint(1, 9) for index in range(50)]
    beams = [
        [Hypothesis([index, rank] * rng.randint(1, 5), -0.2 * rank, []) for rank in range(6)]
        for index in range(50)
    ]
    reverse_scores = {tuple(each.ids): rng.uniform(-1.7, -1) for beam in beams for each in beam}
    scored = []

    def score_reverse(outputs, inputs):
        assert [sources[output[0]] for output in outputs] == inputs
        scored.extend(outputs)
        return [reverse_scores[tuple(output)] for output in outputs]

    config = DecodingConfig(
        beam=6, nbest=nbest, reverse_weight=weight, length_reward=reward, length_penalty=penalty
    )
    results = search_and_rerank(
        lambda _, config: [beam[: config.nbest] for beam in beams], score_reverse, sources, config
    )
    for source, beam, result in zip(sources, beams, results, strict=True):
        size = len(source) + 1
        expected = [
            score
            + (weight * reverse_scores[tuple(ids)] * size + reward * (len(ids) - len(source)))
            / size**penalty
            for ids, score, _ in beam
        ]
        assert [each.score for each in result] == pytest.approx(sorted(expected)[::-1][:nbest])
        assert result[0].ids == beam[expected.index(max(expected))].ids
    assert len(scored) < (len(reverse_scores) if weight else 1)


@pytest.mark.parametrize(
    "options, expected",
    [
        ({}, STORED),
        ({"beam": None, "text_processing": False}, STORED),
        ({"beam": 5}, (5, 0.4, 0.6)),
        ({"reverse_weight": 0}, (8, 0, 0.6)),
        ({"stored_settings": False, "length_reward": 1}, (5, 0, 1)),
        ({"fast": True, "beam": 4}, (4, 0, 0)),
        ({"fast": True, "beam": 5, "reverse_weight": 0.2}, (5, 0.2, 0)),
        ({"top_k": 3}, (5, 0, 0)),
        ({"beam": 1}, (1, 0, 0)),
    ],
)
def test_a_given_option_wins_over_a_stored_setting(options, expected):
    config = DecodingConfig.from_options(options).apply_stored_settings(STORED)
    assert (config.beam, config.reverse_weight, config.length_reward) == expected


def test_a_stored_beam_is_widened_to_the_nbest_list():
    config = DecodingConfig.from_options({"nbest": 4})
    assert config.apply_stored_settings(STORED._replace(beam=2)).beam == 4


def test_sampling_refuses_reranking():
    with pytest.raises(UserError, match="which sampling does not have"):
        DecodingConfig(sampling=True, length_reward=1)


def test_the_weights_leave_the_prior_only_with_enough_lines():
    reference = "the cat bought the old book ."
    correct, wrong = (
        compute_bleu_counts([text], [reference], "en")
        for text in (reference, "the cat bought the old car .")
    )
    # One line in 20 is improved, and only by a reverse weight over 0.75.
    decisive = [Candidate(-1, -2, 7, 7, wrong), Candidate(-1.75, -1, 7, 7, correct)]
    beams = [decisive, *[decisive[:1]] * 19]
    few, many = (select_weights(beams * count, has_reverse=True)[0] for count in (1, 100))
    assert few < 0.6 < 0.75 < many
    assert select_weights(beams, has_reverse=False)[0] == 0
