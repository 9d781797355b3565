"""How a language writes numbers. The base class knows digits, separators and scale words."""

import functools
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from enum import Enum, auto
from typing import ClassVar, NamedTuple

from fairseq_aggmtl.languages.calendars import Calendar

MAX_SMALL_NUMBER = 12  # numbers up to this one are often written as words
RANGE_SEPARATOR = re.compile(r" ?[-–~〜～] ?")
_COMPOUND_SEPARATORS = frozenset("-–:/⁄")
_DIGITS = re.compile(r"\d+")


class NumeralForm(Enum):
    DIGITS = auto()  # 48,700, or several such numbers: 10:30, 3-5
    LITERAL = auto()  # its periods are not separators: 2.3.1
    SCALED = auto()  # digits with a scale word: 3.5 million
    SPELLED = auto()  # thirty-five
    DECADE = auto()  # the 1990s
    AGE_DECADE = auto()  # in his 30s
    PERCENTAGE = auto()  # a word that contains the unit: 3割


class Numeral(NamedTuple):
    start: int
    end: int
    form: NumeralForm
    values: tuple[Decimal, ...]  # unsigned; several for a time, a date or a range
    digits: str = ""  # as written, without a suffix such as "st"
    scale: int = 1  # of a number with one scale word, which the start of a range may share
    equivalent: Decimal | None = None  # what a translation may write instead: 15 for 3 p.m.


@dataclass(frozen=True, eq=False)
class NumeralSystem:
    decimal_separator: str = "."
    group_separator: str = ","
    # A regular expression for the words of each power of ten that may follow digits.
    scale_words: Mapping[int, str] = field(default_factory=dict)
    calendar: Calendar = field(default_factory=Calendar)

    # Whether every way to write a number is known, so that a number's absence can be detected.
    is_complete: ClassVar[bool] = False
    range_words: ClassVar[Sequence[str]] = ()

    def find_numerals(self, text: str) -> list[Numeral]:
        """What is certainly a number in ``text``, sorted and disjoint."""
        numerals = list(self._scan_numerals(text))
        if len(numerals) < 2:
            return numerals
        merged = numerals[:1]
        for right in numerals[1:]:
            merged[-1:] = self._combine_numerals(merged[-1], right, text)
        return merged

    def list_implied_values(self, text: str) -> list[Decimal]:
        """The values that other words in ``text`` may express, such as "twice" or "October"."""
        return []

    def format_value(self, value: Decimal) -> str:
        """Writes a value that the source has in words. A possible year has no group separator."""
        grouping = "" if 1000 < value < 2100 else ","
        return _PLAIN.convert_separators(f"{value.normalize():{grouping}f}", self)

    def format_decade(self, digits: str, *, is_age: bool) -> str:
        return digits

    def convert_separators(self, digits: str, target: "NumeralSystem") -> str:
        separators = dict.fromkeys(self._group_separators, target.group_separator)
        separators[self.decimal_separator] = target.decimal_separator
        return "".join(separators.get(character, character) for character in digits)

    def remove_scale_word(self, after: str) -> str:
        """Removes from the text ``after`` a complete number what would multiply it."""
        return after

    def remove_unit_word(self, after: str) -> str:
        """Removes a unit or a counter from the text ``after`` a number that has its own unit."""
        return after

    def adjust_context(self, before: str, number: str, after: str) -> tuple[str, str]:
        """Makes the text ``before`` and ``after`` a ``number`` agree with it."""
        return before, after

    @functools.cached_property
    def _group_separators(self) -> str:
        return " \xa0\u202f" if self.group_separator.isspace() else self.group_separator

    @functools.cached_property
    def _quantity_pattern(self) -> str:
        """Digits with this language's separators. The second case is Indian grouping."""
        group, decimal = f"[{self._group_separators}]", re.escape(self.decimal_separator)
        return (
            rf"(?:(?!0)\d{{1,3}}(?:(?:{group}\d{{3}}){{1,8}}|(?:{group}\d\d){{1,4}}{group}\d{{3}})"
            rf"(?!\d)|\d++)(?:{decimal}\d++)?+(?!\.\d)"
        )

    @functools.cached_property
    def _digits_pattern(self) -> re.Pattern[str]:
        # A hyphen after a word or a number is no sign, but Japanese particles end in hiragana.
        sign = r"(?<![^\s(（「:=、ぁ-ゖ])(?<![\d年日)）] )[-−+±]"
        fraction = r"(?<![^\s($])\.\d++|(?:\d++ ?)?[¼-¾⅐-⅞]|\d{1,2} [1-7]/[2-8](?![\d/])"
        return re.compile(
            rf"(?=[-−+±.\d¼-¾⅐-⅞])(?P<sign>{sign})?"
            rf"(?:{fraction}|(?P<quantity>{self._quantity_pattern})|\d++(?:\.\d++)*+)"
        )

    @functools.cached_property
    def _scale_pattern(self) -> re.Pattern[str]:
        words = [f"(?P<e{power}>{word})" for power, word in self.scale_words.items()]
        return re.compile(f" ?(?:{'|'.join(words) or '(?!)'})", re.IGNORECASE)

    def _parse_quantity(self, digits: str) -> Decimal:
        if not digits.isdecimal():
            digits = self.convert_separators(digits, _UNGROUPED)
        return Decimal(digits)

    def _read_digits(self, match: re.Match[str]) -> Numeral:
        """Converts a match of ``_digits_pattern``."""
        if match["quantity"]:
            value = self._parse_quantity(match["quantity"])
            return Numeral(*match.span(), NumeralForm.DIGITS, (value,), match[0])
        values = tuple(map(Decimal, _DIGITS.findall(match[0])))
        return Numeral(*match.span(), NumeralForm.LITERAL, values, match[0])

    def _scan_numerals(self, text: str) -> Iterator[Numeral]:
        for match in self._digits_pattern.finditer(text):
            numeral = self._read_digits(match)
            while match["quantity"] and (word := self._scale_pattern.match(text, numeral.end)):
                scale = 10 ** int(str(word.lastgroup)[1:])
                if scale <= numeral.scale:
                    break
                numeral = numeral._replace(
                    end=word.end(),
                    form=NumeralForm.SCALED,
                    values=(numeral.values[0] * scale,),
                    scale=numeral.scale * scale,
                )
            yield numeral

    def _combine_numerals(self, left: Numeral, right: Numeral, text: str) -> list[Numeral]:
        """Interprets two consecutive numerals, which may be one."""
        separator = text[left.end : right.start]
        forms = {left.form, right.form}
        if separator == "・" and len(left.values) == 1 and right.values == (left.values[0] + 1,):
            separator = "-"  # 2・3回 is "two or three times"
        if separator in _COMPOUND_SEPARATORS and forms <= {NumeralForm.DIGITS, NumeralForm.LITERAL}:
            if len(left.values) > 8:
                return [left, right]
            return [
                left._replace(
                    end=right.end,
                    form=left.form if len(forms) == 1 else NumeralForm.LITERAL,
                    values=left.values + right.values,
                    digits=left.digits + separator + right.digits,
                )
            ]
        if right.scale == 1 or len(left.values) != 1:
            return [left, right]
        if (
            forms == {NumeralForm.SCALED}
            and separator in ("", " ")
            and left.scale > right.values[0]
        ):
            total = left.values[0] + right.values[0]  # 3만 5천
            return [left._replace(end=right.end, values=(total,), scale=right.scale)]
        # In "3 to 5 million", the first number has the scale of the second.
        is_range = RANGE_SEPARATOR.fullmatch(separator) or separator.strip() in self.range_words
        shared_value = left.values[0] * right.scale
        if is_range and left.scale == 1 and right.values[0] / 20 <= shared_value < right.values[0]:
            left = left._replace(form=right.form, values=(shared_value,))
        return [left, right]


_PLAIN = NumeralSystem()
_UNGROUPED = NumeralSystem(group_separator="")

_EUROPEAN_SCALE_WORDS = {
    9: r"(?:mil+[ij]?[aá]a?rd\w*|mil mil+(?:ones|hões)|bilh(?:ão|ões)|миллиард\w*|Mrd|mld|млрд)\b",
    12: r"(?:billion(?:en)?|триллион\w*|трлн)\b",
    6: r"(?:mil+[ij]?[oó]+e?n\w*|milh(?:ão|ões)|millió|εκατομμύρι\w+|миллион\w*|Mio|mln|млн)\b",
    3: r"(?:tausend|mille|mil|mila|duizend|tusen|tysi[ąę]c\w*|тысяч\w*|тыс)\b",
}
_DAY_FIRST = Calendar("{day}.{month}.")
_PERIOD_GROUPS = NumeralSystem(",", ".", _EUROPEAN_SCALE_WORDS, _DAY_FIRST)
_SPACE_GROUPS = NumeralSystem(",", "\xa0", _EUROPEAN_SCALE_WORDS, _DAY_FIRST)
_SYSTEMS = {
    **dict.fromkeys("ca de el es is it nl pt ro sl tdt".split(), _PERIOD_GROUPS),
    **dict.fromkeys("cs et fi fr lv pl ru sk sv".split(), _SPACE_GROUPS),
    **dict.fromkeys(["hu", "lt"], replace(_SPACE_GROUPS, calendar=Calendar())),
    "hi": NumeralSystem(
        scale_words={3: "हज़?ार", 5: "लाख", 7: "करोड़", 9: "अरब"}, calendar=_DAY_FIRST
    ),
    "ko": NumeralSystem(
        scale_words={2: "백", 3: "천", 4: "만", 8: "억", 12: "조(?= ?[원달엔\\d])"}
    ),
}


def get_numeral_system(code: str) -> NumeralSystem:
    """For a language whose number words are not known."""
    return _SYSTEMS.get(code, _PLAIN)
