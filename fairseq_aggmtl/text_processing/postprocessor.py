"""The last stage of translation: spans return to a sentence's translation."""

import re

from fairseq_aggmtl.languages.language import Inflection, Language
from fairseq_aggmtl.languages.sentences import is_quotation_mark
from fairseq_aggmtl.text_processing.masking import MASK, SpanTable
from fairseq_aggmtl.text_processing.preprocessor import Sentence, strip_final_punctuation
from fairseq_aggmtl.tokenization.placeholders import SpanKind

_DOUBLE_QUOTES = '"“”„«»「」『』'


class Postprocessor:
    def __init__(self, source: Language, target: Language) -> None:
        self._source, self._target = source, target

    def render_sentence(
        self, sentence: Sentence, text: str, inflections: dict[str, Inflection]
    ) -> str:
        """``text`` is the translation of ``sentence.text``, with any mask characters."""
        table = sentence.table
        masks = table.list_masks(text)
        if masks:
            text = _order_tags(text, table)
            if self._target.has_spaces:
                text = self._attach_markup(text, sentence)
            text = _separate_words(text, table)
        if sentence.quotations:
            text = _remove_repeated_punctuation(text, sentence)
        for mask in masks:
            if table.spans[mask].kind in (SpanKind.NUMBER, SpanKind.TERM):
                before, _, after = text.partition(mask)
                text = "".join(table.spans[mask].render(before, inflections.get(mask), after))
        if masks and self._target.has_case:
            text = _capitalize_after_markup(text, table)
        body = strip_final_punctuation(text) if sentence.inner_suffix else text
        parts = (
            self._pad_emoji(sentence.prefix, table, is_prefix=True),
            body,
            self._pad_emoji(sentence.inner_suffix, table, is_prefix=False),
            text[len(body) :],
            self._pad_emoji(sentence.suffix, table, is_prefix=False),
        )
        return table.unmask_text("".join(parts))

    def enclose_quotation(self, source_text: str, translation: str) -> str:
        marks = source_text[0] + source_text[-1]
        if is_quotation_mark(marks[0]):
            marks = self._target.quotation_marks
        elif self._target.has_spaces and not marks.isascii():
            marks = "()" if marks == "（）" else "[]"
        return marks[0] + translation + marks[1]

    def _attach_markup(self, text: str, sentence: Sentence) -> str:
        """The detokenizer puts spaces around every placeholder, as around a word."""
        table = sentence.table
        for mask in table.list_masks(text):
            span = table.spans[mask]
            before, _, after = sentence.text.partition(mask)
            is_tag = span.kind is SpanKind.MARK and span.text.isascii()
            is_tight = is_tag and not (before.endswith(" ") or after.startswith(" "))
            if span.kind is SpanKind.CLOSE or is_tight:
                text = text.replace(f" {mask}", mask)
            if span.kind is SpanKind.OPEN or (is_tight and self._source.has_spaces):
                text = text.replace(f"{mask} ", mask)
        return text

    def _pad_emoji(self, markup: str, table: SpanTable, *, is_prefix: bool) -> str:
        if not markup or self._source.has_spaces or not self._target.has_spaces:
            return markup
        adjacent = table.spans.get(markup[-1] if is_prefix else markup[0])
        if not adjacent or adjacent.kind is not SpanKind.MARK or adjacent.text.isascii():
            return markup
        return f"{markup} " if is_prefix else f" {markup}"


def _remove_repeated_punctuation(text: str, sentence: Sentence) -> str:
    """A quotation that was translated by itself has its own marks and final punctuation."""
    masks = "".join(sentence.quotations)
    marks = f"{_DOUBLE_QUOTES}'‘’"
    with_marks = re.compile(f"[{marks}]?([{masks}])(?:。(?=[{marks}]))?([.,]?)[{marks}]?")
    text = with_marks.sub(r"\1\2", text)
    # The model may put one of a pair of marks far from the quotation.
    if set(_DOUBLE_QUOTES).isdisjoint(with_marks.sub("", sentence.text)):
        text = re.sub(f"[{_DOUBLE_QUOTES}]", "", text)
    for mask in masks:
        if sentence.table.spans[mask].text[-2:-1] in tuple(".?!"):
            text = text.replace(f"{mask}.", mask)
    return text


def _order_tags(text: str, table: SpanTable) -> str:
    """Permutes crossed tags into their source order, in which they are properly nested."""
    masks = dict.fromkeys(table.list_masks(text))
    tags = [mask for mask in masks if table.partners.get(mask) in masks]
    unclosed: list[str] = []
    for mask in tags:
        if mask < table.partners[mask]:
            unclosed.append(mask)
        elif not unclosed or unclosed.pop() != table.partners[mask]:
            return text.translate(dict(zip(map(ord, tags), sorted(tags), strict=True)))
    return text


def _separate_words(text: str, table: SpanTable) -> str:
    """A space keeps a span from merging with Latin letters, digits or another span."""

    def is_word(character: str, span_kind: SpanKind) -> bool:
        if character in table.spans:
            span = table.spans[character]
            return not table.is_markup(character) and span.text.isascii()
        # Letters may touch a number, as in 21st and 10km.
        is_attached = span_kind is SpanKind.NUMBER and character.isalpha()
        return character.isascii() and character.isalnum() and not is_attached

    def pad_mask(match: re.Match[str]) -> str:
        span, mask = table.spans[match[0]], match[0]
        if not is_word(mask, span.kind):
            return mask
        before, after = text[: match.start()][-1:], text[match.end() :][:1]
        pads_left = before not in table.spans and is_word(before, span.kind)
        return " " * pads_left + mask + " " * is_word(after, span.kind)

    return MASK.sub(pad_mask, text)


def _capitalize_after_markup(text: str, table: SpanTable) -> str:
    index = next((i for i, each in enumerate(text) if each != " " and not table.is_markup(each)), 0)
    word = text[index:].split(" ")[0]
    if index and word.islower():
        return text[:index] + text[index].upper() + text[index + 1 :]
    return text
