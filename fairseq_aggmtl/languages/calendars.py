"""How a language writes dates and clock times. The base class writes them in digits."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

COLON_TIME = r"(?:[01０１]?\d|[2２][0-4０-４])[:：][0-5０-５]\d(?:[:：][0-5０-５]\d)?(?![:：.]?\d)"
_COLON_TIME = re.compile(rf"(?<![\d:.,/–-]){COLON_TIME}(?![–-]\d)")


class EraYear(NamedTuple):
    name: str
    romanized_name: str
    year: int


class Date(NamedTuple):
    year: int | None
    month: int
    day: int | None
    last_day: int | None = None  # of a range
    weekday: int | None = None  # 0 is Monday
    era: EraYear | None = None


class ClockTime(NamedTuple):
    hour: int
    minute: int | None = None
    is_pm: bool | None = None  # None if the source has neither a.m. nor p.m.
    digits: str = ""  # of a time that is written with a colon

    def format_digits(self) -> str:
        return self.digits or f"{self.hour}:{self.minute or 0:02}"


class DateTimeMatch(NamedTuple):
    start: int
    end: int
    date: Date | None
    time: ClockTime | None
    is_adverbial: bool = False  # a particle marks it as the time of an event


@dataclass(frozen=True)
class Calendar:
    month_day_format: str = "{month}/{day}"

    def find_datetimes(self, text: str) -> Iterator[DateTimeMatch]:
        """The dates and clock times in ``text``, sorted and disjoint."""
        for match in _COLON_TIME.finditer(text):
            yield DateTimeMatch(*match.span(), None, parse_colon_time(match[0], None))

    def format_datetime(self, date: Date | None, time: ClockTime | None) -> str:
        parts = [
            date and self._format_date(date) + self._format_era(date),
            time and self._format_time(time),
        ]
        return self._get_time_separator().join(filter(None, parts))

    def adjust_context(self, before: str, match: DateTimeMatch, after: str) -> tuple[str, str]:
        """Corrects the text ``before`` and ``after`` the translation of ``match``."""
        return before, after

    def is_year(self, text: str, start: int) -> bool:
        """Whether the number at ``start`` is a year that a model could take for a duration."""
        return False

    def is_era_year(self, text: str, start: int) -> bool:
        """Whether the number at ``start`` may count the years of an era, as in 元弘3年."""
        return False

    def adjust_year_context(self, before: str, after: str) -> tuple[str, str]:
        """Corrects the text ``before`` and ``after`` a year that was translated as a duration."""
        return before, after

    def _format_era(self, date: Date) -> str:
        return f" ({date.era.romanized_name} {date.era.year})" if date.era else ""

    def _get_time_separator(self) -> str:
        return " "

    def _format_date(self, date: Date) -> str:
        if date.last_day:
            bounds = (date._replace(day=day, last_day=None) for day in (date.day, date.last_day))
            return " – ".join(map(self._format_date, bounds))
        if date.year is None:
            return self.month_day_format.format(month=date.month, day=date.day)
        return "-".join(f"{field:02}" for field in date[:3] if field)

    def _format_time(self, time: ClockTime) -> str:
        if not time.is_pm and time.hour != 12 or time.is_pm is None:
            return time.format_digits()
        if time.digits:
            return f"{time.digits} {'p.m.' if time.is_pm else 'a.m.'}"
        return time._replace(hour=time.hour % 12 + 12 * time.is_pm).format_digits()


def parse_colon_time(digits: str, is_pm: bool | None) -> ClockTime:
    fields = re.split("[:：]", digits)
    ascii_digits = ":".join(f"{int(field):0{len(field)}}" for field in fields)
    return ClockTime(int(fields[0]), int(fields[1]), is_pm, ascii_digits)


def is_valid_datetime(date: Date | None, time: ClockTime | None) -> bool:
    if date and not (1 <= date.month <= 12 and (date.day is None or 1 <= date.day <= 31)):
        return False
    if date and date.last_day is not None and not (date.day or 0) < date.last_day <= 31:
        return False
    return not time or (time.hour <= 24 and (time.minute or 0) < 60)
