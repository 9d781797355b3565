"""Finding a glossary's terms in a sentence."""

import itertools
import pickle
import random

import pytest

from fairseq_aggmtl.languages.language import Inflection
from fairseq_aggmtl.languages.registry import get_language
from fairseq_aggmtl.text_processing.glossary import Glossary
from fairseq_aggmtl.text_processing.spans import FIRST_MASK

JA, EN = get_language("ja"), get_language("en")


def parse_pairs(terms):
    return [tuple(pair.split("=")) for pair in terms.split(",")]


def find_spans(terms, sentence, source, target):
    glossary = Glossary.load(parse_pairs(terms), (source.code, target.code))
    return glossary.find_terms(sentence, source, target)


def format_spans(spans, sentence):
    return ",".join(f"{sentence[span.start : span.end]}={span.text}" for span in spans)


@pytest.mark.parametrize(
    ("terms", "sentence", "expected"),
    [
        ("art=美術", "We start at noon.", ""),
        ("art=美術", "ART IS LONG.", "ART=美術"),
        (
            "fan=ファン,cooling fan=冷却ファン",
            "A cooling fan, a fan.",
            "cooling fan=冷却ファン,fan=ファン",
        ),
        ("red tape=手続き,tape recorder=録音機", "A red tape recorder.", "tape recorder=録音機"),
        ("big data=甲,data set=乙", "A big data set.", "big data=甲"),
        ("cooling fan=冷却ファン", "Two Cooling-Fans.", "Cooling-Fans=冷却ファン"),
        ("invoice=請求書", "The invoice's date.", "invoice=請求書"),
        ("battery=電池,child=子供", "Children's batteries.", "Children=子供,batteries=電池"),
        ("analysis=分析,leaf=葉", "Analyses of leaves.", "Analyses=分析,leaves=葉"),
        ("bill of lading=船荷証券", "Two bills of lading.", "bills of lading=船荷証券"),
        ("log in=ログイン", "She logged in.", "logged in=ログイン"),
        ("to break=壊れる", "It has broken.", "broken=壊れる"),
        ("cancel=取り消す", "Canceled or cancelled?", "Canceled=取り消す,cancelled=取り消す"),
        ("build=建てる,tie=結ぶ", "Building and tying.", "Building=建てる,tying=結ぶ"),
        ("operate=操作する", "The operator's operation.", ""),
        ("book=本", "I booked a room.", ""),
        ("new=新しい,hop=跳ぶ,even=平らな", "I hoped for news this evening.", ""),
        ("can=缶,win=勝つ", "I can't and won't.", ""),
        ("mail=郵便,mother=母", "My mother-in-law's e-mail.", ""),
        ("Wi-Fi 6=ワイファイ6", "It has Wi-Fi 6.", "Wi-Fi 6=ワイファイ6"),
        ("invoice=請求書", "An invoice-related error.", "invoice=請求書"),
        ("C=C言語,Type 3=三型", "C++ and C# of Type 3.5.", ""),
        ("IT=情報技術,US=米国", "It is for us, and so is its box.", ""),
        ("IT=情報技術,US=米国", "IT IS FOR US.", ""),
        ("IT=情報技術,US=米国", "IT in the US.", "IT=情報技術,US=米国"),
        ("LED=発光ダイオード", "He led the LEDs team.", "LEDs=発光ダイオード"),
        ("USB=USB,iPhone=iPhone", "a usb iphone", "usb=USB,iphone=iPhone"),
        ("May=五月", "May I come in May?", "May=五月"),
        ("Apple=アップル", "An apple from Apple.", "Apple=アップル"),
        ("Apple=アップル,apple=りんご", "An apple from Apple.", "apple=りんご,Apple=アップル"),
        ("Apple=アップル", "Apples are red.", ""),
        ("Diet=国会,law=法律", "I am on a diet.", ""),
        ("Invoice=請求書,Kyoto=京都", "Send the invoices.", "invoices=請求書"),
        ("cooling fan=冷却ファン", f"A cooling {chr(FIRST_MASK)} fan.", ""),
    ],
)
def test_finds_english_terms(terms, sentence, expected):
    assert format_spans(find_spans(terms, sentence, EN, JA), sentence) == expected


@pytest.mark.parametrize(
    ("terms", "sentence", "expected"),
    [
        ("京都=Kyoto", "東京都に住む。", ""),
        ("京都=Kyoto", "京都市に住む。", "京都=Kyoto"),
        (
            "ファン=fan,冷却ファン=cooling fan",
            "冷却ファンとファンタジー。",
            "冷却ファン=cooling fan",
        ),
        ("壊れる=break", "時計が壊れた。", "壊れ=break"),
        ("電源を切る=power off", "電源を切ってください。", "電源を切っ=power off"),
        ("高い=expensive", "それは高かった。", "高かっ=expensive"),
        ("静かな=quiet", "部屋は静かです。", "静か=quiet"),
        ("インストールする=install", "インストールできない。", "インストール=install"),
        ("設定=setting,設定する=configure", "設定を設定した。", "設定=setting,設定=configure"),
        ("静かな=quiet,早い=early", "静かに歩き、早く寝る。", ""),
        ("静かな=quiet,早い=early", "静かになり、早くない。", "静か=quiet,早く=early"),
        ("動き=motion", "車が動きます。", ""),
        ("見る=see,いる=stay", "走っている。", ""),
        ("管理=management,公開=public", "管理者は非公開だ。", ""),
        ("サーバー=server,ユーザ=user", "ユーザーのサーバ。", "ユーザー=user,サーバ=server"),
        ("ビル=building,ドラマ=drama", "ドラマーのビール。", ""),
        (
            "クレジットカード=credit card",
            "クレジット・カードで払う。",
            "クレジット・カード=credit card",
        ),
        (
            "ファームウェア=firmware",
            "ファームウェアアップデートをする。",
            "ファームウェア=firmware",
        ),
        ("ログ=log,プロセ=x", "ブログのマイクロプロセッサ。", ""),
        ("ＵＳＢ=USB,ｹｰﾌﾞﾙ=cable", "usbケーブルとUSB3。", "usb=USB,ケーブル=cable"),
        ("請求書=invoice", f"{chr(FIRST_MASK)} の 請求書です。", "請求書=invoice"),
    ],
)
def test_finds_japanese_terms(terms, sentence, expected):
    assert format_spans(find_spans(terms, sentence, JA, EN), sentence) == expected


@pytest.mark.parametrize(
    ("code", "terms", "sentence", "expected"),
    [
        ("de", "Rechnung=請求書,Druck=圧力", "Rechnungen und Drucker.", "Rechnungen=請求書"),
        ("fr", "journal=新聞,eau=水", "L'eau et les journaux.", "eau=水,journaux=新聞"),
        ("ru", "книга=本", "Я читаю книгу.", "книгу=本"),
        ("ko", "송장=請求書", "송장을 보내세요.", "송장을=請求書"),
        ("zh", "发票=請求書,京都=京都", "请把发票寄到东京都。", "发票=請求書"),
    ],
)
def test_finds_terms_of_other_languages(code, terms, sentence, expected):
    assert format_spans(find_spans(terms, sentence, get_language(code), JA), sentence) == expected


def test_spans_have_the_source_inflection():
    spans = find_spans("fan=ファン,log in=ログイン", "Fans logged in, logging in a fan.", EN, JA)
    assert [span.source_inflection for span in spans] == [*Inflection, None]


def test_only_verbs_and_adjectives_are_optional():
    spans = find_spans("時計=clock,壊れる=break,古い=old", "古い時計が壊れた。", JA, EN)
    assert [span.is_optional for span in spans] == [True, False, True]
    assert spans[2].is_in("The old clock is broken.")
    assert not spans[2].is_in("The old clock is on the breakfast table.")
    assert spans[0].is_in("It is older.")
    (span,) = find_spans("break=壊れる", "It broke.", EN, JA)
    assert span.is_optional
    assert span.is_in("それは壊れました。")
    assert not span.is_in("それは故障しました。")


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("Use XR-200 fans or C++ for the invoice.", "XR-200 fans=専用ファン,C++=シープラ"),
        ("See https://example.com/invoice/C++ now.", ""),
        ("Send the invoice.", ""),
    ],
)
def test_finds_terms_that_contain_opaque_spans(line, expected):
    terms = parse_pairs("XR-200 fan=専用ファン,C++=シープラ,invoice=請求書")
    spans = Glossary.load(terms, ("en", "ja")).find_exact_terms(line, EN, JA)
    assert format_spans(spans, line) == expected


@pytest.mark.parametrize(("source", "target"), [(JA, EN), (EN, JA)])
def test_any_terms_give_disjoint_spans_that_can_be_rendered(source, target):
    generator = random.Random(0)
    parts = "する た な る い ー ・ 書く 高い サーバ 静か Ð a A s ed to be - . ' 1 \t \0 😀".split(
        " "
    )
    parts += [" ", chr(FIRST_MASK)]

    def generate_text(max_length):
        return "".join(generator.choices(parts, k=generator.randint(1, max_length)))

    pairs = [(generate_text(3), generate_text(3)) for _ in range(300)]
    glossary = Glossary([pair for pair in pairs if all(map(str.strip, pair))], source, target)
    span_count = 0
    for sentence in (generate_text(12) for _ in range(300)):
        spans = glossary.find_terms(sentence, source, target)
        span_count += len(spans)
        assert all(first.end <= second.start for first, second in itertools.pairwise(spans))
        for span in spans:
            assert 0 <= span.start < span.end <= len(sentence)
            inflection = generator.choice([None, *Inflection])
            assert span.render(generate_text(4), inflection, generate_text(4)).text
    assert span_count > 50


def test_a_pickled_glossary_finds_the_same_terms():
    glossary = pickle.loads(pickle.dumps(Glossary.load({"請求書": "invoice"}, ("ja", "en"))))
    assert [span.text for span in glossary.find_terms("請求書です。", JA, EN)] == ["invoice"]
