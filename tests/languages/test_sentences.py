import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fairseq_aggmtl.languages.registry import get_language

MASK = "\U000f0000"

# Each "|" is an expected boundary.
ENGLISH = [
    "It is raining. |I like cats! |Is she a doctor?",
    "Mr. Tanaka came at 9 a.m. yesterday. |He was tired.",
    "We left at 5 p.m. |It was dark.",
    "The U.S. Army uses tools, e.g. Linux. |See No. 5 and Fig. 2.",
    "J. K. Smith paid 3.50 dollars. |So did I. |Tom did not.",
    "I said no. |He left.",
    "Well... I wonder . . . Maybe not.",
    "1. Open the lid. |2. Press the button. |(3) Wait.",
    "1. Open the lid |2. Press the button",
    'He said, "Go. Hurry." |I ran.',
    '"Who is it?" she asked. |"Stop!" Tom shouted.',
    "He said 'Go. Hurry.' |I don't run. |Tom's dog does.",
    "It broke (see Ch. 2. It is short). |We fixed it.",
    'He said, "Go. |I ran. |She stayed.',
    'It costs 5. |20 people came. |"Why?"',
    f"It works. |{MASK} is new. |Try No. {MASK} now.",
    f"It works.|{MASK} It is new.|{MASK}",
]


def check_splitting(lang, marked):
    expected = [part.strip() for part in marked.split("|")]
    assert get_language(lang).split_sentences(marked.replace("|", "")) == expected


@pytest.mark.parametrize("convert_case", [str, str.upper, str.lower])
@pytest.mark.parametrize("marked", ENGLISH)
def test_english_is_split_in_any_case(marked, convert_case):
    check_splitting("en", convert_case(marked))


@pytest.mark.parametrize(
    ("lang", "marked"),
    [
        ("en", "I like cats.|She does too. |i know"),
        ("en", "We met at 5 p.m. |Tom was late."),
        ("en", "We meet at 5 p.m. Monday."),
        ("en", "At 5 p.m. I went home."),
        ("en", "Yahoo! is a site like ASP.NET and Node.js."),
        ("en", "I SAW DR. LEE. |he waved."),
        ("de", "Dr. Weber kam am 3. Mai, z.B. mit Tee. |Er sagte: „Geh. Jetzt.“ |Ich ging."),
        ("de", "Das war 1990. |So ist es. |So."),
        ("fr", "M. Roux a dit : « Non. Jamais. » |Pourquoi ? |Il part."),
        ("es", "Hola, Sr. Gil. |¿Qué tal? |¡Bien!"),
        ("ru", "Это А. С. Попов. |Он дома."),
        ("el", "Τι κάνεις; |Καλά."),
        ("hi", "वह आया। |मैं गया।"),
        ("ko", "비가 온다. |나는 간다."),
        ("ja", "雨が降っている。|猫が好き！？|3人いる。"),
        ("ja", "彼は「行こう。急げ。」と言った。|私は走った。"),
        ("ja", "「元気？」|「うん。」|彼は笑った。"),
        ("ja", "本当？と聞いた。|ところで、雨だ。"),
        ("ja", "雨だ.|寒い?|はい!|これはPC.|あれもだ"),
        ("ja", "1. 蓋を開ける。|2.ボタンを押す。"),
        ("ja", "Mr.スミスはYahoo!ニュースで3.5と読んだ…。|そうか。"),
        ("ja", "彼は「行こう。|私は走った。"),
        ("ja", f"雨だ。|{MASK}寒い。|{MASK}"),
        ("zh", "他说：“走吧。快点。”|我跑了！|你呢？"),
        ("zh", "“好。”她说。|我走了。"),
    ],
)
def test_sentences_are_split(lang, marked):
    check_splitting(lang, marked)


def test_a_very_long_quotation_is_split():
    assert len(get_language("en").split_sentences(f'"{"It is late. " * 40}Go."')) == 41


@pytest.mark.parametrize("lang", ["en", "fr", "ja"])
@settings(max_examples=200, derandomize=True)
@given(text=st.text(f"aI12 \t..?。\"'»(「」)猫と{MASK}", max_size=20))
def test_every_character_is_kept_in_order(lang, text):
    parts = get_language(lang).split_sentences(text)
    assert "".join("".join(parts).split()) == "".join(text.split())
    assert all(part and part == part.strip() for part in parts)
