"""The default shares and run lengths, on the sizes of real corpora."""

from collections import Counter

import numpy as np
import pytest

from fairseq_aggmtl import UserError
from fairseq_aggmtl.batching.plan import BatchLimits, plan_epoch
from fairseq_aggmtl.batching.sampling import Mix, Pool, sample_epoch
from fairseq_aggmtl.experiments.presets import PRESETS
from fairseq_aggmtl.multitask.language_shares import build_language_schedule
from fairseq_aggmtl.multitask.selection import TaskDataset, compute_mix_weights
from fairseq_aggmtl.multitask.tasks import list_directed_tasks
from fairseq_aggmtl.storage.data import Corpus, CorpusRecord
from fairseq_aggmtl.training.run_length import derive_update_count

TATOEBA = {"en": 199_000, "zh": 18_000}
TASK_WEIGHTS = {"mt-jf": 1, "mt-fj": 1, "st-fj": 0.2}


def make_datasets(pair_counts):
    return [
        TaskDataset(
            task,
            Corpus(lang, CorpusRecord("train", pair_count), {}, {}),
            language=lang if len(pair_counts) > 1 else None,
        )
        for lang, pair_count in pair_counts.items()
        for task in list_directed_tasks(TASK_WEIGHTS, [lang])
    ]


def make_schedule(pair_counts, flag_value=None, epoch_count=8):
    schedule = build_language_schedule(make_datasets(pair_counts), flag_value)
    schedule.epoch_count = epoch_count
    return schedule


def list_shares(schedule, lang):
    return [schedule.compute_shares(epoch)[lang] for epoch in range(1, 9)]


def test_the_small_language_starts_upsampled_and_gains_in_the_second_half():
    shares = list_shares(make_schedule(TATOEBA), "zh")
    assert shares[:4] == pytest.approx([0.21] * 4, abs=0.01)
    assert shares == sorted(shares) and shares[-1] == pytest.approx(0.6, abs=0.01)


@pytest.mark.parametrize(
    "schedule, expected",
    [
        (make_schedule(TATOEBA, "en=7,zh=3"), 0.3),
        (make_schedule(TATOEBA, epoch_count=None), 0.21),
        (make_schedule({"en": 500, "zh": 500}), 0.5),
    ],
    ids=["given", "unknown-length", "equal-sizes"],
)
def test_constant_shares(schedule, expected):
    assert list_shares(schedule, "zh") == pytest.approx([expected] * 8, abs=0.01)


def test_a_very_small_language_at_most_triples_its_share_and_does_not_shorten_the_epochs():
    schedule = make_schedule({"en": 1_000_000, "de": 300_000, "zh": 500})
    first, *_, last = list_shares(schedule, "zh")
    assert last == pytest.approx(3 * first)
    assert sum(schedule.compute_shares(8).values()) == pytest.approx(1)
    assert schedule.epoch_size == pytest.approx(2 * 130_050)


@pytest.mark.parametrize(
    "pair_counts, flag_value, message",
    [
        (TATOEBA, "en=1", "gives zh no share"),
        (TATOEBA, "en=1,zh=0", "gives zh no share"),
        (TATOEBA, "en=1,de=1", "unknown name, 'de'; choose from en, zh"),
        ({"en": 100}, "en=1", "needs several languages"),
    ],
)
def test_invalid_shares_are_refused(pair_counts, flag_value, message):
    with pytest.raises(UserError, match=message):
        make_schedule(pair_counts, flag_value)


def test_each_minibatch_holds_the_mix_and_no_example_repeats_before_its_pass_ends():
    pair_counts = {"en": 1000, "zh": 90}
    datasets, random = make_datasets(pair_counts), np.random.default_rng(0)
    pools = [
        Pool(each.mix_key, each.task.target, random.integers(2, 40, each.corpus.record.lines))
        for each in datasets
    ]
    pool_indices = np.repeat(range(len(pools)), [each.corpus.record.lines for each in datasets])
    schedule = make_schedule(pair_counts)
    mix = Mix(compute_mix_weights(TASK_WEIGHTS, datasets), languages=schedule)
    use_counts = np.zeros(len(pool_indices), int)
    for epoch in range(1, 9):
        shares = schedule.compute_shares(epoch)
        expected = [TASK_WEIGHTS[each.task.name] / 2.2 * shares[each.language] for each in datasets]
        assert sample_epoch(pools, mix, 1, epoch).shares == pytest.approx(expected)
        for minibatch in plan_epoch(pools, mix, BatchLimits(1500), seed=1, epoch=epoch):
            examples = np.concatenate(minibatch)
            np.add.at(use_counts, examples, 1)
            counts = Counter(pool_indices[examples])
            assert all(abs(counts[i] - len(examples) * s) < 1 for i, s in enumerate(expected))
        assert all(np.ptp(use_counts[pool_indices == i]) <= 1 for i in range(len(pools)))


@pytest.mark.parametrize(
    "preset, pair_counts, first_epoch_updates, expected",
    [
        ("tiny", {"en": 199_000}, 1500, 2700),
        ("tiny", {"zh": 18_000}, 140, 1800),
        ("tiny", TATOEBA, 700, 6600),
        ("tiny", {"en": 500}, 3, 150),
        ("small", {"en": 440_000}, 9000, 24_700),
        ("base", {"en": 440_000}, 2300, 37_000),
    ],
)
def test_derived_run_lengths(preset, pair_counts, first_epoch_updates, expected):
    flags = PRESETS[preset].format_flags().split()
    assert "--max-update" not in flags
    scale = float(flags[flags.index("--length-scale") + 1]) if "--length-scale" in flags else 1
    datasets = make_datasets(pair_counts)
    schedule = build_language_schedule(datasets, None)
    update_count = derive_update_count(datasets, schedule, first_epoch_updates, scale)
    assert update_count == pytest.approx(expected, rel=0.04)
