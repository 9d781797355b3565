"""The sample sentences in this directory are model-written."""

import sys

import click
import pytest
from sacremoses.corpus import NonbreakingPrefixes

from fairseq_aggmtl import UserError, detokenize, score, tokenize
from fairseq_aggmtl.cli.options import LANGUAGE
from fairseq_aggmtl.languages import registry
from fairseq_aggmtl.languages.language import Language
from fairseq_aggmtl.languages.registry import (
    detect_sample_language,
    find_possible_languages,
    get_language,
    list_language_codes,
    list_languages,
    register_language,
)
from tests import toy
from tests.commands import run_checked


def test_every_language_of_moses_is_known():
    assert set(NonbreakingPrefixes().available_langs.values()) <= set(list_language_codes())


def test_an_unknown_code_is_an_error_that_lists_the_known_codes():
    message = "unknown language 'xx'; use one of ja, en, zh, zh-Hans, zh-Hant, .*de"
    with pytest.raises(UserError, match=message):
        tokenize("bonjour", "xx")
    with pytest.raises(UserError, match=message):
        score(["a"], ["a"], "xx")
    with pytest.raises(click.BadParameter, match=message):
        LANGUAGE("xx")


def test_codes_ignore_case_and_a_variant_shares_its_stream():
    assert LANGUAGE("ZH-hant") == "zh-Hant"
    assert get_language("zh-Hant").stream == "zh"


def test_no_heading_names_two_languages():
    headings = [heading for language in list_languages() for heading in language.headings]
    assert len(headings) == len(set(headings))
    assert all(heading == heading.casefold() for heading in headings)


def test_a_registered_language_needs_only_a_code_and_a_name(monkeypatch):
    monkeypatch.setattr(registry, "_LANGUAGES", dict(registry._LANGUAGES))
    register_language(Language(code="tok", name="Toki Pona"))
    line = "mi moku e </s> kili."
    assert detokenize(tokenize(line, LANGUAGE("tok")), "tok") == line
    assert score([line], [line], "tok").bleu == pytest.approx(100)


def test_only_a_chinese_variant_imports_opencc():
    code = (
        "import sys, fairseq_aggmtl as a; a.tokenize('猫だ', 'ja'); a.score(['a'], ['a'], 'en');"
        "print('opencc' in sys.modules)"
    )
    assert run_checked(sys.executable, "-c", code) == "False\n"


@pytest.mark.parametrize(
    "code, sentence, expected",
    [
        ("en", "Ich habe das nicht gesehen.", True),
        ("en", "Tom visited Aix-en-Provence.", False),
        ("de", "Ich habe das nicht gesehen.", False),
        ("de", "I have not seen the film.", False),  # there is no German word list
        ("de", "Das Wort 寿司屋さん kenne ich.", False),
        ("de", "Er las „吾輩は猫である“.", False),
        ("de", "2024", False),
        ("de", "私はそれを見なかった。", True),
        ("de", "Я этого не видел.", True),
        ("ru", "Я этого не видел.", False),
        ("ru", "Microsoft Word", False),
        ("ru", "I have not seen the film.", True),
        ("el", "Δεν το είδα.", False),
        ("ko", "나는 그것을 보지 못했다.", False),
        ("ko", "私はそれを見なかった。", True),
        ("ja", "東京都立図書館", False),
        ("ja", "我没有看见。", True),
        ("zh", "私はそれを見なかった。", True),
    ],
)
def test_a_sentence_is_foreign_only_on_evidence(code, sentence, expected):
    assert get_language(code).is_foreign(sentence) == expected


@pytest.mark.parametrize(
    "line, candidates, expected",
    [
        ("I like cats.", "en zh", "en"),
        ("我喜欢Tom的iPhone。", "en zh", "zh"),
        ("猫が好きです。", "en zh", None),
        ("kubernetesの設定", "ja en", "ja"),
        ("I like すし very much.", "ja en", "en"),
        ("“すし”是什么意思？", "ja zh", "zh"),
        ("東京都の歴史概要", "ja zh", "ja"),
        ("東京駅", "ja zh", "ja"),
        ("花園大学", "ja zh", "ja"),
        ("北京大学", "ja zh", None),
        ("Я этого не видел.", "en ru", "ru"),
        ("Ich habe das nicht gesehen.", "en de", "de"),
        ("Hunde bellen.", "en de", None),
        ("12:30", "ja en", None),
    ],
)
def test_a_line_is_detected_by_script(line, candidates, expected):
    possible = find_possible_languages(line, candidates.split())
    assert possible == [expected] if expected else len(possible) != 1


@pytest.mark.parametrize(
    "lang, preferred, expected",
    [("ja", "de", "ja"), ("zh", "zh-Hant", "zh"), ("de", "de", "de"), ("en", "zh", "en")],
)
def test_a_sample_is_detected_by_script(lang, preferred, expected):
    assert detect_sample_language(toy.get_lines("dev", lang), [preferred]) == expected
    assert detect_sample_language([toy.get_lines("dev", lang)[0][:5]], [preferred]) is None
