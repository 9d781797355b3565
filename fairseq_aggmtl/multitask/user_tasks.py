"""The tasks that a data directory defines: one for each stream that the user has added."""

from fairseq_aggmtl.languages.registry import STEMMED_LANGUAGE, is_language
from fairseq_aggmtl.languages.tokens import STEM
from fairseq_aggmtl.multitask.direction import Direction
from fairseq_aggmtl.multitask.tasks import TASKS, TaskSpec
from fairseq_aggmtl.storage.data import DataDirectory, check_name
from fairseq_aggmtl.tokenization.tokenizer import COUNTS_KEY
from fairseq_aggmtl.utils.errors import UserError


def is_user_stream(name: str) -> bool:
    return name != STEM and not is_language(name)


def collect_task_specs(data: DataDirectory) -> dict[str, TaskSpec]:
    """The registered tasks, and then those of ``data``. A registered one keeps its name."""
    specs = dict(TASKS)
    for corpus in data.corpora.values():
        record = corpus.record
        for name in record.streams:
            if is_user_stream(name) and name not in specs:
                sources = record.task_sources.get(name, [STEMMED_LANGUAGE])
                directions = tuple(Direction(source, name) for source in sources)
                specs[name] = TaskSpec(name, directions, tag=name, corpus_roles=("train", "mono"))
    return specs


def check_task_name(name: str) -> None:
    """It also names a stream, and is a value of ``--to``."""
    check_name(name, "task")
    if name in (*TASKS, STEM, COUNTS_KEY) or is_language(name):
        owner = "is a language code" if is_language(name) else "is reserved"
        raise UserError(f"--add-task {name}: that name {owner}; choose another, such as my-{name}")
