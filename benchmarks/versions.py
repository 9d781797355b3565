"""This plugin, or a checkout of an earlier version run in the same environment."""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks.bench import PLUGIN, Bench, Command, run_command


@dataclass(frozen=True)
class Version:
    checkout: Path | None = None

    @property
    def name(self) -> str:
        return "baseline" if self.checkout else "current"

    @property
    def env(self) -> dict[str, str]:
        return {"PYTHONPATH": str(self.checkout)} if self.checkout else {}

    @property
    def plugin_flags(self) -> Command:
        return (
            [*PLUGIN, "--user-dir", self.checkout / "fairseq_aggmtl"] if self.checkout else PLUGIN
        )

    def prepare_data(self, bench: Bench, corpus: str, *flags: str) -> Path:
        """An earlier version cannot read today's data directories, so it prepares its own."""
        if not self.checkout:
            return bench.prepare_data(corpus, *flags)
        out = bench.work / f"{corpus}-{self.name}"
        if not out.exists():
            splits = [f"--{split}={bench.corpora / corpus / split}" for split in ("train", "dev")]
            command = ["aggmtl", "prepare", "--lang", "en", *splits, "--out", out, *flags]
            run_command(command, self.env)
        return out

    def build_training_command(self, data: Path, preset_name: str, aux_tasks: str) -> Command:
        preset = run_command(["aggmtl", "preset", preset_name], self.env).output.split()
        return ["fairseq-train", data, *self.plugin_flags, *preset, "--aux-tasks", aux_tasks]


def find_baseline(bench: Bench, checkout: Path | None) -> list[Version]:
    """The version in ``checkout`` or else in WORK/baseline, if there is one."""
    directory = (checkout or bench.work / "baseline").resolve()
    if (directory / "fairseq_aggmtl").is_dir():
        return [Version(directory)]
    if checkout:
        raise SystemExit(f"--baseline {checkout} has no fairseq_aggmtl/; give a checkout's root")
    return []


def build_parser(description: str | None, parts: Sequence[str]) -> argparse.ArgumentParser:
    """The arguments that the training benchmarks share. ``parts`` are what a user may select."""
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("corpora", type=_resolve_path, help="as for python -m benchmarks")
    parser.add_argument("work", type=_resolve_path, help="what is already measured there is kept")

    def parse_part(part: str) -> str:  # on Python 3.12, ``choices`` would refuse an empty list
        if part not in parts:
            raise argparse.ArgumentTypeError(f"{part} is not one of {', '.join(parts)}")
        return part

    parser.add_argument(
        "parts", nargs="*", type=parse_part, help=f"any of {', '.join(parts)} (default: all)"
    )
    parser.add_argument(
        "--baseline",
        type=Path,
        metavar="CHECKOUT",
        help="an earlier version to measure too (default: WORK/baseline, if it exists)",
    )
    return parser


def _resolve_path(path: str) -> Path:
    return Path(path).resolve()
