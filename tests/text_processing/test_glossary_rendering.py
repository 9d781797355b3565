"""Fitting a glossary's term into a translation."""

import pytest

from fairseq_aggmtl.languages.language import Inflection
from fairseq_aggmtl.languages.registry import get_language
from fairseq_aggmtl.text_processing.glossary import Glossary

PLURAL, PAST, PROGRESSIVE = Inflection


def render_term(source_term, target_term, languages, template, inflection=None):
    glossary = Glossary.load({source_term: target_term}, languages)
    (span,) = glossary.find_terms(source_term, *map(get_language, languages))
    before, after = template.split("_")
    return "".join(span.render(before, inflection, after))


@pytest.mark.parametrize(
    ("source_term", "target_term", "template", "inflection", "expected"),
    [
        ("請求書", "invoice", "Send a _.", None, "Send an invoice."),
        ("請求書", "invoice", "_ are due.", PLURAL, "Invoices are due."),
        ("請求書", "invoice", "A _ is due.", PLURAL, "An invoice is due."),
        ("請求書", "invoice", "I _ it.", PAST, "I invoice it."),
        ("請求書", "invoice", "Ask Mr. _.", None, "Ask Mr. invoice."),
        ("冷却ファン", "cooling fan", "Two _.", PLURAL, "Two cooling fans."),
        ("冷却ファン", "cooling fan", "The _.", PAST, "The cooling fan."),
        ("船荷証券", "bill of lading", "Two _.", PLURAL, "Two bills of lading."),
        ("電池", "battery", "Two _.", PLURAL, "Two batteries."),
        ("子供", "child", "Two _.", PLURAL, "Two children."),
        ("設定", "settings", "The _.", PLURAL, "The settings."),
        ("情報", "information", "The _.", PLURAL, "The information."),
        ("確認", "confirmation", "The _.", PAST, "The confirmation."),
        ("利用者", "user", "It is an _.", None, "It is a user."),
        ("時間", "hour", "Wait a _.", None, "Wait an hour."),
        ("SSD", "SSD", "Buy a _.", None, "Buy an SSD."),
        ("USB", "USB", "Buy an _.", PLURAL, "Buy a USB."),
        ("アイフォン", "iPhone", "_ is new.", None, "iPhone is new."),
        ("甲社", "Acme Inc.", "Ask _.", None, "Ask Acme Inc."),
        ("京都", "Kyoto", "See _.", PLURAL, "See Kyoto."),
        ("国会", "the Diet", "The _ met.", None, "The Diet met."),
        ("壊れる", "break", "It _.", PAST, "It broke."),
        ("壊れる", "to break", "It _ often.", PLURAL, "It breaks often."),
        ("壊れる", "break", "It hasn't yet _.", PAST, "It hasn't yet broken."),
        ("壊れる", "break", "Is the fan _?", PAST, "Is the fan broken?"),
        ("壊れる", "break", "It is _.", None, "It is broken."),
        ("壊れた", "broken", "It is _.", PAST, "It is broken."),
        ("驚く", "be surprised", "We were _.", PAST, "We were surprised."),
        ("止める", "stop", "I am _.", PROGRESSIVE, "I am stopping."),
        ("ログイン", "log in", "I _ in.", PAST, "I logged in."),
        ("インストール", "install", "I _ it.", PAST, "I installed it."),
        ("高い", "expensive", "It is _.", PAST, "It is expensive."),
    ],
)
def test_renders_english(source_term, target_term, template, inflection, expected):
    assert render_term(source_term, target_term, ("ja", "en"), template, inflection) == expected


@pytest.mark.parametrize(
    ("term", "endings", "expected"),
    [
        (
            "壊れる",
            "した。 しています。 ない。 する。 だった。",
            "壊れた。 壊れています。 壊れない。 壊れる。 壊れた。",
        ),
        (
            "書く",
            "します。 た。 しない。 された。 できる。",
            "書きます。 書いた。 書かない。 書かれた。 書ける。",
        ),
        (
            "書く",
            "すれば しよう。 したい。 ること を",
            "書けば 書こう。 書きたい。 書くこと 書くのを",
        ),
        (
            "読む",
            "したら てください でいる です。 だろう",
            "読んだら 読んでください 読んでいる 読みます。 読むだろう",
        ),
        ("行く", "した しなかった ために", "行った 行かなかった 行くために"),
        ("買う", "した ない", "買った 買わない"),
        ("来る", "した ない", "来た 来ない"),
        ("泣く", "始めた が、 の？", "泣き始めた 泣くが、 泣くの？"),
        ("早い", "なった 出発する さで が、", "早くなった 早く出発する 早さで 早いが、"),
        ("意味", "ない ている", "意味しない 意味している"),
        ("興味", "ない", "興味ない"),
        ("確かな", "な証拠 です", "確かな証拠 確かです"),
        ("大きな", "な箱", "大きな箱"),
        ("飛ぶ", "でいった", "飛んでいった"),
        ("ググる", "した", "ググった"),
        (
            "インストールする",
            "した ます を 。",
            "インストールした インストールします インストールを インストールする。",
        ),
        ("壊れた", "した 時計 ている", "壊れた 壊れた時計 壊れている"),
        (
            "高い",
            "です。 だった。 ではない な本 だ。 になる",
            "高いです。 高かった。 高くない 高い本 高い。 高くなる",
        ),
        ("いい", "かった 本", "よかった いい本"),
        (
            "静かな",
            "です。 かった。 部屋 な部屋 くない",
            "静かです。 静かだった。 静かな部屋 静かな部屋 静かではない",
        ),
        ("保存", "した た ます を", "保存した 保存した 保存します 保存を"),
        ("子供", "たち です など しか", "子供たち 子供です 子供など 子供しか"),
    ],
)
def test_renders_japanese(term, endings, expected):
    rendered = [render_term("term", term, ("en", "ja"), f"_{each}") for each in endings.split()]
    assert rendered == expected.split()


@pytest.mark.parametrize(
    ("sentence", "expected"), [("They wrote.", "書いた。"), ("Write.", "書く。")]
)
def test_the_source_tense_tells_a_past_ending_from_the_copula(sentence, expected):
    glossary = Glossary.load({"write": "書く"}, ("en", "ja"))
    (span,) = glossary.find_terms(sentence, get_language("en"), get_language("ja"))
    assert "".join(span.render("", None, "だ。")) == expected


@pytest.mark.parametrize(
    ("sentence", "template", "inflection", "expected"),
    [
        ("運んだ。", "They _ it.", None, "They hauled it."),
        ("運ぶ。", "Tom often _ it.", None, "Tom often hauls it."),
        ("運ぶ。", "They _ it.", None, "They haul it."),
        ("運んで。", "Please _ it.", None, "Please haul it."),
        ("運んだ。", "Did they _ it?", None, "Did they haul it?"),
        ("ログインしました。", "She _.", None, "She logged in."),
        ("確認して。", "Please _ the date.", None, "Please perform confirmation of the date."),
        ("確認した。", "I _ yesterday.", PAST, "I performed confirmation yesterday."),
        ("確認した。", "I got a _.", None, "I got a confirmation."),
        ("確認に進む。", "Go to _.", None, "Go to confirmation."),
    ],
)
def test_a_verb_follows_its_use_in_the_source(sentence, template, inflection, expected):
    terms = {"運ぶ": "haul", "ログイン": "log in", "確認": "confirmation"}
    glossary = Glossary.load(terms, ("ja", "en"))
    (span,) = glossary.find_terms(sentence, get_language("ja"), get_language("en"))
    before, after = template.split("_")
    assert "".join(span.render(before, inflection, after)) == expected


def test_capitalizes_a_term_that_starts_a_sentence_of_another_language():
    assert render_term("請求書", "facture", ("ja", "fr"), "«_ reçue»") == "«Facture reçue»"
