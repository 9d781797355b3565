import pytest

from fairseq_aggmtl.text_processing.opaque import find_opaque_spans
from tests.text_processing.test_numbers import describe_spans, find_spans


@pytest.mark.parametrize(
    "direction, sentence, expected",
    [
        ("ja>en", "2026年10月5日に", "2026年10月5日=October 5, 2026"),
        ("ja>en", "二〇二六年十月二十五日", "二〇二六年十月二十五日=October 25, 2026"),
        ("ja>en", "２０２０年５月と3月3日", "２０２０年５月=May 2020|3月3日=March 3?"),
        ("ja>en", "5月15日(金)午後3時半", "5月15日(金)午後3時半=Friday, May 15 at 3:30 p.m."),
        ("ja>en", "5月13日～15日", "5月13日～15日=May 13-15"),
        ("ja>en", "慶長5年(1600年)9月15日", "5?|1600|9月15日=September 15"),
        ("ja>en", "令和8年10月5日", "令和8年10月5日=October 5, 2026 (Reiwa 8)"),
        ("ja>en", "1989年（平成元年）6月", "1989年（平成元年）6月=June 1989 (Heisei 1)"),
        ("ja>en", "7時45分と午後0時", "7時45分=7:45|午後0時=12 p.m.?"),
        ("ja>en", "1時間30分、7時5分前、13月40日", "1?|30|7?|5?|13|40"),
        ("ja>zh", "10月15日の午後3時", "10月15日の午後3時=10月15日下午3点"),
        ("zh>ja", "十月十五号下午两点半", "十月十五号下午两点半=10月15日午後2時30分"),
        ("ja>de", "2026年10月5日と10月5日", "2026年10月5日=2026-10-05|10月5日=5.10."),
        ("ja>de", "午後3時半", "午後3時半=15:30"),
        ("en>ja", "on October 15, 2026.", "October 15, 2026=2026年10月15日"),
        ("en>ja", "15 October or Oct. 15th", "15 October=10月15日|Oct. 15th=10月15日"),
        ("en>ja", "the 21st of May 2020", "the 21st of May 2020=2020年5月21日"),
        ("en>ja", "in May 2020", "May 2020=2020年5月"),
        ("en>ja", "May 20 of us come?", "20"),
        ("en>ja", "All 20 may march 15 miles.", "20|15"),
        ("en>ja", "June 20 at 3pm", "June 20 at 3pm=6月20日午後3時"),
        ("en>ja", "07:45 a.m. or 3 p.m.", "07:45 a.m.=午前07:45|3 p.m=午後3時?"),
        ("en>ja", "10:30-11:30", "10:30-11:30"),
        ("en>ja", "250 g, 2 eggs, 60 km/h, -5°C, 9 m2", "250 g|2?|60 km/h|-5°C|9 m2"),
        ("en>ja", "3 V-necks, 20 men, 5-10 kg", "3?|20|5-10 kg"),
        ("ja>en", "5～10kgと3万km", "5～10kg=5–10kg|3万km=30,000km"),
        ("ja>de", "72.5kg", "72.5kg=72,5kg"),
        ("ja>en", "2・3回", "2・3=2-3?"),
    ],
)
def test_compound_quantity_is_one_span(direction, sentence, expected):
    assert describe_spans(direction, sentence) == expected


@pytest.mark.parametrize(
    "direction, sentence, accepted, rejected",
    [
        ("ja>en", "10月5日", "on October 5th|5 Oct.", "May 10|5 days in October"),
        ("en>ja", "3 p.m.", "午後３時|午後三時に", "午前3時|3時間|午後3時半"),
        ("ja>en", "2・3回", "two or three times", "2 3 times"),
    ],
)
def test_is_in_verifies_the_roles(direction, sentence, accepted, rejected):
    [span] = find_spans(direction, sentence)
    assert [text for text in accepted.split("|") if not span.is_in(text)] == []
    assert [text for text in rejected.split("|") if span.is_in(text)] == []


@pytest.mark.parametrize(
    "direction, sentence, translation, expected",
    [
        ("ja>en", "5月15日に", "We met in _ years.", "We met on May 15."),
        ("ja>en", "5月15日に", "We met on the _th.", "We met on May 15."),
        ("ja>en", "5月15日の", "at the _ meeting", "at the May 15 meeting"),
        ("ja>en", "2020年5月に", "At _, we met.", "In May 2020, we met."),
        ("ja>en", "10:30に", "It starts _.", "It starts at 10:30."),
        ("ja>en", "10:30に", "It ends by _ o'clock.", "It ends by 10:30."),
        ("ja>en", "3:45で", "He ran it in _.", "He ran it in 3:45."),
        ("ja>en", "午後3時半に", "Come in _.", "Come at 3:30 p.m."),
        ("en>ja", "10:30", "_時に始まる", "10:30に始まる"),
        ("en>ja", "May 15", "_日本に着く", "5月15日日本に着く"),
        ("en>ja", "72.5 kg", "_人です", "72.5 kgです"),
        ("ja>en", "30℃", "It is _ degrees.", "It is 30℃."),
    ],
)
def test_render_corrects_units_and_prepositions(direction, sentence, translation, expected):
    [span] = find_spans(direction, sentence)
    before, after = translation.split("_")
    assert "".join(span.render(before, None, after)) == expected


def test_german_date_is_not_a_list_item():
    assert find_opaque_spans("3. Mai ist ein Montag.") == []
    assert [span.text for span in find_opaque_spans("3. Mais kochen")] == ["3. "]
