import time
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fairseq_aggmtl.languages.registry import get_language
from fairseq_aggmtl.languages.widths import convert_to_full_width, find_widths

MASK = "\U000f0000"
LANGS = ["en", "de", "fr", "ru", "sv", "ja", "zh"]


@pytest.mark.parametrize(
    ("lang", "text", "expected"),
    [
        ("en", "I don’t, don´t, don`t, donʼt.", "I don't, don't, don't, don't."),
        ("en", "“Wait…” she said, ‘now’.", "\"Wait...\" she said, 'now'."),
        ("en", "ﬁve ﬂoors，ＯＫ？", "five floors, OK?"),
        ("en", "cafe\u0301\xa0au\u202flait ", "café au lait"),
        ("en", "\ufeffI li\xadke\u200b \u200eapp\u200dles\x01.", "I like apples."),
        ("en", "a well‑known\tword\0too", "a well-known word too"),
        ("de", 'Er sagte "Ja" und “Nein”.', "Er sagte „Ja“ und „Nein“."),
        ("ru", 'Он сказал: "Да".', "Он сказал: «Да»."),
        ("fr", "« L’eau\xa0? »", "« L'eau ? »"),
        ("ja", "ｺｰﾋｰとﾊﾟﾝ｡", "コーヒーとパン。"),
        ("ja", unicodedata.normalize("NFD", "パンがない"), "パンがない"),
        ("ja", "ハ゜ンか゛ない", "パンがない"),
        ("ja", "ＣＤは１，２００円，約３．５％．", "CDは1,200円、約3.5%。"),
        ("ja", "本当? はい, そうです!", "本当？はい、そうです！"),
        ("ja", f"これは{MASK}?", f"これは{MASK}？"),
        ("ja", "ｺ-ﾋ-を飲む. サ－バ－が", "コーヒーを飲む。サーバーが"),
        ("ja", "1〜3と4~5、03ー1234", "1～3と4～5、03-1234"),
        ("ja", '彼の"⽇本"...', "彼の“日本”…"),
        ("zh", "你好,世界!好吗?", "你好，世界！好吗？"),
    ],
)
def test_variant_forms_are_normalized(lang, text, expected):
    assert get_language(lang).normalize_text(text) == expected


@pytest.mark.parametrize(
    ("lang", "text"),
    [
        ("en", "Run `ls` on 5 m² – ① ½ æ"),
        ("en", "👩\u200d💻 ❤\ufe0f\u200d🔥"),
        ("hi", "क्\u200dष"),
        ("de", "„Ja“, sagte er."),
        ("ja", "\ufa19田と\ufa11、葛\U000e0100①㎡"),
        ("ja", "パリ-ロンドン間のYahoo!とメモ.txtとf(x)"),
        ("ja", "猫 が いる 。"),
        ("zh", "他说：“好，走吧。”"),
    ],
)
def test_meaningful_forms_are_kept(lang, text):
    assert get_language(lang).normalize_text(text) == text


CHARACTERS = (
    "aeA1１ 　.,?!．，？\"“”„'’`´-－―ー~〜…かカコｶﾞ゛\u3099\u0301\u200b\u200d\x01猫」)：👩" + MASK
)


@pytest.mark.parametrize("lang", LANGS)
@settings(max_examples=200, derandomize=True)
@given(text=st.text(CHARACTERS, max_size=12) | st.text(max_size=6))
def test_normalization_is_idempotent_and_keeps_masks(lang, text):
    normalize = get_language(lang).normalize_text
    normalized = normalize(text)
    assert normalize(normalized) == normalized
    assert normalized.count(MASK) == text.count(MASK)
    assert all(character >= " " for character in normalized)


@pytest.mark.parametrize("lang", ["de", "ja"])
def test_long_lines_take_linear_time(lang):
    language = get_language(lang)
    language.split_sentences("Ja. Ja.")  # loads the rules
    start = time.process_time()
    for unit in ("カ", "カ-", "~", ".", "あ.", '"', "(", "a. ", "1", " ", "\u200d"):
        language.split_sentences(language.normalize_text(f"カ-カ. {unit * 10_000}é"))
    assert time.process_time() - start < 5


def test_numbers_and_acronyms_are_counted_and_widened():
    assert list(find_widths("１２個のCDとWeb")) == [("numbers", True), ("acronyms", False)]
    assert convert_to_full_width("CDは3.5%、mp3", ["numbers"]) == "CDは３．５％、mp3"
