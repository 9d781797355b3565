"""Converts between masked text and token ids, in which each span is a placeholder."""

import functools
import re
from collections import Counter, defaultdict, deque
from collections.abc import Sequence
from typing import NamedTuple

from fairseq_aggmtl.languages.language import Inflection
from fairseq_aggmtl.languages.registry import get_language
from fairseq_aggmtl.languages.tokens import SENTENCE_START, SPACE, strip_flags
from fairseq_aggmtl.text_processing.masking import MARKUP_KINDS, MASK, SpanTable
from fairseq_aggmtl.tokenization.placeholders import PlaceholderIds, SpanKind
from fairseq_aggmtl.tokenization.tokenizer import Tokenizer

type MasksById = dict[int, list[str]]  # several only if a sentence has more spans than slots


class DecodedText(NamedTuple):
    text: str  # with each mask character at most once
    inflections: dict[str, Inflection]  # by mask character
    surplus_count: int  # placeholders that were repeated, or that the source does not have


class PlaceholderEncoder:
    def __init__(self, tokenizer: Tokenizer, source_stream: str, target_stream: str) -> None:
        self._tokenizer, self._source, self._target = tokenizer, source_stream, target_stream
        self._has_spaces = get_language(source_stream).has_spaces
        placeholders = PlaceholderIds.from_tokenizer(tokenizer)
        self._slots, self._inflection_ids = placeholders.slots, placeholders.inflections
        self._inflections = {index: form for form, index in self._inflection_ids.items()}
        self._all_ids = {*self._inflections, *(i for ids in self._slots.values() for i in ids)}
        self._encode_word = functools.lru_cache(maxsize=1 << 14)(tokenizer.encode_word)

    def encode_text(self, text: str, table: SpanTable) -> tuple[list[int], MasksById]:
        masks = table.list_masks(text)
        if not masks:
            return self._tokenizer.encode(text, self._source), {}
        masks_by_id: MasksById = defaultdict(list)
        slots = self._assign_slots(masks, table)
        for mask, index in slots.items():
            masks_by_id[index].append(mask)

        # The pre-tokenizer gets a word or a number for each mask, and so splits as in training.
        word, number = (_extend_until_absent(each, text) for each in ("Zqz", "70907"))
        text = MASK.sub(lambda match: self._format_substitute(match, table, word, number), text)
        words = self._tokenizer.pre_tokenizer.analyze(text, self._source)[self._source]
        pattern, pending = re.compile(f"({word}|{number})"), deque(masks)
        ids: list[int] = []
        flag = ""
        for each in words if self._has_spaces else _remove_padding(words, (word, number)):
            flag += each.removesuffix(strip_flags(each))
            for index, part in enumerate(pattern.split(strip_flags(each))):
                if index % 2:
                    mask = pending.popleft()
                    span = table.spans[mask]
                    ids.append(slots[mask])
                    if span.source_inflection:
                        ids.append(self._inflection_ids[span.source_inflection])
                    # After a tag, the next word is the one that starts the sentence.
                    flag = flag if span.kind in MARKUP_KINDS and flag == SENTENCE_START else ""
                elif part:
                    ids += self._encode_word(flag + part, self._source)
                    flag = ""
        return ids, masks_by_id

    def decode_ids(self, ids: Sequence[int], masks_by_id: MasksById) -> DecodedText:
        if self._all_ids.isdisjoint(ids):
            return DecodedText(self._tokenizer.decode(ids, self._target), {}, 0)
        pending = {index: deque(masks) for index, masks in masks_by_id.items()}
        subwords: list[str] = []
        inflections: dict[str, Inflection] = {}
        surplus_count = 0
        for index in ids:
            if index in self._inflections:
                inflections |= dict.fromkeys(subwords[-1:], self._inflections[index])
            elif index not in self._all_ids:
                subwords += self._tokenizer.get_subwords([index])
            elif pending.get(index):
                subwords.append(pending[index].popleft())
            else:
                surplus_count += 1
        text = self._tokenizer.restore(subwords, self._target)
        return DecodedText(text, inflections, surplus_count)

    def _assign_slots(self, masks: list[str], table: SpanTable) -> dict[str, int]:
        slots: dict[str, int] = {}
        counts: Counter[SpanKind] = Counter()
        for mask in masks:
            kind = table.spans[mask].kind
            if kind is SpanKind.CLOSE:
                number = self._slots[SpanKind.OPEN].index(slots[table.partners[mask]])
            else:
                number = counts[kind] % len(self._slots[kind])
                counts[kind] += 1
            slots[mask] = self._slots[kind][number]
        return slots

    def _format_substitute(
        self, match: re.Match[str], table: SpanTable, word: str, number: str
    ) -> str:
        kind = table.spans[match[0]].kind
        substitute = number if kind is SpanKind.NUMBER else word
        if not self._has_spaces:
            return f" {substitute} "
        before, after = match.string[: match.start()][-1:], match.string[match.end() :][:1]
        pads_left = kind in (SpanKind.CLOSE, SpanKind.MARK) or _is_word_character(before)
        pads_right = kind is SpanKind.OPEN or _is_word_character(after)
        return " " * pads_left + substitute + " " * pads_right


def _is_word_character(character: str) -> bool:
    return character.isalnum() or bool(MASK.match(character))


def _extend_until_absent(substitute: str, text: str) -> str:
    suffixes = "123456" if substitute.isdigit() else "xkjvwb"
    while substitute in text:
        substitute += min(suffixes, key=lambda suffix: text.count(substitute + suffix))
    return substitute


def _remove_padding(words: list[str], substitutes: tuple[str, str]) -> list[str]:
    """Without the spaces beside a substitute, which a language without spaces marks."""
    is_substitute = [False, *(strip_flags(word) in substitutes for word in words), False]
    return [
        word
        for index, word in enumerate(words)
        if word != SPACE or not (is_substitute[index] or is_substitute[index + 2])
    ]
