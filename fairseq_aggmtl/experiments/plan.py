"""Converts an ``ExperimentConfig`` into cells.

A directory's name ends in a fingerprint of its inputs. So equal cells are shared, even
between experiments, and a changed setting can never find an old result.
"""

import functools
from collections.abc import Iterable, Sequence
from pathlib import Path

from fairseq_aggmtl.augmentation.directions import format_job_label, list_directions
from fairseq_aggmtl.experiments.design import (
    ExperimentConfig,
    System,
    parse_known_flags,
    uses_synthetic,
)
from fairseq_aggmtl.experiments.digests import (
    compute_cell_digest,
    compute_digest,
    describe_data,
    describe_flags,
    describe_training_flags,
)
from fairseq_aggmtl.experiments.evaluation_sets import (
    read_raw_texts,
    select_directions,
    select_evaluation_sets,
)
from fairseq_aggmtl.experiments.table import RUN, TRAINED, Row, Table
from fairseq_aggmtl.preprocessing.subset import (
    compute_sample_share,
    copy_data,
    learn_sample_tokenizer,
)
from fairseq_aggmtl.preprocessing.validation import validate_source
from fairseq_aggmtl.readers.corpus_reader import CorpusReader
from fairseq_aggmtl.storage.data import CORPORA, Corpus, DataDirectory
from fairseq_aggmtl.storage.fairseq_encoding import check_raw_text_support
from fairseq_aggmtl.tokenization.tokenizer import CODES, Tokenizer
from fairseq_aggmtl.utils.atomic import lock_path, make_directory
from fairseq_aggmtl.utils.errors import UserError
from fairseq_aggmtl.workflow.cells import Cell, Command

_CELLS, _DATA = "cells", "data"
_PLUGIN = ["--user-dir", str(Path(__file__).parent.parent), "--task", "agg_multitask"]


class Plan:
    """The constructor writes no file; ``save`` does."""

    def __init__(self, config: ExperimentConfig, data: DataDirectory, work: Path) -> None:
        config = config.resolve_text_processing(data.tokenizer.pre_tokenizer.text_processing)
        self._config, self._data, self.work = config, data, work.absolute()
        check_raw_text_support(data.tokenizer, data.path)  # before any training
        self._sample_share = compute_sample_share(data, config.pairs)
        self._cells: dict[str, Cell] = {}
        self._copies: dict[Path, list[Corpus]] = {}
        self._relearns_vocabulary = self._sample_share < 1 and not config.keep_vocabulary
        if self._relearns_vocabulary:
            self._check_vocabulary_source()
        # The model that made a synthetic corpus has seen the pairs outside the sample.
        self._corpora = [
            c
            for c in data.corpora.values()
            if self._sample_share == 1 or c.record.role != "synthetic"
        ]
        self._real_directory = self._add_data_copy("real", self._corpora)
        self._evaluation_sets = select_evaluation_sets(
            config, data, self._list_styles(c for c in self._corpora if c.record.role != "test")
        )
        self._synthetic: tuple[Path, list[Path]] | None = None

        # Seed by seed, so that a report on a part of the work has every system in it.
        cells_by_seed = [
            [self._add_training_cell(system, seed) for system in config.systems]
            for seed in range(1, config.seeds + 1)
        ]
        rows = [
            self._build_row(system, cells)
            for system, *cells in zip(config.systems, *cells_by_seed, strict=True)
        ]
        sets, corpora = self._evaluation_sets, self._real_directory.relative_to(self.work) / CORPORA
        self.table = Table(
            config.table_name,
            self._describe_setting(),
            {direction: str(corpora / each.corpus.name) for direction, each in sets.items()},
            {direction: each.output_name for direction, each in sets.items()},
            rows,
            text_processing=bool(config.text_processing),
        )

    @property
    def unfinished(self) -> list[Cell]:
        return [cell for cell in self._cells.values() if cell.list_remaining()]

    def save(self) -> None:
        make_directory(self.work)
        with lock_path(self.work / _DATA, wait=True):
            for directory, corpora in self._copies.items():
                if not directory.exists():
                    copy_data(self._data, corpora, self._sample_share, self._tokenizer, directory)
            for cell in self.unfinished:
                cell.save()
            self.table.save(self.work)

    @functools.cached_property
    def _tokenizer(self) -> Tokenizer:
        if self._relearns_vocabulary:
            return learn_sample_tokenizer(self._data, self._sample_share)
        return self._data.tokenizer

    def _check_vocabulary_source(self) -> None:
        if not self._data.tokenizer.is_learned and CODES not in self._data.tokenizer.files:
            raise UserError(
                f"--pairs cannot relearn the vocabulary of {self._data.path} without {CODES}; "
                "use data from `aggmtl prepare`, or add --keep-vocabulary to keep that of all pairs"
            )

    def _list_styles(self, corpora: Iterable[Corpus]) -> list[str]:
        """The styles of ``corpora`` and of the monolingual text."""
        styles = filter(None, (corpus.record.style for corpus in corpora))
        return [*styles, *self._config.mono_styles.values()]

    def _add_data_copy(self, name: str, corpora: list[Corpus], *extra_inputs: object) -> Path:
        """The user's data directory is only read; training and augmentation work on a copy."""
        texts = [
            read_raw_texts(self._data, corpus) for corpus in corpora if corpus.record.role == "test"
        ]
        directory = (
            self.work
            / _DATA
            / f"{name}.{compute_digest(self._describe_data(corpora), texts, extra_inputs)}"
        )
        self._copies[directory] = corpora
        return directory

    def _describe_data(self, corpora: Sequence[Corpus]) -> list[object]:
        return describe_data(
            self._data.tokenizer,
            corpora,
            self._sample_share,
            relearns_vocabulary=self._relearns_vocabulary,
        )

    def _add_training_cell(self, system: System, seed: int) -> Cell:
        flags = [*self._config.build_training_flags(system), "--seed", str(seed)]
        if not self._list_styles(self._data.corpora.values()):
            flags = [flag for flag in flags if flag != "--no-style-tag"]  # it changes nothing
        directory, dependencies = self._real_directory, list[Path]()
        if self._config.mono and uses_synthetic(flags):
            directory, dependencies = self._synthetic = self._synthetic or self._add_augment_cells()
        elif uses_synthetic(flags) and all(c.record.role != "synthetic" for c in self._corpora):
            reason = f", since --pairs excludes the synthetic corpora of {self._data.path}"
            raise UserError(
                f"{system.name} needs monolingual text"
                f"{reason if self._data.select_by_role('synthetic') else ''}; give --mono LANG=FILE"
            )
        referenced_names = {"dev", *",".join(flags).replace("=", ",").split(",")}
        used_corpora = [
            c
            for c in self._copies[directory]
            if c.record.role != "test" or {c.name, c.record.split} & referenced_names
        ]
        inputs = [
            self._describe_data(used_corpora),
            describe_training_flags(self._config, flags),
            directory.name if dependencies else None,
        ]
        cell = self._get_cell_directory(f"{system.name}-seed{seed}", inputs)
        arguments = [
            "fairseq-train",
            str(directory),
            *_PLUGIN,
            *flags,
            "--save-dir",
            str(cell / RUN),
        ]
        return self._add_cell(
            cell,
            [Command(arguments, TRAINED), *self._build_translation_commands(system, [cell])],
            dependencies,
        )

    def _add_augment_cells(self) -> tuple[Path, list[Path]]:
        """The data directory that will hold the synthetic corpora, and the outputs of its cells."""
        config, baseline = self._config, self._config.systems[0]
        if uses_synthetic(config.build_training_flags(baseline)):
            raise UserError(f"{baseline.name} makes the synthetic text, so it cannot train on it")
        has_directions_flag = parse_known_flags(config.flags).directions not in (None, "both")
        teacher = self._add_training_cell(
            System("teacher", [*baseline.flags, "--directions", "both"])
            if has_directions_flag
            else baseline,
            1,
        ).directory
        jobs = self._list_augment_jobs()
        directory = self._add_data_copy(
            "synthetic",
            [
                corpus
                for corpus in self._copies[self._real_directory]
                if corpus.record.role != "synthetic"
            ],
            teacher.suffix,
            {label: describe_flags(flags) for label, flags in jobs.items()},
        )
        outputs = []
        for label, flags in jobs.items():
            for shard in range(config.shards):
                arguments = [
                    "aggmtl",
                    "augment",
                    str(teacher / RUN),
                    *flags,
                    "--data",
                    str(directory),
                ]
                arguments += ["--num-shards", str(config.shards), "--shard-id", str(shard)]
                cell = self._get_cell_directory(
                    f"augment-{label}-{shard}", [directory.name, label, shard, config.shards]
                )
                outputs += self._add_cell(
                    cell, [Command(arguments, "done")], [teacher / TRAINED]
                ).list_outputs()
        return directory, outputs

    def _list_augment_jobs(self) -> dict[str, list[str]]:
        """The flags of `aggmtl augment` for each synthetic corpus, by its label."""
        config, data = self._config, self._data
        resolve = data.tokenizer.resolve_language
        styles = {resolve(lang): style for lang, style in config.mono_styles.items()}
        trained_languages = {lang for each in select_directions(config, data) for lang in each}
        jobs = {}
        for lang, path in config.mono.items():
            source = resolve(lang)
            reader = CorpusReader(path, (source,), [config.encoding] if config.encoding else [])
            validate_source(reader, data.tokenizer.pre_tokenizer.tokenized)  # before any training
            optional = {"--style": styles.get(source), "--encoding": config.encoding}
            flags = ["--mono", str(path.absolute()), "--lang", source, *config.augment_flags]
            flags += [f"{flag}={value}" for flag, value in optional.items() if value]
            flags = config.add_text_processing_flag(flags)
            directions = list_directions(data, source)
            for direction in directions:
                if trained_languages.issuperset(direction):
                    target_flags = ["--to", direction.target] if len(directions) > 1 else []
                    jobs[format_job_label(data, direction)] = [*flags, *target_flags]
        if not jobs:
            raise UserError("no --mono text is in a language of --directions; give one that is")
        return jobs

    def _build_row(self, system: System, cells: Sequence[Cell]) -> Row:
        members, ensemble = [cell.directory for cell in cells], None
        if self._config.ensemble and len(cells) > 1:
            directory = self._get_cell_directory(
                f"{system.name}-ensemble", [each.suffix for each in members]
            )
            self._add_cell(
                directory,
                self._build_translation_commands(system, members),
                [each / TRAINED for each in members],
            )
            ensemble = f"{_CELLS}/{directory.name}"
        directories = [f"{_CELLS}/{each.name}" for each in members]
        return Row(system.name, " ".join(system.flags), directories, ensemble)

    def _build_translation_commands(self, system: System, cells: Sequence[Path]) -> list[Command]:
        has_style_tag = "--no-style-tag" not in self._config.build_training_flags(system)
        runs = [str(cell / RUN) for cell in cells]
        commands = []
        for (source, target), each in self._evaluation_sets.items():
            text = self._real_directory / CORPORA / each.corpus.name / f"{source}.txt"
            arguments = ["aggmtl", "translate", *runs, "--from", source, "--to", target]
            arguments += ["--beam", str(self._config.beam), "--input", str(text)]
            arguments = self._config.add_text_processing_flag(arguments)
            style = each.style if has_style_tag else None
            commands.append(
                Command(
                    arguments, each.output_name, writes_stdout=True, style=style, style_run=runs[0]
                )
            )
        return commands

    def _get_cell_directory(self, label: str, inputs: object) -> Path:
        suffix = f".{compute_cell_digest(inputs)}"
        if suffix in self._cells:
            return self._cells[suffix].directory
        directory = self.work / _CELLS
        return next(directory.glob(f"*{suffix}"), directory / f"{label}{suffix}")

    def _add_cell(self, directory: Path, commands: list[Command], dependencies: list[Path]) -> Cell:
        return self._cells.setdefault(directory.suffix, Cell(directory, commands, dependencies))

    def _describe_setting(self) -> str:
        config = self._config
        pairs = config.pairs or sum(c.record.lines for c in self._data.select_by_role("train"))
        length = (
            f"for {config.updates:,} updates" if config.updates else "until dev BLEU stops rising"
        )
        vocabulary = " with the vocabulary of all pairs" if config.keep_vocabulary else ""
        styles = dict.fromkeys(each.style for each in self._evaluation_sets.values() if each.style)
        style = f", in the style {' or '.join(styles)} where a system has it" if styles else ""
        return (
            f"{' '.join([config.preset, *config.flags])} on {pairs:,} pairs{vocabulary}, "
            f"trained {length}; BLEU on {config.split} at beam {config.beam}{style}; "
            f"{'with' if config.text_processing else 'without'} text processing"
        )
