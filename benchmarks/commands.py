"""Every command and Python entry point, on a small and a large input that nothing is tuned to."""

import functools
import time
from collections.abc import Callable, Iterator, Sequence
from itertools import batched
from pathlib import Path

import fairseq_aggmtl
from benchmarks.bench import PLUGIN, Bench, Command, get_preset_flags, print_table, run_command
from fairseq_aggmtl.readers.text_files import read_lines
from fairseq_aggmtl.utils.atomic import write_text

SENTENCES_A_PARAGRAPH = 20
INPUTS = ("jec dev", "KFTT dev", "paragraphs")


def write_inputs(bench: Bench) -> list[Path]:
    """A prefix for each of INPUTS. The paragraphs are KFTT dev again, in longer lines."""
    directory = bench.create_empty_directory("inputs")
    for lang, space in (("ja", ""), ("en", " ")):
        jec, kftt = (
            list(read_lines(bench.corpora / c / f"dev.{lang}.xz")) for c in ("jec", "kftt")
        )
        paragraphs = map(space.join, batched(kftt, SENTENCES_A_PARAGRAPH))
        for name, lines in zip(INPUTS, (jec, kftt, paragraphs), strict=True):
            write_text(directory / f"{name}.{lang}", "".join(f"{line}\n" for line in lines))
    return [directory / name for name in INPUTS]


def list_text_commands(
    bench: Bench, model: Path, export: Path, prefix: Path
) -> Iterator[tuple[str, Command]]:
    ja, en = f"{prefix}.ja", f"{prefix}.en"
    output, out = Path(f"{prefix}.output"), bench.create_empty_directory("outputs")
    yield "tokenize ja", ["aggmtl", "tokenize", "--lang", "ja", "-i", ja]
    yield "tokenize en", ["aggmtl", "tokenize", "--lang", "en", "-i", en]
    yield "detokenize", ["aggmtl", "detokenize", "--lang", "en", "-i", en]
    yield "stem", ["aggmtl", "stem", "-i", ja]
    yield "translate, a run", ["aggmtl", "translate", model, "--to", "ja", "-i", en]
    yield "translate, an export", ["aggmtl", "translate", export, "--to", "ja", "-i", en]
    lines = fairseq_aggmtl.Translator.load(export).translate(read_lines(Path(en)), to="ja")
    write_text(output, "".join(f"{line}\n" for line in lines))
    scoring = ["aggmtl", "score", "--lang", "ja", "--ref", ja, output]
    yield "score", scoring
    yield "score, two files", [*scoring, ja]
    yield "score --ribes", [*scoring, "--ribes"]
    yield "score --source", [*scoring, "--source", en]
    pairs = ["--to", "ja", "--source", en, "--target", ja]
    yield "score-pairs, a run", ["aggmtl", "score-pairs", model, *pairs]
    sheet = ["--source", en, "--out", out / "sheet.xlsx"]
    yield "pairwise sheet", ["aggmtl", "pairwise", "sheet", output, ja, *sheet]


def list_python_calls(
    model: Path, export: Path, prefix: Path
) -> Iterator[tuple[str, Callable[[], object]]]:
    ja, en = (list(read_lines(Path(f"{prefix}.{lang}"))) for lang in ("ja", "en"))
    fairseq_aggmtl.tokenize("Warm.", "en")
    yield "stem()", lambda: list(map(fairseq_aggmtl.stem, ja))
    yield "tokenize(), en", lambda: [fairseq_aggmtl.tokenize(line, "en") for line in en]
    yield "score()", lambda: fairseq_aggmtl.score(ja[::-1], ja, "ja")
    for name, path in (("a run", model), ("an export", export)):
        translate = functools.partial(fairseq_aggmtl.Translator.load(path).translate, to="ja")
        translate(en[:1])
        calls = ([line] for line in en[:20])
        yield (
            f"translate(), {name}, 20 calls of a line",
            functools.partial(list, map(translate, calls)),
        )


def list_directory_commands(bench: Bench, data: Path, model: Path) -> Iterator[tuple[str, Command]]:
    out, jec = bench.create_empty_directory("outputs"), bench.corpora / "jec"
    for lang in ("en", "zh"):
        yield (
            f"prepare, {lang}",
            ["aggmtl", "prepare", "--lang", lang, "--train", jec / "train", "--out", out / lang],
        )
    adding = ["--add", "more", "--train", jec / "dev", "--out", out / "en"]
    yield "prepare --add, 250 pairs", ["aggmtl", "prepare", *adding]
    mono = ["--mono", jec / "train.ja.xz", "--lang", "ja", "--data", out / "en"]
    yield "augment, 4,804 lines", ["aggmtl", "augment", model, *mono]
    yield "average", ["aggmtl", "average", model, "--force", "--out", out / "mean.pt"]
    yield "export", ["aggmtl", "export", model, "--out", out / "export"]
    yield "tune-search", ["aggmtl", "tune-search", out / "export", "--data", data]
    systems = ["--system", "a:", "--system", "b: --lr 1", "--dry-run"]
    yield "experiment --dry-run", ["aggmtl", "experiment", data, out / "work", *systems]
    yield "--help", ["aggmtl", "--help"]


def measure_call(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def build_text_rows(bench: Bench, model: Path, export: Path) -> dict[str, list[float]]:
    rows: dict[str, list[float]] = {}
    for prefix in write_inputs(bench):
        for name, command in list_text_commands(bench, model, export, prefix):
            rows.setdefault(name, []).append(run_command(command).seconds)
        for name, call in list_python_calls(model, export, prefix):
            rows.setdefault(name, []).append(measure_call(call))
    return rows


def main(bench: Bench) -> None:
    data, model, export = (
        bench.prepare_data("jec"),
        bench.work / "jec-run",
        bench.work / "jec-export",
    )
    length = ["--max-update", 250, "--save-interval-updates", 50, "--disable-validation"]
    run_command(
        ["fairseq-train", data, *PLUGIN, *get_preset_flags("tiny"), *length, "--save-dir", model]
    )
    run_command(["aggmtl", "export", model, "--out", export])

    def show(title: str, header: Sequence[str], rows: dict[str, list[float]]) -> None:
        cells = [[name, *(f"{each:.2f}" for each in seconds)] for name, seconds in rows.items()]
        print_table(title, ["seconds", *header], cells)

    show(
        "On text",
        INPUTS,
        bench.measure_once("commands on text", lambda: build_text_rows(bench, model, export)),
    )
    on_jec = bench.measure_once(
        "commands on directories",
        lambda: {
            name: [run_command(command).seconds]
            for name, command in list_directory_commands(bench, data, model)
        },
    )
    show("On directories", ["jec"], on_jec)
