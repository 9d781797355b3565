"""The source and target stream of a translation or an auxiliary task."""

from collections.abc import Collection
from itertools import product
from typing import NamedTuple

from fairseq_aggmtl.utils.errors import UserError


class Direction(NamedTuple):
    source: str
    target: str

    def __str__(self) -> str:
        return f"{self.source}-{self.target}"

    @classmethod
    def parse(cls, name: str, streams: Collection[str]) -> "Direction":
        """``streams`` are the known names, which may contain a hyphen themselves."""
        for direction in map(cls._make, product(streams, repeat=2)):
            if str(direction) == name:
                return direction
        raise UserError(f"{name!r} is not a direction between two of {', '.join(streams)}")
