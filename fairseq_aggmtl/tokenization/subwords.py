"""Splitting a word with subword-nmt's BPE codes, and fitting the subwords to a vocabulary."""

from collections.abc import Container, Sequence

from subword_nmt.apply_bpe import encode

from fairseq_aggmtl.languages.tokens import CONTINUES, encode_as_bytes

Merge = tuple[str, str]
END_OF_WORD = "</w>"
CODES_HEADER = "#version: 0.2"


class BytePairEncoder:
    def __init__(self, merges: Sequence[Merge]) -> None:
        # Reversed, so that the first of any repeated merge wins, as in subword-nmt.
        self._ranks = {merge: rank for rank, merge in reversed(list(enumerate(merges)))}
        self._halves = {
            _convert_to_subword(left + right): (
                _convert_to_subword(left),
                _convert_to_subword(right),
            )
            for left, right in self._ranks
        }

    def apply_merges(self, word: str) -> Sequence[str]:
        """The parts of ``word``, without marks."""
        # subword-nmt's BPE class is not used: it exits the process when there are no merges.
        return encode(word, self._ranks, None, None, CONTINUES, (0, 2), {})

    def split_word(self, word: str) -> list[str]:
        return _add_continuation_marks(self.apply_merges(word), is_word_end=True)

    def get_halves(self, subword: str) -> tuple[str, str]:
        """The two subwords that a merge joins into ``subword``."""
        return self._halves[subword]

    def has_merge(self, subword: str) -> bool:
        """Whether some merge produces ``subword``."""
        return subword in self._halves

    def split_until_known(self, subword: str, known: Container[str]) -> list[str]:
        """Undo merges until each subword is known. An unknown character becomes its bytes."""
        if subword in known:
            return [subword]
        if subword in self._halves:
            return [
                part
                for half in self._halves[subword]
                for part in self.split_until_known(half, known)
            ]
        text = subword.removesuffix(CONTINUES)
        return _add_continuation_marks(encode_as_bytes(text), is_word_end=text == subword)


def format_codes(merges: Sequence[Merge]) -> str:
    return "".join(f"{line}\n" for line in [CODES_HEADER, *map(" ".join, merges)])


def parse_codes(codes: str) -> list[Merge]:
    rows = (line.split() for line in codes.split("\n") if line != CODES_HEADER)
    return [(row[0], row[1]) for row in rows if len(row) >= 2]


def _convert_to_subword(symbol: str) -> str:
    return symbol.removesuffix(END_OF_WORD) if symbol.endswith(END_OF_WORD) else symbol + CONTINUES


def _add_continuation_marks(parts: Sequence[str], *, is_word_end: bool) -> list[str]:
    return [part + CONTINUES for part in parts[:-1]] + [
        parts[-1] + ("" if is_word_end else CONTINUES)
    ]
