"""Divides a time limit among the stages that train the best model: a pure function of speeds."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from fairseq_aggmtl.experiments.presets import PRESETS
from fairseq_aggmtl.multitask.direction import Direction
from fairseq_aggmtl.search.settings import DecodingConfig

FINAL_RUN = "model"

_USED_SHARE = 0.92  # of the time limit, since a machine's speed varies
_COMMAND_SECONDS = 15  # to start a command, align its corpus and save
# Each preset with the fewest sentences, real and monolingual, that justify its size.
_MIN_SENTENCES = {"tiny": 0, "small": 100_000, "base": 800_000}
_MIN_PRESET_UPDATES = 6000  # of a preset after the first; with fewer, the smaller one gets further
_MIN_UPDATES = 50  # of a stage
# A stage with time for this many passes would overfit, so it makes half as many with R-Drop.
_R_DROP_PASSES, _R_DROP_FLAGS, _R_DROP_COST = 44, "--r-drop 2", 2
_MAX_PASSES = 100  # over a stage's pairs; a larger budget is left unused
_MIN_SAVE_SECONDS, _VALIDATION_SHARE = 300, 0.03  # each save validates
_MAX_TUNING_LINES, _MIN_TUNING_LINES, _TUNING_SHARE = 1000, 100, 0.06
_TUNING_SEARCHES = 8  # the cost of `tune-search`, in searches at the default beam
_TRANSLATION_SHARE = 0.2  # of the budget at most, for all back-translation
_RERANKING_FLAGS, _RERANKING_SEARCHES = "--beam 10 --reverse-weight 0.3", 4
_MIN_BACK_TRANSLATION_UPDATES = 3000  # in the whole budget, or the teacher would be too weak
_TWO_ROUND_PASSES = 12  # the passes over real and synthetic pairs that justify a second round
# The share of the updates for the teacher, each round of back-translation, and the final run.
_UPDATE_SHARES = {1: (0.27, 0.68, 0.05), 2: (0.2, 0.28, 0.48, 0.04)}
# The end of an epoch neither saves nor validates, since a small corpus has very many.
_TRAINING_FLAGS = (
    f"--aux-tasks none --eval-beam {DecodingConfig.beam} --keep-interval-updates 1 "
    "--save-interval 1000000 --validate-interval 1000000"
)
_FINAL_FLAGS = "--synthetic-ratio 0.5 --decay-share 1"
_FINAL_RATE_FACTOR, _FINAL_PASSES = 0.15, 5


class Speed(NamedTuple):
    update_seconds: float
    pass_updates: float  # of one pass over the real pairs
    search_token_seconds: float  # for each source token


class Text(NamedTuple):
    """Sentences to translate in one direction."""

    direction: Direction
    line_count: int
    line_tokens: float  # the mean


class Workload(NamedTuple):
    pair_count: int
    dev: Sequence[Text]
    monolingual: Sequence[Text]


@dataclass(frozen=True)
class Stage:
    command: Literal["train", "augment", "tune-search"]
    name: str  # of the run or the synthetic corpus
    flags: list[str]
    seconds: float  # estimated
    line_count: int = 0  # of monolingual text to translate


def select_preset(
    workload: Workload, seconds: float, measure_speed: Callable[[list[str]], Speed]
) -> tuple[str, Speed]:
    """The largest preset that the data justify and that gets enough updates."""
    sentence_count = 2 * workload.pair_count + sum(text.line_count for text in workload.monolingual)
    first, *larger = (name for name, least in _MIN_SENTENCES.items() if sentence_count >= least)
    selected = first, measure_speed(_list_training_flags(first))
    for name in larger:
        if seconds / selected[1].update_seconds < 2 * _MIN_PRESET_UPDATES:
            break  # a larger preset would be too slow, even to measure
        speed = measure_speed(_list_training_flags(name))
        if seconds / speed.update_seconds >= _MIN_PRESET_UPDATES:
            selected = name, speed
    return selected


def plan_stages(workload: Workload, seconds: float, preset: str, speed: Speed) -> list[Stage]:
    seconds *= _USED_SHARE
    tuning = _plan_tuning(workload.dev, _TUNING_SHARE * seconds, speed)
    seconds -= tuning.seconds
    validation_seconds = _count_tokens(workload.dev) * speed.search_token_seconds
    save_seconds = max(validation_seconds / _VALIDATION_SHARE, _MIN_SAVE_SECONDS)
    interval = math.ceil(save_seconds / speed.update_seconds)
    update_seconds = speed.update_seconds + validation_seconds / interval
    run_seconds = _COMMAND_SECONDS + validation_seconds  # of a run, beside its updates

    def plan_training(name: str, updates: float, passes_scale: float, flags: str) -> Stage:
        pass_updates, cost = speed.pass_updates * passes_scale, 1
        if updates >= _R_DROP_PASSES * pass_updates:
            flags, cost = f"{flags} {_R_DROP_FLAGS}", _R_DROP_COST
        update_count = max(round(min(updates / cost, _MAX_PASSES * pass_updates)), _MIN_UPDATES)
        flags += f" --max-update {update_count} --save-interval-updates {-(-interval // cost)}"
        duration = update_count * cost * update_seconds + run_seconds
        return Stage("train", name, [*_list_training_flags(preset), *flags.split()], duration)

    real_updates = (seconds - run_seconds) / update_seconds
    if not workload.monolingual or real_updates < _MIN_BACK_TRANSLATION_UPDATES:
        return [plan_training(FINAL_RUN, real_updates, 1, ""), tuning]

    rounds = _plan_rounds(workload, seconds, speed, 2)
    data_scale = 1 + sum(stage.line_count for stage in rounds[0]) / (2 * workload.pair_count)
    if seconds / speed.update_seconds < _TWO_ROUND_PASSES * speed.pass_updates * data_scale:
        rounds = _plan_rounds(workload, seconds, speed, 1)
    shares = _UPDATE_SHARES[len(rounds)]
    seconds -= sum(stage.seconds for each in rounds for stage in each)
    first, *middle, last = (
        share * (seconds - len(shares) * run_seconds) / update_seconds for share in shares
    )
    stages = [plan_training("round-0", first, 1, "")]
    flags = "--synthetic back --dropout 0.1"
    for number, (translations, updates) in enumerate(zip(rounds, middle, strict=True), start=1):
        stages += [*translations, plan_training(f"round-{number}", updates, data_scale, flags)]
    rate = _FINAL_RATE_FACTOR * float(PRESETS[preset].get_flag_value("--lr"))
    last = min(last, _FINAL_PASSES * speed.pass_updates)
    final = plan_training(FINAL_RUN, last, 1, f"{flags} {_FINAL_FLAGS} --lr {rate:g}")
    return [*stages, final, tuning]


def _list_training_flags(preset: str) -> list[str]:
    return f"{PRESETS[preset].format_flags()} {_TRAINING_FLAGS}".split()


def _count_tokens(texts: Sequence[Text]) -> float:
    return sum(text.line_count * text.line_tokens for text in texts)


def _plan_tuning(dev: Sequence[Text], seconds: float, speed: Speed) -> Stage:
    token_seconds = _TUNING_SEARCHES * speed.search_token_seconds
    line_seconds = token_seconds * sum(text.line_tokens for text in dev)
    line_count = min(max(int(seconds / line_seconds), _MIN_TUNING_LINES), _MAX_TUNING_LINES)
    used = [text._replace(line_count=min(text.line_count, line_count)) for text in dev]
    duration = token_seconds * _count_tokens(used) + _COMMAND_SECONDS
    return Stage("tune-search", FINAL_RUN, ["--max-lines", str(line_count)], duration)


def _plan_rounds(
    workload: Workload, seconds: float, speed: Speed, round_count: int
) -> list[list[Stage]]:
    """Each round translates all the monolingual text, or as much of it as the time allows."""
    round_seconds = _TRANSLATION_SHARE * seconds / round_count
    flags, token_seconds = _RERANKING_FLAGS, _RERANKING_SEARCHES * speed.search_token_seconds
    if _count_tokens(workload.monolingual) * token_seconds > round_seconds:
        flags, token_seconds = "", speed.search_token_seconds
    token_limit = round_seconds / token_seconds
    line_counts = {}
    # A short text is translated whole, and leaves the rest of its share to the longer ones.
    texts = sorted(workload.monolingual, key=lambda text: _count_tokens([text]))
    for index, text in enumerate(texts):
        line_limit = int(token_limit / (len(texts) - index) / text.line_tokens)
        line_counts[text] = min(text.line_count, max(line_limit, 1))
        token_limit -= line_counts[text] * text.line_tokens
    return [
        [
            Stage(
                "augment",
                f"round-{number}-{text.direction}",
                f"--lang {text.direction.source} --to {text.direction.target} {flags}".split(),
                line_count * text.line_tokens * token_seconds + _COMMAND_SECONDS,
                line_count,
            )
            for text, line_count in line_counts.items()
        ]
        for number in range(1, round_count + 1)
    ]
