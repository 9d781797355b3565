"""A stream of token ids on disk, in fairseq's memory-mapped format, without torch."""

import struct
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fairseq_aggmtl.utils.errors import UserError

Ints = NDArray[np.integer]

_HEADER = struct.Struct("<9sQBQ")  # magic, version, type code, sentences
_MAGIC = b"MMIDIDX\0\0"
_TYPES = {1: "u1", 2: "i1", 3: "<i2", 4: "<i4", 5: "<i8", 8: "<u2", 9: "<u4"}


class RaggedArray(NamedTuple):
    """Rows of different lengths, concatenated."""

    ids: Ints
    sizes: Ints


def compute_row_starts(sizes: Ints) -> Ints:
    return np.cumsum(sizes, dtype="<i8") - sizes


def compute_ragged_positions(starts: Ints, sizes: Ints) -> Ints:
    """``start, start + 1, ...`` for each row, concatenated."""
    return np.arange(sizes.sum()) + np.repeat(starts - compute_row_starts(sizes), sizes)


class TokenStream:
    """Sentences that each end in the end-of-sentence id."""

    def __init__(self, prefix: Path) -> None:
        index, data = Path(f"{prefix}.idx"), Path(f"{prefix}.bin")
        try:
            with index.open("rb") as file:
                magic, _, code, count = _HEADER.unpack(file.read(_HEADER.size))
                if magic != _MAGIC:
                    raise UserError(
                        f"{index} is not in fairseq's mmap format (--dataset-impl mmap)"
                    )
                self.sizes: Ints = np.frombuffer(file.read(4 * count), "<i4", count)
            self.ids: Ints = np.asarray(np.memmap(data, _TYPES[code], mode="r"))
            if len(self.ids) != self.sizes.sum():
                raise ValueError
        except (struct.error, KeyError, ValueError):
            raise UserError(f"{data} or its index is cut short; prepare the corpus again") from None
        self._starts = compute_row_starts(self.sizes)

    def __len__(self) -> int:
        return len(self.sizes)

    def read_rows(self, lines: Ints) -> RaggedArray:
        sizes = self.sizes[lines]
        return RaggedArray(self.ids[compute_ragged_positions(self._starts[lines], sizes)], sizes)

    def get_sentence(self, line: int) -> list[int]:
        return self.ids[self._starts[line] : self._starts[line] + self.sizes[line]].tolist()


def write_stream(prefix: Path, chunks: Iterable[RaggedArray], vocabulary_size: int) -> int:
    """Returns the number of sentences."""
    code = 8 if vocabulary_size < 65_500 else 9
    dtype = np.dtype(_TYPES[code])
    all_sizes = []
    with Path(f"{prefix}.bin").open("wb") as data:
        for ids, sizes in chunks:
            data.write(ids.astype(dtype).tobytes())
            all_sizes.append(sizes.astype("<i4"))
    sizes = np.concatenate(all_sizes)
    with Path(f"{prefix}.idx").open("wb") as index:
        index.write(_HEADER.pack(_MAGIC, 1, code, len(sizes)))
        index.write(sizes.tobytes())
        index.write((compute_row_starts(sizes) * dtype.itemsize).tobytes())
    return len(sizes)
