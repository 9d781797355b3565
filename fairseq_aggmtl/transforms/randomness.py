"""Counter-based random numbers: each is a hash of a key and an example's index, with no state."""

import hashlib
import json

import numpy as np
from numpy.typing import NDArray

from fairseq_aggmtl.storage.streams import Ints, compute_row_starts

# The constants of the SplitMix64 generator.
_INCREMENT = np.uint64(0x9E3779B97F4A7C15)
_MULTIPLIERS = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)


class ExampleRandom:
    """Uniform numbers in [0, 1) for a group of examples, whatever else is in the group.

    Draws with the same ``label`` are equal, and draws with different labels are independent.
    """

    def __init__(self, key: tuple[str | int, ...], indices: Ints) -> None:
        self._key, self._indices = key, indices

    def draw_per_example(self, label: str) -> NDArray[np.float64]:
        return _convert_to_uniform(self._compute_seeds(label))

    def draw_per_token(self, label: str, sizes: Ints) -> NDArray[np.float64]:
        """``sizes[i]`` numbers for example ``i``, aligned with the ids of a ``RaggedArray``."""
        # The counter is seed + (position + 1) * increment, modulo 2**64.
        seeds = (
            self._compute_seeds(label) - compute_row_starts(sizes).astype(np.uint64) * _INCREMENT
        )
        counters = np.arange(1, sizes.sum() + 1, dtype=np.uint64)
        counters *= _INCREMENT
        counters += np.repeat(seeds, sizes)
        return _convert_to_uniform(_mix_bits(counters))

    def _compute_seeds(self, label: str) -> NDArray[np.uint64]:
        digest = hashlib.blake2b(json.dumps([*self._key, label]).encode(), digest_size=8).digest()
        offset = np.uint64(int.from_bytes(digest, "little"))
        return _mix_bits(self._indices.astype(np.uint64) * _INCREMENT + offset)


def _mix_bits(words: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """SplitMix64's output function, in place."""
    for shift, multiplier in zip((30, 27), _MULTIPLIERS, strict=True):
        words ^= words >> np.uint64(shift)
        words *= multiplier
    words ^= words >> np.uint64(31)
    return words


def _convert_to_uniform(words: NDArray[np.uint64]) -> NDArray[np.float64]:
    return (words >> np.uint64(11)).view(np.int64) * 2.0**-53
