"""The readers of the corpora that the options of ``aggmtl prepare`` name."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from fairseq_aggmtl.languages.registry import STEMMED_LANGUAGE, get_language
from fairseq_aggmtl.preprocessing.add_task import AnnotatedSource
from fairseq_aggmtl.preprocessing.validation import detect_tokenized_languages
from fairseq_aggmtl.readers.annotations import find_annotation_file
from fairseq_aggmtl.readers.corpus_parts import find_corpus_parts
from fairseq_aggmtl.readers.corpus_reader import CorpusReader
from fairseq_aggmtl.readers.discovery import split_by_language
from fairseq_aggmtl.readers.language_detection import detect_corpus_languages, detect_text_language
from fairseq_aggmtl.utils.errors import UserError

SPLITS = ("train", "dev", "test")


@dataclass(frozen=True)
class Inputs:
    """Each ``option`` parameter is one of ``SPLITS``, or ``mono``."""

    given: Mapping[str, Sequence[Path]]  # by option; each is a prefix or a file
    implied: Mapping[str, Sequence[Path]]  # the dev and test parts of --train directories
    encodings: Sequence[str]
    columns: Sequence[str]
    first: int | None

    @classmethod
    def from_flags(cls, flags: Mapping[str, Any]) -> "Inputs":
        parts = {split: [find_corpus_parts(p, split) for p in flags[split]] for split in SPLITS}
        given = {split: [each[split] for each in parts[split]] for split in SPLITS}
        implied = {
            split: [each[split] for each in parts["train"] if split in each]
            for split in SPLITS
            if not given[split]
        }
        columns = flags["columns"].split(",") if flags["columns"] else ()
        given["mono"] = flags["mono"]
        return cls(given, implied, flags["encoding"], columns, flags["first"])

    def list_paths(self, option: str) -> Sequence[Path]:
        return self.given[option] or self.implied.get(option, ())

    def detect_languages(self) -> list[str]:
        detected = (
            detect_corpus_languages(path, self.encodings, self.columns)
            for path in self.given["train"]
        )
        return list(dict.fromkeys(chain.from_iterable(detected)))

    def detect_mono_language(self, candidates: Sequence[str]) -> str:
        paths = {
            detect_text_language(path, candidates, self.encodings): path
            for path in self.given["mono"]
        }
        if len(paths) > 1:
            described = " and ".join(f"{path} is {lang}" for lang, path in paths.items())
            raise UserError(f"{described}; give each language its own --add NAME")
        return next(iter(paths))

    def build_readers(self, option: str, langs: Sequence[str]) -> dict[str, list[CorpusReader]]:
        """By stream name, the readers of those corpora of ``option`` that have the language."""
        readers: dict[str, list[CorpusReader]] = {get_language(code).stream: [] for code in langs}
        for path in self.list_paths(option):
            for reader in self._open_corpus(path, option, langs):
                readers[reader.streams[-1]].append(reader)
        return {lang: each for lang, each in readers.items() if each}

    def list_annotated_sources(
        self, name: str, task_files: Sequence[Path], langs: Sequence[str]
    ) -> list[AnnotatedSource]:
        """``task_files`` has a file for each given corpus, or is empty if each is PREFIX.NAME."""
        corpora = [(option, path) for option, paths in self.given.items() for path in paths]
        if task_files and len(task_files) != len(corpora):
            raise UserError(
                f"--task-file is given {len(task_files)} times, for {len(corpora)} corpora; give "
                "one for each, in the order --train, --dev, --test, --mono"
            )
        given_count = len(corpora)
        corpora += [(option, path) for option, paths in self.implied.items() for path in paths]
        sources: list[AnnotatedSource] = []
        for index, (option, path) in enumerate(corpora):
            codes = langs
            if option == "mono":
                codes = [detect_text_language(path, [STEMMED_LANGUAGE, *langs], self.encodings)]
            readers = self._open_corpus(path, option, codes)
            has_file = index < len(task_files)
            if file := task_files[index] if has_file else find_annotation_file(readers[0], name):
                sources += (AnnotatedSource(reader, file) for reader in readers)
            elif index < given_count:
                raise UserError(f"{path} has no .{name} file beside it; give one with --task-file")
        return sources

    def _open_corpus(self, path: Path, option: str, langs: Sequence[str]) -> list[CorpusReader]:
        first = self.first if option in ("train", "mono") else None
        all_langs = tuple(langs) if option == "mono" else (STEMMED_LANGUAGE, *langs)
        return split_by_language(CorpusReader(path, all_langs, self.encodings, self.columns, first))


def find_tokenized_languages(option: str | None, readers: Sequence[CorpusReader]) -> list[str]:
    """Those that ``--tokenized`` names, and those that are tokenized in every training corpus."""
    langs = {lang for reader in readers for lang in reader.streams}
    declared = {get_language(code).stream for code in option.split(",")} if option else set()
    if not declared <= langs:
        raise UserError(f"--tokenized {option} must name only {', '.join(sorted(langs))}")
    raw_langs = set[str]()
    for reader in readers:
        raw_langs |= set(reader.streams).difference(detect_tokenized_languages(reader))
    return sorted(declared | (langs - raw_langs))


def refuse_flags(given: Mapping[str, str], names: Iterable[str], message: str) -> None:
    """``given`` maps the name of each parameter on the command line to its flag."""
    for name in filter(given.__contains__, names):
        raise UserError(message.format(flag=given[name]))
