"""Japanese and Chinese dates and clock times."""

import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass

from fairseq_aggmtl.languages.calendars import (
    COLON_TIME,
    Calendar,
    ClockTime,
    Date,
    DateTimeMatch,
    EraYear,
    is_valid_datetime,
    parse_colon_time,
)
from fairseq_aggmtl.languages.scripts import HAN

ERA_OFFSETS = {"明治": 1867, "大正": 1911, "昭和": 1925, "平成": 1988, "令和": 2018}
_ROMANIZED_ERAS = dict(zip(ERA_OFFSETS, "Meiji Taisho Showa Heisei Reiwa".split(), strict=True))
_HAN_DIGITS = "〇一二三四五六七八九"
_TO_DIGITS = str.maketrans(f"{_HAN_DIGITS}零两兩", "0123456789022")
_DIGIT = rf"[\d{_HAN_DIGITS}零两兩]"
_FIELD = rf"(?:[二三四五]?十[{_HAN_DIGITS[1:]}]?|{_DIGIT}{{1,2}})"
_EVIDENCE = re.compile("[月時时点點:：]")
# Other uses of に: "becomes", "about", "according to", "is changed to".
_TIME_PARTICLE = re.compile("に(?!な[っりるら]|し[たてまよ]|する|つい|よ[るりっ]|[関対変延])")
_YEAR = re.compile(
    r"(?<![約约])(?<!およそ)[12]\d{3} ?年"
    r"(?![間间前後后分目もほ近余多]|以上|の歴史|[くぐ]らい|に[わ渡])"
)
# After an era's name, or 同 for "the same era". There are too many eras to list.
_ERA_YEAR = re.compile(
    rf"(?:(?<=[{HAN}]{{2}})|(?<=[同翌)）])){_FIELD}(?: ?[-–～] ?{_FIELD})?"
    "年(?![間间前後后生目半以])"
)
_GENERATED_COUNTER = re.compile(
    rf"(?:時間|[年月日時分歳个個号號时点點])+(?![{HAN}])|[年月日時](?=[頃以前後午])"
)


@dataclass(frozen=True, kw_only=True)
class HanCalendar(Calendar):
    meridiems: tuple[str, str]  # a.m. and p.m.
    hour_counters: str  # the first is the one that is written
    weekdays: str  # from Monday
    weekday_format: str
    weekday_pattern: str  # {} stands for one of ``weekdays``

    def find_datetimes(self, text: str) -> Iterator[DateTimeMatch]:
        if not _EVIDENCE.search(text):
            return
        for match in self._pattern.finditer(text):
            date, time = self._read_date(match), self._read_time(match)
            if (date or time) and is_valid_datetime(date, time):
                is_adverbial = bool(_TIME_PARTICLE.match(text, match.end()))
                yield DateTimeMatch(*match.span(), date, time, is_adverbial)

    def adjust_context(self, before: str, match: DateTimeMatch, after: str) -> tuple[str, str]:
        if match.time and match.time.is_pm is not None:
            before = before.removesuffix(self.meridiems[0]).removesuffix(self.meridiems[1])
        counter = _GENERATED_COUNTER.match(after)
        return before, after[counter.end() :] if counter else after

    def is_year(self, text: str, start: int) -> bool:
        return bool(_YEAR.match(text, start))

    def is_era_year(self, text: str, start: int) -> bool:
        return bool(_ERA_YEAR.match(text, start))

    @functools.cached_property
    def _pattern(self) -> re.Pattern[str]:
        weekday = self.weekday_pattern.format(f"(?P<weekday>[{self.weekdays}])")
        era = rf"(?P<era>{'|'.join(ERA_OFFSETS)})(?P<era_year>元|{_FIELD})年"
        # Any other year of one or two digits is a separate number, as it may be a duration.
        date = (
            rf"(?:(?P<year>{_DIGIT}{{3,4}}) ?年)?(?:(?(year)[(（]){era}(?(year)[)）]))?"
            rf"(?:(?<=[年)）])の? ?)?(?P<month>{_FIELD}) ?月"
            rf"(?:の? ?(?P<day>{_FIELD})(?: ?日?[-–~〜～](?P<last_day>{_FIELD}))?"
            rf" ?[日号號](?![間间])(?:{weekday})?|(?(year)|(?(era)|(?!))))"
        )
        time = (
            rf"(?:(?P<meridiem>{'|'.join(self.meridiems)})の? ?)?"
            rf"(?:(?P<colon>{COLON_TIME})(?![–-]\d)|(?P<hour>{_FIELD}) ?[{self.hour_counters}]"
            rf"(?:(?: ?(?P<minute>{_FIELD}) ?分(?![前\d])|(?P<half>半)(?!ば))"
            rf"|(?(meridiem)(?![間间{_HAN_DIGITS}十\d])[钟鐘]?|(?!))))"
        )
        return re.compile(
            rf"(?={_DIGIT}|[十{''.join(ERA_OFFSETS)}{self.meridiems[0][0]}{self.meridiems[1][0]}])"
            rf"(?<!{_DIGIT}|[十百千.:：/])(?<!\d[,–-])(?:{date})?(?:(?(day)[の ]?){time})?"
        )

    def _read_date(self, match: re.Match[str]) -> Date | None:
        if not match["month"]:
            return None
        year, day, last_day = (
            _parse_field(match[name]) if match[name] else None
            for name in ("year", "day", "last_day")
        )
        weekday = self.weekdays.index(match["weekday"]) if match["weekday"] else None
        era = None
        if name := match["era"]:
            era_year = _parse_field(match["era_year"].replace("元", "1"))
            era = EraYear(name, _ROMANIZED_ERAS[name], era_year)
            year = year or ERA_OFFSETS[name] + era_year
        return Date(year, _parse_field(match["month"]), day, last_day, weekday, era)

    def _read_time(self, match: re.Match[str]) -> ClockTime | None:
        is_pm = match["meridiem"] == self.meridiems[1] if match["meridiem"] else None
        if match["colon"]:
            return parse_colon_time(match["colon"], is_pm)
        if not match["hour"]:
            return None
        hour = _parse_field(match["hour"])
        minute = _parse_field(match["minute"]) if match["minute"] else None
        return ClockTime(hour, 30 if match["half"] else minute, is_pm if hour <= 12 else None)

    def _format_era(self, date: Date) -> str:
        return f"（{date.era.name}{date.era.year}年）" if date.era else ""

    def _get_time_separator(self) -> str:
        return ""

    def _format_date(self, date: Date) -> str:
        text = f"{date.year}年{date.month}月" if date.year else f"{date.month}月"
        text += "～".join(f"{day}日" for day in (date.day, date.last_day) if day)
        if date.weekday is not None:
            text += self.weekday_format.format(self.weekdays[date.weekday])
        return text

    def _format_time(self, time: ClockTime) -> str:
        meridiem = "" if time.is_pm is None else self.meridiems[time.is_pm]
        minute = f"{time.minute}分" if time.minute else ""
        return meridiem + (time.digits or f"{time.hour}{self.hour_counters[0]}{minute}")


def _parse_field(field: str) -> int:
    tens, ten_character, units = field.translate(_TO_DIGITS).rpartition("十")
    return 10 * int(tens or 1) + int(units or 0) if ten_character else int(units)


def build_chinese_calendar(hour_counter: str) -> HanCalendar:
    return HanCalendar(
        meridiems=("上午", "下午"),
        hour_counters=f"{hour_counter}点點时時",
        weekdays="一二三四五六日",
        weekday_format="星期{}",
        weekday_pattern="(?P<bracket>[(（])?(?:星期|[周週]){}(?(bracket)[)）])",
    )


JAPANESE_CALENDAR = HanCalendar(
    meridiems=("午前", "午後"),
    hour_counters="時",
    weekdays="月火水木金土日",
    weekday_format="（{}）",
    weekday_pattern="(?P<bracket>[(（])?{}(?(bracket)(?:曜日?)?[)）]|曜日?)",
)
