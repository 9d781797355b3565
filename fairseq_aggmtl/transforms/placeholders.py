"""Teaches a model to carry placeholders, by putting them at aligned words of real pairs."""

import functools
from dataclasses import dataclass
from enum import IntEnum
from typing import ClassVar

import numpy as np

from fairseq_aggmtl.alignment.links import LinkFinder, Links, Mask, Ranges
from fairseq_aggmtl.languages.registry import get_language, is_language
from fairseq_aggmtl.languages.tokens import STEM
from fairseq_aggmtl.storage.streams import (
    Ints,
    RaggedArray,
    compute_ragged_positions,
    compute_row_starts,
)
from fairseq_aggmtl.tokenization.placeholders import PlaceholderIds, SpanKind, list_placeholder_ids
from fairseq_aggmtl.transforms.base import Examples, TransformContext, TransformFunction
from fairseq_aggmtl.transforms.randomness import ExampleRandom
from fairseq_aggmtl.utils.errors import UserError


class _Edit(IntEnum):
    """What happens to a link, on both sides."""

    NONE = 0
    NUMBER = 1  # these three replace it
    NAME = 2
    TERM = 3
    APPOSITION = 4  # a NAME follows it, as in "the part XR-2041"
    WRAP = 5  # it stands between OPEN and CLOSE
    MARK = 6  # a MARK follows it


# The cumulative probabilities of the edits from NUMBER on, for each class of link.
_THRESHOLDS = np.cumsum(
    [
        [0, 0.02, 0.36, 0, 0.14, 0.05],  # any other word
        [0, 0.10, 0.32, 0.08, 0.12, 0.05],  # a word that is its own stem, usually a noun
        [0, 0.60, 0.10, 0, 0.06, 0.04],  # a capitalized word
        [0.6, 0.04, 0, 0, 0.02, 0],  # a number
    ],
    axis=1,
)
_WORD, _NOUN, _PROPER_NOUN, _NUMBER = range(len(_THRESHOLDS))
# In multiples of the mean count of its language's types. A word over the first is edited less
# often, and one over the second, which is a function word, never.
_FREQUENT_COUNT, _FUNCTION_WORD_COUNT = 1.6, 10
_FREQUENCY_SAMPLE_SIZE = 20_000
_DENSE_SHARE = 0.2  # of the selected examples, in which each link is edited
# Translation uses the slots from the first on. A random start also trains the last ones.
_RANDOM_SLOT_SHARE = 0.4
_MAX_WRAPPED_GAP = 4  # tokens between two links that one pair of tags may enclose
_BEFORE, _TOKEN, _AFTER, _LAST = range(4)  # the output columns for each input token
_ABSENT = -1


@dataclass(frozen=True)
class InsertPlaceholders:
    """Words are edited in ``rate`` of the examples. Numbers are rare, and are edited in all."""

    name: ClassVar[str] = "placeholders"
    rate: float = 0.3

    def build_function(self, context: TransformContext) -> TransformFunction:
        if not list_placeholder_ids(context.tokenizer):
            raise UserError(
                f"--transforms {self.name} needs a subword vocabulary from `aggmtl prepare`; "
                "omit the transform"
            )
        streams = context.source_stream, context.target_stream
        if not all(map(is_language, streams)) or streams[0] == streams[1]:
            return lambda examples, _: examples
        return functools.partial(_Editor(context).edit_examples, self.rate)


class _Editor:
    def __init__(self, context: TransformContext) -> None:
        tokenizer, streams = context.tokenizer, (context.source_stream, context.target_stream)
        symbols = tokenizer.symbols
        self._finder = LinkFinder(tokenizer, context.get_lexicon(), *streams)
        self._placeholders = PlaceholderIds.from_tokenizer(tokenizer)
        self._inflection_ids = [self._build_inflection_table(symbols, each) for each in streams]
        self._classes = np.full(len(symbols), _WORD)
        self._classes[tokenizer.target_vocabularies[STEM]] = _NOUN
        self._classes[[len(symbol) > 1 and symbol.istitle() for symbol in symbols]] = _PROPER_NOUN
        step = len(context.indices) // _FREQUENCY_SAMPLE_SIZE + 1
        sample = context.read_examples(context.indices[::step])
        by_side = [np.bincount(side.ids, minlength=len(symbols)) for side in sample]
        counts = np.maximum(
            *(each * np.count_nonzero(each) / (each.sum() or 1) for each in by_side)
        )
        is_proper = self._classes == _PROPER_NOUN
        counts[is_proper] = counts[is_proper].clip(max=2 * _FREQUENT_COUNT)
        self._weights = _FREQUENT_COUNT / counts.clip(min=_FREQUENT_COUNT)
        self._weights[counts > _FUNCTION_WORD_COUNT] = 0

    def edit_examples(self, rate: float, examples: Examples, random: ExampleRandom) -> Examples:
        source, target = examples
        example_draws = random.draw_per_example("example")
        links = self._finder.find_links(source, target, example_draws < rate)
        edits = self._draw_edits(examples, links, random, example_draws / rate)
        is_extended = _extend_wraps(links, edits)
        outputs = [_create_output(side) for side in examples]
        offsets = (random.draw_per_example("slot")[links.rows] / _RANDOM_SLOT_SHARE).clip(max=1)

        def assign_ids(kind: SpanKind, *kind_edits: _Edit) -> Ints:
            is_selected = np.isin(edits, kind_edits)
            return _assign_slots(self._placeholders.slots[kind], links.rows, is_selected, offsets)

        word_ids = np.maximum.reduce(
            [
                assign_ids(SpanKind.NUMBER, _Edit.NUMBER),
                assign_ids(SpanKind.NAME, _Edit.NAME, _Edit.APPOSITION),
                assign_ids(SpanKind.TERM, _Edit.TERM),
                assign_ids(SpanKind.MARK, _Edit.MARK),
            ]
        )
        open_ids, close_ids = (assign_ids(k, _Edit.WRAP) for k in (SpanKind.OPEN, SpanKind.CLOSE))
        replaced = np.flatnonzero((word_ids != _ABSENT) & (edits <= _Edit.TERM))
        followed = np.flatnonzero((word_ids != _ABSENT) & (edits > _Edit.TERM))
        terms = replaced[edits[replaced] == _Edit.TERM]
        wraps = np.flatnonzero(open_ids != _ABSENT)
        partners = wraps + is_extended[wraps]
        for side, (starts, ends), inflection_ids, output in zip(
            examples, (links.source, links.target), self._inflection_ids, outputs, strict=True
        ):
            removed = compute_ragged_positions(starts[replaced], (ends - starts)[replaced])
            output[removed, _TOKEN] = _ABSENT
            output[starts[replaced], _TOKEN] = word_ids[replaced]
            output[starts[terms], _AFTER] = inflection_ids[side.ids[starts[terms]]]
            output[ends[followed] - 1, _AFTER] = word_ids[followed]
            output[np.minimum(starts[wraps], starts[partners]), _BEFORE] = open_ids[wraps]
            output[np.maximum(ends[wraps], ends[partners]) - 1, _LAST] = close_ids[wraps]
        return Examples(*map(_flatten_output, outputs, examples))

    def _draw_edits(
        self, examples: Examples, links: Links, random: ExampleRandom, selections: np.ndarray
    ) -> Ints:
        """``selections`` is uniform, and under 1 for the examples whose words are edited."""
        source_ids = examples.source.ids[links.source.starts]
        target_ids = examples.target.ids[links.target.starts]
        classes = np.maximum(self._classes[source_ids], self._classes[target_ids])
        classes[links.is_number] = _NUMBER
        weights = np.minimum(self._weights[source_ids], self._weights[target_ids])
        thresholds = _THRESHOLDS[classes]
        weights[selections[links.rows] >= 1] = 0
        weights[links.is_number] = 1
        is_dense = selections[links.rows] < _DENSE_SHARE
        weights = np.where(is_dense, weights**0.5 / thresholds[:, -1], weights)
        thresholds *= weights[:, None]
        draws = random.draw_per_token("edit", examples.source.sizes)[links.source.starts]
        return (1 + (draws[:, None] >= thresholds).sum(1)) % len(_Edit)

    def _build_inflection_table(self, symbols: list[str], stream: str) -> Ints:
        detect_inflection = get_language(stream).detect_inflection or (lambda _: None)
        forms = (detect_inflection(each) if each.islower() else None for each in symbols)
        return np.array([self._placeholders.inflections[f] if f else _ABSENT for f in forms])


def _extend_wraps(links: Links, edits: Ints) -> Mask:
    """Whether each link's tags also enclose the next link, which is adjacent on both sides."""

    def measure_gaps(ranges: Ranges) -> Ints:
        return np.maximum(
            ranges.starts[1:] - ranges.ends[:-1], ranges.starts[:-1] - ranges.ends[1:]
        )

    is_extended = np.zeros(len(edits), bool)
    target_ranks = links.target.starts.argsort().argsort()
    is_wrapped = edits == _Edit.WRAP
    is_extended[:-1] = (
        (np.diff(links.rows) == 0)
        & (np.abs(np.diff(target_ranks)) == 1)
        & (np.maximum(measure_gaps(links.source), measure_gaps(links.target)) <= _MAX_WRAPPED_GAP)
        & is_wrapped[:-1]
        & ~is_wrapped[1:]
    )
    return is_extended


def _assign_slots(slot_ids: list[int], rows: Ints, is_selected: Mask, offsets: np.ndarray) -> Ints:
    """Consecutive slots in each row, from its offset, which is a share of ``slot_ids``."""
    selected_rows = rows[is_selected]
    ranks = np.arange(len(selected_rows)) - np.searchsorted(selected_rows, selected_rows)
    slots = (ranks + (offsets[is_selected] * len(slot_ids)).astype(int)) % len(slot_ids)
    ids = np.full(len(rows), _ABSENT)
    ids[is_selected] = np.where(ranks < len(slot_ids), np.array(slot_ids)[slots], _ABSENT)
    return ids


def _create_output(rows: RaggedArray) -> Ints:
    output = np.full((len(rows.ids), _LAST + 1), _ABSENT, np.int32)
    output[:, _TOKEN] = rows.ids
    return output


def _flatten_output(output: Ints, rows: RaggedArray) -> RaggedArray:
    is_present = output.ravel() != _ABSENT
    starts = compute_row_starts(rows.sizes) * output.shape[1]
    return RaggedArray(output.ravel()[is_present], np.add.reduceat(is_present, starts, dtype=int))
