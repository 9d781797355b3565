import random
from decimal import Decimal

import pytest

from fairseq_aggmtl.languages.registry import get_language
from fairseq_aggmtl.text_processing.numbers import find_numbers, list_number_values


def find_spans(direction, sentence):
    return find_numbers(sentence, *map(get_language, direction.split(">")))


def describe_spans(direction, sentence):
    descriptions = [
        "=".join(dict.fromkeys([sentence[span.start : span.end], span.text]))
        + "?" * span.is_optional
        for span in find_spans(direction, sentence)
    ]
    return "|".join(descriptions)


# Each span is "source text=target text", or one text for both. An optional one ends in "?".
@pytest.mark.parametrize(
    "direction, sentence, expected",
    [
        ("en>ja", "It costs 48,700 yen, or 48700.", "48,700|48700"),
        ("en>ja", "At 10:30 on 2024-01-15 or 1/2, -5 or 0.25", "10:30|2024-01-15|1/2|-5|0.25"),
        ("en>ja", "Version 2.3.1, agent 007, 10km, .5 or ½", "2.3.1|007|10km|.5|½"),
        ("en>ja", "Take 3, 12, 13, 2-3 or 10-20.", "3?|12?|13|2-3?|10-20"),
        ("en>ja", "1,2,3", "1?|2?|3?"),
        ("en>ja", "3.5 million or 1.2 BILLION", "3.5 million=350万|1.2 BILLION=12億"),
        ("en>ja", "$5m, $20k and 5m", "5m=500万|20k=2万|5m"),
        ("en>ja", "3 to 5 million", "3=300万|5 million=500万"),
        ("en>ja", "3-5 million", "3=300万|5 million=500万"),
        ("en>ja", "a 5-million-dollar loss", "5-million=500万"),
        ("en>ja", "in 2020 and 5 million more", "2020|5 million=500万"),
        ("en>ja", "Thirty-five thousand people", "Thirty-five thousand=3万5000?"),
        ("en>ja", "two hundred and one days", "two hundred and one=201?"),
        ("en>ja", "two hundred and three hundred", "two hundred=200?|three hundred=300?"),
        ("en>ja", "one million two hundred thousand", "one million two hundred thousand=120万?"),
        ("en>ja", "two or three hundred", "two=200?|three hundred=300?"),
        ("en>ja", "two and a half million", "two and a half million=250万?"),
        ("en>ja", "half a million, a hundred yen", "half a million=50万?|a hundred=100?"),
        ("en>ja", "a hundred thousand", "a hundred thousand=10万?"),
        ("en>ja", "three point one four", "three point one four=3.14?"),
        ("en>ja", "in nineteen eighty-four", "nineteen eighty-four=1984?"),
        ("en>ja", "at eleven thirty", "eleven=11?|thirty=30?"),
        ("en>ja", "twenty one-dollar bills", "twenty=20?"),
        ("en>ja", "the twenty-first day, the 21st", "twenty-first=21?|21st=21"),
        ("en>ja", "a thirty-second delay", "thirty=30?"),
        ("en>ja", "the 1990s, the '80s, his 30s", "1990s=1990年代|'80s=80年代|30s=30代"),
        ("en>ja", "No one came first, so the two of us often ate.", ""),
        ("en>ja", "thousands of, a few hundred, several hundred thousand", ""),
        ("en>ja", "a hundred times better", ""),
        ("ja>en", "３万５千円と48700円", "３万５千=35,000|48700"),
        (
            "ja>en",
            "1億2000万人と1億2,345万6789円",
            "1億2000万=120 million|1億2,345万6789=123,456,789",
        ),
        (
            "ja>en",
            "3.5万と2兆と3百万と5千",
            "3.5万=35,000|2兆=2 trillion|3百万=3 million|5千=5,000",
        ),
        ("ja>en", "3～5万円", "3=30,000|5万=50,000"),
        ("ja>en", "1、000円と100、200", "1、000=1,000|100|200"),
        ("ja>en", "気温は-5度、1185年-1333年", "-5|1185|1333"),
        ("ja>en", "三十五歳で二百円", "三十五=35?|二百=200?"),
        ("ja>en", "二〇二四年十一月三日", "二〇二四年十一月三日=November 3, 2024"),
        ("ja>en", "一万円札と百万ドル", "一万=10,000?|百万=1 million?"),
        ("ja>en", "十分間待つ", "十=10?"),
        ("ja>en", "3割と二割五分", "3割=30%?|二割五分=25%?"),
        ("ja>en", "昭和16年の15時", "16?|15?"),
        ("ja>en", "十分な量を一緒に千葉と九州の八百屋で買う", ""),
        ("ja>en", "万一、三十三間堂と三千院で五十嵐さんと七五三", ""),
        ("ja>en", "数百人、何万円、十数年、二三日、五六十人、数十万円", ""),
        ("ja>en", "2025万博と3 千代田区と5万世帯", "2025|3?|5万=50,000"),
        ("ja>en", "四万十川で-3万円、千円", "-3万=-30,000|千=1,000?"),
        ("en>ja", "2 1/2 cups, fifty-fifty", "2 1/2"),
        ("ja>en", "1日中1人で、2度と", ""),
        ("ja>zh", "1億2000万", "1億2000万=1亿2000万"),
        ("zh>ja", "一万五和两百五十个和一百零五元", "一万五=1万5000?|两百五十=250?|一百零五=105?"),
        ("zh>ja", "3万亿元,5千米,百分之三十", "3万亿=3兆|5?|三十=30?"),
        ("zh>ja", "千万不要,十分好,万一,星期三天气,几十个", ""),
        ("ja>zh-Hant", "3万", "3万=3萬"),
        ("de>ja", "48.700 und 3,5 am 12.03.2024", "48.700=48,700|3,5=3.5|12.03.2024"),
        ("de>ja", "3,5 Millionen um 10.30", "3,5 Millionen=350万|10.30"),
        ("ja>de", "1,234.5と3万と2.3.1", "1,234.5=1.234,5|3万=30.000|2.3.1"),
        ("fr>ja", "48 700 et 2 milliards", "48 700=48,700|2 milliards=20億"),
        ("ko>ja", "3만 5천 원", "3만 5천=3万5000"),
        ("hi>ja", "२५ और 2 लाख", "२५=25|2 लाख=20万"),
        ("en>ja", "\U000f0000 and \U000f0001", ""),
    ],
)
def test_numbers_are_found_and_converted(direction, sentence, expected):
    assert describe_spans(direction, sentence) == expected


@pytest.mark.parametrize(
    "direction, sentence, accepted, rejected",
    [
        (
            "ja>en",
            "3個",
            "3|Three cats|the third|3rd|March|threefold",
            "13|30|3.5|twenty-three|3,000",
        ),
        ("ja>en", "1個", "a cat|an egg|one|once|first", "cats|11|twenty-one"),
        ("ja>en", "2回", "twice|both", "three times|two hundred"),
        ("ja>en", "10月", "in October|Oct. 5", "in November"),
        ("ja>en", "12時", "at noon|twelve", "at two"),
        ("ja>en", "15時", "3 p.m.|15:00", "5 p.m."),
        ("ja>en", "平成16年", "in 2004|Heisei 16", "in 2006"),
        ("ja>en", "三十五歳", "thirty-five|35", "thirty|53"),
        ("en>ja", "3 cats", "３匹|三匹|みっつ", "13匹|三十匹|3万匹"),
        ("en>ja", "3 in the afternoon", "15時|午後3時", "5時"),
        ("en>ja", "twenty thousand", "2万|二万|２０，０００", "2千|20"),
        ("ja>de", "3個", "3 Stück|drei Stück", "5 Stück"),
        ("ja>de", "三十五歳", "35 Jahre", "dreißig Jahre"),
    ],
)
def test_value_is_recognized_in_a_translation(direction, sentence, accepted, rejected):
    [span] = find_spans(direction, sentence)
    assert [text for text in accepted.split("|") if not span.is_in(text)] == []
    assert [text for text in rejected.split("|") if span.is_in(text)] == []


@pytest.mark.parametrize(
    "direction, sentence, translation, expected",
    [
        ("ja>en", "21", "the _th day", "the 21st day"),
        ("ja>en", "113", "the _ rd day", "the 113th day"),
        ("ja>en", "22", "the _ century", "the 22nd century"),
        ("ja>en", "21", "_ things", "21 things"),
        ("ja>en", "1990", "the _ s", "the 1990s"),
        ("ja>en", "80", "a _-year-old", "an 80-year-old"),
        ("ja>en", "18,000", "A $_ car", "An $18,000 car"),
        ("ja>en", "180", "an _-page book", "a 180-page book"),
        ("ja>en", "80", "plan A _", "plan A 80"),
        ("ja>en", "3万", "_ thousand yen", "30,000 yen"),
        ("ja>en", "5分", "at 10:_", "at 10:05"),
        ("ja>en", "3割", "_% of it", "30% of it"),
        ("en>ja", "3.5 million", "_万円", "350万円"),
        ("en>ja", "the 1990s", "_年代に", "1990年代に"),
        ("en>ja", "the 1990s", "_年に", "1990年代に"),
    ],
)
def test_rendering_adjusts_the_adjacent_words(direction, sentence, translation, expected):
    [span] = find_spans(direction, sentence)
    before, after = translation.split("_")
    assert "".join(span.render(before, None, after)) == expected


@pytest.mark.parametrize("code", ["en", "ja", "zh", "zh-Hant", "de", "fr"])
def test_formatted_value_parses_to_itself(code):
    language, generator = get_language(code), random.Random(0)
    for _ in range(300):
        digit_count = generator.randint(1, 7)
        value = Decimal(generator.randrange(10**digit_count) * 10 ** generator.randint(0, 9))
        text = language.numerals.format_value(value)
        assert list_number_values(text, language) == [value], text


def test_values_are_listed_in_order():
    values = list_number_values(
        "Two trains left at 10:30 with 1.5 million tons.", get_language("en")
    )
    assert values == [2, 10, 30, 1_500_000]
