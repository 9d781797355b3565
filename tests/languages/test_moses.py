import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sacremoses import MosesTokenizer

from fairseq_aggmtl import detokenize, tokenize
from fairseq_aggmtl.languages.registry import list_languages
from fairseq_aggmtl.languages.tokens import normalize_line
from tests import toy
from tests.commands import aggmtl
from tests.languages.test_tokens import EDGE_CASES

PUNCTUATED_TEXT = st.lists(st.sampled_from([*"aÉlß.,:?'\"’„“”«»¿·%- ।\u200d", "z.B."])).map("".join)


@pytest.mark.parametrize(
    "lang, line",
    [
        ("de", "Er sagte: „Wie geht’s?“ Am 3. Mai kostet es z. B. 5 € (10 % mehr)."),
        ("de", 'Sie las »Faust« und "Momo", gibt\'s das?'),
        ("fr", "Il a dit : « C’est l'homme qu'on attend ! » N'est-ce pas ?"),
        ("es", "¡Hola! Dime, ¿cuánto cuesta «esto»?"),
        ("it", "Dov'è l'uomo dell'albergo?"),
        ("ca", "L'home va col·laborar-hi."),
        ("pl", "Powiedział: „Dzień dobry”."),
        ("sv", "Hon sa ”hej” och gick."),
        ("ru", "Он сказал: «Привет», — и ушёл."),
        ("el", "Τι κάνεις; Είμαι καλά."),
        ("hi", "मैं हिंदी पढ़ता हूँ। क्या आप ठीक हैं?"),
        ("kn", "ನಾನು ಕನ್ನಡ ಕಲಿಯುತ್ತಿದ್ದೇನೆ."),
        ("ml", "ഞാൻ മലയാളം പഠിക്കുന്നു."),
        ("ko", "나는 학생입니다. 안녕하세요?"),
    ],
)
def test_ordinary_text_has_moses_tokens_and_no_spacing_mark(lang, line):
    tokens = tokenize(line, lang)
    assert tokens == MosesTokenizer(lang).tokenize(line, escape=False)
    assert detokenize(tokens, lang) == line


@pytest.mark.parametrize("lang", [each.code for each in list_languages() if each.has_spaces])
def test_edge_cases_round_trip_in_every_language(lang):
    for line in EDGE_CASES:
        assert detokenize(tokenize(line, lang), lang) == normalize_line(line)


@settings(max_examples=200)
@given(st.sampled_from(["de", "fr", "es", "fi", "ru"]), PUNCTUATED_TEXT)
def test_any_punctuation_round_trips(lang, line):
    assert detokenize(tokenize(line, lang), lang) == normalize_line(line)


def test_the_commands_take_any_known_language(tmp_path):
    raw = toy.write_lines(tmp_path / "raw", ["Où est l'école ?"])
    tokens = aggmtl("tokenize", "--lang", "fr", "-i", raw)
    assert tokens == "Où est l' école ?\n"
    path = toy.write_lines(tmp_path / "tokens", [tokens.strip()])
    assert aggmtl("detokenize", "--lang", "fr", "-i", path) == raw.read_text()
