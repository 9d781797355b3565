"""What the exact mix costs: in planning, and in each step against plain length-sorted batches."""

import functools
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from fairseq.trainer import Trainer

from benchmarks.bench import Bench, get_preset_flags, print_table
from fairseq_aggmtl.batching.plan import BatchLimits, batch_by_length, plan_epoch
from fairseq_aggmtl.planning import speed

STEPS = 40


def build_trainer(data: Path, name: str, *flags: str) -> tuple[Trainer, Any, list[Any]]:
    """A trainer, its dataset, and the first epoch's plan."""
    trainer = speed.build_trainer(data, [*get_preset_flags(name), *flags])
    trainer.get_train_iterator(1)
    trainer.begin_epoch(1)
    dataset = trainer.task.dataset("train")
    return (
        trainer,
        dataset,
        dataset.plan_batches(BatchLimits(trainer.cfg.dataset.max_tokens), 1024, seed=1, epoch=1),
    )


def measure_step_cost(data: Path) -> float:
    """The time for the same examples, mixed over unmixed. The two kinds of step alternate."""
    trainer, dataset, plan = build_trainer(data, "tiny", "--aux-ratio", "0.5")
    lengths = np.concatenate([pool.lengths for pool in dataset.pools])
    owners = np.repeat(np.arange(len(dataset.pools)), [len(pool.lengths) for pool in dataset.pools])
    mixed = plan[:STEPS]
    examples = np.concatenate([each for planned in mixed for each in planned.sub_batches])
    unmixed = [
        plan[0]._replace(sub_batches=[own[batch]])
        for own in (examples[owners[examples] == pool] for pool in range(len(dataset.pools)))
        for batch in batch_by_length(lengths[own], BatchLimits(trainer.cfg.dataset.max_tokens))
    ]
    trainer.train_step([dataset.collater(plan[-2])])
    seconds = [0.0, 0.0]
    for step in range(max(len(mixed), len(unmixed))):
        for kind, batches in enumerate((mixed, unmixed)):
            if step < len(batches):
                start = time.perf_counter()
                trainer.train_step([dataset.collater(batches[step])])
                seconds[kind] += time.perf_counter() - start
    return seconds[0] / seconds[1]


def measure_planning(data: Path) -> list[float]:
    trainer, dataset, _ = build_trainer(data, "small", "--aux-tasks", "st-jj,st-fj,im")
    seconds = []
    for times in (1, 10):
        pools = [replace(pool, lengths=np.tile(pool.lengths, times)) for pool in dataset.pools]
        start = time.perf_counter()
        plan_epoch(pools, dataset.mix, BatchLimits(trainer.cfg.dataset.max_tokens), seed=1, epoch=2)
        seconds.append(time.perf_counter() - start)
    return seconds


def main(bench: Bench) -> None:
    cost = bench.measure_once(
        "mix cost", functools.partial(measure_step_cost, bench.prepare_data("tatoeba-en"))
    )
    kftt = bench.prepare_data("kftt", "--word-vocab", "100000")
    once, tenfold = bench.measure_once("planning", functools.partial(measure_planning, kftt))
    print_table(
        "The exact mix",
        ["what", "figure"],
        [
            [
                "time over unmixed, length-sorted batches (tatoeba-en, both stem tasks)",
                f"{cost - 1:+.1%}",
            ],
            ["planning an epoch of KFTT with all five tasks", f"{once:.2f} s"],
            ["the same at ten times the size", f"{tenfold:.1f} s"],
        ],
    )
