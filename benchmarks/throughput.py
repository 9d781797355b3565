"""Real target tokens a second in training, against the tuned peers.

python -m benchmarks.throughput CORPORA WORK [tiny small mixing] [--baseline CHECKOUT]
"""

import functools
import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from statistics import median
from typing import NamedTuple

import torch

from benchmarks import mixing, peers, stock
from benchmarks.bench import TUNED_ALLOCATOR, Bench, Command, print_table, run_command
from benchmarks.versions import Version, build_parser, find_baseline
from fairseq_aggmtl.compat.allocator import keep_freed_memory
from fairseq_aggmtl.models.precision import supports_bfloat16

MAX_TOKENS = 2000
RUN_COUNT = 3
UPDATE_COUNT = 50

Measurement = Callable[[], dict[str, float]]  # gives "speed", and "peak_mb" if it is known


class Workload(NamedTuple):
    corpus: str
    prepare_flags: Sequence[str]
    stock_update_count: int


WORKLOADS = {
    "tiny": Workload("tatoeba-en", (), UPDATE_COUNT),
    "small": Workload("kftt", ("--word-vocab", "100000"), 10),  # a stock update takes seconds
}
PARTS = (*WORKLOADS, "mixing")


def measure_training_speed(
    command: Command, updates: int, env: Mapping[str, str]
) -> dict[str, float]:
    """From the first log line, a fifth of the way in, to the last."""
    flags = ["--max-update", updates, "--log-interval", updates // 5, "--log-format", "json"]
    timing = run_command([*command, *flags, "--disable-validation", "--no-save"], env)
    lines = zip(timing.output.split("\n"), timing.line_times, strict=False)
    reports = [
        (json.loads(line[line.index("{") :]), at) for line, at in lines if "| train_inner |" in line
    ]
    tokens = sum(float(report["wpb"]) * (updates // 5) for report, _ in reports[1:])
    return {"speed": tokens / (reports[-1][1] - reports[0][1]), "peak_mb": timing.peak_mb}


def list_precisions() -> list[str]:
    return ["float32", "bfloat16"] if supports_bfloat16(torch.device("cpu")) else ["float32"]


def measure_stock_speed(bench: Bench, size_name: str, precision: str) -> dict[str, float]:
    corpus, prepare_flags, update_count = WORKLOADS[size_name]
    command = stock.build_training_command(
        stock.binarize_data(bench, bench.prepare_data(corpus, *prepare_flags)),
        stock.SIZES[size_name],
        rate=0.001,
        updates=1000,
        max_tokens=MAX_TOKENS,
        precision=precision,
    )
    command = [*command, "--cpu", "--save-dir", bench.work / "unused"]
    return measure_training_speed(command, update_count, TUNED_ALLOCATOR)


def measure_plugin_speed(
    bench: Bench, version: Version, size_name: str, *flags: object
) -> dict[str, float]:
    corpus, prepare_flags, _ = WORKLOADS[size_name]
    data = version.prepare_data(bench, corpus, *prepare_flags)
    command = [*version.build_training_command(data, size_name, "none"), *flags, "--cpu"]
    command += ["--max-tokens", MAX_TOKENS, "--save-dir", bench.work / "unused"]
    return measure_training_speed(command, UPDATE_COUNT, version.env)


def list_stock_systems(bench: Bench, size_name: str) -> dict[str, Measurement]:
    return {
        f"fairseq, {precision}": functools.partial(measure_stock_speed, bench, size_name, precision)
        for precision in list_precisions()
    }


def list_peer_systems(bench: Bench, size_name: str) -> dict[str, Measurement]:
    systems = list_stock_systems(bench, size_name)
    if size_name == "tiny" and peers.is_installed(bench):
        text = stock.write_tagged_files(bench, bench.prepare_data(WORKLOADS[size_name].corpus))
        systems |= {
            f"{name}, {precision}": functools.partial(measure, bench, text, MAX_TOKENS)
            for (name, precision), measure in peers.PEERS.items()
            if precision in list_precisions()
        }
    return systems


def list_plugin_systems(
    bench: Bench, size_name: str, baselines: Sequence[Version]
) -> dict[str, Measurement]:
    measure = functools.partial(functools.partial, measure_plugin_speed, bench)
    systems: dict[str, Measurement] = {each.name: measure(each, size_name) for each in baselines}
    for precision, autocast in zip(list_precisions(), ("off", "on"), strict=False):
        systems[f"{size_name}, {precision}"] = measure(Version(), size_name, "--autocast", autocast)
    # The peers score the whole vocabulary, so this row does the same arithmetic as they do.
    exact_name = f"{size_name} --softmax-head 0, {list_precisions()[-1]}"
    return systems | {exact_name: measure(Version(), size_name, "--softmax-head", 0)}


def measure_systems(
    bench: Bench, size_name: str, systems: Mapping[str, Measurement], run_count: int
) -> dict[str, list[dict[str, float]]]:
    """The systems alternate, so that a change in the machine's speed affects them all."""
    results: dict[str, list[dict[str, float]]] = {system: [] for system in systems}
    for run in range(1, run_count + 1):
        for system, measure in systems.items():
            name = f"throughput of {size_name}, {system}, run {run}"
            results[system].append(bench.measure_once(name, measure))
    return results


def compare_speeds(
    bench: Bench, size_name: str, baselines: Sequence[Version], run_count: int
) -> None:
    peer_systems = list_peer_systems(bench, size_name)
    systems = peer_systems | list_plugin_systems(bench, size_name, baselines)
    results = measure_systems(bench, size_name, systems, run_count)
    speeds = {system: [run["speed"] for run in runs] for system, runs in results.items()}
    references = {"vs best tuned peer": max(median(speeds[system]) for system in peer_systems)}
    references |= {f"vs {each.name}": median(speeds[each.name]) for each in baselines}
    print_table(
        f"Training {size_name} on {WORKLOADS[size_name].corpus}, the median of {run_count}",
        ["system", "tokens/s", "range", *references, "peak MB"],
        [
            [system, f"{median(runs):,.0f}", f"{min(runs):,.0f} to {max(runs):,.0f}"]
            + [f"{median(runs) / reference:.2f}x" for reference in references.values()]
            + [f"{peak:,.0f}" if (peak := results[system][0].get("peak_mb")) else ""]
            for system, runs in speeds.items()
        ],
    )


def main(
    bench: Bench,
    parts: Sequence[str] = PARTS,
    baseline: Path | None = None,
    run_count: int = RUN_COUNT,
) -> None:
    baselines = find_baseline(bench, baseline)
    for part in parts:
        if part == "mixing":
            mixing.main(bench)
        else:
            compare_speeds(bench, part, baselines, run_count)


if __name__ == "__main__":
    parser = build_parser(__doc__, PARTS)
    parser.add_argument("--runs", type=int, default=RUN_COUNT, choices=range(1, 10), metavar="N")
    options = parser.parse_args()
    keep_freed_memory()
    main(
        Bench(options.corpora, options.work), options.parts or PARTS, options.baseline, options.runs
    )
