"""What an experiment compares, and under which settings."""

import argparse
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from fairseq_aggmtl.experiments.presets import NO_TEXT_PROCESSING, PRESETS
from fairseq_aggmtl.multitask.tasks import parse_names
from fairseq_aggmtl.search.settings import DecodingConfig
from fairseq_aggmtl.storage.data import check_name
from fairseq_aggmtl.utils.errors import UserError

SWEEP_SEPARATOR = "@"  # systems named NAME@NUMBER are a sweep


@dataclass(frozen=True)
class System:
    name: str
    flags: list[str]

    @property
    def family(self) -> str:
        return self.name.partition(SWEEP_SEPARATOR)[0]

    @classmethod
    def parse(cls, text: str) -> "System":
        """From ``NAME: FLAGS``."""
        name, colon, flags = (part.strip() for part in text.partition(":"))
        family, separator, value = name.partition(SWEEP_SEPARATOR)
        if not colon or (separator and not value.replace(".", "", 1).isdecimal()):
            raise UserError(f"--system takes 'NAME: FLAGS' or 'NAME@NUMBER: FLAGS', not {text!r}")
        check_name(family.replace("+", "_"), "system")
        return cls(name, split_flags(flags))


@dataclass(frozen=True, kw_only=True)
class ExperimentConfig:
    name: str = "experiment"
    systems: Sequence[System]  # the first is the baseline, and makes the synthetic corpora
    flags: Sequence[str] = ()  # for every system's fairseq-train
    preset: str = "tiny"
    seeds: int = 3
    updates: int | None = None
    pairs: int | None = None
    keep_vocabulary: bool = False  # with ``pairs``: that of all pairs, not one of the sample
    split: str = "test"
    beam: int = DecodingConfig.beam
    ensemble: bool = False
    mono: Mapping[str, Path] = field(default_factory=dict)  # by language
    mono_styles: Mapping[str, str] = field(default_factory=dict)
    encoding: str | None = None  # of the monolingual text
    augment_flags: Sequence[str] = ()
    shards: int = 1
    text_processing: bool | None = None  # None is decided by ``resolve_text_processing``

    def __post_init__(self) -> None:
        check_name(self.name, "table")
        if self.keep_vocabulary and not self.pairs:
            raise UserError("--keep-vocabulary needs --pairs")
        if len({system.name for system in self.systems}) < len(self.systems):
            raise UserError("two systems have the same name; give each its own")
        for system in self.systems:
            known = parse_known_flags([*system.flags, *self.flags])
            if known.seed or known.save_dir:
                raise UserError("each cell has its own --seed and --save-dir; leave them out")
            if parse_known_flags(system.flags).directions:
                raise UserError("all systems need the same --directions; give it after --")

    def select_systems(self, names: str) -> "ExperimentConfig":
        """With the baseline, and the systems or sweeps that ``names`` lists."""
        known = [name for system in self.systems for name in (system.family, system.name)]
        selected_names = set(parse_names(names, dict.fromkeys(known), "--only"))
        others = (each for each in self.systems[1:] if {each.family, each.name} & selected_names)
        return replace(self, systems=[self.systems[0], *others])

    def resolve_text_processing(self, data_has_text_processing: bool) -> "ExperimentConfig":
        """The default is the data's, so an experiment of an earlier release keeps its cells."""
        if NO_TEXT_PROCESSING in (*self.format_preset().split(), *self.flags):
            if self.text_processing:
                raise UserError(
                    f"--text-processing contradicts {NO_TEXT_PROCESSING}, which is in --preset "
                    f"{self.preset} or after --; remove one of them"
                )
            return replace(self, text_processing=False)
        if self.text_processing is None:
            return replace(self, text_processing=data_has_text_processing)
        return self

    def add_text_processing_flag(self, flags: Sequence[str]) -> list[str]:
        is_needed = self.text_processing is False and NO_TEXT_PROCESSING not in flags
        return [*flags, NO_TEXT_PROCESSING] if is_needed else list(flags)

    @property
    def table_name(self) -> str:
        sizes = ((self.pairs, "pairs"), (self.updates, "updates"))
        return "-".join([self.name, *(f"{count}-{unit}" for count, unit in sizes if count)])

    def format_preset(self) -> str:
        return PRESETS[self.preset].format_flags(until_flat=not self.updates)

    def build_training_flags(self, system: System) -> list[str]:
        preset = self.format_preset().split()
        length_flags = (
            f"--max-update {self.updates} --max-epoch 0 --patience 0" if self.updates else ""
        )
        flags = [*preset, *length_flags.split(), *self.flags, *system.flags]
        return self.add_text_processing_flag(flags)


def split_flags(text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError:
        raise UserError(f"{text!r} has a quote that is not closed") from None


def parse_known_flags(flags: Sequence[str]) -> argparse.Namespace:
    """The few flags of fairseq-train that decide which cells there are, and where they run."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    for flag in ("--synthetic", "--directions", "--seed", "--save-dir", "--distributed-world-size"):
        parser.add_argument(flag, nargs="?")
    return parser.parse_known_args(flags)[0]


def uses_synthetic(flags: Sequence[str]) -> bool:
    return parse_known_flags(flags).synthetic not in (None, "none")
