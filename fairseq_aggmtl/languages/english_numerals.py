"""English numbers: number words, ordinals and decades, and the words that agree with a number."""

import re
from collections.abc import Iterator
from decimal import Decimal
from itertools import batched

from fairseq_aggmtl.languages.english_calendar import MONTHS, EnglishCalendar
from fairseq_aggmtl.languages.numerals import Numeral, NumeralForm, NumeralSystem

_UNITS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen"
).split()
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety".split()
_CARDINALS = dict(zip([*_UNITS, *_TENS], [*range(20), *range(20, 100, 10)], strict=True))
_SCALES = {"dozen": 12, "hundred": 100, "thousand": 10**3, "million": 10**6}
_SCALES |= {"billion": 10**9, "trillion": 10**12}
_IRREGULAR_ORDINALS = {"one": "first", "two": "second", "three": "third", "five": "fifth"}
_IRREGULAR_ORDINALS |= {"eight": "eighth", "nine": "ninth", "twelve": "twelfth"}
# The cardinal of each ordinal.
_ORDINALS = {
    _IRREGULAR_ORDINALS.get(word) or re.sub("y$", "ie", word) + "th": word
    for word in [*_CARDINALS, *_SCALES]
}
_NUMBER_WORDS = frozenset([*_CARDINALS, *_SCALES, *_ORDINALS])

_IMPLYING_WORDS = {
    0: "no none nil midnight",
    1: "a an once single per each every another only alone top half quarter all whole front last",
    2: "twice double both couple pair half twin twins few again upstairs other ii",
    3: "thrice triple trio few several couple iii",
    4: "quarter quarters iv",
    7: "week",
    10: "decade teens teenager teenagers",
    12: "noon midday midnight dozen",
    14: "fortnight",
    15: "quarter",
    30: "half",
    100: "century hundred",
    1000: "millennium thousand",
}
_IMPLIED_VALUES = [
    *((word, value) for value, words in _IMPLYING_WORDS.items() for word in words.split()),
    *((name.lower(), number) for number, name in enumerate(MONTHS, 1)),
    *((name[:3].lower(), number) for number, name in enumerate(MONTHS, 1)),
    *((word[:-1] + "ies", _CARDINALS[word]) for word in _TENS),
    *((word, _CARDINALS[cardinal]) for word, cardinal in _ORDINALS.items() if cardinal in _UNITS),
    *(
        (word + "s", _CARDINALS[cardinal])
        for word, cardinal in _ORDINALS.items()
        if cardinal in _UNITS
    ),
    *_CARDINALS.items(),  # as in "threefold"
    ("sept", 9),
]

_WORD = re.compile(r"[^\W\d_]+")
_DIGIT = re.compile(r"[\d¼-¾⅐-⅞]")
_NEXT_WORD = re.compile(r"(?:(?P<conjunction>,? and |, )|[ -])(?P<word>[a-z]++)")
_HALF = re.compile(r"[ -]and[ -]a[ -]half\b")
_DECIMALS = re.compile(rf" point((?: (?:{'|'.join(_UNITS[:10])})\b){{1,9}})")
_ARTICLE = re.compile(r"\b(?P<fraction>half |(?:a )?quarter (?:of )?)?an?[ -]$")
_VAGUE_BEFORE = re.compile(r"\b(?:few|several|many|some|couple(?: of)?|of|per|in a) $")
_HYPERBOLE = re.compile(r" (?:times|thanks|apologies|pardons|things|reasons)\b")
# The last case is the suffix of a romanized name, as in Bishamon-ten.
_NOT_A_NUMBER = re.compile(r"fifty-fifty|(?<=fifty-)fifty|(?<=[a-z]{5}-)ten\b(?!-)")
_YEAR_CONTEXT = re.compile(r"\b(?:in|since|year|until|by|of|from) $")
_ORDINAL_SUFFIX = re.compile(r"(?:st|nd|rd|th)\b")
_DECADE_SUFFIX = re.compile(r"['’]?s\b")
_DECADE_CONTEXT = re.compile(
    r"(?:\b(?:(?P<owner>my|your|his|her|our|their)|the|and|or|to) "
    r"(?:(?:early|mid|late)[ -])?|['’])$"
)
_AFTERNOON = re.compile(r" ?(?:p\.?m\b|(?:o'clock )?(?:in the (?:afternoon|evening)|at night))")
_MONEY_SCALES = {"k": 10**3, "m": 10**6, "mn": 10**6, "b": 10**9, "bn": 10**9}
_MONEY_SCALE = re.compile(r"(?:k|mn?|bn?)\b")
# A number word that belongs to the next noun: "thirty-second delay", "twenty one-dollar bills".
_MODIFIER = re.compile(
    r"[ -]second[ -](?:hand|delay|pause|break|video|clip|ad|commercial|timeout)s?\b"
    rf"| (?:{'|'.join(_UNITS[:10])})-(?!{'|'.join(_SCALES)})"
)
_CONTEXT_LENGTH = 24

_GENERATED_SCALE = re.compile(rf"(?:[ -](?:{'|'.join(_SCALES)})\b| ?, ?000\b)+")
_GENERATED_UNIT = re.compile(
    r"[ -](?:(?:kilo|centi|milli)?(?:gram|meter|liter)|kilo|degree|mile|pound|percent|per cent|"
    r"yen|dollar|o'clock|year(?=s))s?\b(?: old\b)?"
)
_GENERATED_SUFFIX = re.compile(r"[ -]?(?:st|nd|rd|th)\b|(?= century\b)")
_GENERATED_PLURAL = re.compile(r" (?='?s\b)")
_GENERATED_ARTICLE = re.compile(r"(?:\ba|(?:^|(?<=[.!?\"] )|(?<=\"))A)(n?)(?= [$£€¥]?$)")
_STARTS_WITH_VOWEL = re.compile(r"8|1[18](?:\d\d|(?:\d{3})*)(?!\d)")  # 1800 is eighteen hundred


class EnglishNumerals(NumeralSystem):
    is_complete = True
    range_words = ("to", "or", "and")

    def list_implied_values(self, text: str) -> list[Decimal]:
        # The parts of a larger number imply nothing: "twenty-three" does not contain 3.
        offsets = [offset for numeral in self.find_numerals(text) for offset in numeral[:2]]
        gaps = (text[start:end] for start, end in batched([0, *offsets, len(text)], 2))
        words = set(_WORD.findall(" ".join(gaps).lower().replace("fold", " ")))
        return [Decimal(value) for word, value in _IMPLIED_VALUES if word in words]

    def format_value(self, value: Decimal) -> str:
        for word in ("trillion", "billion", "million"):
            if value >= _SCALES[word]:
                coefficient = value / _SCALES[word]
                if coefficient * 100 == int(coefficient * 100):
                    return f"{coefficient.normalize():,f} {word}"
                break
        return super().format_value(value)

    def remove_scale_word(self, after: str) -> str:
        scale = _GENERATED_SCALE.match(after)
        return after[scale.end() :] if scale else after

    def remove_unit_word(self, after: str) -> str:
        unit = _GENERATED_UNIT.match(after)
        return after[unit.end() :] if unit else after

    def adjust_context(self, before: str, number: str, after: str) -> tuple[str, str]:
        digits = number.replace(",", "")
        if digits.isdecimal() and (suffix := _GENERATED_SUFFIX.match(after)):
            after = _select_ordinal_suffix(int(digits[-2:])) + after[suffix.end() :]
        elif _GENERATED_PLURAL.match(after):
            after = after[1:]
        if article := _GENERATED_ARTICLE.search(before, max(len(before) - 4, 0)):
            ending = "n" if _STARTS_WITH_VOWEL.match(number) else ""
            before = before[: article.start(1)] + ending + before[article.end(1) :]
        return before, after

    def _scan_numerals(self, text: str) -> Iterator[Numeral]:
        text = _lowercase(text)
        numerals = []
        if _DIGIT.search(text):
            numerals = [_read_suffix(numeral, text) for numeral in super()._scan_numerals(text)]
        if not _NUMBER_WORDS.isdisjoint(_WORD.findall(text)):
            numerals = sorted([*numerals, *_scan_number_words(text)], key=lambda n: n.start)
        end = 0
        for numeral in numerals:
            if numeral.start >= end:
                end = numeral.end
                if _AFTERNOON.match(text, end) and numeral.values and numeral.values[0] < 12:
                    numeral = numeral._replace(equivalent=numeral.values[0] + 12)
                yield numeral


def _lowercase(text: str) -> str:
    """Keeps the offsets, which the lowercase of U+0130 would change."""
    return text.replace("İ", "I").lower()


def _get_context(text: str, start: int) -> str:
    return text[max(start - _CONTEXT_LENGTH, 0) : start]


def _select_ordinal_suffix(value: int) -> str:
    return "th" if 11 <= value <= 13 else {1: "st", 2: "nd", 3: "rd"}.get(value % 10, "th")


def _read_suffix(numeral: Numeral, text: str) -> Numeral:
    """Extends digits over the letters in 21st, 1990s and $5m."""
    if numeral.form is not NumeralForm.DIGITS:
        return numeral
    if suffix := _ORDINAL_SUFFIX.match(text, numeral.end):
        return numeral._replace(end=suffix.end())
    before = _get_context(text, numeral.start)
    if before.endswith(tuple("$£€¥")) and (suffix := _MONEY_SCALE.match(text, numeral.end)):
        value = numeral.values[0] * _MONEY_SCALES[suffix[0]]
        return numeral._replace(end=suffix.end(), form=NumeralForm.SCALED, values=(value,))
    if numeral.digits.endswith("0") and (suffix := _DECADE_SUFFIX.match(text, numeral.end)):
        context = _DECADE_CONTEXT.search(before)
        if len(numeral.digits) == 4 or (context and len(numeral.digits) < 4):
            form = NumeralForm.AGE_DECADE if context and context["owner"] else NumeralForm.DECADE
            start = numeral.start - before.endswith((" '", " ’"))
            return numeral._replace(start=start, end=suffix.end(), form=form)
    return numeral


def _scan_number_words(text: str) -> Iterator[Numeral]:
    end = 0
    for word in _WORD.finditer(text):
        if word.start() < end or word[0] not in _NUMBER_WORDS:
            continue
        if _NOT_A_NUMBER.match(text, word.start()):
            continue
        numeral = _read_number_words(text, word)
        end = numeral.end
        before = _get_context(text, word.start())
        if word[0] in _SCALES:
            article = _ARTICLE.search(before)
            if _VAGUE_BEFORE.search(before) or (numeral.scale > 1 and _HYPERBOLE.match(text, end)):
                continue
            if article:
                divisor = {None: 1, "half ": 2}.get(article["fraction"], 4)
                start = numeral.start - len(article[0])
                numeral = numeral._replace(start=start, values=(numeral.values[0] / divisor,))
            elif numeral.scale > 1:
                continue
        elif numeral.values[0] <= 12 and _WORD.findall(text, numeral.start, end)[-1] in _ORDINALS:
            continue  # "first", "second" and "third" are mostly no numbers
        yield numeral


def _read_number_words(text: str, first: re.Match[str]) -> Numeral:
    """Reads the longest well-formed number that starts with the word ``first``."""
    total = group = Decimal(0)  # the finished groups, and the part below the next large scale
    limit = Decimal("Infinity")  # the next cardinal must be below it
    last_scale = scale = 0
    word, end = first[0], first.end()
    accepted = fallback = None
    while True:
        cardinal = _ORDINALS.get(word, word)
        if cardinal in _CARDINALS:
            value = _CARDINALS[cardinal]
            if value >= limit or (accepted and not value):
                break
            group, scale = group + value, 1
            limit = Decimal(10 if value >= 20 else 0)
            if decimals := _DECIMALS.match(text, end):
                digits = "".join(str(_CARDINALS[digit]) for digit in decimals[1].split())
                group, end, limit = group + Decimal(f"0.{digits}"), decimals.end(), Decimal(0)
            elif half := _HALF.match(text, end):
                group, end, limit = group + Decimal("0.5"), half.end(), Decimal(0)
        else:
            scale = _SCALES[cardinal]
            # "Two hundred and three hundred" is two numbers.
            if (scale < 1000 and group >= 100) or (scale >= last_scale > 0 and group):
                accepted = fallback or accepted
                break
            if not group and scale <= last_scale:
                break
            if scale < 1000:
                group = (group or Decimal(1)) * scale
            else:
                total = total + group * scale if group else (total or Decimal(1)) * scale
                group, last_scale = Decimal(0), scale
            limit = Decimal(min(scale, 100) if scale != 12 else 0)
        accepted = Numeral(first.start(), end, NumeralForm.SPELLED, (total + group,), "", scale)
        following = _NEXT_WORD.match(text, end)
        if word != cardinal or not following or following["word"] not in _NUMBER_WORDS:
            break
        if following["conjunction"]:
            min_scale = 1000 if following["conjunction"] == ", " else 100
            if scale < min_scale or following["word"] in _SCALES:
                break
            fallback = accepted
        if _MODIFIER.match(text, end):
            break
        word, end = following["word"], following.end()
    assert accepted is not None
    return _read_year(text, accepted)


def _read_year(text: str, century: Numeral) -> Numeral:
    """Joins the halves of "nineteen eighty-four". "At eleven thirty" is a time."""
    following = _NEXT_WORD.match(text, century.end)
    if not following or following["conjunction"] or _CARDINALS.get(following["word"], 0) < 10:
        return century
    value = century.values[0]
    is_year = 13 <= value <= 19 or (
        value == 20 and _YEAR_CONTEXT.search(_get_context(text, century.start))
    )
    if not is_year:
        return century
    value, end = value * 100 + _CARDINALS[following["word"]], following.end()
    unit = _NEXT_WORD.match(text, end)
    if (
        following["word"] in _TENS
        and unit
        and not unit["conjunction"]
        and unit["word"] in _UNITS[:10]
    ):
        value, end = value + _CARDINALS[unit["word"]], unit.end()
    return century._replace(end=end, values=(value,))


ENGLISH_NUMERALS = EnglishNumerals(
    calendar=EnglishCalendar(),
    scale_words={
        len(str(scale)) - 1: rf"-?{word}s?\b" for word, scale in _SCALES.items() if scale >= 100
    },
)
