"""A data directory: one tokenizer, and named corpora that never change."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from fairseq_aggmtl.storage.manifest import (
    DATA_MANIFEST,
    read_record,
    read_tokenizer,
    report_damage,
    write_record,
)
from fairseq_aggmtl.storage.streams import TokenStream
from fairseq_aggmtl.storage.user_tasks import TaskStream, read_task_streams
from fairseq_aggmtl.tokenization.tokenizer import Tokenizer
from fairseq_aggmtl.utils.digests import compute_files_digest
from fairseq_aggmtl.utils.errors import UserError
from fairseq_aggmtl.utils.schema import Field, Schema

CORPORA = "corpora"
CORPUS_RECORD = "corpus.json"

# "test" is any corpus that is kept out of training, dev included.
Role = Literal["train", "test", "mono", "synthetic"]


@dataclass(frozen=True)
class CorpusRecord:
    role: Role
    lines: int = 0
    streams: list[str] = field(default_factory=list)
    digest: str = ""
    weight: float = 1.0
    style: str | None = None
    real_side: str | None = None  # of a synthetic corpus
    made_by: dict[str, Any] = field(default_factory=dict)
    # With several languages, a split such as dev is one corpus for each, such as dev-en.
    split: str | None = None
    # By the name of a user's own task, which is that of its stream, the languages of its input.
    task_sources: dict[str, list[str]] = field(default_factory=dict)


CORPUS_SCHEMA = Schema(
    Field("role", "role", Role),
    Field("lines", "lines", int),
    Field("streams", "streams", list[str]),
    Field("digest", "digest", str),
    Field("weight", "weight", float),
    Field("style", "style", str | None),
    Field("real_side", "real_side", str | None),
    Field("made_by", "made_by", dict[str, Any]),
    Field("split", "split", str | None, required=False),
    Field("task_sources", "task_sources", dict[str, list[str]], required=False),
    obsolete_keys=["style_slot"],  # format 1; each model now stores its own tags
)


class Corpus:
    def __init__(
        self,
        name: str,
        record: CorpusRecord,
        prefixes: Mapping[str, Path],
        texts: Mapping[str, Path],
        task_digests: Mapping[str, str] | None = None,
    ) -> None:
        self.name = name
        self.record = record
        self.prefixes = prefixes
        self.task_digests = dict(task_digests or {})  # of the streams that record.digest omits
        self._texts = texts
        self._open_streams: dict[str, TokenStream] = {}

    def get_stream(self, name: str) -> TokenStream:
        if name not in self._open_streams:
            self._open_streams[name] = TokenStream(self.prefixes[name])
        return self._open_streams[name]

    def check_unchanged(self) -> None:
        own = [prefix for name, prefix in self.prefixes.items() if name not in self.task_digests]
        tasks = (([self.prefixes[name]], digest) for name, digest in self.task_digests.items())
        for prefixes, digest in ((own, self.record.digest), *tasks):
            if compute_streams_digest(prefixes) != digest:
                raise UserError(
                    f"the corpus {self.name} has changed since it was prepared; "
                    f"restore {prefixes[0].parent}"
                )

    def read_raw_lines(self, lang: str) -> list[str] | None:
        """The text as the user gave it, where the directory keeps that."""
        if not (path := self._texts.get(lang)):
            return None
        with report_damage(path):
            lines = path.read_bytes().decode().removesuffix("\n").split("\n")
            if len(lines) < self.record.lines:
                raise ValueError(f"it has {len(lines):,} of {self.record.lines:,} lines")
        return lines[: self.record.lines]


@dataclass(frozen=True)
class DataDirectory:
    path: Path
    tokenizer: Tokenizer
    corpora: dict[str, Corpus]

    def select_corpora(self, name: str) -> list[Corpus]:
        """The corpus called ``name``, or each language's part of the split called ``name``."""
        name = "dev" if name == "valid" and name not in self.corpora else name  # as in fairseq
        corpora = [each for each in self.corpora.values() if name in (each.name, each.record.split)]
        if not corpora:
            known = ", ".join(self.corpora) or "none"
            raise UserError(f"{self.path} has no corpus named {name!r}; it has: {known}")
        return corpora

    def get_corpus(self, name: str, streams: Iterable[str] = ()) -> Corpus:
        """Of ``select_corpora``, the first that has the most of ``streams``."""
        required = set(streams)
        return max(self.select_corpora(name), key=lambda each: len(required & each.prefixes.keys()))

    def select_by_role(self, role: Role) -> list[Corpus]:
        return [corpus for corpus in self.corpora.values() if corpus.record.role == role]


def name_corpus(name: str, lang: str, *, is_split: bool) -> tuple[str, str | None]:
    """The directory name and ``CorpusRecord.split`` of the ``lang`` part of the corpus ``name``."""
    return (f"{name}-{lang}", name) if is_split else (name, None)


def check_name(name: str, kind: str) -> None:
    """Names go into paths and comma-separated flags."""
    if not re.fullmatch(r"\w[\w.-]*", name) or name in ("all", "none", "valid"):
        raise UserError(
            f"{name!r} cannot name a {kind}; use letters, digits, '_', '-' and '.', "
            "and not 'all', 'none' or 'valid'"
        )


def read_data_directory(path: Path, *, ja_dict: str | None = None) -> DataDirectory:
    """Open a directory that ``aggmtl prepare`` made."""
    if not (path / DATA_MANIFEST).is_file():
        raise UserError(f"{path} is not a data directory; make one with `aggmtl prepare`")
    read_record(path / DATA_MANIFEST)
    directories = sorted(file.parent for file in (path / CORPORA).glob(f"[!.]*/{CORPUS_RECORD}"))
    tasks = read_task_streams(path)
    corpora = {each.name: read_corpus(each, tasks[each.name]) for each in directories}
    return DataDirectory(path, read_tokenizer(path, ja_dict=ja_dict), corpora)


def write_corpus_record(directory: Path, record: CorpusRecord) -> None:
    write_record(directory / CORPUS_RECORD, CORPUS_SCHEMA.encode_object(record))


def compute_streams_digest(prefixes: Iterable[Path]) -> str:
    return compute_files_digest(Path(f"{prefix}.bin") for prefix in prefixes)


def read_corpus(directory: Path, tasks: Mapping[str, TaskStream]) -> Corpus:
    record = CorpusRecord(**read_record(directory / CORPUS_RECORD, CORPUS_SCHEMA))
    # Another digest is that of a deleted corpus with this name.
    tasks = {name: each for name, each in tasks.items() if each.corpus_digest == record.digest}
    prefixes = {stream: directory / stream for stream in record.streams}
    prefixes |= {name: each.prefix for name, each in tasks.items()}
    sources = record.task_sources | {name: each.sources for name, each in tasks.items()}
    return Corpus(
        directory.name,
        replace(record, streams=list(prefixes), task_sources=sources),
        prefixes,
        {path.stem: path for path in directory.glob("*.txt")},
        {name: each.digest for name, each in tasks.items()},
    )
