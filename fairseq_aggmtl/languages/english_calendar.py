"""English dates and clock times, and the preposition before them."""

import re
from collections.abc import Iterator

from fairseq_aggmtl.languages.calendars import (
    COLON_TIME,
    Calendar,
    ClockTime,
    Date,
    DateTimeMatch,
    is_valid_datetime,
    parse_colon_time,
)

MONTHS = (
    "January February March April May June July August September October November December"
).split()
_WEEKDAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday".split()
_MONTH_NUMBERS = {name[:3].lower(): number for number, name in enumerate(MONTHS, 1)}

# In lower case, "may" and "march" are verbs.
_MONTH = (
    rf"\b(?!may|mar)(?i:(?:{'|'.join(MONTHS)})\b|(?:{'|'.join(_MONTH_NUMBERS)}|sept)\b(?<!may)\.?)"
)
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_NUMBER_END = r"(?![\w%]|[.,:/–-]\d| (?:people|percent|miles|times|years|days|hundred|thousand)\b)"
_DATE = re.compile(
    rf"(?:(?P<weekday>{'|'.join(_WEEKDAYS)}),? )?(?:"
    rf"(?:\b[Tt]he (?=\d\d?[a-z]{{2}} of ))?(?<![\w.,:/$£€#–-])"
    rf"(?P<days_before>{_DAY}(?:[-–]{_DAY})?)"
    rf" (?:of )?(?={_MONTH}(?! {_DAY}\b)))?(?P<month>{_MONTH})"
    rf"(?(days_before)|(?: (?:the )?(?P<days_after>{_DAY}(?: ?[-–] ?{_DAY})?){_NUMBER_END})?)"
    rf"(?:(?:,| of)? (?P<year>[12]\d{{3}}|[5-9]\d\d){_NUMBER_END})?"
)
_TIME = re.compile(
    rf"(?<![\w:.,/–-])(?:(?P<colon>{COLON_TIME})(?![–-]\d)|(?P<hour>\d\d?)(?:\.(?P<minute>\d\d))?)"
    # A period that also ends the sentence is not part of the match.
    r"(?: ?(?P<meridiem>(?i:[ap]))(?i:\.m\b(?:\.(?!$))?|m\b)|(?(colon)|(?!)))"
)
_EVIDENCE = re.compile(rf"(?i:{'|'.join(_MONTH_NUMBERS)})")
_TIME_SEPARATOR = re.compile(r",? (?:at )?")
_DIGITS = re.compile(r"\d+")

_GENERATED_UNIT = re.compile(
    r"(?:[ -]?(?:st|nd|rd|th)\b|[ -](?:o'clock|(?:year|month|day|hour|minute)s?(?: old)?)\b)+"
)
_DURATION_UNIT = re.compile(r"[ -]years?(?:[ -]old| ago)?\b")
_DURATION_PREPOSITION = re.compile(r"\b[Ff]or $")
_GENERATED_MERIDIEM = re.compile(r" [ap]\.?m\b\.?(?= )| [ap]\.?m\b")
_PREPOSITION = re.compile(r"\b(?P<word>[Ii]n|[Aa]t|[Oo]n)(?P<article> the)? $")
# After these words, a date or time needs no preposition.
_NO_PREPOSITION = re.compile(
    r"(?i:\b(?:about|after|an?|and|are|around|be|before|between|by|for|from|is|of|or|past|since|"
    r"than|the|through|till|to|until|was|were)|['’]s|[(\"]) ?$"
)
_CONTEXT_LENGTH = 12


class EnglishCalendar(Calendar):
    def find_datetimes(self, text: str) -> Iterator[DateTimeMatch]:
        if not _DIGITS.search(text):
            return
        previous: DateTimeMatch | None = None
        for match in sorted([*_scan_dates(text), *_scan_times(text)], key=lambda each: each.start):
            if previous and match.start < previous.end:
                continue
            follows_day = previous and previous.date and previous.date.day and not previous.time
            is_adjacent = previous and _TIME_SEPARATOR.fullmatch(text, previous.end, match.start)
            if previous and follows_day and is_adjacent and match.time:
                previous = previous._replace(end=match.end, time=match.time)
                continue
            if previous:
                yield previous
            previous = match
        if previous:
            yield previous

    def adjust_context(self, before: str, match: DateTimeMatch, after: str) -> tuple[str, str]:
        date, time = match.date, match.time
        if unit := _GENERATED_UNIT.match(after):
            after = after[unit.end() :]
        if time and time.is_pm is not None:
            if meridiem := _GENERATED_MERIDIEM.match(after):
                after = after[meridiem.end() :]
            after = after.removeprefix(".")
        elif not date and time and time.digits and not match.is_adverbial:
            return before, after  # possibly a duration, a ratio or a verse
        expected = "at" if not date else "on" if date.day else "in"
        offset = max(len(before) - _CONTEXT_LENGTH, 0)
        if preposition := _PREPOSITION.search(before, offset):
            # In "at the October 5 meeting", the preposition belongs to the noun.
            if unit or not (preposition["article"] and after[1:2].isalpha()):
                word = expected.title() if preposition["word"].istitle() else expected
                before = f"{before[: preposition.start()]}{word} "
        elif match.is_adverbial and not before:
            before = f"{expected.title()} " if after.startswith(",") else ""
        elif match.is_adverbial and not _NO_PREPOSITION.search(before, offset):
            before = f"{before.rstrip()} {expected} "
        return before, after

    def adjust_year_context(self, before: str, after: str) -> tuple[str, str]:
        if not (unit := _DURATION_UNIT.match(after)):
            return before, after
        before = _DURATION_PREPOSITION.sub(
            lambda word: "In " if word[0][0] == "F" else "in ", before
        )
        return before, after[unit.end() :]

    def _get_time_separator(self) -> str:
        return " at "

    def _format_date(self, date: Date) -> str:
        text = MONTHS[date.month - 1]
        if date.weekday is not None:
            text = f"{_WEEKDAYS[date.weekday]}, {text}"
        if date.day:
            text += f" {date.day}" + (f"-{date.last_day}" if date.last_day else "")
        if date.year:
            text += f", {date.year}" if date.day else f" {date.year}"
        return text

    def _format_time(self, time: ClockTime) -> str:
        if time.is_pm is None:
            return time.format_digits()
        time = time._replace(hour=time.hour or 12)
        digits = time.hour if time.minute is None else time.format_digits()
        return f"{digits} {'p.m.' if time.is_pm else 'a.m.'}"


def _scan_dates(text: str) -> Iterator[DateTimeMatch]:
    if not _EVIDENCE.search(text):
        return
    for match in _DATE.finditer(text):
        days = [*map(int, _DIGITS.findall(match["days_before"] or match["days_after"] or ""))]
        year = int(match["year"]) if match["year"] else None
        is_question = match.start() == 0 and match["month"] == "May" and text.endswith("?")
        if not year and (not days or is_question):
            continue
        day, last_day = [*days, None, None][:2]
        weekday = _WEEKDAYS.index(match["weekday"]) if match["weekday"] else None
        date = Date(year, _MONTH_NUMBERS[match["month"][:3].casefold()], day, last_day, weekday)
        if is_valid_datetime(date, None):
            end = match.end() - (match.end() == len(text) and text.endswith("."))
            yield DateTimeMatch(match.start(), end, date, None)


def _scan_times(text: str) -> Iterator[DateTimeMatch]:
    for match in _TIME.finditer(text):
        is_pm = match["meridiem"] in "pP" if match["meridiem"] else None
        if match["colon"]:
            time = parse_colon_time(match["colon"], is_pm)
        else:
            minute = int(match["minute"]) if match["minute"] else None
            time = ClockTime(int(match["hour"]), minute, is_pm)
        if is_valid_datetime(None, time):
            yield DateTimeMatch(*match.span(), None, time)
