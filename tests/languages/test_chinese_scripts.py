import pytest

from fairseq_aggmtl.languages.chinese_scripts import (
    convert_to_simplified,
    convert_to_traditional,
    detect_script,
)

PAIRS = [
    ("这是什么？", "這是什麼？"),
    ("她的头发很长，后来剪了。", "她的頭髮很長，後來剪了。"),
    ("妹妹每天烤面包。", "妹妹每天烤麵包。"),
    ("他站着看书。", "他站著看書。"),
    ("你在哪里？", "你在哪裡？"),  # each character of the first is valid Traditional
    ("我在你后面。", "我在你後面。"),  # and each character of the second is valid Simplified
    ("这个\0软件 v2 很好", "這個\0軟件 v2 很好"),  # no regional vocabulary, and no loss after a NUL
]


@pytest.mark.parametrize("simplified, traditional", PAIRS)
def test_either_script_converts_to_the_target_script(simplified, traditional):
    assert convert_to_simplified(traditional) == convert_to_simplified(simplified) == simplified
    assert convert_to_traditional(simplified) == convert_to_traditional(traditional) == traditional


@pytest.mark.parametrize(
    "line",
    [
        "我了解台灣的歷史。",
        "他在台北。",
        "皇后走了三公里。",
        "她是我們家的老么。",
        "他在這裏坐着。",
    ],
)
def test_traditional_text_is_unchanged(line):
    assert convert_to_traditional(line) == line


@pytest.mark.parametrize("line", ["这是他著的书。", "乾隆很著名。", "什么？"])
def test_simplified_text_is_unchanged(line):
    assert convert_to_simplified(line) == line


def test_a_line_in_both_scripts_changes_only_in_the_other_scripts_characters():
    assert convert_to_simplified("這個問題是什么？") == "这个问题是什么？"
    assert convert_to_traditional("我們了解台灣的学校。") == "我們了解台灣的學校。"


def test_a_sample_has_the_script_of_most_lines():
    simplified, traditional = PAIRS[0]
    sample = ["你好。"] * 5 + [simplified, traditional, traditional]
    assert detect_script(sample) == "zh-Hant"
    assert detect_script([*sample, simplified, simplified]) == "zh-Hans"
    assert detect_script(["你好。"]) is None
