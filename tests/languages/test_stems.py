import sys
import types
from pathlib import Path

import pytest

from fairseq_aggmtl import UserError, detokenize, stem, tokenize
from fairseq_aggmtl.languages.japanese import MecabAnalyzer
from fairseq_aggmtl.languages.stem_rules import Morpheme, is_ipadic_stem

DEBIAN_UNIDIC = Path("/var/lib/mecab/dic/unidic")

# Model-written sentences, on which both dictionaries should agree.
CASES = {
    "実験によってこの結果が検証された。": "実験 この 結果 検証 する",
    "彼は本を読んでいる。": "彼 本 読む",
    "机の上に猫がいる。": "机 猫 いる",
    "それは高くない。": "それ 高い",
    "走ることが好きだ。": "走る 好き",
    "しかし、とても静かな町である。": "しかし とても 静か 町",
    "田中さんは行かなければならない。": "田中 行く",
    "(税込)": "税込",
    "。": "",
}


@pytest.mark.parametrize("dictionary", ["ipadic", "unidic-lite"])
@pytest.mark.parametrize("line", CASES)
def test_stems_are_the_independent_words_in_dictionary_form(line, dictionary):
    if dictionary != "ipadic":
        pytest.importorskip("unidic_lite")
    assert " ".join(stem(line, ja_dict=dictionary)) == CASES[line]


def test_a_word_with_no_dictionary_form_keeps_its_surface():
    assert stem("Transformerと3とｶﾀｶﾅ") == ["Transformer", "3", "ｶﾀｶﾅ"]


def test_punctuation_is_no_stem_even_where_a_build_calls_it_a_noun():
    assert not is_ipadic_stem(Morpheme("(", "名詞", "サ変接続", "", ""))


def test_unidic_without_its_data_gives_the_install_command(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "unidic", types.SimpleNamespace(DICDIR=str(tmp_path)))
    assert MecabAnalyzer("ipadic").analyze("猫だ").stems == ["猫"]
    with pytest.raises(UserError, match="python -m unidic download"):
        MecabAnalyzer("unidic")


def test_a_dictionary_can_be_a_directory():
    directory = pytest.importorskip("unidic_lite").DICDIR
    assert (
        MecabAnalyzer(directory).identity
        == MecabAnalyzer("unidic-lite").identity
        != MecabAnalyzer("ipadic").identity
    )


@pytest.mark.skipif(not DEBIAN_UNIDIC.exists(), reason="Debian's unidic-mecab is not installed")
def test_debians_full_unidic_gives_stems_and_round_trips():
    line = "実験によってこの結果が検証された。ｶﾀｶﾅ Transformer"
    expected = ["実験", "この", "結果", "検証", "する", "ｶﾀｶﾅ", "Transformer"]
    assert stem(line, ja_dict=str(DEBIAN_UNIDIC)) == expected
    assert detokenize(tokenize(line, "ja", ja_dict=str(DEBIAN_UNIDIC)), "ja") == line


def test_a_line_that_mecab_cannot_parse_is_a_user_error():
    with pytest.raises(UserError, match="cannot analyze"):
        stem("猫が。a" * 600_000)
