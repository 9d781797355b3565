"""What every benchmark needs: timed commands, prepared corpora, and results that survive a stop."""

import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from fairseq_aggmtl.utils.atomic import write_text

TUNED_ALLOCATOR = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": "4294967296"}
PLUGIN = ["--user-dir", "fairseq_aggmtl", "--task", "agg_multitask"]

Command = Sequence[object]


class Timing(NamedTuple):
    seconds: float
    peak_mb: float  # of the largest process
    output: str
    line_times: list[float]  # when each line of output arrived


@dataclass(frozen=True)
class Bench:
    corpora: Path
    work: Path

    def measure_once(self, name: str, measure: Callable[[], Any]) -> Any:
        """``measure()``, or what it gave in an earlier, interrupted run in the same directory."""
        path = self.work / "results" / f"{name}.json"
        if not path.exists():
            print(f"measuring {name}", file=sys.stderr, flush=True)
            path.parent.mkdir(parents=True, exist_ok=True)
            write_text(path, json.dumps(measure()))
        return json.loads(path.read_text())

    def create_empty_directory(self, name: str) -> Path:
        shutil.rmtree(self.work / name, ignore_errors=True)
        (self.work / name).mkdir(parents=True)
        return self.work / name

    def prepare_data(self, corpus: str, *flags: str) -> Path:
        out = self.work / "-".join([corpus, *(flag.strip("-") for flag in flags)])
        if not out.exists():
            splits = [
                f"--{split}={self.corpora / corpus / split}" for split in ("train", "dev", "test")
            ]
            lang = "zh" if corpus.endswith("-zh") else "en"
            run_command(["aggmtl", "prepare", "--lang", lang, *splits, "--out", out, *flags])
        return out


def run_command(command: Command, env: Mapping[str, str] | None = None) -> Timing:
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    start = time.perf_counter()
    process = subprocess.Popen(
        list(map(str, command)),
        env={**os.environ, "PATH": path, "PYTHONUNBUFFERED": "1", **(env or {})},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
    )
    arrivals = [(line, time.perf_counter() - start) for line in process.stdout or ()]
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    output = "".join(line for line, _ in arrivals)
    if status:
        raise SystemExit(f"{' '.join(map(str, command))} failed:\n{output[-3000:]}")
    return Timing(seconds, usage.ru_maxrss / 1024, output, [when for _, when in arrivals])


def get_preset_flags(name: str) -> list[str]:
    return run_command(["aggmtl", "preset", name]).output.split()


def print_table(title: str, header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    print(f"\n{title}\n")
    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(map(str, row)), "|", flush=True)
