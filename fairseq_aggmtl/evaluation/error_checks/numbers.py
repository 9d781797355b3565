"""Finds the numbers of a source that a translation has lost or changed, by their values."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Container, Sequence
from decimal import Decimal
from typing import NamedTuple

from fairseq_aggmtl.languages.language import Language
from fairseq_aggmtl.languages.numerals import MAX_SMALL_NUMBER, Numeral, NumeralForm

_MIN_REQUIRED_VALUE = 2  # 1 is often an article, a pronoun or an idiom: "a", "no one", 一番
_YEAR = re.compile(r"[6-9]\d\d|1\d{3}|20\d\d")
_SHORT_YEAR_RANGE = re.compile(r"(\d\d)\d\d[-–](\d\d)")  # 1305-58


class Number(NamedTuple):
    text: str
    values: tuple[Decimal, ...]  # several for a time, a date or a range
    alternative: tuple[Decimal, ...] = ()  # what a translation may write instead
    is_spelled: bool = False
    is_era_year: bool = False  # of an era whose first year is unknown

    def is_among(self, values: Container[Decimal]) -> bool:
        readings = filter(None, (self.values, self.alternative))
        return any(all(value in values for value in reading) for reading in readings)


def list_numbers(text: str, language: Language) -> list[Number]:
    """The numbers of a normalized ``text``, and each month that a date has as a word."""
    numerals = [each for each in language.numerals.find_numerals(text) if each.values]  # not ½
    numbers = [_build_number(numeral, text, language) for numeral in numerals]
    starts = [numeral.start for numeral in numerals]
    for match in language.numerals.calendar.find_datetimes(text) if numerals else ():
        indices = range(*(bisect_left(starts, offset) for offset in (match.start, match.end)))
        date, time = match.date, match.time
        if date and not any(date.month in numerals[index].values for index in indices):
            numbers.append(Number(text[match.start : match.end], (Decimal(date.month),)))
        for index in indices if time and time.is_pm and time.hour < 12 else ():
            hour, *others = numbers[index].values
            if time and hour == time.hour:
                numbers[index] = numbers[index]._replace(alternative=(hour + 12, *others))
    return numbers


def _build_number(numeral: Numeral, text: str, language: Language) -> Number:
    first, *others = numeral.values
    others = list(filter(None, others))  # 3:00 is 3
    alternative = () if numeral.equivalent is None else (numeral.equivalent, *others)
    if years := _SHORT_YEAR_RANGE.fullmatch(numeral.digits):
        alternative = (first, Decimal(years[1] + years[2]))
    return Number(
        text[numeral.start : numeral.end],
        (first, *others),
        alternative,
        numeral.form is NumeralForm.SPELLED,
        not alternative and language.numerals.calendar.is_era_year(text, numeral.start),
    )


def find_lost_numbers(
    numbers: Sequence[Number], text: str, translation: str, source: Language, target: Language
) -> list[str]:
    """The text of each of ``numbers``, from the source ``text``, that ``translation`` lacks.

    A number that ordinary words may express is lost only if a new number has replaced it.
    """
    written = list_numbers(translation, target)
    written_values, unmatched = _collect_values(written), []
    unused_values = Counter(value for number in written for value in number.values)
    for number in numbers:
        if all(unused_values[value] > 0 for value in number.values):
            unused_values.subtract(number.values)
        elif not (number.alternative and number.is_among(written_values)):
            unmatched.append(number)
    if not unmatched:
        return []

    source_values = {*_collect_values(numbers), *source.numerals.list_implied_values(text)}
    new_numbers = _remove_converted_years(
        [each for each in written if not (each.is_among(source_values) or _may_be_idiom(each))],
        numbers,
    )
    possible_values = {*written_values, *target.numerals.list_implied_values(translation)}
    return [
        number.text
        for number in _remove_converted_years(unmatched, written)
        if not _is_copied(number, translation)
        and (new_numbers or not (number.is_among(possible_values) or _may_be_word(number, target)))
    ]


def _collect_values(numbers: Sequence[Number]) -> set[Decimal]:
    return {value for number in numbers for value in (*number.values, *number.alternative)}


def _remove_converted_years(numbers: list[Number], others: Sequence[Number]) -> list[Number]:
    """An era year may stand for any Gregorian year of the other text, and the reverse."""
    has_year = any(_YEAR.fullmatch(other.text) for other in others)
    # In 1333年（元弘3年）, the era year stands for the year beside it.
    has_era_year = not has_year and any(other.is_era_year for other in others)
    return [
        number
        for number in numbers
        if not (has_year if number.is_era_year else has_era_year and _YEAR.fullmatch(number.text))
    ]


def _may_be_idiom(number: Number) -> bool:
    return number.is_spelled and number.values[0] < _MIN_REQUIRED_VALUE


def _may_be_word(number: Number, target: Language) -> bool:
    value = max(number.values)
    if value != value.to_integral_value():
        return False
    if value < _MIN_REQUIRED_VALUE or target.numerals.is_complete:
        return value < _MIN_REQUIRED_VALUE
    is_round = len(value.normalize().as_tuple().digits) == 1
    return value <= MAX_SMALL_NUMBER or is_round or number.is_spelled


def _is_copied(number: Number, translation: str) -> bool:
    """Section 2.3 keeps its period in a language whose decimal separator is a comma."""
    pattern = rf"(?<![\d.,]){re.escape(number.text)}(?![.,]?\d)"
    return "." in number.text and bool(re.search(pattern, translation))
