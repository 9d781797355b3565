"""fairseq's SequenceGenerator is the oracle."""

import functools
from collections import Counter

import pytest
import torch

from fairseq_aggmtl.inference.checkpoints import CheckpointBackend
from fairseq_aggmtl.models.padded import pad_rows
from fairseq_aggmtl.multitask.tasks import list_directed_tasks
from fairseq_aggmtl.search import beam
from fairseq_aggmtl.search.settings import STOPPING_RULES, DecodingConfig
from fairseq_aggmtl.tasks.datasets import build_ragged_array
from tests import toy
from tests.commands import train

TO_ENGLISH = list_directed_tasks(["mt-jf"], ["en"])[0]
SOURCES = [
    *toy.get_lines("test", "ja")[:12],
    "猫",
    "魚は犬と先生の白い白い箱を見ます。車を売った。",
]


def build_search_function(*runs):
    backend = CheckpointBackend([run / "checkpoint_last.pt" for run in runs], None, "cpu")

    def search(lines=SOURCES, stock=False, **settings):
        generator = backend._task.create_generator(
            backend.models,
            backend._task.members,
            TO_ENGLISH,
            DecodingConfig(**settings),
            stock_only=stock,
        )
        assert generator.is_fast != stock
        sources = [backend.metadata.tokenizer.encode(line, "ja") for line in lines]
        return generator.search(pad_rows(build_ragged_array(sources), left=True))

    return search


def assert_same_hypotheses(actual, expected):
    assert [[each.ids for each in hypotheses] for hypotheses in actual] == [
        [each.ids for each in hypotheses] for hypotheses in expected
    ]
    for hypothesis, expected_hypothesis in zip(sum(actual, []), sum(expected, []), strict=True):
        assert [hypothesis.score, *hypothesis.token_scores] == pytest.approx(
            [expected_hypothesis.score, *expected_hypothesis.token_scores], abs=1e-3
        )


@pytest.mark.parametrize(
    "settings",
    [
        {"beam": 1},
        {"beam": 5},
        {"beam": 5, "nbest": 5},
        {"beam": 30, "nbest": 3},
        {"beam": 4, "length_penalty": 0.0},
        {"beam": 4, "length_penalty": -0.5, "nbest": 2},
        {"beam": 4, "min_len": 12, "no_repeat_ngram_size": 2},
        {"beam": 4, "length_penalty": 2.0, "min_len": 12, "temperature": 1.5},
    ],
    ids=str,
)
@pytest.mark.parametrize("ensemble", [False, True])
def test_fairseqs_stopping_rule_finds_what_fairseq_finds(run, weak_run, ensemble, settings):
    search = (
        build_search_function(weak_run, run, weak_run)
        if ensemble
        else build_search_function(weak_run)
    )
    assert_same_hypotheses(
        search(stopping_rule="fairseq", **settings), search(stock=True, **settings)
    )


def test_a_stock_post_norm_transformer_takes_the_fast_path(data, tmp_path):
    sizes = [
        "--encoder-ffn-embed-dim",
        64,
        "--encoder-attention-heads",
        2,
        "--decoder-attention-heads",
        2,
    ]
    train(data, tmp_path, "--arch", "transformer", *sizes, "--max-update", 40, "--lr", 0.01)
    search = build_search_function(tmp_path)
    assert_same_hypotheses(search(nbest=2, stopping_rule="fairseq"), search(stock=True, nbest=2))


@pytest.mark.parametrize("stock", [False, True])
def test_the_length_limit_is_each_sentences_own(weak_run, stock):
    hypotheses = build_search_function(weak_run)(
        ["猫", "猫は本を"], stock, max_len_a=1, max_len_b=1, length_penalty=9
    )
    assert [len(best.ids) for (best,) in hypotheses] == [2, 5]


@pytest.mark.parametrize("size", [1, 3])
def test_no_ngram_of_a_banned_size_repeats(weak_run, size):
    for (best,) in build_search_function(weak_run)(min_len=20, no_repeat_ngram_size=size):
        ngrams = [tuple(best.ids[i : i + size]) for i in range(len(best.ids) - size + 1)]
        assert len(set(ngrams)) == len(ngrams)


def test_a_sentence_is_translated_alike_in_any_batch(weak_run):
    search = build_search_function(weak_run)
    assert_same_hypotheses(search(), [search([line])[0] for line in SOURCES])


@pytest.mark.parametrize("nbest", [1, 3])
def test_the_exact_rule_finds_what_a_search_to_the_length_limit_finds(weak_run, monkeypatch, nbest):
    search = functools.partial(build_search_function(weak_run), nbest=nbest, length_penalty=1.5)
    results = {rule: search(stopping_rule=rule) for rule in STOPPING_RULES}
    monkeypatch.setattr(
        beam._Beams, "_apply_stopping_rule", lambda self, _, length: self.max_lengths < length
    )
    assert_same_hypotheses(results["exact"], search())
    totals = {
        rule: sum(each.score for hypotheses in result for each in hypotheses)
        for rule, result in results.items()
    }
    assert totals["exact"] >= totals["lookahead"] > totals["fairseq"]


def test_late_removal_of_finished_sentences_changes_nothing(weak_run, monkeypatch):
    search = build_search_function(weak_run)
    expected = search(nbest=2)
    monkeypatch.setitem(beam._DROP_INTERVALS, "cpu", beam._DROP_INTERVALS["cuda"])
    assert_same_hypotheses(search(nbest=2), expected)


def test_fast_search_agrees_on_a_confident_model(run):
    search = build_search_function(run)
    assert_same_hypotheses(search(SOURCES[:12], fast=True), search(SOURCES[:12]))


def test_samples_follow_the_models_probabilities(weak_run):
    search, lines = build_search_function(weak_run), SOURCES[:1] * 1500

    def sample_first_tokens(**settings):
        hypotheses = search(lines, max_len_a=0, max_len_b=1, **settings)
        probabilities = {
            best.ids[0]: torch.tensor(best.token_scores[0]).exp().item() for (best,) in hypotheses
        }
        return Counter(best.ids[0] for (best,) in hypotheses), probabilities

    counts, probabilities = sample_first_tokens(sampling=True)
    for token, count in counts.most_common(3):
        assert count / len(lines) == pytest.approx(probabilities[token], abs=0.06)
    ranked = sorted(probabilities, key=probabilities.get, reverse=True)
    assert set(sample_first_tokens(top_k=2)[0]) == set(ranked[:2])
    assert set(sample_first_tokens(top_p=probabilities[ranked[0]] + 1e-3)[0]) == set(ranked[:2])
    assert (
        sample_first_tokens(sampling=True)[0]
        == counts
        != sample_first_tokens(sampling=True, seed=2)[0]
    )
