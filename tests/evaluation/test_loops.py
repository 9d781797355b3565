import pytest

from fairseq_aggmtl.evaluation.loops import has_loop


@pytest.mark.parametrize(
    ("translation", "source", "expected"),
    [
        ("The back of the back of the back of the hall.", "本堂の裏手。", True),
        ("It is the the the end.", "終わりだ。", True),
        ("州州州州州は広い。", "The state is large.", True),
        ("歴史の歴史の歴史の本。", "A history book.", True),
        ("Ha" + " ha" * 20, "ハハハ", True),
        (
            "The priest of the old temple met the priest of the old temple, "
            "and so the priest of the old temple left.",
            "住職は去った。",
            True,
        ),
        ("Ha ha ha.", "笑った。", False),
        ("Run, run, run, run!", "走れ走れ走れ走れ！", False),
        ("It cost 1,000,000,000,000,000 yen.", "千兆円かかった。", False),
        ("１０００００円です。", "It is a hundred thousand yen.", False),
        ("I think that I think too much.", "考えすぎだと思う。", False),
        ("", "", False),
    ],
)
def test_a_loop_is_repetition_beyond_the_sources(translation, source, expected):
    assert has_loop(translation, source) is expected
