"""Finds the numbers of a sentence, and writes each in the notation of the target language.

A model confuses the roles of adjacent placeholders, so a compound quantity is one span: a date, a
clock time, or a number or a range with a unit symbol.
"""

import re
import unicodedata
from dataclasses import dataclass, replace
from decimal import Decimal

from fairseq_aggmtl.languages.calendars import DateTimeMatch
from fairseq_aggmtl.languages.language import Inflection, Language
from fairseq_aggmtl.languages.numerals import (
    MAX_SMALL_NUMBER,
    RANGE_SEPARATOR,
    Numeral,
    NumeralForm,
    NumeralSystem,
)
from fairseq_aggmtl.text_processing.spans import Rendering, Span
from fairseq_aggmtl.tokenization.placeholders import SpanKind

# As words, smaller numbers are too often idioms or pronouns: "no one", "the two of us", 一番.
_MIN_SPELLED_NUMBER = 3
_SMALL_DIGITS = re.compile(r"(?!0\d)\d\d?(?:[-–]\d\d?)?")  # with no sign, decimals or leading zero
_NON_ASCII_DIGIT = re.compile(r"(?![0-9])\d")
_SIGNS = tuple("-−+±")
_UNIT_SYMBOL = (
    r"(?:[kcmnµμ]?m[23²³]?|[kmµμ]?g|[mdk][lL]|[kKMGTP]i?B|[kKMG]?(?:Hz|bps)|[kmM]?[VW]|[kMG]?Wh|GW|"
    r"mAh?|[hkM]?Pa|k?cal|[kM]Ω|[lLΩ℃℉\u3380-\u33df]|°[CF]?|cc|dB|ms|ha|px|pt|dpi|fps|rpm|ppm|"
    r"mph|lbs?|oz|ft)(?:/(?:h|s|min|[dm]?[lL]|k?g|c?m[23²³]?))?"
)
# One letter before a hyphen or an apostrophe starts a word: "3 V-necks", "en 2020 l'école".
_UNIT = re.compile(rf"[ \xa0]?(?![A-Za-z](?:['’]|-[a-z])){_UNIT_SYMBOL}(?![A-Za-zÀ-ɏ])(?<!°(?=\d))")
_PERCENT_SIGN = re.compile(" ?[%％]")
_ADJACENT_DIGITS = re.compile(r"\d \d")


@dataclass(frozen=True, kw_only=True)
class NumberSpan(Span):
    numeral: Numeral
    source: Language
    target: Language
    unit: str = ""  # the symbol that ends ``text``
    is_year: bool = False

    def is_in(self, translation: str) -> bool:
        if self.unit and self.unit not in translation:
            return False
        if len(self.numeral.values) > 1 and _ADJACENT_DIGITS.search(translation):
            return False  # a range without its separator
        values = set(list_number_values(translation, self.target))
        if self._is_among(values):
            return True
        if not self.target.numerals.is_complete:
            # It may be there as an unknown word, unless the model wrote other digits.
            return not values and max(self.numeral.values) <= MAX_SMALL_NUMBER
        return self._is_among({*values, *self.target.numerals.list_implied_values(translation)})

    def _is_among(self, values: set[Decimal]) -> bool:
        return values.issuperset(self.numeral.values) or self.numeral.equivalent in values

    def render(self, before: str, inflection: Inflection | None, after: str) -> Rendering:
        numerals, text = self.target.numerals, self.text
        # The span includes the source's scale words, so one in the translation is an error.
        if self.source.numerals.is_complete or self.source.numerals.scale_words:
            after = numerals.remove_scale_word(after)
        if self.unit or text.endswith("%"):
            symbol = _UNIT.match(after) or _PERCENT_SIGN.match(after)
            after = after[symbol.end() :] if symbol else numerals.remove_unit_word(after)
        if len(text) == 1 and before.endswith(":") and before[-2:-1].isdecimal():  # 10:05
            text = f"0{text}"
        if self.is_year:
            before, after = numerals.calendar.adjust_year_context(before, after)
        before, after = numerals.adjust_context(before, text, after)
        return Rendering(before, text, after)


@dataclass(frozen=True, kw_only=True)
class DateTimeSpan(Span):
    match: DateTimeMatch
    target: Language

    def is_in(self, translation: str) -> bool:
        calendar = self.target.numerals.calendar
        return self.text in (
            calendar.format_datetime(match.date, match.time)
            for match in calendar.find_datetimes(translation)
        )

    def render(self, before: str, inflection: Inflection | None, after: str) -> Rendering:
        numerals = self.target.numerals
        after = numerals.remove_scale_word(after)
        before, after = numerals.calendar.adjust_context(before, self.match, after)
        return Rendering(before, self.text, after)


def find_numbers(sentence: str, source: Language, target: Language) -> list[Span]:
    """The numbers, dates and clock times of a normalized ``sentence``, sorted and disjoint."""
    matches = list(source.numerals.calendar.find_datetimes(sentence))
    if not matches:
        return [*_attach_units(_find_plain_numbers(sentence, source, target), sentence)]
    offsets = {offset for match in matches for offset in range(match.start, match.end)}
    numbers = [
        span
        for span in _find_plain_numbers(sentence, source, target)
        if span.start not in offsets or span.end - 1 not in offsets
    ]
    # A number that extends beyond a match, as in 10:30/11:30, has priority over it.
    offsets = {offset for span in numbers for offset in range(span.start, span.end)}
    datetimes = [
        _build_datetime_span(match, target)
        for match in matches
        if offsets.isdisjoint(range(match.start, match.end))
    ]
    return sorted([*datetimes, *_attach_units(numbers, sentence)], key=lambda span: span.start)


def _build_datetime_span(match: DateTimeMatch, target: Language) -> DateTimeSpan:
    date, time = match.date, match.time
    fields = [*(date[:4] if date else ()), *(time[:2] if time else ())]
    is_small = max(field or 0 for field in fields) <= MAX_SMALL_NUMBER
    return DateTimeSpan(
        match.start,
        match.end,
        SpanKind.NUMBER,
        target.numerals.calendar.format_datetime(date, time),
        is_optional=is_small and target.numerals.is_complete and not (time and time.digits),
        match=match,
        target=target,
    )


def _attach_units(spans: list[NumberSpan], sentence: str) -> list[NumberSpan]:
    """Extends each span over its unit symbol, and over the start of a range that shares it."""
    extended: list[NumberSpan] = []
    for span in spans:
        if extended and span.start < extended[-1].end:  # the exponent in m2
            continue
        if unit := _UNIT.match(sentence, span.end):
            start, text, symbol = span.start, span.text + unit[0], unit[0].lstrip()
            if extended and RANGE_SEPARATOR.fullmatch(sentence, extended[-1].end, start):
                lower_bound = extended.pop()
                separator = "–" if span.target.has_spaces else "～"
                start, text = lower_bound.start, lower_bound.text + separator + text
            span = replace(
                span, start=start, end=unit.end(), text=text, unit=symbol, is_optional=False
            )
        extended.append(span)
    return extended


def _find_plain_numbers(sentence: str, source: Language, target: Language) -> list[NumberSpan]:
    return [
        NumberSpan(
            numeral.start,
            numeral.end,
            SpanKind.NUMBER,
            _format_numeral(numeral, source.numerals, target.numerals),
            is_optional=_is_optional(numeral),
            numeral=numeral,
            source=source,
            target=target,
            is_year=source.numerals.calendar.is_year(sentence, numeral.start),
        )
        for numeral in source.numerals.find_numerals(sentence)
        if numeral.form is not NumeralForm.SPELLED or numeral.values[0] >= _MIN_SPELLED_NUMBER
    ]


def list_number_values(text: str, language: Language) -> list[Decimal]:
    """The unsigned value of each number in ``text``, in order. A time or a date has several."""
    return [value for numeral in language.numerals.find_numerals(text) for value in numeral.values]


def _is_optional(numeral: Numeral) -> bool:
    if numeral.form in (NumeralForm.SPELLED, NumeralForm.PERCENTAGE):
        return True
    if numeral.form is not NumeralForm.DIGITS or not _SMALL_DIGITS.fullmatch(numeral.digits):
        return False
    return numeral.equivalent is not None or max(numeral.values) <= MAX_SMALL_NUMBER


def _format_numeral(numeral: Numeral, source: NumeralSystem, target: NumeralSystem) -> str:
    digits = _NON_ASCII_DIGIT.sub(lambda digit: str(unicodedata.decimal(digit[0])), numeral.digits)
    match numeral.form:
        case NumeralForm.DIGITS:
            return source.convert_separators(digits, target)
        case NumeralForm.LITERAL:
            return digits
        case NumeralForm.DECADE | NumeralForm.AGE_DECADE:
            return target.format_decade(digits, is_age=numeral.form is NumeralForm.AGE_DECADE)
        case NumeralForm.PERCENTAGE:
            return f"{target.format_value(numeral.values[0])}%"
    sign = digits[0] if digits.startswith(_SIGNS) else ""
    return sign + target.format_value(numeral.values[0])
