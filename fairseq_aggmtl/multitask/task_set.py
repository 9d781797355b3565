"""A trained model's tasks, and the tag ids that select them."""

from dataclasses import dataclass

from fairseq_aggmtl.multitask.direction import Direction
from fairseq_aggmtl.multitask.tags import TagScheme
from fairseq_aggmtl.multitask.tasks import DirectedTask, TaskSpec, list_directed_tasks
from fairseq_aggmtl.storage.run import ModelMetadata
from fairseq_aggmtl.utils.errors import UserError


@dataclass(frozen=True)
class TaskSet:
    tasks: list[DirectedTask]
    tag_scheme: TagScheme
    first_tag_id: int

    @classmethod
    def from_metadata(cls, metadata: ModelMetadata) -> "TaskSet":
        record, tokenizer = metadata.record, metadata.tokenizer
        tasks = []
        for row in record.directed_tasks:
            direction = Direction(row.source, row.target)
            spec = TaskSpec(row.name, (direction,), row.tag, is_translation=row.is_translation)
            tasks.append(DirectedTask(spec, direction))
        tasks = tasks or list_directed_tasks(record.tasks, tokenizer.languages)
        tasks.sort(key=lambda task: not task.spec.is_translation)  # find_task prefers these
        return cls(tasks, TagScheme(**record.tags), len(tokenizer.symbols))

    @property
    def translation_directions(self) -> list[Direction]:
        return [task.direction for task in self.tasks if task.spec.is_translation]

    def list_sources(self, target: str) -> list[str]:
        """The streams that the model translates into ``target``, other than ``target`` itself."""
        sources = (task.source for task in self.tasks if task.target == target != task.source)
        return list(dict.fromkeys(sources))

    def find_task(self, source: str | None, target: str) -> DirectedTask:
        """Without a ``source``, the first of ``list_sources``."""
        sources = [source] if source else self.list_sources(target)[:1]
        for task in self.tasks:
            if task.target == target and task.source in sources:
                return task
        raise UserError(
            f"the model was not trained to go {f'from {source} ' if source else ''}to {target}; "
            f"it knows {', '.join(str(task.direction) for task in self.tasks)}"
        )

    def has_style(self, style: str | None) -> bool:
        return style in self.tag_scheme.styles

    def encode_tags(
        self, task: DirectedTask, style: str | None = None, corpus_style: str | None = None
    ) -> list[int]:
        """The tag ids for decoding.

        ``style`` must be known. It takes precedence over ``corpus_style``, which is ignored if it
        is unknown, and that over the direction's default.
        """
        if style is None and self.has_style(corpus_style):
            style = corpus_style
        return self.encode_training_tags(task, self.tag_scheme.resolve_style(task, style))

    def encode_training_tags(
        self, task: DirectedTask, style: str | None, real_side: str | None = None
    ) -> list[int]:
        """``real_side`` is that of a synthetic corpus."""
        slots = self.tag_scheme.list_slots(task, style, real_side)
        return [self.first_tag_id + slot for slot in slots]
