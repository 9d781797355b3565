import io
import re
from collections import Counter, defaultdict

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sacremoses import MosesTruecaser
from subword_nmt.apply_bpe import BPE
from subword_nmt.learn_bpe import learn_bpe

from fairseq_aggmtl import tokenize
from fairseq_aggmtl.languages.registry import get_language
from fairseq_aggmtl.languages.tokens import (
    CONTINUES,
    JOIN,
    LOWER,
    SPACE,
    encode_as_bytes,
    normalize_line,
)
from fairseq_aggmtl.tokenization.learn_bpe import learn_merges
from fairseq_aggmtl.tokenization.learn_vocabulary import learn_tokenizer
from fairseq_aggmtl.tokenization.pre_tokenizer import PreTokenizer
from fairseq_aggmtl.tokenization.subwords import format_codes
from fairseq_aggmtl.tokenization.tokenizer import CODES, EOS, UNK
from tests import toy
from tests.languages.test_tokens import EDGE_CASES, TEXT

ENGLISH = [
    "They told us to help us and the US army.",
    "We met Tom near the river.",
    "So did they.",
] * 2


def learn_toy_tokenizer(ja=(), en=(), merges=100, word_vocab=None, **settings):
    pre_tokenizer, counts = PreTokenizer(**settings), defaultdict(Counter)
    for lang, extra in (("ja", ja), ("en", en)):
        for line in [*toy.get_lines("train", lang), *extra]:
            for stream, words in pre_tokenizer.analyze(line, lang).items():
                counts[stream].update(words)
    return learn_tokenizer(counts, ["en"], pre_tokenizer, bpe_merges=merges, word_vocab=word_vocab)


@pytest.fixture(scope="module")
def tokenizer():
    return learn_toy_tokenizer(ja=["鬱だ。", *EDGE_CASES * 20], en=(ENGLISH + EDGE_CASES) * 20)


@pytest.mark.parametrize("lang", ["ja", "en"])
@given(line=TEXT | st.sampled_from(EDGE_CASES))
def test_any_text_round_trips_within_its_target_vocabulary(tokenizer, lang, line):
    ids = tokenizer.encode(line, lang)
    assert set(ids) <= set(tokenizer.target_vocabularies[lang]) - {UNK, EOS}
    assert tokenizer.decode(ids, lang) == normalize_line(line)


@pytest.mark.parametrize("options", [{}, {"truecase": False}, {"tokenized": ["ja", "en"]}])
def test_no_sequence_of_ids_decodes_to_an_internal_symbol(options):
    tokenizer = learn_toy_tokenizer(**options)
    marks = [tokenizer.symbols.index(mark) for mark in (JOIN, LOWER, SPACE)]
    # Every internal character starts with one of these two bytes, which are left out.
    excluded = {encode_as_bytes(mark)[0] + CONTINUES for mark in (JOIN, SPACE)}
    excluded |= {encode_as_bytes("@"), encode_as_bytes("@") + CONTINUES}
    others = [index for index, symbol in enumerate(tokenizer.symbols) if symbol not in excluded]

    @settings(max_examples=200, derandomize=True)
    @given(st.lists(st.sampled_from(marks) | st.sampled_from(others), max_size=8))
    def check_ids(ids):
        for stream in ("ja", "en", "stem"):
            text = tokenizer.decode(ids, stream)
            assert not re.search(f"[{JOIN}{LOWER}{SPACE}@\u2800-\u28ff]", text)

    check_ids()


@pytest.mark.parametrize("lang", ["ja", "zh"])
@pytest.mark.parametrize("word", ["Pneumonoultramicroscopicsilicovolcanoconiosis", "Dvořák"])
def test_a_latin_word_stays_whole_except_in_earlier_data(lang, word):
    line = f"猫 {word} and犬"
    assert tokenize(line, lang) == ["猫", SPACE, word, SPACE, "and", "犬"]
    assert word in PreTokenizer(text_processing=True).analyze(line, lang)[lang]
    assert PreTokenizer().analyze(line, lang)[lang] == get_language(lang).tokenize(line)


def test_the_rarest_training_characters_train_the_bytes(tokenizer):
    ids = tokenizer.encode("鬱", "ja")
    assert len(ids) == 3 and set(ids) <= set(tokenizer.byte_ids)


def test_an_incomplete_byte_sequence_is_dropped(tokenizer):
    assert tokenizer.decode(tokenizer.encode("猫は鬱", "ja")[:-1], "ja") == "猫は"


def test_by_default_a_rare_word_is_not_merged():
    explicit, default = (
        learn_toy_tokenizer(en=["A zebra."] * 9, merges=n).files[CODES] for n in (8000, None)
    )
    assert "z" in explicit and "z" not in default


def test_zero_merges_give_characters():
    tokenizer = learn_toy_tokenizer(merges=0)
    assert tokenizer.get_subwords(tokenizer.encode("Tom", "en")) == ["T@@", "o@@", "m"]


@pytest.mark.parametrize("line", ["The US army met us.", "Tom told us. They did.", '"The river!"'])
def test_truecasing_is_moses_with_known_words_kept(line):
    tokenizer, moses = learn_toy_tokenizer(en=ENGLISH, word_vocab=1000), MosesTruecaser()
    moses.train([tokenize(text, "en") for text in toy.get_lines("train", "en") + ENGLISH])
    expected = moses.truecase(" ".join(tokenize(line, "en")), use_known=True)
    known = [word if word in tokenizer.symbols else "<unk>" for word in expected]
    assert tokenizer.get_subwords(tokenizer.encode(line, "en")) == known


def test_the_word_vocabulary_keeps_the_most_frequent_words():
    tokenizer = learn_toy_tokenizer(word_vocab=10)
    assert len(tokenizer.symbols) == 14 and CODES not in tokenizer.files
    assert tokenizer.decode(tokenizer.encode("the zebra.", "en"), "en").endswith("<unk>.")


def test_stem_aware_subwords_split_only_independent_words():
    plain, aware = (learn_toy_tokenizer(merges=0, stem_aware=flag) for flag in (False, True))
    line = "先生は本を買わなかった。"
    assert "なかっ" not in plain.get_subwords(plain.encode(line, "ja"))
    assert (
        aware.get_subwords(aware.encode(line, "ja"))
        == "先@@ 生 は 本 を 買@@ わ なかっ た 。".split()
    )
    assert aware.decode(aware.encode("猫こそ見たらしい。", "ja"), "ja") == "猫こそ見たらしい。"


@given(
    st.dictionaries(
        st.text("abc猫", min_size=2, max_size=9), st.integers(2, 30), min_size=8, max_size=30
    )
)
def test_merges_are_those_that_subword_nmt_learns(counts):
    expected = io.StringIO()
    learn_bpe(
        io.StringIO("".join(f"{w} {n}\n" for w, n in counts.items())), expected, 8, is_dict=True
    )
    assert format_codes(learn_merges(counts, 8)) == expected.getvalue()


def test_subword_nmt_gives_the_same_subwords_with_the_learned_codes():
    tokenizer = learn_toy_tokenizer(merges=20)
    line = toy.get_lines("dev", "ja")[0]
    expected = BPE(io.StringIO(tokenizer.files[CODES])).segment_tokens(tokenize(line, "ja"))
    assert tokenizer.get_subwords(tokenizer.encode(line, "ja")) == expected
