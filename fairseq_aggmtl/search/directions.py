"""Resolves the languages that a user gives, or omits, to a model's directions and tags."""

import reprlib
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from fairseq_aggmtl.languages.registry import find_possible_languages
from fairseq_aggmtl.multitask.direction import Direction
from fairseq_aggmtl.multitask.task_set import TaskSet
from fairseq_aggmtl.storage.run import ModelMetadata
from fairseq_aggmtl.utils.errors import UserError


class OptionNames(NamedTuple):
    """What an interface calls its two language options, for error messages."""

    source: str
    target: str


class DirectionSelector:
    """Chooses each line's direction. It remembers the languages of earlier calls."""

    def __init__(
        self,
        metadata: ModelMetadata,
        source: str | None,
        target: str | None,
        option_names: OptionNames,
    ) -> None:
        self._tokenizer, self._option_names = metadata.tokenizer, option_names
        source, target = (
            code and self._tokenizer.resolve_language(code) for code in (source, target)
        )
        # Those that agree with ``source`` and ``target``; never empty.
        self.directions = _list_directions(TaskSet.from_metadata(metadata), source, target)
        self._sources = list(dict.fromkeys(direction.source for direction in self.directions))
        self._line_counts: Counter[str] = Counter()  # by recognized language

    def select_directions(self, lines: Sequence[str]) -> list[Direction]:
        """A line that is not recognized by itself takes the commonest language of the others."""
        if len(self._sources) == 1:
            return [self._get_direction(self._sources[0])] * len(lines)
        detected = [self._tokenizer.detect_language(line, self._sources) for line in lines]
        self._line_counts.update(filter(None, detected))
        return [
            self._get_direction(source or self._infer_source(line))
            if line.strip()
            else self.directions[0]
            for line, source in zip(lines, detected, strict=True)
        ]

    def _infer_source(self, line: str) -> str:
        possible = find_possible_languages(line, self._sources) or self._sources
        for source, _ in self._line_counts.most_common():
            if source in possible:
                return source
        raise UserError(
            f"cannot recognize whether {reprlib.repr(line)} is {' or '.join(possible)}; "
            f"give the language with {self._option_names.source}"
        )

    def _get_direction(self, source: str) -> Direction:
        targets = [each.target for each in self.directions if each.source == source]
        if len(targets) > 1:
            raise UserError(
                f"the model translates {source} into {' and '.join(targets)}; "
                f"choose one with {self._option_names.target}"
            )
        return Direction(source, targets[0])


def _list_directions(task_set: TaskSet, source: str | None, target: str | None) -> list[Direction]:
    if target:
        default = task_set.find_task(source, target).direction  # raises if there is none
        sources = [default.source] if source else task_set.list_sources(target)
        return [Direction(each, target) for each in sources]
    directions = task_set.translation_directions
    if matching := [each for each in dict.fromkeys(directions) if source in (None, each.source)]:
        return matching
    raise UserError(
        f"the model was not trained to translate from {source}; "
        f"it knows {', '.join(map(str, directions))}"
    )


def encode_member_tags(
    members: Sequence[ModelMetadata],
    direction: Direction,
    style: str | None = None,
    corpus_style: str | None = None,
) -> list[list[int]]:
    """Each model's tag ids. ``style`` overrides ``corpus_style``, and that the model's default."""
    return [
        task_set.encode_tags(task_set.find_task(*direction), style, corpus_style)
        for task_set in map(TaskSet.from_metadata, members)
    ]
