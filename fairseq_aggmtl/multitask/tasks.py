"""The table of tasks, and the weights that the flags give them."""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from fairseq_aggmtl.languages.registry import STEMMED_LANGUAGE
from fairseq_aggmtl.languages.tokens import STEM
from fairseq_aggmtl.multitask.direction import Direction
from fairseq_aggmtl.storage.data import Role
from fairseq_aggmtl.transforms.base import Transform
from fairseq_aggmtl.utils.errors import UserError

OTHER_LANGUAGE = "*"  # in a TaskSpec, each language of the model but the stemmed one
_MAX_WEIGHT_RATIO = 1000


@dataclass(frozen=True)
class TaskSpec:
    """A row of the task table."""

    name: str
    directions: tuple[Direction, ...]
    tag: str  # tasks with the same source and target language need different ones
    corpus_roles: tuple[Role, ...] = ("train",)
    transforms: tuple[Transform, ...] = ()
    is_translation: bool = False  # or else an auxiliary task, which has no dev BLEU

    @property
    def is_per_language(self) -> bool:
        return any(OTHER_LANGUAGE in direction for direction in self.directions)


@dataclass(frozen=True)
class DirectedTask:
    """A task in one of its directions."""

    spec: TaskSpec
    direction: Direction

    @property
    def name(self) -> str:
        return self.spec.name

    @property
    def source(self) -> str:
        return self.direction.source

    @property
    def target(self) -> str:
        return self.direction.target


TASKS: dict[str, TaskSpec] = {}


def register_task_spec(spec: TaskSpec) -> None:
    """Adds a task that ``--aux-tasks`` and ``--task-weights`` can name."""
    if not re.fullmatch(r"\w[\w.-]*", spec.name) or spec.name == "none":
        raise UserError(
            f"{spec.name!r} cannot name a task; use letters, digits, '_', '-' and '.', "
            "and not 'none'"
        )
    if TASKS.setdefault(spec.name, spec) != spec:
        raise UserError(f"another task is registered as {spec.name!r}; choose another name")


_JA, _OTHER = STEMMED_LANGUAGE, OTHER_LANGUAGE
_PARALLEL: tuple[Role, ...] = ("train", "synthetic")
for _spec in (
    TaskSpec("mt-jf", (Direction(_JA, _OTHER),), "MT", _PARALLEL, is_translation=True),
    TaskSpec("mt-fj", (Direction(_OTHER, _JA),), "MT", _PARALLEL, is_translation=True),
    TaskSpec("st-jj", (Direction(_JA, STEM),), "ST", (*_PARALLEL, "mono")),
    TaskSpec("st-fj", (Direction(_OTHER, STEM),), "ST", _PARALLEL),
    TaskSpec("im", (Direction(_JA, _JA), Direction(_OTHER, _OTHER)), "IM"),
):
    register_task_spec(_spec)


def is_translation_task(name: str) -> bool:
    """A task of a data directory, which is not registered, is always an auxiliary one."""
    return name in TASKS and TASKS[name].is_translation


def list_task_names(specs: Mapping[str, TaskSpec] = TASKS, *, is_translation: bool) -> list[str]:
    return [name for name, spec in specs.items() if spec.is_translation == is_translation]


TRANSLATION_TASKS = tuple(list_task_names(is_translation=True))  # the built-in ones


def list_directed_tasks(
    names: Collection[str], languages: Sequence[str], specs: Mapping[str, TaskSpec] = TASKS
) -> list[DirectedTask]:
    """``languages`` are those beside the stemmed one."""
    tasks = (
        DirectedTask(spec, Direction(*(lang if s == OTHER_LANGUAGE else s for s in direction)))
        for spec in specs.values()
        if spec.name in names
        for direction in spec.directions
        for lang in languages
    )
    return list(dict.fromkeys(tasks))


def parse_directions(flag_value: str, languages: Sequence[str]) -> list[Direction]:
    """The translation directions that ``--directions`` selects."""
    tasks = list_directed_tasks(TRANSLATION_TASKS, languages)
    known = {str(task.direction): task.direction for task in tasks}
    names = known if flag_value == "both" else parse_names(flag_value, known, "--directions")
    return [known[name] for name in names]


def compute_task_weights(
    languages: Sequence[str],
    *,
    directions: str,
    aux_tasks: str,
    aux_ratio: float,
    explicit: str | None,
    specs: Mapping[str, TaskSpec] = TASKS,
) -> dict[str, float]:
    """Each task's weight in sentences, in the order of ``specs``. ``explicit`` wins if given."""
    if not 0 <= aux_ratio < math.inf:
        raise UserError(f"--aux-ratio must be 0 or more, not {aux_ratio}")
    selected_directions = parse_directions(directions, languages)
    translation = {
        task.name
        for task in list_directed_tasks(list_task_names(is_translation=True), languages)
        if task.direction in selected_directions
    }
    known = list_task_names(specs, is_translation=False)
    auxiliary = [] if aux_tasks == "none" else parse_names(aux_tasks, known, "--aux-tasks")
    if explicit is None:
        translation &= set(TRANSLATION_TASKS)
        weights = dict.fromkeys(translation, 1.0)
        weights |= {name: aux_ratio * len(translation) / len(auxiliary) for name in auxiliary}
    else:
        weights = {
            name: 1.0 if weight is None else weight
            for name, weight in parse_named_weights(explicit, specs, "--task-weights").items()
            if name in translation or name in known
        }
    weights = {name: weights[name] for name in specs if weights.get(name)}
    min_weight = min((weights[name] for name in translation if name in weights), default=0)
    if not min_weight:
        raise UserError(
            f"no translation task is left; give {' or '.join(TRANSLATION_TASKS)} a weight above 0"
        )
    if max(weights.values()) > _MAX_WEIGHT_RATIO * min_weight:
        raise UserError(f"a task outweighs a translation task over {_MAX_WEIGHT_RATIO:,} times")
    return weights


def parse_names(flag_value: str, known: Collection[str], flag: str) -> list[str]:
    given = list(dict.fromkeys(name.strip() for name in flag_value.split(",")))
    for name in given:
        if name not in known:
            raise UserError(f"{flag} has an unknown name, {name!r}; choose from {', '.join(known)}")
    return given


def parse_named_values(flag_value: str, known: Collection[str], flag: str) -> dict[str, str]:
    """Parse ``a=x,b``; a name without a value gets an empty one."""
    entries = (entry.partition("=") for entry in flag_value.split(","))
    return {parse_names(name, known, flag)[0]: value.strip() for name, _, value in entries}


def parse_named_weights(
    flag_value: str, known: Collection[str], flag: str
) -> dict[str, float | None]:
    weights: dict[str, float | None] = {}
    for name, text in parse_named_values(flag_value, known, flag).items():
        try:
            weights[name] = float(text) if text else None
            if not 0 <= (weights[name] or 0) < math.inf:
                raise ValueError
        except ValueError:
            raise UserError(f"{flag}: the weight of {name} must be 0 or more, not {text}") from None
    return weights
