"""``aggmtl score-pairs`` against ``fairseq-generate --score-reference``, on the same pairs."""

import functools
import math
import re
from pathlib import Path

from benchmarks.bench import PLUGIN, Bench, Timing, print_table, run_command
from benchmarks.decoding_models import DIRECTIONS, Models, prepare_models
from fairseq_aggmtl.multitask.direction import Direction
from fairseq_aggmtl.utils.atomic import write_text

SHARD_COUNT = 10  # one shard of the training corpus is scored
REPEAT_COUNT = 10  # of that shard, to show whether memory grows


def format_row(name: str, timing: Timing, scores: list[float], expected: list[float]) -> list[str]:
    difference = max(abs(a - b) for a, b in zip(scores, expected, strict=True))
    return [
        name,
        f"{len(scores):,}",
        f"{len(scores) / timing.seconds:,.0f}",
        f"{timing.peak_mb:,.0f}",
        f"{difference:.0e}",
    ]


def measure_direction(models: Models, direction: Direction, directory: Path) -> list[list[str]]:
    checkpoint, (source, target) = models.checkpoints[0], direction
    flags = ["-s", source, "-t", target, "--gen-subset", "train", "--num-shards", SHARD_COUNT]
    timing = run_command(
        [
            "fairseq-generate",
            models.data,
            *PLUGIN,
            "--path",
            checkpoint,
            "--score-reference",
            *flags,
        ]
    )
    columns = {kind: re.findall(rf"(?m)^{kind}-\d+\t([^\t\n]*)", timing.output) for kind in "STH"}
    expected = [float(score) * math.log(2) for score in columns["H"]]
    rows = [format_row("fairseq-generate --score-reference", timing, expected, expected)]
    for name, model, repeat_count in (
        ("score-pairs, a checkpoint", checkpoint, 1),
        ("score-pairs, an int8 export", models.export, 1),
        ("score-pairs, a checkpoint", checkpoint, REPEAT_COUNT),
    ):
        for kind in "ST":
            text = "".join(f"{line}\n" for line in columns[kind])
            write_text(directory / kind, text * repeat_count)
        files = ["--source", directory / "S", "--target", directory / "T"]
        timing = run_command(["aggmtl", "score-pairs", model, "--to", target, *files])
        scores = list(map(float, re.findall(r"(?m)^-?\d+\.\d+$", timing.output)))
        rows.append(format_row(name, timing, scores, expected * repeat_count))
    return rows


def main(bench: Bench) -> None:
    models, directory = prepare_models(bench, "tatoeba-en"), bench.create_empty_directory("outputs")
    for direction in DIRECTIONS:
        measure = functools.partial(measure_direction, models, direction, directory)
        print_table(
            f"Scoring {direction} pairs, start-up included",
            ["command", "pairs", "pairs a second", "peak MB", "largest difference"],
            bench.measure_once(f"pair scoring {direction}", measure),
        )
