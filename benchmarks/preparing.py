"""KFTT from raw text to binarized data, against the usual chain of commands; and each reader."""

import csv
import functools
import json
import lzma
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path
from xml.sax.saxutils import escape

import ipadic
import openpyxl

from benchmarks.bench import Bench, Command, print_table, run_command
from fairseq_aggmtl.readers.corpus_reader import CorpusReader
from fairseq_aggmtl.utils.workers import count_available_cores

MERGES = 32_000
SPLITS = ("train", "dev", "test")
READER_PAIRS = 50_000


def write_raw_text(bench: Bench) -> Path:
    directory = bench.create_empty_directory("kftt-raw")
    for packed in (bench.corpora / "kftt").glob("*.xz"):
        (directory / packed.stem).write_bytes(lzma.decompress(packed.read_bytes()))
    return directory


def measure_usual_chain(bench: Bench) -> float:
    script = Path(__file__).with_name("usual_chain.sh")
    command = [
        script,
        write_raw_text(bench),
        bench.create_empty_directory("chain"),
        ipadic.DICDIR,
        MERGES,
        count_available_cores(),
    ]
    return run_command(command).seconds


def measure_total_memory(command: Command) -> dict[str, float]:
    """The peak is of the command and its workers together, shared pages counted once."""
    with ThreadPoolExecutor(1) as pool:
        timing, peak = pool.submit(run_command, command), 0
        while not timing.done():
            found = subprocess.run(
                ["pgrep", "-f", "aggmtl prepare"], capture_output=True, text=True
            )
            peak = max(peak, sum(map(_read_pss_kb, found.stdout.split())))
            time.sleep(1)
    return {"seconds": timing.result().seconds, "peak_mb": peak / 1024}


def _read_pss_kb(pid: str) -> int:
    try:
        return int(Path(f"/proc/{pid}/smaps_rollup").read_text().split("Pss:")[1].split()[0])
    except (OSError, IndexError):  # it has just ended
        return 0


def measure_prepare(bench: Bench, times: int) -> dict[str, float]:
    text = write_raw_text(bench)
    for path in text.glob("train.*"):
        path.write_bytes(path.read_bytes() * times)
    splits = [f"--{split}={text / split}" for split in SPLITS]
    out = bench.create_empty_directory("prepared")
    return measure_total_memory(
        ["aggmtl", "prepare", "--lang", "en", *splits, "--bpe-merges", MERGES, "--out", out]
    )


def measure_readers(bench: Bench) -> dict[str, float]:
    rows = CorpusReader(bench.corpora / "kftt/train", ("ja", "en")).read_rows()
    pairs = [row.texts for row in islice(rows, READER_PAIRS)]
    directory = bench.create_empty_directory("formats")
    unit = '<tu><tuv xml:lang="ja"><seg>{}</seg></tuv><tuv xml:lang="en"><seg>{}</seg></tuv></tu>'
    texts = {
        "paired.ja": [ja for ja, _ in pairs],
        "paired.en": [en for _, en in pairs],
        "table.tsv": ["\t".join(pair) for pair in pairs],
        "table.jsonl": [json.dumps({"ja": ja, "en": en}, ensure_ascii=False) for ja, en in pairs],
        "table.tmx": [
            "<tmx><body>",
            *(unit.format(*map(escape, pair)) for pair in pairs),
            "</body></tmx>",
        ],
    }
    for name, lines in texts.items():
        (directory / name).write_text("\n".join(lines), encoding="utf-8")
    with (directory / "table.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(pairs)
    book = openpyxl.Workbook()
    for pair in pairs:
        book.active.append(pair)
    book.save(directory / "table.xlsx")

    speeds = {}
    for name in ("paired", *(f"table.{kind}" for kind in ("tsv", "csv", "jsonl", "tmx", "xlsx"))):
        start = time.perf_counter()
        count = sum(1 for _ in CorpusReader(directory / name, ("ja", "en")).read_rows())
        speeds[name] = count / (time.perf_counter() - start)
    return speeds


def main(bench: Bench) -> None:
    chain = bench.measure_once("usual chain", functools.partial(measure_usual_chain, bench))
    once, tenfold = (
        bench.measure_once(f"prepare x{n}", functools.partial(measure_prepare, bench, n))
        for n in (1, 10)
    )
    start = bench.measure_once(
        "stem start",
        lambda: min(run_command(["aggmtl", "stem", "-i", __file__]).seconds for _ in range(5)),
    )
    print_table(
        f"Preparing KFTT with {MERGES:,} merges and stems",
        ["what", "seconds", "ratio", "peak MB"],
        [
            ["the usual chain", f"{chain:.0f}", "", ""],
            [
                "aggmtl prepare",
                f"{once['seconds']:.0f}",
                f"{chain / once['seconds']:.1f}x",
                f"{once['peak_mb']:.0f}",
            ],
            [
                "the same, train repeated ten times",
                f"{tenfold['seconds']:.0f}",
                "",
                f"{tenfold['peak_mb']:.0f}",
            ],
            ["aggmtl stem on a short file, start to exit", f"{start:.2f}", "", ""],
        ],
    )
    speeds = bench.measure_once("readers", functools.partial(measure_readers, bench))
    print_table(
        "Readers", ["form", "KFTT pairs a second"], [[n, f"{s:,.0f}"] for n, s in speeds.items()]
    )
