"""The transforms that ``--transforms`` can name."""

import math
from collections.abc import Callable, Sequence

from fairseq_aggmtl.transforms.base import Transform
from fairseq_aggmtl.transforms.placeholders import InsertPlaceholders
from fairseq_aggmtl.transforms.split_subwords import SplitSubwords
from fairseq_aggmtl.utils.errors import UserError

_FACTORIES: dict[str, Callable[..., Transform]] = {}


def register_transform[Factory: Callable[..., Transform]](factory: Factory) -> Factory:
    """``factory``, usually a class, is called with a rate, or without for its default rate."""
    name = factory().name
    if name in _FACTORIES:
        raise ValueError(f"a transform named {name!r} is already registered")
    _FACTORIES[name] = factory
    return factory


def resolve_transforms(task_transforms: Sequence[Transform], flag: str | None) -> list[Transform]:
    """A task's own transforms, and then those of ``--transforms NAME[=RATE],...``.

    An entry of ``flag`` replaces the task's transform of that name, and a rate of 0 removes it.
    """
    transforms = {transform.name: transform for transform in task_transforms}
    for entry in flag.split(",") if flag else ():
        name, has_rate, rate_text = map(str.strip, entry.partition("="))
        if name not in _FACTORIES:
            raise UserError(
                f"--transforms has an unknown name, {name!r}; choose from {', '.join(_FACTORIES)}"
            )
        if not has_rate:
            transforms[name] = _FACTORIES[name]()
        elif rate := _parse_rate(name, rate_text):
            transforms[name] = _FACTORIES[name](rate)
        else:
            transforms.pop(name, None)
    return list(transforms.values())


def _parse_rate(name: str, text: str) -> float:
    try:
        rate = float(text)
    except ValueError:
        rate = math.nan
    if not 0 <= rate <= 1:
        raise UserError(f"--transforms: the rate of {name} must be from 0 to 1, not {text!r}")
    return rate


register_transform(InsertPlaceholders)
register_transform(SplitSubwords)
