"""python -m benchmarks CORPORA WORK [SUITE...]"""

import argparse
import importlib
from pathlib import Path

from benchmarks.bench import Bench
from fairseq_aggmtl.compat.allocator import keep_freed_memory

SUITES = (
    "time_to_bleu",
    "throughput",
    "decoding",
    "pair_scoring",
    "preparing",
    "text",
    "real_text",
    "error_checks",
    "scale",
    "commands",
)

parser = argparse.ArgumentParser(
    prog="python -m benchmarks", description="Print the tables of docs/performance.md."
)
parser.add_argument(
    "corpora", type=Path, help="holds tatoeba-en, tatoeba-zh, jec and kftt, as SPLIT.LANG.xz"
)
parser.add_argument(
    "work", type=Path, help="a scratch directory; what is already measured there is kept"
)
parser.add_argument(
    "suites", nargs="*", default=SUITES, help=f"any of {', '.join(SUITES)} (default: all)"
)
arguments = parser.parse_args()
keep_freed_memory()  # as the commands do, for the decoders that run in this process
for suite in arguments.suites:
    importlib.import_module(f"benchmarks.{suite}").main(
        Bench(arguments.corpora.resolve(), arguments.work.resolve())
    )
