import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairseq_aggmtl.multitask.direction import Direction
from fairseq_aggmtl.planning.stages import Speed, Text, Workload, plan_stages, select_preset

JA_EN, EN_JA = Direction("ja", "en"), Direction("en", "ja")
DEV = [Text(JA_EN, 1000, 13), Text(EN_JA, 1000, 12)]


def build_workload(pair_count, *line_counts):
    texts = zip((JA_EN, EN_JA), line_counts, strict=False)
    return Workload(pair_count, DEV, [Text(direction, count, 12) for direction, count in texts])


def plan(minutes, pair_count, *line_counts, update_seconds=0.25):
    speed = Speed(update_seconds, pair_count / 120, 3e-4)
    return plan_stages(build_workload(pair_count, *line_counts), 60 * minutes, "tiny", speed)


def get_last_value(stage, flag):
    return stage.flags[len(stage.flags) - stage.flags[::-1].index(flag)]


@given(
    st.integers(10, 2000),
    st.integers(1000, 5_000_000),
    st.lists(st.integers(1, 50_000_000), max_size=2),
    st.floats(0.01, 0.5),
)
def test_a_plan_fits_its_limit_and_ends_with_a_tuned_model(minutes, pairs, line_counts, seconds):
    stages = plan(minutes, pairs, *line_counts, update_seconds=seconds)
    assert sum(stage.seconds for stage in stages) <= 60 * minutes
    assert [(stage.command, stage.name) for stage in stages[-2:]] == [
        ("train", "model"),
        ("tune-search", "model"),
    ]


@pytest.mark.parametrize("minutes, expected", [(10, False), (20, True)])
def test_back_translation_needs_time_for_a_teacher(minutes, expected):
    assert any(stage.command == "augment" for stage in plan(minutes, 5000, 9000)) == expected


@pytest.mark.parametrize("line_counts", [(), (60_000, 60_000)])
def test_a_large_corpus_uses_most_of_the_limit(line_counts):
    assert sum(stage.seconds for stage in plan(60, 200_000, *line_counts)) > 0.9 * 3600


def test_a_small_corpus_does_not_repeat_without_bound():
    short, long = (plan(minutes, 1200)[0] for minutes in (60, 600))
    assert get_last_value(short, "--max-update") == get_last_value(long, "--max-update") == "1000"


def test_r_drop_replaces_half_of_the_updates_where_a_corpus_would_repeat_often():
    small, large = (plan(60, pair_count)[0] for pair_count in (20_000, 200_000))
    assert "--r-drop" in small.flags and "--r-drop" not in large.flags
    counts = [int(get_last_value(stage, "--max-update")) for stage in (small, large)]
    assert 2 * counts[0] == pytest.approx(counts[1], abs=2)


def test_a_short_text_is_translated_whole_and_a_long_one_in_part():
    stages = plan(30, 20_000, 10_000_000, 500)
    line_counts = {stage.name: stage.line_count for stage in stages if stage.command == "augment"}
    assert line_counts["round-1-en-ja"] == 500 and 30_000 < line_counts["round-1-ja-en"] < 100_000


@pytest.mark.parametrize("line_count, expected", [(5000, True), (500_000, False)])
def test_back_translation_is_reranked_if_all_the_text_still_fits(line_count, expected):
    assert ("--reverse-weight" in plan(60, 20_000, line_count)[1].flags) == expected


def test_a_longer_limit_adds_a_round_of_back_translation():
    names = [stage.name for stage in plan(120, 20_000, 60_000) if stage.command == "train"]
    assert names == ["round-0", "round-1", "round-2", "model"]


@pytest.mark.parametrize(
    "pair_count, update_seconds, expected",
    [
        (5000, {"tiny": 0.01}, "tiny"),
        (200_000, {"tiny": 0.4}, "tiny"),
        (200_000, {"tiny": 0.2, "small": 0.7}, "tiny"),
        (200_000, {"tiny": 0.1, "small": 0.4}, "small"),
        (500_000, {"tiny": 0.02, "small": 0.02, "base": 0.05}, "base"),
    ],
)
def test_the_preset_needs_enough_data_and_enough_updates(pair_count, update_seconds, expected):
    def measure_speed(flags):  # fails for a preset that is not worth measuring
        return Speed(update_seconds[flags[flags.index("--arch") + 1].removeprefix("agg_")], 1, 1)

    preset, speed = select_preset(build_workload(pair_count), 3600, measure_speed)
    assert (preset, speed.update_seconds) == (expected, update_seconds[expected])
