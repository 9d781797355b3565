"""Wall time to the dev BLEU that tuned stock fairseq reaches in one epoch of tatoeba-en.

python -m benchmarks.time_to_bleu CORPORA WORK [plain stems] [--baseline CHECKOUT]
"""

import functools
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import mean

from benchmarks import stock, throughput
from benchmarks.bench import TUNED_ALLOCATOR, Bench, print_table, run_command
from benchmarks.versions import Version, build_parser, find_baseline
from fairseq_aggmtl.evaluation.scores import score
from fairseq_aggmtl.storage.data import read_data_directory

CORPUS = "tatoeba-en"
RATES = (0.0035, 0.002, 0.006)
STOCK_UPDATES = 3000
# For each system: its auxiliary tasks, and the shortest run to try.
SYSTEMS = {"plain": ("none", 700), "stems": ("st-jj,st-fj", 1100)}
UPDATE_INCREMENT = 100

Result = dict[str, float]  # "seconds", and BLEU into "en" and "ja"


def score_dev_set(bench: Bench, lines: Sequence[str], target: str) -> float:
    dev = read_data_directory(bench.prepare_data(CORPUS)).get_corpus("dev")
    return score(lines, dev.read_raw_lines(target) or [], target).bleu


def run_stock_training(bench: Bench, name: str, rate: float, precision: str) -> Result:
    """Its clock stops before dev is translated, and it validates by loss alone."""
    data = bench.prepare_data(CORPUS)
    binary_data, directory = stock.binarize_data(bench, data), bench.create_empty_directory(name)
    command = stock.build_training_command(
        binary_data,
        stock.TINY,
        rate=rate,
        updates=STOCK_UPDATES,
        max_tokens=throughput.MAX_TOKENS,
        precision=precision,
    )
    timing = run_command([*command, "--cpu", "--save-dir", directory], TUNED_ALLOCATOR)
    result, tokenizer = {"seconds": timing.seconds}, read_data_directory(data).tokenizer
    for split, target in (("test", "en"), ("test1", "ja")):
        generate = ["fairseq-generate", binary_data, "--path", directory / "checkpoint_last.pt"]
        # With a batch size multiple, the fork's fairseq-generate drops the last few sentences.
        generate += ["--gen-subset", split, "--beam", 5, "--required-batch-size-multiple", 1]
        output = run_command(generate, TUNED_ALLOCATOR).output
        hypotheses = stock.parse_hypotheses(output, "H")
        lines = [tokenizer.restore(line.split(), target) for line in hypotheses]
        result[target] = score_dev_set(bench, lines, target)
    return result


def run_plugin_training(
    bench: Bench, name: str, version: Version, aux_tasks: str, updates: int
) -> Result:
    """Its clock includes dev BLEU during training."""
    data, directory = version.prepare_data(bench, CORPUS), bench.create_empty_directory(name)
    train = [*version.build_training_command(data, "tiny", aux_tasks), "--aux-ratio", 0.5, "--cpu"]
    timing = run_command([*train, "--max-update", updates, "--save-dir", directory], version.env)
    result = {"seconds": timing.seconds}
    for target in ("en", "ja"):
        generate = ["fairseq-generate", data, *version.plugin_flags, "-t", target, "--beam", 5]
        generate += ["--path", directory / "checkpoint_last.pt", "--gen-subset", "dev"]
        output = run_command(generate, version.env).output
        result[target] = score_dev_set(bench, stock.parse_hypotheses(output, "D"), target)
    return result


def compute_mean_bleu(result: Mapping[str, float]) -> float:
    return mean([result["en"], result["ja"]])


def select_stock_precision(bench: Bench) -> str:
    """The faster one on this CPU."""
    precisions = throughput.list_precisions()
    if len(precisions) == 1:
        return precisions[0]
    systems = throughput.list_stock_systems(bench, "tiny")
    runs = throughput.measure_systems(bench, "tiny", systems, 1).values()
    return max(zip((each[0]["speed"] for each in runs), precisions, strict=True))[1]


def main(
    bench: Bench,
    systems: Sequence[str] = tuple(SYSTEMS),
    baseline: Path | None = None,
    rates: Sequence[float] = RATES,
    first_updates: int | None = None,
) -> None:
    versions = [Version(), *find_baseline(bench, baseline)]
    precision, results = select_stock_precision(bench), {}
    for rate in rates:
        name = f"stock-{precision}-{rate}"
        measure = functools.partial(run_stock_training, bench, name, rate, precision)
        results[f"fairseq, {precision}, --lr {rate}"] = bench.measure_once(name, measure)
    peer = max(results.values(), key=compute_mean_bleu)

    for version in versions:
        for system in systems:
            aux_tasks, shortest = SYSTEMS[system]
            # The rate decays to zero, so each length is its own run: stop at the first good one.
            for updates in range(first_updates or shortest, STOCK_UPDATES, UPDATE_INCREMENT):
                name = f"{version.name}-{system}-{updates}"
                result = results[f"{version.name} tiny, {system}, {updates} updates"] = (
                    bench.measure_once(
                        name,
                        functools.partial(
                            run_plugin_training, bench, name, version, aux_tasks, updates
                        ),
                    )
                )
                if compute_mean_bleu(result) >= compute_mean_bleu(peer):
                    break

    def format_row(name: str, result: Result) -> list[str]:
        is_reached = compute_mean_bleu(result) >= compute_mean_bleu(peer)
        ratio = f"{peer['seconds'] / result['seconds']:.1f}x" if is_reached else "not reached"
        scores = (result["en"], result["ja"], compute_mean_bleu(result))
        return [name, *(f"{bleu:.2f}" for bleu in scores), f"{result['seconds']:.0f}", ratio]

    print_table(
        f"Time to tuned fairseq's dev BLEU on {CORPUS}",
        ["system", "ja-en", "en-ja", "mean", "seconds", "vs tuned fairseq"],
        [format_row(name, result) for name, result in results.items()],
    )


if __name__ == "__main__":
    parser = build_parser(__doc__, tuple(SYSTEMS))
    parser.add_argument(
        "--rates",
        type=float,
        nargs="+",
        default=RATES,
        help="fairseq's learning rates to try (default: %(default)s)",
    )
    parser.add_argument("--first-updates", type=int, help="the shortest run of tiny to try")
    options = parser.parse_args()
    main(
        Bench(options.corpora, options.work),
        options.parts or tuple(SYSTEMS),
        options.baseline,
        options.rates,
        options.first_updates,
    )
