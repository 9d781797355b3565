"""The tags in front of a source sentence: task, target language, style and origin."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from fairseq_aggmtl.languages.registry import STEMMED_LANGUAGE
from fairseq_aggmtl.languages.tokens import STEM
from fairseq_aggmtl.multitask.tasks import DirectedTask
from fairseq_aggmtl.storage.run import FORMAT_1_TAG_SLOTS
from fairseq_aggmtl.utils.errors import UserError

TAG_COUNT = 42  # the slots after the dictionary's symbols, in every model
# Their names in a dictionary. Each holds a space, which no token can.
TAG_SYMBOLS = tuple(f"<tag {slot}>" for slot in range(TAG_COUNT))
NO_STYLE = "none"


@dataclass(frozen=True)
class TagScheme:
    """The tags of one model."""

    task: bool = True
    language: bool = True
    styles: list[str] = field(default_factory=list)
    default_styles: dict[str, str] = field(default_factory=dict)  # by direction or target stream
    origin: bool = False
    split_origin: bool = False
    slots: dict[str, int] = field(default_factory=dict)  # by tag name

    def list_names(
        self, task: DirectedTask, style: str | None, real_side: str | None = None
    ) -> list[str]:
        """``real_side`` is that of a synthetic corpus."""
        names = []
        if self.task:
            names.append(f"<task {task.spec.tag}>")
        if self.language:
            names.append(f"<to {STEMMED_LANGUAGE if task.target == STEM else task.target}>")
        if style in self.styles:
            names.append(f"<style {style}>")
        if self.origin:
            synthetic_origin = "FORWARD" if real_side == task.source else "BACK"
            origin = (
                "REAL" if real_side is None else synthetic_origin if self.split_origin else "SYNTH"
            )
            names.append(f"<origin {origin}>")
        return names

    def list_slots(
        self, task: DirectedTask, style: str | None, real_side: str | None = None
    ) -> list[int]:
        return [self.slots[name] for name in self.list_names(task, style, real_side)]

    def resolve_style(self, task: DirectedTask, requested: str | None) -> str | None:
        """The style to translate in: ``requested``, or else the direction's default."""
        if requested is None:
            defaults = self.default_styles
            return defaults.get(str(task.direction), defaults.get(task.target))
        if requested not in (known := (*self.styles, NO_STYLE)):
            raise UserError(f"unknown style {requested!r}; the model knows: {', '.join(known)}")
        return requested


def assign_slots(names: Iterable[str], inherited: Mapping[str, int]) -> dict[str, int]:
    """Extends the ``inherited`` slots of an earlier model with an unused one for each new name.

    A tag takes its slot of format 1 if that is free, so that a seed keeps giving the same model.
    """
    slots = dict(inherited)
    new_names = [name for name in dict.fromkeys(names) if name not in slots]
    if len(slots) + len(new_names) > TAG_COUNT:
        raise UserError(
            f"the model needs {len(slots) + len(new_names)} tags, and the limit is {TAG_COUNT}; "
            "use fewer styles or languages, or pass --no-style-tag"
        )
    reserved_count = len(FORMAT_1_TAG_SLOTS)
    order = [*range(reserved_count, TAG_COUNT), *range(reserved_count)]
    for name in sorted(new_names, key=lambda name: name not in FORMAT_1_TAG_SLOTS):
        candidates = (FORMAT_1_TAG_SLOTS.get(name, reserved_count), *order)
        slots[name] = next(slot for slot in candidates if slot not in slots.values())
    return slots
