from collections import Counter, defaultdict

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fairseq_aggmtl.text_processing.casing import CaseRestorer
from fairseq_aggmtl.tokenization.learn_vocabulary import learn_tokenizer
from fairseq_aggmtl.tokenization.placeholders import SpanKind
from fairseq_aggmtl.tokenization.pre_tokenizer import PreTokenizer

MASK = "\U000f0000"
SENTENCES = [
    "I'm sure that I don't like coffee.",
    "Yesterday I met Tom in New York.",
    "Tom really likes the Japanese TV.",
    'She said, "Give us a new car."',
    "They give it to Mr. Tom at 9 a.m. or so.",
    "I am sure that she likes a new car.",
    "So they give us a new car.",
]


def learn_english_tokenizer(lines):
    pre_tokenizer, counts = PreTokenizer(), defaultdict(Counter)
    for lang, line in [("ja", "このCDだ。"), *(("en", line) for line in lines)] * 20:
        for stream, words in pre_tokenizer.analyze(line, lang).items():
            counts[stream].update(words)
    return learn_tokenizer(counts, ["en"], pre_tokenizer, bpe_merges=500, word_vocab=None)


@pytest.fixture(scope="module")
def tokenizer():
    return learn_english_tokenizer(SENTENCES)


@pytest.fixture(scope="module")
def restorer(tokenizer):
    return CaseRestorer(tokenizer, "en")


@pytest.mark.parametrize("convert_case", [str, str.upper, str.lower, str.title])
@pytest.mark.parametrize("sentence", SENTENCES)
def test_any_case_becomes_that_of_the_training_text(restorer, sentence, convert_case):
    assert restorer.restore(convert_case(sentence)) == sentence


@pytest.mark.parametrize(
    ("sentence", "expected"),
    [
        ("Tom Really Likes the TV in a Car.", "Tom really likes the TV in a car."),
        ("I REALLY like TOM.", "I really like Tom."),
        ("I AM sure that I DON'T like it.", "I am sure that I don't like it."),
        ("They GIVE IT to us.", "They give it to us."),
        ("Yesterday i met tom.", "Yesterday I met Tom."),
        ("I LIKE THE US AT 9 AM.", "I like the US at 9 AM."),
        ("I LIKE THE PDF.", "I like the PDF."),
        (f"{MASK} LIKES COFFEE.", f"{MASK} likes coffee."),
        ("NASA LIKES IT.", "NASA likes it."),
        ("COFFEE!", "Coffee!"),
    ],
)
def test_partly_changed_case_is_restored(restorer, sentence, expected):
    assert restorer.restore(sentence) == expected


@pytest.mark.parametrize(
    "sentence",
    [
        "Tom, Ann and Bob.",
        "New York",
        "New Oslo Coffee",
        "They like the US.",
        "I met NASA.",
        "iPhone is new.",
        "12",
    ],
)
def test_clean_text_is_unchanged(restorer, sentence):
    assert restorer.restore(sentence) == sentence


def test_a_model_of_lowercase_text_gets_lowercase_text():
    restorer = CaseRestorer(learn_english_tokenizer(map(str.lower, SENTENCES)), "en")
    assert restorer.restore("I MET TOM.") == restorer.restore("i met tom.") == "i met tom."


@pytest.mark.parametrize(
    ("stream", "sentence", "expected"),
    [
        ("en", "NASA likes the TV and PDFs.", ["NASA", "PDF"]),
        ("en", "I REALLY like plan B.", []),
        ("en", "NASA", ["NASA"]),
        ("ja", "このCDはNASAのだ。", []),
    ],
)
def test_acronyms_without_a_token_are_spans(tokenizer, stream, sentence, expected):
    restorer = CaseRestorer(tokenizer, stream)
    sentence = restorer.restore(sentence)
    spans = restorer.find_acronyms(sentence)
    assert [sentence[span.start : span.end] for span in spans] == expected
    assert [(span.kind, span.text) for span in spans] == [(SpanKind.NAME, x) for x in expected]


@settings(max_examples=200, derandomize=True)
@given(sentence=st.text(f"aAIiTOMtom1 .'-\"_é{MASK}", max_size=15))
def test_only_case_changes(restorer, sentence):
    assert restorer.restore(sentence).lower() == sentence.lower()
