"""Japanese and Chinese numbers, which are grouped by 10,000 and may mix digits with characters."""

import functools
import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from itertools import accumulate

from fairseq_aggmtl.languages.calendars import Calendar
from fairseq_aggmtl.languages.han_calendar import (
    ERA_OFFSETS,
    JAPANESE_CALENDAR,
    build_chinese_calendar,
)
from fairseq_aggmtl.languages.numerals import MAX_SMALL_NUMBER, Numeral, NumeralForm, NumeralSystem
from fairseq_aggmtl.languages.scripts import HAN
from fairseq_aggmtl.languages.tokens import unescape

_DIGIT_VALUES = {character: value for value, character in enumerate("〇一二三四五六七八九")}
_DIGIT_VALUES |= {"零": 0, "壱": 1, "弐": 2, "两": 2, "兩": 2}
_SCALES = {"十": 10, "廿": 20, "百": 100, "千": 1000, "万": 10**4, "萬": 10**4}
_SCALES |= {"億": 10**8, "亿": 10**8, "兆": 10**12}
_MYRIAD = 10**4
_DIGITS = "".join(_DIGIT_VALUES)
_CHARACTERS = _DIGITS + "".join(_SCALES)
# Kilogram, kilometer, megabyte and so on are written with a scale character.
_SCALE = "(?:[十廿百万萬億亿]|千(?![克米瓦卡赫])|兆(?![字瓦赫位]))"
_SCALE_RUN = re.compile(f" ?{_SCALE}+")
_WIDTH_FOLDING = str.maketrans("０１２３４５６７８９，．：／－＋～", "0123456789,.:/-+~")
# 1、000 is one number, but 100、200 is a list.
_WIDE_GROUP_SEPARATOR = re.compile(
    r"、(?:(?<=\d、)(?=0\d\d)|(?<=\d、)(?<!\d{3}、)(?=\d\d0))(?!\d{4})"
)
_EVIDENCE = re.compile(rf"[\d¼-¾⅐-⅞{_CHARACTERS}]")
_VAGUE = re.compile(f"(?<=[数數何幾几])[十百千万萬億亿]|[{_CHARACTERS}]{{1,9}}[数數何幾几]")
_SCALE_SUFFIX = re.compile("[百千万萬億亿兆]{0,2}$")
_GENERATED_UNIT = re.compile(
    "(?:キロ|センチ|ミリ)?(?:メートル|グラム|リットル)|キロ|センチ|パーセント|ドル|マイル|ポンド|公[里斤]|"
    f"(?:時間|[人個个年歳円元度本回枚冊台匹時分日つ])(?![{HAN}])"
)
_MAX_NUMERAL_LENGTH = 40

_IMPLIED_VALUES = {
    0: "ゼロ",
    1: "ひと|いち|いっ|ついたち|初|元[年日旦]|正月|毎|每|半|独|ワン",
    2: "ふた|ふつか|両|双|雙|俩|倆|半|倍|再|几|幾|ペア|ダブル|ツー",
    3: "みっ[つか]|仨|几|幾",
    4: "よっ[つか]",
    5: "いつつ",
    6: "むっつ|半年",
    7: "ななつ",
    8: "やっつ",
    9: "ここのつ",
    12: "正午|中午|真夜中|[午半]夜|[0零]時|ダース|一打",
    20: "はたち",
    30: "半",
}


@dataclass(frozen=True, eq=False, kw_only=True)
class HanNumerals(NumeralSystem):
    myriad_characters: tuple[str, str, str]  # for 10^4, 10^8 and 10^12

    is_complete = True
    range_words = ("から", "、", "到", "至")

    def list_implied_values(self, text: str) -> list[Decimal]:
        values = [
            Decimal(value) for value, word in _IMPLIED_VALUES.items() if re.search(word, text)
        ]
        for run in self._run_pattern.finditer(_fold_width(text)):
            if (value := self._parse_run(run[0])) is not None:
                values.append(value)
            if len(run[0]) == 2 and set(run[0]) <= set(_DIGITS):  # 二三日
                values += [Decimal(_DIGIT_VALUES[digit]) for digit in run[0]]
        return values

    def format_value(self, value: Decimal) -> str:
        if value < _MYRIAD or value != int(value):
            return f"{value.normalize():f}"
        remainder, parts = int(value), []
        for power, character in reversed(list(enumerate(("", *self.myriad_characters)))):
            group, remainder = divmod(remainder, _MYRIAD**power)
            parts += [f"{group}{character}"] if group else []
        return "".join(parts)

    def format_decade(self, digits: str, *, is_age: bool) -> str:
        return f"{digits}年代" if not is_age else digits

    def remove_scale_word(self, after: str) -> str:
        scale = _SCALE_RUN.match(after)
        return after[scale.end() :] if scale else after

    def remove_unit_word(self, after: str) -> str:
        unit = _GENERATED_UNIT.match(after)
        return after[unit.end() :] if unit else after

    def adjust_context(self, before: str, number: str, after: str) -> tuple[str, str]:
        if number.endswith("代"):
            return before, re.sub("^(?:年代?|[歳才]?代|[歳才])", "", after)
        return before, after

    @functools.cached_property
    def _run_pattern(self) -> re.Pattern[str]:
        """Characters of numerals, with any digits before or between the scale characters."""
        quantity = self._quantity_pattern
        return re.compile(
            rf"(?:(?<![\d.]){quantity} ?(?={_SCALE})|{_SCALE}"
            rf"(?:(?>{quantity})(?![:/]\d)(?! ?{_SCALE}))?"
            rf"|[{_DIGITS}](?:[点點・](?=[{_DIGITS}]{{1,4}}(?:[万萬億亿倍%米]|[メキパ])))?)++"
        )

    def _scan_numerals(self, text: str) -> Iterator[Numeral]:
        if not _EVIDENCE.search(text):
            return
        text = _fold_width(text)
        numerals = [
            *self._scan_runs(text),
            *map(self._read_digits, self._digits_pattern.finditer(text)),
        ]
        end = 0
        for numeral in sorted(numerals, key=lambda numeral: (numeral.start, -numeral.end)):
            if numeral.start >= end:
                numeral = self._interpret_unit(numeral, text)
                end = numeral.end
                if not self._starts_idiom(text, numeral.start):
                    yield numeral

    def _scan_runs(self, text: str) -> Iterator[Numeral]:
        for run in self._run_pattern.finditer(text):
            start, end = run.span()
            value = self._parse_run(run[0])
            if value is None or _VAGUE.match(text, start) or not self._is_number(run, value):
                continue
            scale = math.prod(_SCALES[each] for each in _SCALE_SUFFIX.findall(run[0])[0])
            if not run[0][0].isdecimal():
                yield Numeral(start, end, NumeralForm.SPELLED, (value,), "", scale)
                continue
            signed = self._digits_pattern.match(text, max(start - 1, 0))
            if signed and signed["sign"]:
                start -= 1
            yield Numeral(start, end, NumeralForm.SCALED, (value,), text[start:end], scale)

    @functools.cached_property
    def _part_pattern(self) -> re.Pattern[str]:
        return re.compile(f"{self._quantity_pattern}|[{_DIGITS}点點・]+|[^ ]")

    def _parse_run(self, run: str) -> Decimal | None:
        """None if ``run`` is malformed, as an approximation such as 五六十 is."""
        if len(run) > _MAX_NUMERAL_LENGTH:
            return None
        total = group = Decimal(0)  # the finished myriad groups, and the current one
        pending: Decimal | None = None
        small_limit, last_myriad, last_scale = _MYRIAD, 0, 1
        parts = self._part_pattern.findall(run)
        for part in parts:
            scale = _SCALES.get(part)
            if scale is None:
                if pending is not None:
                    return None
                pending = self._parse_digits(part, is_alone=len(parts) == 1)
                if pending is None:
                    return None
                continue
            if scale < _MYRIAD:
                if scale >= small_limit:
                    return None
                group += (1 if pending is None else pending) * scale
                small_limit = scale
            else:
                group += pending or 0
                if scale == last_myriad or (not group and not total and len(parts) > 1):
                    return None
                if last_myriad and scale > last_myriad:  # 万亿
                    total, last_myriad = (total + group) * scale, last_myriad * scale
                else:
                    total, last_myriad = total + (group or 1) * scale, scale
                group, small_limit = Decimal(0), _MYRIAD
            pending, last_scale = None, scale
        if pending is not None and len(parts) > 1 and len(parts[-1]) == 1:
            pending *= self._get_implied_scale(last_scale)
        return total + group + (pending or 0)

    def _parse_digits(self, part: str, *, is_alone: bool) -> Decimal | None:
        if part[0].isdecimal():
            return self._parse_quantity(part)
        digits = "".join(str(_DIGIT_VALUES.get(character, ".")) for character in part)
        if not re.fullmatch(r"\d+(?:\.\d+)?", digits):
            return None
        if len(digits) == 2 and "0" not in digits:
            is_approximation = int(digits[1]) - int(digits[0]) == 1  # 四五日
            if is_approximation or not is_alone or digits == "11":  # 唯一一个
                return None
        return Decimal(digits)

    def _get_implied_scale(self, last_scale: int) -> int:
        """The scale of one digit that ends a number."""
        return 1

    def _is_number(self, run: re.Match[str], value: Decimal) -> bool:
        """Whether a well-formed ``run`` is a number, and not part of a word."""
        raise NotImplementedError

    def _starts_idiom(self, text: str, offset: int) -> bool:
        """Whether the numeral at ``offset`` is part of an expression with a meaning of its own."""
        raise NotImplementedError

    def _interpret_unit(self, numeral: Numeral, text: str) -> Numeral:
        return numeral


def _fold_width(text: str) -> str:
    return _WIDE_GROUP_SEPARATOR.sub(",", text.translate(_WIDTH_FOLDING))


# Those that seldom follow a numeral in a name, as 条, 代 and 重 do.
_JAPANESE_COUNTER = re.compile(
    "[つ余円人歳才年月日時秒週個回冊枚匹頭羽台階倍割杯軒名件点票度通泊席曲種行歩巻章%]|分(?![なにだで])|分[でに]?(?=[着来行間])|[かヶヵケカ箇][月所国年]|"
    "世紀|番|本|パーセント|ドル|ユーロ|ポンド|キロ|メートル|センチ|ミリ|グラム|トン|リットル|マイル|ページ"
)
_JAPANESE_IDIOM = re.compile(
    "[1一](?:[日年晩]中|日じゅう|番(?![目線地ホ])|人(?:で|きり|ぼっち|暮ら|っ子)|[度回]も|つも)|[2二]度と|"
    "十分(?![間後前ほぐくごお]|以[上内]|か[かけ]|で着|遅|待|歩)(?<!あと十分)|十二分|七五三|八百万の|一石二鳥|三日月|三日坊主|四六時中|十人十色|"
    "百人一首|万歳|万年|万人|百日[紅咳]|五十歩|百歩|八十八夜|千一夜|三人称|五月雨|七つ道具|千羽鶴|四つ[角葉]|三つ[編子]|八つ当|十八番"
)
_HAN = re.compile(f"[{HAN}]")
_WESTERN_YEAR_AFTER = re.compile(r"年[）)]?[（(](?:西暦)?(\d{3,4})年?[）)]")
_WESTERN_YEAR_BEFORE = re.compile(r"(\d{3,4})年[（(]\w{2,4}(?: ?\(\w{1,4}\))?$")
_HOUR = re.compile("時(?!間)")
_HALF = re.compile("(?:[回年日歳倍]|時間|週間|.月)半")
_TENTHS = re.compile(r"割(?![りるれっ引合当])(?:([\d一二三四五六七八九])分)?|割(?=引)")


@dataclass(frozen=True, eq=False, kw_only=True)
class JapaneseNumerals(HanNumerals):
    tokenize: Callable[[str], list[str]]
    myriad_characters: tuple[str, str, str] = ("万", "億", "兆")
    calendar: Calendar = JAPANESE_CALENDAR

    def format_decade(self, digits: str, *, is_age: bool) -> str:
        return f"{digits}代" if is_age else f"{digits}年代"

    def _is_number(self, run: re.Match[str], value: Decimal) -> bool:
        text, (start, end) = run.string, run.span()
        if run[0] in "万萬億兆":
            return False
        counter = _JAPANESE_COUNTER.match(text, end)
        precedes_kanji = not counter and _HAN.match(text, end)
        if run[0][0].isdecimal():
            return not precedes_kanji or end in self._find_word_boundaries(run)
        if not counter and (value <= MAX_SMALL_NUMBER or len(run[0]) == 1):
            return False
        if precedes_kanji and value < _MYRIAD:  # mostly a name, such as 二十八部衆
            return False
        boundaries = self._find_word_boundaries(run)
        return start in boundaries and not boundaries.isdisjoint([end, (counter or run).end()])

    def _find_word_boundaries(self, run: re.Match[str]) -> set[int]:
        """MeCab splits a number into characters, but keeps a word such as 八百屋 whole."""
        offset = max(run.start() - 8, 0)
        window = re.sub(r"[\s\0]", "、", run.string[offset : run.end() + 8])
        lengths = (len(unescape(token)) for token in self.tokenize(window))
        return set(accumulate(lengths, initial=offset))

    def _starts_idiom(self, text: str, offset: int) -> bool:
        return bool(_JAPANESE_IDIOM.match(text, offset))

    def _interpret_unit(self, numeral: Numeral, text: str) -> Numeral:
        if len(numeral.values) != 1:
            return numeral
        value = numeral.values[0]
        if value <= 10 and (tenths := _TENTHS.match(text, numeral.end)):
            percentage = 10 * value + (self._parse_run(tenths[1] or "0") or 0)
            return Numeral(numeral.start, tenths.end(), NumeralForm.PERCENTAGE, (percentage,))
        if value < 100 and text.startswith("年", numeral.end):
            before = text[max(numeral.start - 20, 0) : numeral.start]
            if offset := ERA_OFFSETS.get(before[-2:]):
                return numeral._replace(equivalent=value + offset)
            year = _WESTERN_YEAR_AFTER.match(text, numeral.end)
            if year := year or _WESTERN_YEAR_BEFORE.search(before):
                return numeral._replace(equivalent=Decimal(year[1]))
        if value in (0, *range(13, 25)) and _HOUR.match(text, numeral.end):
            return numeral._replace(equivalent=abs(value - 12))
        if _HALF.match(text, numeral.end):
            return numeral._replace(equivalent=value + Decimal("0.5"))
        return numeral


_CHINESE_COUNTER = re.compile(
    "[个個岁歲年月日号號天点點秒元块塊人名位本张張只隻次倍件条條辆輛台层層楼樓米页頁种種周週%]|"
    "分[钟鐘之]|小[时時]|公[里斤]|美[元金]|星期|世[纪紀]"
)
_CHINESE_IDIOM = re.compile(
    "(?:(?<=星期|礼拜|禮拜)|(?<=[周週]))[一二三四五六]|"
    "十分(?![钟鐘之])|[百千]分|千[万萬](?![元人美日])|[万萬](?:[岁歲一]|年)|三明治|十字|百[万萬]富"
)


@dataclass(frozen=True, eq=False, kw_only=True)
class ChineseNumerals(HanNumerals):
    def _get_implied_scale(self, last_scale: int) -> int:
        return last_scale // 10 if last_scale >= 100 else 1  # 一万五 is 15,000

    def _starts_idiom(self, text: str, offset: int) -> bool:
        return bool(_CHINESE_IDIOM.match(text, offset))

    def _is_number(self, run: re.Match[str], value: Decimal) -> bool:
        if run[0][0].isdecimal() or _CHINESE_COUNTER.match(run.string, run.end()):
            return True
        has_scale = not _SCALES.keys().isdisjoint(run[0])
        return (
            has_scale and value > MAX_SMALL_NUMBER and len(run[0]) > 1 and run[0][0] not in "百千"
        )


SIMPLIFIED_NUMERALS = ChineseNumerals(
    myriad_characters=("万", "亿", "万亿"), calendar=build_chinese_calendar("点")
)
TRADITIONAL_NUMERALS = ChineseNumerals(
    myriad_characters=("萬", "億", "兆"), calendar=build_chinese_calendar("點")
)
