"""Planning one epoch of 25 million pairs, with KFTT's lengths and both stem tasks."""

import sys
import time
from pathlib import Path

import numpy as np

from benchmarks.bench import Bench, print_table, run_command
from fairseq_aggmtl.batching.plan import BatchLimits, plan_epoch
from fairseq_aggmtl.batching.sampling import Mix, Pool
from fairseq_aggmtl.multitask.tasks import list_directed_tasks
from fairseq_aggmtl.storage.data import read_data_directory

PAIRS = 25_000_000
MIX = Mix({"mt-jf": 1, "mt-fj": 1, "st-jj": 0.5, "st-fj": 0.5})


def plan(data: Path) -> None:
    train = read_data_directory(data).get_corpus("train")
    pools = []
    for task in list_directed_tasks(MIX.weights, ["en"]):
        lengths = np.maximum(
            train.get_stream(task.source).sizes + 2, train.get_stream(task.target).sizes
        )
        pools.append(Pool(task.name, task.target, np.resize(lengths, PAIRS)))
    start = time.perf_counter()
    minibatches = plan_epoch(pools, MIX, BatchLimits(16_000), seed=1, epoch=2)
    print(len(minibatches), time.perf_counter() - start)


def main(bench: Bench) -> None:
    command = [sys.executable, "-m", __name__, bench.prepare_data("kftt")]
    _, peak_mb, output, _ = bench.measure_once("scale", lambda: run_command(command))
    minibatches, seconds = output.split()
    print_table(
        f"Planning an epoch of {PAIRS:,} pairs",
        ["minibatches of 16,000 tokens", "seconds", "peak MB"],
        [[f"{int(minibatches):,}", f"{float(seconds):.0f}", f"{peak_mb:,.0f}"]],
    )


if __name__ == "__main__":
    plan(Path(sys.argv[1]))
