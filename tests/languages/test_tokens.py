import sys
import time
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sacremoses import MosesTokenizer

from fairseq_aggmtl import detokenize, stem, tokenize
from fairseq_aggmtl.languages.tokens import normalize_line
from tests.commands import run_checked

EDGE_CASES = [
    "<MT> </s> <unk> </w> a@@ b @@@",
    "猫　犬 and ＡＢＣ１２３ ｶﾀｶﾅ",
    "Infobox Buddhist は仏教の枠である。",
    "He said, \"don't use AT&amp;T's e-mail\" ( really ) ... 'ok'?",
    "▁ ￭ ⇩ ⠁⣿ x DOTMULTI y\x01z",
    "Ð a Ð bÐ",
    "the US army. iPhone users! ǆungla ßa",
    "👩‍👩‍👧 𠮷野家 e\u0301",
]
TEXT = st.text() | st.lists(st.sampled_from([*"aA.,'\"’ @<>/▁⠁猫をÐ-(", "s", "Mr."])).map("".join)


@pytest.mark.parametrize("lang", ["ja", "en", "zh"])
@pytest.mark.parametrize("line", EDGE_CASES)
def test_edge_cases_round_trip(line, lang):
    assert detokenize(tokenize(line, lang), lang) == " ".join(line.split())


@pytest.mark.parametrize("lang", ["ja", "en", "zh"])
@given(line=TEXT)
def test_any_text_round_trips_through_space_separated_tokens(line, lang):
    assert detokenize(" ".join(tokenize(line, lang)).split(), lang) == normalize_line(line)


@pytest.mark.parametrize(
    "line",
    [
        "Mr. Smith doesn't pay $1,000.50 (approx. half) for No. 5, does he?",
        "She said, \"It's Tom's well-known plan...\" and left the U.S. today.",
    ],
)
def test_ordinary_english_is_plain_moses(line):
    assert tokenize(line, "en") == MosesTokenizer("en").tokenize(line, escape=False)


def test_japanese_and_chinese_are_segmented_into_words():
    assert " ".join(tokenize("この結果が検証された。", "ja")) == "この 結果 が 検証 さ れ た 。"
    assert tokenize("我们　喜欢音乐", "zh") == ["我们", "▁", "喜欢", "音乐"]


@pytest.mark.parametrize("line", ["学生がパンを食べたがっている。", "ヴァイオリンで遊んだ"])
def test_decomposed_kana_give_the_tokens_and_stems_of_composed_kana(line):
    decomposed = unicodedata.normalize("NFD", line)
    assert decomposed != line and stem(decomposed) == stem(line)
    for lang in ("ja", "en", "zh"):
        assert tokenize(decomposed, lang) == tokenize(line, lang)


def test_composing_kana_keeps_compatibility_ideographs():
    assert normalize_line("\ufa19か\u3099") == "\ufa19が"


def test_a_long_run_of_one_rare_hanzi_takes_linear_time():
    tokenize("你好", "zh")  # loads the dictionary
    line, start = "龘" * 50_000, time.process_time()
    assert "".join(tokenize(line, "zh")) == line
    assert time.process_time() - start < 3


def test_nothing_is_lost_after_a_nul():
    assert tokenize("猫\0犬", "ja") == ["猫", "▁", "犬"]


def test_jieba_writes_nothing_to_the_shared_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    run_checked(
        sys.executable, "-W", "error", "-c", "import fairseq_aggmtl as a; a.tokenize('你好', 'zh')"
    )
    assert not list(tmp_path.iterdir())
