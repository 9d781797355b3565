"""recipes/adapt_model.sh against plain fine-tuning, with 3,000 pairs of two domains.

python -m benchmarks.adapting CORPORA WORK RUN DATA [jec kftt]

RUN and DATA are those that recipes/quickstart.sh makes from tatoeba-en.
"""

import argparse
import functools
import random
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from benchmarks.bench import PLUGIN, Bench, get_preset_flags, print_table, run_command
from fairseq_aggmtl import Translator, score
from fairseq_aggmtl.readers.text_files import read_lines
from fairseq_aggmtl.storage.data import read_data_directory
from fairseq_aggmtl.storage.run import find_checkpoint, read_history
from fairseq_aggmtl.utils.atomic import write_text

RECIPE = Path(__file__).parents[1] / "recipes/adapt_model.sh"
DOMAINS = {"jec": range(1000), "kftt": range(5, 16)}  # the English words of a selected pair
TRAINING_PAIRS, HELD_OUT_PAIRS = 3000, 1000
RATES = (0.003, 0.006, 0.0015)
# The recipe's own minibatch size, and about as many passes over the domain's pairs.
PLAIN_FLAGS = ["--max-tokens", 3000, "--dropout", 0.1, "--max-epoch", 6, "--aux-tasks", "none"]
LANGUAGES = ("ja", "en")

Text = Mapping[str, Sequence[str]]  # by language


def split_domain(bench: Bench, domain: str) -> Text:
    """Writes the training pairs, and returns held-out pairs that share no sentence with them."""
    sides = (read_lines(bench.corpora / domain / f"train.{lang}.xz") for lang in LANGUAGES)
    pairs = [pair for pair in zip(*sides, strict=True) if len(pair[1].split()) in DOMAINS[domain]]
    random.Random(0).shuffle(pairs)
    training = pairs[:TRAINING_PAIRS]
    seen = {sentence for pair in training for sentence in pair}
    held_out = [pair for pair in pairs[TRAINING_PAIRS:] if seen.isdisjoint(pair)][:HELD_OUT_PAIRS]
    bench.work.mkdir(parents=True, exist_ok=True)
    for lang, lines in zip(LANGUAGES, zip(*training, strict=True), strict=True):
        write_text(bench.work / f"{domain}.{lang}", "".join(f"{line}\n" for line in lines))
    return dict(zip(LANGUAGES, zip(*held_out, strict=True), strict=True))


def score_model(model: Path, text: Text, style: str | None = None) -> list[float]:
    """BLEU into English and into Japanese, with the default search."""
    translator = Translator.load(model)
    return [
        score(translator.translate(text[source], to=target, style=style), text[target], target).bleu
        for source, target in (LANGUAGES, LANGUAGES[::-1])
    ]


def run_recipe(bench: Bench, domain: str, run: Path, data: Path) -> float:
    work = bench.create_empty_directory(f"{domain}-recipe")
    return run_command([RECIPE, run, data, bench.work / domain, "--work", work]).seconds


def run_plain_fine_tuning(
    bench: Bench, domain: str, run: Path, data: Path, rate: float
) -> dict[str, Any]:
    """On the recipe's training and dev pairs, with no general pairs and no new symbols."""
    work, corpus = bench.create_empty_directory(f"{domain}-plain-{rate}"), bench.work / domain
    add = ["--add", "domain", "--train", corpus, "--hold-out", "auto", "--no-extend-vocabulary"]
    train = ["fairseq-train", work / "data", *PLUGIN, *get_preset_flags("tiny"), *PLAIN_FLAGS]
    train += ["--finetune-from-model", find_checkpoint(run, None), "--lr", rate]
    train += ["--valid-subset", "domain-dev", "--validate-interval", 2, "--save-interval", 2]
    commands = (
        ["aggmtl", "adapt", "init", run, data, corpus, "--work", work],
        ["aggmtl", "prepare", *add, "--out", work / "data"],
        [*train, "--save-dir", work / "model"],
    )
    seconds = sum(run_command(command).seconds for command in commands)
    dev_bleu = max(each.mean_bleu for each in read_history(work / "model"))
    return {"seconds": seconds, "dev_bleu": dev_bleu, "rate": rate}


def main(
    bench: Bench, run: Path, data: Path, domains: Sequence[str], rates: Sequence[float]
) -> None:
    dev = read_data_directory(data).get_corpus("dev")
    general = {lang: dev.read_raw_lines(lang) or [] for lang in LANGUAGES}

    def measure(name: str, function: Any, *arguments: Any) -> Any:
        return bench.measure_once(f"adapting {name}", functools.partial(function, *arguments))

    general_before = measure("before on general", score_model, run, general)
    for domain in domains:
        held_out = split_domain(bench, domain)
        before = measure(f"before on {domain}", score_model, run, held_out) + general_before
        recipe_seconds = measure(f"{domain}-recipe", run_recipe, bench, domain, run, data)
        plain_runs = [
            measure(f"{domain}-plain-{rate}", run_plain_fine_tuning, bench, domain, run, data, rate)
            for rate in rates
        ]
        systems = [("adapt_model.sh", f"{domain}-recipe", recipe_seconds)]
        if plain_runs:
            best = max(plain_runs, key=lambda each: each["dev_bleu"])
            label = f"plain fine-tuning, --lr {best['rate']}"
            systems.append((label, f"{domain}-plain-{best['rate']}", best["seconds"]))

        rows = [["the general model", *(f"{bleu:.1f}" for bleu in before), ""]]
        for label, name, seconds in systems:
            model = bench.work / name / "model"
            after = measure(f"{name} on {domain}", score_model, model, held_out)
            after += measure(f"{name} on general", score_model, model, general)
            cells = (
                f"{new:.1f} ({new - old:+.1f})" for old, new in zip(before, after, strict=True)
            )
            rows.append([label, *cells, f"{seconds:.0f}"])
        header = [f"{text} {pair}" for text in (domain, "general") for pair in ("ja-en", "en-ja")]
        print_table(f"BLEU after adapting to {domain}", ["system", *header, "seconds"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    for argument in ("corpora", "work", "run", "data"):
        parser.add_argument(argument, type=Path)
    parser.add_argument("domains", nargs="*", choices=DOMAINS, help="(default: both)")
    parser.add_argument(
        "--rates",
        type=float,
        nargs="*",
        default=RATES,
        help="plain fine-tuning's learning rates to try (default: %(default)s)",
    )
    options = parser.parse_args()
    main(
        Bench(options.corpora.resolve(), options.work.resolve()),
        options.run,
        options.data,
        options.domains or list(DOMAINS),
        options.rates,
    )
