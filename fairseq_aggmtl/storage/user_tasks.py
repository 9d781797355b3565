"""The stored form of a user's own task: a further stream for corpora that are already written."""

from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from fairseq_aggmtl.storage.manifest import read_record, write_record
from fairseq_aggmtl.utils.schema import Field, Schema

TASKS_DIRECTORY = "tasks"
TASK_RECORD = "task.json"


class TaskRecord(NamedTuple):
    sources: list[str]  # the languages from which the task writes its stream
    corpus_digests: dict[str, str]  # of the corpora with which its streams are line-aligned
    stream_digests: dict[str, str]  # by corpus


class TaskStream(NamedTuple):
    prefix: Path
    sources: list[str]
    corpus_digest: str
    digest: str


_SCHEMA = Schema(
    Field("sources", "sources", list[str]),
    Field("corpora", "corpus_digests", dict[str, str]),
    Field("streams", "stream_digests", dict[str, str]),
)


def write_task_record(directory: Path, record: TaskRecord) -> None:
    write_record(directory / TASK_RECORD, _SCHEMA.encode_object(record))


def read_task_streams(data_directory: Path) -> defaultdict[str, dict[str, TaskStream]]:
    """By corpus and task name."""
    streams: defaultdict[str, dict[str, TaskStream]] = defaultdict(dict)
    for path in sorted((data_directory / TASKS_DIRECTORY).glob(f"[!.]*/{TASK_RECORD}")):
        record = TaskRecord(**read_record(path, _SCHEMA))
        for corpus, digest in record.stream_digests.items():
            streams[corpus][path.parent.name] = TaskStream(
                path.parent / corpus, record.sources, record.corpus_digests.get(corpus, ""), digest
            )
    return streams
