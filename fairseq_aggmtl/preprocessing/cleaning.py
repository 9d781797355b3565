"""Which training rows are dropped and why."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from fairseq_aggmtl.preprocessing.keys import EMPTY_KEY, Keys, Mask

EMPTY = "empty"
TOO_LONG = "too long"
BAD_RATIO = "bad length ratio"
DUPLICATE = "duplicate"
OVERLAP = "in dev or test"
HELD_OUT = "held out"

_MAX_CHARACTERS_PER_TOKEN = 20


@dataclass(frozen=True)
class CleaningConfig:
    max_length: int = 250  # tokens, before subwords
    max_ratio: float = 9.0
    drop_duplicates: bool = False
    drop_overlap: bool | None = None  # None is the default: true, but false in format 1
    content_filters: bool = True

    @property
    def keeps_overlap(self) -> bool:
        return self.drop_overlap is False

    def exceeds_character_limit(self, texts: Iterable[str]) -> bool:
        """Whether a text has so many characters that it is dropped without tokenizing it."""
        return max(map(len, texts)) > _MAX_CHARACTERS_PER_TOKEN * self.max_length

    def find_drop_reason(self, lengths: Sequence[int]) -> str | None:
        if min(lengths) == 0:
            return EMPTY
        if max(lengths) > self.max_length:
            return TOO_LONG
        return BAD_RATIO if max(lengths) > self.max_ratio * min(lengths) else None


def iterate_drop_reasons(masks: Mapping[str, Mask], row_count: int) -> Iterator[str | None]:
    """For each row, the name of the first mask that holds it."""
    names = [None, *masks]
    numbers = np.zeros(row_count, dtype=np.uint16)
    for number, mask in reversed(list(enumerate(masks.values(), start=1))):
        numbers[mask] = number
    return map(names.__getitem__, numbers.data)


def find_overlap(keys: Keys, other_keys: Keys) -> Mask:
    """The rows that have a sentence, on either side, among ``other_keys``."""
    return np.asarray(np.isin(keys, other_keys[other_keys != EMPTY_KEY]).any(axis=1))


def find_duplicates(keys: Keys) -> Mask:
    """The rows that equal an earlier row."""
    mask = np.ones(len(keys), dtype=bool)
    mask[np.unique(keys, axis=0, return_index=True)[1]] = False
    return mask & (keys != EMPTY_KEY).all(axis=1)
