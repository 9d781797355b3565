import pytest

from fairseq_aggmtl import find_errors

TERMS = {"請求書": "invoice", "冷却ファン": "cooling fan", "都市": "city", "クッキー": "cookie"}
TWO_SENTENCES = "昨日は朝から雨が降っていた。だから私たちは家で映画を見た。"


def list_errors(direction, source, translation, **options):
    source_lang, lang = direction.split("-")
    report = find_errors([translation], [source], lang, source_lang=source_lang, **options)
    return {error.kind: error.details for error in report.errors}


@pytest.mark.parametrize(
    "direction, source, translation",
    [
        ("ja-en", "猫が三匹いる。", "There are three cats."),
        ("ja-en", "1万円払った。", "I paid 10,000 yen."),
        ("ja-en", "３万５千人が来た。", "Thirty-five thousand people came."),
        ("ja-en", "平成30年に完成した。", "It was completed in 2018."),
        ("ja-en", "1987年（昭和62年）に開業した。", "It opened for business in 1987."),
        ("ja-en", "元弘3年に兵を挙げた。", "He raised an army in 1333."),
        ("en-ja", "He ruled in 1338-58.", "1338年から1358年まで治めた。"),
        ("ja-en", "3月5日の15時に来る。", "He comes at 3 p.m. on March 5."),
        ("ja-en", "2人とも元気だ。", "Both are fine."),
        ("ja-en", "5kmを走った。", "I ran five kilometers."),
        ("en-ja", "It closes at 15:30.", "午後3時30分に閉まる。"),
        ("en-ja", "Come at 9:00 on March 5.", "３月５日の９時に来て。"),
        ("en-ja", "It costs 2.5 million yen.", "それは250万円する。"),
        ("en-ja", "Add ½ cup.", "半カップ加える。"),
        ("en-zh", "I bought twelve eggs.", "我买了十二个鸡蛋。"),
        ("ja-de", "卵を12個と米を3.5kg買った。", "Ich kaufte zwölf Eier und 3,5 kg Reis."),
        ("ja-de", "2.3節を見てください。", "Siehe bitte Abschnitt 2.3."),
        ("en-ja", "Replace the XR-2041 now.", "今すぐＸＲ－２０４１を交換する。"),
        ("ja-en", "iPhoneを売っている。", "They sell iPhones."),
        ("ja-en", "・<b>保存</b>を押す。", "- Press <b>Save</b>."),
        ("ja-en", "報告書.pdfを開く。", "Open 報告書.pdf."),
        (
            "en-ja",
            "See https://example.com/help for help.",
            "詳しくはhttps://example.com/helpを見て。",
        ),
        ("ja-en", "そこは山背と書かれた。", "The place was written Yamashiro (山背)."),
        ("en-ja", "I work at Bank of America.", "私はBank of Americaで働いている。"),
        ("en-ja", "It turns at 300 rpm.", "300rpmで回転する。"),
        ("en-ja", 'What does "borrow" mean?', "「borrow」はどういう意味ですか。"),
        ("en-ja", "NHK", "NHK"),
        ("ja-zh", "東京大学", "東京大学"),
        ("zh-ja", "我们去图书馆吧。", "図書館に行こう。"),
        ("ja-en", TWO_SENTENCES, "It rained from the morning yesterday, so we saw a film at home."),
        ("ja-en", "ありがとうございます。", "Thanks."),
        ("ja-en", "", ""),
    ],
)
def test_a_correct_translation_has_no_error(direction, source, translation):
    assert list_errors(direction, source, translation) == {}


@pytest.mark.parametrize(
    "direction, source, translation, kind, detail",
    [
        ("ja-en", "猫が三匹いる。", "There are four cats.", "number", "三"),
        ("ja-en", "猫が三匹いる。", "There are cats.", "number", "三"),
        ("ja-en", "1万円払った。", "I paid 1,000 yen.", "number", "1万"),
        ("ja-en", "1時に来る。", "A man comes at 7.", "number", "1"),
        ("ja-en", "猫5匹と犬5匹。", "5 cats and 6 dogs.", "number", "5"),
        ("en-ja", "Come on March 5.", "4月5日に来て。", "number", "March 5"),
        ("en-ja", "It closes at 10:30.", "10時20分に閉まる。", "number", "10:30"),
        ("en-ja", "It opened in 1987.", "1994年（昭和62年）に開業。", "number", "1987"),
        ("ja-de", "卵を12個買った。", "Ich kaufte 13 Eier.", "number", "12"),
        ("ja-de", "卵を347個買った。", "Ich kaufte Eier.", "number", "347"),
        ("de-ja", "Es wiegt 3,5 kg.", "重さは35kgだ。", "number", "3,5"),
        ("ja-en", "XR-204を交換する。", "Replace the XR-2041.", "span", "XR-204"),
        ("ja-en", "v2.3を入れる。", "Install v2.3.1.", "span", "v2.3"),
        ("ja-en", "{name}さん、ようこそ。", "Welcome, { name }.", "span", "{name}"),
        ("ja-en", "%sと%sを比べる。", "Compare it with %s.", "span", "%s"),
        ("ja-en", "<b>保存</b>を押す。", "Press <b>Save</b></b>.", "span", "</b>"),
        ("en-ja", "Thank you 😀", "ありがとう", "span", "😀"),
        ("ja-en", "終わりだ。", "It is the the the end.", "loop", "the (3 times)"),
        ("ja-en", "雨だ。", " ", "omission", "no text"),
        ("ja-en", TWO_SENTENCES, "It was raining yesterday morning.", "omission", "1 of 2"),
        ("ja-en", "私は請求書を送った。", "I sent the 請求書.", "untranslated", "請求書"),
        ("en-ja", "I sent the invoice.", "私はinvoiceを送った。", "untranslated", "invoice"),
        ("en-ja", "Open File", "Open File", "untranslated", "Open File"),
        ("en-ja", "I sent the invoice.", "私は<unk>を送った。", "untranslated", "<unk>"),
        ("ru-ja", "Я купил книгу.", "私はкнигуを買った。", "untranslated", "книгу"),
        ("ko-ja", "책을 샀습니다.", "책を買いました。", "untranslated", "책"),
        ("ja-zh", "テレビを買った。", "我买了テレビ。", "untranslated", "テレビ"),
        ("zh-ja", "我去了图书馆。", "私は图书馆に行った。", "untranslated", "图书馆"),
        ("ja-zh", "私は本を買った。", "I bought a book.", "untranslated", "I bought a book."),
        (
            "ja-en",
            "「猫が大好きですよ」と言った。",
            'He said, "猫が大好きですよ."',
            "untranslated",
            "猫",
        ),
    ],
)
def test_an_error_is_found_and_named(direction, source, translation, kind, detail):
    errors = list_errors(direction, source, translation)
    assert list(errors) == [kind] and detail in errors[kind][0]


@pytest.mark.parametrize(
    "direction, source, translation, expected",
    [
        ("ja-en", "請求書を都市に送った。", "Invoices were sent to the cities.", {}),
        ("ja-en", "請求書を都市に送った。", "I sent a bill to the city.", {"term": ["invoice"]}),
        ("ja-en", "冷却ファンを直す。", "Fix the cooling fantasy.", {"term": ["cooling fan"]}),
        ("en-ja", "The cooling fans stopped.", "冷却ファンが止まった。", {}),
        ("en-ja", "The cooling fans stopped.", "扇風機が止まった。", {"term": ["冷却ファン"]}),
        ("en-ja", "Open www.invoice.com now.", "今www.invoice.comを開く。", {}),
    ],
)
def test_a_term_counts_in_any_inflection(direction, source, translation, expected):
    assert list_errors(direction, source, translation, glossary=TERMS) == expected


def test_a_term_has_priority_over_the_other_checks():
    glossary = {"cookie": "cookie", "XR-200 fan": "新型ファン", "Route 66": "母なる道"}
    source = "The cookie, the XR-200 fan and Route 66."
    assert list_errors("en-ja", source, "cookieと新型ファンと母なる道。", glossary=glossary) == {}


def test_the_references_set_the_expected_length():
    source, output = "今朝は東京駅で大規模な停電が発生した。", "There was a blackout."
    assert find_errors([output], [source], "en").counts["omission"] == 1
    report = find_errors([output] * 20, [source] * 20, "en", references=[output] * 20)
    assert report.counts["omission"] == 0
