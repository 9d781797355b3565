"""The tokens that stand for a span, such as a number or a URL, in a source and its translation.

They are the byte symbols of the control characters U+0001 to U+001E. Normalized text has none of
these, and every dictionary with byte symbols has all of them, so they need no ids of their own.
"""

from dataclasses import dataclass
from enum import Enum
from itertools import islice

from fairseq_aggmtl.languages.language import Inflection
from fairseq_aggmtl.languages.tokens import encode_as_bytes
from fairseq_aggmtl.tokenization.tokenizer import Tokenizer


class SpanKind(Enum):
    """The grammatical role of a span. Each kind has its own placeholder tokens."""

    NUMBER = "number"
    NAME = "name"  # behaves as a proper noun: a code, a URL, an address or a format field
    TERM = "term"  # behaves as an ordinary word, and can be inflected
    OPEN = "open"  # the start tag of a pair
    CLOSE = "close"
    MARK = "mark"  # has no grammatical role: an emoji or an unpaired tag


# Trained models depend on the order and the counts of both tables.
_SLOT_COUNTS = {
    SpanKind.NUMBER: 6,
    SpanKind.NAME: 6,
    SpanKind.TERM: 6,
    SpanKind.OPEN: 3,
    SpanKind.CLOSE: 3,
    SpanKind.MARK: 3,
}
_INFLECTIONS = (Inflection.PLURAL, Inflection.PAST, Inflection.PROGRESSIVE)
_SYMBOLS = encode_as_bytes(
    "".join(map(chr, range(1, 1 + sum(_SLOT_COUNTS.values()) + len(_INFLECTIONS))))
)


@dataclass(frozen=True)
class PlaceholderIds:
    slots: dict[SpanKind, list[int]]  # several, to tell the spans of one sentence apart
    inflections: dict[Inflection, int]  # one of these may follow a TERM

    @classmethod
    def from_tokenizer(cls, tokenizer: Tokenizer) -> "PlaceholderIds":
        ids = iter(list_placeholder_ids(tokenizer))
        slots = {kind: list(islice(ids, count)) for kind, count in _SLOT_COUNTS.items()}
        return cls(slots, dict(zip(_INFLECTIONS, ids, strict=True)))


def list_placeholder_ids(tokenizer: Tokenizer) -> list[int]:
    """Empty if the dictionary has no byte symbols, like one of whole words."""
    ids = {tokenizer.symbols[index]: index for index in tokenizer.byte_ids}
    is_complete = tokenizer.is_learned and ids.keys() >= set(_SYMBOLS)
    return [ids[symbol] for symbol in _SYMBOLS] if is_complete else []
