"""A span is a part of a source sentence that its translation must contain exactly once.

While a line is processed, each span that has been found is replaced by one mask character, so that
later stages neither change it nor look inside it.
"""

from dataclasses import dataclass
from typing import NamedTuple

from fairseq_aggmtl.languages.language import Inflection
from fairseq_aggmtl.tokenization.placeholders import SpanKind

FIRST_MASK = 0xF0000  # the private use planes
MASK_CHARACTERS = "\U000f0000-\U0010fffd"  # for a character class


class Rendering(NamedTuple):
    """A span's text in a translation, with the text on each side of it."""

    before: str
    text: str
    after: str


@dataclass(frozen=True)
class Span:
    """By default the translation contains ``text`` unchanged."""

    start: int  # character offsets in the text that was searched
    end: int
    kind: SpanKind
    text: str
    source_inflection: Inflection | None = None
    # The model first gets the span's source text, and a placeholder only if ``is_in`` then fails.
    is_optional: bool = False

    def is_in(self, translation: str) -> bool:
        """Whether a ``translation`` that was made without a placeholder expresses this span."""
        return self.text in translation

    def render(self, before: str, inflection: Inflection | None, after: str) -> Rendering:
        """Fits the span between two parts of a translation, which may contain mask characters.

        ``inflection`` is the one that the model chose. A subclass may change the adjacent words.
        """
        return Rendering(before, self.text, after)
