from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairseq_aggmtl import UserError
from fairseq_aggmtl.batching.plan import BatchLimits, plan_epoch
from fairseq_aggmtl.batching.sampling import Mix, Pool
from fairseq_aggmtl.multitask.tasks import (
    TASKS,
    compute_task_weights,
    list_directed_tasks,
    list_task_names,
)


def compute_weights(aux_tasks="st-jj,st-fj", aux_ratio=0.5, directions="both", explicit=None):
    return compute_task_weights(
        ["en"], directions=directions, aux_tasks=aux_tasks, aux_ratio=aux_ratio, explicit=explicit
    )


class PlanCase:
    def __init__(self, weights, pair_count, limits, seed=1):
        self.weights, self.limits, self.seed = weights, limits, seed
        random = np.random.default_rng(seed)
        self.pools = [
            Pool(
                task.name,
                task.target,
                random.integers(2, 40, pair_count - pair_count // 7 * (task.target == "stem")),
            )
            for task in list_directed_tasks(weights, ["en"])
        ]
        self.pool_indices = np.repeat(
            np.arange(len(self.pools)), [len(pool.lengths) for pool in self.pools]
        )
        self.lengths = np.concatenate([pool.lengths for pool in self.pools])
        self.tasks = np.array([pool.task for pool in self.pools])[self.pool_indices]

    def build_plan(self, epoch=1):
        return plan_epoch(self.pools, Mix(self.weights), self.limits, seed=self.seed, epoch=epoch)

    def measure_deviation(self, minibatches):
        examples = flatten_plan(minibatches)
        counts, total = Counter(self.tasks[examples]), sum(self.weights.values())
        return max(
            abs(counts[task] - len(examples) * w / total) for task, w in self.weights.items()
        )


def flatten_plan(minibatches):
    return np.concatenate([sub_batch for minibatch in minibatches for sub_batch in minibatch])


FLAG_WEIGHTS = st.builds(
    compute_weights,
    st.sets(st.sampled_from(list_task_names(is_translation=False))).map(
        lambda tasks: ",".join(sorted(tasks)) or "none"
    ),
    st.sampled_from([0, 0.05, 0.1, 1 / 3, 0.5, 2]),
    st.sampled_from(["both", "ja-en"]),
)
ANY_WEIGHTS = st.lists(st.floats(0.05, 3), min_size=5, max_size=5).map(
    lambda w: dict(zip(TASKS, w, strict=True))
)
LIMITS = st.builds(
    BatchLimits, st.integers(40, 900), st.none() | st.integers(1, 50), st.integers(1, 4)
)
LIMITS |= st.builds(BatchLimits, st.none(), st.integers(1, 50))


def generate_cases(weights=FLAG_WEIGHTS | ANY_WEIGHTS, limits=LIMITS):
    return st.builds(PlanCase, weights, st.integers(1, 200), limits, st.integers(0, 99))


@given(generate_cases(), st.integers(1, 5))
def test_every_minibatch_is_within_one_sentence_of_each_share(case, epoch):
    assert all(case.measure_deviation([minibatch]) < 1 for minibatch in case.build_plan(epoch))


@given(
    generate_cases(
        limits=st.builds(BatchLimits, st.integers(500, 900), st.none(), st.integers(2, 4))
    )
)
def test_the_mix_holds_in_every_update_too(case):
    plan, size = case.build_plan(), case.limits.per_update
    assert all(
        case.measure_deviation(plan[start : start + size]) < 1
        for start in range(0, len(plan) - size, size)
    )


@given(generate_cases())
def test_sub_batches_are_of_one_task_and_fit_the_limits(case):
    for minibatch in case.build_plan():
        assert all(len(set(case.pool_indices[sub_batch])) == 1 for sub_batch in minibatch)
        assert sum(len(p) * case.lengths[p].max() for p in minibatch) <= (
            case.limits.max_tokens or np.inf
        )
        assert 0 < sum(map(len, minibatch)) <= (case.limits.max_sentences or np.inf)


@given(generate_cases(FLAG_WEIGHTS))
def test_pairs_are_drawn_once_an_epoch_and_auxiliary_examples_evenly(case):
    use_counts = np.zeros(len(case.lengths), dtype=int)
    for epoch in range(1, 5):
        use_counts += np.bincount(flatten_plan(case.build_plan(epoch)), minlength=len(use_counts))
        for task in case.weights:
            task_counts = use_counts[case.tasks == task]
            assert (
                (task_counts == epoch).all() if task.startswith("mt") else np.ptp(task_counts) <= 1
            )


@given(generate_cases(), st.integers(1, 3))
def test_measured_lengths_replace_those_of_the_pools(case, epoch):
    lengths = np.random.default_rng(case.seed).integers(1, 40, len(case.lengths))
    requests = []

    def measure_lengths(examples):
        requests.append(examples.tolist())
        return lengths[examples]

    plan = plan_epoch(
        case.pools,
        Mix(case.weights),
        case.limits,
        seed=case.seed,
        epoch=epoch,
        measure_lengths=measure_lengths,
    )
    assert requests == [sorted(set(flatten_plan(plan).tolist()))]
    assert sorted(flatten_plan(plan)) == sorted(flatten_plan(case.build_plan(epoch)))
    for minibatch in plan:
        token_count = sum(len(examples) * lengths[examples].max() for examples in minibatch)
        assert token_count <= (case.limits.max_tokens or np.inf)
        assert case.measure_deviation([minibatch]) < 1


def test_a_small_share_survives_small_batches():
    case = PlanCase(compute_weights("im", 0.05), 1000, BatchLimits(max_sentences=4))
    plan = case.build_plan()
    assert Counter(case.pool_indices[flatten_plan(plan)]) == {0: 1000, 1: 1000, 2: 50, 3: 50}
    assert all(case.measure_deviation(plan[:end]) < 1 for end in range(1, len(plan), 7))


def test_a_fading_share_is_exact_in_each_epoch_and_still_even():
    case = PlanCase(compute_weights("im", 0.5), 120, BatchLimits(300))
    mix, use_counts = Mix(case.weights, fade_epochs=3), []
    for epoch, weight in enumerate((1, 2 / 3, 1 / 3, 0), start=1):
        plan = plan_epoch(case.pools, mix, case.limits, seed=1, epoch=epoch)
        case.weights = {**case.weights, "im": weight}
        assert all(case.measure_deviation([minibatch]) < 1 for minibatch in plan)
        use_counts.append(flatten_plan(plan))
    assert np.bincount(np.concatenate(use_counts)).tolist() == [4] * 240 + [1] * 240


def test_the_plan_depends_on_the_seed_and_the_epoch_separately():
    case = PlanCase(compute_weights(), 300, BatchLimits(400))
    second_epoch = flatten_plan(case.build_plan(2))
    assert np.array_equal(flatten_plan(case.build_plan(2)), second_epoch)
    case.seed = 2
    assert not np.array_equal(flatten_plan(case.build_plan(1)), second_epoch)


def test_lengths_are_spread_over_the_epoch_and_batches_are_full():
    case = PlanCase(compute_weights(), 20_000, BatchLimits(2000))
    plan = case.build_plan()
    means = [part.mean() for part in np.array_split(case.lengths[flatten_plan(plan)], 4)]
    assert np.ptp(means) < 2
    assert case.lengths[flatten_plan(plan)].sum() > 0.93 * 2000 * len(plan)


def test_a_corpus_weight_sets_how_often_its_pairs_are_drawn():
    pools = [Pool("mt-jf", "en", np.full(100, 5), weight) for weight in (2, 0.5)]
    epochs = (
        flatten_plan(plan_epoch(pools, Mix({"mt-jf": 1}), BatchLimits(100), seed=1, epoch=e))
        for e in (1, 2)
    )
    assert np.bincount(np.concatenate(list(epochs))).tolist() == [4] * 100 + [1] * 100


def test_flags_give_the_methods_weights():
    assert compute_weights() == {"mt-jf": 1, "mt-fj": 1, "st-jj": 0.5, "st-fj": 0.5}
    assert compute_weights("im", 0.05, "en-ja") == {"mt-fj": 1, "im": 0.05}
    assert compute_weights(explicit="im=0.5, mt-jf=2,st-jj=0") == {"mt-jf": 2, "im": 0.5}


@pytest.mark.parametrize(
    "flags, message",
    [
        ({"aux_tasks": "st-xx"}, "'st-xx'; choose from st-jj, st-fj, im"),
        ({"aux_ratio": -1}, "--aux-ratio must be 0 or more"),
        ({"aux_ratio": float("nan")}, "--aux-ratio"),
        ({"directions": "ja-zh"}, "ja-en, en-ja"),
        ({"explicit": "mt-jf=-1"}, "0 or more"),
        ({"explicit": "im=1"}, "no translation task"),
    ],
)
def test_invalid_flags_are_named_in_the_error(flags, message):
    with pytest.raises(UserError, match=message):
        compute_weights(**flags)
