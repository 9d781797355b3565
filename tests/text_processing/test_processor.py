"""The stages around the search, with scripted hypotheses instead of a model. All model-written."""

import pickle
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairseq_aggmtl import UserError
from fairseq_aggmtl.languages.language import Inflection
from fairseq_aggmtl.languages.tokens import join_subwords, unescape
from fairseq_aggmtl.search.settings import Hypothesis
from fairseq_aggmtl.storage.manifest import read_tokenizer
from fairseq_aggmtl.text_processing.glossary import Glossary
from fairseq_aggmtl.text_processing.processor import TextProcessor
from fairseq_aggmtl.tokenization.placeholders import PlaceholderIds


@pytest.fixture(scope="module")
def tokenizer(data):
    return read_tokenizer(data)


class ScriptedModel:
    """Sources and hypotheses are spaced tokens, with NAME0 or PLURAL for a placeholder."""

    def __init__(self, tokenizer, direction, answer, has_placeholders=True):
        self.tokenizer, self.answer, self.sources = tokenizer, answer, []
        self.source, self.target = direction.split("-")
        self.processor = TextProcessor(tokenizer, self.source, self.target, has_placeholders)
        placeholders = PlaceholderIds.from_tokenizer(tokenizer)
        self.ids = {form.name: placeholders.inflections[form] for form in Inflection}
        for kind, ids in placeholders.slots.items():
            self.ids |= {f"{kind.name}{number}": index for number, index in enumerate(ids)}

    def translate(self, line, terms=None):
        glossary = terms and Glossary.load(terms, (self.source, self.target))
        return self.processor.translate_lines([line], self.search, glossary)[0][0]

    def search(self, sources, whole_beam):
        names = {index: name for name, index in self.ids.items()}
        outputs = []
        for ids in sources:
            subwords = [names.get(index, self.tokenizer.symbols[index]) for index in ids]
            self.sources.append(unescape(" ".join(join_subwords(subwords))))
            texts = self.answer(self.sources[-1]).split("|")[: None if whole_beam else 1]
            outputs.append([Hypothesis(self.encode(t), -n, []) for n, t in enumerate(texts, 1)])
        return outputs

    def encode(self, text):
        encode_word = self.tokenizer.encode_word
        return [
            index
            for word in text.split()
            for index in ([self.ids[word]] if word in self.ids else encode_word(word, self.target))
        ]


def create_model(tokenizer, direction, script, **options):
    return ScriptedModel(tokenizer, direction, script.__getitem__, **options)


@pytest.mark.parametrize(
    "direction, line, script, expected",
    [
        (
            "en-ja",
            "The cat sent XR-2041 to info@example.com.",
            {"the cat sent NAME0 to NAME1 .": "猫 は NAME1 に NAME0 を 送っ た 。"},
            "猫はinfo@example.comにXR-2041を送った。",
        ),
        (
            "ja-en",
            "まず https://example.com/A?b=1 を読む。",
            {"まず NAME0 を 読む 。": "read NAME0 first ."},
            "Read https://example.com/A?b=1 first.",
        ),
        (
            "ja-en",
            "{name}は３万５千円。",
            {"NAME0 は NUMBER0 円 。": "NAME0 is NUMBER0 yen ."},
            "{name} is 35,000 yen.",
        ),
        (
            "en-ja",
            "The dog saw the <b>red</b>, old car.",
            {"the dog saw the OPEN0 red CLOSE0 , old car .": "OPEN0 赤い CLOSE0 車 。"},
            "<b>赤い</b>車。",
        ),
        (
            "ja-en",
            "<b>赤い</b>車を<i>見た</i>。",
            {"OPEN0 赤い CLOSE0 車 を OPEN1 見 た CLOSE1 。": "OPEN1 saw CLOSE1 OPEN0 red CLOSE0"},
            "<i>Saw</i> <b>red</b>",
        ),
        (
            "en-ja",
            "<b>The</b> cat.",
            {"OPEN0 the CLOSE0 cat .": "CLOSE0 猫 OPEN0 。"},
            "<b>猫</b>。",
        ),
        (
            "en-ja",
            "{a}{b} saw %s %s.",
            {"NAME0 saw NAME1 NAME2 .": "NAME1 NAME2 NAME0 。"},
            "%s %s {a}{b}。",
        ),
        ("en-ja", "The Zqz saw {a}.", {"the Zqz saw NAME0 .": "NAME0 だ 。"}, "{a}だ。"),
        (
            "en-ja",
            "The \U000f0001 saw \U000f0000.",
            {"the NAME0 saw NAME1 .": "NAME1 と NAME0"},
            "\U000f0000と\U000f0001",
        ),
        # Markup at the edges, and tags around several sentences, never reach the model.
        ("ja-en", "猫だ😀", {"猫 だ": "a cat ."}, "A cat. 😀"),
        ("ja-en", "猫だ😀！", {"猫 だ !": "a cat !", "猫 だ ！": "a cat !"}, "A cat 😀!"),
        ("en-ja", "- <i>The cat.</i>", {"the cat .": "猫 。"}, "- <i>猫。</i>"),
        ("en-ja", "<i>The cat</i>.", {"the cat .": "猫 。"}, "<i>猫</i>。"),
        (
            "ja-en",
            "<i>猫。犬。</i>猫。",
            {"猫 。": "cat .", "犬 。": "dog ."},
            "<i>Cat. Dog.</i> Cat.",
        ),
        (
            "en-ja",
            "THE CAT. The Dog Saw The Car.",
            {"the cat .": "猫 。", "the dog saw the car .": "犬 。"},
            "猫。犬。",
        ),
        ("ja-en", "三十五万", {}, "350,000"),
        ("ja-en", "1998年に。", {"NUMBER0 年 に 。": "for NUMBER0 years ."}, "In 1998."),
        ("ja-en", "1200年間。", {"NUMBER0 年間 。": "for NUMBER0 years ."}, "For 1200 years."),
        ("ja-en", "1. 猫。 2. 犬。", {"猫 。": "cat .", "犬 。": "dog ."}, "1. Cat. 2. Dog."),
        (
            "en-ja",
            'Tom said, "Cat. Dog."',
            {
                'Tom said , " NAME0 . "': "「 トム は NAME0 と 。",
                "cat .": "猫 。",
                "dog .": "犬 。",
            },
            "トムは「猫。犬。」と。",
        ),
        # A quotation of several sentences is translated by itself, and carried as a name.
        (
            "ja-en",
            "猫は「犬。{x}だ。」と言った。",
            {
                "猫 は 「 NAME0 」 と 言っ た 。": 'the cat said " NAME0 " .',
                "犬 。": "dog .",
                "NAME0 だ 。": "NAME0 .",
            },
            'The cat said "Dog. {x}."',
        ),
        ("en-ja", '"Cat." (Dog. Cat.)', {"cat .": "猫 。", "dog .": "犬 。"}, "「猫。」(犬。猫。)"),
    ],
)
def test_the_model_carries_spans(tokenizer, direction, line, script, expected):
    translation = create_model(tokenizer, direction, script).translate(line)
    assert (translation.text, translation.fallback_count) == (expected, 0)


@pytest.mark.parametrize(
    "line", ["", "  ", "2026", " --- ", "😀", "(3)", "{name}", "１２：３０", "\u200b"]
)
def test_a_line_without_words_is_unchanged(tokenizer, line):
    assert create_model(tokenizer, "ja-en", {}).translate(line).text == line


def test_a_small_number_gets_a_placeholder_only_if_the_model_changes_it(tokenizer):
    script = {
        "猫 が 3 匹 。": "three cats .",
        "猫 が 7 匹 。": "nine cats .",
        "猫 が NUMBER0 匹 。": "NUMBER0 cats .",
    }
    model = create_model(tokenizer, "ja-en", script)
    translations = [model.translate(line) for line in ("猫が3匹。", "猫が7匹。")]
    assert [each.text for each in translations] == ["Three cats.", "7 cats."]
    assert [each.fallback_count for each in translations] == [0, 0]
    assert model.sources == list(script)


def test_a_term_is_inflected_on_both_sides(tokenizer):
    terms = {"請求書": "invoice"}
    script = {"TERM0 と TERM1 。": "a TERM0 and TERM1 PLURAL ."}
    translation = create_model(tokenizer, "ja-en", script).translate("請求書と請求書。", terms)
    assert translation.text == "An invoice and invoices."
    model = create_model(tokenizer, "en-ja", {"the TERM0 PLURAL .": "その TERM0 。"})
    assert model.translate("The invoices.", {"invoice": "請求書"}).text == "その請求書。"


def test_a_known_term_gets_a_placeholder_only_if_the_model_does_not_use_it(tokenizer):
    script = {"本 。": "books .", "車 。": "a car .", "TERM0 。": "a TERM0 ."}
    model = create_model(tokenizer, "ja-en", script)
    translation = model.translate("本。車。", {"本": "book", "車": "cat"})
    assert (translation.text, translation.fallback_count) == ("Books. A cat.", 0)
    assert model.sources == list(script)


@pytest.mark.parametrize(
    "beam, expected",
    [
        ("a cat .|NAME0 saw NAME0 .|a cat saw NAME0 .", "A cat saw {x}."),
        ("a cat saw NAME0 NAME0 .", "A cat saw {x}."),
        ("a cat saw NAME0 TERM3 .", "A cat saw {x}."),
        ("a cat saw it .", "A cat {x} saw it."),
    ],
)
def test_the_fallback_is_counted_and_gives_each_span_once(tokenizer, beam, expected):
    model = create_model(tokenizer, "ja-en", {"猫 は NAME0 を 見 た 。": beam})
    translation = pickle.loads(pickle.dumps(model.translate("猫は{x}を見た。")))
    text, _ = translation
    assert (text, translation.fallback_count) == (expected, 1)
    assert len(model.sources) == 1


def test_a_translation_has_the_ids_of_all_its_sentences(tokenizer):
    model = create_model(tokenizer, "ja-en", {"猫 。": "cat .", "NAME0 だ 。": "NAME0 ."})
    translation = model.translate("猫。{x}だ。")
    assert translation.ids == model.encode("cat . NAME0 .")
    assert translation.source_ids == [
        *tokenizer.encode("猫。", "ja"),
        model.ids["NAME0"],
        *tokenizer.encode("だ。", "ja"),
    ]


@pytest.mark.parametrize(
    "output, expected, fallback_count",
    [
        ("it is 480 yen .", "{x} It is 480 yen.", 1),
        ("it is 400 yen .", "{x} It is 480 yen.", 2),
    ],
)
def test_a_model_without_placeholders_gets_the_fallback(
    tokenizer, output, expected, fallback_count
):
    model = ScriptedModel(tokenizer, "ja-en", lambda _: output, has_placeholders=False)
    translation = model.translate("{x}は480円。")
    assert (translation.text, translation.fallback_count) == (expected, fallback_count)
    assert set(model.sources) == {"は 480 円 。"}


def test_the_number_of_spans_in_a_sentence_is_limited(tokenizer):
    model = ScriptedModel(tokenizer, "en-ja", lambda _: "猫 。")
    assert model.translate("The cat saw {x}. " * 1001).text.count("{x}") == 1001
    with pytest.raises(UserError, match="a sentence has 1,001 numbers"):
        model.translate("The cat saw {x}, " * 1001)


SPANS = ["{a}", "{b}", "{c}", "{d}", "{e}", "{f}", "{g}", "481", "9,072", "😀", "<br/>", "v2.3.1"]
OUTPUTS = ["NAME0", "NAME1", "NUMBER0", "OPEN0", "CLOSE0", "MARK0", "PAST", "cat", "猫", ".", "5"]


@given(
    st.sampled_from(["en-ja", "ja-en"]),
    st.booleans(),
    st.lists(st.sampled_from(SPANS), unique=True),
    st.lists(st.sampled_from(OUTPUTS)),
    st.data(),
)
def test_every_span_comes_through_once_whatever_the_model_writes(
    tokenizer, direction, has_placeholders, spans, output, data
):
    words = (
        ["the cat", "saw.", "Tom?", "(a", "b)", '"']
        if direction == "en-ja"
        else ["猫", "見た。", "、", "犬", "「", "」"]
    )
    parts = [f"{span} {data.draw(st.sampled_from(words))}" for span in spans] + [words[0]]
    start, end = sorted(data.draw(st.integers(0, len(parts))) for _ in range(2))
    line = " ".join([*parts[:start], "<b>", *parts[start:end], "</b>", *parts[end:]])
    output = [each for each in output if has_placeholders or not each.isupper()]
    model = ScriptedModel(tokenizer, direction, lambda _: " ".join(output), has_placeholders)
    text = model.translate(line).text
    assert [text.count(span) for span in [*spans, "<b>", "</b>"]] == [1] * (len(spans) + 2)
    assert text.index("<b>") < text.index("</b>")
    assert not re.search("[\0-\x1f\u2800-\u28ff\U000f0000-\U0010ffff￭⇩▁]", text)
