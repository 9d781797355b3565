import json
import pickle
from collections import Counter, defaultdict

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairseq_aggmtl import UserError
from fairseq_aggmtl.languages.tokens import join_subwords, normalize_line
from fairseq_aggmtl.storage.manifest import read_tokenizer, write_tokenizer
from fairseq_aggmtl.tokenization.learn_vocabulary import learn_tokenizer
from fairseq_aggmtl.tokenization.pre_tokenizer import PreTokenizer
from fairseq_aggmtl.tokenization.tokenizer import EOS, SETTINGS, UNK, Tokenizer
from tests import toy
from tests.commands import ROOT
from tests.languages.test_tokens import EDGE_CASES, TEXT

FORMAT_1_DATA = ROOT / "tests/folders/format-1/data"
# "hand" is lowercase in English and capitalized in German.
EXTRA_LINES = {
    "en": ["Tom saw the hand."] * 5,
    "de": ["Tom sah die Hand."] * 5,
    "ja": ["大学の写真。"] * 20,
}


def count_words(codes):
    pre_tokenizer, counts = PreTokenizer().add_variants(codes), defaultdict(Counter)
    for lang in ("ja", *(code[:2] for code in codes)):
        for line in [*toy.get_lines("train", lang)[:200], *EXTRA_LINES.get(lang, ())]:
            for stream, words in pre_tokenizer.analyze(line, lang).items():
                counts[stream].update(words)
    return counts


def learn_toy_tokenizer(*codes, counts=None):
    counts = counts or count_words(codes)
    return learn_tokenizer(counts, codes, PreTokenizer(), bpe_merges=400, word_vocab=None)


@pytest.fixture(scope="module")
def tokenizer():
    return learn_toy_tokenizer("en", "de", "zh-Hans")


@given(line=TEXT | st.sampled_from(EDGE_CASES))
def test_any_text_round_trips_within_its_target_vocabulary(tokenizer, line):
    ids = tokenizer.encode(line, "de")
    assert set(ids) <= set(tokenizer.target_vocabularies["de"]) - {UNK, EOS}
    assert tokenizer.decode(ids, "de") == normalize_line(line)


def test_each_language_has_its_own_target_vocabulary(tokenizer):
    assert tokenizer.languages == ("en", "de", "zh")
    (token_id,) = tokenizer.encode("Katze", "de")
    streams = [stream for stream, ids in tokenizer.target_vocabularies.items() if token_id in ids]
    assert streams == ["de"]


@pytest.mark.parametrize(
    "lang, line, expected",
    [("en", "Hand", "hand"), ("de", "Hand", "Hand"), ("de", "„Die Hand.“", "„ die Hand . “")],
)
def test_each_language_has_its_own_truecaser(tokenizer, lang, line, expected):
    ids = tokenizer.encode(line, lang)
    tokens = join_subwords(tokenizer.get_subwords(ids))
    assert " ".join(tokens) == expected and tokenizer.decode(ids, lang) == line
    pre_tokenizer = tokenizer.pre_tokenizer
    assert pre_tokenizer.recover_words(tokens, lang) == pre_tokenizer.analyze(line, lang)[lang]


def test_a_small_language_keeps_its_characters_beside_a_large_one():
    counts = count_words(["en", "zh"])
    for stream in ("ja", "stem", "en"):
        counts[stream] = Counter({word: 10_000 * count for word, count in counts[stream].items()})
    tokenizer = learn_toy_tokenizer("en", "zh", counts=counts)
    ids = {index for line in toy.get_lines("dev", "zh") for index in tokenizer.encode(line, "zh")}
    assert ids.isdisjoint(tokenizer.byte_ids)


def test_stored_and_pickled_tokenizers_are_equivalent(tokenizer, tmp_path):
    write_tokenizer(tmp_path, tokenizer)
    for copy in (read_tokenizer(tmp_path), pickle.loads(pickle.dumps(tokenizer))):
        assert copy.fingerprint == tokenizer.fingerprint
        assert copy.encode("Die Katze", "de") == tokenizer.encode("Die Katze", "de")
        assert copy.encode("老師", "zh") == tokenizer.encode("老师", "zh")


def test_one_language_has_the_settings_and_the_fingerprint_of_format_1():
    assert learn_toy_tokenizer("en").files[SETTINGS] == (FORMAT_1_DATA / SETTINGS).read_text()
    record = json.loads((FORMAT_1_DATA.parent / "run/run.json").read_text())
    assert read_tokenizer(FORMAT_1_DATA).fingerprint == record["dictionary"]


def test_chinese_is_converted_to_the_stored_script(tokenizer):
    assert tokenizer.decode(tokenizer.encode("老師買了書。", "zh"), "zh") == "老师买了书。"
    traditional = learn_toy_tokenizer("zh-Hant")
    ids = traditional.encode("老师买了书。", "zh-Hant")
    assert traditional.decode(ids, "zh") == "老師買了書。" and len(ids) == 5


def test_chinese_without_a_stored_script_is_not_converted():
    tokenizer = learn_toy_tokenizer("zh")
    assert tokenizer.decode(tokenizer.encode("老師买了書。", "zh"), "zh") == "老師买了書。"
    assert tokenizer.fingerprint != learn_toy_tokenizer("zh-Hans").fingerprint
    with pytest.raises(UserError, match="no fixed script, not zh-Hans; use zh"):
        tokenizer.resolve_language("zh-Hans")


def test_codes_resolve_to_streams(tokenizer):
    codes = ["ja", "stem", "de", "zh", "zh-Hans"]
    assert list(map(tokenizer.resolve_language, codes)) == ["ja", "stem", "de", "zh", "zh"]
    with pytest.raises(UserError, match=r"Simplified Chinese \(zh-Hans\), not zh-Hant"):
        tokenizer.resolve_language("zh-Hant")
    with pytest.raises(UserError, match="ja, en, de and zh, not fr"):
        tokenizer.encode("Bonjour", "fr")


@pytest.mark.parametrize(
    "stored, message",
    [([], "damaged"), (["en", "en"], "damaged"), ("ja", "damaged"), ("xx", "unknown language")],
)
def test_invalid_stored_languages_are_rejected(tokenizer, stored, message):
    settings = json.loads(tokenizer.files[SETTINGS]) | {"lang": stored}
    with pytest.raises(UserError, match=message):
        Tokenizer(tokenizer.files | {SETTINGS: json.dumps(settings)})


@pytest.mark.parametrize("lang", ["ja", "en", "de", "zh"])
def test_each_dev_line_is_detected(tokenizer, lang):
    candidates = ["ja", *tokenizer.languages]
    assert {tokenizer.detect_language(line, candidates) for line in toy.get_lines("dev", lang)} == {
        lang
    }


@pytest.mark.parametrize(
    "line, expected",
    [
        ("大学写真", "ja"),
        ("箱子", "zh"),
        ("先生", "ja"),
        ("Tom", None),
        ("Kyoto", None),
        ("42", None),
    ],
)
def test_the_vocabulary_decides_where_the_script_cannot(tokenizer, line, expected):
    assert tokenizer.detect_language(line, ["ja", *tokenizer.languages]) == expected


def test_a_tokenizer_of_one_language_tells_kanji_from_chinese():
    tokenizer = learn_toy_tokenizer("zh")
    detected = [tokenizer.detect_language(line, ["ja", "zh"]) for line in ("写真", "箱子", "火山")]
    assert detected == ["ja", "zh", None]
