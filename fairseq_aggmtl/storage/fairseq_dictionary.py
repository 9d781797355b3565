"""fairseq's dictionary files, and the mapping of their ids onto one merged dictionary."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import chain, zip_longest
from pathlib import Path

import numpy as np

from fairseq_aggmtl.storage.streams import Ints
from fairseq_aggmtl.tokenization.tokenizer import SPECIAL_SYMBOLS, UNK
from fairseq_aggmtl.utils.errors import UserError

PADDING_SYMBOL = re.compile(r"madeupword\d{4}")  # fairseq pads a dictionary to a multiple of 8

_LINE = re.compile(r"(.*) (-?\d+)( #fairseq:overwrite)?")


@dataclass(frozen=True, eq=False)
class DictionaryFile:
    path: Path
    counts: dict[str, int]  # by symbol, in the order of their ids, after the special symbols

    @property
    def size(self) -> int:
        return len(SPECIAL_SYMBOLS) + len(self.counts)

    def has_same_symbols(self, other: "DictionaryFile") -> bool:
        return list(self.counts) == list(other.counts)

    def map_ids(self, ids_by_symbol: Mapping[str, int]) -> Ints:
        """For each id of this file, that of its symbol in another dictionary, or else UNK."""
        ids = [*range(len(SPECIAL_SYMBOLS)), *(ids_by_symbol.get(s, UNK) for s in self.counts)]
        return np.array(ids, np.min_scalar_type(max(*ids, np.iinfo(np.uint16).max)))


def read_dictionary_file(path: Path) -> DictionaryFile:
    try:
        lines = path.read_text("utf-8-sig").split("\n")
    except UnicodeError:
        raise UserError(f"{path} is not UTF-8 text; restore it from a copy") from None
    symbols: list[str] = []
    counts: list[int] = []
    indices: dict[str, int] = {}
    for number, line in enumerate(lines, start=1):
        if not line.strip():
            continue
        if not (match := _LINE.fullmatch(line.rstrip())):
            raise UserError(f"{path}, line {number:,} is not 'SYMBOL COUNT': {line[:50]!r}")
        symbol = match[1].replace(" ", "\N{OPEN BOX}")  # no token has a space
        if symbol in indices:
            if not match[3]:
                raise UserError(
                    f"{path}, line {number:,} repeats {symbol!r}; remove it, or mark it with "
                    "#fairseq:overwrite"
                )
            # The earlier entry keeps its id, but fairseq encodes no text as that.
            symbols[indices[symbol]] = f"{symbol}#overwritten{indices[symbol]}"
        indices[symbol] = len(symbols)
        symbols.append(symbol)
        counts.append(max(int(match[2]), 0))
    if not symbols:
        raise UserError(f"{path} is empty; restore it from a copy")
    return DictionaryFile(path, dict(zip(symbols, counts, strict=True)))


def merge_dictionaries(first: DictionaryFile, second: DictionaryFile) -> dict[str, int]:
    """A joined dictionary keeps its ids. Separate ones are sorted by descending count.

    Equal counts, as in a dictionary made from SentencePiece's, keep the order of their ranks.
    """
    if first.has_same_symbols(second):
        return dict(first.counts)
    totals = Counter(first.counts)
    totals.update(second.counts)
    by_rank = dict.fromkeys(chain.from_iterable(zip_longest(first.counts, second.counts)))
    symbols = (symbol for symbol in by_rank if symbol is not None)
    return {symbol: totals[symbol] for symbol in sorted(symbols, key=lambda each: -totals[each])}


def append_symbols(
    counts: Mapping[str, int], others: Iterable[Mapping[str, int]]
) -> dict[str, int]:
    """``counts``, followed by each symbol of ``others`` that it lacks."""
    merged = dict(counts)
    for other in others:
        merged |= {symbol: count for symbol, count in other.items() if symbol not in merged}
    return merged
