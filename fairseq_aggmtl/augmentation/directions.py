"""The direction in which monolingual text is translated, and the default name of its corpus."""

from fairseq_aggmtl.languages.registry import STEMMED_LANGUAGE
from fairseq_aggmtl.multitask.direction import Direction
from fairseq_aggmtl.storage.data import DataDirectory
from fairseq_aggmtl.utils.errors import UserError


def list_directions(data: DataDirectory, lang: str) -> list[Direction]:
    """The directions from ``lang``. A synthetic corpus has the stemmed language and one other."""
    source = data.tokenizer.resolve_language(lang)
    targets = data.tokenizer.languages if source == STEMMED_LANGUAGE else [STEMMED_LANGUAGE]
    return [Direction(source, target) for target in targets]


def resolve_direction(data: DataDirectory, lang: str, to: str | None) -> Direction:
    """``lang`` and ``to`` are the values of ``--lang`` and ``--to``."""
    directions = list_directions(data, lang)
    choices = " or ".join(f"--to {direction.target}" for direction in directions)
    if to is None:
        if len(directions) > 1:
            raise UserError(f"{data.path} has several languages beside {lang}; give {choices}")
        return directions[0]
    direction = Direction(directions[0].source, data.tokenizer.resolve_language(to))
    if direction not in directions:
        raise UserError(
            f"--lang {lang} cannot go --to {to}, since a corpus has {STEMMED_LANGUAGE} and one "
            f"other language; give {choices}"
        )
    return direction


def format_job_label(data: DataDirectory, direction: Direction) -> str:
    """The source language, and the target too where the source does not determine it."""
    is_ambiguous = len(list_directions(data, direction.source)) > 1
    return str(direction) if is_ambiguous else direction.source
