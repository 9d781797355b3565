"""Learning BPE merges from word counts: subword-nmt's merges, in a fraction of its time.

subword-nmt searches all pairs for each merge. Here a heap finds the best pair, and each symbol is
one private character, so that finding and replacing a pair are string operations.
"""

import heapq
from collections import defaultdict
from collections.abc import Mapping, Sequence

from fairseq_aggmtl.tokenization.subwords import END_OF_WORD, BytePairEncoder, Merge


def learn_merges(
    word_counts: Mapping[str, int],
    max_merges: int,
    min_count: int = 2,
    *,
    earlier: Sequence[Merge] = (),
) -> list[Merge]:
    """The merges that follow the ``earlier`` ones."""
    symbols = _SymbolTable()
    split_word = BytePairEncoder(earlier).apply_merges if earlier else _split_characters
    words = [
        "".join(map(symbols.get_code, [*parts[:-1], parts[-1] + END_OF_WORD]))
        for parts in map(split_word, word_counts)
    ]
    word_frequencies = list(word_counts.values())
    counts: defaultdict[str, int] = defaultdict(int)
    word_indices: defaultdict[str, list[int]] = defaultdict(list)  # may be stale
    for index, word in enumerate(words):
        for start in range(len(word) - 1):
            pair = word[start : start + 2]
            counts[pair] += word_frequencies[index]
            word_indices[pair].append(index)

    def create_heap_entry(pair: str) -> tuple[int, bytes, bytes, str]:
        return -counts[pair], symbols.rank[pair[0]], symbols.rank[pair[1]], pair

    heap = [create_heap_entry(pair) for pair in counts if counts[pair] >= min_count]
    heapq.heapify(heap)
    merges: list[Merge] = []
    while heap and len(merges) < max_merges:
        negated_count, _, _, best = heapq.heappop(heap)
        if -negated_count != counts[best]:  # the count has decreased since the push
            if counts[best] >= min_count:
                heapq.heappush(heap, create_heap_entry(best))
            continue
        merges.append((symbols.text[best[0]], symbols.text[best[1]]))
        merged = symbols.get_code("".join(merges[-1]))
        increased_pairs = set()
        for index in word_indices.pop(best):
            word, frequency = words[index], word_frequencies[index]
            start = word.find(best)
            while start >= 0:
                before, after = word[max(start - 1, 0) : start], word[start + 2 : start + 3]
                for neighbor, old, new in (
                    (before, before + best[0], before + merged),
                    (after, best[1] + after, merged + after),
                ):
                    if neighbor:
                        counts[old] -= frequency
                        counts[new] += frequency
                        word_indices[new].append(index)
                        increased_pairs.add(new)
                word = word[:start] + merged + word[start + 2 :]
                start = word.find(best, start + 1)
            words[index] = word
        counts[best] = 0
        for pair in increased_pairs:
            if counts[pair] >= min_count:
                heapq.heappush(heap, create_heap_entry(pair))
    return merges


class _SymbolTable:
    """Assigns each symbol a one-character code."""

    def __init__(self) -> None:
        self._codes: dict[str, str] = {}
        self.text: dict[str, str] = {}
        # Sorts in the reverse of the text's order: subword-nmt breaks ties for the larger pair.
        self.rank: dict[str, bytes] = {}

    def get_code(self, symbol: str) -> str:
        if symbol not in self._codes:
            code = self._codes[symbol] = chr(len(self._codes))
            self.text[code] = symbol
            self.rank[code] = bytes(255 - byte for byte in symbol.encode() + b"\0")
        return self._codes[symbol]


def _split_characters(word: str) -> list[str]:
    return list(word)
